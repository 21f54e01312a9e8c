"""The JSON files that hold a model's parameters."""

from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from oxywatch.errors import InputError

_MAX_FILE_BYTES = 1 << 20
_Model = TypeVar("_Model", bound=msgspec.Struct)


class Provenance(msgspec.Struct, frozen=True, kw_only=True):
    origin: Literal["calibrated", "fitted"]
    note: str
    """A sentence to show beside the model's numbers."""
    figures: dict[str, float] = {}


class _Header(msgspec.Struct):
    model: str
    format: int


def load_json(path: Path, kind: type[_Model], name: str, format: int) -> _Model:
    """`name` is what messages call the model, and `format` the version that this release reads."""
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"{path} is not a {name} model: it is larger than 1 MiB")
        content = path.read_bytes()
        header = msgspec.json.decode(content, type=_Header)
        if header.model == kind.__struct_config__.tag and header.format != format:
            raise InputError(
                f"{path} has format {header.format}; this oxywatch reads format {format}"
            )
        return msgspec.json.decode(content, type=kind)
    except OSError as error:
        raise InputError(f"cannot read the {name} model {path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a {name} model: {error}") from error


def save_json(path: Path, model: msgspec.Struct) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(model)) + b"\n")
