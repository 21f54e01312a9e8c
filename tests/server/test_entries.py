"""What the server refuses or challenges before an entry is stored."""

import httpx
import pytest

from tests.stories import at, event, infant, phase, vitals


@pytest.fixture
def client(unit):
    unit.send(infant(bed="ICU 1"))
    with httpx.Client(base_url=unit.serving.url, trust_env=False, timeout=60) as client:
        yield client


def post(client, kind, fields, **more):
    body = {"type": kind, "patient": "p1", "by": "nurse", "fields": fields} | more
    response = client.post("api/entries", json=body)
    return response.status_code, response.json()["detail"] if response.is_error else ""


def test_a_limit_is_held_against_the_profiles_and_its_partner(client):
    for limits, status, words in (
        ({"spo2_low": 0}, 422, "SpO2 low 0 is impossible. The profile's is 90."),
        ({"spo2_low": 780}, 422, "SpO2 low 780 is impossible. The profile's is 90."),
        ({"spo2_low": 7.8}, 409, "SpO2 low 7.8 is far from the profile's 90."),
        ({"hr_low": 0}, 409, "Heart rate low 0 is far from the profile's 80."),
        ({"bypass_map_low": 3}, 409, "MAP low on bypass 3 is far from the profile's 35."),
        ({"spo2_low": 85, "spo2_high": 80}, 422, "SpO2 low, 85, must be below the high, 80."),
        ({"spo2_low": 75, "spo2_high": 88}, 204, ""),
        ({"spo2_low": None}, 422, "SpO2 low, 90, must be below the high, 88."),
    ):
        assert post(client, "case", {"limits": limits}) == (status, words)
    assert post(client, "case", {"limits": {"spo2_low": 780}}, confirmed=True)[0] == 422


def test_the_profiles_limit_follows_a_newborn_into_infancy(client, unit):
    unit.send(infant(patient="new", age_days=30, weight_kg=4, height_cm=54))
    limits = []
    for minute in (1, 1441):
        unit.until(minute)
        limits.append(client.get("api/limits", params={"patient": "new"}).json()["map_low"])

    assert limits == [35, 40]


def test_admitting_attaches_to_what_a_feed_sent_and_may_be_sent_twice(client, unit):
    unit.send(event("case", 0, patient="p2", bed="ICU 2"), vitals(0, 5, patient="p2"))
    details = {"bed": "icu2", "weight_kg": 7, "height_cm": 65}
    for fields, status in ((details | {"entry_id": "a"}, 204),) * 2 + ((details, 422),):
        assert post(client, "case", fields, patient="p2", admits=True)[0] == status

    assert all("bsa_m2" in row for row in unit.rows("minutes", "p2"))


def test_an_admission_under_the_wrong_pseudonym_can_be_undone(client, unit):
    assert (
        post(client, "case", {"bed": "ICU 2", "entry_id": "a"}, patient="p2", admits=True)[0] == 204
    )
    assert post(client, "case", {"replaces": "a", "withdrawn": True}, patient="p2")[0] == 204

    assert client.get("api/ward").json()["order"] == ["p1"]


def test_two_people_cannot_amend_one_entry_unseen(client, unit):
    post(client, "phase", {"phase": "transport", "entry_id": "a"})
    post(client, "phase", {"phase": "ecmo", "replaces": "a"}, by="RN")

    refusal = post(client, "phase", {"withdrawn": True, "replaces": "a"})
    assert refusal == (422, "RN has already changed that entry")


def test_a_time_half_a_day_ago_is_challenged(client, unit):
    unit.until(800)

    assert post(client, "mark", {"what": "clamp_on"}, time=at(5))[0] == 409
    assert post(client, "mark", {"what": "clamp_on"}, time=at(700))[0] == 204


@pytest.mark.parametrize(
    ("before", "seconds", "runs"), [("bypass", 23, 1), ("bypass", 90, 2), ("icu", 23, 1)]
)
def test_only_a_quick_return_to_the_pump_takes_back_a_tap(client, unit, before, seconds, runs):
    unit.send(phase(0, before), vitals(0, 11), phase(10.8, "post_bypass"))
    unit.until(10.8 + seconds / 60)
    assert post(client, "phase", {"phase": "bypass"}) == (204, "")
    unit.send(vitals(13, 16))

    assert unit.rows("minutes")[-1]["pump_run"] == runs
    struck = ["replaced_by" in row for row in unit.rows("events")]
    assert any(struck) == ((before, seconds) == ("bypass", 23))


@pytest.mark.parametrize(
    ("bed", "status"),
    [("ICU 07", 409), ("icu-7", 409), ("I.C.U._7", 409), ("ICU 70", 204), ("ICU 0-7", 204)],
)
def test_a_bed_is_known_however_it_is_spelt(client, unit, bed, status):
    unit.send(infant(patient="other", bed="ICU 7"))

    assert post(client, "case", {"bed": bed})[0] == status


def test_admitting_a_pseudonym_that_differs_only_in_case_is_challenged(client):
    details = {"bed": "ICU 9", "age_days": 2191.5, "weight_kg": 7}

    assert post(client, "case", details, patient="P1", admits=True) == (
        409,
        "Devices' data for p1 would not reach P1. Weight 7 kg does not fit an age of 6 years.",
    )
