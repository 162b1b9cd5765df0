"""Prints how much of the C code has run in the tests under SANITIZE=1.

coverage.py          lines and branches, by folder
coverage.py FOLDER   the lines of src/FOLDER that never ran
"""

import json
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TREES = [Path("build", tree, "CMakeFiles/tarn_c.dir/src") for tree in ("sanitize", "module-sanitize")]


def sources(objects: Path) -> Iterator[tuple[Path, list[dict[str, Any]]]]:
    """Each C file's path from src/, and gcov's account of its lines."""
    notes = sorted(objects.rglob("*.gcno"))
    command: list[str | Path] = ["gcov", "--json-format", "--stdout", "--branch-probabilities", *notes]
    reports = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    for report in map(json.loads, reports):
        path = Path(report["data_file"]).relative_to(objects).with_suffix("")
        for file in report["files"]:
            if file["file"].endswith(f"src/{path}") and Path("src", path).exists():
                yield path, file["lines"]


def combined() -> dict[Path, list[dict[str, Any]]]:
    """The trees compile the same source alike, so their lines and branches pair up."""
    total: dict[Path, list[dict[str, Any]]] = {}
    for path, lines in (source for tree in TREES if any(tree.rglob("*.gcda")) for source in sources(tree)):
        if total.setdefault(path, lines) is lines:
            continue
        for line, more in zip(total[path], lines, strict=True):
            line["count"] += more["count"]
            for branch, again in zip(line["branches"], more["branches"], strict=True):
                branch["count"] += again["count"]
    return total


def print_table(files: dict[Path, list[dict[str, Any]]]) -> None:
    folders: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for path, lines in files.items():
        counts = [branch["count"] for line in lines for branch in line["branches"]]
        ran = sum(line["count"] > 0 for line in lines)
        folders[path.parts[0]].update(lines=len(lines), ran=ran, branches=len(counts), taken=sum(map(bool, counts)))
    print(f"{'':10}{'lines':>8}{'run':>6}{'branches':>10}{'taken':>7}")
    for name, n in (*folders.items(), ("all", sum(folders.values(), Counter[str]()))):
        print(f"{name:10}{n['lines']:8}{n['ran'] / n['lines']:6.0%}{n['branches']:10}{n['taken'] / n['branches']:7.0%}")


def print_unrun(files: dict[Path, list[dict[str, Any]]], folder: str) -> None:
    for path, lines in files.items():
        text = Path("src", path).read_text().splitlines()
        for number in (line["line_number"] for line in lines if not line["count"] and path.is_relative_to(folder)):
            print(f"src/{path}:{number}: {text[number - 1].strip()}")


if __name__ == "__main__":
    counted = combined()
    if not counted:
        sys.exit("error: no test has run yet\nhint: Run: make test-c test-sql SANITIZE=1")
    if sys.argv[1:]:
        print_unrun(counted, sys.argv[1])
    else:
        print_table(counted)
