"""Compares rows as multisets."""

from collections import Counter

from harness.differential.columns import row_text


def digest_sql(columns, rows):
    return f"SELECT count(*), coalesce(sum(hash({row_text(columns)})), 0) FROM {rows}"


def assert_same_rows(run, columns, actual, expected):
    if run.query(digest_sql(columns, actual)) == run.native.execute(digest_sql(columns, expected)).fetchall():
        return
    select = f"SELECT {row_text(columns)} FROM"
    got = Counter(row for (row,) in run.query(f"{select} {actual}"))
    wanted = Counter(row for (row,) in run.native.execute(f"{select} {expected}").fetchall())
    lines = [f"{actual} has other rows than the native table, in {[column.name for column in columns]}"]
    for label, rows in (("extra", got - wanted), ("missing", wanted - got)):
        lines += [f"{rows.total()} {label}", *(f"  {row}" for row in sorted(rows)[:5])]
    raise AssertionError("\n".join(lines))
