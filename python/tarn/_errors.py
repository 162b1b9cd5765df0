"""One exception class for each error code. Each is also the DuckDB exception that raw SQL would raise."""

import _duckdb

from tarn._library import lib


class Error(_duckdb.Error):
    """The base of Tarn's errors. `context` says what was being done, and `hint` what to do."""

    def __init__(self, message: str, context: str | None = None, hint: str | None = None) -> None:
        super().__init__(message, context, hint)
        self.message, self.context, self.hint = message, context, hint

    def __str__(self) -> str:
        context = [f"context: {line}" for line in (self.context or "").splitlines()]
        return "\n".join([self.message, *context, *([f"hint: {self.hint}"] if self.hint else [])])


class InvalidError(Error, _duckdb.InvalidInputException):
    """The request or its input is wrong."""


class NotFoundError(Error, _duckdb.CatalogException):
    """A table, schema, version or file does not exist."""


class ExistsError(Error, _duckdb.CatalogException):
    """The name is taken."""


class ConstraintError(Error, _duckdb.ConstraintException):
    """A row breaks a rule of the table."""


class ConflictError(Error, _duckdb.TransactionException):
    """A concurrent commit won. Running the transaction again may work."""


class UnsupportedError(Error, _duckdb.NotImplementedException):
    """The table or the request needs a feature that Tarn refuses."""


class DamagedError(Error, _duckdb.SerializationException):
    """Stored metadata or data is missing or malformed."""


class DeniedError(Error, _duckdb.PermissionException):
    """There are no credentials, or they have too few rights."""


class StorageError(Error, _duckdb.IOException):
    """A disk, an object store or a catalog failed."""


class UnsureError(StorageError):
    """A reply was lost, so the commit may or may not have happened."""


class CancelledError(Error, _duckdb.InterruptException):
    """The connection was interrupted."""


class EngineError(Error):
    """DuckDB's own error, such as bad syntax."""


class LoadWarning(UserWarning):
    """A load succeeded, but something in it needs a look."""


_CLASSES: dict[int, type[Error]] = {
    1: InvalidError,
    2: NotFoundError,
    3: ExistsError,
    4: ConstraintError,
    5: ConflictError,
    6: UnsupportedError,
    7: DamagedError,
    8: DeniedError,
    9: StorageError,
    10: UnsureError,
    11: CancelledError,
    12: EngineError,
}
CODES = {kind: code for code, kind in _CLASSES.items()}
for _class in (Error, LoadWarning, *_CLASSES.values()):
    _class.__module__ = "tarn"


def take(error: int) -> Error:
    """The exception for a `tarn_error *`, which this frees."""
    texts = [get(error) for get in (lib.tarn_error_get_message, lib.tarn_error_get_context, lib.tarn_error_get_hint)]
    exception = _CLASSES[lib.tarn_error_get_code(error)](*(text and text.decode(errors="replace") for text in texts))
    lib.tarn_error_destroy(error)
    return exception


def check(error: int | None) -> None:
    if error:
        raise take(error)


def translate(error: _duckdb.Error) -> Error:
    return error if isinstance(error, Error) else take(lib.tarn_hosted_error(str(error).encode(errors="replace")))
