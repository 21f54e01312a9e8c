"""A slip, a faltering feed or a bug must not leave a child in danger with no alert."""

import dataclasses

import pytest

from oxywatch.monitor import patient
from oxywatch.monitor.alerts import book
from tests.monitor.alerts.courses import episodes, every_minute, until
from tests.stories import alerts, at, event, infant, minutes, phase, pump, scored, vitals

ILL = {"spo2_pct": 85, "map_mmhg": 38}


def raised(tables):
    return [alert["rule"] for alert in alerts(tables)]


# Feeds


def test_a_probe_that_comes_back_briefly_is_lost_again():
    def probe(minute):
        return 97 if minute < 20 or 30 <= minute < 32 else None

    course = [vitals(m, m + 1, spo2_pct=probe(m))[0] for m in range(60)]

    assert episodes(scored(infant(), course), "spo2_lost") == [(23, 31), (35, None)]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ([30, 31], [(23, 31), (35, None)]),
        ([22, 25, 28], [(32, None)]),
        ([25, 33, 50], [(23, 26), (29, 34), (37, 51), (54, None)]),
        # After three long gaps it is taken to be charted by hand.
        ([80, 140, 200, 260], [(23, 81), (84, 141), (144, 201)]),
    ],
)
def test_a_feed_that_stutters_is_stale_each_time_it_stops(after, expected):
    course = [*vitals(0, 20), *(vitals(m, m + 1)[0] for m in after)]

    assert episodes(scored(infant(), course, until(300)), "feed_stale") == expected


@pytest.mark.parametrize(("first", "expected"), [(5, []), (6, [(6, 7)]), (None, [(6, None)])])
def test_a_child_admitted_with_no_data_is_not_taken_to_be_well(first, expected):
    course = [] if first is None else vitals(first, 30)

    assert episodes(scored(infant(), course, until(30)), "no_data") == expected


@pytest.mark.parametrize(("step_min", "expected"), [(0.1, [(5, None)]), (1, [])])
def test_a_device_that_stops_after_two_minutes_is_missed(step_min, expected):
    sent = [event("vitals", n * step_min, hr_bpm=130) for n in range(round(2 / step_min))]

    assert episodes(scored(infant(), sent, until(30)), "feed_stale") == expected


@pytest.mark.parametrize("before", [[], vitals(0, 1)])
def test_a_device_that_sends_for_only_seconds_is_missed(before):
    sent = [event("vitals", 900 + second / 60, hr_bpm=130) for second in range(10)]

    assert episodes(scored(before, sent, until(930)), "feed_stale") == [(904, None)]


@pytest.mark.parametrize("silent_h", [13, 60])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_device_that_comes_back_for_a_moment_after_hours_is_missed_again(silent_h, count):
    back = 60 * silent_h
    sent = [event("vitals", back + n / 6, hr_bpm=130) for n in range(count)]
    tables = scored(vitals(0, 20), sent, until(back + 30))

    assert episodes(tables, "feed_stale") == [(23, back + 1), (back + 4, None)]


@pytest.mark.parametrize(("count", "expected"), [(2, []), (3, [(904, None)])])
def test_three_values_show_the_rhythm_of_a_new_device(count, expected):
    sent = [event("vitals", 900 + n / 6, hr_bpm=130) for n in range(count)]

    assert episodes(scored(vitals(0, 1), sent, until(930)), "feed_stale") == expected


def test_hourly_charting_is_no_feed_though_each_value_is_typed_by_itself():
    typed = [(0.1, {"hr_bpm": 120}), (0.3, {"spo2_pct": 97}), (0.5, {"map_mmhg": 60})]
    typed += [(1.2, {"hr_bpm": 122})]
    chart = [event("vitals", 60 * h + minute, **one) for h in range(12) for minute, one in typed]

    assert raised(scored(chart, until(800))) == []


@pytest.mark.parametrize(("gaps", "expected"), [(5, []), (6, [(166, 181)])])
def test_a_short_spell_of_charting_every_five_minutes_is_no_feed(gaps, expected):
    chart = vitals(0, 120, step=60), vitals(120, 121 + 5 * gaps, step=5), vitals(180, 400, step=60)

    assert episodes(scored(*chart), "feed_stale") == expected


@pytest.mark.parametrize(("signal", "rule"), [("hr_bpm", "hr_lost"), ("map_mmhg", "map_lost")])
def test_a_lead_or_a_line_that_is_lost_is_missed(signal, rule):
    tables = scored(infant(), vitals(0, 10), vitals(10, 20, **{signal: None}), vitals(20, 30))

    assert (raised(tables), episodes(tables, rule)) == ([rule], [(13, 21)])


