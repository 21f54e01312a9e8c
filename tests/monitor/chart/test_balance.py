"""The estimate off the pump, in stories whose truth is plain arithmetic."""

import random

import pytest

from oxywatch.monitor import journal
from oxywatch.monitor.derived import BALANCE_NEEDS
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.results import Results
from oxywatch.monitor.times import parse_ms
from oxywatch.replay.player import Player
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import last_revisions
from tests.stories import at, event, infant, kit, minute_of, minutes, phase, pump, scored, vitals

NORWOOD = infant(age_days=5, weight_kg=3.3, height_cm=50, circulation="mixing")
ADULT = infant(age_days=24_000, weight_kg=80, height_cm=175)


def bedside(start, stop, step=1, **changes):
    usual = {"spo2_pct": 80, "hr_bpm": 150, "map_mmhg": 48, "nirs_left_pct": 62}
    return vitals(start, stop, step, **usual | {"nirs_somatic_pct": 68} | changes)


def venous(minute, so2_pct, **fields):
    return event("gas", minute, **{"site": "svc", "so2_pct": so2_pct} | fields)


def arterial(minute, so2_pct, **fields):
    return event("gas", minute, site="arterial", so2_pct=so2_pct, **fields)


def width(row):
    return row["svo2_est_hi"] - row["svo2_est_lo"]


def estimates(tables):
    """All that must not depend on how the events came."""
    rows = tables.rows("minutes") + [g for g in tables.rows("gases") if g["status"] == "reported"]
    of_the_report = "revision", "received", "entry_id"
    return [{k: v for k, v in row.items() if k not in of_the_report} for row in rows]


@pytest.mark.parametrize("circulation", ["biventricular", "mixing", "glenn", "fontan", None])
def test_a_pair_of_gases_gives_the_extraction_that_arithmetic_does(circulation):
    story = infant(circulation=circulation), bedside(0, 40), venous(30, 52), arterial(30, 78)
    tables = scored(*story)

    row, [gas] = minutes(tables)[35], [g for g in tables.rows("gases") if g["site"] == "svc"]
    assert (gas["gap_pct"], gas["oer"]) == (26, 0.3333)
    assert row["svo2_est_pct"] == pytest.approx(52, abs=1)
    assert row["oer_est"] == pytest.approx(26 / 78, abs=0.015)
    assert row["svo2_est_lo"] < 52 < row["svo2_est_hi"]
    assert row["p_svo2_below_40"] < 0.01 < 0.03 < row["p_svo2_below_50"] < 0.4
    assert "svo2_pct" not in row
    assert row["balance_model"] == gas["model"] == kit().balance.model.version
    if circulation == "mixing":
        assert row["qp_qs"] == pytest.approx(26 / (96.8 - 78), abs=0.12)
        assert row["qp_qs_lo"] < 26 / (100 - 78) < 26 / (93 - 78) < row["qp_qs_hi"]
    else:
        assert "qp_qs" not in row


def test_an_arterial_gas_corrects_an_oximeter_that_reads_ten_points_high():
    row = minutes(scored(NORWOOD, bedside(0, 200), arterial(10, 70), venous(100, 42)))[101]

    assert row["oer_est"] == pytest.approx((70 - 42) / 70, abs=0.03)  # by SpO2 it would be 0.475


@pytest.mark.parametrize(("apart_min", "gap"), [(-15, 30), (15, 30), (-16, None), (16, None)])
def test_gases_are_a_pair_within_a_quarter_of_an_hour(apart_min, gap):
    tables = scored(NORWOOD, bedside(0, 60), venous(30, 48), arterial(30 + apart_min, 78))

    assert [g.get("gap_pct") for g in tables.rows("gases") if g["site"] == "svc"] == [gap]


@pytest.mark.parametrize("so2_pct", [25, 45, 68])
def test_a_gas_is_believed_over_monitors_that_have_not_moved(so2_pct):
    tables = scored(NORWOOD, bedside(0, 300), venous(10, 55), venous(250, so2_pct))

    rows, gas = minutes(tables), tables.rows("gases")[1]
    assert rows[252]["svo2_est_pct"] == pytest.approx(so2_pct, abs=2)
    assert gas["predicted_so2_pct"] == pytest.approx(rows[249]["svo2_est_pct"], abs=0.2)
    assert gas["predicted_so2_pct"] == pytest.approx(55, abs=1)
    assert gas["so2_error_pct"] == pytest.approx(gas["predicted_so2_pct"] - so2_pct)


