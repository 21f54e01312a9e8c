"""The minutes for which a finished case's rows stood, which on a chart is several each."""

from typing import NamedTuple

import numpy as np

from oxywatch.dashboards.report.record import ReviewedCase
from oxywatch.monitor.chart.charted import LONGEST_MIN, standing
from oxywatch.monitor.times import Flags, Integers


class Stood(NamedTuple):
    minute: Integers
    row: Integers
    """For each of those minutes, the position of the row that stood for it."""


def stood(record: ReviewedCase, known: Flags, off_pump_min: int = 1) -> Stood:
    """Of the rows in which something is known. None stands beyond the end of its phase."""
    periods = [(run[0].start, run[-1].stop, LONGEST_MIN) for run in record.pump_runs.values()]
    periods += [(s.start, s.stop, off_pump_min) for s in record.stretches if not s.pump_run]
    rows, found = record.rows, [np.empty((2, 0), np.int64)]
    for start, stop, most_min in sorted(periods):
        own = np.flatnonzero(known & (rows.minute >= start) & (rows.minute < stop))
        if not len(own):
            continue
        minute = np.arange(rows.minute[own[0]], min(stop, rows.minute[own[-1]] + most_min))
        phase = record.timeline.place(minute).phase
        source = standing(np.isin(minute, rows.minute[own]), most_min, phase).source
        kept = source >= 0
        found.append(np.array([minute[kept], rows.minute.searchsorted(minute[source[kept]])]))
    return Stood(*np.concatenate(found, axis=1))
