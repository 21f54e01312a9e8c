"""Two sources of one signal are never averaged, and a toe never stands in for the core."""

import pytest

from oxywatch.replay.scoring import score
from tests.formats.coded.senders import from_fhir, from_hl7, measured, observed, obx, oru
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
    moved = (oru(m, obx("150344^^MDC", 36, "Cel"), sender="TRANSPORT") for m in (1, 2))

    assert by_minute(from_hl7(tmp_path, oru(0, core()), *moved), "temp_c") == {0: 36.9, 2: 36}


def test_another_senders_far_colder_probe_never_takes_over(tmp_path):
    found = from_hl7(tmp_path, oru(0, core()), *(oru(m, TOE, sender="B") for m in (10, 11, 600)))

    assert by_minute(found, "temp_c") == {0: 36.9}
    assert "'MDC|150344@1.2.10.1' (3)" in found.said


def test_another_senders_probe_waits_while_the_child_is_on_the_first_monitor(tmp_path):
    rate, warm = obx("147842^^MDC", 120, "/min"), obx("150344^^MDC", 35, "Cel")
    story = oru(0, core(), rate), oru(9, rate), oru(10, warm, sender="B"), oru(20, warm, sender="B")

    assert by_minute(from_hl7(tmp_path, *story), "temp_c") == {0: 36.9, 20: 35}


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


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (obx("150344^T1^MDC", 37, "Cel"), obx("150344^T2^MDC", 28, "Cel")),
        (obx("150344^^MDC", 37, "Cel", device="A"), obx("150344^^MDC", 28, "Cel", device="B")),
    ],
)
def test_with_no_channel_a_label_or_a_device_tells_probes_apart(tmp_path, first, second):
    story = oru(0, first, second), oru(1, second), oru(30, second), oru(31, first)

    assert by_minute(from_hl7(tmp_path, *story), "temp_c") == {0: 37, 31: 37}


def test_another_monitor_behind_one_gateway_takes_over(tmp_path):
    story = [(0, 37, "A"), (1, 38, "B"), (2, 39, "B")]
    messages = (oru(m, obx("150344^^MDC", value, "Cel", device=name)) for m, value, name in story)

    assert by_minute(from_hl7(tmp_path, *messages), "temp_c") == {0: 37, 2: 39}


@pytest.mark.parametrize(
    ("failed", "expected"),
    [([obx("150456^^MDC", "", "%", "1", flag="INV")], {1: 60, 2: 60}), ([], {2: 60})],
)
def test_a_second_oximeter_follows_a_failed_one_promptly(tmp_path, failed, expected):
    second = obx("150456^^MDC", 60, "%", "2")
    story = oru(0, obx("150456^^MDC", 96, "%", "1")), *(oru(m, *failed, second) for m in (1, 2))

    assert by_minute(from_hl7(tmp_path, *story), "spo2_pct") == {0: 96} | expected


@pytest.mark.parametrize(
    ("code", "pulse", "minute", "expected"),
    [("149530", 120, 1, 120), ("149530", 0, 1, 0), ("149546", 120, 1, 0), ("149530", 120, 0, 0)],
    ids=["a pulse", "no pulse", "a cuff's last pulse", "an earlier pulse"],
)
def test_a_heart_rate_of_zero_stands_unless_a_pulse_contradicts_it(
    tmp_path, code, pulse, minute, expected
):
    rates = [("147842", 118, 0), ("147842", 0, 1), (code, pulse, minute)]
    rows = (obx(f"{c}^^MDC", rate, "/min", minute=m) for c, rate, m in rates)
    resources = (observed(f"MDC:{c}", rate, "/min", m) for c, rate, m in rates)

    for found in (from_hl7(tmp_path, oru(1, *rows)), from_fhir(tmp_path, *resources)):
        assert by_minute(found, "hr_bpm") == {0: 118, 1: expected}
        assert ("'MDC|147842'" in found.said) == bool(expected)


@pytest.mark.parametrize(
    ("other", "signal"), [("Right hand", "spo2_pre_pct"), ("Left hand", "spo2_pct")]
)
def test_beside_another_oximeter_a_foots_is_postductal(tmp_path, other, signal):
    probes = {other: 96, "Left foot": 68}
    rows = (obx("150456^^MDC", value, "%", site=f"^{site}") for site, value in probes.items())
    resources = (observed("LN:59408-5", v, "%", bodySite={"text": s}) for s, v in probes.items())

    for found in (from_hl7(tmp_path, oru(0, *rows)), from_fhir(tmp_path, *resources)):
        assert measured(found) == [{signal: 96, "spo2_post_pct": 68}]
