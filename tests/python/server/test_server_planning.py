"""Scan planning in `tarn serve` and in Tarn's client, idempotency keys, and scheduled maintenance."""

import json
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

import tarn
from harness import web
from harness.catalogs import attach, one
from harness.planning import demand_planning
from harness.server import SCHEMA, Client, identifier, path_of, serve

CATALOG = "/api/catalog/v1/lake"


@pytest.fixture(scope="module")
def local(server):
    """Tables of ids 0 to 29, in three appends, less those that 7 divides; a day's rows are one file."""
    with tarn.connect(str(server.lake)) as lake:
        for version in (2, 3):
            lake.duckdb.execute(
                f"CREATE TABLE v{version} (id BIGINT, day DATE, note VARCHAR) PARTITIONED BY (day)"
                f" WITH (format = 'iceberg', 'format-version' = '{version}', 'write.delete.mode' = 'merge-on-read')"
            )
            for day, note in enumerate(["'a'", "'b'", "NULL"]):
                lake.duckdb.execute(
                    f"INSERT INTO v{version} SELECT range + {day}0, DATE '2024-01-01' + {day}, {note} FROM range(10)"
                )
            lake.duckdb.execute(f"DELETE FROM v{version} WHERE id % 7 = 0")
        yield lake.duckdb


@pytest.fixture
def proxy(server):
    with web.Proxy(int(server.url.rpartition(":")[2])) as running:
        running.rule = demand_planning
        yield running


@pytest.fixture
def db(proxy, root, local):
    with attach(f"iceberg+{proxy.url}/api/catalog", token=root.token) as connection:
        yield connection.execute("USE lake.main")


@pytest.mark.parametrize("table", ["v2", "v3"])
@pytest.mark.parametrize(
    ("condition", "files"),
    [
        ("id >= 0", 3),
        ("day = '2024-01-02'", 1),
        ("id < 5 OR id > 25", 2),
        ("id IN (1, 2) AND note = 'b'", 0),
        ("note IS NULL", 1),
        ("NOT (id < 20 AND id >= 0)", 1),
    ],
)
def test_pyiceberg_and_tarn_read_what_the_server_plans(root, local, db, table, condition, files):
    query = f"SELECT id FROM {table} WHERE {condition} ORDER BY id"
    expected = local.execute(query).fetchall()
    assert db.execute(query).fetchall() == expected
    catalog = root.pyiceberg()
    catalog.properties["scan-planning-mode"] = "server"
    scan = catalog.load_table(f"main.{table}").scan(condition)
    assert len(scan.plan_files()) == files
    assert sorted(scan.to_arrow()["id"].to_pylist()) == [id for (id,) in expected]
    assert scan.count() == len(expected)


def test_ddl_refuses_a_planned_table(cli, proxy, root, local):
    catalog = "--catalog", f"iceberg+{proxy.url}/api/catalog", "--option", f"token={root.token}"
    done = cli("ddl", "snowflake", "main.v2", "--external-volume", "v", *catalog, status=1)
    assert "demands scan planning" in done.stderr


def test_snapshots_increments_and_statistics(root, local, db):
    def plan(**request):
        request = {key.replace("_", "-"): value for key, value in request.items()}
        status, answer = root.send("POST", f"{path_of('main.v2')}/plan", request)
        return [task["data-file"] for task in answer["file-scan-tasks"]] if status == 200 else status

    first, *_, last = [each["snapshot-id"] for each in root.call("GET", path_of("main.v2"))["metadata"]["snapshots"]]
    [file] = plan(snapshot_id=first, stats_fields=["id"])
    assert (file["partition"], file["upper-bounds"]) == (["2024-01-01"], {"keys": [1], "values": ["0900000000000000"]})
    assert [file["partition"] for file in plan(start_snapshot_id=first, end_snapshot_id=last)] == [
        ["2024-01-02"],
        ["2024-01-03"],
    ]
    assert len(plan(filter={"type": "not-eq", "term": "note", "value": "z"})) == 3
    assert len(plan(filter={"type": "eq", "term": "ID", "value": 1}, case_sensitive=False)) == 1
    assert plan(filter={"type": "eq", "term": "ID", "value": 1}) == 400
    assert plan(snapshot_id=1) == plan(start_snapshot_id=first) == plan(filter=[]) == 400
    assert plan(start_snapshot_id=last, end_snapshot_id=first) == 400
    assert one(db, f"SELECT count(*) FROM v2 AT (VERSION => {first})") == 10


