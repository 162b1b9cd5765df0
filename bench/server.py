"""Runs `tarn serve` beside the Unity Catalog server and Iceberg's reference server, over Iceberg REST.

Tarn checks a token and a grant in each request, and syncs each commit; the peers run without sign-in. They keep two
tables, their best case, while Tarn also runs with many, and is then asked for each in turn.
Busy loads run beside ten commits a second.
Idle memory is the resident set, and "own" the part of it that no file backs.
"""

import argparse
import contextlib
import http.client
import json
import os
import re
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.checks import expect

ROOT = Path(__file__).resolve().parent.parent
TARN = ROOT / "build/standalone/tarn"
PEER_SCRIPTS = ROOT / "tests/interop/peers"
UNITY_API = "/api/2.1/unity-catalog"
ICEBERG_APIS = {"tarn": "/api/catalog/v1/lake", "unity": f"{UNITY_API}/iceberg/v1/catalogs/lake", "iceberg-rest": "/v1"}
READY_PATHS = {"tarn": "/health", "unity": f"{UNITY_API}/catalogs", "iceberg-rest": "/v1/config"}
PEERS = ["iceberg-rest", "unity"]
SCHEMA = {
    "type": "struct",
    "fields": [{"id": n, "name": f"c{n}", "type": "long", "required": False} for n in range(1, 11)],
}
ROUND_SECONDS, MANY_TABLES = 4, 10_000
WARMING_ROUNDS = 12  # Unity's rates rise for about ten
BUSY_COMMITS_A_SECOND = 10
METADATA_BYTES = 18_000  # of the changed table, once its log of earlier files is full

# What is measured, how to pick the better of two, and the goal for Tarn against the better peer.
GOALS = [("ready ms", min, 20), ("idle MiB", min, 5), ("loads/s", max, 2), ("commits/s", max, 5)]
COLUMNS = [name for name, _, _ in GOALS] + ["busy loads/s", "own MiB", "CPU µs/load", "CPU µs/commit"]

# Scripts for wrk, which formats each load once, since it shares the processors with the server.
LOADS = """
local loads, n = {}, 0
function init(args) for i = 1, args[1] do loads[i] = wrk.format("GET", wrk.path .. i) end end
function request() n = n + 1; return loads[n % #loads + 1] end
"""
COMMITS = """
local n = 0
function request()
  n = n + 1
  return wrk.format("POST", nil, nil,
    '{"requirements": [], "updates": [{"action": "set-properties", "updates": {"n": "' .. n .. '"}}]}')
end
"""


@dataclass
class Server:
    kind: str
    folder: Path
    table_count: int = 1
    port: int = 0
    pid: int = 0
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})
    results: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    @property
    def title(self) -> str:
        return self.kind + (f", {self.table_count:,} tables" if self.table_count > 1 else "")

    @property
    def tables_path(self) -> str:
        return f"{ICEBERG_APIS[self.kind]}/namespaces/bench/tables"

    def call(self, method: str, path: str, body: dict[str, Any] | str | None = None) -> Any:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, self.headers)
            response = connection.getresponse()
            text = response.read()
        if response.status >= 300:
            raise http.client.HTTPException(f"{self.kind} answered {method} {path} with {response.status}: {text!r}")
        return json.loads(text)

    def is_ready(self) -> bool:
        with contextlib.suppress(OSError, http.client.HTTPException):
            return self.call("GET", READY_PATHS[self.kind]) is not None
        return False

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def mib(self, kind: str) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().partition(f"{kind}:")[2].split()[0]) / 1024

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        command: list[str | Path] = [PEER_SCRIPTS / "run", self.kind, str(self.port), self.folder]
        if self.kind == "tarn":
            command = [TARN, "serve", "--catalog", "lake", "--listen", f"127.0.0.1:{self.port}"]
        self.folder.mkdir(exist_ok=True)
        os.sync()
        with (self.folder / "log").open("w") as log:
            start = time.perf_counter()
            process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        with process:
            try:
                self.pid = process.pid
                while not self.is_ready():
                    if process.poll() is not None or time.perf_counter() > start + 300:
                        sys.exit(f"{self.kind} did not start:\n{(self.folder / 'log').read_text()}")
                    time.sleep((time.perf_counter() - start) / 50)
                self.results["ready ms"].append((time.perf_counter() - start) * 1000)
                self.results["idle MiB"].append(self.mib("VmRSS"))
                self.results["own MiB"].append(self.mib("RssAnon"))
                yield
            finally:
                process.kill()


