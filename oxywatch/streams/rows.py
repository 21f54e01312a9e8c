"""The last revision of every result row, in SQLite, for screens to read and others to follow.

`patients` lists the recent stays, which are all that a running server looks through. An older one
is shelved: it leaves that list and its minutes are packed, but it is read like any other.
"""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from oxywatch.monitor.audit import CLOCK_SET_BACK
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import LIVE, Who
from oxywatch.monitor.statements import says
from oxywatch.monitor.tables import TABLES
from oxywatch.monitor.times import parse_ms
from oxywatch.streams import packed_minutes, stay_index
from oxywatch.streams.past import KeptStay

_SCHEMA = """
CREATE TABLE IF NOT EXISTS results (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT NOT NULL, patient TEXT NOT NULL, name TEXT NOT NULL,
    time_ms INTEGER NOT NULL, tag, body BLOB NOT NULL,
    UNIQUE (run, patient, name, time_ms, tag)
);
CREATE TABLE IF NOT EXISTS patients (
    run TEXT NOT NULL, patient TEXT NOT NULL,
    sequence INTEGER NOT NULL, written_ms INTEGER NOT NULL,
    PRIMARY KEY (run, patient)
) WITHOUT ROWID;
"""
_SET_BACKS = """
CREATE TABLE IF NOT EXISTS {place}.set_backs (
    run TEXT NOT NULL, patient TEXT NOT NULL, sequence INTEGER NOT NULL, time_ms INTEGER NOT NULL,
    PRIMARY KEY (run, patient, sequence)
) WITHOUT ROWID;
"""
_NOT_MISDATED = """
AND NOT EXISTS (
    SELECT 1 FROM set_backs AS s WHERE s.run = results.run AND s.patient = results.patient
    AND s.sequence > results.sequence AND s.time_ms < results.time_ms
)"""
_ENDS = """
SELECT min(time_ms) FROM results WHERE run = ?1 AND patient = ?2 AND name = ?3 UNION ALL
SELECT max(time_ms) FROM results WHERE run = ?1 AND patient = ?2 AND name = ?3
"""
_OWN = "run = ?1 AND patient = ?2"
_REJECTIONS_IN_A_STEP = 1_000
_decode = msgspec.json.Decoder(Row).decode