def test_both_nirs_falling_by_14_at_once_is_a_fall_of_about_20():
    """NIRS is 70% venous blood."""
    collapse = bedside(60, 70, nirs_left_pct=48, nirs_somatic_pct=54, hr_bpm=175)
    rows = minutes(scored(NORWOOD, bedside(0, 60), venous(30, 55), collapse))

    assert rows[64]["svo2_est_pct"] == pytest.approx(35, abs=4)


@pytest.mark.parametrize(
    "slip",
    [{"nirs_somatic_pct": 40}, {"hr_bpm": 100}, {"hr_bpm": 0}, {"map_mmhg": 2}, {"temp_c": 24}],
)
def test_one_monitor_that_jumps_alone_is_taken_for_a_fault(slip):
    story = bedside(0, 60, temp_c=37), venous(30, 55), bedside(60, 120, **{"temp_c": 37} | slip)

    assert minutes(scored(NORWOOD, *story))[119]["svo2_est_pct"] == pytest.approx(55, abs=4)


@pytest.mark.parametrize("gas", [venous(50, 79), arterial(50, 50), venous(50, 30, site="other")])
def test_a_gas_from_the_wrong_place_does_not_move_it(gas):
    row = minutes(scored(NORWOOD, bedside(0, 60), venous(10, 55), arterial(10, 78), gas))[55]

    assert row["svo2_est_pct"] == pytest.approx(55, abs=1)
    assert row["oer_est"] == pytest.approx(23 / 78, abs=0.02)


def test_cerebral_nirs_that_follows_paco2_is_not_taken_for_flow():
    def after(pco2_mmhg):
        story = [
            bedside(0, 60, nirs_somatic_pct=None),
            [
                venous(10, 55),
                arterial(10, 78, pco2_mmhg=50),
                arterial(100, 78, pco2_mmhg=pco2_mmhg),
            ],
            [
                bedside(m, m + 1, nirs_left_pct=62 - (m - 60) * 7 / 40, nirs_somatic_pct=None)[0]
                for m in range(60, 102)
            ],
        ]
        return minutes(scored(NORWOOD, *story))[101]["svo2_est_pct"]

    assert after(30) > after(50) + 2  # 20 mmHg explains all 7 points


def test_the_interval_widens_with_less_to_go_on():
    def at_four_hours(*gases, **changes):
        return width(minutes(scored(NORWOOD, bedside(0, 241, **changes), *gases))[240])

    no_nirs = {"nirs_left_pct": None, "nirs_somatic_pct": None}
    assert (
        at_four_hours(venous(235, 55))
        < at_four_hours(venous(5, 55))
        < at_four_hours(venous(5, 55), **no_nirs)
        < at_four_hours()
    )


@pytest.mark.parametrize(
    ("missing", "words"),
    [
        (("nirs_left_pct", "nirs_somatic_pct"), ["NIRS"]),
        (("spo2_pct",), ["SpO2"]),
        (("spo2_pct", "nirs_left_pct", "nirs_somatic_pct"), ["NIRS", "SpO2"]),
    ],
)
def test_with_too_little_it_abstains_and_says_what_would_help(missing, words):
    row = minutes(scored(NORWOOD, bedside(0, 10, **dict.fromkeys(missing))))[9]

    assert not {"svo2_est_pct", "oer_est", "p_svo2_below_40", "balance_model"} & row.keys()
    assert [
        word for word in ("NIRS", "SpO2") if word in BALANCE_NEEDS[row["balance_needs"]]
    ] == words


def test_a_lone_gas_lasts_a_day_of_hourly_charting():
    rows = minutes(scored(ADULT, vitals(0, 1600, 60), venous(0, 62)))

    assert rows[60]["svo2_est_pct"] == pytest.approx(62, abs=1.5)
    assert width(rows[60]) < width(rows[240]) < width(rows[1440])
    assert "svo2_est_pct" not in rows[1500]


