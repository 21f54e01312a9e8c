"""Rules about the feeds: those that never start, that stop, or whose clocks are wrong."""

from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.monitor.alerts.profile import Threshold
from oxywatch.monitor.alerts.rule import IN_CARE, OFF_PUMP, Condition, Rule
from oxywatch.monitor.alerts.watch import REMEMBERED_MIN, Watch
from oxywatch.monitor.chart.rhythms import CLOSE_CHART_MIN, STEADY_GAP_MIN
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import CEREBRAL_NIRS, FRESH_MIN, SAMPLED, SIGNALS
from oxywatch.monitor.times import DAY_MS, MINUTE_MS, NEVER_MS, Flags, Integers, last_by

_CONNECTED = tuple(phase for phase in IN_CARE if phase != "transport")
_WITH_A_PULSE = tuple(phase for phase in OFF_PUMP if phase in _CONNECTED and phase != "weaning")
_WITH_A_PUMP = ("bypass", "cerebral_perfusion", "ecmo")
_PUMP_EXPECTED = np.isin(PHASES, _WITH_A_PUMP)
_MEASURED = [name for name in SAMPLED if not SIGNALS[name].setting]

_LIMITS_ALLOWED = {STEADY_GAP_MIN: 1, CLOSE_CHART_MIN: 5}
"""By a feed's expected gap in minutes, how many times the limit it may be silent. So a feed that
comes every 5 minutes is given five times as long, and a slower one is a chart, never missed."""
_RECENT_MIN = 60
"""A sample this soon before an admission shows that its feed is there."""


class _Silence(NamedTuple):
    length_min: Integers
    overdue: Flags
    live: Flags


