"""The command under a pseudo-terminal, and under real signals."""

import os
import pty
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

ENDLESS_INSERT = "INSERT INTO t SELECT i % 7 FROM range(1e18::BIGINT) r(i)"


class Terminal:
    def __init__(self, command, folder):
        self.fd, child = pty.openpty()
        # setsid makes it the controlling terminal, so that Ctrl-C is a signal.
        command, variables = ["setsid", "--ctty", *command], {**os.environ, "TERM": "xterm"}
        self.process = subprocess.Popen(command, cwd=folder, env=variables, stdin=child, stdout=child, stderr=child)
        os.close(child)
        self.unread = b""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, text):
        """Reads up to the end of the text, and returns what came before it."""
        while text.encode() not in self.unread:
            assert select.select([self.fd], [], [], 60)[0], self.unread
            self.unread += os.read(self.fd, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def wait_for_keys(self, prompt="tarn> "):
        """The line editor shows its prompt a moment before it starts to read."""
        self.expect(prompt)
        wait_until(lambda: Path(f"/proc/{self.process.pid}/stat").read_text().split()[2] == "S")


def wait_until(condition):
    while not condition():
        time.sleep(0.01)


@pytest.fixture
def terminal(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    started = []

    def start(*arguments):
        started.append(Terminal([*cli.command, *arguments], tmp_path))
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()
        os.close(each.fd)


def test_the_shell_runs_statements_and_survives_errors(terminal):
    shell = terminal("sql")
    shell.wait_for_keys()
    shell.type("SELECT 'a;\n")
    shell.wait_for_keys("  ... ")
    shell.type("é' || 6 * 7 AS x; -- done\n")
    shell.expect("a;\\né42")
    shell.wait_for_keys()
    shell.type("FROM missing;\n")
    shell.expect("error: ")
    shell.wait_for_keys()
    shell.type("BEGIN;\n")
    shell.wait_for_keys("tarn* ")
    shell.type("ROLLBACK;\n")
    shell.wait_for_keys()
    shell.type("\x04")
    assert shell.process.wait() == 0


def test_the_shell_remembers_statements_privately(terminal, tmp_path):
    for keys in "SELECT 6 * 7;\n", "\x1b[A\n":
        shell = terminal("sql")
        shell.wait_for_keys()
        shell.type(keys)
        shell.expect(" 42\r")
        shell.wait_for_keys()
        shell.type("quit\n")
        assert shell.process.wait() == 0
    assert (tmp_path / ".tarn_history").stat().st_mode & 0o777 == 0o600


def test_ctrl_c_in_the_shell_cancels_a_line_or_a_statement(terminal, lake):
    lake.sql("CREATE TABLE t AS SELECT 1 AS a")
    shell = terminal("sql")
    shell.wait_for_keys()
    shell.type("DROP TABLE t\n")
    shell.wait_for_keys("  ... ")
    shell.type("\x03")
    for _ in range(2):
        shell.wait_for_keys()
        shell.type(f"{ENDLESS_INSERT};\n")
        shell.expect(" s  running")
        shell.type("\x03")
        shell.expect("error: interrupted")
    shell.wait_for_keys()
    shell.type("SELECT count(*) + 41 FROM t;\n")
    shell.expect(" 42\r")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_commits_nothing_and_leaves_no_files(cli, lake, tmp_path, number):
    lake.sql("CREATE TABLE t (a BIGINT)")
    with subprocess.Popen([*cli.command, "sql", ENDLESS_INSERT], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        wait_until(lambda: process.poll() is not None or any(tmp_path.rglob("*.parquet")))
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (1, b"error: interrupted\n")
    assert len(lake.history("t")) == 1
    assert not any(tmp_path.rglob("*.parquet"))


def test_a_load_shows_progress_and_stops_at_ctrl_c(terminal, lake, tmp_path):
    os.mkfifo(tmp_path / "slow.csv")
    load = terminal("load", "t", "slow.csv")
    with open(tmp_path / "slow.csv", "w") as pipe:
        print("id\n1", file=pipe, flush=True)
        load.expect(" s  ")
        load.type("\x03")
        load.expect("error: interrupted")
    assert load.process.wait() == 1
    assert lake.sql("SHOW ALL TABLES").fetchall() == []


def test_csv_on_a_terminal_has_no_control_characters(terminal):
    assert "\x1b" not in terminal("sql", "SELECT chr(27) || '[2J' AS a, 'end'", "-o", "csv").expect("\\u001b[2J,end")
