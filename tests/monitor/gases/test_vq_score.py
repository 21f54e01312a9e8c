"""The row that the monitor gives an arterial gas."""

import json
import subprocess
import sys

import numpy as np
import pytest

from oxywatch.models.lung.estimate import estimate
from oxywatch.models.lung.network import VqNetwork
from oxywatch.monitor.gases.draws import Draw, Reading
from oxywatch.monitor.gases.vq_score import FIELDS, score_vq
from oxywatch.monitor.signals import SIGNALS
from oxywatch.training.lung import cases

NETWORK = VqNetwork.load()
GAS = {"ph": 7.38, "po2_mmhg": 80.0, "pco2_mmhg": 42.0}


def draw(gas=None, latest=None, *, minute=0, **context):
    readings = {"fio2": 0.5, "hb_g_dl": 12.0} | (latest or {})
    return Draw(
        time_ms=minute * 60_000,
        gas={name: value for name, value in (GAS | (gas or {})).items() if value is not None},
        latest={name: Reading(v, 7.0) for name, v in readings.items() if v is not None},
        **{"site": "arterial", "circulation": "biventricular"} | context,
    )


def score(*args, earlier=(), **context):
    return score_vq(draw(*args, **context), earlier, NETWORK)


def test_a_routine_gas_gets_a_shunt_with_its_interval_and_says_what_it_used():
    row = score()
    assert row["status"] == "scored"
    assert row["shunt_pct_lo"] < row["shunt_pct"] < row["shunt_pct_hi"]
    assert "log_sd" not in row and "logSD needs" in row["note"]
    assert row["inputs"] == "fio2 ph po2_mmhg pco2_mmhg hb_g_dl"
    assert (row["fio2"], row["fio2_age_min"], row["pf_ratio_mmhg"]) == (0.5, 7.0, 160.0)
    assert "simulated" in row["model"]


def test_shunt_rises_as_pao2_falls():
    shunts = [score({"po2_mmhg": po2})["shunt_pct"] for po2 in (290.0, 200.0, 120.0, 70.0, 45.0)]
    assert shunts == sorted(shunts)
    assert shunts[0] < 5 and shunts[-1] > 30


def test_a_shunt_near_the_models_limit_says_that_it_may_be_larger():
    flow = {"fio2": 1.0, "vco2_ml_min": 12.0, "cardiac_output_l_min": 0.6}
    row = score({"po2_mmhg": 35.0}, flow)
    assert "may be larger" in row["note"] and "may be larger" not in score()["note"]
    assert row["shunt_pct_lo"] <= 60 and row["shunt_pct_hi"] > 75


@pytest.mark.parametrize("po2_mmhg", [50.0, 65.0, 80.0])
def test_an_unknown_hb_widens_the_interval(po2_mmhg):
    known, unknown = (score({"po2_mmhg": po2_mmhg}, {"hb_g_dl": hb}) for hb in (12.0, None))
    assert (
        unknown["shunt_pct_hi"] - unknown["shunt_pct_lo"]
        > known["shunt_pct_hi"] - known["shunt_pct_lo"]
    )


@pytest.mark.parametrize("circulation", [None, "glenn", "fontan", "mixing"])
def test_mixing_is_never_called_lung_shunt(circulation):
    row = score(circulation=circulation)
    assert row["status"] == "abstained" and "circulation" in row["reason"]
    assert not [name for name in row if name.startswith(("shunt", "venous"))]
    assert row["pf_ratio_mmhg"] == 160


@pytest.mark.parametrize("phase", ["bypass", "arrest", "cerebral_perfusion", "ecmo"])
def test_an_oxygenators_blood_says_nothing_of_the_lung(phase):
    row = score(phase=phase)
    assert row["status"] == "abstained"
    assert not {"shunt_pct", "pf_ratio_mmhg"} & row.keys()


@pytest.mark.parametrize(
    ("gas", "latest", "reason"),
    [
        ({"ph": None}, {"ph": 7.4}, "missing pH: “Withdraw” this gas"),
        ({"pco2_mmhg": None}, {"fio2": None}, "missing FiO2, PCO2"),
        ({"ph": 6.5}, {}, "pH is outside"),
        ({"po2_mmhg": 300.0}, {"fio2": 0.21}, "higher than this FiO2 allows"),
        ({"ph": 7.8, "pco2_mmhg": 120.0}, {}, "base excess"),
    ],
)
def test_an_abstention_names_its_cause(gas, latest, reason):
    row = score(gas, latest)
    assert row["status"] == "abstained" and reason in row["reason"]


@pytest.mark.parametrize(
    ("gas", "latest"),
    [
        ({"so2_pct": 50.0}, {}),
        ({"pn2_mmhg": 20.0}, {}),
        ({}, {"rq": 1.8}),
        ({}, {"cardiac_output_l_min": 0.5}),
        ({}, {"cardiac_output_l_min": 0.5, "vco2_ml_min": 400.0}),
        ({}, {"mean_alveolar_pco2_mmhg": 90.0}),
    ],
)
def test_a_doubtful_optional_input_costs_only_itself(gas, latest):
    row = score(gas, latest)
    assert row["shunt_pct"] == score()["shunt_pct"]
    assert "set aside" in row["note"]


