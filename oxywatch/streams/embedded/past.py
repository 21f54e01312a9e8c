"""The stays in the embedded store. Each call has its own connection, and so holds up no host."""

from pathlib import Path

from oxywatch.monitor.columns import Row
from oxywatch.streams.embedded.visit import stored_rows
from oxywatch.streams.past import KeptStay


class EmbeddedPast:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def stays(self) -> list[KeptStay]:
        with stored_rows(self._folder) as rows:
            return rows.stays()

    def read(self, run: str, patient: str, table: str, last: int = -1) -> list[Row]:
        with stored_rows(self._folder) as rows:
            return rows.read(run, patient, table, last)
