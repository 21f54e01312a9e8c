"""Each model on a DataFrame: a row for each row, with the same index."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd

from oxywatch.api.frames import cells_of, columns_of, rows_of
from oxywatch.api.inputs import FRAME, warn
from oxywatch.api.messages import worded_for_python
from oxywatch.api.model_inputs import positions_of
from oxywatch.api.number_tables import inputs_in
from oxywatch.api.options import AnyPath, Options, configured_kit, optional_path, read_options
from oxywatch.api.scoring import Result, score
from oxywatch.api.snapshots import Answers, glenn_answers, vq_answers
from oxywatch.api.tables import frame_of
from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.spreadsheet.column_map import ColumnMap
from oxywatch.formats.spreadsheet.reader import place_rows
from oxywatch.formats.spreadsheet.whole_table import TIME_ROLES
from oxywatch.models.oxygen import Column, extraction_ratio, oxygen_delivery_ml_min_m2
from oxywatch.monitor.derived import BALANCE_NEEDS
from oxywatch.monitor.results import NO_DEMAND, NOT_BYPASS
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import MINUTE_MS
from oxywatch.wording import counted

_GARIX = (
    "do2i", "oer", "demand_vo2i", "required_oer", "alert_demand_vo2i", "target_do2i", "oer_next",
    "oer_next_lo", "oer_next_hi", "oer_10",
)  # fmt: skip
_BALANCE = (
    "svo2_est_pct", "svo2_est_lo", "svo2_est_hi", "p_svo2_below_40", "p_svo2_below_50", "oer_est",
    "qp_qs", "qp_qs_lo", "qp_qs_hi",
)  # fmt: skip
_NO_MINUTE = "its minute has no sample that could be used"


@worded_for_python
def predict_vq(
    frame: pd.DataFrame,
    *,
    exact: bool = False,
    barometric_mmhg: float | None = None,
    model: AnyPath | None = None,
) -> pd.DataFrame:
    """Shunt, logSD and mean V/Q from `fio2`, `ph`, `po2_mmhg`, `pco2_mmhg` and any other input."""
    read, path = partial(_numbers, frame), optional_path(model)
    return _beside(
        frame, vq_answers(read, exact=exact, barometric_mmhg=barometric_mmhg, model=path)
    )


@worded_for_python
def predict_glenn(frame: pd.DataFrame, *, model: AnyPath | None = None) -> pd.DataFrame:
    """The paper's classifier, which was fitted to simulation only.

    The columns are spo2_pct, hr_bpm, map_mmhg, hb_g_dl, glenn_mmhg and svc_so2_pct.
    """
    return _beside(frame, glenn_answers(partial(_numbers, frame), optional_path(model)))


@worded_for_python
def predict_garix(
    frame: pd.DataFrame, *, model: AnyPath | None = None, **options: Unpack[Options]
) -> pd.DataFrame:
    """Demand on bypass, and forecasts of extraction, as of each row's minute.

    In a table with no times each row stands alone, and needs `age_days`, `weight_kg` and `temp_c`.
    """
    names = ColumnMap(read_options(**options))
    header = rows_of(_checked(frame).iloc[:0], names)[0]
    if not any((meaning := names.meaning(n)) and meaning.name in TIME_ROLES for n in header):
        return _steady_demand(frame, model)
    minutes = _minute_of_each_row(frame, score(frame, garix_model=model, **options), options)
    unexplained = minutes["reason"].isna() & (minutes["phase"] != "bypass")
    reason = minutes["reason"].mask(unexplained, NOT_BYPASS)
    answers = minutes[["phase", *_GARIX]]
    return answers.assign(
        reason=reason.mask(minutes["phase"].isna(), _NO_MINUTE), model=minutes["model"]
    )


@worded_for_python
def predict_balance(
    frame: pd.DataFrame, *, model: AnyPath | None = None, **options: Unpack[Options]
) -> pd.DataFrame:
    """Venous saturation, extraction and Qp:Qs off the pump, as of each row's minute."""
    result = score(_checked(frame), balance_model=model, **options)
    minutes = _minute_of_each_row(frame, result, options)
    reason = minutes["balance_needs"].map(BALANCE_NEEDS).astype(object)
    unexplained = reason.isna() & minutes["svo2_est_pct"].isna()
    reason = reason.mask(unexplained, "the model does not cover this phase, or lacks inputs")
    reason = reason.mask(minutes["phase"].isna(), _NO_MINUTE)
    return minutes[["phase", *_BALANCE]].assign(reason=reason, model=minutes["balance_model"])


