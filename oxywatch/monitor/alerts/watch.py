"""What alert rules see: each value as it had been heard at the close of each minute."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from oxywatch.models.balance.estimate import NO_BALANCES, Balances
from oxywatch.models.oxygen import Column
from oxywatch.models.series import highest_lately
from oxywatch.monitor.chart.balance import ESTIMATE_LASTS_MIN
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.charted import (
    STARTING_MIN,
    between_rows,
    intervals,
    is_unbroken,
    last_three_rows,
)
from oxywatch.monitor.chart.minutes import Minutes, held
from oxywatch.monitor.chart.news import Lateness
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.spans import Placing
from oxywatch.monitor.chart.specimens import Specimen
from oxywatch.monitor.chart.weaning import is_flowing
from oxywatch.monitor.derived import MINUTE_NUMBERS, MINUTE_POSITION
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import FRESH_MIN
from oxywatch.monitor.times import (
    HOUR_MS,
    MINUTE_MS,
    NEVER_MS,
    Flags,
    Integers,
    closing_ms,
    last_by,
    open_minute,
)

LOOKBACK_MIN = 20
"""How many minutes before the first new one a rule may look at."""
REMEMBERED_MIN = 720
"""How long a sensor or a feed that has fallen silent is still missed."""
GAS_FRESH_MS = 6 * HOUR_MS
"""A gas is judged for this long after it became known, when no newer one comes."""
GAS_SET_MS = 10 * MINUTE_MS
"""Gases from different sites that were drawn this close together are judged together."""

FLOW = ("flow_l_min", "ci_l_min_m2")

_OF_ONE_PHASE = (*FLOW, "flow_ml_kg_min", "do2i", "needed_oer", "map_mmhg")
"""What changes at once when the pump takes on the child, or gives them up."""
_SLIP_MS = 30_000
_BASELINE_AGES_MIN = np.arange(5, 16)
_BASELINE_MIN_COUNT = 4
_DISCHARGED = PHASES.index("discharged")


@dataclass(frozen=True)
class Watch:
    """Every array has an element for each minute, the first `LOOKBACK_MIN` of them only context."""

    minute: Integers
    placing: Placing
    rows: Minutes
    chart: Chart
    timeline: Timeline
    estimates: Balances = NO_BALANCES
    failures: dict[int, str] = field(default_factory=dict)
    """By minute, a rule that could not be judged, and why."""
    _held: dict[str, Column] = field(default_factory=dict, init=False)
    _ratios: dict[str, Column] = field(default_factory=dict, init=False)

    # Values

    def __getitem__(self, name: str) -> Column:
        """A column of `minutes`, each value held until it is `FRESH_MIN` old, or a slower
        perfusion chart's next row is due. A charted flow or pressure ends with its phase."""
        if name not in self._held:
            values = self.measured(name)
            # A column with no gap, or no value, has nothing to hold.
            if 0 < self._counts[MINUTE_POSITION[name]] < len(values):
                position = np.arange(len(values))
                last = np.maximum.accumulate(position * (values == values))
                values = np.where(position - last <= FRESH_MIN, values[last], np.nan)
            if (row := self._charted_row) is not None:
                values = np.where(np.isnan(values) & (row >= 0), self.rows[name][row], values)
            if name in _OF_ONE_PHASE and self._stands_since is not None:
                last = last_by(self.rows.minute[~np.isnan(self.rows[name])], self.minute)
                values = np.where(last < self._stands_since, np.nan, values)
            self._held[name] = values
        return self._held[name]

    def measured(self, name: str) -> Column:
        """A column of `minutes`, NaN in each minute that lacks it."""
        column: Column = self._grid[MINUTE_POSITION[name]]
        return column

    def has(self, *names: str) -> bool:
        """Whether any of these columns has any value here."""
        return any(self._counts[MINUTE_POSITION[name]] for name in names)

    def is_complete(self, *names: str) -> bool:
        """Whether any of these columns has a value in every minute here."""
        return any(self._counts[MINUTE_POSITION[name]] == len(self.minute) for name in names)

    def extremes(self, name: str) -> tuple[float, float]:
        """A column's lowest and highest value for the new minutes. NaN where it has none."""
        return self._extremes[MINUTE_POSITION[name]]

    def against_baseline(self, name: str) -> Column:
        """Each minute's value over its median of 5 to 15 minutes before, which no dip moves."""
        if name not in self._ratios:
            values = self.measured(name)
            position = np.arange(len(values))
            padded = np.concatenate([values, np.full(_BASELINE_AGES_MIN[-1], np.nan)])
            # Negative positions reach the padding, and sorting puts all that is unknown last.
            window = np.sort(padded[position[:, None] - _BASELINE_AGES_MIN], axis=1)
            count = (window == window).sum(axis=1)
            median = (window[position, (count - 1) // 2] + window[position, count // 2]) / 2
            usable = (count >= _BASELINE_MIN_COUNT) & (median > 0)
            self._ratios[name] = values / np.where(usable, median, np.nan)
        return self._ratios[name]

    def in_last_three_rows(self, name: str) -> Column | None:
        """For each minute, a column's values in a perfusion chart's last three rows, the oldest
        first. NaN unless all are of this phase of a pump run, and None where there is no chart."""
        if self._flow_rows is None or not len(self.rows.minute):
            return None
        three = last_three_rows(self._flow_rows, self.minute)
        usable = (three[0] >= self.placing.start) & (self.placing.pump_run > 0)
        row = self.rows.minute.searchsorted(three, side="right") - 1
        return np.where(usable & ~np.isnan(self[name]), self.rows[name][row], np.nan)

    def estimated(self, name: str) -> Column:
        """The balance model's newest word, which lasts from one charted row to the next."""
        column = self.estimates.minute, self.estimates.columns[name]
        return held(column, self.minute, ESTIMATE_LASTS_MIN)[0]

    def last_known(self, name: str) -> Column:
        """A sampled signal's last value, even from a sensor that fell silent hours ago."""
        return held(self.chart.means.observed(name), self.minute, REMEMBERED_MIN)[0]

    @cached_property
    def sampled(self) -> Flags:
        """Whether each minute has any sample."""
        return np.isin(self.minute, self.rows.minute)

    def lateness(self, name: str) -> Lateness:
        return self.chart.news.lateness(name, self.chart.means, self.minute)

    @cached_property
    def gases(self) -> list[Specimen]:
        """The standing gases that may bear on the new minutes, the oldest first."""
        since_ms = int(self.minute[0]) * MINUTE_MS - GAS_FRESH_MS
        fresh = [s for s in self.chart.specimens if s.gas.received_ms >= since_ms]
        # An older report still counts against a gas that was drawn before it and came after it.
        oldest_ms = min(map(Specimen.drawn_by_ms, fresh), default=NEVER_MS) - GAS_SET_MS
        recent = (s for s in self.chart.specimens if s.time_ms >= oldest_ms and s.standing)
        return sorted(recent, key=Specimen.drawn_by_ms)

    # Phases

    @cached_property
    def phases(self) -> set[str]:
        """Those whose rules may apply in the new minutes, or did just before."""
        recent = {PHASES[position] for position in self.placing.phase[LOOKBACK_MIN - 1 :].tolist()}
        doubtful = "discharged" in recent or self.placing.doubted.max() >= 0
        return recent | {"icu"} if doubtful else recent

    @cached_property
    def on_no_pump(self) -> Flags:
        """Where a pump run was declared that the data does not bear out."""
        return (self.placing.doubted >= 0) & (self.placing.pump_run > 0)

    @cached_property
    def awaits_row(self) -> Flags:
        """Where a perfusion chart is not yet due to say what the pump does in this phase.

        Until its rows show that it is a chart, only a pump that was flowing is waited for.
        """
        if (rows := self._flow_rows) is None or self._stands_since is None:
            return np.zeros(len(self.minute), np.bool_)
        last = last_by(rows, self.minute)
        usual_min, _, by_hand = (each[rows.searchsorted(last)] for each in intervals(rows))
        due_min = np.where(by_hand, usual_min, FRESH_MIN * is_flowing(*map(self.last_known, FLOW)))
        waited_min = self.minute - np.maximum(self.placing.start, last)
        return (waited_min < due_min) & (last < self._stands_since)

    @cached_property
    def sent_after_discharge_min(self) -> Column:
        """For a child who is still sending, how long after discharge the last sample came."""
        last = last_by(self.rows.minute, self.minute)
        after_min = last - self.placing.start
        # A sample in the minute of discharge itself may be the last one from before it.
        fresh = self.minute - last <= np.where(after_min > 0, FRESH_MIN, 1)
        sending = (self.placing.phase == _DISCHARGED) & fresh & (after_min >= 0)
        return np.where(sending, after_min, np.nan)

    @cached_property
    def may_be_a_slip(self) -> Flags:
        """Where the phase changed by a tap so near the close that it may be about to be undone."""
        taps_ms = [event.due_ms for event in self.chart.of_type("phase")]
        recent = [open_minute(ms) for ms in taps_ms if closing_ms(open_minute(ms)) - ms < _SLIP_MS]
        if not recent or max(recent) < self.minute[0]:
            return np.zeros(len(self.minute), np.bool_)
        changed = np.diff(self.placing.phase, prepend=self.placing.phase[0]) != 0
        slips: Flags = np.isin(self.minute, recent) & changed
        return slips

    def halves(self) -> tuple["Watch", "Watch"]:
        """The same new minutes, as two watches."""
        middle = (LOOKBACK_MIN + len(self.minute)) // 2
        return self._part(slice(middle)), self._part(slice(middle - LOOKBACK_MIN, None))

    def _part(self, part: slice) -> "Watch":
        placing = Placing(*(column[part] for column in self.placing))
        return Watch(
            self.minute[part],
            placing,
            self.rows,
            self.chart,
            self.timeline,
            self.estimates,
            self.failures,
        )

    @cached_property
    def _flow_rows(self) -> Integers | None:
        """The minutes that have a flow, if a pump run here may be charted by hand."""
        if self.is_complete(*FLOW) or not self.placing.pump_run.any():
            return None
        rows: Integers = self.chart.means.minute[self.chart.means.has_any(FLOW)]
        return rows if len(rows) and not is_unbroken(rows) else None

    @cached_property
    def _stands_since(self) -> Integers | None:
        """Between a perfusion chart's rows, the oldest minute that may speak for each: none from
        an earlier phase, or from while flow was coming up."""
        if self._flow_rows is None:
            return None
        since = np.maximum(self.placing.start, self.placing.run_start + STARTING_MIN)
        lately_pumped = highest_lately(self.placing.pump_run.astype(np.float64), FRESH_MIN + 1) > 0
        between = between_rows(self._flow_rows, self.minute) & lately_pumped
        return np.where(between, np.minimum(since, self.minute), -NEVER_MS)

    @cached_property
    def _charted_row(self) -> Integers | None:
        """For each minute, the row of a slow perfusion chart that stands for it, or -1."""
        rows = self.rows
        pumped = np.flatnonzero((rows.placing.pump_run > 0) & ~np.isnan(rows["ci_l_min_m2"]))
        if not (np.diff(rows.minute[pumped]) > FRESH_MIN).any():
            return None
        row = np.full(len(self.minute), -1)
        for run in set(self.placing.pump_run.tolist()) & set(
            rows.placing.pump_run[pumped].tolist()
        ):
            own = pumped[rows.placing.pump_run[pumped] == run]
            last = rows.minute[own].searchsorted(self.minute, side="right") - 1
            age_min = self.minute - rows.minute[own][last]
            stands = (age_min > FRESH_MIN) & (age_min < intervals(rows.minute[own]).usual_min[last])
            row = np.where(stands & (self.placing.pump_run == run), own[last], row)
        return row

    @cached_property
    def _grid(self) -> Column:
        grid = np.full((len(MINUTE_NUMBERS), len(self.minute)), np.nan)
        own = slice(*self.rows.minute.searchsorted([self.minute[0], self.minute[-1] + 1]))
        grid[:, self.rows.minute[own] - self.minute[0]] = self.rows.numbers[:, own]
        return grid

    @cached_property
    def _counts(self) -> list[int]:
        counts: list[int] = (self._grid == self._grid).sum(axis=1).tolist()
        return counts

    @cached_property
    def _extremes(self) -> list[tuple[float, float]]:
        usable = self._grid[:, LOOKBACK_MIN - FRESH_MIN if self._charted_row is None else 0 :]
        lowest, highest = np.fmin.reduce(usable, axis=1), np.fmax.reduce(usable, axis=1)
        return list(zip(lowest.tolist(), highest.tolist(), strict=True))


def earlier(values: Column, minutes: int) -> Column:
    """Each minute's value of this many minutes before."""
    return np.concatenate([np.full(minutes, np.nan), values[:-minutes]])


def in_a_row(flags: Flags, before: int) -> Integers:
    """How many in a row are set, up to each one. `before` of them precede these."""
    position = np.arange(len(flags))
    last_unset = np.maximum.accumulate(np.where(flags, -1 - before, position))
    return position - last_unset
