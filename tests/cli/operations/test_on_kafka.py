"""`export` and `forget` over Apache Kafka and InfluxDB."""

import json
from contextlib import closing, contextmanager

import pytest

from oxywatch.errors import InputError
from oxywatch.monitor.times import rfc3339
from oxywatch.streams.host import wall_ms
from oxywatch.streams.influx.writer import InfluxWriter
from oxywatch.streams.kafka.host import KafkaHost
from tests.cli.operations.hosts import held, rows_of, stay
from tests.oracle import RESULTS, assert_stored, stored
from tests.stories import GAS
from tests.waiting import eventually

GONE, KEPT = 'o\'neil, "7"', "kept"


@contextmanager
def serving(settings):
    with closing(KafkaHost(settings)) as host:
        host.start()

        def live():
            assert host.health().state == "live"

        eventually(live)
        yield host


def assert_agree(commands, influx, host, run, patients):
    """The export, InfluxDB and the server hold the same rows, of these patients."""

    def agree():
        scored = commands.score_export("--run", run)
        assert {row["patient"] for row in scored.rows("minutes")} == patients
        assert_stored(influx, scored, run, RESULTS)
        assert held(host, run) == rows_of(scored)

    def exported():
        try:
            agree()
        except InputError as error:  # the journal may not have it yet
            raise AssertionError(error) from None

    eventually(exported)


def send_live(host, patient):
    def ago(minutes):
        return {"patient": patient, "time": rfc3339(wall_ms() - 60_000 * minutes)}

    events = [{"type": "vitals", "spo2_pct": 90 + n, **ago(n)} for n in range(2, 9)]
    host.submit(json.dumps([*events, {"type": "gas", "fio2": 0.4, **GAS, **ago(3)}]).encode(), "t")


def test_exports_score_to_the_stored_rows_before_and_after_forgetting(deployment, influx):
    deployment.start("worker")
    deployment.start("store")
    with serving(deployment.settings) as host:
        deployment.replay([*stay(GONE), *stay(KEPT)], "r1")
        for patient in (GONE, KEPT):
            send_live(host, patient)
        for run in ("r1", "live"):
            assert_agree(deployment, influx, host, run, {GONE, KEPT})

        said = deployment.run("forget", "--patient", GONE, "--yes").stdout
        assert "retention: up to 15 days" in said
        for run in ("r1", "live"):
            assert_agree(deployment, influx, host, run, {KEPT})
        assert host.readings.of("live", GONE) == {}

        deployment.run("forget", "--run", "r1", "--yes")
        assert stored(influx, "minutes", "r1") == []
        deployment.replay(stay(GONE), "r1")
        assert_agree(deployment, influx, host, "r1", {GONE})

    with serving(deployment.settings) as restarted:
        assert_agree(deployment, influx, restarted, "r1", {GONE})
        assert_agree(deployment, influx, restarted, "live", {KEPT})


def test_rows_that_waited_for_the_store_are_not_written_after_forgetting(deployment, influx):
    deployment.start("worker")
    with serving(deployment.settings) as host:
        deployment.replay([*stay(GONE), *stay(KEPT)], "r1")

        def published():
            assert len(host.rows.read("r1", GONE, "minutes")) == 29

        eventually(published)
        with pytest.raises(InputError, match="holds anything"):
            deployment.run("forget", "--run", "r2", "--yes")
        deployment.run("forget", "--run", "r1", "--patient", GONE, "--yes")
        deployment.start("store")
        assert_agree(deployment, influx, host, "r1", {KEPT})


def test_forget_succeeds_on_influxdb_2_and_says_that_3_cannot_delete(deployment, influx, faulty):
    faulty.answers_as = "2.7"
    minute = {"table": "minutes", "run": "r1", "time": "2027-01-04T08:00:00Z", "revision": 1}
    with closing(InfluxWriter(influx.settings)) as writer:
        writer.write(minute | {"patient": patient} for patient in (GONE, KEPT))

    forget = ("forget", "--patient", GONE, "--yes")
    deployment.run(*forget, OXYWATCH_INFLUX_URL=faulty.url)
    assert [row["patient"] for row in stored(influx, "minutes", "r1")] == [KEPT]
    with pytest.raises(InputError, match="holds anything"):
        deployment.run(*forget, OXYWATCH_INFLUX_URL=faulty.url)
    assert not any(GONE in text for text in faulty.asked)

    faulty.answers_as = "3.10"
    with pytest.raises(InputError, match="InfluxDB keeps its points"):
        deployment.run("forget", "--patient", KEPT, "--yes", OXYWATCH_INFLUX_URL=faulty.url)
