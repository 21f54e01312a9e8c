"""The forward model against published tables, a separate implementation and physiology."""

import numpy as np
import pytest

from oxywatch.models.lung import blood, forward
from oxywatch.models.lung.compartments import Chemistry, Venous, blood_at, sweep
from oxywatch.models.lung.distribution import vq_distribution
from oxywatch.models.lung.estimate import estimate
from oxywatch.models.lung.exact import refine
from oxywatch.models.lung.inputs import INPUTS
from oxywatch.models.lung.network import VqNetwork
from oxywatch.training.lung import cases, families
from tests.places import SHARED

REFERENCE = SHARED / "facts/lung_cases.csv"
HEALTHY = {
    "shunt_pct": 2,
    "log_sd": 0.4,
    "mean_vq": 0.85,
    "fio2": 0.21,
    "vco2_ml_min": 200,
    "rq": 0.8,
    "hb_g_dl": 15,
    "p50_mmhg": 26.857,
    "base_excess_mmol_l": 0,
    "cardiac_output_l_min": 5,
}


def solve(**changes):
    columns = np.broadcast_arrays(*map(np.atleast_1d, (HEALTHY | changes).values()))
    return forward.solve(dict(zip(HEALTHY, columns, strict=True)))


@pytest.fixture
def reference():
    if not REFERENCE.exists():
        pytest.skip("the separately solved lung cases are absent")
    table = np.genfromtxt(REFERENCE, delimiter=",", names=True)
    causes = dict(zip(forward.CAUSES, (table[name] for name in table.dtype.names), strict=False))
    return causes | {
        "shunt_pct": 100 * table["shunt"],
        "ph": table["ph"],
        "po2_mmhg": table["pao2"],
        "pco2_mmhg": table["paco2"],
        "so2_pct": 100 * table["sao2"],
        "pn2_mmhg": table["pan2"],
        "venous_po2_mmhg": table["pvo2"],
        "venous_pco2_mmhg": table["pvco2"],
        "svo2_pct": 100 * table["svo2"],
        "mean_alveolar_pco2_mmhg": table["mean_paco2"],
        "alveolar_ventilation_l_min": table["va"],
        "venous_admixture_pct": 100 * table["admixture"],
        "dead_space_pct": 100 * table["dead_space"],
    }


def test_gases_agree_with_a_separate_implementation(reference):
    for name, column in forward.solve(reference).items():
        # The published constants of CO2 content have three digits.
        slack = 0.05 if name == "dead_space_pct" else 0
        np.testing.assert_allclose(column, reference[name], rtol=1e-3, atol=slack, err_msg=name)


def test_refinement_recovers_the_lungs_of_a_separate_implementation(reference):
    given = {name: reference.get(name, np.full(24, np.nan)) for name in INPUTS}
    found = refine(given, estimate(given, VqNetwork.load())).values
    np.testing.assert_allclose(found["shunt_pct"], reference["shunt_pct"], atol=0.02)
    np.testing.assert_allclose(found["log_sd"], reference["log_sd"], atol=0.002)
    np.testing.assert_allclose(found["mean_vq"], reference["mean_vq"], rtol=0.002)


def test_compartments_meet_wests_regional_table_within_2_mmhg():
    # West, J Appl Physiol 1962;17:889, from apex to base.
    ventilation = np.array([0.24, 0.33, 0.42, 0.52, 0.59, 0.67, 0.72, 0.78, 0.82])
    flow = np.array([0.07, 0.19, 0.33, 0.50, 0.66, 0.83, 0.98, 1.15, 1.29])
    chemistry = Chemistry(14.8, blood.STANDARD_P50_MMHG, 0.0)
    ph = np.linspace(7.3, 7.45, 1501)
    bicarbonate = blood.bicarbonate_mmol_l(ph, 45)
    excess = blood.base_excess_mmol_l(ph, bicarbonate, 14.8, blood.saturation_at(40, ph, 45))
    i = np.abs(excess).argmin()
    shift = blood.log_shift(ph[i], np.log(45), chemistry.p50_mmhg)
    vein = blood_at((np.log(40) + shift, np.log(bicarbonate[i])), chemistry)
    venous = Venous(vein.o2.value, vein.co2.value, 575.0)

    points = sweep(ventilation / flow, 0.2093, venous, chemistry, 1e-6)

    leaving = [blood_at(tuple(point), chemistry) for point in points]
    po2, pco2 = [b.po2.value for b in leaving], [b.pco2.value for b in leaving]
    assert po2 == pytest.approx([132, 121, 114, 108, 102, 98, 95, 92, 89], abs=2)
    assert pco2 == pytest.approx([28, 34, 37, 39, 40, 41, 41, 42, 42], abs=2)


