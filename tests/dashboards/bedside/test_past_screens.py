"""Finding a past stay, and opening its report and its replay, from the keyboard."""

import httpx
from playwright.sync_api import expect

from tests.dashboards.report.reading import save
from tests.server.test_commands import running, url_of
from tests.stories import event, infant, phase, pump, vitals


def opened_by(screen, follow):
    with screen.context.expect_page() as opening:
        follow()
    opening.value.on("pageerror", lambda error: screen.errors.append(str(error)))
    opening.value.on("console", lambda m: m.type == "error" and screen.errors.append(m.text))
    return opening.value


def test_a_past_stay_is_found_reported_and_replayed(unit, desktop):
    name, page = "<b>é:1%20", desktop.page
    stay = [
        infant(bed="ICU 7"),
        *vitals(0, 6),
        *vitals(6, 12, spo2_pct=70),
        phase(12, "discharged"),
    ]
    unit.send([each | {"patient": name} for each in stay])
    unit.send([event("case", 1440, patient=f"later-{n}", bed="ICU 17") for n in range(26)])
    page.get_by_role("link", name="Past stays").press("Enter")
    status = page.locator(".past [role=status]")
    expect(status).to_have_text("1–25 of 27 stays")
    page.get_by_role("button", name="Older").press("Enter")
    expect(status).to_have_text("26–27 of 27 stays")
    page.get_by_label("From", exact=True).fill("2027-01-05")
    expect(status).to_have_text("1–25 of 26 stays")
    page.get_by_label("Bed", exact=True).press_sequentially("icu 7")
    expect(status).to_have_text("No stay fits this search.")
    page.get_by_label("From", exact=True).fill("")
    page.get_by_label("To", exact=True).fill("2027-01-04")
    expect(page.locator(".past li strong")).to_have_text([name])

    report = opened_by(desktop, lambda: page.get_by_role("link", name="Report of").press("Enter"))
    expect(report.locator("h1")).to_have_text(name)
    expect(report.locator("body")).to_contain_text("spo2_low")
    expect(report.locator("dl.facts")).not_to_have_css("display", "block")

    # Once another tab has taken the focus, headless Chromium may follow no link on Enter.
    replay = opened_by(desktop, page.get_by_role("link", name="Replay of").click)
    expect(replay).to_have_title("Replay · oxywatch")
    slider, alert = replay.get_by_role("slider"), replay.locator(".alert[data-rule=spo2_low]")
    replay.get_by_label("Speed").select_option("1800")
    expect(replay.get_by_role("button", name="Play")).to_be_visible()
    expect(slider).to_have_attribute("aria-valuetext", "4 Jan 2027 08:12")
    slider.press("Home")
    for _ in range(3):
        slider.press("ArrowRight")
    expect(replay.locator("header time")).to_contain_text("08:03")
    expect(desktop.value("spo2_pct", replay).first).to_have_text("97")
    expect(alert).to_have_count(0)
    slider.fill("11")
    expect(alert.first).to_be_visible()
    expect(replay.get_by_role("button", name="Acknowledge")).to_have_count(0)
    expect(replay.get_by_role("button", name="Sound")).to_have_count(0)
    slider.press("Home")
    expect(replay.locator("header time")).to_contain_text("08:00")
    replay.get_by_label("Speed").select_option("1")
    replay.get_by_role("button", name="Play").press("Enter")
    replay.get_by_role("button", name="Pause").press("Enter")
    expect(replay.get_by_role("button", name="Play")).to_be_focused()
    expect(page).to_have_title("oxywatch")

    hide = "(value) => Object.defineProperty(document, 'hidden', { value, configurable: true })"
    with replay.expect_event("requestfailed", lambda request: "api/updates" in request.url):
        replay.evaluate(hide, True)
    with replay.expect_request(lambda request: request.url.endswith("&speed=0")):
        replay.evaluate(hide, False)
    expect(replay).to_have_title("Replay · oxywatch")


def test_the_demo_plays_recordings_and_passes_over_the_time_between_them(open_screen, tmp_path):
    sheet = tmp_path / "pump.csv"
    sheet.write_text("Time,SpO2,MAP\n" + "".join(f"09:{n:02},91,55\n" for n in range(5)))
    january = save(tmp_path / "a.jsonl", [infant()], pump(0, 3))
    arguments = january, sheet, "--patient", "undated", "--port", "0"
    with running("demo", *arguments, TMPDIR=str(tmp_path), TZ="Asia/Tokyo") as demo:
        screen = open_screen(url := url_of(demo), "phone")
        expect(screen.page).to_have_title("Replay · oxywatch")
        expect(screen.card("p1")).to_be_visible()
        expect(screen.page.get_by_role("button", name="Play")).to_be_visible()
        expect(screen.card("undated")).to_have_count(0)
        screen.page.get_by_role("slider").fill("3")
        expect(screen.value("spo2_pct", screen.card("undated"))).to_have_text("91")
        with httpx.Client(base_url=url, trust_env=False) as client:
            report = client.get("api/past/report?patient=undated&timezone=Asia/Tokyo").text
            assert "need not be what sounded" in report
            assert "<td>09:00</td>" in report
            note = {"type": "case", "patient": "new", "by": "AB", "admits": True, "fields": {}}
            assert "cannot be changed" in client.post("api/entries", json=note).text
        screen.page.goto("about:blank")
    assert demo.returncode == 0
    assert list(tmp_path.glob("oxywatch-demo-*")) == []


def test_a_link_to_a_missing_stay_says_so_and_offers_nothing_of_it(unit, open_screen):
    screen = open_screen(f"{unit.serving.url}#run=stay:live:nobody&patient=nobody")
    expect(screen.page.locator("main")).to_contain_text("This stay is not kept")
    expect(screen.page.get_by_text("Disconnected")).to_have_count(0)
    screen.page.get_by_role("link", name="Past stays").click()
    expect(screen.page.get_by_text("No stay is kept yet")).to_be_visible()
    screen.excuse("404")

    screen.page.goto(f"{unit.serving.url}#patient=nobody")
    expect(screen.page.locator("main")).to_contain_text("No such patient")
    expect(screen.page.get_by_role("link", name="Report of")).to_have_count(0)
