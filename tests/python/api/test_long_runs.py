"""What a process holds stays bounded, however long it runs and however many files it writes."""

import os
import resource
from pathlib import Path

import pyarrow as pa
import pytest

from harness.catalogs import EVERYTHING

FORMATS = ["delta", "iceberg"]


def held():
    """Descriptors, and resident MiB."""
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return len(os.listdir("/proc/self/fd")), pages * resource.getpagesize() >> 20


@pytest.mark.parametrize("table_format", FORMATS)
def test_many_merges_hold_no_more_descriptors_and_little_more_memory(lake, table_format):
    count = 2500 if EVERYTHING else 50
    lake.sql(f"CREATE TABLE t WITH (format = '{table_format}') AS SELECT id, 0 AS n FROM range(1000) t(id)")
    levels = []
    for _ in range(2):
        for n in range(count):
            lake.sql(f"MERGE INTO t USING (SELECT {n % 1000} AS id) USING (id) WHEN MATCHED THEN UPDATE SET n = n + 1")
        levels.append(held())
    (descriptors, mib), (later_descriptors, later_mib) = levels
    assert lake.sql("SELECT sum(n) FROM t").fetchall() == [(2 * count,)]
    assert later_descriptors <= descriptors
    assert later_mib <= mib + 100


@pytest.mark.parametrize("table_format", FORMATS)
def test_a_write_to_more_partitions_than_descriptors(cli, table_format):
    def cap():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    script = f"""
        CREATE TABLE t PARTITIONED BY (shop) WITH (format = '{table_format}')
            AS SELECT id, id % 500 AS shop FROM range(5000) t(id);
        SELECT count(DISTINCT shop) AS shops, sum(id) AS total FROM t
    """
    done = cli("sql", script, "--option", "threads=2", "--output", "csv", preexec_fn=cap)
    assert done.stdout == "shops,total\n500,12497500\n"


def test_a_small_change_opens_only_the_file_that_it_may_match(lake, variant):
    rows = "SELECT id, 'row ' || id AS name, 0 AS n FROM range({}, {}) t(id)"
    lake.sql(f"CREATE TABLE t WITH ({variant.with_}) AS {rows.format(1000, 2000)}")
    lake.sql(f"INSERT INTO t {rows.format(3000, 4000)}")
    others = [Path(file["path"]) for file in lake.files("t")]
    lake.sql(f"INSERT INTO t {rows.format(2000, 3000)}")
    for path in others:
        path.unlink()
    ids = range(2100, 2200)
    assert lake.merge("t", pa.table({"id": ids, "n": [1] * len(ids)}).to_reader(), "id").updated == len(ids)
    lake.sql(f"UPDATE t SET n = n + 1 WHERE name IN {tuple(f'row {n}' for n in ids)}")
    assert lake.sql("SELECT sum(n) FROM t WHERE id BETWEEN 2000 AND 2999").fetchall() == [(2 * len(ids),)]
