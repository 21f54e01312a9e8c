"""A child on veno-arterial ECMO, whose own heart adds little to the circuit's flow."""

import numpy as np
from numpy.random import Generator

from oxywatch.replay.simulation.balance import Supply, draw_tissues, settle
from oxywatch.replay.simulation.course import (
    Course,
    Truth,
    by_minute,
    draw_child,
    pick,
    ramp,
    steps,
    wander,
)
from oxywatch.replay.simulation.scenario_file import Ecmo

# Each is as it should be, and at its fault's worst.
_CI_L_MIN_M2 = (2.4, 0.6)
_OUTLET_PCT = (99.5, 78.0)
_OUTLET_MMHG = (200.0, 43.0)
_OWN_CI_L_MIN_M2, _OWN_SAO2_PCT = (0.2, 0.6), 95.0


def support(group: Ecmo, minutes: int, rng: Generator) -> Course:
    child = draw_child(group.age_days, rng)
    onset_min, build_min = round(pick(group.onset_min, rng)), round(pick(group.build_min, rng))
    time_min = steps(minutes)
    share = ramp(time_min, onset_min, build_min)
    flow_lost, lung_lost = (
        share * (group.fault == "low_flow"),
        share * (group.fault == "oxygenator"),
    )
    circuit_ci = np.interp(flow_lost, (0, 1), _CI_L_MIN_M2) * wander(time_min, 0.02, 15, rng)
    outlet_pct = np.interp(lung_lost, (0, 1), _OUTLET_PCT)
    own_ci = rng.uniform(*_OWN_CI_L_MIN_M2)
    ci = circuit_ci + own_ci
    supply = Supply(
        ci_l_min_m2=ci,
        hb_g_dl=rng.uniform(11, 13.5) * wander(time_min, 0.01, 30, rng),
        sao2_pct=(circuit_ci * outlet_pct + own_ci * _OWN_SAO2_PCT) / ci,
        # PO2 falls most of the way before saturation moves much.
        pao2_mmhg=np.interp(lung_lost**0.25, (0, 1), _OUTLET_MMHG),
    )
    core_c = 36.6 * wander(time_min, 0.003, 40, rng)
    tissues = draw_tissues(child, time_min, core_c, rng)
    balance = settle(supply, tissues)
    circuit = {
        "flow_l_min": circuit_ci * child.bsa_m2,
        "hb_g_dl": supply.hb_g_dl,
        "sao2_pct": outlet_pct,
        "svo2_pct": balance.svo2_pct,
        "temp_c": core_c,
    }
    pressure = child.map_mmhg * (ci / (_CI_L_MIN_M2[0] + own_ci)) ** 0.3
    vitals = {
        "hr_bpm": child.hr_bpm * wander(time_min, 0.03, 6, rng),
        "spo2_pct": supply.sao2_pct,
        "map_mmhg": pressure * wander(time_min, 0.03, 5, rng),
    }
    truth = Truth(
        course="ecmo",
        phase=["ecmo"] * minutes,
        demand_ml_min_m2=by_minute(tissues.demand_ml_min_m2),
        uptake_ml_min_m2=by_minute(balance.uptake_ml_min_m2),
    )
    if group.fault:
        truth.fault, truth.onset_min, truth.build_min = group.fault, onset_min, build_min
    feeds = {"cpb": circuit, "vitals": vitals}
    return Course(child=child, circulation="biventricular", truth=truth, feeds=feeds, gases=[])
