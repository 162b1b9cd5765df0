"""Tarn takes turns with delta-rs, and Polars reads what it wrote."""

import json
import os
import time
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from deltalake import CommitProperties, DeltaTable, QueryBuilder, Transaction, write_deltalake

from harness.delta import Table, rows


@pytest.fixture
def table(tmp_path):
    with Table(tmp_path / "t") as opened:
        yield opened


def delta_rs(table, sql="SELECT * FROM t", version=None):
    query = QueryBuilder().register("t", DeltaTable(table.path, version=version))
    return rows(pa.table(query.execute(sql).read_all()))


def test_tarn_and_delta_rs_take_turns_and_agree_on_every_version(table):
    def frame(*ids):
        return pa.table({"id": ids, "shop": [f"s{n % 2}" for n in ids], "qty": [n * 10 for n in ids]})

    write_deltalake(table.path, frame(1, 2, 3, 4), partition_by="shop", configuration={"delta.checkpointInterval": "3"})
    table.sql("UPDATE t SET qty = 0 WHERE id = 1")
    DeltaTable(table.path).delete("id = 2")
    table.sql("INSERT INTO t VALUES (5, 's2', 50)")
    assert (table.log / f"{3:020}.checkpoint.parquet").exists()
    merge = DeltaTable(table.path).merge(frame(1, 6), "t.id = s.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    DeltaTable(table.path).create_checkpoint()
    table.sql("DELETE FROM t WHERE shop = 's0' AND id > 4")
    DeltaTable(table.path).optimize.compact()

    assert delta_rs(table) == [(1, "s1", 10), (3, "s1", 30), (4, "s0", 40), (5, "s2", 50)]
    assert rows(pl.read_delta(str(table.path)).to_arrow()) == delta_rs(table)
    for version in range(table.version + 1):
        assert rows(table.arrow(f"FROM t AT (VERSION => {version})")) == delta_rs(table, version=version)
    counts = "SELECT operation, inserted, updated, deleted FROM tarn_history('t') WHERE version < 5 ORDER BY version"
    assert table.sql(counts)[1:] == [("UPDATE", 0, 1, 0), ("DELETE", 0, 0, 1), ("WRITE", 1, 0, 0), ("MERGE", 1, 1, 0)]


VALUES = {
    "BOOLEAN": [True, False],
    "TINYINT": [-128, 127],
    "BIGINT": [-(2**63), 9007199254740993],
    "DOUBLE": [-1.5e-7, 1e300],
    "DECIMAL(20,2)": [Decimal("0.50"), Decimal("12345678901234567.89")],
    "DATE": [date(1, 1, 1), date(2024, 2, 29)],
    "TIMESTAMP": [datetime(1969, 12, 31, 23, 59, 59, 500), datetime(2024, 1, 31, 8, 15, 0, 250700)],
    "TIMESTAMPTZ": [datetime(2024, 1, 31, 8, 15, tzinfo=UTC), datetime(2024, 1, 31, 8, 15, 0, 250700, UTC)],
    "VARCHAR": ["x/y", "5% off", "k=v", "Köln", "a b+c:d", "%20", 'say "hi"\\', "m" * 40 + "é"],
}


def fill(table, kind, clause=""):
    table.sql(f"CREATE TABLE t (n INTEGER, x {kind}) {clause}")
    expected = list(enumerate([*VALUES[kind], None]))
    for row in expected:
        table.sql("INSERT INTO t VALUES (?, ?)", *row)
    return expected


@pytest.mark.parametrize("kind", VALUES)
def test_partition_values_reach_other_readers_as_they_were_written(table, kind):
    expected = fill(table, kind, "PARTITIONED BY (x)")
    assert delta_rs(table) == rows(table.arrow()) == expected
    assert delta_rs(table, "SELECT n FROM t WHERE x IS NULL") == [(len(expected) - 1,)]


@pytest.mark.parametrize("kind", VALUES)
def test_no_reader_loses_a_row_to_the_statistics_that_tarn_wrote(table, kind):
    for n, value in fill(table, kind, "WITH ('delta.checkpointInterval' = '2')")[:-1]:
        assert table.sql("SELECT n FROM t WHERE x = ?", value) == [(n,)]
        frame = pl.scan_delta(str(table.path))
        assert frame.filter(pl.col("x") == value).collect()["n"].to_list() == [n]
        literal = value if kind == "BOOLEAN" else f"'{value}'"
        assert delta_rs(table, f"SELECT n FROM t WHERE x = {literal}") == [(n,)]


def test_tarn_loses_no_row_to_the_statistics_that_delta_rs_wrote(table):
    frame = pa.table({f"c{n}": [values[-1]] for n, values in enumerate(VALUES.values())})
    write_deltalake(table.path, frame)
    for name, value in frame.to_pylist()[0].items():
        assert table.sql(f"SELECT count(*) FROM t WHERE {name} = ?", value) == [(1,)], name


def test_tarn_reads_the_partition_values_that_delta_rs_wrote(table):
    frame = pa.table({"n": range(9), "tag": [*VALUES["VARCHAR"], None]})
    write_deltalake(table.path, frame, partition_by="tag")
    assert rows(table.arrow()) == rows(frame)
    table.sql("DELETE FROM t WHERE n > 0")  # each removal must name its file as delta-rs did
    assert delta_rs(table) == [(0, "x/y")]


def test_nan_and_infinity_leave_valid_statistics(table):
    table.sql("CREATE TABLE t AS SELECT unnest(['1.5', 'nan', 'inf']::DOUBLE[]) AS x")
    stats = json.loads(table.actions("add")[0]["stats"], parse_constant=pytest.fail)
    assert (stats["minValues"], stats.get("maxValues")) == ({"x": 1.5}, None)
    assert table.sql("SELECT count(*) FROM t WHERE x > 100") == delta_rs(table, "SELECT count(*) FROM t WHERE x > 100")
    assert table.sql("SELECT count(*) FROM t WHERE x > 100") == [(2,)]


def test_statistics_cover_all_of_a_file_and_their_absence_prunes_nothing(table):
    columns = ", ".join(f"{n} AS c{n}" for n in range(1, 40))
    table.sql(f"CREATE TABLE t AS SELECT if(range = 250000, -5, range) AS c0, {columns}, 7 AS c40 FROM range(250001)")
    stats = [json.loads(add["stats"]) for add in table.actions("add")]
    assert sum(each["numRecords"] for each in stats) == 250001
    assert min(each["minValues"]["c0"] for each in stats) == -5
    assert "c40" not in stats[0]["minValues"]
    assert table.sql("SELECT count(*) FROM t WHERE c40 = 7 AND c0 < 0") == [(1,)]


def test_delta_rs_reads_deletion_vectors_that_span_row_groups(table):
    table.sql("CREATE TABLE t WITH ('delta.enableDeletionVectors' = 'true') AS SELECT range AS id FROM range(300000)")
    table.sql("DELETE FROM t WHERE id IN (0, 200001)")
    table.sql("DELETE FROM t WHERE id = 3")
    assert all(add["deletionVector"] for add in table.actions("add"))
    query = "SELECT count(*), min(id), count(CASE WHEN id >= 200000 THEN 1 END) FROM t"
    assert table.sql(query) == delta_rs(table, query) == [(299997, 1, 99999)]
    table.sql("PREPARE late AS SELECT count(*) FROM t WHERE id >= 200000")
    assert table.sql("EXECUTE late") == table.sql("EXECUTE late") == [(99999,)]


@pytest.mark.parametrize("mode", ["name", "id"])
def test_renamed_columns_keep_their_rows_partitions_and_statistics(table, mode):
    table.sql(
        "CREATE TABLE t (id INT, shop TEXT, note TEXT) PARTITIONED BY (shop) "
        f"WITH ('delta.columnMapping.mode' = '{mode}')"
    )
    table.sql("INSERT INTO t VALUES (1, 'Oslo', 'old'), (2, 'Rome', 'old')")
    for alteration in ["RENAME shop TO store", "RENAME id TO key", "DROP note", "ADD note TEXT"]:
        table.sql(f"ALTER TABLE t {alteration}")
    query = "SELECT * FROM t WHERE store = 'Oslo' AND key = 1"
    assert table.sql(query) == delta_rs(table, query) == [(1, "Oslo", None)]


def test_constraints_bind_both_writers(table):
    write_deltalake(table.path, pa.table({"qty": [1], "sku": ["a"]}))
    DeltaTable(table.path).alter.add_constraint({"positive": "qty > 0"})
    table.sql("CALL tarn_add_constraint('t', 'short', 'length(sku) < 3')")
    with pytest.raises(duckdb.ConstraintException, match="positive"):
        table.sql("INSERT INTO t VALUES (0, 'b')")
    with pytest.raises(Exception, match="failed validation"):
        write_deltalake(table.path, pa.table({"qty": [1], "sku": ["long"]}), mode="append")
    assert table.version == 2


def test_each_reads_the_change_feed_of_the_other(table):
    write_deltalake(
        table.path, pa.table({"id": [1, 2, 4], "v": [0, 0, 0]}), configuration={"delta.enableChangeDataFeed": "true"}
    )
    table.sql(
        "MERGE INTO t USING (VALUES (1), (2), (3)) s(id) ON t.id = s.id WHEN MATCHED AND s.id = 2 THEN DELETE "
        "WHEN MATCHED THEN UPDATE SET v = 9 WHEN NOT MATCHED THEN INSERT VALUES (s.id, 3)"
    )
    DeltaTable(table.path).update({"v": "5"}, predicate="id = 4")
    table.sql("INSERT INTO t VALUES (7, 7)")
    table.sql("CALL tarn_optimize('t')")
    columns = ["_commit_version", "id", "_change_type", "v"]
    feed = rows(pa.table(DeltaTable(table.path).load_cdf(starting_version=1).read_all()).select(columns))
    assert table.version == 4
    assert feed == rows(table.arrow("FROM tarn_changes('t', 1, 4)").select(columns))
    assert feed == [
        (1, 1, "update_postimage", 9),
        (1, 1, "update_preimage", 0),
        (1, 2, "delete", 0),
        (1, 3, "insert", 3),
        (2, 4, "update_postimage", 5),
        (2, 4, "update_preimage", 0),
        (3, 7, "insert", 7),
    ]


def test_a_batch_lands_once_whoever_wrote_it(table):
    batch = CommitProperties(app_transactions=[Transaction("job", 1)])
    write_deltalake(table.path, pa.table({"id": [1]}), commit_properties=batch)
    DeltaTable(table.path).create_checkpoint()
    table.sql("BEGIN")
    assert table.sql("FROM tarn_claim_batch('t', 'job', 1)") == [(False,)]
    assert table.sql("FROM tarn_claim_batch('t', 'job', 2)") == [(True,)]
    table.sql("INSERT INTO t VALUES (2); COMMIT")
    table.sql("CALL tarn_checkpoint('t')")
    assert DeltaTable(table.path).transaction_version("job") == 2


@pytest.mark.parametrize("spelling", ["{}/", "./{}"])
def test_vacuum_counts_age_from_removal_and_keeps_live_vectors(table, spelling, monkeypatch):
    table.sql("CREATE TABLE t WITH ('delta.enableDeletionVectors' = 'true') AS SELECT range AS id FROM range(5)")
    table.sql("INSERT INTO t VALUES (5)")
    table.sql("CALL tarn_optimize('t')")
    table.sql("DELETE FROM t WHERE id = 0")
    (table.path / "stray.parquet").touch()
    for file in table.path.glob("*.*"):
        os.utime(file, (0, time.time() - 90 * 86400))
    monkeypatch.chdir(table.path.parent)
    with Table(spelling.format(table.path.name)) as same:
        assert [os.path.basename(path) for path, _ in same.sql("CALL tarn_vacuum('t')")] == ["stray.parquet"]
        assert len(delta_rs(table, version=1)) == 6
        assert len(same.sql("CALL tarn_vacuum('t', retain_hours := 0, force := true)")) == 2
    assert delta_rs(table) == [(1,), (2,), (3,), (4,), (5,)]


@pytest.mark.parametrize("policy", ["classic", "v2"])
@pytest.mark.parametrize("as_struct", [False, True])
def test_a_checkpoint_alone_is_the_whole_table(table, policy, as_struct):
    table.sql(
        "CREATE TABLE t (id BIGINT, s STRUCT(price DECIMAL(20,2), l INT[]), day DATE) PARTITIONED BY (day) WITH ("
        f"'delta.checkpointPolicy' = '{policy}', 'delta.enableDeletionVectors' = 'true', "
        "'delta.checkpointInterval' = '2', "
        f"'delta.checkpoint.writeStatsAsStruct' = '{as_struct}', "
        f"'delta.checkpoint.writeStatsAsJson' = '{not as_struct}')"
    )
    table.sql("INSERT INTO t SELECT range, (range, [1]), if(range < 3, DATE '2024-01-31', NULL) FROM range(6)")
    for statement in ["DELETE FROM t WHERE id = 1", "UPDATE t SET id = 10 WHERE id = 4", "DELETE FROM t WHERE id = 0"]:
        table.sql(statement)
    expected = rows(table.arrow())
    for version in range(4):
        table.commit(version).unlink()
    assert [row[0] for row in expected] == [10, 2, 3, 5]
    with Table(table.path) as again:
        assert rows(again.arrow()) == delta_rs(table) == expected
        (only,) = again.sql("SELECT path FROM tarn_files('t') WHERE rows = 1")
        os.unlink(table.path / only[0])  # so the next query works only if it skips that file
        assert again.sql("SELECT id FROM t WHERE id < 3") == [(2,)]