class RowStore:
    def __init__(self, database: str, *, visitor: bool = False) -> None:
        """An empty name gives a private database, which is gone once it is closed.

        A visitor leaves a store in format 1 as it is, since an older server may be using it.
        """
        self._lock = threading.RLock()
        self._db = sqlite3.connect(database, check_same_thread=False)
        self._db.executescript(_SCHEMA)
        if not self._select("SELECT 1 FROM sqlite_master WHERE name = 'stays'"):
            self._index_stays("temp" if visitor else "main")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Commits on leaving, or rolls back. No reader sees it half done."""
        with self._lock, self._db:
            yield self._db

    def put(self, rows: Iterable[Row], now_ms: int) -> None:
        """Call it inside `transaction`. A row replaces the one with its tags and time."""
        changed: dict[Who, int] = {}
        dated: defaultdict[Who, list[tuple[str, int]]] = defaultdict(list)
        for row in rows:
            table = TABLES[row["table"]]
            run, patient, *tags = (row.get(tag, "") for tag in table.tags)
            # No rejection replaces another, as SQLite takes no two NULLs to be the same.
            key = (parse_ms(row[table.time]), *(tags or [""])) if table.time else (now_ms, None)
            values = (run, patient, table.name, *key, msgspec.json.encode(row))
            cursor = self._db.execute("REPLACE INTO results VALUES (NULL,?,?,?,?,?,?)", values)
            # A device that sends a bad value each second must not make every screen reload.
            sequence = (cursor.lastrowid or 0) if table.time else 0
            changed[run, patient] = max(sequence, changed.get((run, patient), 0))
            if table.time:
                dated[run, patient].append((table.name, key[0]))
            if says(row, CLOCK_SET_BACK):
                self._set_back(run, patient, sequence, key[0])
        for who, times in dated.items():
            self._index(who, times)
        self._db.executemany(
            "INSERT INTO patients VALUES (?,?,?,?) ON CONFLICT (run, patient) DO UPDATE "
            "SET sequence = max(sequence, excluded.sequence), written_ms = excluded.written_ms",
            [(*who, sequence, now_ms) for who, sequence in changed.items()],
        )

    def erase(self, run: str, patient: str) -> None:
        with self.transaction() as db:
            for table in ("results", "packed_minutes", "patients", "stays", "set_backs"):
                db.execute(f"DELETE FROM {table} WHERE {_OWN}", (run, patient))

    def expire(self, before_ms: int) -> list[tuple[str, str]]:
        """Erases older rejections, and gives the patients erased for having no newer row."""
        idle = self.idle(before_ms)
        for run, patient in idle:
            self.erase(run, patient)
        while shelved := self.longest_shelved(before_ms):
            self.erase(*shelved)
        while self.expire_rejections(before_ms):
            pass
        return idle

    def expire_rejections(self, before_ms: int) -> bool:
        """Erases some of the older ones, and says whether there were any."""
        with self.transaction() as db:
            erased = db.execute(
                "DELETE FROM results WHERE sequence IN (SELECT sequence FROM results "
                "WHERE (run, patient) IN (SELECT run, patient FROM patients) "
                "AND name = 'rejected' AND time_ms < ? LIMIT ?)",
                (before_ms, _REJECTIONS_IN_A_STEP),
            )
            return erased.rowcount > 0

    def idle(self, since_ms: int) -> list[Who]:
        """The recent patients who have had no row since this time."""
        return self._select("SELECT run, patient FROM patients WHERE written_ms < ?", since_ms)

    def shelve(self, run: str, patient: str, idle_since_ms: int) -> bool:
        """Takes one short step towards shelving an idle stay, and says whether more are needed."""
        with self.transaction():
            written = self._select(f"SELECT written_ms FROM patients WHERE {_OWN}", run, patient)
            if not written or written[0][0] >= idle_since_ms:
                return False
            if self._pack_minutes(run, patient):
                return True
            # Rejections expire, and are looked for only among the recent patients.
            if not self.read(run, patient, "rejected", 1):
                self._take_off_the_list((run, patient))
            return False

    def shelve_trail(self, run: str, patient: str) -> None:
        """Shelves a stay's `events` alone, where its other rows are kept elsewhere."""
        with self.transaction() as db:
            db.execute(f"DELETE FROM results WHERE {_OWN} AND name != 'events'", (run, patient))
            db.execute(f"DELETE FROM packed_minutes WHERE {_OWN}", (run, patient))
            self._take_off_the_list((run, patient))

    def compress(self, run: str, patient: str, before_ms: int) -> bool:
        """Packs one block of a stay that goes on, if its earlier minutes fill one."""
        query = (
            "SELECT 1 FROM results WHERE run = ? AND patient = ? AND name = 'minutes' "
            f"AND time_ms < ? {_NOT_MISDATED} LIMIT 1 OFFSET {packed_minutes.ROWS_IN_A_BLOCK}"
        )
        with self.transaction():
            return bool(self._select(query, run, patient, before_ms)) and self._pack_minutes(
                run, patient
            )

    def longest_shelved(self, idle_since_ms: int) -> Who | None:
        """A shelved stay that has had no row since this time."""
        found: list[Who] = self._select(
            "SELECT run, patient FROM stays WHERE shelved_since_ms < ? "
            "AND (run, patient) NOT IN (SELECT run, patient FROM patients) LIMIT 1",
            idle_since_ms,
        )
        return found[0] if found else None

    def runs(self) -> list[str]:
        """The most recently written first."""
        query = "SELECT run FROM patients WHERE run != '' GROUP BY run ORDER BY max(sequence) DESC"
        # Two ranges, so that the years of live stays between them are not read.
        shelved = "SELECT run FROM stays WHERE run < ?1 UNION SELECT run FROM stays WHERE run > ?1"
        found = [*self._select(query), *self._select(shelved, LIVE)]
        return list(dict.fromkeys(run for (run,) in found))

    def patients(self, run: str) -> dict[str, int]:
        """The recent ones of the live run, or all of any other.

        Each has a number that rises whenever any of their rows but a rejection changes.
        """
        query = "SELECT patient, 0 FROM stays WHERE run = ?"
        shelved = [] if run == LIVE else self._select(query, run)
        recent = self._select("SELECT patient, sequence FROM patients WHERE run = ?", run)
        return dict(shelved + recent)

    def everyone(self) -> list[Who]:
        """Of every run, however long ago."""
        query = "SELECT run, patient FROM patients UNION SELECT run, patient FROM stays"
        return self._select(query)

    def named(self, run: str, start: str) -> list[str]:
        """The stays of any age whose names start so."""
        query = (
            "SELECT patient FROM stays WHERE run = ? AND patient BETWEEN ?2 AND ?2 || char(1114111)"
        )
        return [patient for (patient,) in self._select(query, run, start)]

    def stays(self) -> list[KeptStay]:
        with self._lock:
            return stay_index.listed(self._db)

    def read(self, run: str, patient: str, table: str, last: int = -1) -> list[Row]:
        """In order of time: all of them, or only the `last` so many.

        Those that a clock dated ahead, before it was set back, are never among the last.
        """
        current = _NOT_MISDATED if last >= 0 and table != "alerts" else ""
        query = (
            "SELECT body FROM results WHERE run = ? AND patient = ? AND name = ? "
            f"{current} ORDER BY time_ms DESC, tag DESC LIMIT ?"
        )
        found = self._select(query, run, patient, table, last)
        # The blocks come second, so that rows which are packed meanwhile are not missed.
        packed = table == "minutes" and len(found) != last
        blocks = self._blocks(run, patient, current, last) if packed else []
        rows = [_decode(body) for (body,) in reversed(found)]
        if not blocks:
            return rows
        older = [row for block in blocks for row in packed_minutes.unpack(block)]
        by_time = {row["time"]: row for row in (*older, *rows)}
        return [by_time[time] for time in sorted(by_time)[-last if last > 0 else 0 :]]

    def count_rejections(self, since_ms: int) -> int:
        query = (
            "SELECT count(*) FROM results WHERE (run, patient) IN "
            "(SELECT run, patient FROM patients) AND name = 'rejected' AND time_ms >= ?"
        )
        return int(self._select(query, since_ms)[0][0])

    def after(self, cursor: int, limit: int = 1_000) -> list[tuple[int, Row]]:
        """Rows written or revised since `cursor`, each with the cursor that passes it."""
        query = "SELECT sequence, body FROM results WHERE sequence > ? ORDER BY sequence LIMIT ?"
        return [(number, _decode(body)) for number, body in self._select(query, cursor, limit)]

    def _take_off_the_list(self, who: Who) -> None:
        written = f"SELECT written_ms FROM patients WHERE {_OWN}"
        self._db.execute(f"UPDATE stays SET shelved_since_ms = ({written}) WHERE {_OWN}", who)
        self._db.execute(f"DELETE FROM patients WHERE {_OWN}", who)

    def _blocks(self, run: str, patient: str, current: str, last: int) -> list[bytes]:
        """Enough to hold the last minutes, in the order in which they were written."""
        query = (
            "SELECT sequence, body FROM packed_minutes AS results WHERE run = ? AND patient = ? "
            f"{current} ORDER BY time_ms DESC LIMIT ?"
        )
        limit = last // packed_minutes.ROWS_IN_A_BLOCK + 2 if last >= 0 else -1
        return [body for _, body in sorted(self._select(query, run, patient, limit))]

    def _pack_minutes(self, run: str, patient: str) -> bool:
        found = self._select(
            "SELECT time_ms, sequence, body FROM results WHERE run = ? AND patient = ? "
            f"AND name = 'minutes' {_NOT_MISDATED} ORDER BY time_ms LIMIT ?",
            *(run, patient, packed_minutes.ROWS_IN_A_BLOCK),
        )
        if found:
            times_ms, sequences, bodies = zip(*found, strict=True)
            block = packed_minutes.pack(list(map(_decode, bodies)))
            values = (run, patient, times_ms[-1], max(sequences), block)
            self._db.execute("INSERT INTO packed_minutes VALUES (?,?,?,?,?)", values)
            self._db.executemany("DELETE FROM results WHERE sequence = ?", zip(sequences))
        return bool(found)

    def _index_stays(self, place: str) -> None:
        """Adds what format 1 lacked, in one transaction, so that an interruption undoes it all."""
        with self.transaction() as db:
            schema = _SET_BACKS + stay_index.SCHEMA + packed_minutes.SCHEMA
            db.executescript("BEGIN;" + schema.format(place=place))
            for who in self._select("SELECT run, patient FROM patients"):
                ends = (
                    (name, time_ms)
                    for name in TABLES.keys() - {"rejected"}
                    for (time_ms,) in self._select(_ENDS, *who, name)
                )
                if times := [(name, time_ms) for name, time_ms in ends if time_ms is not None]:
                    self._index(who, times)

    def _index(self, who: Who, times: list[tuple[str, int]]) -> None:
        stay_index.widen(self._db, who, times)
        if any(table == "cases" for table, _ in times):
            stay_index.name_beds(self._db, who, self.read(*who, "cases"))

    def _set_back(self, run: str, patient: str, sequence: int, time_ms: int) -> None:
        """The monitor issues later entries again, at their right times."""
        self._db.execute(
            "INSERT INTO set_backs VALUES (?,?,?,?)", (run, patient, sequence, time_ms)
        )
        self._db.execute(
            "DELETE FROM results WHERE run = ? AND patient = ? AND name IN ('cases', 'events') "
            "AND time_ms > ?",
            (run, patient, time_ms + 1),
        )
        stay_index.end_by(self._db, (run, patient), time_ms)

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()
