"""The perfusionist's screen when the record is not perfect, in Chromium."""

import re

from playwright.sync_api import expect

from tests.stories import event, infant, phase

NEWBORN = infant(age_days=5, weight_kg=3.2, height_cm=50, bed="Theatre 1")
# No SaO2 and no probe in the child. Uptake is a quarter of 10 × 1.34 × 10 g/dL × 0.64 L/min.
CIRCUIT = {"flow_l_min": 0.64, "hb_g_dl": 10, "pao2_mmhg": 200, "svo2_pct": 75, "venous_temp_c": 36}


def flowing(unit, start, stop, **changes):
    for minute in range(start, stop):
        unit.send(event("cpb", minute + 0.5, **CIRCUIT | changes))
    unit.until(stop + 0.1)


def test_stand_ins_are_named_and_the_flow_on_the_screen_ends_the_alert(unit, desktop):
    unit.send(NEWBORN, event("mark", 0, what="clamp_on"))
    flowing(unit, 0, 20)
    flowing(unit, 20, 26, flow_l_min=0.32, svo2_pct=61)
    desktop.card("p1").click()

    tile = desktop.page.locator(".measured .tile[data-column=sao2_pct]")
    expect(tile).to_contain_text("from PaO2")
    expect(desktop.page.locator(".measured .tile[data-column=temp_c]")).to_contain_text(
        "venous line"
    )
    expect(desktop.page.locator(".tile[data-column=ci_l_min_m2]")).to_contain_text("100 mL/kg/min")
    expect(desktop.alert("o2_supply_low")).to_be_visible()
    advice = desktop.page.locator(".arithmetic")
    expect(advice).to_contain_text("Transfusion alone cannot do it")

    flowing(unit, 26, 27, flow_l_min=float(re.search(r"([\d.]+) L/min", advice.inner_text())[1]))
    expect(desktop.alert("o2_supply_low")).to_contain_text("ended")


def test_timers_run_on_while_the_pump_is_silent_in_arrest(unit, desktop):
    unit.send(NEWBORN)
    flowing(unit, 0, 10, venous_temp_c=18, svo2_pct=95)
    unit.send(phase(10.1, "arrest"), event("mark", 10.1, what="clamp_on"))
    desktop.card("p1").click()
    unit.until(35.5)

    timers = desktop.panel("timers")
    for name, minutes in {"bypass_min": 10, "arrest_min": 25, "clamp_min": 25}.items():
        expect(timers.locator(f"[data-column={name}] dd")).to_have_text(f"{minutes} min")
    expect(timers).to_contain_text("Below target 0 of 10 min")
