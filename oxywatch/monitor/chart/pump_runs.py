"""The timers, oxygen deficit and nadir of one pump run."""

from itertools import pairwise

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.models.series import by_the_minute, last_set
from oxywatch.monitor.chart.charted import LONGEST_MIN, STARTING_MIN, standing
from oxywatch.monitor.chart.clamps import clamp_min
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.weaning import EASING_MIN
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.times import MINUTE_MS, Flags, Integers

GOING_ON_MIN, RISING_BY = 7, 1.1
"""Flow may take this long to come up, for as long as it rises this much a minute."""

_TIMERS = {
    "bypass_min": "bypass",
    "arrest_min": "arrest",
    "cerebral_min": "cerebral_perfusion",
    "weaning_min": "weaning",
}
_TIMED_PHASES = np.array([[PHASES.index(phase)] for phase in _TIMERS.values()])
_BYPASS, _WEANING = PHASES.index("bypass"), PHASES.index("weaning")


def run_timers(minute: Integers, timeline: Timeline) -> dict[str, Column]:
    """To the end of each of these minutes of one run. They run on through those with no row."""
    start = timeline.at(int(minute[0])).run_start
    elapsed = minute - start
    phase = timeline.place(np.arange(start, minute[-1] + 1)).phase
    timers = dict(zip(_TIMERS, (phase == _TIMED_PHASES).cumsum(axis=1)[:, elapsed], strict=True))
    clamped_min = clamp_min(timeline.clamp_changes_ms(start), (minute + 1) * MINUTE_MS)
    return timers | {"run_min": (elapsed + 1).astype(np.float64), "clamp_min": clamped_min}


def run_deficit(
    minute: Integers, do2i: Column, ci: Column, target_do2i: Column, timeline: Timeline
) -> dict[str, Column]:
    """Totals to the end of each of a run's rows.

    A charted row counts for each minute that it stands for, once that is known. While flow comes
    up, or starts to come down, the heart does part of the work. A short minute that may be one of
    those waits, and is counted only once the next ones show that it was not.
    """
    row = minute - minute[0]
    do2i, target_do2i = by_the_minute(minute, do2i), by_the_minute(minute, target_do2i)
    flow = _where_known(by_the_minute(minute, ci), do2i)
    minute = minute[0] + np.arange(len(do2i))
    placing, known = timeline.place(minute), ~np.isnan(do2i)
    on_bypass = placing.phase == _BYPASS
    source, waiting = standing(known, phase=placing.phase)
    shortfall = np.where(on_bypass, target_do2i - do2i, np.nan)
    shortfall = np.where(on_bypass & (source >= 0), shortfall[source], np.nan)
    short = shortfall > 0
    if short.any():
        run_start = int(placing.run_start[0])
        unsure = np.isin(minute, timeline.easing(run_start))
        unsure[: _coming_up(minute, flow, run_start)] = True
        unsure[known.argmax()] |= minute[known.argmax()] < run_start + STARTING_MIN
        # Doubt about a row lasts until the next is due.
        last = last_set(known)
        unsure = np.where((last >= 0) & (minute - minute[last] < LONGEST_MIN), unsure[last], unsure)
        waiting |= unsure & (last_set(short) > last_set(~unsure))
        shortfall[short & _changing_over(minute, flow, placing.phase, run_start, unsure)] = np.nan

    under = shortfall > 0
    area = np.where(under, shortfall, 0.0).cumsum()
    minutes_under = under.cumsum()
    # Only a minute known to meet the target ends an episode: missing data does not.
    met = shortfall <= 0
    episode_area = area - np.maximum.accumulate(area * met)
    episode_min = minutes_under - np.maximum.accumulate(minutes_under * met)
    totals = {
        "assessed_min": (under | met).cumsum(),
        "deficit_min": minutes_under,
        "deficit_area": area,
        "worst_episode_min": np.maximum.accumulate(episode_min),
        "worst_episode_area": np.maximum.accumulate(episode_area),
    }
    if not waiting.any():
        return {name: column[row] for name, column in totals.items()}
    settled = last_set(~waiting)[row]
    return {name: np.where(settled < 0, 0, column[settled]) for name, column in totals.items()}


def pump_alone(
    minute: Integers, do2i: Column, ci: Column, phase: Integers, run_start: int
) -> Flags:
    """With hindsight, those of one run's rows in which the pump carried the whole child."""
    easing, flow = np.diff(do2i, prepend=np.nan) < 0, _where_known(ci, do2i)
    alone: Flags = (phase == _BYPASS) & ~_changing_over(minute, flow, phase, run_start, easing)
    return alone


def nadir(do2i: Column, counts: Flags) -> int | None:
    """The position of the lowest known delivery, among the rows that count."""
    known = counts & ~np.isnan(do2i)
    return int(np.where(known, do2i, np.inf).argmin()) if known.any() else None


def _where_known(ci: Column, do2i: Column) -> Column:
    return np.where(np.isnan(do2i), np.nan, ci)


def _coming_up(minute: Integers, flow: Column, run_start: int) -> int:
    """How many of the first rows each have more flow than the last. The last may be full flow."""
    count = int(minute.searchsorted(run_start + GOING_ON_MIN))
    stalled = ~(flow[1:count] > RISING_BY * flow[: max(count - 1, 0)])
    return 1 + int(stalled.argmax()) if stalled.any() else count


def _changing_over(
    minute: Integers, flow: Column, phase: Integers, run_start: int, easing: Flags
) -> Flags:
    """With hindsight, the rows in which flow was still coming up, or had begun to come down."""
    changing = np.zeros(len(minute), np.bool_)
    changing[: max(_coming_up(minute, flow, run_start) - 1, 0)] = True
    # On a chart, only the second row can show that the first was short of full flow.
    for first, second in pairwise(np.flatnonzero(~np.isnan(flow))[:2]):
        in_time = (
            minute[first] < run_start + STARTING_MIN
            and minute[second] <= minute[first] + LONGEST_MIN
        )
        changing[first:second] |= in_time and flow[second] > RISING_BY * flow[first]
    last_steady, last_row = last_set(~easing), last_set(~np.isnan(flow))
    for began in np.flatnonzero((phase[1:] == _WEANING) & (phase[:-1] == _BYPASS)) + 1:
        first = int(minute.searchsorted(minute[began] - EASING_MIN))
        if np.isnan(flow[began - 1]):  # a chart's row stands for several minutes
            first = min(first, last_row[began - 1])
        changing[max(last_steady[began - 1] + 1, first) : began] = True
    return changing
