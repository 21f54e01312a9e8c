"""The files that a unit would deploy. `oracle.LIMITS` says what they are meant to do."""

import json
from importlib.resources import files

_NEONATE, _INFANT, _GLENN = "under_days = 31", "under_days = 366", 'circulation = ["glenn"]'
_RULES = {  # The delay, the limit, and the groups that have another.
    "unit 1": {
        "spo2_low": (2, 90, {_GLENN: 73}),
        "map_low": (3, 48, {_NEONATE: 35, _INFANT: 40}),
        "hr_high": (1, 170, {_INFANT: 190}),
        "nirs_low": (1, 50, {_GLENN: 40}),
    },
    "unit 2": {
        "spo2_low": (1, 82, {_GLENN: 80}),
        "map_low": (2, 55, {_NEONATE: 40, _INFANT: 48}),
        "hr_high": (1, 170, {_NEONATE: 200}),
        "nirs_low": (2, 40, {}),
    },
}


def other_profile(label):
    return next(other for other in _RULES if other != label)


def write_profile(folder, label):
    """Over the last one."""
    lines = ["format = 1", 'name = "unit"', f"version = {label[-1]}", 'approved_by = "a test"']
    lines += ["[rules.nirs_drop]", "enabled = false"]
    for rule, (delay_min, limit, others) in _RULES[label].items():
        groups = ", ".join(f"{{ {who}, limit = {other} }}" for who, other in others.items())
        lines += [f"[rules.{rule}]", f"delay_min = {delay_min}", "hysteresis = 2"]
        lines += [f"limit = {limit}", f"groups = [{groups}]"]
    (folder / "profile.toml").write_text("\n".join(lines))
    return folder / "profile.toml"


def write_model(folder, number):
    """A refitted GARIX. The file of the last one is gone."""
    model = json.loads((files("oxywatch.models") / "weights/garix.json").read_text())
    model["demand"]["vo2i_at_knots"][-1] += number / 100
    (folder / "garix.json").write_text(json.dumps(model))
    return folder / "garix.json"
