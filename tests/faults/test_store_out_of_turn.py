"""Requests that InfluxDB applies long after they were sent, when their store is dead."""

import asyncio

import pytest

from oxywatch.streams.kafka.log import open_log
from oxywatch.streams.kafka.outputs import Origin, output_messages
from oxywatch.streams.kafka.topics import OUTPUT_ROLES, open_topics
from tests.waiting import eventually, until

MINUTE = {"table": "minutes", "run": "live", "time": "2027-01-04T08:00:00Z"}


@pytest.mark.parametrize("late", ["write", "delete"])
def test_the_next_store_puts_the_last_revision_back(kafka, influx, faulty, deployment, late):
    faulty.answers_as = "2.7"
    topics = open_topics(kafka.settings, OUTPUT_ROLES)

    def publish(revision, patients=("p1",), **values):
        async def send():
            async with open_log(kafka.settings) as log:
                rows = [MINUTE | {"patient": p, "revision": revision} | values for p in patients]
                await log.append(output_messages(topics, rows, Origin(0, revision, revision)))

        asyncio.run(send())

    def holds(*wanted):
        def check():
            rows = influx.query("SELECT * FROM minutes")
            assert [(row["patient"], row["revision"], row.get("oer")) for row in rows] == [*wanted]

        eventually(check, 60)

    def checks():
        return influx.query("SELECT done FROM oxywatch_writes")

    def start_store():
        return deployment.start("store", OXYWATCH_INFLUX_URL=faulty.url)

    publish(1, ("p1", "gone"), oer=0.9)
    with faulty.holding_a_write() if late == "write" else faulty.holding_a_delete() as held:
        first = start_store()
        if late == "delete":
            holds(("gone", 1, 0.9), ("p1", 1, 0.9))
            publish(2)
        assert held.wait(60)
        first.kill()
        start_store()
        publish(3)
        holds(("gone", 1, 0.9), ("p1", 3, None))
        deployment.run("forget", "--patient", "gone", "--yes")
        if late == "delete":
            until(checks)
        asked = len(faulty.asked)
    # The store looks every two seconds, so by its second look the request has long since landed.
    until(lambda: len(faulty.asked) > asked + 1)
    holds(("p1", 3, None))
