"""Time in which the monitor did not run, or that its clock skipped.

Nothing could be heard then, so a child's silence in it says nothing about the child.
"""

import msgspec
import numpy as np

from oxywatch.monitor.times import MINUTE_MS, Flags, Integers

_KEPT = 20


class Outages(msgspec.Struct, frozen=True):
    spans_ms: tuple[tuple[int, int], ...] = ()
    """The start and end of the last one and of the longest others, in order."""

    def plus(self, start_ms: int, end_ms: int) -> "Outages":
        longest = sorted(self.spans_ms, key=lambda span: span[0] - span[1])[:_KEPT]
        return Outages((*sorted(longest), (start_ms, end_ms)))

    def until(self, time_ms: int) -> "Outages":
        return Outages(tuple((s, min(e, time_ms)) for s, e in self.spans_ms if s < time_ms))

    def after_running_ms(self, since_ms: int, run_ms: int) -> int:
        """When the monitor will have run for this long."""
        until_ms = since_ms + run_ms
        for start_ms, end_ms in self.spans_ms:
            if start_ms < until_ms and end_ms > since_ms:
                until_ms += end_ms - max(start_ms, since_ms)
        return until_ms

    def running_ms(self, since_ms: int, until_ms: int) -> int:
        """For how long the monitor ran between these times."""
        lost_ms = (min(end, until_ms) - max(start, since_ms) for start, end in self.spans_ms)
        return until_ms - since_ms - sum(ms for ms in lost_ms if ms > 0)

    def interrupt(self, minute: Integers) -> Flags:
        """Whether one lies between each of these minutes and the next."""
        between = np.zeros(len(minute[1:]), np.bool_)
        for start_ms, end_ms in self.spans_ms:
            between |= (minute[1:] > start_ms // MINUTE_MS) & (minute[:-1] < end_ms // MINUTE_MS)
        return between

    def cover(self, minute: Integers, after_min: int) -> Flags:
        """Whether each minute lies in one, or no longer than this after it."""
        covered = np.zeros(len(minute), np.bool_)
        for start_ms, end_ms in self.spans_ms:
            covered |= (minute >= start_ms // MINUTE_MS) & (
                minute <= end_ms // MINUTE_MS + after_min
            )
        return covered
