"""Opens the embedded store from another process, whether or not its host is running."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from oxywatch.errors import InputError
from oxywatch.monitor import journal
from oxywatch.monitor.journal import Entry
from oxywatch.streams.embedded.database import FILE_NAME, refuse_newer
from oxywatch.streams.rows import RowStore

_BUSY_S = 30


@contextmanager
def visiting(folder: Path) -> Iterator[sqlite3.Connection]:
    """Each statement is a transaction of its own, and a query sees the store at one instant."""
    path = folder / FILE_NAME
    if not path.is_file():
        raise InputError(f"there is no embedded store in {folder}: check data_dir, or set kafka")
    try:
        refuse_newer(path)
        with closing(sqlite3.connect(path, timeout=_BUSY_S, isolation_level=None)) as db:
            yield db
    except sqlite3.Error as error:
        raise InputError(f"cannot use {path}: {error}") from None


@contextmanager
def stored_rows(folder: Path) -> Iterator[RowStore]:
    """For reading only."""
    with visiting(folder), closing(RowStore(str(folder / FILE_NAME), visitor=True)) as rows:
        yield rows


def stored_entries(db: sqlite3.Connection) -> Iterator[Entry]:
    for (entry,) in db.execute("SELECT entry FROM journal ORDER BY number"):
        yield journal.decode(entry)


def expired_before_ms(db: sqlite3.Connection) -> int | None:
    """When the oldest entry was written, if retention has removed any before it."""
    first = db.execute("SELECT number, written_ms FROM journal ORDER BY number LIMIT 1").fetchone()
    return first[1] if first and first[0] > 1 else None
