"""Finds a record's stays of long ago, so that a child who returns does not reopen one."""

import threading
from contextlib import suppress
from itertools import count

from oxywatch.errors import InputError
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import LIVE
from oxywatch.streams.host import Host

_PATIENCE_S = 2.0


class EarlierStays:
    """Over Kafka they are only in InfluxDB, and alerts must not wait for that."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._asking: threading.Thread | None = None

    def trails(self, record: str) -> dict[str, list[Row]]:
        """The `events` of each."""
        rows = self._host.rows
        trails = {stay: rows.read(LIVE, stay, "events") for stay in rows.named(LIVE, record)}
        if not (self._asking and self._asking.is_alive()):
            self._asking = threading.Thread(target=self._add, args=(record, trails), daemon=True)
            self._asking.start()
            self._asking.join(_PATIENCE_S)
        return dict(trails)

    def _add(self, record: str, trails: dict[str, list[Row]]) -> None:
        with suppress(InputError):
            for number in count(1):
                stay = f"{record}-{number}" if number > 1 else record
                if stay not in trails:
                    if not (trail := self._host.past.read(LIVE, stay, "events")):
                        return
                    trails[stay] = trail
