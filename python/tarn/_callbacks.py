"""What the library calls back into Python for. Each module is imported on first use, to start quickly."""

import ctypes

from tarn._library import SignIn, SparkRunner, lib


def _sign_in(source: bytes, room: int, capacity_bytes: int) -> None:
    from tarn._sign_in import answer

    text = answer(source.decode(errors="replace"))[: capacity_bytes - 1] + b"\0"
    ctypes.memmove(room, text, len(text))


lib.tarn_hosted_sign_in_with(_sign_in_callback := SignIn(_sign_in))  # the name keeps it alive


def _run_in_spark(settings: bytes, sql: bytes, counts: object, message: int) -> int:
    from tarn._spark import run

    return run(settings, sql, counts, message)


lib.tarn_hosted_spark_runner(_spark_callback := SparkRunner(_run_in_spark))
