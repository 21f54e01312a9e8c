"""What the ward shows of one patient, from their result rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from oxywatch.dashboards.bedside.sources import Rows
from oxywatch.dashboards.bedside.standing import standing
from oxywatch.dashboards.bedside.venous import VenousCurve, read_curve
from oxywatch.monitor.audit import RELEASED, RESUMED, in_force
from oxywatch.monitor.chart.cases import bed_key
from oxywatch.monitor.columns import Row
from oxywatch.monitor.derived import MINUTE_NUMBERS
from oxywatch.monitor.rows import PRIORITIES
from oxywatch.monitor.signals import HELD, SAMPLED
from oxywatch.monitor.state import QUIET_MS, RELEASE_MS
from oxywatch.monitor.statements import says
from oxywatch.monitor.times import HORIZON_MS, HOUR_MS, MINUTE_MS, parse_ms
from oxywatch.streams.readings import DatedValue

_TREND_MIN = 60
_TRENDED = ("do2i", "target_do2i", "spo2_pct", "nirs_left_pct")
_MAX_EPISODES = 500
_WEIGHTS = {"high": 4, "medium": 2, "low": 1, "technical": 0}
_STEP_WEIGHT = 2
"""What an alert adds to a child's burden, and what each step past its limit adds. Chosen."""


@dataclass(frozen=True, slots=True)
class Bed:
    patient: str
    version: int
    """Rises whenever any of the patient's rows changes."""
    case: Row
    place: str
    """Equal for two patients in one bed, and empty with no bed."""
    phase: str
    phase_declared_ms: int | None
    phase_began_ms: int | None
    """Declaring the phase that already holds does not move it."""
    clamped: bool
    """Whether the cross-clamp is on, as its timer has it."""
    timers: dict[str, DatedValue]
    """In a pump run, each timer's minutes and the moment to which they are counted."""
    last_ms: int
    """The time of the patient's latest minute, event or gas."""
    held_until_ms: int
    """When the monitor let the patient go, or will if it hears no more."""
    values: dict[str, DatedValue]
    """Each column's last value and its time. It is for the screen to hide those that are stale."""
    trend: dict[str, list[float | None]]
    """The last hour, by the minute, with the minutes' starts under `time_ms`."""
    alerts: list[Row]
    """Those that stand, or are latched and not acknowledged; the most urgent first."""
    venous: VenousCurve | None
    glenn: Row | None
    vq: Row | None
    expires_ms: int | None
    """When the passing of time alone will change any of this."""

    def in_care(self, now_ms: int) -> bool:
        """A child stays in view for as long as an alert stands, however silent or discharged."""
        alerting = any("end" not in alert for alert in self.alerts)
        return alerting or (self.phase != "discharged" and now_ms < self.held_until_ms)

    def urgency(self) -> tuple[int, int]:
        """Lower is sicker: by the highest priority, then by how much is wrong and how badly."""
        rank = _urgency(self.alerts[0])[0] if self.alerts else 2 * len(PRIORITIES)
        burden = sum(
            _WEIGHTS[alert["priority"]] + _STEP_WEIGHT * alert.get("severity", 0)
            for alert in self.alerts
            if "end" not in alert
        )
        return rank, -burden


def read_bed(store: Rows, run: str, patient: str, version: int, now_ms: int) -> Bed | None:
    """None where nothing but rejections names the patient."""
    minutes = store.read(run, patient, "minutes", _TREND_MIN)
    events = store.read(run, patient, "events")
    cases = store.read(run, patient, "cases", 1)
    episodes = store.read(run, patient, "alerts", _MAX_EPISODES)
    releases = [parse_ms(event["time"]) for event in events if says(event, RELEASED)]
    resumptions = [parse_ms(event["time"]) for event in events if says(event, RESUMED)]
    events = [event for event in in_force(events) if event["kind"] != "monitor"]
    latest = [*minutes[-1:], *events[-1:], *store.read(run, patient, "gases", 1)]
    if not latest:
        return None
    last_ms = max(parse_ms(row["time"]) for row in latest)
    held_until_ms = max([last_ms, *resumptions]) + RELEASE_MS
    if releases and releases[-1] - last_ms >= QUIET_MS - HOUR_MS:
        held_until_ms = releases[-1]
    elif releases:
        # The monitor let this patient go, and yet they are here. Show only what it now holds.
        events = [event for event in events if parse_ms(event["received"]) >= releases[-1]]
        cases = [case for case in cases if parse_ms(case["time"]) >= releases[-1]]
        episodes = [alert for alert in episodes if parse_ms(alert["start"]) >= releases[-1]]
    starts_ms = [parse_ms(row["time"]) for row in minutes]
    now = standing(minutes, events, now_ms)
    expiries = [] if now.changes_ms is None else [now.changes_ms]
    alerts = [alert for alert in episodes if _shown(alert, now_ms)]
    expiries += [parse_ms(alert["end"]) + HORIZON_MS for alert in alerts if "end" in alert]
    trend = {name: [row.get(name) for row in minutes] for name in _TRENDED}
    case = _last(cases) or {}
    return Bed(
        patient=patient,
        version=version,
        case=case,
        place=bed_key(case.get("bed", "")),
        phase=now.phase,
        phase_declared_ms=now.declared_ms,
        phase_began_ms=now.began_ms,
        clamped=now.clamped,
        timers=now.timers,
        last_ms=last_ms,
        held_until_ms=held_until_ms,
        values=_values(minutes, starts_ms),
        trend={"time_ms": [*starts_ms], **trend},
        alerts=sorted(alerts, key=_urgency),
        venous=read_curve(store, run, patient, minutes),
        glenn=last_standing(store.read(run, patient, "glenn", 20), site="svc"),
        vq=last_standing(store.read(run, patient, "vq", 20), site="arterial"),
        expires_ms=min((ms for ms in expiries if ms > now_ms), default=None),
    )


def last_standing(gases: Sequence[Row], site: str) -> Row | None:
    return _last([g for g in gases if g["status"] != "withdrawn" and g.get("site") == site])


def _last(rows: Sequence[Row]) -> Row | None:
    return rows[-1] if rows else None


def _values(minutes: Sequence[Row], starts_ms: Sequence[int]) -> dict[str, DatedValue]:
    """A mean is dated by its minute's start, so that no value looks newer than it may be."""
    values = {
        name: (row[name], start_ms)
        for row, start_ms in zip(minutes, starts_ms, strict=True)
        for name in row.keys() & set(SAMPLED) - HELD.keys()
    }
    # What the monitor no longer works out or holds must not linger from an earlier minute.
    for row, start_ms in zip(minutes[-1:], starts_ms[-1:], strict=True):
        for name in row.keys() & MINUTE_NUMBERS:
            age_min = row[HELD[name]] if name in HELD else 0
            values[name] = (row[name], start_ms - round(age_min * MINUTE_MS))
    return values


def _shown(alert: Row, now_ms: int) -> bool:
    if "end" not in alert:
        return True
    if "superseded_by" in alert or "retracted" in alert:
        return False
    # Past the horizon the monitor has forgotten it, so it could never be acknowledged.
    known = now_ms < parse_ms(alert["end"]) + HORIZON_MS
    return bool(alert["latching"]) and "acknowledged" not in alert and known


def _urgency(alert: Row) -> tuple[int, int]:
    """A condition that still holds outranks any that is over.

    Acknowledging or pausing an alert makes no child better, so neither moves it.
    """
    rank = PRIORITIES.index(alert["priority"]) + len(PRIORITIES) * ("end" in alert)
    return rank, -alert.get("severity", 0)
