"""Turns rules' verdicts into episodes: starting, escalating, ending, acknowledging and pausing."""

import hashlib
from collections.abc import Callable
from operator import itemgetter

import msgspec
import numpy as np

from oxywatch.monitor.alerts.balance_rules import BALANCE_RULES
from oxywatch.monitor.alerts.feed_rules import FEED_RULES
from oxywatch.monitor.alerts.gas_rules import GAS_RULES
from oxywatch.monitor.alerts.limit_rules import LIMIT_RULES
from oxywatch.monitor.alerts.profile import Profile, Threshold
from oxywatch.monitor.alerts.rule import Condition, Rule
from oxywatch.monitor.alerts.supply_rules import SUPPLY_RULES
from oxywatch.monitor.alerts.technical_rules import SCORING_FAILED, TECHNICAL_RULES
from oxywatch.monitor.alerts.verdict import Verdict, age_remark, verdict_of
from oxywatch.monitor.alerts.watch import LOOKBACK_MIN, Watch
from oxywatch.monitor.events import Event
from oxywatch.monitor.failures import NOT_THE_INPUT, cause_of, log_failure
from oxywatch.monitor.rows import Alert, Priority
from oxywatch.monitor.times import HORIZON_MS, MINUTE_MS, closing_ms, rfc3339

RULES = (
    *SUPPLY_RULES,
    *BALANCE_RULES,
    *LIMIT_RULES,
    *GAS_RULES,
    *FEED_RULES,
    *TECHNICAL_RULES,
    SCORING_FAILED,
)
"""The last reports on the others."""

RESUME_MIN = 10
"""An episode that a phase ended comes back with no delay, if its rule applies again this soon."""

_ESCALATION: tuple[Priority, ...] = ("low", "medium", "high")
_PUT_RIGHT = "An entry has been put right, and this has stood since"
_UNANSWERED = dict.fromkeys(("acknowledged_ms", "acknowledged_by", "paused_by"))


