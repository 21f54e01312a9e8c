"""Going on and coming off bypass, and the faults that look like either."""

from itertools import groupby

import numpy as np
import pytest

from oxywatch.dashboards.report.measures import Measurer
from oxywatch.dashboards.report.record import review
from oxywatch.replay.recording import from_events
from tests.monitor.alerts.courses import every_minute
from tests.stories import (
    alerts,
    event,
    infant,
    kit,
    minute_of,
    minutes,
    phase,
    pump,
    scored,
    vitals,
)

FULL, FALLS = 2.7, 40
WARM = {"temp_c": 36.5, "svo2_pct": 70}
CLAMP = [event("mark", 8, what="clamp_on"), event("mark", 25, what="clamp_off")]


def operation(*shares, heart=True, marks=CLAMP, bedside=True, **changes):
    """Rewarmed by minute 25. From 40, flow is each share of full, and the heart may make it up."""
    story = [infant(), *marks, *pump(0, 25, temp_c=32), *pump(25, FALLS, **WARM)]
    story += vitals(0, FALLS, map_mmhg=55) * bedside
    for minute, share in enumerate(shares, FALLS):
        total = 1.0 if heart else max(share, 0.2)
        readings = WARM | {"ci_l_min_m2": FULL * share, "svo2_pct": max(100 - 30 / total, 40)}
        story += pump(minute, minute + 1, **readings | changes)
        story += vitals(minute, minute + 1, map_mmhg=55 * total**0.5) * bedside
    return story


def ramp(length_min, to=0.0):
    return np.linspace(1, to, length_min + 1)[1:].tolist()


def course(tables):
    rows = minutes(tables)
    return [name for name, _ in groupby(rows, lambda m: rows[m]["phase"])]


def last_of_run(tables):
    return [row for row in tables.rows("minutes") if "pump_run" in row][-1]


def supply_or_pump(tables):
    return [alert["rule"] for alert in alerts(tables, ("o2_", "pump_"))]


WEANS = {
    "3 minutes": ramp(3),
    "8 minutes": ramp(8),
    "15 minutes": ramp(15),
    "by quarters": [0.75] * 5 + [0.5] * 5 + [0.25] * 5,
    "with second thoughts": [0.8, 0.6, 0.5, 0.7, 0.7, 0.5, 0.3, 0.15],
}


@pytest.mark.parametrize("bedside", [True, False])
@pytest.mark.parametrize("marks", [CLAMP, []], ids=["marked", "unmarked"])
@pytest.mark.parametrize("wean", WEANS)
def test_an_undeclared_wean_raises_nothing_and_is_no_deficit(wean, marks, bedside):
    story = operation(*WEANS[wean], *[0] * 10, marks=marks, bedside=bedside)
    tables = scored(story)

    assert course(tables) == ["bypass", "weaning", "post_bypass"]
    assert supply_or_pump(tables) == []
    assert (last_of_run(tables)["pump_run"], last_of_run(tables)["deficit_min"]) == (1, 0)
    record = review(from_events(story).frames[0], kit())
    nadir_do2i = Measurer(record).measure(record.pump_runs[1])["nadir_do2i"]
    assert nadir_do2i == pytest.approx(10 * FULL * 1.34 * 10.1 * 0.995, abs=0.01)


@pytest.mark.parametrize("heart", [True, False])
def test_a_fall_is_judged_the_same_minute_by_minute(heart):
    story = operation(0.95, 0.92, *ramp(12)[1:], 0, 0, 0.15, 0.15, 0, heart=heart, hb_g_dl=8.9)
    live, whole = (
        scored(story, every_minute(62)),
        scored(story, event("case", 0.5, bed="4"), event("case", 61.5, bed="4")),
    )

    assert live.rows("alerts") == whole.rows("alerts")
    assert [r | {"revision": 0} for r in live.rows("minutes")] == [
        r | {"revision": 0} for r in whole.rows("minutes")
    ]


