"""Keeps a server's rows to those of current patients, and has the ward's ready first.

Nearly all of the history is minutes. So the first reading only skims those, and stores each live
patient's last few. The rest follow in the background, for those who turn out to be current.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass, field

import msgspec
from aiokafka import ConsumerRecord, TopicPartition

from oxywatch.monitor.audit import CLOCK_SET_BACK, RELEASED
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import LIVE, Who
from oxywatch.monitor.statements import says
from oxywatch.monitor.times import DAY_MS, HORIZON_MS, parse_ms
from oxywatch.streams.kafka.erasures import Erasures
from oxywatch.streams.kafka.log import LogReader
from oxywatch.streams.kafka.outputs import Latest, new_items, new_rows, read_output
from oxywatch.streams.rows import RowStore
from oxywatch.streams.subject import Subject

_FIRST_MINUTES = 120
_ROWS_IN_A_STEP = 500
_PAUSE_S = 0.005
"""Between steps of filling in, so that new rows and the page's requests come first."""


class _RowLabel(msgspec.Struct, gc=False):
    table: str
    run: str = ""
    patient: str = ""


_LABELS = msgspec.json.Decoder(list[_RowLabel])


@dataclass(slots=True)
class _Skimmed:
    """One patient's minutes."""

    tp: TopicPartition
    start: int
    stop: int = 0
    last: deque[ConsumerRecord] = field(default_factory=lambda: deque(maxlen=_FIRST_MINUTES))
    written_ms: int = 0
    stored: set[str] = field(default_factory=set)
    """The times of those that filling in must not replace, since it reads earlier revisions."""


