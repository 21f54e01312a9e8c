"""Opens the embedded store from another process, whether or not its host is running."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from oxywatch.errors import InputError
from oxywatch.streams.embedded.database import ADDED_IN_FORMAT_2, FILE_NAME, refuse_newer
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
            if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'sizes'").fetchall():
                # Only a host upgrades the store. Until then, empty tables stand in.
                db.executescript(ADDED_IN_FORMAT_2.format(place="temp"))
            yield db
    except (sqlite3.Error, zlib.error) as error:
        raise InputError(f"cannot use {path}: {error}") from None


@contextmanager
def stored_rows(folder: Path) -> Iterator[RowStore]:
    """For reading only."""
    with visiting(folder), closing(RowStore(str(folder / FILE_NAME), visitor=True)) as rows:
        yield rows
