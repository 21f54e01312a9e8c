"""What has moved in the last hours, and what that points to.

By Fick, extraction is uptake / (flow × Hb × SaO2). So a rise in its logarithm splits into shares:
uptake's from temperature, Hb's and SaO2's as measured, and flow's as whatever is left.
"""

from itertools import starmap
from math import log
from typing import NamedTuple

import numpy as np

from oxywatch.models.balance.physiology import UPTAKE_PER_DEGREE
from oxywatch.monitor.alerts.watch import Watch
from oxywatch.monitor.chart.balance import ESTIMATE_LASTS_MIN
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.specimens import VENOUS_SITES
from oxywatch.monitor.chart.substitutes import served
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import MINUTE_MS

_NOTABLE = {
    "nirs_left_pct": 6,
    "nirs_right_pct": 6,
    "nirs_cerebral_pct": 6,
    "nirs_somatic_pct": 6,
    "catheter_svo2_pct": 5,
    "cardiac_output_l_min": 0,
    "spo2_pct": 4,
    "hr_bpm": 15,
    "map_mmhg": 8,
    "temp_c": 0.8,
    "hb_g_dl": 1,
}
"""The change in each signal that is worth a word."""
_NOTABLE_OUTPUT_SHARE = 0.2
_BEFORE_MIN = range(120, 480)
"""How long ago "before" is."""
_NOW_MIN, _RARELY_MEASURED_MIN = 5, 960
_WORTH_NAMING = 0.25
"""The least share of the rise for which a cause is named."""
_USUAL_OER = 0.3
_PULMONARY_VEIN_PCT = 97
_OLD_HB_MIN, _NEW_GAS_MIN = 60, 30


class _Change(NamedTuple):
    before: float
    now: float
    age_min: int


def what_moved(watch: Watch, at: int) -> str:
    now = int(watch.minute[at])
    since = off_pump_since(watch.timeline, now)
    changes = {
        name: found for name in _NOTABLE if (found := _change(name, watch.chart, since, now))
    }
    moved = {name: change for name, change in changes.items() if _is_notable(name, change)}
    said = _new_venous_gas(watch.chart, now)
    if not moved:
        silent = "is reporting" if changes.keys() <= {"hb_g_dl"} else "has moved much"
        return f"{said}No monitor {silent}, so the cause cannot be told."
    said += f"Moved: {', '.join(starmap(_in_words, moved.items()))}."
    causes, hb = _causes(moved, watch, at), changes.get("hb_g_dl")
    unsure = causes[0] == "flow" and "Hb" not in causes and (not hb or hb.age_min > _OLD_HB_MIN)
    caveat = " Hb is not recent, and bleeding would look the same." if unsure else ""
    return f"{said} This points to {' and '.join(causes)}.{caveat}"


def _new_venous_gas(chart: Chart, now: int) -> str:
    for gas in reversed(chart.specimens):
        recent = 0 <= now - gas.time_ms // MINUTE_MS <= _NEW_GAS_MIN
        if recent and gas.standing and gas.site in VENOUS_SITES and gas.has("so2_pct"):
            return f"A venous gas read {gas.value('so2_pct'):.0f}%. "
    return ""


def off_pump_since(timeline: Timeline, minute: int) -> int:
    """The first minute after the last on a pump, as of this one."""
    since = minute + 1
    for span in reversed([span for span in timeline.spans if span.start <= minute]):
        if (span.pumping and not span.doubted) or span.phase == "ecmo":
            break
        since = span.start
    return since


def _causes(changes: dict[str, _Change], watch: Watch, at: int) -> list[str]:
    """The largest first."""
    oer, own = (float(watch.estimated(name)[at]) for name in ("oer_lasting", "oer_own"))
    rise = float(np.fmax(log(oer / min(max(own, 0.1), _USUAL_OER)), 0.3))
    shares = {}
    if temp := changes.get("temp_c"):
        shares["demand"] = UPTAKE_PER_DEGREE * (temp.now - temp.before)
    if hb := changes.get("hb_g_dl"):
        shares["Hb"] = log(hb.before / hb.now)
    if spo2 := changes.get("spo2_pct"):
        # Where blue blood bypasses the lungs, a wider gap darkens the arteries by itself.
        widened = float(np.fmax(oer * spo2.now / (max(own, 0.1) * spo2.before), 1))
        expected = spo2.before - max(_PULMONARY_VEIN_PCT - spo2.before, 0) * (widened - 1)
        shares["the lungs"] = log(max(expected, spo2.now) / spo2.now)
    shares["flow"] = rise - sum(max(share, 0) for share in shares.values())
    named = [cause for cause, share in shares.items() if share >= _WORTH_NAMING * rise]
    return sorted(named, key=lambda cause: -shares[cause])


def _change(name: str, chart: Chart, since: int, now: int) -> _Change | None:
    """From some hours before, or else from the first value, to the newest."""
    rarely = name == "hb_g_dl"
    since = max(since, now - (_RARELY_MEASURED_MIN if rarely else _BEFORE_MIN.stop))
    minute, values = chart.observed(name, since) if rarely else served(name, chart)
    known = (minute >= since) & (minute <= now)
    minute, values = minute[known], values[known]
    if not len(minute) or (not rarely and now - minute[-1] > ESTIMATE_LASTS_MIN):
        return None
    before = minute <= max(now - _BEFORE_MIN.start, minute[0] + _NOW_MIN)
    newest = minute > minute[-1] - _NOW_MIN
    return _Change(np.median(values[before]), np.median(values[newest]), now - minute[-1])


def _is_notable(name: str, change: _Change) -> bool:
    return abs(change.now - change.before) >= (
        _NOTABLE[name] or _NOTABLE_OUTPUT_SHARE * change.before
    )


def _in_words(name: str, change: _Change) -> str:
    signal = SIGNALS[name]
    return f"{signal.label} {change.before:.{signal.decimals}f} to {change.now:.{signal.decimals}f}"
