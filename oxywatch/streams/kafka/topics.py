"""The topics: their names, their set-up, and which journal partition holds a patient."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import (
    KafkaError,
    KafkaTimeoutError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
    for_code,
)

from oxywatch.errors import InputError
from oxywatch.settings import Settings
from oxywatch.streams.kafka.connection import client_options, servers

DEVICE_ROLES = ("cpb", "vitals", "gas", "case")
OUTPUT_ROLES = ("results", "alerts", "rejected")
ROLES = (*DEVICE_ROLES, "replay", "journal", "checkpoints", "forgotten", *OUTPUT_ROLES)

_PATIENCE_S = 15


@dataclass(frozen=True, slots=True)
class Topic:
    name: str
    partitions: int
    id: str = ""
    """Tells it from a deleted topic of the same name. Brokers before 2.8 give none."""


Topics = Mapping[str, Topic]
"""By role."""


def journal_partition(run: str, patient: str, partitions: int) -> int:
    """Our own hash, since producers' partitioners disagree. Stored state depends on it."""
    digest = blake2b(f"{run}\0{patient}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) % partitions


def topic_names(settings: Settings) -> dict[str, str]:
    if unknown := settings.topics.keys() - set(ROLES):
        raise InputError(f"[topics] has no {min(unknown)!r}: choose from {', '.join(ROLES)}")
    names = {role: f"{settings.topic_prefix}.{role}" for role in ROLES} | settings.topics
    for role in set(ROLES) - set(DEVICE_ROLES):
        if list(names.values()).count(names[role]) > 1:
            raise InputError(f"only device topics can share a name, not {names[role]}")
    return names


@contextmanager
def kafka_failures(settings: Settings) -> Iterator[None]:
    """Words a failure of kafka-python for the user."""
    try:
        yield
    except KafkaTimeoutError:
        raise InputError(
            f"no answer from Kafka at {servers(settings)}: check that it is running, "
            "and the settings for its address, protocol, certificates and login"
        ) from None
    except KafkaError as error:
        raise InputError(f"Kafka at {servers(settings)} failed: {error}") from None


def open_topics(settings: Settings, roles: tuple[str, ...] = ROLES) -> Topics:
    """Creates those that are missing. Where all exist, it needs no right but to describe them."""
    names = topic_names(settings)
    role_of = {names[role]: role for role in roles}
    options = client_options(settings) | {"bootstrap_timeout_ms": _PATIENCE_S * 1000}
    deadline = time.monotonic() + 2 * _PATIENCE_S
    with kafka_failures(settings), closing(KafkaAdminClient(**options)) as admin:
        # A broker learns of a new topic a moment after the controller has made it.
        while missing := role_of.keys() - (found := described(admin, role_of)).keys():
            if time.monotonic() > deadline:
                raise InputError(f"the topic {min(missing)} has no leader")
            # A broker's own default is a single copy, however large its cluster.
            replicas = settings.replicas or min(3, len(admin.describe_cluster()["brokers"]))
            _create(admin, {n: _definition(role_of[n], settings, replicas) for n in missing})
            time.sleep(0.1)
    return {role: found[names[role]] for role in roles}


def described(admin: KafkaAdminClient, names: Iterable[str]) -> dict[str, Topic]:
    """By name, those that exist and can be used."""
    found = {}
    for topic in admin.describe_topics(list(names)):
        code, name = topic["error_code"], topic["name"]
        if code == 0:
            found[name] = Topic(name, len(topic["partitions"]), str(topic.get("topic_id") or ""))
        elif code != UnknownTopicOrPartitionError.errno and not for_code(code).retriable:
            raise InputError(f"cannot use the topic {name}: {for_code(code).__name__}")
    return found


def _create(admin: KafkaAdminClient, definitions: Mapping[str, Any]) -> None:
    for topic in admin.create_topics(definitions, raise_errors=False)["topics"]:
        if topic["error_code"] not in (0, TopicAlreadyExistsError.errno):
            raise InputError(f"cannot create the topic {topic['name']}: {topic['error_message']}")


def _definition(role: str, settings: Settings, replicas: int) -> dict[str, Any]:
    configs = {
        "cleanup.policy": "delete",
        # The broker's clock says when an event became known, whatever a device's clock reads.
        "message.timestamp.type": "LogAppendTime",
        "retention.ms": str(settings.retention_days * 86_400_000),
        # Retention removes whole segments, so a quiet topic must start new ones.
        "segment.ms": "86400000",
    }
    if replicas >= 3:
        # Otherwise a leader that has lost its followers confirms what it alone holds.
        configs["min.insync.replicas"] = "2"
    if role == "checkpoints":
        # Each checkpoint deletes those before it.
        configs |= {"retention.ms": "-1", "segment.bytes": str(64 << 20)}
    if role == "forgotten":
        # An erasure must outlast every row that it disowns, however late a worker published it.
        configs["retention.ms"] = str((2 * settings.retention_days + 2) * 86_400_000)
    return {
        "num_partitions": settings.partitions,
        "replication_factor": replicas,
        "configs": configs,
    }
