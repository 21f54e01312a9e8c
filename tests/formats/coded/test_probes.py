"""Two sources of one signal are never averaged, and a toe never stands in for the core."""

import pytest

from oxywatch.replay.scoring import score
from tests.formats.coded.senders import from_fhir, from_hl7, observed, obx, oru
from tests.stories import kit, minutes


def by_minute(found, signal):
    rows = minutes(score(found.recording, kit()))
    return {minute: row[signal] for minute, row in rows.items() if signal in row}


def core(**marks):
    return obx("150344^^MDC", 36.9, "Cel", "1.2.2.1", **marks)


TOE = obx("150344^^MDC", 27, "Cel", "1.2.10.1")
CUFF = obx("150023^^MDC", 70, "mmHg")


def line(value=38, **marks):
    return obx("150039^^MDC", value, "mmHg", **marks)


@pytest.mark.parametrize("failed", [[], [core(flag="INV")], [core(status="X")]])
def test_a_second_temperature_probe_never_takes_over(tmp_path, failed):
    later = (oru(minute, TOE, *failed) for minute in (1, 2, 30, 600))
    found = from_hl7(tmp_path, oru(0, TOE, core()), *later, oru(601, core(), TOE))

    assert by_minute(found, "temp_c") == {0: 36.9, 601: 36.9}
    assert "'MDC|150344@1.2.10.1' (6)" in found.said


def test_it_does_not_even_if_the_first_had_failed_from_the_start(tmp_path):
    assert from_hl7(tmp_path, oru(0, core(flag="INV"), TOE)).events == []


def test_an_empty_socket_of_another_kind_rules_out_no_probe(tmp_path):
    empty = obx("188436^^MDC", "", status="X")

    assert from_hl7(tmp_path, oru(0, empty, core())).values("temp_c") == [36.9]


def test_a_named_site_follows_another_once_that_is_silent(tmp_path):
    nose, rectum = obx("150380^^MDC", 30, "Cel"), obx("188420^^MDC", 34, "Cel")
    found = from_hl7(tmp_path, oru(0, rectum, nose), oru(1, rectum), oru(6, rectum))

    assert by_minute(found, "temp_c") == {0: 30, 6: 34}


def test_another_monitor_takes_over_when_the_child_is_moved(tmp_path):
    moved = (oru(minute, TOE, sender="TRANSPORT") for minute in (1, 2))

    assert by_minute(from_hl7(tmp_path, oru(0, core()), *moved), "temp_c") == {0: 36.9, 2: 27}


def test_two_oximeters_with_no_channel_are_not_averaged(tmp_path):
    found = from_hl7(tmp_path, oru(0, obx("150456^^MDC", 95, "%"), obx("150456^^MDC", 71, "%")))

    assert by_minute(found, "spo2_pct") == {0: 95}
    assert "(another probe gives the signal) not used: 'MDC|150456@#2' (1)" in found.said


def test_the_ecg_gives_the_heart_rate_whichever_channel_comes_first(tmp_path):
    rows = [obx("147842^^MDC", rate, "/min", f"1.{n}.1.1") for n, rate in ((5, 99), (7, 203))]

    assert from_hl7(tmp_path, oru(0, *rows)).values("hr_bpm") == [203]


def test_a_cuff_fills_in_for_a_line_but_never_shares_its_minute(tmp_path):
    story = [
        (0.1, line()), (0.5, CUFF), (1.1, line()), (1.2, line(0)), (1.5, CUFF),
        (5.1, CUFF), (5.2, line()), (6.5, CUFF), (9, CUFF),
    ]  # fmt: skip
    found = from_hl7(tmp_path, *(oru(minute, row) for minute, row in story))

    assert by_minute(found, "map_mmhg") == {0: 38, 1: 38, 2: 70, 5: 70, 6: 38, 9: 70}


def test_in_fhir_the_line_and_the_first_probe_stand_in_any_order(tmp_path):
    def probe(device, value, minute):
        return observed("LN:8310-5", value, "Cel", minute, device={"reference": f"Device/{device}"})

    found = from_fhir(
        tmp_path,
        observed("LN:8478-0", 70, "mm[Hg]", 0.2, method={"text": "Non-invasive"}),
        observed("LN:8478-0", 38, "mm[Hg]", 0.4),
        probe("t2", 27, 20),
        probe("t2", 27, 0),
        probe("t1", 36.9, 0),
    )

    assert (by_minute(found, "map_mmhg"), by_minute(found, "temp_c")) == ({0: 38}, {0: 36.9})
