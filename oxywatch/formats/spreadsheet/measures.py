"""Turns a table's cells into values in each signal's own unit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.unstated_units import converted, fitting_units
from oxywatch.formats.files.zeros import without_dropouts
from oxywatch.formats.spreadsheet.layout import Series, Sheet
from oxywatch.formats.spreadsheet.vocabulary import Heading
from oxywatch.formats.vocabulary.names import key
from oxywatch.formats.vocabulary.units import conversions, known_as, usual_units
from oxywatch.formats.vocabulary.values import number_and_unit
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import AmbiguousNumberError, decimal_mark
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import Flags, Integers
from oxywatch.monitor.validation import quoted

INCIDENTAL = (
    "sbp_mmhg", "dbp_mmhg", "etco2_mmhg", "spo2_pre_pct", "spo2_post_pct", "nirs_cerebral_pct",
)  # fmt: skip
"""Signals that a table is worth reading without, so a doubt about one costs only its values."""
_ROOM_AIR = ("ra", "roomair", "air")


@dataclass(frozen=True, slots=True)
class Measure:
    """The possible values of one series."""

    label: str
    meaning: Heading
    rows: Integers
    values: Column

    @property
    def name(self) -> str:
        return self.meaning.name

    @property
    def site(self) -> str:
        return self.meaning.site

    def only(self, kept: Flags | Integers) -> "Measure":
        return replace(self, rows=self.rows[kept], values=self.values[kept])

    def renamed(self, name: str, site: str = "") -> "Measure":
        return replace(self, meaning=self.meaning._replace(name=name, site=site))


@dataclass(frozen=True, slots=True)
class Placed:
    """Whose each row of a table is, and when."""

    owner: Integers
    """The patient's number, or -1 for a row that was rejected."""
    time_ms: Integers
    lines: Integers

    def instant(self, row: int) -> tuple[int, int]:
        return self.owner.item(row), self.time_ms.item(row)

    def by_patient(self, rows: Integers) -> dict[int, Integers]:
        """For each owner, where their rows stand among these."""
        order = np.argsort(self.owner[rows], kind="stable")
        owners, starts = np.unique(self.owner[rows[order]], return_index=True)
        return dict(zip(owners.tolist(), np.split(order, starts[1:]), strict=False))

    def interval_ms(self, rows: Integers) -> float:
        """The usual step between one patient's times in these rows, or 0 if there is none."""
        rows = rows[np.lexsort((self.time_ms[rows], self.owner[rows]))]
        steps_ms = np.diff(self.time_ms[rows])[np.diff(self.owner[rows]) == 0]
        return float(np.median(steps_ms[steps_ms > 0])) if steps_ms.any() else 0


@dataclass(frozen=True, slots=True)
class Numbers:
    """A series as written. NaN is no value."""

    series: Series
    values: Column
    units: np.ndarray
    """For each cell, the unit written in it, or "" for its series' unit."""


def read_numbers(table: Sheet, options: ReadOptions, intake: FileIntake) -> list[Numbers]:
    wanted = [series for series in table.series if series.name in SIGNALS]
    mark = decimal_mark(chain.from_iterable(s.cells for s in wanted), table.separator)
    numbers = []
    for done, series in enumerate(wanted):
        intake.report(0.6 + 0.3 * done / len(wanted))
        own_mark = options.decimal or decimal_mark(series.cells) or mark
        numbers.append(_numbers(series, own_mark, table, intake))
    return numbers


def possible_units(numbers: Numbers, others: Sequence[Numbers]) -> list[str]:
    """The stated unit, or else all that the values leave open."""
    name, stated = numbers.series.name, numbers.series.meaning.unit
    values = numbers.values[numbers.units == ""]
    known = list(conversions(name))
    if known == [""] or (name == "fio2" and not stated) or np.isnan(values).all():
        return known[:1]
    if stated:
        return [unit] if (unit := known_as(stated, known)) else []
    units = fitting_units(name, values)
    if name == "hb_g_dl" and len(units) > 1:
        # Haematocrit is about three times Hb in g/dL, and nearly five times Hb in mmol/L.
        for hct in (
            o.values for o in others if o.series.name == "hct_pct" and (o.values > 3).any()
        ):
            ratio = np.nanmedian(hct) / np.nanmedian(values)
            units = ["g/dL"] if 2.6 < ratio < 3.5 else ["mmol/L"] if 4.3 < ratio < 5.5 else units
    return units


