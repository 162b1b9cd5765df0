"""What a restore does to access and to the audit log, and how `tarn recover` tells of it."""

import json
import shutil

import pytest

import tarn


def rows(cli, *arguments):
    return json.loads(cli(*arguments, "--output", "json").stdout)


def findings(cli, state, *arguments):
    return [(row["object"], row["detail"]) for row in rows(cli, "recover", *arguments) if row["state"] == state]


def actions(cli, *arguments):
    return [row["action"] for row in rows(cli, "audit", *arguments)]


def test_a_restore_names_each_restriction_that_it_lifts_and_keeps_the_audit_log(cli):
    cli("sql", "CREATE TABLE t AS SELECT 1 n")
    cli("role", "create", "analyst")
    cli("principal", "create", "ana", "--role", "analyst")
    cli("grant", "read", "t", "analyst")
    cli("policy", "filter", "t", "analyst", "n > 0")
    cli("backup", "saved.db")
    cli("policy", "mask", "t", "n", "analyst", "0")
    cli("grant", "write", "t", "analyst")
    cli("revoke", "read", "t", "analyst")
    cli("role", "remove", "analyst", "ana")
    cli("principal", "rotate", "ana")
    cli("principal", "disable", "ana")
    cli("principal", "drop", "ana")
    before = actions(cli)

    saved, *undone = rows(cli, "recover", "saved.db")
    assert {row["state"] for row in undone} == {"undone"}
    assert [(row["object"], row["detail"].split(" {")[0]) for row in undone] == [
        ("lake.main.t", "set policy"),
        ("lake.main.t", "revoke"),
        ("analyst", "remove from role"),
        ("ana", "rotate principal"),
        ("ana", "disable principal"),
        ("ana", "drop principal"),
    ]
    assert '"expression":"0"' in undone[0]["detail"]
    assert actions(cli) == [*before, "restore catalog"]

    assert findings(cli, "undone", saved["object"]) == []
    assert rows(cli, "principal", "list") == []


def test_another_lakes_backup_brings_its_own_audit_log(cli):
    cli("role", "create", "theirs", "--catalog", "other")
    cli("backup", "other.db", "--catalog", "other")
    cli("principal", "create", "ana")
    cli("principal", "disable", "ana")
    assert findings(cli, "undone", "other.db") == []
    assert actions(cli) == [*actions(cli, "--catalog", "other"), "restore catalog"]


def test_a_copy_adopts_none_of_the_originals_tables_until_it_takes_over(cli, tmp_path):
    cli("sql", "CREATE TABLE t AS SELECT 1 n", "--option", f"warehouse={tmp_path / 'tables'}")
    shutil.copytree(tmp_path / "lake", tmp_path / "staging")
    cli("sql", "CREATE TABLE a AS SELECT 2 n; CREATE TABLE b AS SELECT 3 n")
    (a, _), (b, _) = findings(cli, "unknown", "--catalog", "staging")
    with pytest.raises(tarn.Error, match="this lake is a copy"):
        tarn.recover(uri=tmp_path / "staging", adopt={"a": a})
    assert rows(cli, "recover", "--catalog", "staging", "--take-over", "--adopt", f"a={a}", "--adopt", f"b={b}") == []
    assert rows(cli, "sql", "--catalog", "staging", "SELECT a.n + b.n AS n FROM a, b") == [{"n": 5}]


def test_a_backup_that_was_cut_short_is_called_damaged(cli, tmp_path):
    cli("sql", "CREATE TABLE t AS SELECT 1 n")
    backup = tmp_path / "saved.db"
    tarn.backup(backup, tmp_path / "lake")
    backup.write_bytes(backup.read_bytes()[:60000])
    with pytest.raises(tarn.Error, match="damaged or cut short"):
        tarn.recover(backup, tmp_path / "lake")
    assert rows(cli, "sql", "FROM t") == [{"n": 1}]


@pytest.mark.parametrize("action", [tarn.backup, tarn.recover])
def test_a_servers_uri_is_refused_with_where_to_run_it(action, tmp_path):
    with pytest.raises(tarn.Error, match=r"(?s)backed up or recovered.*on the server's machine"):
        action(tmp_path / "saved.db", "unity+http://127.0.0.1:1")
