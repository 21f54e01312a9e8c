"""The numeric columns of `minutes`: the sampled signals, and what is derived from them.

The tables, the page, Grafana and the docs all take a derived column's label and unit from here.
"""

from enum import IntEnum
from functools import cache

from oxywatch.models.balance.estimate import NEEDS_ARTERIAL, NEEDS_VENOUS
from oxywatch.monitor.colours import AMBER, BLUE, GREEN, GREY, ORANGE, PINK, RED, TEAL, VIOLET
from oxywatch.monitor.columns import shown
from oxywatch.monitor.signals import HELD, SAMPLED, SIGNALS

_O2 = "mL/min/m²"


class StandIn(IntEnum):
    """What serves, on a pump, for an SaO2 or a temperature that is missing or not believed."""

    PAO2 = 1
    GAS = 2
    VENOUS_LINE = 3
    SECOND_PROBE = 4
    OUTLET = 5
    LAST_READING = 6
    LAST_CHARTED = 7


STAND_IN_WORDS = {
    StandIn.PAO2: "from PaO2",
    StandIn.GAS: "from a gas",
    StandIn.VENOUS_LINE: "from the venous line",
    StandIn.SECOND_PROBE: "from the pump's probe",
    StandIn.OUTLET: "from the arterial line",
    StandIn.LAST_READING: "as last believed",
    StandIn.LAST_CHARTED: "as last charted",
}
STOOD_IN = {"sao2_from": "SaO2", "temp_from": "temperature"}


@cache
def stand_ins_in_words(*codes: int) -> str:
    """From a minute's `STOOD_IN` columns, with 0 for none."""
    used = zip(STOOD_IN.values(), codes, strict=True)
    return "; ".join(f"{what} {STAND_IN_WORDS[StandIn(code)]}" for what, code in used if code)


def _codes(*sources: StandIn) -> str:
    return "Its stand-in: " + "; ".join(f"{s.value}, {STAND_IN_WORDS[s]}" for s in sources)


