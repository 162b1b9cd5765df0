"""Metadata that disagrees with itself or with its files is an error, never other rows."""

import zlib
from pathlib import Path

import pytest

import tarn

DELTA = "'delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name'"
ICEBERG = "format = 'iceberg', 'format-version' = '3', 'write.delete.mode' = 'merge-on-read'"


def replacing(old, new):
    def change(path):
        assert old in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(old, new))

    return change


def mark_one_more_row(path):
    """The bitmap ends with its count, and the number, start and length of its runs. The checksum is made to fit."""
    data = bytearray(path.read_bytes())
    start = data.index(b"\xd1\xd3\x39\x64")
    end = start + int.from_bytes(data[start - 4 : start])
    data[end - 2] += 1
    data[end - 8] += 1
    data[end : end + 4] = zlib.crc32(data[start:end]).to_bytes(4)
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("properties", "pattern", "damage", "cause"),
    [
        (DELTA, "*.bin", mark_one_more_row, "it has 51 rows, but the log says 50"),
        (DELTA, "*1.json", replacing(b'numRecords\\":100', b'numRecords\\":10'), "more rows are marked as deleted"),
        (DELTA, "*0.json", replacing(b'"partitionColumns":[]', b'"partitionColumns":["x"]'), 'partition column "x"'),
        (DELTA, "*0.json", replacing(b"physicalName", b"other"), "the table maps its columns, but this one has no"),
        (ICEBERG, "*.puffin", mark_one_more_row, "does not have the 50 rows that its manifest says"),
        (ICEBERG, "*.puffin", Path.unlink, "is missing"),
        (ICEBERG, "*.metadata.json", replacing(b'"current-schema-id":0', b'"current-schema-id":7'), "schema 7"),
    ],
)
def test_a_read_fails_with_the_cause(lake, tmp_path, properties, pattern, damage, cause):
    lake.sql(f"CREATE TABLE t WITH ({properties}) AS FROM range(100) r(n); DELETE FROM t WHERE n < 50")
    damage(max((tmp_path / "lake").rglob(pattern)))
    with tarn.connect(tmp_path / "lake") as fresh, pytest.raises(tarn.DamagedError, match=cause):
        fresh.sql("CREATE TEMP TABLE copy AS FROM t")


@pytest.mark.parametrize("table_format", ["delta", "iceberg"])
def test_each_use_of_a_table_that_cannot_be_opened_gives_the_cause(lake, tmp_path, table_format):
    lake.sql(f"CREATE TABLE t (n INT) WITH (format = '{table_format}')")
    for file in (tmp_path / "lake").rglob("*.json"):
        file.write_text("{{")
    with tarn.connect(tmp_path / "lake") as fresh:
        for statement in [
            "INSERT INTO t VALUES (1)",
            "INSERT INTO t (n) VALUES (1)",
            "INSERT INTO t BY NAME SELECT 1 AS n",
            "COPY t FROM 'absent.csv'",
            "UPDATE t SET n = 1",
            "DELETE FROM t",
            "MERGE INTO t USING (SELECT 1 AS n) s USING (n) WHEN NOT MATCHED THEN INSERT",
            "ALTER TABLE t ADD COLUMN m INT",
            "COMMENT ON COLUMN t.n IS 'x'",
            "DESCRIBE t",
            "PRAGMA table_info('t')",
        ]:
            with pytest.raises(tarn.DamagedError, match=r"\.json"):
                fresh.sql(statement).fetchall()
        fresh.sql("BEGIN; ALTER TABLE t RENAME TO u")
        assert fresh.sql("FROM information_schema.columns WHERE table_name = 'u'").fetchall() == []
        assert fresh.sql("SELECT comment LIKE '%.json%' FROM duckdb_tables() WHERE table_name = 'u'").fetchall() == [
            (True,)
        ]
        fresh.sql("COMMIT; DROP TABLE u")
        assert fresh.sql("SHOW TABLES").fetchall() == []
