"""A child's own limits, held against the profile's before they are saved."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec

from oxywatch.errors import InputError
from oxywatch.monitor.alerts.names import limit_name, watched_by
from oxywatch.monitor.alerts.profile import Profile, Threshold
from oxywatch.monitor.audit import case_events
from oxywatch.monitor.chart.cases import Case, CaseHistory, case_history
from oxywatch.monitor.chart.outages import Outages
from oxywatch.monitor.columns import Row
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.times import MINUTE_MS

_USUAL_SHARE, _USUAL_STEPS = 1 / 3, 2
"""A limit is challenged beyond this share of the profile's, or this many steps of escalation."""


def profile_of(case: Row, kit: Kit) -> Profile:
    named = (each for each in kit.profiles.values() if each.label == case.get("profile"))
    return next(named, kit.profiles["default"])


def profile_limits(
    case: Row, trail: Sequence[Row], profile: Profile, now_ms: int
) -> dict[str, float]:
    """Each rule's limit for a child of this age and circulation who has none of their own."""
    facts = Case(**{n: case[n] for n in ("age_days", "weight_kg", "circulation") if n in case})
    aged_ms = case_history(case_events(trail)).aged_ms
    grown = CaseHistory([facts], aged_ms=aged_ms).grown_by(now_ms // MINUTE_MS, Outages())
    return {rule: profile.limit(rule, grown) for rule in profile.rules}


def doubts_about_limits(
    changes: Mapping[str, float | None],
    case: Row,
    usual: Mapping[str, float],
    rules: Mapping[str, Threshold],
) -> Iterator[str]:
    """Raises InputError for a limit that no value could pass, or that every value would."""
    own = msgspec.json.decode(case.get("limits", "{}")) | dict(changes)
    limits = {**usual, **{rule: limit for rule, limit in own.items() if limit is not None}}
    for rule in changes:
        subject = rule.rpartition("_")[0]
        limit, signal, named = limits[rule], watched_by(rule), limit_name(rule)
        if signal and not signal.low <= limit <= signal.high:
            raise InputError(f"{named} {limit:g} is impossible. The profile's is {usual[rule]:g}.")
        low, high = limits.get(f"{subject}_low"), limits.get(f"{subject}_high")
        if signal and low is not None and high is not None and low >= high:
            raise InputError(f"{signal.label} low, {low:g}, must be below the high, {high:g}.")
        leeway = _USUAL_SHARE * usual[rule]
        leeway = min(leeway, _USUAL_STEPS * rules[rule].escalate_by or leeway)
        if abs(limit - usual[rule]) > leeway:
            yield f"{named} {limit:g} is far from the profile's {usual[rule]:g}."