def test_the_client_polls_follows_tasks_and_cancels_what_fails(db, proxy):
    """Tarn's server answers at once and in whole, so a proxy spreads its answer out."""
    answers, last = [], {}

    def spread(request, forward):
        if request.path.endswith("/plan"):
            whole = json.loads(forward(request).body)
            pages = [{"delete-files": whole["delete-files"], "file-scan-tasks": [t]} for t in whole["file-scan-tasks"]]
            answers[:] = [{"status": "submitted", "plan-id": "a/b"}] * 2
            answers.extend([pages[0] | {"status": "completed", "plan-tasks": ["1"]} | last])
            answers.extend([pages[1] | {"plan-tasks": ["2"]}, pages[2]])
        elif request.method == "DELETE" or not request.target.endswith(("/plan/a%2Fb", "/tasks")):
            return demand_planning(request, forward)
        return web.Answer(200, answers.pop(0))

    proxy.rule = spread
    assert one(db, "SELECT sum(id) FROM v2") == sum(id for id in range(30) if id % 7)
    last.update({"status": "failed", "error": {"message": "out of workers"}})
    with pytest.raises(duckdb.Error, match="the plan is failed: out of workers"):
        db.execute("FROM v2")
    assert proxy.requests[-1].method == "DELETE"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"residual-filter":true', '"residual-filter":{"type":"eq","term":"id","value":1}', "leaves a row filter"),
        ('"config":{}', '"read-restrictions":{"required-row-filter":false}', "leaves a row filter or column mask"),
        ('"delete-file-references":[0]', '"delete-file-references":[9]', "not listed"),
        ('"partition":["2024-01-01"]', '"partition":[]', "not a list of 1 values"),
    ],
)
def test_the_client_refuses_an_answer_that_it_would_misread(db, proxy, old, new, complaint):
    def spoil(request, forward):
        answer = forward(request)
        return web.Answer(answer.status, answer.body.decode().replace(old, new))

    proxy.rule = lambda request, forward: demand_planning(request, lambda request: spoil(request, forward))
    with pytest.raises(duckdb.Error, match=complaint):
        db.execute("FROM v2")


def keyed(client):
    key = {"Idempotency-Key": str(uuid.uuid4())}
    return lambda method, path, body=None: client.send(method, path, body, key)


def test_a_request_with_a_key_is_carried_out_once_by_any_server(server, root, tmp_path):
    assert root.call("GET", "/api/catalog/v1/config")["idempotency-key-lifetime"] == "PT30M"
    unchanged = {"type": "assert-current-schema-id", "current-schema-id": 0}
    schema = {"type": "struct", "fields": [SCHEMA["fields"][0] | {"name": "renamed"}], "schema-id": 1}
    updates = [{"action": "add-schema", "schema": schema}, {"action": "set-current-schema", "schema-id": -1}]
    change = {"identifier": identifier("once.t"), "updates": [{"action": "set-properties", "updates": {"a": "b"}}]}
    with serve(tmp_path, "--catalog", server.lake) as second, ThreadPoolExecutor(4) as pool:
        clients = [root, Client(second.url, root.token)] * 2

        def race(method, path, body=None):
            key = {"Idempotency-Key": str(uuid.uuid4())}
            answers = list(pool.map(lambda client: client.send(method, path, body, key), clients))
            assert answers == [root.send(method, path, body, key)] * len(clients)
            assert answers[0][0] < 300, answers[0]

        race("POST", f"{CATALOG}/namespaces", {"namespace": ["once"]})
        race("POST", f"{CATALOG}/namespaces/once/tables", {"name": "t", "schema": SCHEMA})
        race("POST", path_of("once.t"), {"requirements": [unchanged], "updates": updates})
        race("POST", f"{CATALOG}/transactions/commit", {"table-changes": [change]})
        assert len(root.call("GET", path_of("once.t"))["metadata"]["metadata-log"]) == 2
        race("POST", f"{CATALOG}/tables/rename", {"source": identifier("once.t"), "destination": identifier("once.u")})
        race("DELETE", path_of("once.u"))


def test_a_key_keeps_its_refusal_its_request_and_its_owner(root):
    send = keyed(root)
    refusal = send("DELETE", path_of("main.late"))
    root.create("main.late")
    assert (refusal[0], send("DELETE", path_of("main.late"))) == (404, refusal)
    assert send("DELETE", path_of("main.other"))[0] == 400
    assert root.send("DELETE", path_of("main.late"), headers={"Idempotency-Key": "1"})[0] == 400

    key, commit = {"Idempotency-Key": str(uuid.uuid4())}, {"updates": [{"action": "set-properties", "updates": {}}]}
    root.call("POST", path_of("main.late"), commit, key)
    assert root.new_principal("stranger").send("POST", path_of("main.late"), commit, key)[0] == 403
    root.call("DELETE", path_of("main.late"))
    assert root.send("POST", path_of("main.late"), commit, key)[0] == 500


def test_one_of_two_servers_maintains_each_table(lake, tmp_path):
    for name in ("delta", "iceberg", "external"):
        options = f"location = '{tmp_path}/elsewhere'" if name == "external" else f"format = '{name}'"
        lake.duckdb.execute(f"CREATE TABLE {name} WITH ({options}) AS SELECT 1 AS id; INSERT INTO {name} VALUES (2)")
    [folder] = (tmp_path / "lake").glob("delta-*")
    (folder / "abandoned.parquet").touch()
    os.utime(folder / "abandoned.parquet", (0, 0))
    (tmp_path / "second").mkdir()
    flags = ["--catalog", tmp_path / "lake", "--maintain-hours", "24"]

    def maintained():
        lines = [json.loads(line) for each in (first, second) for line in each.log.read_text().splitlines()]
        assert not [line for line in lines if "failed" in line["event"]]
        return sorted((line["table"], line["removed_files"]) for line in lines if line["event"] == "maintained")

    with serve(tmp_path, *flags) as first, serve(tmp_path / "second", *flags) as second:
        deadline = time.monotonic() + 60
        while len(maintained()) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        for each in (first, second):
            each.process.terminate()
            assert each.process.wait() == 0
    assert maintained() == [("main.delta", 1), ("main.iceberg", 0)]
    for name, files in (("delta", 1), ("iceberg", 1), ("external", 2)):
        assert one(lake.duckdb, f"SELECT count(*) FROM tarn_files('{name}')") == files
        assert one(lake.duckdb, f"SELECT sum(id) FROM {name}") == 3
