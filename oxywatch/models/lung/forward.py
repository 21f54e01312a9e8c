"""From a lung and its owner's metabolism to the blood gas: West's model, in 70 compartments."""

import math
from collections.abc import Mapping

import numpy as np

from oxywatch.models.lung import blood
from oxywatch.models.lung.compartments import (
    COUNT,
    GAS_MMHG_PER_ML_DL,
    MAX_ITERATIONS,
    N2_PARTITION,
    Chemistry,
    Venous,
    blood_at,
    blood_holding,
    compiled,
    grid,
    imbalances,
    moved,
    newton_step,
    sweep,
)
from oxywatch.models.lung.inputs import co2_load_ml_l, dry_mmhg
from oxywatch.models.oxygen import Column

CAUSES = (
    "shunt_pct",
    "log_sd",
    "mean_vq",
    "fio2",
    "vco2_ml_min",
    "rq",
    "hb_g_dl",
    "p50_mmhg",
    "base_excess_mmol_l",
    "cardiac_output_l_min",
)
VQ_SCALE = np.geomspace(0.005, 200.0, COUNT)
"""The compartments of a lung of any shape. Inert gases count anything lower as shunt."""
FLOW_SHARES = "flow_shares"
"""A cause that replaces the log-normal shape: for each case, the flow along `VQ_SCALE`."""
_SOLVED = (
    "ph",
    "po2_mmhg",
    "pco2_mmhg",
    "so2_pct",
    "pn2_mmhg",
    "venous_po2_mmhg",
    "venous_pco2_mmhg",
    "svo2_pct",
)
_EXHAUSTED_O2_ML_DL = 1e-4


def solve(causes: Mapping[str, Column]) -> dict[str, Column]:
    """Arterial and mixed venous blood for each case of `CAUSES`, with the usual indices.

    `barometric_mmhg`, `temp_c` and `FLOW_SHARES` are optional. The blood is read at 37 °C. It is
    NaN where there is no steady state, as when the lung cannot supply the body.
    """
    warmth_c = causes.get("temp_c", np.full(len(causes["fio2"]), 37.0)) - 37
    columns = [*(causes[name] for name in CAUSES), dry_mmhg(causes, warmth_c), warmth_c]
    shares = np.ascontiguousarray(causes.get(FLOW_SHARES, np.empty((0, COUNT))))
    solved = _solve_all(np.column_stack(columns).astype(float), shares)
    gas = dict(zip(_SOLVED, solved.T, strict=True))
    alveolar_pco2 = mean_alveolar_pco2_mmhg(causes)
    return gas | {
        "alveolar_ventilation_l_min": alveolar_ventilation_l_min(causes),
        "mean_alveolar_pco2_mmhg": alveolar_pco2,
        "dead_space_pct": 100 * (1 - alveolar_pco2 / gas["pco2_mmhg"]),
        "venous_admixture_pct": admixture_pct({**causes, **gas}),
    }


def admixture_pct(cases: Mapping[str, Column]) -> Column:
    """Venous admixture, from an arterial gas and the `CAUSES` other than the lung's."""
    ph, po2, pco2 = cases["ph"], cases["po2_mmhg"], cases["pco2_mmhg"]
    ideal_po2 = blood.ideal_po2_mmhg(cases["fio2"], pco2, cases["rq"], dry_mmhg(cases))
    ideal_so2 = blood.saturation_at(ideal_po2, ph, pco2, cases["p50_mmhg"])
    so2_deficit = ideal_so2 - cases["so2_pct"] / 100
    deficit = blood.o2_content_ml_dl(cases["hb_g_dl"], so2_deficit, ideal_po2 - po2)
    share: Column = blood.venous_admixture(deficit, co2_load_ml_l(cases) / cases["rq"] / 10)
    return 100 * share


def alveolar_ventilation_l_min(causes: Mapping[str, Column]) -> Column:
    ventilated_flow = causes["cardiac_output_l_min"] * (1 - causes["shunt_pct"] / 100)
    if FLOW_SHARES in causes:
        overall_vq: Column = (causes[FLOW_SHARES] * VQ_SCALE).sum(axis=1)
        return ventilated_flow * overall_vq
    return ventilated_flow * causes["mean_vq"] * np.exp(causes["log_sd"] ** 2 / 2)


def mean_alveolar_pco2_mmhg(causes: Mapping[str, Column]) -> Column:
    return GAS_MMHG_PER_ML_DL / 10 * causes["vco2_ml_min"] / alveolar_ventilation_l_min(causes)


@compiled
def _solve_all(cases: Column, shares: Column) -> Column:
    solved = np.full((len(cases), len(_SOLVED)), np.nan)
    for i in range(len(cases)):
        shunt_pct, log_sd, mean_vq, fio2, vco2, rq, hb, p50, base_excess, flow = cases[i, :-2]
        dry, warmth = cases[i, -2:]
        in_the_lung = Chemistry(hb, p50, base_excess, dry, warmth)
        chemistry = Chemistry(hb, p50, base_excess, dry, 0.0)
        lung = (VQ_SCALE.copy(), shares[i]) if len(shares) else grid(log_sd, mean_vq)
        co2_gap = vco2 / flow / 10
        # Only the ventilated share of the flow exchanges gas, so it must exchange more.
        co2_exchange = co2_gap / (1 - shunt_pct / 100)
        venous = _steady_venous(lung, mean_vq, fio2, co2_exchange / rq, co2_exchange, in_the_lung)
        if math.isnan(venous.o2_ml_dl):
            continue
        a = blood_holding(venous.o2_ml_dl + co2_gap / rq, venous.co2_ml_dl - co2_gap, chemistry)
        v = blood_holding(venous.o2_ml_dl, venous.co2_ml_dl, chemistry)
        solved[i, :5] = a.ph, a.po2.value, a.pco2.value, 100 * a.so2, venous.pn2_mmhg
        solved[i, 5:] = v.po2.value, v.pco2.value, 100 * v.so2
    return solved


