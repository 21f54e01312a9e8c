"""Real workers and stores, after Kafka has forgotten their offsets or a topic has been remade."""

import json
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, KafkaProducer

from oxywatch.monitor.times import rfc3339
from oxywatch.streams.host import wall_ms
from oxywatch.streams.kafka.history import read_journal
from oxywatch.streams.kafka.host import KafkaHost
from oxywatch.streams.kafka.topics import open_topics
from tests.streams.kafka.retention import expire
from tests.waiting import until


class Unit:
    def __init__(self, deployment, influx):
        deployment.environ |= {
            "OXYWATCH_PARTITIONS": "1",
            "OXYWATCH_DATA_DIR": str(deployment.folder),
        }
        self.commands, self.settings, self.influx = deployment, deployment.settings, influx
        self.topics = open_topics(self.settings)

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.settings.kafka))

    def admit(self, *patients):
        with closing(KafkaProducer(bootstrap_servers=self.settings.kafka)) as producer:
            for patient in patients:
                case = {"type": "case", "patient": patient, "time": rfc3339(wall_ms()), "bed": "1"}
                producer.send(self.topics["case"].name, json.dumps(case).encode()).get(30)

    def journalled(self):
        entries = []
        read_journal(self.settings, self.topics["journal"], 0, entries.append)
        return sorted(f.patient for entry in entries for f in entry.frames for _ in f.events)

    def stored(self):
        return {row["patient"] for row in self.influx.query("SELECT * FROM cases")}

    def lose_offsets(self):
        with self.admin() as admin:
            groups = [self.settings.group, f"{self.settings.group}-store"]
            admin.delete_groups(groups)
            assert not any(admin.list_group_offsets(groups).values())

    def recreate(self, *roles):
        with self.admin() as admin:
            admin.delete_topics([self.topics[role].name for role in roles])
        old = {self.topics[role] for role in roles}
        until(lambda: old.isdisjoint(open_topics(self.settings).values()))


@pytest.fixture
def unit(deployment, influx):
    return Unit(deployment, influx)


@pytest.mark.parametrize("journal_expired", [False, True])
def test_without_offsets_input_is_journalled_once_and_the_forgotten_stay_so(unit, journal_expired):
    commands = unit.commands
    running = [commands.start("worker"), commands.start("store")]
    unit.admit("gone", "kept")
    until(lambda: unit.stored() == {"gone", "kept"})
    unit.admit("latest")
    until(lambda: "latest" in unit.stored())
    for process in running:
        commands.stop(process)
    unit.admit("gone", "unread")
    commands.run("forget", "--patient", "gone", "--yes")
    if journal_expired:
        expire(unit.settings, "journal")
    unit.lose_offsets()
    unit.admit("new")

    worker, _ = commands.start("worker"), commands.start("store")
    until(lambda: "new" in unit.stored())
    commands.stop(worker)
    if journal_expired:
        # The last second's input may have missed the checkpoint, so it may be journalled again.
        assert [name for name in unit.journalled() if name != "latest"] == ["new", "unread"]
    else:
        assert unit.journalled() == ["gone", "kept", "latest", "new", "unread"]
    everyone = {"kept", "latest", "new", "unread"}
    assert unit.stored() == everyone
    with closing(KafkaHost(unit.settings)) as host:
        host.start()
        until(lambda: host._read_ms)
        assert host.rows.patients("live").keys() == everyone


def test_after_topics_are_recreated_the_services_exit_and_go_on_with_their_patients(unit):
    commands = unit.commands
    running = [commands.start("worker"), commands.start("store")]
    with closing(KafkaHost(unit.settings)) as host:
        host.start()
        unit.admit("old")
        until(lambda: unit.stored() == {"old"} and host.health().state == "live")
        unit.recreate("case", "journal", "results")
        for process in running:
            assert process.wait(30) == 1
            assert "deleted" in process.log.read_text()

        # More than the old topic held, so that its offsets would be accepted for the new one.
        unit.admit("new-1", "new-2")
        commands.start("worker"), commands.start("store")
        everyone = {"old", "new-1", "new-2"}
        until(lambda: unit.stored() == everyone == host.rows.patients("live").keys(), 45)
        until(lambda: host.health().state == "live", 30)
    with closing(KafkaHost(unit.settings)) as restarted:
        restarted.start()
        until(lambda: restarted.rows.patients("live").keys() == everyone, 30)
