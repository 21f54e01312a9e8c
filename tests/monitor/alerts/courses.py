"""A well infant, what may go wrong with them, and the episodes that follow.

Times are minutes. `(22, 30)` is an episode raised as minute 21 closed, at 22:05, and ended at
30:05. So a breach from minute 20 with a delay of 2 is raised at 22.
"""

from dataclasses import dataclass, field

from oxywatch.monitor.alerts.balance_rules import BALANCE_RULES
from oxywatch.monitor.alerts.book import RULES
from oxywatch.monitor.kit import Kit
from tests.stories import event, infant, minute_of, phase, scored

# DO2i is 10 × 1.34 × 10 g/dL = 134 for each L/min/m², so 375 at full flow. Demand at 37 °C starts
# at 115, and this child's own is a quarter of 375.
DO2I_PER_FLOW, WARM_DEMAND = 134, 115
PUMP = {
    "ci_l_min_m2": 2.8,
    "hb_g_dl": 10,
    "sao2_pct": 100,
    "svo2_pct": 75,
    "temp_c": 37,
    "arterial_temp_c": 36,
    "venous_temp_c": 35,
}
BEDSIDE = {
    "hr_bpm": 120,
    "spo2_pct": 97,
    "map_mmhg": 65,
    "glenn_mmhg": 12,
    "nirs_left_pct": 80,
    "nirs_right_pct": 80,
    "nirs_somatic_pct": 75,
    "cvp_mmhg": 8,
    "atrial_mmhg": 6,
}
ARTERIAL = ("lactate_mmol_l", "ph", "pco2_mmhg", "po2_mmhg", "so2_pct")
"""Sent only as a change, and then as a gas each minute."""
FLOW = {
    "bypass": 2.8,
    "ecmo": 2.8,
    "cerebral_perfusion": 0.6,
    "weaning": 1.4,
    "ultrafiltration": 0.4,
}
"""The usual flow index in each phase. In any other, the pump reports 0."""
ONSET = 21


def readings(start, stop, during="bypass", early_min=0, **changes):
    """A well child's readings each minute, but for the changes. None leaves a signal out."""
    values = PUMP | BEDSIDE | {"ci_l_min_m2": FLOW.get(during, 0)} | changes
    feeds = [
        ("cpb", {name: values.get(name) for name in (*PUMP, "flow_l_min")}, {}),
        ("vitals", {name: values[name] for name in BEDSIDE}, {}),
        ("gas", {name: values.get(name) for name in ARTERIAL}, {"site": "arterial"}),
        ("gas", {"so2_pct": values.get("svc_so2_pct")}, {"site": "svc"}),
    ]
    assert values.keys() <= {*PUMP, *BEDSIDE, *ARTERIAL, "flow_l_min", "svc_so2_pct"}
    return [
        event(feed, minute + early_min, received=minute + 0.2 * bool(early_min), **sent, **site)
        for minute in range(start, stop)
        for feed, given, site in feeds
        if (sent := {name: value for name, value in given.items() if value is not None})
    ]


def admitted(first_phase="bypass", case=None):
    return [case or infant(), phase(0, first_phase), event("mark", 4, what="nirs_baseline")]


def until(minute):
    """Keeps the clock running to this minute, with no measurement."""
    return event("mark", minute - 1, what="note")


def every_minute(stop):
    """Makes the monitor judge each minute as it closes, as it does live, and not all in one go."""
    return [event("case", minute + 0.5, bed="4") for minute in range(stop)]


def episodes(tables, rule):
    def closing(text):
        return text and round(minute_of(text) - 5 / 60, 3)

    found = [row for row in tables.rows("alerts") if row["rule"] == rule]
    return [(closing(row["start"]), closing(row.get("end"))) for row in found]


def with_profile(folder, rules):
    path = folder / "unit.toml"
    path.write_text(f'format = 1\nname = "unit"\nversion = "1"\n{rules}')
    return Kit.load(profiles=path)


@dataclass(frozen=True)
class Danger:
    changes: dict = field(default_factory=dict)
    """To the readings, from the onset."""
    lasts_min: int = 9
    """Long enough to alert."""
    events: tuple = ()


