"""The signal that a plain limit watches, and what people call the limit."""

from oxywatch.monitor.signals import SIGNALS, Signal

_WATCHED = {
    "spo2": "spo2_pct", "sao2": "sao2_pct", "svo2": "svo2_pct", "hr": "hr_bpm", "map": "map_mmhg",
    "bypass_map": "map_mmhg", "cvp": "cvp_mmhg", "atrial_pressure": "atrial_mmhg",
    "glenn_pressure": "glenn_mmhg", "nirs": "nirs_cerebral_pct", "temp": "temp_c",
    "nirs_somatic": "nirs_somatic_pct", "lactate": "lactate_mmol_l", "ph": "ph",
    "pco2": "pco2_mmhg", "pao2": "pao2_mmhg", "hb": "hb_g_dl",
}  # fmt: skip
"""The signal of each pair of rules, whose names go on with `_low` and `_high`."""


def watched_by(rule: str) -> Signal | None:
    return SIGNALS.get(_WATCHED.get(rule.rpartition("_")[0], ""))


def limit_name(rule: str) -> str:
    subject, _, side = rule.rpartition("_")
    if signal := watched_by(rule):
        return f"{signal.label} {side}" + " on bypass" * (subject == "bypass_map")
    return rule.replace("_", " ").capitalize()
