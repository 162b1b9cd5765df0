"""Tarn's own SQL means the same whatever the user's settings, the host's locale and the names of a table's columns."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tarn

_lines = (Path(__file__).parents[2] / "sql" / "settings.tsv").read_text().splitlines()
SETTINGS = [line.split("\t") for line in _lines if not line.startswith("#")]
NEUTRALISED = {name: rest[0] for name, kind, *rest in SETTINGS if kind == "neutralised" and rest}


def rows(lake, query):
    return lake.duckdb.execute(query).fetchall()


def test_every_setting_of_duckdb_is_classed(lake):
    found = rows(lake, "SELECT name FROM duckdb_settings(include_all := true) WHERE name NOT LIKE 'debug%'")
    assert {name for (name,) in found if not name.startswith("tarn_")} == {name for name, *_ in SETTINGS}
    assert {kind for _, kind, *_ in SETTINGS} == {"harmless", "neutralised"}


def test_a_write_leaves_the_users_settings_as_they_were(lake):
    lake.sql("CREATE TABLE t (n INT)")
    for name, value in NEUTRALISED.items():
        lake.duckdb.execute(f"SET SESSION {name} = '{value}'")
    before = rows(lake, "FROM duckdb_settings(include_all := true)")
    lake.duckdb.execute("SET lock_configuration = true; INSERT INTO t VALUES (1), (2); UPDATE t SET n = 3 WHERE n = 2")
    assert rows(lake, "SELECT sum(n) FROM tarn_changes('t', 0) WHERE _change_type = 'insert'") == [(6,)]
    after = rows(lake, "FROM duckdb_settings(include_all := true)")
    assert [row[0] for row in after if row not in before] == ["lock_configuration"]


def test_a_spliced_update_ignores_the_default_order(lake, variant):
    lake.sql(f"CREATE TABLE t WITH ({variant.with_}) AS SELECT i id, md5(i::TEXT) pad, 0 v FROM range(130000) r(i)")
    lake.sql("SET default_order = 'DESC'")
    lake.sql("UPDATE t SET v = id WHERE id IN (5, 6, 7)")
    assert sorted(rows(lake, "SELECT id, v FROM t WHERE v > 0")) == [(5, 5), (6, 6), (7, 7)]


def test_an_edit_ignores_a_macro_named_like_a_built_in_function(lake):
    lake.sql("CREATE TABLE t AS SELECT i id, md5(i::TEXT) pad, 'old' v FROM range(130000) r(i)")
    lake.sql("CREATE MACRO memory.encode(text) AS 'the same for all'")
    lake.sql("UPDATE t SET v = 'new' WHERE id = 5")
    assert rows(lake, "SELECT id FROM t WHERE v = 'new'") == [(5,)]


def test_a_written_relation_ignores_a_macro_named_decode(lake):
    lake.sql("CREATE TEMP MACRO decode(value, search, result) AS if(value = search, result, value)")
    lake.write("t", lake.sql("SELECT decode('a', 'a', 'b') AS v"))
    assert rows(lake, "FROM t") == [("b",)]


def test_partitions_ignore_the_default_collation_and_the_calendar(lake, variant):
    lake.sql(f"CREATE TABLE t (name TEXT, moment TIMESTAMPTZ, n INT) PARTITIONED BY (name) WITH ({variant.with_})")
    lake.sql("SET GLOBAL default_collation = 'nocase'; SET GLOBAL Calendar = 'buddhist'")
    lake.sql("INSERT INTO t SELECT unnest(['ana', 'ANA']), to_timestamp(86400), 0; UPDATE t SET n = 1")
    lake.sql("RESET GLOBAL default_collation; SET GLOBAL Calendar = 'gregorian'")
    assert rows(lake, "SELECT name, n FROM t WHERE moment = '1970-01-02' ORDER BY name") == [("ANA", 1), ("ana", 1)]


def test_a_constraint_ignores_the_users_settings(lake):
    lake.sql("CREATE TABLE t (name TEXT CHECK (name = 'ana'), n INT CHECK (n / 2 > 0))")
    lake.sql("SET default_collation = 'nocase'; SET integer_division = true")
    lake.sql("INSERT INTO t VALUES ('ana', 1)")
    for statement in ("INSERT INTO t VALUES ('ANA', 1)", "UPDATE t SET name = 'ANA'"):
        with pytest.raises(tarn.ConstraintError):
            lake.sql(statement)


def test_the_users_own_condition_keeps_the_users_zone(lake):
    lake.sql("CREATE TABLE t (moment TIMESTAMPTZ)")
    for _ in range(2):
        lake.sql("INSERT INTO t VALUES ('2024-01-01 20:00:00+00')")
    lake.sql("SET SESSION TimeZone = 'Asia/Tokyo'")
    assert rows(lake, "SELECT files_removed FROM tarn_optimize('t', \"where\" := 'day(moment) = 2')") == [(2,)]


def test_an_error_keeps_its_class_whatever_its_words(lake):
    lake.sql("CREATE TABLE t (n INT) WITH (format = 'iceberg')")
    with pytest.raises(tarn.NotFoundError) as caught:
        lake.sql("CALL tarn_drop_ref('t', 'x already exists\nhint: y')")
    assert "hint: y" in caught.value.message
    with pytest.raises(tarn.InvalidError):
        lake.sql("CREATE TABLE u AS SELECT error('could not tell whether it rains') n")


def test_a_conflict_keeps_its_class_when_errors_are_json(lake):
    lake.sql("CREATE TABLE t AS SELECT 1 n; SET errors_as_json = true; BEGIN; UPDATE t SET n = 2")
    lake.duckdb.cursor().execute("UPDATE lake.main.t SET n = 3")
    with pytest.raises(tarn.ConflictError, match=r"^conflict: "):
        lake.sql("COMMIT")


NAMES = ["_tarn_partition_0", "_tarn_file", "_tarn_position", "_tarn_rows", "_tarn_slice", "data", "run", "item", "s"]


def test_a_column_may_be_named_like_anything_in_tarns_sql(lake, variant):
    columns = ", ".join(f'i + {number} AS "{name}"' for number, name in enumerate(NAMES, 100))
    lake.sql(f"CREATE TEMP TABLE want AS SELECT i AS id, i % 2 AS p, {columns} FROM range(6) r(i)")
    lake.sql(f"CREATE TABLE t PARTITIONED BY (p) WITH ({variant.with_}) AS FROM want")
    for table in ("t", "want"):
        lake.sql(f"UPDATE {table} SET _tarn_file = -1 WHERE id = 2; DELETE FROM {table} WHERE id = 3")
    assert rows(lake, "FROM t ORDER BY id") == rows(lake, "FROM want ORDER BY id")
    assert rows(lake, "SELECT count(*) FROM tarn_changes('t', 0)") == [(9,)]


@pytest.mark.parametrize("statement", ["CREATE TABLE u (_TARN$file INT)", "ALTER TABLE t ADD COLUMN _tarn$file INT"])
def test_the_reserved_prefix_is_refused(lake, statement):
    lake.sql("CREATE TABLE t (n INT)")
    with pytest.raises(tarn.InvalidError, match="are reserved"):
        lake.sql(statement)


def test_the_hosts_locale_changes_nothing(lake, tmp_path):
    """Turkish has a decimal comma, months of its own, and an I whose lower case is not i."""
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", tmp_path / "tr_TR"], check=True)
    (tmp_path / "rows.csv").write_text("ID,price,day\n1,0.75,05 May 2024\n2,2.5,06 March 2024\n")
    code = """if True:
        import locale, tarn
        locale.setlocale(locale.LC_ALL, "tr_TR")
        lake = tarn.connect("lake")
        lake.sql("CREATE TABLE t (id INT, price DOUBLE DEFAULT 1.5 CHECK (price > 0.5), day DATE)")
        lake.sql("INSERT INTO t (id) VALUES (1), (3)")
        lake.load("t", "rows.csv", key="id", date_format="%d %B %Y")
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"LOCPATH": str(tmp_path)}, check=True)
    found = rows(lake, "SELECT id, price, day::TEXT FROM t ORDER BY id")
    assert found == [(1, 0.75, "2024-05-05"), (2, 2.5, "2024-03-06"), (3, 1.5, None)]