@pytest.mark.parametrize(
    ("probe", "rule"),
    [
        ("nirs_left_pct", "nirs_lost"),
        ("nirs_right_pct", "nirs_lost"),
        ("nirs_cerebral_pct", "nirs_lost"),
        ("nirs_somatic_pct", "nirs_somatic_lost"),
    ],
)
def test_a_nirs_probe_that_is_lost_is_missed_while_the_others_go_on(probe, rule):
    probes = {"nirs_left_pct": 70, "nirs_right_pct": 70, "nirs_somatic_pct": 70, probe: 70}
    off = vitals(10, 20, **probes | {probe: None})
    tables = scored(infant(), vitals(0, 10, **probes), off, vitals(20, 30, **probes))

    assert (raised(tables), episodes(tables, rule)) == ([rule], [(13, 21)])


def test_nirs_that_is_charted_every_hour_is_never_missed():
    charted = [event("vitals", minute, nirs_left_pct=70) for minute in range(0, 200, 60)]

    assert raised(scored(infant(), vitals(0, 300), charted)) == []


def test_a_cuff_that_cycles_every_five_minutes_is_missed_after_fifteen():
    cuff = [event("vitals", minute, map_mmhg=60) for minute in range(0, 31, 5)]

    assert episodes(scored(vitals(0, 60, map_mmhg=None), cuff), "map_lost") == [(46, None)]


def test_a_typed_setting_is_no_data_and_a_readmission_starts_afresh():
    assert episodes(scored(infant(), event("vitals", 1, fio2=0.4), until(30)), "no_data") == [
        (6, None)
    ]
    story = infant(), vitals(0, 10), phase(10, "discharged"), phase(900, "icu"), until(930)
    assert episodes(scored(*story), "no_data") == [(906, None)]


def test_correcting_another_gas_does_not_end_an_alert():
    venous = {"site": "svc", "sample": "b"}
    gases = [
        event("gas", 10, lactate_mmol_l=6, sample="a"),
        event("gas", 400, **venous, so2_pct=70),
        event("gas", 400, received=405, **venous, so2_pct=71, revision=1),
    ]

    assert episodes(scored(gases, until(420)), "lactate_high") == [(11, None)]


@pytest.mark.parametrize("rule", ["nirs_low", "nirs_drop"])
def test_losing_the_low_probe_does_not_end_a_nirs_alert(rule):
    def left(minute):
        return 70 if minute < 10 or minute >= 40 else 45 if minute < 20 else None

    course = [event("vitals", m, nirs_left_pct=left(m), nirs_right_pct=70) for m in range(50)]
    tables = scored(infant(), event("mark", 5, what="nirs_baseline"), course)

    assert episodes(tables, rule) == [(13, 41)]


def test_a_dead_feed_stays_stale_when_an_idle_pump_outlasted_it():
    story = infant(), vitals(0, 10), pump(0, 20, ci_l_min_m2=0), until(1000)

    assert episodes(scored(*story), "feed_stale") == [(13, None)]


@pytest.mark.parametrize("looks", [[], [event("mark", 60 * h, what="note") for h in range(40)]])
def test_an_answer_over_a_day_after_the_end_is_refused_whatever_else_happened(looks):
    story = [infant(), *vitals(0, 5, map_mmhg=38), *vitals(5, 2000, step=60), *looks]
    [alert] = alerts(scored(story), "map_low")

    [refusal] = scored(story, event("ack", 1470, alert=alert["id"])).rows("rejected")
    assert "no recent alert" in refusal["reason"]


# Phases


def test_a_discharged_child_who_still_sends_is_still_watched():
    story = infant(), vitals(0, 30, spo2_pct=68), phase(10.2, "discharged"), until(60)
    tables = scored(*story)

    # The last sample, of minute 29, counts for 5 minutes more.
    assert episodes(tables, "spo2_low") == [(2, 36)]
    assert episodes(tables, "phase_doubted") == [(21, 36)]
    assert set(raised(tables)) == {"spo2_low", "phase_doubted"}


@pytest.mark.parametrize("unplugged", [10, 11, 14])
def test_an_ordinary_discharge_raises_nothing(unplugged):
    assert (
        raised(scored(infant(), vitals(0, unplugged), phase(10.2, "discharged"), until(60))) == []
    )


@pytest.mark.parametrize("before", [[], [phase(0, "pre_bypass")], [phase(0, "ecmo")]])
@pytest.mark.parametrize("declared", ["arrest", "cerebral_perfusion"])
def test_a_child_on_no_pump_is_in_no_pump_arrest(before, declared):
    story = infant(), before, vitals(0, 30, **ILL), phase(10, declared), phase(20, "icu")
    tables = scored(*story)

    assert episodes(tables, "spo2_low") == [(2, None)]
    assert episodes(tables, "map_low") == [(3, None)]
    assert episodes(tables, "phase_doubted") == [(11, 21)]
    assert not any(
        "pump_run" in row or row["phase"] == declared for row in minutes(tables).values()
    )


