"""Every screen and dialog, by the keyboard alone and under axe-core."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboards.bedside.units import child, serving_a_unit
from tests.stories import vitals

CONTROLS = """[...document.querySelectorAll("*")].filter((each) =>
  (each.onclick || each.onchange || each.matches("a[href], button, input, select, summary"))
  && !each.disabled && each.checkVisibility())"""
NOTE_FOCUS = """() => {
  window.reached = new Set();
  addEventListener("focusin", ({ target }) => reached.add(target));
}"""
SHAPE = "(dialog) => [...dialog.querySelectorAll('[name]')].map((each) => each.name).join()"
ASK_FOR_NO_NAME = re.compile(r"^(Sound|Raise|Lower|Reset|PaO2 at|\d+ h$|Whole stay|▼)")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    yield from serving_a_unit(tmp_path_factory.mktemp("unit"), 11)


def tab_to_and_press(page, button):
    """With no other key between them, two quick presses of Enter are taken for a double tap."""
    page.keyboard.press("Tab")
    button.press("Enter")


def out_of_the_keyboards_reach(page):
    page.evaluate(NOTE_FOCUS)
    stops = page.evaluate(f"{CONTROLS}.length + document.querySelectorAll('[tabindex]').length")
    for _ in range(stops + 10):  # a date takes several
        page.keyboard.press("Tab")
    return page.evaluate(f"{CONTROLS}.filter((c) => !reached.has(c)).map((c) => c.outerHTML)")


@pytest.mark.parametrize(
    ("address", "size"),
    [
        ("", "desktop"),
        ("", "phone"),
        ("patient=p1", "phone"),
        ("patient=child-05", "desktop"),
        ("patient=child-06", "desktop"),
        ("patient=child-07", "tablet"),
        ("past", "phone"),
        ("run=stay:live:p1&patient=p1", "desktop"),
    ],
)
def test_a_screen_has_no_barrier_and_no_code_name(url, open_screen, address, size):
    screen = open_screen(f"{url}#{address}", size)
    expect(screen.page.locator(".tile, .past li").first).to_be_visible()
    if screen.page.locator(".replay").count():
        screen.page.get_by_label("Time", exact=True).press("End")
        expect(screen.alert("lactate_high")).to_be_visible()
    assert screen.barriers() == []
    assert out_of_the_keyboards_reach(screen.page) == []
    assert re.findall(r"\w+_\w+", screen.page.inner_text("body")) == []


def test_a_stays_report_has_no_barrier_on_a_phone(url, open_screen):
    screen = open_screen(url, "phone")
    screen.page.goto(f"{url}api/past/report?run=live&patient=p1")
    assert screen.barriers() == []


def test_each_dialog_opens_by_a_key_has_no_barrier_and_gives_the_focus_back(url, open_screen):
    """Nobody has given their name, so even a one-tap entry opens a dialog, and nothing is saved."""
    screen, labels, shapes = open_screen(url), set(), set()
    page, dialog = screen.page, screen.page.get_by_role("dialog")
    for address in ("", "patient=child-06", "patient=child-07"):
        page.goto(f"{url}#{address}")
        page.reload()
        expect(page.locator(".tile").first).to_be_visible()
        for button in page.get_by_role("button", disabled=False).element_handles():
            label = button.get_attribute("aria-label") or button.inner_text()
            if label in labels or ASK_FOR_NO_NAME.match(label):
                continue
            labels.add(label)
            tab_to_and_press(page, button)
            if not dialog.count():
                continue
            if (shape := dialog.evaluate(SHAPE)) not in shapes:
                shapes.add(shape)
                assert (label, screen.barriers("dialog")) == (label, [])
                assert re.findall(r"\w+_\w+", dialog.inner_text()) == []
            page.keyboard.press("Escape")
            expect(dialog).to_have_count(0)
            assert button.evaluate("(button) => button === document.activeElement"), label
    assert len(shapes) >= 8


def test_the_focus_stays_on_a_bed_that_changes_its_rank_and_keys_acknowledge_its_alert(
    unit, desktop
):
    page = desktop.page
    unit.send(child("calm", "ICU 1", until=2), child("p1", "ICU 2", until=2))
    link = desktop.card("p1").get_by_role("link")
    link.focus()
    unit.send(vitals(2, 6, spo2_pct=70))
    expect(page.locator(".bed h2")).to_have_text(["ICU 2", "ICU 1"])
    expect(link).to_be_focused()

    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    page.keyboard.type("nurse\n")
    expect(desktop.alert("spo2_low")).to_contain_text("✓ nurse")
    assert desktop.barriers() == []
    tab_to_and_press(page, page.get_by_role("button", name="Undo"))
    expect(desktop.alert("spo2_low")).not_to_contain_text("✓ nurse")
