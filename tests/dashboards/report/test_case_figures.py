from datetime import UTC

import pytest

from oxywatch.dashboards.report.case import report_case
from oxywatch.dashboards.report.record import review
from oxywatch.replay.recording import from_events
from oxywatch.replay.simulation.scenarios import simulate
from tests.dashboards.report.reading import WARM, operation
from tests.stories import GAS, at, event, infant, kit, phase, pump, vitals

TARGET = 80.29 * 2.5**0.39 / 0.35
"""GARIX's demand for this infant at 33.1 °C, taken to 37 °C."""


def reported(events):
    [frame] = from_events(events).frames
    return report_case({}, UTC, frame, 0, kit())[0]


def test_deficit_nadir_and_the_worst_ten_minutes_follow_from_arithmetic():
    flows = (3, 10), (1, 3), (3, 10), (1.5, 10), (3, 7)
    case = reported(operation("p1", *flows)).summary
    assert (case["nadir_do2i"], case["nadir_time"]) == (134, at(10))
    assert (case["deficit_min"], case["met_min"], case["worst_episode_min"]) == (13, 27, 10)
    assert case["deficit_area"] == pytest.approx(3 * (TARGET - 134) + 10 * (TARGET - 201), abs=0.5)
    assert case["worst_ten_start"] == at(23)
    assert case["worst_ten_area"] == pytest.approx(10 * (TARGET - 201), abs=0.5)


def test_flow_that_is_still_coming_up_is_not_the_worst_ten_minutes():
    case = reported(operation("p1", (0.3, 1), (1, 1), (2, 1), (3, 20), (2, 2), (3, 20))).summary
    assert case["worst_ten_area"] == pytest.approx(2 * (TARGET - 268), abs=0.5)
    assert case["worst_ten_area"] == pytest.approx(case["deficit_area"], abs=0.01)


def test_with_no_deficit_the_worst_ten_minutes_hold_the_closest_approach():
    case = reported(operation("p1", (3, 20), (2.6, 1), (3, 20))).summary
    assert (case["worst_ten_area"], case["worst_ten_start"]) == (0, at(16))


def test_missing_minutes_at_the_start_middle_and_end_are_never_compliant():
    case = reported(operation("p1", (None, 5), (3, 10), (None, 10), (3, 10), (None, 15))).summary
    assert (case["bypass_min"], case["met_min"], case["missing_min"]) == (50, 20, 30)
    assert case["coverage_pct"] == 40
    assert "30 of 50 bypass minutes" in case["cautions"]


def test_what_was_never_measured_is_unknown_and_not_zero():
    flow_alone = [event("cpb", minute, ci_l_min_m2=1.0) for minute in range(20)]
    case = reported([infant(), *flow_alone]).summary
    assert case["coverage_pct"] == 0
    unknown = {"deficit_min", "nadir_do2i", "nirs_low_area", "outlet_temp_high_min", "clamp_min"}
    assert not unknown & case.keys()


def test_arrest_earns_no_deficit_and_two_runs_are_timed_apart_and_together():
    report = reported(
        [
            *(infant(), *pump(0, 10), event("mark", 5, what="clamp_on")),
            *(phase(10, "arrest"), *pump(10, 18, ci_l_min_m2=0), phase(18, "bypass")),
            *(event("mark", 20, what="clamp_off"), *pump(18, 30), phase(30, "post_bypass")),
            *(*pump(42, 49), phase(49, "post_bypass")),
        ]
    )
    timers = ("bypass_min", "arrest_min", "clamp_min")
    assert [[run[name] for name in timers] for run in report.runs] == [[22, 8, 15], [7, 0, 0]]
    assert [report.summary[name] for name in (*timers, "deficit_min")] == [29, 8, 15, 0]
    assert [row.get("clamp_min") for row in report.phases] == [5, 8, 2, None, 0]
    assert report.summary["nadir_do2i"] > 300


def test_undeclared_zero_flow_counts_and_is_explained():
    case = reported(operation("p1", (3, 10), (0, 4), (3, 5))).summary
    assert (case["deficit_min"], case["nadir_do2i"]) == (4, 0)
    assert "Flow stopped for 4 min" in case["cautions"]


