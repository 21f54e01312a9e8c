"""One journal partition in a worker's hands: its engine, and the rows that each message gives."""

import asyncio
import time
from dataclasses import dataclass, field

from aiokafka import ConsumerRecord

from oxywatch.monitor import journal
from oxywatch.monitor.columns import Row
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.results import Results
from oxywatch.monitor.times import HOUR_MS, rfc3339
from oxywatch.streams.clocks import DOUBT_MS, bear_out
from oxywatch.streams.kafka.bookmarks import Bookmarks, bookmarks_in
from oxywatch.streams.kafka.handover import Handover, Loss
from oxywatch.streams.kafka.outputs import Origin

RESTATE_EVERY_MS = 6 * HOUR_MS
"""Well inside the shortest retention, so that a server that starts finds every case."""


@dataclass(slots=True, repr=False)
class HeldPartition:
    engine: Engine
    next_offset: int
    bookmarks: Bookmarks = field(default_factory=dict)

    published: bool = True
    """False while the engine is ahead of its outputs, when a checkpoint would lose them."""
    unsaved_bytes: int = 0
    saved_at: float = field(default_factory=time.monotonic)
    saving: asyncio.Task[None] | None = None

    handover: Handover | None = None
    """Until the engine has been squared with the published rows."""
    has_gap: bool = False
    was_set_back: bool = False
    """Either may have cost the engine cases, which the handover is to recover."""
    loss: Loss | None = None

    output_starts: tuple[int, ...] = (0, 0)
    must_restate: bool = False

    asked_offset: int = -1
    """Of the last entry that this worker added to put the engine right."""
    ahead_since_ms: int | None = None
    """By the broker's clock, since when the engine's has been ahead of it."""
    remarked_at: float = -float("inf")
    _borne_out: bool = False

    @property
    def can_be_saved(self) -> bool:
        """A checkpoint would hide from the next owner that there are cases to recover."""
        return self.published and not (self.has_gap or self.was_set_back)

    def advance(self, record: ConsumerRecord) -> tuple[Entry, Results]:
        entry, engine = journal.decode(record.value or b""), self.engine
        before_ms = engine.clock.wall_ms
        self.was_set_back |= entry.set_back_ms is not None and engine.is_ahead_of(entry.set_back_ms)
        results = engine.advance(entry)
        self.next_offset = record.offset + 1
        self.bookmarks |= bookmarks_in(record)
        self.unsaved_bytes += len(record.value)
        if before_ms and engine.clock.wall_ms // RESTATE_EVERY_MS > before_ms // RESTATE_EVERY_MS:
            self.must_restate = True
        if engine.is_ahead_of(record.timestamp):
            self.ahead_since_ms = min(self.ahead_since_ms or record.timestamp, record.timestamp)
            self._borne_out |= bear_out(entry.frames, record.timestamp, engine.clock.wall_ms)
        else:
            self.ahead_since_ms, self._borne_out = None, False
        return entry, results

    async def rows(self, record: ConsumerRecord, origin: Origin) -> list[Row]:
        """Advances, and gives all that is to be published under this origin."""
        rows = []
        if self.handover and self.handover.is_due(origin):
            rows += await self._square(self.handover, origin)
        entry, results = self.advance(record)
        for row in results.others:
            if row["table"] == "rejected":
                row["received"] = rfc3339(record.timestamp)
        if self.loss:
            rows += self.loss.releases(entry, self.engine)
        rows += results.rows()
        if self.handover:
            self.handover.follow(rows, origin, entry.forget)
        elif self.must_restate and not self.was_set_back:
            rows += self.engine.restated()
            self.must_restate = False
        return rows

    def should_go_back_to(self, broker_ms: int) -> bool:
        """The broker's clock may be the wrong one, so its word alone is not enough."""
        lasted = broker_ms - (self.ahead_since_ms or broker_ms) >= DOUBT_MS
        return (self._borne_out and lasted) or self.engine.may_go_back_to(broker_ms)

    async def _square(self, handover: Handover, origin: Origin) -> list[Row]:
        lost = self.has_gap or handover.began_again(origin)
        if lost or self.was_set_back:
            recovered = await handover.recover(self.engine, origin.time_ms, held_too=lost)
            if lost:
                self.loss = Loss(
                    recovered | {lane.who for lane in self.engine.live_lanes if lane.state}
                )
        # An output topic may have been recreated since the last owner spoke.
        self.must_restate = True
        rows = handover.corrections(self.engine, origin.time_ms)
        if rows or lost or self.was_set_back:
            self.saved_at = -float("inf")  # None of this is in the journal.
        self.handover, self.has_gap, self.was_set_back = None, False, False
        return rows