def sign_in(server: Server) -> None:
    """As a principal that is no administrator."""

    def tarn(line: str) -> bytes:
        command = [str(TARN), *line.split(), "--catalog", "lake", "--output", "json"]
        return subprocess.check_output(command, cwd=server.folder)

    for line in ("role create engineer", "grant all lake engineer"):
        tarn(line)
    [keys] = json.loads(tarn("principal create engine --role engineer"))
    form = f"grant_type=client_credentials&client_id={keys['client_id']}&client_secret={keys['client_secret']}"
    token = server.call("POST", "/api/catalog/v1/oauth/tokens", form)["access_token"]
    server.headers["Authorization"] = f"Bearer {token}"


def fill(server: Server) -> None:
    if server.kind == "tarn":
        sign_in(server)
    if server.kind == "unity":
        server.call("POST", f"{UNITY_API}/catalogs", {"name": "lake"})
    server.call("POST", f"{ICEBERG_APIS[server.kind]}/namespaces", {"namespace": ["bench"]})
    names = ["changed", *(f"t{n + 1}" for n in range(server.table_count))]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: server.call("POST", server.tables_path, {"name": name, "schema": SCHEMA}), names))
    loaded = server.call("GET", f"{server.tables_path}/{names[-1]}")["metadata"]
    expect(f"the columns that {server.title} loads", loaded["schemas"][0]["fields"], SCHEMA["fields"])


@contextlib.contextmanager
def committing(server: Server) -> Iterator[None]:
    """Meanwhile, commits at a steady rate to a table that nobody loads."""
    done = threading.Event()

    def commit() -> None:
        while not done.wait(1 / BUSY_COMMITS_A_SECOND):
            update = {"action": "set-properties", "updates": {"time": str(time.time())}}
            server.call("POST", f"{server.tables_path}/changed", {"requirements": [], "updates": [update]})

    with ThreadPoolExecutor(1) as pool:
        commits = pool.submit(commit)
        try:
            yield
        finally:
            done.set()
        commits.result()


def run_wrk(server: Server, job: str, seconds: int) -> None:
    script, connections, table = (COMMITS, 1, "changed") if job == "commit" else (LOADS, 8, "t")
    (server.folder / "wrk.lua").write_text(script)
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=60", "-swrk.lua"]
    command += [f"-H{name}: {value}" for name, value in server.headers.items()]
    command += [f"http://127.0.0.1:{server.port}{server.tables_path}/{table}", str(server.table_count)]
    os.sync()  # so that this round doesn't pay for an earlier one's writes
    cpu_before = server.cpu_seconds()
    with committing(server) if job == "busy load" else contextlib.nullcontext():
        output = subprocess.check_output(command, cwd=server.folder, text=True)
    cpu_seconds = server.cpu_seconds() - cpu_before
    expect(f"the failed {job}s of {server.title}", re.findall("Non-2xx.*|Socket errors.*", output), [])
    [(count, rate)] = re.findall(r"(\d+) requests in.*Requests/sec: +([\d.]+)", output, re.DOTALL)
    if job == "commit" and int(count):
        last = server.call("GET", f"{server.tables_path}/{table}")["metadata"]["properties"]["n"]
        # wrk formats one request that it never sends, and may leave one unanswered.
        expect(f"whether {server.title} kept the last commit", 0 <= int(last) - int(count) <= 2, True)
    server.results[f"{job}s/s"].append(float(rate))
    server.results[f"CPU µs/{job}"].append(cpu_seconds / max(int(count), 1) * 1e6)
    print(f"{server.title}: {float(rate):.0f} {job}s a second", file=sys.stderr)


