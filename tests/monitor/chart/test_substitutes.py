"""Ductal probes serve as SpO2, and a NIRS with no side is still cerebral."""

import pytest

from tests.stories import GAS, alerts, event, infant, minutes, scored


def signs(start, stop, **fields):
    return [event("vitals", m, hr_bpm=130, map_mmhg=55, **fields) for m in range(start, stop)]


def rules(tables):
    return [alert["rule"] for alert in alerts(tables)]


@pytest.mark.parametrize("probe", ["spo2_pre_pct", "spo2_post_pct"])
def test_a_lone_ductal_probe_alerts_is_scored_and_is_missed(probe):
    gas = event("gas", 8, **GAS | {"site": "svc", "so2_pct": 45, "hb_g_dl": 14})
    story = signs(0, 10, glenn_mmhg=13, **{probe: 66}), gas, signs(10, 30, glenn_mmhg=13)
    tables = scored(infant(circulation="glenn"), *story)

    assert (minutes(tables)[3]["spo2_pct"], minutes(tables)[3][probe]) == (66, 66)
    assert {"spo2_low", "spo2_lost"} <= set(rules(tables))
    assert [(row["status"], row["spo2_pct"]) for row in tables.rows("glenn")] == [("scored", 66)]


def test_a_low_postductal_value_alerts_beside_a_normal_preductal_one():
    both = signs(0, 6, spo2_pre_pct=97, spo2_post_pct=72)
    tables = scored(infant(), both, signs(6, 40, spo2_pre_pct=97))
    [alert] = alerts(tables)

    assert alert["message"] == "Postductal SpO2 is 72%, below 90%."
    assert minutes(tables)[2]["spo2_pct"] == 97
    assert "end" not in alert  # the probe fell off, which is no recovery
    [alert] = alerts(scored(infant(), both, signs(6, 40, spo2_pre_pct=97, spo2_post_pct=95)))
    assert "end" in alert


def test_a_probe_serves_only_once_a_better_one_is_stale():
    story = signs(0, 2, spo2_pct=96, spo2_post_pct=93), signs(2, 8, spo2_post_pct=93)
    rows = minutes(scored(infant(), *story))

    assert [rows[minute].get("spo2_pct") for minute in (1, 2, 6, 7)] == [96, None, None, 93]


def test_a_cerebral_nirs_with_no_side_has_a_limit_and_a_baseline():
    baseline = event("mark", 5, what="nirs_baseline")
    story = signs(0, 6, nirs_cerebral_pct=80), baseline, signs(6, 14, nirs_cerebral_pct=56)
    tables = scored(infant(), *story, signs(14, 22, nirs_cerebral_pct=30))

    assert minutes(tables)[8]["nirs_drop_pct"] == pytest.approx(100 * (80 - 56) / 80)
    assert set(rules(tables)) == {"nirs_drop", "nirs_low"}
