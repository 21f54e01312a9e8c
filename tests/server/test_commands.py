"""`demo` and `serve`, as users start them."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from contextlib import closing, contextmanager

import httpx
from kafka import KafkaProducer
from playwright.sync_api import expect

from oxywatch.dashboards.bedside.board import Board
from oxywatch.monitor.times import rfc3339
from oxywatch.server.demo import DemoHost
from oxywatch.settings import Settings
from oxywatch.streams.embedded.host import EmbeddedHost
from oxywatch.streams.host import wall_ms
from oxywatch.streams.kafka.topics import open_topics
from tests.commands import OXYWATCH
from tests.stories import infant, kit, vitals
from tests.waiting import eventually

ADMISSION = {"type": "case", "patient": "p1", "by": "nurse", "admits": True}


@contextmanager
def running(*arguments, **environ):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("OXYWATCH_")}
    environ = inherited | {"OXYWATCH_CONFIG": os.devnull} | environ
    command = [OXYWATCH, *arguments]
    with subprocess.Popen(command, env=environ, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def url_of(process):
    return re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]


def test_the_demo_shows_an_alert_and_both_gas_models_and_its_buttons_work(open_screen, tmp_path):
    with running("demo", "--port", "0", TMPDIR=str(tmp_path)) as demo:
        screen = open_screen(url_of(demo))
        page = screen.page
        expect(page.locator(".kind")).to_have_text("Simulation")
        expect(screen.card("ward-02")).to_contain_text(re.compile(r"\d%.* gas"), timeout=120_000)
        expect(page.get_by_text("Glenn and lung scores: Fitted to simulation")).to_be_visible()
        expect(screen.card("ward-03")).to_contain_text(re.compile(r"Shunt \d+%"))
        expect(screen.card("ward-01").locator(".alert[data-rule^=o2_]").first).to_be_visible()
        expect(screen.card("night-01").locator("path.measured")).to_be_visible()
        expect(screen.card("night-01").locator("[data-rule^=o2_extraction]").first).to_be_visible()

        screen.tap("Admit")
        screen.submit(
            "Admit", patient="new", bed="ICU 20", age=6, unit="months", weight_kg=7, height_cm=65,
            circulation="biventricular",
        )  # fmt: skip
        screen.card("new").click()
        screen.tap("Enter gas")
        screen.submit("Save gas", site="arterial", ph=7.38, po2_mmhg=85, pco2_mmhg=42, fio2=0.5)
        expect(screen.panel("vq")).to_contain_text("Shunt")

        page.goto(f"{screen.url}#patient=ward-01")
        screen.tap("Correct weight")
        screen.submit("Correct", weight_kg=8, reason="weighed again")
        expect(page.locator(".who")).to_contain_text("8 kg")
        screen.tap("Acknowledge", screen.alert("o2_supply_low"))
        expect(screen.alert("o2_supply_low")).to_contain_text("✓ Demo user")
        screen.tap("Arrest")
        expect(page.locator(".running")).to_contain_text("Arrest")
        page.goto("about:blank")
    assert demo.returncode == 0
    assert list(tmp_path.glob("oxywatch-demo-*")) == []


def test_the_demo_starts_afresh_when_its_recording_ends(tmp_path):
    with closing(DemoHost(EmbeddedHost(tmp_path, kit(), Settings()), speed=6_000)) as host:
        board = Board(host)
        host.start()

        def phase_is(*phases):
            assert (bed := board.bed("demo", "ward-04")) and bed.phase in phases

        eventually(lambda: phase_is("icu"))
        eventually(lambda: phase_is("cerebral_perfusion", "bypass"))
        assert host.rows.runs() == ["demo"]
        assert len(host.rows.read("demo", "ward-04", "minutes")) < 270


def test_serve_keeps_its_patients_through_a_restart(tmp_path):
    with running("serve", "--port", "0", OXYWATCH_DATA_DIR=str(tmp_path)) as server:
        admission = ADMISSION | {"fields": {"bed": "ICU 1"}}
        url = url_of(server) + "api/entries"
        assert httpx.post(url, json=admission, trust_env=False, timeout=60).status_code == 204
        server.kill()
    with running("serve", "--port", "0", OXYWATCH_DATA_DIR=str(tmp_path)) as server:
        ward = httpx.get(url_of(server) + "api/ward", trust_env=False, timeout=60).json()
    assert (ward["kind"], ward["beds"][0]["case"]["bed"]) == ("live", "ICU 1")


@contextmanager
def starved(process):
    """It runs for a hundredth of the time, as on a machine that is far too busy."""
    fed = threading.Event()

    def starve():
        while not fed.is_set():
            process.send_signal(signal.SIGSTOP)
            fed.wait(0.5)
            process.send_signal(signal.SIGCONT)
            time.sleep(0.005)

    (thread := threading.Thread(target=starve)).start()
    try:
        yield
    finally:
        fed.set()
        thread.join()


def send_a_backlog(kafka, count):
    """The last sample, and no other, has an SpO2 of 93."""
    topic, now_ms = open_topics(kafka.settings, ("vitals",))["vitals"].name, wall_ms()
    with closing(KafkaProducer(bootstrap_servers=kafka.address, linger_ms=50)) as producer:
        for left in reversed(range(count)):
            sample = {"type": "vitals", "patient": "p1", "time": rfc3339(now_ms - left)}
            sample["spo2_pct"] = 97 if left else 93
            producer.send(topic, json.dumps(sample).encode(), key=b"p1")


def test_over_kafka_and_tls_a_backlog_and_a_dead_worker_are_not_live(
    kafka, behind_nginx, open_screen, tmp_path
):
    with running("serve", "--port", "0", **kafka.environ) as server:
        screen = open_screen(behind_nginx(url_of(server)))
        banner = screen.page.get_by_role("alert")
        with running("worker", **kafka.environ) as worker:
            expect(screen.page.locator(".kind")).to_have_text("Live", timeout=90_000)
            screen.tap("Admit")
            screen.submit(
                "Admit", patient="p1", bed="ICU 1", age=6, unit="months", weight_kg=7,
                height_cm=65, circulation="biventricular", by="nurse",
            )  # fmt: skip
            screen.card("p1").click()
            screen.tap("Enter gas")
            screen.submit("Save gas", site="arterial", ph=7.38, po2_mmhg=85, pco2_mmhg=42, fio2=0.5)
            expect(screen.panel("vq").locator("[data-column=shunt_pct]")).to_be_visible()

            with starved(worker):
                send_a_backlog(kafka, 10_000)
                expect(banner).to_contain_text(re.compile(r"Not live Scoring is \d+ s behind"))
                expect(screen.value("spo2_pct")).to_have_text("– –")
            expect(screen.value("spo2_pct")).to_have_text("93", timeout=90_000)
            expect(banner).to_have_count(0)

            recording = tmp_path / "lesson.jsonl"
            recording.write_text("\n".join(map(json.dumps, [infant(), *vitals(0, 9, spo2_pct=70)])))
            replay = ("replay", recording, "--speed", "max", "--run", "lesson")
            with running(*replay, **kafka.environ) as player:
                assert player.wait() == 0
            lesson = open_screen(f"{screen.url}#run=lesson")
            expect(lesson.alert("spo2_low")).to_be_visible()
            expect(screen.page.locator(".alert")).to_have_count(0)
            lesson.page.goto("about:blank")
            worker.kill()

        with running("serve", "--port", "0", **kafka.environ) as second:
            later = open_screen(url_of(second))
            expect(banner).to_contain_text(re.compile("Not live .* A worker is down"))
            expect(screen.panel("vq")).to_contain_text("Hidden until")
            expect(later.card("p1")).to_contain_text("ICU 1")
            expect(later.page.get_by_role("alert")).to_contain_text("No worker is scoring")
            later.page.get_by_label("Run").select_option("lesson")
            expect(later.alert("spo2_low")).to_be_visible()
            later.page.goto("about:blank")
        screen.page.goto("about:blank")
