"""`lake.spark()`, `--engine spark` and Spark's DataFrames, on a cluster with two executor processes."""

import ctypes
import json
import os
import re
import runpy
import struct
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import tarn
from harness import spark
from harness.catalogs import EVERYTHING, call
from harness.server import serve

MASTER = "local-cluster[2,1,1024]"
EXAMPLES = Path(__file__).parents[2] / "examples"
on_request = pytest.mark.skipif(not EVERYTHING, reason="Spark takes seconds for each commit")
both_formats = pytest.mark.parametrize("table_format", ["iceberg", "delta"])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name, value in spark.environment().items():
            monkeypatch.setenv(name, value)
        monkeypatch.syspath_prepend(spark.FOLDER / "python")
        with tarn.connect(folder / "lake") as lake:
            context = lake.spark(MASTER, spark.settings(folder)).sparkContext
        jvm = context._gateway.proc
        try:
            yield context
            context.stop()
        finally:
            jvm.stdin.close()  # which ends it
            jvm.wait()


def tasks_by_executor(context):
    executors = context._jsc.sc().statusStore().executorList(True)
    every = (executors.apply(i) for i in range(executors.size()))
    return {executor.id(): executor.totalTasks() for executor in every if executor.id() != "driver"}


def contents(lake, table):
    facts = lake.describe(table)
    return facts["format"], facts["columns"], facts["partition_by"], lake.sql(f"FROM {table} ORDER BY ALL").fetchall()


def load_both_ways(lake, folder, texts, **options):
    """Returns Spark's report, having checked that it and the table are those of the default engine."""
    files = [folder / f"{uuid.uuid4().hex}.csv" for _ in texts]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text)
    ours, sparks = lake.load("s.ours", files, **options), lake.load("s.sparks", files, engine="spark", **options)
    assert vars(sparks) | {"table": ours.table, "version": ours.version} == vars(ours)
    assert contents(lake, "s.sparks") == contents(lake, "s.ours")
    assert sparks.version == lake.describe("s.sparks")["version"]
    assert not list(Path(lake.describe("s.sparks")["location"].removeprefix("file:")).glob("tarn_load_*"))
    return sparks


FIRST = """id;city;Amount `due`;placed;seen
1;Oslo;1.234,50;31.01.2024;2024-01-31 09:30:00.25
2;O'Hare \\n;5,00;01.02.1500;
3;Bergen;;02.02.2024;2024-02-02 00:00:00
3;Bergen;;02.02.2024;2024-02-02 00:00:00
4;Oslo;7,10;03.02.2024;
5;Bergen;1,00;03.02.2024;
"""


@both_formats
def test_a_load_gives_the_default_engines_table_and_report(cluster, lake, tmp_path, table_format):
    before = tasks_by_executor(cluster)
    created = load_both_ways(lake, tmp_path, [FIRST], key="id", format=table_format, partition_by="city")
    assert (created.created, created.inserted) == (True, 5)

    # A new column, a file without it, a key in two files, and a stored row that goes while another is out of reach.
    second = "id,city,code\n1,Oslo,007\n3,Bergen,\n6,Oslo,008\n", "id,city\n2,Oslo\n6,Tromsø\n"
    options = {"key": "id", "delete_missing": True, "where": "\"city\" IN ('Oslo', 'O''Hare \\n')"}
    merged = load_both_ways(lake, tmp_path, second, **options)
    assert (merged.inserted, merged.updated, merged.deleted, merged.unchanged) == (1, 2, 1, 1)
    assert "Spark" in lake.history("s.sparks")[0]["engine"].title()
    assert not load_both_ways(lake, tmp_path, second, key="id").committed

    after = tasks_by_executor(cluster)
    assert [count > before.get(executor, 0) for executor, count in after.items()] == [True, True]


@on_request
@both_formats
def test_the_other_kinds_of_load(cluster, lake, tmp_path, table_format):
    load_both_ways(lake, tmp_path, ["id,day,n\n1,1,1\n2,1,2\n3,2,3\n"], format=table_format)
    load_both_ways(lake, tmp_path, ["id,day\n4,2\n"])
    assert load_both_ways(lake, tmp_path, ["id,day,n\n1,7,0\n2,7,5\n4,7,0\n"], key="id", latest_by="n").updated == 2
    assert load_both_ways(lake, tmp_path, ["id,day\n9,7\n"], overwrite=True, where="day = 7").deleted == 2
    assert load_both_ways(lake, tmp_path, ["n,id\n8,8\n"], overwrite=True).deleted == 3


