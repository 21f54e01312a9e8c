"""Sets groups of cases side by side."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence

import numpy as np

from oxywatch.dashboards.report.answers import STAGES, Kind, as_number, is_duration, value_of
from oxywatch.dashboards.report.intervals import proportion
from oxywatch.monitor.columns import Row

AGE_BANDS = ("up to 30 days", "1 to 12 months", "1 to 5 years", "6 to 17 years", "adult")
_BAND_STARTS_DAYS = (31, 366, 2192, 6575)
NOT_RECORDED = "not recorded"
_MOST_NUMERIC_GROUPS = 8
_SUMMED = ("bypass_min", "assessed_min", "met_min", "deficit_min", "missing_min")
_SPREAD = ("nadir_do2i", "deficit_area", "nirs_low_area", "record_peak_lactate_mmol_l")
_QUARTILES = {"q1": 25, "median": 50, "q3": 75}
_PARTS = {
    "yes_no": ("yes", "of", "lo", "hi"),
    "stage": ("of", *map(str, STAGES)),
    "amount": ("of", *_QUARTILES),
}


def age_band(age_days: float) -> str:
    return AGE_BANDS[bisect_right(_BAND_STARTS_DAYS, age_days)]


def group_columns(outcomes: Mapping[str, Kind]) -> list[str]:
    return [
        *("by", "group", "cases", *_SUMMED),
        *(f"{name}_{part}" for name in _SPREAD for part in ("cases", *_QUARTILES)),
        *(f"{name}: {part}" for name, kind in outcomes.items() for part in _PARTS[kind]),
    ]


def split(cases: Sequence[Row], column: str) -> dict[str, list[Row]]:
    """The cases by their value, in its natural order: never in order of performance."""
    known = [case for case in cases if column in case]
    values = [case[column] for case in known]
    numbers = [as_number(str(value)) for value in values]
    numeric = [(n, case) for n, case in zip(numbers, known, strict=True) if n is not None]
    # Whole numbers from a table are likelier to be codes, as for staff, than measurements.
    coded = all(isinstance(value, str) and value.isdigit() for value in values)
    coded = coded and not is_duration(column)
    most = max(_MOST_NUMERIC_GROUPS, len(values) // 2 if coded else 0)
    groups: dict[str, list[Row]] = {}
    if 2 * len(numeric) > len(values) and len({number for number, _ in numeric}) > most:
        cuts = np.quantile([n for n, _ in numeric], [1 / 3, 2 / 3], method="lower").tolist()
        labels = [f"up to {cuts[0]:g}", f"over {cuts[0]:g}, up to {cuts[1]:g}", f"over {cuts[1]:g}"]
        for number, case in sorted(numeric, key=lambda pair: pair[0]):
            groups.setdefault(labels[bisect_left(cuts, number)], []).append(case)
        known = [case for number, case in zip(numbers, known, strict=True) if number is None]
    for case in sorted(known, key=lambda case: _natural(str(case[column]))):
        groups.setdefault(str(case[column]), []).append(case)
    for case in cases:
        if column not in case:
            groups.setdefault(NOT_RECORDED, []).append(case)
    return groups


def summarise(cases: Sequence[Row], outcomes: Mapping[str, Kind]) -> Row:
    """Each figure rests only on the cases that have it, and says how many those are."""
    row: Row = {"cases": len(cases)}
    for name in _SUMMED:
        if values := [case[name] for case in cases if name in case]:
            row[name] = sum(values)
    for name in _SPREAD:
        values = [case[name] for case in cases if name in case]
        row[f"{name}_cases"] = len(values)
        if values:
            row |= {f"{name}_{part}": figure for part, figure in _quartiles(values).items()}
    for name, kind in outcomes.items():
        read = (value_of(case.get(name, ""), kind) for case in cases)
        if values := [value for value in read if value is not None]:
            figures = {"of": len(values)} | _outcome(values, kind)
            row |= {f"{name}: {part}": figure for part, figure in figures.items()}
    return row


def _quartiles(values: Sequence[float]) -> Row:
    return {part: float(np.percentile(values, pct)) for part, pct in _QUARTILES.items()}


def _outcome(values: list[float], kind: Kind) -> Row:
    if kind == "yes_no":
        _, low, high = proportion(values.count(1), len(values))
        return {"yes": values.count(1), "lo": low, "hi": high}
    if kind == "stage":
        return {str(stage): values.count(stage) for stage in STAGES}
    return _quartiles(values)


def _natural(value: str) -> tuple[float, str]:
    number = AGE_BANDS.index(value) if value in AGE_BANDS else as_number(value)
    return np.inf if number is None else number, value.casefold()
