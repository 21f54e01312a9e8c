"""Works out a live patient's next close in the seconds between the minute's end and that close.

Every bed's minute closes at once, so the last bed would otherwise wait for all the others. A close
depends only on that minute's samples and on events. If no more of those come, what was rehearsed
is exactly what the close would give; if any does, the rehearsal is dropped.
"""

from typing import NamedTuple

from oxywatch.monitor.columns import Row
from oxywatch.monitor.inbox import NO_INPUT
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.lane import Lane
from oxywatch.monitor.patient import advance
from oxywatch.monitor.results import Results
from oxywatch.monitor.state import PatientState
from oxywatch.monitor.times import GRACE_MS, MINUTE_MS, closing_ms, open_minute


class Rehearsal(NamedTuple):
    close_ms: int
    kit: Kit
    before: PatientState
    after: PatientState
    rows: list[Row]

    def holds(self, lane: Lane, kit: Kit) -> bool:
        untouched = lane.state is self.before and kit is self.kit
        return untouched and lane.inbox.urgent_ms > self.close_ms


def has_ended(clock_ms: int) -> bool:
    """Whether the open minute is over, and only waits for its close."""
    return clock_ms % MINUTE_MS < GRACE_MS


def rehearse(lane: Lane, kit: Kit) -> Rehearsal | None:
    """Files the lane's waiting samples, which is only a cut, and then closes a copy of its state.

    It gives None, and leaves the lane alone, where the close would be anything but ordinary.
    """
    inbox, now_ms = lane.copy().inbox, lane.inbox.clock_ms
    close_ms = closing_ms(open_minute(now_ms))
    batch = inbox.take()
    if not lane.state or lane.state.quiet_ms() < close_ms + MINUTE_MS or batch.events:
        return None
    if inbox.events or any(s.earliest_ms()[1] < close_ms - GRACE_MS for s in inbox.samples):
        return None
    filed, closed = Results(), Results()
    try:
        before = advance(lane.state, lane.who, batch, now_ms, kit, filed)
        after = advance(before, lane.who, NO_INPUT, close_ms, kit, closed)
    except Exception:  # the close itself will meet it again, and report it
        return None
    if filed or not (before and after):
        return None
    # Samples of the next minute, which come meanwhile, are still to be filed.
    after.clock_ms = now_ms
    after.compress()
    lane.inbox, lane.state = inbox, before
    return Rehearsal(close_ms, kit, before, after, list(closed.rows()))
