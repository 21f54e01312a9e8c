"""A gas as the chart holds it, once its corrections and withdrawals have been applied."""

from collections.abc import Iterable

import msgspec

from oxywatch.models.oxygen import HCT_PCT_PER_HB_G_DL
from oxywatch.monitor.events import Event

VENOUS_SITES = ("svc", "mixed_venous")
"""Where blood stands for what the body has left."""


class Specimen(msgspec.Struct, frozen=True, array_like=True):
    """A gas, at a time and site that some report of it gave."""

    time_ms: int
    site: str | None
    gas: Event
    """Its last report."""
    void: str = ""
    """Why it no longer stands at this time and site."""

    @property
    def standing(self) -> bool:
        return not self.void

    def order(self) -> tuple[int, str]:
        return self.time_ms, self.gas.fields.get("sample", "")

    def drawn_by_ms(self) -> int:
        """No gas was drawn after it was reported, whatever the analyser's clock says."""
        return min(self.time_ms, self.gas.received_ms)

    def has(self, name: str) -> bool:
        return _gives(self.gas, name)

    def once_had(self, name: str, reports: Iterable[Event]) -> bool:
        """Whether any report of this same gas gave the value."""
        return any(_gives(report, name) for report in self._own(reports))

    def first_received_ms(self, reports: Iterable[Event]) -> int:
        return min(report.received_ms for report in (self.gas, *self._own(reports)))

    def value(self, name: str) -> float:
        """Hb may come from a haematocrit."""
        fields = self.gas.fields
        return float(fields[name] if name in fields else fields["hct_pct"] / HCT_PCT_PER_HB_G_DL)

    def _own(self, reports: Iterable[Event]) -> list[Event]:
        if sample := self.gas.fields.get("sample"):
            return [report for report in reports if report.fields.get("sample") == sample]
        return [report for report in reports if report.time_ms == self.time_ms]


def _gives(report: Event, name: str) -> bool:
    return name in report.fields or (name == "hb_g_dl" and "hct_pct" in report.fields)
