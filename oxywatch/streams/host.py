"""What a server needs of whatever runs the monitor: the embedded host, or workers on Kafka."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import Frame
from oxywatch.monitor.intake import Intake
from oxywatch.settings import Settings
from oxywatch.streams.past import Past
from oxywatch.streams.readings import Readings
from oxywatch.streams.rows import RowStore
from oxywatch.streams.troubles import Trouble, Troubles

MAX_LAG_S = 8.0
"""Scoring that is further behind the wall clock than this is not live."""


@dataclass(frozen=True, slots=True)
class Health:
    state: Literal["live", "starting", "behind", "down"]
    message: str = ""
    """For a clinician to read, where the state is not `live`."""
    lag_s: float | None = None
    """How long ago the last input that has been scored arrived, where that is known."""
    troubles: tuple[Trouble, ...] = ()


@dataclass(frozen=True, slots=True)
class Receipt:
    accepted: int
    """How many events were not refused whole."""
    stored: bool
    """Whether anything at all was fit to keep."""
    rejected: list[Row]
    """What is known by now to be refused. The `rejected` table has the last word."""

    @property
    def reasons(self) -> list[str]:
        """They may quote a patient's values, so they go to the sender and never to a log."""
        return [row["reason"] for row in self.rejected]


Veto = Callable[[list[Frame], Receipt], None]
"""Sees a message as validated, before any of it is stored, and raises to have none stored."""


class HostUnavailableError(Exception):
    """The input may not be durable. Sending it again is safe: a repeat is a duplicate."""


class Host(Protocol):
    """Any thread may call any method. `submit` blocks, so an event loop must hand it to one."""

    run: str
    """The run that the page opens on, and the only one that it can write to."""
    rows: RowStore
    """The last revision of each result row. `RowStore.after` follows them."""
    past: Past
    """Every stay that is kept, which may be far more than `rows` holds."""
    readings: Readings
    troubles: Troubles
    """`health` passes on whatever is reported here."""

    def start(self) -> None: ...

    def close(self) -> None: ...

    def now_ms(self) -> int:
        """The clock of `run`."""

    def submit(self, message: bytes, source: str, veto: Veto | None = None) -> Receipt:
        """Takes JSON text, one event or an array, and returns once it is durable."""

    def health(self) -> Health: ...


def take_in(
    message: bytes, source: str, arrived_ms: int | None, veto: Veto | None, settings: Settings
) -> tuple[list[Frame], Receipt]:
    """The first step of every host's `submit`, and the only time that a server validates."""
    intake = Intake(offsets_ms=settings.clock_offsets_ms)
    intake.add_message(message, source, None, arrived_ms)
    frames = intake.frames()
    # A sample counts as accepted even where its time, or every one of its values, was refused.
    stored = bool(frames) if intake.rejected else intake.accepted > 0
    receipt = Receipt(intake.accepted, stored, intake.rejected)
    if veto:
        veto(frames, receipt)
    return frames, receipt


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


def health_at(lag_s: float) -> Health:
    if lag_s <= MAX_LAG_S:
        return Health("live", lag_s=lag_s)
    return Health("behind", f"Scoring is {lag_s:.0f} s behind, so alerts are late.", lag_s)
