"""`tarn sql`: where statements come from, and how results are printed."""

import csv
import io
import json
import subprocess
from decimal import Decimal

import pytest


def strict_json(text):
    return json.loads(text, parse_float=Decimal, parse_constant=pytest.fail)


def test_statements_come_from_an_argument_a_file_or_standard_input(cli, tmp_path):
    script = "-- a comment; with a semicolon\nSELECT 'a;b' AS x;\n"
    (tmp_path / "q.sql").write_text("\ufeff" + script)
    outputs = cli("sql", script), cli("sql", "-f", "q.sql"), cli("sql", input=script), cli("sql", "-", input=script)
    assert {done.stdout for done in outputs} == {"x\n---\na;b\n"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["q.sql"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, 'could not open file "q.sql": No such file'),
        ("SELECT 1".encode("utf-16"), "Save it as UTF-8"),
        (b"SELECT '\xff'", "UTF-8"),
        (b"CREATE TABLE t AS SELECT 1 AS a; SELEC 2", "syntax error"),
        (b"BEGIN; CREATE TABLE t AS SELECT 1 AS a", "left open, and so was rolled back\nhint: End it with COMMIT."),
        (b"BEGIN; CREATE TABLE t AS SELECT 1 AS a; FROM missing; COMMIT", "context: statement 3 of 4"),
    ],
)
def test_a_bad_script_fails_and_leaves_nothing(cli, tmp_path, lake, content, message):
    if content:
        (tmp_path / "q.sql").write_bytes(content)
    assert message in cli("sql", "-f", "q.sql", status=1).stderr
    assert lake.sql("SHOW ALL TABLES").fetchall() == []


def test_a_table_aligns_by_width_on_the_terminal(cli):
    done = cli("sql", "FROM (VALUES ('日本', 1.5, NULL), ('e\u0301', -20, 'x')) v(name, n, note)")
    assert done.stdout.splitlines() == [
        "name      n  note",
        "----  -----  ----",
        "日本    1.5  NULL",
        "e\u0301     -20.0  x",
    ]


def test_control_characters_never_reach_the_terminal(cli):
    text = "a\x1b[2J\x07\x9b\u202e\r\nb"
    query = f"""SELECT '{text}' AS "{text}", ['{text}'] AS list"""
    as_table, as_json = cli("sql", query).stdout, cli("sql", query, "-o", "json").stdout
    error = cli("sql", f"SELECT error('{text}')", status=1).stderr
    assert r"a\u001b[2J\u0007\u009b\u202e\r\nb" in as_table
    assert strict_json(as_json) == [{text: text, "list": [text]}]
    assert not set("\x1b\x07\x9b\u202e\r") & set(as_table + as_json + error)


JSON_CASES = {
    "9007199254740993": 9007199254740993,
    "170141183460469231731687303715884105727": 2**127 - 1,
    "12345678901234567.89": Decimal("12345678901234567.89"),
    "(-0.5)::DECIMAL(2, 2)": Decimal("-0.5"),
    "1e100": Decimal("1e100"),
    "'nan'::DOUBLE": "NaN",
    "'-inf'::FLOAT": "-Infinity",
    "true": True,
    "NULL::INT": None,
    "'0042'": "0042",
    r"""'"\'""": '"\\',
    "''": "",
    "DATE '2026-03-02'": "2026-03-02",
    "[1, NULL]": [1, None],
    "{'a': ['nan'::DOUBLE, '-inf'], 'b': 'NaN \"', 'c': 0.5::DECIMAL(2, 2), 'd': false}": {
        "a": ["NaN", "-Infinity"],
        "b": 'NaN "',
        "c": Decimal("0.5"),
        "d": False,
    },
    "MAP {1: 'x'}": {"1": "x"},
    "'{ \"a\" :\n [ null ] }'::JSON": {"a": [None]},
    "{'a': 1}::VARIANT": {"a": 1},
}


def test_json_is_strict_and_keeps_every_digit(cli):
    columns = ", ".join(f"{sql} AS c{i}" for i, sql in enumerate(JSON_CASES))
    [row] = strict_json(cli("sql", f"SELECT {columns}", "--output", "json").stdout)
    assert list(row.values()) == list(JSON_CASES.values())


@pytest.mark.parametrize(
    ("script", "rows"),
    [
        ("SELECT 1 AS a, 2 AS a", [{"a": 1, "a_1": 2}]),
        ("SELECT 1 AS a WHERE false", []),
        ("", []),
        ("CREATE TEMP TABLE t (a INT)", []),
        ("CREATE TEMP TABLE t (a INT); INSERT INTO t VALUES (1), (2)", [{"count": 2}]),
        ("SELECT 1 AS a; SELECT 2 AS b", [{"b": 2}]),
        ("BEGIN; SELECT 1 AS a; COMMIT", [{"a": 1}]),
        ("PIVOT (SELECT 'x' AS k, 3 AS v) ON k USING sum(v)", [{"x": 3}]),
    ],
)
def test_json_is_one_array_whatever_the_script(cli, script, rows):
    assert strict_json(cli("sql", script, "--output", "json").stdout) == rows


def test_csv_keeps_text_as_text_for_a_spreadsheet(cli):
    query = """SELECT '=1+1' AS "@a", '+1', '-1', '@x', -1, INTERVAL '-1 day', 'a,"b"\nc', '', NULL, 'x=1'"""
    output = cli("sql", query, "--output", "csv").stdout
    header, row = csv.reader(io.StringIO(output))
    assert header[0] == "'@a"
    assert row == ["'=1+1", "'+1", "'-1", "'@x", "-1", "-1 day", 'a,"b"\nc', "", "", "x=1"]
    assert output.endswith(',"",,x=1\n')


def test_a_plan_is_printed_as_drawn(cli):
    assert "\\n" not in (plan := cli("sql", "EXPLAIN FROM range(3)").stdout)
    assert "range" in plan.lower()


@pytest.mark.parametrize("output", ["table", "csv", "json"])
def test_an_endless_result_streams_until_its_reader_leaves(cli, tmp_path, output):
    command = [*cli.command, "sql", "FROM range(1e18::BIGINT)", "--output", output]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"5000" in process.stdout.read(200_000)
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (1, b"")


def test_an_error_amid_the_rows_is_not_taken_for_their_end(cli):
    query = "SELECT if(i < 1e6, 0, error('late')) AS n FROM range(2e6::INT) t(i)"
    done = cli("sql", query, "--output", "json", status=1)
    assert "late" in done.stderr
    assert not done.stdout.rstrip().endswith("]")


def test_a_full_disk_is_an_error(cli):
    with open("/dev/full", "w") as full:
        done = cli("sql", "SELECT 1", status=1, capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert "could not write the output: No space left" in done.stderr


def test_racing_statements_all_land(cli, lake, tmp_path):
    lake.sql("CREATE TABLE counter AS SELECT 0 AS n")
    command = [*cli.command, "sql", "UPDATE counter SET n = n + 1;" * 5]
    racers = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert lake.sql("FROM counter").fetchall() == [(15,)]
