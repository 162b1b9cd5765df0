"""DuckDB's connections, with what a lake adds: cursors that inherit settings, calls into C, and a close that stops."""

import ctypes
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeVar, cast

import duckdb

from tarn._errors import InvalidError, check
from tarn._library import encode, lib
from tarn._waiting import cancellable

T = TypeVar("T")
_STOP_AGAIN_S, _STATEMENT_STOPS_S = 0.02, 10


class Handle:
    """A pointer from C, which ctypes takes as an argument. It is closed when it is collected."""

    def __init__(self, pointer: int, close: Callable[[ctypes.c_void_p], None]) -> None:
        self._as_parameter_ = address = ctypes.c_void_p(pointer)
        process = os.getpid()  # a forked child leaves its parent's alone
        weakref.finalize(self, lambda: close(address) if os.getpid() == process else None).atexit = False


class Database:
    """The connections to one DuckDB database."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self.lock = threading.RLock()  # a signal's handler may close the database
        self.connections: weakref.WeakSet[Connection] = weakref.WeakSet()
        self.calls = 0  # of `Connection._run`, in all threads
        self.is_closed = False

    def adopt(self, connection: duckdb.DuckDBPyConnection) -> "Connection":
        connection.__class__ = Connection  # DuckDB has no way to make a connection of another class
        adopted = cast(Connection, connection)
        with self.lock:
            _states[adopted] = _State(self)
            self.connections.add(adopted)
        return adopted

    def check_open(self) -> None:
        if self.process != os.getpid():
            raise InvalidError("cannot use a lake that was opened before a fork", hint="Connect again in the child.")
        if self.is_closed:
            raise InvalidError("cannot use a lake that is closed")

    def close(self) -> None:
        """Interrupts what other threads are running, and waits until it has ended."""
        if self.process != os.getpid():
            return
        with self.lock:
            self.is_closed = True
        while self.calls:  # again and again, since an interrupt is lost if it falls between two statements
            self._for_each(Connection.interrupt)
            time.sleep(_STOP_AGAIN_S)
        # What is left are statements run on a connection itself. A signal's handler may be closing from inside one.
        deadline = time.monotonic() + _STATEMENT_STOPS_S
        # None is closed until all are idle: closing one frees its Python functions, which another may be running.
        while not all(map(self._for_each, (Connection.interrupt, Connection.abort, Connection.close))):
            if time.monotonic() > deadline:
                message = "could not close the lake: a statement was interrupted, but is still running"
                raise InvalidError(message, hint="Call close() again once it has ended.")
            time.sleep(_STOP_AGAIN_S)

    def every_connection(self) -> list["Connection"]:
        with self.lock:
            return list(self.connections)

    def _for_each(self, action: Callable[["Connection"], object]) -> bool:
        """False if a connection refused because it is busy."""
        were_idle = True
        for connection in self.every_connection():
            try:
                action(connection)
            except duckdb.ResourceInUseException:
                were_idle = False
            except duckdb.ConnectionException:  # it is closed
                pass
        return were_idle


@dataclass
class _State:
    database: Database
    session: Handle | None = None  # a tarn_duckdb_session
    borrowed: ctypes.c_void_p | None = None  # a tarn_connection, while C has it


# A connection has no room for attributes.
_states: "weakref.WeakKeyDictionary[Connection, _State]" = weakref.WeakKeyDictionary()


class Connection(duckdb.DuckDBPyConnection):
    """A DuckDB connection to a lake."""

    __slots__ = ()

    if TYPE_CHECKING:

        def execute(self, query: duckdb.Statement | str, parameters: object = None) -> Self: ...

    def cursor(self) -> "Connection":
        """A new connection, with its own transaction, that starts with this one's default database and settings."""
        return self._child(self._session)

    def duplicate(self) -> "Connection":
        return self.cursor()

    def interrupt(self) -> None:
        state = _states[self]
        with state.database.lock:
            if state.borrowed:
                lib.tarn_cancel(state.borrowed)
            else:
                super().interrupt()

    def query_progress(self) -> float:
        state = _states[self]
        with state.database.lock:
            return float(lib.tarn_hosted_percent(state.borrowed) if state.borrowed else super().query_progress())

    @property
    def _session(self) -> Handle | None:
        """What other connections can take from this one, even while it is busy."""
        return _states[self].session

    def _child(self, parent: Handle | None, transaction: Handle | None = None) -> "Connection":
        """A new connection with the settings of `parent`, that reads in `transaction`. See src/duckdb/sharing.h."""
        database = _states[self].database
        with database.lock:  # so that closing either finds the child, or comes first
            database.check_open()
            child = database.adopt(super().cursor())
            child._publish(parent, transaction)
        return child

    def _publish(self, parent: Handle | None = None, transaction: Handle | None = None) -> None:
        with self._lent() as borrowed:
            session = lib.tarn_hosted_session_open(borrowed, parent)
            _states[self].session = Handle(session, lib.tarn_hosted_session_close)
            if transaction:
                lib.tarn_hosted_transaction_join(transaction, borrowed)

    def _run(self, work: Callable[[], T]) -> T:
        """Does work that uses this connection, so that Ctrl-C and closing the database stop it and wait for it."""

        def counted() -> T:
            with self._counted():
                return work()

        return cancellable(counted, self.interrupt, self.query_progress)

    @contextmanager
    def _counted(self) -> Iterator[None]:
        database = _states[self].database
        with database.lock:
            database.check_open()
            database.calls += 1
        try:
            yield
        finally:
            with database.lock:
                database.calls -= 1

    @contextmanager
    def _lent(self) -> Iterator[ctypes.c_void_p]:
        """This connection as a `tarn_connection`, with its open transaction."""
        state, borrowed = _states[self], ctypes.c_void_p()
        [(token,)] = self.execute("SELECT tarn_connection()").fetchall()
        check(lib.tarn_hosted_borrow(encode(token), ctypes.byref(borrowed)))
        try:
            state.borrowed = borrowed
            yield borrowed
        finally:
            with state.database.lock:
                state.borrowed = None
            lib.tarn_disconnect(borrowed)
