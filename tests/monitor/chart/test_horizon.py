"""What the monitor still knows after it has dropped all that is older than a day."""

import pytest

from tests.stories import alerts, at, event, infant, minutes, phase, pump, scored, vitals

DAY = 1440


def days(*story, **charted):
    """The story, within six days of hourly charting."""
    return scored(vitals(0, 6 * DAY + 1, step=60, **charted), *story)


@pytest.mark.parametrize("declared", ["pre_bypass", "post_bypass", "ecmo"])
def test_a_declared_phase_lasts(declared):
    assert minutes(days(phase(5, declared)))[6 * DAY]["phase"] == declared


def test_runs_go_on_being_numbered():
    starts = 10, DAY, 5 * DAY
    runs = [[*pump(m, m + 10), phase(m + 10, "post_bypass")] for m in starts]
    rows = minutes(days(infant(), *runs))

    assert [(rows[m + 9]["pump_run"], rows[m + 9]["run_min"]) for m in starts] == [
        (1, 10),
        (2, 10),
        (3, 10),
    ]


def test_the_case_lasts_with_every_amendment():
    amendments = [event("case", 5, limits={"spo2_low": 80}), event("case", 9, bsa_m2=0.4)]
    low = vitals(5 * DAY + 10, 5 * DAY + 15, spo2_pct=72)
    tables = days(infant(circulation="mixing"), amendments, low, spo2_pct=83)

    assert minutes(tables)[6 * DAY]["bsa_m2"] == 0.4
    assert [a["message"] for a in alerts(tables, "spo2_low")] == ["SpO2 is 72%, below 80%."]


def test_an_old_case_is_still_there_to_be_amended():
    tables = days(infant(), event("case", 9, height_cm=70), event("case", 5 * DAY, weight_kg=8))

    haycock = 0.024265 * 8**0.5378 * 70**0.3964
    assert minutes(tables)[6 * DAY]["bsa_m2"] == pytest.approx(haycock, abs=1e-4)


# The monitor forgets a day at a time, up to 26½ hours back: these marks straddle such a cut.
@pytest.mark.parametrize("marked", [10, *range(DAY - 152, DAY - 143)])
def test_a_nirs_baseline_lasts(marked):
    lefts = enumerate([90, 85, 80, 75, 70], marked - 4)
    before = [event("vitals", minute, nirs_left_pct=left) for minute, left in lefts]
    later = event("vitals", 6 * DAY, nirs_left_pct=60)
    tables = days(before, event("mark", marked, what="nirs_baseline"), later)

    assert minutes(tables)[6 * DAY]["nirs_drop_pct"] == pytest.approx(25)


@pytest.mark.parametrize("feed", ["gas", "cpb"])
def test_a_minute_that_comes_a_day_late_gets_the_hb_of_a_day_before_it(feed):
    minute = 3 * DAY + 10
    hb = [event(feed, minute - DAY - 90, hb_g_dl=9), event(feed, minute - DAY, hb_g_dl=12)]
    row = minutes(days(hb, event("vitals", minute, minute + DAY, hr_bpm=99)))[minute]

    assert (row["hr_bpm"], row["hb_g_dl"], row["hb_age_min"]) == (99, 12, DAY)


def test_a_sample_a_day_late_joins_a_minute_of_many_and_a_repeat_still_does_not():
    def second(n, **late):
        return event("vitals", n / 60, hr_bpm=100 + n % 2, spo2_pct=97, map_mmhg=60, **late)

    dense = [second(n) for n in range(3600)]
    late = event("vitals", 30.001, DAY + 30, hr_bpm=161.5)
    rows = minutes(days(dense, late, second(20 * 60, received=DAY + 10)))

    assert (rows[30]["hr_bpm"], rows[30]["revision"]) == (101.5, 2)  # 60 at 100.5, and one 61 above
    assert (rows[20]["hr_bpm"], rows[20]["revision"]) == (100.5, 1)


def test_a_run_that_began_over_a_day_ago_keeps_its_totals_when_its_end_is_revised():
    start, last = DAY - 200, DAY + 19
    clamp = event("mark", start + 5, what="clamp_on"), event("mark", start + 35, what="clamp_off")
    late = pump(last, last + 1)[0] | {"received": at(last + DAY)}
    story = pump(start, last), *clamp, phase(last + 1, "post_bypass"), late
    row = minutes(days(infant(), *story))[last]

    assert (row["run_min"], row["assessed_min"], row["clamp_min"]) == (220, 220, 30)


def test_a_correction_reaches_back_a_day_and_no_further():
    fix = event("case", 3 * DAY + 30, bsa_m2=0.4, corrects=True)
    rows = minutes(days(infant(bsa_m2=0.5), fix))

    assert [rows[m]["bsa_m2"] for m in (2 * DAY, 2 * DAY + 60, 6 * DAY)] == [0.5, 0.4, 0.4]


def test_a_gas_a_day_late_is_paired_with_the_many_samples_before_its_draw():
    def bedside(second):
        spo2_pct = 80 if second <= 100 * 60 else 95
        return event("vitals", second / 60, hr_bpm=120, spo2_pct=spo2_pct, map_mmhg=60)

    dense = [bedside(second) for second in range(0, 2 * 3600, 2)]
    gas = event("gas", 100, DAY + 90, site="svc", so2_pct=50)
    [row] = scored(infant(circulation="glenn"), dense, gas).rows("glenn")

    assert row["spo2_pct"] == 80
