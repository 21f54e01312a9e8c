"""Each slip and its undoing, in Chromium. `twin` has the same data, and nobody slips there."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.stories import GAS, event, infant, phase, pump, vitals

COLD = {"temp_c": 18, "svo2_pct": 95}


def both(*parts):
    events = [e for part in parts for e in (part if isinstance(part, list) else [part])]
    return events + [twin(e) for e in events]


def twin(each):
    return each | {"patient": "twin"} | ({"bed": "Theatre 9"} if "bed" in each else {})


def assert_as_the_twins(unit):
    ours, theirs = (
        [row | {"patient": "", "revision": 0} for row in unit.rows("minutes", patient)]
        for patient in ("p1", "twin")
    )
    assert ours == theirs != []


def signed(open_screen, unit, place="#patient=p1", size="desktop"):
    screen = open_screen(unit.serving.url + place, size)
    screen.page.evaluate("sessionStorage.setItem('oxywatch.author', 'RN')")
    return screen


def entry(screen, words):
    return screen.panel("audit").locator("tr:not(.struck)", has_text=words)


def undo(screen, words):
    bar = screen.page.locator(".undo")
    expect(bar).to_contain_text(words)
    screen.tap("Undo", bar)
    expect(bar).to_contain_text("Undone")


@contextmanager
def held_clock(page):
    """It keeps two taps as quick as a finger's, however loaded the machine."""
    expect(page.locator(".settling")).to_have_count(0)
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 1)
    yield
    page.clock.resume()


def double_tap(screen, button):
    """Two separate taps on one spot, whatever has come to lie there after the first."""
    page = screen.page
    with held_clock(page):
        button.hover()
        for _ in range(2):
            page.mouse.down()
            page.mouse.up()
            page.wait_for_timeout(500)


def test_slips_in_theatre_leave_the_timers_and_totals_of_a_run_with_none(unit, open_screen):
    unit.send(both(infant(bed="Theatre 1"), vitals(0, 3)))
    screen = signed(open_screen, unit)
    page, timers = screen.page, screen.panel("timers")

    def timer(name):
        return timers.locator(f"[data-column={name}] dd")

    expect(page.get_by_role("link", name="Theatre view")).to_have_attribute("aria-current", "page")
    expect(page.get_by_role("button", name="Arrest")).to_be_disabled()

    # Confirming an inferred phase does not zero its clock.
    unit.send(both(pump(3, 10)))
    unit.until(10.5)
    screen.tap("Bypass")
    expect(timers.locator(".running")).to_have_text("Bypass7:30")

    # The clamp went on at 08:06, is marked late, and by a double tap.
    double_tap(screen, page.get_by_role("button", name="Clamp on"))
    expect(entry(screen, "Clamp")).to_have_count(1)
    screen.tap("Correct", entry(screen, "Clamp on"))
    screen.submit("Correct", at="0806", reason="hands were full")
    expect(timer("clamp_min")).to_have_text("4 min")
    with held_clock(page):
        page.get_by_role("button", name="Clamp off").press("Enter")
        expect(page.get_by_role("button", name="Clamp on")).to_be_focused()
        page.keyboard.press("Enter")
    undo(screen, "Theatre 1: Clamp off")

    # Arrest began at 08:11, and is tapped three minutes late.
    unit.send(twin(event("mark", 6, 10.5, what="clamp_on")), twin(phase(11, "arrest")))
    unit.send(both(pump(10, 11, **COLD), pump(11, 14, ci_l_min_m2=0, **COLD)))
    unit.until(14)
    screen.tap("Arrest")
    expect(entry(screen, "Arrest")).to_have_count(1)
    screen.tap("Earlier…")
    screen.submit("Declare", phase="arrest", ago=60)
    expect(page.locator(".problem")).to_have_text(re.compile("07:14 is before .* at 08:00"))
    screen.excuse("409")
    screen.submit("Declare", ago=3)
    expect(timers.locator(".running")).to_have_text("Arrest3:00")
    expect(timer("arrest_min")).to_have_text("3 min")

    # With the pump silent, Post-bypass is tapped by mistake: undone once, and tapped back once.
    unit.until(15.8)
    screen.tap("Post-bypass")
    unit.until(16.2)
    undo(screen, "Post-bypass")
    expect(timer("arrest_min")).to_have_text("5 min")
    unit.until(16.8)
    screen.tap("Post-bypass")
    expect(timers).to_contain_text("Pump runs")
    unit.send(twin(phase(17.18, "bypass")))
    screen.tap("Bypass")
    expect(timer("clamp_min")).to_have_text("11 min")

    unit.send(both(pump(18, 25)))
    unit.until(25.1)
    expect(timers.locator("h2")).to_have_text("Pump run 1")
    expect(timers.locator("dd")).to_have_text(["16 min", "19 min", "6 min", "0 min"])
    expect(screen.panel("audit").locator(".struck")).to_have_count(5)
    assert_as_the_twins(unit)


