"""Plain limits on what monitors and pumps measure. None of them waits for a model."""

import numpy as np

from oxywatch.models.oxygen import saturation_pct
from oxywatch.models.series import last_set
from oxywatch.monitor.alerts.profile import Threshold
from oxywatch.monitor.alerts.rule import (
    IN_CARE,
    OFF_PUMP,
    Condition,
    Rule,
    Side,
    above,
    below,
    unit_of,
)
from oxywatch.monitor.alerts.watch import FLOW, Watch, earlier
from oxywatch.monitor.chart.cases import bsa_from_weight_m2
from oxywatch.monitor.chart.charted import STARTING_MIN
from oxywatch.monitor.chart.minutes import nirs_drop_pct
from oxywatch.monitor.chart.spans import PUMP_PHASES
from oxywatch.monitor.chart.weaning import FLOWING_L_MIN, is_flowing
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import CEREBRAL_NIRS, DUCTAL_SPO2, SIGNALS, STAND_INS
from oxywatch.monitor.times import Flags

_CIRCUIT = (*PUMP_PHASES, "ecmo")
_OWN_LUNGS = tuple(phase for phase in OFF_PUMP if phase not in ("ecmo", "weaning"))
_OXIMETERS = ("spo2_pct", *DUCTAL_SPO2)
_LINES = ("arterial_temp_c", "venous_temp_c")
_REWARMING_FROM_C = 30
_CEREBRAL_SHARE = 0.25
"""The brain alone may get as little as 15 mL/kg/min, so the pump has stopped only far below it."""
_BRAIN_ONLY, _WEANING = PHASES.index("cerebral_perfusion"), PHASES.index("weaning")


def limit_on(signal: str, side: Side, name: str, phases: tuple[str, ...]) -> Rule:
    label, unit, decimals = SIGNALS[signal].label, unit_of(signal), SIGNALS[signal].decimals

    def check(watch: Watch, threshold: Threshold) -> Condition:
        return side(watch[signal], threshold, label, unit, decimals)

    def may_breach(watch: Watch, threshold: Threshold) -> bool:
        lowest, highest = watch.extremes(signal)
        return lowest < threshold.limit if side is below else highest > threshold.limit

    spares = [spare for spare, main in STAND_INS.items() if main == signal]
    return Rule(name, phases, check, (signal, *spares), may_breach)


def _do2i_low(watch: Watch, threshold: Threshold) -> Condition:
    return below(watch["do2i"], threshold, "DO2i", " mL/min/m²")


def _lowest_oximeter(watch: Watch, threshold: Threshold) -> Condition:
    if not watch.chart.means.has_any(DUCTAL_SPO2).any():
        return below(watch["spo2_pct"], threshold, "SpO2", "%")
    # Plain SpO2 comes last, so that a ductal probe which serves for it is the one named.
    probes = {name: watch[name] for name in reversed(_OXIMETERS)}
    lowest_pct = np.fmin.reduce(list(probes.values()))
    low = below(lowest_pct, threshold, "", "")

    def explain(at: int) -> str:
        name = next(name for name, values in probes.items() if values[at] == lowest_pct[at])
        return below(lowest_pct, threshold, SIGNALS[name].label, "%").explain(at)

    # A probe that was low when it fell off has not recovered.
    last_pct = np.fmin.reduce([lowest_pct, *map(watch.last_known, DUCTAL_SPO2)])
    cleared = low.cleared & below(last_pct, threshold, "", "").cleared
    return low._replace(cleared=cleared, explain=explain)


def _unless_pumped(low: Condition, watch: Watch, where: Flags | bool = True) -> Condition:
    """A pump that is stopped or silent may have been weaned without a word, and then the bedside's
    limits are all that watches the child."""
    placing = watch.placing
    if not placing.pump_run.any():
        return low
    flowing = is_flowing(watch["flow_l_min"], watch["ci_l_min_m2"])
    starting = ((watch.minute == placing.start) | watch.awaits_row) & (placing.doubted < 0)
    in_run = (placing.pump_run > 0) & where
    pumped = in_run & flowing
    excused = pumped | (in_run & starting)
    return low._replace(breached=low.breached & ~excused, cleared=low.cleared | pumped)


