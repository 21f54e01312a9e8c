"""What people enter at the bedside. Unlike a device's message, a form is taken whole or not."""

import json
import math
from typing import Any, Literal

from fastapi import HTTPException
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from oxywatch.dashboards.bedside.beds import Bed
from oxywatch.errors import InputError
from oxywatch.models.lung.kilopascals import MMHG_PER_KPA, pco2_in_kpa, po2_in_kpa
from oxywatch.monitor.alerts.profile import unknown_rules
from oxywatch.monitor.chart.cases import Case
from oxywatch.monitor.clock import STEP_MS
from oxywatch.monitor.events import EVENT_FIELDS, MAX_NAME, Frame
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.signals import carried_by
from oxywatch.monitor.times import MINUTE_MS, rfc3339, to_ms
from oxywatch.streams.host import Host, HostUnavailableError, Receipt


class BedsideEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    type: Literal["case", "phase", "mark", "gas", "ack"]
    patient: str = Field(min_length=1, max_length=MAX_NAME)
    by: str = Field("", max_length=MAX_NAME, description="Its author, where nobody signs in")
    fields: dict[str, Any] = Field(description="The event's own fields, such as `weight_kg`")
    run: str | None = Field(None, description="Refused unless it is the server's own run")
    time: AwareDatetime | None = Field(None, description="When it happened, if before now")
    admits: bool = Field(False, description="A `case` of a patient who is new")
    confirmed: bool = Field(False, description="Keeps a weight or a gas that was challenged")


def submit_entry(entry: BedsideEntry, bed: Bed | None, host: Host, kit: Kit) -> None:
    """Returns once it is durable. Raises InputError or HTTPException where any part is unfit."""

    def veto(frames: list[Frame], receipt: Receipt) -> None:
        if now_ms - host.now_ms() >= STEP_MS:
            raise HostUnavailableError("the server's clock has just been set back; enter it again")
        _refuse_if_rejected(receipt)
        _check_fields(frames[0].events[0].fields, entry, bed, kit)

    if not (bed or entry.admits) and (health := host.health()).state in ("starting", "down"):
        raise HostUnavailableError(f"this patient may not have been read yet. {health.message}")
    now_ms = host.now_ms()
    event = _as_event(entry, bed, host.run, now_ms)
    # This keeps a NaN, to be refused. msgspec would drop it unseen.
    message = json.dumps(event).encode()
    _refuse_if_rejected(host.submit(message, "page", veto))


def _refuse_if_rejected(receipt: Receipt) -> None:
    if receipt.rejected:
        raise InputError("; ".join(receipt.reasons))


def _as_event(entry: BedsideEntry, bed: Bed | None, run: str, now_ms: int) -> dict[str, Any]:
    if not entry.by:
        raise InputError("by: an entry needs its author")
    if entry.run not in (None, run):
        raise HTTPException(403, "a replay cannot be changed")
    if entry.admits and bed:
        raise InputError("that pseudonym is in use; each admission needs its own")
    if not bed and not (entry.admits and entry.type == "case"):
        raise HTTPException(404, "no such patient")
    if unknown := entry.fields.keys() - EVENT_FIELDS[entry.type].keys():
        raise InputError(f"{min(unknown)[:60]!r} is not a field of a {entry.type} event")
    time_ms = to_ms(entry.time) if entry.time else now_ms
    if time_ms > now_ms + MINUTE_MS:
        raise InputError("that time is in the future")
    event = entry.fields | {"type": entry.type, "patient": entry.patient, "by": entry.by}
    return event | {
        "source": "page",
        "run": run,
        "time": rfc3339(min(time_ms, now_ms)),
        "received": rfc3339(now_ms),
    }


def _check_fields(fields: dict[str, Any], entry: BedsideEntry, bed: Bed | None, kit: Kit) -> None:
    """What a form must meet beyond being a valid event."""
    if entry.type == "gas" and not fields.keys() & {*carried_by("gas"), "withdrawn"}:
        raise InputError("a gas needs at least one value")
    if unknown_rule := unknown_rules(fields.get("limits", {}), kit.profiles["default"].rules):
        raise InputError(unknown_rule)
    if fields.get("profile", "default") not in kit.profiles:
        raise InputError(f"the profiles are {', '.join(kit.profiles)}")
    if entry.type == "case" and not entry.confirmed:
        _challenge_size(bed.case if bed else {}, fields)
    if entry.type == "gas" and not entry.confirmed:
        _challenge_kpa(fields)


def _challenge_kpa(gas: dict[str, Any]) -> None:
    po2, pco2, so2, ph = (gas.get(n, math.nan) for n in ("po2_mmhg", "pco2_mmhg", "so2_pct", "ph"))
    doubted = {
        ("PO2", po2): po2_in_kpa(po2, so2, ph, arterial=gas.get("site") == "arterial"),
        ("PCO2", pco2): pco2_in_kpa(pco2),
    }
    if advice := [
        f"{name} {value:g} looks like kPa; if so, enter {value * MMHG_PER_KPA:.0f} mmHg."
        for (name, value), in_kpa in doubted.items()
        if in_kpa
    ]:
        raise HTTPException(409, " ".join(advice))


def _challenge_size(case: dict[str, Any], change: dict[str, Any]) -> None:
    names = ("age_days", "weight_kg", "height_cm")
    size = Case(**{name: value for name, value in (case | change).items() if name in names})
    if change.keys() & names and (doubt := size.size_doubt()):
        raise HTTPException(409, doubt)
