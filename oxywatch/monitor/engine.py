"""The patients of one journal, and the clock that they run on. Every host drives one of these."""

from collections.abc import Callable, Iterable, Iterator

import msgspec

from oxywatch.monitor import journal
from oxywatch.monitor.audit import CLOCK_SET_BACK, RESUMED, monitor_row
from oxywatch.monitor.clock import STEP_MS, WallClock
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import Frame, Who
from oxywatch.monitor.inbox import Batch
from oxywatch.monitor.isolation import advance_or_reject
from oxywatch.monitor.journal import Edition, Entry, Selection
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.lane import Lane
from oxywatch.monitor.rehearsal import Rehearsal, has_ended, rehearse
from oxywatch.monitor.results import Results
from oxywatch.monitor.rows import Rejection
from oxywatch.monitor.setting_back import LEAP_MS, LONG_LEAP_MS, Leap, set_back

MAX_PATIENTS = 20_000
_MAX_LEAPS = 3

Tap = Callable[[Lane, Batch], None]
"""Hears each batch as the monitor would."""


class _Head(WallClock):
    """The first piece of a snapshot, which in format 1 was the clock alone."""

    edition: Edition | None = None
    leaps: list[Leap] = msgspec.field(default_factory=list)


class Engine:
    def __init__(self, kit: Kit, tap: Tap | None = None) -> None:
        """The kit's profiles hold until the journal gives others.

        With a `tap`, input is only put in order, and not scored.
        """
        self.kit, self.tap = kit, tap
        self.lanes: dict[Who, Lane] = {}
        self.clock = WallClock()
        self.edition: Edition | None = None
        self.leaps: list[Leap] = []
        self._own_kit = kit
        self._rehearsals: dict[Who, Rehearsal] = {}

    def advance(self, entry: Entry) -> Results:
        out = Results()
        if entry.edition and entry.edition != self.edition:
            self._adopt(entry.edition)
            self._relabel_cases(out)
        if entry.set_back_ms is not None and self.is_ahead_of(entry.set_back_ms):
            # A little further, so that what is filed again precedes whatever comes next.
            self._set_back(entry.set_back_ms - 1_000, out)
        for frame in entry.frames:
            self._take_frame(frame, out)
        before_ms = self.clock.wall_ms
        if entry.tick and self.clock.hear(entry.tick):
            self._note_leap(before_ms)
            if entry.tick.steady and before_ms and self.clock.wall_ms - before_ms > LEAP_MS:
                self._note_outage(before_ms, out)
            self._move_lanes(out)
        if entry.forget:
            self._forget(entry.forget)
        return out

    def rehearse(self) -> Iterator[None]:
        """Prepares the coming close, a patient at each turn. It changes no result, only its delay.

        Entries may be advanced between turns.
        """
        for lane in self.live_lanes if has_ended(self.clock.wall_ms) else ():
            if not has_ended(lane.inbox.clock_ms) or self.lanes.get(lane.who) is not lane:
                continue
            ready = self._rehearsals.get(lane.who)
            if not (ready and ready.holds(lane, self.kit)):
                if ready := rehearse(lane, self.kit):
                    self._rehearsals[lane.who] = ready
                yield

    @property
    def live_lanes(self) -> list[Lane]:
        return [lane for lane in self.lanes.values() if lane.is_live]

    def is_ahead_of(self, time_ms: int) -> bool:
        return self.clock.wall_ms - time_ms >= STEP_MS

    def may_go_back_to(self, time_ms: int) -> bool:
        """Without any other witness: it would undo a leap, or nobody is in care."""
        step_ms = self.clock.wall_ms - time_ms
        return any(leap.is_undone_by(step_ms) for leap in self.leaps) or not self.live_lanes

    def restated(self) -> list[Row]:
        """What a screen needs of each live patient, in rows that have already been issued."""
        rows = []
        for lane in self.live_lanes:
            if state := lane.state:
                rows += lane.statements.rows(state, self.kit)
                standing = (a for a in state.alerts.episodes.values() if a.end_ms is None)
                rows += [alert.as_row(lane.who) for alert in standing]
        return rows

    def snapshot(self) -> Iterator[bytes]:
        """The whole state, in pieces: the head, then each lane."""
        yield journal.encode(
            _Head(self.clock.wall_ms, self.clock.sources_ms, self.edition, self.leaps)
        )
        yield from map(journal.encode, self.lanes.values())

    @classmethod
    def restore(cls, kit: Kit, pieces: Iterable[bytes]) -> "Engine":
        engine, pieces = cls(kit), iter(pieces)
        head = journal.decode_as(_Head, next(pieces))
        engine.clock, engine.leaps = WallClock(head.wall_ms, head.sources_ms), head.leaps
        if head.edition:
            engine._adopt(head.edition)
        for piece in pieces:
            lane = journal.decode_as(Lane, piece)
            engine.lanes[lane.who] = lane
        return engine

    def _adopt(self, edition: Edition) -> None:
        self.edition, self.kit = edition, self._own_kit.under(edition)

    def _relabel_cases(self, out: Results) -> None:
        for lane in self.live_lanes:
            if lane.state:
                label = self.kit.profile(lane.state.chart.history.latest).label
                out.others += lane.statements.relabel(label, self.clock.wall_ms)

    def _note_leap(self, before_ms: int) -> None:
        wall_ms = self.clock.wall_ms
        if before_ms and wall_ms - before_ms > LEAP_MS:
            new = Leap.over(before_ms, wall_ms, self.live_lanes)
            for leap in self.leaps if new.lanes else ():
                leap.kept_until_ms += wall_ms - before_ms
            # Short leaps, which hold no lanes, make way first.
            by_worth = sorted([*self.leaps, new], key=lambda leap: bool(leap.lanes))
            self.leaps = sorted(by_worth[-_MAX_LEAPS:], key=lambda leap: leap.to_ms)
        self.leaps = [leap for leap in self.leaps if wall_ms < leap.kept_until_ms]

    def _note_outage(self, before_ms: int, out: Results) -> None:
        """A long one is explained in each record, which also tells screens who is still held."""
        wall_ms = self.clock.wall_ms
        reason = f"For {(wall_ms - before_ms) // 1000} s the monitor was down, or its clock skipped"
        for lane in self.live_lanes:
            lane.note_outage(before_ms, wall_ms)
            if lane.state and wall_ms - before_ms > LONG_LEAP_MS:
                out.add(lane.who, monitor_row(RESUMED, wall_ms - 1, reason))

    def _set_back(self, to_ms: int, out: Results) -> None:
        step_ms = self.clock.wall_ms - to_ms
        undone = [leap for leap in self.leaps if leap.to_ms > to_ms]
        earlier = {lane.who: lane for leap in reversed(undone) for lane in leap.lanes}
        for who in sorted({*earlier, *(lane.who for lane in self.live_lanes)}):
            case = (self.lanes.get(who) or earlier[who]).statements.case
            lane = self.lanes[who] = set_back(self.lanes.get(who), earlier.get(who), to_ms, step_ms)
            reason = f"The server's clock was set back by {step_ms // 1000} s"
            out.add(who, monitor_row(CLOCK_SET_BACK, to_ms - 1, reason))
            if all(event.type != "case" for event in lane.inbox.events):
                out.others += lane.statements.bring_back(case, to_ms - 1)
        self.clock = WallClock(to_ms)
        self._relabel_cases(out)
        self.leaps = [leap for leap in self.leaps if leap.to_ms <= to_ms]

    def _take_frame(self, frame: Frame, out: Results) -> None:
        if frame.who not in self.lanes and len(self.lanes) >= MAX_PATIENTS:
            reason = f"this journal already holds its limit of {MAX_PATIENTS} patients"
            out.add(frame.who, Rejection(reason=reason))
            return
        lane = self._lane_for(frame)
        if lane.has_had(frame):
            return
        lane.hold(frame, self.clock.wall_ms)
        if frame.clock_ms is None:
            return
        due = lane.inbox.move_clock(frame.clock_ms)
        if frame.last:
            self._score(lane, out)
            self._end_recording(lane, frame)
        elif due:
            self._score(lane, out)
            lane.compress()

    def _lane_for(self, frame: Frame) -> Lane:
        """A replay that is played again starts afresh."""
        lane = self.lanes.get(frame.who)
        if lane is None or frame.take not in ("", lane.take):
            lane = self.lanes[frame.who] = Lane.opened_by(frame, self.clock.wall_ms)
        return lane

    def _end_recording(self, lane: Lane, frame: Frame) -> None:
        """Only a replay's numbered frames can come again, so only its lane is still needed."""
        lane.state = None
        if not frame.take:
            del self.lanes[lane.who]

    def _move_lanes(self, out: Results) -> None:
        wall_ms = self.clock.wall_ms
        for lane in list(self.lanes.values()):
            self._close_as_rehearsed(lane, out)
            if lane.hear_wall_clock(wall_ms):
                self._score(lane, out)
                lane.compress()
            # With a tap there is no state, so nothing shows that a live patient has gone.
            if lane.is_spent(wall_ms) and not (self.tap and lane.is_live):
                del self.lanes[lane.who]

    def _close_as_rehearsed(self, lane: Lane, out: Results) -> None:
        ready = self._rehearsals.get(lane.who)
        if ready and self.clock.wall_ms >= ready.close_ms:
            del self._rehearsals[lane.who]
            if lane.is_live and ready.holds(lane, self.kit):
                lane.state, lane.inbox.clock_ms = ready.after, ready.close_ms
                out.others += ready.rows

    def _score(self, lane: Lane, out: Results) -> None:
        batch, clock_ms = lane.inbox.take(), lane.inbox.clock_ms
        if self.tap:
            self.tap(lane, batch)
            return
        issued = len(out.others)
        lane.state = advance_or_reject(lane.state, lane.who, batch, clock_ms, self.kit, out)
        for row in out.others[issued:] if lane.is_live else ():
            lane.statements.note(row)

    def _forget(self, selection: Selection) -> None:
        self.lanes = {who: lane for who, lane in self.lanes.items() if not selection.covers(*who)}
        self._rehearsals = {who: r for who, r in self._rehearsals.items() if who in self.lanes}
        for leap in self.leaps:
            leap.lanes = [lane for lane in leap.lanes if not selection.covers(*lane.who)]
