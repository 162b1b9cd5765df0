"""Whatever a table's metadata says, no clean-up removes a file outside the table's folder."""

import json
import os
import shutil

import pytest

import tarn
from harness.catalogs import attach
from harness.delta import Table
from harness.iceberg import newest_metadata

VACUUM = "CALL tarn_vacuum('{}', 0, force := true)"
FORGETFUL = "'write.metadata.delete-after-commit.enabled' = 'true', 'write.metadata.previous-versions-max' = '1'"
UNIFORM = "'delta.universalFormat.enabledFormats' = 'iceberg'"


@pytest.fixture
def db(tmp_path):
    """A folder catalog, in which `t2` starts with the same letter as `t`."""
    with attach(f"file://{tmp_path}") as connection:
        yield connection.execute("USE lake")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "main" / "t"


@pytest.fixture
def other(tmp_path):
    return tmp_path / "main" / "t2"


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def age(folder):
    for path in folder.rglob("*"):
        os.utime(path, (1, 1))


def let_drops_expire(root):
    age(root)
    with attach(f"file://{root}") as later:
        later.execute("CREATE SCHEMA lake.later")


def spellings(folder, path):
    """Of a file in `t2`, for the metadata of `t`."""
    link = folder / "link"
    if not link.exists():
        link.symlink_to(folder.with_name("t2"))
    below = path.relative_to(folder.with_name("t2"))
    return [str(path), path.as_uri(), f"{folder}/../t2/{below}", f"{link}/{below}"]


def edit_metadata(folder, changes):
    path = newest_metadata(folder)
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_delta_files_that_lie_elsewhere_are_left_when_they_are_removed(db, folder, other):
    db.execute("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE t2 AS SELECT 2 AS id")
    [data] = other.glob("*.parquet")
    paths = [*spellings(folder, data), f"../t2/{data.name}", f"%2E%2E/t2/{data.name}", f"link/{data.name}"]
    vector = {"storageType": "p", "pathOrInlineDv": data.as_uri(), "offset": 1, "sizeInBytes": 1, "cardinality": 1}
    file = {"size": data.stat().st_size, "partitionValues": {}, "dataChange": True}
    with Table(folder) as table:
        table.append_commit(*({"cdc": file | {"path": path}} for path in paths))
        table.append_commit(*({"remove": file | {"path": path, "deletionTimestamp": 1}} for path in paths))
        table.append_commit({"remove": file | {"path": "gone", "deletionTimestamp": 1, "deletionVector": vector}})
    age(folder.parent)
    before = files(other)
    db.execute(f"{VACUUM.format('t')}; DROP TABLE t")
    let_drops_expire(folder.parents[1])
    assert (files(other), folder.exists()) == (before, False)


@pytest.mark.parametrize("name", ["_sidecars", "_staged_commits"])
def test_delta_log_clean_up_follows_no_link(lake, tmp_path, name):
    lake.sql("""CREATE TABLE t WITH ('delta.feature.catalogManaged' = 'supported', 'delta.checkpointPolicy' = 'v2')
                AS SELECT 1 AS id; INSERT INTO t VALUES (2)""")
    [log] = tmp_path.glob("lake/t-*/_delta_log")
    victim = tmp_path / "elsewhere" / f"{0:020}.mine.json"
    victim.parent.mkdir()
    victim.touch()
    shutil.rmtree(log / name, ignore_errors=True)
    (log / name).symlink_to(victim.parent)
    age(tmp_path)
    lake.sql("CALL tarn_checkpoint('t')")
    assert (victim.exists(), (log / f"{0:020}.json").exists()) == (True, False)


