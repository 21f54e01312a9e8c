"""A dangerous value alerts however late it comes, and whatever a device's clock says."""

import random

import pytest

from tests.monitor.alerts.courses import episodes, every_minute, until
from tests.stories import (
    GAS,
    PUMP,
    alerts,
    at,
    event,
    infant,
    minute_of,
    minutes,
    phase,
    pump,
    scored,
    vitals,
)


def skewed(events, slow_min):
    """Measured and received 12 seconds into their minute, but stamped by a clock this slow."""
    return [
        each | {"received": at(minute + 0.2), "time": at(minute + 0.2 - slow_min)}
        for each in events
        for minute in [minute_of(each["time"])]
    ]


@pytest.mark.parametrize(
    ("late_min", "raised"),
    # On time, the fifth minute to hold it is 14. Later than that, it alerts at the first close.
    [(0, 15), (3, 15), (7, 18), (600, 611)],
)
def test_a_charted_pressure_alerts_as_soon_as_it_would_have_on_time(late_min, raised):
    charted = event("vitals", 10, received=10 + late_min + 0.2, glenn_mmhg=26)
    tables = scored(infant(), vitals(0, 620), charted)

    assert episodes(tables, "glenn_pressure_high") == [(raised, None)]
    assert [alert["rule"] for alert in alerts(tables)] == ["glenn_pressure_high"]
    assert minutes(tables)[10]["glenn_mmhg"] == 26
    assert "glenn_mmhg" not in minutes(tables)[11 + late_min]


def test_a_late_alert_says_how_old_its_value_is():
    charted = event("vitals", 10, received=17.2, glenn_mmhg=26)
    [alert] = alerts(scored(infant(), vitals(0, 30), charted))

    assert alert["message"].endswith("The value is stamped 7 minutes ago.")


@pytest.mark.parametrize(("old", "new", "expected"), [(26, 12, []), (12, 26, [(22, None)])])
@pytest.mark.parametrize("newer_comes", [17.1, 17.9])
def test_a_late_value_never_outranks_a_newer_one(old, new, expected, newer_comes):
    late = event("vitals", 10, received=17.5, glenn_mmhg=old)
    tables = scored(infant(), vitals(0, 30), late, event("vitals", newer_comes, glenn_mmhg=new))

    assert episodes(tables, "glenn_pressure_high") == expected


def test_a_backlog_is_judged_by_its_end():
    backlog = [*vitals(10, 20, spo2_pct=60), *vitals(20, 40)]
    late = [each | {"received": at(40.2)} for each in backlog]

    assert alerts(scored(infant(), vitals(0, 10), late, vitals(41, 60)), "spo2") == []


@pytest.mark.parametrize("slow_min", [7, 24, 90, -7, -24, -90])
def test_a_device_whose_clock_is_wrong_alerts_on_time_and_is_named(slow_min):
    course = [*vitals(100, 130), *vitals(130, 140, spo2_pct=85), *vitals(140, 150)]
    tables = scored(infant() | {"time": at(100)}, skewed(course, slow_min))

    assert episodes(tables, "spo2_low") == [(132, 141)]
    [clock] = alerts(tables, "clock")
    assert clock["rule"] == ("clock_behind" if slow_min > 0 else "clock_ahead")
    assert f"Heart rate, SpO2, MAP: stamped {abs(slow_min)} minutes" in clock["message"]
    # A recording runs on to its last stamp, by when a fast device has long been silent.
    assert episodes(tables, "feed_stale") == ([] if slow_min > 0 else [(153, None)])


@pytest.mark.parametrize("fast_s", [0, 10, 30, 59])
def test_a_clock_that_is_seconds_fast_delays_nothing(fast_s):
    course = [
        event("vitals", (s + fast_s) / 60, received=s / 60, spo2_pct=97 if s < 600 else 89)
        for s in range(0, 1200, 5)
    ]
    tables = scored(infant(limits={"spo2_low": 89.5}), course)

    # Minutes 10 and 11 are the two of its delay. One sample of 97 would keep the first above 89.5.
    assert episodes(tables, "spo2_low") == [(12, None)]
    assert alerts(tables, "clock") == []


def test_a_late_value_does_not_outrank_a_newer_one_from_a_clock_that_is_seconds_fast():
    fast = [event("vitals", m + 0.5, received=m, glenn_mmhg=12) for m in range(0, 17, 4)]
    late = event("vitals", 10, received=17.5, glenn_mmhg=26)

    assert episodes(scored(vitals(0, 30), fast, late), "glenn_pressure_high") == []


