import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[3] / "tools/check_layers.py"


@pytest.mark.parametrize(
    ("source", "header", "complaint"),
    [
        ("delta/log/listing.c", "base/error.h", ""),
        ("delta/log/listing.c", "delta/log/listing.h", ""),
        ("cli/main.c", "tarn.h", ""),
        ("base/error.c", "delta/delta.h", "delta is not below base"),
        ("iceberg/scan/scan.c", "delta/delta.h", "delta is not below iceberg"),
        ("lake/lake.c", "delta/log/listing.h", "it is private to delta"),
        ("lake/lake.c", "../delta/delta.h", "write the path from src/"),
        ("lake/lake.c", "tarn.h", "api is not below lake"),
        ("lake/lake.cpp", "base/error.h", "C++ belongs in duckdb"),
        ("extras/extra.c", "base/error.h", "extras is in no layer"),
    ],
)
def test_an_include_is_judged_by_its_layer(tmp_path, source, header, complaint):
    files = {"base/error.h": "", "delta/delta.h": "", "delta/log/listing.h": "", source: f'#include "{header}"'}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run([sys.executable, CHECK, tmp_path], capture_output=True, text=True, check=False)
    assert done.returncode == bool(complaint)
    assert complaint in done.stderr


@pytest.mark.parametrize(
    ("source", "line", "is_refused"),
    [
        ("metastore/apply/records.c", "return tarn_record_put(session, record);", False),
        ("metastore/internal/write.c", '"DELETE FROM grants WHERE role_id = $1"', False),
        ("metastore/expiring_keys.c", 'tarn_session_query(session, "DELETE FROM memos", NULL, NULL);', False),
        ("table/folder_guard.c", "return tarn_store_remove_folder(store, folder);", False),
        ("server/drop.c", "return tarn_record_delete(call->session, id);", True),
        ("server/drop.c", '#include "metastore/internal/writers.h"', True),
        ("cli/grants.c", "tarn_error *tarn_grant_set(tarn_session *session);", True),
        ("catalog/embedded/catalog.c", "return tarn_session_query(session, sql, NULL, NULL);", True),
        ("catalog/embedded/catalog.c", "#include <sqlite3.h>", True),
        ("metastore/locations.c", "return tarn_record_put(session, record);", True),
        ("metastore/apply/records.c", '"UPDATE records SET name = $1"', True),
        ("server/drop.c", "return tarn_store_remove_folder(store, folder);", True),
    ],
)
def test_only_the_one_function_writes_a_record_and_only_the_guard_removes_a_folder(tmp_path, source, line, is_refused):
    writers = "metastore/internal/writers.h"
    for name, text in {writers: (CHECK.parents[1] / "src" / writers).read_text(), source: line}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run([sys.executable, CHECK, tmp_path], capture_output=True, text=True, check=False)
    assert done.returncode == is_refused
    assert (f"{source}:1: cannot use" in done.stderr) == is_refused
