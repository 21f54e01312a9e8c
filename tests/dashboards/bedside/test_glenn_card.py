"""The Glenn card, from each abstention to a score, with nothing but the page."""

from playwright.sync_api import expect

from tests.stories import infant, vitals

FAILING = {"spo2_pct": 70, "hr_bpm": 170, "map_mmhg": 52}


def enter_a_gas(unit, screen, case, **signs):
    unit.send(case, vitals(0, 20, **FAILING | signs))
    screen.card("p1").locator(".head").click()
    screen.tap("Enter gas")
    screen.submit("Save gas", site="svc", ago=5, so2_pct=42, hb_g_dl=15, by="nurse")
    return screen.panel("glenn")


def test_a_nurse_sets_the_circulation_and_the_cvp_line_and_the_same_gas_is_scored(unit, screen):
    card = enter_a_gas(unit, screen, infant(bed="ICU 1", circulation=None), cvp_mmhg=20)

    expect(card).to_contain_text("The circulation is not recorded")
    screen.tap("Set circulation", card)
    screen.submit("Save", circulation="glenn")
    expect(card).to_contain_text("CVP may be a femoral line's")
    screen.tap("Set CVP line", card)
    screen.submit("Save", cvp_line="svc")

    expect(card.locator(".bar")).to_have_count(8)
    expect(card.locator(".bar").first).to_contain_text("Ventricular dysfunction or tamponade")
    expect(card).to_contain_text("cannot tell ventricular dysfunction from tamponade, or from")
    expect(card).to_contain_text("Measure next: An echo")
    expect(card).to_contain_text("Tamponade")


def test_a_nurse_enters_the_missing_pressure_and_then_an_atrial_one(unit, screen):
    card = enter_a_gas(unit, screen, infant(bed="ICU 1", circulation="glenn"))

    def enter_readings(minute, **readings):
        screen.tap("Enter readings", card)
        screen.submit("Save readings", **readings)
        expect(screen.page.get_by_role("dialog")).to_have_count(0)
        unit.until(minute)  # a late sample waits a few seconds for others

    expect(card).to_contain_text("No recent Glenn pressure")
    enter_readings(20, glenn_mmhg=20)
    expect(card).to_contain_text("or from raised pulmonary resistance")
    enter_readings(21, atrial_mmhg=15)

    expect(card).to_contain_text("from tamponade.")
    expect(card.locator(".unlikely [data-column=pvr]")).to_have_count(1)
    notes = [(row["by"], row["text"]) for row in unit.rows("events") if row["what"] == "note"]
    assert notes == [
        ("nurse", "Entered Glenn pressure 20 mmHg"),
        ("nurse", "Entered Atrial pressure 15 mmHg"),
    ]
