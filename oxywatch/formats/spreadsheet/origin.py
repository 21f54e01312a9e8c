"""Whose values a table holds: a pump's or the bedside's.

`Flow` may be nasal oxygen, `CI` a measured index and `SaO2` an oximeter's. Taking one for a pump's
starts bypass, which silences the bedside's alerts, so that needs evidence.
"""

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.spreadsheet.layout import Sheet
from oxywatch.formats.spreadsheet.measures import Measure, Placed
from oxywatch.formats.spreadsheet.pump_time import FLOWS, WARD_PHASES, is_named_flow, pumped_rows
from oxywatch.formats.spreadsheet.row_times import time_columns
from oxywatch.formats.spreadsheet.vocabulary import MEASURED, MEASURED_INDEX, UNSURE
from oxywatch.formats.spreadsheet.words import Words
from oxywatch.formats.vocabulary.names import key
from oxywatch.monitor.times import MINUTE_MS, Flags

GAS_TENSIONS = {"ph", "po2_mmhg", "pco2_mmhg", "so2_pct", "pn2_mmhg"}
_FLOW, _INDEX = FLOWS
_PUMP = {_FLOW, _INDEX, "arterial_temp_c", "venous_temp_c"}
_OXIMETRY = {"spo2_pct", "spo2_pre_pct", "spo2_post_pct"}
_BEDSIDE = _OXIMETRY | {
    "hr_bpm", "sbp_mmhg", "dbp_mmhg", "etco2_mmhg", "mean_airway_cmh2o", "cardiac_output_l_min",
}  # fmt: skip
_PUMP_PHASES = {"bypass", "arrest", "cerebral_perfusion", "ecmo"}
_PUMP_COLUMN = re.compile(r"sweep|fdo2|cardioplegia|reservoirlevel|oxygenator")
_ROTOR_COLUMN = re.compile(r"^rpm$|pump(rpm|speed)")
"""An assist device has one too, and beside it the heart and lungs are the child's own."""
_PUMP_TITLE = re.compile(r"perfusionist|(perfusion|pump|cpb|bypass)(record|sheet|chart|report|log)")
_PUMP_CLOCK = re.compile(r"bypass|cpb|pump")
_WARD_COLUMN = re.compile(r"^(rr|resp|peep|pip$|tidal|o2device|ventmode|svv|svri?$)")
_CHARTED_MS = 20 * MINUTE_MS
"""A perfusionist charts at least this often."""
_OXYGENATED_PCT = 90
_COOL_C, _COLD_C = 34.0, 32.0
"""Intensive care seldom cools to the first, and never keeps a child below the second."""


class _Origin(NamedTuple):
    pump: bool
    blender: bool
    """Its FiO2 is an oxygenator's."""
    oximeter: bool
    """Its SaO2 may be an oximeter's."""
    named_flow: bool
    """A flow that is surely a pump's shows when that ran."""


def settle(
    measures: Sequence[Measure], table: Sheet, placed: Placed, phases: Words, intake: FileIntake
) -> tuple[list[Measure], bool]:
    """The measures with no doubt left in them, and whether the table is a pump's."""
    findings = table.findings
    origin = findings.settled("origin", lambda: _origin(measures, table, placed, phases.present))
    flows = [m for m in measures if _is_unsure_flow(m)]
    settled = [m for m in measures if not _is_unsure_flow(m)]
    pumped = np.zeros(len(placed.owner), dtype=bool)
    if origin.pump:
        pumped = pumped_rows(measures, table, placed, phases, named_flow=origin.named_flow)
    for flow in flows:
        settled.append(flow.only(pumped[flow.rows] | (origin.pump & (flow.values == 0))))
        rest = flow.only(~pumped[flow.rows] & (flow.values > 0))
        if flow.name == _INDEX:
            settled.append(replace(rest, meaning=rest.meaning._replace(origin=MEASURED)))
        else:
            kind = 'flows with no sign of a pump (name a pump\'s "Pump flow")'
            intake.skip(kind, flow.label, len(rest.rows))
    if origin.blender:
        settled = [_without_blender(measure, pumped, intake) for measure in settled]
    if origin.oximeter:
        settled = [_as_oximetry(measure, measures, table, placed, intake) for measure in settled]
    return [measure for measure in settled if len(measure.rows)], origin.pump


