"""The live clock, which the monitor learns of only from the journal."""

import msgspec

STEP_MS = 60_000
"""A clock that is out by less than this is waited for, and never set back."""


class Tick(msgspec.Struct, frozen=True, array_like=True):
    """All that reached these ingest sources before `until_ms`, by the wall clock, is journalled."""

    sources: tuple[int, ...]
    of: int
    until_ms: int
    steady: bool = False
    """Its sender ticks every second. So a leap up to it is an outage, or a step of the clock."""


class WallClock(msgspec.Struct):
    """Stands at the time that the slowest source has reached. No tick takes it back."""

    wall_ms: int = 0
    sources_ms: dict[int, int] = {}

    def hear(self, tick: Tick) -> bool:
        """Says whether the clock moved."""
        for source in tick.sources:
            self.sources_ms[source] = max(tick.until_ms, self.sources_ms.get(source, 0))
        slowest_ms = min(self.sources_ms.get(source, 0) for source in range(tick.of))
        moved = slowest_ms > self.wall_ms
        self.wall_ms = max(self.wall_ms, slowest_ms)
        return moved