def test_a_catheter_is_followed_and_keeps_its_own_column():
    story = vitals(0, 120, 60, svo2_pct=70), vitals(120, 240, 60, svo2_pct=50)
    row = minutes(scored(ADULT, *story))[180]

    assert (row["svo2_pct"], row["svo2_est_pct"]) == (50, pytest.approx(50, abs=2))


def test_a_measured_output_counts_by_fick():
    """BSA is 1.99, so 140 / (13.4 × 10 × CO / 1.99) is a gap of 26 at 8 L/min and 52 at 4."""

    def estimate(output):
        story = (
            event("gas", 0, site="arterial", hb_g_dl=10),
            vitals(1, 5, cardiac_output_l_min=output),
        )
        return minutes(scored(ADULT, *story))[4]["svo2_est_pct"]

    assert estimate(8) == pytest.approx(97 - 26, abs=4)
    assert 97 - 52 < estimate(4) < estimate(8) - 9


def test_there_is_none_on_a_pump_and_nothing_from_before_it_counts_after():
    before = bedside(0, 60), venous(5, 30), pump(20, 40), phase(40, "post_bypass")
    rows = minutes(scored(NORWOOD, *before))
    fresh = minutes(scored(NORWOOD, bedside(40, 60)))

    assert not {"svo2_est_pct", "balance_needs"} & rows[30].keys()
    assert rows[10]["svo2_est_pct"] == pytest.approx(30, abs=2)
    assert rows[59]["svo2_est_pct"] == pytest.approx(fresh[59]["svo2_est_pct"], abs=0.5)


def restless_nights(seed, stop):
    rng, events = random.Random(seed), [NORWOOD]
    for minute in range(stop):
        if minute % 700 < 600:
            noise = {"nirs_left_pct": rng.randint(50, 60), "hr_bpm": rng.randint(140, 170)}
            events += bedside(minute, minute + 1, **noise)
    events += [venous(m + 0.5, rng.randint(35, 55), sample=f"v{m}") for m in range(7, stop, 190)]
    return events + [arterial(m, rng.randint(72, 80)) for m in range(12, stop, 95)]


def test_no_minute_and_no_prediction_looks_ahead():
    events = restless_nights(1, 420)
    whole, cut = scored(events), scored([e for e in events if minute_of(e["time"]) <= 387.5])

    assert {m: row for m, row in minutes(whole).items() if m < 387} == {
        m: row for m, row in minutes(cut).items() if m < 387
    }
    last = cut.rows("gases")[-1]
    assert last["time"] == at(387.5)
    assert [g["predicted_so2_pct"] for g in whole.rows("gases") if g["time"] == last["time"]] == [
        last["predicted_so2_pct"]
    ]


@pytest.mark.parametrize("late_min", [4, 200, 1430])
def test_late_corrected_and_withdrawn_gases_end_as_if_they_had_been_right(late_min):
    right = restless_nights(2, 3_400)
    wrong = [each for each in right if each.get("sample") not in ("v1527", "v1717")]
    late, corrected = (each for each in right if each not in wrong)
    wrong += [
        late | {"received": at(1527.5 + late_min)},
        corrected | {"so2_pct": 20},
        corrected | {"revision": 1, "received": at(1717.5 + late_min)},
        venous(1800, 15, sample="slip"),
        event("gas", 1800, received=1800 + late_min, sample="slip", withdrawn=True),
    ]

    assert estimates(scored(wrong)) == estimates(scored(right))


def test_frames_and_restarts_change_nothing_over_two_days():
    events, rng = restless_nights(3, 3_000), random.Random(3)
    player, engine, results = Player(from_events(events)), Engine(kit()), Results()
    for minute in sorted(rng.sample(range(3_000), 150)):
        entry = Entry(player.until(parse_ms(at(minute + rng.random()))))
        results.extend(engine.advance(journal.decode(journal.encode(entry))))
        if rng.random() < 0.1:
            engine = Engine.restore(kit(), engine.snapshot())
    [lane] = engine.lanes.values()
    assert len(lane.state.chart.balance) < 35
    results.extend(engine.advance(Entry(player.until(player.end_ms))))

    whole, cut = scored(events), last_revisions(results)
    assert [cut.rows(name) for name in ("minutes", "gases", "alerts")] == [
        whole.rows(name) for name in ("minutes", "gases", "alerts")
    ]


