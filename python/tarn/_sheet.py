"""A program that turns a sheet of an Excel workbook into text. src/load/input/workbook.c runs it, and says how.

It uses openpyxl, which streams. calamine is faster, but reads #DIV/0! as an empty cell, and takes memory for every
empty cell up to the last one that is filled.
"""

import os
import re
import resource
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

MOST_ROWS, MOST_COLUMNS = 1_048_576, 10_000
MOST_UNPACKED_GIB = MOST_MEMORY_GIB = 4
ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
STORED_CONTROL = re.compile("_x(00[01][0-9A-F])_")  # ECMA-376, ST_Xstring


class RefusalError(Exception):
    """A reason, and a hint."""


def open_workbook(*, computed: bool) -> Any:
    import openpyxl

    file = open("/dev/stdin", "rb")  # noqa: SIM115 - the workbook reads it until the program ends
    members = zipfile.ZipFile(file).infolist()
    if not any(member.filename.endswith("workbook.xml") for member in members):
        raise RefusalError("it is a ZIP archive, but no .xlsx workbook", "Unpack it, or save it from Excel as .xlsx.")
    if sum(member.file_size for member in members) > MOST_UNPACKED_GIB << 30:  # zipfile reads no more than that says
        raise RefusalError(f"it is over {MOST_UNPACKED_GIB} GiB once unpacked", "Save the sheet as CSV.")
    return openpyxl.load_workbook(file, read_only=True, data_only=computed, keep_links=False)


def choose_sheet(workbook: Any, wanted: str | None) -> Any:
    sheets = workbook.worksheets
    if wanted is None:
        found = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    else:
        found = [sheet for sheet in sheets if sheet.title.casefold() == wanted.casefold()]
        found = found or [sheet for number, sheet in enumerate(sheets, 1) if str(number) == wanted]
    if len(found) == 1:
        return found[0]
    reason = f"it has {len(found)} sheets" if wanted is None else f'it has no sheet "{wanted}"'
    raise RefusalError(reason, f"Choose with --sheet among: {', '.join(sheet.title for sheet in sheets)}.")


def rows_of(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # openpyxl would trust the stated size, which some writers get wrong
    return enumerate(sheet.iter_rows(), 1)


def formula_finder(title: str) -> Callable[[Any], bool]:
    """Says, for cells in the order of their rows, which hold a formula. That takes a second pass, so it starts late."""
    rows = cache(lambda: rows_of(open_workbook(computed=False)[title]))
    number, row = 0, ()

    def is_formula(cell: Any) -> bool:
        nonlocal number, row
        while number < cell.row:
            number, row = next(rows())
        return bool(row[cell.column - 1].data_type == "f")

    return is_formula


def number_text(value: int | float, number_format: str) -> str:
    """A fraction has the 15 digits that Excel shows: 3 * 79.9 is 239.7 there, not 239.70000000000002."""
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 2**53):
        return format(Decimal(f"{value:.15g}"), "f" if 1e-10 <= abs(value) < 1e15 else "e")
    is_code = value >= 0 and not number_format.strip("0")  # such as a postcode in the format 0000
    return str(int(value)).zfill(len(number_format) if is_code else 0)


def cell_text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            return number_text(value, cell.number_format)
        case datetime():
            shows_time = "h" in cell.number_format.lower()
            return value.isoformat(" ") if shows_time or value.time() != time() else value.date().isoformat()
        case timedelta():
            hours, rest = divmod(abs(value), timedelta(hours=1))
            return f"{'-' * (value.days < 0)}{hours:02}{str(rest)[1:]}"
        case str():
            text = STORED_CONTROL.sub(lambda code: chr(int(code[1], 16)), value)
            return f'"{text.translate(ESCAPES)}"'
    return str(value)


def row_texts(sheet: Any) -> Iterator[list[str]]:
    is_formula = formula_finder(sheet.title)
    for number, row in rows_of(sheet):
        if number > MOST_ROWS:
            raise RefusalError(f'sheet "{sheet.title}" has over {MOST_ROWS} rows', "Save it again from Excel.")
        for cell in row:
            if cell.value is None and cell.data_type == "n" and hasattr(cell, "row") and is_formula(cell):
                reason = f"the formula in {sheet.title}!{cell.coordinate} has never been computed"
                raise RefusalError(reason, "Open the workbook in a spreadsheet program, and save it.")
        texts = [cell_text(cell) for cell in row]
        while texts and not texts[-1]:
            texts.pop()
        if len(texts) > MOST_COLUMNS:
            reason = f'row {number} of sheet "{sheet.title}" has over {MOST_COLUMNS} columns'
            raise RefusalError(reason, "Clear the cells far to the right.")
        yield texts


def write_sheet(sheet: Any) -> None:
    """A row is stored without its last empty cells, so the width is known only at the end."""
    counts = []
    with tempfile.TemporaryFile() as lines, open(sys.stdout.fileno(), "wb", closefd=False) as out:
        for texts in row_texts(sheet):
            counts.append(len(texts))
            lines.write(",".join(texts).encode() + b"\n")
        while counts and not counts[-1]:
            counts.pop()
        width = max(counts, default=0)
        lines.seek(0)
        for count, line in zip(counts, lines, strict=False):
            out.write(line[:-1] + b"," * (count and width - count) + b"\n")


def main(wanted: str | None = None) -> tuple[int, list[str]]:
    try:
        sheet = choose_sheet(open_workbook(computed=True), wanted)
        write_sheet(sheet)
    except RefusalError as refusal:
        return 1, list(refusal.args)
    except ImportError:
        return 1, ["it is an Excel workbook, and openpyxl is not installed", "Run: pip install openpyxl"]
    except MemoryError:
        return 1, [f"reading it takes over {MOST_MEMORY_GIB} GiB of memory", "Save the sheet as CSV."]
    except Exception as error:  # openpyxl passes on whatever a damaged file causes
        return 1, [f"it cannot be read as a workbook: {error}", "Fetch the file again, or save it again from Excel."]
    return 0, [sheet.title]


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # about styles and extensions that openpyxl passes over
    sys.modules["numpy"] = None  # type: ignore[assignment]  # openpyxl would import it, only to write its numbers
    if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY_GIB << 30, resource.RLIM_INFINITY))
    status, remarks = main(*sys.argv[1:])
    os.write(
        sys.stderr.fileno(),
        "".join(" ".join(remark.splitlines()) + "\n" for remark in remarks).encode(errors="replace"),
    )
    sys.exit(status)
