"""Clinicians' walk-throughs, in Chromium."""

import re

from playwright.sync_api import expect

from oxywatch.replay.player import Player, restaged
from oxywatch.replay.recording import from_events
from tests.dashboards.bedside.screens import Serving
from tests.stories import GAS, event, infant, phase, pump, vitals

DASHES = "– –"


def declare(screen, name):
    screen.tap(name)
    expect(screen.page.get_by_role("button", name=name, exact=True)).to_have_attribute(
        "aria-pressed", "true"
    )


def test_a_norwood_from_a_mistyped_weight_to_an_undeclared_stop(unit, screen):
    page = screen.page
    screen.tap("Admit")
    screen.submit(
        "Admit", patient="p1", bed="Theatre 1", age=5, unit="days", weight_kg=32, height_cm=50,
        circulation="mixing", by="perfusionist",
    )  # fmt: skip
    expect(page.locator(".problem")).to_contain_text("Weight 32 kg does not fit")
    screen.excuse("409")
    screen.submit("Keep it anyway")
    screen.card("p1").click()

    def flowing(start, stop, flow_l_min, temp_c):
        blood = {"hb_g_dl": 12, "sao2_pct": 100, "svo2_pct": 80, "temp_c": temp_c}
        nirs = {"nirs_left_pct": 72, "nirs_right_pct": 70, "map_mmhg": 40}
        for minute in range(start, stop):
            unit.send(event("cpb", minute + 0.5, flow_l_min=flow_l_min, **blood))
            unit.send(event("vitals", minute + 0.5, **nirs))
        unit.until(stop + 0.1)

    # 10 × 1.34 × 12 g/dL × 0.6 L/min over Haycock's 0.738 m², and then over 0.214 m².
    declare(screen, "Bypass")
    flowing(0, 10, 0.6, 34)
    expect(screen.value("do2i")).to_have_text("131")
    expect(screen.alert("o2_supply_low")).to_contain_text("✱✱✱")
    screen.tap("Correct weight")
    screen.submit("Correct", weight_kg="3,2", reason="decimal point")
    expect(screen.value("do2i")).to_have_text("451")
    expect(screen.panel("timers")).to_contain_text("Below target 0 of 10 min")
    expect(screen.panel("audit")).to_contain_text(
        re.compile(r"Weight 3.2 kg \(was 32 kg\).*screen showed.*DO2i 131\)perfusionist")
    )

    flowing(10, 12, 0.6, 34)
    expect(screen.panel("episodes")).to_contain_text("O2 supply lowRetracted at 08:10")
    expect(page.locator(".alert")).to_have_count(0)
    expect(screen.value("oer_10")).to_have_text(re.compile(r"0\.\d\d"))
    screen.tap("Raise Hb")
    expect(screen.panel("what-if")).to_contain_text("DO2i 489")

    declare(screen, "Arrest")
    flowing(12, 20, 0, 18)
    declare(screen, "Cerebral perfusion")
    flowing(20, 26, 0.15, 18)
    expect(page.locator("[data-column=cerebral_min] dd")).to_have_text("6 min")
    expect(page.locator("[data-column=arrest_min] dd")).to_have_text("8 min")
    expect(screen.value("oer_10")).to_have_text(DASHES)
    expect(screen.value("nirs_left_pct")).to_have_text("72")
    expect(page.locator(".alert")).to_have_count(0)

    declare(screen, "Bypass")
    flowing(26, 30, 0.6, 18)
    flowing(30, 32, 0, 18)
    screen.tap("Pause 10 min", screen.alert("pump_stopped"))
    expect(screen.alert("pump_stopped")).to_contain_text("paused until 08:42 · perfusionist")
    expect(screen.alert("pump_stopped")).to_have_class(re.compile("quiet"))
    screen.tap("Resume", screen.alert("pump_stopped"))
    expect(screen.alert("pump_stopped")).to_have_class(re.compile("calling"))
    screen.tap("Pause 10 min", screen.alert("pump_stopped"))
    expect(screen.alert("pump_stopped")).to_have_class(re.compile("quiet"))
    flowing(32, 44, 0, 18)
    expect(screen.alert("pump_stopped")).to_have_class(re.compile("calling"))


