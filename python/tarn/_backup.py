"""Backing up an embedded lake's catalog, and restoring it. Neither needs a connection, so a damaged lake is no bar."""

import os
from collections.abc import Mapping

from tarn import _sql
from tarn._errors import check
from tarn._library import Finding, encode, lib, strings
from tarn._sql import Location


def _path(value: Location | None) -> bytes | None:
    return None if value is None else encode(os.fspath(value))


def backup(file: Location, uri: Location | None = None, **options: object) -> None:
    """Saves the catalog of the lake at `uri` to a file. The options are those of `connect`."""
    check(lib.tarn_hosted_back_up(_path(uri), strings(_sql.options(options)), _path(file)))


def recover(
    file: Location | None = None,
    uri: Location | None = None,
    *,
    take_over: bool = False,
    adopt: Mapping[str, Location] | None = None,
    **options: object,
) -> list[dict[str, str]]:
    """Restores the catalog from `file`, if one is given, and reconciles it with storage. Returns what it found."""
    findings: list[dict[str, str]] = []

    def note(*texts: bytes) -> None:
        findings.append(dict(zip(("object", "state", "detail"), map(os.fsdecode, texts), strict=True)))

    pairs = strings([f"{name}={os.fspath(folder)}" for name, folder in (adopt or {}).items()])
    check(
        lib.tarn_hosted_recover(
            _path(uri), strings(_sql.options(options)), _path(file), take_over, pairs, Finding(note)
        )
    )
    return findings
