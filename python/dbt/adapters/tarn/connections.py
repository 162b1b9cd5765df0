"""dbt's connections, which share one lake."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from dbt.adapters.contracts.connection import AdapterResponse, Connection, ConnectionState
from dbt.adapters.exceptions import FailedToConnectError
from dbt.adapters.sql import SQLConnectionManager
from dbt_common.exceptions import DbtDatabaseError

import tarn
from dbt.adapters.tarn.handle import Handle
from dbt.adapters.tarn.profile import TarnCredentials
from tarn import _sql
from tarn._session import translated


def _open_lake(credentials: TarnCredentials) -> tarn.Lake:
    catalogs = credentials.by_name()
    first = catalogs.get("lake", catalogs[credentials.database])
    given = {name: catalog.connect_options() for name, catalog in catalogs.items()}
    lake = tarn.connect(first.uri, **given[first.name])
    for name, value in credentials.settings.items():
        lake.sql(f"SET GLOBAL {_sql.identifier(name)} = {_sql.literal(value)}")
    for catalog in catalogs.values():
        if catalog.name != "lake":
            pairs = given[catalog.name].items()
            options = ", ".join(f"{_sql.identifier(key)} {_sql.literal(value)}" for key, value in pairs)
            target = f"{_sql.literal(f'tarn:{catalog.uri}')} AS {_sql.identifier(catalog.name)}"
            lake.sql(f"ATTACH {target} ({options})" if options else f"ATTACH {target}")
    return lake


class TarnConnectionManager(SQLConnectionManager):
    TYPE = "tarn"
    _lock: ClassVar = threading.Lock()
    _lake: ClassVar[tuple[TarnCredentials, tarn.Lake] | None] = None

    @classmethod
    def open(cls, connection: Connection) -> Connection:
        if connection.state == ConnectionState.OPEN:
            return connection
        try:
            with cls._lock, translated():
                if cls._lake is None or cls._lake[0] is not connection.credentials:
                    cls._lake = connection.credentials, _open_lake(connection.credentials)
                connection.handle = Handle(cls._lake[1], connection.credentials.database)
        except tarn.Error as error:
            connection.handle, connection.state = None, ConnectionState.FAIL
            raise FailedToConnectError(str(error)) from error
        connection.state = ConnectionState.OPEN
        return connection

    def cancel(self, connection: Connection) -> None:
        connection.handle.interrupt()

    @contextmanager
    def exception_handler(self, sql: str) -> Iterator[None]:
        try:
            with translated():
                yield
        except tarn.Error as error:
            self.rollback_if_open()
            raise DbtDatabaseError(str(error)) from error

    @classmethod
    def get_response(cls, cursor: Any) -> AdapterResponse:
        if cursor.rowcount < 0:
            return AdapterResponse(_message="OK")
        return AdapterResponse(_message=f"OK {cursor.rowcount}", rows_affected=cursor.rowcount)

    def add_query(self, sql: str, auto_begin: bool = True, *arguments: Any, **options: Any) -> Any:
        return super().add_query(sql, False, *arguments, **options)

    def execute(self, sql: str, *arguments: Any, **options: Any) -> Any:
        with self.exception_handler(sql):  # a query can also fail while its rows are fetched
            return super().execute(sql, *arguments, **options)

    def add_begin_query(self) -> None:
        with self.exception_handler("BEGIN"):
            self.get_thread_connection().handle.begin()

    def add_commit_query(self) -> None:
        with self.exception_handler("COMMIT"):
            self.get_thread_connection().handle.commit()

    def commit(self) -> None:
        if self.get_thread_connection().transaction_open:
            super().commit()
