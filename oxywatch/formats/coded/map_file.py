"""A map file, as far as HL7 and FHIR use it. A spreadsheet's tables in it are passed over."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from oxywatch.errors import InputError

VERSION = 1


class MappedCode(msgspec.Struct, forbid_unknown_fields=True):
    signal: str
    unit: str = ""
    site: str = ""


class MapFile(msgspec.Struct, forbid_unknown_fields=True):
    version: int = VERSION
    timezone: str | None = None
    site: str | None = None
    encoding: str | None = None
    codes: dict[str, str | MappedCode] = {}
    day_order: Any = None
    decimal: Any = None
    columns: Any = None
    words: Any = None


def load_map(path: Path | None) -> MapFile:
    if path is None:
        return MapFile()
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if isinstance(version := document.get("version"), int) and version > VERSION:
            raise InputError(f"version {version} needs a newer oxywatch")
        return msgspec.convert(document, MapFile, strict=False)
    except (InputError, OSError, ValueError, RecursionError) as error:
        reason = error.strerror if isinstance(error, OSError) else str(error).replace("`$.", "`")
        raise InputError(f"the map {path}: {reason}") from error
