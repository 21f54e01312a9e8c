"""How far the workers have got, as a server tells it from the journal and their commits."""

from collections import deque

from oxywatch.monitor.clock import Tick, WallClock

_MAX_UNSCORED_TICKS = 100_000


class Progress:
    """How far in wall time one journal partition has been ingested, and scored."""

    def __init__(self) -> None:
        self.scored_ms = 0
        self._ingested = WallClock()
        self._unscored: deque[tuple[int, int]] = deque(maxlen=_MAX_UNSCORED_TICKS)

    def ticked(self, tick: Tick, offset: int) -> None:
        self._ingested.hear(tick)
        self._unscored.append((offset, self._ingested.wall_ms))

    def set_back(self) -> None:
        self._ingested = WallClock()

    def committed(self, offset: int) -> None:
        while self._unscored and self._unscored[0][0] < offset:
            self.scored_ms = self._unscored.popleft()[1]
