"""What was measured around a gas, as the Glenn model takes it: steady means and a baseline."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, takewhile
from math import sqrt
from operator import attrgetter
from statistics import fmean, median

from oxywatch.models.glenn.circulation import ERROR_SD
from oxywatch.models.glenn.features import BASELINE_AGE_H, RANGES
from oxywatch.monitor.chart.spans import PUMP_PHASES
from oxywatch.monitor.gases.draws import WINDOW_MIN, Draw, Reading

VITALS = ("spo2_pct", "hr_bpm", "map_mmhg", "glenn_mmhg", "atrial_mmhg")
LINES = ("glenn_mmhg", "map_mmhg", "atrial_mmhg")
UNSUPPORTED_PHASES = (*PUMP_PHASES, "ecmo")
MAX_AGE_MIN = 15
MIN_EXTRACTION_PCT = 3
"""An SVC saturation closer than this to the arterial one is taken for an arterial sample."""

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

    @property
    def saturation(self) -> Reading | None:
        return self.readings.get("sao2_pct") or self.readings.get("spo2_pct")

    def out_of_range(self) -> list[str]:
        return [
            name for name, reading in self.readings.items() if not _in_range(name, reading.value)
        ]

    def looks_arterial(self) -> bool:
        svc, arterial = self.readings.get("svc_so2_pct"), self.saturation
        return bool(svc and arterial and svc.value > arterial.value - MIN_EXTRACTION_PCT)


def measure(draw: Draw, earlier: Sequence[Draw]) -> Measured:
    # Kept with the draw, since every gas of the next day weighs it again as a baseline.
    if "vitals" not in (kept := vars(draw)):
        kept["vitals"] = _averaged_vitals(draw)
    vitals, minutes = kept["vitals"]
    readings = dict(vitals)
    if hb := draw.latest.get("hb_g_dl"):
        readings["hb_g_dl"] = hb
    if draw.site == "svc" and "so2_pct" in draw.gas:
        readings["svc_so2_pct"] = Reading(draw.gas["so2_pct"], 0.0)
    if sao2 := _co_oximetry(draw, earlier):
        readings["sao2_pct"] = sao2
    return Measured(draw, readings, minutes)


def _averaged_vitals(draw: Draw) -> tuple[dict[str, Reading], int]:
    """Vitals are averaged only since the child last changed, so a fresh fall is not diluted."""
    steady_min = min(_steady_for_min(draw, name) for name in ("spo2_pct", "glenn_mmhg"))
    readings, minutes = {}, 1
    for name in VITALS:
        last = draw.latest.get(name)
        if last is None or last.age_min > MAX_AGE_MIN:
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


def find_baseline(draw: Draw, earlier: Sequence[Draw]) -> Measured | None:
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
            for measured in (_as_baseline(other, earlier) for other in group)
            if measured and measured.saturation
        ]
        if usable:
            best_pct = max(saturation_pct for saturation_pct, _ in usable)
            return [m for pct, m in usable if pct >= best_pct - _AS_GOOD_PCT][-1]
    return None


def _as_baseline(draw: Draw, earlier: Sequence[Draw]) -> Measured | None:
    """None where it is too thin or too doubtful to serve."""
    if "line_jumped" not in (kept := vars(draw)):
        kept["line_jumped"] = glenn_line_jumped(draw)
    measured = measure(draw, earlier)
    enough = len(measured.readings.keys() & {"spo2_pct", "glenn_mmhg", "svc_so2_pct"}) >= 2
    doubtful = kept["line_jumped"] or measured.out_of_range() or measured.looks_arterial()
    return measured if enough and not doubtful else None


def hours_between(first: Draw, second: Draw) -> float:
    return (second.time_ms - first.time_ms) / 3_600_000


def _in_range(name: str, value: float) -> bool:
    low, high = RANGES[name]
    return low <= value <= high


def _co_oximetry(draw: Draw, earlier: Sequence[Draw]) -> Reading | None:
    """The SaO2 of a recent arterial gas, unless the pulse oximeter has moved since."""
    by_then = bisect_right(earlier, draw.time_ms, key=attrgetter("time_ms"))
    for other in reversed(earlier[:by_then]):
        if (age_min := 60 * hours_between(other, draw)) > MAX_AGE_MIN:
            break
        if other.site == "arterial" and "so2_pct" in other.gas:
            then, now = other.latest.get("spo2_pct"), draw.latest.get("spo2_pct")
            if then and now and abs(then.value - now.value) > _SAME_SATURATION_PCT:
                return None
            return Reading(other.gas["so2_pct"], age_min)
    return None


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
