"""Erases a patient or a run from the embedded store.

Whoever holds the state drops it, on seeing a request in the `erasures` table. The slow part,
rewriting the journal, is left to the process that asked, so that it holds up no alert.
"""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from oxywatch.errors import InputError
from oxywatch.monitor import journal
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.journal import Entry, Selection
from oxywatch.monitor.kit import Kit
from oxywatch.streams.embedded import old_journal
from oxywatch.streams.embedded.database import FILE_NAME, Database, FolderInUseError
from oxywatch.streams.embedded.visit import stored_rows, visiting
from oxywatch.streams.host import wall_ms
from oxywatch.streams.subject import Subject

_PAGE = 200
_PATIENCE_S = 30
_QUICK_VACUUM_BYTES = 100 << 20
"""A running host waits while the file is rewritten, and gives up after five seconds."""


def stored_patients(folder: Path, subject: Subject) -> set[tuple[str, str]]:
    with stored_rows(folder) as rows:
        found = set(rows.everyone())
    with visiting(folder) as db:
        found.update(old_journal.patients(db))
        # Whoever is in a packed entry has had something kept.
        query = "SELECT entry FROM journal WHERE instr(entry, ?)"
        for (entry,) in db.execute(query, (_name(subject),)):
            found |= {(frame.run, frame.patient) for frame in journal.decode(entry).frames}
    return {who for who in found if subject.covers(*who)}


def unfinished(folder: Path) -> bool:
    with visiting(folder) as db:
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        return "erasures" in tables and bool(db.execute("SELECT 1 FROM erasures").fetchall())


def erase(folder: Path, subject: Subject, kit: Kit) -> bool:
    """Says whether the file was also rewritten, which leaves no fragment in its unused space."""
    request = "INSERT INTO erasures (subject) VALUES (?)", (journal.encode_request(subject),)
    try:
        database = Database(folder)
    except FolderInUseError:
        with visiting(folder) as db:
            db.execute(*request)
            _wait_for_host(db)
            return _scrub(db, vacuum=(folder / FILE_NAME).stat().st_size < _QUICK_VACUUM_BYTES)
    with closing(database), visiting(folder) as db:
        db.execute(*request)
        drop_requested(database, database.restore(kit), wall_ms())
        return _scrub(db, vacuum=True)


def drop_requested(database: Database, engine: Engine, now_ms: int) -> list[tuple[str, str]]:
    """Gives the patients whose state and rows have gone. If it is cut short, call it again."""
    with database.rows.transaction() as db:
        requests = db.execute(
            "SELECT number, subject FROM erasures WHERE through IS NULL"
        ).fetchall()
    dropped = []
    for number, encoded in requests:
        subject = journal.decode_as(Subject, encoded)
        known = {*database.rows.everyone(), *engine.lanes}
        covered = [who for who in known if subject.covers(*who)]
        for run in {run for run, _ in covered}:
            entry = Entry(forget=Selection(run, subject.patient))
            database.append(entry, (), now_ms)
            engine.advance(entry)
        database.save(engine)
        for who in covered:
            database.rows.erase(*who)
        with database.rows.transaction() as db:
            db.execute(
                "UPDATE erasures SET through = (SELECT max(through) FROM checkpoint) "
                "WHERE number = ?",
                (number,),
            )
        dropped += covered
    return dropped


def _wait_for_host(db: sqlite3.Connection) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while db.execute("SELECT 1 FROM erasures WHERE through IS NULL").fetchall():
        if time.monotonic() > deadline:
            raise InputError("the running oxywatch did not answer: stop it, and run this again")
        time.sleep(0.1)


def _scrub(db: sqlite3.Connection, *, vacuum: bool) -> bool:
    """Finishes any erasure that was interrupted, too."""
    db.execute("PRAGMA secure_delete = ON")
    query = "SELECT number, subject, through FROM erasures WHERE through IS NOT NULL"
    for number, subject, through in db.execute(query).fetchall():
        # In the order in which a running host moves entries, so that none slips past.
        for clear in (_rewrite_journal, _rewrite_blocks, _erase_kept_events):
            clear(db, journal.decode_as(Subject, subject), through)
        db.execute("DELETE FROM erasures WHERE number = ?", (number,))
    if vacuum:
        db.execute("VACUUM")
    # The write-ahead log still holds the old pages. A checkpoint that waited for a reader would
    # hold up the host's writes meanwhile.
    db.execute("PRAGMA busy_timeout = 0")
    deadline = time.monotonic() + _PATIENCE_S
    while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise InputError(
                "erased, but a reader such as a backup keeps old pages in the write-ahead log. "
                "They go when the server is next stopped"
            )
        time.sleep(0.05)
    return vacuum


def _rewrite_journal(db: sqlite3.Connection, subject: Subject, through: int) -> None:
    query = (
        "SELECT number, entry FROM journal WHERE number > ? AND number <= ? AND instr(entry, ?) "
        "ORDER BY number LIMIT ?"
    )
    after = 0
    while page := db.execute(query, (after, through, _name(subject), _PAGE)).fetchall():
        rewritten = [(_without(journal.decode(entry), subject), number) for number, entry in page]
        with db:
            db.execute("BEGIN IMMEDIATE")
            db.executemany("UPDATE journal SET entry = ? WHERE number = ?", rewritten)
        after = page[-1][0]


def _rewrite_blocks(db: sqlite3.Connection, subject: Subject, through: int) -> None:
    query = (
        "SELECT number, body FROM journal_blocks WHERE number > ? AND number <= ? "
        "ORDER BY number LIMIT 1"
    )
    after, name = 0, _name(subject)
    while found := db.execute(query, (after, through)).fetchall():
        [(after, body)] = found
        block = old_journal.unpacked(body)
        rewritten = [
            (
                n,
                _without(journal.decode(entry), subject)
                if n <= through and name in entry
                else entry,
            )
            for n, entry in block
        ]
        if rewritten != block:
            body = old_journal.packed(rewritten)
            db.execute("UPDATE journal_blocks SET body = ? WHERE number = ?", (body, after))


def _erase_kept_events(db: sqlite3.Connection, subject: Subject, through: int) -> None:
    for who in old_journal.patients(db):
        if subject.covers(*who):
            query = "DELETE FROM kept_events WHERE run = ? AND patient = ? AND number <= ?"
            db.execute(query, (*who, through))


def _without(entry: Entry, subject: Subject) -> bytes:
    frames = [frame for frame in entry.frames if not subject.covers(frame.run, frame.patient)]
    forget = entry.forget
    if forget and subject.covers(forget.run, forget.patient or ""):
        forget = None
    return journal.encode(replace(entry, frames=frames, forget=forget))


def _name(subject: Subject) -> bytes:
    """Every entry that concerns the subject holds these bytes, so others need no decoding."""
    return (subject.patient or subject.run).encode()