def _is_unsure_flow(measure: Measure) -> bool:
    return measure.name in FLOWS and measure.meaning.origin == UNSURE


def _origin(measures: Sequence[Measure], table: Sheet, placed: Placed, phases: set[str]) -> _Origin:
    flows = [m for m in measures if _is_unsure_flow(m)]
    named = [m for m in measures if m.name in _PUMP and not m.meaning.origin]
    present = {measure.name for measure in measures}
    bedside = bool(present & _BEDSIDE) or _any_label(_WARD_COLUMN, table)
    if named or _PUMP_PHASES & phases:
        pump = bool(named or flows)
    elif flows:
        on_ward = bool(phases) and phases <= set(WARD_PHASES)
        rotor = _any_label(_ROTOR_COLUMN, table)
        pump = not on_ward and (
            _says_pump(table)
            or (rotor and not bedside)
            or _looks_pumped(flows, measures, table, placed, bedside=bedside, rotor=rotor)
        )
    else:
        pump = False
    gassy = bool(present & GAS_TENSIONS) or any(s.name == "site" for s in table.series)
    if not flows and not gassy and {"sao2_pct", "svo2_pct"} <= present:
        blood = (m.rows for m in measures if m.name in ("hb_g_dl", "hct_pct") and len(m.rows) > 1)
        in_line = any(placed.interval_ms(rows) <= _CHARTED_MS for rows in blood)
        pump |= in_line or not bedside or "bypass" in phases
    of_circuit = not bedside or _any_label(_PUMP_COLUMN, table)
    return _Origin(
        pump,
        blender=pump and of_circuit and not _any_label(_WARD_COLUMN, table),
        oximeter=not pump and not present & _OXIMETRY,
        named_flow=any(is_named_flow(measure.meaning) for measure in measures),
    )


def _any_label(pattern: re.Pattern[str], table: Sheet) -> bool:
    unused = (series for series in table.series if series.name in ("", "ignore"))
    return any(pattern.search(key(series.label)) for series in unused)


def _says_pump(table: Sheet) -> bool:
    title = key(" ".join([table.sheet, *(f"{each.label} {each.cell}" for each in table.title)]))
    clock = key(time_columns(table)[-1].label)
    named = _PUMP_TITLE.search(title) or _PUMP_CLOCK.search(clock)
    return bool(named) or _any_label(_PUMP_COLUMN, table)


class _Signs(NamedTuple):
    """What a table holds beside a flow."""

    present: set[str]
    frequent: bool
    steady: set[str]
    """Signals that are as frequent as the flow."""
    lowest_c: float
    stopped_heart: bool
    hypoxaemic: bool
    blue: bool
    """SaO2 is mostly lower than an oxygenator gives."""

    @classmethod
    def beside(
        cls, flow: Measure, measures: Sequence[Measure], table: Sheet, placed: Placed
    ) -> "_Signs":
        def low(names: Container[str]) -> float:
            tenths = (np.quantile(m.values, 0.1) for m in measures if m.name in names)
            return float(min(tenths, default=np.inf))

        frequent = placed.interval_ms(flow.rows) <= _CHARTED_MS
        return cls(
            {measure.name for measure in measures},
            frequent,
            {
                m.name
                for m in measures
                if frequent and 2 * table.count(m.rows) >= table.count(flow.rows)
            },
            low(["temp_c"]),
            low(["hr_bpm"]) == 0,
            low(_OXIMETRY) < _OXYGENATED_PCT,
            any(np.median(m.values) < _OXYGENATED_PCT for m in measures if m.name == "sao2_pct"),
        )

    @property
    def haemoglobin(self) -> bool:
        return bool(self.steady & {"hb_g_dl", "hct_pct"})

    @property
    def in_line(self) -> bool:
        """Blood values as frequent as the flow come from sensors in a circuit."""
        return self.haemoglobin and "svo2_pct" in self.steady

    @property
    def suspect(self) -> bool:
        """Usual on bypass and rare on a ward, though no proof alone."""
        return self.frequent and (self.stopped_heart or self.lowest_c <= _COOL_C)


