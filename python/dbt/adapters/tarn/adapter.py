"""What the macros call."""

import json
import linecache
import re
import traceback
import uuid
from functools import partial
from typing import Any, ClassVar, cast

from dbt.adapters.base import BaseRelation
from dbt.adapters.base.impl import ConstraintSupport
from dbt.adapters.base.meta import available
from dbt.adapters.contracts.connection import AdapterResponse
from dbt.adapters.duckdb.impl import DuckDBAdapter
from dbt.adapters.events.logging import AdapterLogger
from dbt_common.contracts.constraints import ConstraintType
from dbt_common.exceptions import DbtDatabaseError, DbtRuntimeError
from duckdb.sqltypes import DuckDBPyType

import tarn
from dbt.adapters.tarn.connections import TarnConnectionManager
from tarn import _sql
from tarn._frames import readable

# The types that a table may have for a column whose own type its format lacks.
_STORED_AS = {
    "TINYINT": {"INTEGER"},
    "SMALLINT": {"INTEGER"},
    "UTINYINT": {"SMALLINT", "INTEGER"},
    "USMALLINT": {"INTEGER"},
    "UINTEGER": {"BIGINT"},
    "UBIGINT": {"DECIMAL(20,0)"},
    "HUGEINT": {"DECIMAL(38,0)"},
    "UHUGEINT": {"DECIMAL(38,0)"},
    **{name: {"VARCHAR"} for name in ("ENUM", "JSON", "UUID")},
    **{f"TIMESTAMP_{unit}": {"TIMESTAMP"} for unit in ("S", "MS", "NS")},
}


def _is_stored_as(query: DuckDBPyType, table: DuckDBPyType) -> bool:
    if query.id in ("list", "array") and table.id == "list":
        pairs = [(query.children[0], table.children[0])]
    elif query.id == table.id and query.id in ("struct", "map") and len(query.children) == len(table.children):
        pairs = list(zip(query.children, table.children, strict=True))
    else:
        return query == table or str(table) in _STORED_AS.get(str(query).partition("(")[0], ())
    return all(
        ours[0] == theirs[0] and _is_stored_as(cast(Any, ours[1]), cast(Any, theirs[1])) for ours, theirs in pairs
    )