def test_a_record_that_ends_with_the_wean_is_no_stale_feed():
    tables = scored(operation(0.67, 0.33), vitals(42, 60))

    assert (course(tables), tables.rows("alerts")) == (["bypass", "weaning", "post_bypass"], [])


@pytest.mark.parametrize("bedside", [True, False])
@pytest.mark.parametrize("build_min", [1, 5, 20])
def test_a_warm_low_flow_alerts_and_is_a_deficit(build_min, bedside):
    tables = scored(operation(*ramp(build_min, 0.45), *[0.45] * 8, heart=False, bedside=bedside))

    [low] = alerts(tables, "o2_supply_low")
    assert minute_of(low["start"]) < FALLS + build_min + 4
    assert last_of_run(tables)["deficit_min"] >= 9


def throughout(story, temp_c):
    return [e | {"temp_c": temp_c} if e["type"] == "cpb" else e for e in story]


@pytest.mark.parametrize(
    ("temp_c", "marks"), [(30, CLAMP), (36.5, CLAMP[:1])], ids=["cold", "clamped"]
)
def test_a_cold_or_clamped_child_is_not_weaned_however_well_they_look(temp_c, marks):
    tables = scored(throughout(operation(*ramp(8), 0, 0, marks=marks), temp_c))

    assert course(tables) == ["bypass"]
    assert "pump_stopped" in supply_or_pump(tables)


@pytest.mark.parametrize("bedside", [True, False])
@pytest.mark.parametrize("heart", [True, False])
def test_once_rewarmed_the_child_shows_whether_a_clamp_mark_was_forgotten(heart, bedside):
    tables = scored(operation(*ramp(10), 0, 0, marks=CLAMP[:1], heart=heart, bedside=bedside))

    assert course(tables)[-1] == ("post_bypass" if heart else "bypass")
    assert bool(supply_or_pump(tables)) == bool(last_of_run(tables)["deficit_min"]) == (not heart)


def test_a_child_who_only_drifted_cool_may_be_weaned_by_halves():
    story = operation(*[0.5] * 8, 0.25, 0, 0, marks=[])
    tables = scored([e | {"temp_c": 35.2} if e.get("temp_c") == 32 else e for e in story])

    assert course(tables) == ["bypass", "weaning", "post_bypass"]
    assert (supply_or_pump(tables), last_of_run(tables)["deficit_min"]) == ([], 0)


def test_an_index_rounded_to_nothing_beside_a_trickle_is_the_end_of_a_wean():
    story = operation(*ramp(6), 0, 0)
    both = [
        e | {"flow_l_min": max(1.8 * e["ci_l_min_m2"], 0.06)} if e["type"] == "cpb" else e
        for e in story
    ]
    tables = scored(both)

    assert (tables.rows("rejected"), alerts(tables, "scoring_failed")) == ([], [])
    assert course(tables)[:2] == ["bypass", "weaning"]


def test_a_wean_is_seen_after_the_feed_changes_from_index_to_litres():
    story = operation(*ramp(8), 0, 0)
    bsa_m2 = minutes(scored(story))[0]["bsa_m2"]
    for sent in story:
        if sent["type"] == "cpb" and minute_of(sent["time"]) > 20:
            sent["flow_l_min"] = sent.pop("ci_l_min_m2") * bsa_m2

    assert course(scored(story)) == ["bypass", "weaning", "post_bypass"]


@pytest.mark.parametrize("said", [[], [phase(FALLS, "weaning")]], ids=["inferred", "declared"])
def test_weaning_with_the_ventilator_off_alerts(said):
    story = operation(0.8, 0.6, *[0.5] * 5)
    blue = [
        e | {"spo2_pct": 72} if e["type"] == "vitals" and minute_of(e["time"]) > 41 else e
        for e in story
    ]

    assert int(minute_of(alerts(scored(blue, said), "spo2_low")[0]["start"])) == 44


@pytest.mark.parametrize("declared", [True, False])
def test_a_third_of_full_flow_is_bypass_again_unless_declared_ultrafiltration(declared):
    story = operation(*ramp(8), *[0] * 10, *[0.37] * 5)
    tables = scored(story, [phase(58, "ultrafiltration")] * declared)

    assert course(tables)[-1] == ("ultrafiltration" if declared else "bypass")


