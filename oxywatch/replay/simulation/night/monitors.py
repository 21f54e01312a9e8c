"""What a bed's monitors and gases make of the truth. `Devices` then adds their plain noise."""

import numpy as np
from numpy.random import Generator

from oxywatch.models.lung.blood import standard_po2_mmhg
from oxywatch.models.oxygen import Column
from oxywatch.replay.simulation.course import STEPS_PER_MIN, SimulatedGas, drift, gas_ph
from oxywatch.replay.simulation.night.body import Body
from oxywatch.replay.simulation.scenario_file import FirstNight

NIRS_RANGE_PCT = (15, 95)
_NIRS_VENOUS_SHARE = 0.7
_NIRS_PIVOT_PCT = 65.0
_NIRS_BIAS_SD, _NIRS_DRIFT_SD, _NIRS_DRIFT_MIN = 5.0, 3.5, 240
_BRAIN_PCT_PER_MMHG = 0.35
_VENOUS_SAMPLE_SD = 1.5
"""Blood at a catheter's tip is not fully mixed."""
_FIO2 = {"biventricular": 0.4, "fontan": 0.4, "glenn": 0.35, "mixing": 0.21}


def vitals(body: Body, circulation: str, rng: Generator) -> dict[str, Column]:
    # Lung that is ventilated but not perfused dilutes the CO2 that is breathed out.
    dead_space = np.minimum(rng.uniform(0.06, 0.2) / body.lung_flow_share, 0.6)
    signals = {
        "hr_bpm": body.hr_bpm,
        "spo2_pct": _oximeter(body, rng),
        "map_mmhg": body.map_mmhg,
        "sbp_mmhg": body.map_mmhg + 2 / 3 * body.pulse_mmhg,
        "dbp_mmhg": body.map_mmhg - body.pulse_mmhg / 3,
        "etco2_mmhg": body.paco2_mmhg * (1 - dead_space),
        "temp_c": body.temp_c,
        "fio2": np.full_like(body.time_min, _FIO2[circulation]),
    }
    # Where veins drain straight to the lungs, their pressure stands above the atrium's.
    upstream = body.filling_mmhg + rng.uniform(4, 8) * body.lung_flow_share
    if circulation == "glenn":
        return signals | {"glenn_mmhg": upstream, "atrial_mmhg": body.filling_mmhg}
    return signals | {"cvp_mmhg": upstream if circulation == "fontan" else body.filling_mmhg}


def _oximeter(body: Body, rng: Generator) -> Column:
    """Near a saturation of 75% it over-reads by 4.6 ± 6.6 points, most of that the child's own."""
    cyanosis = np.clip((96 - body.sao2_pct) / 21, 0, 1.3)
    over = rng.normal(4.6, 5.6) + drift(body.time_min, 2.5, 240, rng)
    return np.minimum(body.sao2_pct + cyanosis * over + rng.normal(0, 0.7), 100)


def nirs(body: Body, rng: Generator) -> dict[str, Column]:
    blood = _NIRS_VENOUS_SHARE * body.svo2_pct + (1 - _NIRS_VENOUS_SHARE) * body.sao2_pct

    def site(gain: float, offset_pct: float) -> Column:
        own_gain = gain * rng.lognormal(0, 0.3)
        error = rng.normal(offset_pct, _NIRS_BIAS_SD)
        wandering = drift(body.time_min, _NIRS_DRIFT_SD, _NIRS_DRIFT_MIN, rng)
        return _NIRS_PIVOT_PCT + own_gain * (blood - _NIRS_PIVOT_PCT) + error + wandering

    # The brain guards its own flow, at the cost of the flank's.
    brain = site(0.6, -4.0) + _BRAIN_PCT_PER_MMHG * (body.paco2_mmhg - 40)
    sides = rng.normal(0, 1.5) + drift(body.time_min, 1.0, 60, rng)
    readings = {
        "nirs_left_pct": brain + sides,
        "nirs_right_pct": brain - sides,
        "nirs_somatic_pct": site(0.85, 5.0),
    }
    return {name: np.clip(values, *NIRS_RANGE_PCT) for name, values in readings.items()}


def gases(body: Body, group: FirstNight, rng: Generator) -> list[SimulatedGas]:
    minutes = len(body.time_min) // STEPS_PER_MIN
    first = int(rng.integers(10, 30))
    venous, arterial = (
        set(range(first, minutes, every) if every else ())
        for every in (group.venous_gas_min, group.arterial_gas_min)
    )
    stream_pct = rng.normal(0, _VENOUS_SAMPLE_SD, minutes)
    drawn = []
    for minute in sorted(venous | arterial):
        step = minute * STEPS_PER_MIN
        pco2, lactate = body.paco2_mmhg[step], body.lactate_mmol_l[step]
        sao2, hb = body.sao2_pct[step], body.hb_g_dl[step]
        values = {
            "ph": gas_ph(pco2, lactate),
            "po2_mmhg": standard_po2_mmhg(min(sao2, 99.5) / 100),
            "pco2_mmhg": pco2,
            "so2_pct": sao2,
            "hb_g_dl": hb,
            "lactate_mmol_l": lactate,
        }
        drawn.append(SimulatedGas(minute, "arterial", values))
        if minute in venous:
            so2_pct = body.svo2_pct[step] + stream_pct[minute]
            drawn.append(SimulatedGas(minute, "svc", {"so2_pct": so2_pct, "hb_g_dl": hb}))
    return drawn