def test_a_healthy_lung_gives_a_textbook_gas():
    gas = solve()
    assert gas["ph"] == pytest.approx(7.4, abs=0.02)
    assert gas["pco2_mmhg"] == pytest.approx(40, abs=2)
    assert 85 < gas["po2_mmhg"] < 100
    assert gas["svo2_pct"] == pytest.approx(75, abs=3)


def test_oxygen_corrects_low_vq_but_not_shunt():
    uneven = solve(shunt_pct=0, log_sd=1.6, fio2=[0.21, 1.0])["po2_mmhg"]
    shunting = solve(shunt_pct=45, fio2=[0.21, 1.0])["po2_mmhg"]
    assert uneven[0] < 70 and uneven[1] > 600
    assert shunting[1] < 80


def test_a_perfect_lung_on_oxygen_gives_the_air_pressure_less_water_and_co2():
    perfect = {name: np.array([value], float) for name, value in HEALTHY.items()}
    perfect |= {"shunt_pct": np.zeros(1), "fio2": np.ones(1), "barometric_mmhg": np.array([560.0])}
    gas = forward.solve(perfect)
    assert gas["po2_mmhg"] + gas["pco2_mmhg"] == pytest.approx(560 - 47, abs=1)


def test_a_feverish_gas_reads_lower_once_the_analyser_has_cooled_it():
    causes = {name: np.full(2, float(value)) for name, value in HEALTHY.items()}
    gas = forward.solve(causes | {"temp_c": np.array([37.0, 40.0])})
    # The customary corrections are 4.4% of PCO2 and about 6% of PO2 for each degree.
    assert gas["pco2_mmhg"][0] / gas["pco2_mmhg"][1] == pytest.approx(1.044**3, rel=0.02)
    assert gas["po2_mmhg"][0] / gas["po2_mmhg"][1] == pytest.approx(1.06**3, rel=0.04)


def test_a_log_normal_given_as_any_other_shape_gives_the_same_gas():
    flow = np.exp(-((np.log(forward.VQ_SCALE / 0.85) / 0.9) ** 2) / 2)
    causes = {name: np.array([value], float) for name, value in HEALTHY.items()}
    shaped = forward.solve(causes | {forward.FLOW_SHARES: (flow / flow.sum())[None]})
    for name, column in solve(log_sd=0.9).items():
        assert shaped[name] == pytest.approx(column, rel=1e-3), name


def test_a_shoulder_of_low_vq_is_no_shunt_and_yields_to_oxygen():
    lungs = families.family(families.low_shoulder)(200, np.random.default_rng(1))
    lungs |= {"shunt_pct": np.zeros(200), "fio2": np.ones(200)}
    assert np.nanmedian(forward.solve(lungs)["po2_mmhg"]) > 500


def test_an_infant_has_the_gas_of_an_adult_with_the_same_co2_per_litre_of_blood():
    adult, infant = solve(), solve(vco2_ml_min=20, cardiac_output_l_min=0.5)
    assert infant["po2_mmhg"] == pytest.approx(adult["po2_mmhg"])


def test_blood_that_cannot_carry_the_demand_has_no_steady_state():
    # Hb 3 carries about 6 mL/dL on pure oxygen, and this body wants 9.4.
    gas = solve(hb_g_dl=3.1, vco2_ml_min=408, rq=0.93, cardiac_output_l_min=4.65, fio2=0.98)
    assert np.isnan(gas["po2_mmhg"])


@pytest.mark.parametrize("population", [cases.adults, cases.children])
def test_every_solved_case_obeys_fick_and_has_less_oxygen_than_its_air(population):
    causes = population(4000, np.random.default_rng(3))
    case = causes | forward.solve(causes)
    case = cases.select(case, ~np.isnan(case["ph"]))
    assert len(case["ph"]) > 3000
    assert (case["po2_mmhg"] < 713 * case["fio2"]).all()
    so2_gap = (case["so2_pct"] - case["svo2_pct"]) / 100
    gap = 1.39 * case["hb_g_dl"] * so2_gap + 0.003 * (case["po2_mmhg"] - case["venous_po2_mmhg"])
    uptake = 10 * case["cardiac_output_l_min"] * gap
    np.testing.assert_allclose(uptake, case["vco2_ml_min"] / case["rq"], rtol=1e-6)


def test_about_as_many_cases_reach_the_test_range_as_in_the_paper():
    drawn = cases.simulate(cases.adults, 3000, np.random.default_rng(4))
    assert cases.in_test_range(drawn).mean() == pytest.approx(43_915 / 50_000, abs=0.06)


def test_the_plotted_distribution_encloses_the_ventilated_flow_and_its_ventilation():
    vq, flow, ventilation = vq_distribution(shunt_pct=20, log_sd=1.0, mean_vq=1.0)
    assert np.trapezoid(flow, np.log10(vq)) == pytest.approx(0.8)
    assert np.trapezoid(ventilation, np.log10(vq)) == pytest.approx(0.8 * np.exp(0.5))
