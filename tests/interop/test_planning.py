"""Scan planning against Iceberg's reference server, and policies on MinIO, which holds callers to their keys."""

import subprocess
import uuid

import pyarrow as pa
import pytest
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.manifest import DataFileContent

import tarn
from harness import iceberg, web
from harness.catalogs import EVERYTHING, attach
from harness.clouds import reach
from harness.planning import demand_planning
from harness.server import TARN, path_of, serve

ON_REQUEST = pytest.mark.skipif(not EVERYTHING, reason="a longer check")
VENDED = {"X-Iceberg-Access-Delegation": "vended-credentials"}
COLUMNS = """range AS id, 'n' || range // 10 AS name, DATE '2024-01-01' + (range // 10)::INT AS day,
    TIMESTAMPTZ '2024-01-01 00:00:00+00' + INTERVAL (range) DAY AS seen, (range / 4)::DECIMAL(9, 2) AS price,
    CASE WHEN range = 1 THEN 'NaN' ELSE range::VARCHAR END::DOUBLE AS score, {'n': nullif(range, 3)} AS inner"""
CONDITIONS = [
    "true",
    "id IN (4, 25) OR name = 'n1'",
    "day > DATE '2024-01-02' AND name <> 'n0'",
    "seen < TIMESTAMPTZ '2024-01-05 00:00:00.5+00'",
    "price >= 6.25",
    "score > 100",
    '"inner".n IS NULL',
    "day < DATE 'infinity'",
    "id IN (SELECT 12)",
]


@ON_REQUEST
@pytest.mark.parametrize("version", [2, 3])
def test_reads_what_the_reference_server_plans(iceberg_rest, version):
    name = f"plan_{uuid.uuid4().hex}"
    with web.Proxy(iceberg_rest.port) as proxy, attach(f"iceberg+{iceberg_rest.url}") as direct:
        direct.execute(
            f"CREATE SCHEMA lake.{name}; USE lake.{name}; CREATE TABLE t PARTITIONED BY (name, day(day), bucket(2, id))"
            f" WITH ('format-version' = '{version}', 'write.delete.mode' = 'merge-on-read')"
            f" AS SELECT {COLUMNS} FROM range(30); DELETE FROM t WHERE id % 7 = 0; ALTER TABLE t RENAME price TO cost;"
            "INSERT INTO t (id) VALUES (30); ALTER TABLE t RENAME cost TO price"
        )
        if version == 2:
            table = RestCatalog("other", uri=iceberg_rest.url).load_table(f"{name}.t")
            with table.update_spec() as spec:
                for field in table.spec().fields:
                    spec.remove_field(field.name)
            keys = pa.table({"id": [5, 16]})
            deletes = iceberg.parquet_file(table, keys, content=DataFileContent.EQUALITY_DELETES)
            iceberg.commit_files(table, deletes, codec="deflate")  # this server has no zstd
        proxy.rule = demand_planning
        planned = attach(f"iceberg+{proxy.url}").execute(f"USE lake.{name}")
        sources = [f"t WHERE {condition}" for condition in CONDITIONS] + ["t AT (VERSION => 3) WHERE cost < 2"]
        for source in sources:
            query = f"SELECT COLUMNS(*)::VARCHAR FROM {source} ORDER BY ALL"
            assert planned.execute(query).fetchall() == direct.execute(query).fetchall() != [], source
        assert planned.execute("SELECT count(*) FROM t").fetchall() == [(24 if version == 2 else 26,)]
        assert any(b'"term":"price"' in request.body for request in proxy.requests)
        direct.execute(f"DROP TABLE t; USE memory; DROP SCHEMA lake.{name}")


