"""The two early warnings, which compare a minute with the median of 5 to 15 minutes before."""

import pytest

from tests.monitor.alerts.courses import (
    DO2I_PER_FLOW,
    WARM_DEMAND,
    episodes,
    every_minute,
    readings,
)
from tests.stories import alerts, event, phase, scored


def course(steady_min, *changes, live=False, **steady):
    """Steady until minute 20, and then one change a minute.

    With no age or weight, demand starts at 115 at 37 °C, and is 2.5 times less at 27.
    There are no line temperatures, to contradict a change of the child's.
    """
    steady = {"arterial_temp_c": None, "venous_temp_c": None} | steady
    story = [event("case", 0, bsa_m2=0.4), phase(0, "bypass"), event("mark", 1, what="clamp_on")]
    story += readings(20 - steady_min, 20, **steady)
    for minute, change in enumerate(changes, 20):
        story += readings(minute, minute + 1, **steady | change)
    return scored(story, every_minute((20 + len(changes)) * live))


def falls(*percents, full=2.8):
    return [{"ci_l_min_m2": full * (1 - percent / 100)} for percent in percents]


def rises(*percents, oer=0.25):
    return [{"svo2_pct": 100 * (1 - oer * (1 + percent / 100))} for percent in percents]


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    ("percents", "expected"),
    [
        ([19.9] * 8, []),
        ([20.1] * 8, [(25, None)]),
        # The 3 minutes before must have fallen by over 4, 12 and 12%.
        ([4.1, 12.1, 12.1, 21, 21], [(25, None)]),
        ([3.9, 12.1, 12.1, 21, 21], []),
        ([4.1, 11.9, 12.1, 21, 21], []),
        ([13, 13, 11.9, 21, 21], []),
        # It ends within 7% of the baseline.
        ([21] * 5 + [7.1, 7.1, 6.9], [(25, 28)]),
        # Or when the new level is the baseline: at minute 30, 6 of minutes 15 to 25 are low.
        ([21] * 12, [(25, 31)]),
    ],
)
def test_supply_is_falling_once_it_is_20_percent_down(percents, expected, live):
    assert episodes(course(20, *falls(*percents), live=live), "o2_supply_falling") == expected


def test_dilution_is_a_fall_as_much_as_a_lower_flow():
    assert episodes(course(20, *[{"hb_g_dl": 7.9}] * 6), "o2_supply_falling") == [(25, None)]


@pytest.mark.parametrize(("steady_min", "start"), [(9, 25), (8, 25), (7, 26)])
def test_a_baseline_needs_four_minutes(steady_min, start):
    # With 8 steady minutes, minute 20 has 12 to 15 behind it. With 7, the lead-in begins at 21.
    tables = course(steady_min, *falls(*[25] * 7))

    assert episodes(tables, "o2_supply_falling") == [(start, None)]


@pytest.mark.parametrize(
    ("temp_c", "ample"), [(17, 0.14), (20, 0.14), (27, 0.175), (34, 0.21), (37, 0.21)]
)
@pytest.mark.parametrize(("margin", "fires"), [(-0.001, False), (0.001, True)])
def test_a_fall_that_leaves_ample_supply_is_harmless(temp_c, ample, margin, fires):
    demand = WARM_DEMAND * 2.5 ** ((temp_c - 37) / 10)
    full = demand / (ample + margin) / DO2I_PER_FLOW / 0.7
    tables = course(
        20, *falls(*[30] * 6, full=full), temp_c=temp_c, ci_l_min_m2=full, svo2_pct=None
    )

    assert episodes(tables, "o2_supply_falling") == [(25, None)] * fires


@pytest.mark.parametrize(
    ("before_c", "after_c", "fall_pct", "fires"),
    [
        # Cooling by 10 °C leaves 40% of demand, and a fifth below that is a fall of 68%.
        (37, 27, 67.9, False),
        (37, 27, 68.1, True),
        # Warming is no fall, and excuses none.
        (27, 37, 19.9, False),
        (27, 37, 20.1, True),
    ],
)
def test_a_fall_is_judged_beyond_what_cooling_allows(before_c, after_c, fall_pct, fires):
    changes = [
        change | {"temp_c": after_c, "venous_temp_c": after_c} for change in falls(*[fall_pct] * 6)
    ]

    assert episodes(course(20, *changes, temp_c=before_c), "o2_supply_falling") == (
        [(25, None)] * fires
    )


