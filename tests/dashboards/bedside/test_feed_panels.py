from playwright.sync_api import expect

from tests.formats.coded.senders import obx, oru
from tests.stories import infant, vitals
from tests.streams.listeners.test_live_feed import Receivers


def test_the_ward_lists_skipped_codes_as_text_and_marks_a_cvp_line(unit, open_screen):
    unit.send(infant(circulation="glenn", bed="ICU 2"), vitals(0, 2, spo2_pct=82, cvp_mmhg=13))
    Receivers(unit).send(2, oru(2, obx("Z7^<b>Line 7</b>^99ZED", 6.25), obx("150047^PAPm^MDC", 19)))
    screen = open_screen(unit.serving.url, "tablet")

    screen.page.get_by_text("Feed codes that are not used (2)").click()
    expect(
        screen.page.get_by_role("row", name="MON 99ZED|Z7 <b>Line 7</b> not known 1 6.25")
    ).to_be_visible()

    screen.card("p1").click()
    screen.tap("Bed and limits")
    screen.submit("Save", cvp_line="svc", by="nurse")
    expect(screen.page.get_by_role("dialog")).to_be_hidden()
    unit.send(vitals(3, 5, spo2_pct=82, cvp_mmhg=13))
    unit.until(5.2)
    expect(screen.value("glenn_mmhg")).to_have_text("13")
