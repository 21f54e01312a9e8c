"""The boundaries of the rules about what the monitor can see, and what it should believe."""

import pytest

from tests.monitor.alerts.courses import PUMP, admitted, episodes, readings, until
from tests.stories import alerts, event, infant, phase, pump, scored, vitals


@pytest.mark.parametrize(("step_min", "expected"), [(1, [(64, None)]), (2, [(64, None)]), (15, [])])
def test_only_a_feed_that_came_every_minute_or_two_can_go_stale(step_min, expected):
    tables = scored(vitals(0, 61, step=step_min), until(70))

    assert episodes(tables, "feed_stale") == expected


@pytest.mark.parametrize("sent", [{"hr_bpm": 120}, {"temp_c": 37}])
def test_any_one_signal_is_a_bedside_feed(sent):
    story = [event("vitals", minute, **sent) for minute in [*range(10), 20]]

    assert episodes(scored(story), "feed_stale") == [(13, 21)]


def test_a_stale_pump_is_not_ended_by_the_bedside_nor_the_bedside_by_the_pump():
    tables = scored(infant(), pump(0, 10), pump(30, 50), vitals(0, 20), vitals(40, 50))

    assert episodes(tables, "feed_stale") == [(13, 41)]


@pytest.mark.parametrize("declared", [False, True])
def test_a_pump_with_no_bedside_feed_is_stale_until_it_is_back_or_excused(declared):
    then = phase(20, "post_bypass") if declared else pump(20, 21)

    assert episodes(scored(infant(), pump(0, 10), then), "feed_stale") == [(13, 21)]


def test_a_feed_has_three_minutes_to_start_after_transport():
    story = vitals(0, 10), phase(10, "transport"), phase(30, "icu")

    assert episodes(scored(*story, until(40)), "feed_stale") == [(34, None)]
    assert episodes(scored(*story, vitals(33, 40)), "feed_stale") == []


def test_an_oximeter_has_three_minutes_to_come_back_after_bypass():
    off = readings(10, 30, spo2_pct=None) + readings(30, 40, "post_bypass", spo2_pct=None)
    tables = scored(admitted(), readings(0, 10), off, phase(30, "post_bypass"))

    assert episodes(tables, "spo2_lost") == [(34, None)]


@pytest.mark.parametrize(
    ("still_sent", "lost"), [({"hr_bpm": 120}, True), ({"map_mmhg": 60}, True), ({}, False)]
)
def test_the_oximeter_is_lost_only_while_pulse_or_pressure_still_come(still_sent, lost):
    others = [event("vitals", minute, **still_sent) for minute in range(10, 20) if still_sent]

    assert episodes(scored(vitals(0, 10), others, until(20)), "spo2_lost") == [(13, None)] * lost


def test_a_silent_bedside_is_one_alert_though_the_pump_goes_on():
    tables = scored(infant(), vitals(0, 10), pump(0, 20))

    assert [alert["rule"] for alert in alerts(tables)] == ["feed_stale"]


@pytest.mark.parametrize(
    ("sent", "missing"),
    [
        (PUMP | {"hb_g_dl": None}, "Hb."),
        (PUMP | {"ci_l_min_m2": None}, "Flow index."),
        (PUMP | {"ci_l_min_m2": None, "flow_l_min": 1}, "Flow index. Enter weight and height."),
        ({"ci_l_min_m2": 2.8}, "Hb, SaO2, Temperature."),
        ({"ci_l_min_m2": 2.8, "hb_g_dl": 10, "sao2_pct": 100}, "Temperature."),
        ({"flow_l_min": 1}, "Flow index, Hb, SaO2, Temperature. Enter weight and height."),
    ],
)
def test_a_supply_that_cannot_be_judged_says_what_is_missing(sent, missing):
    tables = scored(phase(0, "bypass"), [event("cpb", minute, **sent) for minute in range(9)])

    assert episodes(tables, "supply_unknown") == [(5, None)]
    assert (
        alerts(tables, "supply_unknown")[0]["message"] == f"Supply cannot be judged: no {missing}"
    )


