"""Values of one signal that share an instant."""

from itertools import permutations

import pytest

from tests.stories import alerts, event, infant, minutes, phase, scored, vitals


@pytest.mark.parametrize(
    ("signal", "values", "expected"),
    [
        ("map_mmhg", (38, 70), 38),
        ("map_mmhg", (38, 70, 72), 38),
        ("map_mmhg", (28, 60, 80), 28),
        ("map_mmhg", (70, 130), 130),
        ("map_mmhg", (38, 130), 38),
        ("spo2_pct", (84, 97), 84),
        ("hr_bpm", (50, 140), 50),
        ("hr_bpm", (140, 230), 230),
        ("temp_c", (36.8, 39.4), 39.4),
        ("temp_c", (33, 37), 33),
        ("glenn_mmhg", (12, 22), 22),
        # Several true samples under one stamp.
        ("map_mmhg", (58, 62), 60),
        ("spo2_pct", (95, 96), 95.5),
        ("map_mmhg", (50, 58, 66), 58),
        ("cvp_mmhg", (7, 8, 9, 32), 14),
    ],
    ids=str,
)
def test_the_more_dangerous_stands_in_any_order_unless_all_could_be_true(signal, values, expected):
    for order in permutations(values):
        sent = [event("vitals", 1, 1 + 3 * n, **{signal: value}) for n, value in enumerate(order)]
        assert minutes(scored(sent))[1][signal] == expected


@pytest.mark.parametrize("late_min", [0, 7, -7])
def test_a_second_source_cannot_hide_a_low_pressure(late_min):
    both = [
        event("vitals", minute, minute + late_min, map_mmhg=value)
        for minute in range(10, 20)
        for value in (28, 80)
    ]
    raised = alerts(
        scored(infant(), phase(0, "icu"), vitals(0, 30, map_mmhg=None), both), "map_low"
    )

    assert len(raised) == 1


def test_values_of_different_instants_are_averaged_however_far_apart():
    apart = event("vitals", 1, map_mmhg=38), event("vitals", 1.5, map_mmhg=70)

    assert minutes(scored(*apart))[1]["map_mmhg"] == 54
