"""A rule's condition, narrowed to what can start, escalate or end an episode in the new minutes."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from oxywatch.monitor.alerts.profile import Threshold
from oxywatch.monitor.alerts.rule import Condition, Rule
from oxywatch.monitor.alerts.watch import LOOKBACK_MIN, Watch, in_a_row
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import FRESH_MIN
from oxywatch.monitor.times import Flags, Integers

_Element = TypeVar("_Element", bound=np.generic)
_NEW = slice(LOOKBACK_MIN, None)
_DISCHARGED = PHASES.index("discharged")
_NOTABLY_LATE_MIN = 2
_EASED_MIN = 10
_RECURRENCES, _RECURRING_WITHIN_MIN = 3, 12


class Verdict(NamedTuple):
    """Each array has an element for each new minute."""

    breached: Flags
    due: Flags
    """The breach has lasted for the delay."""
    cleared: Flags
    by_phase: Flags
    """If it clears here, a change of phase is the cause."""
    severity: Integers
    """How many whole steps of `escalate_by` the value is past the limit."""
    lasting_severity: Integers
    """The same, but never for one odd minute, unless the rule has no delay."""
    recent_severity: Integers
    """The worst of the last ten minutes. A rise from it is a relapse."""
    streak: int
    """For how many minutes in a row it has been breached, at the end."""


def verdict_of(
    rule: Rule, threshold: Threshold, condition: Condition | None, watch: Watch, streak: int
) -> Verdict:
    """`streak` is that of the minutes before."""
    applies = rule.applies(watch.placing.phase)
    # Missing data resolves nothing, so a bypass that merely lapsed ends no episode.
    excused = watch.placing.lapsed == 0
    if "icu" in rule.phases:
        # A phase that the data does not fit switches off no rule of intensive care. But once a
        # child is discharged, it is no fault that their feed stops.
        applies |= watch.on_no_pump
        if threshold.priority != "technical":
            applies |= watch.sent_after_discharge_min >= 0
            excused &= ~_may_be_sending_unheard(watch)
    applies &= threshold.enabled
    nothing = np.zeros_like(applies)
    condition = condition or Condition(nothing, nothing, str)

    # A phase that may be a slip ends no episode, and breaks no streak.
    slip = watch.may_be_a_slip
    counted = condition.breached & (applies | (slip & _a_minute_before(applies)))
    streaks = in_a_row(counted[_NEW], streak)
    # Off the pump, a clinical rule clears on the child's values alone, whatever the phase.
    by_values = applies & (watch.placing.pump_run == 0) & (threshold.priority != "technical")
    cleared = np.where(applies, condition.cleared, excused) & (~slip | by_values)

    breached = (condition.breached & applies)[_NEW]
    severity, recent_severity = _severities(condition, threshold)
    # Deep dips that keep coming are one episode, though none of them lasts for the delay.
    deep = (severity > 0) & applies
    recurring = _windows(deep & ~_a_minute_before(deep), _RECURRING_WITHIN_MIN).sum(axis=1)
    recurs = (recurring >= _RECURRENCES) & applies[_NEW]
    lasted = streaks + _waited_min(rule, watch) >= threshold.delay_min
    lasting = (
        severity if threshold.delay_min == 1 else np.minimum(severity, _a_minute_before(severity))
    )
    return Verdict(
        breached=breached,
        due=breached & (lasted | recurs),
        cleared=cleared[_NEW] & ~recurs,
        by_phase=(~applies | (watch.minute == watch.placing.start))[_NEW],
        severity=severity[_NEW],
        lasting_severity=lasting[_NEW] * breached,
        recent_severity=recent_severity,
        streak=int(streaks[-1]),
    )


def age_remark(rule: Rule, watch: Watch, position: int) -> str:
    """A sentence for an alert whose value came late, or else nothing."""
    for of in map(watch.lateness, rule.signals if watch.chart.news else ()):
        if of.late_min[position] >= _NOTABLY_LATE_MIN:
            return f" The value is stamped {of.age_min[position]:.0f} minutes ago."
    return ""


def _may_be_sending_unheard(watch: Watch) -> Flags:
    """An outage does not show that a discharged child's values have stopped."""
    unheard = watch.chart.news.outages.cover(watch.minute, FRESH_MIN)
    return unheard & np.equal(watch.placing.phase, _DISCHARGED)


def _a_minute_before(values: NDArray[_Element]) -> NDArray[_Element]:
    return np.concatenate([values[:1], values[:-1]])


def _windows(values: NDArray[_Element], length: int) -> NDArray[_Element]:
    """For each new minute, the values of that many minutes up to it."""
    return values.take(np.arange(LOOKBACK_MIN, len(values))[:, None] - np.arange(length))


def _waited_min(rule: Rule, watch: Watch) -> Integers | int:
    """A lone value that came late has already stood for that long, which counts to the delay."""
    if not (rule.signals and len(watch.chart.news.lone.minute)):
        return 0
    each = [np.where(of.lone, of.late_min, 0) for of in map(watch.lateness, rule.signals)]
    waited_min: Integers = np.max(each, axis=0)[_NEW].astype(np.int64)
    return waited_min


def _severities(condition: Condition, threshold: Threshold) -> tuple[Integers, Integers]:
    """That of every minute, and for each new one the worst of the last few."""
    if condition.excess is None or not threshold.escalate_by:
        none = np.zeros(len(condition.breached), np.int64)
        return none, none[_NEW]
    # Rounded first, so that a pH of exactly one step past its limit counts as that.
    steps = np.round(condition.excess / threshold.escalate_by, 6)
    # Missing data is no improvement, and nor is a value that hovers at a step.
    hovering = (condition.excess + threshold.hysteresis) / threshold.escalate_by
    worst = np.fmin(_windows(hovering, _EASED_MIN).max(axis=1), 1e6).clip(min=0)
    return np.where(condition.breached, steps, 0).astype(np.int64), worst.astype(np.int64)
