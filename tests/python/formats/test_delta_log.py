"""Logs and files as other writers leave them, made here by hand."""

import json
import uuid
from datetime import UTC, datetime

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from harness.delta import Table, rows


@pytest.fixture
def table(tmp_path):
    """Versions 0 to 5, each of which adds its number, with a checkpoint at 4."""
    with Table(tmp_path / "t") as opened:
        properties = "'delta.checkpointInterval' = '4', 'delta.feature.v2Checkpoint' = 'supported'"
        opened.sql(f"CREATE TABLE t WITH ({properties}) AS SELECT 0 AS id, TIMESTAMPTZ '2024-01-31' AS seen")
        for version in range(1, 6):
            opened.sql("INSERT INTO t (id) VALUES (?)", version)
        yield opened


def ids_read_afresh(table):
    with Table(table.path) as again:
        return sorted(again.arrow()["id"].to_pylist())


def take_checkpoint(table):
    """Removes the checkpoint, and the commits that it covers. Returns its file actions, and the rest."""
    file = table.log / f"{4:020}.checkpoint.parquet"
    actions = pq.read_table(file)
    for gone in [file, *map(table.commit, range(5))]:
        gone.unlink()
    is_add = pc.is_valid(actions["add"])
    return actions.filter(is_add).select(["add"]), actions.filter(pc.invert(is_add)).drop_columns(["add", "remove"])


def test_a_checkpoint_may_come_in_parts_with_different_columns(table):
    adds, rest = take_checkpoint(table)
    parts = [table.log / f"{4:020}.checkpoint.{part:010}.{3:010}.parquet" for part in (1, 2, 3)]
    for actions, part in zip([adds[:2], rest, adds[2:]], parts, strict=True):
        pq.write_table(actions, part)
    assert ids_read_afresh(table) == [0, 1, 2, 3, 4, 5]
    parts[2].write_bytes(parts[2].read_bytes()[:-20])
    with pytest.raises(duckdb.Error, match=parts[2].name):
        ids_read_afresh(table)


def test_a_json_checkpoint_may_keep_its_files_in_sidecars(table):
    lines = [{kind: table.actions(kind, 0)[0]} for kind in ("protocol", "metaData")]
    adds, _ = take_checkpoint(table)
    (table.log / "_sidecars").mkdir()
    for name, actions in [("a b", adds[:2]), ("c", adds[2:])]:
        pq.write_table(actions, table.log / "_sidecars" / f"{name}.parquet")
        lines.append(
            {"sidecar": {"path": f"{name.replace(' ', '%20')}.parquet", "sizeInBytes": 1, "modificationTime": 1}}
        )
    lines.append({"checkpointMetadata": {"version": 4}})
    (table.log / f"{4:020}.checkpoint.{uuid.uuid4()}.json").write_text("\n".join(map(json.dumps, lines)))
    assert ids_read_afresh(table) == [0, 1, 2, 3, 4, 5]
    (table.log / "_sidecars/c.parquet").unlink()
    with pytest.raises(duckdb.Error, match=r"c\.parquet"):
        ids_read_afresh(table)


def test_a_folder_name_is_neither_a_glob_nor_a_partition(table, tmp_path):
    table.commit(0).unlink()
    with Table(table.path.rename(tmp_path / "id=9 [1]*")) as moved:
        moved.sql("CALL tarn_checkpoint('t')")
        moved.commit(5).unlink()
        assert ids_read_afresh(moved) == [0, 1, 2, 3, 4, 5]


def test_a_checkpoint_too_long_for_one_query_is_read_to_its_end(table):
    adds, rest = take_checkpoint(table)
    blanks = pa.table({"other": pa.nulls(2**18 - len(rest) - 2, pa.int8())})
    actions = pa.concat_tables([rest, blanks, adds], promote_options="default")
    pq.write_table(actions, table.log / f"{4:020}.checkpoint.parquet")
    assert ids_read_afresh(table) == [0, 1, 2, 3, 4, 5]


def add_file(table, name, frame, **options):
    pq.write_table(frame, table.path / name, **options)
    size = (table.path / name).stat().st_size
    table.append_commit(
        {"add": {"path": name, "size": size, "partitionValues": {}, "modificationTime": 1, "dataChange": True}}
    )


def test_files_may_store_a_timestamp_differently_and_lack_a_column(table):
    seen = datetime(2024, 1, 31, 8, 15, 0, 250700, UTC)
    for number, as_int96 in [(6, True), (7, False)]:
        frame = pa.table({"seen": [seen], "id": pa.array([number], pa.int32())})
        add_file(table, f"{number}.parquet", frame, use_deprecated_int96_timestamps=as_int96)
    table.sql("ALTER TABLE t ADD note VARCHAR")
    assert rows(table.arrow("FROM t WHERE id > 5")) == [(6, seen, None), (7, seen, None)]


def test_files_without_statistics_lose_rows_and_get_row_ids(table):
    add_file(table, "bare.parquet", pa.table({"id": pa.array([6, 7, 8], pa.int32())}))
    table.sql("ALTER TABLE t SET ('delta.enableDeletionVectors' = 'true')")
    table.sql("DELETE FROM t WHERE id = 7")
    add_file(table, "bare2.parquet", pa.table({"id": pa.array([9, 10], pa.int32())}))
    table.sql("ALTER TABLE t SET ('delta.enableRowTracking' = 'true')")
    assert json.loads(table.actions("domainMetadata")[0]["configuration"]) == {"rowIdHighWaterMark": 9}
    assert ids_read_afresh(table) == [0, 1, 2, 3, 4, 5, 6, 8, 9, 10]


