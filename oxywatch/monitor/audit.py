"""The rows that record who said what of a patient."""

import msgspec

from oxywatch.monitor.chart.cases import Case
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.events import REQUIRED_FIELD, Event
from oxywatch.monitor.rows import CaseRow, Cells, EventRow
from oxywatch.monitor.signals import SIGNALS

RELEASED, RESUMED, CLOCK_SET_BACK = "released", "resumed", "clock_set_back"
"""What the monitor may say of itself. After the first, it holds nothing of what came before."""


def event_row(event: Event, chart: Chart) -> EventRow:
    """The chart does not yet hold the event."""
    fields = event.fields
    if event.type == "case":
        what, text = _amendment(event, chart.history.latest)
    elif "pause_min" in fields:
        pause_min = fields["pause_min"]
        what, text = fields["alert"], f"paused for {pause_min:g} min" if pause_min else "resumed"
    else:
        what, text = fields[REQUIRED_FIELD[event.type]], fields.get("text", "")
        if readings := fields.get("readings"):
            told = (f"{SIGNALS[n].label} {v:g} {SIGNALS[n].unit}" for n, v in readings.items())
            text = f"Entered {', '.join(told)} {text}".strip()
    return EventRow(
        time_ms=event.time_ms,
        index=sum(e.time_ms == event.time_ms and e.type != "gas" for e in chart.events),
        received_ms=event.received_ms,
        kind=event.type,
        what=what,
        text=text or None,
        by=fields.get("by"),
        reason=fields.get("reason") or None,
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
    revision = sum(event.due_ms == now_ms for event in chart.of_type("case"))
    return CaseRow(time_ms=now_ms, revision=revision, profile=profile, cells=cells)


def _amendment(event: Event, before: Case) -> tuple[str, str]:
    """What kind of change a `case` event is, and the fields that it changes."""
    old = msgspec.to_builtins(before)
    changes = [
        f"{name} {_show(value)}" + (f" (was {_show(old[name])})" if name in old else "")
        for name, value in sorted(event.fields.items())
        if name in Case.__struct_fields__ and value != old.get(name)
    ]
    what = "corrected" if event.fields.get("corrects") else "amended" if old else "admitted"
    return what, ", ".join(changes) or "no change"


def _show(value: object) -> str:
    if isinstance(value, dict):
        return msgspec.json.encode(value, order="sorted").decode()
    return f"{value:g}" if isinstance(value, float) else str(value)
