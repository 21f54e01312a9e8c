"""The oxygen balance in intensive care, in Chromium."""

import re
from decimal import ROUND_HALF_UP, Decimal

import pytest
from playwright.sync_api import expect

from oxywatch.dashboards.bedside.board import Board
from tests.stories import GAS, START, event, infant, phase, pump, vitals

DASHES = "– –"
NEWBORN = {"age_days": 5, "weight_kg": 3.2, "height_cm": 50, "circulation": "mixing"}
BEDSIDE = {"spo2_pct": 80, "map_mmhg": 48, "nirs_left_pct": 58, "nirs_somatic_pct": 64}


def shown(value, decimals=0):
    """A browser rounds a half up, where Python rounds it to the even."""
    return f"{Decimal(value).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP)}"


def send_a_norwood(unit):
    unit.send(
        infant(bed="ICU 2", **NEWBORN), phase(0, "bypass"), pump(0, 20), phase(20, "icu"),
        vitals(20, 40, **BEDSIDE), event("gas", 40, so2_pct=80, **GAS),
        event("gas", 40, site="svc", so2_pct=44, sample="v1"),
        vitals(40, 50, **BEDSIDE, sbp_mmhg=70, dbp_mmhg=36, etco2_mmhg=33, spo2_pre_pct=83),
    )  # fmt: skip
    unit.until(50.1)


@pytest.mark.parametrize("size", ["desktop", "tablet", "phone"])
def test_a_norwood_shows_the_estimate_and_how_it_did_at_the_last_gas(unit, open_screen, size):
    send_a_norwood(unit)
    screen = open_screen(unit.serving.url, size)
    page, row = screen.page, unit.rows("minutes")[-1]
    estimate = shown(row["svo2_est_pct"])
    expect(screen.value("svo2_est_pct", screen.card("p1"))).to_have_text(estimate)
    for part in ("band", "measured", "estimate", "gases"):
        expect(screen.card("p1").locator(f"path.{part}")).to_have_attribute("d", re.compile("^M"))
    expect(screen.card("p1")).not_to_contain_text("No score")
    expect(page.get_by_text("never met a real child")).to_have_count(1)

    screen.card("p1").locator(".head").click()
    balance = screen.panel("balance")
    expect(balance.locator("canvas")).to_be_visible()
    expect(screen.value("svo2_est_pct")).to_have_text(estimate)
    expect(balance).to_contain_text(f"{shown(row['svo2_est_lo'])}–{shown(row['svo2_est_hi'])}")
    expect(screen.value("p_svo2_below_50")).to_contain_text("%")
    expect(balance).to_contain_text(f"{shown(row['qp_qs_lo'], 1)}–{shown(row['qp_qs_hi'], 1)}")
    [predicted] = [round(g["predicted_so2_pct"]) for g in unit.rows("gases") if g["site"] == "svc"]
    for panel in (balance, screen.panel("handover")):
        expect(panel).to_contain_text(f"SVC 44%, 10 min ago. Predicted {predicted} ")
        expect(panel).to_contain_text(f"{predicted - 44} too high. Gap 36, OER 0.45")
    for name, value in {"nirs_somatic_pct": 64, "dbp_mmhg": 36, "spo2_pre_pct": 83}.items():
        expect(screen.value(name)).to_have_text(str(value))
    expect(page.locator("[data-panel=glenn], [data-panel=vq]")).to_have_count(0)
    expect(page.get_by_text("never met a real child")).to_have_count(1)


def test_a_withdrawn_gas_and_a_stale_estimate_leave_the_screen(unit, desktop):
    send_a_norwood(unit)
    desktop.card("p1").locator(".head").click()
    balance = desktop.panel("balance")
    expect(balance).to_contain_text("SVC 44%")
    unit.send(event("gas", 40, received=51, site="svc", so2_pct=44, sample="v1", withdrawn=True))
    expect(balance).to_contain_text("No venous gas yet")

    unit.until(70)
    expect(balance.locator(".value")).to_have_text([DASHES] * 5)
    expect(balance).to_contain_text(re.compile(r"last estimate was \d+% \(\d+–\d+\), 21 min ago"))


def test_with_nothing_venous_it_says_what_would_help(unit, desktop):
    unit.send(infant(), vitals(0, 5))
    desktop.card("p1").locator(".head").click()
    expect(desktop.panel("balance")).to_contain_text("No estimate. It needs NIRS, or a gas from")
    expect(desktop.panel("vq")).to_be_visible()
    expect(desktop.panel("glenn")).to_have_count(0)

    unit.send(vitals(5, 10, nirs_cerebral_pct=70))
    expect(desktop.value("svo2_est_pct")).to_have_text(re.compile(r"\d\d"))
    expect(desktop.value("qp_qs")).to_have_count(0)


def test_a_cards_curve_runs_from_the_pump_to_the_last_minute(unit):
    send_a_norwood(unit)
    curve = Board(unit.host).bed("live", "p1").venous
    start_ms = 1000 * START.timestamp()
    assert [(ms - start_ms) / 60_000 for ms in curve.series["time_ms"]] == list(range(4, 50, 5))
    assert curve.series["svo2_pct"] == [77.6] * 4 + [None] * 6
    assert [value is not None for value in curve.series["svo2_est_pct"]] == [False] * 4 + [True] * 6
    assert curve.gases == [(44, start_ms + 40 * 60_000)]


def test_an_alert_on_a_phone_has_room_for_its_words_and_gives_local_times(unit, open_screen):
    unit.send(infant(), vitals(0, 45), event("gas", 5, received=44, lactate_mmol_l=9, **GAS))
    unit.until(46)
    screen = open_screen(f"{unit.serving.url}#patient=p1", "phone")
    words = screen.alert("lactate_high").locator(".words")
    expect(words).to_contain_text("drawn at 08:05")
    assert words.bounding_box()["width"] > 250


def test_a_device_with_a_slow_clock_shows_its_values_until_it_stops(unit, desktop):
    def send_late(start, stop):
        unit.send([event("vitals", m - 24, received=m, spo2_pct=96) for m in range(start, stop)])

    unit.send(infant())
    send_late(30, 45)
    expect(desktop.alert("clock_behind")).to_be_visible()
    expect(desktop.page.locator("header time")).to_contain_text("08:44")
    send_late(45, 46)
    expect(desktop.value("spo2_pct")).to_have_text("96")
    expect(desktop.card("p1")).to_contain_text("24 min ago")
    unit.until(52)
    expect(desktop.value("spo2_pct")).to_have_text(DASHES)
