"""One patient of one run: the input that waits, the clock that releases it, and the state.

A lane runs on one of three clocks. A live patient's is the wall clock. A recording's frames bring
their own. Any other run that is sent as devices would send it follows the times in its own input.
"""

from copy import copy

import msgspec

from oxywatch.monitor.events import LIVE, Frame, Who
from oxywatch.monitor.inbox import Inbox
from oxywatch.monitor.state import PatientState
from oxywatch.monitor.statements import Statements
from oxywatch.monitor.times import DAY_MS, GRACE_MS, NEVER_MS, end_of_recording_ms

SETTLE_MS = 3_000
"""A run other than `live`, sent to the device topics, ends once it has been silent this long."""


class Lane(msgspec.Struct):
    run: str
    patient: str
    inbox: Inbox = msgspec.field(default_factory=Inbox)
    state: PatientState | None = None
    touched_ms: int = 0
    """The wall time of its last frame."""
    statements: Statements = msgspec.field(default_factory=Statements)
    """Of a live patient."""

    recorded: bool = False
    """Its frames bring their own clock."""
    take: str = ""
    sequence: int = -1
    """Of a replay: which playing this is, and the last frame of it that was taken."""

    arrivals: list[tuple[int, int]] = []
    """Of a run sent as devices: each frame's wall time and last time, until a tick passes it."""
    last_ms: int = -NEVER_MS
    ended: bool = False

    @classmethod
    def opened_by(cls, frame: Frame, wall_ms: int) -> "Lane":
        lane = cls(frame.run, frame.patient, take=frame.take)
        if frame.run == LIVE and frame.clock_ms is None and wall_ms:
            lane.inbox.clock_ms = wall_ms
        return lane

    @property
    def who(self) -> Who:
        return self.run, self.patient

    @property
    def is_live(self) -> bool:
        return self.run == LIVE and not self.recorded

    def copy(self) -> "Lane":
        """Of a live lane. It shares the state, which a step never changes in place."""
        inbox = Inbox(*map(copy, msgspec.structs.astuple(self.inbox)))
        return msgspec.structs.replace(self, inbox=inbox, statements=copy(self.statements))

    def has_had(self, frame: Frame) -> bool:
        return bool(frame.take) and frame.sequence <= self.sequence

    def hold(self, frame: Frame, wall_ms: int) -> None:
        self.inbox.put(frame)
        self.touched_ms = frame.arrived_ms or wall_ms
        self.recorded = frame.clock_ms is not None
        if frame.take:
            self.sequence = frame.sequence
        if self.run != LIVE and not self.recorded and (last_ms := frame.last_ms()) is not None:
            self.arrivals.append((self.touched_ms, last_ms))
            self.ended = False

    def hear_wall_clock(self, wall_ms: int) -> bool:
        """Moves the lane's own clock as far as it may now go. Says whether work has fallen due."""
        if self.is_live:
            return self.inbox.move_clock(wall_ms)
        self.touched_ms = self.touched_ms or wall_ms
        return not self.recorded and not self.ended and self._follow_own_input(wall_ms)

    def note_outage(self, from_ms: int, to_ms: int) -> None:
        if self.state:
            self.state = self.state.working_copy()
            news = self.state.chart.news
            news.outages = news.outages.plus(from_ms, to_ms)

    def compress(self) -> None:
        if self.state:
            self.state.compress()

    def is_spent(self, wall_ms: int) -> bool:
        """A replay's empty lane stays for a day, to recognise frames that are sent again."""
        if self.is_live:
            return self.state is None and self.inbox.is_empty
        return wall_ms - self.touched_ms > DAY_MS

    def _follow_own_input(self, wall_ms: int) -> bool:
        """Goes on to the last time that every topic has reached, or to the end after a silence."""
        passed = [last_ms for arrived_ms, last_ms in self.arrivals if arrived_ms < wall_ms]
        self.arrivals = [arrival for arrival in self.arrivals if arrival[0] >= wall_ms]
        self.last_ms = max([self.last_ms, *passed])
        self.ended = wall_ms >= self.touched_ms + SETTLE_MS
        if not self.ended:
            return self.inbox.move_clock(self.last_ms)
        # One more step takes in whatever came after an earlier pause had ended the run.
        next_step_ms = (self.inbox.clock_ms // GRACE_MS + 1) * GRACE_MS
        self.inbox.move_clock(max(end_of_recording_ms(self.last_ms), next_step_ms))
        return True
