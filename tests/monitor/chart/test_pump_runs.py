"""A run's timers and its oxygen deficit."""

import pytest

from tests.stories import event, infant, minutes, phase, pump, scored, vitals

TIMERS = ("pump_run", "run_min", "bypass_min", "arrest_min", "cerebral_min")
DEFICIT = ("assessed_min", "deficit_min", "deficit_area", "worst_episode_min", "worst_episode_area")


def test_timers_count_each_phase_to_the_end_of_each_minute():
    declared = {20: "arrest", 25: "cerebral_perfusion", 40: "arrest", 42: "bypass"}
    declared |= {50: "post_bypass", 70: "bypass", 75: "ecmo"}
    story = [phase(minute, name) for minute, name in declared.items()]
    rows = minutes(scored(infant(), story, vitals(0, 80), pump(10, 50), pump(70, 80)))

    expected = {
        9: [None] * 5,
        10: [1, 1, 1, 0, 0],
        19: [1, 10, 10, 0, 0],
        20: [1, 11, 10, 1, 0],
        25: [1, 16, 10, 5, 1],
        41: [1, 32, 10, 7, 15],
        49: [1, 40, 18, 7, 15],
        50: [None] * 5,
        74: [2, 5, 5, 0, 0],
        75: [None] * 5,
    }
    assert {m: [rows[m].get(name) for name in TIMERS] for m in expected} == expected


def test_timers_run_from_the_declaration_and_through_minutes_with_no_row():
    story = phase(5, "bypass"), pump(8, 10), phase(10, "arrest"), phase(30, "bypass"), pump(33, 34)
    row = minutes(scored(infant(), *story))[33]

    assert [row[name] for name in TIMERS] == [1, 29, 9, 20, 0]


def test_declaring_the_phase_in_force_changes_no_timer():
    row = minutes(scored(infant(), pump(0, 20), phase(10, "bypass")))[19]

    assert [row[name] for name in TIMERS] == [1, 20, 20, 0, 0]


def test_a_run_longer_than_a_day_counts_as_several():
    rows = minutes(
        scored(infant(), *(pump(m, m + 2) for m in range(9, 3000, 30)), pump(1448, 1449))
    )

    runs = [(rows[m]["pump_run"], rows[m]["run_min"]) for m in (1448, 1449, 2860, 2890)]
    assert runs == [(1, 1440), (2, 1), (2, 1412), (3, 2)]


@pytest.mark.parametrize(
    ("marks", "clamp_min"),
    [
        pytest.param({}, [0, 0, 0], id="never clamped"),
        pytest.param({10: "on"}, [5, 15, 30], id="from the run's first instant"),
        pytest.param({9.5: "on"}, [5.5, 15.5, 30.5], id="just before the run"),
        pytest.param({5: "on", 6: "off"}, [0, 0, 0], id="on and off before it"),
        pytest.param({14.5: "on"}, [0.5, 10.5, 25.5], id="still on"),
        pytest.param({15: "on", 20.25: "off"}, [0, 5.25, 5.25], id="on and off"),
        pytest.param({12: "on", 20: "off", 30: "on", 33: "off"}, [3, 8, 11], id="twice"),
        pytest.param({12: "on", 14: "on", 20: "off", 22: "off"}, [3, 8, 8], id="pressed twice"),
        pytest.param({12: "off", 20: "on"}, [0, 5, 20], id="off before on"),
    ],
)
def test_clamp_time_adds_up_the_marks(marks, clamp_min):
    story = [event("mark", minute, what=f"clamp_{what}") for minute, what in marks.items()]
    rows = minutes(scored(infant(), pump(10, 40), story, event("mark", 13, what="note")))

    assert [rows[m]["clamp_min"] for m in (14, 24, 39)] == clamp_min


def test_a_second_run_has_its_own_clamp_time():
    marks = [event("mark", m, what=w) for m, w in [(2, "clamp_on"), (8, "clamp_off")]]
    second = pump(20, 30), event("mark", 26, what="clamp_on")
    rows = minutes(scored(infant(), pump(0, 10), marks, phase(10, "post_bypass"), *second))

    assert [rows[m]["clamp_min"] for m in (9, 25, 29)] == [6, 0, 4]


def short_by(*shortfalls):
    """A minute at 37 °C for each. The target is 115 / 0.35, and DO2i is 134 times the flow."""
    warm = {"hb_g_dl": 10, "sao2_pct": 100, "temp_c": 37}
    flows = [None if by is None else (115 / 0.35 - by) / 134 for by in shortfalls]
    return [event("cpb", minute, ci_l_min_m2=flow, **warm) for minute, flow in enumerate(flows)]


@pytest.mark.parametrize(
    ("shortfalls", "totals"),
    [
        pytest.param([-50, -0.1], [2, 0, 0, 0, 0], id="never short"),
        pytest.param([-50, 0.1], [2, 1, 0.1, 1, 0.1], id="barely short"),
        pytest.param([10, 20, -50, -50], [4, 2, 30, 2, 30], id="a surplus repays nothing"),
        pytest.param([10, 10, 10, -1, 80], [5, 4, 110, 3, 80], id="longest and largest differ"),
        pytest.param([-1, 80, -1, 10, 10, -1, 5], [7, 4, 105, 2, 80], id="three episodes"),
        pytest.param([10, None, None, 20], [2, 2, 30, 2, 30], id="a gap ends no episode"),
    ],
)
def test_the_deficit_adds_up_the_minutes_below_target(shortfalls, totals):
    row = scored(short_by(*shortfalls)).rows("minutes")[-1]

    assert [row[name] for name in DEFICIT] == pytest.approx(totals, abs=0.03)


def test_totals_are_those_so_far():
    rows = scored(short_by(-5, 10, 20, -5, 40)).rows("minutes")

    assert [row["deficit_area"] for row in rows] == pytest.approx([0, 10, 30, 30, 70], abs=0.03)
    assert [row["worst_episode_min"] for row in rows] == [0, 1, 2, 2, 2]


@pytest.mark.parametrize("pause", ["arrest", "cerebral_perfusion"])
def test_only_whole_body_bypass_is_assessed(pause):
    story = short_by(10, 280, 280, -5), phase(1, pause), phase(3, "bypass")
    row = minutes(scored(*story))[3]

    assert [row[name] for name in DEFICIT] == pytest.approx([2, 1, 10, 1, 10], abs=0.03)


def test_a_late_minute_is_added_to_the_totals_of_a_long_run():
    first, late, *others = short_by(10, 20, *[-5] * 98)
    row = minutes(scored(first, others, late | {"received": others[-5]["time"]}))[99]

    assert [row[name] for name in DEFICIT] == pytest.approx([100, 2, 30, 2, 30], abs=0.03)


def test_ecmo_that_is_declared_as_it_starts_is_no_run():
    story = vitals(0, 10), phase(10, "ecmo"), pump(10, 30), phase(20, "bypass")
    row = minutes(scored(*story))[29]

    assert [row[name] for name in TIMERS] == [1, 10, 10, 0, 0]
