"""Edits of large files splice them. The result must be what a native table gives, as other readers see it."""

import json

import deltalake
import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.table import StaticTable

from harness.splicing import SOURCE, assert_same_rows, chunks, data_files, edit_at_random


def describe(db):
    return json.loads(db.execute("FROM tarn_describe('s.t')").fetchall()[0][0])


def assert_tight_statistics(db, location):
    for file in pa.table(deltalake.DeltaTable(location).get_add_actions(flatten=True)).to_pylist():
        path = f"{location}/{file['path']}"
        for name in ("id", "qty", "tag", "price", "wide", "day", "point.x"):
            query = f"SELECT count(*), count(*) - count({name}), min({name}), max({name}) FROM '{path}'"
            recorded = (file["num_records"], *(file.get(f"{kind}.{name}") for kind in ("null_count", "min", "max")))
            assert recorded == db.execute(query).fetchall()[0], name


def make_foreign_table(db, folder, writer):
    """A Delta table of one file with many small row groups, as another writer lays it out."""
    db.execute(f"CREATE TABLE memory.want AS {SOURCE}")
    rows = db.sql("FROM memory.want").to_arrow_table()
    if writer == "delta-rs":
        properties = deltalake.WriterProperties(max_row_group_size=1999, compression="UNCOMPRESSED")
        deltalake.write_deltalake(folder, rows, writer_properties=properties)
    else:
        folder.mkdir()
        if writer == "duckdb":
            db.execute(f"COPY memory.want TO '{folder}/a.parquet' (ROW_GROUP_SIZE 2048)")
        else:
            options = {"store_decimal_as_integer": True, "write_page_index": True, "data_page_version": "2.0"}
            pq.write_table(rows, folder / "a.parquet", row_group_size=3001, store_schema=False, **options)
        deltalake.convert_to_deltalake(folder)
    db.execute(f"ATTACH 'tarn:{folder}' AS s (TABLE 't')")


@pytest.mark.parametrize("writer", ["duckdb", "delta-rs", "pyarrow"])
def test_spliced_files_hold_what_a_native_table_does(lake, tmp_path, writer):
    db = lake.duckdb
    make_foreign_table(db, tmp_path / "t", writer)
    edit_at_random(db, seed=writer)
    assert_same_rows(db, deltalake.DeltaTable(tmp_path / "t").to_pyarrow_table(engine="datafusion"))
    assert_tight_statistics(db, tmp_path / "t")


@pytest.fixture
def large(lake, request):
    """Tarn's own file, of three row groups."""
    db = lake.duckdb
    columns = "i AS id, hash(i)::VARCHAR AS ballast, 1 AS shop, i % 7 AS qty"
    db.execute(f"CREATE TABLE memory.want AS SELECT {columns} FROM range(300000) t(i)")
    db.execute(
        f"CREATE SCHEMA s; CREATE TABLE s.t PARTITIONED BY (shop) WITH (format = '{request.param}') AS FROM memory.want"
    )
    return db


def run_on_both(db, statement):
    for table in ("s.t", "memory.want"):
        db.execute(statement.replace("TARGET", table))


@pytest.mark.parametrize("large", ["delta", "iceberg"], indirect=True)
def test_only_what_changed_is_encoded_again(large):
    before = chunks(data_files(large)[0])
    run_on_both(
        large,
        """MERGE INTO TARGET USING (SELECT * REPLACE (-1 AS qty) FROM memory.want WHERE id = 5) USING (id)
           WHEN MATCHED THEN UPDATE""",
    )
    (path,) = data_files(large)
    assert len([key for key, content in chunks(path).items() if before[key] != content]) == 1
    assert large.execute("SELECT id FROM s.t WHERE qty < 0").fetchall() == [(5,)]

    run_on_both(large, "UPDATE TARGET SET qty = 9 WHERE id % 101 = 7")
    after = chunks(data_files(large)[0])
    assert [key for key, content in after.items() if before[key] != content] == [key for key in before if "qty" in key]

    # A row that moves to another partition takes only its row group with it.
    run_on_both(large, "UPDATE TARGET SET shop = 2 WHERE id = 5")
    assert set(chunks(data_files(large)[0]).values()) < set(after.values())
    assert_same_rows(large, large.sql("FROM s.t").to_arrow_table())
    table = describe(large)
    if table["format"] == "iceberg":
        assert_same_rows(large, StaticTable.from_metadata(table["metadata_location"]).scan().to_arrow())
    assert large.execute("SELECT inserted, updated, deleted FROM tarn_history('s.t', 1)").fetchall() == [(0, 1, 0)]


@pytest.mark.parametrize("large", ["iceberg"], indirect=True)
def test_a_dropped_columns_chunks_are_not_taken_for_its_namesake(large):
    run_on_both(large, "ALTER TABLE TARGET DROP qty; ALTER TABLE TARGET ADD qty BIGINT")
    run_on_both(large, "UPDATE TARGET SET qty = 1 WHERE id = 5")
    assert large.execute("SELECT id FROM s.t WHERE qty IS NOT NULL").fetchall() == [(5,)]


