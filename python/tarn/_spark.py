"""Spark sessions. Their settings, and a load's statements, come from C. See docs/spark.md."""

import ctypes
import json
import os
import re
import sys
import threading
import uuid
import warnings
import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tarn import _java, _sql
from tarn._errors import (
    CODES,
    CancelledError,
    ConflictError,
    EngineError,
    Error,
    InvalidError,
    UnsupportedError,
    UnsureError,
    check,
)
from tarn._library import encode, lib, strings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_MESSAGE_BYTES = 2048  # as in src/spark/spark.h
_OF_ONE_CATALOG = re.compile(r"spark\.sql\.(catalog\.(?!spark_catalog$)|defaultCatalog)")
_CONFLICTS = re.compile(r"DELTA_CONCURRENT|DELTA_METADATA_CHANGED|iceberg\S*CommitFailed|Found (new )?conflicting")


def _new_session(settings: Mapping[str, str]) -> "SparkSession":
    """A process has one Spark application. A catalog's settings go to a session alone, so that lakes never mix."""
    try:
        from pyspark import SparkConf, SparkContext
        from pyspark.sql import SparkSession
    except ImportError:
        raise InvalidError("cannot use Spark: PySpark is not installed", hint="pip install 'tarn[spark]'") from None

    shared = {key: value for key, value in settings.items() if not _OF_ONE_CATALOG.match(key)}
    context = SparkContext.getOrCreate(SparkConf().setAll(list(shared.items())))
    if settings.get("spark.master", context.master) != context.master:
        raise InvalidError(f'cannot change master: Spark is running on "{context.master}"', hint="Call its stop().")
    _java.install(context)
    session = SparkSession.builder.getOrCreate().newSession()
    _java.set_log_stores(context, settings)
    for key, value in settings.items():
        if key.startswith("spark.sql.catalog.") or session.conf.isModifiable(key):
            session.conf.set(key, value)
    return session


@lru_cache(maxsize=1)
def _load_session(settings: bytes) -> "SparkSession":
    return _new_session(json.loads(settings))


def _explain(error: BaseException) -> Error:
    if isinstance(error, Error):
        return error
    text = "\n".join(line for line in str(error).splitlines() if not line.lstrip().startswith(("at ", "... ")))
    if refusal := re.search(r"(cannot commit .* with Spark: .*)\nhint: (.*)", text):  # from _java/Commits.java
        return UnsupportedError(refusal[1], hint=refusal[2])
    if "CommitStateUnknownException" in text:
        return UnsureError(f"could not tell whether Spark committed: {text}")
    return ConflictError(f"conflict: {text}") if _CONFLICTS.search(text) else EngineError(f"Spark failed: {text}")


def _first_row(settings: bytes, sql: str) -> list[object]:
    """On a thread of its own: there Spark leaves the signal handlers alone, while this one watches for Ctrl-C."""
    tag, sessions = f"tarn-{uuid.uuid4().hex}", []

    def work() -> list[object]:
        if _load_session(settings).sparkContext._jsc is None:  # it has been stopped
            _load_session.cache_clear()
        sessions.append(session := _load_session(settings))
        session.sparkContext.addJobTag(tag)
        try:
            return [value for row in session.sql(sql).collect()[:1] for value in row]
        finally:
            session.sparkContext.removeJobTag(tag)

    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(work)
        while wait([outcome], 0.1).not_done:
            if sessions and lib.tarn_hosted_spark_is_cancelled():
                sessions[0].sparkContext.cancelJobsWithTag(tag)
    if outcome.exception() and lib.tarn_hosted_spark_is_cancelled():
        raise CancelledError("interrupted")
    return outcome.result()


def run(settings: bytes, sql: bytes, counts: Any, message: int) -> int:
    """A `tarn_spark_runner`."""
    try:
        for i, value in enumerate(_first_row(settings, sql.decode())[:2]):
            counts[i] = value if isinstance(value, int) else 0
    except BaseException as failure:  # C can't take an exception
        error = _explain(failure)
        text = str(error).encode(errors="replace")[: _MESSAGE_BYTES - 1].decode(errors="ignore").encode()
        ctypes.memmove(message, text + b"\0", len(text) + 1)
        return CODES[type(error)]
    return 0


# Spark's own catalog is shared by all sessions: what has been put there, and for which lake.
_names: dict[str, tuple["weakref.ref[Connector]", str]] = {}


def _close_in(process: int, handle: ctypes.c_void_p) -> None:
    if os.getpid() == process:  # a forked child has none of the server's threads
        lib.tarn_spark_close(handle)


class Connector:
    """Spark's way to one lake. For an embedded lake it keeps a server running."""

    def __init__(self, uri: str, options: Mapping[str, object]) -> None:
        self._handle = ctypes.c_void_p()
        check(lib.tarn_hosted_spark_open(encode(uri), strings(_sql.options(options)), ctypes.byref(self._handle)))
        self._lock = threading.RLock()
        self._close = weakref.finalize(self, _close_in, os.getpid(), self._handle)

    def close(self) -> None:
        with self._lock:
            self._close()

    @contextmanager
    def handle(self) -> Iterator[ctypes.c_void_p]:
        with self._lock:
            if not self._close.alive:
                raise InvalidError("cannot use a lake that is closed")
            yield self._handle

    def session(self, given: Mapping[str, object]) -> "SparkSession":
        out = ctypes.c_char_p()
        with self.handle() as handle:
            check(lib.tarn_hosted_spark_session(handle, strings(_sql.options(given)), ctypes.byref(out)))
            plan = json.loads(out.value or b"")
        session = _new_session(plan["settings"])
        self._register(session, plan["names"])
        vars(session)["_tarn"] = self  # the server lasts as long as the session, unless the lake is closed
        return session

    def _register(self, session: "SparkSession", names: Mapping[str, str]) -> None:
        for name, (owner, statement) in list(_names.items()):
            other = owner()
            if other and other is not self and other._close.alive:
                if name in names:
                    raise InvalidError(f"cannot give Spark {name}: another lake has that name", hint="Close that lake.")
            elif names.get(name) != statement or not session.catalog.tableExists(name):
                session.sql(f"DROP {statement.split()[1]} IF EXISTS {name}")  # which leaves a table's files
                del _names[name]
        for name, statement in names.items():
            try:
                if name not in _names:
                    session.sql(f"CREATE SCHEMA IF NOT EXISTS {name.rpartition('.')[0]}")
                    session.sql(statement)
                _names[name] = weakref.ref(self), statement
            except Exception as error:  # one table that Spark can't open shouldn't keep it from the rest
                warnings.warn(f"Spark has no {name}: {str(error).partition(chr(10))[0]}", stacklevel=4)


def is_dataframe(frame: object) -> bool:
    return isinstance(frame, getattr(sys.modules.get("pyspark.sql"), "DataFrame", ()))


@contextmanager
def as_global_view(frame: "DataFrame") -> Iterator[tuple[str, object]]:
    """The frame's name in every session, and its first row. The executors compute the rows once and keep them, so
    those that are checked are those that are written, even if the frame reads the table that it goes into."""
    name, fixed = f"tarn_frame_{uuid.uuid4().hex}", frame.localCheckpoint()
    fixed.createGlobalTempView(name)
    try:
        yield f"global_temp.{name}", fixed.limit(1).toArrow()
    finally:
        frame.sparkSession.catalog.dropGlobalTempView(name)
