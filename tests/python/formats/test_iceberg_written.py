"""PyIceberg reads what Tarn wrote."""

import json
import math
import os
import time
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.avro.file import AvroFile
from pyiceberg.expressions import EqualTo, GreaterThan, IsNaN, IsNull
from pyiceberg.table import StaticTable

import tarn
from harness.iceberg import open_described, scan
from harness.variants import VARIANTS

on_each_variant = pytest.mark.parametrize(
    "variant", [variant for variant in VARIANTS if variant.format == "iceberg"], ids=lambda variant: variant.name
)


@pytest.fixture
def sql(lake):
    lake.duckdb.execute("CREATE SCHEMA lake.s")
    return lambda text: lake.duckdb.execute(text).fetchall()


@on_each_variant
def test_every_snapshot_and_filter_agrees_after_edits(lake, sql, variant):
    sql(f"""
        CREATE TABLE s.t PARTITIONED BY (day(ts), bucket(2, id)) WITH ({variant.with_}) AS
        SELECT id, TIMESTAMP '2024-06-01' + INTERVAL (id) HOUR AS ts, nullif(id % 10, 0) AS qty FROM range(40) r(id);
        DELETE FROM s.t WHERE qty > 7;
        DELETE FROM s.t WHERE id = 2;
        UPDATE s.t SET ts = ts + INTERVAL 5 DAY WHERE id = 6;
        MERGE INTO s.t USING (VALUES (5), (99)) new(id) USING (id)
            WHEN MATCHED THEN UPDATE SET qty = -1 WHEN NOT MATCHED THEN INSERT (id) VALUES (new.id)""")
    table = open_described(lake, "s.t")
    assert [len(scan(table, snapshot_id=each.snapshot_id)) for each in table.snapshots()] == [40, 32, 31, 31, 32]
    assert len(scan(table, "qty IS NULL")) == 5  # the delete left the rows for which its condition was unknown
    for condition in ["true", "id = 5", "id > 30", "qty < 0", "ts IS NULL", "ts >= '2024-06-02T03:00:00'"]:
        assert scan(table, condition) == sql(f"FROM s.t WHERE {condition} ORDER BY id"), condition
    assert len(list(table.scan("ts < '2024-06-02T00:00:00' AND id = 1").plan_files())) == 1


@on_each_variant
def test_manifests_have_true_counts_and_keep_sequence_numbers(lake, sql, variant):
    sql(f"""
        CREATE TABLE s.t PARTITIONED BY (shop) WITH ({variant.with_}) AS FROM (VALUES (1, 'a'), (2, 'b')) v(id, shop);
        DELETE FROM s.t WHERE shop = 'a';
        INSERT INTO s.t VALUES (3, 'c'), (4, NULL)""")
    table = open_described(lake, "s.t")
    snapshot = table.current_snapshot()
    assert [each.summary.operation.value for each in table.snapshots()] == ["append", "delete", "append"]
    assert (snapshot.summary["total-records"], snapshot.summary["total-data-files"]) == ("3", "3")
    new, rewritten = snapshot.manifests(table.io)
    assert (new.added_files_count, new.added_rows_count, new.min_sequence_number) == (2, 2, 3)
    assert (new.partitions[0].contains_null, new.partitions[0].lower_bound) == (True, b"c")
    assert (rewritten.existing_files_count, rewritten.deleted_files_count, rewritten.min_sequence_number) == (1, 1, 1)
    [kept] = rewritten.fetch_manifest_entry(table.io)
    assert (kept.sequence_number, kept.file_sequence_number, kept.data_file.partition[0]) == (1, 1, "b")
    with AvroFile(table.io.new_input(new.manifest_path)) as file:
        assert [field["name"] for field in json.loads(file.header.meta["schema"])["fields"]] == ["id", "shop"]
        assert file.schema.find_field("data_file.partition.shop").field_id == 1000
    sizes = sum(task.file.file_size_in_bytes for task in table.scan().plan_files())
    assert snapshot.summary["total-files-size"] == str(sizes)


PARTITION_VALUES = {
    "BOOLEAN": "true",
    "INTEGER": "-34",
    "BIGINT": "9007199254740993",
    "DOUBLE": "-1.5",
    "DECIMAL(20, 2)": "-12345678901234567.89",
    "DATE": "1969-12-31",
    "TIME": "22:31:08.000001",
    "TIMESTAMP": "1969-12-31 23:59:59.999999",
    "TIMESTAMPTZ": "2017-11-16 14:31:08-08",
    "VARCHAR": "5% off/Köln=x",
    "UUID": "f79c3e09-677c-4bbd-a479-3f349cb785e7",
    "BLOB": r"\x00\xFF",
}