DANGERS = {
    "o2_supply_low": Danger({"ci_l_min_m2": 1.6}),
    "o2_supply_falling": Danger({"ci_l_min_m2": 2.0}),
    "o2_uptake_rising": Danger({"ci_l_min_m2": 2.8, "svo2_pct": 63}),
    "o2_extraction_rising": Danger({"svo2_pct": 63, "hb_g_dl": None}),
    "o2_uptake_low": Danger({"svo2_pct": 90}),
    "o2_svo2_low": Danger({"svo2_pct": 58}),
    "o2_wean_svo2_low": Danger({"svo2_pct": 58}),
    "o2_do2i_low": Danger({"ci_l_min_m2": 2.0}),
    "pump_stopped": Danger({"ci_l_min_m2": 0}),
    "ecmo_flow_low": Danger({"ci_l_min_m2": 1.1}),
    "temp_probe_loose": Danger({"temp_c": 24}),
    "spo2_low": Danger({"spo2_pct": 88, "ci_l_min_m2": 0}),
    "spo2_low/pump_running": Danger({"spo2_pct": 88, "ci_l_min_m2": 2.8}),
    "sao2_low": Danger({"sao2_pct": 88}),
    "svo2_low": Danger({"svo2_pct": 53}),
    "map_low": Danger({"map_mmhg": 38}),
    "map_low/pump_stopped": Danger({"map_mmhg": 38, "ci_l_min_m2": 0}),
    "bypass_map_low": Danger({"map_mmhg": 33}),
    "map_high": Danger({"map_mmhg": 103}),
    "glenn_pressure_high": Danger({"glenn_mmhg": 19}),
    "nirs_low": Danger({"nirs_left_pct": 48}),
    "nirs_drop": Danger({"nirs_left_pct": 60}),
    "lactate_high": Danger({"lactate_mmol_l": 4.3}),
    "ph_low": Danger({"ph": 7.18}),
    "ph_high": Danger({"ph": 7.62}),
    "pco2_high": Danger({"pco2_mmhg": 72}),
    "pco2_low": Danger({"pco2_mmhg": 20}),
    "pao2_low": Danger({"po2_mmhg": 48}),
    "arterial_so2_low": Danger({"so2_pct": 83}),
    "venous_so2_low": Danger({"svc_so2_pct": 48}),
    "hb_low": Danger({"hb_g_dl": 6.8}),
    "spo2_high": Danger({"spo2_pct": 100}, events=(event("case", 1, limits={"spo2_high": 99}),)),
    "hr_low": Danger({"hr_bpm": 78}),
    "hr_high": Danger({"hr_bpm": 192}),
    "cvp_high": Danger({"cvp_mmhg": 17}),
    "atrial_pressure_high": Danger({"atrial_mmhg": 16}),
    "nirs_somatic_low": Danger({"nirs_somatic_pct": 43}),
    "temp_high": Danger({"temp_c": 38.7}),
    "temp_low": Danger({"temp_c": 34.8}),
    "outlet_temp_high": Danger({"arterial_temp_c": 37.3}),
    "temp_gradient": Danger({"arterial_temp_c": 24.5}),
    "rewarming_gradient": Danger({"venous_temp_c": 31.5}),
    "feed_stale": Danger(dict.fromkeys(BEDSIDE)),
    "feed_stale/pump": Danger(dict.fromkeys(PUMP)),
    "spo2_lost": Danger({"spo2_pct": None}),
    "hr_lost": Danger({"hr_bpm": None}),
    "map_lost": Danger({"map_mmhg": None}),
    "nirs_lost": Danger({"nirs_left_pct": None}),
    "nirs_somatic_lost": Danger({"nirs_somatic_pct": None}),
    "supply_unknown": Danger({"sao2_pct": None}, lasts_min=12),
    "svo2_implausible": Danger({"sao2_pct": 96, "svo2_pct": 98}),
    "size_implausible": Danger(events=(event("case", ONSET + 0.5, weight_kg=70),)),
    "bypass_lapsed": Danger({"ci_l_min_m2": 0}, lasts_min=65),
    "arrest_long": Danger(lasts_min=95),
    "cerebral_perfusion_long": Danger(lasts_min=95),
    "flow_undeclared": Danger({"ci_l_min_m2": 2.8}),
    "clock_ahead": Danger({"early_min": 3}),
}
"""What raises each rule, only a little past its limit. After a `/` comes a second way."""

TOLD_AS_STORIES = {"no_data", "clock_behind", "phase_doubted", "scoring_failed"}
"""No change of readings raises these. test_never_quiet.py and test_late_news.py have them."""
TABLED = {rule.name for rule in RULES if rule not in BALANCE_RULES} - TOLD_AS_STORIES
"""The balance rules take hours, so test_balance_rules.py has their limits and phases."""
GAS_RULES = (
    "lactate_high", "ph_low", "ph_high", "pco2_high", "pco2_low", "pao2_low", "arterial_so2_low",
    "venous_so2_low",
)  # fmt: skip


def rule_of(danger):
    return danger.partition("/")[0]


def endangered(danger, during, *later, lasts_min=None, declared=ONSET - 1, using=None):
    """Scores a child who is well on bypass, goes on to another phase, and then meets the danger."""
    danger = DANGERS[danger]
    lasts_min = danger.lasts_min if lasts_min is None else lasts_min
    return scored(
        admitted(),
        readings(0, declared),
        phase(declared, during),
        readings(declared, ONSET, during),
        readings(ONSET, ONSET + lasts_min, during, **danger.changes),
        list(danger.events if lasts_min else ()),
        *later,
        using=using,
    )


def table(text):
    """The rows of a table with a heading and columns set apart by spaces."""
    heading, *rows = (line.split() for line in text.splitlines() if line.strip())
    return [dict(zip(heading, row, strict=True)) for row in rows]
