"""Fixtures for every Python test."""

import subprocess
import sys

import hypothesis
import pytest

from harness.isolation import isolate
from harness.variants import VARIANTS

# The same examples on every run; --hypothesis-profile=explore looks for new ones.
hypothesis.settings.register_profile("repeatable", deadline=None, derandomize=True, max_examples=25)
hypothesis.settings.register_profile("explore", deadline=None, derandomize=False, max_examples=1000)
hypothesis.settings.load_profile("repeatable")


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(monkeypatch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(params=VARIANTS, ids=lambda variant: variant.name)
def variant(request):
    return request.param


@pytest.fixture
def lake(tmp_path):
    """A connection to an empty embedded lake in tmp_path/lake."""
    import tarn

    with tarn.connect(str(tmp_path / "lake")) as connection:
        connection.duckdb.execute("SET GLOBAL TimeZone = 'UTC'; SET autoinstall_known_extensions = false")
        yield connection


@pytest.fixture
def cli(tmp_path):
    """Runs `tarn` in tmp_path, where its default catalog is that of `lake`. `status=None` accepts any exit status."""

    def run(*arguments, status=0, input="", **options):
        command = [*run.command, *map(str, arguments)]
        options = {"cwd": tmp_path, "capture_output": True, "text": True, "input": input, **options}
        done = subprocess.run(command, check=False, **options)
        assert status in (None, done.returncode), f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    run.command = [sys.executable, "-P", "-m", "tarn"]
    return run


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """`tarn serve` on a new lake. A module that needs other arguments defines its own."""
    from harness.server import serve

    with serve(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="module")
def root(server):
    """A client of `server`, signed in as its first administrator."""
    return server.root()


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
