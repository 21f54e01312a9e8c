"""Joins a gas to the window of vitals that ends at its draw time."""

import numpy as np

from oxywatch.models.oxygen import HCT_PCT_PER_HB_G_DL
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.specimens import Specimen
from oxywatch.monitor.chart.substitutes import SUBSTITUTES, may_serve, served
from oxywatch.monitor.gases.draws import CHARTED_MIN, WINDOW_MIN, WINDOWED, Draw, Reading
from oxywatch.monitor.samples import Samples
from oxywatch.monitor.signals import FRESH_MIN, LONG_LASTING, POSITION, SAMPLED, SIGNALS
from oxywatch.monitor.times import MINUTE_MS

STATED_LATE_MIN = 180
"""A circulation that is first recorded this soon after a draw held at the draw too."""

_TOGETHER_MIN = 5

_AGES_MIN = np.arange(WINDOW_MIN, dtype=float).astype(object)
"""Shared by every reading, of which a bed keeps thousands."""


def measurements(specimen: Specimen) -> dict[str, float]:
    return {name: value for name, value in specimen.gas.fields.items() if name in SIGNALS}


def pair(specimen: Specimen, chart: Chart, timeline: Timeline) -> Draw:
    drawn_ms = specimen.time_ms
    case, gas = chart.history.at(drawn_ms), measurements(specimen)
    latest: dict[str, Reading] = {}
    recent: dict[str, list[Reading]] = {}

    def offer(name: str, time_ms: int, value: float) -> None:
        age_min = (drawn_ms - time_ms) / MINUTE_MS
        fresh_min = WINDOW_MIN if name in WINDOWED else SIGNALS[name].fresh_min
        if 0 <= age_min <= (latest[name].age_min if name in latest else fresh_min):
            latest[name] = Reading(value, age_min)

    window_start_ms = drawn_ms - WINDOW_MIN * MINUTE_MS
    for name in LONG_LASTING:
        minutes, means = chart.means.observed(name)
        if before := int(minutes.searchsorted(window_start_ms // MINUTE_MS, side="right")):
            minute = int(minutes[before - 1])
            time_ms = _last_set_ms(name, minute, chart) if SIGNALS[name].setting else None
            offer(name, time_ms or minute * MINUTE_MS, float(means[before - 1]))

    window = chart.store.readings(window_start_ms + 1, drawn_ms)
    positions, times_ms, values = window.signal, window.time_ms, window.value
    for name, position in _sources(window, chart).items():
        own = positions == position
        own_ms, own_values = times_ms[own], values[own]
        offer(name, int(own_ms[-1]), float(own_values[-1]))
        if name in WINDOWED:
            age = (drawn_ms - own_ms) // MINUTE_MS
            count = np.bincount(age)
            ages = count.nonzero()[0][::-1]
            means = np.bincount(age, own_values)[ages] / count[ages]
            recent[name] = list(map(Reading, means.tolist(), _AGES_MIN[ages]))

    if hct := latest.get("hct_pct"):
        hb = latest.get("hb_g_dl")
        if hb is None or hct.age_min < hb.age_min:
            latest["hb_g_dl"] = Reading(hct.value / HCT_PCT_PER_HB_G_DL, hct.age_min)
    for name in ("fio2", "hb_g_dl"):
        for time_ms, value in chart.gas_values(name, drawn_ms):
            offer(name, time_ms, value)
        if name in gas:
            offer(name, drawn_ms, gas[name])

    phase = _phase_at(drawn_ms, chart, timeline)
    charted = {
        name: reading
        for name in (*WINDOWED, "temp_c")
        if name not in latest and (reading := _last_charted(name, drawn_ms, CHARTED_MIN, chart))
    }
    return Draw(
        time_ms=drawn_ms,
        site=specimen.site,
        gas=gas,
        phase=phase,
        circulation=case.circulation or _stated_late(drawn_ms, phase, chart),
        age_days=case.age_days,
        weight_kg=case.weight_kg,
        bsa_m2=case.bsa_m2,
        latest=latest,
        recent=recent,
        charted=charted,
        spo2_at_glenn_pct=_spo2_at((charted | latest).get("glenn_mmhg"), drawn_ms, chart),
    )


def _sources(window: Samples, chart: Chart) -> dict[str, int]:
    """For each signal, the one whose samples in the window serve for it."""
    sources = {SAMPLED[at]: at for at in np.bincount(window.signal).nonzero()[0].tolist()}

    def last_minute(name: str) -> int:
        return int(window.time_ms[window.signal == sources[name]][-1]) // MINUTE_MS

    for name, spares in SUBSTITUTES.items():
        for spare in filter(sources.__contains__, spares):
            minute = last_minute(spare)
            stale = name not in sources or minute - last_minute(name) > FRESH_MIN
            if stale and may_serve(spare, np.array([minute]), chart):
                sources[name] = sources[spare]
    return sources


def _last_charted(name: str, time_ms: int, within_min: int, chart: Chart) -> Reading | None:
    """The mean of the signal's last minute that had ended by this time, aged from its start."""
    minutes, means = served(name, chart)
    if before := int(minutes.searchsorted(time_ms // MINUTE_MS)):
        age_min = (time_ms - int(minutes[before - 1]) * MINUTE_MS) / MINUTE_MS
        if age_min <= within_min:
            return Reading(float(means[before - 1]), age_min)
    return None


def _spo2_at(reading: Reading | None, drawn_ms: int, chart: Chart) -> float | None:
    if reading is None:
        return None
    after_ms = min(drawn_ms - round(reading.age_min * MINUTE_MS) + MINUTE_MS, drawn_ms)
    spo2 = _last_charted("spo2_pct", after_ms, _TOGETHER_MIN, chart)
    return spo2.value if spo2 else None


def _stated_late(drawn_ms: int, phase: str, chart: Chart) -> str | None:
    """Whoever enters a gas may learn only from its score that the circulation is missing."""
    if phase == "pre_bypass":
        return None  # what is stated later may be the repair
    for since_ms, case in zip(chart.history.changes_ms, chart.history.cases[1:], strict=True):
        if case.circulation and 0 <= since_ms - drawn_ms <= STATED_LATE_MIN * MINUTE_MS:
            return case.circulation
    return None


def _last_set_ms(name: str, minute: int, chart: Chart) -> int | None:
    """The time of a setting's last sample in a minute, where a gas of that minute may differ."""
    if not chart.drawn(minute * MINUTE_MS, (minute + 1) * MINUTE_MS):
        return None
    samples = chart.store.between(minute * MINUTE_MS, (minute + 1) * MINUTE_MS - 1)
    return max(samples.time_ms[samples.signal == POSITION[name]].tolist(), default=None)


def _phase_at(drawn_ms: int, chart: Chart, timeline: Timeline) -> str:
    minute = drawn_ms // MINUTE_MS
    declared = [e for e in chart.of_type("phase") if e.time_ms // MINUTE_MS == minute]
    if declared and declared[0].time_ms > drawn_ms:
        minute -= 1
    return timeline.at(minute).phase
