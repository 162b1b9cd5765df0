"""The bicycle shop. Its figures are worked out from the files in examples/shop/data."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

SHOP = Path(__file__).parents[3] / "examples/shop"
REPORT = [
    ("Oslo", "2", "5", "4577.90"),  # 1499.00 + 79.90 + 2890.00 + 2 * 54.50; order 1003 is cancelled
    ("Tromsø", "2", "5", "294.79"),  # 4 * 64.95 + 34.99
    ("Bergen", "2", "10", "176.29"),  # 6 * 6.50 + 2 * 42.25 + 24.99 + 27.80
]


def report_in(output):
    return re.findall(r"(\w+)\W+(\d+)\W+(\d+)\W+(\d+\.\d\d)\b", output)[-3:]


def test_two_days_on_the_command_line(cli, tmp_path):
    (tmp_path / "tarn").write_text(f'#!/bin/sh\nexec {shlex.join(cli.command)} "$@"\n')
    (tmp_path / "tarn").chmod(0o755)
    variables = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    output = subprocess.run([SHOP / "run"], env=variables, capture_output=True, text=True, check=True).stdout
    loads = re.findall(r"(\d+) inserted, (\d+) updated, 0 deleted, (\d+) unchanged", output)
    assert loads == [("5", "0", "0"), ("8", "0", "0"), ("2", "2", "1"), ("4", "1", "1")]
    assert report_in(output) == REPORT


def test_headers_and_lines_land_together():
    output = subprocess.run([sys.executable, SHOP / "together.py"], capture_output=True, text=True, check=True).stdout
    assert re.findall(r"(\d+) orders, (\d+) lines", output) == [("5", "8"), ("5", "8"), ("7", "12")]
    assert report_in(output) == REPORT