def test_a_stream_whose_clock_is_set_back_is_judged_from_its_first_minute():
    course = [
        event("vitals", s / 60 - 24 * (s >= 3600), s / 60, nirs_left_pct=70 if s < 3600 else 40)
        for s in range(10, 4200, 20)
    ]

    assert episodes(scored(infant(), course), "nirs_low") == [(63, None)]


@pytest.mark.parametrize(
    ("values", "normal", "rule", "expected"),
    [
        ({"ph": 6.95}, {"ph": 7.4}, "ph_low", [(111, 131)]),
        ({"hb_g_dl": 6}, {"hb_g_dl": 12}, "hb_low", [(113, 131)]),
    ],
)
@pytest.mark.parametrize("slow_min", [24, 90, 91])
@pytest.mark.parametrize("next_from_it", [False, True])
def test_a_gas_that_may_be_the_newest_is_judged_until_the_next(
    values, normal, rule, expected, slow_min, next_from_it
):
    gases = [
        event("gas", 105, **normal),
        event("gas", 110.5 - slow_min, received=110.5, **values),
        event("gas", 130.5 - slow_min * next_from_it, received=130.5, **normal),
    ]

    assert episodes(scored(gases, until(150)), rule) == (expected if slow_min <= 90 else [])


def test_correcting_an_older_gas_does_not_make_it_the_newest():
    gases = [
        event("gas", 5, ph=7.1, sample="a"),
        event("gas", 20, ph=7.4),
        event("gas", 5, received=30, ph=7.11, sample="a", revision=1),
    ]

    assert episodes(scored(gases, until(60)), "ph_low") == [(6, 21)]


@pytest.mark.parametrize("slow_min", [24, -24])
def test_a_skewed_device_gets_its_delay_like_any_other(slow_min):
    course = [*vitals(100, 130), *vitals(130, 131, spo2_pct=70), *vitals(131, 150)]

    assert alerts(scored(infant(), skewed(course, slow_min)), "spo2_low") == []


@pytest.mark.parametrize("slow_min", [24, -24])
def test_one_skewed_device_among_others(slow_min):
    nirs = [event("vitals", m, nirs_left_pct=70 if m < 60 else 40) for m in range(30, 70)]
    tables = scored(infant(), vitals(0, 100), skewed(nirs, slow_min))

    assert episodes(tables, "nirs_low") == [(63, None)]
    assert alerts(tables, "clock")[0]["message"].startswith("NIRS left: stamped 24 minutes")
    assert episodes(tables, "feed_stale") == []


@pytest.mark.parametrize("slow_min", [0, 7, 24, 90, -24])
def test_a_pump_whose_clock_is_wrong_still_shows_a_shortage(slow_min):
    # DO2i falls to 135, where a third of it must cover a demand of 80 or more.
    course = [*pump(100, 130), *pump(130, 140, ci_l_min_m2=1.0, svo2_pct=55), *pump(140, 150)]
    tables = scored(infant(), vitals(0, 150), skewed(course, slow_min))

    assert episodes(tables, "o2_supply_low") == [(134, 141)]


def test_a_pump_record_sent_after_the_operation_switches_off_no_alert():
    record = [each | {"received": at(200.2)} for each in pump(10, 60)]
    story = infant(), phase(60, "icu"), vitals(0, 195), vitals(195, 220, map_mmhg=38), record

    assert episodes(scored(*story), "map_low") == [(198, None)]


def test_a_clock_that_is_set_back_is_named_and_then_judged():
    nirs = [event("vitals", m, nirs_left_pct=70 if m < 60 else 40) for m in range(90)]
    tables = scored(infant(), vitals(0, 90), nirs[:60], skewed(nirs[60:], 24))

    assert episodes(tables, "clock_behind") == [(62, None)]
    # The third equally late value, in minute 62, is the first of the 3 minutes' delay.
    assert episodes(tables, "nirs_low") == [(65, None)]


def test_values_from_a_fast_clock_are_not_judged_again_once_it_is_put_right():
    fast = skewed([*vitals(0, 10), *vitals(10, 20, spo2_pct=70), *vitals(20, 30)], -24)
    tables = scored(infant(), fast, vitals(30, 70))

    assert episodes(tables, "spo2_low") == [(12, 21)]
    assert episodes(tables, "clock_ahead") == [(2, 31)]


def test_a_gateway_that_repeats_its_last_sample_does_not_look_alive():
    repeats = [vitals(9, 10)[0] | {"received": at(minute)} for minute in range(11, 30)]

    assert episodes(scored(infant(), vitals(0, 10), repeats), "feed_stale") == [(13, None)]


