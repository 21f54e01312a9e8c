"""An alert calls again when things get much worse, and a pause answers nothing."""

import pytest

from tests.monitor.alerts.courses import episodes, every_minute, until
from tests.stories import GAS, alerts, at, event, infant, minute_of, scored, vitals


def lactates(*values):
    return [event("gas", 60 * hour + 1, **GAS, lactate_mmol_l=v) for hour, v in enumerate(values)]


def test_a_rising_lactate_calls_again_at_each_step():
    story = [infant(), *lactates(4.5, 6.9, 7, 11, 16, 9, 2), until(400)]
    first = alerts(scored(story), "lactate")[0]
    found = alerts(scored(story, event("ack", 5, alert=first["id"], by="nurse")), "lactate")

    assert [(a["message"], a["priority"], a["severity"], a["latching"]) for a in found] == [
        ("Lactate is 4.5 mmol/L, above 4 mmol/L.", "medium", 0, 0),
        ("Lactate is 7.0 mmol/L, above 4 mmol/L.", "high", 1, 1),
        ("Lactate is 11.0 mmol/L, above 4 mmol/L.", "high", 2, 1),
        ("Lactate is 16.0 mmol/L, above 4 mmol/L.", "high", 4, 1),
    ]
    assert [int(minute_of(a["end"])) for a in found] == [122, 182, 242, 362]
    assert [a.get("superseded_by") for a in found] == [*(a["id"] for a in found[1:]), None]
    assert ["acknowledged" in a for a in found] == [True, False, False, False]


@pytest.mark.parametrize(
    ("values", "priority"),
    [
        ({"map_mmhg": 31}, "medium"),
        ({"map_mmhg": 30}, "high"),
        ({"map_mmhg": 15}, "high"),
        ({"hr_bpm": 260}, "high"),
        ({"hr_bpm": 40}, "high"),
        ({"hr_bpm": 0}, "high"),
        ({"cvp_mmhg": 25}, "high"),
        ({"nirs_somatic_pct": 20}, "high"),
        ({"temp_c": 39.9}, "low"),
        ({"temp_c": 40}, "medium"),
        ({"temp_c": 41.5}, "high"),
    ],
)
def test_an_episode_that_starts_far_past_its_limit_starts_higher(values, priority):
    raised = alerts(scored(infant(), vitals(0, 10, **values)))
    [alert] = [each for each in raised if not each["rule"].startswith("o2_")]

    assert alert["priority"] == priority


@pytest.mark.parametrize(
    ("values", "rule", "steps"),
    [
        ({"site": "svc", "so2_pct": 20}, "venous_so2_low", 3),  # (50 - 20) / 10
        ({"ph": 6.95}, "ph_low", 2),  # (7.2 - 6.95) / 0.1
        ({"pco2_mmhg": 90}, "pco2_high", 1),  # (90 - 70) / 20
        ({"hb_g_dl": 6}, "hb_low", 0),  # (7 - 6) / 1.5
    ],
)
def test_one_dangerous_gas_alerts_by_how_far_it_is_past_its_limit(values, rule, steps):
    raised = alerts(scored(infant(), vitals(0, 10), event("gas", 1, **GAS | values)))
    [alert] = [each for each in raised if not each["rule"].startswith("o2_")]

    assert (alert["rule"], alert["severity"]) == (rule, steps)
    assert alert["priority"] == ("high" if steps else "medium")


def test_a_saturation_that_is_normal_for_others_alerts_in_a_mixing_circulation():
    tables = scored(infant(circulation="mixing"), vitals(0, 10, spo2_pct=97))

    assert episodes(tables, "spo2_high") == [(5, None)]


@pytest.mark.parametrize(("lasts_min", "expected"), [(1, [(3, None)]), (2, [(3, 12), (12, None)])])
def test_one_odd_minute_does_not_escalate(lasts_min, expected):
    course = [
        vitals(m, m + 1, map_mmhg=5 if 10 <= m < 10 + lasts_min else 38)[0] for m in range(20)
    ]

    assert episodes(scored(infant(), course), "map_low") == expected


def answered(course, *answers):
    story = [infant(), *course]
    key = alerts(scored(story), "spo2_low")[0]["id"]
    acks = [event("ack", minute, alert=key, **fields) for minute, fields in answers]
    return scored(story, acks)


def test_a_pause_is_no_acknowledgement():
    tables = answered(vitals(0, 30, spo2_pct=85), (3, {"pause_min": 10, "by": "B"}))

    [alert] = alerts(tables)
    assert (alert["paused_until"], alert["paused_by"]) == (at(13), "B")
    assert not {"acknowledged", "acknowledged_by"} & alert.keys()
    assert tables.rows("events")[-1]["text"] == "paused for 10 min"


def test_a_pause_and_its_resumption_leave_the_acknowledger():
    answers = (3, {"by": "A"}), (4, {"pause_min": 10, "by": "B"}), (6, {"pause_min": 0, "by": "C"})

    [alert] = alerts(answered(vitals(0, 30, spo2_pct=85), *answers))
    assert (alert["acknowledged"], alert["acknowledged_by"]) == (at(3), "A")
    assert alert["paused_until"] == at(6)


def test_a_much_worse_value_breaks_through_a_pause():
    course = [*vitals(0, 10, spo2_pct=88), *vitals(10, 20, spo2_pct=60)]

    mild, severe = alerts(answered(course, (3, {"pause_min": 60})))
    assert ("paused_until" in mild, "paused_until" in severe) == (True, False)


def course(signal, *stretches):
    values = [value for length, value in stretches for _ in range(length)]
    return [event("vitals", minute, **{signal: value}) for minute, value in enumerate(values)]


@pytest.mark.parametrize("looks", [[], every_minute(60)])
@pytest.mark.parametrize(("better_min", "starts"), [(9, [3]), (10, [3, 17])])
def test_a_relapse_after_ten_better_minutes_calls_again(better_min, starts, looks):
    story = course("map_mmhg", (5, 20), (better_min, 38), (20, 20))

    assert [start for start, _ in episodes(scored(infant(), story, looks), "map_low")] == starts


def test_a_lactate_that_falls_and_rises_again_calls_again():
    found = alerts(scored(infant(), lactates(11, 4.5, 8), until(200)), "lactate")

    assert [(int(minute_of(a["start"])), a["severity"]) for a in found] == [(2, 2), (122, 1)]


@pytest.mark.parametrize("looks", [[], every_minute(60)])
@pytest.mark.parametrize(("dip_bpm", "expected"), [(30, [(12, 16)]), (79, [])])
def test_deep_dips_that_keep_coming_alert_though_none_lasts(dip_bpm, expected, looks):
    story = course("hr_bpm", *[(3, 130), (1, dip_bpm)] * 3, (20, 130))

    assert episodes(scored(infant(), story, looks), "hr_low") == expected
