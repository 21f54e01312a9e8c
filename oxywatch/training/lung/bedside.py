"""How the network does with measurement error and missing inputs, which the paper never tried."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from oxywatch.models.lung.estimate import CAPNOGRAPHY, DILUTED, estimate
from oxywatch.models.lung.inputs import MEASUREMENTS, REQUIRED, Cases, caval_sd_pct
from oxywatch.models.lung.network import PARAMETERS, VqNetwork
from oxywatch.models.lung.titration import predict_pao2_mmhg
from oxywatch.models.oxygen import Column
from oxywatch.training.findings import Finding
from oxywatch.training.lung import cases, families
from oxywatch.training.lung.plots import plot_recovery

_ROUTINE = ("hb_g_dl", "so2_pct")
_METABOLISM = (*_ROUTINE, "vco2_ml_min", "rq", "cardiac_output_l_min")
_SECOND = ("second_fio2", "second_po2_mmhg")
INPUT_SETS = {
    "pH, PaO2, PaCO2, FiO2": (),
    "routine gas": _ROUTINE,
    "routine gas, venous gas": (*_ROUTINE, "svo2_pct"),
    "routine gas, second FiO2": (*_ROUTINE, *_SECOND),
    "routine gas, capnography": (*_ROUTINE, CAPNOGRAPHY),
    "flow and calorimetry": _METABOLISM,
    "flow, calorimetry, second FiO2": (*_METABOLISM, *_SECOND),
    "flow, calorimetry, capnography": (*_METABOLISM, CAPNOGRAPHY),
    "the paper's ten": (*_METABOLISM, "pn2_mmhg"),
    "everything": MEASUREMENTS,
}
"""What each bedside has beside pH, PaO2, PaCO2 and FiO2."""
_FOR_OTHER_LUNGS = (
    "routine gas",
    "routine gas, venous gas",
    "flow and calorimetry",
    "the paper's ten",
)
_ZONE_1_PCT = (0, 20, 40)
_SHUNT_FIGURES = "shunt: R² / intervals cover / their mean width"
_CITIES_MMHG = {"Denver": 630.0, "Bogotá": 560.0}


def unexplained(true: Column, found: Column) -> float:
    """1 − R², about the line of identity, so that bias counts. Abstentions are left out."""
    known = ~np.isnan(found)
    return float(np.mean((found - true)[known] ** 2) / np.var(true[known]))


def coverage(true: Column, values: Cases, name: str) -> float:
    """An abstention counts as a miss."""
    return float(np.mean((values[f"{name}_lo"] <= true) & (true <= values[f"{name}_hi"])))


def by_input_set(
    section: str, truth: Cases, network: VqNetwork, rng: np.random.Generator
) -> Iterator[Finding]:
    for label, optional in INPUT_SETS.items():
        eligible = ~np.isnan(np.sum([truth[name] for name in (*REQUIRED, *optional)], axis=0))
        lungs = cases.select(truth, eligible)
        found = estimate(cases.keeping(cases.with_bedside_error(lungs, rng), optional), network)
        r2, covered = [], []
        for name in (*PARAMETERS, "venous_admixture_pct"):
            withheld = np.isnan(found.values[name]).all()
            r2.append(
                "–" if withheld else f"{1 - unexplained(lungs[name], found.values[name]):.3f}"
            )
            covered.append("–" if withheld else f"{coverage(lungs[name], found.values, name):.1%}")
        counts = f"{sum(map(bool, found.reasons))} of {eligible.sum()} abstained"
        order = "shunt / logSD / meanV/Q / admixture"
        yield Finding(section, f"{label}: R²", "not offered", " / ".join(r2), order)
        yield Finding(section, f"{label}: 90% intervals cover", "none", " / ".join(covered), counts)
        width = np.nanmean(found.values["shunt_pct_hi"] - found.values["shunt_pct_lo"])
        yield Finding(section, f"{label}: width of shunt's interval", "none", f"{width:.1f}")


def shunt_figures(truth: Cases, label: str, network: VqNetwork, rng: np.random.Generator) -> str:
    measured = cases.keeping(cases.with_bedside_error(truth, rng), INPUT_SETS[label])
    values = estimate(measured, network).values
    r2 = 1 - unexplained(truth["shunt_pct"], values["shunt_pct"])
    width = np.nanmean(values["shunt_pct_hi"] - values["shunt_pct_lo"])
    return f"{r2:.3f} / {coverage(truth['shunt_pct'], values, 'shunt_pct'):.1%} / {width:.1f}"


def other_lungs(network: VqNetwork, count: int, rng: np.random.Generator) -> Iterator[Finding]:
    """Shunt in lungs that are not the paper's, and above all in those that training never saw."""
    populations = {("Left out", _name(t)): families.family(t) for t in families.LEFT_OUT}
    populations |= {
        ("Left out, unsteady children", _name(trait)): families.family(
            trait, families.unsteady, of=cases.reported_children
        )
        for trait in families.LEFT_OUT
    }
    populations |= {("Trained on", _name(t)): families.family(t) for t in families.TRAINED}
    populations |= {
        ("Altitude", city): families.family(families.breathing(mmhg))
        for city, mmhg in _CITIES_MMHG.items()
    }
    for (section, name), population in populations.items():
        lungs = cases.for_testing(population, count, rng)
        for label in _FOR_OTHER_LUNGS:
            figures = shunt_figures(lungs, label, network, rng)
            yield Finding(section, f"{name}: {label}", "not offered", figures, _SHUNT_FIGURES)


