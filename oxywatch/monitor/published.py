"""What others have been told of live patients, and how a restored monitor is squared with it.

A journal that is replayed under another release or model, or with a part missing, need not lead to
the state that gave the published rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from oxywatch.monitor.audit import CLOCK_SET_BACK, in_force
from oxywatch.monitor.chart.cases import case_history
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import EVENT_FIELDS, LIVE, Event, Frame, Who
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.lane import Lane
from oxywatch.monitor.rows import Alert
from oxywatch.monitor.signals import FRESH_MIN
from oxywatch.monitor.state import RELEASE_MS, PatientState
from oxywatch.monitor.statements import Statements, says
from oxywatch.monitor.times import HORIZON_MS, parse_ms, rfc3339

_COURSE = ("priority", "end", "acknowledged", "paused_until", "retracted")
"""The columns of an alert that decide what a screen or a pager does."""
_RECOVERED = {"by": "oxywatch", "reason": "Recovered from the published rows"}


@dataclass(slots=True)
class _Told:
    alerts: dict[str, Row] = field(default_factory=dict)
    statements: Statements = field(default_factory=Statements)
    minute: Row | None = None
    """The latest."""


class Published:
    def __init__(self) -> None:
        self.patients: defaultdict[Who, _Told] = defaultdict(_Told)

    def note(self, rows: Iterable[Row]) -> None:
        """Takes rows in the order in which they were published."""
        for row in rows:
            if row.get("run") != LIVE:
                continue
            told = self.patients[LIVE, row["patient"]]
            if row["table"] == "alerts":
                told.alerts[row["id"]] = row
            elif row["table"] == "minutes":
                told.minute = max(row, told.minute or row, key=lambda each: each["time"])
            elif says(row, CLOCK_SET_BACK):
                told.statements.forget_after(parse_ms(row["time"]))
            else:
                told.statements.note(row)

    def corrections(self, lanes: Mapping[Who, Lane], now_ms: int) -> list[Row]:
        """The rows that make the published alerts those that are held.

        The held ones take up the published revisions, so that their next ones rise.
        """
        held = {who: lane.state for who, lane in lanes.items() if lane.is_live and lane.state}
        rows: list[Row] = []
        for who in sorted({*held, *self.patients}):
            told = dict(self.patients[who].alerts)
            if state := held.get(who):
                lanes[who].state = state = state.working_copy()
                rows += _unpublished(state, told)
            rows += (_closed(row, now_ms) for row in told.values() if _is_shown(row, now_ms))
        return rows

    def reinstate_alerts(self, lanes: Mapping[Who, Lane]) -> None:
        """Where part of the journal is lost, the published alerts are the later word."""
        for who, told in self.patients.items():
            if not (told.alerts and who in lanes and lanes[who].is_live):
                continue
            alerts = {key: _alert_of(row) for key, row in told.alerts.items()}
            judged_ms = max(alert.end_ms or alert.start_ms for alert in alerts.values())
            held = lanes[who].state
            state = held.working_copy() if held else PatientState.new(who, judged_ms)
            if state.clock_ms < judged_ms:
                state.skip_to(judged_ms)
                # Newer values have been judged, so those that are held must end nothing.
                state.chart.news.ahead += range(state.closed - FRESH_MIN, state.closed)
            state.alerts.episodes |= alerts
            standing = (a for a in state.alerts.episodes.values() if a.end_ms is None)
            state.alerts.standing = {alert.rule: alert.id for alert in standing}
            lanes[who].state = state

    def recovery(
        self, lanes: Mapping[Who, Lane], kit: Kit, now_ms: int, *, held_too: bool = False
    ) -> list[Frame]:
        """Input that gives the monitor the case and phase of each patient whom it has lost."""
        states = {who: lanes[who].state if who in lanes else None for who in sorted(self.patients)}
        lost = [(who, state) for who, state in states.items() if held_too or not state]
        return [frame for each in lost if (frame := self._recovered(*each, kit, now_ms))]

    def _recovered(
        self, who: Who, state: PatientState | None, kit: Kit, now_ms: int
    ) -> Frame | None:
        """None for a patient who has left."""
        told = self.patients[who]
        case, entries = told.statements.case, in_force(told.statements.events)
        phases = [row for row in entries if row["kind"] == "phase"]
        times_ms = [parse_ms(row["time"]) for row in (case, told.minute, *entries) if row]
        if not times_ms or not 0 <= now_ms - max(times_ms) < RELEASE_MS:
            return None
        if phases and phases[-1]["what"] == "discharged" and not state:
            return None
        events = []
        if case:
            events.append(Event("case", now_ms, now_ms, _case_fields(case, state, kit)))
        if phases and _still_holds(phases[-1], told.minute):
            events.append(
                Event("phase", now_ms, now_ms, {"phase": phases[-1]["what"]} | _RECOVERED)
            )
        return Frame(run=who[0], patient=who[1], events=events) if events else None


def _unpublished(state: PatientState, told: dict[str, Row]) -> Iterator[Row]:
    """Takes each held alert out of `told`."""
    for key, alert in list(state.alerts.episodes.items()):
        row = alert.as_row(state.who)
        if before := told.pop(key, None):
            changed = any(row.get(name) != before.get(name) for name in _COURSE)
            row["revision"] = max(alert.revision, before["revision"] + changed)
            state.alerts.episodes[key] = msgspec.structs.replace(alert, revision=row["revision"])
        if not before or row["revision"] > before["revision"]:
            yield row


def _alert_of(row: Row) -> Alert:
    fields = {name: row[name] for name in Alert.__struct_fields__ if name in row}
    times = (name for name in row if f"{name}_ms" in Alert.__struct_fields__)
    fields |= {f"{name}_ms": parse_ms(row[name]) for name in times}
    return msgspec.convert(fields, Alert, strict=False)


def _is_shown(alert: Row, now_ms: int) -> bool:
    if "end" not in alert:
        return True
    latched = alert["latching"] and not alert.keys() & {"acknowledged", "retracted"}
    return bool(latched) and now_ms < parse_ms(alert["end"]) + HORIZON_MS


def _closed(alert: Row, now_ms: int) -> Row:
    """It cannot stay latched, since the monitor would refuse its acknowledgement."""
    end = alert.get("end") or rfc3339(max(now_ms, parse_ms(alert["start"])))
    return alert | {"end": end, "latching": 0, "revision": alert["revision"] + 1}


def _still_holds(declared: Row, minute: Row | None) -> bool:
    if minute is None or parse_ms(minute["time"]) < parse_ms(declared["time"]):
        return True
    return bool(minute["phase"] == declared["what"])


def _case_fields(row: Row, state: PatientState | None, kit: Kit) -> dict[str, Any]:
    fields = {name: row[name] for name in EVENT_FIELDS["case"].keys() & row.keys()}
    withdrawn = dict.fromkeys(state.chart.history.latest.limits) if state else {}
    fields["limits"] = withdrawn | msgspec.json.decode(row.get("limits", "{}"))
    # The row has the profile's name and then its version.
    names = [name for name in kit.profiles if row["profile"].startswith(f"{name} ")]
    fields["profile"] = max(names, key=len, default="default")
    # An area that was worked out must go on following the weight.
    if bsa_m2 := fields.pop("bsa_m2", None):
        worked_out = case_history([Event("case", 0, 0, fields)]).latest.bsa_m2
        if worked_out is None or round(worked_out, 4) != bsa_m2:
            fields["bsa_m2"] = bsa_m2
    return fields | _RECOVERED
