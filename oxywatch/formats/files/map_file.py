"""The `--map` file: what a site's columns, words and codes mean. One file serves every format."""

import json
import textwrap
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from oxywatch.errors import InputError
from oxywatch.formats.files.options import SITES, ReadOptions

VERSION = 1
SETTINGS = ("timezone", "day_order", "decimal", "site", "encoding")


class Mapped(msgspec.Struct, forbid_unknown_fields=True):
    """What one column or code holds."""

    signal: str
    unit: str = ""
    site: str = ""

    def check(self, key: str, targets: tuple[str, ...]) -> None:
        if self.signal not in targets:
            choices = ", ".join(targets)
            raise InputError(f"{key!r} is mapped to {self.signal!r}, which is not one of {choices}")
        if self.site not in ("", *SITES):
            raise InputError(f"the site of {key!r} must be one of {', '.join(SITES)}")

    def as_toml(self) -> str:
        if not (self.unit or self.site):
            return toml_string(self.signal)
        fields = msgspec.structs.asdict(self).items()
        return "{ " + ", ".join(f"{k} = {toml_string(text)}" for k, text in fields if text) + " }"


class MapFile(msgspec.Struct, forbid_unknown_fields=True):
    version: int = VERSION
    timezone: str | None = None
    day_order: str | None = None
    decimal: str | None = None
    site: str | None = None
    encoding: str | None = None
    columns: dict[str, str | Mapped] = {}
    words: dict[str, str] = {}
    codes: dict[str, str | Mapped] = {}


def load_map(path: Path | None) -> MapFile:
    if path is None:
        return MapFile()
    with faults_of_map(path):
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if isinstance(version := document.get("version"), int) and version > VERSION:
            raise InputError(f"version {version} needs a newer oxywatch")
        return msgspec.convert(document, MapFile, strict=False)


def with_settings(options: ReadOptions, file: MapFile) -> ReadOptions:
    """The command line overrules the map."""
    with faults_of_map(options.map):
        return replace(options, **{s: getattr(options, s) or getattr(file, s) for s in SETTINGS})


def entries_in(table: dict[str, str | Mapped]) -> dict[str, Mapped]:
    return {key: Mapped(entry) if isinstance(entry, str) else entry for key, entry in table.items()}


@contextmanager
def faults_of_map(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError, ValueError, RecursionError) as error:
        reason = error.strerror if isinstance(error, OSError) else str(error).replace("`$.", "`")
        raise InputError(f"the map {path}: {reason}") from error


def toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def toml_comment(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# ")
