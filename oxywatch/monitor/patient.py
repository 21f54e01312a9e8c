"""One patient's monitor: the step that joins the chart, the gases and the alerts.

Work falls at instants that the journal alone decides: the close of each minute, and the arrival of
each event or late sample. Rows never look ahead, so the closes between two arrivals can be worked
out together, on arrays, with the same result as one at a time. That is the fast path, and there is
no other.
"""

import numpy as np

from oxywatch.models.balance.estimate import Balances
from oxywatch.monitor import audit
from oxywatch.monitor.alerts.second_look import (
    LOOKED_OVER_MIN,
    Hindsight,
    false_alerts,
    missed_alerts,
)
from oxywatch.monitor.alerts.supply_rules import supply_limits
from oxywatch.monitor.alerts.watch import LOOKBACK_MIN, Watch
from oxywatch.monitor.chart import balance
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.deriving import derive
from oxywatch.monitor.chart.minutes import Minutes
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.events import Who
from oxywatch.monitor.filing import Filing
from oxywatch.monitor.gases.partners import reach_of_pairs_ms
from oxywatch.monitor.inbox import NO_INPUT, Arrival, Batch
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.results import MinuteRows, Results
from oxywatch.monitor.state import PatientState
from oxywatch.monitor.times import DAY_MS, MINUTE_MS, NEVER_MS, open_minute


def advance(
    state: PatientState | None, who: Who, batch: Batch, clock_ms: int, kit: Kit, out: Results
) -> PatientState | None:
    """The state after all that fell due before `clock_ms`, or None once the patient is released.

    The state that was given is left as it was.
    """
    state = state and state.working_copy()
    while True:
        next_ms = min(batch.first_ms(), clock_ms)
        if state and next_ms >= (quiet_ms := state.quiet_ms()):
            # After the last timer has run out, a silence of any length changes nothing.
            _Step(state, kit, out).run(NO_INPUT, quiet_ms)
            state.skip_to(next_ms)
            if next_ms >= state.release_ms():
                _release(state, out)
                state = None
        if state is None and next_ms < clock_ms:
            state = PatientState.new(who, next_ms, kit.new_book)
        if state is None or state.clock_ms >= clock_ms:
            return state
        # A day at a time bounds the arrays, however long the frame.
        stop_ms = min(clock_ms, state.clock_ms + DAY_MS)
        day, batch = batch.split(stop_ms)
        _Step(state, kit, out).run(day, stop_ms)
        if stop_ms == clock_ms:
            return state
        state.compress()


def _release(state: PatientState, out: Results) -> None:
    """Says that the patient is let go, so that no screen goes on showing what is no longer held."""
    for alert in state.alerts.end_all(state.release_ms()):
        out.add(state.who, alert)
    out.add(
        state.who, audit.monitor_row(audit.RELEASED, state.release_ms(), "Nothing more was heard")
    )