def caval_gas(truth: Cases, network: VqNetwork, rng: np.random.Generator) -> Finding:
    """The SVC stands in for the pulmonary artery."""
    caval = {**truth, "svo2_sd_pct": caval_sd_pct(truth["so2_pct"] - truth["svo2_pct"])}
    figures = shunt_figures(caval, "routine gas, venous gas", network, rng)
    return Finding("Bedside", "routine gas, SVC gas", "not offered", figures, _SHUNT_FIGURES)


def _name(trait: families.Trait) -> str:
    return trait.__name__.replace("_", " ")


def plot_with_error(truth: Cases, network: VqNetwork, rng: np.random.Generator, path: Path) -> None:
    measured = cases.keeping(cases.with_bedside_error(truth, rng), INPUT_SETS["the paper's ten"])
    title = "The bedside network: the paper's ten inputs, with measurement error"
    plot_recovery(truth, estimate(measured, network).values, title, path)


def dead_space(truth: Cases, network: VqNetwork, rng: np.random.Generator) -> Iterator[Finding]:
    """Dilutes the capnogram with unperfused lung, which leaves the blood as it was."""
    for share_pct in _ZONE_1_PCT:
        diluted = {**truth, CAPNOGRAPHY: truth[CAPNOGRAPHY] * (1 - share_pct / 100)}
        measured = cases.with_bedside_error(diluted, rng)
        both = estimate(cases.keeping(measured, (*_METABOLISM, CAPNOGRAPHY, "pn2_mmhg")), network)
        alone = estimate(cases.keeping(measured, (*_METABOLISM, CAPNOGRAPHY)), network)
        covered = coverage(np.array([share_pct]), both.values, "vdz1_pct")
        yield Finding(
            "VDz1",
            f"estimate when it is {share_pct}%",
            "proposed",
            f"median {np.nanmedian(both.values['vdz1_pct']):.1f}%, covered {covered:.1%}",
            f"capnography set aside in {both.notes[DILUTED].mean():.0%}",
        )
        bias = [np.nanmean(e.values["shunt_pct"] - truth["shunt_pct"]) for e in (alone, both)]
        yield Finding(
            "VDz1",
            f"bias of shunt when it is {share_pct}%",
            "negative" if share_pct else "",
            f"{bias[0]:+.1f} / {bias[1]:+.1f} points",
            "capnography alone / with PaN2",
        )


def titration(truth: Cases, network: VqNetwork, count: int, rng: np.random.Generator) -> Finding:
    """Predicts each lung's second gas from a routine first one."""
    lungs = cases.select(truth, np.flatnonzero(~np.isnan(truth["second_fio2"]))[:count])
    measured = cases.keeping(cases.with_bedside_error(lungs, rng), _ROUTINE)
    found = estimate(measured, network)
    columns = measured | found.values | {"hb_used_g_dl": measured["hb_g_dl"]}
    predicted = np.full(len(found.reasons), np.nan)
    for i in np.flatnonzero(~np.isnan(found.values["shunt_pct"])):
        score = {name: column[i] for name, column in columns.items() if not np.isnan(column[i])}
        fio2 = lungs["second_fio2"][i : i + 1]
        (predicted[i],) = predict_pao2_mmhg(score | {"status": "scored"}, fio2)
    held_ratio = measured["po2_mmhg"] / measured["fio2"] * lungs["second_fio2"]

    def errors(guess: Column) -> str:
        median, most = np.nanpercentile(np.abs(guess / lungs["second_po2_mmhg"] - 1), [50, 90])
        return f"{median:.0%}, {most:.0%}"

    return Finding(
        "Another FiO2",
        "error in PaO2 from a routine gas: median, 90th centile",
        "not offered",
        errors(predicted),
        f"holding PaO2/FiO2 constant: {errors(held_ratio)}; "
        f"no answer for {np.isnan(predicted).sum()} of {len(predicted)}",
    )
