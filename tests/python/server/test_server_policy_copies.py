"""Which data files the server copies for a caller under a policy."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import tarn
from harness.catalogs import attach
from harness.server import TARN, path_of, serve

LAYOUTS = {
    "delta": "format = 'delta'",
    "vectors": "format = 'delta', 'delta.enableDeletionVectors' = 'true'",
    "iceberg": "format = 'iceberg', 'write.delete.mode' = 'merge-on-read'",
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server")) as server, tarn.connect(str(server.lake)) as lake:
        root = server.root()
        lake.sql("CREATE SCHEMA s")
        ana = root.new_principal("ana")
        root.grant("ana", "TABLE_READ_DATA", "s", "namespace")
        yield server, lake, ana


class Table:
    """Three files, with the ids 0-9, 10-19 and 20-29. Ana sees the first five of each, and no secret."""

    def __init__(self, served, name, layout="delta"):
        self.server, self.lake, self.ana = served
        self.name = f"s.{name}"
        self.lake.sql(f"CREATE TABLE {self.name} (id INT, secret INT, p INT) WITH ({LAYOUTS[layout]})")
        for first in (0, 10, 20):
            self.change(f"INSERT INTO {{}} SELECT range, range, 0 FROM range({first}, {first + 10})")
        for policy in (["filter", self.name, "ana", "id % 10 < 5"], ["mask", self.name, "secret", "ana", "-1"]):
            subprocess.run([*TARN, "policy", *policy, "--catalog", self.server.lake], check=True, capture_output=True)

    def change(self, statement):
        self.lake.sql(statement.format(self.name))

    def plan(self, *comparison):
        request = {"filter": dict(zip(["term", "type", "value"], comparison, strict=True))} if comparison else {}
        tasks = self.ana.call("POST", f"{path_of(self.name)}/plan", request)["file-scan-tasks"]
        return {Path(task["data-file"]["file-path"]) for task in tasks}

    def copies(self):
        return set(Path(self.lake.describe(self.name)["location"], "_tarn_copies").rglob("*.parquet"))

    def check_rows(self, condition="true"):
        visible = f"(SELECT id, -1 AS secret, p FROM {self.name} WHERE id % 10 < 5)"
        with attach(f"iceberg+{self.server.url}/api/catalog", token=self.ana.token) as reader:
            seen = reader.execute(f"FROM lake.{self.name} WHERE {condition} ORDER BY ALL").fetchall()
        assert seen == self.lake.sql(f"FROM {visible} WHERE {condition} ORDER BY ALL").fetchall()


def ids_in(files):
    return sorted(id for file in files for id in pq.read_table(file)["id"].to_pylist())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_commit_costs_a_copy_of_what_it_changed(served, layout):
    table = Table(served, layout, layout)
    first = table.plan()
    table.change("INSERT INTO {} VALUES (30, 30, 0)")
    second = table.plan()
    assert (first < second, ids_in(second - first)) == (True, [30])
    for gone, left in [(11, [10, 12, 13, 14]), (12, [10, 13, 14])]:
        before = table.plan()
        table.change(f"DELETE FROM {{}} WHERE id = {gone}")
        after = table.plan()
        assert (len(before - after), ids_in(after - before)) == (1, left)
        table.check_rows()
    table.change("CALL tarn_restore('{}', version := 3)")
    assert table.plan() == first
    table.change("ALTER TABLE {} ALTER p TYPE BIGINT" if layout == "iceberg" else "ALTER TABLE {} ADD COLUMN q INT")
    assert not table.plan() & first


def test_a_scan_costs_a_copy_of_the_files_that_it_needs(served):
    table = Table(served, "pruned")
    assert ids_in(table.plan("id", "eq", 12)) == ids_in(table.copies()) == [10, 11, 12, 13, 14]
    assert len(table.plan()) == len(table.copies()) == 3
    assert ids_in(table.plan("id", "gt", 20)) == [20, 21, 22, 23, 24]


def test_neither_plans_nor_copies_tell_of_hidden_values(served):
    table = Table(served, "probed")
    assert table.plan("id", "gt", 27) == table.plan("secret", "eq", 12) == table.copies() == set()
    assert len(table.plan("secret", "eq", -1)) == 3
    assert table.plan("id", "gt", 27) == table.plan("secret", "eq", 12) == set()
    table.check_rows("secret = -1 AND id > 12")


def test_many_small_files_share_copies(served):
    table = Table(served, "many", "iceberg")
    table.change("ALTER TABLE {} SET PARTITIONED BY (p)")
    table.change("INSERT INTO {} SELECT range * 10, 0, range FROM range(3, 73)")
    assert len(table.plan()) == 37
    table.change("DELETE FROM {} WHERE p = 40")
    for condition in ("p = 39", "p = 41", "p = 40", "id IS NOT NULL"):
        table.check_rows(condition)
    assert len(table.copies()) == 38


def test_callers_who_come_at_once_share_the_work(served):
    table = Table(served, "crowded")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: table.plan(), range(4))) == [table.copies()] * 4
