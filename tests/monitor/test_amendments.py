"""People slip: what undoing, re-timing and correcting do to alerts, totals and the trail."""

import pytest

from oxywatch.monitor.audit import in_force
from oxywatch.replay.player import restaged
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import score
from tests.stories import (
    GAS,
    alerts,
    at,
    event,
    infant,
    kit,
    minute_of,
    minutes,
    pump,
    scored,
    vitals,
)


def slip(kind, minute, **fields):
    return event(kind, minute, entry_id="slip", by="A", **fields)


def undo(kind, minute, name="slip", **more):
    return event(kind, minute, replaces=name, withdrawn=True, by="B", reason="wrong bed", **more)


def course(result, rule):
    return [(minute_of(a["start"]), "end" in a) for a in alerts(result, rule)]


LOW_MAP, LOW_SPO2 = vitals(0, 60, map_mmhg=30), vitals(0, 60, spo2_pct=80)
HIGH_LACTATE = [*vitals(0, 60), event("gas", 2, lactate_mmol_l=8, **GAS)]


@pytest.mark.parametrize("undone", [13.5, 45.5])
@pytest.mark.parametrize(
    ("story", "wrong", "rule"),
    [
        (LOW_SPO2, slip("case", 10.2, limits={"spo2_low": 7.8}), "spo2_low"),
        (LOW_SPO2, slip("case", 10.2, circulation="mixing"), "spo2_low"),
        (LOW_MAP, slip("case", 10.2, limits={"map_low": 3}), "map_low"),
        (pump(0, 60, ci_l_min_m2=1, svo2_pct=50), slip("phase", 10.2, phase="arrest"), "o2_svo2"),
        (HIGH_LACTATE, slip("gas", 10.2, lactate_mmol_l=1, **GAS), "lactate_high"),
        (vitals(0, 3), slip("phase", 10.2, phase="discharged"), "feed_stale"),
    ],
)
def test_an_alert_that_a_slip_ended_is_back_at_the_instant_of_undoing(story, wrong, rule, undone):
    result = scored(infant(), story, wrong, undo(wrong["type"], undone))

    first, second = alerts(result, rule)
    assert 10.2 < minute_of(first["end"]) < undone
    assert (second["start"], "end" in second) == (at(undone), False)
    assert second["message"].startswith(first["message"]) and first["start"] in second["message"]
    assert (first["superseded_by"], first["priority"]) == (second["id"], second["priority"])


def test_an_alert_that_a_slip_hid_does_not_wait_out_its_delay_again():
    falling = [*vitals(0, 12), *vitals(12, 30, map_mmhg=35)]
    hidden = slip("case", 10, limits={"map_low": 3})

    assert course(scored(infant(), falling, hidden, undo("case", 20.5)), "map_low") == [
        (20.5, False)
    ]
    soon = scored(infant(), falling, hidden, undo("case", 14.5))
    assert course(soon, "map_low") == course(scored(infant(), falling), "map_low")


def test_a_child_who_recovered_meanwhile_gets_no_alert_back():
    story = [*vitals(0, 15, spo2_pct=80), *vitals(15, 30)]
    result = scored(infant(), story, slip("case", 10, limits={"spo2_low": 7.8}), undo("case", 20.5))

    assert [ended for _, ended in course(result, "spo2_low")] == [True]


def test_a_correction_does_not_hold_old_values_against_a_newer_limit():
    story = [infant(limits={"spo2_low": 80}), *vitals(0, 20, spo2_pct=85)]
    story += [*vitals(20, 40, spo2_pct=91), event("case", 25, limits={"spo2_low": 90})]

    assert alerts(scored(story, event("case", 35.5, weight_kg=7.2, corrects=True)), "spo2") == []


def test_a_correction_from_the_start_also_brings_alerts_back():
    wrong = event("case", 10, circulation="mixing")
    right = event("case", 20.5, circulation="biventricular", corrects=True)

    assert course(scored(infant(), LOW_SPO2, wrong, right), "spo2_low")[1:] == [(20.5, False)]


def test_the_trail_keeps_a_slip_and_each_amendment_with_its_author():
    retimed = event("mark", 5, 12, what="clamp_on", replaces="slip", entry_id="2", by="C")
    back = retimed | {"received": at(16), "replaces": "3", "entry_id": "4"}
    story = [infant(), *pump(0, 20), slip("mark", 10, what="clamp_on"), retimed]
    withdrawal = undo("mark", 14, "2", entry_id="3")

    assert minutes(scored(story))[19]["clamp_min"] == 15
    assert minutes(scored(story, withdrawal))[19]["clamp_min"] == 0
    restored = scored(story, withdrawal, back)
    assert minutes(restored)[19]["clamp_min"] == 15
    trail = {row["entry_id"]: row for row in restored.rows("events")[1:]}
    assert {key: (row["by"], row.get("replaced_by")) for key, row in trail.items()} == {
        "slip": ("A", "2"), "2": ("C", "3"), "3": ("B", "4"), "4": ("C", None),
    }  # fmt: skip
    assert (trail["3"]["kind"], trail["3"]["reason"]) == ("withdrawal", "wrong bed")
    assert in_force(trail.values()) == [trail["4"]]


