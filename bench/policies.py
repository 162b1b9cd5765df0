"""Reads a table under a row filter and a column mask through `tarn serve`: again and again, and after each commit."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tarn
from bench.checks import expect
from harness.server import TARN, serve  # type: ignore[import-not-found]

ROWS = 8_000_000
ROUNDS = 15  # more than lie between two of Delta's checkpoints
LIMIT_RATIO = 2
TABLE = (
    "SELECT range AS id, ['EU', 'US'][range % 2 + 1] AS region, 'u' || range || '@example.com' AS email,"
    " (hash(range) % 100000)::BIGINT AS cents FROM range({})"
)
QUERY = "SELECT count(*), sum(cents), max(email) FROM {}"


def run(owner: tarn.Lake, reader: tarn.Lake, folder: Path, format: str, rows: int) -> float:
    """Returns the time of a read after a commit, as a multiple of a repeated one's."""
    name = f"s.{format}"
    owner.sql(f"CREATE TABLE {name} WITH (format = '{format}') AS {TABLE.format(rows)}")
    for policy in (["filter", name, "ana", "region = 'EU'"], ["mask", name, "email", "ana", "left(email, 2) || '***'"]):
        subprocess.run([*TARN, "policy", *policy, "--catalog", folder], check=True, capture_output=True)
    visible = f"(SELECT cents, left(email, 2) || '***' AS email FROM {name} WHERE region = 'EU')"
    [(count, cents, email)] = owner.sql(QUERY.format(visible)).fetchall()

    def read(commits: int) -> float:
        start = time.perf_counter()
        answer = reader.sql(QUERY.format(name)).fetchall()
        seconds = time.perf_counter() - start
        expect(f"{format} after {commits} commits", answer, [(count + commits, cents + commits, email)])
        return seconds

    first = read(0)
    after_commit, repeated = [], []
    for commits in range(1, ROUNDS + 1):
        owner.sql(f"INSERT INTO {name} VALUES ({rows + commits}, 'EU', 'a@example.com', 1)")
        after_commit.append(read(commits))
        repeated.append(read(commits))
    fresh, again = statistics.median(after_commit), statistics.median(repeated)
    print(f"{format:<10}{first * 1000:10.0f}{again * 1000:10.0f}{fresh * 1000:16.0f}{fresh / again:8.2f}")
    return fresh / again


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench.policies", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of 8 million rows; below 1, no time is judged")
    scale = parser.parse_known_args()[0].scale
    rows = max(10, int(ROWS * scale))
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as server, tarn.connect(server.lake) as owner:
        owner.sql("CREATE SCHEMA s")
        root = server.root()
        ana = root.new_principal("ana")
        root.grant("ana", "TABLE_READ_DATA", "s", "namespace")
        print(f"{rows:,} rows\n{'ms':<10}{'first':>10}{'repeated':>10}{'after a commit':>16}{'ratio':>8}")
        with tarn.connect(f"iceberg+{server.url}/api/catalog", token=ana.token) as reader:
            ratios = [run(owner, reader, server.lake, format, rows) for format in ("delta", "iceberg")]
    if scale < 1:
        return 0
    is_kept = max(ratios) <= LIMIT_RATIO
    print(f"a read after a commit in at most {LIMIT_RATIO} times a repeated one: {'kept' if is_kept else 'EXCEEDED'}")
    return 0 if is_kept else 1


if __name__ == "__main__":
    sys.exit(main())
