"""Refuses a table whose columns would pass for something that they may not be."""

import re
from contextlib import suppress
from functools import partial

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.spreadsheet.layout import Series, Sheet
from oxywatch.formats.spreadsheet.measures import Placed
from oxywatch.formats.spreadsheet.words import Words
from oxywatch.formats.vocabulary.names import key
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import parse_number
from oxywatch.monitor.times import MINUTE_MS

_VENTILATOR = re.compile(r"(set)?(pip|ppeak|pinsp|peep|cpap)(set)?(cmh2o|mbar)?")
_USUAL_AIRWAY_CMH2O = 20
_SHORTEST_TRIP_MS = 30 * MINUTE_MS


def may_be_airway(series: Series, table: Sheet) -> bool:
    """Whether it is a bare MAP that lies among a ventilator's pressures."""
    if series.name != "map_mmhg" or series.meaning.unit or key(series.label) != "map":
        return False
    set_cmh2o = [_usual(other) for other in table.series if _VENTILATOR.fullmatch(key(other.label))]
    return bool(set_cmh2o) and 0 < _usual(series) < max(*set_cmh2o, _USUAL_AIRWAY_CMH2O)


def refuse_airway_as_artery(table: Sheet) -> None:
    for series in (s for s in table.series if s.name == "map_mmhg" and s.cells.first):
        if table.findings.settled(("airway", series.label), partial(may_be_airway, series, table)):
            raise InputError(
                f"beside a ventilator's pressures, {series.label!r} may be the mean airway "
                f'pressure. If it is, give --unit "{series.label}=cmH2O"; if it is arterial, '
                f'--unit "{series.label}=mmHg"'
            )


def refuse_beds_as_one_patient(beds: Words, table: Sheet, placed: Placed) -> None:
    """With no patient named, a change of bed is a move, unless nobody could move so fast."""
    if table.column("patient") or table.column("record_number") or len(beds.present) < 2:
        return
    last_ms: dict[int, int] = {}
    before = None
    moves = zip(placed.time_ms[beds.rows].tolist(), beds.codes[beds.rows].tolist(), strict=True)
    for time_ms, bed in sorted(moves):
        if before not in (None, bed) and (
            time_ms == max(last_ms.values())
            or (bed in last_ms and time_ms - last_ms[bed] < _SHORTEST_TRIP_MS)
        ):
            raise InputError(
                "it charts several beds at once, and names no patient; add a column `patient`, "
                'or map the bed\'s column to "patient" with --map'
            )
        last_ms[bed], before = time_ms, bed


def rough_numbers(series: Series) -> Column:
    """Before marks and units are settled. Zero for a cell that holds none."""
    return series.cells.each(_number, float)


def _usual(series: Series) -> float:
    values = rough_numbers(series)
    return float(np.median(values[values > 0])) if (values > 0).any() else 0


def _number(cell: str) -> float:
    with suppress(ValueError):
        return parse_number(cell, "either")[0]
    return 0
