"""Stays, probes and skipped codes, as a server keeps them from one message to the next."""

import json
import threading
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from oxywatch.formats.pseudonyms import Pseudonyms
from oxywatch.monitor.times import parse_ms
from oxywatch.server.app import create_app
from oxywatch.settings import Settings, load_settings
from oxywatch.streams import skipped_codes
from oxywatch.streams.doctor.feeds import check_feeds
from oxywatch.streams.host import Health, HostUnavailableError
from oxywatch.streams.influx.writer import InfluxWriter
from oxywatch.streams.kafka.host import KafkaHost
from oxywatch.streams.listeners import earlier_stays
from oxywatch.streams.listeners.fhir_receiver import FhirReceiver
from oxywatch.streams.listeners.hl7_receiver import Hl7Receiver
from oxywatch.streams.listeners.live_feed import LiveFeed
from oxywatch.streams.listeners.mllp import MllpListener
from tests.formats.coded.senders import RECORD, adt, observed, obx, oru, pseudonym
from tests.stories import at, event, kit, scored
from tests.streams.listeners.messages import KEY
from tests.streams.listeners.receivers import unwritable
from tests.streams.listeners.test_mllp import send

FIRST = pseudonym(RECORD)


class Receivers:
    """A new one is a server that has been started again."""

    def __init__(self, unit, map_path=None):
        feed, self.unit = LiveFeed(unit.host, map_path), unit
        self.hl7 = Hl7Receiver(unit.host, Pseudonyms(KEY), None, feed)
        self.fhir = FhirReceiver(unit.host, Pseudonyms(KEY), feed)

    def send(self, minute, message):
        self.unit.until(minute)
        if isinstance(message, dict):
            self.fhir.receive(json.dumps(message).encode())
        else:
            assert b"MSA|AA" in self.hl7.receive(message.encode())


def spo2(minute, value, **header):
    return oru(minute, obx("150456^^MDC", value, "%"), **header)


def column(unit, patient, name):
    return [row[name] for row in unit.rows("minutes", patient) if name in row]


@pytest.mark.parametrize("discharged_on_the_page", [False, True])
def test_a_readmitted_child_inherits_nothing_even_after_a_restart(unit, discharged_on_the_page):
    server = Receivers(unit)
    server.send(10, adt("A01", 10))
    unit.send(event("case", 11, patient=FIRST, circulation="mixing", limits={"spo2_low": 65}))
    if discharged_on_the_page:
        unit.send(event("phase", 12, patient=FIRST, phase="discharged"))
    else:
        server.send(12, adt("A03", 12))
    Receivers(unit).send(20, adt("A01", 20))
    server = Receivers(unit)
    for minute in range(21, 26):
        server.send(minute, spo2(minute, 78))
    server.send(26, observed("LN:2744-1", 7.3, minute=26))

    assert not {"circulation", "limits"} & unit.rows("cases", f"{FIRST}-2")[-1].keys()
    assert [alert["rule"] for alert in unit.rows("alerts", f"{FIRST}-2")] == ["spo2_low"]
    assert (len(unit.rows("gases", f"{FIRST}-2")), unit.rows("minutes", FIRST)) == (1, [])


def test_a_readmission_that_could_not_be_stored_is_whole_when_it_is_sent_again(unit):
    server = Receivers(unit)
    server.send(10, adt("A03", 10))
    unit.until(12)
    with unwritable(unit.host), pytest.raises(HostUnavailableError):
        server.hl7.receive(adt("A01", 12).encode())
    server.send(13, adt("A01", 12))
    Receivers(unit).send(14, spo2(14, 91))
    unit.until(16)

    assert column(unit, f"{FIRST}-2", "spo2_pct") == [91]


