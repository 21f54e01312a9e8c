"""What is known of one patient, apart from the order in which it became known."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from operator import attrgetter
from statistics import median

import msgspec
import numpy as np

from oxywatch.models.balance.estimate import Waypoint
from oxywatch.models.oxygen import HCT_PCT_PER_HB_G_DL, Column
from oxywatch.monitor import amendments
from oxywatch.monitor.chart.cases import CaseHistory, case_history
from oxywatch.monitor.chart.means import Means
from oxywatch.monitor.chart.news import News
from oxywatch.monitor.chart.phases import PUMP_SEEN_MIN, Timeline
from oxywatch.monitor.chart.sample_store import SampleStore
from oxywatch.monitor.chart.spans import Span
from oxywatch.monitor.chart.specimens import Specimen
from oxywatch.monitor.chart.weaning import is_flowing
from oxywatch.monitor.events import Event
from oxywatch.monitor.signals import CEREBRAL_NIRS, POSITION, SAMPLED, SIGNALS
from oxywatch.monitor.times import DAY_MS, MINUTE_MS, NEVER_MS, Integers

NIRS_RANGE_PCT = (16, 94)
"""Most devices show 15 or 95 where they cannot read."""
_BASELINE_VALUES, _BASELINE_WITHIN_MIN = 10, 60
_TIME = attrgetter("time_ms")


def _precedence(event: Event) -> tuple[object, ...]:
    """Of two statements about one instant, a correction, or else the later, has the last word."""
    return event.time_ms, event.fields.get("corrects", False), event.received_ms, event.content


def _by_minute(gases: list[tuple[int, float]]) -> tuple[Integers, Column]:
    minutes = np.array([time_ms // MINUTE_MS for time_ms, _ in gases], dtype=np.int64)
    return minutes, np.array([value for _, value in gases])


class Chart(msgspec.Struct):
    store: SampleStore = msgspec.field(default_factory=SampleStore)
    events: list[Event] = []
    """In order of time, with no duplicates."""
    struck: list[Event] = []
    """Entries that were replaced, and withdrawals. Every report of a gas stays in `events`."""
    history: CaseHistory = msgspec.field(default_factory=CaseHistory)
    specimens: list[Specimen] = []
    """The gases among the events, in order of time. `gases.versions` keeps them."""
    first_span: Span = msgspec.field(default_factory=Span)
    """The phase in force where the kept minutes begin."""
    baselines: dict[int, list[float | None]] = {}
    """By `CEREBRAL_NIRS`, the baselines of marks whose minutes are no longer kept."""
    unmarked_baselines: dict[str, tuple[int, float]] = {}
    """As `unmarked_baseline` gives them, for probes whose first minutes are no longer kept."""
    first_sampled: int = NEVER_MS
    """The stay's first minute with a sample, once that is no longer kept."""
    news: News = msgspec.field(default_factory=News)
    balance: list[Waypoint] = []
    """Points from which the balance model can go on, oldest first. `balance.py` keeps them."""

    @property
    def means(self) -> Means:
        return self.store.means

    def as_heard(self) -> "Chart":
        """For alerts: with late and early values in the minutes in which they came."""
        store = msgspec.structs.replace(self.store, means=self.news.over(self.means))
        baselines = self.baselines | self.news.baselines
        unmarked = {
            name: found for name in CEREBRAL_NIRS if (found := self.unmarked_baseline(name))
        }
        return msgspec.structs.replace(
            self, store=store, baselines=baselines, unmarked_baselines=unmarked
        )

    def repeats(self, event: Event) -> bool:
        """Whether it has been said already, and nothing has contradicted it since."""
        entered = self.entered()
        same = [e for e in entered if e.time_ms == event.time_ms and e.content == event.content]
        if not same:
            return False
        said_ms = max(e.received_ms for e in same)
        return not any(
            said_ms <= other.received_ms < event.received_ms and event.contradicts(other)
            for other in entered
        )

    def entered(self) -> list[Event]:
        """Every event, whether or not it stands."""
        return self.events + self.struck

    def versions_with(self, event: Event) -> list[Event]:
        """A new event, among the other versions of its entry. The last is the last word."""
        return amendments.versions_with(event, self.entered())

    def add(self, event: Event) -> None:
        *earlier, last = [event] if event.type == "gas" else self.versions_with(event)
        if earlier:
            gone = set(map(id, (*earlier, last)))
            self.events = [each for each in self.events if id(each) not in gone]
            self.struck = [each for each in self.struck if id(each) not in gone] + earlier
        if last.is_withdrawal and last.type != "gas":
            self.struck.append(last)
        else:
            insort(self.events, last, key=_precedence)
        if event.type == "case":
            self.history = case_history(self.of_type("case"))

    def of_type(self, kind: str) -> Iterator[Event]:
        return (event for event in self.events if event.type == kind)

    def marks(self, *whats: str) -> list[Event]:
        return [event for event in self.of_type("mark") if event.fields["what"] in whats]

    def drawn(self, start_ms: int, stop_ms: int = NEVER_MS) -> list[Specimen]:
        """The gases from the first of these times until the second, standing or not."""
        start, stop = (bisect_left(self.specimens, ms, key=_TIME) for ms in (start_ms, stop_ms))
        return self.specimens[start:stop]

    def timeline(self, until: int, *, as_heard: bool = False) -> Timeline:
        # One late value of flow, as from a record sent after the operation, starts no bypass now.
        means = self.news.over(self.means, steady_only=True) if as_heard else self.means
        declared = [(event.time_ms, event.fields["phase"]) for event in self.of_type("phase")]
        first = (as_heard and self.news.first_span) or self.first_span
        marks = [(mark.time_ms, mark.fields["what"]) for mark in self.of_type("mark")]
        return Timeline(first, declared, means, until, self.first_sampled, marks, self.history)

    def gas_values(self, name: str, since_ms: int) -> list[tuple[int, float]]:
        """Draw times and values of standing gases, oldest first, from the last before this time."""
        found, fresh_ms = [], (SIGNALS[name].fresh_min + 1) * MINUTE_MS
        for specimen in reversed(self.specimens):
            if specimen.standing and specimen.has(name):
                found.append((specimen.time_ms, specimen.value(name)))
            last_ms = found[-1][0] if found else NEVER_MS
            if last_ms < since_ms or specimen.time_ms < since_ms - fresh_ms:
                break
        return found[::-1]

    def observed(self, name: str, since: int) -> tuple[Integers, Column]:
        """A signal's minutes and values from gases and samples, enough to hold it from the minute
        `since` on. Of one minute's values, the last wins."""
        gases = self.gas_values(name, since * MINUTE_MS)
        later = self._after_their_samples(name, gases, since) if SIGNALS[name].setting else []
        parts = [_by_minute(gases)]
        if name == "hb_g_dl":
            minute, hct_pct = self.means.observed("hct_pct")
            parts.append((minute, hct_pct / HCT_PCT_PER_HB_G_DL))
        if name in SAMPLED:
            parts.append(self.means.observed(name))
        if later:
            parts.append(_by_minute(later))
        parts = [part for part in parts if len(part[0])] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        minute, value = (np.concatenate(column) for column in zip(*parts, strict=True))
        order = np.argsort(minute, kind="stable")
        return minute[order], value[order]

    def _after_their_samples(
        self, name: str, gases: list[tuple[int, float]], since: int
    ) -> list[tuple[int, float]]:
        """Within a minute a sample is taken for the later, unless a gas is known to be."""
        sampled = self.means.observed(name)[0]
        sampled = sampled[max(int(sampled.searchsorted(since)) - 1, 0) :].tolist()
        rivals = (gas for gas in gases if gas[0] // MINUTE_MS in sampled)
        return [gas for gas in rivals if self._is_last_word(name, *gas)]

    def _is_last_word(self, name: str, time_ms: int, value: float) -> bool:
        """Whether a gas gives a setting that differs from its minute's samples, and came later."""
        minute = time_ms // MINUTE_MS
        at = int(self.means.minute.searchsorted(minute))
        if self.means.minute[at : at + 1].tolist() != [minute] or self.means[name][at] == value:
            return False
        rest = self.store.between(time_ms, (minute + 1) * MINUTE_MS - 1)
        return POSITION[name] not in rest.signal

    def nirs_baseline(self, mark: Event) -> list[float | None]:
        """By `CEREBRAL_NIRS`, the means over the five minutes up to and including the mark's."""
        if mark.time_ms in self.baselines:
            kept = self.baselines[mark.time_ms]
            return kept + [None] * (len(CEREBRAL_NIRS) - len(kept))
        end = mark.time_ms // MINUTE_MS
        sides = map(self.means.observed, CEREBRAL_NIRS)
        recent = [values[(minute > end - 5) & (minute <= end)] for minute, values in sides]
        return [float(values.mean()) if len(values) else None for values in recent]

    def unmarked_baseline(self, name: str) -> tuple[int, float] | None:
        """The median of a NIRS probe's first believable values off the pump, and the minute from
        which that serves: after ten of them, or after an hour."""
        if name in self.unmarked_baselines:
            return self.unmarked_baselines[name]
        means, (low, high) = self.means, NIRS_RANGE_PCT
        if not (usable := (means[name] >= low) & (means[name] <= high)).any():
            return None
        usable &= ~is_flowing(means["flow_l_min"], means["ci_l_min_m2"])
        if not len(first := np.flatnonzero(usable)[:_BASELINE_VALUES]):
            return None
        minute = means.minute[first]
        since = int(minute[0]) + _BASELINE_WITHIN_MIN
        if len(first) == _BASELINE_VALUES:
            since = min(since, int(minute[-1]) + 1)
        return since, median(means[name][first[minute < since]].tolist())

    def rewind_balance(self, minute: int) -> None:
        """What is known of this minute has changed, so the model must go over it again."""
        while self.balance and self.balance[-1].before > minute:
            self.balance.pop()

    def forget(self, before: int, until: int) -> None:
        """Drops whatever no row from the minute `before` onward can depend on."""
        timeline = self.timeline(until)
        heard = self.timeline(until, as_heard=True) if self.news else timeline
        start = min(timeline.memory_start(before), heard.memory_start(before))
        for mark in self.marks("nirs_baseline"):
            if mark.time_ms // MINUTE_MS < start + 5 and mark.time_ms not in self.baselines:
                self._keep_baseline(mark)
        for name in CEREBRAL_NIRS:
            if (found := self.unmarked_baseline(name)) and found[0] < start + _BASELINE_WITHIN_MIN:
                self.unmarked_baselines[name] = found
        self.first_span, heard_span = timeline.at(start), heard.at(start)
        self.news.first_span = None if heard_span.is_like(self.first_span) else heard_span
        kept_from = start - PUMP_SEEN_MIN  # no row looks back further
        if len(self.means.minute) and self.means.minute[0] < kept_from:
            self.first_sampled = min(self.first_sampled, int(self.means.minute[0]))
        self.store.forget(before, kept_from)
        self.news.forget(kept_from)
        passed = sum(progress.before <= before for progress in self.balance)
        del self.balance[: max(passed - 1, 0)]
        oldest_ms = start * MINUTE_MS - DAY_MS  # a gas lends its Hb, and its baseline, for a day
        self.events = list(self._still_needed(oldest_ms))
        self.struck = [event for event in self.struck if event.time_ms >= oldest_ms]

    def _keep_baseline(self, mark: Event) -> None:
        stated = self.nirs_baseline(mark)
        if self.news and (heard := self.as_heard().nirs_baseline(mark)) != stated:
            self.news.baselines[mark.time_ms] = heard
        self.baselines[mark.time_ms] = stated

    def _still_needed(self, oldest_ms: int) -> Iterator[Event]:
        """Recent events; and for the whole stay, NIRS baselines and each case that said more."""
        stated = None
        for event in self.events:
            lasting = event.fields.get("what") == "nirs_baseline"
            if event.type == "case":
                lasting, stated = event.fields != stated, event.fields
            elif event.type == "gas" and "replaces" in event.fields:
                # It must outlast the report that it replaces, or that would stand again.
                lasting = event.received_ms >= oldest_ms - DAY_MS
            if lasting or event.time_ms >= oldest_ms:
                yield event