class TarnAdapter(DuckDBAdapter):
    ConnectionManager = TarnConnectionManager
    CONSTRAINT_SUPPORT: ClassVar = {
        **dict.fromkeys(ConstraintType, ConstraintSupport.NOT_SUPPORTED),
        ConstraintType.not_null: ConstraintSupport.ENFORCED,
        ConstraintType.check: ConstraintSupport.ENFORCED,
    }

    def __init__(self, config: Any, mp_context: Any) -> None:
        super().__init__(config, mp_context)
        self._keeps_views: dict[str, bool] = {}
        self._warned: set[str] = set()

    @available
    def warn_once(self, msg: str) -> None:
        """Once in each run. dbt-duckdb's is once in each process, which may make many runs."""
        with self.connections.lock:
            if msg not in self._warned:
                self._warned.add(msg)
                AdapterLogger("Tarn").warning(msg)

    @available
    def begin(self) -> str:
        if not self.connections.get_thread_connection().transaction_open:
            self.connections.begin()
        return ""

    @available
    def stand_in(self, relation: BaseRelation) -> BaseRelation:
        """A free name beside the relation's, for a rehearsal."""
        return relation.replace_path(identifier=f"{relation.identifier}__trial_{uuid.uuid4().hex[:8]}")

    @available
    def rehearse(self, sql: str) -> str:
        """Runs the statements, and undoes them. Call it outside a transaction."""
        self.connections.begin()
        try:
            self.execute(sql)
        finally:
            self.connections.rollback_if_open()
        return ""

    @available
    def keeps_views(self, relation: BaseRelation) -> bool:
        """A catalog without views refuses one when it is made, before any commit. Call it outside a transaction."""
        if relation.database not in self._keeps_views:
            try:
                self.rehearse(f"CREATE VIEW {self.stand_in(relation)} AS SELECT 1")
                self._keeps_views[relation.database] = True
            except DbtDatabaseError as error:
                if not isinstance(error.__cause__, tarn.UnsupportedError):
                    raise
                self._keeps_views[relation.database] = False
        return self._keeps_views[relation.database]

    @available
    def can_replace(self, relation: BaseRelation, table_format: str) -> bool:
        """Whether a table of that format can take its place in one commit. Call it outside a transaction."""
        try:
            self.rehearse(f"CREATE OR REPLACE TABLE {relation} (n INT) WITH (format = {_sql.literal(table_format)})")
        except DbtDatabaseError:
            return False
        return True

    @available
    def has_grants(self, relation: BaseRelation) -> bool:
        """Call it outside a transaction."""
        try:
            self.execute(f"FROM {_sql.call('tarn_grants', relation.render())}", fetch=True)
        except DbtDatabaseError as error:
            if not isinstance(error.__cause__, tarn.UnsupportedError):
                raise
            return False
        return True

    @available
    def name_job(self, node_id: str) -> str:
        """The lineage of this thread's writes is reported under that name."""
        self.execute(f"SET tarn_job = {_sql.literal(node_id)}")
        return ""

    @available
    def default_table_format(self, relation: BaseRelation) -> str | None:
        catalog = self.config.credentials.by_name().get(relation.database)
        return catalog.default_table_format if catalog else None

    @available
    def describe(self, relation: BaseRelation) -> Any:
        _, table = self.execute(f"FROM {_sql.call('tarn_describe', relation.render(), stats=False)}", fetch=True)
        return json.loads(table[0][0])

    @available
    def is_stored_as(self, query_type: str, table_type: str) -> bool:
        parse = self.connections.get_thread_connection().handle.sqltype
        return _is_stored_as(parse(query_type), parse(table_type))

    @available
    def check_fit(self, staged: BaseRelation, target: BaseRelation, *unchecked: str) -> str:
        """Fails if a value would be rounded on its way into the table, as SQL's casts would do without a word, or
        if an empty text would become NULL in a partition column."""
        stored = {column.name.lower(): column.dtype for column in self.get_columns_in_relation(target)}
        for name in unchecked:
            stored.pop(name.lower(), None)
        columns = self.get_columns_in_relation(staged)
        table = self.describe(target)
        may_lose_empty_text = table["format"] == "delta" and any(
            stored.get(term.strip('"').lower()) == "VARCHAR" for term in table["partition_by"]
        )
        if may_lose_empty_text or any(stored.get(each.name.lower(), each.dtype) != each.dtype for each in columns):
            extra = [column.name for column in columns if column.name.lower() not in stored]
            with self.connections.exception_handler("check"):
                handle = self.connections.get_thread_connection().handle
                handle.run(partial(handle.try_load, target.render(), staged.render(), ignore=extra))
        return ""

    @available
    def partition_terms(self, terms: object) -> str:
        """A column's name may be given bare, spaces and all. Lists, nested fields and transforms are SQL already."""
        if not isinstance(terms, str | list | tuple):
            raise DbtRuntimeError("partition_by must be a term or a list of them, such as ['shop', 'day']")
        listed = [terms] if isinstance(terms, str) else terms
        return ", ".join(term if re.search(r'[,."]|\w\(', term) else _sql.identifier(term) for term in listed)

    @available
    def literal(self, value: object) -> str:
        return _sql.literal(value)

    @classmethod
    def quote(cls, identifier: str) -> str:
        return _sql.identifier(identifier)

    @classmethod
    def convert_number_type(cls, agate_table: Any, col_idx: int) -> str:
        """dbt's choice for a seed's whole numbers is INTEGER, however large they are."""
        chosen: str = super().convert_number_type(agate_table, col_idx)
        largest = max(map(abs, agate_table.columns[col_idx].values_without_nulls()), default=0)
        if chosen != "integer" or largest < 2**31:
            return chosen
        return "bigint" if largest < 2**63 else "decimal(38,0)"

    @classmethod
    def convert_datetime_type(cls, agate_table: Any, col_idx: int) -> str:
        """A TIMESTAMP would lose the zones."""
        has_zone = any(time.tzinfo for time in agate_table.columns[col_idx].values_without_nulls())
        return "timestamptz" if has_zone else "timestamp"

    @available
    def python_result(self) -> str:
        """The view that has the rows of this thread's Python model."""
        return "tarn_python_model"

    def submit_python_job(self, parsed_model: dict[str, Any], compiled_code: str) -> AdapterResponse:
        handle = self.connections.get_thread_connection().handle
        path = parsed_model["original_file_path"]
        linecache.cache[path] = len(compiled_code), None, compiled_code.splitlines(keepends=True), path

        def run_model() -> None:
            module: dict[str, Any] = {"__name__": parsed_model["name"]}
            exec(compile(compiled_code, path, "exec"), module)
            inputs = []

            def scan(table: str) -> object:
                inputs.append(_sql.literal(table))
                return handle.lake.scan(table)

            frame = module["model"](module["dbtObj"](scan), handle.lake)
            handle.complete()
            handle.duckdb.execute(f"SET tarn_inputs = [{', '.join(inputs)}]")  # SQL can't see what Polars reads
            handle.register(self.python_result(), readable(handle.duckdb, frame))

        try:
            handle.run(run_model)
        except Exception as error:
            raise DbtRuntimeError(f"Python model failed:\n{''.join(traceback.format_exception(error))}") from error
        return AdapterResponse(_message="OK")

    # Where dbt-duckdb asks about DuckDB's own catalogs, or cares for their keys.

    @classmethod
    def is_cancelable(cls) -> bool:
        return True

    @available
    def valid_incremental_strategies(self) -> list[str]:
        return ["append", "merge", "delete+insert", "microbatch"]

    def pre_model_hook(self, config: Any) -> None:
        pass

    def post_model_hook(self, config: Any, context: Any) -> None:
        pass

    @available
    def catalog_supports_transactions(self, relation: BaseRelation) -> bool:
        return True

    def _never(self, relation: BaseRelation | None = None) -> bool:
        return False

    is_ducklake = is_motherduck = disable_transactions = uses_remote_temp_schema = available(_never)
    catalog_supports_drop_cascade = catalog_rebuilds_indexes_on_alter = available(_never)
