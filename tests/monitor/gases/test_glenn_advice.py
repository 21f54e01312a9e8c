from itertools import permutations

import numpy as np
import pytest

from oxywatch.models.glenn.differential import CAUSES, OUTCOMES, Differential, discounted
from oxywatch.models.glenn.features import CONTEXT, MARKERS
from oxywatch.monitor.gases.glenn_advice import advice, what_would_part

FRESH = {"glenn_mmhg": 0.0, "hb_g_dl": 0.0}
WITH_A_LINE = FRESH | {"atrial_mmhg": 0.0}


def differential(**chances):
    """Each keyword is an outcome, with its causes joined by two underscores."""
    probabilities = np.zeros(len(OUTCOMES))
    for name, chance in chances.items():
        probabilities[OUTCOMES.index(() if name == "none" else tuple(name.split("__")))] = chance
    return Differential(probabilities)


def test_every_column_is_arithmetic_on_the_outcomes():
    child = differential(pvr=0.3, pvr__vvc=0.4, hypovolaemia=0.1, none=0.2)

    assert list(child.present().values())[:4] == pytest.approx([0.7, 0.4, 0.1, 0])
    assert child.among_the_five() == pytest.approx([0.5 / 0.7, 0.2 / 0.7, 0, 0, 0])
    assert (child.no_cause(), child.none_of_the_five()) == pytest.approx((0.2, 0.3))
    assert child.suspects() == ["pvr", "vvc"]  # hypovolaemia has 1 in 8 of the 0.8


def test_only_confidence_is_discounted():
    assert [discounted(p) for p in (0.1, 0.5, 1.0000001)] == [0.1, 0.5, 0.95]
    assert 0.5 < discounted(0.6) < discounted(0.85) < 0.8


def test_a_faint_second_cause_does_not_delay_the_echo():
    row = advice(differential(ventricular=0.82, metabolic__ventricular=0.18), WITH_A_LINE)

    assert row["measure_next"].startswith("An echo")


def test_two_causes_that_are_both_there_are_not_rivals():
    row = advice(differential(vvc__metabolic=0.95, vvc=0.02, metabolic=0.03), FRESH)

    assert row["not_ruled_out"] == "raised metabolic demand; veno-venous collateral"
    assert "cannot_part" not in row


def test_the_doubt_that_is_named_is_the_open_one():
    row = advice(differential(vvc__metabolic=0.45, gas_exchange__metabolic=0.55), FRESH)

    assert row["cannot_part"] == (
        "These data cannot tell impaired gas exchange from a veno-venous collateral."
    )
    assert row["measure_next"].startswith("A bubble echo")


def test_resistance_never_rules_out_the_ventricle_without_an_atrial_pressure():
    child = differential(pvr=0.97, ventricular=0.03)

    assert advice(child, FRESH)["not_ruled_out"].endswith("; ventricular dysfunction")
    assert advice(child, WITH_A_LINE)["not_ruled_out"] == "raised pulmonary resistance"


def test_the_lung_never_rules_out_a_collateral():
    row = advice(differential(gas_exchange=0.95, vvc=0.05), WITH_A_LINE)

    assert row["not_ruled_out"] == "impaired gas exchange; veno-venous collateral"


@pytest.mark.parametrize(
    ("rival", "ages_min", "named"),
    [
        ("ventricular", FRESH, "Atrial pressure"),
        ("ventricular", {"glenn_mmhg": 50}, "Atrial pressure"),
        ("ventricular", WITH_A_LINE, "An echo"),
        ("ventricular", FRESH | {"atrial_mmhg": 50}, "Atrial pressure"),
        ("gas_exchange", {"glenn_mmhg": 50}, "A fresh Glenn pressure"),
        ("anaemia", FRESH | {"hb_g_dl": 600}, "Hb"),
    ],
)
def test_what_parts_resistance_from_its_rival_is_not_what_was_just_measured(rival, ages_min, named):
    assert what_would_part("pvr", rival, ages_min).startswith(named)


def test_any_two_causes_have_a_measurement_though_every_input_is_known():
    everything = dict.fromkeys(MARKERS + CONTEXT, 0.0)

    for cause, rival in permutations((*CAUSES, None), 2):
        if cause:
            with_it, without = what_would_part(cause, rival, everything).split("; ")
            assert with_it.split(": ")[1] != without.split(": ")[1].rstrip(".")


def test_a_child_who_seems_well_is_sent_for_nothing():
    assert advice(differential(none=0.92, vvc=0.05, pvr=0.03), FRESH).keys() == {"not_ruled_out"}


@pytest.mark.parametrize("ages_min", [FRESH, WITH_A_LINE, {"glenn_mmhg": 50}])
@pytest.mark.parametrize("other", ["pvr", "pvr__ventricular", "gas_exchange__ventricular"])
def test_a_likely_ventricle_is_sent_for_the_echo_that_would_show_tamponade(ages_min, other):
    row = advice(differential(ventricular=0.6, **{other: 0.4}), ages_min)

    assert "ventricular dysfunction from tamponade" in row["cannot_part"]
    assert row["measure_next"].startswith("An echo")


def test_a_high_gradient_does_not_rule_out_an_obstruction():
    row = advice(differential(pvr=1), WITH_A_LINE)

    assert "from an obstructed Glenn" in row["cannot_part"]
    assert row["measure_next"].startswith("Doppler or angiography")
