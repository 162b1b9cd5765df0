"""The fast route: Polars reads a table's Parquet files itself, as tarn_plan lists them."""

import functools
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import polars as pl

from tarn._polars import cloud


class File(NamedTuple):
    """A row of tarn_plan."""

    path: str
    rows: int
    stored: str
    constants: str
    deleted: str | None
    engine_path: str


Query = Callable[[str], pl.DataFrame]
_FOOTERS_AT_ONCE = 32
_WIDENING: list[list[object]] = [[pl.Int8, pl.Int16, pl.Int32, pl.Int64], [pl.Float32, pl.Float64]]


def scan_files(files: Sequence[File], schema: Mapping[str, pl.DataType], query: Query) -> pl.LazyFrame | None:
    """None if Polars would give a column another type than the table's."""
    access = cloud.scan_options(files[0].engine_path) if files and files[0].engine_path != files[0].path else {}
    options = {"glob": False, "hive_partitioning": False, **access}
    with ThreadPoolExecutor(_FOOTERS_AT_ONCE if access else 1) as threads:
        schemas = list(threads.map(lambda file: pl.scan_parquet(file.path, **options).collect_schema(), files))
    alike = defaultdict(list)
    for file, in_file in zip(files, schemas, strict=True):
        alike[tuple((name, in_file.get(name)) for name in json.loads(file.stored))].append(file)

    frames = []
    for layout, group in alike.items():
        constants = _constants(group, query)
        stored = {name: dtype for name, dtype in layout if dtype is not None}
        constant_names = iter(constants.columns)
        sources = [next(constant_names) if name is None else name for name, _ in layout]
        found = stored | constants.schema
        if len(found) != len(schema) or not all(map(_widens, map(found.get, sources), schema.values())):
            return None
        # By position, since Polars takes a name such as "^a$" for a pattern.
        columns = (pl.nth(list(found).index(source)) for source in sources)
        named = (column.cast(dtype).alias(name) for column, (name, dtype) in zip(columns, schema.items(), strict=True))
        frames.append(_scan_alike(group, stored, constants, options).select(named))
    return pl.concat(frames) if frames else pl.LazyFrame(schema=schema)


def can_filter(expression: pl.Expr) -> bool:
    """Polars 2.2 panics when `is_in` looks for a null in a REQUIRED column, as DuckDB writes one that has none."""
    try:
        return '"nulls_equal":true' not in expression.meta.serialize(format="json")
    except pl.exceptions.PolarsError:
        return True


def _widens(found: pl.DataType | None, wanted: pl.DataType) -> bool:
    if isinstance(found, pl.Decimal) and isinstance(wanted, pl.Decimal):
        return found.scale == wanted.scale and found.precision <= wanted.precision
    ladders = (ladder for ladder in _WIDENING if found in ladder and wanted in ladder)
    return found == wanted or any(ladder.index(found) < ladder.index(wanted) for ladder in ladders)


def _constants(files: Sequence[File], query: Query) -> pl.DataFrame:
    """A row for each file. DuckDB reads the values, so they have the types that it gives the table's columns."""
    if not files[0].constants:
        return pl.DataFrame()
    rows = {text: row for row, text in enumerate(dict.fromkeys(file.constants for file in files))}
    values = query("VALUES " + ", ".join(f"({text})" for text in rows))
    return values[[rows[file.constants] for file in files]].rename(lambda name: f"_tarn${name}")


def _scan_alike(
    files: Sequence[File], stored: Mapping[str, pl.DataType], constants: pl.DataFrame, options: Mapping[str, Any]
) -> pl.LazyFrame:
    by_path = {file.path: file for file in files}

    def kept_rows(file: File) -> pl.Series | None:
        if file.deleted is None:
            return None
        positions = pl.Series([file.deleted]).str.split(",").explode().cast(pl.UInt32)
        return pl.repeat(True, file.rows, eager=True).scatter(positions, False)

    def selections(asked: pl.DataFrame) -> pl.DataFrame:
        kept = [kept_rows(by_path[path]) for path in asked["path"]]
        return pl.Series("selection_vector", kept, pl.List(pl.Boolean)).to_frame()

    return pl.scan_parquet(
        [file.path for file in files],
        schema=dict(stored),
        extra_columns="ignore",
        **options,
        _hive_partitions=constants if constants.width else None,
        _deletion_files=("delta-deletion-vector", selections) if any(file.deleted for file in files) else None,
    )


@functools.cache
def passes_self_test() -> bool:
    """Polars' private arguments change between releases, so they are tried once before they are trusted."""
    constants = pl.DataFrame({"part": ["x", None]})
    schema = pl.Schema({"part": pl.String(), "n": pl.Int64()})
    try:
        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{i}.parquet" for i in (0, 1)]
            files = [File(path, 4, '[null, "a"]', str(i), (None, "0,2")[i], path) for i, path in enumerate(paths)]
            for i, file in enumerate(files):
                pl.select(other=0, a=pl.int_range(4 * i, 4 * i + 4)).write_parquet(file.path, row_group_size=2)
            frame = scan_files(files, schema, lambda _: constants)
            return frame is not None and [
                frame.filter(pl.col("n") > 2).collect().rows(),
                frame.filter(pl.col("part").is_null()).select("n").collect().rows(),
                frame.slice(4, 1).collect().rows(),
                frame.select(pl.len()).collect().rows(),
            ] == [[("x", 3), (None, 5), (None, 7)], [(5,), (7,)], [(None, 5)], [(6,)]]
    except (Exception, pl.exceptions.PanicException):
        return False
