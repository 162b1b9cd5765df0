"""Random rows and conditions. No result depends on the order of rows."""

from harness.differential.columns import path_sql, paths, random_value
from harness.differential.table import BALLAST, KEY

LARGE_ROWS = 6 * 2048
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]


def key_of(table):
    return table.path(KEY)[0]


def favored(run, columns, share):
    """Just the columns that were altered last, that share of the time."""
    altered = [column for column in columns if column.id in run.altered]
    return altered if altered and run.rng.random() < share else columns


def random_key(run):
    return run.rng.randrange(LARGE_ROWS + 100 if run.is_large else 30)


def few_rows(run, columns):
    """Rows with distinct keys, which lie close together so that statistics tell files apart."""
    rng, start = run.rng, random_key(run)

    def row(key):
        values = (f"{key}::{column.type}" if column.id == KEY else random_value(rng, column) for column in columns)
        return f"({', '.join(values)})"

    rows = ", ".join(map(row, rng.sample(range(start, start + 8), rng.randint(1, 5))))
    return f"(FROM (VALUES {rows}) new_row({', '.join(column.sql for column in columns)}))"


def many_rows(run, table):
    """Over 1 MiB of rows, all in one partition."""
    placing = {table.path(column_id)[0].id for column_id in table.partitioning}
    placing |= {column.generated.column_id for column in table.columns if column.generated}

    def values(column):
        if column.id == KEY:
            return f"n::{column.type}"
        if column.id == BALLAST:
            return "sha256(n::VARCHAR) || sha256((-n)::VARCHAR) || repeat('-', 24)"
        nulls = 0 if column.required else 0.15
        choices = [random_value(run.rng, column, nulls) for _ in range(1 if column.id in placing else 3)]
        return f"[{', '.join(choices)}][1 + n % {len(choices)}]"

    select = ", ".join(f"{values(column)} AS {column.sql}" for column in table.writable)
    return f"(SELECT {select} FROM range({LARGE_ROWS}) numbers(n))"


def key_condition(run, alias="t"):
    key, start = f"{alias}.{key_of(run.table).sql}", random_key(run)
    return run.rng.choice([f"{key} BETWEEN {start} AND {start + 9}", f"{key} IN ({start}, {random_key(run)})"])


def condition(run, columns, alias="t", depth=2):
    rng = run.rng
    if depth and rng.random() < 0.3:
        left, right = (condition(run, columns, alias, depth - 1) for _ in range(2))
        return rng.choice([f"({left} AND {right})", f"({left} OR {right})", f"(NOT {left})"])
    path = rng.choice(list(paths(favored(run, columns, 0.3))))
    column, name = path[-1], f"{alias}.{path_sql(path)}"
    tests = ["IS NULL", "IS NOT NULL"]
    if not column.children:
        a, b = (random_key(run) if column.id == KEY else random_value(rng, column, nulls=0.03) for _ in range(2))
        tests += [f"{rng.choice(COMPARISONS)} {a}"] * 6 + [f"IN ({a}, {b})", f"NOT IN ({a}, {b})"]
        tests += [f"BETWEEN {a} AND {b}", f"IN (SELECT unnest([{a}, {b}]))"]
    if column.type == "VARCHAR":
        tests += ["LIKE 'x%'", "LIKE 'K_ln'"]
    return f"({name} {rng.choice(tests)})"


def rows_to_change(run):
    """In a large table this is mostly a few rows, so that most of the file can be kept."""
    rng, broad = run.rng, condition(run, run.table.columns)
    if run.is_large and rng.random() < 0.9:
        return rng.choice([key_condition(run), f"{broad} AND {key_condition(run)}"])
    return rng.choice([key_condition(run), broad, broad])


def assignments(run):
    columns = favored(run, [column for column in run.table.writable if column.id != KEY], 0.6)
    chosen = run.rng.sample(columns, min(len(columns), run.rng.randint(1, 2))) or [key_of(run.table)]

    def value(column):
        if column.type in ("FLOAT", "DOUBLE") and run.rng.random() < 0.3:
            # Not NaN's sign, which SQL can't compare, and which DuckDB's Parquet dictionaries don't keep.
            return f"CASE WHEN isnan(t.{column.sql}) THEN t.{column.sql} ELSE -t.{column.sql} END"
        return "DEFAULT" if column.default and run.rng.random() < 0.3 else random_value(run.rng, column)

    return ", ".join(f"{column.sql} = {value(column)}" for column in chosen)
