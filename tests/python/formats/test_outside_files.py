"""A table's metadata may name a neighbour's file. Nobody's maintenance copies its rows in."""

import json
import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import tarn
from harness.catalogs import attach


def values_in(folder):
    files = [path for path in folder.rglob("*.parquet") if not path.is_symlink() and "_delta_log" not in path.parts]
    return {value for path in files for value in pq.read_table(path)["email"].to_pylist()}


@pytest.fixture(params=["absolute", "relative", "link"])
def own(request, lake):
    """The folder of a table that names the file of table `pay`."""
    lake.sql("CREATE TABLE pay AS FROM (VALUES (1, 'secret'), (2, 'secret')) v(id, email)")
    lake.sql("CREATE TABLE own AS SELECT 3 AS id, 'mine' AS email; INSERT INTO own VALUES (4, 'mine')")
    folder = Path(lake.describe("own")["location"])
    [file] = Path(lake.describe("pay")["location"]).glob("*.parquet")
    path = {"absolute": file.as_uri(), "relative": os.path.relpath(file, folder), "link": "link.parquet"}[request.param]
    if request.param == "link":
        (folder / path).symlink_to(file)
    add = {"path": path, "size": file.stat().st_size, "partitionValues": {}, "modificationTime": 0, "dataChange": True}
    (folder / "_delta_log" / f"{2:020}.json").write_text(json.dumps({"add": add}) + "\n")
    return folder


def test_optimize_skips_them_until_it_is_told_to_adopt_them(lake, own, cli):
    assert "--adopt-files" in cli("optimize", "own", "--sort-by", "id").stderr
    assert (values_in(own), lake.sql("SELECT count(*) FROM tarn_files('own')").fetchall()) == ({"mine"}, [(2,)])
    cli("optimize", "own", "--adopt-files")
    assert values_in(own) == {"mine", "secret"}
    lake.sql("DELETE FROM own WHERE id = 1")
    assert lake.sql("SELECT id FROM own ORDER BY id").fetchall() == [(2,), (3,), (4,)]


def test_no_statement_rewrites_them_in_a_lake_with_grants(lake, own):
    for statement in ("DELETE FROM own WHERE id = 1", "UPDATE own SET id = -id"):
        with pytest.raises(tarn.DeniedError, match="outside the table's folder"):
            lake.sql(statement)
    lake.sql("UPDATE own SET id = 5 WHERE id = 4")
    assert values_in(own) == {"mine"}


def test_a_neighbours_manifest_is_not_merged(tmp_path):
    def newest(name):
        return tmp_path / "main" / name / "metadata" / "v1.metadata.json"

    def manifests():
        return set(newest("own").parent.glob("*-m*.avro"))

    with attach(f"file://{tmp_path}") as db:
        db.execute("USE lake; CREATE TABLE pay WITH (format = 'iceberg') AS SELECT 'secret' AS email")
        db.execute("CREATE TABLE own WITH (format = 'iceberg') AS SELECT 'mine' AS email")
    stolen = {key: json.loads(newest("pay").read_text())[key] for key in ("snapshots", "current-snapshot-id", "refs")}
    newest("own").write_text(json.dumps(json.loads(newest("own").read_text()) | stolen | {"snapshot-log": []}))
    with attach(f"file://{tmp_path}") as db:
        db.execute("USE lake; INSERT INTO own VALUES ('mine')")
        before = manifests()
        db.execute("CALL tarn_optimize('own')")
    assert (manifests(), values_in(tmp_path / "main" / "own")) == (before, {"mine"})
