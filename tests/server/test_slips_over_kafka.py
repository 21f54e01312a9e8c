"""Slips and their repair on the page, with Kafka and a worker behind it, on the real clock."""

import re

import httpx
from playwright.sync_api import expect

from oxywatch.monitor.times import MINUTE_MS, rfc3339
from oxywatch.streams.host import wall_ms
from tests.dashboards.bedside.test_slips import entry, undo
from tests.server.test_commands import running, url_of
from tests.stories import PUMP, infant


def half_an_hour_of_bypass():
    now_ms = wall_ms()
    times = [rfc3339(now_ms - minutes * MINUTE_MS) for minutes in range(30, -1, -1)]
    sample = PUMP | {"type": "cpb", "patient": "p1", "ci_l_min_m2": None, "flow_l_min": 1}
    return [infant(bed="Theatre 1") | {"time": times[0]}, *(sample | {"time": t} for t in times)]


def test_slips_are_put_right_over_kafka(kafka, open_screen):
    with (
        running("serve", "--port", "0", **kafka.environ) as server,
        running("worker", **kafka.environ),
    ):
        screen = open_screen(f"{url_of(server)}#patient=p1")
        page, timers = screen.page, screen.panel("timers")
        page.evaluate("sessionStorage.setItem('oxywatch.author', 'RN')")
        expect(page.locator(".kind")).to_have_text("Live", timeout=90_000)
        httpx.post(f"{screen.url}api/events", json=half_an_hour_of_bypass(), trust_env=False)
        # 10 × (1 L/min over 0.361 m²) × 1.34 × 10.1 g/dL × 0.995
        expect(screen.value("do2i")).to_have_text("373")

        screen.tap("Clamp on")
        screen.tap("Correct", entry(screen, "Clamp on"))
        screen.submit("Correct", ago=20)
        expect(timers.locator("[data-column=clamp_min] dd")).to_have_text(re.compile("^2[01] min"))
        screen.tap("Post-bypass")
        expect(timers).to_contain_text("Pump runs")
        undo(screen, "Post-bypass")
        expect(timers.locator("h2")).to_have_text("Pump run 1")

        screen.tap("Correct weight")
        screen.submit("Correct", weight_kg=70, reason="misread")
        screen.submit("Keep it anyway")
        screen.excuse("409")
        expect(screen.alert("o2_supply_low")).to_have_class(re.compile("calling"))
        undo(screen, "Weight 70 kg")
        expect(screen.alert("o2_supply_low")).to_have_count(0)
        expect(screen.panel("episodes")).to_contain_text(re.compile("O2 supply lowRetracted"))
        expect(screen.value("do2i")).to_have_text("373")
        expect(timers).to_contain_text("Below target 0 of")
        page.goto("about:blank")