class AlertBook(msgspec.Struct):
    owner: str
    """The run and patient, which make ids unique."""
    streaks: dict[str, int] = {}
    """For how many minutes in a row each rule has been breached."""
    standing: dict[str, str] = {}
    """The id of each rule's open episode."""
    episodes: dict[str, Alert] = {}
    eased_to: dict[str, int] = {}
    """By rule, the severity to which its open episode has since settled."""
    paused_until_ms: dict[str, int] = {}
    paused_severity: dict[str, int] = {}
    """A pause covers only episodes that are no worse than the one that was paused."""
    resumes_until: dict[str, int] = {}
    """By rule, the last minute in which an episode that a phase ended comes back at once."""

    def review(self, watch: Watch, profile: Profile) -> list[Alert]:
        """The episodes that start or end at the close of the watch's new minutes, in that order."""
        history, outages = watch.chart.history, watch.chart.news.outages
        cases = (history.grown_by(int(watch.minute[at]), outages) for at in (LOOKBACK_MIN, -1))
        thresholds, at_the_end = map(profile.thresholds, cases)
        if thresholds is not at_the_end and thresholds != at_the_end:
            # The child has grown into another limit, somewhere in these minutes.
            return [alert for half in watch.halves() for alert in self.review(half, profile)]
        changes = []
        for rule in RULES:
            if rule.name in self.standing or not watch.phases.isdisjoint(rule.phases):
                changes += self._review_rule(rule, thresholds[rule.name], watch, profile)
            elif self.streaks:
                self.streaks.pop(rule.name, None)
        return sorted(changes, key=lambda a: a.start_ms if a.end_ms is None else a.end_ms)

    def can_answer(self, ack: Event) -> bool:
        alert = self.episodes.get(ack.fields["alert"])
        return bool(
            alert and (alert.end_ms is None or ack.received_ms - alert.end_ms <= HORIZON_MS)
        )

    def acknowledge(self, ack: Event) -> Alert:
        """An `ack` with `pause_min` only pauses or resumes: nobody has yet answered the alert."""
        alert, by = self.episodes[ack.fields["alert"]], ack.fields.get("by")
        if "pause_min" not in ack.fields:
            by = by or alert.acknowledged_by
            return self._revise(alert, acknowledged_ms=ack.received_ms, acknowledged_by=by)
        pause_ms = round(ack.fields["pause_min"] * MINUTE_MS)
        # A resumption must not lie even a moment ahead of the clock of the screen that sent it.
        until_ms = ack.received_ms + pause_ms if pause_ms else min(ack.time_ms, ack.received_ms)
        if alert.retracted_ms is None:
            self.paused_until_ms[alert.rule] = until_ms
            self.paused_severity[alert.rule] = alert.severity
        return self._revise(alert, paused_until_ms=until_ms, paused_by=by)

    def answer_again(self, keys: set[str], acks: list[Event]) -> list[Alert]:
        """An answer to these alerts was taken back, so their rules' answers are gone through anew.

        `acks` holds all that still stand. It gives the alerts that have changed.
        """
        rules = {self.episodes[key].rule for key in keys & self.episodes.keys()}
        before = {key: alert for key, alert in self.episodes.items() if alert.rule in rules}
        self.paused_until_ms = {r: ms for r, ms in self.paused_until_ms.items() if r not in rules}
        starts = [(alert.start_ms, alert) for alert in before.values()]
        answers = [(ack.received_ms, ack) for ack in acks if ack.fields["alert"] in before]
        steps: list[tuple[int, Alert | Event]] = [*starts, *answers]
        for _, step in sorted(steps, key=itemgetter(0)):
            if isinstance(step, Event):
                self.acknowledge(step)
            else:
                paused_until_ms = self._paused_until_ms(step.rule, step.start_ms, step.severity)
                self._revise(step, **_UNANSWERED, paused_until_ms=paused_until_ms)
        answered = {key: self.episodes[key] for key in before}
        self.episodes |= before
        return [
            self._revise(alert)
            for key, each in answered.items()
            if (alert := msgspec.structs.replace(each, revision=before[key].revision))
            != before[key]
        ]

    def raise_again(
        self, missed: Alert, ended: Alert | None, now_ms: int, profile: Profile
    ) -> list[Alert]:
        """Starts now an episode that would be standing but for a slip, which may have ended one."""
        rule = next(rule for rule in RULES if rule.name == missed.rule)
        threshold = profile.rules[rule.name]
        message = missed.message
        if _PUT_RIGHT not in message:
            message += f" {_PUT_RIGHT} {rfc3339(missed.start_ms)}."
        alert = self._start(rule, now_ms, message, missed.severity, threshold, profile)
        return [alert, self._revise(ended, superseded_by=alert.id)] if ended else [alert]

    def retract(self, alert: Alert, now_ms: int) -> Alert:
        """Ends an episode that only a slip had raised, and its pause, and marks it as false."""
        if alert.paused_until_ms is not None:
            self.paused_until_ms.pop(alert.rule, None)
        if alert.end_ms is None:
            self.streaks.pop(alert.rule, None)
            return self._end(alert.rule, now_ms, retracted_ms=now_ms)
        return self._revise(alert, retracted_ms=now_ms)

    def reinstate(self, alert: Alert) -> Alert:
        """The repair that retracted it was itself the slip."""
        return self._revise(alert, retracted_ms=None)

    def report_failure(self, message: str, time_ms: int, profile: Profile) -> list[Alert]:
        """For a failure outside the rules. The next minute that is judged in full ends it."""
        if SCORING_FAILED.name in self.standing:
            return []
        threshold = profile.rules[SCORING_FAILED.name]
        return [self._start(SCORING_FAILED, time_ms, message, 0, threshold, profile)]

    def end_all(self, time_ms: int) -> list[Alert]:
        return [self._end(name, time_ms) for name in list(self.standing)]

    def forget(self, before_ms: int) -> None:
        self.episodes = {
            key: alert
            for key, alert in self.episodes.items()
            if alert.end_ms is None or alert.end_ms >= before_ms
        }

    def _review_rule(
        self, rule: Rule, threshold: Threshold, watch: Watch, profile: Profile
    ) -> list[Alert]:
        # 1. Ask the rule. Most have nothing to say of a child who is well.
        try:
            condition = self._ask(rule, threshold, watch)
        except NOT_THE_INPUT:
            raise
        except Exception as error:
            return self._review_failing_rule(rule, threshold, watch, profile, error)
        streak = self.streaks.pop(rule.name, 0)
        breached = condition and condition.breached[LOOKBACK_MIN:].any()
        if rule.name not in self.standing and not breached:
            return []

        # 2. Allow for the phase, the delay and how far past the limit the value is.
        verdict = verdict_of(rule, threshold, condition, watch, streak)
        if verdict.streak:
            self.streaks[rule.name] = verdict.streak

        # 3. Go from one change of the episode to the next.
        changes, at = [], -1
        while (at := self._next_change(rule, verdict, watch, at + 1)) >= 0:
            minute = int(watch.minute[LOOKBACK_MIN + at])
            before = self.standing.get(rule.name)
            if before and verdict.cleared[at]:
                changes.append(self._end(rule.name, closing_ms(minute)))
                if verdict.by_phase[at]:
                    self.resumes_until[rule.name] = minute + RESUME_MIN
            elif condition:
                message = _message(rule, condition.explain, watch, LOOKBACK_MIN + at)
                time_ms, severity = closing_ms(minute), int(verdict.severity[at])
                changes.append(self._start(rule, time_ms, message, severity, threshold, profile))
                if before:
                    changes.append(self._ended(before, time_ms, superseded_by=changes[-1].id))
        return changes

    def _ask(self, rule: Rule, threshold: Threshold, watch: Watch) -> Condition | None:
        if not threshold.enabled:
            return None
        if rule.name in self.standing or not rule.may_breach or rule.may_breach(watch, threshold):
            return rule.check(watch, threshold)
        return None

    def _review_failing_rule(
        self, rule: Rule, threshold: Threshold, watch: Watch, profile: Profile, error: Exception
    ) -> list[Alert]:
        """A bug in a rule costs only that rule, and only the minutes in which it fails."""
        if len(watch.minute) > LOOKBACK_MIN + 1:
            first, second = (self._review_rule(rule, threshold, h, profile) for h in watch.halves())
            return first + second
        watch.failures[int(watch.minute[-1])] = f"{rule.name} ({cause_of(error)})"
        return []

    def _next_change(self, rule: Rule, verdict: Verdict, watch: Watch, since: int) -> int:
        """The next position at which the episode starts, escalates or ends, or else -1."""
        if key := self.standing.get(rule.name):
            called = self.eased_to.get(rule.name, self.episodes[key].severity)
            settled = np.minimum.accumulate(np.append(called, verdict.recent_severity[since:]))
            self.eased_to[rule.name] = int(settled[-1])
            changes = verdict.cleared.copy()
            changes[since:] |= verdict.lasting_severity[since:] > settled[:-1]
        elif rule.name in self.resumes_until:
            resuming = watch.minute[LOOKBACK_MIN:] <= self.resumes_until[rule.name]
            changes = verdict.due | (verdict.breached & resuming)
        else:
            changes = verdict.due
        return since + int(changes[since:].argmax()) if changes[since:].any() else -1

    def _start(
        self,
        rule: Rule,
        time_ms: int,
        message: str,
        severity: int,
        threshold: Threshold,
        profile: Profile,
    ) -> Alert:
        # Rows are told apart by rule and start, and a clock that is set back repeats a close.
        while any((a.rule, a.start_ms) == (rule.name, time_ms) for a in self.episodes.values()):
            time_ms += 1
        priority = _escalated(threshold.priority, severity)
        alert = Alert(
            id=hashlib.sha256(f"{self.owner} {rule.name} {time_ms}".encode()).hexdigest()[:20],
            rule=rule.name,
            priority=priority,
            severity=severity,
            start_ms=time_ms,
            message=message,
            latching=threshold.latching or (priority == "high" and severity > 0),
            profile=profile.label,
            paused_until_ms=self._paused_until_ms(rule.name, time_ms, severity),
        )
        self.standing[rule.name] = alert.id
        self.episodes[alert.id] = alert
        self.resumes_until.pop(rule.name, None)
        self.eased_to.pop(rule.name, None)
        if rule is SCORING_FAILED:
            log_failure(message)
        return alert

    def _paused_until_ms(self, rule_name: str, start_ms: int, severity: int) -> int | None:
        """The end of a pause that covers a new episode."""
        until_ms = self.paused_until_ms.get(rule_name, start_ms)
        covers = until_ms > start_ms and severity <= self.paused_severity.get(rule_name, 0)
        return until_ms if covers else None

    def _end(self, rule_name: str, time_ms: int, **changes: object) -> Alert:
        self.eased_to.pop(rule_name, None)
        return self._ended(self.standing.pop(rule_name), time_ms, **changes)

    def _ended(self, key: str, time_ms: int, **changes: object) -> Alert:
        alert = self.episodes[key]
        # Its start may be ahead, if the server's clock has since been set back.
        return self._revise(alert, end_ms=max(time_ms, alert.start_ms), **changes)

    def _revise(self, alert: Alert, **changes: object) -> Alert:
        revised = msgspec.structs.replace(alert, revision=alert.revision + 1, **changes)
        self.episodes[alert.id] = revised
        return revised


def _escalated(priority: Priority, severity: int) -> Priority:
    """One rank higher for each step."""
    if priority not in _ESCALATION:
        return priority
    return _ESCALATION[min(_ESCALATION.index(priority) + severity, len(_ESCALATION) - 1)]


def _message(rule: Rule, explain: Callable[[int], str], watch: Watch, position: int) -> str:
    """A bug in the wording must not cost the alert."""
    try:
        return explain(position) + age_remark(rule, watch, position)
    except Exception as error:
        watch.failures[int(watch.minute[position])] = f"{rule.name} ({cause_of(error)})"
        return "Its limit was passed. The details could not be worked out."
