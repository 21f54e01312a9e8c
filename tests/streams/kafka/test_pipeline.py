"""Recordings and devices, through Apache Kafka and Faust, into InfluxDB."""

import json
from contextlib import closing
from datetime import UTC, date, datetime

import pytest
from kafka import KafkaProducer
from scipy.stats import spearmanr

from oxywatch.formats.files.options import ReadOptions
from oxywatch.replay.event_files import write_events
from oxywatch.replay.player import restaged
from oxywatch.replay.recording import from_events, load
from oxywatch.replay.scoring import score
from oxywatch.replay.simulation.scenarios import simulate
from oxywatch.replay.to_kafka import send
from oxywatch.streams.kafka.topics import open_topics
from tests.oracle import OF_ARRIVAL, ORDER_FREE, assert_stored, stored
from tests.places import SHARED
from tests.slips import SLIPS
from tests.stories import infant, kit, pump, vitals
from tests.waiting import eventually

STAYS = sorted((SHARED / "data/physionet2012").glob("[0-9]*.txt"))
needs_stays = pytest.mark.skipif(
    not STAYS, reason="the PhysioNet 2012 stays are not beside the repo"
)


@pytest.fixture
def ward(tmp_path):
    write_events(simulate("ward", seed=1).events, tmp_path / "ward.jsonl")
    return tmp_path / "ward.jsonl"


def recording(inputs, run):
    return restaged(load(inputs, ReadOptions(date=date(2027, 1, 3))), run)


def replay(inputs, run, *options):
    return "replay", *inputs, "--run", run, "--keep-times", "--date", "2027-01-03", *options


def measurements():
    """Read from the stays without the product's reader: (patient, time), name and value."""
    midnight_ms = datetime(2027, 1, 3, tzinfo=UTC).timestamp() * 1000
    for stay in STAYS:
        for line in stay.read_text().splitlines()[1:]:
            clock, name, value = line.split(",")
            minutes = int(clock[:2]) * 60 + int(clock[3:])
            yield (stay.stem, midnight_ms + minutes * 60_000), name, float(value)


def draws(*names):
    return {key for key, name, _ in measurements() if name in names}


@needs_stays
def test_real_stays_and_a_ward_are_stored_as_score_gives_them(deployment, influx, ward):
    slipped = ward.with_name("slipped.jsonl")
    story = [infant(), *pump(1, 22, ci_l_min_m2=1.1), *vitals(1, 40), *SLIPS]
    write_events([each | {"patient": "slipped"} for each in story], slipped)
    inputs = [*STAYS, ward, slipped]
    worker, store = deployment.start("worker"), deployment.start("store")
    deployment.run_as_process(*replay(inputs, "all", "--speed", "max"))
    expected = score(recording(inputs, "all"), kit())
    eventually(lambda: assert_stored(influx, expected, "all"))

    real = {stay.stem for stay in STAYS}
    gases = [row for row in stored(influx, "gases", "all") if row["patient"] in real]
    vq = [row for row in stored(influx, "vq", "all") if row["patient"] in real]
    assert len(real) == 10
    assert {(row["patient"], row["time"]) for row in vq} >= draws("PaO2", "PaCO2")
    assert len(draws("PaO2")) > 200
    scored = [row for row in vq if row["status"] == "scored"]
    assert len(scored) > len(vq) / 2
    ratios = [row["po2_mmhg"] / row["fio2"] for row in scored]
    assert spearmanr(ratios, [row["shunt_pct"] for row in scored]).statistic < -0.7

    [refused] = [row for row in stored(influx, "rejected", "all") if "ph 734 " in row["reason"]]
    [key] = [key for key, name, value in measurements() if (name, value) == ("pH", 734)]
    [po2] = [value for when, name, value in measurements() if (when, name) == (key, "PaO2")]
    [gas] = [row for row in gases if (row["patient"], row["time"]) == key]
    assert refused["patient"] == gas["patient"]
    assert gas["po2_mmhg"] == po2
    assert "ph" not in gas

    for process in (worker, store):
        deployment.stop(process)
        assert not any(patient in process.log.read_text() for patient in real)


