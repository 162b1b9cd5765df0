"""What the adapter promises beyond the standard classes."""

import shutil
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from dbt.cli.main import dbtRunner
from dbt_common.exceptions import DbtRuntimeError

import tarn
from dbt.adapters.tarn.profile import TarnCredentials
from harness import web
from harness.catalogs import EVERYTHING, call
from harness.databricks import Workspace
from harness.server import serve

SHOP = Path(__file__).parents[3] / "examples/shop"
on_request = pytest.mark.skipif(not EVERYTHING, reason="dbt takes seconds for each run")


class Project:
    def __init__(self, folder, target):
        self.folder, self.messages = folder, []
        (folder / "models").mkdir(parents=True, exist_ok=True)
        if target:
            (folder / "dbt_project.yml").write_text("name: p\nprofile: p\n")
            profile = {"target": "t", "outputs": {"t": {"type": "tarn", "threads": 4, **target}}}
            (folder / "profiles.yml").write_text(yaml.safe_dump({"p": profile}))

    def model(self, file, text):
        (self.folder / "models" / file).write_text(text)

    def seed(self, file, text):
        (self.folder / "seeds").mkdir(exist_ok=True)
        (self.folder / "seeds" / file).write_text(text)

    def dbt(self, *arguments, fails=False):
        """Returns the log."""
        log = []
        folders = "--project-dir", str(self.folder), "--profiles-dir", str(self.folder)
        done = dbtRunner(callbacks=[lambda event: log.append(event.info.msg)]).invoke([*arguments, *folders])
        assert done.success != fails, "\n".join(log[-60:])
        return "\n".join(log)


@pytest.fixture
def p(lake, tmp_path):
    return Project(tmp_path / "project", {"catalog": lake.uri, "schema": "s"})


def rows(lake, table):
    return lake.sql(f"FROM {table} ORDER BY ALL").fetchall()


@pytest.fixture(params=["embedded", "unity", "served", pytest.param("served-iceberg", marks=on_request)])
def catalog_uri(request, tmp_path, monkeypatch):
    if request.param == "embedded":
        yield str(tmp_path / "lake")
    elif request.param == "unity":
        unity = request.getfixturevalue("unity")
        call(unity, "POST", "/api/2.1/unity-catalog/catalogs", {"name": "dbt_shop"})
        yield f"unity+{unity.url}?catalog=dbt_shop"
    else:
        with serve(tmp_path) as server:
            monkeypatch.setenv("TARN_CREDENTIAL", server.credential)
            yield {
                "served": f"unity+{server.url}?catalog=lake",
                "served-iceberg": f"iceberg+{server.url}/api/catalog?warehouse=lake",
            }[request.param]


def test_the_shop_builds_on_both_days(catalog_uri, tmp_path, monkeypatch):
    monkeypatch.setenv("TARN_CATALOG", catalog_uri)
    shop = Project(shutil.copytree(SHOP / "dbt", tmp_path / "shop", ignore=shutil.ignore_patterns("target")), None)
    with tarn.connect() as lake:
        for day in "2026-03-02", "2026-03-03":
            lake.load("shop.orders", SHOP / f"data/orders_{day}.csv", key="order_id")
            lake.load("shop.order_lines", SHOP / f"data/order_lines_{day}.csv", key=["order_id", "line"])
            shop.dbt("build")
        assert rows(lake, "reports.city_revenue") == [
            ("Bergen", 2, 10, Decimal("176.29")),
            ("Oslo", 2, 5, Decimal("4577.90")),
            ("Tromsø", 2, 5, Decimal("294.79")),
        ]
        totals = lake.describe("reports.order_totals")
        assert (totals["format"], totals["partition_by"]) == ("iceberg", ["month(ordered_on)"])
        assert (totals["comment"], len(lake.history("reports.order_totals"))) == ("One row for each order", 2)
    shop.dbt("docs", "generate")
    assert "The sum of the order's lines" in (shop.folder / "target/catalog.json").read_text()


def test_grants_follow_the_config_and_outlast_a_rebuild(tmp_path):
    with serve(tmp_path) as server:
        for name in "ana", "bo":
            server.root().new_principal(name)
        target = {"catalog": f"unity+{server.url}?catalog=lake", "credential": server.credential, "schema": "s"}
        p = Project(tmp_path / "project", target)
        for grants, expected in [
            ({"select": ["ana", "bo"]}, [("SELECT", "ana"), ("SELECT", "bo")]),
            ({"select": ["bo"], "modify": ["bo"]}, [("MODIFY", "bo"), ("SELECT", "bo")]),
            ({}, [("MODIFY", "bo"), ("SELECT", "bo")]),
        ]:
            p.model("t.sql", f"{{{{ config(materialized='table', grants={grants}) }}}} select 1 as n")
            p.dbt("run")
            with tarn.connect(target["catalog"], credential=server.credential) as lake:
                assert rows(lake, "tarn_grants('s.t')") == expected


