"""The catalog's database, from version 1 to version 2. tests/interop/test_server_postgres.py does so in PostgreSQL."""

import contextlib
import resource
import signal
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


def test_a_lake_that_cannot_be_written_is_read_without_being_migrated(cli, tmp_path):
    def forbid_writes():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    folder = migration.unpack("sqlite", tmp_path)
    with contextlib.closing(sqlite3.connect(folder / "lake/catalog.db")) as database:
        database.execute("PRAGMA journal_mode = DELETE")  # as a server leaves it when it is stopped
    commands = [("sql", "FROM shop.answer, shop.managed"), ("policy", "list"), ("ls", "--dropped")]
    unwritable = [cli(*command, cwd=folder, preexec_fn=forbid_writes).stdout for command in commands]
    assert version(folder) == 1
    assert unwritable == [cli(*command, cwd=folder).stdout for command in commands]
