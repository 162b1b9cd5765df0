"""Tables that other engines wrote, through `tarn.scan`."""

import subprocess
import sys

import pytest

from harness import polars_readers
from harness.isolation import CORPUS


@pytest.mark.skipif(not CORPUS, reason="TARN_TEST_CORPUS names no folder")
@pytest.mark.parametrize("reader", ["preferring_files", "through_duckdb"])
def test_every_table_of_the_corpus_scans_right(reader):
    command = [sys.executable, "-B", CORPUS / "check.py", CORPUS, "--reader", f"{polars_readers.__file__}:{reader}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
