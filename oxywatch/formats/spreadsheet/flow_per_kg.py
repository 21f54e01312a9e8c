"""Pump flow as children's charts often give it, for each kilogram."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.sources import OVERRULED
from oxywatch.formats.spreadsheet.details import size_in
from oxywatch.formats.spreadsheet.layout import Sheet, positions_by
from oxywatch.formats.spreadsheet.measures import Measure, Numbers, to_measures
from oxywatch.formats.spreadsheet.roster import NOBODY, filled_down
from oxywatch.formats.vocabulary.names import key
from oxywatch.models.oxygen import Column

_PER_KG = ("mlkgmin", "mlminkg", "cckgmin", "mlkg")
_FLOWS = ("flow_l_min", "ci_l_min_m2")


def with_whole_flows(numbers: Sequence[Numbers], table: Sheet, intake: FileIntake) -> list[Measure]:
    """As `to_measures`. Flow per kg is used only where the table gives no other flow."""
    per_kg = [
        each
        for each in numbers
        if each.series.name in _FLOWS and key(each.series.meaning.unit) in _PER_KG
    ]
    others = [each for each in numbers if not any(each is flow for flow in per_kg)]
    measures = to_measures(others, table, intake)
    if not per_kg or any(each.series.name in _FLOWS and each.series.cells.first for each in others):
        for each in per_kg:
            intake.skip(OVERRULED, each.series.label, each.series.cells.count_values())
        return measures
    weight_kg = _weights_kg(measures, table)
    return measures + to_measures([*_times_weight(per_kg, weight_kg, intake)], table, intake)


def _times_weight(
    per_kg: Sequence[Numbers], weight_kg: Column, intake: FileIntake
) -> Iterator[Numbers]:
    for each in per_kg:
        series = each.series
        if np.isnan(weight_kg).all():
            raise InputError(f"{series.label!r} needs the weight, in a column or above the header")
        values = np.where(each.bare, each.values * weight_kg[series.rows], each.values)
        intake.skip(
            "flows that lack a weight",
            series.label,
            int((np.isnan(values) & ~np.isnan(each.values)).sum()),
        )
        meaning = series.meaning._replace(name="flow_l_min", unit="mL/min")
        yield replace(each, series=replace(series, meaning=meaning), values=values)


def _weights_kg(measures: Sequence[Measure], table: Sheet) -> Column:
    """For each row, its patient's weight as last written, or else as first written."""
    written_kg = np.full(len(table.lines), np.nan)
    for measure in (m for m in measures if m.name == "weight_kg"):
        written_kg[measure.rows] = measure.values
    titled = (size_in(each) for each in table.title if each.meaning.name == "weight_kg")
    owners = positions_by(table.owner)
    titled_kg = next(titled, None) if len(owners.keys() - {NOBODY}) == 1 else None
    weight_kg = np.full(len(table.lines), titled_kg or np.nan)
    table.findings.needs_whole_stays = True
    for rows in owners.values():
        if (known := ~np.isnan(written_kg[rows])).any():
            above = filled_down(np.where(known, rows, NOBODY))
            weight_kg[rows] = written_kg[np.where(above == NOBODY, rows[known.argmax()], above)]
    return weight_kg
