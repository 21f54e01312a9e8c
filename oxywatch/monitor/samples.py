"""Samples: the values that pumps and monitors send, as plain columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.monitor.signals import SAMPLED, SIGNALS, STAND_INS, positions_of
from oxywatch.monitor.times import Flags, Integers

FEEDS = ("vitals", "cpb")
"""The event types that carry samples. Journals hold positions in it, so only ever append."""

STEPS_PER_UNIT = 10_000
"""Values are whole numbers of steps. Those sum exactly, so no mean depends on their order."""

_STORED_TYPES = ("<i8", "<i8", "u1", "<u2", "<i4", "<u4")
_MANY = 64
"""Most frames from devices hold fewer values than this."""


def _signals_of(feed: str) -> list[int]:
    """For each signal that this feed sends, the one under which it is kept."""
    spares = {main: spare for spare, main in STAND_INS.items() if feed in SIGNALS[spare].events}
    return positions_of(spares.get(name, name) for name in SAMPLED)


_SIGNAL_BY_FEED = np.array([_signals_of(feed) for feed in FEEDS])


class Samples:
    """Any number of values, of any signals. It is never changed in place."""

    __slots__ = ("_columns",)

    def __init__(self, columns: Integers) -> None:
        self._columns = columns

    @classmethod
    def of(
        cls, received_ms: Integers, time_ms: Integers, feed: str, signal: Integers, value: Column
    ) -> "Samples":
        feeds = np.full(len(value), FEEDS.index(feed))
        steps = np.rint(value * STEPS_PER_UNIT).astype(np.int64)
        return cls(np.array([received_ms, time_ms, feeds, signal, steps]))

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        if len(parts) <= 1:
            return parts[0] if parts else NO_SAMPLES
        return cls(np.concatenate([part._columns for part in parts], axis=1))

    @property
    def received_ms(self) -> Integers:
        return self._column(0)

    @property
    def time_ms(self) -> Integers:
        return self._column(1)

    @property
    def feed(self) -> Integers:
        """Positions in `FEEDS`."""
        return self._column(2)

    @property
    def signal(self) -> Integers:
        """Positions in `SAMPLED`. They hold only in this process: what is stored has names."""
        return self._column(3)

    @property
    def steps(self) -> Integers:
        return self._column(4)

    @property
    def value(self) -> Column:
        return self.steps / STEPS_PER_UNIT

    def earliest_ms(self) -> tuple[int, int]:
        """The first receipt, and the first time of measurement."""
        stamps = self._columns[:2]
        few = len(self) < _MANY  # where lists beat arrays
        received, time = map(min, stamps.tolist()) if few else stamps.min(1).tolist()
        return received, time

    def latest_ms(self) -> int:
        """The last receipt, or time of measurement."""
        return int(self._columns[:2].max())

    def __len__(self) -> int:
        return int(self._columns.shape[1])

    def __getitem__(self, part: slice) -> "Samples":
        return Samples(self._columns[:, part])

    def at(self, positions: Integers) -> "Samples":
        return Samples(self._columns.take(positions, axis=1))

    def where(self, wanted: Flags) -> "Samples":
        return Samples(self._columns.compress(wanted, axis=1))

    def copy(self) -> "Samples":
        """A slice keeps the whole that it was cut from in memory. Its copy does not."""
        return Samples(self._columns.copy())

    def shifted(self, by_ms: int) -> "Samples":
        columns = self._columns.copy()
        columns[:2] += by_ms
        return Samples(columns)

    def received_from(self, clock_ms: int) -> "Samples":
        """With any earlier receipt moved up to this time."""
        return self._with(0, np.maximum(self.received_ms, clock_ms))

    def measured_at(self, time_ms: Integers) -> "Samples":
        return self._with(1, time_ms)

    def with_values(self, value: Column) -> "Samples":
        return self._with(4, np.rint(value * STEPS_PER_UNIT).astype(np.int64))

    def by_source(self) -> "Samples":
        """With a signal that two feeds measure kept apart, so that the two are never averaged."""
        signal = _SIGNAL_BY_FEED[self.feed, self.signal]
        return self if np.array_equal(signal, self.signal) else self._with(3, signal)

    def received_by(self, clock_ms: int) -> "Samples":
        """With any later receipt moved back to this time."""
        return self._with(0, np.minimum(self.received_ms, clock_ms))

    def distinct(self) -> "Samples":
        """In order of time, signal and value, and with no value of a signal twice at one time."""
        return self.at(self._distinct_order())

    def not_in(self, known: "Samples") -> "Samples":
        both = Samples.joined([known, self])
        order = both._distinct_order()
        return both.at(order[order >= len(known)])

    def stored(self) -> list[Any]:
        """The names of the signals, then the columns, where a signal is a position among them.

        Among many values, those in a row that share their times and feed give these only once, and
        a last column says how many each such stamp serves.
        """
        present = np.bincount(self.signal) > 0
        stamps, served = self._columns[:3], []
        if len(self) >= _MANY:
            first = np.flatnonzero(np.append(True, (stamps[:, 1:] != stamps[:, :-1]).any(axis=0)))
            if 2 * len(first) <= len(self):
                stamps, served = stamps[:, first], [np.diff(first, append=len(self))]
        columns = (*stamps, (present.cumsum() - 1)[self.signal], self.steps, *served)
        packed = (c.astype(kind).tobytes() for c, kind in zip(columns, _STORED_TYPES, strict=False))
        return [[SAMPLED[position] for position in present.nonzero()[0].tolist()], *packed]

    @classmethod
    def from_stored(cls, stored: list[Any]) -> "Samples":
        names, *packed = stored
        received_ms, time_ms, feed, signal, steps, *served = map(
            np.frombuffer, packed, _STORED_TYPES
        )
        if feed.max(initial=0) >= len(FEEDS):
            raise ValueError("a sample is from no known feed")
        for counts in served:
            if counts.sum() != len(steps):
                raise ValueError("the samples and their times do not match")
            received_ms, time_ms, feed = (c.repeat(counts) for c in (received_ms, time_ms, feed))
        signal = np.array(positions_of(names), np.int64)[signal]
        return cls(np.array([received_ms, time_ms, feed, signal, steps], np.int64))

    def _distinct_order(self) -> Integers:
        """Of repeats, the first is kept."""
        place = self.time_ms * len(SAMPLED) + self.signal
        order = place.argsort(kind="stable")
        if np.diff(place[order]).all():
            return order
        order = np.lexsort((self.steps, place))
        repeats = (np.diff(place[order]) == 0) & (np.diff(self.steps[order]) == 0)
        return order.compress(np.append(True, ~repeats))

    def _with(self, position: int, column: Integers) -> "Samples":
        columns = self._columns.copy()
        columns[position] = column
        return Samples(columns)

    def _column(self, position: int) -> Integers:
        column: Integers = self._columns[position]
        return column


NO_SAMPLES = Samples(np.empty((5, 0), np.int64))