def _silence(watch: Watch, feed: str, limit_min: float) -> _Silence:
    news = watch.chart.news
    last = last_by(news.rhythms.of(feed), watch.minute)
    silent_min = watch.minute - last
    live = silent_min < limit_min
    overdue = ~live & (last > -NEVER_MS)
    for minute in set(last[overdue].tolist()):
        gap_min = news.rhythms.expected_gap_min(feed, minute, news.outages)
        times = next((n for most, n in _LIMITS_ALLOWED.items() if gap_min <= most), np.inf)
        until_ms = news.outages.after_running_ms(minute * MINUTE_MS, REMEMBERED_MIN * MINUTE_MS)
        missed = (silent_min / times >= limit_min) & (watch.minute <= until_ms // MINUTE_MS)
        if feed == "pump" and times > 1:  # a chart may pause, as in an arrest
            missed &= _settled(watch, times * limit_min) | (last >= watch.placing.start)
        overdue &= (last != minute) | missed
    return _Silence(silent_min, overdue, live)


def _settled(watch: Watch, limit_min: float) -> Flags:
    """A phase that expects a feed gives it time to start."""
    return watch.minute - watch.placing.start >= limit_min


def _no_data(watch: Watch, threshold: Threshold) -> Condition:
    means = watch.chart.means
    admitted = last_by(_admissions(watch), watch.minute)
    sampled = last_by(means.minute[means.has_any(_MEASURED)], watch.minute)
    fed = sampled >= np.maximum(admitted - _RECENT_MIN, watch.minute - REMEMBERED_MIN - _RECENT_MIN)
    waited_min = watch.minute - admitted
    overdue = (waited_min >= threshold.limit) & (waited_min <= REMEMBERED_MIN)
    return Condition(
        overdue & ~fed & _settled(watch, threshold.limit),
        fed,
        lambda _: "Nothing has come from a monitor since admission. Check the feed and the name.",
    )


def _admissions(watch: Watch) -> Integers:
    """The minute of the first case, and of each return from discharge."""
    first = list(islice(watch.chart.of_type("case"), 1))
    phases = pairwise(watch.chart.of_type("phase"))
    returns = [after for before, after in phases if before.fields["phase"] == "discharged"]
    return np.sort(np.array([event.due_ms // MINUTE_MS for event in first + returns], np.int64))


def _may_have_no_data(watch: Watch, _: Threshold) -> bool:
    return not watch.is_complete("hr_bpm", "spo2_pct", "map_mmhg", "ci_l_min_m2")


def _feed_stale(watch: Watch, threshold: Threshold) -> Condition:
    pump, bedside = (_silence(watch, feed, threshold.limit) for feed in ("pump", "bedside"))
    pump_expected = _PUMP_EXPECTED[watch.placing.phase] | (watch.placing.lapsed > 0)
    pump_stale = pump.overdue & pump_expected
    stale = pump_stale | bedside.overdue

    def explain(at: int) -> str:
        feeds = ["the pump"] * int(pump_stale[at]) + ["the bedside"] * int(bedside.overdue[at])
        return f"No new value from {' or '.join(feeds)} for {threshold.limit:g} minutes."

    # A silent pump that is not stale was excused by a declared phase. That settles it only where
    # the bedside has had no feed to miss.
    unfed = bedside.length_min > DAY_MS // MINUTE_MS
    cleared = ~stale & (pump.live | bedside.live | (pump.overdue & unfed))
    return Condition(stale & _settled(watch, threshold.limit), cleared, explain)


def _may_be_stale(watch: Watch, _: Threshold) -> bool:
    pump_expected = not watch.phases.isdisjoint(_WITH_A_PUMP) or watch.placing.lapsed.any()
    pump_is_live = watch.is_complete("sao2_pct", "arterial_temp_c") or not pump_expected
    return not (pump_is_live and watch.is_complete("hr_bpm", "spo2_pct", "map_mmhg"))


def _sensor_rule(name: str, sensors: dict[str, str], phases: tuple[str, ...]) -> Rule:
    """`sensors` gives the label of each one's signal. Any one of them can be missed."""

    def check(watch: Watch, threshold: Threshold) -> Condition:
        each = {sensors[signal]: _silence(watch, signal, threshold.limit) for signal in sensors}
        lost = np.logical_or.reduce([silence.overdue for silence in each.values()])
        back = np.logical_or.reduce([silence.live for silence in each.values()]) & ~lost
        if lost.any():
            # The silence of the whole bedside is `feed_stale`.
            lost &= watch.sampled & ~_silence(watch, "bedside", threshold.limit).overdue

        def explain(at: int) -> str:
            labels = " or ".join(label for label, silence in each.items() if silence.overdue[at])
            return f"No {labels} for {threshold.limit:g} minutes, while other values still come."

        return Condition(lost & _settled(watch, threshold.limit), back, explain)

    def may_breach(watch: Watch, _: Threshold) -> bool:
        heard = watch.chart.news.rhythms.heard
        return any(signal in heard and not watch.is_complete(signal) for signal in sensors)

    return Rule(name, phases, check, may_breach=may_breach)


def _clock_rule(name: str, sign: int, wording: str) -> Rule:
    """`sign` is 1 for values that come after their stated time, and -1 for those before it."""

    def check(watch: Watch, threshold: Threshold) -> Condition:
        offsets_min = _offsets_min(watch, sign)
        worst_min = np.fmax.reduce([np.zeros(len(watch.minute)), *offsets_min.values()])

        def explain(at: int) -> str:
            labels = [SIGNALS[n].label for n, o in offsets_min.items() if o[at] > threshold.limit]
            return wording.format(", ".join(labels), worst_min[at])

        on_time = worst_min <= threshold.limit - threshold.hysteresis
        return Condition(worst_min > threshold.limit, on_time & watch.sampled, explain)

    return Rule(name, IN_CARE, check, may_breach=lambda watch, _: bool(watch.chart.news))


def _offsets_min(watch: Watch, sign: int) -> dict[str, Column]:
    """By signal, how far out the clock of its steady feed is. A charted value may well be late."""
    late_min = watch.chart.news.late_min
    recent = late_min.where(late_min.minute >= watch.minute[0] - FRESH_MIN)
    lateness = {name: watch.lateness(name) for name in SAMPLED if (sign * recent[name] > 0).any()}
    return {name: np.where(of.lone, 0, sign * of.late_min) for name, of in lateness.items()}


FEED_RULES = (
    Rule("no_data", _CONNECTED, _no_data, may_breach=_may_have_no_data),
    Rule("feed_stale", _CONNECTED, _feed_stale, may_breach=_may_be_stale),
    _sensor_rule("spo2_lost", {"spo2_pct": "SpO2"}, _WITH_A_PULSE),
    _sensor_rule("hr_lost", {"hr_bpm": "heart rate"}, _WITH_A_PULSE),
    _sensor_rule("map_lost", {"map_mmhg": "MAP"}, (*_WITH_A_PULSE, "bypass")),
    _sensor_rule("nirs_lost", {name: SIGNALS[name].label for name in CEREBRAL_NIRS}, _CONNECTED),
    _sensor_rule("nirs_somatic_lost", {"nirs_somatic_pct": "NIRS somatic"}, _CONNECTED),
    _clock_rule(
        "clock_ahead",
        -1,
        "{}: stamped {:.0f} minutes ahead, so a device's clock is fast. Alerts go on, but charts "
        "and calculated values lag.",
    ),
    _clock_rule(
        "clock_behind",
        1,
        "{}: stamped {:.0f} minutes ago, so a device's clock is slow or its feed lags. Alerts use "
        "the newest value that has come.",
    ),
)
