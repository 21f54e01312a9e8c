"""`serve` as users start it, fed by python-hl7's `mllp_send`."""

import re
import subprocess
from contextlib import closing
from datetime import UTC, datetime

import httpx
import pytest
from kafka import KafkaProducer
from playwright.sync_api import expect

from oxywatch.streams.kafka.outputs import output_messages
from oxywatch.streams.kafka.topics import open_topics
from tests.commands import OXYWATCH, Commands
from tests.server.test_commands import running, url_of
from tests.stories import alerts, scored, vitals
from tests.streams.listeners.messages import KEY, PATIENT, hl7_gas, hl7_message, observation
from tests.streams.listeners.receivers import SECRET
from tests.streams.listeners.test_mllp import send
from tests.waiting import until


@pytest.fixture
def environ(tmp_path):
    settings = {"DATA_DIR": str(tmp_path), "MLLP_PORT": "0", "PSEUDONYM_KEY": KEY}
    return {f"OXYWATCH_{name}": value for name, value in settings.items()}


def send_a_gas(server, folder):
    """Sends an admission and a gas, and counts their acknowledgements."""
    port = next(found[1] for line in server.stdout if (found := re.search(r"port (\d+)", line)))
    now = datetime.now(UTC)
    messages = [hl7_message("ADT^A01", "PV1|1|I|ICU^3", time=now), hl7_gas(time=now)]
    (folder / "feed.hl7").write_text("\n".join(messages))
    command = [
        OXYWATCH.with_name("mllp_send"),
        "--loose",
        "-p",
        port,
        "-f",
        "feed.hl7",
        "127.0.0.1",
    ]
    return subprocess.run(command, cwd=folder, capture_output=True).stdout.count(b"MSA|AA")


def expect_the_gas(screen):
    expect(screen.card(PATIENT)).to_contain_text("ICU 3", timeout=90_000)
    screen.card(PATIENT).click()
    gas = screen.page.get_by_role("row", name="Arterial 7.38 85 42")
    expect(gas).to_be_visible(timeout=30_000)
    screen.page.goto("about:blank")


def test_an_acknowledged_gas_survives_a_kill_and_appears_on_the_page(
    environ, tmp_path, open_screen
):
    with running("serve", "--port", "0", **environ) as server:
        assert send_a_gas(server, tmp_path) == 2
        server.kill()
    with running("serve", "--port", "0", **environ) as server:
        expect_the_gas(open_screen(url_of(server)))
    assert server.returncode == 0


def test_over_kafka_a_gas_reaches_the_page_and_an_alert_its_webhook_once(
    kafka, environ, tmp_path, open_screen, receiver
):
    def publish(**change):
        """As a worker would, which would take until the wall clock's minute had closed."""
        topics = open_topics(kafka.settings, ("alerts",))
        with closing(KafkaProducer(bootstrap_servers=kafka.address)) as producer:
            for message in output_messages(topics, [alert | change]):
                producer.send(
                    message.topic, message.value, partition=0, headers=message.headers
                ).get()

    [alert] = alerts(scored(vitals(0, 4, spo2_pct=60)), "spo2_low")
    environ |= kafka.environ
    environ |= {"OXYWATCH_WEBHOOK_URL": receiver.url, "OXYWATCH_WEBHOOK_SECRET": SECRET}
    with running("worker", **environ), running("serve", "--port", "0", **environ) as server:
        screen = open_screen(url_of(server))
        expect(screen.page.locator(".kind")).to_have_text("Live", timeout=90_000)
        assert send_a_gas(server, tmp_path) == 2
        expect_the_gas(screen)
        publish(run="teaching", id="replayed")
        publish()
        until(lambda: receiver.posts)
    publish(revision=2, acknowledged=alert["start"])
    with running("serve", "--port", "0", **environ):
        until(lambda: len(receiver.posts) > 1)
    assert [post.id for post in receiver.posts] == [f"{alert['id']}-1", f"{alert['id']}-2"]


def test_serve_uses_its_map_for_both_feeds_and_doctor_names_what_is_left(environ, tmp_path):
    (tmp_path / "map.toml").write_text('[codes]\nZ1 = "nirs_left_pct"\nZ2 = "nirs_right_pct"')
    environ |= {"OXYWATCH_FEED_MAP": str(tmp_path / "map.toml")}
    now, rows = datetime.now(UTC), ["OBX|1|NM|Z1||61|%", "OBX|2|NM|Z3^Spare||7"]
    with running("serve", "--port", "0", **environ) as server:
        url = url_of(server)
        port = re.search(r"port (\d+)", server.stdout.readline())[1]
        with httpx.Client(base_url=url, trust_env=False) as client:
            assert send(int(port), hl7_message("ORU^R01", *rows, time=now))[0] == "AA"
            right = observation("Z2", 58, "%", effectiveDateTime=now.isoformat())
            assert client.post("api/fhir", json=right).status_code == 200
            assert send(int(port), hl7_message("ADT^A01", time=now))[0] == "AA"
            until(lambda: client.get("api/ward").json()["readings"].get(PATIENT))
            readings = client.get("api/ward").json()["readings"][PATIENT]
        with Commands(environ, tmp_path) as commands:
            examined = commands.run("doctor", "--for", "serve")

    assert (readings["nirs_left_pct"][0], readings["nirs_right_pct"][0]) == (61, 58)
    assert (examined.exit_code, "LAB: Z3 Spare: not known (1, such as 7)" in examined.stdout) == (
        0,
        True,
    )
