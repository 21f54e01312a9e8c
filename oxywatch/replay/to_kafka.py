"""Sends a recording to Kafka: as ordered frames, or event by event as devices would."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import msgspec
from kafka import KafkaProducer

from oxywatch.monitor.columns import Row
from oxywatch.monitor.times import MINUTE_MS, parse_ms, rfc3339
from oxywatch.replay.event_files import events_of
from oxywatch.replay.player import Player, span_ms
from oxywatch.replay.recording import Recording
from oxywatch.settings import Settings
from oxywatch.streams.host import wall_ms
from oxywatch.streams.kafka.connection import client_options
from oxywatch.streams.kafka.entries import packed_entries
from oxywatch.streams.kafka.outputs import output_messages
from oxywatch.streams.kafka.topics import DEVICE_ROLES, Topics, kafka_failures, open_topics

_MOST_IN_FLIGHT = 2_000
_MOST_SKEW_MS = 10 * MINUTE_MS
"""How far one device topic may run ahead of another, in the recording's time."""

_Step = tuple[list[dict[str, Any]], float]
"""The arguments of some sends, and the fraction of the recording that is done after them."""


def send(
    recording: Recording,
    settings: Settings,
    speed: float | None = None,
    *,
    as_devices: bool = False,
    report: Callable[[str, float], None] = lambda step, fraction_done: None,
) -> None:
    """Plays a `restaged` recording, None being full speed. Returns once Kafka holds all of it."""
    roles = DEVICE_ROLES if as_devices else ("replay", "journal")
    topics = open_topics(settings, (*roles, "rejected"))
    steps = (_device_steps if as_devices else _frame_steps)(recording, topics, speed)
    options = client_options(settings) | {"linger_ms": 20, "batch_size": 1 << 18}
    with kafka_failures(settings), closing(KafkaProducer(**options)) as producer:
        rejected = iter(recording.rejected)
        while rows := list(islice(rejected, _MOST_IN_FLIGHT)):
            _deliver(producer, _rejections(rows, topics))
        for sends, fraction_done in steps:
            _deliver(producer, sends)
            report("Replaying", fraction_done)


def _deliver(producer: KafkaProducer, sends: Iterable[dict[str, Any]]) -> None:
    receipts = [producer.send(**arguments) for arguments in sends]
    producer.flush()
    for receipt in receipts:
        receipt.get()


def _rejections(unread: list[Row], topics: Topics) -> Iterator[dict[str, Any]]:
    received = rfc3339(wall_ms())
    rows = [row | {"received": received} for row in unread]
    return (message._asdict() for message in output_messages(topics, rows))


def _frame_steps(recording: Recording, topics: Topics, speed: float | None) -> Iterator[_Step]:
    replay, player = topics["replay"], Player(recording)
    for frames in player.play(speed):
        sends = [
            {"topic": replay.name, "partition": partition % replay.partitions, "value": entry}
            for partition, entry in packed_entries(frames, topics["journal"].partitions)
        ]
        yield sends, player.fraction_done


def _device_steps(recording: Recording, topics: Topics, speed: float | None) -> Iterator[_Step]:
    start_ms, end_ms = span_ms(recording)
    began_s, step_ms = time.monotonic(), start_ms
    sends: list[dict[str, Any]] = []
    for event in events_of(recording.records):
        due_ms = parse_ms(event.get("received", event["time"]))
        due_s = began_s + (due_ms - start_ms) / 1000 / speed if speed else began_s
        full = len(sends) >= _MOST_IN_FLIGHT or due_ms - step_ms > _MOST_SKEW_MS
        if full or due_s > time.monotonic():
            yield sends, (due_ms - start_ms) / (end_ms - start_ms)
            sends, step_ms = [], due_ms
            time.sleep(max(0, due_s - time.monotonic()))
        topic = topics[event["type"] if event["type"] in DEVICE_ROLES else "case"]
        value = msgspec.json.encode(event)
        sends.append({"topic": topic.name, "key": event["patient"].encode(), "value": value})
    yield sends, 1.0
