import numpy as np

from benchmarks.alerts import Tally, ending_targets, limit_episodes, measure, operations, targets
from oxywatch.monitor.kit import Kit
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import score
from oxywatch.replay.simulation.course import Truth
from oxywatch.replay.simulation.scenario_file import Ards, Glenn, Norwood, Operation, Scenario
from oxywatch.replay.simulation.scenarios import simulate


def tally(*episodes):
    """An operation that is cold for 20 minutes, with a fault from 40 and an event from 55."""
    truth = Truth(
        course="operation",
        phase=["bypass"] * 100,
        tissue_temp_c=[20.0] * 20 + [35.0] * 80,
        fault="low_flow",
        onset_min=40,
        build_min=20,
        events_min=[(55, 70)],
    )
    result = Tally()
    result.add(list(episodes), truth)
    return result


def test_a_warning_counts_only_while_some_alert_stands_without_a_break():
    assert tally((42, 44), (47, 52), (51, 70)).warnings == [8]


def test_an_alert_that_stood_before_the_fault_warns_only_from_its_onset():
    assert tally((5, 70)).warnings == [15]


def test_an_alert_after_the_events_fifth_minute_misses_it():
    assert tally((60, 70)).warnings == [-5]
    assert tally((61, 70)).caught == 0


def test_each_episode_raised_in_a_safe_minute_is_false():
    result = tally((10, 14), (12, 14), (30, 31), (50, 70))
    assert (result.false_alerts, result.cold_false_alerts) == (3, 2)
    assert result.standing == 5 / 50


def test_a_comparator_starts_at_the_close_of_its_third_minute():
    below = np.array([0, 1, 1, 0, 1, 1, 1, 1, 0, 0], dtype=bool)
    assert limit_episodes(below) == [(7, 9)]


def test_the_supply_alerts_meet_every_target_on_unseen_operations():
    verdicts = targets(measure(simulate(operations(), patients=240, seed=500), Kit.load()))
    assert {target: figure for target, (figure, met) in verdicts.items() if not met} == {}


def test_undeclared_weans_are_quiet_and_the_faults_that_look_like_them_are_not():
    verdicts = ending_targets(40, 600, Kit.load())
    assert {target: figure for target, (figure, met) in verdicts.items() if not met} == {}


def test_stable_children_get_at_most_three_alerts_a_day_from_the_plain_limits():
    group = [Glenn(severity=0), Ards(final_shunt_pct=(8, 14)), Operation(), Norwood()]
    scenario = Scenario(version=1, group=group, duration_min=480)
    tables = score(from_events(simulate(scenario, patients=24, seed=77).events))
    watched = {"hr", "cvp", "atrial", "ph", "pco2", "pao2", "arterial", "venous", "hb"}
    raised = [
        alert
        for alert in tables.rows("alerts")
        if alert["rule"].partition("_")[0] in watched
        or alert["rule"] in ("spo2_high", "nirs_somatic_low")
    ]

    assert len(raised) <= 3 * len(tables.rows("minutes")) / 1440