class _Step:
    def __init__(self, state: PatientState, kit: Kit, out: Results) -> None:
        self.state, self.chart, self.kit, self.out = state, state.chart, kit, out
        self.filing = Filing(state, kit, out)

    def run(self, batch: Batch, clock_ms: int) -> None:
        state = self.state
        if clock_ms <= state.clock_ms:
            return
        state.tidy()
        arrivals, last_samples = batch.arrivals()
        for arrival in arrivals:
            self._take_in(arrival)
        self.filing.add_samples(last_samples)
        self._close_minutes(clock_ms)
        state.clock_ms, state.heard_ms = clock_ms, max(state.heard_ms, batch.last_ms())

    def _take_in(self, arrival: Arrival) -> None:
        now_ms = arrival.time_ms
        # 1. Minutes that closed before now are judged without what comes now.
        self.filing.add_samples(arrival.punctual)
        revises = self._bears_on_closed_minutes(arrival)
        timeline = self._close_minutes(now_ms) if revises else None
        # 2. The news goes into the chart.
        if len(arrival.late):
            self.filing.add_late_samples(arrival.late)
        slipped = revises and self._hindsight(
            min(map(self.filing.slip_ms, arrival.events), default=NEVER_MS)
        )
        slip_ms = min(map(self.filing.add_event, arrival.events), default=NEVER_MS)
        # 3. The rows that it changes are issued again. A gas's Hb and lactate reach the minutes
        # only at the next close, unless they put a slip right.
        statements = any(event.type not in ("gas", "ack") for event in arrival.events)
        if revises and (statements or len(arrival.late) or slip_ms < NEVER_MS):
            timeline = self._revise_minutes(now_ms)
        self._score_gases(now_ms + 1, timeline)
        # 4. The alerts that a slip has raised go, and those that it has cost come.
        if right := revises and self._hindsight(slip_ms):
            book = self.state.alerts
            false = false_alerts(book, slipped, right, now_ms) if slipped else []
            for alert in (*false, *missed_alerts(book, right, now_ms)):
                self.out.add(self.state.who, alert)

    def _bears_on_closed_minutes(self, arrival: Arrival) -> bool:
        open_ms = open_minute(arrival.time_ms) * MINUTE_MS
        # A gas from a fast clock has been judged since it came, though its time is still ahead.
        ahead = any(gas.drawn_by_ms() < open_ms for gas in self.chart.drawn(open_ms))
        # The other half of a pair first gets any revision that was due at its minute's close.
        drawn_ms = (event.time_ms for event in arrival.events if event.type == "gas")
        pairs = any(reach_of_pairs_ms(ms, self.chart) < open_ms for ms in drawn_ms)
        return (
            len(arrival.late) > 0
            or ahead
            or pairs
            or any(self.filing.reach_ms(event) < open_ms for event in arrival.events)
        )

    def _close_minutes(self, now_ms: int) -> Timeline | None:
        stop = open_minute(now_ms)
        return self._work_out(stop) if stop > self.state.closed else None

    def _revise_minutes(self, now_ms: int) -> Timeline | None:
        stop = open_minute(now_ms)
        return self._work_out(stop) if self.state.stale_minutes_ms < stop * MINUTE_MS else None

    def _work_out(self, stop: int) -> Timeline:
        """Brings every minute before `stop` up to date, and judges those that are newly closed.

        It gives the phases that it found, which no gas changes.
        """
        state = self.state
        timeline = self.chart.timeline(stop + 1)
        stale = min(state.stale_minutes_ms // MINUTE_MS, state.closed)
        since = min(stale, state.closed - LOOKBACK_MIN)
        rows = self._derive(self.chart, timeline, timeline.context_start(since), stop)
        estimates = balance.estimates(self.chart, timeline, self.kit.balance, since, stop)
        balance.fill_in(rows, estimates)
        self._issue(rows, stale)
        state.stale_minutes_ms = NEVER_MS
        if stop > state.closed:
            self._judge(rows, estimates, timeline, stop)
            state.closed = stop
        # A gas of the open minute waits, or its revisions would depend on where frames are cut.
        self._score_gases(stop * MINUTE_MS, timeline)
        return timeline

    def _derive(self, chart: Chart, timeline: Timeline, start: int, stop: int) -> Minutes:
        limits = [supply_limits(self.kit.profile(c).thresholds(c)) for c in chart.history.cases]
        return derive(chart, timeline, self.kit.garix, limits, start, stop)

    def _issue(self, rows: Minutes, since: int) -> None:
        """Gives out the rows, from this minute on, that are new or have changed."""
        profiles = [self.kit.profile(case).label for case in self.chart.history.cases]
        if changes := self.state.ledger.enter(rows, since, profiles):
            run, patient = self.state.who
            garix, off_pump = self.kit.garix.version, self.kit.balance.model.version
            self.out.minutes.append(MinuteRows(run, patient, garix, off_pump, *changes))

    def _judge(self, rows: Minutes, estimates: Balances, timeline: Timeline, stop: int) -> None:
        state, chart = self.state, self.chart
        chart.news.close(state.closed, stop, chart.store)
        watch = self._watch(rows, estimates, timeline, state.closed - LOOKBACK_MIN, stop)
        for alert in state.alerts.review(watch, self.kit.profile(chart.history.latest)):
            self.out.add(state.who, alert)

    def _hindsight(self, slip_ms: int) -> Hindsight | None:
        """From long enough before the slip's minute for the rules' delays to have run."""
        state, chart, stop = self.state, self.chart, self.state.closed
        if (slip := open_minute(slip_ms)) >= stop:
            return None
        first = max(slip, stop - LOOKED_OVER_MIN) - 2 * LOOKBACK_MIN
        timeline = chart.timeline(stop + 1)
        rows = self._derive(chart, timeline, timeline.context_start(first), stop)
        estimates = balance.estimates(chart, timeline, self.kit.balance, first, stop)
        balance.fill_in(rows, estimates)
        watch = self._watch(rows, estimates, timeline, first, stop)
        return Hindsight.of(state.alerts, watch, self.kit.profile(chart.history.latest))

    def _watch(
        self, rows: Minutes, estimates: Balances, timeline: Timeline, first: int, stop: int
    ) -> Watch:
        chart = self.chart
        if chart.news:
            timeline, chart = chart.timeline(stop + 1, as_heard=True), chart.as_heard()
            rows = self._derive(chart, timeline, timeline.context_start(first), stop)
            estimates = balance.as_heard(estimates, chart, timeline, self.kit.balance, first, stop)
        minute = np.arange(first, stop)
        return Watch(minute, timeline.place(minute).as_judged(), rows, chart, timeline, estimates)

    def _score_gases(self, before_ms: int, timeline: Timeline | None) -> None:
        """Scores the gases drawn before this time that are new, or whose context has changed."""
        state, specimens = self.state, self.chart.specimens
        drawn_ms = range(state.stale_gases_ms, before_ms)
        state.stale_gases_ms = max(drawn_ms.start, before_ms)
        if drawn_ms and specimens and specimens[-1].time_ms >= drawn_ms.start:
            timeline = timeline or self.chart.timeline(before_ms // MINUTE_MS)
            kit = self.kit
            models = kit.glenn, kit.vq, kit.balance, kit.barometric_mmhg
            for row in state.gases.revise(drawn_ms, self.chart, timeline, *models):
                self.out.add(state.who, row)
