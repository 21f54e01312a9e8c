"""Going on, arrest, weaning and faults, as a chart with a row every few minutes shows them."""

import pytest

from tests.monitor.alerts.courses import episodes, every_minute, until
from tests.monitor.chart.test_weaning import CLAMP, FULL, course, last_of_run, supply_or_pump
from tests.stories import alerts, event, infant, minute_of, minutes, phase, pump, scored, vitals

WARM = {"temp_c": 36.5, "svo2_pct": 76, "hb_g_dl": 12}


def row(minute, share, map_mmhg=55, **changes):
    """Flow is this share of full, or left blank. Below a fifth, no venous blood is read."""
    bedside = vitals(minute, minute + 1, map_mmhg=map_mmhg)
    if share is None:
        return bedside
    readings = WARM | {"ci_l_min_m2": FULL * share} | ({"svo2_pct": None} if share < 0.2 else {})
    return pump(minute, minute + 1, **readings | changes) + bedside


def rewarmed(step_min):
    """At full flow until minute 60."""
    rows = (row(m, 1, temp_c=min(32 + m / 8, 36.5)) for m in range(0, 61, step_min))
    return [infant(), *CLAMP, *(sent for each in rows for sent in each)]


def raised(tables, rule):
    return [int(minute_of(alert["start"])) for alert in alerts(tables, rule)]


@pytest.mark.parametrize(("first", "share"), [(8, 0), (10, 0), (12, 0), (11, 0.3)])
def test_a_row_from_before_flow_came_up_raises_nothing(first, share):
    rows = [row(first + 5 * n, 1 if n else share) for n in range(5)]
    tables = scored(infant(), phase(0, "pre_bypass"), phase(10, "bypass"), *rows)

    assert (supply_or_pump(tables), last_of_run(tables)["deficit_min"]) == ([], 0)


@pytest.mark.parametrize(
    ("share", "rule", "at"), [(0, "pump_stopped", 17), (0.3, "o2_supply_low", 20)]
)
def test_flow_that_has_not_come_up_by_the_second_row_alerts(share, rule, at):
    rows = [row(minute, share) for minute in range(11, 32, 5)]
    tables = scored(infant(), phase(0, "pre_bypass"), phase(10, "bypass"), *rows)

    assert (raised(tables, rule), last_of_run(tables)["deficit_min"]) == ([at], 21)


def test_flow_and_pressure_in_an_arrest_do_not_stand_for_the_bypass_after_it():
    rows = [row(m, *((0, 8) if m == 30 else (1, 55)), temp_c=18) for m in range(0, 61, 10)]
    tables = scored(infant(), *rows, phase(25, "arrest"), phase(31, "bypass"))

    assert raised(tables, ("pump_", "o2_", "map_", "bypass_")) == []


def test_a_monitor_beside_a_slow_chart_waits_for_its_first_row_after_an_arrest():
    rows = [pump(m, m + 1, temp_c=18, ci_l_min_m2=FULL * (m != 30)) for m in range(0, 61, 10)]
    said = phase(25, "arrest"), phase(31, "bypass")
    tables = scored(infant(), *rows, vitals(0, 61, map_mmhg=40), *said)

    assert [at for at in raised(tables, "map_") if at > 31] == []


def test_a_chart_that_pauses_for_a_long_arrest_has_its_usual_time_to_resume():
    rows = [pump(m, m + 1, temp_c=18) for m in (*range(0, 41, 5), *range(75, 111, 5))]
    said = phase(41, "arrest"), phase(71, "bypass")
    tables = scored(infant(), *rows, vitals(0, 130, map_mmhg=40), *said)

    assert raised(tables, "feed_stale") == [126]
    assert [at for at in raised(tables, "map_low") if at < 110] == []


def test_a_pressure_that_suits_bypass_is_not_judged_after_it():
    rows = [row(minute, 1, map_mmhg=40) for minute in range(0, 31, 5)]
    tables = scored(infant(), *rows, phase(31, "post_bypass"), row(35, 0), row(40, 0))

    assert alerts(tables, "map_low") == []


def test_a_low_pressure_long_after_a_charted_run_outlasts_a_change_of_phase():
    after = phase(62, "post_bypass"), vitals(100, 101, map_mmhg=35), phase(101, "icu"), until(110)

    assert raised(scored(rewarmed(5), *after), "map_low") == [103]


ENDINGS = {
    "into ultrafiltration": [0.7, 0.3, 0.11, 0.11, 0.11, 0, 0],
    "between two rows": [0.11, 0.11, 0.11, None, None],
    "with flow left blank": [None] * 5,
    "from a small first step": [0.85, 0.4, 0, 0],
}


