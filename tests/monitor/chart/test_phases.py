"""Which phase each minute is in, declared or inferred."""

from itertools import groupby

import pytest

from tests.stories import at, event, minutes, phase, pump, scored, vitals


def phases(*story, stop=200):
    """The first minute of each phase."""
    rows = minutes(scored(vitals(0, stop), *story))
    return {next(group): name for name, group in groupby(rows, lambda m: rows[m]["phase"])}


@pytest.mark.parametrize(
    ("flow", "starts"),
    [
        ({"flow_l_min": 0.049}, False),
        ({"flow_l_min": 0.05}, True),
        ({"ci_l_min_m2": 0.299}, False),
        ({"ci_l_min_m2": 0.3}, True),
        ({"sao2_pct": 100}, False),
    ],
    ids=str,
)
def test_bypass_starts_with_the_first_minute_of_flow(flow, starts):
    expected = {0: "icu", 10: "bypass"} if starts else {0: "icu"}

    assert phases([event("cpb", m, **flow) for m in range(10, 20)], stop=20) == expected


@pytest.mark.parametrize(
    ("declared", "with_flow"),
    [
        ("pre_bypass", "bypass"),
        ("post_bypass", "bypass"),
        ("transport", "bypass"),
        ("icu", "bypass"),
        ("arrest", "arrest"),
        ("cerebral_perfusion", "cerebral_perfusion"),
        ("ecmo", "ecmo"),
    ],
)
def test_flow_means_bypass_unless_the_phase_explains_it(declared, with_flow):
    rows = minutes(scored(phase(0, declared), pump(0, 10, ci_l_min_m2=0), pump(10, 12)))

    assert (rows[9]["phase"], rows[10]["phase"]) == (declared, with_flow)


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        pytest.param(
            [pump(0, 10), pump(70, 200)], {0: "bypass"}, id="flow is back after 60 minutes"
        ),
        pytest.param(
            [pump(0, 10), pump(71, 200)],
            {0: "bypass", 70: "post_bypass", 71: "bypass"},
            id="flow is back after 61",
        ),
        pytest.param(
            [pump(0, 10), pump(50, 51)], {0: "bypass", 111: "post_bypass"}, id="from the last flow"
        ),
        pytest.param(
            [pump(0, 10), phase(10, "arrest"), phase(100, "bypass")],
            {0: "bypass", 10: "arrest", 100: "bypass", 161: "post_bypass"},
            id="arrest does not lapse, and the hour starts again after it",
        ),
        pytest.param(
            [pump(0, 10), phase(10, "cerebral_perfusion")],
            {0: "bypass", 10: "cerebral_perfusion"},
            id="cerebral perfusion does not lapse",
        ),
        pytest.param([phase(0, "ecmo"), pump(0, 10)], {0: "ecmo"}, id="ECMO does not lapse"),
        pytest.param(
            [phase(0, "transport"), phase(40, "transport")],
            {0: "transport", 100: "icu"},
            id="declaring transport again renews its hour",
        ),
        pytest.param(
            [phase(0, "transport"), phase(60, "pre_bypass")],
            {0: "transport", 60: "pre_bypass"},
            id="a declaration outranks an expiry",
        ),
        pytest.param(
            [phase(10, "ecmo"), pump(10, 200)], {0: "icu", 10: "ecmo"}, id="and outranks flow"
        ),
        pytest.param(
            [phase(10.99, "pre_bypass"), phase(20, "icu")],
            {0: "icu", 10: "pre_bypass", 20: "icu"},
            id="a minute is in the phase in which it ends",
        ),
        pytest.param(
            [phase(10.2, "pre_bypass"), phase(10.7, "ecmo")],
            {0: "icu", 10: "ecmo"},
            id="the later of two in a minute stands",
        ),
        pytest.param(
            [phase(10, "pre_bypass"), phase(10, "ecmo") | {"received": at(30)}],
            {0: "icu", 10: "ecmo"},
            id="the later received of two at one time stands",
        ),
        pytest.param(
            [pump(10, 200), phase(5, "ecmo") | {"received": at(100)}],
            {0: "icu", 5: "ecmo"},
            id="a late declaration undoes an inference",
        ),
    ],
)
def test_the_course_of_phases(story, expected):
    assert phases(*story) == expected


@pytest.mark.parametrize(
    ("flow", "back_on"),
    [
        pytest.param([pump(0, 31)], None, id="runs on for 10 more minutes"),
        pytest.param([pump(0, 40)], 31, id="runs on at full flow for longer"),
        pytest.param([pump(0, 23), pump(24, 40)], 24, id="stops for a minute"),
    ],
)
def test_after_ecmo_flow_must_stop_or_run_on_to_count(flow, back_on):
    expected = {0: "ecmo", 20: "post_bypass"} | ({back_on: "bypass"} if back_on else {})

    assert phases(phase(0, "ecmo"), phase(20, "post_bypass"), *flow, stop=40) == expected
