"""`tarn ddl`, on tables in the emulators. The expected text follows each service's manual; no service has run it."""

import json
import os
import re

import pytest

import tarn
from harness import web


@pytest.fixture
def ddl(bucket, cli):
    with tarn.connect(bucket.url + "/lake", **bucket.options) as lake:
        lake.sql("""
            CREATE SCHEMA shop; CREATE SCHEMA odd; CREATE VIEW shop.recent AS SELECT 1;
            CREATE TABLE shop.orders (id INT);
            CREATE TABLE shop.items (id INT) WITH (format = 'iceberg', 'format-version' = '3');
            CREATE TABLE odd."o'b`r""i" (id INT) WITH ('delta.checkpointPolicy' = 'v2')""")

    def run(*arguments, status=0):
        environment = os.environ | bucket.environment
        return cli("ddl", *arguments, "--catalog", bucket.url + "/lake", env=environment, status=status)

    return run


def on(cloud):
    return pytest.mark.parametrize("bucket", [cloud], indirect=True)


@on("gcs")
def test_bigquery(bucket, ddl):
    done = ddl("bigquery", "shop.orders", "--target", "my-project.sales", "--connection", "my-project.eu.lake")
    assert (done.stdout, done.stderr) == (
        "CREATE OR REPLACE EXTERNAL TABLE `my-project.sales.orders`\n"
        "WITH CONNECTION `my-project.eu.lake`\n"
        f"OPTIONS (format = 'DELTA_LAKE', uris = ['{bucket.url}/lake/shop/orders']);\n",
        "",
    )
    done = ddl("bigquery", "shop", "--output", "json")
    items, _ = (row["statement"] for row in json.loads(done.stdout))
    assert f"format = 'ICEBERG', uris = ['{bucket.url}/lake/shop/items/metadata/v1.metadata.json']" in items
    assert 'table "shop.items" uses "format-version 3"' in done.stderr
    assert "run this again after it changes" in done.stderr

    done = ddl("bigquery", "odd")
    assert "TABLE `odd.o'b\\`r\"i`\nWITH CONNECTION DEFAULT" in done.stdout
    assert "/odd/o\\'b`r\"i']" in done.stdout
    assert 'uses "v2Checkpoint", which BigQuery may not read' in done.stderr


@on("azure")
def test_snowflake(bucket, ddl):
    assert ddl("snowflake", "shop.orders", "--external-volume", "bikes").stdout == (
        "CREATE CATALOG INTEGRATION IF NOT EXISTS TARN_DELTA\n"
        "  CATALOG_SOURCE = OBJECT_STORE\n  TABLE_FORMAT = DELTA\n  ENABLED = TRUE;\n\n"
        'CREATE OR REPLACE ICEBERG TABLE "SHOP"."ORDERS"\n'
        "  EXTERNAL_VOLUME = 'bikes'\n  CATALOG = 'TARN_DELTA'\n  BASE_LOCATION = 'lake/shop/orders/';\n"
    )
    for volume in (bucket.url, f"azure://devstoreaccount1.blob.core.windows.net/{bucket.name}"):
        text = ddl("snowflake", "shop.items", "--volume-url", volume + "/lake/").stdout
        assert "METADATA_FILE_PATH = 'shop/items/metadata/v1.metadata.json'" in text
    assert 'TABLE "ODD"."o\'b`r""i"' in ddl("snowflake", "odd").stdout
    assert "is not below" in ddl("snowflake", "shop.items", "--volume-url", bucket.url + "/la", status=1).stderr


