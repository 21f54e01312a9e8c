"""The faults. Each outage ends by showing that every journal partition is scored and stored."""

import itertools
import signal
import time
from contextlib import suppress

import httpx

from oxywatch.monitor.times import DAY_MS, MINUTE_MS, rfc3339
from oxywatch.replay.player import restaged
from oxywatch.replay.recording import from_events
from oxywatch.replay.to_kafka import send
from oxywatch.streams.host import wall_ms
from oxywatch.streams.kafka.topics import journal_partition
from tests.faults.bug import POISON
from tests.stories import GAS, infant, vitals

_BROKEN = [b"{", b"\xff\xfe", b"[" * 100_000, b'{"type":"vitals"}']


class Drill:
    def __init__(self, hospital, feeds, random):
        self.hospital, self.feeds, self.random = hospital, feeds, random
        self.failovers_s = []
        self.refusals = 0
        """How many messages must end in `rejected`."""
        self.poisoned = []
        self.notes, self.acks = [], []
        """Those that the server confirmed."""
        self._numbers = itertools.count()

    # Outages

    def kill_a_worker(self):
        self.hospital.end("worker", self._any("worker"))
        killed_s = time.monotonic()
        self.probe()
        self.failovers_s.append(time.monotonic() - killed_s)
        self._add("worker")

    def kill_every_worker(self):
        self._until_page_is("live")
        for worker in list(self.hospital.running["worker"]):
            self.hospital.end("worker", worker)
        self._until_page_is("behind", "down")
        self._add("worker", 2)
        self.probe()

    def freeze_a_worker(self):
        worker = self._any("worker")
        worker.send_signal(signal.SIGSTOP)
        self.probe()
        worker.send_signal(signal.SIGCONT)
        self.probe()

    def add_and_remove_a_worker(self):
        self._add("worker")
        assert self.hospital.end("worker", self._any("worker"), signal.SIGTERM) == 0
        self.probe()

    def kill_the_store(self):
        self.hospital.end("store", self._any("store"))
        self._add("store")
        self.probe()

    def freeze_a_store_in_a_write(self):
        hospital, store = self.hospital, self._any("store")
        with hospital.proxy.holding_a_write() as held:
            hospital.until("a write begins", held.is_set)
            store.send_signal(signal.SIGSTOP)
            self._add("store")
            self.probe()
        joined = store.log.read_text().count("Storing")
        store.send_signal(signal.SIGCONT)
        hospital.until("the store rejoins", lambda: store.log.read_text().count("Storing") > joined)
        assert hospital.end("store", store, signal.SIGTERM) == 0

    def kill_the_server(self):
        self.hospital.end("serve", self._any("serve"))
        self.hospital.start("serve")
        self._until_page_is("live")

    def kill_every_broker(self):
        self._until_page_is("live")
        for broker in self.hospital.brokers:
            broker.stop(signal.SIGKILL)
        self._until_page_is("behind", "down")
        self.hospital.start_brokers()
        self.probe()

    def lose_one_broker_of_three(self):
        self.random.choice(self.hospital.brokers).stop(signal.SIGKILL)
        self.probe()
        self.hospital.start_brokers()
        self.hospital.until("every replica catches up", self.hospital.in_sync)

    def kill_influxdb(self):
        """An alert must still reach the page."""
        hospital, run = self.hospital, self._name("alarm")
        hospital.influxd.stop(signal.SIGKILL)
        send(restaged(from_events([infant(), *vitals(0, 9, spo2_pct=60)]), run), hospital.settings)

        def alerts():
            return [bed for bed in hospital.ask("/ward", run=run).get("beds", ()) if bed["alerts"]]

        hospital.until("an alert reaches the page", alerts)
        hospital.start_influx()
        self.probe()

    def kill_influxdb_during_a_rebalance(self):
        self.hospital.influxd.stop(signal.SIGKILL)
        first = self._any("store")
        self.hospital.start("worker")
        self._add("store")
        self.hospital.until_joined("worker")
        assert self.hospital.end("store", first, signal.SIGTERM) == 0
        assert self.hospital.end("worker", self._any("worker"), signal.SIGTERM) == 0
        self.hospital.start_influx()
        self.probe()

    # Faults that go on beside an outage

    def influxdb_answers_400(self):
        self.hospital.proxy.faults.append(400)

    def influxdb_answers_429(self):
        self.hospital.proxy.faults.append(429)

    def influxdb_answers_500(self):
        self.hospital.proxy.faults.append(500)

    def send_duplicates(self):
        self.feeds.repeat_recent()

    def send_without_keys(self):
        self.feeds.habit = "unkeyed"

    def send_to_any_partition(self):
        self.feeds.habit = "scattered"

    def hold_a_topic_two_hours_behind(self):
        return self.feeds.hold_a_topic()

    def send_a_time_far_in_the_past(self):
        self._untimely(-self.random.choice([2, 400, 20_000, 60_000]))

    def send_a_time_far_in_the_future(self):
        self._untimely(self.random.choice([2, 400, 100_000]))

    def send_a_broken_message(self):
        self.feeds.add_bytes(self.random.choice(_BROKEN))
        self.refusals += 1

    def send_a_gas_that_crashes_scoring(self):
        self.poisoned.append(self._name("poisoned"))
        self.feeds.add(self._gas(self.poisoned[-1], sample=POISON, **GAS), good=False)

    # Checks

    def probe(self):
        """Sends a new live patient's gas to each journal partition, and waits to see it stored."""
        name, partitions = self._name("probe"), self.feeds.topics["journal"].partitions
        names = (f"{name}-{number}" for number in range(200))
        for patient in {journal_partition("live", n, partitions): n for n in names}.values():
            self.feeds.add(self._gas(patient, site="other", lactate_mmol_l=12))

        def stored():
            assert not self.feeds.failure
            rows = self.hospital.stored("gases", "live", f"AND patient =~ /^{name}-/")
            return len(rows) == partitions

        self.hospital.until("every partition is scored and stored", stored)

    def use_the_page(self):
        """Writes a note and acknowledges live alerts, just before the next outage."""
        note = self._name("note")
        if self._enter("mark", self.feeds.sent[0]["patient"], what="note", text=note):
            self.notes.append(note)
        alerts = self.hospital.stored("alerts", "live")
        for alert in [alert for alert in alerts if alert["id"] not in self.acks][:3]:
            if self._enter("ack", alert["patient"], alert=alert["id"]):
                self.acks.append(alert["id"])

    def _enter(self, kind, patient, **fields):
        entry = {"type": kind, "patient": patient, "by": "nurse", "fields": fields}
        with suppress(httpx.TransportError):
            return self.hospital.page.post("/entries", json=entry).is_success
        return False

    def _add(self, role, count=1):
        for _ in range(count):
            self.hospital.start(role)
        self.hospital.until_joined(role)

    def _until_page_is(self, *states):
        self.hospital.until(f"the page is {states[0]}", lambda: self.hospital.health() in states)

    def _untimely(self, days):
        sample = {"type": "vitals", "patient": self.feeds.sent[0]["patient"], "hr_bpm": 99}
        self.feeds.add(sample | {"time": rfc3339(wall_ms() + days * DAY_MS)}, good=False)
        self.refusals += 1

    def _gas(self, patient, **fields):
        return {"type": "gas", "patient": patient, "time": rfc3339(wall_ms() - MINUTE_MS)} | fields

    def _any(self, role):
        return self.random.choice(self.hospital.running[role])

    def _name(self, kind):
        return f"{kind}-{next(self._numbers)}"