def test_a_gas_is_timed_corrected_withdrawn_and_restored_from_its_row(unit, open_screen):
    unit.send(both(infant(bed="ICU 1"), vitals(0, 20)))
    screen = signed(open_screen, unit, size="tablet")
    gases, lactate = screen.panel("gases"), screen.value("lactate_mmol_l")
    screen.tap("Enter gas")
    screen.submit("Save gas", **GAS | {"ph": 738}, lactate_mmol_l=21, at="8:15")
    expect(screen.page.locator(".problem")).to_have_text("pH 738 is outside 6 to 8.2")
    screen.excuse("422")
    screen.submit("Save gas", ph=7.38)
    expect(gases).to_contain_text("08:1508:19 · RN")
    unit.send(both(vitals(20, 22)))
    expect(lactate).to_have_text("21.0")

    screen.tap("Correct", gases)
    screen.submit("Correct", lactate_mmol_l=2.1, at="08:12")
    expect(lactate).to_have_text("2.1")
    undo(screen, "Gas corrected")
    expect(lactate).to_have_text("21.0")
    screen.tap("Correct", gases)
    screen.submit("Correct", lactate_mmol_l=2.1, at="08:12")
    expect(lactate).to_have_text("2.1")

    screen.tap("Withdraw", gases)
    screen.submit("Withdraw", reason="another child's")
    expect(gases).to_contain_text("Withdrawn by RN: another child's")
    expect(lactate.filter(has_text="2.1")).to_have_count(0)
    screen.tap("Restore")
    screen.submit("Restore")
    expect(lactate).to_have_text("2.1")
    unit.send(twin(event("gas", 12, 21, lactate_mmol_l=2.1, **GAS)), both(vitals(22, 24)))
    assert_as_the_twins(unit)


def test_limits_are_challenged_and_a_form_leaves_a_colleagues_change_alone(unit, open_screen):
    unit.send(infant(bed="ICU 1"), vitals(0, 6, spo2_pct=80, map_mmhg=30))
    screen = signed(open_screen, unit)
    page, low = screen.page, screen.alert("spo2_low")
    expect(page.locator(".phases button")).to_have_text(
        ["Pre-bypass", "Transport", "Intensive care", "ECMO", "Earlier…"]
    )
    double_tap(screen, low.get_by_role("button", name="Pause 10 min"))
    assert [a["rule"] for a in unit.rows("alerts") if "paused_until" in a] == ["spo2_low"]
    undo(screen, "SpO2 low paused")
    expect(low).to_have_class(re.compile("calling"))

    screen.tap("Bed and limits")
    expect(page.get_by_label("SpO2 low (profile 90)")).to_be_visible()
    unit.send(event("case", 5, bed="ICU 2", circulation="fontan"))
    screen.submit("Save", spo2_low=780)
    expect(page.locator(".problem")).to_contain_text("SpO2 low 780 is impossible")
    page.get_by_label("SpO2 low (profile 90)").fill("7.8")
    double_tap(screen, page.get_by_role("button", name="Save"))
    expect(page.locator(".problem")).to_have_text("SpO2 low 7.8 is far from the profile's 85.")
    screen.submit("Keep it anyway")
    screen.excuse("409")
    screen.excuse("422")
    expect(page.locator(".who")).to_contain_text(re.compile("ICU 2.*Fontan"))
    unit.send(vitals(6, 9, spo2_pct=80, map_mmhg=30))
    expect(low).to_contain_text("ended")
    screen.tap("Withdraw", entry(screen, "Limits SpO2 low 7.8"))
    screen.submit("Withdraw")
    expect(low).not_to_contain_text("ended")

    screen.tap("Bed and limits")
    screen.submit("Save", circulation="glenn", since="start")
    expect(entry(screen, "Corrected")).to_contain_text("Circulation Glenn (was Fontan)")
    expect(entry(screen, "Admitted")).to_contain_text("Age 5 months · Bed ICU 1")
    expect(screen.panel("audit")).not_to_contain_text(re.compile("[_{]"))


