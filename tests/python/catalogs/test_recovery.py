"""Backups of the catalog, catalogs that are older than storage, and copies of a lake."""

import contextlib
import json
import shutil
import sqlite3
import tarfile
from pathlib import Path

import duckdb
import pytest

import tarn
from harness.catalogs import attach, one
from harness.server import path_of, serve
from harness.unity_server import API, MANAGED, connect

RATIFIED = {"iceberg": "format = 'iceberg'", "managed": MANAGED}
each_ratified = pytest.mark.parametrize("options", RATIFIED.values(), ids=RATIFIED)
each_kind = pytest.mark.parametrize("options", [*RATIFIED.values(), "format = 'delta'"], ids=[*RATIFIED, "delta"])


def run(lake, script, **options):
    with attach(lake, **options) as db:
        return db.execute(f"USE lake; {script}").fetchall()


def numbers(lake, table="t"):
    return [n for (n,) in run(lake, f"SELECT n FROM {table} ORDER BY n")]


def put_back(backup, lake):
    for file in lake.glob("catalog.db*"):
        file.unlink()
    shutil.copy(backup, lake / "catalog.db")


def recover(cli, *arguments):
    return [(row["object"], row["state"]) for row in json.loads(cli("recover", *arguments, "--output", "json").stdout)]


def expire_dropped_tables(lake):
    with contextlib.closing(sqlite3.connect(lake / "catalog.db")) as database, database:
        database.execute("UPDATE dropped_tables SET expires_ms = 1")
    run(lake, "CREATE OR REPLACE VIEW a_later_write AS SELECT 1")


