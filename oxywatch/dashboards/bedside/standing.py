"""Where a patient's care stands now, before the minute that holds the latest entry has closed.

It carries the last closed minute forward with the monitor's own timeline.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from oxywatch.monitor.chart.means import NO_MEANS
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.pump_runs import run_timers
from oxywatch.monitor.chart.spans import STARTS_A_RUN, Span
from oxywatch.monitor.chart.weaning import is_flowing
from oxywatch.monitor.columns import Row, minute_of
from oxywatch.monitor.derived import TIMERS
from oxywatch.monitor.times import DAY_MS, MINUTE_MS, parse_ms
from oxywatch.streams.readings import DatedValue


class Standing(NamedTuple):
    phase: str
    declared_ms: int | None
    """None where the phase was inferred."""
    began_ms: int | None
    clamped: bool
    changes_ms: int | None
    """When the phase will run out, if nothing more is heard."""
    timers: dict[str, DatedValue]
    """In a pump run, each timer's minutes and the moment to which they are counted."""


def standing(minutes: Sequence[Row], events: Sequence[Row], now_ms: int) -> Standing:
    """`minutes` holds the last hour's rows, or more."""
    declared, marks = _entries(events, "phase"), _entries(events, "mark")
    first = _span_of(minutes, declared) if minutes else Span()
    now = max([now_ms // MINUTE_MS, first.start, *(ms // MINUTE_MS for ms, _ in declared[-1:])])
    newer = [
        each for each in declared if not minutes or each[0] // MINUTE_MS > minute_of(minutes[-1])
    ]
    timeline = Timeline(first, newer, NO_MEANS, now + DAY_MS // MINUTE_MS, marks=marks)
    span = timeline.at(now)
    declared_ms = declared[-1][0] if declared and declared[-1][1] == span.phase else None
    clamped = span.pumping and len(timeline.clamp_changes_ms(span.run_start)) % 2 == 1
    later_ms = (each.start * MINUTE_MS for each in timeline.spans if each.start > now)
    timers = _timers(minutes, timeline, now) if span.pumping else {}
    began_ms = _began_ms([each for each in timeline.spans if each.start <= now], minutes, declared)
    return Standing(span.phase, declared_ms, began_ms, clamped, next(later_ms, None), timers)


def _began_ms(
    spans: Sequence[Span], minutes: Sequence[Row], declared: Sequence[tuple[int, str]]
) -> int | None:
    """When the last span's phase was first declared, unless an earlier minute had shown it."""
    span = spans[-1]
    own = list(takewhile(lambda each: each.phase == span.phase, reversed(spans)))
    taps_ms = [ms for ms, _ in takewhile(lambda each: each[1] == span.phase, reversed(declared))]
    if len(own) < len(spans):
        earliest = seen = own[-1].start
    elif not minutes:
        return min(taps_ms, default=None)
    else:
        same = list(takewhile(lambda row: row["phase"] == span.phase, reversed(minutes)))
        earliest, seen = span.run_start, minute_of(same[-1])
        if len(same) < len(minutes):
            earliest = minute_of(minutes[-len(same) - 1]) + 1
        elif minutes[-1].get("bypass_min", 0) == minutes[-1].get("run_min"):
            seen = span.run_start  # which may be before the rows that were read
    return min(
        (ms for ms in taps_ms if earliest <= ms // MINUTE_MS <= seen), default=seen * MINUTE_MS
    )


def _timers(minutes: Sequence[Row], timeline: Timeline, now: int) -> dict[str, DatedValue]:
    """They go on from the run's last row, since a pump may send nothing during an arrest."""
    counted = run_timers(np.array([now]), timeline)
    timers = {name: float(counted[name][0]) for name in TIMERS}
    if minutes and minute_of(minutes[-1]) >= timeline.at(now).run_start:
        # This timeline knows no earlier phase than that row's.
        assumed = run_timers(np.array([minute_of(minutes[-1])]), timeline)
        for name in set(TIMERS) - {"clamp_min"}:
            timers[name] += minutes[-1].get(name, 0) - float(assumed[name][0])
    return {name: (value, (now + 1) * MINUTE_MS) for name, value in timers.items()}


def _entries(events: Sequence[Row], kind: str) -> list[tuple[int, str]]:
    return [(parse_ms(event["time"]), event["what"]) for event in events if event["kind"] == kind]


def _span_of(minutes: Sequence[Row], declared: Sequence[tuple[int, str]]) -> Span:
    """The last row's phase, dated from what its expiry counts from: a declaration, or flow."""
    last = minutes[-1]
    same = list(takewhile(lambda row: row["phase"] == last["phase"], reversed(minutes)))
    flowing = [r for r in same if is_flowing(r.get("flow_l_min", 0), r.get("ci_l_min_m2", 0))]
    so_far = [
        (ms // MINUTE_MS, phase) for ms, phase in declared if ms // MINUTE_MS <= minute_of(last)
    ]
    starts = [minute_of(row) for row in flowing[:1]]
    starts += [minute for minute, phase in so_far[-1:] if phase == last["phase"]]
    start = max(starts, default=minute_of(same[-1]))
    if "run_min" not in last:
        return Span(start, last["phase"])
    run = int(last["pump_run"]), minute_of(last) + 1 - int(last["run_min"])
    pump = "off" if last["phase"] in STARTS_A_RUN else "shares"
    return Span(start, last["phase"], *run, pump=pump)
