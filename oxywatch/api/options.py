"""The options of reading, and the choice of models, for keywords and the command line alike."""

import datetime
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from oxywatch.errors import InputError
from oxywatch.formats.files.options import ReadOptions

if TYPE_CHECKING:
    from oxywatch.monitor.kit import Kit

AnyPath = str | PathLike[str]


class Options(TypedDict, total=False):
    """Those of `oxywatch score --help`."""

    format: str | None
    map: AnyPath | None
    patient: str | None
    circulation: str | None
    timezone: str | datetime.tzinfo | None
    date: str | datetime.date | None
    day_order: str | None
    site: str | None
    encoding: str | None
    decimal: str | None
    unit: Mapping[str, str] | Iterable[str] | None
    offset: Mapping[str, float] | Iterable[str] | None
    all_unused: bool


_TEXTS = "format", "patient", "circulation", "timezone", "day_order", "site", "encoding", "decimal"


def read_options(**options: Unpack[Options]) -> ReadOptions:
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"there is no option {min(unknown)!r}; those of reading are {known}")
    offsets = _pairs("--offset", given.get("offset", ()))
    try:
        offsets_s = {name: float(seconds) for name, seconds in offsets.items()}
    except ValueError as error:
        raise InputError("--offset takes a file and its seconds, such as pump.csv=-90") from error
    texts: dict[str, Any] = {name: str(given[name]) for name in _TEXTS if name in given}
    return ReadOptions(
        **texts,
        map=optional_path(given.get("map")),
        date=_day(given["date"]) if "date" in given else None,
        units=_pairs("--unit", given.get("unit", ())),
        offsets_s=offsets_s,
        all_unused=bool(given.get("all_unused")),
    )


def optional_path(given: AnyPath | None) -> Path | None:
    return None if given is None else as_path(given)


def as_path(given: AnyPath) -> Path:
    if not isinstance(given, str | PathLike):
        raise InputError(f"a path is needed in place of this {type(given).__name__}")
    return Path(given).expanduser()


def configured_kit(profile: AnyPath | None = None, **models: AnyPath | None) -> "Kit":
    """The models and profiles that the settings choose, but for those given."""
    from oxywatch.monitor.kit import Kit
    from oxywatch.settings import load_settings

    settings = load_settings()
    names = "garix_model", "glenn_model", "vq_model", "balance_model"
    paths = {name: optional_path(models.get(name)) or getattr(settings, name) for name in names}
    return Kit.load(profiles=optional_path(profile) or settings.profiles, **paths)


def _pairs(option: str, given: object) -> dict[str, str]:
    if isinstance(given, Mapping):
        return {str(name): str(value) for name, value in given.items()}
    texts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    pairs = {name: value for name, _, value in (str(text).rpartition("=") for text in texts)}
    if "" in pairs:
        raise InputError(f"{option} takes a name, `=` and a value")
    return pairs


def _day(given: object) -> datetime.date:
    try:
        return datetime.datetime.fromisoformat(str(given)).date()
    except ValueError as error:
        raise InputError(f"--date is {given}, which is not a day like 2027-01-04") from error
