"""A minute's means, and the supply and demand that follow from them."""

import pytest

from tests.stories import event, minutes, phase, scored

SECOND = 1 / 60


def pulse(minute, bpm, received=None):
    return event("vitals", minute, received, hr_bpm=bpm)


@pytest.mark.parametrize(
    ("samples", "means"),
    [
        pytest.param(
            [pulse(1, 100), pulse(2 - SECOND / 1000, 110), pulse(2, 150)],
            {1: 105, 2: 150},
            id="a minute runs to its last millisecond",
        ),
        pytest.param([pulse(1, 90), pulse(1.1, 90), pulse(1.9, 150)], {1: 110}, id="not by time"),
        pytest.param([pulse(1, 0), pulse(2, 0), pulse(2.5, 90)], {1: 0, 2: 45}, id="0 is a value"),
        pytest.param(
            [pulse(1, 100), pulse(1.2, 100), pulse(1.4, 102)], {1: 100.6667}, id="four decimals"
        ),
        pytest.param([pulse(1, 100), pulse(1, 120)], {1: 110}, id="two values at one time"),
        pytest.param(
            [pulse(1, 100), pulse(1.5, 130), pulse(1, 100, 30)], {1: 115}, id="a late repeat"
        ),
        pytest.param(
            [pulse(1, 100), pulse(9, 140), pulse(5, 120, 30), pulse(0, 90, 31)],
            {0: 90, 1: 100, 5: 120, 9: 140},
            id="late minutes fall into place",
        ),
    ],
)
def test_a_minute_is_the_mean_of_its_distinct_samples(samples, means):
    assert {m: row["hr_bpm"] for m, row in minutes(scored(samples)).items()} == means


def test_each_signal_has_its_own_mean_and_may_be_negative():
    samples = event("vitals", 1, hr_bpm=100, cvp_mmhg=-4), event("vitals", 1.5, cvp_mmhg=1)
    row = minutes(scored(*samples))[1]

    assert (row["hr_bpm"], row["cvp_mmhg"]) == (100, -1.5)


@pytest.mark.parametrize(
    ("second", "mean", "revision"),
    [
        pytest.param(pulse(1.5, 120, 2 + 4.9 * SECOND), 110, 1, id="before the close"),
        pytest.param(pulse(1.5, 120, 2 + 5 * SECOND), 110, 2, id="at the close"),
        pytest.param(pulse(1, 100, 5), 100, 1, id="a repeat"),
        pytest.param(pulse(1.5, 100, 5), 100, 1, id="no change"),
    ],
)
def test_a_row_is_issued_again_only_if_it_changes_after_closing(second, mean, revision):
    row = minutes(scored(pulse(1, 100), second, pulse(9, 100)))[1]

    assert (row["hr_bpm"], row["revision"]) == (mean, revision)


# Over 0.5 m² and at Hb 10, each L/min of saturated blood delivers 10 × 2 × 1.34 × 10 = 268.
@pytest.mark.parametrize(
    ("during", "pump", "bedside", "do2i"),
    [
        ("bypass", {"flow_l_min": 1, "sao2_pct": 100}, {}, 268),
        ("bypass", {"flow_l_min": 1, "sao2_pct": 100, "pao2_mmhg": 500}, {}, 268),
        ("bypass", {"flow_l_min": 1, "ci_l_min_m2": 3, "sao2_pct": 100}, {}, 402),
        ("bypass", {"flow_l_min": 0, "sao2_pct": 100}, {}, 0),
        ("bypass", {"flow_l_min": 1}, {"spo2_pct": 90}, None),
        ("bypass", {"sao2_pct": 100}, {"cardiac_output_l_min": 2}, None),
        ("cerebral_perfusion", {"flow_l_min": 0.25, "sao2_pct": 100}, {}, 67),
        ("ecmo", {"flow_l_min": 1, "sao2_pct": 100}, {"cardiac_output_l_min": 2}, 268),
        ("ecmo", {"flow_l_min": 1}, {"spo2_pct": 90}, None),
        ("icu", {}, {"cardiac_output_l_min": 2, "spo2_pct": 75}, 402),
        ("icu", {"sao2_pct": 50}, {"cardiac_output_l_min": 2, "spo2_pct": 75}, 268),
        ("icu", {"flow_l_min": 0, "sao2_pct": 100}, {}, None),
    ],
    ids=str,
)
def test_delivery_uses_the_flow_and_saturation_that_belong_to_the_phase(
    during, pump, bedside, do2i
):
    samples = event("cpb", 1, hb_g_dl=10, **pump), event("vitals", 1, hr_bpm=120, **bedside)
    row = minutes(scored(event("case", 0, bsa_m2=0.5), phase(0, during), *samples))[1]

    assert row.get("do2i") == pytest.approx(do2i)


def on_pump(during="bypass", case=None, **changes):
    sample = {"ci_l_min_m2": 2, "hb_g_dl": 10, "sao2_pct": 100, "svo2_pct": 75, "temp_c": 37}
    story = event("case", 0, bsa_m2=0.5, **case or {}), phase(0, during)
    return minutes(scored(*story, event("cpb", 1, **sample | changes)))[1]


def test_an_index_gives_the_flow_and_a_measured_flow_stands():
    assert (on_pump()["flow_l_min"], on_pump(flow_l_min=0.9)["flow_l_min"]) == (1, 0.9)


@pytest.mark.parametrize(
    ("svo2_pct", "oer", "vo2i"), [(60, 0.25, 53.6), (80, None, None), (81, None, None)]
)
def test_extraction_is_blank_unless_venous_blood_is_darker(svo2_pct, oer, vo2i):
    row = on_pump(sao2_pct=80, svo2_pct=svo2_pct)

    assert (row.get("oer"), row.get("vo2i")) == pytest.approx((oer, vo2i))


@pytest.mark.parametrize(("temp_c", "demand"), [(37, 115), (27, 46), (17, 18.4)])
def test_for_a_child_of_unknown_age_the_target_follows_temperature_alone(temp_c, demand):
    row = on_pump(temp_c=temp_c, svo2_pct=None)

    assert "demand_vo2i" not in row
    assert (row["alert_demand_vo2i"], row["target_do2i"]) == pytest.approx((demand, demand / 0.35))


def test_the_target_follows_the_patients_own_limit():
    row = on_pump(case={"limits": {"o2_supply_low": 0.25}}, svo2_pct=None)

    assert row["target_do2i"] == pytest.approx(460)


@pytest.mark.parametrize("during", ["bypass", "arrest", "cerebral_perfusion", "ecmo"])
def test_only_whole_body_bypass_has_a_demand(during):
    demands = {"demand_vo2i", "required_oer", "alert_demand_vo2i", "target_do2i"}
    row = on_pump(during, {"age_days": 365, "weight_kg": 10})

    assert demands & row.keys() == (demands if during == "bypass" else set())


def test_demand_is_no_share_of_no_delivery():
    row = on_pump(case={"age_days": 365, "weight_kg": 10}, ci_l_min_m2=0)

    assert (row["do2i"], "demand_vo2i" in row, "required_oer" in row) == (0, True, False)


def test_an_entry_that_is_sent_again_counts_once_and_another_at_its_time_counts_too():
    note = event("mark", 1, what="note", text="cannula in")
    again = event("mark", 1, received=9, what="note", text="cannula in")
    tables = scored(note, again, note | {"text": "vent in"}, pulse(10, 100))

    assert [row["text"] for row in tables.rows("events")] == ["cannula in", "vent in"]
