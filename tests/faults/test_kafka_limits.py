"""What a producer can do that Kafka allows: any compression, huge batches, transactions."""

import asyncio
import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from aiokafka import AIOKafkaProducer
from kafka import KafkaConsumer, KafkaProducer

from oxywatch.streams.kafka.topics import open_topics
from tests.commands import Commands
from tests.waiting import eventually


def gas(patient):
    """One that is dated after the broker's stamp, by however little, waits for its minute."""
    drawn = (datetime.now(UTC) - timedelta(seconds=1)).isoformat()
    return json.dumps({"type": "gas", "patient": patient, "time": drawn, "ph": 7.4}).encode()


def send_compressed(kafka, codec, values):
    """Each value as a batch of its own."""
    topic = open_topics(kafka.settings)["gas"].name
    options = {"compression_type": codec, "max_request_size": 1 << 30}

    async def send():
        async with AIOKafkaProducer(bootstrap_servers=kafka.address, **options) as producer:
            for value in values:
                await producer.send_and_wait(topic, value, partition=0)

    asyncio.run(send())


@pytest.fixture
def worker(kafka, tmp_path):
    with Commands(kafka.environ, tmp_path) as commands:
        yield commands.start("worker")


@pytest.fixture
def published(kafka):
    """Gives the rows of a table so far."""
    names = [topic.name for topic in open_topics(kafka.settings, ("results", "rejected")).values()]
    rows = []

    def of(table):
        for records in consumer.poll(200).values():
            rows.extend(row for record in records for row in json.loads(record.value))
        return [row for row in rows if row["table"] == table]

    options = {"bootstrap_servers": kafka.address, "auto_offset_reset": "earliest"}
    with closing(KafkaConsumer(*names, **options)) as consumer:
        yield of


def scores_exactly(published, patients):
    def check():
        assert {row["patient"] for row in published("gases")} == patients

    eventually(check, 60)


def test_a_batch_that_unpacks_past_the_limit_is_refused_and_the_next_is_read(
    kafka, worker, published
):
    codecs = ("gzip", "lz4", "snappy", "zstd")
    for codec in codecs:
        huge = b"x" * (2_000_000 if codec == "snappy" else 40_000_000)
        send_compressed(kafka, codec, [huge, gas(codec)])

    scores_exactly(published, set(codecs))
    unpacked = "its batch unpacks to more than the limit of 33554432 bytes"
    assert {row["line"]: row["reason"] for row in published("rejected")} == {
        0: unpacked,
        2: unpacked,
        4: "longer than the limit of 1048576 bytes",
        6: unpacked,
    }


def test_a_backlog_that_unpacks_past_the_limit_is_read_whole(kafka, published, request):
    patients = {f"p{number}" for number in range(80)}
    send_compressed(kafka, "zstd", (gas(patient).ljust(1_000_000) for patient in patients))
    request.getfixturevalue("worker")

    scores_exactly(published, patients)


def test_an_aborted_transaction_is_not_scored_and_an_open_one_stops_no_other_topic(
    kafka, worker, published
):
    topics = open_topics(kafka.settings)
    plain = KafkaProducer(bootstrap_servers=kafka.address)
    atomic = KafkaProducer(bootstrap_servers=kafka.address, transactional_id=kafka.prefix)
    with closing(plain), closing(atomic):
        atomic.init_transactions()
        atomic.begin_transaction()
        atomic.send(topics["gas"].name, gas("aborted"), partition=0).get(60)
        plain.send(topics["case"].name, gas("meanwhile")).get(60)
        scores_exactly(published, {"meanwhile"})
        atomic.abort_transaction()
        plain.send(topics["gas"].name, gas("after"), partition=0).get(60)
        scores_exactly(published, {"meanwhile", "after"})
