"""The signal table. Validation, readers, stored fields, panels and docs all derive from it.

A new signal is one row, anywhere in the table. Stores hold signals by name, so never rename one.
"""

import dataclasses
from collections.abc import Iterable, Mapping

from oxywatch.errors import NewerFormatError
from oxywatch.monitor.colours import AMBER, BLUE, CYAN, GREEN, GREY, PINK, RED, VIOLET
from oxywatch.monitor.columns import Field, shown

Conversion = tuple[float, float]
"""Scale and offset that take a value in another unit to the signal's own."""

FRESH_MIN = 5
"""How long most values may be used when no newer one comes."""


@dataclasses.dataclass(frozen=True, slots=True)
class Signal:
    name: str
    label: str
    unit: str
    low: float
    high: float
    """Values outside `low` to `high` are impossible and rejected. Dangerous ones lie inside."""
    events: tuple[str, ...]
    """The event types that carry it."""
    colour: str
    decimals: int = 0
    """How many a screen shows."""
    fresh_min: int = FRESH_MIN
    """How long a value may be shown or used, with its age, when no newer one comes."""
    other_units: Mapping[str, Conversion] = dataclasses.field(default_factory=dict)
    age_column: str = ""
    """For a signal that `minutes` holds while it is fresh: the column that gives its age."""
    setting: bool = False
    """A minute holds a setting's last value, and a measurement's mean."""
    stands_in_for: str = ""
    """Where two feeds measure one signal, this row takes the values of the less trusted feed."""

    @property
    def field(self) -> Field:
        return shown(self.name, self.label, self.unit, self.colour, self.label, self.decimals)

    def refusal(self, value: float) -> str | None:
        """Why this value is impossible, or None."""
        if self.low <= value <= self.high:
            return None
        return f"{self.name} {value:g} is outside {self.low:g} to {self.high:g} {self.unit}".strip()


_CPB, _VITALS, _GAS, _CASE = ("cpb",), ("vitals",), ("gas",), ("case",)
_KPA = {"kPa": (7.50062, 0.0)}
_FAHRENHEIT = {"°F": (5 / 9, -160 / 9)}
_FRACTION = {"fraction": (100.0, 0.0)}
_ML_MIN = {"mL/min": (0.001, 0.0)}
_HB_UNITS = {"g/L": (0.1, 0.0), "mmol/L": (1.611, 0.0)}