def test_grants_get_a_warning_in_other_catalogs(p):
    p.model("t.sql", "{{ config(materialized='table', grants={'select': ['ana']}) }} select 1 as n")
    assert "Grants are not applied" in p.dbt("run")


@pytest.mark.parametrize("table_format", ["delta", "iceberg"])
def test_a_rebuild_is_one_commit_and_a_failed_one_is_none(p, lake, table_format):
    def build(number, *flags, fails=False):
        query = f"select {number} as n"
        p.model("t.sql", f"{{{{ config(materialized='table', table_format='{table_format}') }}}} {query}")
        p.model("i.sql", f"{{{{ config(materialized='incremental', table_format='{table_format}') }}}} {query}")
        p.dbt("run", *flags, fails=fails)
        return [{key: lake.describe(name)[key] for key in ("id", "location")} for name in ("s.t", "s.i")]

    assert build(1) == build(2, "--full-refresh") == build("error('x')::int", "--full-refresh", fails=True)
    assert [(rows(lake, name), len(lake.history(name))) for name in ("s.t", "s.i")] == [([(2,)], 2)] * 2


@pytest.mark.parametrize("strategy", ["merge", "delete+insert"])
def test_a_rerun_with_a_new_column_is_one_commit_without_duplicates(p, lake, strategy):
    config = (
        f"{{{{ config(materialized='incremental', unique_key='id', incremental_strategy='{strategy}',"
        " on_schema_change='sync_all_columns') }}"
    )
    p.model("i.sql", f"{config} select range as id, sum(1) as total, 0 as dropped from range(2) group by all")
    p.dbt("run")
    p.model("i.sql", f"{config} select range as id, sum(2) as total, 'x' as note from range(1, 3) group by all")
    p.dbt("run")
    assert (rows(lake, "s.i"), len(lake.history("s.i"))) == ([(0, 1, None), (1, 2, "x"), (2, 2, "x")], 2)


def test_a_change_of_format_recreates_a_table_and_stops_an_incremental_model(p, lake, cli):
    def write(table_format, number):
        for name, kind in ("t", "table"), ("i", "incremental"):
            config = f"{{{{ config(materialized='{kind}', table_format='{table_format}') }}}}"
            p.model(f"{name}.sql", f"{config} select {number} as n")

    def state():
        return [(lake.describe(name)["format"], *rows(lake, name)) for name in ("s.t", "s.i")]

    write("delta", 1)
    p.dbt("run")
    write("iceberg", "error('x')::int")
    assert "Run with --full-refresh" in p.dbt("run", fails=True)
    assert state() == [("delta", (1,))] * 2
    write("iceberg", 2)
    for command in ("role", "create", "analyst"), ("policy", "filter", "s.t", "analyst", "n = 0"):
        cli(*command, "--catalog", lake.uri)
    p.dbt("run", "--full-refresh")
    assert state() == [("iceberg", (2,))] * 2
    assert "n = 0" in cli("policy", "list", "--catalog", lake.uri).stdout


def test_an_empty_partition_value_stops_a_merge_and_a_seed_need_not_be_fast(p, lake):
    p.model(
        "i.sql", "{{ config(materialized='incremental', unique_key=['id', 'p'], partition_by='p') }} select 1 id, '' p"
    )
    p.seed("seed.csv", "n\n1\n")
    p.model("p.yml", yaml.safe_dump({"seeds": [{"name": "seed", "config": {"fast": False}}]}))
    p.dbt("build")
    assert "has an empty text" in p.dbt("run", fails=True)
    assert (rows(lake, "s.i"), rows(lake, "s.seed")) == ([(1, None)], [(1,)])


def test_a_table_that_cannot_be_built_in_its_new_form_stays(p, lake):
    lake.sql("CREATE SCHEMA s")
    for name in "t", "v", "seed":
        lake.sql(f"CREATE TABLE s.{name} WITH (format = 'iceberg') AS SELECT 1 AS n")
    p.model("t.sql", "{{ config(materialized='table', table_format='delta') }} select time '10:00' as n")
    p.model("v.sql", "{{ config(contract={'enforced': true}) }} select 2 as other")
    p.seed("seed.csv", "n\nx\n")
    seed = {"name": "seed", "config": {"table_format": "delta", "column_types": {"n": "int"}}}
    view = {"name": "v", "columns": [{"name": "n", "data_type": "int"}]}
    p.model("p.yml", yaml.safe_dump({"seeds": [seed], "models": [view]}))
    assert "ERROR=3" in p.dbt("build", fails=True)
    assert rows(lake, "(SELECT name FROM (SHOW ALL TABLES))") == [("seed",), ("t",), ("v",)]
    assert [rows(lake, f"s.{name}") for name in ("t", "v", "seed")] == [[(1,)]] * 3


