import gzip
import json
import threading

import pytest
from fastapi.testclient import TestClient

from oxywatch.server.app import create_app
from oxywatch.server.feeds import feeds_api
from oxywatch.settings import Secret, Settings
from tests.stories import GAS, at, event, infant, kit
from tests.streams.listeners.messages import KEY, PATIENT, RECORD, bundle, fhir_gas, observation
from tests.streams.listeners.receivers import unwritable

SPECIMEN = {"specimen": {"reference": "Specimen/77"}}


def client_of(unit):
    app = create_app(unit.host, kit(), threading.Event())
    app.include_router(feeds_api(unit.host, Settings(pseudonym_key=Secret(KEY))))
    return TestClient(app, base_url="http://127.0.0.1/api")


@pytest.fixture
def client(unit):
    return client_of(unit)


def gases(unit, *columns):
    return [tuple(gas.get(name) for name in columns) for gas in unit.rows("gases", PATIENT)]


def test_events_are_stored_and_a_bad_value_is_named(unit, client):
    answer = client.post("events", json=[event("gas", 5, **GAS), event("vitals", 9, hr_bpm=900)])

    reasons = ["hr_bpm 900 is outside 0 to 400 /min"]
    assert answer.json() == {"stored": True, "rejected": 1, "reasons": reasons}
    assert unit.rows("gases")[0]["ph"] == 7.38
    assert [row["reason"] for row in unit.rows("rejected")] == reasons


@pytest.mark.parametrize("body", ["", "{", "[" * 50_000, json.dumps(event("vitals", -2000, rq=1))])
def test_a_request_with_nothing_usable_is_refused(client, body):
    assert client.post("events", content=body).status_code == 422


def test_nothing_is_confirmed_while_storage_fails(unit, client):
    with unwritable(unit.host):
        assert client.post("events", json=event("gas", 5, **GAS)).status_code == 503
        assert client.post("fhir", json=bundle(*fhir_gas())).status_code == 503
    unit.until(11)
    assert client.post("fhir", json=bundle(*fhir_gas())).status_code == 200
    assert gases(unit, "ph") == [(7.38,)]


@pytest.mark.parametrize("path", ["events", "fhir"])
def test_size_is_limited_before_and_after_unpacking(client, path):
    def status(body, encoding="gzip"):
        return client.post(path, content=body, headers={"content-encoding": encoding}).status_code

    sound = event("gas", 5, **GAS) if path == "events" else bundle(*fhir_gas())
    packed = gzip.compress(json.dumps(sound).encode())
    assert status(packed) == 200
    assert status(gzip.compress(b" " * (20 << 20))) == 413
    assert status(b" " * (2 << 20), "identity") == 413
    assert (status(packed[:-9]), status(packed * 2), status(b"{}")) == (400, 400, 400)
    assert status(packed, "br") == 415


def test_a_flood_of_tiny_items_is_refused_whole(client):
    assert client.post("events", json=[0] * 200_000).status_code == 413
    answer = client.post("fhir", json={"resourceType": "Bundle", "entry": [{}] * 10_001})
    assert (answer.status_code, "limit" in answer.text) == (400, True)


def test_another_site_cannot_post_through_a_browser(client):
    foreign = {"origin": "https://elsewhere.invalid"}
    assert client.post("fhir", json=bundle(*fhir_gas()), headers=foreign).status_code == 403


def test_a_bundle_becomes_one_scored_gas_in_oxywatch_units(unit, client):
    unit.send(infant(patient=PATIENT))
    for _ in range(2):
        client.post("fhir", json=bundle(*fhir_gas(), observation("3150-0", 50, "%")))
    unit.until(11)

    assert gases(unit, "site", "ph", "hb_g_dl") == [("arterial", 7.38, 12.1)]
    [vq] = unit.rows("vq", PATIENT)
    assert (vq["status"], vq["po2_mmhg"]) == ("scored", pytest.approx(84.76, abs=0.01)), vq[
        "reason"
    ]


def test_analytes_sent_apart_form_one_gas_across_a_restart(unit, client):
    *before, last = fhir_gas(**SPECIMEN)
    for analyte in before:
        assert client.post("fhir/Observation", json=analyte).status_code == 200
    unit.until(11)
    client_of(unit).post("fhir/Observation", json=last)

    assert gases(unit, "site", "ph", "pco2_mmhg", "hb_g_dl") == [("arterial", 7.38, 42, 12.1)]


def test_one_analyte_is_corrected_for_good_and_a_gas_is_withdrawn(unit, client):
    client.post("fhir", json=bundle(*fhir_gas(**SPECIMEN)))
    client.post("fhir", json=observation("2703-7", 61, "mm[Hg]", status="corrected", **SPECIMEN))
    client.post("fhir", json=bundle(*fhir_gas(**SPECIMEN)))
    assert gases(unit, "ph", "po2_mmhg") == [(7.38, 61)]

    client.post("fhir", json=bundle(*fhir_gas(status="entered-in-error", **SPECIMEN)))
    assert gases(unit, "status") == [("withdrawn",)]


