"""Takes a live patient back to the right time, after the journal's clock has run ahead of it."""

from collections.abc import Iterable
from copy import copy

import msgspec
import numpy as np
from msgspec.structs import replace

from oxywatch.monitor.alerts.book import AlertBook
from oxywatch.monitor.amendments import with_ids_fixed
from oxywatch.monitor.chart.cases import CaseHistory
from oxywatch.monitor.chart.means import Means
from oxywatch.monitor.chart.news import News
from oxywatch.monitor.chart.sample_store import SampleStore
from oxywatch.monitor.events import Event, Frame
from oxywatch.monitor.gases import versions
from oxywatch.monitor.inbox import Inbox
from oxywatch.monitor.lane import Lane
from oxywatch.monitor.samples import Samples
from oxywatch.monitor.signals import FRESH_MIN
from oxywatch.monitor.state import PatientState
from oxywatch.monitor.times import DAY_MS, HORIZON_MS, HOUR_MS, MINUTE_MS, NEVER_MS

LEAP_MS = 2 * MINUTE_MS
"""A clock that moves further than this at once was either stopped or wrong."""
LONG_LEAP_MS = 12 * HOUR_MS
"""One that moves further than this makes the monitor forget things that still matter."""


class Leap(msgspec.Struct):
    """Only what follows can show whether a leap was an outage or an error, so it can be undone."""

    from_ms: int
    to_ms: int
    kept_until_ms: int
    lanes: list[Lane] = []
    """As they were before it, if it was long."""

    @classmethod
    def over(cls, from_ms: int, to_ms: int, lanes: Iterable[Lane]) -> "Leap":
        leap = cls(from_ms, to_ms, to_ms + DAY_MS)
        if to_ms - from_ms > LONG_LEAP_MS:
            leap.lanes = [lane.copy() for lane in lanes if not leap._was_lived_by(lane)]
        return leap

    def is_undone_by(self, step_ms: int) -> bool:
        length_ms = self.to_ms - self.from_ms
        return abs(step_ms - length_ms) <= length_ms / 10

    def _was_lived_by(self, lane: Lane) -> bool:
        """Samples from the middle of a leap show that its time really passed."""
        middle_ms, reach_ms = (self.from_ms + self.to_ms) // 2, (self.to_ms - self.from_ms) // 4
        return any((abs(part.time_ms - middle_ms) < reach_ms).any() for part in lane.inbox.samples)


def set_back(lane: Lane | None, earlier: Lane | None, to_ms: int, step_ms: int) -> Lane:
    """`earlier` is the lane before a leap that is being undone. One of the two must be given.

    What was received after `to_ms` is received again now, and what the wrong clock dated moves.
    """
    base = earlier or lane
    assert base is not None
    lanes = [each for each in (earlier, lane) if each]
    samples = [part for each in lanes for part in each.inbox.samples]
    events = [event for each in lanes for event in each.inbox.events]
    since_ms = min(to_ms, base.inbox.clock_ms)
    for state in filter(None, (each.state for each in lanes)):
        events += [event for event in state.chart.entered() if event.due_ms >= since_ms]
    if earlier and lane and lane.state:
        samples.append(lane.state.chart.store.between(max(since_ms, to_ms - HORIZON_MS), to_ms))

    fresh = replace(base.copy(), inbox=Inbox(since_ms), touched_ms=to_ms)
    fresh.state = base.state and _state_at(base.state, since_ms)
    if earlier and fresh.state and lane and lane.state:
        # The minutes since the leap have been judged already, under the wrong time.
        fresh.state.alerts = _alerts_at(_joined(fresh.state.alerts, lane.state.alerts), to_ms)
        fresh.state.skip_to(to_ms)
        fresh.inbox.clock_ms = to_ms
    if fresh.state and lane and lane.state and lane.state.closed > fresh.state.closed:
        fresh.state.chart.news = _news_at(fresh.state, lane.state)
    fresh.statements.forget_after(to_ms)
    events = sorted(with_ids_fixed(events), key=lambda event: (event.due_ms, event.rank))
    frame = Frame(
        run=base.run,
        patient=base.patient,
        samples=_samples_at(Samples.joined(samples), to_ms, step_ms),
        # A millisecond apart, so that they keep their order.
        events=[_event_at(event, to_ms + n, step_ms) for n, event in enumerate(events)],
    )
    fresh.inbox.put(frame)
    return fresh


def _samples_at(samples: Samples, now_ms: int, step_ms: int) -> Samples:
    misdated = samples.time_ms > now_ms + step_ms // 2
    moved = [samples.where(~misdated), samples.where(misdated).shifted(-step_ms)]
    return Samples.joined(moved).received_by(now_ms)