def test_temperature_and_nirs_count_measured_minutes_against_the_patients_own_limits():
    events = [
        infant(limits={"nirs_low": 55}),
        *pump(0, 6, arterial_temp_c=36, venous_temp_c=34),
        *pump(6, 9, arterial_temp_c=37.5, venous_temp_c=32),
        *pump(9, 20),
        *vitals(0, 10, nirs_left_pct=70, nirs_right_pct=65),
        *vitals(10, 14, nirs_left_pct=70, nirs_right_pct=48),
    ]
    case = reported(events).summary
    assert (case["outlet_temp_high_min"], case["outlet_temp_high_of_min"]) == (3, 9)
    assert (case["rewarming_gradient_min"], case["temp_gradient_min"]) == (3, 0)
    assert (case["nirs_low_min"], case["nirs_low_of_min"], case["nirs_low_area"]) == (4, 14, 28)


def test_a_withdrawn_lactate_is_not_the_peak():
    gases = [
        event("gas", 5, **GAS, sample="a", lactate_mmol_l=2.5),
        event("gas", 8, **GAS, sample="b", lactate_mmol_l=9),
        event("gas", 8, received=15, site="arterial", sample="b", revision=1, withdrawn=True),
    ]
    assert reported([*operation("p1", (3, 20)), *gases]).summary["peak_lactate_mmol_l"] == 2.5


def test_a_corrected_weight_changes_the_whole_case():
    flow = [event("cpb", minute, flow_l_min=0.65, **WARM) for minute in range(30)]
    wrong = [infant(age_days=5, weight_kg=32, height_cm=50), *flow]
    assert reported(wrong).summary["deficit_min"] == 30
    fixed = reported([*wrong, event("case", 20, weight_kg=3.2, corrects=True)]).summary
    assert (fixed["deficit_min"], fixed["cautions"]) == (0, "")


def test_the_header_has_the_size_that_the_figures_used():
    later = event("case", 3000, weight_kg=9, age_days=182)
    case = reported([*operation("p1", (3, 20)), later, *vitals(3000, 3005)]).summary
    assert (case["weight_kg"], case["age_days"]) == (7, 180)
    assert "The figures use 7 kg. 9 kg was entered later" in case["cautions"]
    midway = reported([*operation("p1", (3, 20)), event("case", 15, weight_kg=7.5)]).summary
    assert "7 kg and 7.5 kg" in midway["cautions"]


def test_a_gap_that_could_hide_the_worst_minutes_is_a_caution_whatever_the_coverage():
    case = reported(operation("p1", (3, 60), (None, 10), (3, 60))).summary
    assert case["coverage_pct"] > 90
    assert "10 minutes from 09:00" in case["cautions"]


def test_a_run_months_into_a_stay_is_found_from_its_flow():
    report = reported([infant(), *vitals(0, 5), *pump(90 * 1440, 90 * 1440 + 80)])
    assert [run["bypass_min"] for run in report.runs] == [80]


@pytest.mark.parametrize("events", [[infant()], [event("gas", 0, **GAS)], vitals(0, 600, step=60)])
def test_a_record_with_no_pump_run_still_has_a_report(events):
    report = reported(events)
    assert (report.summary["pump_runs"], report.runs) == (0, [])


def test_simulated_cases_agree_with_the_monitors_own_rows():
    totals = ("bypass_min", "arrest_min", "clamp_min", "deficit_min", "worst_episode_area")
    runs = 0
    for frame in from_events(simulate("ward", seed=3).events).frames:
        record, report = review(frame, kit()), report_case({}, UTC, frame, 0, kit())[0]
        assert (record.rows.placing.phase == record.scored.minutes[0].phase).all()
        last = {row.get("pump_run"): row for row in record.scored.rows("minutes")}
        for run in report.runs:
            runs += 1
            for name in totals:
                assert run[name] == pytest.approx(last[run["pump_run"]][name], abs=0.01), name
        in_phases = sum(row.get("deficit_area", 0) for row in report.phases)
        assert in_phases == pytest.approx(report.summary.get("deficit_area", 0))
    assert runs >= 4


def test_a_cerebral_nirs_with_no_side_counts_in_the_review():
    events = [infant(limits={"nirs_low": 55}), *pump(0, 9), *vitals(0, 4, nirs_cerebral_pct=48)]
    case = reported(events).summary
    assert (case["lowest_nirs_pct"], case["nirs_low_area"]) == (48, 4 * (55 - 48))


def test_an_alert_that_only_a_slip_raised_is_listed_but_neither_counted_nor_marked():
    wrong = event("gas", 10.2, lactate_mmol_l=12, entry_id="slip", **GAS)
    undo = event("gas", 20.5, replaces="slip", withdrawn=True)
    [frame] = from_events([infant(), *pump(0, 40), wrong, undo]).frames
    report, page = report_case({}, UTC, frame, 0, kit())

    assert (report.summary["alerts"], report.summary["high_alerts"]) == (0, 0)
    assert "Retracted at 08:20" in page
    assert '<path class="alert"' not in page
