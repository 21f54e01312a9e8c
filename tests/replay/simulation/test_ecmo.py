from datetime import datetime, timedelta

import numpy as np
import pytest

from oxywatch.replay.simulation.scenario_file import Ecmo, Scenario
from oxywatch.replay.simulation.scenarios import simulate
from tests.stories import alerts, minutes, scored


def cohort(fault, patients=20):
    return simulate(Scenario(version=1, group=[Ecmo(fault=fault)]), patients=patients, seed=1)


def test_a_well_child_on_ecmo_raises_nothing():
    tables = scored(cohort(None).events)

    assert {row["phase"] for row in tables.rows("minutes")} == {"ecmo"}
    assert alerts(tables) == []


@pytest.mark.parametrize(
    ("fault", "rule"), [("low_flow", "ecmo_flow_low"), ("oxygenator", "sao2_low")]
)
def test_each_fault_alerts_by_the_time_it_is_at_its_worst(fault, rule):
    simulation = cohort(fault)
    raised = alerts(scored(simulation.events), rule)

    for patient, truth in simulation.truth.items():
        first = min(datetime.fromisoformat(a["start"]) for a in raised if a["patient"] == patient)
        after_min = (first - simulation.start) / timedelta(minutes=1) - truth.onset_min
        assert 0 < after_min < truth.build_min + 4


@pytest.mark.parametrize(
    ("patient", "ci", "sao2_pct"), [(1, 2.4, 99.5), (2, 0.6, 99.5), (3, 2.4, 78)]
)
def test_the_scenario_ends_where_it_says_and_venous_blood_shows_it(patient, ci, sao2_pct):
    events = [e for e in simulate("ecmo", noise=0).events if e["patient"] == f"ecmo-0{patient}"]
    rows = list(minutes(scored(events)).values())
    before, after = (np.mean([r["svo2_pct"] for r in part]) for part in (rows[:40], rows[-40:]))

    assert rows[-1]["ci_l_min_m2"] == pytest.approx(ci, rel=0.06)
    assert rows[-1]["sao2_pct"] == sao2_pct
    assert (before - after > 10) == (patient > 1)
