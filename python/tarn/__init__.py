"""Delta Lake and Apache Iceberg tables.

    lake = tarn.connect()
    lake.load("shop.orders", "orders_*.csv", key="order_id")
    lake.sql("SELECT count(*) FROM shop.orders").show()

After `import tarn`, each new DuckDB database also has `ATTACH 'tarn:…'` and `tarn_scan`.
"""

import os as _os
import sys as _sys

from tarn import _callbacks  # noqa: F401 (importing it registers them)
from tarn._errors import (
    CancelledError,
    ConflictError,
    ConstraintError,
    DamagedError,
    DeniedError,
    EngineError,
    Error,
    ExistsError,
    InvalidError,
    LoadWarning,
    NotFoundError,
    StorageError,
    UnsupportedError,
    UnsureError,
)
from tarn._library import lib as _lib

_SHEET_READER = _os.fsencode(_sys.executable), _os.fsencode(_os.path.join(_os.path.dirname(__file__), "_sheet.py"))
_lib.tarn_hosted_read_sheets(*_SHEET_READER)

__version__: str = _lib.tarn_version().decode()
__all__ = [
    "CancelledError",
    "ConflictError",
    "ConstraintError",
    "DamagedError",
    "DeniedError",
    "Description",
    "EngineError",
    "Error",
    "ExistsError",
    "InvalidError",
    "Lake",
    "LoadWarning",
    "NotFoundError",
    "Report",
    "StorageError",
    "UnsupportedError",
    "UnsureError",
    "backup",
    "connect",
    "recover",
    "scan",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tarn._backup import backup, recover
    from tarn._lake import Lake, connect, scan
    from tarn._results import Description, Report
else:
    # These import the `duckdb` package, which takes longer than the whole of a small command.
    _MODULES = {
        "Lake": "_lake",
        "connect": "_lake",
        "scan": "_lake",
        "Description": "_results",
        "Report": "_results",
        "backup": "_backup",
        "recover": "_backup",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'tarn' has no attribute '{name}'")
        return getattr(__import__(f"tarn.{_MODULES[name]}", fromlist=[name]), name)

    def __dir__():
        return __all__