def _of_flow(signs: _Signs, bedside: bool) -> tuple[bool, bool]:
    """Whether it is a pump's, and whether it is oxygen's. It may show neither."""
    blood, fio2 = signs.haemoglobin or "svo2_pct" in signs.steady, "fio2" in signs.present
    if not bedside:
        return signs.frequent and (blood or not fio2), False
    oximetry = bool(signs.present & _OXIMETRY) or ("sao2_pct" in signs.steady and not signs.in_line)
    breathing = fio2 or signs.hypoxaemic
    pump = (blood and not oximetry) or (signs.in_line and not breathing)
    return pump, not signs.in_line and (breathing or (oximetry and not blood))


def _of_index(signs: _Signs, bedside: bool, index: Measure) -> tuple[bool, bool]:
    """Whether it is a pump's, and whether it was measured. It may show neither."""
    if bedside:
        return False, not (signs.in_line and "sao2_pct" in signs.steady)
    of_catheter = signs.present & {"svo2_pct", "map_mmhg", "cvp_mmhg", "atrial_mmhg", "glenn_mmhg"}
    plain = signs.frequent and not of_catheter and not key(index.label).startswith("cardiac")
    return (signs.haemoglobin or "sao2_pct" in signs.steady or plain) and not signs.blue, False


def _looks_pumped(
    flows: Sequence[Measure],
    measures: Sequence[Measure],
    table: Sheet,
    placed: Placed,
    *,
    bedside: bool,
    rotor: bool,
) -> bool:
    """Judges by what stands beside the flow. Raises InputError where that fits both."""
    flow = min(flows, key=lambda measure: measure.name != _FLOW)
    signs = _Signs.beside(flow, measures, table, placed)
    if signs.frequent and signs.lowest_c < _COLD_C:
        return True
    if signs.in_line and signs.suspect:
        return True
    pump, ward = _of_flow(signs, bedside) if flow.name == _FLOW else _of_index(signs, bedside, flow)
    if pump or (ward and not signs.suspect and not rotor):
        return pump
    own, other = (
        ("Pump flow", "Oxygen flow") if flow.name == _FLOW else ("Flow index", "Measured CI")
    )
    mapped = "ignore" if flow.name == _FLOW else MEASURED_INDEX
    raise InputError(
        f"nothing shows whether {flow.label!r} is a pump's, which would start bypass. If it is, "
        f'name it "{own}", or map it to "{flow.name}"; if not, name it "{other}", or map it to '
        f'"{mapped}"'
    )


def _without_blender(measure: Measure, pumped: Flags, intake: FileIntake) -> Measure:
    """A perfusionist's FiO2 is the oxygenator's, and would be held as the child's for hours."""
    if measure.name != "fio2" or not key(measure.label).startswith("fio2"):
        return measure
    kind = 'values of an oxygenator (name a ventilator\'s "Set FiO2")'
    intake.skip(kind, measure.label, int(pumped[measure.rows].sum()))
    return measure.only(~pumped[measure.rows])


def _as_oximetry(
    measure: Measure, measures: Sequence[Measure], table: Sheet, placed: Placed, intake: FileIntake
) -> Measure:
    """eICU, among others, calls the oximeter's reading `sao2`. Nobody draws blood so often."""
    if measure.name != "sao2_pct" or measure.meaning.origin != UNSURE:
        return measure
    too_often = partial(_comes_too_often, measure, measures, table, placed)
    if not table.findings.settled(("oximetry", measure.label), too_often):
        return measure
    intake.note(
        f"{measure.label!r} comes too often for blood gases, so it is read as SpO2; "
        'if it is from blood, name it "sao2_pct"'
    )
    return measure.renamed("spo2_pct")


def _comes_too_often(
    measure: Measure, measures: Sequence[Measure], table: Sheet, placed: Placed
) -> bool:
    count = table.count(measure.rows)
    of_gases = (GAS_TENSIONS | {"pao2_mmhg"}) & {
        m.name for m in measures if 2 * table.count(m.rows) > count
    }
    pulses = [table.count(m.rows) for m in measures if m.name == "hr_bpm"]
    with_pulse = bool(pulses) and count >= 0.8 * max(pulses)
    often = placed.interval_ms(measure.rows) <= _CHARTED_MS
    return not of_gases and count >= 3 and (often or with_pulse)
