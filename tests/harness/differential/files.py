"""Large files with small row groups, which are spliced as huge ones are at a tenth of the cost."""

import contextlib
from pathlib import Path

import pyarrow.parquet as pq

from harness.differential.columns import text


def data_files(run):
    return {
        Path(path.removeprefix("file://")) for (path,) in run.query(f"SELECT path FROM tarn_files('{run.table.sql}')")
    }


def field_ids(fields):
    """The value of COPY's option FIELD_IDS that keeps the ids of these Arrow fields."""
    entries = []
    for field in fields:
        children = [field.type.field(index) for index in range(field.type.num_fields)]
        if hasattr(field.type, "key_field"):
            children = [field.type.key_field.with_name("key"), field.type.item_field.with_name("value")]
        own = [f"__duckdb_field_id: {int(id_)}"] if (id_ := (field.metadata or {}).get(b"PARQUET:field_id")) else []
        if inner := own + field_ids(children):
            entries.append(f"{text(field.name)}: {{{', '.join(inner)}}}")
    return entries


def cut_row_groups(run, path):
    """Writes an uncompressed file again, with the same rows and size, as a writer of small row groups would."""
    ids, copy = field_ids(pq.read_schema(path)), path.with_suffix(".copy")
    options = "FORMAT parquet, ROW_GROUP_SIZE 2048" + (f", FIELD_IDS {{{', '.join(ids)}}}" if ids else "")
    run.native.execute(f"COPY (FROM read_parquet({text(path)}, hive_partitioning = false)) TO {text(copy)} ({options})")
    content = copy.read_bytes()
    copy.unlink()
    # Compression made room. Readers find the footer from the end and the chunks by offset, so a gap does no harm.
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    path.write_bytes(content[:footer] + bytes(path.stat().st_size - len(content)) + content[footer:])
    run.log.append(f"/* The test cut {path.name} into row groups of 2048 rows */")


@contextlib.contextmanager
def count_splices(run):
    """Tarn would write so few rows as one row group, so a new file with several has been spliced."""
    before = data_files(run) if run.is_large else None
    yield
    if run.is_large and any(pq.read_metadata(path).num_row_groups > 1 for path in data_files(run) - before):
        run.seen[f"{run.table.format} splice"] += 1
