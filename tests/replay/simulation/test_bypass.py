from datetime import datetime
from typing import get_args

import numpy as np
import pytest

from oxywatch.replay.simulation.balance import Supply, Tissues, find_events, settle
from oxywatch.replay.simulation.scenario_file import Norwood, Operation, Scenario, Sensors
from oxywatch.replay.simulation.scenarios import simulate


def steady(*, ci, demand, minutes=60):
    one = np.ones(4 * minutes)
    supply = Supply(ci_l_min_m2=ci * one, hb_g_dl=10 * one, sao2_pct=100 * one, pao2_mmhg=40 * one)
    tissues = Tissues(
        temp_c=37 * one,
        demand_ml_min_m2=demand * one,
        extraction_limit=0.5 * one,
        venous_pool_l_m2=3.0,
    )
    return settle(supply, tissues)


def pump_signal(simulation, name):
    """By minute, for a simulation of one patient."""
    return {
        (datetime.fromisoformat(e["time"]) - simulation.start).seconds // 60: e[name]
        for e in simulation.events
        if e["type"] == "cpb" and e.get(name, 0) > 0
    }


def operation(seed=0, **settings):
    settings = {"sensors": "clean", "ultrafiltration": False} | settings
    return simulate(Scenario(version=1, group=[Operation(**settings)]), seed=seed, noise=0)


def test_with_ample_supply_venous_saturation_follows_fick():
    # 3 L/min/m² of blood holding 134 mL/L delivers 402, of which 80.4 is a fifth.
    balance = steady(ci=3.0, demand=80.4)
    assert balance.uptake_ml_min_m2[-1] == pytest.approx(80.4, rel=0.005)
    assert balance.svo2_pct[-1] == pytest.approx(80, abs=0.1)
    assert balance.lactate_mmol_l[-1] < 1.3


def test_past_the_extraction_limit_uptake_follows_supply_and_lactate_rises():
    balance = steady(ci=0.5, demand=100)
    assert balance.uptake_ml_min_m2[-1] == pytest.approx(0.5 * 134 * 0.5, rel=0.005)
    assert balance.svo2_pct[-1] == pytest.approx(50, abs=0.2)
    assert balance.lactate_mmol_l[-1] > 4


def test_venous_blood_washes_out_over_the_pool_divided_by_the_flow():
    svo2 = steady(ci=3.0, demand=np.repeat([40.2, 80.4], 120)).svo2_pct
    assert svo2[119] == pytest.approx(90, abs=0.05)
    assert svo2[123] == pytest.approx(80 + 10 / np.e, abs=0.1)


def test_an_event_is_five_minutes_on_bypass_over_a_fifth_below_demand():
    uptake = [79] * 4 + [81] + [79] * 5 + [100] + [0] * 6
    phase = ["bypass"] * 11 + ["arrest"] * 6
    assert find_events([100] * 17, uptake, phase) == [(5, 10)]


def test_routine_operations_span_ages_and_temperatures_without_events():
    simulation = simulate("routine", patients=60, seed=1)
    ages = [e["age_days"] for e in simulation.events if e["type"] == "case"]
    assert min(ages) < 28
    assert max(ages) > 3650
    assert min(min(t.tissue_temp_c) for t in simulation.truth.values()) < 21
    assert not any(t.fault or t.events_min for t in simulation.truth.values())


def test_every_low_flow_patient_has_an_event_after_the_fault_starts():
    for truth in simulate("low-flow", patients=40, seed=2).truth.values():
        assert truth.events_min[0][0] > truth.onset_min


def test_deep_cooling_lowers_demand_and_flow():
    simulation = operation(nadir_c=19, dips_per_hour=0)
    demand = simulation.truth["sim-01"].demand_ml_min_m2
    flow, temp = pump_signal(simulation, "flow_l_min"), pump_signal(simulation, "temp_c")
    cold_flow = np.median([flow[minute] for minute in flow if temp[minute] < 20])
    # A Q10 of 2 to 2.9 over 17 °C leaves 16% to 31% of demand.
    assert 0.13 < min(demand) / demand[0] < 0.33
    assert cold_flow < 0.6 * flow[min(flow) + 4]


@pytest.mark.parametrize(
    ("fault", "moved", "held"),
    [
        ("low_flow", "flow_l_min", "hb_g_dl"),
        ("haemodilution", "hb_g_dl", "flow_l_min"),
        ("demand_surge", "svo2_pct", "flow_l_min"),
    ],
)
def test_a_fault_moves_its_own_signal(fault, moved, held):
    simulation = operation(nadir_c=33, dips_per_hour=0, fault=fault, onset_min=50, build_min=20)
    moved, held = pump_signal(simulation, moved), pump_signal(simulation, held)
    assert moved[72] < 0.75 * moved[50]
    assert held[72] == pytest.approx(held[50], rel=0.2)


def test_a_second_run_starts_twelve_minutes_after_weaning():
    minutes = list(pump_signal(operation(second_run=True), "svo2_pct"))
    assert [gap - 1 for gap in np.diff(minutes) if gap > 1] == [12]


def test_a_norwood_arrests_perfuses_the_brain_and_moves_to_a_new_bed():
    simulation = simulate(
        Scenario(
            version=1, name="norwood", group=[Norwood(declared="promptly", ultrafiltration=True)]
        ),
        noise=0,
    )
    events, phase = simulation.events, simulation.truth["norwood-01"].phase
    assert [e["phase"] for e in events if e["type"] == "phase"] == [
        *("pre_bypass", "bypass", "arrest", "cerebral_perfusion", "bypass"),
        *(
            "weaning",
            "post_bypass",
            "ultrafiltration",
            "post_bypass",
            "transport",
            "icu",
            "discharged",
        ),
    ]
    assert [e["bed"] for e in events if e["type"] == "case"] == ["Theatre 1", "ICU 1"]
    flow = pump_signal(simulation, "flow_l_min")
    assert not any(phase[m] == "arrest" for m in flow)
    cerebral_ml_kg = 1000 * flow[phase.index("cerebral_perfusion")] / events[0]["weight_kg"]
    assert 20 <= cerebral_ml_kg <= 60
    assert sum(e["type"] == "vitals" for e in events) == len(phase) - 15


def test_by_default_weans_take_minutes_and_are_seldom_declared_and_sensors_have_flaws():
    simulation = simulate("routine", patients=90, seed=3)
    truths = simulation.truth.values()
    weans_min = {truth.phase.count("weaning") for truth in truths}
    declared = [e for e in simulation.events if e.get("phase") == "weaning"]

    assert 3 <= min(weans_min) <= 4 and 14 <= max(weans_min) <= 15
    assert 0 < len(declared) < 45
    assert {truth.sensors for truth in truths} == set(get_args(Sensors))


@pytest.mark.parametrize("sensors", get_args(Sensors)[1:])
def test_a_flaw_changes_what_the_pump_sends_and_not_the_child(sensors):
    clean, flawed = operation(nadir_c=33), operation(nadir_c=33, sensors=sensors)

    assert flawed.truth["sim-01"].uptake_ml_min_m2 == clean.truth["sim-01"].uptake_ml_min_m2
    assert [e for e in flawed.events if e["type"] == "cpb"] != [
        e for e in clean.events if e["type"] == "cpb"
    ]
