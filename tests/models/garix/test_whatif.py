from dataclasses import replace

import numpy as np
import pytest

from oxywatch.errors import InputError
from oxywatch.models.garix.model import Garix
from oxywatch.models.garix.whatif import Child, Plan, steady_state, to_meet_demand, what_if
from oxywatch.training.garix.cohort import virtual_cohort

pytestmark = pytest.mark.filterwarnings("error")

MODEL = Garix.load()
CHILD = Child(age_days=180, weight_kg=7)
NOW = {"ci_l_min_m2": 2.5, "hb_g_dl": 10, "sao2_pct": 100, "temp_c": 33}
STEADY = steady_state(MODEL, CHILD, **NOW)


def test_with_no_change_a_steady_state_stays_where_it_is():
    outlook = what_if(MODEL, CHILD, STEADY, Plan())
    assert outlook.oer == pytest.approx(STEADY.demand_vo2i[0] / 335)


@pytest.mark.parametrize("plan", [Plan(ci_l_min_m2=2.0), Plan(hb_g_dl=8, over_min=15)])
def test_a_fifth_less_delivery_ends_in_a_quarter_more_extraction(plan):
    outlook = what_if(MODEL, CHILD, STEADY, plan, minutes=400)
    assert outlook.oer[-1] == pytest.approx(1.25 * STEADY.oer[0], rel=1e-4)
    assert outlook.oer_held == pytest.approx(STEADY.oer[0])


def test_the_first_minute_of_a_step_is_its_lag_zero_coefficient():
    logits = np.log(1 / (1 / what_if(MODEL, CHILD, STEADY, Plan(ci_l_min_m2=2.0)).oer - 1))
    assert logits[1] - logits[0] == pytest.approx(MODEL.dynamics.log_ci[0] * np.log(0.8))


def test_cooling_is_spread_over_its_minutes_and_settles_at_the_colder_demand():
    outlook = what_if(MODEL, CHILD, STEADY, Plan(temp_c=25, over_min=8), minutes=300)
    assert outlook.temp_c[:10].tolist() == [33, 32, 31, 30, 29, 28, 27, 26, 25, 25]
    assert outlook.oer[-1] == pytest.approx(outlook.demand_vo2i[-1] / 335, rel=1e-3)
    assert outlook.oer[-1] < 0.6 * outlook.oer[0]


def test_a_measured_extraction_anchors_the_path_but_never_lowers_demand():
    low = what_if(MODEL, CHILD, steady_state(MODEL, CHILD, **NOW, oer=0.12), Plan())
    assert low.oer == pytest.approx(0.12)
    assert low.demand_vo2i == pytest.approx(STEADY.demand_vo2i[0])


def test_half_the_flow_needs_twice_a_newborns_own_extraction():
    newborn, warm = Child(age_days=5, weight_kg=3.2), NOW | {"ci_l_min_m2": 3.2, "temp_c": 37}
    history = steady_state(MODEL, newborn, **warm, oer=0.235)
    outlook = what_if(MODEL, newborn, history, Plan(ci_l_min_m2=1.6))
    assert outlook.required_oer[-1] == pytest.approx(0.47, abs=0.005)


def test_the_held_path_from_a_history_is_the_monitors_forecast():
    run = virtual_cohort(MODEL, np.random.default_rng(3), 1)[0]
    child = Child(age_days=run.age_days[0], weight_kg=run.weight_kg[0])
    outlook = what_if(MODEL, child, run.perfusion, Plan(hb_g_dl=12))
    forecast = MODEL.forecast(run.perfusion)
    assert outlook.oer_held[[1, 10]] == pytest.approx([forecast.oer_next[-1], forecast.oer_10[-1]])


def test_the_path_ends_where_extraction_leaves_the_models_range():
    outlook = what_if(MODEL, CHILD, STEADY, Plan(ci_l_min_m2=0.3), minutes=600)
    assert np.nanmax(outlook.oer) <= 0.6
    assert np.isnan(outlook.oer[-1])
    assert outlook.required_oer[-1] > 1


@pytest.mark.parametrize(
    ("child", "history", "plan", "cause"),
    [
        (CHILD, STEADY, Plan(ci_l_min_m2=0), "flow must be"),
        (CHILD, STEADY, Plan(hb_g_dl=float("nan")), "Hb must be"),
        (CHILD, STEADY, Plan(temp_c=8), "14 to 40 °C"),
        (CHILD, STEADY, Plan(over_min=0), "1 to 600 minutes"),
        (Child(age_days=20_000, weight_kg=80), STEADY, Plan(), "days of age"),
        (CHILD, replace(STEADY, ci_l_min_m2=np.zeros(6)), Plan(), "pump running"),
    ],
)
def test_what_if_abstains_with_a_reason(child, history, plan, cause):
    with pytest.raises(InputError, match=cause):
        what_if(MODEL, child, history, plan)


def test_the_flow_or_hb_that_meets_demand_is_plain_arithmetic():
    need = to_meet_demand(demand_vo2i=100.5, ci_l_min_m2=2, hb_g_dl=10, sao2_pct=100, oer_limit=0.3)
    assert (need.do2i, need.ci_l_min_m2, need.hb_g_dl) == pytest.approx((335, 2.5, 12.5))