def files_in(folder):
    return {path for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "lake"


@each_ratified
def test_a_catalog_that_is_put_back_catches_up_before_it_answers_or_commits(cli, folder, tmp_path, options):
    run(folder, f"CREATE TABLE t WITH ({options}) AS SELECT 0 n")
    cli("backup", "saved.db")
    run(folder, "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); CALL tarn_vacuum('t', 0, force := true)")
    for first_use in ("FROM t", "CALL tarn_vacuum('t', 0, force := true)", "INSERT INTO t VALUES (3)"):
        put_back(tmp_path / "saved.db", folder)
        run(folder, first_use)
        assert numbers(folder) == ([0, 1, 2, 3] if "INSERT" in first_use else [0, 1, 2])


@each_ratified
def test_a_server_catches_up_too(cli, tmp_path, folder, options):
    with serve(tmp_path) as server, connect(server.root()) as db:
        credential = server.credential
        db.execute(f"CREATE TABLE lake.main.t WITH ({options}) AS SELECT 1 n")
        cli("backup", "saved.db")
        db.execute("INSERT INTO lake.main.t VALUES (2); INSERT INTO lake.main.t VALUES (3)")
    put_back(tmp_path / "saved.db", folder)
    with serve(tmp_path) as server, connect(server.anonymous.sign_in(credential)) as db:
        db.execute("INSERT INTO lake.main.t VALUES (4)")
        assert one(db, "SELECT list(n ORDER BY n) FROM lake.main.t") == [1, 2, 3, 4]
    assert numbers(folder) == [1, 2, 3, 4]


def test_it_catches_up_after_the_metadata_file_that_it_knew_has_gone(cli, folder):
    tidy = "'write.metadata.delete-after-commit.enabled' = 'true', 'write.metadata.previous-versions-max' = '1'"
    run(folder, f"CREATE TABLE t WITH (format = 'iceberg', {tidy}) AS SELECT 0 n")
    cli("backup", "saved.db")
    run(folder, ";".join(f"INSERT INTO t VALUES ({n})" for n in range(1, 5)))
    assert ("main.t", "rolled forward") in recover(cli, "saved.db")
    assert numbers(folder) == [0, 1, 2, 3, 4]


def test_an_earlier_metadata_file_that_was_registered_on_purpose_stays(tmp_path):
    with serve(tmp_path) as server:
        root = server.root()
        first = root.create("main.t")["metadata-location"]
        root.call("POST", path_of("main.t"), {"updates": [{"action": "set-properties", "updates": {"a": "1"}}]})
        register = {"name": "t", "metadata-location": first, "overwrite": True}
        root.call("POST", "/api/catalog/v1/lake/namespaces/main/register", register)
        assert root.call("GET", path_of("main.t"))["metadata-location"] == first


def set_property(root, value):
    change = {"updates": [{"action": "set-properties", "updates": {"a": str(value)}}]}
    return root.call("POST", path_of("main.t"), change)["metadata-location"]


@pytest.mark.parametrize("past", ["recreated", "rolled back", "v9.metadata.json", "unnumbered.metadata.json"])
def test_it_catches_up_whatever_the_folder_held_before(cli, tmp_path, folder, past):
    with serve(tmp_path) as server:
        root, credential = server.root(), server.credential
        first = Path(root.create("main.t", location=f"{folder}/t")["metadata-location"])
        for value in range(3):
            set_property(root, value)
        if past == "recreated":
            root.call("DELETE", path_of("main.t"))
            root.create("main.t", location=f"{folder}/t")
        else:
            file = first if past == "rolled back" else shutil.copy(first, first.with_name(past))
            register = {"name": "t", "metadata-location": str(file), "overwrite": True}
            root.call("POST", "/api/catalog/v1/lake/namespaces/main/register", register)
        cli("backup", "saved.db")
        newest = set_property(root, "after the backup")
    put_back(tmp_path / "saved.db", folder)
    with serve(tmp_path) as server:
        assert server.anonymous.sign_in(credential).call("GET", path_of("main.t"))["metadata-location"] == newest


@pytest.mark.parametrize("change", ["metadata path", "location", "earlier file"])
def test_it_catches_up_across_a_break_in_the_line_of_metadata_files(cli, tmp_path, folder, change):
    def update(root, action, **fields):
        return root.call("POST", path_of("main.t"), {"updates": [{"action": action, **fields}]})

    with serve(tmp_path) as server:
        credential, root = server.credential, server.root()
        first = root.create("main.t")
        update(root, "set-properties", updates={"a": "1"})
        cli("backup", "saved.db")
        location = first["metadata"]["location"]
        if change == "metadata path":
            update(root, "set-properties", updates={"write.metadata.path": f"{location}/elsewhere"})
        elif change == "location":
            update(root, "set-location", location=f"{location}-moved")
        else:
            register = {"name": "t", "metadata-location": first["metadata-location"], "overwrite": True}
            root.call("POST", "/api/catalog/v1/lake/namespaces/main/register", register)
        newest = update(root, "set-properties", updates={"b": "2"})["metadata-location"]
    put_back(tmp_path / "saved.db", folder)
    if change == "location":
        assert "tarn recover" in cli("sql", "FROM t", status=1).stderr
        assert recover(cli) == [("main.t", "rolled forward")]
    with serve(tmp_path) as server:
        assert server.anonymous.sign_in(credential).call("GET", path_of("main.t"))["metadata-location"] == newest


def test_only_an_administrator_can_register_a_table_that_a_restore_left_unknown(cli, tmp_path):
    with serve(tmp_path) as server:
        root = server.root()
        ana = root.new_principal("ana")
        root.grant("ana", "CATALOG_MANAGE_CONTENT")
        cli("backup", "saved.db")
        register = {"name": "mine", "metadata-location": root.create("main.t")["metadata-location"]}
        recover(cli, "saved.db")
        ana = server.anonymous.sign_in(ana.credential)
        assert ana.send("POST", "/api/catalog/v1/lake/namespaces/main/register", register)[0] == 403


def test_recover_restores_access_and_reports_what_storage_holds(cli, folder, tmp_path):
    run(folder, "CREATE TABLE t AS SELECT 1 n; CREATE TABLE gone AS SELECT 1 n; CREATE VIEW v AS FROM t")
    run(folder, f"CREATE TABLE unpublished WITH ({MANAGED}) AS SELECT 1 n")
    cli("role", "create", "analyst")
    cli("policy", "filter", "t", "analyst", "n > 0")
    cli("backup", "saved.db")
    assert (tmp_path / "saved.db").stat().st_mode & 0o077 == 0

    cli("policy", "drop", "t", "analyst_rows")
    run(folder, "DROP VIEW v; DROP TABLE gone; CREATE TABLE newer AS SELECT 1 n; INSERT INTO unpublished VALUES (2)")
    cli("purge", "gone")
    next(folder.glob("unpublished-*/_delta_log/*1.json")).unlink()
    [newer] = folder.glob("newer-*")
    before = files_in(newer)

    (replaced, state), *findings = recover(cli, "saved.db")
    assert state == "saved"
    assert findings == [("main.gone", "unreadable"), ("main.unpublished", "in doubt"), (str(newer), "unknown")]
    assert numbers(folder, "v") == [1]
    assert "n > 0" in cli("policy", "list").stdout
    assert files_in(newer) == before

    recover(cli, replaced)
    assert numbers(folder, "newer") == [1]


@each_kind
def test_a_table_that_is_newer_than_the_backup_can_be_adopted(folder, tmp_path, options):
    run(folder, "CREATE SCHEMA s")
    tarn.backup(tmp_path / "saved.db", folder)
    run(folder, f"CREATE TABLE s.t WITH ({options}) AS SELECT 1 n; INSERT INTO s.t VALUES (2)")
    _, unknown = tarn.recover(tmp_path / "saved.db", folder)
    assert tarn.recover(uri=folder, adopt={"s.t": unknown["object"]}) == []
    with pytest.raises(tarn.InvalidError, match="none of this lake's unknown tables"):
        tarn.recover(uri=folder, adopt={"s.again": unknown["object"]})
    with serve(tmp_path) as server, connect(server.root()) as db:
        db.execute("INSERT INTO lake.s.t VALUES (3)")
    assert numbers(folder, "s.t") == [1, 2, 3]


def test_recover_replaces_a_damaged_catalog_and_keeps_it(cli, folder):
    run(folder, "CREATE TABLE t AS SELECT 1 n")
    cli("backup", "saved.db")
    (folder / "catalog.db").write_text("noise" * 1000)
    assert "tarn recover FILE" in cli("ls", status=1).stderr
    [(replaced, _)] = recover(cli, "saved.db")
    assert numbers(folder) == [1]
    assert Path(replaced).read_text().startswith("noise")


def test_recover_takes_a_catalog_of_release_0_1_and_leaves_the_file_as_it_is(cli, folder, tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "compatibility" / "lake-0.1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    old = shutil.copy(folder / "catalog.db", tmp_path / "old.db")
    content, tables, policies = old.read_bytes(), cli("ls").stdout, cli("policy", "list").stdout
    (folder / "catalog.db").unlink()
    assert recover(cli, old) == []
    assert (old.read_bytes(), cli("ls").stdout, cli("policy", "list").stdout) == (content, tables, policies)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("backup notes.txt", "is not a backup"),
        ("backup lake/catalog.db", "a lake's own catalog"),
        ("backup s3://bucket/saved.db", "not on this machine"),
        ("backup saved.db --catalog elsewhere", "there is no lake"),
        ("recover notes.txt", "is not a backup"),
        ("recover missing.db", "cannot read backup"),
        ("recover --catalog elsewhere", "there is no lake"),
    ],
)
def test_a_slip_loses_nothing(cli, folder, tmp_path, command, message):
    run(folder, "CREATE TABLE t AS SELECT 1 n")
    (tmp_path / "notes.txt").write_text("notes")
    before = {path: path.read_bytes() for path in files_in(tmp_path)}
    assert message in cli(*command.split(), status=1).stderr
    assert {path: path.read_bytes() for path in files_in(tmp_path)} == before