def _spo2_low(watch: Watch, threshold: Threshold) -> Condition:
    """An oximeter means little without a pulse. In a wean there is one, and the lungs must work."""
    pulseless = watch.placing.phase != _WEANING
    return _unless_pumped(_lowest_oximeter(watch, threshold), watch, pulseless)


def _map_low(watch: Watch, threshold: Threshold) -> Condition:
    """While the pump runs, the lower limit of `bypass_map_low` holds."""
    low = below(watch["map_mmhg"], threshold, "MAP", " mmHg")
    # A pump that has never reported, as where only the bedside is connected, has not stopped.
    known = np.fmax(*map(watch.last_known, FLOW)) if watch.placing.pump_run.any() else 0.0
    unfed = (watch.placing.pump_run > 0) & np.isnan(known) & ~watch.on_no_pump
    low = low._replace(breached=low.breached & ~unfed, cleared=low.cleared | unfed)
    return _unless_pumped(low, watch)


def _map_may_be_low(watch: Watch, threshold: Threshold) -> bool:
    return watch.extremes("map_mmhg")[0] < threshold.limit


def _pump_has_stopped(watch: Watch, threshold: Threshold) -> tuple[Flags, Flags]:
    """Where it has, and where it is running again."""
    share = np.where(watch.placing.phase == _BRAIN_ONLY, _CEREBRAL_SHARE, 1.0)
    ci, flow_l_min = watch["ci_l_min_m2"] / share, watch["flow_l_min"] / share
    unsized = np.isnan(ci)
    stopped = (ci < threshold.limit) | (unsized & (flow_l_min < FLOWING_L_MIN))
    running = ci >= threshold.limit + threshold.hysteresis
    return stopped, running | (unsized & (flow_l_min >= FLOWING_L_MIN))


def _pump_stopped(watch: Watch, threshold: Threshold) -> Condition:
    stopped, running = _pump_has_stopped(watch, threshold)
    # The first minute of a phase mostly belongs to the one before, and more if the feed lags.
    late_min = np.fmax(*(watch.lateness(name).late_min for name in FLOW)) if watch.chart.news else 0
    settled = watch.minute > watch.placing.start + np.clip(np.ceil(np.nan_to_num(late_min)), 0, 2)
    # But a wean that has just turned out to be none must not delay it.
    settled |= earlier(watch.placing.phase.astype(np.float64), 1) == _WEANING
    # Bypass is often declared a little before flow has come up.
    since_min = watch.minute - watch.placing.run_start
    has_run = np.arange(len(running)) - last_set(running) <= since_min
    settled &= (watch.placing.pump_run == 0) | (since_min >= STARTING_MIN) | has_run

    def explain(at: int) -> str:
        by_weight = watch["flow_ml_kg_min"][at]
        state = f"is down to {by_weight:.0f} mL/kg/min" if by_weight >= 1 else "has stopped"
        return f"Pump flow {state}, and neither arrest nor weaning was declared."

    return Condition(stopped & settled, running, explain)


def _pump_may_have_stopped(watch: Watch, threshold: Threshold) -> bool:
    lowest_l_min, lowest_ci = (watch.extremes(name)[0] for name in FLOW)
    return lowest_ci < threshold.limit or lowest_l_min < FLOWING_L_MIN


def _ecmo_flow_low(watch: Watch, threshold: Threshold) -> Condition:
    ci = watch["ci_l_min_m2"]
    if weight_kg := watch.chart.history.latest.weight_kg:  # in an emergency, nobody takes a height
        ci = np.where(np.isnan(ci), watch["flow_l_min"] / bsa_from_weight_m2(weight_kg), ci)
    return below(ci, threshold, "ECMO flow", " L/min/m²", 2)


def _sao2_low(watch: Watch, threshold: Threshold) -> Condition:
    """Of blood from the oxygenator. A gas has its own limits, so only PaO2 stands in."""
    of_pao2 = saturation_pct(watch["pao2_mmhg"])
    sao2_pct = np.where(np.isnan(watch["sao2_pct"]), of_pao2, watch["sao2_pct"])
    return below(sao2_pct, threshold, "SaO2", "%")


def _sao2_may_be_low(watch: Watch, threshold: Threshold) -> bool:
    return watch.extremes("sao2_pct")[0] < threshold.limit or not watch.is_complete("sao2_pct")


