"""Checks the compose file with Compose itself. No container is started."""

import os
import shutil
import subprocess

import pytest
import yaml

from oxywatch.settings import load_settings
from tests.places import ROOT

SECRETS = {
    name: f"{name}-value" for name in ("GRAFANA_PASSWORD", "INFLUX_PASSWORD", "INFLUX_TOKEN")
}


@pytest.fixture(scope="module")
def config():
    for command in (["docker", "compose"], ["docker-compose"]):
        version = [*command, "version"]
        if shutil.which(command[0]) and not subprocess.run(version, capture_output=True).returncode:
            break
    else:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("neither `docker compose` nor `docker-compose` is installed")

    def run(secrets):
        environ = {name: text for name, text in os.environ.items() if name not in SECRETS}
        return subprocess.run(
            [*command, "--env-file", ".env.example", "--file", "docker-compose.yml", "config"],
            cwd=ROOT,
            env=environ | secrets | {"COMPOSE_PROFILES": "page"},
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture(scope="module")
def services(config):
    result = config(SECRETS)
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout)["services"]


@pytest.mark.parametrize("unset", SECRETS)
def test_there_is_no_default_password(config, unset):
    result = config({name: text for name, text in SECRETS.items() if name != unset})

    assert result.returncode != 0
    assert ".env.example" in result.stderr


def test_every_service_is_pinned_checked_and_unprivileged(services):
    assert set(services) == {"kafka", "influxdb", "grafana", "worker", "store", "demo", "serve"}
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert service["cap_drop"] == ["ALL"]
        if "build" not in service:
            assert service["image"].partition(":")[2].count(".") == 2
            assert service["user"] not in ("0", "root")
            assert service["volumes"]


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", ())]

    assert len(ports) == 4
    assert all("127.0.0.1" in str(port) for port in ports)


@pytest.mark.parametrize("name", ["worker", "store"])
def test_a_health_check_asks_the_port_that_its_service_answers_on(services, name):
    settings = load_settings(services[name]["environment"] | {"OXYWATCH_CONFIG": os.devnull})

    assert f"127.0.0.1:{settings.metrics_port}/readyz" in services[name]["healthcheck"]["test"][-1]


def test_the_store_and_grafana_use_the_bucket_that_influxdb_creates(services):
    store = load_settings(services["store"]["environment"] | {"OXYWATCH_CONFIG": os.devnull})
    influxdb = services["influxdb"]["environment"]
    provisioning = ROOT / "deploy/grafana/provisioning/datasources/influxdb.yml"
    [source] = yaml.safe_load(provisioning.read_text())["datasources"]

    assert store.influx_url == source["url"]
    assert store.influx_org == influxdb["DOCKER_INFLUXDB_INIT_ORG"]
    assert store.influx_bucket == influxdb["DOCKER_INFLUXDB_INIT_BUCKET"]
    assert store.influx_bucket == source["jsonData"]["dbName"]
    assert store.influx_token.reveal() == influxdb["DOCKER_INFLUXDB_INIT_ADMIN_TOKEN"]
    assert store.influx_token.reveal() == services["grafana"]["environment"]["INFLUX_TOKEN"]
    assert f"INTERNAL://{store.kafka}" in str(services["kafka"]["environment"])


def test_influxdb_keeps_results_and_logs_no_query(services):
    influxdb = services["influxdb"]["environment"]

    assert "DOCKER_INFLUXDB_INIT_RETENTION" not in influxdb
    assert influxdb["INFLUXD_LOG_LEVEL"] == "error"


def test_the_page_finds_past_stays_where_the_store_puts_them(services):
    for name in ("OXYWATCH_INFLUX_URL", "OXYWATCH_INFLUX_TOKEN"):
        assert services["serve"]["environment"][name] == services["store"]["environment"][name]
