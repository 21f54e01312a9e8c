"""Some minutes' rows, by the column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.spans import Placing
from oxywatch.monitor.derived import MINUTE_POSITION
from oxywatch.monitor.signals import CEREBRAL_NIRS
from oxywatch.monitor.times import MINUTE_MS, Integers


@dataclass(frozen=True, slots=True)
class Minutes:
    minute: Integers
    placing: Placing
    case: Integers
    """Positions in the patient's case history."""
    numbers: Column
    """By `MINUTE_NUMBERS` and minute. NaN is unknown."""

    def __getitem__(self, name: str) -> Column:
        column: Column = self.numbers[MINUTE_POSITION[name]]
        return column

    def __setitem__(self, name: str, column: Column) -> None:
        self.numbers[MINUTE_POSITION[name]] = column

    def part(self, rows: slice) -> "Minutes":
        """A view: what is written to it is written here."""
        placing = Placing(*(column[rows] for column in self.placing))
        return Minutes(self.minute[rows], placing, self.case[rows], self.numbers[:, rows])


def held(
    observed: tuple[Integers, Column], minute: Integers, fresh_min: int
) -> tuple[Column, Column]:
    """The last observed value at each minute, and its age. Both are NaN once it is stale."""
    observed_minute, values = observed
    if not len(values):
        return np.full(len(minute), np.nan), np.full(len(minute), np.nan)
    last = observed_minute.searchsorted(minute, side="right") - 1
    age_min = minute - observed_minute[last]
    fresh = (last >= 0) & (age_min <= fresh_min)
    return np.where(fresh, values[last], np.nan), np.where(fresh, age_min, np.nan)


def of_case(chart: Chart, positions: Integers, name: str) -> Column:
    values = np.array([getattr(case, name) for case in chart.history.cases], dtype=np.float64)
    return values[positions]


def nirs_drop_pct(minute: Integers, probes_pct: Sequence[Column], chart: Chart) -> Column:
    """The largest fall of any of `CEREBRAL_NIRS` from its last marked baseline, or its first."""
    baselines_pct = np.full((len(CEREBRAL_NIRS), len(minute)), np.nan)
    for row, name in zip(baselines_pct, CEREBRAL_NIRS, strict=True):
        if unmarked := chart.unmarked_baseline(name):
            row[minute.searchsorted(unmarked[0]) :] = unmarked[1]
    for mark in chart.marks("nirs_baseline"):
        since = minute.searchsorted(mark.time_ms // MINUTE_MS)
        for row, marked_pct in zip(baselines_pct, chart.nirs_baseline(mark), strict=True):
            if marked_pct is not None:
                row[since:] = marked_pct
    drop_pct: Column = 100 * (1 - np.fmin.reduce(probes_pct / baselines_pct))
    return drop_pct
