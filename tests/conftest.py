"""The servers of `make services`, with topics, groups and a database for each test alone."""

import os
import uuid
from contextlib import closing
from dataclasses import dataclass

import httpx
import pytest

from oxywatch.settings import load_settings
from scripts.services.daemon import listening

pytest_plugins = [
    f"tests.fixtures.{name}" for name in ("browser", "deployment", "endpoints", "nginx")
]

KAFKA_PORT = 9092
INFLUX_PORT = 8086


def _require(port, server):
    if not listening(port):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{server} is not running on 127.0.0.1:{port}: run `make services`")


def _private_name():
    return f"test_{uuid.uuid4().hex[:12]}"


class _Server:
    @property
    def settings(self):
        return load_settings(self.environ)


@dataclass(frozen=True)
class Kafka(_Server):
    prefix: str
    address: str = f"127.0.0.1:{KAFKA_PORT}"

    @property
    def environ(self):
        return {
            "OXYWATCH_CONFIG": os.devnull,
            "OXYWATCH_KAFKA": self.address,
            "OXYWATCH_TOPIC_PREFIX": self.prefix,
            "OXYWATCH_GROUP": self.prefix,
            "OXYWATCH_PARTITIONS": "2",
        }


@dataclass(frozen=True)
class Influx(_Server):
    bucket: str
    url: str = f"http://127.0.0.1:{INFLUX_PORT}"

    @property
    def environ(self):
        return {
            "OXYWATCH_CONFIG": os.devnull,
            "OXYWATCH_INFLUX_URL": self.url,
            "OXYWATCH_INFLUX_BUCKET": self.bucket,
        }

    def query(self, influxql):
        """One dict for each point, with its tags, times in milliseconds, and no null fields."""
        form = {"db": self.bucket, "q": influxql, "epoch": "ms"}
        response = httpx.post(f"{self.url}/query", data=form, timeout=60, trust_env=False)
        assert response.is_success, response.text
        [result] = response.json()["results"]
        assert "error" not in result, result
        return [
            series.get("tags", {})
            | {k: v for k, v in zip(series["columns"], values, strict=True) if v is not None}
            for series in result.get("series", ())
            for values in series["values"]
        ]


@pytest.fixture
def kafka():
    _require(KAFKA_PORT, "Kafka")
    from kafka import KafkaAdminClient

    server = Kafka(_private_name())
    yield server
    with closing(KafkaAdminClient(bootstrap_servers=server.address)) as admin:
        if ours := [name for name in admin.list_topics() if name.startswith(server.prefix)]:
            admin.delete_topics(ours)


def _database():
    _require(INFLUX_PORT, "InfluxDB")
    server = Influx(_private_name())
    server.query(f"CREATE DATABASE {server.bucket}")
    yield server
    server.query(f"DROP DATABASE {server.bucket}")


influx = pytest.fixture(_database, name="influx")
module_influx = pytest.fixture(_database, name="module_influx", scope="module")
