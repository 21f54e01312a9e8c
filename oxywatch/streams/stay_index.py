"""The list of every stored stay, by which a past one is found without reading any of its rows."""

import sqlite3

import msgspec

from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import Who
from oxywatch.streams.past import SPANNING, KeptStay

SCHEMA = """
CREATE TABLE {place}.stays (
    run TEXT NOT NULL, patient TEXT NOT NULL, first_ms INTEGER, measured_ms INTEGER,
    beds BLOB NOT NULL DEFAULT '[]', shelved_since_ms INTEGER,
    PRIMARY KEY (run, patient)
) WITHOUT ROWID;
CREATE INDEX {place}.stays_by_age ON stays (shelved_since_ms);
"""
# In SQLite the least or greatest of two is NULL if either is.
_WIDEN = """
INSERT INTO stays (run, patient, first_ms, measured_ms) VALUES (?1,?2,?3,?4)
ON CONFLICT (run, patient) DO UPDATE SET
    first_ms = coalesce(min(first_ms, ?3), first_ms, ?3),
    measured_ms = coalesce(max(measured_ms, ?4), measured_ms, ?4)
"""


def widen(db: sqlite3.Connection, who: Who, rows: list[tuple[str, int]]) -> None:
    """Takes the table and the time of each new row."""
    first_ms = min((ms for table, ms in rows if table in SPANNING), default=None)
    measured_ms = max((ms for table, ms in rows if table in ("minutes", "gases")), default=None)
    db.execute(_WIDEN, (*who, first_ms, measured_ms))


def end_by(db: sqlite3.Connection, who: Who, time_ms: int) -> None:
    db.execute(
        "UPDATE stays SET first_ms = min(first_ms, ?3), measured_ms = min(measured_ms, ?3) "
        "WHERE run = ?1 AND patient = ?2",
        (*who, time_ms),
    )


def name_beds(db: sqlite3.Connection, who: Who, cases: list[Row]) -> None:
    beds = list(dict.fromkeys(case["bed"] for case in cases if "bed" in case))
    query = "UPDATE stays SET beds = ? WHERE run = ? AND patient = ?"
    db.execute(query, (msgspec.json.encode(beds), *who))


def listed(db: sqlite3.Connection) -> list[KeptStay]:
    query = "SELECT run, patient, first_ms, measured_ms, beds FROM stays WHERE first_ms IS NOT NULL"
    return [
        KeptStay.of(run, patient, first_ms, measured_ms, msgspec.json.decode(beds))
        for run, patient, first_ms, measured_ms, beds in db.execute(query)
    ]
