"""What the page's views read: a host as it stands, or stored rows at an earlier instant."""

from typing import Protocol

from oxywatch.monitor.columns import Row
from oxywatch.streams.host import Health
from oxywatch.streams.readings import Readings


class Rows(Protocol):
    """As `RowStore` gives them."""

    def patients(self, run: str) -> dict[str, int]: ...

    def read(self, run: str, patient: str, table: str, last: int = -1) -> list[Row]: ...


class BoardSource(Protocol):
    """The part of a `Host` that only reads."""

    run: str
    readings: Readings

    @property
    def rows(self) -> Rows: ...

    def now_ms(self) -> int: ...

    def health(self) -> Health: ...