def test_a_caller_under_a_policy_gets_keys_for_its_copy_alone(s3, tmp_path):
    arguments = ["--warehouse", f"{s3.url}/wh", "--aws-role", "arn:aws:iam::123456789012:role/lake"]
    with serve(tmp_path, *arguments, environment=s3.environment) as server:
        root = server.root()
        callers = {name: root.new_principal(name) for name in ("odd", "even")}
        local = tarn.connect(str(server.lake), warehouse=f"{s3.url}/wh", **s3.options).duckdb
        for format in ("delta", "iceberg"):
            local.execute(f"CREATE TABLE {format} WITH (format = '{format}') AS SELECT range AS id FROM range(4)")
            for rest, name in enumerate(["even", "odd"]):
                root.grant(name, "TABLE_WRITE_DATA")
                flags = [f"--option={key}={value}" for key, value in s3.options.items()]
                subprocess.run(
                    [*TARN, "policy", "filter", format, name, f"id % 2 = {rest}", *flags], cwd=tmp_path, check=True
                )

            odd, path = callers["odd"], path_of(f"main.{format}")
            assert odd.pyiceberg().load_table(f"main.{format}").scan().to_arrow()["id"].to_pylist() == [1, 3]
            with attach(f"iceberg+{server.url}/api/catalog", token=odd.token) as connection:
                assert connection.execute(f"FROM lake.main.{format}").fetchall() == [(1,), (3,)]
            with tarn.connect(f"iceberg+{server.url}/api/catalog", token=odd.token) as lake:
                assert lake.scan(f"main.{format}").collect()["id"].to_list() == [1, 3]
            [(location,)] = local.execute(
                f"SELECT description::JSON ->> 'location' FROM tarn_describe('{format}')"
            ).fetchall()
            others = callers["even"].call("GET", path)["metadata"]["location"]
            for method, tail in (("GET", ""), ("GET", "/credentials"), ("POST", "/plan")):
                [keys] = odd.call(method, path + tail, headers=VENDED)["storage-credentials"]
                assert reach(s3, keys["config"], keys["prefix"]) == ["get", "list"]
                assert reach(s3, keys["config"], location) == reach(s3, keys["config"], others) == []

        # Tarn reads a plan's files with the plan's keys, when the table comes with none.
        def without_keys(request, forward):
            if request.method == "GET":
                del request.headers["X-Iceberg-Access-Delegation"]
            return forward(request)

        with web.Proxy(int(server.url.rpartition(":")[2])) as proxy:
            proxy.rule = without_keys
            with attach(
                f"iceberg+{proxy.url}/api/catalog", token=odd.token, aws_endpoint_url=s3.endpoint
            ) as connection:
                assert connection.execute("FROM lake.main.delta").fetchall() == [(1,), (3,)]


@ON_REQUEST
def test_spark_reads_through_the_servers_plans(spark, lake, cli, tmp_path):
    lake.duckdb.execute(
        "CREATE TABLE open PARTITIONED BY (day) WITH (format = 'iceberg', 'write.delete.mode' = 'merge-on-read')"
        f" AS SELECT {COLUMNS} FROM range(30); DELETE FROM open WHERE id = 12; CREATE TABLE guarded AS FROM open"
    )
    with serve(tmp_path) as server:
        root = server.root()
        cy = root.new_principal("cy")
        root.grant("cy", "TABLE_READ_DATA")
        cli("policy", "filter", "guarded", "cy", "id < 3")
        key = "spark.sql.catalog.planned"
        settings = {key: "org.apache.iceberg.spark.SparkCatalog", f"{key}.type": "rest", f"{key}.token": cy.token}
        settings[f"{key}.uri"] = f"{server.url}/api/catalog"
        spark.python("for key, value in settings.items(): spark.conf.set(key, value)", settings=settings)
        assert spark.sql("SELECT count(*), sum(id) FROM planned.main.guarded") == [(3, 3)]
        assert spark.sql("SELECT count(*), max(id) FROM planned.main.open WHERE day = '2024-01-02'") == [(9, 19)]
        assert "/tables/open/plan" in server.log.read_text()