@pytest.mark.parametrize("claim", ["nothing", "the other folder", "the folder above"])
def test_iceberg_logs_statistics_and_locations_that_point_elsewhere_remove_nothing(db, folder, other, claim):
    for name in ("t", "t2"):
        db.execute(f"CREATE TABLE {name} (id INT) WITH (format = 'iceberg', {FORGETFUL})")
    db.execute("INSERT INTO t2 VALUES (2)")
    paths = [spelling for path in files(other) for spelling in spellings(folder, path)]
    statistics = {"snapshot-id": 1, "file-size-in-bytes": 1, "file-footer-size-in-bytes": 1, "blob-metadata": []}
    changes = {
        "metadata-log": [{"metadata-file": path, "timestamp-ms": 1} for path in paths],
        "statistics": [statistics | {"statistics-path": path} for path in paths],
    }
    if claim != "nothing":
        properties = json.loads(newest_metadata(folder).read_text())["properties"]
        changes["properties"] = properties | {"write.metadata.path": str(folder / "metadata")}
        changes["location"] = str(other if claim == "the other folder" else other.parent)
    edit_metadata(folder, changes)
    age(folder.parent)
    before = files(other)
    db.execute(f"COMMENT ON TABLE t IS 'a'; COMMENT ON TABLE t IS 'b'; {VACUUM.format('t')}; DROP TABLE t")
    let_drops_expire(folder.parents[1])
    assert (files(other), folder.exists()) == (before, False)


def test_iceberg_snapshots_that_lie_elsewhere_are_left_when_they_expire(db, folder, other):
    db.execute("CREATE TABLE t2 WITH (format = 'iceberg') AS SELECT 2 AS id")
    (folder / "metadata").mkdir(parents=True)
    shutil.copy(newest_metadata(other), folder / "metadata")
    edit_metadata(folder, {"location": str(folder)})
    age(folder.parent)
    before = files(other)
    assert db.execute("FROM t").fetchall() == [(2,)]
    db.execute(f"DELETE FROM t; {VACUUM.format('t')}")
    assert len(json.loads(newest_metadata(folder).read_text())["snapshots"]) == 1
    db.execute("DROP TABLE t")
    assert files(other) == before


def test_uniform_snapshots_that_lie_elsewhere_are_left_when_they_expire(db, folder, other):
    db.execute(f"""CREATE TABLE t2 WITH ({UNIFORM}, 'delta.deletedFileRetentionDuration' = 'interval 0 seconds')
                   AS SELECT 0 AS id""")
    shutil.copytree(other, folder)
    edit_metadata(folder, {"location": str(folder)})
    [first] = json.loads(newest_metadata(folder).read_text())["snapshots"]
    before = files(other)
    for _ in range(4):
        db.execute("INSERT INTO t VALUES (1)")
    assert first not in json.loads(newest_metadata(folder).read_text())["snapshots"]
    assert files(other) == before


@pytest.mark.parametrize("table_format", ["delta", "iceberg"])
@pytest.mark.parametrize(
    "statements",
    [
        "BEGIN; DROP TABLE t; CREATE TABLE u (n INT) WITH (location = '{own}/inner'); COMMIT",
        "CREATE OR REPLACE TABLE t WITH (location = '{own}/inner') AS FROM t",
        "CREATE OR REPLACE TABLE t (n INT) WITH (location = '{linked}/inner')",
        "CREATE TABLE u (n INT) WITH (location = '{linked}')",
    ],
)
def test_no_table_is_put_where_anothers_drop_would_take_it(lake, tmp_path, table_format, statements):
    lake.sql(f"CREATE TABLE t WITH (format = '{table_format}') AS SELECT 1 AS n")
    own = lake.describe("t")["location"]
    (tmp_path / "link").symlink_to(tmp_path / "lake")
    with pytest.raises(tarn.Error, match=r'overlaps the folder of (table "t"|dropped table "lake.main.t")'):
        lake.sql(statements.format(own=own, linked=tmp_path / "link" / own.rpartition("/")[2]))
    assert lake.sql("FROM t").fetchall() == [(1,)]


def test_external_tables_that_are_spelt_through_a_link_may_not_overlap(lake, tmp_path):
    lake.sql("CREATE SCHEMA s")
    (tmp_path / "link").symlink_to(tmp_path / "lake")
    lake.sql(f"CREATE TABLE a (n INT) WITH (location = '{tmp_path}/link/a')")
    with pytest.raises(tarn.Error, match="overlaps the folder"):
        lake.sql(f"CREATE TABLE b (n INT) WITH (location = '{tmp_path}/link/a/b')")
