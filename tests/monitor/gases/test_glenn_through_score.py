import numpy as np
import pytest

from oxywatch.models.glenn.classifier import GlennModel
from oxywatch.monitor.times import rfc3339
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import score
from oxywatch.training.glenn import bedside
from oxywatch.training.glenn.fick import Charting
from oxywatch.training.glenn.follow_up import NOW_MS, Conditions
from oxywatch.training.glenn.honesty import measure_honesty
from tests.stories import event, infant, phase, scored, vitals

MODEL = GlennModel.load()


def patients(count, **conditions):
    return bedside.sample_patients(np.random.default_rng(21), count, Conditions(**conditions))


def test_a_baseline_lifts_accuracy_past_70_percent():
    assert bedside.judge(patients(800), MODEL).accuracy() >= 0.70


@pytest.mark.parametrize(
    "conditions",
    [{}, {"minutes": 1}, {"atrial_line": True, "co_oximeter": True}, {"baseline_svc_gas": False}],
)
def test_raw_events_through_the_monitor_give_the_scores_that_validation_measures(conditions):
    followed = patients(3, **conditions)

    direct = bedside.judge(followed, MODEL).predictions()
    monitored = bedside.judge_through_score(followed, MODEL).predictions()

    assert monitored.probabilities == pytest.approx(direct.probabilities, abs=1e-3)


def test_withdrawing_the_baseline_gas_revises_the_later_score():
    events = list(patients(1)[0].events("p1"))
    baseline = next(event for event in events if event["type"] == "gas")
    baseline["sample"] = "s1"
    withdrawal = baseline | {
        "withdrawn": True,
        "revision": 2,
        "received": rfc3339(NOW_MS + 600_000),
    }

    before = score(from_events(events)).rows("glenn")
    after = score(from_events([*events, withdrawal])).rows("glenn")

    assert before[1]["baseline_age_h"] == 4
    assert after[0]["status"] == "withdrawn"
    assert "no baseline" in after[1]["inputs"]
    assert after[1]["revision"] > before[1]["revision"]


def charted_before_the_gas(age_min, fell_min_ago=200):
    """SpO2 comes each minute, and Glenn pressure just once."""
    story = [
        infant(circulation="glenn"),
        *vitals(0, 300 - fell_min_ago, spo2_pct=82),
        *vitals(300 - fell_min_ago, 301, spo2_pct=71),
        event("vitals", 300 - age_min, glenn_mmhg=10),
        event("gas", 300, site="svc", so2_pct=52, hb_g_dl=15),
    ]
    return scored(story).rows("glenn")[0]


def test_an_hourly_pressure_is_used_and_shows_its_age():
    row = charted_before_the_gas(60)

    assert row["status"] == "scored"
    assert "Glenn pressure 10.0 mmHg (60 min old)" in row["inputs"]
    assert charted_before_the_gas(95)["status"] == "abstained"


def test_a_normal_pressure_from_before_the_fall_does_not_rule_out_resistance():
    fresh, old = charted_before_the_gas(1), charted_before_the_gas(50)
    before_the_fall = charted_before_the_gas(50, fell_min_ago=35)

    assert fresh["present_pvr"] < old["present_pvr"] < before_the_fall["present_pvr"]
    assert "resistance" not in fresh["not_ruled_out"]
    assert "resistance" in before_the_fall["not_ruled_out"]


def test_it_is_seldom_confidently_wrong_on_a_simulator_that_it_never_saw():
    found = measure_honesty(np.random.default_rng(22), 600, Charting(), MODEL)

    assert found.scored >= 0.8
    assert found.held_every_cause >= 0.85
    assert found.list_length <= 3.5
    assert found.confidently_wrong <= 0.03


@pytest.mark.parametrize(
    ("after", "sao2_pct"),
    [
        ([event("gas", 32, site="arterial", so2_pct=66)], 66),
        ([event("gas", 32, received=50, site="arterial", so2_pct=66)], 66),
        ([event("gas", 40, site="arterial", so2_pct=66)], None),
        ([phase(31, "ecmo"), event("gas", 32, site="arterial", so2_pct=66)], None),
    ],
    ids=["at once", "reported late", "ten minutes on", "on ECMO"],
)
def test_the_arterial_gas_of_a_pair_may_be_drawn_second(after, sao2_pct):
    story = vitals(0, 60, spo2_pct=74, glenn_mmhg=12), event("gas", 30, site="svc", so2_pct=48)

    row = scored(infant(circulation="glenn"), *story, *after).rows("glenn")[0]

    assert row.get("sao2_pct") == sao2_pct
    assert ("SaO2 66.0% (2 min later)" in row["inputs"]) == bool(sao2_pct)


@pytest.mark.parametrize("typed", [(31, 13), (13, 31, 13)])
@pytest.mark.parametrize("fed", [{}, {"glenn_mmhg": 22}])
def test_the_last_reading_by_hand_stands_alone_and_is_no_slow_clock(typed, fed):
    entries = [
        event("mark", 30, received=35 + 2 * i, what="note", readings={"glenn_mmhg": mmhg})
        for i, mmhg in enumerate(typed)
    ]
    story = vitals(0, 50, spo2_pct=74, **fed), event("gas", 30, site="svc", so2_pct=52)

    results = scored(infant(circulation="glenn"), *story, entries)

    assert results.rows("glenn")[0]["glenn_mmhg"] == 13
    assert "clock_behind" not in [alert["rule"] for alert in results.rows("alerts")]
    assert results.rows("events")[-1]["text"] == "Entered Glenn pressure 13 mmHg"
