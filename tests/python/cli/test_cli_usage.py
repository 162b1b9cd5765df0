"""The command line's parser, help and exit statuses."""

import json
import re
import shlex
import subprocess
import sys

import pytest

import tarn


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lod t a.csv", 'unknown command "lod"\nhint: Did you mean "load"?'),
        ("juggle", 'unknown command "juggle"\nhint: See "tarn --help".'),
        ("branch craete t b", 'Did you mean "branch create"?'),
        ("load t a.csv --kye id", 'unknown option "--kye"\nhint: Did you mean "--key"?'),
        ("history t --key id", 'unknown option "--key"\nhint: See "tarn history --help".'),
        ("load t", 'command "load" needs FILE...'),
        ("load t a.csv --key", 'option "--key" needs a value'),
        ("load t a.csv --key --dry-run", 'option "--key" needs a value'),
        ("load t a.csv --dry-run=no", 'option "--dry-run" takes no value'),
        ("load t a.csv --overwrite --where a=1 --where b=2", 'option "--where" takes only one value'),
        ("sql -f a.sql -f b.sql", 'option "--file" takes only one value'),
        ("describe a b", 'unexpected argument "b"'),
        ("restore t --version 2.6", 'needs a whole number, not "2.6"'),
        ("ls --output xml", "Use table, csv or json."),
        ("ls --option secret", 'error: option "--option" needs KEY=VALUE\n'),
        ("sql 'SELECT 1' -f a.sql", "both an argument and a file"),
        ("", "Usage: tarn COMMAND"),
        ("tag", "tag create"),
    ],
)
def test_wrong_usage_is_explained_and_exits_with_2(cli, tmp_path, line, message):
    done = cli(*shlex.split(line), status=2)
    assert message in done.stderr
    assert done.stdout == ""
    assert list(tmp_path.iterdir()) == []


def test_every_command_has_help_with_examples(cli):
    listing = cli("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    commands = re.findall(r"^  (\S+(?: \S+)?)  ", listing, re.MULTILINE)
    assert {"load", "sql", "vacuum", "branch create"} <= set(commands)
    for command in commands:
        assert f"Examples:\n  tarn {command}" in cli("help", *command.split()).stdout


def test_version(cli):
    assert cli("--version").stdout.startswith(f"tarn {tarn.__version__} (DuckDB 2.")


def test_options_go_anywhere(cli, tmp_path):
    (tmp_path / "-a.csv").write_text("id\n1\n")
    done = cli("--key", "id", "--output=json", "load", "--catalog", "other", "t", "--", "-a.csv")
    assert json.loads(done.stdout)[0]["inserted"] == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["-a.csv", "other"]


def test_the_catalog_comes_from_the_flag_then_the_variable(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TARN_CATALOG", "from_variable")
    cli("sql", "CREATE SCHEMA a")
    cli("sql", "CREATE SCHEMA a", "--catalog", "from_flag")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["from_flag", "from_variable"]


def test_options_reach_duckdb_and_the_catalog(cli):
    query = "SELECT current_setting('threads') AS threads, current_setting('autoinstall_known_extensions') AS installs"
    assert cli("sql", query, "--option", "threads=7", "-o", "csv").stdout == "threads,installs\n7,false\n"
    assert "no'such" in cli("sql", "SELECT 1", "--option", "no'such=it's", status=1).stderr


def test_spilling_stays_out_of_the_working_folder(cli, tmp_path, tmp_path_factory, monkeypatch):
    temporary = tmp_path_factory.mktemp("temporary")
    monkeypatch.setenv("TMPDIR", str(temporary))
    script = "CREATE TEMP TABLE t AS SELECT random() FROM range(6e6::INT); SELECT path FROM duckdb_temporary_files()"
    spilled = json.loads(cli("sql", script, "--option", "memory_limit=30MB", "-o", "json").stdout)
    [private] = temporary.iterdir()
    assert spilled[0]["path"].startswith(f"{private}/")
    assert private.stat().st_mode & 0o777 == 0o700
    assert list(private.iterdir()) == list(tmp_path.iterdir()) == []


def test_the_command_does_not_import_the_duckdb_package(tmp_path):
    command = [sys.executable, "-X", "importtime", "-P", "-m", "tarn", "sql", "SELECT 1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "_duckdb" in imported
    assert not imported & {"duckdb", "polars", "pyarrow", "tarn._lake"}