def test_later_rows_are_not_rounded_to_the_first_types(p, lake):
    def build(price, fails=False):
        lake.sql(f"CREATE OR REPLACE TABLE raw AS SELECT 1 AS id, {price} AS price")
        return p.dbt("build", fails=fails)

    p.model("i.sql", "{{ config(materialized='incremental', unique_key='id') }} from main.raw")
    frame = "lake.scan('main.raw')"
    p.model("f.py", f"def model(dbt, lake):\n    dbt.config(materialized='incremental')\n    return {frame}")
    config = {"unique_key": "id", "strategy": "check", "check_cols": "all"}
    p.model("raw_view.sql", "from main.raw")
    p.model("p.yml", yaml.safe_dump({"snapshots": [{"name": "snap", "relation": "ref('raw_view')", "config": config}]}))
    # The table has other types than this query, though nothing changes.
    config = "materialized='incremental', on_schema_change='fail', partition_by=['Ship Day']"
    p.model("n.sql", f"{{{{ config({config}) }}}} select 1 as \"Ship Day\", {{'totals': [sum(1)]}} as nested")
    build("19")
    log = build("19.99", fails=True)
    assert "ERROR=3" in log
    assert '"19.99" in column "price" does not fit INTEGER' in log
    assert [rows(lake, f"(SELECT price FROM s.{name})") for name in ("i", "f", "snap")] == [[(19,)]] * 3
    assert (len(rows(lake, "s.n")), len(lake.describe("s.n")["partition_by"])) == (2, 1)


def test_a_seed_keeps_its_values(p, lake):
    p.seed("a.csv", "id,name,seen\n3000000000,'q',2024-01-31T09:30:00+02:00\n1,'r',2024-01-31T09:30:00Z\n")
    p.dbt("seed")
    assert rows(lake, "(SELECT id, name, hour(seen) FROM s.a)") == [(1, "'r'", 9), (3000000000, "'q'", 7)]


def test_hooks_may_write_other_tables_and_contracts_hold(p, lake):
    lake.sql("CREATE TABLE audit (step VARCHAR)")
    hook = "insert into main.audit values ('{}')".format
    config = {
        "materialized": "table",
        "contract": {"enforced": True},
        "pre_hook": hook("pre"),
        "post_hook": hook("post"),
    }
    constraints = [{"type": "not_null"}, {"type": "check", "expression": "n > 0"}]
    column = {"name": "n", "data_type": "int", "constraints": constraints}
    p.model("t.yml", yaml.safe_dump({"models": [{"name": "t", "config": config, "columns": [column]}]}))
    for value, message in ("1", None), ("0", "n > 0"), ("null::int", "NOT NULL"):
        p.model("t.sql", f"select {value} as n")
        assert (message or "") in p.dbt("run", fails=bool(message))
    assert (rows(lake, "s.t"), rows(lake, "audit")) == ([(1,)], [("post",), *[("pre",)] * 3])


RACED_MODEL = """
import polars as pl

def model(dbt, lake):
    dbt.config(materialized="incremental", unique_key="id", sql_header="from s.i;")  # the header fixes the snapshot
    lake.sql("INSERT INTO runs VALUES (1)")

    def rows():
        lake.sql("INSERT INTO s.i SELECT 2, 'rival' WHERE 2 NOT IN (SELECT id FROM s.i)")
        return pl.DataFrame({"id": [2], "note": ["model"]})

    return pl.defer(rows, schema={"id": pl.Int64, "note": pl.String})
"""


def test_a_model_that_conflicts_is_run_again(p, lake):
    lake.sql("CREATE SCHEMA s; CREATE TABLE s.i AS SELECT 1 AS id, 'old' AS note; CREATE TABLE runs (n INT)")
    p.model("i.py", RACED_MODEL)
    p.dbt("run")
    assert (rows(lake, "s.i"), len(rows(lake, "runs"))) == ([(1, "old"), (2, "model")], 2)


