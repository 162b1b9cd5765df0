"""`tarn serve` as an Iceberg REST catalog: through PyIceberg, and on the wire where a client wouldn't go."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from pyiceberg.exceptions import NoSuchTableError, TableAlreadyExistsError
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import StringType

import tarn
from harness import catalogs
from harness.server import SCHEMA, identifier, path_of, quote, serve

CATALOG = "/api/catalog/v1/lake"
ROWS = pa.table({"id": [1, 2, 3]})


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with serve(folder, "--allow-location", folder / "outside") as running:
        yield running


@pytest.fixture
def ns(root, request):
    name = "".join(filter(str.isalnum, request.node.name))
    root.create_namespace(name)
    return name


@pytest.fixture
def local(server):
    with tarn.connect(str(server.lake)) as connection:
        yield connection


def files(server):
    return set(server.lake.parent.rglob("*.metadata.json"))


def set_properties(**properties):
    return {"requirements": [], "updates": [{"action": "set-properties", "updates": properties}]}


def append(number, parent):
    snapshot = {"snapshot-id": number, "sequence-number": number, "timestamp-ms": 1, "manifest-list": "list.avro"}
    snapshot["parent-snapshot-id"] = parent
    return {
        "requirements": [{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": parent}],
        "updates": [
            {"action": "add-snapshot", "snapshot": snapshot},
            {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": number},
        ],
    }


def test_pyiceberg_and_sql_take_turns_on_one_table(root, ns, local):
    local.sql(f"CREATE TABLE {ns}.t WITH (format = 'iceberg') AS SELECT 0::BIGINT AS id")
    table = root.pyiceberg().load_table(f"{ns}.t")
    table.append(ROWS)
    local.sql(f"DELETE FROM {ns}.t WHERE id = 2")
    table.refresh().update_schema().add_column("note", StringType()).commit()
    table.update_spec().add_field("id", BucketTransform(4)).commit()
    table.delete("id = 0")
    assert sorted(table.scan().to_arrow()["id"].to_pylist()) == [1, 3]
    for source in (f"{ns}.t", f"tarn_scan('{table.location()}')"):
        assert local.sql(f"FROM {source} ORDER BY id").fetchall() == [(1, None), (3, None)]


def test_a_former_partition_field_gives_up_its_name_to_a_column(server, root, ns):
    with catalogs.attach(f"iceberg+{server.url}/api/catalog?warehouse=lake", credential=root.credential) as db:
        db.execute(f"CREATE TABLE lake.{ns}.t PARTITIONED BY (p) WITH (format = 'iceberg') AS SELECT 1 AS id, 7 AS p")
        db.execute(f"CREATE OR REPLACE TABLE lake.{ns}.t AS SELECT 2 AS id, 'x' AS p")
    assert [field.name for field in root.pyiceberg().load_table(f"{ns}.t").specs()[0].fields] == ["p_1000"]


def test_a_staged_table_appears_with_its_rows(root, ns, local):
    catalog = root.pyiceberg()
    with catalog.create_table_transaction(f"{ns}.t", ROWS.schema) as transaction:
        transaction.append(ROWS)
        assert not catalog.table_exists(f"{ns}.t")
    assert local.sql(f"SELECT sum(id) FROM {ns}.t").fetchall() == [(6,)]
    folder = Path(catalog.load_table(f"{ns}.t").location())
    local.sql(f"DROP TABLE {ns}.t")
    local.purge(f"{ns}.t")
    assert not folder.exists()


def test_rename_register_and_purge(root, ns):
    catalog = root.pyiceberg()
    catalog.create_namespace((ns, "inner"), {"owner": "ana"})
    assert catalog.list_namespaces(ns) == [(ns, "inner")]
    assert catalog.load_namespace_properties((ns, "inner")) == {"owner": "ana"}
    catalog.create_table(f"{ns}.a", ROWS.schema).append(ROWS)
    neighbour = catalog.create_table(f"{ns}.n", ROWS.schema)
    with pytest.raises(TableAlreadyExistsError):
        catalog.rename_table(f"{ns}.a", f"{ns}.n")
    table = catalog.rename_table(f"{ns}.a", f"{ns}.inner.b")
    catalog.drop_table(f"{ns}.inner.b")
    assert catalog.register_table(f"{ns}.c", table.metadata_location).scan().to_arrow() == ROWS
    catalog.purge_table(f"{ns}.c")
    assert not Path(table.location()).exists()
    assert Path(neighbour.metadata_location).exists()


@pytest.mark.parametrize("name", ["q*", "${q}", "o'brien", "a/b", "a+b c", "100%", "naïve", '"'])
def test_a_name_is_only_a_name(root, server, name):
    location = Path(root.create(f"main.{name}")["metadata"]["location"])
    assert location.parent == server.lake
    assert location.name.replace("_", "").replace("-", "").isalnum()
    assert identifier(f"main.{name}") in root.call("GET", f"{CATALOG}/namespaces/main/tables")["identifiers"]
    root.call("DELETE", path_of(f"main.{name}"))


def test_pages(root, ns):
    for name in "cAbED":
        root.create(f"{ns}.{name}")
    pages, token = [], ""
    while token is not None:
        page = root.call("GET", f"{CATALOG}/namespaces/{ns}/tables?pageSize=2&pageToken={quote(token)}")
        pages.append("".join(table["name"] for table in page["identifiers"]))
        token = page["next-page-token"]
    assert pages == ["Ab", "cD", "E"]
    assert len(root.call("GET", f"{CATALOG}/namespaces/{ns}/tables?pageSize=2")["identifiers"]) == 5


def test_a_delta_table_keeps_its_name_and_is_not_served(root, ns, local):
    local.sql(f"CREATE TABLE {ns}.d AS SELECT 1 AS id")
    catalog = root.pyiceberg()
    assert catalog.list_tables(ns) == []
    with pytest.raises(NoSuchTableError, match="not Iceberg's"):
        catalog.load_table(f"{ns}.d")
    assert root.try_create(f"{ns}.d")[0] == 409
    assert root.send("DELETE", path_of(f"{ns}.d"))[0] == 400


def test_a_name_that_stays_taken_is_no_conflict(root, server, ns, local):
    local.sql(f"CREATE TABLE {ns}.t AS SELECT 1 AS id")
    rest = tarn.connect(f"iceberg+{server.url}/api/catalog", token=root.token)
    with rest, pytest.raises(tarn.ExistsError, match="such as a Delta table"):
        rest.write(f"{ns}.t", ROWS)
    unity = tarn.connect(f"unity+{server.url}?catalog=lake", token=root.token)
    with unity:
        for start in "CREATE OR REPLACE", f"BEGIN; DROP TABLE {ns}.t; CREATE":
            with pytest.raises(tarn.UnsupportedError, match="in one transaction"):
                unity.sql(f"{start} TABLE {ns}.t WITH (format = 'iceberg') AS SELECT 2 AS id")


def test_sql_runs_a_view_in_its_dialect_and_can_replace_it(root, ns, local):
    root.create_view(f"{ns}.v")
    assert local.sql(f"FROM {ns}.v").fetchall() == [(42,)]
    local.sql(f"CREATE OR REPLACE VIEW {ns}.v AS SELECT 7 AS id")
    assert root.send("GET", path_of(f"{ns}.v", "views"))[0] == 404


def test_a_location_must_be_allowed_and_free(root, server, ns):
    outside = server.lake.parent / "outside"
    pay = root.create(f"{ns}.pay", location=f"{outside}/hr/pay")
    root.create(f"{ns}.pay_eu", location=f"file:{outside}/hr/pay_eu/")
    (outside / "link").symlink_to(outside / "hr")
    before = files(server)
    refused = [
        f"{outside}/{tail}" for tail in ("hr/pay", "hr/pay/sub", "hr", "", "x/../hr/pay", "link/pay", "q*", "$q")
    ]
    refused += [f"file://{outside}//hr/./pay", f"{outside}_2/t", "relative", "s3://bucket/t", str(server.lake.parent)]
    refused += [str(server.lake / name) for name in ("", "catalog.db-journal", "audit.jsonl")]
    for location in refused:
        requests = [{"location": location}]
        requests += [{"properties": {key: location}} for key in ("write.data.path", "write.metadata.path")]
        for fields in requests:
            for staged in (False, True):
                assert root.try_create(f"{ns}.tmp", **fields, **{"stage-create": staged})[0] in (400, 403), fields
    assert files(server) == before

    def register(file):
        return root.send("POST", f"{CATALOG}/namespaces/{ns}/register", {"name": "tmp", "metadata-location": file})[0]

    assert register(pay["metadata-location"]) == 403
    assert register(shutil.copy(pay["metadata-location"], outside / "copy.metadata.json").as_posix()) == 403
    assert register(str(server.log)) == 403


def test_each_commit_has_its_locations_checked(root, server, ns):
    other = root.create(f"{ns}.other")["metadata"]["location"]
    table = root.create(f"{ns}.t")
    before = files(server)
    for location in (other, f"{other}/metadata", str(server.lake.parent / "elsewhere")):
        commits = [set_properties(**{key: location}) for key in ("write.metadata.path", "write.data.path")]
        for commit in [*commits, {"updates": [{"action": "set-location", "location": location}]}]:
            assert root.send("POST", path_of(f"{ns}.t"), commit)[0] == 403
    assert files(server) == before
    assert root.call("GET", path_of(f"{ns}.t")) == table


def test_a_moved_table_keeps_its_old_folder(root, server, ns, local):
    old = root.create(f"{ns}.t")["metadata"]["location"]
    new = str(server.lake.parent / "outside/moved")
    moved = root.call("POST", path_of(f"{ns}.t"), {"updates": [{"action": "set-location", "location": new}]})
    assert moved["metadata-location"].startswith(new)
    assert root.try_create(f"{ns}.thief", location=old)[0] == 403
    for claimed in (old, root.create_view(f"{ns}.v")["metadata"]["location"]):
        with pytest.raises(duckdb.Error, match="overlaps the folder"):
            local.sql(f"CREATE TABLE {ns}.thief (id INT) WITH (location = '{claimed}/inner')")


def test_one_of_racing_commits_wins_and_survives_a_kill(tmp_path):
    with serve(tmp_path) as first, ThreadPoolExecutor(8) as pool:
        root = first.root()
        root.create("main.t")
        winners = [None]
        for round_ in range(1, 4):
            numbers = range(round_ * 10, round_ * 10 + 8)
            commits = [append(number, winners[-1]) for number in numbers]
            statuses = list(pool.map(lambda commit: root.send("POST", path_of("main.t"), commit)[0], commits))
            assert sorted(statuses) == [200] + [409] * 7
            winners.append(numbers[statuses.index(200)])
        # Commits that assert nothing don't conflict.
        list(pool.map(lambda n: root.call("POST", path_of("main.t"), set_properties(**{f"p{n}": "1"})), range(8)))
        first.process.kill()
    with serve(tmp_path) as second:
        metadata = second.anonymous.sign_in(first.credential).call("GET", path_of("main.t"))["metadata"]
    assert [snapshot["snapshot-id"] for snapshot in metadata["snapshots"]] == winners[1:]
    assert len(metadata["properties"]) == 8
    assert len(files(second)) == 1 + 3 + 8


def test_several_tables_move_together_or_not_at_all(root, server, ns):
    forgetful = {"write.metadata.delete-after-commit.enabled": "true", "write.metadata.previous-versions-max": "1"}
    names = [f"{ns}.orders", f"{ns}.lines"]
    for name in names:
        root.create(name, properties=forgetful)
        root.call("POST", path_of(name), append(1, None))

    def commit(*parents):
        changes = [append(2, p) | {"identifier": identifier(name)} for name, p in zip(names, parents, strict=True)]
        return root.send("POST", f"{CATALOG}/transactions/commit", {"table-changes": changes})[0]

    def heads():
        return [root.call("GET", path_of(name))["metadata"]["current-snapshot-id"] for name in names]

    before = files(server)
    assert (commit(1, 7), heads(), files(server)) == (409, [1, 1], before)
    assert (commit(1, 1), heads(), len(before - files(server))) == (204, [2, 2], 2)


BAD_UPDATES = [
    {"action": "no-such-action"},
    {"action": "assign-uuid", "uuid": "00000000-0000-0000-0000-000000000000"},
    {"action": "upgrade-format-version", "format-version": 9},
    {"action": "add-schema", "schema": {"type": "struct", "fields": [{"id": 2}]}},
    {"action": "add-spec", "spec": {"spec-id": 1, "fields": [7]}},
    {"action": "set-current-schema", "schema-id": 5},
    {"action": "remove-schemas", "schema-ids": [0]},
    {"action": "add-snapshot", "snapshot": {}},
    {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": 5},
    {"action": "set-properties", "updates": {"a": 1}},
    {"action": "set-statistics", "statistics": {}},
    7,
]
BAD_BODIES = ["", "{", "[]", '{"updates": {}}', '{"updates": [], "updates": []}', '{"updates": ["\\u0000"]}', b"\xff"]


def test_a_bad_request_gets_a_400_in_the_protocols_shape(root, ns):
    table = root.create(f"{ns}.t")
    for body in BAD_BODIES + [{"updates": [update]} for update in BAD_UPDATES]:
        status, answer = root.send("POST", path_of(f"{ns}.t"), body)
        assert (status, answer["error"]["code"]) == (400, 400), body
        assert answer["error"].keys() == {"message", "type", "code"}
    assert root.call("GET", path_of(f"{ns}.t")) == table
    for fields in ({"schema": None}, {"partition-spec": {"fields": [{"source-id": 9}]}}, {"properties": []}):
        assert root.try_create(f"{ns}.u", **fields)[0] == 400, fields


def test_limits(root, server):
    assert root.try_create("main." + "n" * 255)[0] == 200
    assert root.try_create("main." + "n" * 256)[0] == 400
    assert root.send("GET", f"{CATALOG}/namespaces/%ff")[0] == 400
    assert root.send("POST", f"{CATALOG}/namespaces", {"namespace": ["a"] * 17})[0] == 400
    status, answer = root.try_create("main.deep", extra=json.loads("[" * 128 + "]" * 128), schema=SCHEMA)
    assert (status, "nested" in answer["error"]["message"]) == (400, True)
    assert root.send("POST", f"{CATALOG}/namespaces", headers={"Content-Length": str(2**24 + 1)})[0] == 413
    assert root.send("POST", f"{CATALOG}/namespaces", iter([b" " * 2**20] * 17))[0] == 413
    assert server.anonymous.send("POST", "/api/catalog/v1/oauth/tokens", None, {"Content-Length": "70000"})[0] == 401
    assert root.send("GET", "/nowhere")[0] == 404
    assert root.send("PUT", f"{CATALOG}/namespaces")[0] == 405


def test_tarn_is_a_client_too(root, server, ns, local):
    with catalogs.attach(f"iceberg+{server.url}/api/catalog?warehouse=lake", credential=root.credential) as db:
        db.execute(f"CREATE TABLE lake.{ns}.a AS SELECT 1 AS id; CREATE TABLE lake.{ns}.b AS SELECT 2 AS id")
        db.execute(f"BEGIN; INSERT INTO lake.{ns}.a FROM lake.{ns}.b; DELETE FROM lake.{ns}.b; COMMIT")
        db.execute(f"USE lake.{ns}; CREATE VIEW v AS SELECT sum(id) FROM a")
        assert db.execute("FROM v").fetchall() == [(3,)]
    assert local.sql(f"SELECT (FROM {ns}.v), count(*) FROM {ns}.b").fetchall() == [(3, 0)]
    reader = root.new_principal("reader")
    root.grant("reader", "TABLE_READ_DATA", f"{ns}.a")
    with catalogs.attach(f"iceberg+{server.url}/api/catalog", credential=reader.credential) as db:
        assert catalogs.one(db, f"SELECT count(*) FROM lake.{ns}.a") == 2
        with pytest.raises(duckdb.Error, match="lacks TABLE_WRITE_PROPERTIES"):
            db.execute(f"DELETE FROM lake.{ns}.a")