def test_a_glenn_desaturates_at_three_and_the_model_waits_for_an_svc_gas(unit, screen):
    page, night = screen.page, 19 * 60
    lines = {"glenn_mmhg": 14, "atrial_mmhg": 5, "map_mmhg": 70}
    unit.until(night - 20)
    unit.send(
        infant(circulation="glenn", bed="ICU 9") | {"time": event("case", night - 20)["time"]},
        event("case", night - 20, patient="calm", bed="ICU 1"),
        vitals(night - 20, night, spo2_pct=82, **lines),
        vitals(night, night + 6, spo2_pct=68, **lines | {"glenn_mmhg": 17}),
    )
    expect(page.locator(".bed h2")).to_have_text(["ICU 9", "ICU 1"])
    expect(screen.alert("spo2_low")).to_contain_text("since 03:02")
    screen.card("p1").locator(".head").click()
    expect(screen.value("gradient")).to_have_text("12")
    expect(screen.panel("glenn")).to_contain_text("It needs a gas from the SVC")

    screen.tap("Enter gas")
    screen.submit("Save gas", site="svc", so2_pct=450, hb_g_dl=14.5, by="intensivist")
    expect(page.locator(".problem")).to_contain_text("450 is outside")
    screen.excuse("422")
    screen.submit("Save gas", so2_pct=45)
    expect(screen.panel("glenn").locator(".bar")).to_have_count(8)
    [score] = unit.rows("glenn")
    for text in (score["inputs"], "thrombosis", "Fitted to simulation only"):
        expect(screen.panel("glenn")).to_contain_text(text)

    screen.tap("Withdraw", screen.panel("gases"))
    screen.submit("Withdraw", reason="another child's sample")
    expect(screen.panel("glenn").locator(".bar")).to_have_count(0)
    unit.send(event("gas", night + 5, fio2=0.3, **GAS))
    expect(screen.panel("gases")).to_contain_text("Arterial")
    expect(screen.panel("vq")).to_have_count(0)


def test_a_transfer_into_a_bed_that_another_child_has_just_left(unit, screen):
    page = screen.page
    before = [e | {"patient": "before"} for e in vitals(0, 40, spo2_pct=71)]
    unit.send(
        infant(bed="Theatre 1"), infant(patient="before", bed="ICU 4"), before,
        pump(0, 20), event("mark", 2, what="clamp_on"), event("mark", 14, what="clamp_off"),
        phase(20, "post_bypass"), vitals(20, 25), phase(25, "transport"),
        event("gas", 18, lactate_mmol_l=2.4, **GAS),
    )  # fmt: skip
    expect(screen.card("p1")).to_contain_text("Transport · 14 min")
    expect(screen.value("spo2_pct", screen.card("p1"))).to_have_text(DASHES)
    expect(screen.card("p1")).to_contain_text("last 08:24")

    unit.send(event("case", 39, bed="ICU 4"), phase(39, "icu"))
    expect(page.locator(".clash")).to_have_count(2)
    screen.card("before").locator(".head").click()
    screen.tap("Discharge")
    screen.submit("Discharge", by="nurse")
    expect(page.locator(".who")).to_contain_text("Discharged")
    unit.send(vitals(40, 45, fio2=0.4), event("gas", 44, pn2_mmhg=430, hb_g_dl=11, **GAS))

    page.get_by_role("link", name="‹ Ward").click()
    expect(page.locator(".bed h2")).to_have_text(["ICU 4"])
    screen.card("p1").locator(".head").click()
    handover = screen.panel("handover")
    for text in ("Bypass (min)20", "Clamp (min)12", "2.4 mmol/L, 26 min ago", "Alerts nowNone"):
        expect(handover).to_contain_text(text)
    expect(screen.value("spo2_pct")).to_have_text("97")
    expect(screen.value("do2i")).to_have_count(0)
    expect(page.locator(".alert")).to_have_count(0)
    expect(page.locator("[data-chart=supply] canvas")).to_be_visible()
    expect(page.locator("[data-chart=distribution] canvas")).to_be_visible()