def test_a_model_in_another_catalog_gets_its_schema(lake, tmp_path):
    folder = (tmp_path / "folder").as_uri()
    catalogs = [{"name": "a", "catalog": lake.uri, "schema": "s"}, {"name": "b", "catalog": folder, "schema": "other"}]
    p = Project(tmp_path / "project", {"catalogs": catalogs})
    p.model("v.sql", "select 1 as n")
    p.model("t.sql", "{{ config(materialized='table', database='b') }} from {{ ref('v') }}")
    p.dbt("run")
    with tarn.connect(folder) as other:
        assert rows(other, "other.t") == rows(lake, "s.v") == [(1,)]


def test_a_view_is_a_table_in_a_catalog_without_views(lake, tmp_path):
    p = Project(tmp_path / "project", {"catalog": str(tmp_path / "one"), "table": "v", "schema": "main"})
    p.model("v.sql", "select 1 as n")
    assert [p.dbt("run").count("keeps no views") for _ in range(2)] == [1, 1]
    assert len(lake.history(tmp_path / "one")) == 2


def test_sources_have_freshness(p, lake):
    lake.sql("CREATE TABLE feed AS SELECT now() - INTERVAL 2 DAY AS seen")
    config = {"loaded_at_field": "seen", "freshness": {"error_after": {"count": 1, "period": "day"}}}
    p.model("s.yml", yaml.safe_dump({"sources": [{"name": "main", "tables": [{"name": "feed", "config": config}]}]}))
    assert "ERROR STALE" in p.dbt("source", "freshness", fails=True)


def test_a_dbt_polars_profile_names_a_databricks_catalog():
    options = {"host": "h", "token": "secret", "persist_docs_http_path": "/sql/1"}
    keys = {"catalog_name": "a b", "default_table_format": "iceberg", "schema": "s", **options}
    single = {"catalog_type": "databricks", **keys}
    for target in single, {"catalogs": [{"name": "default", "type": "databricks", **keys}]}:
        credentials = TarnCredentials.from_dict(TarnCredentials.from_dict(target).to_dict())
        catalog = credentials.by_name()[credentials.database]
        assert (catalog.uri, credentials.schema) == ("databricks://?catalog=a%20b", "s")
        assert catalog.connect_options() == {**options, "external": True, "purge": True}
        assert "secret" not in str(credentials.connection_info())


def test_a_dbt_polars_profile_signs_in_through_the_sdk_where_only_that_can(tmp_path):
    with Workspace() as workspace:
        workspace.add_table(tmp_path / "tables")
        sign_in = {"host": workspace.url, "auth_type": "file-oidc", "oidc_token_filepath": str(tmp_path / "jwt")}
        (tmp_path / "jwt").write_text("from-the-file")

        def exchange(request, answer=workspace.respond):
            if request.path != "/oidc/v1/token":
                return answer(request)
            token = f"good-{request.form['subject_token']}"
            return web.Answer(200, {"access_token": token, "token_type": "Bearer", "expires_in": 3600})

        workspace.respond = exchange
        target = {"catalog_type": "databricks", "catalog_name": "main", "schema": "s", **sign_in}
        p = Project(tmp_path / "project", target)
        assert "|  1 |" in p.dbt("show", "--inline", "select id from s.t")
        assert workspace.requests[-1].headers["Authorization"] == "Bearer good-from-the-file"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"catalog": "x", "schema": "s", "default_table_fromat": "delta"}, 'Did you mean "default_table_format"'),
        ({"catalog": "x", "shema": "s"}, 'Did you mean "schema"'),
        ({"schema": "s"}, 'no "catalog"'),
        ({"catalog": "x", "schema": "s", "default_table_format": "hudi"}, "Use delta or iceberg"),
        ({"catalog_type": "fabric", "schema": "s"}, 'cannot use catalog type "fabric"'),
        ({"database": "b", "catalogs": [{"name": "a", "catalog": "x", "schema": "s"}]}, 'no catalog named "b"'),
    ],
)
def test_a_wrong_profile_is_explained(target, message):
    with pytest.raises(DbtRuntimeError, match=message):
        TarnCredentials.from_dict(target)


def test_each_model_reports_its_lineage(p, lake):
    lake.sql("CREATE TABLE raw AS SELECT 1 AS n")
    p.model("a.sql", "{{ config(materialized='table') }} from main.raw")
    p.model("b.py", "def model(dbt, lake):\n    dbt.config(materialized='table')\n    return dbt.ref('a')")
    p.dbt("run")
    edges = lake.sql("SELECT source, target, job FROM tarn_lineage('s.a') ORDER BY job").fetchall()
    assert edges == [("main.raw", "s.a", "model.p.a"), ("s.a", "s.b", "model.p.b")]