def test_arterial_and_venous_gases_of_one_instant_stay_apart(unit, client):
    venous = observation("2705-2", 38, "mm[Hg]", bodySite={"text": "Superior vena cava"})
    client.post("fhir", json=bundle(*fhir_gas()[:3], venous))

    assert sorted(gases(unit, "site", "pco2_mmhg")) == [("arterial", 42), ("svc", None)]


def test_an_included_patient_and_specimen_are_used_and_no_name_is_kept(unit, client, tmp_path):
    record = {"type": {"coding": [{"code": "MR"}]}, "value": RECORD}
    patient = {"identifier": [{"value": "national"}, record], "name": [{"family": "Testchild"}]}
    specimen = {"type": {"text": "Mixed venous"}, "collection": {"collectedDateTime": at(2)}}
    links = {"subject": {"reference": "urn:uuid:0"}, "specimen": {"reference": "urn:uuid:1"}}
    resources = [{"resourceType": "Patient", **patient}, {"resourceType": "Specimen", **specimen}]
    client.post("fhir", json=bundle(*resources, observation("20564-1", 68, "%", **links)))

    assert gases(unit, "site", "time", "so2_pct") == [("mixed_venous", at(2), 68)]
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("oxywatch.sqlite*"))
    assert [word in kept for word in (PATIENT.encode(), RECORD.encode(), b"Testchild")] == [1, 0, 0]


def test_vital_signs_reach_a_patient_admitted_on_the_page(unit, client):
    own = {"subject": {"identifier": {"system": "urn:oxywatch:patient", "value": "p1"}}}
    pressures = [observation("8478-0", 52, "mm[Hg]"), observation("76536-2", 70, "mm[Hg]")]
    parts = [{name: p[name] for name in ("code", "valueQuantity")} for p in pressures]
    signs = [
        observation("2708-6 59408-5", 81, "%", **own),
        observation("8310-5", 98.6, "[degF]", **own),
        observation("85354-9", None, component=parts, **own),
    ]
    client.post("fhir", json=bundle(*signs))
    unit.until(11)

    [minute] = unit.rows("minutes")
    assert (minute["spo2_pct"], minute["temp_c"], minute["map_mmhg"]) == (81, 37, 52)
    assert unit.rows("gases") == []


@pytest.mark.parametrize(
    ("elements", "status", "reason"),
    [
        ({"valueQuantity": {"value": 80}}, "422", "no unit"),
        ({"valueQuantity": {"value": 80, "code": "kPa", "comparator": ">"}}, "422", "beyond"),
        ({"valueQuantity": {"value": "high"}}, "422", "not FHIR R4"),
        ({"effectiveDateTime": "2027-01-04"}, "422", "offset"),
        ({"effectiveDateTime": at(-2000)}, "422", "hours before"),
        ({"subject": {"reference": "Device/1"}}, "422", "no patient"),
        ({"focus": [{"reference": "Device/1"}]}, "422", "focus"),
        ({"status": "done"}, "422", "status"),
        ({"meta": {"security": [{"code": "HTEST"}]}}, "200", "test data"),
        ({"specimen": {"display": "QC level 2"}}, "200", "quality-control"),
        ({"dataAbsentReason": {"text": "clotted"}}, "200", "no result"),
    ],
)
def test_a_doubtful_entry_costs_only_itself(unit, client, elements, status, reason):
    entries = observation("2703-7", 80, "mm[Hg]", **elements), observation("2744-1", 7.38)
    doubtful, sound = client.post("fhir", json=bundle(*entries, kind="batch")).json()["entry"]

    assert (doubtful["response"]["status"], sound["response"]["status"]) == (status, "200")
    assert reason in doubtful["response"]["outcome"]["issue"][0]["diagnostics"]
    assert gases(unit, "ph", "po2_mmhg") == [(7.38, None)]


def test_an_arterial_code_from_a_vein_is_no_arterial_gas(unit, client):
    entry = observation("2703-7", 80, "mm[Hg]", bodySite={"text": "femoral vein"})
    [answer] = client.post("fhir", json=bundle(entry, kind="batch")).json()["entry"]

    assert "both arterial and venous" in answer["response"]["outcome"]["issue"][0]["diagnostics"]
    assert gases(unit, "site", "po2_mmhg") == [("other", 80)]


def test_a_saturation_among_vital_signs_is_spo2_and_an_unknown_code_is_named(unit, client):
    category = [{"coding": [{"code": "vital-signs"}]}]
    signs = [observation(code, 64, "%", category=category) for code in ("2708-6", "9279-1")]
    answer = client.post("fhir", json=bundle(*signs))
    unit.until(11)

    assert [minute["spo2_pct"] for minute in unit.rows("minutes", PATIENT)] == [64]
    assert "entry 1: it holds no value that oxywatch uses; LN|9279-1 was skipped" in answer.text


def test_the_routes_describe_themselves(client):
    assert client.get("fhir/metadata").json()["fhirVersion"] == "4.0.1"
    paths = client.get("http://127.0.0.1/openapi.json").json()["paths"]
    assert {"/api/events", "/api/fhir"} <= paths.keys()