@pytest.mark.parametrize("slow_min", [24, 600, -24])
@pytest.mark.parametrize(
    ("values", "rule", "raised"),
    [({"lactate_mmol_l": 6}, "lactate_high", 701), ({"hb_g_dl": 6}, "hb_low", 703)],
)
def test_a_gas_alerts_when_it_comes(slow_min, values, rule, raised):
    gas = skewed([event("gas", 700.5, **GAS, **values)], slow_min)

    assert episodes(scored(infant(), gas, until(760)), rule) == [(raised, None)]


@pytest.mark.parametrize("seed", range(12))
def test_skewed_devices_give_the_same_alerts_however_often_the_monitor_looks(seed):
    rng, story = random.Random(seed), [infant()]
    for feed, usual in [("vitals", {"spo2_pct": 95}), ("vitals", {"map_mmhg": 45}), ("cpb", PUMP)]:
        now = 0
        for _ in range(4):
            slow_min, step = (
                rng.choice([0, 0.5, 1.1, 7, 24, -0.9, -3, -24]),
                rng.choice([0.3, 1, 6]),
            )
            for _ in range(rng.randint(3, 25)):
                now += step
                values = {name: round(v * rng.uniform(0.6, 1), 1) for name, v in usual.items()}
                story += skewed([event(feed, round(now, 1), **values)], slow_min)
    story.append(until(640))

    def raised(*more):
        return [(a["rule"], a["start"], a.get("end"), a["message"]) for a in alerts(scored(*more))]

    assert raised(story) == raised(story, every_minute(640)) != []


@pytest.mark.parametrize("lag_min", [0, 1, 3])
def test_a_fast_clock_that_is_put_right_leaves_no_blind_time(lag_min):
    fixed = skewed(vitals(40, 60, spo2_pct=85), lag_min)

    assert episodes(scored(skewed(vitals(0, 40), -24), fixed), "spo2_low")[0][0] <= 42


@pytest.mark.parametrize("seed", range(3))
def test_a_five_minute_feed_that_lags_raises_nothing(seed):
    rng = random.Random(seed)
    feed = [
        e | {"received": at(minute_of(e["time"]) + rng.uniform(0, 1.5))} for e in vitals(0, 600, 5)
    ]
    charted = [event("vitals", minute, temp_c=37) for minute in range(2, 600, 60)]

    assert alerts(scored(feed, charted)) == []


@pytest.mark.parametrize("late_min", [1, 2.2, 2.9, 7])
def test_charting_a_little_late_is_no_wrong_clock(late_min):
    assert alerts(scored(skewed(vitals(10, 300, step=60), late_min))) == []


def test_a_pump_feed_that_lags_is_not_stopped_as_bypass_begins():
    flows = [*pump(0, 11, ci_l_min_m2=0), *pump(11, 30)]
    lagging = [e | {"received": at(minute_of(e["time"]) + 1.4)} for e in flows]

    assert episodes(scored(infant(), phase(10.8, "bypass"), lagging), "pump_stopped") == []


def test_an_older_hb_from_a_fast_analyser_ends_no_alert():
    gases = skewed([event("gas", 10, hb_g_dl=12)], -24), event("gas", 20, hb_g_dl=6)

    assert episodes(scored(vitals(0, 60), *gases), "hb_low") == [(23, None)]


@pytest.mark.parametrize("looks", [[], [event("case", m, bed="4") for m in range(0, 3000, 50)]])
def test_what_was_heard_outlasts_the_horizon(looks):
    nirs = [event("vitals", m, nirs_left_pct=70 if m < 2000 else 52) for m in range(0, 2100)]
    marks = event("mark", 10, what="nirs_baseline"), phase(90, "post_bypass")
    tables = scored(infant(), skewed([*nirs, *pump(30, 90)], -24), *marks, looks, until(3000))

    assert episodes(tables, "nirs_drop") == [(2003, None)]
    assert episodes(tables, "bypass_lapsed") == []


def test_a_cuff_that_is_on_time_does_not_hide_an_arterial_line_whose_clock_is_slow():
    line = [event("vitals", m, map_mmhg=55 if m < 21 else 30) for m in range(40)]
    cuff = [event("vitals", m + 0.1, map_mmhg=55) for m in range(0, 21, 5)]

    assert episodes(scored(infant(), skewed(line, 7), cuff), "map_low") == [(24, None)]


def test_a_backlog_that_is_catching_up_is_not_the_present():
    backlog = [event("vitals", 5 * m, received=100 + m, spo2_pct=80) for m in range(10)]
    present = vitals(99, 115, step=4)

    assert episodes(scored(infant(), backlog, present), "spo2_low") == []