def test_an_entry_with_no_id_of_its_own_is_named_by_its_row_even_in_a_replay():
    story = [infant(), *pump(0, 20), event("mark", 10, what="clamp_on")]
    story.append(undo("mark", 12, scored(story).rows("events")[-1]["entry_id"]))
    shifted = score(restaged(from_events(story), "teaching", 86_400_000), kit())

    assert [r.rows("minutes")[-1]["clamp_min"] for r in (scored(story), shifted)] == [0, 0]


def test_a_sender_that_repeats_a_withdrawn_entry_does_not_bring_it_back():
    wrong = slip("mark", 10, what="clamp_on")
    result = scored(infant(), pump(0, 20), wrong, undo("mark", 12), wrong | {"received": at(15)})

    assert (minutes(result)[19]["clamp_min"], len(result.rows("events"))) == (0, 3)


def test_a_devices_gas_can_be_retimed_and_the_laboratory_still_has_the_last_word():
    gas = event("gas", 10, sample="s1", revision=1, lactate_mmol_l=2, **GAS)
    name = scored(infant(), gas).rows("gases")[0]["entry_id"]
    retimed = event("gas", 4, 12, replaces=name, by="nurse", lactate_mmol_l=2, **GAS)

    def standing(*later):
        rows = scored(infant(), vitals(0, 20), gas, retimed, *later).rows("gases")
        return [(minute_of(r["time"]), r.get("by")) for r in rows if r["status"] == "reported"]

    assert standing() == [(4, "nurse")]
    assert standing(gas | {"received": at(15), "revision": 2}) == [(10, None)]
    trail = scored(infant(), gas, retimed).rows("events")[1:]
    assert [("replaced_by" in row, row["kind"]) for row in trail] == [(False, "gas"), (True, "gas")]


def test_a_withdrawn_gas_says_who_withdrew_it_and_why():
    result = scored(infant(), vitals(0, 9), slip("gas", 3, lactate_mmol_l=9), undo("gas", 6.5))

    [gas] = result.rows("gases")
    assert (gas["status"], gas["reason"]) == ("withdrawn", "withdrawn by B: wrong bed")
    assert not any("lactate_mmol_l" in row for row in result.rows("minutes"))
    assert [ended for _, ended in course(result, "lactate_high")] == [True]


@pytest.mark.parametrize("answer", [{}, {"pause_min": 30}])
def test_an_answer_that_is_withdrawn_leaves_the_alert_calling(answer):
    [alert] = alerts(scored(infant(), LOW_SPO2))
    answered = [infant(), *LOW_SPO2, slip("ack", 10, alert=alert["id"], **answer)]

    assert alerts(scored(answered, undo("ack", 11))) == [alert | {"revision": 3}]
    other = event("ack", 9, alert=alert["id"], by="C")
    [kept] = alerts(scored(answered, other, undo("ack", 11)))
    assert (kept["acknowledged_by"], "paused_until" in kept) == ("C", False)


def test_a_withdrawn_pause_no_longer_covers_the_next_episode():
    story = [infant(), *vitals(0, 8, spo2_pct=85), *vitals(8, 12), *vitals(12, 30, spo2_pct=85)]
    story.append(slip("ack", 5, alert=alerts(scored(story))[0]["id"], pause_min=60))

    assert "paused_until" in alerts(scored(story))[1]
    assert not any("paused_until" in alert for alert in alerts(scored(story, undo("ack", 20))))


@pytest.mark.parametrize(
    ("amendment", "cause"),
    [
        (event("phase", 20, withdrawn=True), "needs `replaces`"),
        (event("phase", 20, phase="icu", replaces=["slip"]), "replaces list"),
        (undo("phase", 1500), "the limit is 24"),
    ],
)
def test_an_unfit_amendment_is_refused_and_changes_nothing(amendment, cause):
    result = scored(infant(), vitals(0, 15), slip("phase", 10, phase="transport"), amendment)

    [refusal] = result.rows("rejected")
    assert cause in refusal["reason"]
    assert [row["what"] for row in in_force(result.rows("events"))] == ["admitted", "transport"]


def test_an_entry_that_is_amended_without_end_is_refused_at_fifty():
    notes = [event("mark", 0, n / 10, what="note", text=str(n), entry_id="a") for n in range(51)]
    result = scored(infant(), notes)

    assert [row["reason"] for row in result.rows("rejected")] == [
        "that entry already has 50 versions"
    ]
    assert [row["text"] for row in in_force(result.rows("events"))][1:] == ["49"]