class CurrentRows:
    def __init__(self, rows: RowStore, retention_days: int) -> None:
        self._rows, self._retention_ms = rows, retention_days * DAY_MS
        self._latest: defaultdict[str, Latest] = defaultdict(dict)
        self._skimmed: dict[Who, _Skimmed] = {}
        self._newest_ms = 0
        self._caught_up = asyncio.Event()

    def take(self, tp: TopicPartition, records: list[ConsumerRecord], erasures: Erasures) -> None:
        self._newest_ms = max(self._newest_ms, records[-1].timestamp)
        with self._rows.transaction():
            for record in records:
                if not self._caught_up.is_set():
                    self._skim(tp, record, erasures)
                else:
                    rows, origin = new_rows(record, self._latest[tp.topic])
                    self._put(erasures.kept(rows, origin, record), record.timestamp)

    def caught_up(self, erasures: Erasures) -> None:
        """From its return on, the rows hold all that the ward shows."""
        if not self._caught_up.is_set():
            self._caught_up.set()
            with self._rows.transaction():
                self._put_last(list(self._skimmed), erasures)
            self.let_go(self._newest_ms)

    async def fill_in(self, log: LogReader, erasures: Erasures) -> None:
        """May be cancelled and called again."""
        await self._caught_up.wait()
        for tp in {each.tp for each in self._skimmed.values()}:
            own = {who: each for who, each in self._skimmed.items() if each.tp == tp}
            start = min((each.start for each in own.values()), default=0)
            stop = max((each.stop for each in own.values()), default=0)
            latest: Latest = {}
            rows: list[Row] = []
            async for record in log.read(tp, start, stop):
                rows += erasures.kept(*new_rows(record, latest), record)
                while len(rows) > _ROWS_IN_A_STEP:
                    self._put_earlier(rows[:_ROWS_IN_A_STEP])
                    del rows[:_ROWS_IN_A_STEP]
                    await asyncio.sleep(_PAUSE_S)
            self._put_earlier(rows)
            self._stop_filling(own)

    def lose(self, topic: str) -> None:
        """Its messages have been deleted with it."""
        self._stop_filling([w for w, each in self._skimmed.items() if each.tp.topic == topic])

    def forget(self, subject: Subject) -> list[Who]:
        held = {*self._rows.everyone(), *self._skimmed}
        return self._erase([who for who in held if subject.covers(*who)])

    def let_go(self, now_ms: int) -> list[Who]:
        """Drops finished replays and released patients, a day on, when no webhook is owed.

        A patient's trail stays, since a readmission is told by the discharge in it.
        """
        idle = self._rows.idle(now_ms - HORIZON_MS)
        silent = [who for who, s in self._skimmed.items() if s.written_ms < now_ms - HORIZON_MS]
        replayed = [who for who in (*idle, *silent) if who[0] != LIVE]
        released = [who for who in idle if who[0] == LIVE and self._is_released(*who)]
        for who in released:
            self._rows.shelve_trail(*who)
        self._stop_filling(released)
        return released + self._erase(replayed + self._rows.expire(now_ms - self._retention_ms))

    async def compress(self, now_ms: int) -> None:
        """Packs the minutes that can no longer be revised."""
        for patient in self._rows.patients(LIVE):
            while self._rows.compress(LIVE, patient, now_ms - HORIZON_MS):
                await asyncio.sleep(_PAUSE_S)

    def _is_released(self, run: str, patient: str) -> bool:
        tables = ("events", "minutes", "gases")
        last = [row for table in tables for row in self._rows.read(run, patient, table, 1)]
        return bool(last) and says(max(last, key=lambda row: parse_ms(row["time"])), RELEASED)

    def _erase(self, patients: list[Who]) -> list[Who]:
        for who in patients:
            self._rows.erase(*who)
        self._stop_filling(patients)
        return patients

    def _stop_filling(self, patients: Collection[Who]) -> None:
        for who in patients:
            self._skimmed.pop(who, None)

    def _skim(self, tp: TopicPartition, record: ConsumerRecord, erasures: Erasures) -> None:
        labels, origin = new_items(record, self._latest[tp.topic], _LABELS)
        whose = [(label.run, label.patient) for label in labels if label.table == "minutes"]
        for who in set(whose):
            if not (skimmed := self._skimmed.get(who)):
                skimmed = self._skimmed[who] = _Skimmed(tp, record.offset)
            skimmed.stop, skimmed.written_ms = record.offset + 1, record.timestamp
            if who[0] == LIVE:
                skimmed.last.append(record)
        if len(whose) < len(labels):
            rows = [row for row in read_output(record)[0] if row["table"] != "minutes"]
            rows = erasures.kept(rows, origin, record)
            # The store tells misdated minutes by their having come before such a row.
            set_back = {_who(row) for row in rows if says(row, CLOCK_SET_BACK)}
            self._put_last(set_back & self._skimmed.keys(), erasures, before=record)
            self._put(rows, record.timestamp)

    def _put_last(
        self, patients: Collection[Who], erasures: Erasures, before: ConsumerRecord | None = None
    ) -> None:
        records: dict[tuple[int, int], tuple[ConsumerRecord, set[Who]]] = {}
        for who in patients:
            last = self._skimmed[who].last
            while last and last[0] is not before:
                record = last.popleft()
                records.setdefault((record.partition, record.offset), (record, set()))[1].add(who)
        minutes: defaultdict[Who, list[Row]] = defaultdict(list)
        for _, (record, whose) in sorted(records.items()):
            for row in erasures.kept(*read_output(record), record):
                if row["table"] == "minutes" and _who(row) in whose:
                    minutes[_who(row)].append(row)
        for who, rows in minutes.items():
            self._put(rows, self._skimmed[who].written_ms)

    def _put(self, rows: list[Row], written_ms: int) -> None:
        self._rows.put(rows, written_ms)
        for row in rows if self._skimmed else ():
            if skimmed := self._skimmed.get(_who(row)):
                skimmed.written_ms = max(skimmed.written_ms, written_ms)
                if row["table"] == "minutes":
                    skimmed.stored.add(row["time"])

    def _put_earlier(self, rows: list[Row]) -> None:
        minutes: defaultdict[Who, list[Row]] = defaultdict(list)
        for row in rows:
            skimmed = self._skimmed.get(who := _who(row))
            if not skimmed or row["table"] != "minutes" or row["time"] in skimmed.stored:
                continue
            # One that a clock dated ahead would now pass for the newest.
            if who[0] != LIVE or parse_ms(row["time"]) <= self._newest_ms:
                minutes[who].append(row)
        with self._rows.transaction():
            for who, own in minutes.items():
                self._rows.put(own, self._skimmed[who].written_ms)
        for who, own in minutes.items():
            self._rows.compress(*who, parse_ms(own[-1]["time"]) - HORIZON_MS)


def _who(row: Row) -> Who:
    return row.get("run", ""), row.get("patient", "")
