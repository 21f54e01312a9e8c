"""What happens to a child overnight, and how the body answers."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from oxywatch.models.oxygen import Column
from oxywatch.replay.simulation.balance import draw_warm_demand_ml_min_m2
from oxywatch.replay.simulation.course import SimulatedChild, drift, lag, pick, ramp, steps, wander
from oxywatch.replay.simulation.night.circulation import Flows, draw_rest
from oxywatch.replay.simulation.scenario_file import FirstNight, Trouble

_SEDATED_OVER_ANAESTHETISED = 1.2
_DEMAND_PER_C = 1.11
_HIGHEST_FEVER_C = 3.0
_BOUT_EVERY_MIN = 200
_RECOVERY_MIN = 120
_FILLING_MMHG = {"low_output": 7.0, "overcirculation": 4.0, "bleeding": -6.0}
"""How far each trouble, at its very worst, moves the filling pressure."""


@dataclass(frozen=True, slots=True, kw_only=True)
class NightPlan:
    circulation: str
    trouble: Trouble
    onset_min: int
    build_min: int
    paced: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Body:
    """The truth at each step."""

    time_min: Column
    sao2_pct: Column
    svo2_pct: Column
    qp_qs: Column
    hb_g_dl: Column
    temp_c: Column
    paco2_mmhg: Column
    lactate_mmol_l: Column
    hr_bpm: Column
    map_mmhg: Column
    pulse_mmhg: Column
    filling_mmhg: Column
    lung_flow_share: Column
    """Pulmonary flow, as a share of its resting level."""


@dataclass(frozen=True, slots=True, kw_only=True)
class _Heart:
    reserve: float
    """How far output follows demand: 0 is not at all, and 1 in full."""
    shunt_follows: float
    """How far a shunt's flow falls with the body's."""

    def under(self, rest: Flows, trouble: Trouble, size: Column, demand: Column) -> Flows:
        """The flows under a trouble of `size` from 0 to 1, with demand multiplied by `demand`."""
        if trouble == "fever":
            # A fever costs more than its heat, through shivering and inflammation.
            demand = demand * _DEMAND_PER_C ** (_HIGHEST_FEVER_C * size) * (1 + 0.3 * size)
        kept = 1 - size * {"stable": 0, "fever": 0, "bleeding": 0.55}.get(trouble, 0.75)
        output = kept * demand**self.reserve
        pulmonary = rest.pulmonary * output ** (self.shunt_follows if rest.parallel else 1)
        if trouble == "overcirculation":
            stolen = rest.systemic * (1 - kept)
            pulmonary = rest.pulmonary * demand**self.reserve + (1 + self.reserve) * stolen
        return replace(
            rest,
            systemic=rest.systemic * output,
            pulmonary=pulmonary,
            hb_g_dl=rest.hb_g_dl * (1 - 0.55 * size * (trouble == "bleeding")),
            demand_ml_min_m2=rest.demand_ml_min_m2 * demand,
        )

    def size_for(self, rest: Flows, trouble: Trouble, extraction: float) -> float:
        """How large a trouble takes a resting child to this extraction."""
        sizes = np.linspace(0, 1, 50)
        sao2_pct, svo2_pct = self.under(rest, trouble, sizes, np.ones(1)).saturations()
        return max(float(np.interp(extraction, 1 - svo2_pct / sao2_pct, sizes)), 0.1)


def live(
    child: SimulatedChild, group: FirstNight, plan: NightPlan, minutes: int, rng: Generator
) -> Body:
    time_min = steps(minutes)
    demand = _SEDATED_OVER_ANAESTHETISED * draw_warm_demand_ml_min_m2(child, rng)
    own = group.resting_extraction
    rest = draw_rest(plan.circulation, demand, None if own is None else pick(own, rng), rng)
    heart = _Heart(reserve=rng.uniform(0.1, 0.6), shunt_follows=rng.uniform(0.3, 0.9))
    size = _share(time_min, plan, rng)
    size *= heart.size_for(rest, plan.trouble, pick(group.peak_extraction, rng))
    agitation = _agitation(time_min, rng)
    warmth_c = rng.normal(0, 0.3) + drift(time_min, 0.25, 240, rng)
    busy = _DEMAND_PER_C**warmth_c * (1 + agitation) * wander(time_min, 0.03, 25, rng)
    flows = _unsteady(heart.under(rest, plan.trouble, size, busy), time_min, rng)
    sao2_pct, svo2_pct = (lag(settled, 1.5) for settled in flows.saturations())

    fever_c = warmth_c + _HIGHEST_FEVER_C * size * (plan.trouble == "fever")
    strain = lag(np.log(flows.needed_gap_pct / rest.needed_gap_pct), 6.0)
    resting_bpm = child.hr_bpm * rng.normal(1.08, 0.06)
    drive = rng.uniform(0.05, 0.45) * strain + 0.06 * fever_c + rng.uniform(0.2, 0.6) * agitation
    # Drugs, pain and sleep move the rate too, and the sinus node has a ceiling.
    drive += drift(time_min, 0.045, 120, rng) + drift(time_min, 0.015, 4, rng)
    hr_bpm = resting_bpm * (1 + 0.5 * np.tanh(2 * drive))
    if plan.paced:
        hr_bpm = np.full_like(time_min, round(1.05 * resting_bpm, -1))
    # Vessels tighten as flow falls, so pressure tells only a part of it.
    pressure = (flows.systemic / rest.systemic) ** rng.uniform(0.05, 0.45) * (1 + 0.4 * agitation)
    pressure *= np.exp(drift(time_min, 0.06, 90, rng))
    stroke = _output(flows) / _output(rest) * hr_bpm[0] / hr_bpm
    pulse = (0.7 if rest.parallel else 0.55) * rng.lognormal(0, 0.12) * stroke**0.6
    filling = rng.uniform(5, 10) + drift(time_min, 1.0, 90, rng) + 6 * agitation
    return Body(
        time_min=time_min,
        sao2_pct=sao2_pct,
        svo2_pct=svo2_pct,
        qp_qs=flows.pulmonary / flows.systemic,
        hb_g_dl=flows.hb_g_dl,
        temp_c=36.9 + fever_c,
        paco2_mmhg=rng.normal(42, 3) * np.exp(drift(time_min, 0.1, 150, rng)),
        lactate_mmol_l=_lactate(time_min, 1 - svo2_pct / sao2_pct, rng),
        hr_bpm=hr_bpm,
        map_mmhg=child.map_mmhg * pressure * rng.lognormal(0.03, 0.05),
        pulse_mmhg=child.map_mmhg * pulse * wander(time_min, 0.06, 60, rng),
        filling_mmhg=filling + rng.uniform(0.3, 1.2) * _FILLING_MMHG.get(plan.trouble, 0) * size,
        lung_flow_share=flows.pulmonary / rest.pulmonary,
    )


def _output(flows: Flows) -> Column:
    return flows.systemic + flows.pulmonary if flows.parallel else flows.systemic


def _share(time_min: Column, plan: NightPlan, rng: Generator) -> Column:
    """From 0 to 1: the trouble builds, stays for an hour or two, and is then put right."""
    built = ramp(time_min, plan.onset_min, plan.build_min) ** rng.uniform(0.7, 1.4)
    treated_min = plan.onset_min + plan.build_min + rng.uniform(60, 150)
    share: Column = built * (1 - ramp(time_min, treated_min, _RECOVERY_MIN))
    return share


def _agitation(time_min: Column, rng: Generator) -> Column:
    """The share that waking, suction and pain add to demand."""
    added = np.zeros_like(time_min)
    for start in rng.uniform(0, time_min[-1], rng.poisson(time_min[-1] / _BOUT_EVERY_MIN)):
        added[(time_min >= start) & (time_min < start + rng.uniform(4, 18))] = rng.uniform(0.1, 0.4)
    return lag(added, 2.0)


def _unsteady(flows: Flows, time_min: Column, rng: Generator) -> Flows:
    """Nothing holds still, even in a child who is well."""
    output = np.exp(drift(time_min, 0.06, 150, rng))
    lungs = np.exp(drift(time_min, 0.06, 90, rng))
    if flows.parallel:
        pulmonary = flows.pulmonary * lungs
    else:
        pulmonary = output * (flows.systemic - (flows.systemic - flows.pulmonary) * lungs)
    return replace(
        flows,
        systemic=flows.systemic * output,
        pulmonary=pulmonary,
        hb_g_dl=flows.hb_g_dl * wander(time_min, 0.025, 240, rng),
        pulmonary_vein_pct=100 - (100 - flows.pulmonary_vein_pct) * wander(time_min, 0.25, 90, rng),
    )


def _lactate(time_min: Column, extraction: Column, rng: Generator) -> Column:
    """What the operation left clears, and more is made above the child's own threshold."""
    clearance_min = rng.uniform(100, 200)
    excess = np.maximum(extraction - rng.uniform(0.46, 0.58), 0.0)
    made = lag(np.append(0.0, rng.uniform(35, 70) * excess[1:]), clearance_min)
    left = rng.gamma(1.5, 1.0) * np.exp(-time_min / (2 * clearance_min))
    lactate: Column = rng.uniform(0.8, 1.6) * wander(time_min, 0.12, 120, rng) + left + made
    return lactate
