"""The one demand: where it starts, what it learns from, and the advice that follows from it."""

import numpy as np
import pytest

from tests.stories import alerts, infant, minute_of, minutes, pump, scored

NEWBORN = infant(age_days=5, weight_kg=3.2, height_cm=50)
TEENAGER = infant(age_days=5480, weight_kg=55, height_cm=165)
# DO2i is 134 times the flow index.
WARM = {"ci_l_min_m2": 3.0, "hb_g_dl": 10, "sao2_pct": 100, "svo2_pct": 75, "temp_c": 37}


def demand(tables, minute):
    return minutes(tables)[minute]["alert_demand_vo2i"]


def test_it_starts_from_age_and_size():
    unmeasured = pump(0, 5, **WARM | {"svo2_pct": None})
    newborn, teenager = (demand(scored(child, unmeasured), 4) for child in (NEWBORN, TEENAGER))

    assert newborn < 0.9 * teenager


@pytest.mark.parametrize("svo2_pct", [80, 75, 68])
def test_it_becomes_what_the_child_takes_up_and_garix_keeps_its_own(svo2_pct):
    rows = minutes(scored(NEWBORN, pump(0, 30, **WARM | {"svo2_pct": svo2_pct})))
    oer = 1 - svo2_pct / 100

    assert rows[29]["alert_demand_vo2i"] == pytest.approx(402 * oer, rel=0.02)
    assert rows[29]["needed_oer"] == pytest.approx(oer, rel=0.02)
    assert rows[29]["target_do2i"] == pytest.approx(402 * oer / 0.35, rel=0.02)
    assert rows[29]["demand_vo2i"] == rows[0]["demand_vo2i"]


def test_a_healthy_warm_teenager_is_never_below_target():
    tables = scored(TEENAGER, pump(0, 100, **WARM | {"ci_l_min_m2": 2.2, "svo2_pct": 73}))

    assert (minutes(tables)[99]["deficit_min"], tables.rows("alerts")) == (0, [])


def test_dissolved_oxygen_counts_in_demand_and_supply_but_not_in_do2i():
    row = minutes(scored(infant(), pump(0, 40, **WARM, pao2_mmhg=340)))[39]

    # Plasma gives up 0.03 mL/L for each of 300 mmHg, at 3 L/min/m².
    assert (row["do2i"], row["dissolved_do2i"], row["total_vo2i"]) == (402, 27, 127.5)
    assert row["alert_demand_vo2i"] == pytest.approx(127.5, rel=0.01)
    assert row["needed_oer"] == pytest.approx(0.25, rel=0.01)


@pytest.mark.parametrize(
    ("temp_c", "full", "before", "short"),
    [
        (37, 3.0, 75, {"ci_l_min_m2": 1.0, "svo2_pct": 50}),
        (22, 1.4, 84, {"ci_l_min_m2": 0.4, "svo2_pct": 70}),
    ],
)
def test_an_hour_of_shortage_does_not_lower_it(temp_c, full, before, short):
    well = WARM | {"temp_c": temp_c, "ci_l_min_m2": full, "svo2_pct": before}
    tables = scored(infant(), pump(0, 30, **well), pump(30, 90, **well | short))

    assert demand(tables, 89) == demand(tables, 29)
    assert "end" not in alerts(tables, "o2_supply_low")[0]


def test_shunting_alerts_and_demand_does_not_follow_it_down():
    svo2_pct = np.interp(np.arange(70), (30, 50), (75, 85)).tolist()
    tables = scored(
        infant(), *(pump(m, m + 1, **WARM | {"svo2_pct": svo2_pct[m]}) for m in range(70))
    )

    [alert] = tables.rows("alerts")
    assert (alert["rule"], "end" in alert) == ("o2_uptake_low", False)
    assert minute_of(alert["start"]) < 50
    assert demand(tables, 69) > 0.94 * demand(tables, 29)


@pytest.mark.parametrize("pao2_mmhg", [None, 300])
@pytest.mark.parametrize("setting", ["ci_l_min_m2", "hb_g_dl"])
def test_applying_the_advice_ends_the_alert(setting, pao2_mmhg):
    well = WARM | {"pao2_mmhg": pao2_mmhg}
    short = well | {"ci_l_min_m2": 2.0, "hb_g_dl": 8, "svo2_pct": 61}
    story = NEWBORN, pump(0, 30, **well), pump(30, 40, **short)
    advice = minutes(scored(*story))[39][f"needed_{setting}"]

    def ends(value):
        [alert] = alerts(scored(*story, pump(40, 50, **short | {setting: value})), "o2_supply_low")
        return alert.get("end") and int(minute_of(alert["end"]))

    assert ends(advice) == 41
    assert ends(0.95 * advice) is None


def test_no_hb_is_offered_that_nobody_would_give():
    tables = scored(NEWBORN, pump(0, 30, **WARM), pump(30, 35, **WARM | {"ci_l_min_m2": 0.8}))

    assert "needed_hb_g_dl" not in minutes(tables)[34]
    assert minutes(tables)[34]["needed_ci_l_min_m2"] == pytest.approx(
        1.03 * 100.5 / 0.32 / 134, rel=0.01
    )


def test_it_comes_back_down_after_a_surge_and_names_no_shunting():
    svo2_pct = np.interp(np.arange(110), (30, 40, 65, 73), (80, 68, 68, 80)).tolist()
    tables = scored(
        infant(), *(pump(m, m + 1, **WARM | {"svo2_pct": svo2_pct[m]}) for m in range(110))
    )

    assert not alerts(tables, "o2_uptake_low")
    assert demand(tables, 90) == pytest.approx(402 * 0.2, rel=0.12)


def test_a_surge_as_quick_as_a_recalibration_is_forgotten_too():
    svo2_pct = np.interp(np.arange(100), (30, 32, 55, 62), (82, 70, 70, 82)).tolist()
    tables = scored(
        infant(), *(pump(m, m + 1, **WARM | {"svo2_pct": svo2_pct[m]}) for m in range(100))
    )

    assert demand(tables, 80) == pytest.approx(402 * 0.18, rel=0.12)


def test_the_minute_of_going_on_teaches_nothing():
    # The heart still does a third of the work, so the pump's uptake is not the child's.
    shared = pump(0, 1, **WARM | {"ci_l_min_m2": 2.0})
    tables = scored(infant(), shared, pump(1, 5, **WARM))

    assert demand(tables, 4) == pytest.approx(115, rel=0.02)
