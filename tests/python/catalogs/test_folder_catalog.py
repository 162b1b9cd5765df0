"""The folder catalog, on the local disk. tests/interop runs the SQL scripts on it, and in buckets."""

import deltalake
import duckdb
import pyarrow as pa
import pytest

import tarn


@pytest.fixture
def root(tmp_path):
    return tmp_path / "folder"


@pytest.fixture
def lake(root):
    with tarn.connect(root.as_uri()) as connection:
        connection.sql("CREATE SCHEMA shop")
        yield connection


@pytest.fixture
def other(root):
    with tarn.connect(root.as_uri()) as connection:
        yield connection


def tables(lake):
    query = "SELECT table_schema || '.' || table_name FROM information_schema.tables WHERE table_catalog = 'lake'"
    return sorted(row[0] for row in lake.sql(query).fetchall())


def test_a_table_is_the_folder_of_its_name(lake, root):
    lake.sql("CREATE TABLE shop.Orders AS SELECT 1 id; CREATE TABLE items WITH (format = 'iceberg') AS SELECT 2 id")
    deltalake.write_deltalake(root / "Hr/pay", pa.table({"id": [3]}))
    (root / "shop/notes").mkdir()
    assert tables(lake) == ["Hr.pay", "main.items", "shop.Orders"]
    assert lake.sql("FROM SHOP.orders, items, hr.PAY").fetchall() == [(1, 2, 3)]
    assert len(deltalake.DeltaTable(root / "shop/Orders").file_uris()) == 1


def test_folders_that_differ_in_case_are_told_apart(lake, root):
    for value, name in enumerate(["t", "T"]):
        deltalake.write_deltalake(root / "shop" / name, pa.table({"id": [value]}))
    tables(lake)
    assert [lake.sql(f"FROM shop.{name}").fetchall() for name in "tTt"] == [[(0,)], [(1,)], [(0,)]]


def test_what_another_connection_does_is_seen_at_once(lake, other):
    lake.sql("CREATE TABLE shop.t AS SELECT 1 v")
    changes = [
        "DROP TABLE shop.t; CREATE TABLE shop.t AS SELECT 2 v",
        "DROP TABLE shop.t; CREATE TABLE shop.t WITH (format = 'iceberg') AS SELECT 3 v",
        "DROP TABLE shop.t; CREATE VIEW shop.t AS SELECT 4 v",
        "CREATE OR REPLACE VIEW shop.t AS SELECT 5 v",
        "DROP VIEW shop.t; CREATE TABLE shop.t AS SELECT 6 v",
    ]
    for value, change in enumerate(["", *changes], 1):
        other.duckdb.execute(change or "SELECT 1")
        assert lake.sql("FROM shop.t").fetchall() == [(value,)]
    other.sql("DROP SCHEMA shop CASCADE")
    lake.sql("CREATE SCHEMA shop; CREATE TABLE IF NOT EXISTS shop.t AS SELECT 7 v")
    assert other.sql("FROM shop.t").fetchall() == [(7,)]


def test_views_and_comments_are_kept(lake, other):
    lake.sql("CREATE VIEW shop.v (a) AS SELECT 'it''s'; COMMENT ON VIEW shop.v IS 'note'")
    assert other.sql("SELECT a FROM shop.v").fetchall() == [("it's",)]
    assert other.sql("SELECT comment FROM duckdb_views() WHERE view_name = 'v'").fetchall() == [("note",)]


@pytest.mark.parametrize("rival_format", ["delta", "iceberg"])
def test_one_of_two_creations_wins(lake, other, rival_format):
    lake.duckdb.execute("BEGIN; CREATE TABLE shop.t AS SELECT 1 v")
    other.sql(f"CREATE TABLE shop.t WITH (format = '{rival_format}') AS SELECT 2 v")
    with pytest.raises(duckdb.TransactionException, match="conflict"):
        lake.duckdb.execute("COMMIT")
    assert lake.sql("FROM shop.t").fetchall() == [(2,)]


def test_files_of_no_table_are_never_removed(lake, root):
    export = root / "shop/raw/orders.csv"
    export.parent.mkdir()
    export.write_text("id\n1\n")
    with pytest.raises(duckdb.CatalogException, match=r'holds other files, such as "orders\.csv"'):
        lake.sql("CREATE TABLE shop.raw AS SELECT 1 v")
    lake.sql("CREATE TABLE shop.t AS SELECT 1 v; DROP SCHEMA shop CASCADE")
    lake.purge("shop.t")
    assert [path for path in root.rglob("*") if path.is_file()] == [export]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("ALTER TABLE shop.t RENAME TO u", "its name is its location"),
        ("CREATE TABLE shop.u (v INT) WITH (location = '/nowhere')", "its name puts it at"),
        ('CREATE TABLE shop."../u" (v INT)', "is hidden"),
        ('CREATE TABLE shop."a/b" (v INT)', "can't hold a slash"),
        ('CREATE SCHEMA ".."', "is hidden"),
        ("CREATE SCHEMA lake.shop.deep", "one level of schemas"),
        ("BEGIN; INSERT INTO shop.t VALUES (2); CREATE TABLE shop.u (v INT)", "one change at a time"),
    ],
)
def test_what_a_folder_cannot_do_is_refused(lake, other, statement, message):
    lake.sql("CREATE TABLE shop.t AS SELECT 1 v")
    with pytest.raises(duckdb.Error, match=message):
        lake.duckdb.execute(statement)
    assert (tables(other), other.sql("FROM shop.t").fetchall()) == (["shop.t"], [(1,)])


def test_an_embedded_lake_is_not_opened_as_a_folder(tmp_path):
    with tarn.connect(tmp_path / "lake") as embedded:
        embedded.sql("CREATE SCHEMA shop")
    with pytest.raises(duckdb.InvalidInputException, match=f"Write it as {tmp_path}/lake, without"):
        tarn.connect((tmp_path / "lake").as_uri())
