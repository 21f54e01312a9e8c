"""Turns a table's cells into values in each signal's own unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.unstated_units import converted, fitting_units
from oxywatch.formats.files.zeros import without_dropouts
from oxywatch.formats.spreadsheet.layout import Series, Sheet, positions_by
from oxywatch.formats.spreadsheet.vocabulary import Heading
from oxywatch.formats.vocabulary.names import key
from oxywatch.formats.vocabulary.units import conversions, known_as, usual_units
from oxywatch.formats.vocabulary.values import number_and_unit
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import AmbiguousNumberError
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
        if kept.dtype == bool and kept.all():
            return self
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
        return positions_by(self.owner[rows])

    def share_an_instant(self, rows: Integers, others: Integers) -> Flags:
        """Whether each of these rows has the patient and the time of one of the others."""
        if not len(others):
            return np.zeros(len(rows), dtype=bool)
        instants = self.owner + 1j * self.time_ms
        return np.isin(instants[rows], instants[others])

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
    units: Mapping[str, Flags]
    """For each unit that is written in cells, which they are."""
    bare: Flags
    """The cells that are in their series' unit."""


def read_numbers(table: Sheet, options: ReadOptions, intake: FileIntake) -> list[Numbers]:
    wanted = [series for series in table.series if series.name in SIGNALS]
    mark = table.decimal_mark(wanted, by_separator=True)
    numbers = []
    for series in wanted:
        own_mark = options.decimal or table.decimal_mark([series], by_separator=False) or mark
        numbers.append(_numbers(series, own_mark, table, intake))
    return numbers


def possible_units(numbers: Numbers, others: Sequence[Numbers]) -> list[str]:
    """The stated unit, or else all that the values leave open."""
    name, stated = numbers.series.name, numbers.series.meaning.unit
    values = numbers.values[numbers.bare]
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
        units = _settled_units(each, numbers, table, intake)
        if len(units) == 1:
            measures.append((each, units[0]))
        elif each.series.name in INCIDENTAL:
            if table.findings.is_first(("doubt", each.series.label, each.series.meaning)):
                intake.reject(_doubt(each.series, units), intake.source)
        else:
            doubts.append(_doubt(each.series, units))
    if doubts:
        raise InputError("; ".join(doubts))
    return [_measure(each, unit, table, intake) for each, unit in measures]


def _settled_units(
    numbers: Numbers, others: Sequence[Numbers], table: Sheet, intake: FileIntake
) -> Sequence[str]:
    series = numbers.series
    if series.meaning.unit or not (numbers.values[numbers.bare] > 0).any():
        return possible_units(numbers, others)
    units = table.findings.settled(("units", series.label), lambda: possible_units(numbers, others))
    return intake.conventions.settle((series.name, key(series.label)), units)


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
    cells, read = series.cells, partial(number_and_unit, series.name, mark=mark)
    values, units = cells.plain_numbers(read), np.full(len(cells.words), "", dtype=object)
    faults: dict[int, str] = {}
    others = np.flatnonzero(np.isnan(values))
    for code, cell in zip(others.tolist(), cells.words.at(others), strict=True):
        try:
            in_air = series.name == "fio2" and key(cell) in _ROOM_AIR
            values[code], units[code] = (0.21, "") if in_air else read(cell)
        except AmbiguousNumberError as error:
            line = table.lines[series.rows[(cells.codes == code).argmax()]]
            raise InputError(
                f"line {line}: {error}; give --decimal comma or --decimal point"
            ) from error
        except InputError as error:
            faults[code] = f"{series.label} {quoted(cell)}{str(error).removeprefix(series.name)}"
    faulty = np.flatnonzero(np.isin(cells.codes, list(faults)))
    lines = table.lines[series.rows[faulty]]
    for code, line in zip(cells.codes[faulty].tolist(), lines.tolist(), strict=True):
        intake.reject(faults[code], intake.source, line)
    present = values[cells.codes]
    if (values == 0).any():
        # Zeros run on in one patient's rows, whoever's lie between them.
        order = np.argsort(table.owner[series.rows], kind="stable")
        present[order] = without_dropouts(series.name, series.label, present[order], intake)
    written = {unit: (units == unit)[cells.codes] for unit in set(units[others]) - {""}}
    return Numbers(series, present, written, (units == "")[cells.codes])


def _measure(numbers: Numbers, unit: str, table: Sheet, intake: FileIntake) -> Measure:
    series, written, bare = numbers.series, numbers.values, numbers.bare
    signal = SIGNALS[series.name]
    units = {**numbers.units, unit: bare | numbers.units.get(unit, False)}
    if series.name == "fio2":
        # Charts mix the two, and no number is possible in both.
        units = {"fraction": written <= 1, "%": written > 1}
    values = written.copy()
    for each, cells in units.items():
        values[cells] = converted(series.name, written[cells], each)
    reasons = {
        at: f"{series.label}: {signal.refusal(values[at])}"
        for at in np.flatnonzero((values < signal.low) | (values > signal.high)).tolist()
    }
    # 37 under a Fahrenheit label would pass for a cold line, and a saturation of 1.0 for 1%.
    suspect = {"°F": units.get("°F", False) & (written <= signal.high)}
    if series.name != "fio2" and not np.isnan(written[bare]).all():
        fitting, mostly_impossible = table.findings.settled(
            ("fit", series.label, unit, (written[bare] > 0).any()),
            lambda: (
                fitting_units(series.name, written[bare]),
                2 * len(reasons) >= np.count_nonzero(~np.isnan(written)),
            ),
        )
        if fitting and unit not in fitting:
            intake.note(
                f"{series.label!r} is stated in {unit}, but its values look like {fitting[0]}; "
                f'if they are, give --unit "{series.label}={fitting[0]}"'
            )
            if mostly_impossible or fitting == ["fraction"]:
                suspect[unit] = bare & ~np.isnan(written) | suspect.get(unit, False)
    for each, cells in suspect.items():
        for at in np.flatnonzero(cells).tolist():
            reasons.setdefault(at, f"{series.label}: {written[at]:g} does not look like {each}")
    for at, reason in reasons.items():
        intake.reject(reason, intake.source, int(table.lines[series.rows[at]]))
        values[at] = np.nan
    kept = ~np.isnan(values)
    return Measure(series.label, series.meaning, series.rows[kept], values[kept])
