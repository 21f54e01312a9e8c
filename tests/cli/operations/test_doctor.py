import shutil
import socket
import sqlite3
import ssl
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from kafka.admin import ConfigResource, ConfigResourceType

from oxywatch.models.runtime import WEIGHTS
from oxywatch.monitor.times import DAY_MS
from oxywatch.streams.doctor import cluster
from oxywatch.streams.embedded.database import FILE_NAME
from oxywatch.streams.host import wall_ms
from scripts.services.daemon import LOOPBACK
from tests.cli.operations.secured import PASSWORD
from tests.commands import Commands
from tests.streams.embedded.clocked import Clocked
from tests.waiting import eventually

TOKEN = "t0ken-for-tests"


def faults(commands, *arguments, **environ):
    """Each fault's message, by its kind."""
    result = commands.run("doctor", *arguments, **environ)
    print(result.output)
    assert PASSWORD not in result.output
    assert TOKEN not in result.output
    found = {}
    for line in result.stdout.splitlines():
        if line.startswith("FAULT"):
            _, kind, message = line.split(maxsplit=2)
            found[kind] = found.get(kind, "") + message
    assert result.exit_code == bool(found)
    return found


def assert_only(found, kind, words):
    assert list(found) == [kind]
    assert words in found[kind]


@pytest.fixture
def site(secured, tmp_path):
    with Commands(secured.site(), tmp_path) as commands:
        yield commands


def test_with_no_server_named_none_is_contacted(embedded, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it connected"))

    assert faults(embedded) == {}
    assert not embedded.settings.data_dir.exists()


def test_a_fresh_cluster_has_no_fault_and_gains_no_topic(deployment):
    assert faults(deployment) == {}
    assert deployment.run("doctor").stdout.count("will be created") == 11


@pytest.mark.parametrize(
    ("setting", "kind"),
    [
        ("garix_model", "models"),
        ("glenn_model", "models"),
        ("vq_model", "models"),
        ("profiles", "profiles"),
        ("data_dir", "data"),
        ("config", "settings"),
    ],
)
def test_a_bad_file_is_blamed_on_its_setting(embedded, tmp_path, setting, kind):
    (bad := tmp_path / "bad").write_text("not this [")

    assert_only(faults(embedded, **{f"OXYWATCH_{setting.upper()}": str(bad)}), kind, str(bad))


def test_a_damaged_network_is_found_before_any_gas_needs_it(embedded, tmp_path):
    folder = shutil.copytree(WEIGHTS, tmp_path / "weights")
    (folder / "glenn_bedside.onnx").write_text("cut short")

    assert_only(faults(embedded, OXYWATCH_GLENN_MODEL=str(folder)), "models", "glenn_bedside.onnx")


def test_a_store_is_checked_for_damage_and_for_a_clock_set_back(embedded):
    folder = embedded.settings.data_dir
    Clocked(folder).host.close()
    for shift_ms, expected in [(-DAY_MS, []), (DAY_MS, ["clock"])]:
        with closing(sqlite3.connect(folder / FILE_NAME, isolation_level=None)) as db:
            db.execute("UPDATE journal SET written_ms = ?", (wall_ms() + shift_ms,))
        assert list(faults(embedded)) == expected

    (folder / FILE_NAME).write_bytes((folder / FILE_NAME).read_bytes()[:9000])
    assert_only(faults(embedded), "data", FILE_NAME)


def test_a_store_that_this_release_cannot_open_is_not_called_sound(embedded):
    folder = embedded.settings.data_dir
    Clocked(folder).host.close()
    with closing(sqlite3.connect(folder / FILE_NAME, isolation_level=None)) as db:
        db.execute("UPDATE journal SET entry = ?", (b"\x00oxw\x63\x90",))

    assert_only(faults(embedded), "data", "by a newer oxywatch")


def test_what_troubles_a_running_server_is_a_fault(embedded):
    unit = Clocked(embedded.settings.data_dir, minute=-10_000_000)
    unit.host.troubles.report("webhook", "Alerts are not being passed on.")
    assert_only(faults(embedded), "webhook", "not being passed on")
    unit.host.close()
    assert faults(embedded) == {}


def test_each_way_of_failing_to_get_in_is_told_apart(secured, site, nowhere_port):
    def file(name):
        return str(secured.folder / name)

    wrong = {"PASSWORD_FILE": "", "PASSWORD": TOKEN}
    stranger = {"CERTIFICATE": file("stranger.pem"), "KEY": file("stranger.key")}
    for listener, changes, kind, words in [
        ("LOGIN", {"": f"{LOOPBACK}:{nowhere_port}"}, "network", "cannot be reached"),
        ("ASTRAY", {}, "network", f"advertises at {LOOPBACK}:{nowhere_port}"),
        ("LOGIN", {"CA": file("other-ca.pem")}, "certificate", "not trusted"),
        ("LOGIN", {"CA": ""}, "certificate", "not trusted"),
        ("LOGIN", {"": f"localhost:{secured.ports['LOGIN']}"}, "certificate", "mismatch"),
        ("MUTUAL", {"CERTIFICATE": "", "KEY": ""}, "certificate", "certificate"),
        ("MUTUAL", stranger, "certificate", "certificate"),
        ("MUTUAL", {"KEY": file("stranger.key")}, "certificate", "cannot load"),
        ("LOGIN", wrong, "login", "refused"),
        ("LOGIN", wrong | {"MECHANISM": "PLAIN"}, "login", "refused"),
        ("BARE", {"MECHANISM": "PLAIN"}, "login", "kafka_mechanism"),
        ("LOGIN", {"PROTOCOL": "SSL", "USER": ""}, "login", "asks for a SASL"),
        ("LOGIN", {"": f"{LOOPBACK}:{secured.ports['TLS']}"}, "login", "takes no SASL"),
        ("TLS", {"PROTOCOL": "PLAINTEXT", "CA": ""}, "settings", "kafka_protocol"),
        ("ADMIN", {"PROTOCOL": "SSL"}, "settings", "TLS"),
        ("LOGIN", {"MECHANISM": "OAUTHBEARER"}, "settings", "kafka_mechanism"),
    ]:
        changed = {f"OXYWATCH_KAFKA_{name}".rstrip("_"): text for name, text in changes.items()}
        environ = secured.login(listener, "worker") | changed
        assert_only(faults(site, "--for", "worker", **environ), kind, words)


def test_each_missing_right_is_named(secured, site):
    prefix = site.settings.topic_prefix
    assert faults(site, "--for", "worker", **secured.login("LOGIN", "worker")) == {}

    found = faults(site, "--for", "worker", **secured.login("LOGIN", "serve"))
    assert_only(found, "permission", f"no right to Write on the topic {prefix}.journal")
    assert f"Delete, Read, Write on the topic {prefix}.checkpoints" in found["permission"]
    found = faults(site, "--for", "serve", **secured.login("MUTUAL", "nobody"))
    assert_only(found, "permission", f"Describe on the group {prefix}")


def test_a_missing_topic_and_a_compacted_one_are_topic_faults(secured, tmp_path):
    with Commands(secured.site(roles=("journal", "rejected")), tmp_path) as site:
        found = faults(site, "--for", "replay", **secured.login("LOGIN", "replay"))
        assert_only(found, "topic", ".replay is missing")

        name, compacted = f"{site.settings.topic_prefix}.journal", {"cleanup.policy": "compact"}
        with closing(secured.admin()) as admin:
            admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, compacted)])

        def noticed():
            found = faults(site, "--for", "export", **secured.login("ADMIN", ""))
            assert_only(found, "topic", "compacted")

        eventually(noticed, 10)


