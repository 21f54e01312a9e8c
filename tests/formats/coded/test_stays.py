"""Whose values a file of HL7 holds."""

import pickle

import pytest

from oxywatch.formats.coded import stays as stays_module
from tests.formats.coded.senders import RECORD, adt, from_hl7, obx, oru, pseudonym
from tests.formats.files import convert
from tests.stories import at

FIRST = pseudonym(RECORD)


def rate(minute, **header):
    return oru(minute, obx("8867-4^^LN", 100 + minute, "/min"), **header)


def rates(found):
    return {event["hr_bpm"] - 100: event["patient"] for event in found.events if "hr_bpm" in event}


@pytest.mark.parametrize("record", ["", "0", "UNKNOWN", '""'])
@pytest.mark.parametrize("beds", [("A^^1", "A^^2"), ("^^A&1&3232235777&0&0", "^^A&2&7&0&0")])
def test_two_beds_with_no_patient_number_are_two_patients(tmp_path, record, beds):
    messages = [rate(minute, record=record, bed=beds[minute % 2]) for minute in range(3)]

    assert rates(from_hl7(tmp_path, *messages)) == {0: "feed A 1", 1: "feed A 2", 2: "feed A 1"}
    assert rates(from_hl7(tmp_path, *messages, patient="A 2")) == {1: "A 2"}
    assert "2 beds" in from_hl7(tmp_path, *messages, patient="p1").said


def test_a_readmission_is_a_new_stay_and_a_late_result_finds_the_old_one(tmp_path):
    story = [
        adt("A01", 0),
        rate(1),
        adt("A03", 5),
        adt("A01", 50),
        adt("A01", 50),
        rate(51),
        rate(4),
    ]
    story += [adt("A03", 60), adt("A01", 70), rate(71)]

    expected = {1: FIRST, 4: FIRST, 51: f"{FIRST}-2", 71: f"{FIRST}-3"}
    assert rates(from_hl7(tmp_path, *story)) == expected
    assert rates(from_hl7(tmp_path, *story, patient=RECORD))[51] == f"{RECORD}-2"

    (folder := tmp_path / "apart").mkdir()
    for number, message in enumerate(story):
        (folder / f"{number}.hl7").write_bytes(message.encode())
    assert rates(convert(folder)) == expected


def test_a_cancelled_discharge_goes_on_with_the_same_stay(tmp_path):
    story = adt("A01", 0), adt("A03", 5), adt("A13", 6), adt("A01", 7), rate(8)

    assert rates(from_hl7(tmp_path, *story)) == {8: FIRST}


def test_another_visit_number_is_a_new_stay_though_no_discharge_came(tmp_path):
    story = adt("A01", 0, visit="V1"), adt("A01", 2, visit="V1"), rate(3), adt("A01", 9, visit="V2")

    assert rates(from_hl7(tmp_path, *story, rate(10))) == {3: FIRST, 10: f"{FIRST}-2"}


def test_a_merge_makes_two_records_one_patient(tmp_path):
    story = rate(0, record="TEMP-1"), rate(1), adt("A40", 2, "MRG|TEMP-1"), rate(3, record="TEMP-1")

    assert rates(from_hl7(tmp_path, *story)) == dict.fromkeys((0, 1, 3), FIRST)
    assert set(rates(from_hl7(tmp_path, *story, patient="TEMP-1"))) == {0, 1, 3}
    assert "MRG-1" in from_hl7(tmp_path, adt("A40", 2)).said


def test_a_readmission_may_be_stamped_at_the_very_time_of_the_discharge(tmp_path):
    story = adt("A01", 0), adt("A03", 5), adt("A01", 5), rate(5)

    assert rates(from_hl7(tmp_path, *story)) == {5: f"{FIRST}-2"}


def test_after_a_discharge_results_under_another_visit_number_open_a_stay(tmp_path):
    def visiting(minute, visit):
        return rate(minute, bed=f"CICU{'|' * 16}{visit}")

    story = (
        visiting(0, "V1"),
        visiting(1, "V2"),
        adt("A03", 2),
        visiting(3, "V2"),
        visiting(9, "V3"),
    )

    assert rates(from_hl7(tmp_path, *story)) == {0: FIRST, 1: FIRST, 3: FIRST, 9: f"{FIRST}-2"}


@pytest.mark.parametrize("trigger", ["A03", "A04", "A08", "A11", "A13"])
def test_another_visit_neither_moves_nor_discharges_the_stay(tmp_path, trigger):
    admitted = adt("A01", 0, visit="V2")
    found = from_hl7(tmp_path, admitted, adt(trigger, 5, bed="XRAY", visit="V1"))

    assert found.events == from_hl7(tmp_path, admitted).events
    assert "another visit" in found.said


@pytest.mark.parametrize("trigger", ["A02", "A06"])
def test_an_inpatients_move_may_bring_a_new_visit_number(tmp_path, trigger):
    story = adt("A01", 0, visit="V1"), adt(trigger, 5, bed="OR", visit="V2")
    found = from_hl7(tmp_path, *story, adt("A03", 6, visit="V1"), adt("A03", 9, visit="V2"))

    assert (found.values("bed"), found.values("phase")) == (["CICU 2", "OR"], ["icu", "discharged"])
    assert (found.events[-1]["patient"], found.events[-1]["time"]) == (FIRST, at(9))


def test_a_server_forgets_the_records_that_it_has_not_heard_of_for_longest(monkeypatch):
    monkeypatch.setattr(stays_module, "_MAX_RECORDS", 20)
    stays, sizes = stays_module.Stays(len), []
    stays.discharge("long", 1)
    stays.admit("long", 2)
    for number in range(1000, 2000):
        record = f"r{number}"
        stays.name_visit(record, "V1", 3)
        stays.reported(record, 4, "MON", "V1")
        stays.admit(record, 5, "V2")
        assert stays.at("long", 6) == "long-2"
        sizes.append(len(pickle.dumps(stays)))

    assert max(sizes[500:]) <= max(sizes[:100])
    assert (stays.at("long", 0), stays.at("r1999", 6)) == ("long", "r1999-2")
