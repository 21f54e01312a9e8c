"""What a row of results is, and how its columns are described."""

from dataclasses import dataclass
from typing import Any, Literal

from oxywatch.monitor.colours import GREY
from oxywatch.monitor.times import MINUTE_MS, parse_ms

Row = dict[str, Any]
"""One row of a table, as JSON holds it. An unknown value is left out: never None or NaN."""


def minute_of(row: Row) -> int:
    return parse_ms(row["time"]) // MINUTE_MS


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    meaning: str
    unit: str = ""
    kind: Literal["number", "integer", "text", "time"] = "number"
    label: str = ""
    """What screens call it, where they show it."""
    colour: str = GREY
    decimals: int = 0


def shown(name: str, label: str, unit: str, colour: str, meaning: str, decimals: int = 0) -> Field:
    """A number that screens show. A fraction gets two decimals."""
    decimals = 2 if unit == "fraction" else decimals
    return Field(name, meaning, unit, "number", label, colour, decimals)
