"""A Delta table with UniForm reads the same as Iceberg."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from pyiceberg.conversions import from_bytes

from harness.iceberg import newest_metadata, open_described, scan

UNIFORM = "'delta.universalFormat.enabledFormats' = 'iceberg'"
MAPPED = "'delta.columnMapping.mode' = 'name'"


@pytest.fixture
def sql(lake):
    lake.duckdb.execute("CREATE SCHEMA lake.s")
    return lambda text: lake.duckdb.execute(text).fetchall()


@pytest.fixture
def check(lake, sql):
    def check(*conditions):
        table = open_described(lake, "s.t")
        assert table.properties["delta-version"] == str(lake.describe("s.t")["version"])
        for condition in ("true", *conditions):
            assert scan(table, condition) == sql(f"FROM s.t WHERE {condition} ORDER BY 1"), condition
        return table

    return check


def test_iceberg_follows_every_kind_of_commit(sql, check):
    sql(f"""CREATE TABLE s.t PARTITIONED BY (shop) WITH ({UNIFORM}) AS
            SELECT id, 'shop ' || id % 3 AS shop, 1::SMALLINT AS qty, {{'n': [id]}} AS nested FROM range(9) r(id)""")
    first = check()
    sql("""MERGE INTO s.t USING (VALUES (1, 5), (20, 6)) new(id, qty) USING (id)
           WHEN MATCHED THEN UPDATE SET qty = new.qty
           WHEN NOT MATCHED THEN INSERT (id, qty) VALUES (new.id, new.qty)""")
    merged = check("qty > 1", "shop = 'shop 1'", "shop IS NULL")
    assert merged.current_snapshot().parent_snapshot_id == first.current_snapshot().snapshot_id
    assert merged.current_snapshot().summary["deleted-data-files"] == "1"
    assert len(list(merged.scan("id = 20").plan_files())) == 1

    for statement in [
        "ALTER TABLE s.t RENAME qty TO amount",
        "ALTER TABLE s.t ADD note VARCHAR",
        "INSERT INTO s.t (id, shop, note) VALUES (21, 'shop 0', 'new')",
        "CALL tarn_optimize('s.t')",
        "DELETE FROM s.t WHERE id < 4",
        "CALL tarn_restore('s.t', version := 1)",
        f"CREATE OR REPLACE TABLE s.t PARTITIONED BY (shop) WITH ({UNIFORM}) AS SELECT 1 AS id, 'x' AS shop",
        "CALL tarn_vacuum('s.t', retain_hours := 0, force := true)",
    ]:
        sql(statement)
        assert check("id > 0").metadata.table_uuid == first.metadata.table_uuid, statement


def test_missed_versions_are_caught_up(lake, sql, check):
    sql(f"CREATE TABLE s.t WITH ({UNIFORM}) AS FROM range(3) r(id)")
    folder = lake.describe("s.t")["location"]
    for statement in ["INSERT INTO s.t VALUES (7)", "DELETE FROM s.t WHERE id IN (0, 7)"]:
        sql(statement)
        newest_metadata(folder).unlink()  # as if the writer had died after its Delta commit
    sql("INSERT INTO s.t VALUES (8)")
    assert [snapshot.summary["total-records"] for snapshot in check().snapshots()] == ["3", "3"]


def test_another_converters_metadata_is_continued(lake, sql, check):
    sql(f"CREATE TABLE s.t WITH ({UNIFORM}) AS SELECT 1 AS id")
    ours = newest_metadata(lake.describe("s.t")["location"])
    theirs = ours.rename(ours.with_name("00001-3f1801a5-7dfb-4072-b14a-39cd12f9279b.metadata.json"))
    assert lake.describe("s.t")["metadata_location"] == str(theirs)
    # It claims the next version, which its writer is about to lose.
    theirs.write_text(theirs.read_text().replace('"delta-version":"0"', '"delta-version":"1"'))
    assert lake.describe("s.t")["metadata_location"] is None
    sql("INSERT INTO s.t VALUES (2)")
    assert str(check().metadata.table_uuid) == json.loads(theirs.read_text())["table-uuid"]


def test_turning_it_on_converts_the_files_that_are_there(lake, sql, check):
    sql("CREATE TABLE s.t WITH ('delta.columnMapping.mode' = 'name') AS SELECT 1 AS id; INSERT INTO s.t VALUES (2)")
    assert lake.describe("s.t")["metadata_location"] is None
    sql(f"ALTER TABLE s.t SET ({UNIFORM})")
    check("id = 2")


def test_expired_snapshots_leave_no_files_behind(lake, sql, check):
    sql(f"""CREATE TABLE s.t WITH ({UNIFORM}, 'delta.deletedFileRetentionDuration' = 'interval 0 seconds')
            AS SELECT 0 AS id""")
    for _ in range(6):
        sql("UPDATE s.t SET id = id + 1")
    table = check()
    lists = {snapshot.manifest_list for snapshot in table.snapshots()}
    manifests = {each.manifest_path for snapshot in table.snapshots() for each in snapshot.manifests(table.io)}
    assert len(lists) < 4
    assert set(map(str, Path(table.location(), "metadata").glob("*.avro"))) == lists | manifests


def bounds(table):
    """The lower and upper bound of each column in the table's one file."""
    [task] = table.scan().plan_files()
    sides = task.file.lower_bounds, task.file.upper_bounds
    return {
        field.name: tuple(
            from_bytes(field.field_type, side[field.field_id]) if field.field_id in side else None for side in sides
        )
        for field in table.schema().fields
    }


