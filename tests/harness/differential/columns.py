"""Types, their awkward values, and how rows follow a change of columns."""

from dataclasses import dataclass, field

LONG = "x" * 31  # statistics cut texts at 16 characters in Iceberg, and at 32 in Delta
REALS = ["-0.0", "0.0", "0.1", "1.5", "-1.5", "nan", "inf", "-inf"]
MOMENTS = ["0001-01-01", "1969-12-31 23:59:59.999999", "1970-01-01", "2024-02-29 23:30:00.000501", "2024-03-01"]
VALUES = {
    "BOOLEAN": ["true", "false"],
    "TINYINT": ["-128", "-1", "0", "7", "127"],
    "SMALLINT": ["-32768", "-1", "0", "7", "300", "32767"],
    "INTEGER": ["-2147483648", "-1", "0", "7", "100000", "2147483647"],
    "BIGINT": ["-9223372036854775808", "-1", "0", "7", "9007199254740993", "9223372036854775807"],
    "FLOAT": [*REALS, "3.4028235e38", "1e-45"],
    "DOUBLE": [*REALS, "1.7976931348623157e308", "5e-324"],
    "DECIMAL(5,2)": ["-999.99", "-0.01", "0", "1.5", "999.99"],
    "DECIMAL(9,2)": ["-9999999.99", "-0.01", "0", "1.5", "9999999.99"],
    "DECIMAL(18,2)": ["-9999999999999999.99", "0", "1.5", "9007199254740993.01"],
    "DECIMAL(24,2)": ["-" + "9" * 22 + ".99", "-0.01", "1.5", "9" * 22 + ".98", "9" * 22 + ".99"],
    "DECIMAL(38,10)": ["-" + "9" * 28, "0.0000000001", "1.5", "9" * 28 + ".9999999999"],
    "VARCHAR": [
        *["", " ", "a", "A", "B", "Köln", "koln", "a/b=c%20", "it's", "NULL", "__HIVE_DEFAULT_PARTITION__"],
        *[LONG + "éa", LONG + "éb", LONG.upper() + "ÉA", "\U0010ffff" * 33],
    ],
    "BLOB": ["", "a", r"\x00", r"\x80\x00", r"\xFF" * 17, LONG],
    "DATE": ["0001-01-01", "1582-10-10", "1969-12-31", "2024-02-29", "2024-03-01", "9999-12-31"],
    "TIMESTAMP": [*MOMENTS, "9999-12-31 23:59:59.999999"],
    "TIMESTAMPTZ": [*MOMENTS, "9999-12-31 23:59:59.999999"],
    "TIMESTAMP_NS": ["1969-12-31 23:59:59.999999999", "2024-02-29 23:30:00.000000001", "2024-03-01"],
    "TIME": ["00:00:00", "12:00:00.000001", "23:59:59.999999"],
    "UUID": [digit * 32 for digit in "078f"],
}
NESTED = ("STRUCT", "LIST", "MAP")
INTEGERS = ["TINYINT", "SMALLINT", "INTEGER", "BIGINT"]
DECIMALS = [name for name in VALUES if name.startswith("DECIMAL")]
DEFAULTS = {
    **dict.fromkeys(INTEGERS, "7"),
    **dict.fromkeys(["FLOAT", "DOUBLE", *DECIMALS], "1.5"),
    "BOOLEAN": "true",
    "VARCHAR": "'it''s'",
    "DATE": "DATE '2024-02-29'",
}
# Among them are keywords, names that differ only in case, and names that generated SQL is likely to use itself.
NAMES = [
    *["a", "A", "b", "qty", "Köln", "two words", 'quo"te', "it's", "select", "day", "key", "value", "element"],
    *["source", "target", "data", "run", "stored", "fresh", "file", "filename", "file_row_number", "pos", "version"],
]


