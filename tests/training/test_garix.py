from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from oxywatch.errors import InputError
from oxywatch.models.garix.model import Garix
from oxywatch.training.garix import experiments, inference, selection
from oxywatch.training.garix.calibration import calibrate
from oxywatch.training.garix.cohort import virtual_cohort
from oxywatch.training.garix.design import Design, least_squares
from oxywatch.training.garix.fit import checked_design, fit
from oxywatch.training.garix.recovery import with_known

KNOWN = with_known(kappa=-0.07, q10=2.2)
RUNS = virtual_cohort(KNOWN, np.random.default_rng(11))
DESIGN = checked_design(RUNS)


def altered(runs, **columns):
    return [
        replace(
            r, perfusion=replace(r.perfusion, **{k: f(r.perfusion) for k, f in columns.items()})
        )
        for r in runs
    ]


def test_the_shipped_model_is_what_calibration_gives():
    assert calibrate() == Garix.load()


def test_a_refit_on_293_operations_recovers_a_known_model():
    refit = fit(DESIGN)
    assert refit.dynamics.kappa == pytest.approx(-0.07, abs=0.01)
    assert refit.provenance.figures["q10"] == pytest.approx(2.2, abs=0.4)
    assert refit.dynamics.log_ci == pytest.approx(KNOWN.dynamics.log_ci, abs=0.025)
    assert refit.dynamics.logit_oer == pytest.approx(KNOWN.dynamics.logit_oer, abs=0.025)
    assert refit.dynamics.sigma == pytest.approx(KNOWN.dynamics.sigma, rel=0.03)
    children = np.array([22, 28, 33, 36.0]), np.array([7, 90, 1000, 4000]), np.array([3, 5, 14, 35])
    assert refit.demand_vo2i(*children) == pytest.approx(KNOWN.demand_vo2i(*children), rel=0.12)


def test_a_fit_abstains_far_from_the_children_and_temperatures_that_it_saw():
    mild_infants = [r for r in RUNS if r.perfusion.temp_c.min() > 27 and r.age_days[0] < 700]
    refit = fit(checked_design(mild_infants))
    demand = refit.demand_vo2i(
        np.array([33, 18, 33]), np.array([90, 90, 5000]), np.array([5, 5, 9])
    )
    assert np.isnan(demand).tolist() == [False, True, True]


@pytest.mark.filterwarnings("error")
def test_an_sao2_always_charted_as_100_gets_no_coefficient():
    refit = fit(checked_design(altered(RUNS[:100], sao2_pct=lambda p: p.sao2_pct * 0 + 100)))
    assert refit.dynamics.log_sao2 == pytest.approx([0] * 6, abs=1e-6)


def test_records_in_which_uptake_runs_away_from_demand_are_refused():
    rng = np.random.default_rng(0)

    def running_away(p):
        logits = rng.normal(0, 0.03, len(p.oer))
        for t in range(1, len(logits)):
            logits[t] += 1.02 * logits[t - 1]
        return 1 / (1 + np.exp(1.5 - logits))

    level = {
        name: (lambda p, x=x: p.oer * 0 + x) for name, x in (("ci_l_min_m2", 2.5), ("hb_g_dl", 10))
    }
    with pytest.raises(InputError, match=r"κ is 0\.0"):
        fit(checked_design(altered(RUNS[:80], oer=running_away, **level)))


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ([], "too little data: 0 usable minutes"),
        (RUNS[:20], "in 20 operations"),
        (altered(RUNS[:50], temp_c=lambda p: p.temp_c * 0 + 36), "temperatures span only 0.0"),
        ([replace(r, weight_kg=r.weight_kg * 0 + 7) for r in RUNS[:50]], "size terms"),
        (altered(RUNS[:100], temp_c=lambda p: 55 - p.temp_c), "does not clearly rise"),
    ],
)
def test_records_that_cannot_support_a_fit_are_refused_with_the_reason(runs, cause):
    with pytest.raises(InputError, match=cause):
        fit(checked_design(runs))


def test_a_row_needs_seven_unbroken_minutes_within_one_run():
    def rows(run):
        minutes = set(run.perfusion.minute[run.perfusion.oer <= 0.6].tolist())
        return sum(all(m - back in minutes for back in range(7)) for m in minutes)

    assert len(DESIGN.rows) == sum(map(rows, RUNS))