def test_a_child_is_admitted_moved_and_brought_back_by_the_keyboard_alone(unit, open_screen):
    unit.send(vitals(0, 3), infant(patient="other", bed="ICU 7"))
    screen = signed(open_screen, unit, "")
    page, keys = screen.page, screen.page.keyboard
    problem = page.locator(".problem")

    def work(name, *typed):
        """Tabs to the button, and fills the form that it opens, field by field."""
        page.get_by_role("button", name=name, exact=True).wait_for()
        keys.press("Tab")
        while page.evaluate("document.activeElement.textContent") != name:
            keys.press("Tab")
        keys.press("Enter")
        for text in typed:
            keys.type(text)
            keys.press("Tab")

    work("Admit", "p1", "icu 7 ", "6", "m", "7", "65", "G")
    keys.press("Enter")
    expect(problem).to_have_text("ICU 7 is occupied by other.")
    screen.excuse("409")
    work("Keep it anyway")
    expect(page.locator(".clash")).to_have_count(2)
    assert "bsa_m2" in unit.rows("minutes")[0]

    page.goto(f"{unit.serving.url}#patient=p1")
    work("Discharge")
    keys.press("Tab")
    keys.press("Tab")
    keys.press("Enter")
    expect(page.locator(".undo")).to_contain_text("icu 7: Discharged")
    expect(page.locator(".who")).to_contain_text("Discharged")
    work("Intensive care")
    expect(problem).to_contain_text("a phase reopens it. ICU 7 is occupied by other.")
    screen.excuse("409")
    keys.press("Escape")
    keys.press("Control+z")
    expect(page.locator(".who .phase")).to_have_text("Intensive care")
    assert [row["kind"] for row in unit.rows("events")] == ["case", "phase", "withdrawal"]


def test_a_false_alert_goes_with_the_slip_that_raised_it(unit, open_screen):
    unit.send(infant(bed="ICU 1"), vitals(0, 5))
    screen = signed(open_screen, unit)
    screen.tap("Enter gas")
    screen.submit("Save gas", site="arterial", lactate_mmol_l=12)
    expect(screen.panel("gases")).to_contain_text("12.0")
    unit.send(vitals(5, 7))
    expect(screen.alert("lactate_high")).to_have_class(re.compile("high calling"))

    screen.tap("Correct", screen.panel("gases"))
    screen.submit("Correct", lactate_mmol_l=1.2)
    expect(screen.alert("lactate_high")).to_have_count(0)
    expect(screen.panel("episodes").locator(".struck")).to_contain_text("Retracted at 08:06")
    expect(screen.panel("handover")).not_to_contain_text("Lactate high")


def test_a_new_childs_card_and_entries_say_only_what_is_so(unit, open_screen):
    unit.send(infant(bed="ICU 1"), vitals(0, 1), infant(patient="other", bed="icu-01"))
    screen = signed(open_screen, unit, "")
    expect(screen.page.locator(".clash")).to_have_count(2)
    expect(screen.card("p1").locator(".trend")).to_have_text("No SpO2 trend in the last hour")

    screen.card("p1").locator(".head").click()
    screen.tap("Bed and limits")
    screen.submit("Save", spo2_low=780)
    expect(screen.page.locator(".problem")).to_contain_text("impossible")
    screen.excuse("422")
    screen.submit("Save", spo2_low="abc")
    expect(screen.page.locator(".problem")).to_be_empty()
    screen.submit("Save", spo2_low=88, bed="ICU 2")
    undo(screen, "Bed ICU 2 · Limits SpO2 low 88")


def test_a_form_warns_before_it_replaces_what_a_colleague_has_just_changed(unit, open_screen):
    unit.send(infant(bed="ICU 1"), vitals(0, 2))
    screen = signed(open_screen, unit)
    screen.tap("Bed and limits")
    unit.send(event("case", 2, limits={"spo2_low": 82}, bed="ICU 2"))
    expect(screen.page.locator(".who")).to_contain_text("ICU 2")

    screen.submit("Save", spo2_low=88, map_low=45)
    expect(screen.page.locator(".problem")).to_contain_text("changed: Limits SpO2 low 82. Save")
    assert len(unit.rows("events")) == 2
    screen.submit("Save")
    expect(screen.panel("handover")).to_contain_text("MAP low 45 · SpO2 low 88")