@pytest.mark.parametrize("step_min", [5, 10, 15])
@pytest.mark.parametrize("ending", ENDINGS)
def test_an_undeclared_wean_raises_nothing_and_is_no_deficit(ending, step_min):
    rows = [row(60 + step_min * n, share) for n, share in enumerate(ENDINGS[ending], 1)]
    tables = scored(rewarmed(step_min), *rows)

    assert course(tables)[-1] == "post_bypass"
    assert raised(tables, ("pump_", "o2_", "feed_")) == []
    assert (last_of_run(tables)["pump_run"], last_of_run(tables)["deficit_min"]) == (1, 0)


def test_a_wean_with_uneven_rows_is_one_run():
    rows = row(65, 0.7), row(66, 0.5), row(72, 0.45), row(77, 0), row(82, 0)
    tables = scored(rewarmed(5), *rows)

    assert course(tables) == ["bypass", "weaning", "post_bypass"]


def test_ultrafiltration_with_a_flurry_of_rows_is_not_bypass():
    rows = [row(minute, 0.1) for minute in (70, 77, 78, 79)]
    tables = scored(rewarmed(5), row(65, 0.5), *rows)

    assert "bypass" not in course(tables)[1:]


def test_a_wean_is_set_against_the_last_setting_and_not_the_one_before():
    warmer = {"svo2_pct": 66, "hb_g_dl": 14}
    rows = row(70, 0.92, **warmer), row(80, 0.7, **warmer), row(90, 0.3, **warmer), row(100, 0)
    tables = scored(rewarmed(10), *rows)

    assert course(tables) == ["bypass", "weaning", "post_bypass"]


def test_a_dip_two_rows_before_a_wean_does_not_hide_its_start():
    rows = row(65, 0.35, map_mmhg=40), row(70, 1), row(75, 0.67), row(80, 0.2), row(85, 0)

    assert minutes(scored(rewarmed(5), *rows))[75]["phase"] == "weaning"


def test_one_blank_flow_ends_no_run():
    assert course(scored(rewarmed(5), row(65, None), row(70, 1), row(75, 1))) == ["bypass"]


def test_a_pump_that_falls_silent_beside_a_monitor_is_stale_and_not_weaned():
    tables = scored(rewarmed(5), vitals(61, 90))

    assert (course(tables), raised(tables, "feed_stale")) == (["bypass"], [76])


@pytest.mark.parametrize("step_min", [5, 10, 15])
@pytest.mark.parametrize(
    ("share", "rule", "delay_min"), [(0.5, "o2_supply_low", 4), (0, "pump_stopped", 1)]
)
def test_a_warm_child_who_goes_short_alerts_and_counts(share, rule, delay_min, step_min):
    short = [row(60 + step_min * n, share, map_mmhg=35, svo2_pct=45) for n in (1, 2)]
    tables = scored(rewarmed(step_min), *short, row(60 + 3 * step_min, 1))

    assert raised(tables, rule) == [60 + step_min + delay_min]
    assert last_of_run(tables)["deficit_min"] == 2 * step_min


@pytest.mark.parametrize("step_min", [5, 10])
@pytest.mark.parametrize(
    ("shares", "falling"), [((0.85, 0.7), True), ((1, 0.7), False), ((0.7, 1), False)]
)
def test_a_fall_over_two_rows_is_a_trend_and_one_low_row_is_not(shares, falling, step_min):
    course = enumerate((1, 1, 1, 1, *shares, 1, 1))
    tables = scored(infant(), *(row(step_min * n, share, temp_c=33) for n, share in course))

    assert raised(tables, "o2_supply_falling") == [5 * step_min + 2] * falling


def test_a_dip_that_a_slow_chart_catches_does_not_lower_demand():
    table = minutes(scored(infant(), *(row(m, 0.7 if m == 20 else 1) for m in (0, 10, 20))))

    assert table[20]["alert_demand_vo2i"] == table[10]["alert_demand_vo2i"]


@pytest.mark.parametrize("share", [0.5, 0.37])
def test_an_end_declared_between_rows_starts_no_second_run(share):
    tables = scored(rewarmed(5), phase(65, "post_bypass"), row(67, share), row(72, 0), row(77, 0))

    assert (last_of_run(tables)["pump_run"], last_of_run(tables)["deficit_min"]) == (1, 0)


def test_a_cold_child_is_not_weaned_in_a_row_that_leaves_temperature_blank():
    rows = [row(m, 1, temp_c=None if m % 15 else 30) for m in range(0, 61, 5)]
    low = row(65, 0.5, temp_c=None), row(70, 0.3, temp_c=None), row(75, 1, temp_c=30)

    assert course(scored(infant(), CLAMP, *rows, *low)) == ["bypass"]


