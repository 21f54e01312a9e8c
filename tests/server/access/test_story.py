"""Signing in, in Chromium."""

from playwright.sync_api import expect

from oxywatch.monitor.times import HOUR_MS, MINUTE_MS
from tests.server.access.sites import PASSWORD, person
from tests.stories import vitals


def sign_in(screen, name, password=PASSWORD):
    screen.page.get_by_label("Name").fill(name)
    screen.page.get_by_label("Password").fill(password)
    screen.tap("Sign in")


def test_a_viewer_watches_and_a_clinician_admits_until_removed(
    open_site, behind_nginx, open_screen
):
    site = open_site(web_proxy="127.0.0.1")
    screen = open_screen(f"{behind_nginx(site.serve())}#patient=p1")
    page = screen.page
    sign_in(screen, "viewer", "not the password")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    assert screen.barriers() == []
    sign_in(screen, "viewer")
    expect(page.locator(".user")).to_contain_text("viewer")
    page.get_by_role("link", name="‹ Ward").click()
    expect(screen.card("p1")).to_be_visible()
    expect(page.get_by_role("button", name="Admit")).to_have_count(0)

    screen.tap("Sign out")
    sign_in(screen, "clinician")
    expect(page.locator(".user")).to_contain_text("clinician")
    assert [(c["name"], c["secure"]) for c in screen.context.cookies()] == [
        ("__Host-oxywatch", True)
    ]
    screen.tap("Admit")
    expect(page.get_by_label("Your name")).not_to_be_editable()
    screen.submit(
        "Admit", patient="new", bed="ICU 2", age=6, unit="months", weight_kg=7, height_cm=65,
        circulation="biventricular",
    )  # fmt: skip
    expect(screen.card("new")).to_be_visible()
    assert site.unit.rows("events", "new")[0]["by"] == "clinician"

    site.accounts.remove("clinician")
    expect(page.get_by_role("alert")).to_contain_text("Signed out")
    expect(page.locator(".bed")).to_have_count(0)
    assert screen.barriers() == []
    screen.tap("Sign in")
    expect(page.get_by_label("Password")).to_be_visible()
    screen.excuse("401")


def test_a_session_gives_notice_and_is_renewed_in_place_while_a_wall_needs_none(site, open_screen):
    site.accounts.put("wall", person("display"))
    url = site.serve()
    desk, wall = open_screen(url), open_screen(url)
    for screen, name in ((desk, "viewer"), (wall, "wall")):
        sign_in(screen, name)
        expect(screen.card("p1")).to_be_visible()
        expect(screen.page.get_by_role("alert")).to_have_count(0)

    site.now_ms += 13 * HOUR_MS - 20 * MINUTE_MS
    desk.page.reload()
    expect(desk.page.get_by_role("alert")).to_contain_text("signs out in 20 min")
    desk.tap("Stay signed in")
    desk.submit("Sign in", password="not the password")
    expect(desk.page.locator(".problem")).to_contain_text("wrong")
    desk.excuse("401")
    assert desk.barriers("dialog") == []
    desk.submit("Sign in", password=PASSWORD)
    expect(desk.page.get_by_role("alert")).to_have_count(0)

    site.now_ms += 12 * HOUR_MS
    site.unit.send(vitals(3, 7, spo2_pct=70))
    for screen in (desk, wall):
        expect(screen.alert("spo2_low")).to_be_visible()
    expect(wall.card("p1").get_by_role("link")).to_have_count(0)
    # The old session's stream may ask again before the new cookie has come.
    desk.errors = [error for error in desk.errors if "401" not in error]