def test_oxygenation_indices_follow_their_definitions():
    row = score({}, {"mean_airway_cmh2o": 16.0, "spo2_pct": 80.0, "fio2": 0.6})
    assert (row["oi"], row["osi"]) == (12.0, 12.0)
    assert "osi" not in score({}, {"mean_airway_cmh2o": 16.0, "spo2_pct": 98.0})


def test_a_recent_gas_at_another_fio2_tells_shunt_from_low_vq():
    def after(po2_mmhg):
        return score(minute=30, earlier=[draw({"po2_mmhg": po2_mmhg}, {"fio2": 1.0})])

    stuck, responsive = after(160.0), after(480.0)
    assert stuck["shunt_pct"] > responsive["shunt_pct"] + 8
    assert stuck["log_sd"] < responsive["log_sd"]


@pytest.mark.parametrize(
    "other",
    [
        draw({"po2_mmhg": 300.0}, {"fio2": 1.0}, minute=-90),
        draw({"po2_mmhg": 90.0}, {"fio2": 0.55}),
        draw({"po2_mmhg": 300.0}, {"fio2": 1.0}, site="svc"),
        draw({"po2_mmhg": 300.0}, {"fio2": 1.0}, phase="bypass"),
        draw({"po2_mmhg": 300.0, "pco2_mmhg": 60.0}, {"fio2": 1.0}),
        draw({"po2_mmhg": 50.0}, {"fio2": 1.0}),
        draw({"po2_mmhg": 300.0}, {"fio2": None}),
    ],
)
def test_an_earlier_gas_that_may_show_another_lung_is_not_used(other):
    assert score(minute=10, earlier=[other])["shunt_pct"] == score()["shunt_pct"]


@pytest.mark.filterwarnings("error")
def test_any_possible_values_give_a_row_of_declared_finite_columns():
    rng = np.random.default_rng(9)
    names = {field.name for field in FIELDS}

    def some(*signals):
        chosen = (SIGNALS[name] for name in signals if rng.random() < 0.4)
        return {
            s.name: float(rng.choice([s.low, s.high, rng.uniform(s.low, s.high)])) for s in chosen
        }

    statuses = set()
    for _ in range(600):
        gas = some("ph", "po2_mmhg", "pco2_mmhg", "so2_pct", "pn2_mmhg")
        latest = some("fio2", "hb_g_dl", "rq", "vco2_ml_min", "cardiac_output_l_min", "spo2_pct")
        row = score(gas, latest | some("mean_alveolar_pco2_mmhg", "mean_airway_cmh2o"))
        assert json.loads(json.dumps(row, allow_nan=False)).keys() <= names
        assert ("shunt_pct" in row) == (row["status"] == "scored") == ("reason" not in row)
        statuses.add(row["status"])
    assert statuses == {"scored", "abstained"}


def test_the_live_path_loads_no_compiler_and_no_runtime_until_it_scores():
    program = (
        "import sys; from oxywatch.monitor.gases.vq_score import VqNetwork; VqNetwork.load();"
        "print(sorted({'numba', 'pandas', 'onnxruntime'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_a_cardiac_output_serves_without_calorimetry_where_the_size_is_known():
    size = {"age_days": 180, "bsa_m2": 0.4}
    low, high = (score({}, {"cardiac_output_l_min": flow}, **size) for flow in (0.8, 2.0))

    assert "cardiac_output_l_min" in low["inputs"]
    assert "vco2_ml_min" not in low["inputs"]
    assert "usual VCO2" in low["note"]
    # At a low flow venous blood is darker, so less shunt explains the same PaO2.
    assert low["shunt_pct"] < high["shunt_pct"]


def test_a_guessed_vco2_sharpens_shunt_and_keeps_its_interval_honest():
    rng = np.random.default_rng(5)
    truth = cases.simulate(cases.adults, 6_000, rng)
    truth = cases.select(truth, cases.in_test_range(truth))
    bedside = cases.keeping(
        cases.with_bedside_error(truth, rng), ["hb_g_dl", "so2_pct", "cardiac_output_l_min"]
    )
    guess = truth["vco2_ml_min"] * rng.lognormal(0, 0.22, len(truth["ph"]))
    blind, guided = (estimate(bedside, NETWORK, usual).values for usual in (np.nan, guess))
    shunt = truth["shunt_pct"]

    assert np.nanvar(guided["shunt_pct"] - shunt) < 0.7 * np.nanvar(blind["shunt_pct"] - shunt)
    assert np.mean((guided["shunt_pct_lo"] <= shunt) & (shunt <= guided["shunt_pct_hi"])) > 0.9
