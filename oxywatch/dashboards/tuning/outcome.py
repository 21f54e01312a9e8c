"""Which joined columns are the outcome and the risk classes, and who had the outcome."""

import operator
import re
from collections.abc import Sequence

from oxywatch.dashboards.report.answers import value_of
from oxywatch.dashboards.report.attributes import Joined, column_key, find_column
from oxywatch.errors import InputError

_RISK = re.compile(r"(^|_)(stat|rachs\d?|aristotle|eacts|prais\d?|risk)(_|$)")
_CUT = re.compile(r"(.+?) *([<>]=?) *(\d+\.?\d*)")
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def columns_named(outcome: str | None, adjust: Sequence[str]) -> tuple[str, ...]:
    """What the columns may be called, before any table is read."""
    if not outcome:
        return (*adjust,)
    cut = _CUT.fullmatch(outcome.strip())
    return (*adjust, outcome, cut[1] if cut else outcome)


def roles(
    joined: Joined, offered: Sequence[str], outcome: str | None, adjust: Sequence[str]
) -> tuple[str | None, list[str]]:
    """The outcome, with any cut as in `ICU days>7`, and the columns to adjust for.

    Where none is named, the outcome is the one of the `offered` columns that could be one.
    """
    columns = joined.columns
    if (outcome and not columns) or (adjust and not (outcome or offered)):
        raise InputError("--outcome and --adjust name a table's columns; give it with --outcomes")
    classes = [find_column(name, columns) for name in adjust]
    classes += [name for name in columns if _RISK.search(column_key(name))]
    if not outcome:
        if not offered:
            return None, []
        others = [name for name in offered if name not in classes] or offered
        possible = [name for name in others if joined.kind(name) in ("yes_no", "stage")] or others
        if len(possible) > 1:
            raise InputError(f"choose the --outcome from {', '.join(others)}")
        [outcome] = possible
    column, cut = _parts(outcome, columns)
    label = f"{column} {cut[2]} {cut[3]}" if cut else column
    return label, [name for name in dict.fromkeys(classes) if name != column]


def outcomes_of(joined: Joined, outcome: str) -> dict[str, bool]:
    """Yes, a stage above 0, or a value past the cut. Those not known are left out."""
    column, cut = _parts(outcome, joined.columns)
    if not (cells := joined.cells(column)):
        raise InputError(f"no recorded case has a value of {column}; check the patients' names")
    if (kind := joined.kind(column)) == "text" or (kind == "amount" and not cut):
        raise InputError(
            f"{column} holds {next(iter(cells.values()))[:40]!r}; an outcome is yes, no, or a "
            f'stage from 0 to 5, or a number with a cut, as in --outcome "{column}>7"'
        )
    had, limit = (_COMPARISONS[cut[2]], float(cut[3])) if cut else (operator.gt, 0)
    values = {patient: value_of(cell, kind) for patient, cell in cells.items()}
    return {patient: had(value, limit) for patient, value in values.items() if value is not None}


def _parts(outcome: str, columns: Sequence[str]) -> tuple[str, re.Match[str] | None]:
    named = column_key(outcome) in map(column_key, columns)
    cut = None if named else _CUT.fullmatch(outcome.strip())
    return find_column(cut[1] if cut else outcome, columns), cut