@pytest.mark.parametrize(
    "pumped",
    [pump(0, 30), pump(0, 640, ci_l_min_m2=0), pump(618, 640, ci_l_min_m2=0)],
    ids=["hours ago", "idle", "primed afterwards"],
)
def test_a_pump_that_moves_no_blood_does_not_bear_out_an_arrest(pumped):
    tables = scored(infant(), pumped, vitals(0, 600), vitals(600, 640, **ILL), phase(610, "arrest"))

    assert episodes(tables, "spo2_low") == [(602, None)]
    assert episodes(tables, "phase_doubted") == [(611, None)]


def test_an_arrest_declared_just_after_a_wrong_end_of_bypass_is_believed():
    story = pump(0, 10), phase(10, "arrest"), phase(30, "post_bypass"), phase(32, "arrest")
    cold = pump(10, 40, ci_l_min_m2=0, temp_c=19)

    assert minutes(scored(*story, cold))[39]["phase"] == "arrest"


def test_an_arrest_declared_for_a_warm_child_just_weaned_ends_no_alert():
    story = pump(0, 30), phase(30, "post_bypass"), vitals(30, 50, temp_c=36, **ILL)
    tables = scored(infant(), *story, phase(36, "arrest"))

    assert episodes(tables, "map_low") == [(33, None)]
    assert episodes(tables, "phase_doubted") == [(37, None)]


@pytest.mark.parametrize(("step", "expected"), [(5, [(71, None)]), (15, [])])
def test_a_feed_that_came_every_five_minutes_is_missed(step, expected):
    assert episodes(scored(vitals(0, 56, step), until(120)), "feed_stale") == expected


@pytest.mark.parametrize("drawn", [10.5, 20])
def test_the_other_gas_of_a_pair_hides_nothing(drawn):
    pair = (
        event("gas", 10, site="arterial", pco2_mmhg=20),
        event("gas", drawn, site="svc", pco2_mmhg=34),
    )

    assert episodes(scored(*pair, until(60)), "pco2_low") == [(11, None)]


def test_a_later_gas_from_any_site_ends_the_alert():
    gases = event("gas", 10, site="arterial", ph=7), event("gas", 21, site="svc", ph=7.35)

    assert episodes(scored(*gases, until(60)), "ph_low") == [(11, 22)]


@pytest.mark.parametrize("looks", [[], [event("case", m, bed="4") for m in range(0, 1600, 20)]])
def test_a_doubt_does_not_depend_on_how_long_ago_the_child_was_first_seen(looks):
    story = infant(), vitals(0, 10), phase(1560, "bypass"), vitals(1560, 1600, hr_bpm=70), looks

    assert episodes(scored(*story), "hr_low") == [(1562, None)]


def test_bypass_declared_in_intensive_care_ends_nothing_until_a_pump_is_seen():
    tables = scored(infant(), vitals(0, 30, **ILL), phase(10, "bypass"), pump(20, 30))

    assert episodes(tables, "spo2_low") == [(2, 21)]
    assert episodes(tables, "map_low") == [(3, 21)]
    assert episodes(tables, "phase_doubted") == [(11, 21)]
    assert (minutes(tables)[29]["pump_run"], minutes(tables)[29]["run_min"]) == (1, 20)


def test_a_theatre_with_no_feed_from_its_pump_is_believed():
    story = phase(0, "pre_bypass"), vitals(0, 10), phase(10, "bypass"), phase(15, "arrest")
    tables = scored(infant(), *story, vitals(10, 30, hr_bpm=0, spo2_pct=None, map_mmhg=38))

    assert minutes(tables)[29]["arrest_min"] == 15
    assert set(raised(tables)) <= {"supply_unknown"}


def test_cerebral_perfusion_declared_just_before_the_pump_reports_is_believed_from_then():
    tables = scored(infant(), vitals(0, 20), phase(5, "cerebral_perfusion"), pump(7, 20))

    assert [minutes(tables)[m]["phase"] for m in (6, 7)] == ["icu", "cerebral_perfusion"]


