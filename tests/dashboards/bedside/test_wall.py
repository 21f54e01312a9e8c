"""The whole unit in view, from a phone to a wall, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from oxywatch.dashboards.bedside.board import Board
from tests.dashboards.bedside.units import COLLAPSED, MINUTES, child, serving_a_unit
from tests.stories import GAS, START, event, infant, pump, vitals

WHOLE_CARDS = """() => {
  const limit = Math.min(innerHeight, ...[...document.querySelectorAll(".below button, footer")]
    .map((bar) => bar.getBoundingClientRect().top));
  return [...document.querySelectorAll(".bed")]
    .filter((bed) => bed.getBoundingClientRect().bottom <= limit).length;
}"""
CLIPPED = """() => [...document.querySelectorAll(".bed, .bed :is(h2, .facts, .tile *, .alert)")]
  .filter((part) => part.scrollWidth > part.clientWidth + 1 && part.clientWidth
    || part.matches(".bed, h2") && part.scrollHeight > part.clientHeight + 2)
  .map((part) => part.textContent)"""


@pytest.fixture(scope="module")
def twenty_four(tmp_path_factory):
    yield from serving_a_unit(tmp_path_factory.mktemp("unit"), 24)


@pytest.fixture
def sixty(tmp_path):
    yield from serving_a_unit(tmp_path, 60)


def resized(screen, width, height):
    screen.page.set_viewport_size({"width": width, "height": height})
    screen.page.reload()
    expect(screen.card("p1")).to_be_visible()
    return screen.page


def test_twenty_four_beds_fit_1080p_and_a_laptop_says_how_many_do_not(twenty_four, open_screen):
    screen = open_screen(twenty_four)
    page = resized(screen, 1920, 1080)
    assert (page.evaluate(WHOLE_CARDS), page.evaluate(CLIPPED)) == (24, [])
    expect(page.locator(".bed").first).to_have_attribute("data-patient", "p1")
    expect(screen.card("p1").locator(".rest")).to_have_text("+4")
    expect(screen.value("svo2_est_pct", screen.card("p1"))).to_be_in_viewport()
    expect(screen.card("child-00")).to_contain_text("No SvO2 estimate: needs NIRS or a venous gas")
    for caveat in ("not the authors' fit", "never met a real child", "Fitted to simulation"):
        expect(page.get_by_text(caveat)).to_be_in_viewport()
        assert page.inner_text("body").count(caveat) == 1
    assert re.findall(r"\w+_\w+", page.inner_text("body")) == []

    resized(screen, 1366, 768)
    expect(page.locator(".below")).to_contain_text(f"{24 - page.evaluate(WHOLE_CARDS)} more beds")
    assert page.evaluate(CLIPPED) == []


def test_sixty_beds_fit_4k(sixty, open_screen):
    page = resized(open_screen(sixty), 3840, 2160)
    assert (page.evaluate(WHOLE_CARDS), page.evaluate(CLIPPED)) == (60, [])


@pytest.mark.parametrize(
    ("patient", "columns"),
    [("p1", ["spo2_pct", "hr_bpm", "map_mmhg"]), ("child-06", ["do2i", "svo2_pct", "map_mmhg"])],
)
def test_a_phone_opens_on_alerts_and_values_and_keeps_the_alerts_in_sight(
    twenty_four, open_screen, patient, columns
):
    screen = open_screen(f"{twenty_four}#patient={patient}", "phone")
    page = screen.page
    for column in columns:
        expect(screen.value(column)).to_be_in_viewport(ratio=1)
    for alert in page.locator(".alert").all():
        expect(alert).to_be_in_viewport(ratio=1)
        assert alert.locator("strong").bounding_box()["height"] < 50

    screen.panel("audit").scroll_into_view_if_needed()
    for name in page.locator(".alert strong").all_inner_texts():
        expect(page.locator(".pinned").get_by_text(name)).to_be_in_viewport(ratio=1)
    page.locator(".pinned").click()
    expect(page.locator(".pinned")).to_have_count(0)


def test_the_sickest_child_is_first_even_when_every_alert_is_acknowledged(unit):
    unit.send(
        child("a", "ICU 1", signs={"spo2_pct": 88}),
        child("b", "ICU 2", signs={"spo2_pct": 89, "hr_bpm": 200}),
        child("c", "ICU 3", signs={"spo2_pct": 52}),
        child("p1", "ICU 4", signs=COLLAPSED, gas=GAS | {"lactate_mmol_l": 11}),
    )
    board = Board(unit.host)
    before = [alert["id"] for alert in board.bed("live", "p1").alerts]
    for alert in before:
        unit.send(event("ack", MINUTES, alert=alert, by="nurse"))
        assert [alert["id"] for alert in board.bed("live", "p1").alerts] == before
    assert all("acknowledged" in alert for alert in board.bed("live", "p1").alerts)
    assert board.ward("live").order == ["p1", "c", "b", "a"]


def test_a_signal_is_overdue_ten_seconds_after_one_and_a_half_of_its_own_gaps(unit):
    fast = [event("vitals", 3 + seconds / 60, hr_bpm=120) for seconds in range(0, 10, 2)]
    in_batches = [event("vitals", m / 4, received=m // 4 + 1, spo2_pct=97) for m in range(12)]
    unit.send(fast, in_batches, event("vitals", 1, map_mmhg=60), event("vitals", 2, map_mmhg=60))
    overdue_ms = unit.host.readings.overdue_ms("live", "p1")
    after_s = {name: ms / 1000 - START.timestamp() for name, ms in overdue_ms.items()}
    assert after_s == {"hr_bpm": 188 + 3 + 10, "spo2_pct": 180 + 90 + 10}


def test_a_dead_feed_fades_with_what_is_worked_out_from_it(unit, desktop):
    unit.send(infant(), pump(0, 6), vitals(0, 7))
    expect(desktop.value("do2i")).to_have_text(re.compile(r"\d"))
    late = desktop.page.locator(".tile.late .label")
    expect(late).to_have_count(0)
    unit.send(vitals(7, 8))
    expect(late).to_contain_text(["DO2i", "SvO2", "Temp"])
    expect(late).to_have_count(3)
    unit.send(pump(8, 9), vitals(8, 9))
    expect(late).to_have_count(0)


def test_the_handover_has_every_standing_alert_and_no_screen_a_code_name(unit, desktop):
    unit.send(infant(limits={"spo2_low": 80}), vitals(0, 7, map_mmhg=36, hr_bpm=900, temp_c=39))
    desktop.card("p1").click()
    for text in ("MAP low since 08:03", "Temperature high since 08:05"):
        expect(desktop.panel("handover")).to_contain_text(text)
    expect(desktop.panel("rejected")).to_contain_text("HR 900 is outside")
    assert re.findall(r"\w+_\w+", desktop.page.locator(".intensive").inner_text()) == []