@dataclass
class Column:
    """A column, or a field of one. Its `id` stays the same through renames and widenings."""

    id: int
    name: str
    type: str  # a key of VALUES, or STRUCT, LIST or MAP
    children: list["Column"] = field(default_factory=list)
    required: bool = False
    default: str | None = None
    initial: str | None = None  # the value in rows that are older than the column
    generated: "Expression | None" = None
    first_type: str | None = None  # if it has been widened

    @property
    def sql(self):
        return quoted(self.name)

    @property
    def type_sql(self):
        inner = [child.type_sql for child in self.children]
        if self.type == "STRUCT":
            return f"STRUCT({', '.join(f'{child.sql} {child.type_sql}' for child in self.children)})"
        if self.type == "MAP":
            return f"MAP({inner[0]}, {inner[1]})"
        return f"{inner[0]}[]" if self.type == "LIST" else self.type

    @property
    def shape(self):
        return self.id, self.type, [(child.name, child.shape) for child in self.children]


@dataclass(frozen=True)
class Expression:
    """A table's rule about one column: as Tarn is given it, and in a form that no session setting changes."""

    column_id: int
    sql: str
    exact_sql: str


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def text(value):
    return "'" + str(value).replace("'", "''") + "'"


def path_sql(path):
    return ".".join(column.sql for column in path)


def paths(columns, through=("STRUCT",), above=()):
    """Each column and field, as the tuple that leads to it. A map's key is left out, since it can't be altered."""
    for column in columns:
        yield (*above, column)
        if column.type in through:
            yield from paths(column.children[column.type == "MAP" :], through, (*above, column))


def literal(type_, value):
    if type_ == "TIMESTAMPTZ":  # its text would be read in the session's calendar
        return f"make_timestamptz(epoch_us(TIMESTAMP {text(value)}))"
    return f"{text(value)}::{type_}"


def random_value(rng, column, nulls=0.15):
    if rng.random() < (nulls / 8 if column.required else nulls):
        return f"NULL::{column.type_sql}"
    if column.type == "STRUCT":
        return "{" + ", ".join(f"{text(child.name)}: {random_value(rng, child)}" for child in column.children) + "}"
    if column.type == "LIST":
        items = (random_value(rng, column.children[0]) for _ in range(rng.randrange(3)))
        return f"[{', '.join(items)}]::{column.type_sql}"
    if column.type == "MAP":
        entries = (f"'{key}': {random_value(rng, column.children[1])}" for key in "kl"[: rng.randrange(3)])
        return f"MAP {{{', '.join(entries)}}}::{column.type_sql}"
    return literal(column.type, rng.choice(VALUES[column.type]))


def converted(value, old, new):
    """SQL for `value`, of the column `old`, once that column has become `new`."""
    if old.shape == new.shape:
        return value
    item = f"item{new.id}"
    if new.type == "STRUCT":
        fields = ", ".join(f"{text(name)}: {sql}" for name, sql in carried(value, old.children, new.children))
        return f"CASE WHEN {value} IS NOT NULL THEN {{{fields}}} END"
    if new.type == "LIST":
        return f"list_transform({value}, lambda {item}: {converted(item, old.children[0], new.children[0])})"
    if new.type == "MAP":
        inner = converted(f"{item}['value']", old.children[1], new.children[1])
        entry = f"{{'key': {item}['key'], 'value': {inner}}}"
        return f"map_from_entries(list_transform(map_entries({value}), lambda {item}: {entry}))"
    return f"CAST({value} AS {new.type})"


def carried(row, old_columns, new_columns):
    """The name of each new column, and SQL for its value in a `row` that has the old columns."""
    old = {column.id: column for column in old_columns}
    for new in new_columns:
        if new.id in old:
            yield new.name, converted(f"({row}.{old[new.id].sql})", old[new.id], new)
        else:
            yield new.name, f"CAST({new.initial or 'NULL'} AS {new.type_sql})"


def rows_as(rows, old_columns, new_columns):
    select = ", ".join(f"{sql} AS {quoted(name)}" for name, sql in carried("old_row", old_columns, new_columns))
    return f"(SELECT {select} FROM {rows} old_row)"


def row_text(columns):
    """Text tells -0.0 from 0.0, and a NULL struct from a struct of NULLs."""
    return f"CAST(row({', '.join(column.sql for column in columns)}) AS VARCHAR)"