def to_measures(numbers: Sequence[Numbers], table: Sheet, intake: FileIntake) -> list[Measure]:
    measures, doubts = [], []
    for each in numbers:
        units: Sequence[str] = possible_units(each, numbers)
        if not each.series.meaning.unit and (each.values[each.units == ""] > 0).any():
            units = intake.conventions.settle((each.series.name, key(each.series.label)), units)
        if len(units) == 1:
            measures.append((each, units[0]))
        elif each.series.name in INCIDENTAL:
            intake.reject(_doubt(each.series, units), intake.source)
        else:
            doubts.append(_doubt(each.series, units))
    if doubts:
        raise InputError("; ".join(doubts))
    return [_measure(each, unit, table, intake) for each, unit in measures]


def _doubt(series: Series, units: Sequence[str]) -> str:
    choices = " or ".join(
        f'--unit "{series.label}={unit}"' for unit in units or usual_units(series.name)
    )
    if series.meaning.unit:
        return (
            f"{series.label!r} is in {quoted(series.meaning.unit)}, which is no unit of "
            f"{SIGNALS[series.name].label}: give {choices}, or ignore it with --map"
        )
    return f"{series.label!r} states no unit, and its values do not show it: give {choices}"


def _numbers(series: Series, mark: str | None, table: Sheet, intake: FileIntake) -> Numbers:
    distinct = {cell: number for number, cell in enumerate(dict.fromkeys(series.cells))}
    values, units = np.full(len(distinct), np.nan), np.full(len(distinct), "", dtype=object)
    faults: dict[int, str] = {}
    for cell, number in distinct.items():
        try:
            in_air = series.name == "fio2" and key(cell) in _ROOM_AIR
            found = (0.21, "") if in_air else number_and_unit(series.name, cell, mark)
            values[number], units[number] = found
        except AmbiguousNumberError as error:
            line = table.lines[series.rows[series.cells.index(cell)]]
            raise InputError(
                f"line {line}: {error}; give --decimal comma or --decimal point"
            ) from error
        except InputError as error:
            faults[number] = f"{series.label} {quoted(cell)}{str(error).removeprefix(series.name)}"
    index = np.fromiter(map(distinct.__getitem__, series.cells), np.int64, len(series.cells))
    for at in np.flatnonzero(np.isin(index, list(faults))).tolist():
        intake.reject(faults[index[at]], intake.source, int(table.lines[series.rows[at]]))
    present = without_dropouts(series.name, series.label, values[index], intake)
    return Numbers(series, present, units[index])


def _measure(numbers: Numbers, unit: str, table: Sheet, intake: FileIntake) -> Measure:
    series, written = numbers.series, numbers.values
    signal, bare = SIGNALS[series.name], numbers.units == ""
    units = np.where(bare, unit, numbers.units)
    if series.name == "fio2":
        # Charts mix the two, and no number is possible in both.
        units = np.where(written <= 1, "fraction", "%")
    values = written.copy()
    for each in set(units):
        values[units == each] = converted(series.name, written[units == each], each)
    reasons = {
        at: f"{series.label}: {signal.refusal(values[at])}"
        for at in np.flatnonzero((values < signal.low) | (values > signal.high)).tolist()
    }
    # 37 under a Fahrenheit label would pass for a cold line, and a saturation of 1.0 for 1%.
    suspect = (units == "°F") & (written <= signal.high)
    fitting = fitting_units(series.name, written[bare])
    if series.name != "fio2" and fitting and unit not in fitting:
        intake.note(
            f"{series.label!r} is stated in {unit}, but its values look like {fitting[0]}; "
            f'if they are, give --unit "{series.label}={fitting[0]}"'
        )
        if 2 * len(reasons) >= np.count_nonzero(~np.isnan(written)) or fitting == ["fraction"]:
            suspect |= bare & ~np.isnan(written)
    for at in np.flatnonzero(suspect).tolist():
        reasons.setdefault(at, f"{series.label}: {written[at]:g} does not look like {units[at]}")
    for at, reason in reasons.items():
        intake.reject(reason, intake.source, int(table.lines[series.rows[at]]))
        values[at] = np.nan
    kept = ~np.isnan(values)
    return Measure(series.label, series.meaning, series.rows[kept], values[kept])