@compiled
def _first_guess(
    vq: float, fio2: float, o2_exchange: float, co2_exchange: float, chemistry: Chemistry
) -> Venous:
    """Roughly the venous blood of a uniform lung."""
    pco2 = min(GAS_MMHG_PER_ML_DL * co2_exchange / vq, 300.0)
    po2 = max(chemistry.dry_mmhg * fio2 - pco2, 30.0)
    point = (4.0, 3.0)
    for _ in range(6):
        found = blood_at(point, chemistry)
        excess = found.po2.value - po2, found.pco2.value - pco2
        point = moved(point, newton_step(found.po2, found.pco2, excess[0], excess[1]))
    o2 = max(found.o2.value - o2_exchange, 0.1 * found.o2.value)
    return Venous(o2, found.co2.value + co2_exchange, chemistry.dry_mmhg * (1 - fio2))


@compiled
def _steady_venous(
    lung: tuple[Column, Column],
    mean_vq: float,
    fio2: float,
    o2_exchange: float,
    co2_exchange: float,
    chemistry: Chemistry,
) -> Venous:
    """The venous blood at which the compartments exchange just what the body needs, and no N2.

    Newton's method moves the venous blood and all compartments at once. Compartments touch each
    other only through that blood, so each is eliminated in turn, which leaves a 3 × 3 system.
    """
    vq, flow = lung
    venous = _first_guess(mean_vq, fio2, o2_exchange, co2_exchange, chemistry)
    points = sweep(vq, fio2, venous, chemistry, 0.3)
    # A compartment's step per unit change of venous O2, CO2 and N2, and then for its own imbalance.
    steps = np.empty((COUNT, 4, 2))
    system = np.empty((3, 4))
    for _ in range(MAX_ITERATIONS):
        system[:] = 0.0
        for i in range(COUNT):
            leaving = blood_at((points[i, 0], points[i, 1]), chemistry)
            f, g = imbalances(vq[i], fio2, leaving, venous)
            excesses = (
                (0.0, -GAS_MMHG_PER_ML_DL * (1 - fio2)),
                (-GAS_MMHG_PER_ML_DL, 0.0),
                (0.0, N2_PARTITION * fio2),
                (f.value, g.value),
            )
            gases = leaving.o2, leaving.co2, leaving.pn2
            for j in range(4):
                step = newton_step(f, g, excesses[j][0], excesses[j][1])
                steps[i, j, 0], steps[i, j, 1] = step
                for k in range(3):
                    system[k, j] += flow[i] * (
                        gases[k].by_o2 * step[0] + gases[k].by_hco3 * step[1]
                    )
            for k in range(3):
                system[k, 3] += flow[i] * gases[k].value
        exchanges = o2_exchange, -co2_exchange, 0.0
        for k in range(3):
            system[k, k] -= 1.0
            system[k, 3] -= venous[k] + exchanges[k]
        d_o2, d_co2, d_n2 = _root(system)
        longest = abs(d_o2) + abs(d_co2)  # before the limit below, which can hide an imbalance

        # Contents stay positive, and only a lung that fails the body keeps pressing on that limit.
        d_o2 = max(d_o2, -0.8 * venous.o2_ml_dl)
        d_co2 = max(d_co2, -0.8 * venous.co2_ml_dl)
        venous = Venous(venous.o2_ml_dl + d_o2, venous.co2_ml_dl + d_co2, venous.pn2_mmhg + d_n2)
        if not venous.o2_ml_dl > _EXHAUSTED_O2_ML_DL:
            break
        for i in range(COUNT):
            s = steps[i]
            step = (
                s[0, 0] * d_o2 + s[1, 0] * d_co2 + s[2, 0] * d_n2 + s[3, 0],
                s[0, 1] * d_o2 + s[1, 1] * d_co2 + s[2, 1] * d_n2 + s[3, 1],
            )
            points[i, 0], points[i, 1] = moved((points[i, 0], points[i, 1]), step)
            longest = max(longest, abs(step[0]) + abs(step[1]))
        if longest < 1e-5:  # convergence is quadratic, so about 1e-10 remains
            return venous
    return Venous(math.nan, math.nan, math.nan)


@compiled
def _root(system: Column) -> tuple[float, float, float]:
    """Where three linear forms, each a row of slopes and a constant, vanish. Overwrites them."""
    for pivot in range(3):
        for row in range(3):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(4):
                    system[row, column] -= factor * system[pivot, column]
    return -system[0, 3] / system[0, 0], -system[1, 3] / system[1, 1], -system[2, 3] / system[2, 2]
