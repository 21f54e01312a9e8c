"""The units that devices, laboratories and people write, and their conversion to a signal's own."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

from oxywatch.errors import InputError
from oxywatch.formats.vocabulary.codes import mdc_number
from oxywatch.monitor.signals import SIGNALS, Conversion

# Each unit's other spellings, plain and UCUM. Case, spacing and punctuation do not count.
_SPELLINGS: Mapping[str, str] = {
    "%": "percent pct vol% %vol %PCV %Hct %sat",
    "fraction": "frac ratio L/L 0-1 1",
    "mmHg": "torr",
    "kPa": "",
    "hPa": "",
    "mbar": "millibar",
    "cmH2O": "cmH20",
    "/min": "1/min min-1 bpm b/min beat/min beats/min beats/minute /minute puls/min",
    "°C": "Cel degC celsius degreesC oC",
    "°F": "degF fahrenheit degreesF oF",
    "L/min": "lpm L.min-1",
    "mL/min": "mL.min-1",
    "L/min/m²": "lpm/m2 L.min-1.m-2 L/m2/min",
    "g/dL": "g% gm% gm/dL g/100mL",
    "g/L": "",
    "mmol/L": "mM mEq/L",
    "mg/dL": "mg%",
    "kg": "kgs",
    "g": "gram grams",
    "lb": "lbs lb_av pounds",
    "cm": "",
    "m": "",
    "in": "in_i inch inches",
    "m²": "",
    "years": "y yr yrs year",
    "months": "mo mos month",
    "weeks": "wk wks week",
    "days": "d day",
    "h": "hr hrs hour hours",
    "min": "mins minute minutes",
    "s": "sec secs second seconds",
    "ms": "msec",
}
# IEEE 11073-10101 terms and their names after MDC_DIM_, as in the unit table of Philips's data
# export interface. A code is the term's number in partition 4, so 544 is sent as 262688.
_MDC_TERMS: Mapping[str, str] = {
    "": "512:DIMLESS 992:PH",
    "%": "544:PERCENT 1248:PCT_PCV",
    "mmHg": "3872:MMHG",
    "kPa": "3843:KILO_PASCAL",
    "hPa": "3842:HECTO_PASCAL",
    "mbar": "3954:MILLI_BAR",
    "cmH2O": "3904:CM_H2O",
    "/min": "2528:PER_MIN 2720:BEAT_PER_MIN 2752:PULS_PER_MIN",
    "°C": "6048:DEGC",
    "°F": "4416:FAHR",
    "L/min": "3072:L_PER_MIN",
    "mL/min": "3090:MILLI_L_PER_MIN",
    "L/min/m²": "2848:L_PER_MIN_PER_M_SQ",
    "g/dL": "2112:G_PER_DL",
    "g/L": "2048:G_PER_L",
    "mmol/L": "4722:MILLI_MOLE_PER_L 4850:MILLI_EQUIV_PER_L",
    "mg/dL": "2130:MILLI_G_PER_DL",
    "kg": "1731:KILO_G",
    "g": "1728:G",
    "lb": "1760:LB",
    "cm": "1297:CENTI_M",
    "m": "1280:M",
    "in": "1376:INCH",
    "m²": "1472:SQ_X_M",
    "days": "2272:DAY",
    "weeks": "2304:WEEKS",
    "months": "2336:MON",
    "years": "2368:YR",
}
_MDC_UNITS_START = 4 << 16
_MMHG_IN = {"mmHg": 1.0, "kPa": 7.50062, "hPa": 0.750062, "mbar": 0.750062, "cmH2O": 0.735559}
_SAME: Conversion = (1.0, 0.0)
_NEEDS_UNIT = {
    "po2_mmhg", "pco2_mmhg", "etco2_mmhg", "hb_g_dl", "lactate_mmol_l", "weight_kg", "height_cm",
}  # fmt: skip
"""Signals that hospitals report in several units whose ranges overlap."""


@lru_cache(maxsize=4096)
def _key(spelling: str) -> str:
    text = unicodedata.normalize("NFKC", spelling.replace("º", "")).lower().strip()
    # What UCUM puts in braces is only a remark, as in {beats}/min.
    text = re.sub(r"\{[^{}]*\}", "", text) or text
    return re.sub(r"^(mdc|nom)_dim_(x_)?|[^a-z0-9%μ]", "", mdc_number(text))


def _keys_of(unit: str) -> frozenset[str]:
    spellings = [unit, *_SPELLINGS.get(unit, "").split()]
    for term in _MDC_TERMS.get(unit, "").split():
        number, name = term.split(":")
        spellings += [str(_MDC_UNITS_START + int(number)), name]
    return frozenset(map(_key, spellings))


_KEYS = {unit: _keys_of(unit) for unit in ("", *_SPELLINGS)}
_UNITS = {key: unit for unit in reversed(_KEYS) for key in _KEYS[unit]}


@lru_cache(maxsize=1024)
def unit_named(*spellings: str) -> str:
    """The unit that any of the spellings names. Failing that the first as written, or ''."""
    keys = [key for key in map(_key, spellings) if key]
    return next((_UNITS[key] for key in keys if key in _UNITS), keys[0] if keys else "")


def known_as(spelling: str, among: Iterable[str]) -> str | None:
    """Which of some units this spells. `min` is a rate beside HR, and a duration beside a time."""
    return next((unit for unit in among if _key(spelling) in _KEYS[unit]), None)


def is_unit(text: str) -> bool:
    """Whether a word, met where it could be anything, is a unit. A bare number is not."""
    return not text.strip().isdigit() and _key(text) in _UNITS


def usual_units(signal: str) -> list[str]:
    """Those that a value with no stated unit might be in, the signal's own first."""
    own, others = SIGNALS[signal].unit, SIGNALS[signal].other_units
    return [own or ("fraction" if others else ""), *others]


@cache
def conversions(signal: str) -> Mapping[str, Conversion]:
    """Every unit that a signal may be stated in. A pressure may be in any unit of pressure."""
    own = usual_units(signal)[0]
    known = {own: _SAME, **SIGNALS[signal].other_units}
    if own in _MMHG_IN:
        known |= {unit: (mmhg / _MMHG_IN[own], 0.0) for unit, mmhg in _MMHG_IN.items()}
    return known


def conversion(signal: str, unit: str) -> Conversion:
    """Scale and offset for a unit from `unit_named`. Raises InputError if it does not fit."""
    known = conversions(signal)
    if unit in known:
        return known[unit]
    if "" in known or (not unit and signal not in _NEEDS_UNIT):
        return _SAME
    fault = "a unit that is not known" if unit else "no unit"
    raise InputError(f"{signal} has {fault}; it takes {' or '.join(known)}")


def in_own_unit(signal: str, value: float, unit: str) -> float:
    """Converts a value whose label a person may have chosen.

    FiO2 and temperature are often mislabelled, but their units' ranges do not overlap, so the
    value itself settles which is meant. What fits neither is left for the range check to reject.
    """
    own = SIGNALS[signal]
    if signal == "fio2":
        unit = "%" if 100 * own.low - 0.001 <= value <= 100 else ""
    elif signal == "temp_c" and (value <= own.high or value >= 86):
        unit = "°C" if value <= own.high else "°F"
    elif not unit and value <= 1 and "fraction" in own.other_units:
        unit = "fraction"
    scale, offset = conversion(signal, unit)
    return round(value * scale + offset, 4)
