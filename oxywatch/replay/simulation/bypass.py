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
    wander,
)
from oxywatch.replay.simulation.scenario_file import Norwood, Operation
from oxywatch.replay.simulation.surgery import (
    RECOVERY_MIN,
    FaultPlan,
    OperationPlan,
    plan_norwood,
    plan_operation,
)

_PUMP_PHASES = ("bypass", "arrest", "cerebral_perfusion")
# The share of full flow that a perfusionist runs at each core temperature.
_FLOW_AT_C = ((18, 24, 28, 32, 35), (0.42, 0.62, 0.76, 0.92, 1.0))
_CEREBRAL_FLOW_L_KG_MIN = 0.055
_WEAN_MIN = 2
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
        plan = plan_norwood(duration_min, rng)
    theatre = _Theatre(child, plan, rng)
    tissues = draw_tissues(child, theatre.time_min, theatre.core_c, rng)
    supply = theatre.supply(mixing)
    if plan.fault:
        supply, tissues = _with_fault(plan.fault, theatre.time_min, supply, tissues)
    supply = replace(supply, ci_l_min_m2=supply.ci_l_min_m2 * theatre.dips())
    balance = settle(supply, tissues)
    return Course(
        child=child,
        circulation="mixing" if mixing else "biventricular",
        truth=_truth("norwood" if mixing else "operation", plan, tissues, balance),
        feeds={
            "cpb": theatre.pump_feed(supply, tissues, balance),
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
        # While the pump is weaned the heart makes up the rest of the flow.
        self.pump_share = self.on_pump.astype(np.float64)
        for last in np.flatnonzero(self.on_pump[:-1] & ~self.on_pump[1:]):
            weaned = ramp(self.time_min, self.time_min[last + 1] - _WEAN_MIN, _WEAN_MIN)
            self.pump_share[: last + 1] *= 1 - weaned[: last + 1]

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
        native_ci = rng.uniform(2.6, 3.2) * self._wander(0.04, 15)
        pao2 = np.where(self.on_pump, rng.uniform(150, 260), native_pao2)
        return Supply(
            ci_l_min_m2=np.where(self.on_pump, self._pump_ci(), native_ci),
            hb_g_dl=hb * self._wander(0.02, 20),
            sao2_pct=np.where(self.on_pump, rng.uniform(99.2, 99.8), native_sao2)
            * np.where(self.on_pump, 1.0, self._wander(0.012 if mixing else 0.003, 8)),
            pao2_mmhg=pao2 * self._wander(0.05, 15),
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
            _CEREBRAL_FLOW_L_KG_MIN * self.child.weight_kg / self.child.bsa_m2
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

    def pump_feed(self, supply: Supply, tissues: Tissues, balance: Balance) -> dict[str, Column]:
        outlet_c = self.core_c + 7 * STEPS_PER_MIN * np.gradient(self.core_c)
        signals = {
            "flow_l_min": supply.ci_l_min_m2 * self.pump_share * self.child.bsa_m2,
            "hb_g_dl": supply.hb_g_dl,
            "sao2_pct": supply.sao2_pct,
            "svo2_pct": balance.svo2_pct,
            "pao2_mmhg": supply.pao2_mmhg,
            "temp_c": self.core_c,
            "arterial_temp_c": np.minimum(outlet_c, 36.6),
            "venous_temp_c": 0.7 * self.core_c + 0.3 * tissues.temp_c,
        }
        return _only(self.on_pump, signals)

    def monitor_feed(
        self, supply: Supply, tissues: Tissues, balance: Balance, mixing: bool
    ) -> dict[str, Column]:
        child, rng = self.child, self.rng
        # Cold vessels constrict, so pressure falls by less than flow.
        pump_map = 0.85 * child.map_mmhg * (supply.ci_l_min_m2 / self.full_ci) ** 0.3
        pressure = np.where(self.on_pump, np.maximum(pump_map, 6.0), child.map_mmhg)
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
        beating = {
            "hr_bpm": child.hr_bpm * self._wander(0.03, 6),
            "spo2_pct": supply.sao2_pct,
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
