"""Catalogs through plain DuckDB connections, which run nothing again, and what each catalog must do alike."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

import tarn  # noqa: F401 (gives DuckDB the ATTACH prefix)
from harness import web

ROOT = Path(__file__).parents[2]
EVERYTHING = bool(os.environ.get("TARN_TEST_ALL"))
_PORTABLE = [path for path in sorted(ROOT.glob("tests/sql/*.test")) if "\nrequire embedded\n" not in path.read_text()]
# A script takes several seconds on a server, so all of them run only on request.
SQL_SCRIPTS = [path for path in _PORTABLE if EVERYTHING or path.stem == "transactions_conflicts"]


def attach(uri, **options):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    listed = ", ".join(f"\"{key}\" '{value}'" for key, value in options.items())
    connection.execute(f"ATTACH 'tarn:{uri}' AS lake" + (f" ({listed})" if options else ""))
    return connection


def one(connection, query):
    return connection.execute(query).fetchone()[0]


def call(server, method, path, body=None):
    """A JSON request that must succeed."""
    status, answer = server.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
    assert status < 300, answer
    return json.loads(answer) if answer.startswith(b"{") else None


def run_sql_script(script, variant, uri, *tags):
    runner = [sys.executable, "tests/sql/runner/in_wheel.py", "build/module/libsqllogictest.so"]
    flags = ["--catalog", uri, "--only", f":{variant}$", *(word for tag in tags for word in ("--tag", tag))]
    done = subprocess.run([*runner, *flags, script], cwd=ROOT, capture_output=True, text=True, check=False)
    if "0 passed, 0 failed, 1 skipped" in done.stdout:
        pytest.skip("not for this variant")
    assert done.returncode == 0, done.stdout + done.stderr


def check_racing_appends(connect, table, writers=4, appends=5):
    def append(writer):
        with connect() as connection:
            for number in range(appends):
                connection.execute(f"INSERT INTO {table} VALUES ({writer * appends + number})")

    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(append, range(writers)))
    with connect() as connection:
        assert one(connection, f"SELECT list(id ORDER BY id) FROM {table}") == list(range(writers * appends))


def check_lost_replies(connection, proxy, is_commit, table, properties=""):
    """Whatever happens to the request that decides a commit, the commit lands once."""
    landed = [
        web.lose_reply,
        web.unavailable_after_doing_it,
        web.proxy_timeout_after_doing_it,
        web.glue_timeout_after_doing_it,
    ]
    for number, fault in enumerate([*landed, web.drop, web.unavailable]):
        name = f"{table}{number}"
        for statement in [
            f"CREATE TABLE {name} {properties} AS SELECT 1 AS id",
            f"INSERT INTO {name} VALUES (2)",
            f"UPDATE {name} SET id = id * 10",
            f"ALTER TABLE {name} ADD COLUMN note VARCHAR",
        ]:
            proxy.rule = web.when(is_commit, fault, times=1)
            connection.execute(statement)
            assert proxy.rule.count == 1, statement
        assert connection.execute(f"FROM {name} ORDER BY id").fetchall() == [(10, None), (20, None)]

    # While the catalog stays silent the outcome is unknown, and the files are kept.
    def go_silent(request, forward):
        forward(request)
        proxy.rule = lambda request, forward: web.Answer(403, {"error_code": "PERMISSION_DENIED"})

    proxy.rule = web.when(is_commit, go_silent)
    with pytest.raises(duckdb.Error, match="could not tell whether the transaction was committed"):
        connection.execute(f"INSERT INTO {name} VALUES (3, NULL)")
    proxy.rule = web.pass_on
    assert one(connection, f"SELECT sum(id) FROM {name}") == 33
