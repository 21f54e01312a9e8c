from collections import defaultdict
from datetime import datetime

import numpy as np
import pytest

from oxywatch.replay.simulation.course import drift, steps, stretches
from oxywatch.replay.simulation.night.circulation import Flows
from oxywatch.replay.simulation.scenario_file import FirstNight
from oxywatch.replay.simulation.scenarios import first_nights, simulate


def charted(simulation, name):
    """A row for each patient."""
    rows = defaultdict(list)
    for event in simulation.events:
        if event["type"] == "vitals":
            rows[event["patient"]].append(event[name])
    return np.array([rows[patient] for patient in simulation.truth])


def true(simulation, name):
    return np.array([getattr(truth, name) for truth in simulation.truth.values()], float)


def gases(simulation, site):
    return [e for e in simulation.events if e["type"] == "gas" and e["site"] == site]


def saturations(*, parallel, systemic, pulmonary):
    flows = Flows(
        parallel=parallel,
        systemic=np.array([systemic]),
        pulmonary=np.array([pulmonary]),
        hb_g_dl=np.array([15.0]),
        pulmonary_vein_pct=np.array([98.0]),
        demand_ml_min_m2=np.array([120.6]),
    )
    return [value.item() for value in flows.saturations()]


@pytest.mark.parametrize(
    ("parallel", "pulmonary", "sao2_pct"),
    [(False, 3.0, 98), (False, 1.5, 78), (True, 3.0, 78), (True, 6.0, 88)],
)
def test_saturations_follow_fick_and_the_shunt_equation(parallel, pulmonary, sao2_pct):
    # 3 L/min/m² at 15 g/dL carry 603 mL/min/m² when saturated, so 120.6 is a gap of 20 points.
    found = saturations(parallel=parallel, systemic=3.0, pulmonary=pulmonary)
    assert found == pytest.approx([sao2_pct, sao2_pct - 20], abs=0.01)


def test_the_veins_are_never_emptied():
    sao2_pct, svo2_pct = saturations(parallel=True, systemic=0.1, pulmonary=0.1)
    assert 1 - svo2_pct / sao2_pct == pytest.approx(0.78)


def test_an_event_needs_its_full_length():
    assert stretches(np.repeat([True, False, True], [14, 1, 15]), 15) == [(15, 30)]


def test_a_drift_keeps_its_spread_and_forgets():
    rng = np.random.default_rng(0)
    walks = np.array([drift(steps(241), 3.5, 240, rng)[[0, 960]] for _ in range(800)])
    assert walks.std(axis=0) == pytest.approx([3.5, 3.5], rel=0.08)
    assert np.corrcoef(walks.T)[0, 1] == pytest.approx(np.exp(-1), abs=0.1)


def test_resting_single_ventricles_are_spread_like_those_of_the_reconstruction_trial():
    night = FirstNight(circulation="mixing", trouble="stable", chart_min=60)
    cohort = first_nights(night, patients=600, hours=1)
    sao2, svo2 = true(cohort, "sao2_pct")[:, 0], true(cohort, "svo2_pct")[:, 0]
    for values, mean, sd in ((sao2, 74.6, 5.7), (svo2, 49.7, 7.9), (sao2 - svo2, 25.0, 7.5)):
        assert (values.mean(), values.std()) == pytest.approx((mean, sd), abs=1)
    assert np.mean(true(cohort, "extraction")[:, 0] > 0.4) == pytest.approx(0.22, abs=0.05)
    over_read = charted(cohort, "spo2_pct")[:, 0] - sao2
    assert (over_read.mean(), over_read.std()) == pytest.approx((4.6, 6.6), abs=0.8)


def test_nirs_is_as_unreliable_as_in_published_children():
    cohort = first_nights(FirstNight(circulation="mixing", chart_min=240), patients=200)
    svo2 = true(cohort, "svo2_pct")[:, ::240]
    brain, flank = charted(cohort, "nirs_left_pct"), charted(cohort, "nirs_somatic_pct")
    moved = np.diff(brain) != 0
    agrees = np.sign(np.diff(brain)) == np.sign(np.diff(svo2))
    assert 0.44 <= np.corrcoef(brain.ravel(), svo2.ravel())[0, 1] <= 0.67
    assert agrees[moved].mean() == pytest.approx(0.64, abs=0.06)
    assert np.mean(flank > brain) == pytest.approx(0.81, abs=0.1)
    assert np.mean([t.paced for t in cohort.truth.values()]) == pytest.approx(0.2, abs=0.07)


