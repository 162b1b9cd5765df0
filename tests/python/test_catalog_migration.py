"""The catalog's database, from version 1 to version 2. tests/interop/test_server_postgres.py does so in PostgreSQL."""

import contextlib
import sqlite3

from harness import migration


def version(folder):
    with contextlib.closing(sqlite3.connect(folder / "lake/catalog.db")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def test_a_served_lake_of_the_first_release_is_migrated_whole(tmp_path):
    folder = migration.unpack("sqlite", tmp_path)
    assert version(folder) == 1
    migration.check(folder)
    assert version(folder) == 2