@pytest.mark.parametrize(("shift_ms", "words"), [(60_000, "s behind"), (-60_000, "s ahead")])
def test_a_clock_that_disagrees_with_kafka_is_a_fault(secured, site, monkeypatch, shift_ms, words):
    monkeypatch.setattr(cluster, "wall_ms", lambda: wall_ms() + shift_ms)

    assert_only(faults(site, "--for", "worker", **secured.login("LOGIN", "worker")), "clock", words)


@contextmanager
def answering(status, tls=None):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(status, explain=self.headers["Authorization"])

    with HTTPServer((LOOPBACK, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()


def at_influx(commands, url, **environ):
    return faults(commands, OXYWATCH_INFLUX_URL=url, OXYWATCH_INFLUX_TOKEN=TOKEN, **environ)


@pytest.mark.parametrize(
    ("status", "kind"), [(401, "login"), (403, "permission"), (503, "network")]
)
def test_a_refusal_by_influxdb_is_told_by_its_status(embedded, status, kind):
    with answering(status) as address:
        assert_only(at_influx(embedded, f"http://{address}"), kind, str(status))


def test_influxdb_out_of_reach_or_untrusted_is_told_apart(embedded, secured, nowhere_port):
    away = f"http://user:{TOKEN}@{LOOPBACK}:{nowhere_port}"
    assert_only(at_influx(embedded, away), "network", "InfluxDB")

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(secured.folder / "keystore.pem")
    with answering(401, tls) as address:
        assert list(at_influx(embedded, f"https://{address}")) == ["certificate"]
        trusting = {"OXYWATCH_INFLUX_CA": str(secured.folder / "ca.pem")}
        assert list(at_influx(embedded, f"https://{address}", **trusting)) == ["login"]


def test_an_influxdb_that_logs_queries_is_a_fault(embedded, influx, faulty):
    faulty.answers_as, bucket = "2.7", {"OXYWATCH_INFLUX_BUCKET": influx.bucket}
    assert_only(at_influx(embedded, faulty.url, **bucket), "settings", "log-level")
    faulty.log_level = "error"
    assert not at_influx(embedded, faulty.url, **bucket)


def test_a_missing_bucket_is_a_fault(deployment):
    assert_only(
        faults(deployment, OXYWATCH_INFLUX_BUCKET="absent_bucket"), "bucket", "influx_bucket"
    )
