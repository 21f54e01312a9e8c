"""The lung's card, and the gas form that feeds it."""

from playwright.sync_api import expect

from tests.stories import event, infant, vitals


def test_a_gas_in_kpa_is_challenged_and_the_card_says_what_the_score_rests_on(unit, screen):
    unit.send(infant(bed="ICU 1"), vitals(0, 10), event("gas", 8, site="svc", so2_pct=62))
    screen.card("p1").locator(".head").click()
    card, problem = screen.panel("vq"), screen.page.locator(".problem")
    gas = {"site": "arterial", "ph": 7.38, "so2_pct": 97, "hb_g_dl": 12, "fio2": 60, "by": "nurse"}

    screen.tap("Enter gas")
    screen.submit("Save gas", **gas, po2_mmhg=11.5, pco2_mmhg=5.3)
    expect(problem).to_contain_text("PO2 11.5 looks like kPa; if so, enter 86 mmHg")
    screen.tap("Keep it anyway")
    expect(card).to_contain_text("No score. PO2 or PCO2 looks like kPa")
    screen.excuse("409")

    unit.send(vitals(10, 12))
    screen.tap("Enter gas")
    screen.submit("Save gas", **gas, po2_mmhg=86, pco2_mmhg=40)
    for text in (
        "FiO2 0.60",
        "SvO2 62 ± 6 (SVC gas)",
        "air 760 mmHg",
        "right-to-left",
        "held 5 of 10",
    ):
        expect(card).to_contain_text(text)
