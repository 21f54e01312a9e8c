"""What people enter at the bedside. Unlike a device's message, a form is taken whole or not."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from fastapi import HTTPException
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from oxywatch.dashboards.bedside.beds import Bed
from oxywatch.dashboards.bedside.board import Board
from oxywatch.dashboards.bedside.standing import standing
from oxywatch.errors import InputError
from oxywatch.monitor.alerts.profile import unknown_rules
from oxywatch.monitor.audit import in_force
from oxywatch.monitor.chart.spans import PUMP_PHASES
from oxywatch.monitor.clock import STEP_MS
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import EVENT_FIELDS, MAX_NAME, Event, Frame
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.signals import carried_by
from oxywatch.monitor.times import HORIZON_MS, MINUTE_MS, parse_ms, rfc3339, to_ms
from oxywatch.server import doubts
from oxywatch.server.own_limits import doubts_about_limits, profile_limits, profile_of
from oxywatch.streams.host import Host, HostUnavailableError, Receipt

_TAPPED_BACK_MS = MINUTE_MS
_RECENT_MIN = 60


class BedsideEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    type: Literal["case", "phase", "mark", "gas", "ack"]
    patient: str = Field(min_length=1, max_length=MAX_NAME)
    by: str = Field("", max_length=MAX_NAME, description="Its author, where nobody signs in")
    fields: dict[str, Any] = Field(description="The event's own fields, such as `weight_kg`")
    run: str | None = Field(None, description="Refused unless it is the server's own run")
    time: AwareDatetime | None = Field(None, description="When it happened, if before now")
    admits: bool = Field(False, description="A `case` of a patient who is new")
    confirmed: bool = Field(False, description="Keeps an entry that was challenged")


def submit_entry(entry: BedsideEntry, host: Host, board: Board, kit: Kit) -> None:
    """Returns once it is durable. Raises InputError or HTTPException where any part is unfit."""

    def veto(frames: list[Frame], receipt: Receipt) -> None:
        if form.now_ms - host.now_ms() >= STEP_MS:
            raise HostUnavailableError("the server's clock has just been set back; enter it again")
        _refuse_if_rejected(receipt)
        [event] = frames[0].events
        form.check(event)
        if (challenges := list(form.doubts(event))) and not entry.confirmed:
            raise HTTPException(409, " ".join(challenges))

    bed = board.bed(host.run, entry.patient)
    if not (bed or entry.admits) and (health := host.health()).state in ("starting", "down"):
        raise HostUnavailableError(f"this patient may not have been read yet. {health.message}")
    # All is read beforehand, since a host may hold up every feed while it asks the veto.
    ward = board.ward(host.run)
    others = [b for b in ward.beds if b.patient != entry.patient and b.in_care(ward.now_ms)]
    trail = host.rows.read(host.run, entry.patient, "events")
    wanted_min = HORIZON_MS // MINUTE_MS + 1 if entry.time else _RECENT_MIN
    minutes = host.rows.read(host.run, entry.patient, "minutes", wanted_min)
    form = _Form(entry, bed, others, trail, minutes, kit, host.now_ms())
    # This keeps a NaN, to be refused. msgspec would drop it unseen.
    message = json.dumps(form.as_event(host.run)).encode()
    _refuse_if_rejected(host.submit(message, "page", veto))


def _refuse_if_rejected(receipt: Receipt) -> None:
    if receipt.rejected:
        raise InputError("; ".join(receipt.reasons))


@dataclass(frozen=True, slots=True)
class _Form:
    """An entry, and what is known of its patient and the ward."""

    entry: BedsideEntry
    bed: Bed | None
    others: list[Bed]
    trail: list[Row]
    minutes: list[Row]
    kit: Kit
    now_ms: int

    def as_event(self, run: str) -> dict[str, Any]:
        entry = self.entry
        if not entry.by:
            raise InputError("by: an entry needs its author")
        if entry.run not in (None, run):
            raise HTTPException(403, "a replay cannot be changed")
        if not (self.bed or self.trail or (entry.admits and entry.type == "case")):
            raise HTTPException(404, "no such patient")
        if unknown := entry.fields.keys() - EVENT_FIELDS[entry.type].keys():
            raise InputError(f"{min(unknown)[:60]!r} is not a field of a {entry.type} event")
        time_ms = to_ms(entry.time) if entry.time else self.now_ms
        if time_ms > self.now_ms + MINUTE_MS:
            raise InputError("that time is in the future")
        return {
            **self._implied(),
            **entry.fields,
            "type": entry.type,
            "patient": entry.patient,
            "by": entry.by,
            "source": "page",
            "run": run,
            "time": rfc3339(min(time_ms, self.now_ms)),
            "received": rfc3339(self.now_ms),
        }

    def check(self, event: Event) -> None:
        """What a form must meet beyond being a valid event."""
        fields, profiles = event.fields, self.kit.profiles
        if event.type == "gas" and not fields.keys() & {*carried_by("gas"), "withdrawn"}:
            raise InputError("a gas needs at least one value")
        if unknown_rule := unknown_rules(fields.get("limits", {}), profiles["default"].rules):
            raise InputError(unknown_rule)
        if fields.get("profile", "default") not in profiles:
            raise InputError(f"the profiles are {', '.join(profiles)}")
        if self._row(event.entry_id):
            return  # It is being sent again, since the answer was lost.
        if self.entry.admits and self.bed and self.bed.phase == "discharged":
            raise InputError("that pseudonym's stay was discharged; each admission needs its own")
        if self.entry.admits and self._case.keys() >= {"bed", "weight_kg"}:
            raise InputError(
                f"that pseudonym is in use, in {self._case['bed']}; each admission needs its own"
            )
        if successor := self._row(self._row(fields.get("replaces")).get("replaced_by")):
            raise InputError(f"{successor.get('by', 'Someone')} has already changed that entry")

    def doubts(self, event: Event) -> Iterator[str]:
        fields, replaced = event.fields, self._row(event.fields.get("replaces"))
        if event.is_withdrawal:
            return
        if self.entry.admits and not self.bed:
            yield from doubts.doubts_about_pseudonym(self.entry.patient, self.others)
        if event.type == "case":
            yield from self._doubts_about_case(fields)
        if event.type == "gas":
            yield from doubts.doubts_about_gas(fields)
        reopens = fields.get("phase", "discharged") != "discharged" and not replaced
        if reopens and self.bed and self.bed.phase == "discharged":
            yield "This stay was discharged, and a phase reopens it."
            if "bed" in self._case:
                yield from doubts.doubts_about_bed(self._case["bed"], self.others)
        if self.entry.time and replaced.get("time") != rfc3339(event.time_ms):
            firsts = (*in_force(self.trail)[:1], *self.minutes[:1])
            began_ms = min((parse_ms(row["time"]) for row in firsts), default=event.time_ms)
            yield from doubts.doubts_about_time(event.time_ms, began_ms, self.now_ms)

    @property
    def _case(self) -> Row:
        return self.bed.case if self.bed else {}

    def _row(self, entry_id: str | None) -> Row:
        """Empty for an entry whose row has yet to come. An amendment then waits for it."""
        named = (row for row in reversed(self.trail) if row.get("entry_id", "") == entry_id)
        return next(named, {})

    def _implied(self) -> dict[str, Any]:
        """The fields that an entry means, though it does not give them."""
        entry = self.entry
        if entry.admits and entry.type == "case" and self._case:
            return {"corrects": True}  # A feed spoke first, but these details held all along.
        if entry.type == "phase" and not entry.time and (slip := self._tapped_back()):
            return {"replaces": slip, "reason": "Tapped back within a minute"}
        return {}

    def _tapped_back(self) -> str | None:
        """The tap that has just taken the child off the pump, if this one puts them back."""
        rows, fields = in_force(self.trail), self.entry.fields
        taps = [row for row in rows if row["kind"] == "phase"]
        if not taps or "replaces" in fields or fields.get("phase") not in PUMP_PHASES:
            return None
        tap, tap_ms = taps[-1], parse_ms(taps[-1]["time"])
        if tap["what"] in PUMP_PHASES or self.now_ms - tap_ms > _TAPPED_BACK_MS:
            return None
        earlier = [row for row in self.minutes if parse_ms(row["time"]) + MINUTE_MS <= tap_ms]
        before = standing(earlier, [row for row in rows if row is not tap], tap_ms).phase
        return tap.get("entry_id") if before in PUMP_PHASES else None

    def _doubts_about_case(self, fields: dict[str, Any]) -> Iterator[str]:
        case = self._case
        yield from doubts.doubts_about_size(case, fields)
        if fields.get("bed", case.get("bed")) != case.get("bed"):
            yield from doubts.doubts_about_bed(fields["bed"], self.others)
        if limits := fields.get("limits"):
            profile = self.kit.profiles.get(fields.get("profile", "")) or profile_of(case, self.kit)
            usual = profile_limits(case | fields, self.trail, profile, self.now_ms)
            yield from doubts_about_limits(limits, case, usual, profile.rules)
