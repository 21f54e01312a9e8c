"""In a record of both theatre and intensive care, the rows at which a pump may be running."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oxywatch.formats.spreadsheet.layout import Sheet
from oxywatch.formats.spreadsheet.look_alikes import rough_numbers
from oxywatch.formats.spreadsheet.measures import Measure, Placed
from oxywatch.formats.spreadsheet.vocabulary import Heading
from oxywatch.formats.spreadsheet.words import Words
from oxywatch.models.oxygen import Column
from oxywatch.monitor.times import Flags

FLOWS = ("flow_l_min", "ci_l_min_m2")
WARD_PHASES = ("icu", "transport")


@dataclass(slots=True)
class _LongStay:
    """What the other parts of one patient's rows show."""

    last_flow: tuple[float, int] = (-np.inf, 0)
    """Its time and line."""
    has_started: bool = False
    has_stopped: bool = False
    on_ward: int = 0


def is_named_flow(meaning: Heading) -> bool:
    return meaning.name in FLOWS and not meaning.origin


def look_ahead(table: Sheet, time_ms: Column) -> None:
    """Hears all the rows of a stay that will be read in parts, to learn when its pump last ran."""
    stay = table.findings.carried.setdefault(("pump", table.owner.item(0)), _LongStay())
    for series in (series for series in table.series if is_named_flow(series.meaning)):
        rows = series.rows[(rough_numbers(series) > 0) & ~np.isnan(time_ms[series.rows])]
        if len(rows):
            last = rows[time_ms[rows].argmax()]
            stay.last_flow = max(stay.last_flow, (time_ms.item(last), table.lines.item(last)))


def pumped_rows(
    measures: Sequence[Measure], table: Sheet, placed: Placed, phases: Words, *, named_flow: bool
) -> Flags:
    """Those in no ward's phase and, where the table names a pump's flow, within its span."""
    stay = table.findings.carried.get(("pump", table.owner.item(0)), _LongStay(has_stopped=True))
    order = np.lexsort((placed.time_ms, placed.owner))
    # 1 where a ward's phase is declared, 0 for any other and at a patient's start, else -1.
    on_ward = np.full(len(order), -1)
    on_ward[order[np.diff(placed.owner[order], prepend=-2) != 0]] = stay.on_ward
    on_ward[phases.rows] = phases.among(WARD_PHASES)[phases.rows]
    declared = np.maximum.accumulate(np.where(on_ward[order] >= 0, np.arange(len(order)), 0))
    stay.on_ward = on_ward[order][declared[-1]]
    pumped = np.empty(len(order), dtype=bool)
    pumped[order] = on_ward[order][declared] == 0
    if named_flow:
        running = (m.rows[m.values > 0] for m in measures if is_named_flow(m.meaning))
        rows = np.concatenate([order[:0], *running])
        first_ms, last_ms = (np.full(placed.owner.max() + 2, end) for end in (np.inf, -np.inf))
        np.minimum.at(first_ms, placed.owner[rows], placed.time_ms[rows])
        np.maximum.at(last_ms, placed.owner[rows], placed.time_ms[rows])
        stay.has_stopped |= stay.last_flow[1] in table.lines
        pumped &= stay.has_started | (placed.time_ms >= first_ms[placed.owner])
        pumped &= (not stay.has_stopped) | (placed.time_ms <= last_ms[placed.owner])
        stay.has_started |= len(rows) > 0
    return pumped