@on_request
def test_where_is_in_utc_and_zero_keeps_its_sign(cluster, lake, tmp_path):
    """Run it with TZ set to another zone than UTC: Spark takes its default from there."""
    first = "id,ts,v\n1,2024-01-01 01:00,0\n2,2024-01-02 02:00,0\n3,2024-01-01 02:00,0\n"
    load_both_ways(lake, tmp_path, [first], format="iceberg", types={"ts": "TIMESTAMPTZ", "v": "DOUBLE"})
    options = {"key": "id", "delete_missing": True, "where": "ts >= '2024-01-01' AND ts < '2024-01-02'"}
    report = load_both_ways(lake, tmp_path, ["id,v\n1,-0.0\n"], **options)
    assert (report.updated, report.deleted) == (1, 1)
    assert lake.sql("SELECT id, v::VARCHAR FROM s.sparks ORDER BY id").fetchall() == [(1, "-0.0"), (2, "0.0")]


def test_bad_input_is_refused_before_spark_writes(cluster, lake, tmp_path):
    lake.sql("CREATE TABLE t (id INT, n INT)")
    for text, message in ("id,n,new\n1,19.99,x\n", "line 2"), ("id,n\n1,1\n1,2\n", "lines 2 and 3 differ"):
        (tmp_path / "bad.csv").write_text(text)
        with pytest.raises(tarn.InvalidError, match=message):
            lake.load("t", tmp_path / "bad.csv", key="id", engine="spark")
    (tmp_path / "good.csv").write_text("id\n1\n")
    for table, options, message in [
        ("new", {"properties": {"delta.feature.catalogManaged": "supported"}}, "catalog-managed"),
        (tmp_path / "new", {"format": "iceberg"}, "by location"),
        ('"a.b"', {}, "no dot"),
    ]:
        with pytest.raises(tarn.UnsupportedError, match=message):
            lake.load(table, tmp_path / "good.csv", engine="spark", **options)
    assert (lake.sql("SHOW TABLES").fetchall(), len(lake.history("t"))) == ([("t",)], 1)


def test_a_session_reads_both_formats_and_its_frames_are_written(cluster, lake, cli):
    lake.sql("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b WITH (format = 'iceberg') AS SELECT 2 AS id, 0.5 AS x")
    session = lake.spark()
    frame = session.table("main.a").unionByName(session.table("main.b").select("id"))
    merged = lake.merge("b", frame.selectExpr("id AS ID", "'new' AS note"), key="id")
    assert (merged.inserted, merged.updated, merged.added_columns) == (1, 1, ("note",))
    assert sorted(map(tuple, session.table("lake.main.b").select("id", "note").collect())) == [(1, "new"), (2, "new")]
    assert lake.write("s.c", session.range(3), format="iceberg").inserted == 3
    assert lake.sql("SELECT sum(id) FROM s.c").fetchall() == [(3,)]

    with pytest.raises(tarn.InvalidError, match=r'into column "x".*\nhint: Cast it to DECIMAL\(2,1\)'):
        lake.write("b", session.sql("SELECT 0.55 AS x"))
    with pytest.raises(tarn.InvalidError, match="in several rows"):
        lake.merge("b", session.range(2).selectExpr("7 AS id"), key="id")
    with pytest.raises(tarn.InvalidError, match="cannot change master"):
        lake.spark("local[1]")

    assert "spark-" in cli("principal", "list").stdout
    lake.close()
    assert "spark-" not in cli("principal", "list").stdout + cli("role", "list").stdout


IN_MOVED_TO, IN_CREATE = 0x80, 0x100


@contextmanager
def arrivals(folder):
    """Yields a dict that ends up with inotify's event for each name that appeared in the folder."""
    libc, events = ctypes.CDLL(None), {}
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as watcher:
        assert libc.inotify_add_watch(watcher.fileno(), bytes(folder), IN_MOVED_TO | IN_CREATE) > 0
        yield events
        data = watcher.read(1 << 22)
    while data:
        _, event, _, size = struct.unpack_from("iIII", data)
        events[data[16 : 16 + size].rstrip(b"\0").decode()] = event
        data = data[16 + size :]


