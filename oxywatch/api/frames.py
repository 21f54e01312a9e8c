"""A DataFrame as the rows of text that a spreadsheet would hold, so that one reader serves both."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from oxywatch.formats.files.grids import Cells
from oxywatch.formats.files.typed_cells import text_of
from oxywatch.formats.spreadsheet.column_map import ColumnMap

Labelled = list[tuple[str, "pd.Series[Any]"]]
_CLOCK = re.compile(r"(\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d\S*")


def rows_of(frame: pd.DataFrame, names: ColumnMap) -> list[Cells]:
    """The header, and then each row."""
    columns = _with_roles(columns_of(frame), frame.index, names)
    cells = (cells_of(series) for _, series in columns)
    return [tuple(label for label, _ in columns), *zip(*cells, strict=True)]


def columns_of(frame: pd.DataFrame) -> Labelled:
    """With the levels of its index that have a name of their own."""
    labels = _labels(frame.columns)
    columns = [(label, frame.iloc[:, at]) for at, label in enumerate(labels)]
    named = [(str(n), at) for at, n in enumerate(frame.index.names) if n is not None]
    return [(n, _level(frame.index, at)) for n, at in named if n not in labels] + columns


def cells_of(series: "pd.Series[Any]") -> list[str]:
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    try:
        codes, distinct = pd.factorize(series)
    except TypeError:  # a cell holds a list or a dictionary
        codes, distinct = pd.factorize(series.map(str, na_action="ignore"))
    if isinstance(distinct, pd.DatetimeIndex):
        texts = _stamps(distinct)
    else:
        # A float32 keeps the few digits that it was given only as NumPy prints it.
        values = distinct.to_numpy() if distinct.dtype.kind == "f" else distinct
        texts = list(map(text_of, values))
    # A missing value's code is -1.
    cells: list[str] = np.array([*texts, ""], dtype=object)[codes].tolist()
    return cells


def _stamps(times: pd.DatetimeIndex) -> list[str]:
    plain = (times.tz_convert(None) if times.tz else times).to_numpy()
    whole = (plain == plain.astype("datetime64[s]")).all()
    stamps = np.datetime_as_string(plain, "s" if whole else "ms", "UTC" if times.tz else "naive")
    return list(stamps.tolist())


def _labels(header: "pd.Index[Any]") -> list[str]:
    """Of several levels, as `pivot` leaves them, those that tell the columns apart."""
    levels = [header.get_level_values(at) for at in range(header.nlevels)]
    telling = [level for level in levels if level.nunique() > 1] or levels[-1:]
    return [_label(*parts) for parts in zip(*telling, strict=True)]


def _label(*parts: Hashable) -> str:
    # `read_csv` and `read_excel` name an empty header cell so.
    name, *rest = [t for t in map(text_of, parts) if t and not t.startswith("Unnamed: ")] or [""]
    return f"{name} ({', '.join(rest)})" if rest else name


def _level(index: "pd.Index[Any]", at: int) -> "pd.Series[Any]":
    return pd.Series(index.get_level_values(at))


def _with_roles(columns: Labelled, index: "pd.Index[Any]", names: ColumnMap) -> Labelled:
    """Finds the times, and the patients, where only a dtype or the index shows them."""
    roles = {meaning.name for label, _ in columns if (meaning := names.meaning(label))}
    unnamed = [_level(index, at) for at, name in enumerate(index.names) if name is None]
    if not roles & {"time", "elapsed"}:
        unknown = [series for label, series in columns if not names.meaning(label)]
        clocks = [series for series in unnamed if _is_clock(series) or _spells_times(series)]
        if not clocks and "date" not in roles:
            clocks = [series for series in unknown if _is_clock(series)]
        if len(clocks) == 1:
            label = "elapsed (hh:mm:ss)" if clocks[0].dtype.kind == "m" else "time"
            columns = [(label, clocks[0]), *(each for each in columns if each[1] is not clocks[0])]
    # `concat` with keys leaves each table's name in an outer level.
    if index.nlevels > 1 and index.names[0] is None and not _is_clock(unnamed[0]):
        return (
            columns if roles & {"patient", "record_number"} else [("patient", unnamed[0]), *columns]
        )
    return columns


def _is_clock(series: "pd.Series[Any]") -> bool:
    return series.dtype.kind in "Mm" or isinstance(series.dtype, pd.PeriodDtype)


def _spells_times(level: "pd.Series[Any]") -> bool:
    return any(_CLOCK.fullmatch(text_of(cell)) for cell in level.dropna().iloc[:1])
