"""Waiting for long work, so that Ctrl-C stops it and a person sees how far it is."""

import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")
_QUIET_S, _REDRAW_S = 1.0, 0.2


def is_interactive() -> bool:
    return hasattr(sys, "ps1")  # which notebooks set too


def cancellable(work: Callable[[], T], cancel: Callable[[], object], percent: Callable[[], float]) -> T:
    """Lets KeyboardInterrupt stop the work. Python raises it only in the main thread, and not while that is in C, which
    even DuckDB may not leave until a statement ends. So another thread does the work."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    try:
        threading.Thread(target=run, name="tarn").start()
        if is_interactive():
            _show_progress(outcome, percent)
        return outcome.result()
    except BaseException as error:
        if not outcome.cancel():
            while not outcome.done():  # the work uses the caller's connection and memory until it ends
                with suppress(KeyboardInterrupt):
                    cancel()
                    wait([outcome], 0.05)
            if outcome.exception() is None:
                error.add_note("It was too late to stop the running call: it finished, and what it committed stands.")
        raise


def _show_progress(outcome: Future[T], percent: Callable[[], float]) -> None:
    start, width = time.monotonic(), 0
    try:
        while wait([outcome], _REDRAW_S if width else _QUIET_S).not_done:
            line = f"{time.monotonic() - start:.1f} s" + (f"  {done:.0f}%" if (done := percent()) > 0 else "")
            width = max(width, len(line))
            print(f"\r{line:{width}}", end="", file=sys.stderr, flush=True)
    finally:
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