def _event_at(event: Event, now_ms: int, step_ms: int) -> Event:
    if event.due_ms < now_ms:
        return event
    time_ms = event.time_ms
    if time_ms > now_ms + step_ms // 2 or now_ms < time_ms <= event.received_ms:
        time_ms = min(time_ms - step_ms, now_ms)
    # Any older, and it would be refused.
    return replace(event, time_ms=max(time_ms, now_ms - HORIZON_MS), received_ms=now_ms)


def _state_at(state: PatientState, now_ms: int) -> PatientState:
    state = state.working_copy()
    chart, step_min = state.chart, (state.clock_ms - now_ms) // MINUTE_MS
    if state.clock_ms > now_ms:
        state.skip_to(now_ms)
    state.heard_ms, state.tidied_ms = min(state.heard_ms, now_ms), -NEVER_MS
    chart.news.outages = chart.news.outages.until(now_ms)
    state.ledger.entries = state.ledger.entries[:, state.ledger.entries[0] < state.closed]
    state.gases.draws = [draw for draw in state.gases.draws if draw.time_ms < now_ms]

    if len(chart.store.between(now_ms + 1, now_ms + (step_min + 1) * MINUTE_MS)):
        open_ms = state.closed * MINUTE_MS
        past, chart.store = chart.store.between(now_ms - 2 * DAY_MS, open_ms - 1), SampleStore()
        if len(past):
            chart.store.add(past)
    if (span := chart.first_span).start >= state.closed:
        start, run_start = span.start - step_min, span.run_start - step_min
        chart.first_span = replace(span, start=start, run_start=run_start)
    events, chart.events, chart.struck, chart.history = chart.entered(), [], [], CaseHistory()
    state.trail = [row for row in state.trail if row.received_ms < now_ms]
    for event in events:
        if event.due_ms < now_ms:
            chart.add(event)
    versions.regroup(chart)
    state.alerts = _alerts_at(state.alerts, now_ms)
    return state


def _news_at(then: PatientState, last: PatientState) -> News:
    """The news of `then`, whose chart is kept, with what `last` had just heard moved back to it."""
    past, news, step_min = then.chart.news, last.chart.news, last.closed - then.closed
    heard, fresh = news.over(last.chart.means), np.arange(then.closed - FRESH_MIN, then.closed)
    # Where a signal has been heard since, rules must not take its old values for the newest.
    is_outdated = heard.last_minutes(last.closed - 1) >= then.closed
    outdated = Means(fresh, np.where(is_outdated[:, None], np.ones(FRESH_MIN), np.nan))

    def moved(means: Means) -> Means:
        return Means(fresh, means.at(fresh + step_min).values).filled()

    def kept(means: Means) -> Means:
        return means.where(means.minute < then.closed).without(outdated).filled()

    values = kept(past.values.under(past.over(then.chart.means).at(fresh))).under(moved(heard))
    on_time = Means(moved(heard).minute, 0 * moved(heard).values)
    early, late = (waiting.shifted(-step_min * MINUTE_MS) for waiting in (news.early, news.late))
    return News(
        early=early,
        late=late,
        ahead=sorted({*past.ahead, *fresh.tolist(), *(early.time_ms // MINUTE_MS).tolist()}),
        values=values,
        late_min=kept(past.late_min).under(on_time).under(moved(news.late_min)),
        lone=kept(past.lone).under(moved(news.lone)),
        moved=kept(past.moved),
        baselines=past.baselines,
        rhythms=news.rhythms.moved(then.closed, -step_min),
        outages=news.outages.until(then.closed * MINUTE_MS),
    )


def _joined(before: AlertBook, after: AlertBook) -> AlertBook:
    """What happened since a leap stands. A release in the leap must end nothing, though."""
    lost = {
        rule: key
        for rule, key in before.standing.items()
        if key not in after.episodes and rule not in after.standing
    }
    episodes = after.episodes | {key: before.episodes[key] for key in lost.values()}
    return replace(after, standing=after.standing | lost, episodes=episodes)


def _alerts_at(book: AlertBook, now_ms: int) -> AlertBook:
    """A child's alert goes on. One that the wrong clock alone raised goes, and so does a pause."""
    book = copy(book)
    # The same minutes will come again, and their alerts must not be taken for repeats.
    book.owner += "'"
    book.paused_until_ms, book.resumes_until = {}, {}
    book.episodes = {
        key: replace(alert, paused_until_ms=None) if alert.end_ms is None else alert
        for key, alert in book.episodes.items()
        if alert.start_ms <= now_ms or (alert.end_ms is None and alert.priority != "technical")
    }
    book.standing = {rule: key for rule, key in book.standing.items() if key in book.episodes}
    return book
