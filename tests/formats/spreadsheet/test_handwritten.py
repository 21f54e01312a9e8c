"""Charts as perfusionists fill them in: their clocks, dates, flows and summaries."""

from datetime import UTC, datetime, timedelta

import pytest

from oxywatch.replay.scoring import score
from tests.formats.files import convert, written
from tests.formats.spreadsheet.test_records import chart, flow_times, workbook

NIGHT = [datetime(2027, 3, 15, 22, 30, tzinfo=UTC) + timedelta(minutes=5 * n) for n in range(30)]
STAMPS = [f"{time:%Y-%m-%dT%H:%M}" for time in NIGHT]


def read(tmp_path, *lines):
    return convert(written(tmp_path / "a.csv", *lines), timezone="UTC")


@pytest.mark.parametrize(
    "clock",
    [
        lambda time: f"{time:%H:%M}",
        lambda time: f"{time:%H%M}",
        lambda time: f"{time:%Hh%M}",
        lambda time: 100 * time.hour + time.minute,
        lambda time: f"{time.hour + time.minute / 100:g}",
    ],
)
def test_a_clock_in_any_spelling_runs_past_midnight_under_the_operations_date(tmp_path, clock):
    column = read(tmp_path, "Date,Time,flow_l_min", *(f"2027-03-15,{clock(t)},1" for t in NIGHT))
    title = read(tmp_path, "Date: 2027-03-15", "Time,flow_l_min", *(f"{clock(t)},1" for t in NIGHT))

    assert flow_times(column, "a") == flow_times(title, "a") == STAMPS
    assert column.said == title.said == ""


@pytest.mark.parametrize(
    "numbers",
    [range(0, 60, 5), range(0, 120, 5), range(0, 2400, 300), range(0, 900, 50), [8, 8.25, 8.5, 9]],
)
def test_numbers_that_may_be_elapsed_time_are_not_taken_for_a_clock(tmp_path, numbers):
    assert (
        "numbers with no unit" in read(tmp_path, "Time,hr_bpm", *(f"{n},90" for n in numbers)).said
    )


def test_a_day_that_is_listed_twice_stays_one_day(tmp_path):
    day = [f"2027-03-15,{hour:02}:30" for hour in range(24)]
    lines = [*(f"{time},90," for time in day), *(f"{time},,97" for time in day)]
    events = read(tmp_path, "Date,Time,hr_bpm,spo2_pct", *lines).events
    newest_first = read(tmp_path, "Date,Time,hr_bpm", f"{day[-1]},90", f"{day[0]},95").events

    assert {event["time"][:10] for event in events + newest_first} == {"2027-03-15"}


@pytest.mark.parametrize("slip", ["2072-03-15", "2027-03-14"])
def test_a_mistyped_date_costs_only_its_row(tmp_path, slip):
    stamps = [*STAMPS[:4], slip + STAMPS[4][10:], *STAMPS[5:]]
    done = read(tmp_path, "Time,flow_l_min", *(f"{stamp},1" for stamp in stamps))

    assert flow_times(done, "a") == STAMPS[:4] + STAMPS[5:]
    assert done.reasons == [(6, "its date is not that of the rows on both sides")]


def test_a_child_who_comes_back_has_a_size_and_an_age_again(tmp_path):
    rows = (f"2027-03-{day} 08:0{m},2027-03-01,0.25,0.75" for day in (11, 25) for m in range(3))
    minutes = score(read(tmp_path, "Time,DOB,BSA,flow_l_min", *rows).recording)

    assert [row.get("ci_l_min_m2") for row in minutes.rows("minutes")] == [3] * 6
    assert [row["age_days"] for row in minutes.rows("cases")] == [10, 24]


def test_flow_per_kg_is_taken_times_the_weight(tmp_path):
    header, time = "Time,Pump flow (mL/kg/min)", STAMPS[0]
    cases = [f"{time},150,a,4", f"{STAMPS[1]},100,a,", f"{time},100,b,12", f"{time},100,c,"]
    several = read(tmp_path, f"{header},Case,Weight (kg)", *cases)

    assert several.values("flow_l_min") == [0.6, 1.2, 0.4]
    assert "lack a weight" in several.said
    assert read(tmp_path, "Weight: 4 kg", header, f"{time},150").values("flow_l_min") == [0.6]
    assert read(tmp_path, f"{header},flow_l_min", f"{time},150,0.7").values("flow_l_min") == [0.7]
    assert "needs the weight" in read(tmp_path, header, f"{time},150").said


def test_a_summary_tabs_bypass_time_is_no_clock(tmp_path):
    summary = [["Case", "Bypass time (min)", "Weight (kg)", "Height (cm)", "Lactate", "Surgeon"]]
    summary += [[case, 95, 9, 60, 3, "AB"] for case in ("Ash", "Elm", "Oak")]
    title = [["Weight: 5 kg"]]
    tabs = {"All": summary, "Ash": chart(title=title), "Elm": chart("2027-03-16", title=title)}
    done = convert(workbook(tmp_path / "march.xlsx", tabs), timezone="UTC")

    assert {event["time"][:7] for event in done.events} == {"2027-03"}
    assert (done.values("weight_kg"), done.values("height_cm")) == ([5, 5], [60, 60])
    assert (done.recording.patients, done.values("lactate_mmol_l")) == (["Ash", "Elm"], [])
    assert done.recording.details["Elm"]["Surgeon"] == "AB"
    assert "Surgeon" not in done.said


def test_a_summary_by_itself_is_no_chart(tmp_path):
    assert "no chart" in read(tmp_path, "Case,CPB time (min),weight_kg", "a,95,4", "b,60,9").said


def test_a_title_may_say_ht_and_have_the_initials_na(tmp_path):
    title = "Wt 5kg  Ht 60cm  Perfusionist: NA"
    done = read(tmp_path, title, "Time,flow_l_min", f"{STAMPS[0]},1")
    haematocrit = read(tmp_path, "Ht: 35%", "Time,flow_l_min", f"{STAMPS[0]},1")

    assert (done.values("height_cm"), haematocrit.values("height_cm")) == ([60], [])
    assert done.recording.details["a"] == {"Perfusionist": "NA"}


@pytest.mark.parametrize("label", ["ID", "Encounter no", "Operation"])
def test_children_under_an_unknown_name_are_never_made_one(tmp_path, label):
    header = f"{label},Time,flow_l_min"
    several = read(tmp_path, header, *(f"{n // 10},{stamp},1" for n, stamp in enumerate(STAMPS)))
    numbered = read(tmp_path, header, *(f"{n},{stamp},1" for n, stamp in enumerate(STAMPS)))

    assert f"{label!r} may tell patients apart" in several.said
    assert flow_times(numbered, "a") == STAMPS


@pytest.mark.parametrize("day", ["", "2027-03-15 "])
@pytest.mark.parametrize(
    ("clock", "meant"),
    [
        ("11:55 12:25 12:55 1:00 1:30", "11:55 12:25 12:55 13:00 13:30"),
        ("12:50 12:55 01:05", "12:50 12:55 13:05"),
        # Hours that come again, or beside one past 12, are no afternoon's.
        ("01:00 12:55 01:00 12:55", "01:00 12:55"),
        ("12:55 01:00 13:05", "01:00 12:55 13:05"),
    ],
)
def test_a_12_hour_clock_runs_on_past_one(tmp_path, day, clock, meant):
    lines = (f"{day}{time},100" for time in clock.split())
    times = {e["time"][11:16] for e in read(tmp_path, "Time,hr_bpm", *lines).events}

    assert sorted(times) == meant.split()