def test_a_table_that_was_undropped_after_the_backup_does_not_expire(cli, folder, tmp_path):
    run(folder, "CREATE TABLE t AS SELECT 1 n; CREATE TABLE u AS SELECT 1 n; DROP TABLE t; DROP TABLE u")
    cli("backup", "saved.db")
    cli("undrop", "t")
    put_back(tmp_path / "saved.db", folder)
    expire_dropped_tables(folder)
    assert not list(folder.glob("u-*"))
    cli("undrop", "t")
    assert numbers(folder) == [1]


@pytest.mark.parametrize("way", ["sql", "server"])
def test_nor_does_one_that_was_registered_again(cli, folder, tmp_path, way):
    run(folder, "CREATE TABLE t AS SELECT 1 n; DROP TABLE t")
    [location] = folder.glob("t-*")
    cli("backup", "saved.db")
    if way == "sql":
        run(folder, f"CREATE TABLE u (n INT) WITH (location = '{location}')")
    else:
        with serve(tmp_path) as server:
            table = {"catalog_name": "lake", "schema_name": "main", "name": "u", "table_type": "EXTERNAL"}
            server.root().call("POST", f"{API}/tables", table | {"storage_location": str(location)})
    put_back(tmp_path / "saved.db", folder)
    expire_dropped_tables(folder)
    cli("undrop", "t")
    assert numbers(folder) == [1]