@pytest.mark.parametrize("both_in_use", [False, True])
def test_after_a_merge_both_numbers_reach_the_bed_that_was_set_up(unit, both_in_use):
    server, bed = Receivers(unit), pseudonym("TEMP-1")
    server.send(10, adt("A01", 10, record="TEMP-1"))
    if both_in_use:
        server.send(10, oru(10, obx("pH^M", 7.3)))
    server.send(11, adt("A40", 11, "MRG|TEMP-1"))
    server.send(12, spo2(12, 91))
    server = Receivers(unit)
    server.send(13, spo2(13, 92))
    server.send(14, spo2(14, 93, record="TEMP-1"))
    unit.until(16)

    assert column(unit, bed, "spo2_pct") == [91, 92, 93]
    assert [row["what"] for row in unit.rows("events", FIRST)] == ["discharged"] * both_in_use


def test_a_toe_probe_does_not_take_over_after_a_restart(unit):
    core, toe = obx("150344^^MDC", 37, "Cel", "1"), obx("150344^^MDC", 28, "Cel", "2")
    Receivers(unit).send(10, oru(10, core, toe))
    Receivers(unit).send(30, oru(30, toe))
    unit.until(32)

    assert column(unit, FIRST, "temp_c") == [37]


def test_a_cuff_by_fhir_is_not_averaged_with_a_line_by_hl7(unit):
    server = Receivers(unit)
    server.send(10, oru(10, obx("150039^^MDC", 36, "mmHg")))
    server.send(10.5, observed("LN:76536-2", 64, "mm[Hg]", 10.5))
    unit.until(12)

    assert column(unit, FIRST, "map_mmhg") == [36]


def test_skipped_codes_reach_the_api_the_metrics_and_doctor_but_no_log(unit, tmp_path, caplog):
    server = Receivers(unit)
    for minute, value in ((10, 6.25), (11, 6.75)):
        server.send(minute, oru(minute, obx("Z7^Line 7^99ZED", value), obx("ID^^99ZED", 4471003)))
    server.send(11, observed("LN:9279-1", 41, minute=11))
    client = TestClient(create_app(unit.host, kit(), threading.Event()), "http://127.0.0.1")
    listed = [
        (c["source"], c["code"], c["count"], c["example"])
        for c in client.get("/api/skipped").json()
    ]
    metrics = client.get("/metrics").text
    notes = [check.message for check in check_feeds(Settings(data_dir=tmp_path))]

    assert listed == [
        ("MON", "99ZED|ID", 2, ""),
        ("MON", "99ZED|Z7", 2, "6.75"),
        ("fhir", "LN|9279-1", 1, "41"),
    ]
    assert (
        'oxywatch_skipped_values_total{code="99ZED|Z7",source="MON",why="not known"} 2' in metrics
    )
    assert "MON: 99ZED|Z7 Line 7: not known (2, such as 6.75)" in notes
    assert "6.75" not in caplog.text + "".join(m for m in metrics.splitlines() if "skipped" in m)


def test_the_list_is_bounded_and_still_counts_everything(unit, monkeypatch):
    monkeypatch.setattr(skipped_codes, "MAX_SOURCES", 2)
    monkeypatch.setattr(skipped_codes, "MAX_CODES", 3)
    server = Receivers(unit)
    for sender in "ABCDE":
        server.send(10, oru(10, *(obx(f"Z{n}^^99ZED", 1) for n in range(10)), sender=sender))
    listed = unit.host.troubles.skipped.listed()

    assert (len(listed), sum(each.count for each in listed)) == ((2 + 1) * (3 + 1), 50)


def test_with_a_map_alone_private_codes_lead_over_mllp_to_a_nirs_alert_and_a_glenn_score(
    unit, tmp_path
):
    (tmp_path / "zed.toml").write_text(
        'version = 1\n[codes]\n"99ZED|BRN" = "nirs_cerebral_pct"\n"99ZED|PX@3" = "glenn_mmhg"'
    )
    size = {"age_days": 150, "weight_kg": 6, "height_cm": 62, "circulation": "glenn"}
    rows = [
        obx("BRN^^99ZED", 31, "%"),
        obx("PX^^99ZED", 6, "mmHg", "2"),
        obx("PX^^99ZED", 17, "mmHg", "3"),
        obx("150456^^MDC", 72, "%"),
        obx("147842^^MDC", 140, "/min"),
        obx("150039^^MDC", 55, "mmHg"),
    ]
    gas = oru(18, obx("sO2^M", 44, "%"), obx("tHb^M", 14, "g/dL"), specimen="SVC", sender="ABL")
    receiver = Receivers(unit, tmp_path / "zed.toml").hl7
    unit.send(event("case", 10, patient=FIRST, **size))
    with closing(MllpListener(Settings(mllp_port=0), receiver.receive)) as listener:
        for minute in range(10, 19):
            unit.until(minute)
            assert send(listener.port, oru(minute, *rows, sender="ZED"))[0] == "AA"
        assert send(listener.port, gas)[0] == "AA"
    unit.until(20)

    assert "nirs_low" in [alert["rule"] for alert in unit.rows("alerts", FIRST)]
    [glenn] = unit.rows("glenn", FIRST)
    assert (glenn["status"], glenn["glenn_mmhg"]) == ("scored", 17), glenn


