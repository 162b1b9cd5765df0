"""What a folder catalog does with dropped tables, in any store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import tarn


def ids(lake, table):
    return [id for (id,) in lake.sql(f"SELECT id FROM {table} ORDER BY id").fetchall()]


def dropped_names(lake):
    return [name for (name,) in lake.sql("SELECT name FROM tarn_dropped()").fetchall()]


def check_a_drop_can_be_undone(connect, format, list_files):
    other_format = "iceberg" if format == "delta" else "delta"
    with connect() as lake, connect() as bystander:
        lake.sql("CREATE SCHEMA s")
        lake.sql(f"CREATE TABLE s.t PARTITIONED BY (p) WITH (format = '{format}') AS SELECT 1 AS id, 'a b/%+é' AS p")
        assert ids(bystander, "s.t") == [1]

        lake.sql("DROP TABLE s.t")
        for statement in ("INSERT INTO s.t VALUES (0, '')", "FROM s.t"):
            with pytest.raises(tarn.Error, match="does not exist"):
                bystander.sql(statement).fetchall()
        assert (lake.sql("SHOW TABLES FROM s").fetchall(), dropped_names(lake)) == ([], ["s.t"])
        lake.sql("CALL tarn_undrop('s.t')")
        assert (ids(bystander, "s.t"), dropped_names(lake)) == ([1], [])

        lake.sql("DROP TABLE s.t")
        lake.sql(f"CREATE TABLE s.t WITH (format = '{format}') AS SELECT 2 AS id")
        assert ids(bystander, "s.t") == [2]
        with pytest.raises(tarn.Error, match="exists"):
            lake.sql("CALL tarn_undrop('s.t')")
        lake.sql("CALL tarn_undrop('s.t', new_name := 's.old')")
        lake.sql("INSERT INTO s.old VALUES (3, 'c'); CALL tarn_vacuum('s.old', 0, force := true)")
        assert (ids(bystander, "s.old"), ids(bystander, "s.t")) == ([1, 3], [2])

        lake.sql(f"CREATE OR REPLACE TABLE s.t WITH (format = '{other_format}') AS SELECT id * 10 AS id FROM s.t")
        assert (ids(bystander, "s.t"), bystander.describe("s.t")["format"]) == ([20], other_format)
        lake.sql("CALL tarn_undrop('s.t', new_name := 's.replaced')")
        assert ids(lake, "s.replaced") == [2]

        lake.sql("DROP SCHEMA s CASCADE")
        assert ("s",) not in lake.sql("SELECT schema_name FROM duckdb_schemas()").fetchall()
        lake.sql("CALL tarn_undrop('s.old')")
        assert ids(lake, "s.old") == [1, 3]

        lake.sql("DROP TABLE s.old")
        for name in dropped_names(lake):
            lake.sql(f"CALL tarn_purge('{name}')")
        assert list_files() == []


def check_concurrent_creates_keep_the_dropped_table(connect):
    def append(writer):
        with connect() as lake:
            lake.sql("CREATE TABLE IF NOT EXISTS t (id INT)")
            lake.sql(f"INSERT INTO t VALUES ({writer})")

    with connect() as lake:
        lake.sql("CREATE TABLE t PARTITIONED BY (p) AS SELECT range AS id, range AS p FROM range(10, 30)")
        lake.sql("DROP TABLE t")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(append, range(4)))
        lake.sql("CALL tarn_undrop('main.t', new_name := 'main.old')")
        assert (ids(lake, "t"), ids(lake, "old")) == ([0, 1, 2, 3], list(range(10, 30)))
