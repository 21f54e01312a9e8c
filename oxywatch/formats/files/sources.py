"""One value of a signal at a time, where a file gives several."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.vocabulary.names import Source
from oxywatch.models.oxygen import Column
from oxywatch.monitor.chart.disputes import far_apart, more_dangerous
from oxywatch.monitor.signals import FRESH_MIN, SIGNALS
from oxywatch.monitor.times import MINUTE_MS, Flags, Integers

FILL_EACH_OTHERS_GAPS = ("hr_bpm", "map_mmhg", "sbp_mmhg", "dbp_mmhg", "fio2")
"""Any other signal's sources are different probes, so one waits until the other is stale."""
AGREEING = 0.005
"""Two values that differ by less than this share are one value, rounded two ways."""
OVERRULED = "values behind a better source"
_ROWS_OF_A_COARSE_CLOCK = 3
_PART_ROWS = 20_000


class Trace(NamedTuple):
    """One source's values for one patient, in the signal's own unit, with no NaN."""

    label: str
    source: Source
    time_ms: Column | Integers
    values: Column
    lines: Integers
    """Where each stands in its file, or 0."""

    def where(self, kept: Flags) -> "Trace":
        return self._replace(
            time_ms=self.time_ms[kept], values=self.values[kept], lines=self.lines[kept]
        )


def preferred(traces: Sequence[Trace]) -> list[Flags]:
    """Which values of each trace to keep. A lesser source only fills the gaps of better ones."""
    kept = [np.full(len(trace.values), len(traces) == 1) for trace in traces]
    if len(traces) == 1:
        return kept
    signal = SIGNALS[traces[0].source.signal]
    order = sorted(range(len(traces)), key=lambda n: (traces[n].source.rank, -len(kept[n])))
    taken_ms, reach_ms = np.array([-np.inf, np.inf]), 0.0
    # A loose lead gives a heart rate of zero, which any source that still reads must overrule.
    for zeros, n in ((zeros, n) for zeros in (False, True) for n in order):
        _, source, time_ms, values, _ = traces[n]
        if source.anywhere and reach_ms:
            continue
        after = taken_ms.searchsorted(time_ms)
        gap_ms = np.minimum(taken_ms[after] - time_ms, time_ms - taken_ms[after - 1])
        chosen = (gap_ms >= reach_ms) & ((values == 0) == zeros)
        kept[n] |= chosen
        chosen &= (values >= signal.low) & (values <= signal.high)
        taken_ms = np.union1d(taken_ms, time_ms[chosen])
        reach_ms = reach_ms or (_reach_ms(signal.name, time_ms) if chosen.any() else 0)
    return kept


def _reach_ms(signal: str, time_ms: Column | Integers) -> float:
    """How near a source's value keeps a lesser one out: its own interval, within bounds."""
    if signal not in FILL_EACH_OTHERS_GAPS:
        return FRESH_MIN * MINUTE_MS
    steps_ms = np.diff(np.unique(time_ms)).astype(np.float64)
    usual_ms = np.median(steps_ms) if len(steps_ms) > 1 else 0
    return float(np.clip(usual_ms, MINUTE_MS, FRESH_MIN * MINUTE_MS))


def has_coarse_clock(time_ms: Column | Integers) -> bool:
    """Whether a log's rows come faster than its times can show, as when seconds were left out."""
    if (np.diff(time_ms) > 0).all():
        return False
    counts = np.unique(time_ms[~np.isnan(time_ms)], return_counts=True)[1]
    return len(counts) > 0 and bool(np.median(counts) >= _ROWS_OF_A_COARSE_CLOCK)


def without_clashes(
    trace: Trace, origin: str, intake: FileIntake, *, first_stands: bool = False
) -> Trace:
    return trace.where(~reject_clashes(trace, origin, intake, first_stands=first_stands))


def reject_clashes(
    trace: Trace, origin: str, intake: FileIntake, *, first_stands: bool = False
) -> Flags:
    """Of values that share an instant and lie far apart, all but the more dangerous.

    `first_stands` is for a database's single item, where both are readings of one source.
    """
    if (np.diff(trace.time_ms) > 0).all():
        return np.zeros(len(trace.values), dtype=bool)
    instants, first, instant = np.unique(trace.time_ms, return_index=True, return_inverse=True)
    low, high = np.full(len(instants), np.inf), np.full(len(instants), -np.inf)
    signal = SIGNALS[trace.source.signal]
    possible = (trace.values >= signal.low) & (trace.values <= signal.high)
    np.minimum.at(low, instant[possible], trace.values[possible])
    np.maximum.at(high, instant[possible], trace.values[possible])
    if first_stands:
        stands, differ = trace.values[first], high - low > AGREEING * abs(high)
    else:
        stands, differ = more_dangerous(signal.name, low, high), far_apart(signal.name, low, high)
    clashing = possible & differ[instant] & (trace.values != stands[instant])
    which = "the first" if first_stands else "the more dangerous"
    for at, line in zip(instant[clashing].tolist(), trace.lines[clashing].tolist(), strict=True):
        reason = f"{trace.label} is both {low[at]:g} and {high[at]:g} at one time; {which} is used"
        intake.reject(reason, origin, line or None)
    return np.asarray(clashing)


def add_vitals(traces: Sequence[Trace], patient: str, origin: str, intake: FileIntake) -> None:
    """Adds the best of each signal's sources, and counts the values that they overrule."""
    best = []
    for signal in dict.fromkeys(trace.source.signal for trace in traces):
        rivals = [trace for trace in traces if trace.source.signal == signal]
        for trace, kept in zip(rivals, preferred(rivals), strict=True):
            intake.skip(OVERRULED, trace.label, int((~kept).sum()))
            best.append(trace.where(kept))
    longest_ms = max((trace.time_ms for trace in best), key=len, default=np.empty(0))
    cuts_ms = np.sort(longest_ms)[_PART_ROWS::_PART_ROWS].astype(np.float64)
    for part in zip(*(_rows_between(cuts_ms, trace) for trace in best), strict=True):
        for (_, source, time_ms, values, lines), rows in zip(best, part, strict=True):
            whole_ms, columns = (
                np.rint(time_ms[rows]).astype(np.int64),
                {source.signal: values[rows]},
            )
            intake.add_columns("vitals", patient, whole_ms, columns, origin, lines[rows])
        if len(cuts_ms):
            intake.put_away()


def _rows_between(cuts_ms: Column, trace: Trace) -> list[Integers]:
    order = np.argsort(trace.time_ms, kind="stable")
    return np.split(order, trace.time_ms[order].searchsorted(cuts_ms))