# fmt: off
DERIVED = (
    *(shown(age, f"{SIGNALS[name].label} age", "min", GREY, f"Age of the held `{name}`")
      for name, age in HELD.items()),
    shown("bsa_m2", "BSA", "m²", GREY, "Body surface area: as given, or by Haycock", decimals=2),
    shown("nirs_drop_pct", "NIRS fall", "%", VIOLET,
          "The larger cerebral fall, as a share of its baseline"),
    shown("flow_ml_kg_min", "Flow by weight", "mL/kg/min", GREEN, "Pump flow / weight"),
    shown("used_sao2_pct", "SaO2 used", "%", RED, "In a pump run: SaO2, or its stand-in"),
    shown("sao2_from", "SaO2 source", "", GREY,
          _codes(*list(StandIn)[:2], StandIn.LAST_CHARTED)),
    shown("used_temp_c", "Temperature used", "°C", AMBER,
          "In a pump run: temperature, or its stand-in", decimals=1),
    shown("temp_from", "Temperature source", "", GREY, _codes(*list(StandIn)[2:])),
    shown("probe_loose", "Probe loose", "", GREY, "1 where `temp_c` is not believed"),
    shown("do2i", "DO2i", _O2, TEAL, "Delivery: 1.34 mL/g, no dissolved oxygen"),
    shown("vo2i", "VO2i", _O2, BLUE, "Uptake: delivery × OER"),
    shown("dissolved_do2i", "Dissolved O2", _O2, TEAL, "What plasma gives up, from PaO2"),
    shown("total_vo2i", "Uptake", _O2, BLUE, "`vo2i`, and dissolved oxygen where it is known"),
    shown("oer", "OER", "fraction", ORANGE, "Extraction: (SaO2 − SvO2) / SaO2"),
    shown("demand_vo2i", "GARIX demand", _O2, AMBER, "Demand by GARIX, on bypass"),
    shown("required_oer", "GARIX OER", "fraction", AMBER, "GARIX's demand / delivery"),
    shown("alert_demand_vo2i", "Demand", _O2, VIOLET,
          "This child's demand, which the target and the alerts use"),
    shown("needed_oer", "Needed OER", "fraction", VIOLET, "The extraction that would meet it"),
    shown("target_do2i", "Target", _O2, GREY, "The delivery below which supply counts as low"),
    shown("needed_ci_l_min_m2", "Flow needed", "L/min/m²", GREEN,
          "The flow index that would end the alert for low supply", decimals=2),
    shown("needed_hb_g_dl", "Hb needed", "g/dL", PINK, "Or the Hb, up to 15", decimals=1),
    shown("oer_next", "OER forecast", "fraction", AMBER,
          "Next minute's OER, with settings held"),
    shown("oer_next_lo", "Forecast, low end", "fraction", ORANGE, "Its 90% interval, low end"),
    shown("oer_next_hi", "Forecast, high end", "fraction", ORANGE, "Its 90% interval, high end"),
    shown("oer_10", "OER in 10 min", "fraction", BLUE, "OER in 10 minutes, with settings held"),
    shown("pump_run", "Pump run", "", GREY,
          "The number of this pump run. The totals below are this run's so far"),
    shown("run_min", "Run", "min", GREY, "Time since the run began"),
    shown("bypass_min", "Bypass", "min", GREEN, "Time on whole-body bypass"),
    shown("arrest_min", "Arrest", "min", RED, "Time in circulatory arrest"),
    shown("cerebral_min", "Cerebral", "min", VIOLET, "Time on cerebral perfusion"),
    shown("weaning_min", "Weaning", "min", TEAL, "Time spent weaning"),
    shown("clamp_min", "Clamp", "min", AMBER, "Cross-clamp time, from marks"),
    shown("assessed_min", "Assessed", "min", GREY,
          "Bypass minutes with a known delivery and target"),
    shown("deficit_min", "Below target", "min", RED, "Minutes below target"),
    shown("deficit_area", "Deficit", "mL/m²", RED, "Area below target"),
    shown("worst_episode_min", "Longest episode", "min", RED,
          "The longest stretch below target"),
    shown("worst_episode_area", "Largest episode", "mL/m²", RED,
          "The largest area of one stretch"),
    shown("svo2_est_pct", "SvO2 estimate", "%", BLUE, "Venous saturation off the pump, estimated"),
    shown("svo2_est_lo", "Estimate, low end", "%", BLUE, "Its 90% interval, low end"),
    shown("svo2_est_hi", "Estimate, high end", "%", BLUE, "Its 90% interval, high end"),
    shown("p_svo2_below_40", "Below 40%", "fraction", RED, "The chance that it is below 40%"),
    shown("p_svo2_below_50", "Below 50%", "fraction", AMBER, "The chance that it is below 50%"),
    shown("oer_est", "OER estimate", "fraction", ORANGE, "Extraction, estimated"),
    shown("oer_own", "Own OER", "fraction", GREY, "This child's extraction at rest"),
    shown("qp_qs", "Qp:Qs", "", TEAL, "Lung flow over body flow, where blood mixes", decimals=1),
    shown("qp_qs_lo", "Qp:Qs, low end", "", TEAL, "Its 90% interval, low end", decimals=1),
    shown("qp_qs_hi", "Qp:Qs, high end", "", TEAL, "Its 90% interval, high end", decimals=1),
    shown("balance_needs", "Estimate needs", "", GREY,
          "Why there is no estimate: 1, nothing venous; 2, nothing arterial; 3, neither"),
)
# fmt: on

_VENOUS = "NIRS, or a gas from the SVC or pulmonary artery"
_ARTERIAL = "SpO2, or an arterial gas"
BALANCE_NEEDS = {
    NEEDS_VENOUS: f"It needs {_VENOUS}.",
    NEEDS_ARTERIAL: f"It needs {_ARTERIAL}.",
    NEEDS_VENOUS + NEEDS_ARTERIAL: f"It needs {_VENOUS}; and {_ARTERIAL}.",
}
"""What would help, by `balance_needs`."""

TIMERS = ("bypass_min", "arrest_min", "cerebral_min", "weaning_min", "clamp_min")
_FROM_GASES_ALONE = [name for name in HELD if name not in SAMPLED]

MINUTE_FIELDS = (*(SIGNALS[name].field for name in (*SAMPLED, *_FROM_GASES_ALONE)), *DERIVED)
MINUTE_NUMBERS = tuple(field.name for field in MINUTE_FIELDS)
"""Their names, starting with `SAMPLED`."""
MINUTE_POSITION = {name: position for position, name in enumerate(MINUTE_NUMBERS)}