def test_bounds_are_exact_or_absent(lake, sql):
    rows = """FROM (VALUES
              (1, TIMESTAMPTZ '2024-01-01 10:00:00+00', 1.25, 12345678901234567.89, 0.5::DOUBLE, 1::DOUBLE),
              (2, TIMESTAMPTZ '2024-01-01 10:00:00.000001+00', 2.5, 1, 1.5, 'NaN'))
              v(id, ts, price, huge, ratio, odd)"""
    exact = {
        "id": (1, 2),
        "ts": (1704103200000000, 1704103200000001),
        "price": (Decimal("1.25"), Decimal("2.50")),
        "huge": (Decimal(1), Decimal("12345678901234567.89")),
        "ratio": (0.5, 1.5),
        "odd": (1.0, None),
    }
    sql(f"CREATE TABLE s.t WITH ({UNIFORM}) AS {rows}")
    assert bounds(open_described(lake, "s.t")) == exact

    # The log does not tell whether its writer cut a time to milliseconds, or passed a decimal through a double.
    sql(f"DROP TABLE s.t; CREATE TABLE s.t AS {rows}; ALTER TABLE s.t SET ({UNIFORM})")
    doubtful = {"ts": (None, 1704103200000001), "huge": (Decimal(1), None), "ratio": (0.5, None)}
    assert bounds(open_described(lake, "s.t")) == exact | doubtful


def test_manifests_that_may_hold_loose_bounds_are_written_again_once(lake, sql, check):
    sql(f"CREATE TABLE s.t WITH ({UNIFORM}) AS SELECT 1 AS id")
    path = Path(check().metadata_location)
    metadata = json.loads(path.read_text())
    del metadata["properties"]["tarn.uniform.exact-bounds"]  # as release 0.1 wrote it
    metadata["properties"]["write.metadata.delete-after-commit.enabled"] = "true"
    path.write_text(json.dumps(metadata))
    sql("CALL tarn_checkpoint('s.t'); CALL tarn_checkpoint('s.t')")
    table = check()
    old, new = table.snapshots()
    assert set(old.manifests(table.io)).isdisjoint(new.manifests(table.io))
    assert "write.metadata.delete-after-commit.enabled" not in table.properties


def test_rows_that_keep_their_ids_can_be_read(sql, check):
    sql(f"""CREATE TABLE s.t WITH ({UNIFORM}, 'delta.enableRowTracking' = 'true') AS
            SELECT id, 0 AS v, {{'a': 1, 'b': [2]}} AS more FROM range(3) r(id);
            UPDATE s.t SET v = 1 WHERE id = 1""")
    check("v = 1")
    for change in ["DROP v", "DROP more.a", "SET ('delta.enableRowTracking' = 'false')"]:
        sql(f"ALTER TABLE s.t {change}")
        check("id = 1")


def test_files_without_ids_outlive_a_dropped_column(sql, check):
    sql(f"""CREATE TABLE s.t PARTITIONED BY (p) AS SELECT 1 AS id, 7 AS p, 2 AS v, [{{'a': [3]}}] AS items;
            ALTER TABLE s.t ALTER p SET NOT NULL;
            ALTER TABLE s.t SET ({UNIFORM}); ALTER TABLE s.t DROP v; ALTER TABLE s.t ADD v VARCHAR""")
    check("p = 7")


