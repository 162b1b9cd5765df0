"""Row groups are bounded in bytes, so a table of long texts needs no more memory than any other."""

import pyarrow.parquet as pq
import pytest

import tarn

ROW_GROUP_BYTES = 32 << 20
TEXT_BYTES = 50_000


def text_sql(seed):
    return f"repeat(md5(({seed})::VARCHAR), {TEXT_BYTES} // 32)"


def largest_row_group(lake):
    """In bytes of the column doc, as they are before encoding."""
    files = [pq.ParquetFile(path) for (path,) in lake.sql("SELECT path FROM tarn_files('t')").fetchall()]
    return max(file.read_row_group(i, ["doc"]).nbytes for file in files for i in range(file.num_row_groups))


def test_a_table_of_long_texts_larger_than_memory_is_loaded_scanned_and_merged(tmp_path):
    rows = 7000
    with (tmp_path / "all.csv").open("w") as all_rows, (tmp_path / "some.csv").open("w") as some_rows:
        all_rows.write("id,doc\n")
        all_rows.writelines(f"{i},{f'a{i:09}' * (TEXT_BYTES // 10)}\n" for i in range(rows))
        some_rows.write("id,doc\n")
        some_rows.writelines(f"{i},{f'b{i:09}' * (TEXT_BYTES // 10)}\n" for i in range(0, rows + 1, 100))
    with tarn.connect(str(tmp_path / "lake"), memory_limit="300MB", threads=1) as lake:
        lake.load("t", tmp_path / "all.csv")
        lake.load("t", tmp_path / "some.csv", key="id")
        totals = "SELECT count(*), count(*) FILTER (doc LIKE 'b%'), min(strlen(doc)) FROM t"
        assert lake.sql(totals).fetchall() == [(rows + 1, 71, TEXT_BYTES)]
        assert largest_row_group(lake) < 1.1 * ROW_GROUP_BYTES


@pytest.mark.parametrize(("updates", "rows_each"), [(1, 1000), (3, 600)])
def test_updates_in_place_do_not_grow_a_row_group_without_bound(lake, updates, rows_each):
    lake.sql("CREATE TABLE t AS SELECT i AS id, md5(i::VARCHAR) AS ballast, '' AS doc FROM range(150000) t(i)")
    for n in range(updates):
        lake.sql(f"UPDATE t SET doc = {text_sql('id')} WHERE id // {rows_each} = {n}")
    assert lake.sql("SELECT count(*), count(*) FILTER (doc <> '') FROM t").fetchall() == [(150000, updates * rows_each)]
    assert largest_row_group(lake) < 1.1 * ROW_GROUP_BYTES