def test_a_lost_server_is_announced_and_the_page_recovers_by_itself(unit, screen):
    unit.send(infant(), vitals(0, 3))
    expect(screen.value("spo2_pct")).to_have_text("97")
    unit.serving.stop()
    expect(screen.page.get_by_role("alert")).to_contain_text("Disconnected")
    expect(screen.page.locator(".value")).to_have_text([DASHES] * 4)

    unit.send(vitals(3, 4, spo2_pct=94))
    unit.serving = Serving(unit.host, unit.serving.port)
    expect(screen.value("spo2_pct")).to_have_text("94")
    expect(screen.page.get_by_role("alert")).to_have_count(0)
    screen.errors = [error for error in screen.errors if not re.search("net::ERR_|502", error)]


def test_a_server_that_hangs_counts_as_lost_within_ten_seconds(unit, desktop):
    unit.send(infant(), vitals(0, 3))
    desktop.page.clock.install()
    desktop.page.reload()
    expect(desktop.value("spo2_pct")).to_have_text("97")
    with unit.host.rows.transaction():
        desktop.page.wait_for_timeout(300)
        desktop.page.clock.pause_at(desktop.page.evaluate("Date.now()") / 1000 + 1)
        desktop.page.clock.run_for(8_000)
        expect(desktop.page.get_by_role("alert")).to_contain_text("Disconnected")


def test_a_backlog_never_looks_live(unit, desktop):
    unit.send(infant(), vitals(0, 3))
    expect(desktop.page.locator(".kind")).to_have_text("Live")
    unit.now_ms += 20_000
    expect(desktop.page.get_by_role("alert")).to_contain_text("Scoring is 20 s behind")
    expect(desktop.value("spo2_pct")).to_have_text(DASHES)
    expect(desktop.page.locator(".kind")).to_have_count(0)
    assert desktop.barriers() == []


def test_a_replay_is_marked_kept_apart_and_aged_on_its_own_clock(unit, desktop):
    page = desktop.page
    recording = from_events([infant(bed="Old bed"), *vitals(0, 10, spo2_pct=60)])
    player = Player(restaged(recording, "teaching", -400 * 86_400_000))
    unit.host.play(player.until(player.start_ms + 330_000))
    unit.send(infant(bed="Live bed"))
    page.reload()
    expect(page.locator(".bed h2")).to_have_text(["Live bed"])
    expect(page.locator(".alert")).to_have_count(0)

    page.get_by_label("Run").select_option("teaching")
    expect(page.locator(".kind")).to_have_text("Replay, not live")
    expect(page.locator("[data-column=spo2_pct]")).to_contain_text("6030 s ago")
    expect(desktop.alert("spo2_low")).to_be_visible()
    expect(page.get_by_role("button")).to_have_count(0)


def test_names_stay_text_everywhere(unit, desktop):
    page, markup = desktop.page, "<script>window.ran=1</script><img src=x>"
    odd = "a/b&c#d =1+1"
    unit.send(infant(bed="<script>"), infant(patient=odd, bed="=1+1"))
    unit.send([e | {"patient": odd} for e in vitals(0, 4, spo2_pct=60)])
    expect(page.locator(".bed h2")).to_have_text(["=1+1", "<script>"])
    desktop.tap("Sound off")
    desktop.card("p1").click()
    expect(page.locator(".elsewhere")).to_contain_text("=1+1")
    desktop.tap("Note")
    expect(page.get_by_role("dialog")).to_contain_text("Note on <script>")
    desktop.submit("Save note", text=markup, by=markup)
    expect(desktop.panel("audit")).to_contain_text(f"Note · {markup}{markup}")
    page.locator(".elsewhere").click()
    desktop.tap("Acknowledge")
    expect(desktop.alert("spo2_low")).to_contain_text(markup)
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 1]


def test_a_trouble_shows_over_a_ward_that_is_still_live(unit, desktop):
    unit.send(infant(), vitals(0, 3))
    unit.host.troubles.report("webhook", "Alerts are not reaching the pagers.")
    expect(desktop.page.get_by_role("alert")).to_contain_text("not reaching the pagers")
    expect(desktop.page.locator(".kind")).to_have_text("Live")
    unit.host.troubles.report("webhook", "")
    expect(desktop.page.get_by_role("alert")).to_have_count(0)
