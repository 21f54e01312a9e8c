"""Why a gas gets no Glenn score. Each reason ends with what to do, in the page's own words."""

from oxywatch.models.glenn.classifier import GlennModel, Scope
from oxywatch.monitor.gases.draws import Draw
from oxywatch.monitor.gases.glenn_inputs import (
    LINES,
    UNSUPPORTED_PHASES,
    Measured,
    as_visit,
    glenn_line_jumped,
    last_reading,
)

_OLDEST_DAYS = 6 * 365.25
_REPEAT = "draw another SVC gas and use “Enter gas”"
REENTER = "“Withdraw” this gas and use “Enter gas” again"
_READINGS = "use “Enter readings”"


def wrong_setting(draw: Draw) -> str | None:
    if draw.circulation != "glenn":
        return (
            f"The circulation is {draw.circulation or 'not recorded'}, and the model needs a "
            "Glenn. If this child has one, use “Set circulation”"
        )
    if draw.site != "svc":
        site = (draw.site or "not recorded").replace("_", " ")
        return f"The sample is not from the SVC: its site is {site}. Draw one, and use “Enter gas”"
    if draw.phase in UNSUPPORTED_PHASES:
        return (
            f"The model does not apply in the {draw.phase.replace('_', ' ')} phase. "
            "If that had ended by the draw, declare the right phase with “Earlier…”"
        )
    if draw.age_days is not None and draw.age_days > _OLDEST_DAYS:
        return (
            "The model describes a young child, and this patient is over 6 years old. "
            "If the age is wrong, change it under “Correct weight”"
        )
    if "so2_pct" not in draw.gas:
        return f"The gas has no measured saturation. If the analyser gave one, {REENTER}"
    return None


def missing_input(now: Measured, scope: Scope) -> str | None:
    if now.saturation is None:
        absence = _absence(now.draw, "spo2_pct", scope)
        return f"No recent SpO2 or arterial saturation: {absence}. To give the SpO2, {_READINGS}"
    if "glenn_mmhg" in now.readings:
        return None
    reason = f"No recent Glenn pressure: {_absence(now.draw, 'glenn_mmhg', scope)}. "
    if last_reading(now.draw, "cvp_mmhg"):
        reason += "CVP may be a femoral line's. If it lies in the SVC, use “Set CVP line”. "
    return reason + f"To give the pressure by hand, {_READINGS}"


def implausible_input(now: Measured, model: GlennModel) -> str | None:
    arterial = "sao2_pct" if "sao2_pct" in now.readings else "spo2_pct"
    for name, (low, high) in ((arterial, model.scope.saturation_pct), *model.scope.ranges.items()):
        if name in now.readings and not low <= now.readings[name].value <= high:
            return (
                f"{now.quote(name)} is outside the model's range of {low:g} to {high:g}. "
                + _remedy(name, too_high=now.readings[name].value > high)
            )
    if glenn_line_jumped(now.draw):
        return (
            "Glenn pressure jumped at the draw. Check the patient, and the line for a flush, "
            f"then {_REPEAT}"
        )
    if now.looks_arterial():
        return (
            f"{now.quote('svc_so2_pct')} is not clearly below {now.quote(arterial)}, so the "
            f"sample may not be from the SVC. If its site or value is wrong, {REENTER}"
        )
    if (gradient_mmhg := now.gradient_mmhg()) is not None and gradient_mmhg < -2:
        return (
            "Glenn pressure is below atrial pressure. Check both lines' zero and labels, "
            f"then {_REPEAT}"
        )
    if model.is_unfamiliar(as_visit(now, 1)):
        return (
            "Taken together, the inputs are unlike those of the simulated patients. "
            f"Check the patient, the probe and the lines, then {_REPEAT}"
        )
    return None


def _absence(draw: Draw, name: str, scope: Scope) -> str:
    if last := last_reading(draw, name):
        return f"the last is stale, from {last.age_min:.0f} min before the draw"
    return f"missing or stale in the {scope.max_age_min:g} min before the draw"


def _remedy(name: str, too_high: bool) -> str:
    if name in LINES:
        fault = "flushed or blocked" if too_high else "open to air"
        return f"Check the patient, and whether the line is {fault}, then {_REPEAT}"
    if name == "spo2_pct" and too_high:
        return (
            "If the oximeter may be over-reading, draw arterial and SVC gases together "
            "and use “Enter gas”"
        )
    if name in ("spo2_pct", "hr_bpm"):
        return f"See to the patient first. If the reading was false, {_REPEAT}"
    return "Check the patient. If the value is wrong, “Withdraw” its gas and use “Enter gas” again"
