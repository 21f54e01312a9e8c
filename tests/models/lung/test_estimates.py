"""The shipped network and the exact refinement, on lungs that they have not seen."""

import numpy as np
import pytest

from oxywatch.errors import InputError
from oxywatch.models.lung.estimate import CAPNOGRAPHY, DILUTED, estimate
from oxywatch.models.lung.exact import UNFITTED, refine
from oxywatch.models.lung.inputs import PAPER_INPUTS
from oxywatch.models.lung.network import PARAMETERS, VqNetwork
from oxywatch.models.lung.titration import predict_pao2_mmhg
from oxywatch.training.lung import bedside, cases, families

NETWORK = VqNetwork.load()


def lungs(population, count, paired_share=0.0):
    return cases.for_testing(population, count, np.random.default_rng(77), paired_share)


@pytest.fixture(scope="module")
def adults():
    return lungs(cases.adults, 8000, paired_share=1.0)


def at_the_bedside(truth, optional):
    measured = cases.with_bedside_error(truth, np.random.default_rng(78))
    return estimate(cases.keeping(measured, optional), NETWORK)


def r2(truth, found, name):
    return 1 - bedside.unexplained(truth[name], found.values[name])


def test_the_papers_inputs_survive_bedside_error(adults):
    found = at_the_bedside(adults, PAPER_INPUTS)
    assert not any(found.reasons)
    for name, required in zip(PARAMETERS, (0.93, 0.65, 0.88), strict=True):
        assert r2(adults, found, name) > required


def test_a_routine_gas_gives_shunt_and_withholds_log_sd(adults):
    found = at_the_bedside(adults, ("hb_g_dl", "so2_pct"))
    assert r2(adults, found, "shunt_pct") > 0.65
    assert np.isnan([found.values[f"log_sd{end}"] for end in ("", "_lo", "_hi")]).all()


@pytest.mark.parametrize("label", bedside.INPUT_SETS)
def test_intervals_cover_at_least_nine_of_the_papers_cases_in_ten(adults, label):
    truth = cases.select(adults, ~np.isnan(adults["second_fio2"]))
    values = at_the_bedside(truth, bedside.INPUT_SETS[label]).values
    given = [name for name in PARAMETERS if not np.isnan(values[name]).all()]
    assert {"shunt_pct", "mean_vq"} <= set(given)
    for name in given:
        assert bedside.coverage(truth[name], values, name) >= 0.9


def test_a_venous_gas_makes_up_for_most_of_what_a_routine_gas_lacks(adults):
    assert (
        r2(adults, at_the_bedside(adults, ("hb_g_dl", "so2_pct", "svo2_pct")), "shunt_pct") > 0.85
    )


@pytest.mark.parametrize("trait", [*families.LEFT_OUT, *families.TRAINED])
def test_shunt_intervals_hold_for_lungs_that_are_not_wests(trait):
    truth = lungs(families.family(trait), 1500)
    for label in ("routine gas", "routine gas, venous gas", "flow and calorimetry"):
        values = at_the_bedside(truth, bedside.INPUT_SETS[label]).values
        assert bedside.coverage(truth["shunt_pct"], values, "shunt_pct") >= 0.85
    assert np.nanmean(values["shunt_pct_hi"] - values["shunt_pct_lo"]) < 30


def test_no_family_that_measures_the_intervals_is_trained_on():
    assert not set(families.LEFT_OUT) & set(families.TRAINED)


def test_a_shunt_beyond_the_papers_range_is_inside_its_interval():
    def severe(lungs, rng):
        return {"shunt_pct": rng.uniform(52, 72, len(lungs["fio2"]))}

    truth = cases.simulate(families.family(severe), 1000, np.random.default_rng(77))
    values = at_the_bedside(truth, bedside.INPUT_SETS["flow and calorimetry"]).values

    assert bedside.coverage(truth["shunt_pct"], values, "shunt_pct") >= 0.85
    assert np.nanmin(values["shunt_pct_hi"] - values["shunt_pct_lo"]) > 8


def test_children_with_fetal_haemoglobin_are_scored_as_well_as_adults():
    truth = lungs(cases.children, 4000)
    truth = cases.select(truth, truth["p50_mmhg"] < 21)
    assert r2(truth, at_the_bedside(truth, PAPER_INPUTS), "shunt_pct") > 0.9


@pytest.mark.parametrize(
    "population", [cases.adults, cases.children, cases.at_any_altitude(cases.adults)]
)
def test_refinement_recovers_every_lung_from_inputs_free_of_error(population):
    truth = lungs(population, 800)
    given = cases.keeping(truth, PAPER_INPUTS)
    found = refine(given, estimate(given, NETWORK))
    for name in PARAMETERS:
        np.testing.assert_allclose(found.values[name], truth[name], atol=1e-4)


def test_inputs_that_no_lung_gives_keep_the_networks_interval(adults):
    given = cases.keeping(cases.select(adults, np.arange(200)), PAPER_INPUTS)
    given["pn2_mmhg"] = np.maximum(713 * (1 - given["fio2"]) - 30, 0)
    found = refine(given, estimate(given, NETWORK))
    unfitted = found.notes[UNFITTED]
    assert unfitted.sum() > 100
    assert (found.values["shunt_pct_hi"] > found.values["shunt_pct_lo"])[unfitted].all()


def test_unperfused_lung_is_measured_and_keeps_capnography_out_of_the_shunt(adults):
    truth = cases.select(adults, np.arange(500))
    truth[CAPNOGRAPHY] = 0.6 * truth[CAPNOGRAPHY]
    given = cases.keeping(truth, (*PAPER_INPUTS, CAPNOGRAPHY))
    rough = estimate(given, NETWORK)
    assert np.nanmedian(rough.values["vdz1_pct"]) == pytest.approx(40, abs=3)
    assert rough.notes[DILUTED].mean() > 0.5
    assert np.nanmax(np.abs(refine(given, rough).values["vdz1_pct"] - 40)) < 1e-3


def score(**changes):
    gas = {"status": "scored", "fio2": 0.4, "ph": 7.4, "po2_mmhg": 60.0, "pco2_mmhg": 40.0}
    return gas | changes


def test_predicted_pao2_passes_through_the_gas_and_rises_less_in_a_shunt():
    fio2 = np.array([0.3, 0.4, 0.7, 1.0])
    shunting = predict_pao2_mmhg(score(shunt_pct=34, shunt_pct_lo=32, shunt_pct_hi=36), fio2)
    uneven = predict_pao2_mmhg(score(shunt_pct=10, shunt_pct_lo=8, shunt_pct_hi=12), fio2)
    assert shunting[1] == uneven[1] == pytest.approx(60)
    assert (np.diff(shunting) > 0).all()
    assert shunting[-1] < 150 < uneven[-1]


def test_predicted_pao2_stays_below_the_thin_air_that_was_breathed():
    well = score(po2_mmhg=150.0, shunt_pct=2, shunt_pct_lo=0, shunt_pct_hi=4, barometric_mmhg=560)
    (on_oxygen,) = predict_pao2_mmhg(well, np.array([1.0]))
    assert 380 < on_oxygen < 560 - 47 - 40


def test_pao2_is_not_predicted_from_an_abstention_or_for_an_impossible_fio2():
    with pytest.raises(InputError, match="scored"):
        predict_pao2_mmhg(score(status="abstained"), np.array([0.5]))
    with pytest.raises(InputError, match="FiO2"):
        predict_pao2_mmhg(score(), np.array([50.0]))
