"""The commands that take a table."""

import json
from pathlib import Path

import pytest


@pytest.fixture
def rows(cli):
    return lambda *arguments: json.loads(cli(*arguments, "--output", "json").stdout)


@pytest.fixture
def orders(lake):
    lake.sql("CREATE SCHEMA shop; CREATE TABLE shop.orders (id INT NOT NULL, note VARCHAR)")
    lake.sql("INSERT INTO shop.orders VALUES (1, 'a'); INSERT INTO shop.orders VALUES (2, 'b')")
    return "shop.orders"


def test_load_reports_what_it_did(cli, rows, tmp_path):
    (tmp_path / "a.csv").write_text("id,qty\n1,5\n2,6\n3,7\n")
    (tmp_path / "b.csv").write_text("id,qty,note\n1,5,\n2,9,\n4,1,new\n")
    load = "load", "shop.orders", "--key", "id"
    assert rows(*load, "a.csv", "--dry-run")[0]["version"] is None
    assert "3 inserted, 0 updated, 0 deleted, 0 unchanged (new table, version 0)" in cli(*load, "a.csv").stdout
    assert rows(*load, "b.csv", "--delete-missing") == [
        {"table": "shop.orders", "version": 1, "inserted": 1, "updated": 1, "deleted": 1, "unchanged": 1}
        | {
            "created": False,
            "committed": True,
            "added_columns": ["note"],
            "notes": [],
            "warnings": [],
        }
    ]
    assert cli(*load, "b.csv").stdout.endswith("3 unchanged (no commit, still version 1)\n")


def test_a_failed_load_prints_only_on_standard_error(cli):
    done = cli("load", "t", "missing.csv", "--output", "json", status=1)
    assert (done.stdout, done.stderr[:7]) == ("", "error: ")
    assert "missing.csv" in done.stderr


def test_an_error_does_not_quote_sql_that_the_user_did_not_write(cli):
    assert "LINE" not in (error := cli("history", "missing", status=1).stderr)
    assert "missing does not exist" in error


def test_ls_gives_names_that_the_other_commands_take(cli, rows, lake, orders):
    lake.sql("""CREATE VIEW shop.big AS SELECT 1; CREATE TABLE "it's.odd" (a INT)""")
    odd, view, table = rows("ls")
    assert (view, table) == ({"name": "shop.big", "type": "view"}, {"name": "shop.orders", "type": "table"})
    assert rows("describe", odd["name"])[0]["columns"][0]["name"] == "a"
    assert rows("ls", "SHOP") == rows("ls", "lake.shop") == [view, table]
    assert rows("ls", orders) == [table]
    assert 'schema or table "shp" does not exist' in cli("ls", "shp", status=1).stderr


def test_ls_of_a_lake_that_is_not_there_creates_none(rows, tmp_path):
    assert rows("ls") == []
    assert list(tmp_path.iterdir()) == []


def test_describe_in_each_output(cli, rows, lake, orders):
    assert rows("describe", orders) == [lake.describe(orders)]
    assert cli("describe", orders, "-o", "csv").stdout.splitlines()[1] == "id,INTEGER,false,,,"
    lines = [line.split() for line in cli("describe", orders).stdout.splitlines()]
    assert all(line in lines for line in (["format", "delta"], ["rows", "2"], ["note", "VARCHAR", "true"]))


def test_a_location_needs_no_catalog(rows, lake, orders, monkeypatch):
    monkeypatch.setenv("TARN_CATALOG", "unknown://catalog")
    assert [commit["version"] for commit in rows("history", lake.describe(orders)["location"], "--limit", 2)] == [2, 1]


def test_maintenance(cli, rows, orders):
    assert cli("history", orders).stdout.split()[:4] == ["version", "timestamp", "operation", "inserted"]
    assert [(row["id"], row["_change_type"]) for row in rows("changes", orders, "--from", 2)] == [(2, "insert")]
    old_files = {file["path"] for file in rows("files", orders)}
    [optimized] = rows("optimize", orders, "--sort-by", "id")
    assert (optimized["files_removed"], optimized["files_added"]) == (2, 1)
    assert rows("restore", orders, "--version", 1) == [{"version": 4, "restored_version": 1}]
    assert rows("check", orders, "--deep")[0]["rows"] == 1

    [live] = (file["path"] for file in rows("files", orders))
    assert rows("vacuum", orders) == []
    assert old_files - {live} < {file["path"] for file in rows("vacuum", orders, "--retain-hours", 0, "--force")}
    Path(live).unlink()
    assert Path(live).name in cli("check", orders, status=1).stderr


def test_write_audit_publish(cli, rows, lake, tmp_path):
    lake.sql("CREATE TABLE t WITH (format = 'iceberg') AS SELECT 1 AS id")
    (tmp_path / "a.csv").write_text("id\n2\n")
    cli("tag", "create", "t", "before")
    cli("branch", "create", "t", "audit")
    cli("load", "t@audit", "a.csv")
    assert lake.sql("SELECT count(*) FROM t").fetchall() == [(1,)]
    cli("branch", "fast-forward", "t", "main", "audit")
    assert lake.sql("SELECT count(*) FROM t").fetchall() == [(2,)]
    assert 'has no tag "audit"' in cli("tag", "drop", "t", "audit", status=1).stderr
    cli("branch", "drop", "t", "audit")
    assert [[ref["name"] for ref in rows(kind, "list", "t")] for kind in ("branch", "tag")] == [["main"], ["before"]]