def test_the_resampling_shortcut_gives_the_coefficients_of_statsmodels():
    shortcut = least_squares(DESIGN.cross_products(DESIGN.garix).sum(axis=0))
    assert shortcut == pytest.approx(inference.regress(DESIGN.rows, DESIGN.garix).params, abs=1e-6)


def test_likelihood_ratios_find_the_terms_that_exist_and_no_others():
    models = inference.nested_models(DESIGN)

    def p(smaller, larger):
        return inference.likelihood_ratio_p(DESIGN.rows, models[smaller], models[larger])

    assert p("plain", "bGARIX") < 1e-20
    assert p("bGARIX", "bGARIX + size") < 1e-4
    assert p("bGARIX + size", "GARIX") > 0.01
    assert inference.sex_p(DESIGN, models["GARIX"]) > 0.01
    higher = altered([r for r in RUNS if r.female], hb_g_dl=lambda p: 1.2 * p.hb_g_dl)
    by_sex = Design.of(higher + [r for r in RUNS if not r.female])
    assert inference.sex_p(by_sex, models["GARIX"]) < 1e-4


def test_cross_validation_finds_the_length_of_history():
    r_squared = selection.r_squared_by_lags(Design.of(RUNS, 20), np.random.default_rng(0), 2)
    assert r_squared.mean(axis=0).argmax() + 1 in (5, 6)


def test_shuffling_an_independent_group_costs_twice_its_share_of_variance():
    lost = selection.permutation_importance(DESIGN, np.random.default_rng(0), shuffles=5)
    share = (KNOWN.dynamics.log_ci[0] * DESIGN.rows["log_ci_0"]).var() / DESIGN.response.var()
    assert lost["future"].mean() == pytest.approx(2 * share, rel=0.2)


def test_pooled_autocorrelation_of_a_moving_average_is_a_half_and_then_nothing():
    draws = np.random.default_rng(0).normal(size=len(DESIGN.rows) + 1)
    found = inference.pooled_autocorrelation(DESIGN, draws[1:] + draws[:-1], lags=3)
    assert found == pytest.approx([0.5, 0, 0], abs=0.03)


def test_as_in_the_paper_temperature_acts_in_minutes_and_supply_in_tens_of_minutes():
    paths = experiments.step_responses(Garix.load())
    assert [path[-1] for path in paths.values()] == pytest.approx([0.17] * 3, abs=0.001)
    settling = {name: experiments.settling_min(path) for name, path in paths.items()}
    assert settling["temperature"] < 10 < settling["CI"] < settling["Hb"] < 100


def test_as_in_the_paper_a_longer_wait_sharpens_the_fox82_curve():
    rng = np.random.default_rng(0)
    short, long = (experiments.fox_trial(Garix.load(), rng, wait) for wait in (10, 100))
    assert 16.0 < short.a < 36.7
    assert long.b < 0.25 < short.b < 1.23


def test_tissues_that_lag_the_probe_do_not_bias_a_refit():
    """Fick's principle, with a Q10 of 2.4, a warm uptake of 98 and tissues 4 minutes behind."""
    rng = np.random.default_rng(5)

    def by_fick(p):
        tissue_c = pd.Series(p.temp_c).ewm(com=4, adjust=False).mean().to_numpy()
        uptake = rng.lognormal(np.log(98), 0.12) * 2.4 ** ((tissue_c - 37) / 10)
        oer = np.minimum(uptake / (0.134 * p.ci_l_min_m2 * p.hb_g_dl * p.sao2_pct), 0.55)
        return pd.Series(oer).ewm(com=1).mean().to_numpy() + rng.normal(0, 0.004, len(oer))

    refit = fit(checked_design(altered(RUNS[:150], oer=by_fick)))
    cold, warm = refit.demand.reference_vo2i(np.array([26.0, 36.0]))

    assert refit.provenance.figures["q10"] == pytest.approx(2.4, abs=0.15)
    assert (cold, warm) == pytest.approx((98 * 2.4**-1.1, 98 * 2.4**-0.1), rel=0.07)


def test_a_fit_that_disagrees_with_steady_uptake_is_refused():
    # Between 26 and 30 °C these records read far too low, which no smooth curve can follow.
    notched = altered(RUNS, oer=lambda p: p.oer * np.where(abs(p.temp_c - 28) < 2, 0.6, 1))

    with pytest.raises(InputError, match=r"the fit gives a demand of \d+ mL/min/m², but steady"):
        fit(checked_design(notched))
