"""The embedded host's file: its journal, its checkpoint and its result rows."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TypeVar

from oxywatch.errors import InputError, NewerFormatError
from oxywatch.monitor import journal
from oxywatch.monitor.columns import Row
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.events import LIVE, Who
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.published import Published
from oxywatch.monitor.times import parse_ms
from oxywatch.streams.embedded import old_journal, space
from oxywatch.streams.rows import RowStore

FILE_NAME = "oxywatch.sqlite"
FORMAT = 2

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
PRAGMA journal_size_limit = 67108864;
CREATE TABLE IF NOT EXISTS journal (
    number INTEGER PRIMARY KEY AUTOINCREMENT, written_ms INTEGER NOT NULL, entry BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS checkpoint (
    position INTEGER PRIMARY KEY, through INTEGER NOT NULL, piece BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS erasures (
    number INTEGER PRIMARY KEY, subject BLOB NOT NULL, through INTEGER
);
CREATE TABLE IF NOT EXISTS gaps (end_ms INTEGER PRIMARY KEY, length_ms INTEGER NOT NULL);
"""
ADDED_IN_FORMAT_2 = f"BEGIN; {old_journal.SCHEMA} {space.SCHEMA} COMMIT;"
_PAGE = 1_000

T = TypeVar("T")


class FolderInUseError(InputError):
    """A running host holds the folder."""


class Database:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = folder / FILE_NAME
        self.folder = folder
        with ExitStack() as opened:
            try:
                opened.callback(claim(folder).close)
                path.touch(mode=0o600)
                refuse_newer(path)
                # First, so that no older release opens what the upgrade has begun to change.
                with closing(sqlite3.connect(path)) as db:
                    db.execute(f"PRAGMA user_version = {FORMAT}")
                self.rows = opened.enter_context(closing(RowStore(str(path))))
                with self.rows.transaction() as db:
                    db.executescript(_SCHEMA + ADDED_IN_FORMAT_2.format(place="main"))
            except sqlite3.Error as error:
                raise InputError(f"cannot use {path}: {error}") from None
            self.close = opened.pop_all().close

    def append(self, entry: Entry, rows: Iterable[Row], now_ms: int) -> None:
        """An entry and the rows that it gave are durable together, or neither is."""
        with self.rows.transaction() as db:
            if entry.set_back_ms is not None:
                db.execute("DELETE FROM gaps WHERE end_ms > ?", (entry.set_back_ms,))
            db.execute("INSERT INTO journal VALUES (NULL,?,?)", (now_ms, journal.encode(entry)))
            self.rows.put(rows, now_ms)

    def write(self, step: Callable[[sqlite3.Connection, int], T], time_ms: int) -> T:
        """No other process can change what the step reads, as `forget` might, before it writes."""
        with self.rows.transaction() as db:
            db.execute("BEGIN IMMEDIATE")
            return step(db, time_ms)

    def erase(self, who: Who) -> None:
        """All that outlives the journal."""
        with self.rows.transaction() as db:
            old_journal.erase_events(db, who)
            self.rows.erase(*who)

    def note_gap(self, start_ms: int, end_ms: int) -> None:
        """The host did not run for this time, or its clock skipped it."""
        with self.rows.transaction() as db:
            db.execute("REPLACE INTO gaps VALUES (?,?)", (end_ms, end_ms - start_ms))

    def time_before_ms(self, now_ms: int, run_ms: int) -> int:
        """The time since which the host has run for this long."""
        with self.rows.transaction() as db:
            gaps = db.execute("SELECT end_ms, length_ms FROM gaps ORDER BY end_ms DESC").fetchall()
        since_ms = now_ms - run_ms
        for end_ms, length_ms in gaps:
            if end_ms > since_ms:
                since_ms -= length_ms
        return since_ms

    def published(self) -> Published:
        published = Published()
        for patient in self.rows.patients(LIVE):
            tables = (("alerts", -1), ("events", -1), ("cases", 1), ("minutes", 1))
            rows = [r for name, last in tables for r in self.rows.read(LIVE, patient, name, last)]
            published.note(sorted(rows, key=lambda row: parse_ms(row.get("time") or row["start"])))
        return published

    def entries(self, after: int = 0) -> Iterator[Entry]:
        """Those that are not packed, as none after the checkpoint is."""
        query = "SELECT number, entry FROM journal WHERE number > ? ORDER BY number LIMIT ?"
        while True:
            with self.rows.transaction() as db:
                page = db.execute(query, (after, _PAGE)).fetchall()
            if not page:
                return
            yield from (journal.decode(entry) for _, entry in page)
            after = page[-1][0]

    def save(self, engine: Engine) -> None:
        """Checkpoints an engine that has seen the whole journal."""
        pieces = list(engine.snapshot())
        with self.rows.transaction() as db:
            (through,) = db.execute("SELECT coalesce(max(number), 0) FROM journal").fetchone()
            db.execute("DELETE FROM checkpoint")
            db.executemany(
                "INSERT INTO checkpoint VALUES (?,?,?)",
                [(position, through, piece) for position, piece in enumerate(pieces)],
            )

    def restore(self, kit: Kit) -> Engine:
        """The engine as of the journal's end. The rows of what it goes over are left out."""
        with self.rows.transaction() as db:
            saved = db.execute("SELECT through, piece FROM checkpoint ORDER BY position").fetchall()
        engine = Engine.restore(kit, (piece for _, piece in saved)) if saved else Engine(kit)
        for entry in self.entries(saved[0][0] if saved else 0):
            engine.advance(entry)
        return engine


def claim(folder: Path) -> sqlite3.Connection:
    """A lock that ends with the process, however it ends. Two hosts would fork one journal."""
    lock = sqlite3.connect(folder / "host.lock", timeout=0, check_same_thread=False)
    try:
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        lock.close()
        message = f"another oxywatch is using {folder}: stop it, or set data_dir"
        raise FolderInUseError(message) from None
    return lock


def refuse_newer(path: Path) -> None:
    with closing(sqlite3.connect(path)) as db:
        (found,) = db.execute("PRAGMA user_version").fetchone()
    if found > FORMAT:
        raise NewerFormatError(
            f"{path} is in format {found}, from a newer oxywatch; this one reads up to {FORMAT}"
        )