def test_partition_values_are_those_that_pyiceberg_computes(lake, sql):
    for kind, text in PARTITION_VALUES.items():
        terms = [] if kind == "UUID" else ['"a b"']  # PyIceberg finds no identity partition by UUID, even its own
        if kind not in ("BOOLEAN", "DOUBLE"):
            terms.append('bucket(16, "a b")')
        if kind in ("INTEGER", "BIGINT", "DECIMAL(20, 2)", "VARCHAR", "BLOB"):
            terms.append('truncate(10, "a b")')
        if kind.startswith(("DATE", "TIMESTAMP")):
            terms.append('month("a b")')
        sql(f"""CREATE OR REPLACE TABLE s.t PARTITIONED BY ({", ".join(terms)}) WITH (format = 'iceberg') AS
                FROM (VALUES (1, '{text}'::{kind}), (2, NULL)) v(id, "a b")""")
        [(value,)] = sql('SELECT "a b" FROM s.t WHERE id = 1')
        table = open_described(lake, "s.t")
        for condition, want in [(EqualTo("a b", value), 1), (IsNull("a b"), 2)]:
            [task] = table.scan(condition).plan_files()
            assert task.file.lower_bounds[1] == want.to_bytes(4, "little"), kind
        assert sql(f"""SELECT id FROM s.t WHERE "a b" = '{text}'::{kind}""") == [(1,)], kind


@pytest.mark.parametrize(("narrow", "wide"), [("INTEGER", "BIGINT"), ("FLOAT", "DOUBLE")])
def test_partition_values_follow_a_restore_to_a_narrower_type(lake, sql, narrow, wide):
    sql(f"""
        CREATE TABLE s.t (p {narrow}, qty INTEGER) PARTITIONED BY (p) WITH (format = 'iceberg');
        INSERT INTO s.t VALUES (1, 1);
        ALTER TABLE s.t ALTER p TYPE {wide};
        INSERT INTO s.t VALUES (5000000001, 2);
        CALL tarn_restore('s.t', version := 1);
        INSERT INTO s.t VALUES (3, 3)""")
    assert scan(open_described(lake, "s.t"), "p = 3") == [(3, 3)]
    assert sql("SELECT qty FROM s.t AT (VERSION => 2) WHERE p = 5000000001") == [(2,)]


def test_bounds_lose_no_row(lake, sql):
    url = "m" * 40 + "é"
    sql(f"""CREATE TABLE s.t WITH (format = 'iceberg') AS
            SELECT 9007199254740993 AS big, 12345678901234567.89::DECIMAL(20, 2) AS price, '{url}' AS url,
                   unnest(['1.5', 'nan', 'inf']::DOUBLE[]) AS x, {{'inner': 7}} AS nested, [1, NULL] AS items""")
    table = open_described(lake, "s.t")
    [task] = table.scan().plan_files()
    assert (task.file.lower_bounds[3], task.file.upper_bounds[3]) == (b"m" * 16, b"m" * 15 + b"n")
    price = Decimal("12345678901234567.89")
    for column, value in [("big", 9007199254740993), ("price", price), ("url", url), ("nested.inner", 7)]:
        assert len(scan(table, EqualTo(column, value))) == 3, column
        assert sql(f"SELECT count(*) FROM s.t WHERE {column} = '{value}'") == [(3,)], column
    assert not list(table.scan(EqualTo("big", 9007199254740992)).plan_files())
    assert math.isnan(scan(table, IsNaN("x"))[0][3])
    assert [row[3] for row in scan(table, GreaterThan("x", 100.0))] == [math.inf]
    assert sql("SELECT count(*) FROM s.t WHERE x > 100") == [(2,)]


def test_a_partition_summary_bounds_a_long_string(lake, sql):
    url = "m" * 40 + "é"
    sql(f"CREATE TABLE s.t PARTITIONED BY (url) WITH (format = 'iceberg') AS SELECT 1 AS id, '{url}' AS url")
    table = open_described(lake, "s.t")
    [manifest] = table.current_snapshot().manifests(table.io)
    assert manifest.partitions[0].lower_bound.decode() <= url <= manifest.partitions[0].upper_bound.decode()
    assert scan(table, EqualTo("url", url)) == sql(f"FROM s.t WHERE url = '{url}'") == [(1, url)]


def test_bounds_cover_every_row_group_and_absent_ones_skip_nothing(lake, sql):
    sql("""CREATE TABLE s.t WITH (format = 'iceberg', 'write.metadata.metrics.column.hidden' = 'none') AS
           SELECT if(i = 299999, -5, 1)::INTEGER AS n, if(i = 0, 7, 0) AS hidden FROM range(300000) r(i)""")
    files = [task.file for task in open_described(lake, "s.t").scan().plan_files()]
    assert min(int.from_bytes(file.lower_bounds[1], "little", signed=True) for file in files) == -5
    assert all(dict(file.value_counts) == {1: file.record_count} and 2 not in file.upper_bounds for file in files)
    assert sql("SELECT count(*) FROM s.t WHERE hidden = 7") == sql("SELECT count(*) FROM s.t WHERE n < 0") == [(1,)]


