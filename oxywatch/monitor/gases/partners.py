"""Which gases were drawn from one circulation, close enough in time to be read together."""

from collections.abc import Collection

import numpy as np

from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.specimens import Specimen
from oxywatch.monitor.signals import FRESH_MIN, positions_of
from oxywatch.monitor.times import MINUTE_MS

PAIRED_MS = 15 * MINUTE_MS
"""An arterial gas that is drawn this close to a venous one makes a pair with it."""

_PUMP_FLOWS = positions_of(("flow_l_min", "ci_l_min_m2"))


def partners(time_ms: int, sites: Collection[str], chart: Chart) -> list[Specimen]:
    """The standing gases from these sites that pair with one drawn at this time, nearest first."""
    paired = [
        gas
        for gas in chart.drawn(time_ms - PAIRED_MS, time_ms + PAIRED_MS + 1)
        if gas.site in sites
        and gas.standing
        and not _parted(*sorted((time_ms, gas.drawn_by_ms())), chart=chart)
    ]
    return sorted(paired, key=lambda gas: abs(gas.time_ms - time_ms))


def reach_of_pairs_ms(time_ms: int, chart: Chart) -> int:
    """This time, or that of the first gas that one drawn then could pair with.

    A result with no site, such as an Hb in each row of a bedside table, pairs with nothing.
    """
    near = chart.drawn(time_ms - PAIRED_MS, time_ms)
    return min((gas.time_ms for gas in near if gas.site), default=time_ms)


def _parted(first_ms: int, last_ms: int, *, chart: Chart) -> bool:
    """Whether the phase changed, or a pump started or stopped, between two draws."""
    if any(first_ms < event.time_ms <= last_ms for event in chart.of_type("phase")):
        return True
    samples = chart.store.between(first_ms - FRESH_MIN * MINUTE_MS, last_ms)
    pumped_ms = samples.time_ms[np.isin(samples.signal, _PUMP_FLOWS) & (samples.value > 0)]
    if not len(pumped_ms):
        return False
    return bool(pumped_ms.min() > first_ms or pumped_ms.max() < last_ms - FRESH_MIN * MINUTE_MS)
