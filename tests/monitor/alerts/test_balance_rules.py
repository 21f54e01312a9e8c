"""Supply against demand off the pump. Each child's truth is worked out by Fick."""

import numpy as np
import pytest

from tests.monitor.alerts.courses import episodes, every_minute
from tests.monitor.chart.test_balance import NORWOOD, arterial, venous
from tests.stories import alerts, at, event, infant, minute_of, phase, pump, scored, vitals

HIGH, CLIMBING = "o2_extraction_high", "o2_extraction_climbing"
FLOODED, LACTATE = "o2_overcirculation", "o2_lactate_rising"


def course(stop=480, step=1, gases_min=(10,), **signals):
    """A pair is a signal's value before minute 120 and from minute 360, with a slide between."""
    usual = {"sao2": 80, "svo2": 55, "hr_bpm": 150, "map_mmhg": 48, "temp_c": 37, "hb_g_dl": 14}
    events = []
    for minute in range(stop):
        now = {
            name: round(float(np.interp(minute, [120, 360], np.broadcast_to(ends, 2))), 1)
            for name, ends in (usual | signals).items()
        }
        sao2, svo2, hb_g_dl = now.pop("sao2"), now.pop("svo2"), now.pop("hb_g_dl")
        nirs = round(0.3 * sao2 + 0.7 * svo2)
        if minute % step == 0:
            probes = {"nirs_left_pct": nirs, "nirs_somatic_pct": nirs + 5}
            events.append(event("vitals", minute, spo2_pct=sao2, **probes, **now))
        if minute in gases_min:
            events.append(venous(minute, svo2))
        if minute % 60 == 10:
            events.append(arterial(minute, sao2, hb_g_dl=hb_g_dl))
    return events


def ours(tables):
    return {alert["rule"] for alert in alerts(tables, "o2_")}


def lactates(*draws):
    return [event("gas", minute, site="arterial", lactate_mmol_l=value) for minute, value in draws]


SLIDE = {"sao2": (80, 75), "svo2": (55, 31), "hr_bpm": (150, 198)}
"""Extraction goes from 0.31 to 0.59, and passes 0.5 at minute 289."""


def test_a_newborn_who_slides_to_31_percent_is_announced_long_before():
    tables = scored(NORWOOD, course(**SLIDE))

    [(climbing, end)] = episodes(tables, CLIMBING)
    assert (120 < climbing <= 289 - 20, end) == (True, None)
    first, last = alerts(tables, HIGH)
    assert (first["priority"], last["priority"], last["latching"]) == ("medium", "high", 1)
    assert "Heart rate 150 to 1" in first["message"]
    assert first["message"].endswith("This points to flow.")


def test_an_hourly_chart_of_that_slide_alerts_by_the_next_row():
    tables = scored(NORWOOD, course(step=60, **SLIDE))

    [(climbing, end)] = episodes(tables, CLIMBING)
    assert (climbing in (245, 305), end) == (True, None)
    assert HIGH in ours(tables)


@pytest.mark.parametrize(
    ("cause", "moved", "changes"),
    [
        # Each alone, with flow unchanged, takes the gap from 25 to 37 or extraction to 0.47.
        ("Hb", " to 9.5", {"svo2": (55, 43), "hb_g_dl": (14, 9.5)}),
        (
            "demand",
            "Temperature 37.",
            {"svo2": (55, 43), "temp_c": (37, 41), "hr_bpm": (150, 190)},
        ),
        ("the lungs", "SpO2 80 to", {"sao2": (80, 53), "svo2": (55, 28)}),
        ("flow", "NIRS somatic 67 to", {"svo2": (55, 43), "hr_bpm": (150, 170)}),
    ],
)
def test_an_alert_says_what_moved_and_what_that_points_to(cause, moved, changes):
    last = alerts(scored(NORWOOD, course(gases_min=(10, 370), **changes)), HIGH)[0]

    assert moved in last["message"]
    assert f"This points to {cause}" in last["message"]