def test_the_folder_of_a_catalogs_table_opens_by_its_hint(lake, sql):
    sql("CREATE TABLE s.t WITH (format = 'iceberg') AS SELECT 1 AS id; INSERT INTO s.t VALUES (2)")
    folder = lake.describe("s.t")["location"]
    assert scan(StaticTable.from_metadata(folder)) == sql(f"FROM tarn_scan('{folder}')") == [(1,), (2,)]


def test_every_type_reads_the_same(lake, sql):
    nanoseconds = "2024-01-31 08:15:00.123456789"
    values = [f"'{text}'::{kind}" for kind, text in PARTITION_VALUES.items()]
    values += ["1.5::FLOAT", "1.5::DECIMAL(4, 1)", "1.5::DECIMAL(18, 1)", "[[1], NULL]", "MAP {'k': {'n': 1}}"]
    values += [f"'{nanoseconds}'::TIMESTAMP_NS", f"'{nanoseconds}+00'::TIMESTAMPTZ_NS"]
    columns = ", ".join(f"{value} AS c{i}" for i, value in enumerate(values))
    sql(f"CREATE TABLE s.t WITH (format = 'iceberg', 'format-version' = '3') AS SELECT {columns}")
    lake.duckdb.register("theirs", open_described(lake, "s.t").scan().to_arrow())
    query = "SELECT COLUMNS(*)::VARCHAR FROM"
    assert sql(f"{query} theirs") == sql(f"{query} s.t") == sql(f"{query} (SELECT {columns})")


def test_a_former_partition_field_gives_up_its_name_to_a_column(lake):
    lake.duckdb.execute("""
        CREATE TABLE t PARTITIONED BY (day(ts), p) WITH (format = 'iceberg') AS SELECT DATE '2024-01-31' AS ts, 7 AS p;
        CREATE OR REPLACE TABLE t PARTITIONED BY (p) WITH (format = 'iceberg') AS SELECT 'x' AS p, 1 AS ts_day_1000;
        ALTER TABLE t ADD ts_day INTEGER""")
    table = open_described(lake, "t")
    assert [field.name for field in table.specs()[0].fields] == ["ts_day_1000_1000", "p_1001"]
    assert scan(table, "p = 'x'") == [("x", 1, None)]
    assert lake.duckdb.sql("SELECT p FROM t AT (VERSION => 1) WHERE ts = '2024-01-31'").fetchall() == [(7,)]


def test_a_widened_date_is_stored_as_a_timestamp(lake):
    lake.duckdb.execute("""
        CREATE TABLE t WITH (format = 'iceberg', 'format-version' = '3') AS SELECT DATE '2024-01-31' AS d;
        ALTER TABLE t ALTER d TYPE TIMESTAMP""")
    assert scan(open_described(lake, "t"), "d = '2024-01-31T00:00:00'") == [(datetime(2024, 1, 31),)]


@pytest.mark.parametrize("options", ["format = 'iceberg'", "'delta.universalFormat.enabledFormats' = 'iceberg'"])
def test_a_reader_stays_pinned_to_a_metadata_file_until_vacuum(lake, options):
    lake.duckdb.execute(f"CREATE TABLE t WITH ({options}) AS SELECT 1 AS id")
    pinned = lake.describe("t")["metadata_location"]
    for number in range(102):  # past the length of the metadata log
        lake.duckdb.execute(f"COMMENT ON TABLE t IS '{number}'")
    lake.duckdb.execute("CALL tarn_vacuum('t')")
    assert scan(StaticTable.from_metadata(pinned)) == [(1,)]

    last_month = time.time() - 30 * 24 * 3600
    for path in Path(pinned).parent.iterdir():
        os.utime(path, (last_month, last_month))
    lake.duckdb.execute("CALL tarn_vacuum('t')")
    assert not Path(pinned).exists()
    assert scan(open_described(lake, "t")) == [(1,)]


def test_a_load_into_a_branch_leaves_the_columns_of_main(lake):
    lake.duckdb.execute(
        "CREATE TABLE t WITH (format = 'iceberg') AS SELECT 1 AS id; CALL tarn_create_branch('t', 'audit')"
    )
    with pytest.raises(tarn.UnsupportedError, match="all branches"):
        lake.write("t@audit", pa.table({"id": [2], "note": ["new"]}))
    with pytest.raises(tarn.UnsupportedError, match="all branches"):
        lake.write("t@audit", pa.table({"id": [2]}), mode="replace")
    lake.write("t@audit", pa.table({"id": [3]}), mode="overwrite")
    assert scan(open_described(lake, "t")) == [(1,)]
    assert lake.duckdb.sql('FROM "t@audit"').fetchall() == [(3,)]
