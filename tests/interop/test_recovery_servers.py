"""Recovery with the catalog in PostgreSQL, and with the tables in a bucket."""

import shutil

import duckdb
import pytest

import tarn
from harness import postgres
from harness.catalogs import attach
from harness.server import path_of, serve
from harness.unity_server import MANAGED

CREATE = f"""CREATE TABLE a WITH (format = 'iceberg') AS SELECT 1 n; CREATE TABLE b WITH ({MANAGED}) AS SELECT 1 n;
             CREATE TABLE dropped AS SELECT 1 n; DROP TABLE dropped"""
INSERT = "INSERT INTO a VALUES (2); INSERT INTO b VALUES (2)"
COUNT = "SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM b)"


def run(lake, script, **options):
    with attach(lake, **options) as db:
        return db.execute(f"USE lake; {script}").fetchall()


def states(findings):
    return [found["state"] for found in findings]


def test_a_catalog_moves_to_postgres_and_back(cli, tmp_path):
    lake, backup = tmp_path / "lake", tmp_path / "saved.db"
    with serve(tmp_path, "--warehouse", tmp_path / "tables") as server:
        credential = server.credential
        run(lake, CREATE)
        cli("role", "create", "analyst")
        cli("policy", "filter", "a", "analyst", "n > 1")
        tarn.backup(backup, lake)
        run(lake, INSERT)
    policies = cli("policy", "list").stdout

    with postgres.cluster() as cluster:
        database, clone = cluster.new_database(), cluster.new_database()
        assert states(tarn.recover(backup, lake, metastore=database)) == ["saved", *["read-only", "rolled forward"] * 2]
        with pytest.raises(duckdb.Error, match="--take-over"):
            run(lake, INSERT, metastore=database)
        assert tarn.recover(None, lake, metastore=database, take_over=True) == []
        run(lake, INSERT, metastore=database)
        with serve(tmp_path, "--metastore", database) as server:
            assert server.anonymous.sign_in(credential).send("HEAD", path_of("main.b"))[0] == 404  # it is Delta's
            tarn.backup(backup, lake, metastore=database)
        assert "read-only" in states(tarn.recover(backup, lake, metastore=clone))

    assert states(tarn.recover(backup, lake, take_over=True)) == ["saved"]
    assert run(lake, f"CALL tarn_undrop('dropped'); {INSERT}; {COUNT}") == [(4, 4)]
    assert cli("policy", "list").stdout == policies


def test_a_lost_machine_is_rebuilt_from_a_backup_and_the_bucket(s3, tmp_path):
    old, new, backup = tmp_path / "old", tmp_path / "new", tmp_path / "saved.db"
    run(old, CREATE, warehouse=s3.url, **s3.options)
    tarn.backup(backup, old)
    run(old, f"{INSERT}; CREATE TABLE newer AS SELECT 1 n", **s3.options)
    shutil.rmtree(old)
    assert states(tarn.recover(backup, new, take_over=True, **s3.options)) == [*["rolled forward"] * 2, "unknown"]
    assert run(new, f"{INSERT}; {COUNT}", **s3.options) == [(3, 3)]
