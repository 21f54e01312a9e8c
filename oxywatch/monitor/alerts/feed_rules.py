"""Rules about the feeds: those that never start, that stop, or whose clocks are wrong."""

from itertools import islice, pairwise

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.monitor.alerts.profile import Threshold
from oxywatch.monitor.alerts.rule import IN_CARE, OFF_PUMP, Condition, Rule
from oxywatch.monitor.alerts.watch import REMEMBERED_MIN, Watch, in_a_row
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import DUCTAL_SPO2, FRESH_MIN, SAMPLED, SIGNALS, carried_by
from oxywatch.monitor.times import DAY_MS, MINUTE_MS, NEVER_MS, Flags, Integers

_CONNECTED = tuple(phase for phase in IN_CARE if phase != "transport")
_WITH_A_PULSE = tuple(phase for phase in OFF_PUMP if phase in _CONNECTED)
_WITH_A_PUMP = ("bypass", "cerebral_perfusion", "ecmo")
_PUMP_EXPECTED = np.isin(PHASES, _WITH_A_PUMP)
_PUMP_ONLY = [name for name in SAMPLED if name not in carried_by("vitals")]
_BEDSIDE_ONLY = [name for name in SAMPLED if name not in carried_by("cpb")]
_BEDSIDE = [name for name in SAMPLED if name not in _PUMP_ONLY]
_MEASURED = [name for name in SAMPLED if not SIGNALS[name].setting]

_STEADY_GAP_MIN, _SLOW_GAP_MIN, _CHARTING_GAP_MIN = 2, 6, 30
_STREAMING_COUNT = 6
"""Nobody types so many values of one signal in two minutes."""
_RECENT_MIN = 60
"""A sample this soon before an admission shows that its feed is there."""


def _silence(
    watch: Watch, seen: Integers, signals: list[str], limit_min: float
) -> tuple[Flags, Flags]:
    """Whether a feed that came every few minutes has stopped, and whether it is live."""
    if not len(seen):
        return np.zeros(len(watch.minute), np.bool_), np.zeros(len(watch.minute), np.bool_)
    silent_min = watch.minute - _last_by(seen, watch.minute)
    live = silent_min < limit_min
    if live.all():
        return ~live, live

    gap_min = np.diff(seen)
    steady = in_a_row(gap_min <= _STEADY_GAP_MIN, 0)
    charted = in_a_row(gap_min >= _CHARTING_GAP_MIN, 0)

    def ends_with(stretch: Flags) -> Flags:
        ends: Flags = watch.minute - _last_by(seen[1:][stretch], watch.minute) == silent_min
        return ends

    # Two steady gaps have just shown its rhythm. Four show it for the next 12 hours, through any
    # stutter, unless three long gaps say that it is now charted by hand.
    was_steady = watch.minute - _last_by(seen[1:][steady >= 4], watch.minute) <= REMEMBERED_MIN
    expected = ends_with(steady >= 2) | (was_steady & ~ends_with(charted >= 3))
    # A feed that comes every 5 minutes is given five times as long.
    slow = in_a_row(gap_min <= _SLOW_GAP_MIN, 0)
    expected |= ends_with(slow >= 6) & (silent_min >= 5 * limit_min)
    # A device that sent many times a minute is missed however briefly it did.
    brief = (ends_with(steady == 1) | ~ends_with(slow > 0)) & (silent_min <= REMEMBERED_MIN)
    last = watch.minute - silent_min
    for minute in np.unique(last[brief & ~expected & ~live]).tolist():
        expected |= (last == minute) & _was_streaming(watch, signals, minute)
    return expected & ~live & (silent_min <= REMEMBERED_MIN), live


def _was_streaming(watch: Watch, signals: list[str], minute: int) -> bool:
    samples = watch.chart.store.between((minute - 1) * MINUTE_MS, (minute + 1) * MINUTE_MS - 1)
    counts = np.bincount(samples.signal, minlength=len(SAMPLED))
    return any(counts[SAMPLED.index(name)] >= _STREAMING_COUNT for name in signals)


def _last_by(minutes: Integers, minute: Integers) -> Integers:
    """For each minute, the last of `minutes` up to it, or else a time long ago."""
    return np.append(-NEVER_MS, minutes)[minutes.searchsorted(minute, side="right")]


def _settled(watch: Watch, limit_min: float) -> Flags:
    """A phase that expects a feed gives it time to start."""
    return watch.minute - watch.placing.start >= limit_min


def _no_data(watch: Watch, threshold: Threshold) -> Condition:
    means = watch.chart.means
    admitted = _last_by(_admissions(watch), watch.minute)
    sampled = _last_by(means.minute[means.has_any(_MEASURED)], watch.minute)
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
    means = watch.chart.means
    pump = means.has_any(_PUMP_ONLY)
    bedside = means.has_any(_BEDSIDE_ONLY) | ~pump
    pump_silent, pump_live = _silence(watch, means.minute[pump], _PUMP_ONLY, threshold.limit)
    bedside_stale, bedside_live = _silence(watch, means.minute[bedside], _BEDSIDE, threshold.limit)
    pump_expected = _PUMP_EXPECTED[watch.placing.phase] | (watch.placing.lapsed > 0)
    pump_stale = pump_silent & pump_expected
    stale = pump_stale | bedside_stale

    def explain(at: int) -> str:
        feeds = ["the pump"] * int(pump_stale[at]) + ["the bedside"] * int(bedside_stale[at])
        return f"No new value from {' or '.join(feeds)} for {threshold.limit:g} minutes."

    # A silent pump that is not stale was excused by a declared phase. That settles it only where
    # the bedside has had no feed to miss.
    unfed = watch.minute - _last_by(means.minute[bedside], watch.minute) > DAY_MS // MINUTE_MS
    cleared = ~stale & (pump_live | bedside_live | (pump_silent & unfed))
    return Condition(stale & _settled(watch, threshold.limit), cleared, explain)


def _may_be_stale(watch: Watch, _: Threshold) -> bool:
    pump_expected = not watch.phases.isdisjoint(_WITH_A_PUMP) or watch.placing.lapsed.any()
    pump_is_live = watch.is_complete("sao2_pct", "arterial_temp_c") or not pump_expected
    return not (pump_is_live and watch.is_complete("hr_bpm", "spo2_pct", "map_mmhg"))


def _may_have_lost_spo2(watch: Watch, _: Threshold) -> bool:
    return not watch.is_complete("spo2_pct")


def _spo2_lost(watch: Watch, threshold: Threshold) -> Condition | None:
    if not len(watch.rows.minute):
        return None
    oximeters = ["spo2_pct", *DUCTAL_SPO2]
    seen = watch.chart.means.minute[watch.chart.means.has_any(oximeters)]
    stale, live = _silence(watch, seen, oximeters, threshold.limit)
    others = watch.sampled if stale.any() else stale
    return Condition(
        stale & others & _settled(watch, threshold.limit),
        live,
        lambda _: f"No SpO2 for {threshold.limit:g} minutes, while other values still come.",
    )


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
    Rule("spo2_lost", _WITH_A_PULSE, _spo2_lost, may_breach=_may_have_lost_spo2),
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