def test_entries_that_name_each_other_leave_one_standing():
    ring = [event("phase", n, phase="transport", entry_id=n, replaces=n % 3 + 1) for n in (1, 2, 3)]
    result = scored(infant(), vitals(0, 9), ring)

    assert (len(in_force(result.rows("events"))), result.rows("rejected")) == (2, [])


def retractions(result, rule):
    return [a.get("retracted") for a in alerts(result, rule)]


@pytest.mark.parametrize(
    ("story", "wrong", "rule"),
    [
        (vitals(0, 30, spo2_pct=90.5), slip("case", 10.2, limits={"spo2_low": 95}), "spo2_low"),
        (vitals(0, 30), slip("gas", 10.2, lactate_mmol_l=12, **GAS), "lactate_high"),
        (vitals(0, 30), slip("case", 10.2, weight_kg=70, corrects=True), "size_implausible"),
        (pump(0, 30), slip("phase", 10.2, phase="arrest"), "flow_undeclared"),
    ],
)
def test_an_alert_that_a_slip_raised_is_retracted_at_the_instant_of_undoing(story, wrong, rule):
    [alert] = alerts(scored(infant(), story, wrong, undo(wrong["type"], 20.5)), rule)

    assert (alert["end"], alert["retracted"]) == (at(20.5), at(20.5))


def test_only_the_alerts_that_the_slip_made_are_retracted_even_once_they_are_over():
    dips = [(0, 5, 80), (5, 10, 98), (10, 15, 80), (15, 30, 98), (30, 35, 68), (35, 50, 98)]
    story = [infant(), *(e for a, b, pct in dips for e in vitals(a, b, spo2_pct=pct))]
    story.append(event("case", 0.5, circulation="glenn"))
    story.append(slip("case", 7, limits={"spo2_low": 85}))
    mild, deep = alerts(scored(story), "spo2_low")
    assert deep["severity"] == 1

    assert retractions(scored(story, undo("case", 45.5)), "spo2_low") == [at(45.5), None]
    assert alerts(scored(story, undo("case", 45.5)), "spo2_low")[0]["end"] == mild["end"]


def test_a_false_escalation_gives_way_to_the_true_alert():
    wrong = slip("gas", 10.2, lactate_mmol_l=15, **GAS)
    right = event("gas", 10.2, 14.5, lactate_mmol_l=5.1, replaces="slip", **GAS)
    false, true = alerts(scored(infant(), vitals(0, 20), wrong, right), "lactate_high")

    assert (false["priority"], false["retracted"]) == ("high", at(14.5))
    assert (true["priority"], true["start"], "end" in true) == ("medium", at(14.5), False)


def test_undoing_a_wrong_correction_takes_its_retractions_back():
    story = [infant(), *vitals(0, 5, spo2_pct=80), *vitals(5, 50), *vitals(50, 70, spo2_pct=80)]
    story.append(slip("case", 60.5, circulation="glenn", corrects=True))
    assert retractions(scored(story), "spo2_low") == [at(60.5)] * 2

    result = scored(story, undo("case", 60.8))
    assert retractions(result, "spo2_low") == [None] * 3
    assert course(result, "spo2_low")[-1] == (60.8, False)


def test_an_alert_is_not_retracted_by_a_limit_that_came_after_it():
    story = [infant(circulation="glenn", limits={"spo2_low": 88}), *vitals(0, 12)]
    story += [*vitals(12, 30, spo2_pct=85), slip("case", 5, circulation="biventricular")]
    story += [event("case", 20, limits={"spo2_low": None}), undo("case", 25.5)]

    assert retractions(scored(story), "spo2_low") == [None]


def test_withdrawing_the_childs_size_does_not_make_a_shortage_false():
    flow = pump(0, 30, ci_l_min_m2=None, flow_l_min=0.4)
    result = scored(infant(entry_id="slip"), flow, undo("case", 20.5))

    assert [("end" in a, "retracted" in a) for a in alerts(result, "o2_supply_low")] == [
        (False, False)
    ]


def test_a_pause_goes_with_the_false_alert_that_it_was_given_for():
    story = [infant(), *vitals(0, 60), slip("gas", 10.2, lactate_mmol_l=15, **GAS)]
    [false] = alerts(scored(story), "lactate_high")
    story += [event("ack", 12, alert=false["id"], pause_min=60), undo("gas", 13)]
    _, true = alerts(scored(story, event("gas", 30.2, lactate_mmol_l=15, **GAS)), "lactate_high")

    assert "paused_until" not in true


def test_withdrawing_the_childs_age_does_not_make_a_slow_heart_false():
    result = scored(infant(entry_id="slip"), vitals(0, 40, hr_bpm=50), undo("case", 20.5))

    assert retractions(result, "hr_low") == [None]
