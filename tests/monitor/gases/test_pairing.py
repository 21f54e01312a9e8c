"""What a gas is paired with: a circulation stated after it, and a chart from long before it."""

import pytest

from tests.stories import GAS, event, infant, phase, scored, vitals

UNSTATED = {name: value for name, value in infant().items() if name != "circulation"}


def lung_row(*story):
    return scored(vitals(0, 200, fio2=0.4), event("gas", 5, **GAS), *story).rows("vq")[0]


def test_stating_the_circulation_rescores_the_gas_just_entered():
    row = lung_row(UNSTATED, event("case", 8, circulation="biventricular"))

    assert (row["status"], row["revision"]) == ("scored", 2)


@pytest.mark.parametrize(
    "story",
    [
        [UNSTATED, event("case", 190, circulation="biventricular")],
        [UNSTATED, phase(1, "pre_bypass"), event("case", 100, circulation="biventricular")],
        [infant(circulation="mixing"), event("case", 8, circulation="biventricular")],
    ],
    ids=["hours later", "before the repair", "another was recorded"],
)
def test_a_circulation_does_not_reach_back_to_a_gas_that_may_belong_to_another(story):
    assert lung_row(*story)["status"] == "abstained"


def test_a_gas_that_is_nearly_a_day_late_still_finds_the_chart_from_before_it():
    # The monitor forgets a day at a time, here at minute 2880.
    story = [
        infant(circulation="glenn"),
        event("vitals", 1360, glenn_mmhg=12),
        *vitals(0, 2900, step=10, spo2_pct=72),
    ]
    gas = {"site": "svc", "so2_pct": 52}

    [prompt] = scored(story, event("gas", 1449, **gas)).rows("glenn")
    [late] = scored(story, event("gas", 1449, received=1449 + 1439, **gas)).rows("glenn")

    assert late.get("glenn_mmhg") == prompt["glenn_mmhg"] == 12


@pytest.mark.parametrize(("gas_min", "set_min", "fio2"), [(0.25, 0.75, 0.6), (0.75, 0.25, 0.3)])
def test_a_gas_that_is_nearly_a_day_late_knows_which_fio2_of_a_minute_came_last(
    gas_min, set_min, fio2
):
    story = [
        infant(),
        *vitals(0, 2900, step=10),
        event("gas", 1150 + gas_min, **GAS, fio2=0.3),
        event("vitals", 1150 + set_min, fio2=0.6),
    ]

    for received in (1450, 1450 + 1439):
        row = scored(story, event("gas", 1450, received=received, **GAS)).rows("vq")[-1]
        assert (row["fio2"], row["fio2_age_min"]) == (fio2, pytest.approx(299.25, abs=0.06))