def test_devices_are_scored_as_their_recording_is_and_bad_messages_cost_only_themselves(
    deployment, kafka, influx, ward
):
    deployment.start("worker")
    deployment.start("store")
    topics = open_topics(deployment.settings)
    now = datetime.now(UTC)
    live = {"patient": "bed 1", "time": now.isoformat()}
    gas = live | {"type": "gas", "site": "arterial", "ph": 7.4, "po2_mmhg": 80, "pco2_mmhg": 40}
    note = live | {"type": "mark", "what": "note", "text": "\ud800"}
    bad = [b"{", b"\xff\xfe", b"[" * 100_000, json.dumps(note).encode()]
    options = {"bootstrap_servers": kafka.address, "compression_type": "gzip"}
    with closing(KafkaProducer(**options)) as producer:
        for message in [*bad, json.dumps([gas]).encode()]:
            producer.send(topics["gas"].name, message, partition=0)
        producer.send(topics["gas"].name, None, key=b"a tombstone", partition=0)
        producer.send(topics["replay"].name, b"not frames", partition=0)
        producer.flush()

    deployment.run_as_process(*replay([ward], "single", "--speed", "max", "--as-devices"))
    expected = score(recording([ward], "single"), kit())
    assert all(expected.rows(table) for table in ("minutes", "glenn", "vq"))
    eventually(lambda: assert_stored(influx, expected, "single", ORDER_FREE, OF_ARRIVAL))

    [live_gas] = stored(influx, "vq", "live")
    assert (live_gas["patient"], live_gas["po2_mmhg"]) == ("bed 1", 80)
    rejected = influx.query("SELECT * FROM rejected WHERE run != 'single'")
    assert sorted((row["source"], row["line"]) for row in rejected) == [
        *((f"{topics['gas'].name}/0", offset) for offset in range(len(bad))),
        (f"{topics['replay'].name}/0", 0),
    ]


@pytest.mark.parametrize("as_devices", [False, True], ids=["frames", "devices"])
def test_a_worker_and_a_store_killed_part_way_change_no_row(deployment, influx, ward, as_devices):
    deployment.environ["OXYWATCH_CHECKPOINT_S"] = "2"
    whole = recording([ward] if as_devices else [*STAYS, ward], "killed")
    expected = score(whole, kit())
    killed = [deployment.start("worker"), deployment.start("store")]
    deployment.wait_for_log(killed[0], "Scoring journal partitions")

    def has_stored_some():
        assert stored(influx, "minutes", "killed")

    def kill_half_way(_, fraction_done):
        if fraction_done > 0.6 and killed:
            eventually(has_stored_some)
            while killed:
                killed.pop().kill()
            assert len(stored(influx, "minutes", "killed")) < len(expected.rows("minutes"))
            deployment.start("worker")
            deployment.start("store")

    minutes = [row["time"] for row in expected.rows("minutes")]
    span = datetime.fromisoformat(max(minutes)) - datetime.fromisoformat(min(minutes))
    speed = span.total_seconds() / 6
    send(whole, deployment.settings, speed, as_devices=as_devices, report=kill_half_way)

    assert not killed
    if as_devices:
        tables = ("minutes", "glenn", "vq")
        eventually(lambda: assert_stored(influx, expected, "killed", tables, OF_ARRIVAL))
    else:
        eventually(lambda: assert_stored(influx, expected, "killed"))


def test_beds_follow_workers_that_join_and_leave(deployment, influx):
    whole = restaged(from_events(simulate("ward", seed=2).events), "shared")
    expected = score(whole, kit())
    first = deployment.start("worker")
    deployment.start("store")

    def join():
        deployment.wait_for_log(first, "partitions [0, 1]")
        second = deployment.start("worker")
        deployment.wait_for_log(second, "Scoring journal partitions")

    steps = [(0.2, join), (0.7, lambda: deployment.stop(first))]

    def change_workers(_, fraction_done):
        if steps and fraction_done >= steps[0][0]:
            steps.pop(0)[1]()

    send(whole, deployment.settings, 1500, report=change_workers)
    assert not steps
    eventually(lambda: assert_stored(influx, expected, "shared"))