def test_a_row_of_something_else_does_not_count_a_charted_value_again():
    chart = bedside(0, 60, 60), venous(0, 55), bedside(69, 70, hr_bpm=185, nirs_left_pct=52)
    alone = minutes(scored(NORWOOD, *chart, bedside(130, 131)))
    extra = [event("vitals", minute, cvp_mmhg=8) for minute in (67, 71)]
    crowded = minutes(scored(NORWOOD, *chart, extra, bedside(130, 131)))

    for minute in (69, 130):
        assert crowded[minute]["svo2_est_pct"] == pytest.approx(
            alone[minute]["svo2_est_pct"], abs=0.4
        )


def test_a_nirs_baseline_is_taken_without_a_mark_and_lasts_until_one():
    """The first ten minutes' median is 70, though the probe took two to settle."""
    story = bedside(0, 2, nirs_left_pct=30), bedside(2, 1700, nirs_left_pct=70)
    fall = bedside(1700, 1720, nirs_left_pct=52.5)
    tables = scored(NORWOOD, *story, fall, event("mark", 1710, what="nirs_baseline"))

    rows = minutes(tables)
    assert "nirs_drop_pct" not in rows[9]
    assert [rows[minute]["nirs_drop_pct"] for minute in (10, 1705, 1715)] == [0, 25, 0]
    [alert] = [each for each in tables.rows("alerts") if each["rule"] == "nirs_drop"]
    assert int(minute_of(alert["start"])) == 1703


@pytest.mark.parametrize("first_pct", [15, 25, 90, 95])
def test_a_probe_that_is_still_being_stuck_on_leaves_no_trace(first_pct):
    stuck_on = bedside(0, 1, nirs_left_pct=first_pct), bedside(1, 300)
    clean = minutes(scored(NORWOOD, bedside(0, 300)))[299]

    row = minutes(scored(NORWOOD, *stuck_on))[299]
    assert row["svo2_est_pct"] == pytest.approx(clean["svo2_est_pct"], abs=0.5)


def test_a_gas_that_is_set_aside_says_so_and_is_no_error_of_the_model():
    gas = scored(NORWOOD, bedside(0, 60), venous(50, 79)).rows("gases")[0]

    assert "so2_error_pct" not in gas
    assert gas["reason"].startswith("too close to arterial")


def test_a_gas_from_the_pump_makes_no_pair_with_one_from_the_blue_child_after_it():
    story = bedside(0, 60), pump(0, 30), arterial(27, 100), phase(30, "post_bypass"), venous(40, 50)

    assert "oer" not in scored(NORWOOD, *story).rows("gases")[1]


@pytest.mark.parametrize(
    "before",
    [
        bedside(0, 2, nirs_left_pct=15) + bedside(2, 30, nirs_left_pct=None),
        bedside(0, 2, nirs_left_pct=30) + bedside(2, 30, nirs_left_pct=None),
        [*bedside(0, 30, nirs_left_pct=92), *pump(0, 30), phase(30, "icu")],
    ],
)
def test_neither_a_false_start_nor_the_pump_sets_the_unmarked_baseline(before):
    story = before, bedside(30, 60, nirs_left_pct=70), bedside(60, 70, nirs_left_pct=52.5)

    assert minutes(scored(NORWOOD, *story))[65]["nirs_drop_pct"] == 25


@pytest.mark.parametrize("gases", [[venous(50, 66)], [venous(50, 58), arterial(50, 59)]])
def test_arterial_blood_labelled_venous_is_set_aside_though_the_oximeter_reads_high(gases):
    tables = scored(NORWOOD, bedside(0, 60, spo2_pct=73), venous(10, 30), gases)

    assert minutes(tables)[55]["svo2_est_pct"] < 35


def test_a_vein_that_is_not_central_says_why_it_is_not_used():
    [gas] = scored(NORWOOD, bedside(0, 60), venous(50, 40, site="other")).rows("gases")

    assert "SVC" in gas["reason"]