@each_kind
def test_a_copy_reads_the_originals_tables_and_changes_none(cli, folder, tmp_path, options):
    warehouse, copy = tmp_path / "warehouse", tmp_path / "copy"
    run(folder, f"CREATE TABLE inside WITH ({options}) AS SELECT 1 n")
    create = f"CREATE TABLE t WITH ({options}) AS SELECT 1 n; CREATE TABLE dropped AS SELECT 1 n; DROP TABLE dropped"
    run(folder, create, warehouse=warehouse)
    shutil.copytree(folder, copy)
    run(folder, "INSERT INTO t VALUES (2)")
    before = files_in(warehouse)

    assert numbers(copy) == [1, 2]
    for statement in ("INSERT INTO t VALUES (3)", "CALL tarn_vacuum('t')", "CREATE OR REPLACE TABLE t (n INT)"):
        with pytest.raises(duckdb.Error, match="tarn recover --take-over"):
            run(copy, statement)
    run(copy, "INSERT INTO inside VALUES (2); DROP TABLE t")
    cli("undrop", "t", "--catalog", copy)
    run(copy, "DROP TABLE t")
    cli("purge", "t", "--catalog", copy)
    expire_dropped_tables(copy)
    assert files_in(warehouse) == before

    run(copy, f"CREATE TABLE own WITH ({options}) AS SELECT 1 n; INSERT INTO own VALUES (2)")
    assert (numbers(copy, "own"), numbers(folder, "inside"), numbers(folder)) == ([1, 2], [1], [1, 2])


def test_a_served_copy_changes_none_either(folder, tmp_path):
    warehouse = tmp_path / "warehouse"
    (tmp_path / "original").mkdir()
    with serve(tmp_path / "original", "--warehouse", warehouse) as server:
        credential = server.credential
        server.root().create("main.t")
    shutil.copytree(server.lake, folder)
    before = files_in(warehouse)
    with serve(tmp_path) as server:
        root = server.anonymous.sign_in(credential)
        change = {"updates": [{"action": "set-properties", "updates": {"a": "1"}}]}
        status, answer = root.send("POST", path_of("main.t"), change)
        assert (status, "--take-over" in answer["error"]["message"]) == (403, True)
        root.call("DELETE", f"{path_of('main.t')}?purgeRequested=true")
    assert files_in(warehouse) == before


@pytest.mark.parametrize("options", [MANAGED, "format = 'delta'"], ids=["managed", "delta"])
def test_nor_does_its_client_which_writes_delta_files_itself(folder, tmp_path, options):
    original, warehouse = tmp_path / "original", tmp_path / "warehouse"
    run(original, f"CREATE TABLE t WITH ({options}) AS SELECT 1 n; UPDATE t SET n = 2", warehouse=warehouse)
    shutil.copytree(original, folder)
    before = files_in(warehouse)
    with serve(tmp_path) as server, connect(server.root()) as db:
        assert one(db, "FROM lake.main.t") == 2
        for statement in ("INSERT INTO lake.main.t VALUES (3)", "CALL tarn_vacuum('lake.main.t', 0, force := true)"):
            with pytest.raises(duckdb.Error, match="tarn recover --take-over"):
                db.execute(statement)
    assert files_in(warehouse) == before


def test_a_table_that_a_copy_drops_and_registers_again_stays_the_originals(folder, tmp_path):
    original, warehouse = tmp_path / "original", tmp_path / "warehouse"
    run(original, "CREATE TABLE t AS SELECT 1 n", warehouse=warehouse)
    shutil.copytree(original, folder)
    [location], before = warehouse.iterdir(), files_in(warehouse)
    run(folder, f"DROP TABLE t; CREATE TABLE u (n INT) WITH (location = '{location}')")
    with pytest.raises(duckdb.Error, match="tarn recover --take-over"):
        run(folder, "DELETE FROM u")
    run(folder, "DROP TABLE u; CALL tarn_purge('u')")
    assert files_in(warehouse) == before


def test_a_lake_that_moves_stays_the_original_and_a_copy_can_take_over(cli, folder, tmp_path):
    run(tmp_path / "first", "CREATE TABLE t AS SELECT 1 n", warehouse=tmp_path / "warehouse")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    run(moved, "INSERT INTO t VALUES (2)")
    cli("backup", "saved.db", "--catalog", moved)
    assert recover(cli, "saved.db") == [("main.t", "read-only")]
    assert recover(cli, "--take-over") == []
    run(folder, "INSERT INTO t VALUES (3)")
    assert numbers(folder) == [1, 2, 3]
