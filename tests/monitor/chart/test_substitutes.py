"""Ductal probes serve as SpO2, a CVP may serve as Glenn pressure, and a NIRS needs no side."""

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


@pytest.mark.parametrize(
    ("case", "serves"),
    [
        ({"circulation": "glenn", "cvp_line": "svc"}, True),
        ({"circulation": "glenn", "cvp_line": "other"}, False),
        ({"circulation": "glenn"}, False),
        ({"circulation": "biventricular", "cvp_line": "svc"}, False),
    ],
)
def test_a_cvp_line_that_is_marked_as_in_the_svc_gives_glenn_pressure(case, serves):
    gas = event("gas", 14, **GAS | {"site": "svc", "so2_pct": 52, "hb_g_dl": 14})
    story = event("case", 3, **case), signs(0, 15, spo2_pct=80, cvp_mmhg=18.5), gas
    tables = scored(infant(circulation=None), *story)

    assert [minutes(tables)[m].get("glenn_mmhg") for m in (2, 3)] == [
        None,
        18.5 if serves else None,
    ]
    assert ("glenn_pressure_high" in rules(tables)) == serves
    assert (18.5 in [row.get("glenn_mmhg") for row in tables.rows("glenn")]) == serves
    assert list(tables.rows("cases"))[-1].get("cvp_line") == case.get("cvp_line")
