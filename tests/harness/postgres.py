"""A PostgreSQL cluster of the tests' own, on a free loopback port."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

PASSWORD = "pg-secret"


def _program(name):
    """Debian keeps the server's programs off the PATH."""
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None) or name


@dataclass(frozen=True)
class Cluster:
    port: int

    def url(self, database):
        return f"postgresql://tarn:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """Its URL. It sorts text as a dictionary does, like most databases and unlike SQLite."""
        name = f"lake_{uuid.uuid4().hex}"
        locale = "LOCALE_PROVIDER icu ICU_LOCALE 'en-US-u-ka-shifted'"
        sql(self.url("postgres"), f"CREATE DATABASE {name} TEMPLATE template0 {locale}")
        return self.url(name)


def sql(url, statement):
    command = [_program("psql"), "-XAtq", "-c", statement, url]
    return subprocess.check_output(command, text=True).strip()


def dump(url):
    return subprocess.check_output([_program("pg_dump"), "--no-owner", url], text=True)


def restore(url, script):
    subprocess.run(
        [_program("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", "-f", script, url], check=True, capture_output=True
    )


@contextlib.contextmanager
def cluster():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # It refuses to run as root, and another user can't enter pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        create = "-D data -U tarn --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        subprocess.run([_program("initdb"), *create.split()], cwd=folder, user=user, check=True, capture_output=True)
        command = [_program("postgres"), "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with subprocess.Popen(command, cwd=folder, user=user) as process:
            try:
                deadline = time.monotonic() + 60
                while subprocess.call([_program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]):
                    assert process.poll() is None
                    assert time.monotonic() < deadline
                    time.sleep(0.05)
                yield Cluster(port)
            finally:
                process.send_signal(signal.SIGQUIT)
