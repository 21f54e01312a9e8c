"""Puts samples and events into a patient's state, or refuses them. Nothing is scored here."""

from dataclasses import dataclass

import msgspec

from oxywatch.monitor import audit
from oxywatch.monitor.alerts.profile import unknown_rules
from oxywatch.monitor.events import Event
from oxywatch.monitor.gases import versions
from oxywatch.monitor.gases.partners import reach_of_pairs_ms
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.results import Results
from oxywatch.monitor.rows import Rejection, TableRow
from oxywatch.monitor.samples import Samples
from oxywatch.monitor.state import PatientState
from oxywatch.monitor.times import HORIZON_MS, MINUTE_MS, NEVER_MS
from oxywatch.monitor.validation import quoted, time_refusal

MAX_EVENTS = 5_000
"""The most case, phase, mark, gas and ack events that one patient's state holds."""
MAX_VERSIONS = 50


@dataclass(frozen=True, slots=True)
class Filing:
    state: PatientState
    kit: Kit
    out: Results

    def add_samples(self, samples: Samples) -> None:
        if len(samples):
            samples, chart = samples.by_source(), self.state.chart
            chart.news.hear_early(samples, chart.store)
            self._store(samples)

    def add_late_samples(self, samples: Samples) -> None:
        too_old = samples.received_ms - samples.time_ms > HORIZON_MS
        stamps = zip(
            samples.received_ms[too_old].tolist(), samples.time_ms[too_old].tolist(), strict=True
        )
        for received_ms, time_ms in sorted(set(stamps)):
            self._refuse(str(time_refusal(time_ms, received_ms)))
        if not too_old.all():
            samples, chart = samples.where(~too_old).by_source(), self.state.chart
            chart.news.hear_late(samples, chart.store)
            self._store(samples)

    def add_event(self, event: Event) -> int:
        """Gives the time of the slip that it puts right, or else `NEVER_MS`."""
        state, chart = self.state, self.state.chart
        if event.type == "case":
            event = self._without_unknown_names(event)
        if chart.repeats(event):
            return NEVER_MS
        own = chart.versions_with(event)
        if refusal := self._refusal(event, own):
            self._refuse(refusal)
            return NEVER_MS
        for row in audit.enter(state.trail, event, own, chart):
            self._emit(row)
        if event.type == "ack":
            self._add_answer(event, own)
            return NEVER_MS

        reach_ms = self._reach_ms(own)
        state.mark_stale(max(reach_ms, event.due_ms - HORIZON_MS))
        if event.type == "gas":
            versions.add_report(chart, event, own)
            # It may be the other half of a pair.
            state.stale_gases_ms = min(state.stale_gases_ms, reach_of_pairs_ms(reach_ms, chart))
        else:
            chart.add(event)
        if event.type == "case":
            profile = self.kit.profile(chart.history.latest)
            self._emit(audit.case_row(chart, event.due_ms, profile.label))
        return self._slip_ms(own)

    def slip_ms(self, event: Event) -> int:
        """What `add_event` will give, if it takes the event."""
        return self._slip_ms(self.state.chart.versions_with(event))

    def _slip_ms(self, own: list[Event]) -> int:
        if any(each.fields.get("corrects") for each in own):
            return -NEVER_MS
        amends = len(own) > 1 or own[0].fields.get("withdrawn")
        return self._earliest_ms(own) if amends and own[0].type != "ack" else NEVER_MS

    def reach_ms(self, event: Event) -> int:
        """The earliest time that a new event may bear on."""
        return self._reach_ms(self.state.chart.versions_with(event))

    def _reach_ms(self, own: list[Event]) -> int:
        return -NEVER_MS if own[0].type in ("case", "ack") else self._earliest_ms(own)

    def _earliest_ms(self, own: list[Event]) -> int:
        """Of the times that the versions of one entry have given."""
        return min([*(each.time_ms for each in own), *versions.draws_ms(self.state.chart, own)])

    def _store(self, samples: Samples) -> None:
        if (first := self.state.chart.store.add(samples)) is not None:
            self.state.mark_stale(first * MINUTE_MS)

    def _add_answer(self, ack: Event, own: list[Event]) -> None:
        chart, book = self.state.chart, self.state.alerts
        chart.add(ack)
        if len(own) == 1 and not ack.is_withdrawal:
            self._emit(book.acknowledge(ack))
            return
        named = {each.fields.get("alert", "") for each in own}
        for alert in book.answer_again(named, list(chart.of_type("ack"))):
            self._emit(alert)

    def _refusal(self, event: Event, own: list[Event]) -> str | None:
        if len(self.state.chart.entered()) >= MAX_EVENTS:
            return f"this patient already holds {MAX_EVENTS} events other than samples"
        if len(own) > MAX_VERSIONS:
            return f"that entry already has {MAX_VERSIONS} versions"
        answers = event.type == "ack" and not event.is_withdrawal
        if answers and not self.state.alerts.can_answer(event):
            return f"no recent alert has the id {quoted(event.fields['alert'])}"
        amends = event.type == "gas" or "replaces" in event.fields
        return time_refusal(self._earliest_ms(own) if amends else event.time_ms, event.received_ms)

    def _without_unknown_names(self, case: Event) -> Event:
        """A profile or limit that this monitor does not have is refused, and the rest is kept."""
        fields = dict(case.fields)
        if fields.get("profile", "default") not in self.kit.profiles:
            self._refuse(f"no profile is named {quoted(fields.pop('profile'))}")
        rules = self.kit.profiles["default"].rules
        if unknown := unknown_rules(fields.get("limits", {}), rules):
            self._refuse(f"limits: {unknown}")
            fields["limits"] = {k: v for k, v in fields["limits"].items() if k in rules}
        return msgspec.structs.replace(case, fields=fields)

    def _refuse(self, reason: str) -> None:
        self._emit(Rejection(reason=reason))

    def _emit(self, row: TableRow) -> None:
        self.out.add(self.state.who, row)
