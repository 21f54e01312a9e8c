"""Recordings, scored once into an embedded store, for each page to play at its own pace."""

from collections.abc import Callable
from datetime import UTC, datetime, time

from oxywatch.dashboards.bedside.replays import SPEED, Replay
from oxywatch.errors import InputError
from oxywatch.formats.files.clocks import NOMINAL_DAY, is_undated
from oxywatch.formats.files.records import Record
from oxywatch.monitor.times import to_ms
from oxywatch.replay.player import restaged
from oxywatch.replay.recording import Recording
from oxywatch.streams.embedded.host import EmbeddedHost
from oxywatch.streams.host import Health, Receipt, Veto, wall_ms

RUN = "recording"


class RecordedHost:
    def __init__(
        self,
        embedded: EmbeddedHost,
        recording: Recording,
        progress: Callable[[str, float], None] = lambda step, fraction_done: None,
    ) -> None:
        self.run, self.rows, self.readings = RUN, embedded.rows, embedded.readings
        self.troubles, self.past, self.close = embedded.troubles, embedded.past, embedded.close
        records = restaged(recording, RUN).records
        self.rejected = len(recording.rejected)
        for done, record in enumerate(records, 1):
            for frame in _on_the_local_clock(record).stretches():
                self.rejected += len(embedded.play([frame]))
            progress("Scoring", done / len(records))
        if not (stays := self.past.stays()):
            raise InputError("there is no case to play")
        self.replay = Replay.of_run(RUN, self.past, stays)
        self._started_ms = wall_ms()

    def start(self) -> None:
        self._started_ms = wall_ms()

    def now_ms(self) -> int:
        """For a program that asks for the ward and names no time. A page keeps its own."""
        played_ms = SPEED * (wall_ms() - self._started_ms)
        return self.replay.next_shown_ms(self.replay.start_ms + played_ms)

    def submit(self, message: bytes, source: str, veto: Veto | None = None) -> Receipt:
        raise InputError("a recording cannot be changed")

    def health(self) -> Health:
        return Health("live")


def _on_the_local_clock(record: Record) -> Record:
    """The page shows this machine's time, in which a time with no date must read as written."""
    if not is_undated(record.first_ms):
        return record
    nominal = datetime.combine(NOMINAL_DAY, time(), UTC)
    # A year on, the date is still plainly made up, and a report no longer holds it to UTC.
    local = nominal.replace(year=nominal.year + 1, tzinfo=None).astimezone()
    return record.shifted(to_ms(local) - to_ms(nominal))