# fmt: off
_TABLE = (
    Signal("flow_l_min", "Pump flow", "L/min", 0, 15, _CPB, GREEN, 2, 5, _ML_MIN),
    Signal("ci_l_min_m2", "Flow index", "L/min/m²", 0, 10, _CPB, GREEN, 2),
    Signal("hb_g_dl", "Hb", "g/dL", 1, 28, _CPB + _GAS, PINK, 1, 1440, _HB_UNITS,
           age_column="hb_age_min"),
    Signal("hct_pct", "Hct", "%", 3, 84, _CPB + _GAS, PINK, 0, 1440, _FRACTION),
    Signal("sao2_pct", "SaO2", "%", 1, 100, _CPB, RED, 0, 5, _FRACTION),
    Signal("svo2_pct", "SvO2", "%", 1, 100, _CPB + _VITALS, BLUE, 0, 5, _FRACTION),
    Signal("temp_c", "Temperature", "°C", 8, 45, _CPB + _VITALS, AMBER, 1, 5, _FAHRENHEIT),
    Signal("pao2_mmhg", "PaO2", "mmHg", 1, 800, _CPB, RED, 0, 5, _KPA),
    Signal("arterial_temp_c", "Arterial outlet", "°C", 2, 45, _CPB, RED, 1, 5, _FAHRENHEIT),
    Signal("venous_temp_c", "Venous inlet", "°C", 2, 45, _CPB, BLUE, 1, 5, _FAHRENHEIT),
    Signal("hr_bpm", "Heart rate", "/min", 0, 400, _VITALS, GREEN),
    Signal("spo2_pct", "SpO2", "%", 1, 100, _VITALS, CYAN, 0, 5, _FRACTION),
    Signal("spo2_pre_pct", "Preductal SpO2", "%", 1, 100, _VITALS, CYAN, 0, 5, _FRACTION),
    Signal("spo2_post_pct", "Postductal SpO2", "%", 1, 100, _VITALS, BLUE, 0, 5, _FRACTION),
    Signal("etco2_mmhg", "End-tidal CO2", "mmHg", 0, 200, _VITALS, AMBER, 0, 5, _KPA),
    Signal("map_mmhg", "MAP", "mmHg", 1, 300, _VITALS, RED, 0, 5, _KPA),
    Signal("sbp_mmhg", "Systolic pressure", "mmHg", 1, 360, _VITALS, RED, 0, 5, _KPA),
    Signal("dbp_mmhg", "Diastolic pressure", "mmHg", 1, 300, _VITALS, RED, 0, 5, _KPA),
    Signal("cvp_mmhg", "CVP", "mmHg", -20, 360, _VITALS, BLUE, 0, 5, _KPA),
    Signal("glenn_mmhg", "Glenn pressure", "mmHg", -20, 360, _VITALS, VIOLET, 0, 5, _KPA),
    Signal("atrial_mmhg", "Atrial pressure", "mmHg", -20, 360, _VITALS, AMBER, 0, 5, _KPA),
    Signal("nirs_left_pct", "NIRS left", "%", 1, 100, _VITALS, VIOLET),
    Signal("nirs_right_pct", "NIRS right", "%", 1, 100, _VITALS, PINK),
    Signal("nirs_cerebral_pct", "NIRS cerebral", "%", 1, 100, _VITALS, VIOLET),
    Signal("nirs_somatic_pct", "NIRS somatic", "%", 1, 100, _VITALS, GREY),
    Signal("fio2", "FiO2", "", 0.14, 1, _VITALS + _GAS, GREY, 2, 360, {"%": (0.01, 0.0)},
           age_column="fio2_age_min", setting=True),
    Signal("mean_airway_cmh2o", "Mean airway pressure", "cmH2O", 0, 80, _VITALS, GREY, 0, 120),
    Signal("cardiac_output_l_min", "Cardiac output", "L/min", 0.02, 25, _VITALS, GREEN, 2, 15,
           _ML_MIN),
    Signal("vco2_ml_min", "VCO2", "mL/min", 1, 1500, _VITALS, AMBER, 0, 15),
    Signal("rq", "Respiratory quotient", "", 0.4, 2, _VITALS, GREY, 2, 15),
    Signal("mean_alveolar_pco2_mmhg", "Mean alveolar PCO2", "mmHg", 1, 250, _VITALS, AMBER, 0, 15,
           _KPA),
    Signal("pump_temp_c", "Pump temperature", "°C", 8, 45, _CPB, GREY, 1, 5, _FAHRENHEIT,
           stands_in_for="temp_c"),
    Signal("catheter_svo2_pct", "Catheter SvO2", "%", 1, 100, _VITALS, BLUE, 0, 5, _FRACTION,
           stands_in_for="svo2_pct"),
    Signal("ph", "pH", "", 6, 8.2, _GAS, GREY, 2, 360),
    Signal("po2_mmhg", "PO2", "mmHg", 1, 800, _GAS, RED, 0, 360, _KPA),
    Signal("pco2_mmhg", "PCO2", "mmHg", 3, 300, _GAS, AMBER, 0, 360, _KPA),
    Signal("so2_pct", "SO2", "%", 1, 100, _GAS, CYAN, 0, 360, _FRACTION),
    Signal("pn2_mmhg", "PN2", "mmHg", 0, 760, _GAS, GREY, 0, 360, _KPA),
    Signal("lactate_mmol_l", "Lactate", "mmol/L", 0.01, 40, _GAS, AMBER, 1, 360,
           {"mg/dL": (0.111, 0.0)}, age_column="lactate_age_min"),
    Signal("age_days", "Age", "days", 0, 45_000, _CASE, GREY, 0, 0,
           {"years": (365.25, 0.0), "months": (30.4375, 0.0), "weeks": (7.0, 0.0)}),
    Signal("weight_kg", "Weight", "kg", 0.3, 400, _CASE, GREY, 1, 0,
           {"g": (0.001, 0.0), "lb": (0.45359237, 0.0)}),
    Signal("height_cm", "Height", "cm", 20, 250, _CASE, GREY, 0, 0,
           {"m": (100.0, 0.0), "in": (2.54, 0.0)}),
    Signal("bsa_m2", "BSA", "m²", 0.04, 4, _CASE, GREY, 2, 0),
)
# fmt: on

SIGNALS: Mapping[str, Signal] = {signal.name: signal for signal in _TABLE}

SAMPLED = tuple(s.name for s in _TABLE if {"cpb", "vitals"} & set(s.events))
"""The signals that are binned into minutes."""

POSITION: Mapping[str, int] = {name: position for position, name in enumerate(SAMPLED)}

HELD: Mapping[str, str] = {s.name: s.age_column for s in _TABLE if s.age_column}
"""The signals that minutes carry forward, and the columns that give their ages."""

STAND_INS: Mapping[str, str] = {s.name: s.stands_in_for for s in _TABLE if s.stands_in_for}
"""Each stand-in, and the signal that it serves for when that has no value of its own."""

DUCTAL_SPO2 = ("spo2_pre_pct", "spo2_post_pct")
CEREBRAL_NIRS = ("nirs_left_pct", "nirs_right_pct", "nirs_cerebral_pct")
"""Stored baselines are in this order, so only ever append."""

LONG_LASTING = tuple(name for name in SAMPLED if SIGNALS[name].fresh_min > 30)
"""Sampled signals whose last value still counts after half an hour."""


def positions_of(names: Iterable[str]) -> list[int]:
    """Where signals that were stored by name now stand in `SAMPLED`."""
    try:
        return [POSITION[name] for name in names]
    except KeyError as unknown:
        message = f"stored by a newer oxywatch, with a signal that this one lacks: {unknown!s:.60}"
        raise NewerFormatError(message) from None


def carried_by(event_type: str) -> tuple[str, ...]:
    return tuple(signal.name for signal in _TABLE if event_type in signal.events)
