"""Supply on a pump whose record lacks a column, or whose sensor is not to be believed."""

from math import exp

import numpy as np
import pytest

from tests.stories import alerts, event, infant, minute_of, minutes, phase, pump, scored

LINES = {"venous_temp_c": 33, "arterial_temp_c": 33.4}


@pytest.mark.parametrize(
    ("sent", "gas", "sao2_pct", "label"),
    [
        # Severinghaus's curve has 90.6% at 60 mmHg, and 97.7% at 100.
        ({"pao2_mmhg": 60}, {}, 90.6, "SaO2 from PaO2"),
        ({}, {"so2_pct": 98}, 98, "SaO2 from a gas"),
        ({}, {"po2_mmhg": 100}, 97.7, "SaO2 from a gas"),
    ],
)
def test_sao2_comes_from_pao2_or_a_gas_and_says_so(sent, gas, sao2_pct, label):
    drawn = [event("gas", 6, site="arterial", **gas)] * bool(gas)
    row = minutes(scored(infant(), pump(5, 20, sao2_pct=None, **sent), drawn))[19]

    assert row["do2i"] == pytest.approx(10 * 2.7 * 1.34 * 10.1 * sao2_pct / 100, abs=0.3)
    assert (row["stand_ins"], "sao2_pct" in row, "oer_next" in row) == (label, False, True)


@pytest.mark.parametrize(("drawn", "site"), [(4, "arterial"), (6, "svc")])
def test_a_venous_gas_or_one_from_before_the_run_gives_no_sao2(drawn, site):
    gas = event("gas", drawn, site=site, so2_pct=75)
    tables = scored(infant(), pump(5, 20, sao2_pct=None), gas)

    assert "do2i" not in minutes(tables)[19]
    assert alerts(tables, "supply_unknown")


def test_a_shortage_is_caught_on_stand_ins_and_its_alert_names_them():
    lacking = {"sao2_pct": None, "temp_c": None, "pao2_mmhg": 200, **LINES}
    tables = scored(infant(), pump(0, 20, **lacking), pump(20, 30, **lacking, ci_l_min_m2=1.2))

    [alert] = alerts(tables, "o2_supply_low")
    assert alert["message"].endswith("It uses SaO2 from PaO2; temperature from the venous line.")
    assert minutes(tables)[29]["assessed_min"] == 30


def test_with_hb_from_gases_dilution_is_not_called_uptake():
    darkening = [
        pump(m, m + 1, hb_g_dl=None, svo2_pct=77.6 - 1.5 * max(m - 20, 0)) for m in range(32)
    ]
    tables = scored(infant(), event("gas", 1, hb_g_dl=10), *darkening)

    [alert] = alerts(tables, "o2_")
    age_min = int(minute_of(alert["start"])) - 2
    assert alert["rule"] == "o2_extraction_rising"
    assert f"Hb is {age_min} minutes old. Take a gas: the cause may be dilution" in alert["message"]


@pytest.mark.parametrize(("lines", "used_c"), [(LINES, 33), ({}, 33.1)], ids=["lines", "none"])
def test_a_probe_that_falls_out_is_called_and_does_not_lower_the_target(lines, used_c):
    room = [pump(m, m + 1, temp_c=22 + 11.1 * exp(19 - m), **lines) for m in range(20, 40)]
    tables = scored(infant(), pump(0, 20, **lines), *room, pump(40, 45, **lines))
    rows = minutes(tables)

    [alert] = tables.rows("alerts")
    assert (alert["rule"], int(minute_of(alert["start"])), int(minute_of(alert["end"]))) == (
        "temp_probe_loose",
        22,
        41,
    )
    assert (rows[39]["temp_c"], rows[39]["used_temp_c"]) == (22, used_c)
    assert rows[39]["target_do2i"] == pytest.approx(rows[19]["target_do2i"], rel=0.02)


@pytest.mark.parametrize("lines", [True, False])
def test_fast_cooling_and_a_probe_that_lags_rewarming_are_believed(lines):
    venous_c = np.interp(np.arange(80), (5, 15, 30, 70), (36, 18, 18, 36)).tolist()
    probe_c = np.interp(np.arange(80) - 8, (5, 15, 30, 70), (36, 18, 18, 36)).tolist()
    story = [
        pump(m, m + 1, temp_c=probe_c[m], venous_temp_c=venous_c[m] if lines else None)
        for m in range(80)
    ]

    assert [
        row["used_temp_c"] for row in scored(infant(), *story).rows("minutes")
    ] == pytest.approx(probe_c)


@pytest.mark.parametrize(("temp_c", "doubted"), [(18, False), (36, True)])
@pytest.mark.parametrize("pao2_mmhg", [400, None])
def test_fully_saturated_venous_blood_is_real_only_in_the_cold(temp_c, doubted, pao2_mmhg):
    full = pump(
        0, 20, ci_l_min_m2=2.2, sao2_pct=99.6, svo2_pct=100, temp_c=temp_c, pao2_mmhg=pao2_mmhg
    )

    assert bool(alerts(scored(infant(), full), "svo2_implausible")) == doubted


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        ({"ci_l_min_m2": 0.6}, {"ecmo_flow_low", "o2_supply_falling"}),
        ({"sao2_pct": 78}, {"sao2_low", "o2_supply_falling"}),
        ({"sao2_pct": None, "pao2_mmhg": 43}, {"sao2_low"}),
    ],
)
def test_a_failing_ecmo_circuit_alerts(change, rules):
    well = {"ci_l_min_m2": 2.4, "temp_c": 36.5}
    tables = scored(infant(), phase(0, "ecmo"), pump(0, 30, **well), pump(30, 40, **well | change))

    assert {alert["rule"] for alert in tables.rows("alerts")} == rules


def test_a_probe_that_rises_far_behind_the_blood_is_still_in_the_child():
    def at(m):
        probe_c, blood_c = 24 + 0.2 * max(m - 26, 0), 24 + 0.35 * max(m - 20, 0)
        return pump(m, m + 1, temp_c=min(probe_c, 36), venous_temp_c=min(blood_c, 36))

    assert not alerts(scored(infant(), *map(at, range(90))), "temp_probe_loose")


def test_a_loose_probe_with_nothing_to_stand_in_says_so():
    unread = pump(0, 10, temp_c=None), [event("cpb", 3, venous_temp_c=35)]
    tables = scored(infant(), *unread, pump(10, 30, temp_c=24))

    assert not alerts(tables, "scoring_failed")
    assert alerts(tables, "temp_probe_loose")[0]["message"].endswith("Demand is unknown.")


@pytest.mark.parametrize(("flow_l_min", "low"), [(0.5, False), (0.13, True)])
def test_ecmo_flow_is_judged_by_weight_where_no_height_is_known(flow_l_min, low):
    newborn = event("case", 0, age_days=5, weight_kg=3.2)
    circuit = pump(1, 9, ci_l_min_m2=None, flow_l_min=flow_l_min)

    assert bool(alerts(scored(newborn, phase(0, "ecmo"), circuit), "ecmo_flow_low")) == low
