"""The rows that record who said what of a patient."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

import msgspec
from msgspec.json import decode

from oxywatch.monitor.chart.cases import Case
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import OF_THE_ENTRY, REQUIRED_FIELD, Event
from oxywatch.monitor.rows import CaseRow, Cells, EventRow
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import parse_ms

RELEASED, RESUMED, CLOCK_SET_BACK = "released", "resumed", "clock_set_back"
"""What the monitor may say of itself. After the first, it holds nothing of what came before."""


def in_force(events: Iterable[Row]) -> list[Row]:
    """Those rows of the trail that still stand, as if there had been no slip."""
    return [row for row in events if "replaced_by" not in row and row["kind"] != "withdrawal"]


def case_events(rows: Iterable[Row]) -> list[Event]:
    """The standing `case` events, from their rows. Those of format 1 do not hold enough."""
    return [
        Event("case", parse_ms(row["time"]), parse_ms(row["received"]), decode(row["fields"]))
        for row in in_force(rows)
        if row["kind"] == "case" and "fields" in row
    ]


def enter(
    trail: list[EventRow], event: Event, versions: Sequence[Event], chart: Chart
) -> list[EventRow]:
    """Adds an event that the chart does not yet hold. Gives the new rows, and those it strikes out.

    A gas is left out until a person has had a hand in it.
    """
    if event.type == "gas" and len(versions) == 1 and not event.fields.keys() & {"by", "replaces"}:
        return []
    changed = []
    for version, successor in zip_longest(versions, versions[1:]):
        at = _position(version, trail)
        if at is None and version is not event and version.type != "gas":
            continue  # an earlier release wrote its row
        row = event_row(version, chart, trail) if at is None else trail[at]
        row = msgspec.structs.replace(row, replaced_by=successor and successor.entry_id)
        if at is None:
            trail.append(row)
        elif row != trail[at]:
            trail[at] = row
        else:
            continue
        changed.append(row)
    return changed


def event_row(event: Event, chart: Chart, trail: Sequence[EventRow] = ()) -> EventRow:
    """The chart does not yet hold the event."""
    said = {name: value for name, value in event.fields.items() if name not in OF_THE_ENTRY}
    what, text = _wording(event, chart)
    statements = (e for e in chart.entered() if e.time_ms == event.time_ms and e.type != "gas")
    gases = (r for r in trail if r.time_ms == event.time_ms and "gas" in (r.kind, r.what))
    return EventRow(
        time_ms=event.time_ms,
        index=len([*statements, *gases]),
        received_ms=event.received_ms,
        kind="withdrawal" if event.is_withdrawal else event.type,
        what=what,
        text=text or None,
        by=event.fields.get("by"),
        reason=event.fields.get("reason") or None,
        entry_id=event.entry_id,
        fields=_show(said),
        replaces=event.fields.get("replaces"),
    )


def monitor_row(what: str, time_ms: int, reason: str) -> EventRow:
    return EventRow(
        time_ms=time_ms, index=0, received_ms=time_ms, kind="monitor", what=what, reason=reason
    )


def case_row(chart: Chart, now_ms: int, profile: str) -> CaseRow:
    """The case as it stands now that the chart holds a new `case` event."""
    cells: Cells = msgspec.to_builtins(chart.history.latest)
    cells.pop("profile", None)  # the row names the profile with its version
    if "limits" in cells:
        cells["limits"] = _show(cells["limits"])
    if "bsa_m2" in cells:
        cells["bsa_m2"] = round(cells["bsa_m2"], 4)
    revision = sum(event.type == "case" and event.due_ms == now_ms for event in chart.entered())
    return CaseRow(time_ms=now_ms, revision=revision, profile=profile, cells=cells)


def _position(event: Event, trail: Sequence[EventRow]) -> int | None:
    times_ms = event.time_ms, event.received_ms
    alike = (at for at, row in enumerate(trail) if (row.time_ms, row.received_ms) == times_ms)
    return next((at for at in alike if trail[at].entry_id == event.entry_id), None)


def _wording(event: Event, chart: Chart) -> tuple[str, str]:
    """A row's `what` and `text`."""
    fields = event.fields
    if event.is_withdrawal:
        return event.type, ""
    if event.type == "case":
        return _amendment(event, chart.history.latest)
    if event.type == "gas":
        values = {name: fields[name] for name in SIGNALS if name in fields}
        return "withdrawn" if fields.get("withdrawn") else "reported", _measurements(values)
    if "pause_min" in fields:
        pause_min = fields["pause_min"]
        return fields["alert"], f"paused for {pause_min:g} min" if pause_min else "resumed"
    what, text = fields[REQUIRED_FIELD[event.type]], fields.get("text", "")
    if readings := fields.get("readings"):
        text = f"Entered {_measurements(readings)} {text}".strip()
    return what, text


def _measurements(values: Cells) -> str:
    given = ((SIGNALS[name], value) for name, value in values.items())
    return ", ".join(f"{signal.label} {value:g} {signal.unit}".strip() for signal, value in given)


def _amendment(event: Event, before: Case) -> tuple[str, str]:
    """What kind of change a `case` event is, and the fields that it changes."""
    old = msgspec.to_builtins(before)
    changes = [
        f"{name} {_show(value)}" + (f" (was {_show(old[name])})" if name in old else "")
        for name, value in sorted(event.fields.items())
        if name in Case.__struct_fields__ and value != old.get(name)
    ]
    corrects = event.fields.get("corrects") or "replaces" in event.fields
    what = "corrected" if corrects else "amended" if old else "admitted"
    return what, ", ".join(changes) or "no change"


def _show(value: object) -> str:
    if isinstance(value, dict):
        return msgspec.json.encode(value, order="sorted").decode()
    return f"{value:g}" if isinstance(value, float) else str(value)
