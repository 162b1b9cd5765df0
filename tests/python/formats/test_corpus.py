"""Tables that other engines wrote."""

import subprocess
import sys

import pytest

from harness.isolation import CORPUS


@pytest.mark.skipif(not CORPUS, reason="TARN_TEST_CORPUS names no folder")
@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_every_table_of_the_corpus_reads_right(format):
    command = [sys.executable, "-B", CORPUS / "check.py", CORPUS, f"{format}-*"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
