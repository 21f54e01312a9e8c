"""What was measured around a gas, as the Glenn model takes it: steady means and a baseline."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, takewhile
from math import sqrt
from operator import attrgetter
from statistics import fmean, median

import numpy as np

from oxywatch.models.glenn.circulation import ERROR_SD
from oxywatch.models.glenn.classifier import Scope
from oxywatch.models.glenn.features import (
    BASELINE_AGE_H,
    CONTEXT,
    MARKERS,
    RANGES,
    VISIT_FIELDS,
    VITALS,
)
from oxywatch.models.lung.kilopascals import pco2_in_kpa
from oxywatch.models.oxygen import Column
from oxywatch.monitor.chart.spans import PUMP_PHASES
from oxywatch.monitor.gases.draws import WINDOW_MIN, Draw, Reading
from oxywatch.monitor.signals import SIGNALS

SIGNAL_OF = {
    name: SIGNALS[name.removeprefix("svc_").replace("paco2", "pco2")] for name in MARKERS + CONTEXT
}
LABEL_OF = {name: signal.label for name, signal in SIGNAL_OF.items()} | {
    "svc_so2_pct": "SVC saturation",
    "svc_pco2_mmhg": "SVC PCO2",
    "paco2_mmhg": "PaCO2",
}
LINES = ("glenn_mmhg", "map_mmhg", "atrial_mmhg")
UNSUPPORTED_PHASES = (*PUMP_PHASES, "ecmo")
FRESH_MIN = 15
"""A value this recent stands for the moment of the draw."""
MIN_EXTRACTION_PCT = 3
"""An SVC saturation closer than this to the arterial one is taken for an arterial sample."""

_PCO2S = ("paco2_mmhg", "svc_pco2_mmhg")
_PACO2_AGE_MIN = 30
_SHIFT_Z = 4.5
_SPIKE_SD = 5
_FLUSH_JUMP_MMHG = 10
_SAME_SATURATION_PCT = 4
_AS_GOOD_PCT = 2


@dataclass(frozen=True, slots=True)
class Measured:
    draw: Draw
    readings: dict[str, Reading]
    """Each known marker, with the age of its newest sample."""
    minutes: int
    """How many minutes of vitals the means cover."""
    in_kpa: tuple[float, ...] = ()
    """Each PCO2 that was set aside, since it would read as hyperventilation."""

    @property
    def saturation(self) -> Reading | None:
        return self.readings.get("sao2_pct") or self.readings.get("spo2_pct")

    def ages_min(self) -> dict[str, float]:
        return {name: reading.age_min for name, reading in self.readings.items()}

    def out_of_range(self, scope: Scope) -> bool:
        return any(
            name in self.readings and not low <= self.readings[name].value <= high
            for name, (low, high) in scope.ranges.items()
        )

    def gradient_mmhg(self) -> float | None:
        """Only of pressures that were read together, since either may have moved in between."""
        glenn, atrial = self.readings.get("glenn_mmhg"), self.readings.get("atrial_mmhg")
        if glenn and atrial and abs(glenn.age_min - atrial.age_min) <= FRESH_MIN:
            return glenn.value - atrial.value
        return None

    def fell_since_pressure(self) -> bool:
        """Whether the Glenn pressure was read before the child became bluer."""
        then, now = self.draw.spo2_at_glenn_pct, self.readings.get("spo2_pct")
        return bool(then and now and then - now.value > _SAME_SATURATION_PCT)

    def quote(self, name: str) -> str:
        unit = SIGNAL_OF[name].unit
        space = "" if unit[0] in "%/" else " "
        return f"{LABEL_OF[name]} {self.readings[name].value:.1f}{space}{unit}"

    def looks_arterial(self) -> bool:
        svc, arterial = self.readings.get("svc_so2_pct"), self.saturation
        return bool(svc and arterial and svc.value > arterial.value - MIN_EXTRACTION_PCT)


def measure(draw: Draw, earlier: Sequence[Draw], scope: Scope) -> Measured:
    # Kept with the draw, since every gas of the next day weighs it again as a baseline.
    if "vitals" not in (kept := vars(draw)):
        kept["vitals"] = _averaged_vitals(draw)
    vitals, minutes = kept["vitals"]
    readings = {name: r for name, r in vitals.items() if r.age_min <= scope.max_age_min}
    if hb := draw.latest.get("hb_g_dl"):
        readings["hb_g_dl"] = hb
    if draw.site == "svc" and "so2_pct" in draw.gas:
        readings["svc_so2_pct"] = Reading(draw.gas["so2_pct"], 0.0)
    if sao2 := _arterial("so2_pct", FRESH_MIN, draw, earlier):
        readings["sao2_pct"] = sao2
    if scope.takes_context:
        readings |= _context(draw, earlier)
    slips = [name for name in _PCO2S if name in readings and pco2_in_kpa(readings[name].value)]
    in_kpa = tuple(readings.pop(name).value for name in slips)
    return Measured(draw, readings, minutes, in_kpa)


def as_visit(measured: Measured | None, copies: int) -> dict[str, Column]:
    values = dict.fromkeys(VISIT_FIELDS, np.nan)
    if measured:
        readings = measured.readings
        values |= {name: reading.value for name, reading in readings.items()}
        values |= {f"{name}_age_min": readings[name].age_min for name in readings.keys() & VITALS}
        values["minutes"] = measured.minutes
        values["spo2_at_glenn_pct"] = measured.draw.spo2_at_glenn_pct or np.nan
    return dict(zip(values, np.tile(list(values.values()), (copies, 1)).T, strict=True))


def last_reading(draw: Draw, name: str) -> Reading | None:
    return draw.latest.get(name) or draw.charted.get(name)


def _context(draw: Draw, earlier: Sequence[Draw]) -> dict[str, Reading]:
    readings = {}
    if temperature := last_reading(draw, "temp_c"):
        readings["temp_c"] = temperature
    if draw.site == "svc" and "pco2_mmhg" in draw.gas:
        readings["svc_pco2_mmhg"] = Reading(draw.gas["pco2_mmhg"], 0.0)
    if paco2 := _arterial("pco2_mmhg", _PACO2_AGE_MIN, draw, earlier):
        readings["paco2_mmhg"] = paco2
    return readings


def _averaged_vitals(draw: Draw) -> tuple[dict[str, Reading], int]:
    """Vitals are averaged only since the child last changed, so a fresh fall is not diluted."""
    steady_min = min(_steady_for_min(draw, name) for name in ("spo2_pct", "glenn_mmhg"))
    readings, minutes = {}, 1
    for name in VITALS:
        if (last := last_reading(draw, name)) is None:
            continue
        values = [r.value for r in _clean_minutes(draw, name) if r.age_min <= steady_min]
        if not values or (name in LINES and not _in_range(name, last.value)):
            readings[name] = last
            continue
        readings[name] = Reading(fmean(values), last.age_min)
        minutes = max(minutes, len(values))
    return readings, minutes


def glenn_line_jumped(draw: Draw) -> bool:
    """Whether the pressure leapt within the last minutes, faster than a circulation can."""
    last = draw.latest.get("glenn_mmhg")
    before = [r.value for r in draw.recent.get("glenn_mmhg", ()) if r.age_min <= 6][:-1]
    usable = [value for value in before if _in_range("glenn_mmhg", value)]
    return bool(last and len(usable) >= 3 and abs(last.value - median(usable)) > _FLUSH_JUMP_MMHG)


def find_baseline(draw: Draw, earlier: Sequence[Draw], scope: Scope) -> Measured | None:
    """The child at their best in the last day: the latest gas with about the highest saturation.

    The latest gas of all may belong to the same episode. An SVC gas is preferred to any other.
    """
    youngest_h, oldest_h = BASELINE_AGE_H
    # What came before an operation belongs to another circulation.
    since = takewhile(lambda other: other.phase not in UNSUPPORTED_PHASES, reversed(earlier))
    candidates = [
        other
        for other in reversed(list(since))
        if youngest_h <= hours_between(other, draw) <= oldest_h
        and other.circulation in (None, "glenn")
        and (other.phase != "pre_bypass" or draw.phase == "pre_bypass")
    ]
    svc = [other for other in candidates if other.site == "svc" and "so2_pct" in other.gas]
    for group in (svc, candidates):
        usable = [
            (measured.saturation.value, measured)
            for measured in (_as_baseline(other, earlier, scope) for other in group)
            if measured and measured.saturation
        ]
        if usable:
            best_pct = max(saturation_pct for saturation_pct, _ in usable)
            return [m for pct, m in usable if pct >= best_pct - _AS_GOOD_PCT][-1]
    return None


def _as_baseline(draw: Draw, earlier: Sequence[Draw], scope: Scope) -> Measured | None:
    """None where it is too thin or too doubtful to serve."""
    if "line_jumped" not in (kept := vars(draw)):
        kept["line_jumped"] = glenn_line_jumped(draw)
    measured = measure(draw, earlier, scope)
    enough = len(measured.readings.keys() & {"spo2_pct", "glenn_mmhg", "svc_so2_pct"}) >= 2
    doubtful = kept["line_jumped"] or measured.out_of_range(scope) or measured.looks_arterial()
    return measured if enough and not doubtful else None


def hours_between(first: Draw, second: Draw) -> float:
    return (second.time_ms - first.time_ms) / 3_600_000


def _in_range(name: str, value: float) -> bool:
    low, high = RANGES[name]
    return low <= value <= high


def _arterial(name: str, within_min: float, draw: Draw, earlier: Sequence[Draw]) -> Reading | None:
    """A value of the nearest arterial gas, unless the pulse oximeter has moved since."""
    if after := draw.arterial_after.get(name):
        within_min = -after.age_min
    by_then = bisect_right(earlier, draw.time_ms, key=attrgetter("time_ms"))
    for other in reversed(earlier[:by_then]):
        if (age_min := 60 * hours_between(other, draw)) > within_min:
            break
        if other.site == "arterial" and name in other.gas:
            then, now = last_reading(other, "spo2_pct"), last_reading(draw, "spo2_pct")
            if then and now and abs(then.value - now.value) > _SAME_SATURATION_PCT:
                break
            return Reading(other.gas[name], age_min)
    return after


def _clean_minutes(draw: Draw, name: str) -> list[Reading]:
    """The window without a line's flushes or any lone spike. The newest minute may be a change."""
    minutes = draw.recent.get(name, [])
    if name in LINES:
        low, high = RANGES[name]
        minutes = [reading for reading in minutes if low <= reading.value <= high]
    if len(minutes) < 3:
        return minutes
    limit = _SPIKE_SD * ERROR_SD[name]
    values = [minutes[2].value, *(reading.value for reading in minutes)]
    return [
        reading
        for reading, before, after in zip(minutes, values, values[2:], strict=False)
        if abs(reading.value - before) <= limit or abs(reading.value - after) <= limit
    ] + minutes[-1:]


def _steady_for_min(draw: Draw, name: str) -> float:
    """The age of the first minute after the signal's last shift, found by binary segmentation."""
    minutes = _clean_minutes(draw, name)
    values = [reading.value for reading in minutes]
    noise_sd = ERROR_SD[name]
    if len(values) >= 10:
        # For Gaussian noise the median step between neighbours is 0.95 SD, whatever the shifts.
        noise_sd = max(noise_sd, median(abs(b - a) for a, b in pairwise(values)) / 0.95)
    start = 0
    while (count := len(values) - start) > 1:
        mean = fmean(values[start:])
        sums = accumulate(value - mean for value in values[start:-1])
        size, split = max(
            (abs(total) * sqrt(count / (k * (count - k))), k) for k, total in enumerate(sums, 1)
        )
        if size < _SHIFT_Z * noise_sd:
            break
        start += split
    return minutes[start].age_min if start else WINDOW_MIN
