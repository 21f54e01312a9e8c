"""A patient's samples within the horizon, and their mean in each minute.

The samples themselves are kept so that a repeat is known for one, a late value can join its
minute, and a late gas can be paired with what was measured up to its draw.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import TypeVar

import cramjam
import msgspec
import numpy as np

from oxywatch.monitor.chart.disputes import settled
from oxywatch.monitor.chart.means import NO_MEANS, Means
from oxywatch.monitor.samples import NO_SAMPLES, Samples
from oxywatch.monitor.signals import POSITION, SIGNALS
from oxywatch.monitor.times import MINUTE_MS, Integers

_Minute = TypeVar("_Minute", int, Integers)

_FIO2_MIN = SIGNALS["fio2"].fresh_min
_BLOCK_MIN = 30
"""Part of the stored format."""
_ARCHIVE_ABOVE = 4_000
"""Fewer values than this are cheaper to copy, at each close, than to compress."""


class SampleStore(msgspec.Struct):
    recent: Samples = NO_SAMPLES
    """In order of time, with no repeats."""
    archive: dict[int, bytes] = {}
    """Older samples, compressed, by the first minute of their block."""
    means: Means = NO_MEANS

    def add(self, samples: Samples) -> int | None:
        """Stores samples. Gives the first minute touched, or None if all were repeats."""
        minute = samples.time_ms // MINUTE_MS
        first = int(minute.min())
        if self.archive and _block_of(first) <= max(self.archive):
            self._reopen(self.archive.keys() & set(_block_of(minute).tolist()))
        cut = self._count_before(first)
        tail = Samples.joined([self.recent[cut:], samples]).distinct()
        if cut + len(tail) == len(self.recent):
            return None
        self.recent = Samples.joined([self.recent[:cut], tail])
        self.means = self.means.updated(Means.of(settled(tail)))
        return first

    def between(self, first_ms: int, last_ms: int) -> Samples:
        """Those measured in this closed range, in order of time."""
        blocks = range(_block_of(first_ms // MINUTE_MS), last_ms // MINUTE_MS + 1, _BLOCK_MIN)
        samples = self.recent
        if archived := [_unpacked(self.archive[b]) for b in blocks if b in self.archive]:
            samples = Samples.joined([*archived, samples]).distinct()
        start, stop = samples.time_ms.searchsorted([first_ms, last_ms + 1]).tolist()
        return samples[start:stop]

    def readings(self, first_ms: int, last_ms: int) -> Samples:
        """As `between`, with the values that the means take."""
        return settled(self.between(first_ms, last_ms))

    def lacking(self, samples: Samples) -> Samples:
        """Those that are no repeats."""
        return samples.not_in(self.between(int(samples.time_ms.min()), int(samples.time_ms.max())))

    def forget(self, samples_before: int, means_before: int) -> None:
        start = _block_of(samples_before)
        # FiO2 lasts for hours, and only its samples say whether it was set before a gas or after.
        old = self.between((start - _FIO2_MIN) * MINUTE_MS, start * MINUTE_MS - 1)
        fio2 = old.where(old.signal == POSITION["fio2"])
        self.recent = Samples.joined([fio2, self.recent[self._count_before(start) :]]).copy()
        self.archive = {block: data for block, data in self.archive.items() if block >= start}
        # A gas is also compared with the vitals of the time at which its FiO2 was recorded.
        self.means = self.means.since(means_before - _FIO2_MIN)

    def compress(self, before: int) -> None:
        """Archives the blocks that end before this minute, where there is enough to gain."""
        if len(self.recent) <= _ARCHIVE_ABOVE:
            return
        cut = self._count_before(_block_of(before))
        if not cut:
            return
        old, self.recent = self.recent[:cut], self.recent[cut:].copy()
        block = _block_of(old.time_ms // MINUTE_MS)
        bounds = [0, *(np.flatnonzero(np.diff(block)) + 1).tolist(), len(old)]
        for start, stop in pairwise(bounds):
            self.archive[block.item(start)] = _packed(old[start:stop])

    def _reopen(self, blocks: Iterable[int]) -> None:
        """A block is either wholly in the archive or wholly in `recent`."""
        if reopened := [_unpacked(self.archive.pop(block)) for block in blocks]:
            self.recent = Samples.joined([*reopened, self.recent]).distinct()

    def _count_before(self, minute: int) -> int:
        return int(self.recent.time_ms.searchsorted(minute * MINUTE_MS))


def _block_of(minute: _Minute) -> _Minute:
    return minute - minute % _BLOCK_MIN


def _packed(samples: Samples) -> bytes:
    return bytes(cramjam.zstd.compress(msgspec.msgpack.encode(samples.stored()), level=1))


def _unpacked(packed: bytes) -> Samples:
    return Samples.from_stored(msgspec.msgpack.decode(cramjam.zstd.decompress(packed)))