def test_changing_a_shallow_clone_leaves_its_source_alone(table, tmp_path):
    adds = [
        {"add": {**add, "path": (table.path / add["path"]).as_uri()}}
        for add in table.actions("add", 0) + table.actions("add", 1)
    ]
    with Table(tmp_path / "clone") as clone:
        clone.sql("CREATE TABLE t (id INT, seen TIMESTAMPTZ)")
        clone.append_commit(*adds)
        clone.sql("UPDATE t SET id = 10 WHERE id = 1")
        clone.sql("CALL tarn_vacuum('t', retain_hours := 0, force := true)")
        assert ids_read_afresh(clone) == [0, 10]
    assert ids_read_afresh(table) == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "statement",
    ["INSERT INTO t (id) VALUES (9)", "DELETE FROM t", "UPDATE t SET id = 9", "ALTER TABLE t ADD c INT",
     "CREATE OR REPLACE TABLE t AS SELECT 1 AS id", "CALL tarn_optimize('t')", "CALL tarn_vacuum('t')",
     "CALL tarn_checkpoint('t')", "CALL tarn_restore('t', version := 1)"],
)  # fmt: skip
def test_an_unknown_writer_feature_stops_every_write_and_no_read(table, statement):
    (protocol,) = table.actions("protocol", 0)
    table.append_commit({"protocol": {**protocol, "writerFeatures": [*protocol["writerFeatures"], "teleport"]}})
    files = sorted(table.path.rglob("*"))
    with pytest.raises(duckdb.NotImplementedException, match='writer feature "teleport"'):
        table.sql(statement)
    assert sorted(table.path.rglob("*")) == files
    assert ids_read_afresh(table) == [0, 1, 2, 3, 4, 5]


def changes(table, version):
    return sorted(table.sql(f"SELECT id, _change_type FROM tarn_changes('t', {version})"))


def test_files_that_are_added_again_for_row_ids_are_no_change(table):
    table.sql("BEGIN; ALTER TABLE t SET ('delta.enableRowTracking' = 'true'); INSERT INTO t (id) VALUES (6); COMMIT")
    assert len(table.actions("add")) == 7
    assert changes(table, 6) == [(6, "insert")]


def test_files_that_are_added_again_for_row_ids_reach_uniform_once(tmp_path):
    with Table(tmp_path / "t") as table:
        table.sql("CREATE TABLE t WITH ('delta.universalFormat.enabledFormats' = 'iceberg') AS SELECT 1 AS id")
        table.sql("BEGIN; ALTER TABLE t SET ('delta.enableRowTracking' = 'true'); INSERT INTO t VALUES (2); COMMIT")
        assert sorted(table.sql(f"FROM tarn_scan('{table.path}/metadata/v2.metadata.json')")) == [(1,), (2,)]


@pytest.mark.parametrize(("before", "after"), [("false", "true"), ("true", "false")])
def test_the_change_feed_is_not_switched_after_a_transaction_has_deleted_rows(table, before, after):
    switch = "ALTER TABLE t SET ('delta.enableChangeDataFeed' = '{}')".format
    table.sql(switch(before))
    with pytest.raises(duckdb.NotImplementedException, match="this transaction has updated or deleted rows"):
        table.sql(f"BEGIN; DELETE FROM t WHERE id = 0; {switch(after)}")
    table.sql("ROLLBACK")
    table.sql(f"BEGIN; INSERT INTO t (id) VALUES (6); {switch(after)}; DELETE FROM t WHERE id = 0; COMMIT")
    assert changes(table, 7) == [(0, "delete"), (6, "insert")]


def test_the_length_of_a_varchar_inside_a_struct_is_enforced(tmp_path):
    with Table(tmp_path / "t") as table:
        table.sql("CREATE TABLE t (s STRUCT(m MAP(INT, DECIMAL(4, 2)), inside STRUCT(a VARCHAR), b VARCHAR))")
        (metadata,) = table.actions("metaData")
        schema = json.loads(metadata["schemaString"])
        declared = "struct<m:map<int,decimal(4,2)>,inside:struct<a:char(1)>,b:varchar(2)>"
        schema["fields"][0]["metadata"] = {"__CHAR_VARCHAR_TYPE_STRING": declared}
        table.append_commit({"metaData": {**metadata, "schemaString": json.dumps(schema)}})
        insert = "INSERT INTO t VALUES ({{m: NULL, inside: {{a: '{}'}}, b: '{}'}}), (NULL)".format
        for a, b, limit in [("xx", "yy", r"s\.inside\.a is char\(1\)"), ("x", "yyy", r"s\.b is varchar\(2\)")]:
            with pytest.raises(duckdb.ConstraintException, match=limit):
                table.sql(insert(a, b))
        assert table.sql(insert("x", "yy")) == [(2,)]


def test_changes_that_were_cleaned_out_of_the_log_are_refused_as_such(table):
    for version in range(4):
        table.commit(version).unlink()
    with pytest.raises(duckdb.InvalidInputException, match=r"(?s)cleaned up.*Start after version 4"):
        changes(table, 2)
    assert changes(table, 5) == [(5, "insert")]


def test_a_lost_last_commit_is_noticed_by_its_checksum_file(table):
    table.commit(5).unlink()
    with pytest.raises(duckdb.Error, match=r"version 5|005\.json"):
        ids_read_afresh(table)