def test_a_pulse_that_returns_shows_that_the_clamp_is_off():
    story = throughout(operation(*ramp(8), 0, marks=CLAMP[:1]), 36.5)
    arrested = [
        e | {"hr_bpm": 0} if 8 < minute_of(e["time"]) < 30 and "hr_bpm" in e else e for e in story
    ]

    assert course(scored(arrested)) == ["bypass", "weaning", "post_bypass"]


@pytest.mark.parametrize("shares", [(0, 0), (0.6, 0)], ids=["between minutes", "within one"])
@pytest.mark.parametrize("heart", [True, False])
def test_a_pump_that_stops_at_once_alerts_within_two_minutes(shares, heart):
    [alert] = alerts(scored(operation(*shares, 0, 0, heart=heart)), "pump_stopped")

    assert minute_of(alert["start"]) < FALLS + 2.1


@pytest.mark.parametrize("shares", [ramp(6), [0]], ids=["weaned", "stopped at once"])
def test_a_low_pressure_after_an_undeclared_end_alerts(shares):
    over = FALLS + len(shares)
    after = pump(over, over + 9, ci_l_min_m2=0, temp_c=36.5), vitals(over, over + 9, map_mmhg=37)
    [alert] = alerts(scored(operation(*shares), *after), "map_low")

    assert int(minute_of(alert["start"])) == over + 3


def test_a_wean_that_fails_is_the_same_run():
    tables = scored(operation(0.8, 0.6, 0.4, 1, 1, 1))

    assert (course(tables), last_of_run(tables)["pump_run"]) == (["bypass", "weaning", "bypass"], 1)


def test_declaring_bypass_overrules_an_inferred_wean():
    tables = scored(operation(0.8, *[0.6] * 8), phase(42, "bypass"))

    assert course(tables) == ["bypass", "weaning", "bypass"]
    assert "o2_supply_low" in supply_or_pump(tables)


@pytest.mark.parametrize("declared", ["weaning", "post_bypass"])
@pytest.mark.parametrize("missing", [None, 44])
def test_an_end_declared_early_starts_no_second_run(declared, missing):
    story = operation(*ramp(15), 0, 0)
    sent = [e for e in story if e["type"] != "cpb" or minute_of(e["time"]) != missing]
    tables = scored(sent, phase(37, declared))

    assert supply_or_pump(tables) == []
    assert "bypass" not in course(tables)[1:]
    assert (last_of_run(tables)["pump_run"], last_of_run(tables)["deficit_min"]) == (1, 0)


@pytest.mark.parametrize("declared", ["weaning", "post_bypass", "ultrafiltration", "icu"])
def test_an_end_declared_at_full_flow_leaves_supply_watched(declared):
    tables = scored(operation(*[1] * 15, hb_g_dl=7.1), phase(39, declared))

    assert int(minute_of(alerts(tables, "o2_supply_low")[0]["start"])) == FALLS + 4
    assert (course(tables), last_of_run(tables)["pump_run"]) == (["bypass", declared, "bypass"], 1)


@pytest.mark.parametrize("pause_min", [0, 2])
@pytest.mark.parametrize("declared", [True, False])
def test_ultrafiltration_is_no_second_run(declared, pause_min):
    starts = FALLS + 5 + pause_min
    said = [phase(starts, "ultrafiltration")] * declared
    tables = scored(operation(*ramp(6)[:-1], *[0] * pause_min, *[0.17] * 14, 0, 0), said)

    assert course(tables)[-2:] == ["ultrafiltration", "post_bypass"]
    assert supply_or_pump(tables) == []
    assert (last_of_run(tables)["pump_run"], last_of_run(tables)["deficit_min"]) == (1, 0)


def test_full_flow_after_ultrafiltration_is_a_second_run():
    tables = scored(operation(*ramp(5), 0, 0.17, 0.17, 0.17, 1, 1))

    assert (course(tables)[-2:], last_of_run(tables)["pump_run"]) == (
        ["ultrafiltration", "bypass"],
        2,
    )


