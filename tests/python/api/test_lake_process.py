"""The Python package under threads, signals, fork and exit."""

import os
import re
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import duckdb
import pyarrow as pa
import pytest

import tarn
from tarn._waiting import cancellable


def script(code):
    return [sys.executable, "-P", "-c", "import os, sys, tarn\nlake = tarn.connect()\n" + textwrap.dedent(code)]


def test_threads_that_share_a_lake_lose_no_update(lake):
    lake.sql("CREATE TABLE counter AS SELECT 0 AS n; CREATE TABLE keyed (id BIGINT)")

    def work(number):
        lake.sql("UPDATE counter SET n = n + 1")
        lake.merge("keyed", pa.table({"id": [number // 4]}).to_reader(), "id")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(12)))
    assert lake.sql("FROM counter").fetchall() == [(12,)]
    assert lake.sql("FROM keyed ORDER BY id").fetchall() == [(0,), (1,), (2,)]


def test_a_transaction_holds_only_its_own_threads_writes(lake):
    lake.sql("CREATE TABLE t (n INT)")

    def roll_back():
        with lake.transaction(), ThreadPoolExecutor(1) as pool:
            lake.sql("INSERT INTO t VALUES (1)")
            pool.submit(lake.sql, "INSERT INTO t VALUES (2)").result()
            raise KeyError

    with pytest.raises(KeyError):
        roll_back()
    assert lake.sql("FROM t").fetchall() == [(2,)]


def test_a_cursor_has_the_lake_and_its_parents_settings_but_its_own_transaction(lake):
    lake.duckdb.cursor().duplicate().execute("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS n").fetchall()
    lake.sql("USE lake.s; SET TimeZone = 'Asia/Tokyo'; SET VARIABLE v = 7; BEGIN; INSERT INTO t VALUES (2)")
    unread = lake.duckdb.execute("FROM t ORDER BY n")
    with lake.duckdb.cursor() as cursor:
        query = "SELECT n, hour(TIMESTAMPTZ '2026-01-01 00:00Z'), getvariable('v') FROM t"
        assert cursor.execute(query).fetchall() == [(1, 9, 7)]
    assert unread.fetchall() == [(1,), (2,)]


ENDLESS = "SELECT range AS n FROM range(1e18::BIGINT) WHERE started(range) AND hash(range) = 1"
BUSY = {
    "statement": lambda lake: lake.sql(f"INSERT INTO t {ENDLESS}"),
    "load": lambda lake: lake.write("t", lake.sql(ENDLESS)),
    "relation": lambda lake: lake.sql(ENDLESS).fetchall(),
    "cursor": lambda lake: lake.duckdb.cursor().execute(f"INSERT INTO t {ENDLESS}").fetchall(),
}


@pytest.mark.parametrize("call", BUSY)
def test_close_stops_another_threads_call_which_commits_nothing(lake, tmp_path, call):
    lake.sql("CREATE TABLE t AS SELECT 1::BIGINT AS n")
    started = threading.Event()
    lake.duckdb.create_function("started", lambda _: not started.set(), ["BIGINT"], "BOOLEAN", side_effects=True)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lake.sql, "BEGIN; INSERT INTO t VALUES (2)").result()
        running = pool.submit(BUSY[call], lake)
        started.wait()
        lake.close()
        assert len(list(tmp_path.rglob("*.parquet"))) == 1
        assert isinstance(running.exception(), duckdb.InterruptException)
    with tarn.connect(lake.uri) as again:
        assert again.sql("FROM t").fetchall() == [(1,)]


def test_a_signals_handler_can_close_the_lake_during_a_call(tmp_path):
    code = """
        import signal
        signal.signal(signal.SIGALRM, lambda *_: lake.close())
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            lake.sql("CREATE TABLE t AS FROM range(1e18::BIGINT) WHERE hash(range) = 1")
        except (tarn.CancelledError, tarn.InvalidError):
            print(tarn.connect().sql("SHOW TABLES").fetchall())
    """
    done = subprocess.run(script(code), cwd=tmp_path, capture_output=True, text=True, timeout=120, check=True)
    assert done.stdout == "[]\n"


def test_ctrl_c_says_when_it_came_too_late():
    cancelled = threading.Event()

    def work():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        cancelled.wait()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt, match="what it committed stands"):
            cancellable(work, cancelled.set, lambda: 0)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_python_runs_while_a_load_waits(lake, tmp_path):
    os.mkfifo(pipe := tmp_path / "rows.csv")
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(lake.load, "t", pipe)
        pipe.write_text("n\n1\n")
        assert loading.result().inserted == 1


@pytest.mark.parametrize("call", ["lake.write('t', lake.sql(endless))", "lake.sql(f'INSERT INTO t {endless}')"])
def test_ctrl_c_stops_a_write_and_the_lake_goes_on(lake, tmp_path, call):
    lake.sql("CREATE TABLE t AS SELECT 1::BIGINT AS n")
    code = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        endless = "SELECT range AS n FROM range(1e18::BIGINT) WHERE hash(range) = 1"
        threading.Timer(0.3, print, ["running"], dict(flush=True)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(lake.write("t", lake.sql("SELECT 2 AS n")).version)
    """
    with subprocess.Popen(script(code), cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert (process.stdout.read(), process.wait()) == ("1\n", 0)
        finally:
            process.kill()
    assert lake.sql("FROM t ORDER BY n").fetchall() == [(1,), (2,)]


def test_a_person_sees_progress_until_the_work_ends(lake, monkeypatch):
    shown, has_drawn = [], threading.Event()

    def batches():
        has_drawn.wait()
        yield pa.record_batch({"n": [1]})

    def write(text):
        shown.append(text)
        has_drawn.set()

    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=write, flush=lambda: None))
    assert lake.write("t", pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), batches())).inserted == 1
    assert re.fullmatch(r"(\r[\d.]+ s[ \d%]*)+\r +\r", "".join(shown))


def test_a_forked_child_is_refused_at_once_and_can_connect_again(tmp_path):
    code = """
        lake.write("t", lake.sql("FROM range(3)"))
        lake.sql("FROM t").fetchall()
        if os.fork() == 0:
            try:
                lake.sql("FROM t")
            except tarn.InvalidError as error:
                print(error.message)
            lake.close()
            lake = tarn.connect()
            lake.sql("DELETE FROM t WHERE range = 0")
            sys.exit(0)
        print(os.wait()[1], lake.sql("SELECT count(*) FROM t").fetchall())
    """
    done = subprocess.run(script(code), cwd=tmp_path, capture_output=True, text=True, timeout=120, check=True)
    assert done.stdout == "cannot use a lake that was opened before a fork\n0 [(2,)]\n"


def test_exit_without_closing_is_clean_and_commits_nothing_more(lake, tmp_path):
    code = """
        lake.write("t", lake.sql("SELECT 1 AS n"))
        lake.sql("BEGIN; INSERT INTO t VALUES (2)")
        unread = lake.duckdb.execute("FROM t, range(1000000)")
    """
    done = subprocess.run(script(code), cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert lake.sql("FROM t").fetchall() == [(1,)]
