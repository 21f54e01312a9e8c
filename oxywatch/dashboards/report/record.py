"""One finished case: the monitor's rows, with the phase of every minute, sampled or not."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from oxywatch.monitor.alerts.profile import Profile
from oxywatch.monitor.chart.cases import Case
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.minutes import Minutes
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.columns import Row, minute_of
from oxywatch.monitor.derived import MINUTE_NUMBERS
from oxywatch.monitor.events import LIVE, PHASES, Frame, Who
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.times import MINUTE_MS
from oxywatch.replay.recording import end_ms_of
from oxywatch.replay.scoring import Scored, score_patient, whole_chart


class Stretch(NamedTuple):
    """The minutes from `start` to before `stop`, all in one phase."""

    start: int
    stop: int
    phase: str
    pump_run: int
    """0 off the pump."""


@dataclass(frozen=True, slots=True)
class ReviewedCase:
    run: str
    patient: str
    scored: Scored
    rows: Minutes
    chart: Chart
    timeline: Timeline
    stretches: list[Stretch]
    profile: Profile
    lactates: list[tuple[int, float]]
    """The minute of each draw, and its lactate in mmol/L."""
    stored: bool
    """Whether the rows are those that a host stored, and not scored again."""

    @property
    def monitored(self) -> bool:
        """Whether its alerts were raised at the bedside."""
        return self.stored and self.run == LIVE

    @property
    def profile_labels(self) -> list[str]:
        """Those that gave its rows, which for stored rows need not be `profile`'s."""
        labels = [label for block in self.scored.minutes for label in block.profile]
        return list(dict.fromkeys(labels)) or [self.profile.label]

    @property
    def limits_rejudged(self) -> bool:
        return self.stored and self.profile_labels != [self.profile.label]

    @property
    def true_alerts(self) -> list[Row]:
        """Without those that were retracted when a slip was put right."""
        return [alert for alert in self.scored.rows("alerts") if "retracted" not in alert]

    @property
    def case(self) -> Case:
        return self.chart.history.latest

    @property
    def pump_runs(self) -> dict[int, list[Stretch]]:
        return by_pump_run(self.stretches)


def by_pump_run(stretches: list[Stretch]) -> dict[int, list[Stretch]]:
    runs: dict[int, list[Stretch]] = {}
    for stretch in stretches:
        if stretch.pump_run:
            runs.setdefault(stretch.pump_run, []).append(stretch)
    return runs


def review(frame: Frame, kit: Kit) -> ReviewedCase:
    """Judges a recording afresh."""
    scored, chart = score_patient(frame, end_ms_of(frame), kit), whole_chart(frame)
    return reviewed(frame.who, scored, chart, chart.timeline, kit.profile(chart.history.latest))


def reviewed(
    who: Who,
    scored: Scored,
    chart: Chart,
    timeline_until: Callable[[int], Timeline],
    profile: Profile,
    *,
    stored: bool = False,
) -> ReviewedCase:
    minute, numbers = np.empty(0, np.int64), np.empty((len(MINUTE_NUMBERS), 0))
    if scored.minutes:
        minute, numbers = scored.minutes[0].minute, scored.minutes[0].numbers.T

    # A minute with no sample has no row, and only the timeline can say that it was on bypass.
    bounds = [event.time_ms // MINUTE_MS for event in chart.of_type("phase")]
    bounds += [*minute[:1].tolist(), *(minute[-1:] + 1).tolist()]
    start, stop = min(bounds, default=0), max(bounds, default=0)
    timeline = timeline_until(stop)
    stretches = _stretches(timeline, start, stop)

    rows = Minutes(minute, timeline.place(minute), chart.history.positions(minute), numbers)
    lactates = [
        (minute_of(gas), gas["lactate_mmol_l"])
        for gas in scored.rows("gases")
        if "lactate_mmol_l" in gas
    ]
    return ReviewedCase(*who, scored, rows, chart, timeline, stretches, profile, lactates, stored)


def _stretches(timeline: Timeline, start: int, stop: int) -> list[Stretch]:
    """A phase that was inferred and then declared is still one stretch."""
    placing = timeline.place(np.arange(start, stop))
    stretches = []
    for (phase, pump_run), minutes in groupby(zip(placing.phase, placing.pump_run, strict=True)):
        first, start = start, start + len(list(minutes))
        stretches.append(Stretch(first, start, PHASES[phase], int(pump_run)))
    return [stretch for stretch in stretches if stretch.phase != "discharged"]
