"""Once a slip is put right, the alerts that it raised go, and those that it ended or hid come."""

from dataclasses import dataclass

from oxywatch.monitor.alerts.book import AlertBook
from oxywatch.monitor.alerts.profile import Profile
from oxywatch.monitor.alerts.watch import LOOKBACK_MIN, Watch
from oxywatch.monitor.chart.cases import CaseHistory
from oxywatch.monitor.rows import Alert
from oxywatch.monitor.times import NEVER_MS, closing_ms

LOOKED_OVER_MIN = 360
"""The furthest that it goes back. What has breached for all that time is raised in any case."""


@dataclass(frozen=True, slots=True)
class Hindsight:
    """A watch's minutes, judged again in a spare book by the latest limits."""

    spare: AlertBook
    began_ms: int
    profile: Profile
    history: CaseHistory

    @classmethod
    def of(cls, book: AlertBook, watch: Watch, profile: Profile) -> "Hindsight":
        began_ms = closing_ms(int(watch.minute[LOOKBACK_MIN]) - 1)
        true = (a for a in book.episodes.values() if a.retracted_ms is None)
        then = [a for a in true if a.start_ms <= began_ms < _end_ms(a)]
        spare = AlertBook(book.owner, standing={a.rule: a.id for a in then})
        spare.episodes = {alert.id: alert for alert in then}
        spare.review(watch, profile)
        return cls(spare, began_ms, profile, watch.chart.history)

    def bears_out(self, alert: Alert) -> bool:
        """Whether its rule was breached at that time, and as badly if the alert still stands."""
        severities = [
            each.severity
            for each in self.spare.episodes.values()
            if each.rule == alert.rule
            and each.start_ms <= _end_ms(alert)
            and alert.start_ms <= _end_ms(each)
        ]
        if alert.end_ms is not None:
            return bool(severities)
        if alert.rule in self.spare.streaks:
            severities.append(0)
        return max(severities, default=-1) >= alert.severity

    def used_its_limit(self, alert: Alert) -> bool:
        """A limit that was changed later says nothing of an alert."""
        cases = self.history.at(alert.start_ms), self.history.latest
        then, latest = (self.profile.thresholds(case)[alert.rule] for case in cases)
        return then == latest

    @property
    def blind_spots(self) -> set[str]:
        rules, case = self.profile.rules, self.history.latest
        spots = {name for name in self.spare.streaks if rules[name].priority == "technical"}
        return spots | {"age"} if case.age_days is None and case.weight_kg is None else spots


def false_alerts(book: AlertBook, slipped: Hindsight, right: Hindsight, now_ms: int) -> list[Alert]:
    """Retracts what the record bore out with the slip in it, and does not without.

    Missing data resolves nothing, so a repair that leaves the monitor blind retracts none.
    """
    blinded = right.blind_spots - slipped.blind_spots
    changes = []
    for alert in list(book.episodes.values()):
        if alert.start_ms <= max(slipped.began_ms, right.began_ms):
            continue
        was_true, is_true = slipped.bears_out(alert), right.bears_out(alert)
        if alert.retracted_ms is not None:
            if is_true and not was_true:
                changes.append(book.reinstate(alert))
        elif was_true and not is_true and right.used_its_limit(alert) and not blinded:
            changes.append(book.retract(alert, now_ms))
    return changes


def missed_alerts(book: AlertBook, right: Hindsight, now_ms: int) -> list[Alert]:
    """Raises what stands only in hindsight."""
    spare, began_ms = right.spare, right.began_ms
    for rule, streak in spare.streaks.items():
        book.streaks[rule] = max(streak, book.streaks.get(rule, 0))
    ended = {a.rule: a for a in book.episodes.values() if (a.end_ms or began_ms) > began_ms}
    changes = []
    for rule, key in spare.standing.items():
        missed = spare.episodes[key]
        # Hindsight alone raises only a child's own danger, and only while it lasts.
        hidden = rule in spare.streaks and missed.priority != "technical"
        if rule not in book.standing and (rule in ended or hidden):
            changes += book.raise_again(missed, ended.get(rule), now_ms, right.profile)
    return changes


def _end_ms(alert: Alert) -> int:
    return NEVER_MS if alert.end_ms is None else alert.end_ms
