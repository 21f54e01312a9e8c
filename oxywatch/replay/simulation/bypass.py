"""A child's course through an operation: the perfusionist's settings and the body's answer."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from oxywatch.models.oxygen import Column
from oxywatch.replay.simulation.balance import (
    Balance,
    Supply,
    Tissues,
    draw_tissues,
    find_events,
    settle,
)
from oxywatch.replay.simulation.course import (
    STEPS_PER_MIN,
    Course,
    SimulatedChild,
    SimulatedGas,
    Truth,
    by_minute,
    gas_ph,
    lag,
    ramp,
    steps,
    stretches,
    wander,
)
from oxywatch.replay.simulation.scenario_file import Norwood, Operation
from oxywatch.replay.simulation.sensors import as_read, draw_sensors
from oxywatch.replay.simulation.surgery import (
    RECOVERY_MIN,
    FaultPlan,
    OperationPlan,
    plan_norwood,
    plan_operation,
)

_PUMP_PHASES = ("bypass", "arrest", "cerebral_perfusion", "weaning")
# The share of full flow that a perfusionist runs at each core temperature.
_FLOW_AT_C = ((18, 24, 28, 32, 35), (0.42, 0.62, 0.76, 0.92, 1.0))
_CEREBRAL_FLOW_L_KG_MIN = (0.02, 0.06)
_ULTRAFILTRATION_L_KG_MIN = (0.01, 0.02)
_LOWEST_HB_G_DL = 3.0
_HIGHEST_SURGE = 3.5
_GAS_EVERY_MIN = 30


def operate(
    child: SimulatedChild, group: Operation | Norwood, duration_min: int | None, rng: Generator
) -> Course:
    mixing = isinstance(group, Norwood)
    if isinstance(group, Operation):
        plan = plan_operation(group, duration_min, rng)
    else:
        plan = plan_norwood(group, duration_min, rng)
    theatre = _Theatre(child, plan, rng)
    tissues = draw_tissues(child, theatre.time_min, theatre.core_c, rng)
    planned = supply = theatre.supply(mixing)
    if plan.fault:
        supply, tissues = _with_fault(plan.fault, theatre.time_min, supply, tissues)
    # What leaves by an open shunt has still been through the flow meter.
    metered = planned if plan.fault and plan.fault.kind == "open_shunt" else supply
    dips = theatre.dips()
    supply = replace(supply, ci_l_min_m2=supply.ci_l_min_m2 * dips)
    balance = settle(supply, tissues)
    pump_feed = theatre.pump_feed(metered.ci_l_min_m2 * dips, supply, tissues, balance)
    # The sensors draw from a stream of their own, so that the child does not depend on them.
    [sensor_rng] = rng.spawn(1)
    truth = _truth("norwood" if mixing else "operation", plan, tissues, balance)
    truth.sensors = sensors = group.sensors or draw_sensors(sensor_rng)
    return Course(
        child=child,
        circulation="mixing" if mixing else "biventricular",
        truth=truth,
        declared=plan.declared,
        feeds={
            "cpb": as_read(pump_feed, sensors, theatre.phase == "bypass", sensor_rng),
            "vitals": theatre.monitor_feed(supply, tissues, balance, mixing),
        },
        gases=theatre.gases(supply, balance),
        marks=[mark for mark in plan.marks if mark[0] < len(plan.phase)],
    )


def _with_fault(
    fault: FaultPlan, time_min: Column, supply: Supply, tissues: Tissues
) -> tuple[Supply, Tissues]:
    """Moves flow, Hb or demand in a straight line until supply is the planned share of demand."""
    share = ramp(time_min, fault.onset_min, fault.build_min)
    share *= 1 - ramp(time_min, fault.noticed_min, RECOVERY_MIN)
    if fault.kind == "pump_failure":
        stopped = (time_min >= fault.onset_min + 0.25) & (time_min < fault.noticed_min)
        return replace(supply, ci_l_min_m2=supply.ci_l_min_m2 * ~stopped), tissues
    if fault.kind == "shunting":
        perfused = 1 - share * (1 - min(fault.supply_ratio, 1.0))
        return supply, replace(tissues, perfused_share=perfused)
    reserve = supply.ceiling_ml_min_m2(tissues.extraction_limit) / tissues.demand_ml_min_m2
    worst_reserve = np.interp(fault.onset_min + fault.build_min, time_min, reserve)
    cut = min(fault.supply_ratio / worst_reserve, 1.0)
    if fault.kind == "demand_surge":
        demand = tissues.demand_ml_min_m2 * (1 + share * (min(1 / cut, _HIGHEST_SURGE) - 1))
        return supply, replace(tissues, demand_ml_min_m2=demand)
    left = 1 - share * (1 - cut)
    if fault.kind == "haemodilution":
        return replace(supply, hb_g_dl=np.maximum(supply.hb_g_dl * left, _LOWEST_HB_G_DL)), tissues
    return replace(supply, ci_l_min_m2=supply.ci_l_min_m2 * left), tissues


def _truth(course: str, plan: OperationPlan, tissues: Tissues, balance: Balance) -> Truth:
    demand, uptake = by_minute(tissues.demand_ml_min_m2), by_minute(balance.uptake_ml_min_m2)
    truth = Truth(
        course=course,
        phase=plan.phase,
        demand_ml_min_m2=demand,
        uptake_ml_min_m2=uptake,
        tissue_temp_c=by_minute(tissues.temp_c),
        events_min=find_events(demand, uptake, plan.phase),
    )
    if fault := plan.fault:
        truth.fault, truth.onset_min, truth.build_min = fault.kind, fault.onset_min, fault.build_min
    return truth


def _only(where: NDArray[np.bool_], signals: dict[str, Column]) -> dict[str, Column]:
    return {name: np.where(where, values, np.nan) for name, values in signals.items()}


class _Theatre:
    """One plan, laid out step by step."""

    def __init__(self, child: SimulatedChild, plan: OperationPlan, rng: Generator) -> None:
        self.child, self.plan, self.rng = child, plan, rng
        self.time_min = steps(len(plan.phase))
        self.phase = np.repeat(plan.phase, STEPS_PER_MIN)
        self.on_pump = np.isin(self.phase, _PUMP_PHASES)
        turn_min, turn_c = np.array(plan.core_c).T
        self.core_c = lag(np.interp(self.time_min, turn_min, turn_c), 2.0)
        self.full_ci = np.interp(np.log(child.age_days), np.log((30, 5000)), (3.0, 2.45))
        self.full_ci *= rng.normal(1, 0.05)
        self.pump_share = self._pump_share()

    def _pump_share(self) -> Column:
        """While the pump comes up or is weaned, the heart makes up the rest of the flow."""
        share = self.on_pump.astype(np.float64)
        for start, _ in stretches(self.on_pump, 1):
            began_min = self.time_min[start] + self.rng.uniform(0, 1)
            share[start:] *= ramp(self.time_min[start:], began_min, self.rng.uniform(0.3, 3))
        for start, stop in stretches(self.phase == "weaning", 1):
            left = np.linspace(1, 0, stop - start, endpoint=False)
            # Some perfusionists come down smoothly, and some by quarters.
            share[start:stop] = left if self.rng.random() < 0.5 else np.ceil(3 * left) / 4
        return share

    def _shared(self, by_pump: Column | float, by_heart: Column | float) -> Column:
        return self.pump_share * by_pump + (1 - self.pump_share) * by_heart

    def _wander(self, sd: float, period_min: float) -> Column:
        return wander(self.time_min, sd, period_min, self.rng)

    def supply(self, mixing: bool) -> Supply:
        rng = self.rng
        native_hb = rng.uniform(13.5, 15.5) if mixing else rng.uniform(11.5, 13.5)
        # The prime dilutes the blood, and ultrafiltration concentrates it while rewarming.
        pump_hb = rng.uniform(9.2, 11.5) + ramp(self.time_min, self.plan.rewarm_min, 20)
        hb = lag(np.where(self.on_pump, pump_hb, native_hb), np.where(self.on_pump, 1.0, 8.0))
        native_sao2 = rng.uniform(78, 83) if mixing else rng.uniform(97.5, 99)
        native_pao2 = 44.0 if mixing else rng.uniform(110, 160)
        native_ci = rng.uniform(2.3, 3.2) * self._wander(0.04, 15)
        # Gas is run richer for deep cooling, when dissolved oxygen can meet all of demand.
        self.pump_pao2 = rng.uniform(150, 450 if self.core_c.min() < 22 else 260)
        self.pump_sao2, self.pump_ci = rng.uniform(99.2, 99.8), self._pump_ci()
        own_sao2 = native_sao2 * self._wander(0.012 if mixing else 0.003, 8)
        self.gas_drift = self._wander(0.05, 15)
        return Supply(
            ci_l_min_m2=self._shared(self.pump_ci, native_ci),
            hb_g_dl=hb * self._wander(0.02, 20),
            sao2_pct=self._shared(self.pump_sao2, own_sao2),
            pao2_mmhg=self._shared(self.pump_pao2, native_pao2) * self.gas_drift,
        )

    def _pump_ci(self) -> Column:
        """The dial is turned every few minutes: down as the child cools, up ahead of rewarming."""
        ahead_c = np.interp(self.time_min + 15, self.time_min, self.core_c)
        wanted = self.full_ci * np.interp(np.maximum(self.core_c, ahead_c), *_FLOW_AT_C)
        turned = self.rng.random(len(wanted)) < 1 / (6 * STEPS_PER_MIN)
        last_turn = np.maximum.accumulate(np.where(turned, np.arange(len(wanted)), 0))
        ci: Column = (wanted * self.rng.lognormal(0, 0.04, len(wanted)))[last_turn]
        ci[self.phase == "arrest"] = 0.0
        ci[self.phase == "cerebral_perfusion"] = (
            self.rng.uniform(*_CEREBRAL_FLOW_L_KG_MIN) * self.child.weight_kg / self.child.bsa_m2
        )
        return ci

    def dips(self) -> Column:
        """The share of flow left while the surgeon asks for it to be turned down."""
        left = np.ones_like(self.time_min)
        bypass = self.phase == "bypass"
        times = self.time_min[bypass]
        count = self.rng.poisson(self.plan.dips_per_hour * len(times) / STEPS_PER_MIN / 60)
        for start in self.rng.choice(times, count):
            during = (self.time_min >= start) & (self.time_min < start + self.rng.uniform(0.5, 2.5))
            left[during & bypass] = self.rng.uniform(0.3, 0.6)
        return left

    def pump_feed(
        self, metered_ci: Column, supply: Supply, tissues: Tissues, balance: Balance
    ) -> dict[str, Column]:
        outlet_c = self.core_c + 7 * STEPS_PER_MIN * np.gradient(self.core_c)
        ci = np.where(self.pump_share < 1, self.pump_share * self.pump_ci, metered_ci)
        filtering_l_min = self.rng.uniform(*_ULTRAFILTRATION_L_KG_MIN) * self.child.weight_kg
        filtering = self.phase == "ultrafiltration"
        flow_l_min = np.where(filtering, filtering_l_min, ci * self.child.bsa_m2)
        circuit = {
            "hb_g_dl": supply.hb_g_dl,
            "sao2_pct": np.full_like(ci, self.pump_sao2),
            "svo2_pct": balance.svo2_pct,
            "pao2_mmhg": self.pump_pao2 * self.gas_drift,
            "temp_c": self.core_c,
            "arterial_temp_c": np.minimum(outlet_c, 36.6),
            "venous_temp_c": 0.7 * self.core_c + 0.3 * tissues.temp_c,
        }
        # Some pumps report zero while they stand idle, and others say nothing.
        if self.rng.random() < 0.5:
            idle = np.isin(self.phase, ("pre_bypass", "post_bypass"))
            sends_flow, sends_rest = self.on_pump | filtering | idle, self.on_pump
        else:
            sends_rest = self.on_pump & (self.phase != "arrest")
            sends_flow = sends_rest | filtering
        return _only(sends_flow, {"flow_l_min": flow_l_min}) | _only(sends_rest, circuit)

    def monitor_feed(
        self, supply: Supply, tissues: Tissues, balance: Balance, mixing: bool
    ) -> dict[str, Column]:
        child, rng = self.child, self.rng
        # Cold vessels constrict, so pressure falls by less than flow.
        pump_map = 0.85 * child.map_mmhg * (supply.ci_l_min_m2 / self.full_ci) ** 0.3
        weaned = np.logical_or.accumulate(self.phase == "weaning")
        own_map = child.map_mmhg * np.where(weaned, rng.uniform(0.8, 1.0), 1.0)
        pressure = self._shared(np.maximum(pump_map, 6.0), own_map)
        # NIRS sees mostly venous blood, and falls for as long as its tissue has no flow.
        perfused = 0.25 * supply.sao2_pct + 0.75 * balance.svo2_pct - (2 if mixing else 10)
        arrest, brain_only = self.phase == "arrest", self.phase == "cerebral_perfusion"
        brain = np.where(arrest, 30.0, np.where(brain_only, 85.0, perfused))
        brain = lag(brain, np.where(arrest, 22.0, 0.7)) + rng.normal(0, 3)
        body = lag(
            np.where(arrest | brain_only, 28.0, perfused + 4),
            np.where(arrest | brain_only, 18.0, 1.5),
        )
        always = {
            "map_mmhg": lag(pressure, 0.3) * self._wander(0.04, 5),
            "nirs_left_pct": np.minimum(brain * self._wander(0.02, 15) - 5 * brain_only, 95),
            "nirs_right_pct": np.minimum(brain * self._wander(0.02, 15), 95),
            "nirs_somatic_pct": np.minimum(body * self._wander(0.02, 15), 95),
        }
        # An unclamped heart beats empty, so it has a rate long before it has a pulse.
        unclamped_min = {what: minute for minute, what in self.plan.marks}["clamp_off"]
        beats = ~self.on_pump | (self.time_min >= unclamped_min + rng.uniform(2, 8))
        always |= _only(beats, {"hr_bpm": child.hr_bpm * self._wander(0.03, 6)})
        always |= _only(self.pump_share < rng.uniform(0.4, 0.8), {"spo2_pct": supply.sao2_pct})
        beating = {
            "cvp_mmhg": rng.uniform(6, 10) * self._wander(0.08, 15),
            "temp_c": 0.9 * self.core_c + 0.1 * tissues.temp_c,
            "fio2": np.full_like(self.time_min, 0.21 if mixing else 0.4),
        }
        return _only(self.phase != "transport", always | _only(~self.on_pump, beating))

    def gases(self, supply: Supply, balance: Balance) -> list[SimulatedGas]:
        gases = []
        for minute in range(6, len(self.plan.phase), _GAS_EVERY_MIN):
            step = minute * STEPS_PER_MIN
            if self.plan.phase[minute] in ("arrest", "transport"):
                continue
            pco2, lactate = self.rng.normal(40, 2), balance.lactate_mmol_l[step]
            values = {
                "ph": gas_ph(pco2, lactate),
                "po2_mmhg": supply.pao2_mmhg[step],
                "pco2_mmhg": pco2,
                "so2_pct": supply.sao2_pct[step],
                "hb_g_dl": supply.hb_g_dl[step],
                "lactate_mmol_l": lactate,
            }
            gases.append(SimulatedGas(minute, "arterial", values))
        return gases
