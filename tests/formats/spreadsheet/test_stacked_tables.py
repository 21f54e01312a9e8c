"""Rows are read under the nearest header above them, as when exports are joined end to end."""

from collections import Counter

import openpyxl
import pytest

from oxywatch.formats.files import blocks
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.spreadsheet import parts, reader
from oxywatch.replay.event_files import to_events
from oxywatch.replay.recording import load

FIRST = ("Patient,Time,Flow index,Hb (g/dL),SaO2,SvO2", "2.7,9.666,99,75")
SWAPPED = ("Patient,Time,Flow index,Hb (g/dL),SvO2,SaO2", "2.7,9.666,75,99")
MOLAR = ("Patient,Time,Flow index,Hb (mmol/L),SaO2,SvO2", "2.7,6,99,75")
WIDER = ("Patient,Time,MAP,Flow index,Hb (g/L),SaO2,SvO2", "50,2.7,96.66,99,75")
BARE = "Patient,Time,Flow index,Hb,SaO2,SvO2"
UNITS = (f"{BARE}\n,,L/min/m2,g/dL,%,%", FIRST[1])
OTHER_UNITS = (f"{BARE}\n,,L/min/m2,mmol/L,%,%", MOLAR[1])


def stacked(*tables, rows=3):
    lines = []
    for hour, (header, values) in enumerate(tables):
        lines += header.splitlines()
        lines += [
            f"k{n % 2},2027-01-04T{hour:02}:{n // 60:02}:{n % 60:02}Z,{values}" for n in range(rows)
        ]
    return lines


def read(tmp_path, lines, **options):
    (path := tmp_path / "joined.csv").write_text("\n".join(lines) + "\n")
    return load([path], ReadOptions(**options))


def assert_all_alike(recording, count):
    events = [event for event in to_events(recording.frames) if event["type"] == "cpb"]
    found = [(e["ci_l_min_m2"], e["hb_g_dl"], e["sao2_pct"], e["svo2_pct"]) for e in events]
    assert found == [(2.7, 9.666, 99, 75)] * count
    assert {event["patient"] for event in events} == {"k0", "k1"}
    assert not list(recording.rejected)


@pytest.mark.parametrize("rows", [3, 120])
@pytest.mark.parametrize(
    "tables",
    [
        (FIRST, SWAPPED),
        (FIRST, MOLAR, FIRST),
        (FIRST, WIDER),
        (WIDER, FIRST),
        (UNITS, OTHER_UNITS, UNITS),
        (UNITS, UNITS, (BARE, FIRST[1])),
    ],
)
def test_a_later_header_gives_the_columns_and_units_below_it(tmp_path, tables, rows):
    assert_all_alike(read(tmp_path, stacked(*tables, rows=rows)), len(tables) * rows)


@pytest.mark.parametrize("cells", [1, 7])
def test_so_it_does_wherever_a_large_file_is_cut(tmp_path, monkeypatch, cells):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", cells)
    monkeypatch.setattr(parts, "PART_CELLS", 300)
    monkeypatch.delattr(reader, "_entire")  # which holds a table in memory
    lines = stacked(UNITS, OTHER_UNITS, rows=110) + stacked(FIRST, FIRST, WIDER)[-4:]

    assert_all_alike(read(tmp_path, lines), 223)


def test_so_it_does_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for line in stacked(FIRST, SWAPPED):
        book.active.append(line.split(","))
    book.save(tmp_path / "joined.xlsx")

    assert_all_alike(load([tmp_path / "joined.xlsx"], ReadOptions()), 6)


def test_gases_below_a_pump_chart_are_that_childs_gases_on_the_titles_date(tmp_path):
    pump = ["Time,Flow index,MAP,Temp (C)", "08:00,2.7,50,33", "08:05,2.7,52,33", ",,,"]
    gases = ["Time,pH,PaO2 (mmHg),", "08:02,7.4,40,", "08:30,7.3,41,"]
    recording = read(tmp_path, ["Date: 2027-01-04,,,", *pump, *gases], timezone="UTC")
    events = list(to_events(recording.frames))

    assert [e["map_mmhg"] for e in events if "map_mmhg" in e] == [50, 52]
    assert [(e["time"], e["ph"]) for e in events if e["type"] == "gas"] == [
        ("2027-01-04T08:02:00Z", 7.4),
        ("2027-01-04T08:30:00Z", 7.3),
    ]
    assert {event["patient"] for event in events} == {"joined"}