def test_snowflake_asks_a_rest_catalog_by_name(s3, iceberg_rest, cli):
    """The server keeps the table on its disk. A proxy puts it in a bucket."""

    def move_to_bucket(request, forward):
        answer = forward(request)
        body = re.sub(f"(file:/*)?{re.escape(str(iceberg_rest.folder))}", s3.url, answer.body.decode())
        return web.Answer(answer.status, body.encode())

    with tarn.connect(f"iceberg+{iceberg_rest.url}") as lake, web.Proxy(iceberg_rest.port) as proxy:
        lake.sql("""CREATE SCHEMA shop; CREATE SCHEMA shop.eu; CREATE TABLE shop.eu."o'r" (id INT)""")
        proxy.rule = move_to_bucket
        command = "ddl", "snowflake", "shop.eu", "--catalog", f"iceberg+{proxy.url}?warehouse=sales&token=hush"
        plain, with_volume, both_ways = (
            cli(*command, *flags, env=os.environ | s3.environment).stdout
            for flags in [(), ("--external-volume", "bikes"), ("--catalog-sync", "snow", "--target", "db.eu")]
        )
        lake.sql("""DROP TABLE shop.eu."o'r"; DROP SCHEMA shop.eu; DROP SCHEMA IF EXISTS shop""")

    name = f"TARN_127_0_0_1_{proxy.server_port}"
    assert plain == (
        f"CREATE CATALOG INTEGRATION IF NOT EXISTS {name}_SALES\n"
        "  CATALOG_SOURCE = ICEBERG_REST\n  TABLE_FORMAT = ICEBERG\n"
        f"  REST_CONFIG = (\n    CATALOG_URI = '{proxy.url}'\n    CATALOG_NAME = 'sales'\n"
        "    ACCESS_DELEGATION_MODE = VENDED_CREDENTIALS\n  )\n"
        f"  REST_AUTHENTICATION = (\n    TYPE = OAUTH\n    OAUTH_TOKEN_URI = '{proxy.url}/v1/oauth/tokens'\n"
        "    OAUTH_CLIENT_ID = '<client id>'\n    OAUTH_CLIENT_SECRET = '<client secret>'\n"
        "    OAUTH_ALLOWED_SCOPES = ('PRINCIPAL_ROLE:ALL')\n  )\n  ENABLED = TRUE;\n\n"
        'CREATE ICEBERG TABLE IF NOT EXISTS "EU"."o\'r"\n'
        f"  CATALOG = '{name}_SALES'\n  CATALOG_NAMESPACE = 'shop.eu'\n  CATALOG_TABLE_NAME = 'o\\'r'\n"
        "  AUTO_REFRESH = TRUE;\n"
    )
    assert ("EXTERNAL_VOLUME = 'bikes'" in with_volume, "VENDED" in with_volume) == (True, False)
    assert f"{name}_SNOW\n  CATALOG_SOURCE = POLARIS" in both_ways
    assert f"""ALTER SCHEMA "DB"."EU" SET CATALOG_SYNC = '{name}_SNOW';""" in both_ways


@on("s3")
def test_athena(bucket, ddl):
    done = ddl("athena", "shop")
    assert done.stdout == (
        "CREATE EXTERNAL TABLE IF NOT EXISTS `shop`.`orders`\n"
        f"LOCATION '{bucket.url}/lake/shop/orders/'\nTBLPROPERTIES ('table_type' = 'DELTA');\n"
    )
    assert "registers an existing Iceberg table" in done.stderr
    assert "`sales`.`orders`" in ddl("athena", bucket.url + "/lake/shop/orders", "--target", "sales").stdout
    assert "holds a quote" in ddl("athena", "odd", status=1).stderr


def test_wrong_requests_are_refused(cli):
    cli("sql", "CREATE TABLE t (id INT)")
    assert "on this machine's disk" in cli("ddl", "bigquery", "t", status=1).stderr
    assert "does not exist" in cli("ddl", "bigquery", "main.u", status=1).stderr
    assert "Use bigquery, snowflake or athena" in cli("ddl", "redshift", "t", status=1).stderr
    assert "--connection does not apply to Athena" in cli("ddl", "athena", "t", "--connection", "c", status=1).stderr


def test_a_branch_is_not_shown_as_the_main_one(cli):
    cli("sql", "CREATE TABLE t (id INT) WITH (format = 'iceberg'); INSERT INTO t VALUES (1)")
    cli("sql", "CALL tarn_create_branch('t', 'audit')")
    assert "it is a branch or tag" in cli("ddl", "bigquery", "t@audit", status=1).stderr
