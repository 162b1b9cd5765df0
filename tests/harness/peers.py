"""Starts the third-party servers and engines of tests/interop/peers."""

import contextlib
import http.client
import json
import pickle
import socket
import ssl
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.isolation import USER_ENVIRONMENT

SCRIPTS = Path(__file__).parents[1] / "interop/peers"
READY_PATHS = {
    "azurite": "/",
    "gcs": "/storage/v1/b",
    "glue": "/moto-api/",
    "iceberg-rest": "/v1/config",
    "minio": "/minio/health/cluster",
    "unity": "/api/2.1/unity-catalog/catalogs",
}
START_SECONDS = 180


@contextlib.contextmanager
def _process(name, port, folder, options, **streams):
    subprocess.run([SCRIPTS / "install", name], env=USER_ENVIRONMENT, check=True)
    with (folder / "log").open("w") as log:
        command = [SCRIPTS / "run", name, str(port), folder / "data", *options]
        process = subprocess.Popen(command, env=USER_ENVIRONMENT, **{"stdout": log, "stderr": log, **streams})
    with process:
        try:
            yield process
        finally:
            process.kill()


@dataclass(frozen=True)
class Server:
    port: int
    folder: Path
    tls: ssl.SSLContext | None = None

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    def request(self, method, path, body=None, headers=None):
        """Returns the status and the body."""
        connect = partial(http.client.HTTPSConnection, context=self.tls) if self.tls else http.client.HTTPConnection
        with contextlib.closing(connect("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()


def _is_ready(server, name):
    try:
        return server.request("GET", READY_PATHS[name])[0] < 500
    except (OSError, http.client.HTTPException):
        return False


@contextlib.contextmanager
def serve(name, folder, *options, tls=None):
    """Installs a server if need be, and runs it on a free loopback port. Its output goes to folder/log."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        server = Server(probe.getsockname()[1], folder / "data", tls)
    with _process(name, server.port, folder, options) as process:
        deadline = time.monotonic() + START_SECONDS
        while not _is_ready(server, name):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{name} did not start:\n{(folder / 'log').read_text()}")
            time.sleep(0.1)
        yield server


class SparkError(Exception):
    pass


class Spark:
    """Spark in another process. Delta tables are delta.`PATH`; the catalog `ice` is the folder `iceberg_warehouse`."""

    def __init__(self, process, folder):
        self._process = process
        self._log = folder / "log"
        self._unanswered = 0
        self.iceberg_warehouse = folder / "data/iceberg"

    def python(self, code, **variables):
        """Runs code that sees `spark` and the variables, and returns what it assigns to `result`."""
        try:
            pickle.dump((code, variables), self._process.stdin)
            self._process.stdin.flush()
            self._unanswered += 1
            while self._unanswered:  # more than one after a test that timed out
                error, result = pickle.load(self._process.stdout)
                self._unanswered -= 1
        except (BrokenPipeError, EOFError):
            raise RuntimeError(f"Spark stopped:\n{self._log.read_text()[-4000:]}") from None
        if error:
            raise SparkError(error)
        return result

    def sql(self, text):
        """The rows, as tuples. Structs are dicts, variants are JSON text, and timestamps are naive, in UTC."""
        return self.python("result = [tuple(map(plain, row)) for row in spark.sql(text).collect()]", text=text)

    def arrow(self, text):
        return self.python("result = spark.sql(text).toArrow()", text=text)

    def view_iceberg(self, view, metadata_file):
        """Makes a temporary view of the Iceberg table that a metadata file describes, wherever it lies."""
        code = "spark.read.format('iceberg').load(path).createOrReplaceTempView(view)"
        self.python(code, view=view, path=str(metadata_file))

    def attach_unity(self, catalog, url, token="none"):
        """Makes a Unity Catalog catalog's Delta tables reachable as CATALOG.SCHEMA.TABLE."""
        key = f"spark.sql.catalog.{catalog}"
        settings = {
            key: "io.unitycatalog.spark.UCSingleCatalog",
            f"{key}.uri": url,
            f"{key}.token": token,
            f"{key}.deltaRestApi.enabled": "true",
        }
        self.python("for key, value in settings.items(): spark.conf.set(key, value)", settings=settings)


@contextlib.contextmanager
def start_spark(folder):
    with _process("spark", "-", folder, [sys.executable], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        spark = Spark(process, folder)
        spark.sql("SELECT 1")
        yield spark


class JavaError(Exception):
    pass


class IcebergJava:
    """Iceberg's Java library in another process. It opens a table by its metadata file."""

    def __init__(self, process, folder):
        self._process = process
        self._log = folder / "log"

    def _ask(self, **request):
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._process.stdin.flush()
        line = self._process.stdout.readline()
        if not line:
            raise RuntimeError(f"Java stopped:\n{self._log.read_text()[-4000:]}")
        reply = json.loads(line)
        if "error" in reply:
            raise JavaError(reply["error"])
        return reply["result"]

    def rows(self, metadata_file, **options):
        """Tuples, sorted by the first column. Values other than integers and booleans are as Java prints them.

        The options are a `snapshot` id, and a `filter` as the REST protocol spells one.
        """
        rows = self._ask(metadata=str(metadata_file), **options)
        return sorted((tuple(row.values()) for row in rows), key=lambda row: row[0])

    def range(self, metadata_file, column):
        """The minimum and maximum that Spark would take from the manifests; None for one that it would scan for."""
        return tuple(self._ask(metadata=str(metadata_file), range=column))


@contextlib.contextmanager
def start_iceberg_java(version, folder):
    with _process(f"iceberg-java-{version}", "-", folder, [], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield IcebergJava(process, folder)
