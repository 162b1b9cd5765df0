"""Files whose values disagree with their schema or their bounds are found, and the first kind is repaired."""

import json
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest


def only_file(lake):
    [(path,)] = lake.sql("SELECT path FROM tarn_files('t')").fetchall()
    return Path(path)


def annotate_as_smallint(path):
    """Leaves the INTEGER column qty as Tarn 0.1 did: 32-bit values under a 16-bit annotation."""
    content, as_int32, as_int16 = path.read_bytes(), b"\3qty\x25\x22", b"\3qty\x25\x20"
    assert content.count(as_int32) == 1
    path.write_bytes(content.replace(as_int32, as_int16))


@pytest.mark.parametrize(
    "properties",
    [
        "format = 'delta'",
        "'delta.enableDeletionVectors' = 'true', 'delta.enableRowTracking' = 'true'",
    ],
)
@pytest.mark.parametrize(("value", "misread"), [(100000, -31072), (65541, 5)])  # outside the bounds, and inside
def test_integers_too_wide_for_their_file_are_found_and_recovered(lake, properties, value, misread):
    rows = f"SELECT i AS id, i % 2 = 2 AS part, if(i = 5, {value}, 0)::INTEGER AS qty FROM range(10) t(i)"
    lake.sql(f"CREATE TABLE t PARTITIONED BY (part) WITH ({properties}) AS {rows}")
    lake.sql("DELETE FROM t WHERE id = 9")
    annotate_as_smallint(only_file(lake))
    lake.sql("INSERT INTO t VALUES (10, true, 1)")
    assert lake.sql("SELECT qty FROM t WHERE id = 5").fetchall() == [(misread,)]
    with pytest.raises(duckdb.Error, match=r'(?s)16-bit column "qty" holds wider integers.*tarn_repair'):
        lake.sql("CALL tarn_check('t')")

    folder = Path(lake.describe("t")["location"])
    files = set(folder.rglob("*.parquet"))
    assert lake.sql("FROM tarn_repair('t')").fetchall() == [(3, 1)]
    assert lake.sql("SELECT operation, updated FROM tarn_history('t') LIMIT 1").fetchall() == [("REPAIR", 1)]
    [repaired] = set(folder.rglob("*.parquet")) - files
    assert value in pq.read_table(repaired)["qty"].to_pylist()
    expected = [(i, False, value * (i == 5)) for i in range(9)] + [(10, True, 1)]
    assert lake.sql("FROM t ORDER BY id").fetchall() == expected
    assert lake.sql("SELECT rows FROM tarn_check('t', deep := true)").fetchall() == [(10,)]
    assert lake.sql("FROM tarn_repair('t')").fetchall() == [(3, 0)]


@pytest.mark.parametrize(
    ("properties", "statement"),
    [
        ("format = 'delta'", "DELETE FROM t WHERE id = 1"),
        ("format = 'delta'", "UPDATE t SET id = id + 10"),
        ("format = 'delta'", "MERGE INTO t USING (SELECT 1 AS id) USING (id) WHEN MATCHED THEN UPDATE SET qty = 7"),
        ("format = 'delta'", "CALL tarn_optimize('t', sort_by := 'id')"),
        ("'delta.enableDeletionVectors' = 'true'", "UPDATE t SET id = 10 WHERE id = 2"),
        ("format = 'iceberg', 'format-version' = '3'", "ALTER TABLE t ALTER day TYPE TIMESTAMP"),
    ],
)
def test_nothing_rewrites_integers_as_they_are_misread(lake, properties, statement):
    rows = "SELECT i AS id, DATE '2024-01-01' AS day, (50000 * i)::INTEGER AS qty FROM range(3) t(i)"
    lake.sql(f"CREATE TABLE t WITH ({properties}) AS {rows}")
    annotate_as_smallint(only_file(lake))
    with pytest.raises(duckdb.Error, match="tarn_repair"):
        lake.sql(statement)
    lake.sql("CALL tarn_repair('t')")
    lake.sql(statement)
    assert lake.sql("SELECT max(qty) FROM t").fetchall() == [(100000,)]


def test_a_file_with_misread_integers_can_be_deleted_whole(lake):
    lake.sql("CREATE TABLE t AS SELECT 100000::INTEGER AS qty")
    annotate_as_smallint(only_file(lake))
    lake.sql("DELETE FROM t")
    assert lake.sql("FROM t").fetchall() == []


@pytest.mark.parametrize(
    ("value", "kind", "bound", "column"),
    [
        ("i", "minValues", 1, "v"),
        ("i / 4", "maxValues", 0.25, "v"),
        ("chr(97 + i::INTEGER)", "minValues", "b", "v"),
        ("DATE '2024-01-01' + i::INTEGER", "maxValues", "2024-01-02", "v"),
        ("{'x': i}", "maxValues", {"x": 1}, "v.x"),
    ],
)
def test_a_deep_check_finds_a_value_outside_its_bounds(lake, cli, value, kind, bound, column):
    lake.sql(f"CREATE TABLE t AS SELECT {value} AS v FROM range(3) t(i)")
    lake.sql("CALL tarn_check('t', deep := true)")
    [commit] = Path(lake.describe("t")["location"]).glob("_delta_log/*.json")
    actions = [json.loads(line) for line in commit.read_text().splitlines()]
    add = next(action["add"] for action in actions if "add" in action)
    add["stats"] = json.dumps({**json.loads(add["stats"]), kind: {"v": bound}})
    commit.write_text("\n".join(map(json.dumps, actions)))
    assert f'column "{column}" has a value outside the bounds' in cli("check", "t", "--deep", status=1).stderr