def troubled(trouble, **settings):
    night = FirstNight(
        circulation="mixing",
        trouble=trouble,
        onset_min=60,
        build_min=120,
        resting_extraction=0.33,
        peak_extraction=0.62,
        **settings,
    )
    return first_nights(night, patients=20, hours=4)


def change(values):
    return np.median(values[:, 180:].mean(axis=1) - values[:, :60].mean(axis=1))


@pytest.mark.parametrize("trouble", ["low_output", "overcirculation", "bleeding"])
def test_a_trouble_reaches_its_extraction(trouble):
    cohort = troubled(trouble, paced=False)
    assert change(true(cohort, "extraction")) == pytest.approx(0.62 - 0.33, abs=0.03)
    assert all(60 < truth.events_min[-1][0] < 200 for truth in cohort.truth.values())
    assert change(charted(cohort, "hr_bpm")) > 10


def test_each_trouble_leaves_its_own_mark():
    stealing = troubled("overcirculation")
    assert change(true(stealing, "qp_qs")) > 1
    assert change(true(stealing, "sao2_pct")) > 0 > change(true(troubled("low_output"), "sao2_pct"))
    assert change(charted(troubled("fever"), "temp_c")) > 2
    hb = [gas["hb_g_dl"] for gas in gases(troubled("bleeding", arterial_gas_min=200), "arterial")]
    assert np.mean(hb[20:]) < 0.85 * np.mean(hb[:20])


def test_lactate_builds_only_when_extraction_is_high():
    def rise(trouble):
        drawn = gases(troubled(trouble, arterial_gas_min=195), "arterial")
        lactate = [gas["lactate_mmol_l"] for gas in drawn]
        return np.mean(lactate[20:]) - np.mean(lactate[:20])

    assert rise("stable") < 0 < rise("low_output")


def test_a_paced_heart_tells_nothing():
    assert abs(change(charted(troubled("low_output", paced=True), "hr_bpm"))) < 1


def test_monitoring_changes_what_is_seen_and_not_the_child():
    full = first_nights(FirstNight(), patients=3, hours=12)
    bare = first_nights(
        FirstNight(nirs=False, venous_gas_min=0, chart_min=60), patients=3, hours=12
    )
    assert bare.truth == full.truth
    assert (charted(full, "hr_bpm").shape, charted(bare, "hr_bpm").shape) == ((3, 720), (3, 12))
    assert (len(gases(full, "svc")), len(gases(bare, "svc"))) == (9, 0)
    assert not any("nirs_left_pct" in event for event in bare.events)


def test_a_venous_gas_reads_the_truth_of_its_draw_and_comes_later():
    cohort = first_nights(FirstNight(venous_gas_min=60), patients=20, hours=8)
    errors = []
    for gas in gases(cohort, "svc"):
        drawn, received = (datetime.fromisoformat(gas[key]) for key in ("time", "received"))
        minute = (drawn - cohort.start).seconds // 60
        errors.append(gas["so2_pct"] - cohort.truth[gas["patient"]].svo2_pct[minute])
        assert 180 <= (received - drawn).seconds < 720
    assert np.std(errors) == pytest.approx(np.sqrt(1.5**2 + 2 * 0.5**2), abs=0.3)


def test_a_night_can_follow_bypass_in_one_stay():
    simulation = simulate("first-night", patients=1)
    truth = simulation.truth["first-night-01"]
    arrival = truth.phase.index("icu")
    assert "cerebral_perfusion" in truth.phase[:arrival]
    assert [value is None for value in truth.svo2_pct] == [
        minute < arrival for minute in range(960)
    ]
    start, end = truth.events_min[-1]
    assert arrival < truth.onset_min < end
    assert min(truth.extraction[start:end]) > 0.5 >= truth.extraction[start - 1]
    nirs = charted(simulation, "nirs_left_pct")[0]
    last_in_theatre = truth.phase.index("transport") - 1
    assert nirs[last_in_theatre + 1] == pytest.approx(nirs[last_in_theatre], abs=4)
    assert [e["bed"] for e in simulation.events if e["type"] == "case"] == ["Theatre 1", "ICU 1"]
