"""`tarn sync` makes no way around a row filter or a column mask."""

import json
import os

import pytest

import tarn
from harness import web
from harness.server import serve

pytestmark = pytest.mark.skipif(bool(os.environ.get("TARN_METASTORE")), reason="both lakes would have the one database")


@pytest.fixture
def server(tmp_path, cli):
    with serve(tmp_path) as server:
        cli("sql", "CREATE SCHEMA s; CREATE TABLE s.t AS FROM range(4) r(id); CREATE TABLE s.u AS FROM s.t")
        cli("role", "create", "analyst")
        yield server


def sync(cli, source, *flags, status=0):
    done = cli("sync", source, "target", "--output", "json", *flags, status=status)
    return {row["table"]: row["action"] for row in json.loads(done.stdout)}


def copies(tmp_path):
    with tarn.connect(tmp_path / "target") as target:
        return [name for (name,) in target.sql("SHOW TABLES FROM s").fetchall()]


@pytest.mark.parametrize("way", ["folder", "server"])
def test_a_copy_is_withdrawn_once_its_table_has_a_policy(server, cli, tmp_path, way):
    source = "lake" if way == "folder" else f"unity+{server.url}?catalog=lake&token={server.root().token}"
    assert sync(cli, source) == {"s.t": "registered", "s.u": "registered"}
    cli("policy", "filter", "s.t", "analyst", "id = 1")
    assert sync(cli, source, "--dry-run") == {"s.t": "withdrawn", "s.u": "unchanged"}
    assert copies(tmp_path) == ["t", "u"]
    assert sync(cli, source)["s.t"] == "withdrawn"
    assert (sync(cli, source)["s.t"], copies(tmp_path)) == ("skipped", ["u"])

    cli("sql", "ALTER TABLE s.u RENAME TO v")
    cli("policy", "mask", "s.v", "id", "analyst", "0")
    assert sync(cli, source) == {"s.t": "skipped", "s.v": "skipped", "s.u": "withdrawn"}
    assert copies(tmp_path) == []
    assert cli("sql", "SELECT count(*) FROM s.t, s.v", "--output", "csv").stdout.split()[-1] == "16"


def test_a_server_that_does_not_tell_is_not_copied(server, cli):
    with web.Proxy(int(server.url.rpartition(":")[2])) as proxy:
        unknown = web.Answer(404, {"error": {"message": "no such route", "code": 404}})
        proxy.rule = lambda request, forward: unknown if request.path.endswith("/policy-names") else forward(request)
        source = f"unity+{proxy.url}?catalog=lake&token={server.root().token}"
        assert sync(cli, source, status=1) == {"s.t": "failed", "s.u": "failed"}
