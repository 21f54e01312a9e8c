"""What the lung score needs of the chart, beyond the arterial gas and its own vitals."""

import math
from statistics import median
from typing import NamedTuple

import numpy as np

from oxywatch.models.balance.estimate import Z_90
from oxywatch.models.balance.filtering import Filter
from oxywatch.models.lung import blood
from oxywatch.models.lung.estimate import FIO2_CERTAIN_MIN
from oxywatch.models.lung.inputs import VENOUS_GAS_SD_PCT
from oxywatch.monitor.chart.balance import expected_at
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.specimens import VENOUS_SITES, Specimen
from oxywatch.monitor.gases.draws import Draw
from oxywatch.monitor.gases.venous import PAIRED_MS
from oxywatch.monitor.signals import FRESH_MIN, SAMPLED, positions_of
from oxywatch.monitor.times import DAY_MS, MINUTE_MS

_CATHETER_SD_PCT = 3.0
"""Makers state 2 points, and a catheter drifts between calibrations."""
_SETTLING_MIN = 5
_VENOUS_MONITORS = positions_of(name for name in SAMPLED if name.startswith(("nirs", "catheter")))
_MONITOR_LASTS_MIN = 6 * 60
_PUMP_FLOWS = positions_of(("flow_l_min", "ci_l_min_m2"))


class VenousSaturation(NamedTuple):
    source: str
    """`mixed_venous`, `svc`, `catheter` or `estimate`."""
    pct: float
    sd_pct: float
    """Of the reading, at its own site."""


class Surroundings(NamedTuple):
    barometric_mmhg: float = blood.SEA_LEVEL_MMHG
    venous: VenousSaturation | None = None
    spo2_at_fio2_pct: float = math.nan
    """SpO2 when FiO2 was recorded, if that was long before the draw."""


def surroundings(
    draw: Draw, chart: Chart, timeline: Timeline, balance: Filter, barometric_mmhg: float
) -> Surroundings:
    if draw.circulation != "biventricular":
        return Surroundings(barometric_mmhg)
    venous = _gas(draw, chart) or _catheter(draw) or _estimate(draw, chart, timeline, balance)
    return Surroundings(barometric_mmhg, venous, _spo2_at_fio2_pct(draw, chart))


def _gas(draw: Draw, chart: Chart) -> VenousSaturation | None:
    """The nearest venous gas that makes a pair with this one, and mixed venous if there is one."""
    paired = [
        gas
        for gas in chart.specimens
        if abs(gas.time_ms - draw.time_ms) <= PAIRED_MS
        and gas.site in VENOUS_SITES
        and gas.standing
        and gas.has("so2_pct")
        and not parted(draw, gas, chart)
    ]
    if not paired:
        return None
    best = min(paired, key=lambda gas: (gas.site == "svc", abs(gas.time_ms - draw.time_ms)))
    return VenousSaturation(str(best.site), best.value("so2_pct"), VENOUS_GAS_SD_PCT)


def parted(draw: Draw, other: Specimen, chart: Chart) -> bool:
    """Whether a change of phase, or a pump, came between the two draws."""
    first_ms, last_ms = sorted((draw.time_ms, other.drawn_by_ms()))
    if any(first_ms < event.time_ms <= last_ms for event in chart.of_type("phase")):
        return True
    samples = chart.store.between(first_ms - FRESH_MIN * MINUTE_MS, last_ms)
    return bool((samples.value[np.isin(samples.signal, _PUMP_FLOWS)] > 0).any())


def _catheter(draw: Draw) -> VenousSaturation | None:
    reading = draw.latest.get("catheter_svo2_pct")
    return VenousSaturation("catheter", reading.value, _CATHETER_SD_PCT) if reading else None


def _estimate(
    draw: Draw, chart: Chart, timeline: Timeline, balance: Filter
) -> VenousSaturation | None:
    # The estimate stands still while the monitors are silent. And it rests on any cardiac output,
    # which the lung model would then count twice.
    if (
        not draw.recent
        or "cardiac_output_l_min" in draw.latest
        or not _has_venous_news(draw, chart)
    ):
        return None
    expected = expected_at(draw.time_ms, chart, timeline, balance)
    pct, low, high = (expected[f"svo2_est_{end}"] for end in ("pct", "lo", "hi"))
    if math.isnan(pct):
        return None
    sd_pct = max(pct - low, high - pct) / Z_90
    return VenousSaturation("estimate", round(pct, 2), round(sd_pct, 2))


def _has_venous_news(draw: Draw, chart: Chart) -> bool:
    """Without any, the estimate adds next to nothing to what the lung model assumes."""
    minute = draw.time_ms // MINUTE_MS
    lately = slice(*chart.means.minute.searchsorted([minute - _MONITOR_LASTS_MIN, minute]))
    return not np.isnan(chart.means.values[_VENOUS_MONITORS, lately]).all() or any(
        gas.site in VENOUS_SITES and 0 < draw.time_ms - gas.time_ms <= DAY_MS
        for gas in chart.specimens
    )


def _spo2_at_fio2_pct(draw: Draw, chart: Chart) -> float:
    """Over the minutes in which it settled, or else as it was charted just before."""
    fio2 = draw.latest.get("fio2")
    if not fio2 or fio2.age_min <= FIO2_CERTAIN_MIN:
        return math.nan
    recorded = (draw.time_ms - round(fio2.age_min * MINUTE_MS)) // MINUTE_MS
    minutes, means = chart.means.observed("spo2_pct")
    before, at, after = minutes.searchsorted(recorded + _SETTLING_MIN * np.arange(-1, 2))
    return float(median(means[at:after].tolist() or means[before:at].tolist() or [math.nan]))