def test_with_no_recent_hb_it_does_not_rule_out_bleeding():
    story = [each for each in course(svo2=(55, 35)) if "hb_g_dl" not in each]

    assert "bleeding would look the same" in alerts(scored(NORWOOD, story), CLIMBING)[0]["message"]


@pytest.mark.parametrize(("svo2", "raised"), [(55, set()), (47, set()), (41, {HIGH})])
def test_a_child_at_rest_alerts_only_past_the_limit(svo2, raised):
    """Extractions of 0.31, 0.41 and 0.49."""
    assert ours(scored(NORWOOD, course(svo2=svo2, gases_min=(0, 240)))) == raised


def test_a_climb_that_leaves_oxygen_in_hand_is_no_alert():
    """From 0.15 to 0.28."""
    assert ours(scored(infant(), course(sao2=98, svo2=(83, 71), gases_min=(0, 370)))) == set()


def test_ten_minutes_of_crying_is_no_alert():
    crying = {"hr_bpm": 185, "map_mmhg": 62, "nirs_left_pct": 56, "nirs_somatic_pct": 60}
    story = [
        each | crying if each["type"] == "vitals" and 100 <= minute_of(each["time"]) < 110 else each
        for each in course(200)
    ]

    assert ours(scored(NORWOOD, story)) == set()


@pytest.mark.parametrize(("circulation", "raised"), [("mixing", True), ("glenn", False)])
def test_high_saturation_with_a_wide_gap_is_overcirculation_only_where_blood_mixes(
    circulation, raised
):
    """Qp:Qs goes from 25 / 17 to 38 / 9."""
    story = course(sao2=(80, 88), svo2=(55, 50), gases_min=(10, 370))

    assert (FLOODED in ours(scored(NORWOOD | {"circulation": circulation}, story))) == raised


def test_recovery_ends_the_alerts_and_missing_data_does_not():
    ill = course(380, svo2=(55, 35), gases_min=(10, 370))
    well = [*vitals(380, 500, spo2_pct=80, nirs_left_pct=62, nirs_somatic_pct=67), venous(440, 56)]
    blind = vitals(380, 800, spo2_pct=None)

    assert all("end" in alert for alert in alerts(scored(NORWOOD, ill, well), "o2_"))
    assert episodes(scored(NORWOOD, ill, blind), HIGH)[-1][1] is None


def test_a_late_gas_between_hourly_rows_alerts_without_waiting_for_the_next():
    story = vitals(0, 121, 60, spo2_pct=80), venous(70, 30, received=85)

    assert episodes(scored(NORWOOD, *story), HIGH) == [(89, None)]


@pytest.mark.parametrize(
    ("draws", "raised"),
    [
        ([(0, 2.0), (60, 2.75)], [(61, None)]),
        ([(0, 2.0), (60, 2.7)], []),
        ([(0, 1.0), (60, 2.4)], []),  # still normal
        ([(0, 3.0), (19, 4.0)], []),  # too close to tell
        ([(0, 3.0), (30, 3.6)], []),  # within the analyser's error
        ([(0, 2.0), (55, 3.0), (60, 3.0)], [(56, None)]),  # a repeat does not hide it
        ([(0, 2.0), (60, 3.0), (120, 3.6), (180, 3.9)], [(61, 181)]),
        ([(0, 1.5), (30, 2.1), (60, 2.7), (90, 3.3)], [(61, None)]),  # each step is small
        ([(0, 1.5), (60, 3.5), (85, 3.7)], [(61, None)]),
        ([(0, 9.0), (60, 8.0)], []),
    ],
)
def test_lactate_that_rises_three_quarters_an_hour(draws, raised):
    story = infant(), vitals(0, 200), lactates(*draws)

    assert episodes(scored(*story), LACTATE) == raised
    assert episodes(scored(*story, every_minute(200)), LACTATE) == raised


