"""The SQL scripts are worth only as much as the runner's refusal of wrong ones."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
RUNNER = [sys.executable, "tests/sql/runner/in_wheel.py", "build/module/libsqllogictest.so"]


def run(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(script)
    return subprocess.run([*RUNNER, path], cwd=ROOT, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("\nquery I\nSELECT 1\n----\n2", "a.test:2 [delta]: row 1 differs"),
        ("query I\nFROM range(2)\n----\n0", "gave 2 rows, not 1"),
        ("query I\nSELECT 1, 2\n----\n1\t2", "has 2 columns, not 1"),
        ("query I\nFROM range(2)\n----\n1\n0", "row 1 differs"),
        ("query I\nSELECT 'a'\n----\n<REGEX>:b", "row 1 differs"),
        ("statement ok\nSELECT 1; FROM missing; SELECT 2", "the statement failed"),
        ("statement error\nSELECT 1\n----\nanything", "the statement succeeded"),
        ("statement error\nFROM missing -- quoted back\n----\nquoted back", "wrong error"),
        ("statement error\nFROM missing", "part of the message"),
        ("loop i 0 3\n\nquery I\nSELECT ${i} < 2\n----\ntrue\n\nendloop", "[delta, i=2]"),
        ("foreach x a\n\nstatement ok\nSELECT 1", 'no "endloop"'),
        ("statment ok\nSELECT 1", "unknown directive"),
        ("require iceberg\n\nstatement ok\nSELECT 1", "0 passed, 0 failed, 1 skipped"),
    ],
)
def test_a_wrong_script_fails(tmp_path, script, complaint):
    done = run(tmp_path / "a.test", script)
    assert done.returncode == 1
    assert complaint in done.stdout


def test_a_script_runs_on_each_variant(tmp_path):
    script = "query TTT\nSELECT [1, NULL], '', NULL\n----\n[1, NULL]\t(empty)\tNULL\n\n"
    script += "onlyif iceberg\nskipif iceberg-v3\nstatement ok\nFROM missing"
    done = run(tmp_path / "sql/a.test", script)
    assert "3 passed, 2 failed, 0 skipped" in done.stdout
    assert "[iceberg-mor]: the statement failed" in done.stdout