RAMP = (3, 6, 9, 12.5, 15, 18)
"""Per cent, in steps too small for a recalibration."""


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(("top", "expected"), [(19.9, []), (21, [(28, None)])])
def test_uptake_is_rising_once_it_is_20_percent_up(top, expected, live):
    assert episodes(course(20, *rises(*RAMP, top, top), live=live), "o2_uptake_rising") == expected


@pytest.mark.parametrize(
    ("before", "after", "fires"),
    [
        pytest.param({"svo2_pct": 85}, {"svo2_pct": 72.1}, False, id="extraction 0.279"),
        pytest.param({"svo2_pct": 85}, {"svo2_pct": 71.9}, True, id="extraction 0.281"),
        # Extraction goes from 0.25 to 0.37 in each of these, which is 48% up.
        pytest.param({}, {"svo2_pct": 63}, True, id="a surge"),
        pytest.param({}, {"svo2_pct": 63, "ci_l_min_m2": 2.25}, False, id="a fifth less flow"),
        pytest.param({"temp_c": 34}, {"svo2_pct": 63, "temp_c": 37}, False, id="3 °C warmer"),
    ],
)
def test_only_a_surge_raises_both_uptake_and_a_notable_extraction(before, after, fires):
    assert episodes(course(20, *[after] * 5, **before), "o2_uptake_rising") == [(25, None)] * fires


def test_a_rise_in_extraction_names_lost_flow_as_a_cause():
    [alert] = alerts(course(20, *[{"svo2_pct": 50}] * 5), "o2_uptake_rising")

    assert "flow is being lost through an open shunt" in alert["message"]


@pytest.mark.parametrize("minutes", [1, 2, 3])
@pytest.mark.parametrize(
    "spike", [{"svo2_pct": 50}, {"svo2_pct": 95}, {"hb_g_dl": 6}, {"hb_g_dl": 14}], ids=str
)
def test_a_sensors_spike_raises_nothing(spike, minutes):
    assert alerts(course(20, *[spike] * minutes, *[{}] * 20), "o2_") == []


@pytest.mark.parametrize("jump", [{"svo2_pct": 67}, {"svo2_pct": 83}, {"hb_g_dl": 8.7}], ids=str)
def test_a_recalibration_raises_nothing(jump):
    assert alerts(course(20, *[jump] * 40), "o2_") == []


def test_a_dip_on_top_of_a_new_setting_is_no_trend():
    assert alerts(course(20, *falls(15, 15, 15, 60, 60, 60, 15, 15)), "o2_") == []


def test_dark_blood_after_a_dip_must_last_to_count():
    assert episodes(course(20, *falls(50), *rises(*[50] * 3), {}), "o2_uptake_rising") == []
    lasting = course(20, *falls(50), *rises(*[50] * 8))
    assert episodes(lasting, "o2_uptake_rising") == [(26, None)]


@pytest.mark.parametrize(
    ("history", "median"),
    [
        # The alert is raised on minute 24, whose baseline is minutes 9 to 19.
        pytest.param({m: 2.8 + 0.02 * (19 - m) for m in range(20)}, 2.9, id="of eleven minutes"),
        pytest.param({12: 2.7, 13: 3.1, 14: 2.8, 15: 3.0}, 2.9, id="of four"),
    ],
)
def test_the_baseline_is_a_median(history, median):
    steady = [readings(minute, minute + 1, ci_l_min_m2=ci) for minute, ci in history.items()]
    tables = scored(phase(0, "bypass"), *steady, readings(20, 25, ci_l_min_m2=0.6 * median))

    [alert] = alerts(tables, "o2_supply_falling")
    assert alert["message"].startswith("DO2i has fallen 40% ")