def test_bypass_with_no_pump_feed_at_all_is_an_unknown_supply():
    assert episodes(scored(admitted(), vitals(0, 9)), "supply_unknown") == [(5, None)]


def test_total_silence_on_bypass_is_a_stale_feed_and_nothing_else():
    tables = scored(admitted(), readings(0, 10), until(40))

    assert [alert["rule"] for alert in alerts(tables)] == ["feed_stale"]


def test_warm_venous_blood_is_implausible_from_the_arterial_saturation_up():
    steps = [(0, 96.99), (10, 97), (20, 96.99)]
    story = [readings(start, start + 10, sao2_pct=97, svo2_pct=svo2) for start, svo2 in steps]

    assert episodes(scored(admitted(), *story), "svo2_implausible") == [(13, 21)]


@pytest.mark.parametrize(("early_min", "expected"), [(2.2, []), (2.22, [(12, 21)])])
def test_a_clock_is_ahead_by_more_than_two_minutes(early_min, expected):
    early = readings(10, 20, "icu", early_min=early_min)  # received 0.2 into each minute

    assert episodes(scored(early, readings(20, 25, "icu")), "clock_ahead") == expected


def doubted(**size):
    return bool(alerts(scored(event("case", 0, **size), vitals(0, 2)), "size_implausible"))


@pytest.mark.parametrize(
    ("known", "lightest_kg", "heaviest_kg"),
    [
        # Weight over length squared is 6 to 24 below 90 cm, and 6 to 80 from there.
        ({"height_cm": 50}, 1.5, 6),
        ({"height_cm": 89.9}, 4.849, 19.397),
        ({"height_cm": 90}, 4.86, 64.8),
        ({"height_cm": 200}, 24, 320),
        ({"age_days": 18}, 0.47, 7.15),  # a tenth of the way from 0.3 and 6.5 kg at birth
        ({"age_days": 180}, 2, 13),
        ({"age_days": 365}, 4, 17),
        ({"age_days": 1826}, 8, 45),
        ({"age_days": 3652}, 13, 110),
        ({"age_days": 5113.5}, 17.5, 255),  # halfway to 22 and 400 kg at 18 years
        ({"age_days": 180, "height_cm": 75}, 3.375, 13),  # whichever is narrower
    ],
    ids=str,
)
def test_a_weight_must_fit_the_length_and_the_age(known, lightest_kg, heaviest_kg):
    weights_kg = lightest_kg - 0.01, lightest_kg + 0.01, heaviest_kg - 0.01, heaviest_kg + 0.01

    assert [doubted(weight_kg=kg, **known) for kg in weights_kg] == [True, False, False, True]


@pytest.mark.parametrize("size", [{"weight_kg": 300}, {"age_days": 1, "height_cm": 50}], ids=str)
def test_a_size_with_nothing_to_compare_is_not_doubted(size):
    assert not doubted(**size)


def test_a_doubt_names_the_age_and_ends_with_the_correction():
    fix = event("case", 10.5, weight_kg=3.2, corrects=True)
    tables = scored(event("case", 0.5, age_days=5, weight_kg=32), fix, vitals(0, 15))

    assert episodes(tables, "size_implausible") == [(1, 10.417)]
    assert alerts(tables)[0]["message"].startswith("Weight 32 kg does not fit an age of 5 days.")


def test_an_hb_from_before_the_run_is_named_as_missing():
    before = [admitted(), event("gas", 0, hb_g_dl=12), *vitals(0, 10), phase(10, "bypass")]
    tables = scored(before, [event("cpb", m, **PUMP | {"hb_g_dl": None}) for m in range(10, 19)])

    assert alerts(tables, "supply_unknown")[0]["message"] == "Supply cannot be judged: no Hb."