def page(case, day, weight_kg, hour, rows):
    title = ["Perfusion record", f"Patient: {case}", f"Date: {day}", f"Weight: {weight_kg} kg", ""]
    return [
        *title,
        "Time,Pump flow (L/min)",
        *(f"{hour}:{n // 60:02}:{n % 60:02},1" for n in range(rows)),
    ]


@pytest.mark.parametrize(("cells", "rows"), [(blocks.BLOCK_CELLS, 2), (1, 101)])
def test_a_later_title_gives_the_child_and_date_below_it(tmp_path, monkeypatch, cells, rows):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", cells)
    pages = [
        *page("case-1", "2027-01-04", 4, 10, rows),
        *page("case-1", "2027-01-04", 4, 11, rows),
        *page("case-2", "2027-01-05", 20, 12, rows),
        "Time,Pump flow (L/min)",
        "13:00:00,1",
    ]
    recording = read(tmp_path, pages, timezone="UTC")
    events = list(to_events(recording.frames))

    flows = Counter((e["patient"], e["time"][:10]) for e in events if "flow_l_min" in e)
    assert flows == {("case-1", "2027-01-04"): 2 * rows, ("case-2", "2027-01-05"): rows + 1}
    weights = {e["patient"]: e["weight_kg"] for e in events if "weight_kg" in e}
    assert weights == {"case-1": 4, "case-2": 20}
    assert not list(recording.rejected)


def test_words_that_head_no_chart_cost_only_their_row(tmp_path):
    lines = stacked(FIRST, rows=4)
    lines.insert(3, "Summary,,Flow index,Hb,SaO2,SvO2")
    recording = read(tmp_path, lines)

    assert {row["line"] for row in recording.rejected} == {4}
    assert sum("svo2_pct" in event for event in to_events(recording.frames)) == 4


@pytest.mark.parametrize(
    ("rows", "marked", "old", "new"),
    [
        (6, (2, 3), "75,", '75,"'),  # ditto marks
        (6, (2, 3), ",99", ',"99'),
        (3500, (2,), ",99", ',"99'),
    ],
)
def test_stray_quotation_marks_swallow_no_row_and_are_placed(tmp_path, rows, marked, old, new):
    lines = stacked((f"{FIRST[0]},Comments", f"{FIRST[1]},"), rows=rows)
    for at in marked:
        lines[at] = lines[at].replace(old, new)

    assert "the quotation mark on line 3 is never closed" in read(tmp_path, lines).failures[0]


@pytest.mark.parametrize("at", [1, 7])
def test_a_broken_row_at_either_end_is_nobodys_where_patients_take_turns(tmp_path, at):
    lines = stacked(FIRST, rows=6)
    lines.insert(at, "k7;2027-01-04T00:00:00Z;2,7;9;99;75")

    assert [row.get("patient") for row in read(tmp_path, lines).rejected] == [None]


@pytest.mark.parametrize(
    ("title", "pumped", "drawn", "expected"),
    [
        ("Date:,2027-01-04", ("23:40", "00:10"), "00:05", "2027-01-05T00:05"),
        ("Date:,2027-01-04", ("19:00", "23:50"), "01:30", "2027-01-05T01:30"),
        ("", ("22:00", "23:50"), "00:05", "2000-01-02T00:05"),
        ("Date:,2027-03-27", ("22:00", "03:30"), "03:00", "2027-03-28T02:00"),  # summer time
        ("Date:,2027-01-04", ("20:00", "23:00"), "07:00", "2027-01-04T07:00"),
        ("Date:,2027-01-04", ("09:00", "12:00"), "08:30", "2027-01-04T08:30"),
    ],
)
def test_a_table_that_begins_after_midnight_joins_the_night_of_the_others(
    tmp_path, title, pumped, drawn, expected
):
    lines = [title, "Time,HR,SpO2", *(f"{time},100,97" for time in pumped), ""]
    lines += ["Time,pH,Lactate (mmol/L)", f"{drawn},7.3,5"]
    events = to_events(read(tmp_path, lines, timezone="Europe/London").frames)

    assert [event["time"] for event in events if event["type"] == "gas"] == [f"{expected}:00Z"]


def test_tables_with_dates_of_their_own_stay_on_them(tmp_path):
    lines = ["Date:,2027-01-04", "Time,HR,SpO2", "08:00,100,97", "09:00,100,97", ""]
    lines += ["Date:,2027-01-05", "Time,HR,SpO2,MAP", "08:00,100,97,50", "09:00,100,97,50"]
    events = to_events(read(tmp_path, lines, timezone="UTC").frames)

    assert Counter(event["time"][:10] for event in events) == {"2027-01-04": 2, "2027-01-05": 2}
