"""The rows that say who a patient is and what was declared, kept so that they can be said again."""

import msgspec
from msgspec.structs import replace

from oxywatch.monitor import audit
from oxywatch.monitor.audit import RELEASED
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.columns import Row
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.state import PatientState
from oxywatch.monitor.times import parse_ms, rfc3339

_KEPT_OF_A_KIND = 10


def says(row: Row, what: str) -> bool:
    return (row["table"], row.get("kind"), row.get("what")) == ("events", "monitor", what)


class Statements(msgspec.Struct):
    """Its members are replaced, never changed in place, so a shallow copy is a copy."""

    case: Row | None = None
    events: list[Row] = []
    """The last few of each kind, in order of time."""

    def note(self, row: Row) -> None:
        if says(row, RELEASED):
            self.case, self.events = None, []
        elif row["table"] == "cases":
            if not self.case or parse_ms(row["time"]) >= parse_ms(self.case["time"]):
                self.case = row
        elif row["table"] == "events" and row["kind"] not in ("ack", "monitor"):
            others = [each for each in self.events if _place(each) != _place(row)]
            events = sorted([*others, row], key=_place)
            surplus = [each for each in events if _kind(each) == _kind(row)][:-_KEPT_OF_A_KIND]
            self.events = [each for each in events if each not in surplus]

    def forget_after(self, time_ms: int) -> None:
        self.events = [row for row in self.events if parse_ms(row["time"]) <= time_ms]
        if self.case and parse_ms(self.case["time"]) > time_ms:
            self.case = None

    def bring_back(self, case: Row | None, time_ms: int) -> list[Row]:
        """The last case again, if it was dated after this time and so is being withdrawn."""
        if not case or parse_ms(case["time"]) <= time_ms:
            return []
        self.case = case | {"time": rfc3339(time_ms)}
        return [self.case]

    def rows(self, state: PatientState, kit: Kit) -> list[Row]:
        """A state from the first release has no statements, so its chart stands in for them."""
        chart, case, events = state.chart, self.case, self.events
        if not case and (stated_ms := [event.due_ms for event in chart.of_type("case")]):
            label = kit.profile(chart.history.latest).label
            case = audit.case_row(chart, max(stated_ms), label).as_row(state.who)
        if (phases := list(chart.of_type("phase"))) and all(e["kind"] != "phase" for e in events):
            before = Chart(events=chart.events[: chart.events.index(phases[-1])])
            # That release's rows had no ids, so this one cannot be struck out.
            row = replace(audit.event_row(phases[-1], before), entry_id=None, fields=None)
            events = [*events, row.as_row(state.who)]
        return [case, *events] if case else events

    def relabel(self, profile: str, now_ms: int) -> list[Row]:
        """The case again, if it names another profile."""
        if not self.case or self.case["profile"] == profile:
            return []
        time_ms = max(now_ms - 1, parse_ms(self.case["time"]) + 1)
        self.case = self.case | {"time": rfc3339(time_ms), "revision": 1, "profile": profile}
        return [self.case]


def _kind(row: Row) -> tuple[str, bool]:
    """Slips must not crowd out what stands."""
    return row["kind"], "replaced_by" in row


def _place(row: Row) -> tuple[int, int]:
    return parse_ms(row["time"]), row["index"]