def test_a_merge_of_patients_who_are_not_in_care_opens_no_bed(unit):
    Receivers(unit).send(10, adt("A40", 10, "MRG|TEMP-1"))

    assert unit.host.rows.patients("live") == {}


def test_many_channels_of_one_code_crowd_out_no_other_and_reach_no_metric(unit):
    server = Receivers(unit)
    server.send(10, oru(10, *(obx("Z1^^99ZED", 1, channel=f"Bed {n}") for n in range(400))))
    server.send(10, oru(10, obx("Z2^^99ZED", 1)))
    client = TestClient(create_app(unit.host, kit(), threading.Event()), "http://127.0.0.1")

    assert "99ZED|Z2" in [each.code for each in unit.host.troubles.skipped.listed()]
    assert 'code="99ZED|Z1",source="MON",why="not known"} 400' in client.get("/metrics").text


def test_a_stays_visit_is_known_after_a_restart(unit):
    Receivers(unit).send(10, adt("A01", 10, visit="V2"))
    Receivers(unit).send(11, adt("A02", 11, visit="V3"))
    Receivers(unit).send(12, adt("A03", 12, visit="V2"))
    phases = [row["what"] for row in unit.rows("events", FIRST) if row["kind"] == "phase"]
    Receivers(unit).send(13, adt("A01", 13, visit="V4"))

    assert phases == ["icu"]
    assert f"{FIRST}-2" in unit.host.rows.patients("live")


def test_a_child_who_returns_after_weeks_gets_a_new_stay_each_time(unit):
    for start in (10, 10 * 1_440, 20 * 1_440):
        assert unit.host.rows.patients("live") == {}
        Receivers(unit).send(start, adt("A01", start))
        Receivers(unit).send(start + 1, spo2(start + 1, 95))
        Receivers(unit).send(start + 3, adt("A03", start + 3))
        for minute in range(start + 4, start + 9 * 1_440, 700):
            unit.until(minute)

    assert [column(unit, FIRST + n, "spo2_pct") for n in ("", "-2", "-3")] == [[95]] * 3


def test_over_kafka_a_stay_that_only_influxdb_holds_is_not_reopened(kafka, influx, monkeypatch):
    ended = [event("phase", 0, patient=FIRST + n, phase="discharged") for n in ("", "-2")]
    again = f"Readmitted: a new stay of the record {FIRST}"
    ended.append(event("mark", -1, patient=f"{FIRST}-2", what="note", text=again, by="feed"))
    with closing(InfluxWriter(influx.settings)) as writer:
        writer.write(scored(ended).rows("events"))
    host, answering = KafkaHost(load_settings(kafka.environ | influx.environ)), threading.Event()
    monkeypatch.setattr(host, "health", lambda: Health("live"))
    monkeypatch.setattr(earlier_stays, "_PATIENCE_S", 60)

    host.start()
    with closing(host), LiveFeed(host).reading() as feed:
        [note] = feed.stays.admit(FIRST, parse_ms(at(100 * 1_440)))
        assert note["patient"] == f"{FIRST}-3"

        monkeypatch.setattr(earlier_stays, "_PATIENCE_S", 0.01)
        monkeypatch.setattr(host.past, "read", lambda *_: answering.wait(600) and [])
        assert [feed.stays.at(record, 0) for record in "ab"] == ["a", "b"]
        answering.set()
