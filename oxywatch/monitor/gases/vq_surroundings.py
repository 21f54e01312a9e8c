"""What the lung score needs of the chart, beyond the arterial gas and its own vitals."""

import math
from statistics import median
from typing import NamedTuple

import numpy as np

from oxywatch.models.balance.estimate import Z_90
from oxywatch.models.balance.filtering import Filter
from oxywatch.models.lung import blood
from oxywatch.models.lung.estimate import FIO2_CERTAIN_MIN
from oxywatch.models.lung.inputs import LEAST_VENOUS_GAP_PCT, VENOUS_GAS_SD_PCT
from oxywatch.monitor.chart.balance import expected_at
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.spans import STARTS_A_RUN
from oxywatch.monitor.chart.specimens import VENOUS_SITES
from oxywatch.monitor.chart.substitutes import served
from oxywatch.monitor.gases.draws import Draw
from oxywatch.monitor.gases.partners import partners
from oxywatch.monitor.signals import SAMPLED, positions_of
from oxywatch.monitor.times import DAY_MS, MINUTE_MS

_CATHETER_SD_PCT = 3.0
"""Makers state 2 points, and a catheter drifts between calibrations."""
_SETTLING_MIN = 5
_VENOUS_MONITORS = positions_of(name for name in SAMPLED if name.startswith(("nirs", "catheter")))
_MONITOR_LASTS_MIN = 6 * 60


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
    if draw.circulation != "biventricular" or draw.phase in STARTS_A_RUN:
        return Surroundings(barometric_mmhg)
    venous = _gas(draw, chart) or _catheter(draw) or _estimate(draw, chart, timeline, balance)
    return Surroundings(barometric_mmhg, venous, _spo2_at_fio2_pct(draw, chart))


def _gas(draw: Draw, chart: Chart) -> VenousSaturation | None:
    """The nearest venous gas that makes a pair with this one, and mixed venous if there is one."""
    spo2 = draw.latest.get("spo2_pct")
    most_pct = draw.gas.get("so2_pct", spo2.value if spo2 else 100) - LEAST_VENOUS_GAP_PCT
    paired = [gas for gas in partners(draw.time_ms, VENOUS_SITES, chart) if gas.has("so2_pct")]
    # One that is as red as the artery was mislabelled.
    if not (venous := [gas for gas in paired if gas.value("so2_pct") <= most_pct]):
        return None
    best = min(venous, key=lambda gas: gas.site == "svc")
    return VenousSaturation(str(best.site), best.value("so2_pct"), VENOUS_GAS_SD_PCT)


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
    minutes, means = served("spo2_pct", chart)
    before, at, after = minutes.searchsorted(recorded + _SETTLING_MIN * np.arange(-1, 2))
    return float(median(means[at:after].tolist() or means[before:at].tolist() or [math.nan]))
