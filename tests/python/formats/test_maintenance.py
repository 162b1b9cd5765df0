"""Maintenance against files that were aged, damaged or planted behind Tarn's back."""

import os
import threading
import time
from pathlib import Path

import duckdb
import pytest

import tarn


@pytest.fixture
def db(lake, variant):
    db = lake.duckdb
    db.execute(f"CREATE SCHEMA s; CREATE TABLE s.t (id BIGINT) WITH ({variant.with_})")
    db.execute("INSERT INTO s.t FROM range(1000); INSERT INTO s.t FROM range(1000, 2000)")
    return db


def column(db, sql):
    return [row[0] for row in db.execute(sql).fetchall()]


def data_files(db):
    return [Path(path) for path in column(db, "SELECT path FROM tarn_files('s.t')")]


def age(folder, days):
    then = time.time() - days * 86400
    for path in folder.rglob("*"):
        os.utime(path, (then, then), follow_symlinks=False)


def plant(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("not the table's")
    return path


def test_a_files_age_runs_from_its_removal(db):
    old = data_files(db)
    db.execute("CALL tarn_optimize('s.t')")
    for path in old:
        os.utime(path, (0, 0))
    assert column(db, "FROM tarn_vacuum('s.t')") == []
    assert column(db, "SELECT count(*) FROM s.t AT (VERSION => 2)") == [2000]


def test_vacuum_takes_only_old_orphans_of_its_own_table(db, tmp_path):
    db.execute("DELETE FROM s.t WHERE id = 7")
    folder = data_files(db)[0].parent
    outside = plant(tmp_path / "outside" / "part-1.parquet")
    (folder / "link").symlink_to(outside.parent)
    orphan = plant(folder / "part-old.parquet")
    nested = [plant(folder / "inner" / name) for name in ("_delta_log/00000000000000000000.json", "part-2.parquet")]
    age(tmp_path, days=90)
    young = plant(folder / "part-young.parquet")

    assert column(db, "FROM tarn_vacuum('s.t')") == [str(orphan)]
    db.execute("CALL tarn_vacuum('s.t', 0, force := true)")
    assert all(path.exists() for path in [outside, young, *nested])
    assert not orphan.exists()
    assert column(db, "SELECT rows FROM tarn_check('s.t', deep := true)") == [1999]


def test_vacuum_keeps_live_files_however_the_folder_is_spelt(lake, variant, tmp_path, monkeypatch):
    db = lake.duckdb
    db.execute(f"ATTACH 'tarn:file://{tmp_path}/folder' AS folder; CREATE SCHEMA folder.s")
    db.execute(
        f"CREATE TABLE folder.s.t WITH ({variant.with_}) AS FROM range(9); DELETE FROM folder.s.t WHERE range = 7"
    )
    monkeypatch.chdir(tmp_path / "folder" / "s")
    Path("../link").symlink_to("s/t")
    age(Path("t"), days=90)
    for spelling in ("../link", "./t", "t/"):
        db.execute(f"CALL tarn_vacuum('{spelling}', 0, force := true)")
        assert column(db, "SELECT rows FROM tarn_check('folder.s.t', deep := true)") == [8]


def test_check_names_the_damaged_file(db):
    path = data_files(db)[0]
    whole = path.read_bytes()
    for content, message in [
        (whole[:4] + bytes(64) + whole[68:], "1 damaged file"),
        (whole[:-4] + bytes(4), "does not end as a Parquet file"),
        (whole[:-1], "bytes, and the table's metadata says"),
        (None, "it is missing"),
    ]:
        path.unlink()
        if content:
            path.write_bytes(content)
        with pytest.raises(duckdb.Error, match=message) as failure:
            db.execute("CALL tarn_check('s.t', deep := true)")
        assert path.name in str(failure.value)


def test_rows_deleted_during_compaction_stay_deleted(db):
    failures = []

    def compact():
        try:
            cursor = db.cursor()
            for _ in range(5):
                cursor.execute("CALL tarn_optimize('lake.s.t', sort_by := 'id')")
        except duckdb.Error as error:
            failures.append(error)

    thread = threading.Thread(target=compact)
    thread.start()
    deleted = 0
    while deleted < 5:
        try:
            db.execute(f"DELETE FROM s.t WHERE id = {deleted}")
            deleted += 1
        except duckdb.TransactionException as error:
            assert "conflict" in str(error)  # noqa: PT017
    thread.join()
    assert failures == []
    assert db.execute("SELECT min(id), count(*) FROM s.t").fetchall() == [(5, 1995)]


def test_a_restore_mends_a_table_whose_last_commit_lost_its_files(lake, variant, tmp_path):
    lake.sql(f"CREATE TABLE t WITH ({variant.with_}) AS SELECT 1 n")
    [(version,)] = lake.sql("SELECT version FROM tarn_last_commit()").fetchall()
    before = set(tmp_path.rglob("*"))
    lake.sql("INSERT INTO t VALUES (2)")
    for path in set(tmp_path.rglob("*")) - before:
        if path.suffix in (".parquet", ".avro"):
            path.unlink()
    with tarn.connect(lake.uri) as later:
        later.restore("t", version)
        later.sql("INSERT INTO t VALUES (3)")
        assert later.sql("FROM t ORDER BY n").fetchall() == [(1,), (3,)]
        later.check("t", deep=True)