@pytest.mark.parametrize("large", ["delta"], indirect=True)
def test_a_spliced_update_obeys_constraints_and_rolls_back(large, tmp_path):
    large.execute("CALL tarn_add_constraint('s.t', 'stocked', 'qty >= 0')")
    files = set(tmp_path.rglob("*.parquet"))
    with pytest.raises(duckdb.ConstraintException, match="stocked"):
        large.execute("UPDATE s.t SET qty = -1 WHERE id = 5")
    large.execute("BEGIN; UPDATE s.t SET qty = 50 WHERE id = 5; UPDATE s.t SET qty = qty + 1 WHERE id IN (5, 299999)")
    assert large.execute("SELECT max(qty), count(*) FROM s.t").fetchall() == [(51, 300000)]
    large.execute("ROLLBACK")
    assert set(tmp_path.rglob("*.parquet")) == files


def make_spliceable(db, value):
    """s.t is one file of two row groups, with `value` as its column v."""
    rows = f"SELECT i AS id, (hash(i) >> 1)::BIGINT AS ballast, {value} AS v FROM range(150000) t(i)"
    db.execute(f"CREATE SCHEMA s; CREATE TABLE s.t WITH ('delta.enableTypeWidening' = 'true') AS {rows}")


@pytest.mark.parametrize(
    ("old", "column", "wider", "new", "stored"),
    [
        ("1::SMALLINT", "v", "INTEGER", "100000", 100000),
        ("1::TINYINT", "v", "SMALLINT", "-300", -300),
        ("{'x': 1::TINYINT}", "v.x", "INTEGER", "{'x': 100000}", {"x": 100000}),
        ("[1::SMALLINT]", "v.element", "INTEGER", "[100000]", [100000]),
    ],
)
def test_an_update_after_widening_stores_the_whole_value(lake, old, column, wider, new, stored):
    db = lake.duckdb
    make_spliceable(db, old)
    db.execute(f"ALTER TABLE s.t ALTER {column} TYPE {wider}; UPDATE s.t SET v = {new} WHERE id = 5")
    assert db.execute("SELECT v FROM s.t WHERE id = 5").fetchall() == [(stored,)]
    assert pq.read_table(data_files(db), filters=[("id", "=", 5)])["v"].to_pylist() == [stored]


@pytest.mark.parametrize(
    ("old", "new", "leaf"),
    [
        ("0.0::DOUBLE", "'-0.0'::DOUBLE", "v"),
        ("'nan'::DOUBLE", "'-nan'::DOUBLE", "v"),
        ("{'x': ['nan'::FLOAT]}", "{'x': ['-nan'::FLOAT]}", "v.x[1]"),
        ("MAP {'k': 0.0::DOUBLE}", "MAP {'k': '-0.0'::DOUBLE}", "v['k']"),
    ],
)
def test_a_float_that_sql_takes_for_the_old_one_is_still_stored(lake, old, new, leaf):
    db = lake.duckdb
    make_spliceable(db, f"if(i % 1000 = 0, {old}, NULL)")
    db.execute(f"UPDATE s.t SET v = {new} WHERE id < 122880 AND id % 1000 = 0")
    assert db.execute(f"SELECT count(*) FROM s.t WHERE signbit({leaf})").fetchall() == [(123,)]


@pytest.mark.parametrize(("old", "new"), [("'a'", "'A'"), ("{'x': ['a']}", "{'x': ['A']}")])
def test_a_text_that_the_collation_takes_for_the_old_one_is_still_stored(lake, old, new):
    db = lake.duckdb
    make_spliceable(db, old)
    db.execute(f"SET GLOBAL default_collation = 'nocase'; UPDATE s.t SET v = {new} WHERE id = 5")
    assert db.execute("SELECT v FROM s.t WHERE id = 5").fetchall() == db.execute(f"SELECT {new}").fetchall()


def test_a_spliced_file_drops_the_arrow_schema_that_its_new_values_may_not_fit(lake, tmp_path):
    db = lake.duckdb
    rows = db.sql("SELECT i AS id, md5(i::VARCHAR) AS ballast, 'a' AS v FROM range(60000) t(i)").to_arrow_table()
    deltalake.write_deltalake(
        tmp_path / "t",
        rows,
        writer_properties=deltalake.WriterProperties(max_row_group_size=9000, compression="UNCOMPRESSED"),
    )
    db.execute(f"ATTACH 'tarn:{tmp_path}/t' AS s (TABLE 't')")
    [before] = data_files(db)
    db.execute("UPDATE s.t SET v = 'b' WHERE id = 5")
    [after] = data_files(db)
    assert chunks(after)[1, "v"] == chunks(before)[1, "v"]
    assert b"ARROW:schema" in pq.read_metadata(before).metadata
    assert not pq.read_metadata(after).metadata
