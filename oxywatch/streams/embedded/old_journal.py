"""The journal from before the checkpoint, which only `export` and `forget` read.

Its entries are compressed in blocks, and expire a block at a time. Whatever in them is not a sample
is also kept by patient, for as long as their results are.

Each function that writes does one short step. Its caller holds the transaction.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from itertools import takewhile

import msgspec

from oxywatch.errors import InputError, NewerFormatError
from oxywatch.monitor import journal
from oxywatch.monitor.events import Event, Frame, Who
from oxywatch.monitor.times import DAY_MS

SCHEMA = """
CREATE TABLE IF NOT EXISTS {place}.journal_blocks (
    number INTEGER PRIMARY KEY, first_ms INTEGER NOT NULL, last_ms INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS {place}.kept_events (
    run TEXT NOT NULL, patient TEXT NOT NULL, number INTEGER NOT NULL, written_ms INTEGER NOT NULL,
    frame BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS {place}.kept_events_by_patient ON kept_events (run, patient, number);
"""
"""A block has the number of its first entry."""

_MOST_ENTRIES, _MOST_BYTES = 1_000, 256 << 10
_EXPIRED = {"what": "note", "by": "oxywatch", "text": "The samples of this day have expired"}

Block = list[tuple[int, bytes]]
"""Stored entries, each with its number."""


def packed(block: Block) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(block))


def unpacked(body: bytes) -> Block:
    return msgspec.msgpack.decode(zlib.decompress(body), type=Block)


def pack_oldest(db: sqlite3.Connection, keep_from_ms: int) -> bool:
    """Packs entries that have expired, or else a full block. Says whether there were any."""
    page, size = [], 0
    # The entry at the checkpoint stays, so that the journal's end is always known.
    oldest = db.execute(
        "SELECT number, written_ms, entry FROM journal "
        "WHERE number < (SELECT max(through) FROM checkpoint) ORDER BY number"
    )
    for row in oldest:
        page.append(row)
        if (size := size + len(row[2])) >= _MOST_BYTES or len(page) == _MOST_ENTRIES:
            break
    oldest.close()
    is_full = size >= _MOST_BYTES or len(page) == _MOST_ENTRIES
    page = list(takewhile(lambda row: row[1] < keep_from_ms, page)) or (page if is_full else [])
    if not page:
        return False
    numbers, written_ms, entries = zip(*page, strict=True)
    _keep_events(db, page)
    body = packed(list(zip(numbers, entries, strict=True)))
    db.execute(
        "INSERT INTO journal_blocks VALUES (?,?,?,?)",
        (numbers[0], written_ms[0], max(written_ms), body),
    )
    db.execute("DELETE FROM journal WHERE number <= ?", (numbers[-1],))
    return True


def expire_oldest(db: sqlite3.Connection, keep_from_ms: int) -> bool:
    """Only the first block may go, so that a wrong clock leaves no hole. Says whether it did."""
    query = (
        "DELETE FROM journal_blocks "
        "WHERE number = (SELECT min(number) FROM journal_blocks) AND last_ms < ?"
    )
    return db.execute(query, (keep_from_ms,)).rowcount > 0


def erase_events(db: sqlite3.Connection, who: Who) -> None:
    db.execute("DELETE FROM kept_events WHERE run = ? AND patient = ?", who)


def entries(db: sqlite3.Connection) -> Iterator[bytes]:
    """The whole journal, packed or not."""
    for (body,) in db.execute("SELECT body FROM journal_blocks ORDER BY number"):
        yield from (entry for _, entry in unpacked(body))
    yield from (entry for (entry,) in db.execute("SELECT entry FROM journal ORDER BY number"))


def start(db: sqlite3.Connection) -> tuple[int, int]:
    """The number of the oldest entry that has not expired, and when it was written."""
    query = "SELECT number, {} FROM {} ORDER BY number LIMIT 1"
    first: tuple[int, int] | None = (
        db.execute(query.format("first_ms", "journal_blocks")).fetchone()
        or db.execute(query.format("written_ms", "journal")).fetchone()
    )
    return first or (1, 0)


def patients(db: sqlite3.Connection) -> list[Who]:
    return db.execute("SELECT DISTINCT run, patient FROM kept_events").fetchall()


def outliving(db: sqlite3.Connection, who: Who) -> Iterator[Frame]:
    """What is kept of the patient from entries that have expired."""
    query = (
        "SELECT frame FROM kept_events WHERE run = ? AND patient = ? AND number < ? ORDER BY number"
    )
    for (frame,) in db.execute(query, (*who, start(db)[0])):
        yield journal.decode_as(Frame, frame)


def _keep_events(db: sqlite3.Connection, page: list[tuple[int, int, bytes]]) -> None:
    """Each day of samples leaves a note, or an export would pass for that of a silent stay."""
    noted_ms: dict[Who, int] = {}
    for number, written_ms, entry in page:
        for frame in _frames(entry):
            if frame.who not in noted_ms:
                noted_ms[frame.who] = _last_noted_ms(db, frame.who)
            events = frame.events
            if len(frame.samples) and written_ms - noted_ms[frame.who] >= DAY_MS:
                noted_ms[frame.who], time_ms = written_ms, frame.samples.earliest_ms()[0]
                events = [*events, Event("mark", time_ms, time_ms, _EXPIRED)]
            if events:
                kept = Frame(run=frame.run, patient=frame.patient, events=events, take=frame.take)
                values = (*frame.who, number, written_ms, journal.encode(kept))
                db.execute("INSERT INTO kept_events VALUES (?,?,?,?,?)", values)


def _frames(entry: bytes) -> list[Frame]:
    """A damaged entry must not keep all that follow it from expiring."""
    try:
        return journal.decode(entry).frames
    except NewerFormatError:
        raise
    except InputError:
        return []


def _last_noted_ms(db: sqlite3.Connection, who: Who) -> int:
    query = (
        "SELECT written_ms FROM kept_events WHERE run = ? AND patient = ? AND instr(frame, ?) "
        "ORDER BY number DESC LIMIT 1"
    )
    return int((db.execute(query, (*who, _EXPIRED["text"].encode())).fetchone() or [0])[0])