def test_rows_written_close_together_around_an_event_are_no_device():
    at = [0, 5, 10, 15, 16, 18, 19, 25, 30, 31, 32, 40, 45, 46, 47]
    tables = scored(infant(), *(row(minute, 1) for minute in at), until(70))

    assert episodes(tables, "feed_stale") == [(63, None)]


def test_a_device_that_takes_over_from_a_chart_is_soon_missed():
    tables = scored(infant(), vitals(0, 30, step=5), vitals(30, 37), until(50))

    assert episodes(tables, "feed_stale") == [(40, None)]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_chart_is_judged_the_same_minute_by_minute(ending):
    story = [
        sent for sent in rewarmed(10) if sent["type"] != "cpb" or minute_of(sent["time"]) != 30
    ]
    story += [
        *row(30, 0, temp_c=32),
        phase(28, "arrest"),
        phase(33, "bypass"),
        *row(44, 0.4, map_mmhg=35, svo2_pct=45),
    ]
    for n, share in enumerate(ENDINGS[ending], 1):
        story += row(60 + 7 * n, share)
    ends = event("case", 0.5, bed="4"), event("case", 119.5, bed="4")
    live, whole = scored(story, every_minute(120)), scored(story, *ends)

    assert live.rows("alerts") == whole.rows("alerts") != []
    assert [r | {"revision": 0} for r in live.rows("minutes")] == [
        r | {"revision": 0} for r in whole.rows("minutes")
    ]


@pytest.mark.parametrize("flows", [[0], [1, 0]])
def test_a_pump_whose_only_word_is_that_it_has_stopped_excuses_no_low_saturation(flows):
    rows = [pump(m, m + 1, ci_l_min_m2=ci) for m, ci in enumerate(flows, 11)]
    blue = vitals(0, 15), vitals(15, 50, spo2_pct=40)
    tables = scored(infant(), phase(0, "icu"), *blue, phase(11, "bypass"), *rows)

    assert raised(tables, "spo2_low") == [17]


@pytest.mark.parametrize(("step_min", "at"), [(5, 50), (10, 55)])
def test_a_chart_excuses_a_low_pressure_only_until_its_next_row_is_due(step_min, at):
    rows = [pump(m, m + 1, ci_l_min_m2=FULL * (m < 40)) for m in range(0, 41, step_min)]
    low = vitals(0, 42), vitals(42, 80, map_mmhg=37)
    tables = scored(infant(), *rows, *low, phase(38, "arrest"), phase(42, "bypass"))

    assert raised(tables, "map_low") == [at]


def test_a_device_that_later_gives_way_to_a_chart_is_judged_as_it_was():
    """A chart's temperature lasts from row to row, and a device's does not."""
    flows = [1] * 20 + [0.85, 0.7, 0.55, 0.4, 0.3, 0.2, 0.2, 0.2]
    temps_c = dict.fromkeys(range(0, 20, 10), 30)
    device = [row(m, share, temp_c=temps_c.get(m)) for m, share in enumerate(flows)]
    chart = [row(m, 1) for m in range(33, 70, 5)]
    before, after = minutes(scored(infant(), *device)), minutes(scored(infant(), *device, *chart))

    assert [after[m]["phase"] for m in before] == [r["phase"] for r in before.values()]


def test_a_chart_that_cannot_be_judged_says_why():
    rows = [pump(m, m + 1, ci_l_min_m2=None, flow_l_min=1) for m in range(0, 31, 5)]
    [alert] = alerts(scored(infant(height_cm=None), *rows), "supply_unknown")

    assert alert["message"].endswith("Enter weight and height.")


@pytest.mark.parametrize(("map_mmhg", "last"), [(60, "post_bypass"), (38, "bypass")])
def test_a_wean_that_starts_badly_is_one_once_the_pressure_is_back(map_mmhg, last):
    later = [row(70 + 5 * n, share, map_mmhg) for n, share in enumerate([0.5, 0.1, 0.1, 0.1, 0])]
    tables = scored(rewarmed(5), row(65, 0.5, map_mmhg=40, svo2_pct=66), *later)

    assert course(tables)[-1] == last


def test_ultrafiltration_after_a_very_slow_wean_is_not_bypass():
    shares = [0.78, 0.7, 0.62, 0.55, 0.47, 0.4, 0.33, 0.2, 0.26, 0.26, 0.26, 0.26, 0]
    rows = [row(65 + 5 * n, share) for n, share in enumerate(shares)]

    assert "bypass" not in course(scored(rewarmed(5), *rows))[1:]