def _nirs_low(watch: Watch, threshold: Threshold) -> Condition:
    low = below(
        np.fmin.reduce([watch[side] for side in CEREBRAL_NIRS]), threshold, "Cerebral NIRS", "%"
    )
    # A probe that was low when it fell off has not recovered.
    last_pct = np.fmin.reduce([watch.last_known(side) for side in CEREBRAL_NIRS])
    return low._replace(cleared=low.cleared & below(last_pct, threshold, "", "").cleared)


def _nirs_may_be_low(watch: Watch, threshold: Threshold) -> bool:
    return any(watch.extremes(side)[0] < threshold.limit for side in CEREBRAL_NIRS)


def _nirs_drop(watch: Watch, threshold: Threshold) -> Condition:
    drop = above(watch["nirs_drop_pct"], threshold, "The fall in cerebral NIRS from baseline", "%")
    last_pct = nirs_drop_pct(watch.minute, list(map(watch.last_known, CEREBRAL_NIRS)), watch.chart)
    return drop._replace(cleared=drop.cleared & above(last_pct, threshold, "", "").cleared)


def _nirs_may_have_dropped(watch: Watch, threshold: Threshold) -> bool:
    return watch.extremes("nirs_drop_pct")[1] > threshold.limit


def _temp_gradient(watch: Watch, threshold: Threshold) -> Condition | None:
    if not watch.has("venous_temp_c"):
        return None
    gradient_c = abs(watch["arterial_temp_c"] - watch["venous_temp_c"])
    return above(gradient_c, threshold, "The outlet-to-inlet gradient", " °C", 1)


def _rewarming_gradient(watch: Watch, threshold: Threshold) -> Condition | None:
    if not watch.has("venous_temp_c"):
        return None
    outlet_c = watch["arterial_temp_c"]
    gradient_c = (outlet_c - watch["venous_temp_c"]) * (outlet_c >= _REWARMING_FROM_C)
    return above(gradient_c, threshold, "The rewarming gradient", " °C", 1)


LIMIT_RULES = (
    Rule("o2_do2i_low", ("bypass",), _do2i_low, FLOW),
    Rule(
        "pump_stopped",
        ("bypass", "cerebral_perfusion", "ecmo"),
        _pump_stopped,
        FLOW,
        _pump_may_have_stopped,
    ),
    Rule("ecmo_flow_low", ("ecmo",), _ecmo_flow_low, FLOW),
    Rule("spo2_low", (*OFF_PUMP, "bypass"), _spo2_low, _OXIMETERS),
    limit_on("spo2_pct", above, "spo2_high", _OWN_LUNGS),
    Rule(
        "sao2_low",
        ("bypass", "cerebral_perfusion", "weaning", "ecmo"),
        _sao2_low,
        ("sao2_pct",),
        _sao2_may_be_low,
    ),
    limit_on("svo2_pct", below, "svo2_low", OFF_PUMP),
    limit_on("hr_bpm", below, "hr_low", OFF_PUMP),
    limit_on("hr_bpm", above, "hr_high", OFF_PUMP),
    Rule("map_low", (*OFF_PUMP, "bypass"), _map_low, ("map_mmhg",), _map_may_be_low),
    limit_on("map_mmhg", below, "bypass_map_low", ("bypass", "weaning")),
    limit_on("map_mmhg", above, "map_high", IN_CARE),
    limit_on("cvp_mmhg", above, "cvp_high", (*OFF_PUMP, "bypass")),
    limit_on("atrial_mmhg", above, "atrial_pressure_high", OFF_PUMP),
    limit_on("glenn_mmhg", above, "glenn_pressure_high", OFF_PUMP),
    Rule("nirs_low", IN_CARE, _nirs_low, CEREBRAL_NIRS, _nirs_may_be_low),
    Rule("nirs_drop", IN_CARE, _nirs_drop, CEREBRAL_NIRS, _nirs_may_have_dropped),
    limit_on("nirs_somatic_pct", below, "nirs_somatic_low", (*OFF_PUMP, "bypass")),
    limit_on("temp_c", above, "temp_high", IN_CARE),
    limit_on("temp_c", below, "temp_low", ("icu", "transport")),
    limit_on("arterial_temp_c", above, "outlet_temp_high", _CIRCUIT),
    Rule("temp_gradient", _CIRCUIT, _temp_gradient, _LINES),
    Rule("rewarming_gradient", _CIRCUIT, _rewarming_gradient, _LINES),
)
