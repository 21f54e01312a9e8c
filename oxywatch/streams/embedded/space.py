"""How fast the embedded store grows, and how long its disk will last."""

import math
import shutil
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from oxywatch.monitor.times import DAY_MS, HOUR_MS

SCHEMA = "CREATE TABLE IF NOT EXISTS {place}.sizes (hour INTEGER PRIMARY KEY, bytes INTEGER);"

_HOURS_KEPT = 7 * 24
_LEAST_HOURS = 6
"""Over less than this, one replay or backlog would pass for the rate of growth."""


@dataclass(frozen=True, slots=True)
class Space:
    used_bytes: int
    bytes_a_day: float | None
    """Over the last week. None until the store has been watched for long enough."""
    free_bytes: int
    """On the disk, and unused within the file."""

    @property
    def days_left(self) -> float:
        return self.free_bytes / self.bytes_a_day if self.bytes_a_day else math.inf


def note_size(db: sqlite3.Connection, now_ms: int) -> None:
    hour = now_ms // HOUR_MS
    db.execute("DELETE FROM sizes WHERE hour NOT BETWEEN ? AND ?", (hour - _HOURS_KEPT, hour))
    db.execute("INSERT OR IGNORE INTO sizes VALUES (?,?)", (hour, _bytes(db)[0]))


def measure(db: sqlite3.Connection, folder: Path) -> Space:
    used, unused = _bytes(db)
    sizes = db.execute("SELECT hour, bytes FROM sizes ORDER BY hour").fetchall()
    bytes_a_day = None
    if sizes and (hours := sizes[-1][0] - sizes[0][0]) >= _LEAST_HOURS:
        bytes_a_day = max(sizes[-1][1] - sizes[0][1], 0) * DAY_MS / (hours * HOUR_MS)
    return Space(used, bytes_a_day, shutil.disk_usage(folder).free + unused)


def _bytes(db: sqlite3.Connection) -> tuple[int, int]:
    """The file's pages that are in use, and those that are not."""
    pages, unused, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - unused) * size, unused * size