@pytest.mark.parametrize("second", range(0, 60, 4))
@pytest.mark.parametrize("wrong", ["arrest", "post_bypass", "discharged"])
def test_a_wrong_phase_for_13_seconds_ends_no_alert(second, wrong):
    slip = phase(20 + second / 60, wrong), phase(20 + (second + 13) / 60, "bypass")
    short = pump(10, 40, ci_l_min_m2=1.0, svo2_pct=50)
    tables = scored(infant(), pump(0, 10), short, *slip)

    assert episodes(tables, "o2_supply_low") == episodes(tables, "o2_svo2_low") == [(14, None)]


def test_a_wrong_phase_for_13_seconds_does_not_restart_a_delay():
    slip = phase(11.9, "arrest"), phase(12.12, "bypass")
    tables = scored(infant(), pump(0, 10), pump(10, 40, ci_l_min_m2=1.0), *slip)

    assert episodes(tables, "o2_supply_low") == [(14, None)]


@pytest.mark.parametrize(("undone", "back"), [(23.5, 24), (30.5, 31), (31.5, 35)])
def test_an_alert_that_a_phase_ended_comes_back_with_no_delay(undone, back):
    slip = phase(20.2, "arrest"), phase(undone, "bypass")
    tables = scored(infant(), pump(0, 10), pump(10, 40, ci_l_min_m2=1.0), *slip)

    assert episodes(tables, "o2_supply_low") == [(14, 21), (back, None)]


def test_letting_a_silent_patient_go_ends_their_alerts_and_is_recorded():
    week = 7 * 1440
    tables = scored(infant(), vitals(0, 10, **ILL), vitals(week + 60, week + 70))

    assert [a["end"] for a in alerts(tables)] == [at(week + 9)] * 3
    assert [(e["what"], e["time"]) for e in tables.rows("events")[1:]] == [
        ("released", at(week + 9))
    ]


# Bugs


def broken(monkeypatch, name, check):
    rules = [dataclasses.replace(r, check=check) if r.name == name else r for r in book.RULES]
    monkeypatch.setattr(book, "RULES", rules)


@pytest.mark.parametrize("looks", [[], every_minute(60)], ids=["in one go", "each minute"])
def test_a_bug_in_a_rule_costs_that_rule_and_is_shown(monkeypatch, caplog, looks):
    def fragile(watch, threshold):
        if (watch.measured("hr_bpm") == 131).any():
            raise ValueError("a patient's value, 131")

    broken(monkeypatch, "size_implausible", fragile)
    course = [*vitals(0, 10, **ILL), *vitals(10, 11, hr_bpm=131, **ILL), *vitals(11, 60, **ILL)]
    tables = scored(infant(), course, looks)

    assert len(minutes(tables)) == 60
    assert episodes(tables, "spo2_low") == [(2, None)]
    # A rule looks 20 minutes back.
    assert episodes(tables, "scoring_failed") == [(11, 32)]
    assert (
        "size_implausible (ValueError in test_never_quiet.py"
        in alerts(tables, "scoring")[0]["message"]
    )
    assert "size_implausible (ValueError" in caplog.text
    assert "a patient's value" not in caplog.text
    assert tables.rows("rejected") == []


def test_a_bug_in_the_wording_does_not_cost_the_alert(monkeypatch):
    [real] = [rule.check for rule in book.RULES if rule.name == "map_low"]
    broken(monkeypatch, "map_low", lambda *given: real(*given)._replace(explain=lambda _: 1 / 0))

    assert {"map_low", "scoring_failed"} <= set(raised(scored(infant(), vitals(0, 10, **ILL))))


def test_a_bug_that_stops_every_row_is_shown_until_rows_come_again(monkeypatch, caplog):
    real = patient.derive

    def fragile(*arguments):
        rows = real(*arguments)
        return 1 / 0 if (rows["hr_bpm"] == 131).any() else rows

    monkeypatch.setattr(patient, "derive", fragile)
    tables = scored(infant(), vitals(0, 10), vitals(10, 20, hr_bpm=131), vitals(20, 30))

    [failure] = alerts(tables, "scoring_failed")
    assert at(11) <= failure["start"] <= at(12.1) < at(20) <= failure["end"] <= at(23)
    assert "ZeroDivisionError" in caplog.text


def test_a_bug_that_does_not_recur_is_still_logged(monkeypatch, caplog):
    real, failures = patient.derive, iter([True])
    monkeypatch.setattr(patient, "derive", lambda *a: 1 / 0 if next(failures, 0) else real(*a))

    assert len(minutes(scored(infant(), vitals(0, 10)))) == 10
    assert "ZeroDivisionError" in caplog.text


def test_a_phase_tapped_just_before_a_close_does_not_delay_a_recovery():
    story = infant(), vitals(0, 10, spo2_pct=80), vitals(10, 20), phase(10.9, "transport")

    assert episodes(scored(*story), "spo2_low") == [(2, 11)]
