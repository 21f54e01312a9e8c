"""Checks one event as a sender wrote it. A bad value costs that value, not its event."""

from collections.abc import Callable
from datetime import datetime
from math import isnan
from typing import Annotated, Any, TypeVar

import msgspec

from oxywatch.errors import InputError
from oxywatch.monitor.events import EVENT_FIELDS, LIVE, MAX_NAME, REQUIRED_FIELD, Name, Text
from oxywatch.monitor.numerals import read_number
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.sites import site_of, unusable
from oxywatch.monitor.times import HORIZON_MS, HOUR_MS

T = TypeVar("T")
Moment = Annotated[datetime, msgspec.Meta(tz=True)]

EARLIEST_MS, LATEST_MS = -2_208_988_800_000, 221_845_392_000_000  # the years 1900 and 9000


class Envelope(msgspec.Struct, gc=False):
    """What every event has."""

    patient: Name
    time: Moment
    received: Moment | None = None
    run: Name = LIVE
    source: Name | None = None
    """The device, whose clock gave `time`."""


class Refusal(msgspec.Struct, tag="refusal", forbid_unknown_fields=True):
    """A gateway's word of input that it could not make into an event."""

    source: Name
    reason: Text


_ENVELOPE_FIELDS = ("type", *Envelope.__struct_fields__)


def quoted(value: object) -> str:
    """A sender's value for a message, cut short."""
    text = repr(value) if isinstance(value, str | int | float | None) else type(value).__name__
    return text if len(text) <= 60 else text[:57] + "..."


def time_refusal(time_ms: int, received_ms: int) -> str | None:
    if not EARLIEST_MS <= time_ms <= LATEST_MS:
        return "time is outside the years 1900 to 9000"
    if abs(received_ms - time_ms) <= HORIZON_MS:
        return None
    hours = abs(received_ms - time_ms) / HOUR_MS
    side = "before" if time_ms < received_ms else "after"
    return f"time is {hours:.1f} hours {side} its receipt; the limit is {HORIZON_MS // HOUR_MS}"


def check_refusal(event: object) -> Refusal | None:
    """None for an event of any other type."""
    if not isinstance(event, dict) or event.get("type") != "refusal":
        return None
    return _converted(event, Refusal)


def _converted(given: object, kind: type[T], *, strict: bool = True) -> T:
    try:
        checked = msgspec.convert(given, kind, strict=strict)
        msgspec.json.encode(checked)  # JSON can escape half a character, which no store can hold
    except msgspec.ValidationError as error:
        raise InputError(str(error)[:200]) from error
    except UnicodeError:
        raise InputError("it holds text that is not valid in UTF-8") from None
    return checked


def check_envelope(event: object) -> tuple[str, Envelope]:
    """The event's type and envelope. Raises InputError where the whole event is unusable."""
    if not isinstance(event, dict):
        raise InputError(f"an event must be a JSON object, not {quoted(event)}")
    kind = event.get("type")
    if not isinstance(kind, str) or kind not in EVENT_FIELDS:
        raise InputError(f"type {quoted(kind)} is not one of {', '.join(EVENT_FIELDS)}")
    given = {name: event[name] for name in _ENVELOPE_FIELDS if event.get(name) is not None}
    if type(given.get("patient")) is int:
        given["patient"] = str(given["patient"])
    return kind, _converted(given, Envelope)


def check_fields(kind: str, event: dict[str, Any], refuse: Callable[[str], None]) -> dict[str, Any]:
    """The event's usable fields. `refuse` hears of each other one."""
    fields = {}
    # Such a gas is no patient's blood, so none of its values may stand. It can still be withdrawn.
    specimen = event.get("site") if kind == "gas" and not event.get("withdrawn") else None
    if isinstance(specimen, str) and (reason := unusable(specimen[:MAX_NAME])):
        raise InputError(reason)
    for name, value in event.items():
        if name in _ENVELOPE_FIELDS or value is None:
            continue
        try:
            fields[name] = _check_field(kind, name, value)
        except InputError as error:
            if name in (REQUIRED_FIELD.get(kind), "withdrawn", "corrects", "replaces"):
                raise  # without it the event would mean something else
            refuse(str(error))
    if fields.get("withdrawn"):
        if kind != "gas" and "replaces" not in fields:
            raise InputError("a withdrawal needs `replaces`, the id of the entry that it withdraws")
    elif kind in REQUIRED_FIELD and REQUIRED_FIELD[kind] not in fields:
        raise InputError(f"a {kind} event needs `{REQUIRED_FIELD[kind]}`")
    return fields


def _check_field(kind: str, name: str, value: object) -> Any:
    if name not in EVENT_FIELDS[kind]:
        raise InputError(f"{quoted(name)} is not a field of a {kind} event")
    if name in SIGNALS and isinstance(value, str):
        number, unit = read_number(name, value, None)
        if isnan(number) or unit not in ("", SIGNALS[name].unit):
            raise InputError(f"{name} {quoted(value)} is not a number in the signal's own unit")
        value = number
    elif name in ("entry_id", "replaces") and type(value) is int:
        value = str(value)
    elif name == "site" and isinstance(value, str):
        value = site_of(value[:MAX_NAME]) or value
    try:
        # Not strict, so that a `revision` sent as text, "2", is read.
        checked = _converted(value, EVENT_FIELDS[kind][name], strict=name == "sample")
    except InputError as error:
        raise InputError(f"{name} {quoted(value)}: {error}") from error
    for signal, given in (checked if name == "readings" else {name: checked}).items():
        if signal in SIGNALS and (refusal := SIGNALS[signal].refusal(given)):
            raise InputError(refusal)
    return str(checked) if name == "sample" else checked