@pytest.mark.parametrize(
    ("in_folder_catalog", "table_format", "spark_name", "log"),
    [(False, "delta", "s.t", "_delta_log"), (True, "iceberg", "lake.s.t", "metadata")],
)
def test_spark_and_tarn_append_at_once(cluster, tmp_path, in_folder_catalog, table_format, spark_name, log):
    """A race seldom hits the moment between a check and a rename, so this also watches that no commit is a rename."""
    lake, done = tarn.connect(tmp_path.as_uri() if in_folder_catalog else tmp_path), threading.Event()
    retries = {"commit.retry.num-retries": 100, "commit.retry.max-wait-ms": 200}
    lake.write("s.t", lake.sql("SELECT 0::BIGINT AS id"), format=table_format, properties=retries)
    session, folder = lake.spark(), Path(lake.describe("s.t")["location"].removeprefix("file:"), log)

    def keep_appending():
        count = 0
        while not done.wait(0.5):
            count += lake.write("s.t", lake.sql("SELECT 0 AS id")).inserted
        return count

    with lake:
        with arrivals(folder) as events, ThreadPoolExecutor(1) as pool:
            appending = pool.submit(keep_appending)
            try:
                session.sql(f"INSERT INTO {spark_name} VALUES (1)")
                lake.write("s.t", session.range(2, 3))
            finally:
                done.set()
        counts = lake.sql("SELECT id, count(*) FROM s.t GROUP BY id ORDER BY id").fetchall()
    assert counts == [(0, 1 + appending.result()), (1, 1), (2, 1)]
    commits = [event for name, event in events.items() if re.fullmatch(r"(\d+|v\d+\.metadata)\.json", name)]
    assert commits == [IN_CREATE] * (appending.result() + 2)


def test_the_example_of_spark_and_pyiceberg_on_tarn_serve(cluster, tmp_path, monkeypatch, capsys):
    with serve(tmp_path) as server:
        monkeypatch.setattr(sys, "argv", ["clients.py", server.url])
        monkeypatch.setenv("TARN_CREDENTIAL", server.credential)
        runpy.run_path(str(EXAMPLES / "serve/clients.py"), run_name="__main__")
    assert capsys.readouterr().out.splitlines() == [
        "Spark: [('bell', 12), ('pump', 3)]",
        "PyIceberg: [('bell', 11), ('pump', 3)]",
        "Tarn: [('bell', 11), ('pump', 3)]",
    ]


@on_request
@both_formats
def test_a_folder_catalog(cluster, tmp_path, table_format):
    with tarn.connect((tmp_path / "folder").as_uri()) as lake:
        load_both_ways(lake, tmp_path, ["id,n\n1,1\n"], format=table_format)
        lake.sql("INSERT INTO s.ours VALUES (2, 2); INSERT INTO s.sparks VALUES (2, 2)")
        assert load_both_ways(lake, tmp_path, ["id,n\n2,3\n"], key="id").updated == 1
        assert lake.spark().table("s.sparks").count() == 2


@on_request
@both_formats
def test_unity_catalogs_tables(cluster, unity, tmp_path, table_format):
    catalog = call(unity, "POST", "/api/2.1/unity-catalog/catalogs", {"name": f"spark_{table_format}"})["name"]
    with tarn.connect(f"unity+{unity.url}?catalog={catalog}") as lake:
        load_both_ways(lake, tmp_path, ["id,n\n1,1\n"], format=table_format)
        assert load_both_ways(lake, tmp_path, ["id,n\n1,2\n2,2\n"], key="id").updated == 1


@on_request
def test_the_command_starts_its_own_cluster(cli, lake, tmp_path):
    settings = {"spark.master": MASTER, **spark.settings(tmp_path)}
    flags = [f"--spark={key}={value}" for key, value in settings.items()]
    variables = os.environ | spark.environment()
    variables["PYTHONPATH"] = f"{variables.get('PYTHONPATH', '')}:{spark.FOLDER / 'python'}"
    command = "load", "t", "-", "--engine", "spark", "--format", "iceberg", "--output", "json", *flags
    done = cli(*command, input="id\n1\n2\n", env=variables)
    assert (json.loads(done.stdout)[0]["inserted"], lake.sql("SELECT sum(id) FROM t").fetchall()) == (2, [(3,)])


def test_the_packages_are_those_that_are_tested(cli):
    packages = re.search(r"^spark.jars.packages (.*)", cli("spark-conf").stdout, re.MULTILINE)[1]
    spark.environment()
    for package in packages.split(","):
        assert (spark.FOLDER / "jars/{}.{}-{}.jar".format(*package.split(":"))).exists()
