"""All that the monitor remembers of one patient.

A step works on a copy, so that the state from before it is still there if it fails. The copy shares
arrays, and whatever lists and dictionaries hold, with the original: replace those, never change
them in place.
"""

from collections.abc import Callable
from copy import copy
from typing import TypeVar

import msgspec

from oxywatch.monitor.alerts.book import AlertBook
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.events import Who
from oxywatch.monitor.gases import versions
from oxywatch.monitor.gases.book import GasBook
from oxywatch.monitor.gases.draws import CHARTED_MIN
from oxywatch.monitor.ledger import Ledger
from oxywatch.monitor.rows import EventRow
from oxywatch.monitor.times import (
    DAY_MS,
    HORIZON_MS,
    HOUR_MS,
    MINUTE_MS,
    NEVER_MS,
    open_minute,
)

QUIET_MS = 26 * HOUR_MS
"""After this long without input no timer is left, and a discharged patient is released."""
RELEASE_MS = 7 * DAY_MS
"""After this long without input, any patient is. Outages count towards neither release."""

_KEPT_MS = HORIZON_MS + HOUR_MS + CHARTED_MIN * MINUTE_MS
_TIDY_EVERY_MS = 30 * MINUTE_MS
_RESUMING_MS = 10 * MINUTE_MS
_STILL_ARRIVING_MIN = 5
"""Samples this recent are left uncompressed, since stragglers are likely to join them."""

_Part = TypeVar("_Part", bound=msgspec.Struct)


class PatientState(msgspec.Struct):
    run: str
    patient: str
    clock_ms: int
    heard_ms: int
    closed: int
    """The first minute whose close has not been worked out."""
    alerts: AlertBook
    chart: Chart = msgspec.field(default_factory=Chart)
    ledger: Ledger = msgspec.field(default_factory=Ledger)
    gases: GasBook = msgspec.field(default_factory=GasBook)
    stale_minutes_ms: int = NEVER_MS
    stale_gases_ms: int = NEVER_MS
    """Rows from these times on may have changed."""
    tidied_ms: int = -NEVER_MS
    trail: list[EventRow] = []
    """The rows of `events` that an amendment may yet strike out."""

    @classmethod
    def new(
        cls, who: Who, clock_ms: int, new_book: Callable[[str], AlertBook] = AlertBook
    ) -> "PatientState":
        return cls(*who, clock_ms, clock_ms, open_minute(clock_ms), new_book(repr(who)))

    @property
    def who(self) -> Who:
        return self.run, self.patient

    def working_copy(self) -> "PatientState":
        return copied(self)

    def mark_stale(self, time_ms: int) -> None:
        """Notes that what is known of this time has changed."""
        self.stale_minutes_ms = min(self.stale_minutes_ms, time_ms)
        self.stale_gases_ms = min(self.stale_gases_ms, time_ms - time_ms % MINUTE_MS)
        self.chart.rewind_balance(time_ms // MINUTE_MS)

    def skip_to(self, clock_ms: int) -> None:
        """Moves the clock without closing the minutes in between."""
        self.clock_ms, self.closed = clock_ms, open_minute(clock_ms)
        self.chart.rewind_balance(self.closed)

    def tidy(self) -> None:
        """Drops what has passed the horizon, so that memory stays flat."""
        if self.clock_ms - self.tidied_ms >= _TIDY_EVERY_MS:
            self.tidied_ms = self.clock_ms
            self._forget(self.clock_ms - _KEPT_MS)

    def compress(self) -> None:
        self.chart.store.compress(self.closed - _STILL_ARRIVING_MIN)

    def quiet_ms(self) -> int:
        """When the last timer runs out, if nothing more is heard. The end of an outage sets one."""
        ends_ms = (end_ms for _, end_ms in self.chart.news.outages.spans_ms)
        resumed_ms = max((ms for ms in ends_ms if ms <= self.clock_ms), default=-NEVER_MS)
        return max(self.heard_ms + QUIET_MS, resumed_ms + _RESUMING_MS)

    def release_ms(self) -> int:
        """When the patient is let go, if nothing more is heard."""
        phases = list(self.chart.of_type("phase"))
        last = phases[-1].fields["phase"] if phases else self.chart.first_span.phase
        silence_ms = QUIET_MS if last == "discharged" else RELEASE_MS
        return self.chart.news.outages.after_running_ms(self.heard_ms, silence_ms)

    def without_measurements(self, clock_ms: int) -> "PatientState":
        """A fresh start that keeps the case, the declared phases and the alerts."""
        fresh = PatientState.new(self.who, clock_ms)
        fresh.heard_ms, fresh.alerts, fresh.trail = self.heard_ms, self.alerts, self.trail
        fresh.chart = Chart(
            events=[event for event in self.chart.events if event.type != "gas"],
            struck=self.chart.struck,
            history=self.chart.history,
            first_span=self.chart.first_span,
        )
        return fresh

    def _forget(self, before_ms: int) -> None:
        before = before_ms // MINUTE_MS
        self.chart.forget(before, self.closed)
        versions.regroup(self.chart)
        self.trail = [row for row in self.trail if row.time_ms >= before_ms]
        self.ledger.forget(before)
        self.gases.forget(before_ms)
        self.alerts.forget(before_ms)


def copied(part: _Part) -> _Part:
    duplicate = copy(part)
    for name in part.__struct_fields__:
        value = getattr(part, name)
        if isinstance(value, list | dict):
            setattr(duplicate, name, value.copy())
        elif isinstance(value, msgspec.Struct) and not value.__struct_config__.frozen:
            setattr(duplicate, name, copied(value))
    return duplicate