def durable_commits_a_second(folder: Path, seconds: int) -> float:
    """The disk's limit: a synced file and folder, then a synced row, and nothing else."""
    os.sync()
    name = tempfile.mkdtemp(dir=folder)  # kept to the end: ext4 is slow to make files just after many were removed
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(contextlib.closing(sqlite3.connect(f"{name}/db", isolation_level=None)))
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t AS SELECT 0 AS n")
        directory = os.open(name, os.O_RDONLY)
        stack.callback(os.close, directory)
        count, end = 0, time.perf_counter() + seconds
        while time.perf_counter() < end:
            count += 1
            with open(f"{name}/{count}", "wb", buffering=0) as file:
                file.write(bytes(METADATA_BYTES))
                os.fsync(file)
            os.fsync(directory)
            database.execute("UPDATE t SET n = n + 1")
    return count / seconds


def report(servers: list[Server], runs: int) -> None:
    medians = {s.title: {name: statistics.median(s.results[name][-runs:]) for name in COLUMNS} for s in servers}
    print(f"\n{os.cpu_count()} cores; the median of {runs} runs")
    print(f"{'server':<22}" + "".join(f"{name:>14}" for name in COLUMNS))
    for title, row in medians.items():
        print(f"{title:<22}" + "".join(f"{row[name]:14,.0f}" for name in COLUMNS))
    peers = [medians.pop(title) for title in PEERS if title in medians]
    for title, row in medians.items() if peers else ():
        print(f"\n{title}, against the better peer:")
        for name, better, goal in GOALS:
            theirs = better(peer[name] for peer in peers)
            ratio = theirs / row[name] if better is min else row[name] / theirs
            print(f"  {name:<12}{ratio:7.1f}x  goal {goal}x {'met' if ratio >= goal else 'MISSED'}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.server", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the number of tables, and the length of rounds")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="a part of a server's name")
    options = parser.parse_args()
    seconds = max(1, round(ROUND_SECONDS * options.scale))
    entrants = [("tarn", 1), ("tarn", max(2, round(MANY_TABLES * options.scale))), *((peer, 1) for peer in PEERS)]
    entrants = [entrant for entrant in entrants if options.only in entrant[0]]
    if not entrants:
        return

    subprocess.run([PEER_SCRIPTS / "install", *(kind for kind, _ in entrants if kind in PEERS)], check=True)
    os.environ["TARN_METADATA_SERVICES"] = "off"
    floors = []
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as name, contextlib.ExitStack() as stack:
        servers = [Server(kind, Path(name, f"{kind}-{count}"), count) for kind, count in entrants]
        for server in servers:
            if server.kind not in PEERS:
                with server.running():
                    fill(server)
            for _ in range(options.runs - 1):
                with server.running():
                    pass
        for server in servers:
            stack.enter_context(server.running())
            if server.kind in PEERS:  # only now, since a peer may not keep through a kill what it has just acknowledged
                fill(server)
            for _ in range(max(1, round(WARMING_ROUNDS * options.scale)) if server.kind in PEERS else 0):
                run_wrk(server, "load", seconds)
                run_wrk(server, "commit", seconds)
        for _ in range(options.runs):  # servers take turns, so that a slow minute hits them all
            for job in ("load", "busy load", "commit"):
                for server in servers:
                    run_wrk(server, job, seconds)
            floors.append(durable_commits_a_second(Path(name), seconds))
    report(servers, options.runs)
    print(f"\nThe disk allows {statistics.median(floors):,.0f} durable commits a second.")


if __name__ == "__main__":
    main()
