"""A gas whose patient's circulation is stated only after it."""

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