def test_a_run_that_starts_at_37_seconds_leaves_out_the_zeros_before_it():
    each_second = [
        pump(0, 1, ci_l_min_m2=FULL * (s >= 97))[0] | event("cpb", s / 60) for s in range(240)
    ]
    rows = minutes(scored(infant(), each_second))

    assert (rows[1]["phase"], rows[1]["ci_l_min_m2"]) == ("bypass", pytest.approx(FULL))
    assert rows[3]["deficit_min"] == 0


def test_flow_that_is_still_coming_up_is_no_deficit_and_no_stopped_pump():
    shares = enumerate((0, 0.08, 0.3, 0.5, 0.7, 1, 1, 1), 5)
    rising = [pump(m, m + 1, **WARM, ci_l_min_m2=FULL * share) for m, share in shares]
    tables = scored(infant(), vitals(0, 13), phase(5, "bypass"), *rising)

    assert supply_or_pump(tables) == []
    assert {row.get("deficit_min", 0) for row in tables.rows("minutes")} == {0}


def test_a_run_that_starts_short_and_stays_short_counts_every_minute():
    assert last_of_run(scored(infant(), pump(5, 15, **WARM, ci_l_min_m2=1)))["deficit_min"] == 10


@pytest.mark.parametrize(("ml_kg_min", "stopped"), [(20, False), (15, False), (2, True)])
def test_cerebral_perfusion_may_run_far_below_whole_body_flow(ml_kg_min, stopped):
    newborn = infant(age_days=5, weight_kg=3.2, height_cm=50)
    brain = pump(10, 20, ci_l_min_m2=None, flow_l_min=ml_kg_min * 3.2 / 1000, temp_c=18)
    tables = scored(newborn, pump(0, 10, temp_c=18), phase(10, "cerebral_perfusion"), brain)

    assert minutes(tables)[15]["flow_ml_kg_min"] == pytest.approx(ml_kg_min)
    assert bool(alerts(tables, "pump_stopped")) == stopped


def pump_only_wean(*svo2_pct):
    """Flow comes down to nothing over 6 minutes. SvO2 takes these values from the last of them."""
    story = operation(*ramp(6)[:-1], bedside=False)
    for minute, pct in enumerate(svo2_pct, FALLS + 5):
        story += pump(minute, minute + 1, **WARM | {"ci_l_min_m2": 0, "svo2_pct": pct})
    return story


@pytest.mark.parametrize("said", [None, "weaning", "post_bypass"])
@pytest.mark.parametrize("svo2_pct", [(59, 54, 52), (58, 57, 56, 56, 56, 57)])
def test_a_failed_wean_that_only_the_pump_sees_alerts_until_flow_is_back(svo2_pct, said):
    back = FALLS + 5 + len(svo2_pct)
    story = pump_only_wean(*svo2_pct) + pump(back, back + 5, **WARM)
    tables = scored(story, [phase(FALLS, said)] if said else [])

    [alert] = alerts(tables, "o2_")
    assert (alert["rule"], int(minute_of(alert["start"]))) == ("o2_wean_svo2_low", FALLS + 7)
    assert int(minute_of(alert["end"])) == back + 1


@pytest.mark.parametrize(
    ("circulation", "svo2_pct", "alerted"),
    [
        ("biventricular", (66, 57, 66, 66), False),
        ("biventricular", (*[66] * 20, *[57] * 6), False),
        ("mixing", (55, 50, 50, 50), False),
        ("mixing", (50, 38, 36, 35), True),
    ],
    ids=["one reading", "long after", "usual with mixing", "low with mixing"],
)
def test_the_limit_of_a_wean_suits_the_child_and_does_not_outlast_it(
    circulation, svo2_pct, alerted
):
    story = [infant(circulation=circulation), *pump_only_wean(*svo2_pct)[1:]]

    assert bool(alerts(scored(story), "o2_wean")) == alerted
