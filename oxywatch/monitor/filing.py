"""Puts samples and events into a patient's state, or refuses them. Nothing is scored here."""

from dataclasses import dataclass

import msgspec

from oxywatch.monitor import audit
from oxywatch.monitor.alerts.profile import unknown_rules
from oxywatch.monitor.events import Event
from oxywatch.monitor.gases import versions
from oxywatch.monitor.gases.partners import PAIRED_MS
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.results import Results
from oxywatch.monitor.rows import Rejection, TableRow
from oxywatch.monitor.samples import Samples
from oxywatch.monitor.state import PatientState
from oxywatch.monitor.times import HORIZON_MS, MINUTE_MS, NEVER_MS
from oxywatch.monitor.validation import quoted, time_refusal

MAX_EVENTS = 5_000
"""The most case, phase, mark, gas and ack events that one patient's state holds."""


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

    def add_event(self, event: Event) -> None:
        if event.type == "case":
            event = self._without_unknown_names(event)
        if self.state.chart.repeats(event):
            return
        reach_ms = self.reach_ms(event)
        if refusal := self._refusal(event, reach_ms):
            self._refuse(refusal)
            return
        if event.type != "ack":
            self.state.mark_stale(max(reach_ms, event.due_ms - HORIZON_MS))
        if event.type == "gas":
            versions.add_report(self.state.chart, event)
            # It may be the other half of a pair.
            self.state.stale_gases_ms = min(self.state.stale_gases_ms, reach_ms - PAIRED_MS)
        else:
            self._add_statement(event)

    def reach_ms(self, event: Event) -> int:
        """The earliest time that a new event may bear on."""
        if event.type in ("case", "ack"):
            return -NEVER_MS
        return min([event.time_ms, *versions.earlier_draws_ms(self.state.chart, event)])

    def _store(self, samples: Samples) -> None:
        if (first := self.state.chart.store.add(samples)) is not None:
            self.state.mark_stale(first * MINUTE_MS)

    def _add_statement(self, event: Event) -> None:
        """What a person says, unlike a gas, goes into the audit trail."""
        chart = self.state.chart
        self._emit(audit.event_row(event, chart))
        chart.add(event)
        if event.type == "ack":
            self._emit(self.state.alerts.acknowledge(event))
        elif event.type == "case":
            profile = self.kit.profile(chart.history.latest)
            self._emit(audit.case_row(chart, event.due_ms, profile.label))

    def _refusal(self, event: Event, reach_ms: int) -> str | None:
        if len(self.state.chart.events) >= MAX_EVENTS:
            return f"this patient already holds {MAX_EVENTS} events other than samples"
        if event.type == "ack" and not self.state.alerts.can_answer(event):
            return f"no recent alert has the id {quoted(event.fields['alert'])}"
        time_ms = reach_ms if event.type == "gas" else event.time_ms
        return time_refusal(time_ms, event.received_ms)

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