def _checked(frame: object) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"give a DataFrame, not {type(frame).__name__}")
    return frame


def _beside(frame: pd.DataFrame, answers: Answers) -> pd.DataFrame:
    fields, rows = answers
    return frame_of(fields, list(rows)).set_axis(frame.index)


def _numbers(frame: object, required: Sequence[str], optional: Sequence[str]) -> dict[str, Column]:
    """As `read_numbers` gives a file's."""
    frame = _checked(frame)
    found, columns = columns_of(frame), dict[str, tuple[str, Sequence[str] | Column]]()
    labels = [label for label, _ in found]
    for name, at in positions_of("the DataFrame", labels, required, optional).items():
        label, series = found[at]
        plain = series.dtype == np.float64 and not np.isinf(series).any()
        columns[name] = label, series.to_numpy(copy=True) if plain else cells_of(series)
    places = [f"row {label}" for label in frame.index]
    numbers, unreadable = inputs_in(columns, required, optional, places)
    if unreadable:
        warn(f"{counted(len(unreadable), 'cell')} taken as missing; {unreadable[0]}")
    return numbers


def _steady_demand(frame: pd.DataFrame, model: AnyPath | None) -> pd.DataFrame:
    supply = ("ci_l_min_m2", "hb_g_dl", "sao2_pct")
    given = _numbers(frame, ("temp_c", "age_days", "weight_kg"), (*supply, "svo2_pct"))
    for name, column in given.items():
        column[(column < SIGNALS[name].low) | (column > SIGNALS[name].high)] = np.nan
    garix = configured_kit(garix_model=model).garix
    demand = garix.demand_vo2i(given["temp_c"], given["age_days"], given["weight_kg"])
    do2i = oxygen_delivery_ml_min_m2(**{name: given[name] for name in supply})
    answers = {
        "do2i": do2i,
        "oer": extraction_ratio(sao2_pct=given["sao2_pct"], svo2_pct=given["svo2_pct"]),
        "demand_vo2i": demand,
        "required_oer": demand / np.where(do2i > 0, do2i, np.nan),
        "reason": [NO_DEMAND if unknown else None for unknown in np.isnan(demand)],
        "model": garix.version,
    }
    return pd.DataFrame(answers, frame.index)


def _minute_of_each_row(frame: pd.DataFrame, result: Result, options: Options) -> pd.DataFrame:
    """The rows of `minutes` in which the frame's rows fall. It warns of any refusal."""
    if len(rejected := result.rejected):
        warn(f"{counted(len(rejected), 'value')} rejected; {rejected['reason'].iloc[0]}")
    reading = read_options(**options)
    intake = FileIntake(FRAME, reading.patient or FRAME)
    placed = place_rows(rows_of(frame, ColumnMap(reading)), reading, intake)
    position = placed.table.lines - 2
    patient, minute = np.full(len(frame), "", object), np.full(len(frame), np.nan)
    for name, rows in placed.patients.items():
        patient[position[rows]] = name
    minute[position] = (placed.time_ms + 1000 * reading.offsets_s.get(FRAME, 0)) // MINUTE_MS
    minutes = result.minutes
    own = minutes["time"].dt.as_unit("ms").astype(np.int64) // MINUTE_MS
    keyed = minutes.set_index([minutes["patient"].astype(object), own.astype(np.float64)])
    if not keyed.index.is_unique:
        raise InputError("a patient is in several runs; give one run at a time")
    return keyed.reindex(pd.MultiIndex.from_arrays([patient, minute])).set_axis(frame.index)
