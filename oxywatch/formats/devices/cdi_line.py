"""One line of a Terumo CDI 500's ASCII output."""

import re
from datetime import datetime, time
from math import isnan
from typing import Any, NamedTuple

from oxywatch.errors import InputError
from oxywatch.formats.vocabulary.units import in_own_unit
from oxywatch.formats.vocabulary.values import can_be_zero, number_and_unit

FIELD_COUNT = 19
# The header names pH, CO2, O2 and TEMP twice, so fields go by position.
_POSITIONS = {
    "pao2_mmhg": 3,
    "arterial_temp_c": 4,
    "sao2_pct": 7,
    "flow_l_min": 10,
    "bsa_m2": 11,
    "venous_temp_c": 15,
    "svo2_pct": 16,
    "hct_pct": 17,
    "hb_g_dl": 18,
}
UNUSED_FIELDS = {
    1: "arterial pH", 2: "arterial CO2", 5: "HCO3", 6: "BE", 8: "K+", 9: "VO2", 12: "venous pH",
    13: "venous CO2", 14: "venous O2",
}  # fmt: skip
_ARTERIAL_CO2 = 2
_LOGGER_STAMP = re.compile(r"\s*\[(\d[^\]]*)\]")
_DEVICE_CLOCK = re.compile(r"\s*\D?\s*(\d{1,2}):(\d\d):(\d\d)\s*")
_AS_CSV = re.compile(r'\d:\d\d:\d\d"?[,;]')
_KPA_PCO2 = re.compile(r"0*\d?[.,]\d*")
_NOT_DATA = re.compile(r"(?i)\bTime\b|ARTERIAL|Recalibration|Temp Data")


class CdiLine(NamedTuple):
    logged: datetime | None
    """The stamp that a logging computer put before the line, if one did."""
    clock: time
    """The device's own time of day."""
    values: dict[str, float]
    """The fields of a `cpb` event."""
    bsa_m2: float | None
    refusals: list[str]
    """Why each unreadable value was left out."""
    cells: list[str]

    def event(self, patient: str, moment: datetime) -> dict[str, Any]:
        return {"type": "cpb", "patient": patient, "time": moment, **self.values}


def parse_line(text: str) -> CdiLine | None:
    """None for a header, a notice or an empty line. Raises InputError for a damaged one."""
    stamp = _LOGGER_STAMP.match(text)
    fields = text[stamp.end() if stamp else 0 :].rstrip("\r\n").split("\t")
    clock = _DEVICE_CLOCK.fullmatch(fields[0])
    if clock is None:
        if not "".join(fields).strip() or _NOT_DATA.search(text):
            return None
        if _AS_CSV.search(text):
            raise InputError(
                "a CDI log that was saved again as CSV, which loses the decimals that show its "
                "units; give the log as it was captured"
            )
        raise InputError("not a CDI line: it does not start with the device's time")
    # An editor may trim the blank venous fields, which leaves the nine of the arterial side.
    if len(fields) not in (9, FIELD_COUNT) and not _padded(fields):
        raise InputError(f"{len(fields)} fields where a CDI sends {FIELD_COUNT}")
    try:
        logged = datetime.fromisoformat(stamp[1]) if stamp else None
        time_of_day = time(int(clock[1]), int(clock[2]), int(clock[3]))
    except ValueError:
        raise InputError("the line's time is not a real one") from None
    cells = [field.strip(" %") for field in fields] + [""] * (FIELD_COUNT - len(fields))
    values, refusals = _values(cells)
    if "venous_temp_c" in values:  # blood leaving the body is the CDI's nearest to its temperature
        values["temp_c"] = values["venous_temp_c"]
    bsa_m2 = values.pop("bsa_m2", None)
    return CdiLine(logged, time_of_day, values, bsa_m2, refusals, cells)


def _padded(fields: list[str]) -> bool:
    return len(fields) == FIELD_COUNT + 1 and not fields[-1]


def _values(cells: list[str]) -> tuple[dict[str, float], list[str]]:
    values, refusals = {}, []
    for name, position in _POSITIONS.items():
        try:
            number, _ = number_and_unit(name, cells[position])
        except InputError as error:
            refusals.append(str(error))
            continue
        if not isnan(number) and (number or can_be_zero(name)):
            values[name] = number
    # The stream carries no units. In mmHg both tensions are whole numbers, and PCO2 is 10 or more.
    if "pao2_mmhg" in values:
        if _KPA_PCO2.fullmatch(cells[_ARTERIAL_CO2]):
            values["pao2_mmhg"] = in_own_unit("pao2_mmhg", values["pao2_mmhg"], "kPa")
        elif re.search("[.,]", cells[_POSITIONS["pao2_mmhg"]]):
            del values["pao2_mmhg"]
            refusals.append("pao2_mmhg may be in kPa; set the CDI to mmHg")
    if {"hb_g_dl", "hct_pct"} <= values.keys() and not 2 < values["hct_pct"] / values[
        "hb_g_dl"
    ] < 4:
        del values["hb_g_dl"]
        refusals.append("hb_g_dl does not fit the haematocrit; set the CDI to g/dL")
    return values, refusals