@pytest.mark.parametrize("option", [UNIFORM, "'delta.enableIcebergCompatV2' = 'true'"])
@pytest.mark.parametrize(
    ("history", "reason"),
    [
        (f"WITH ({MAPPED}) AS SELECT 1 AS id, [2] AS items", "no field ids inside a list"),
        (f"WITH ({MAPPED}) AS SELECT 1 AS id, [{{'a': 2}}] AS items", "no field ids inside a list"),
        (f"WITH ({MAPPED}) AS SELECT 1 AS id, MAP {{1: 2}} AS m; ALTER TABLE s.t DROP m", "no field ids inside a list"),
        (f"AS SELECT 1 AS id, 2 AS v; ALTER TABLE s.t SET ({MAPPED}); ALTER TABLE s.t DROP v", "has a column that"),
        (
            "WITH ('delta.enableTypeWidening' = 'true') AS SELECT 1 AS id; ALTER TABLE s.t ALTER id TYPE DOUBLE",
            "widened in a way that Iceberg lacks",
        ),
    ],
    ids=["list", "list of structs", "dropped map", "dropped column", "widened"],
)
def test_it_is_refused_over_files_that_it_cannot_serve_until_they_are_rewritten(sql, check, option, history, reason):
    sql(f"CREATE TABLE s.t {history}")
    with pytest.raises(duckdb.Error, match=f"(?s){reason}.*CREATE OR REPLACE"):
        sql(f"ALTER TABLE s.t SET ({option})")
    sql(f"CREATE OR REPLACE TABLE s.t WITH ({UNIFORM}) AS FROM s.t")
    assert len(scan(check())) == 1


@pytest.mark.parametrize(
    ("statements", "reason"),
    [
        ("INSERT INTO s.t VALUES (5, [2])", "no field ids inside a list"),
        ("DELETE FROM s.t WHERE id = 1", "has a deletion vector"),
    ],
)
def test_it_is_refused_over_what_the_same_transaction_wrote(sql, statements, reason):
    sql(f"""CREATE TABLE s.t WITH ({MAPPED}, 'delta.enableDeletionVectors' = 'true') AS FROM range(3) r(id);
            ALTER TABLE s.t ADD items INTEGER[]; BEGIN; {statements}""")
    with pytest.raises(duckdb.Error, match=reason):
        sql(f"ALTER TABLE s.t SET ({UNIFORM}, 'delta.enableDeletionVectors' = 'false')")
    sql("ROLLBACK")


def test_it_is_refused_over_int96(sql, tmp_path):
    (folder := tmp_path / "old").mkdir()
    rows = pa.table({"ts": [datetime(2024, 1, 31, tzinfo=UTC)]})
    write_deltalake(folder, rows)
    [path] = folder.glob("*.parquet")
    size = path.stat().st_size
    pq.write_table(rows, path, use_deprecated_int96_timestamps=True)  # as Spark writes by default
    log = folder / "_delta_log/00000000000000000000.json"
    log.write_text(log.read_text().replace(f'"size":{size},', f'"size":{path.stat().st_size},'))
    with pytest.raises(duckdb.Error, match="stores timestamps as INT96"):
        sql(f"ATTACH 'tarn:{folder}' AS one (TABLE 't'); ALTER TABLE one.t SET ({UNIFORM})")


def test_two_columns_cannot_share_a_dotted_path(sql):
    with pytest.raises(duckdb.Error, match=r'two of its columns "a\.b"'):
        sql(f"""CREATE TABLE s.t WITH ({UNIFORM}) AS SELECT 1 AS "a.b", {{'b': 2}} AS a""")


def test_row_counts_that_a_checkpoint_left_out_come_from_the_files(cli, sql, check):
    sql("""CREATE TABLE s.t WITH ('delta.checkpoint.writeStatsAsJson' = 'false') AS FROM range(3) r(id);
            CALL tarn_checkpoint('s.t')""")
    cli("sql", f"ALTER TABLE s.t SET ({UNIFORM})")  # a new process knows only what the checkpoint says
    assert check("id = 1").current_snapshot().summary["total-records"] == "3"
