"""The stays in the embedded store. Each call has its own connection, and so holds up no host."""

from collections import defaultdict
from pathlib import Path

import msgspec

from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import Who
from oxywatch.streams.embedded.visit import visiting
from oxywatch.streams.past import SPANNING, KeptStay

_OWN = "FROM results AS r WHERE r.run = p.run AND r.patient = p.patient AND name"
_FIRSTS = ", ".join(f"(SELECT min(time_ms) {_OWN} = '{table}')" for table in SPANNING)
_LASTS = ", ".join(f"(SELECT max(time_ms) {_OWN} = '{table}')" for table in ("minutes", "gases"))
_BEDS = """
SELECT run, patient, json_extract(CAST(body AS TEXT), '$.bed') AS bed FROM results
WHERE (run, patient) IN (SELECT run, patient FROM patients) AND name = 'cases' AND bed IS NOT NULL
ORDER BY time_ms
"""
_ROWS = """
SELECT body FROM results WHERE run = ? AND patient = ? AND name = ?
ORDER BY time_ms DESC, tag DESC LIMIT ?
"""


class EmbeddedPast:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def stays(self) -> list[KeptStay]:
        beds: defaultdict[Who, list[str]] = defaultdict(list)
        with visiting(self._folder) as db:
            spans = db.execute(f"SELECT run, patient, {_LASTS}, {_FIRSTS} FROM patients AS p")
            spanned = [span for span in spans if any(span[2:])]
            for run, patient, bed in db.execute(_BEDS):
                beds[run, patient].append(bed)
        return [
            KeptStay.of(
                run,
                patient,
                min(filter(None, firsts_ms)),
                max(filter(None, (minute_ms, gas_ms)), default=None),
                beds[run, patient],
            )
            for run, patient, minute_ms, gas_ms, *firsts_ms in spanned
        ]

    def read(self, run: str, patient: str, table: str, last: int = -1) -> list[Row]:
        with visiting(self._folder) as db:
            found = db.execute(_ROWS, (run, patient, table, last)).fetchall()
        return [msgspec.json.decode(body) for (body,) in reversed(found)]