def test_withdrawing_the_lactate_ends_its_alert():
    first, second = lactates((0, 2.0), (60, 6.0))
    withdrawal = event("gas", 60, received=70, sample="b", withdrawn=True)
    story = infant(), vitals(0, 90), first, second | {"sample": "b"}, withdrawal

    assert episodes(scored(*story), LACTATE) == [(61, 69.917)]


def test_a_rise_across_the_pump_is_expected():
    story = infant(), vitals(0, 200), pump(10, 70), phase(70, "post_bypass")
    draws = (0, 1.0), (40, 2.6), (90, 3.8), (150, 4.8)

    assert episodes(scored(*story, lactates(*draws)), LACTATE) == [(151, None)]


@pytest.mark.parametrize(
    ("name", "raised"),
    [
        *((name, {HIGH, LACTATE}) for name in ("pre_bypass", "post_bypass", "transport", "icu")),
        ("discharged", {HIGH, LACTATE}),  # and still sending
        ("ecmo", set()),
        ("bypass", set()),
    ],
)
def test_they_watch_wherever_no_pump_does_the_work(name, raised):
    story = infant(), phase(0, name), vitals(0, 40), venous(2, 45), lactates((1, 2), (31, 4))

    assert ours(scored(*story, pump(0, 40) if name == "bypass" else [])) == raised


def test_time_alone_ends_no_alert_and_gases_alone_name_no_cause():
    adult = infant(age_days=24_000, weight_kg=80, height_cm=175)
    story = vitals(0, 1_300, 10), venous(10, 68), venous(130, 50)
    gases = arterial(0, 97), venous(1, 45), event("mark", 30, what="note")

    assert episodes(scored(adult, *story), HIGH) == [(135, None)]
    [alert] = alerts(scored(adult, *gases), HIGH)
    assert alert["message"].endswith("No monitor is reporting, so the cause cannot be told.")


def test_withdrawing_the_gas_ends_its_alert_though_extraction_is_near_the_limit():
    withdrawal = event("gas", 100, received=130, sample="slip", withdrawn=True)
    story = course(200, svo2=47), venous(100, 15, sample="slip"), withdrawal

    tables = scored(NORWOOD, *story)
    assert episodes(tables, HIGH)[-1] == (105, 129.917)
    assert (
        "A venous gas read 15%. No monitor has moved much, so" in alerts(tables, HIGH)[0]["message"]
    )


def test_saturation_that_falls_only_because_darker_blood_mixes_in_is_not_put_down_to_the_lungs():
    """Both flows fall alike, so both gaps widen by 70%: 17 to 29, and 25 to 42."""
    story = course(sao2=(80, 68), svo2=(55, 26), hr_bpm=(150, 190))

    assert alerts(scored(NORWOOD, story), HIGH)[-1]["message"].endswith("This points to flow.")


@pytest.mark.parametrize("ahead_min", [24, 60, -24])
def test_a_monitor_whose_clock_is_out_delays_no_alert(ahead_min):
    right = course(**SLIDE)
    skewed = [
        each | {"time": at(minute_of(each["time"]) + ahead_min), "received": each["time"]}
        if each["type"] == "vitals"
        else each
        for each in right
    ]

    tables = scored(NORWOOD, skewed)
    [(start, _)], [(right_start, _)] = (
        episodes(t, CLIMBING) for t in (tables, scored(NORWOOD, right))
    )
    assert start <= right_start + 10
    assert (
        episodes(scored(NORWOOD, skewed, every_minute(480)), HIGH) == episodes(tables, HIGH) != []
    )


def test_a_gap_that_is_estimated_at_nothing_still_lets_lactate_be_explained():
    story = vitals(0, 70, spo2_pct=70, svo2_pct=90), vitals(70, 75, spo2_pct=70, hr_bpm=170)
    tables = scored(infant(), *story, lactates((0, 2), (72, 5)))

    assert "Heart rate 120 to 170" in alerts(tables, LACTATE)[0]["message"]
