"""Perfusion records as hospitals keep them: tabs, merged cells, titles and comments."""

import openpyxl
import pytest

from oxywatch.formats.spreadsheet.comments import said_in
from tests.formats.files import convert, written

HEADER = ["Time", "Pump flow (L/min)", "Hb (g/dL)"]


def chart(day="2027-03-15", hour=8, title=()):
    return [*title, HEADER, *([f"{day} {hour:02}:{m:02}".strip(), 1.0, 10] for m in (0, 5, 10))]


def gases(day="2027-03-15"):
    return [["Time", "pH", "PaO2 (mmHg)"], [f"{day} 08:05", 7.4, 200]]


def workbook(path, tabs):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in tabs.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def patients(read):
    return [frame.patient for frame in read.recording.frames]


def flow_times(read, patient):
    return [e["time"][:16] for e in read.events if "flow_l_min" in e and e["patient"] == patient]


@pytest.mark.parametrize(
    ("tabs", "expected"),
    [
        ({"Ash": chart(), "Elm": chart("2027-03-16")}, ["Ash", "Elm"]),
        ({"Ash": chart(), "Elm": chart(hour=10)}, ["Ash", "Elm"]),
        ({"Sheet1": chart(""), "Sheet2": chart("")}, ["Sheet1", "Sheet2"]),
        ({"Pump": chart(), "Gases": gases()}, ["march"]),
        ({"Sheet1": chart(), "Sheet2": gases()}, ["march"]),
        ({"Day 1": chart(), "Day 2": chart("2027-03-16")}, ["march"]),
        ({"Run 1": chart(), "Run 2": chart(hour=9)}, ["march"]),
        ({"A": chart(), "B": [HEADER, ["2027-03-15 08:15", 1.0, 10]]}, ["march"]),
        ({"Op 1 pump": chart(), "Op 1 gases": gases(), "Op 2 pump": chart(), "Op 2 gases": gases()},
         ["Op 1", "Op 2"]),
        ({"A": chart(title=[["Case:", "K-7"]]), "B": chart(title=[["Patient: A Name"]], hour=11)},
         ["B", "K-7"]),
        ({"A": chart(title=[["MRN", 1234567]]), "B": chart(title=[["MRN", 1234567]], hour=15)},
         ["march"]),
        ({"Day 1": chart(title=[["Weight: 3 kg"]]), "Day 2": chart(title=[["Weight: 9 kg"]])},
         ["Day 1", "Day 2"]),
    ],
)  # fmt: skip
def test_tabs_are_cases_only_where_they_hold_different_children(tmp_path, tabs, expected):
    read = convert(workbook(tmp_path / "march.xlsx", tabs), timezone="UTC")

    assert (patients(read), read.recording.failures) == (expected, [])


def test_a_tab_that_cannot_be_read_or_placed_costs_only_itself(tmp_path):
    unitless = [["Time", "Pump flow (L/min)", "Hb"], ["2027-03-17 08:00", 1.0, 9.5]]
    tabs = {"Op 1": chart(), "Op 2": chart("2027-03-16"), "Op 3": unitless, "Gases": gases()}
    tabs["Op 2"][2][1] = "??1"
    read = convert(workbook(tmp_path / "march.xlsx", tabs), timezone="UTC")

    assert patients(read) == ["Op 1", "Op 2"]
    assert "the sheet 'Gases' names no patient" in read.said
    assert "the sheet 'Op 3': 'Hb' states no unit" in read.said
    (row,) = read.recording.rejected
    assert (row["patient"], row["source"][-16:], row["line"]) == ("Op 2", "march.xlsx[Op 2]", 3)


def test_each_workbook_has_its_own_case_1_unless_it_only_adds_gases(tmp_path):
    march, april, labs = (
        workbook(tmp_path / f"{name}.xlsx", {"Case 1": rows, "Case 2": rows})
        for name, rows in (("march", chart()), ("april", chart("2027-04-15")), ("labs", gases()))
    )

    assert patients(convert(march, labs, timezone="UTC")) == ["Case 1", "Case 2"]
    assert patients(convert(march, timezone="UTC", patient="Case 2")) == ["Case 2"]
    assert patients(convert(march, april, timezone="UTC")) == [
        "april Case 1", "april Case 2", "march Case 1", "march Case 2",
    ]  # fmt: skip


def test_a_name_and_a_date_on_the_first_row_hold_for_its_block(tmp_path):
    lines = ["Case,Date,Time,Pump flow (L/min),Perfusionist,Forename,Sweep"]
    lines += ["a,2027-03-15,23:55,1,NA,Ann,1", ",,00:00,1,,,2", ",,00:05,1,,,3", ",,00:10,1,,,4"]
    lines += ["b,2027-03-17,08:00,1,JK,Bob,1", ",,08:05,1,LM,,1", "c,,09:00,1,,,", ",,09:05,1,,,"]
    read = convert(written(tmp_path / "all.csv", *lines), timezone="UTC")

    assert flow_times(read, "a")[:2] == ["2027-03-15T23:55", "2027-03-16T00:00"]
    assert flow_times(read, "b") == ["2027-03-17T08:00", "2027-03-17T08:05"]
    assert [(row["patient"], row["line"]) for row in read.recording.rejected] == [
        ("c", 8),
        ("c", 9),
    ]
    assert read.recording.details == {"a": {"Perfusionist": "NA"}, "b": {"Perfusionist": "JK / LM"}}


@pytest.mark.parametrize(
    "title",
    [
        ["Date:,15/03/2027", "DOB,05/03/2027,Sex,F", "Weight,3.2,kg,Height,50,cm", "Surgeon,XY"],
        ["Perfusion record 15 March 2027", "Printed 2027-04-01", "Date of birth: 2027-03-05",
         "Weight: 3.2 kg Height: 50 cm Sex: female Surgeon: XY"],
        ['"Date of surgery: March 15th, 2027; DOB 5-Mar-27; Weight 3200 g; Length 50 cm"',
         "Gender = F | Surgeon: XY"],
        ["Date,DOB,Weight (kg),Height (cm),Sex,Surgeon", "15.03.2027,05.03.2027,3.2,50,F,XY", ""],
    ],
)  # fmt: skip
def test_a_title_gives_the_date_the_age_and_the_size(tmp_path, title):
    path = written(tmp_path / "op.csv", *title, "Time,Pump flow (L/min)", "08:00,1.0", "08:05,1.0")
    read = convert(path, timezone="Europe/Berlin")

    (case,) = (event for event in read.events if event["type"] == "case")
    assert case == {"type": "case", "patient": "op", "time": "2027-03-15T07:00:00Z"} | {
        "age_days": 10, "weight_kg": 3.2, "height_cm": 50, "sex": "female",
    }  # fmt: skip
    assert read.recording.details["op"]["Surgeon"] == "XY"
    assert read.said == ""


def test_other_files_of_a_batch_settle_a_unit_and_the_order_of_a_date(tmp_path):
    def record(name, day, lactate):
        return written(tmp_path / f"{name}.csv", f"Date: {day}", "Time,Lactate", f"08:00,{lactate}")

    sick, well = record("a", "03/04/2027", 9), record("b", "15/04/2027", 1.5)
    alone, together = convert(sick, timezone="UTC"), convert(sick, well, timezone="UTC")
    disputed = convert(sick, well, record("c", "16/04/2027", 90), timezone="UTC")

    assert "--day-order" in alone.said
    assert together.values("lactate_mmol_l") == [9, 1.5]
    assert together.events[0]["time"] == "2027-04-03T08:00:00Z"
    assert patients(disputed) == ["b", "c"] and "states no unit" in disputed.said


SPELLINGS = {
    "bypass": "On bypass|ON CPB|CPB on|Bypass started|commence bypass|Back on pump|pump on|"
    "On by-pass @ 08:12|DHCA end|Start CPB, cooling to 28",
    "post_bypass": "Off bypass|off CPB.|Bypass off|CPB end|Came off bypass in sinus rhythm|"
    "Off pump|Weaned from CPB|separated from bypass|MUF complete|Off-bypass",
    "weaning": "Weaning|start wean|Coming off bypass|weaning from CPB",
    "arrest": "DHCA|Circ arrest start|circulatory arrest|Pump off for DHCA",
    "cerebral_perfusion": "ACP on|start SACP|Antegrade cerebral perfusion",
    "ultrafiltration": "MUF|MUF started|Off bypass, start MUF",
    "clamp_on": "X-clamp on|XC on|AXC applied|Aortic cross-clamp on|Cross clamp|Clamp on|"
    "aorta clamped|X clamp on + cardioplegia|AoX on|xclamp ON 08:15|Cardioplegia given X-clamp on",
    "clamp_off": "X-clamp off|XCL off|Cross-clamp removed|Clamp off|Aortic clamp released|declamp",
    "": "Ready to come off bypass|Unable to wean from CPB|Gas taken on bypass|Cardiac arrest|"
    "Venous clamp on|Weaning FiO2|X-clamp time 45 min|Off bypass in 5 min|Feed pump off|"
    "Heparin before going on bypass|Off bypass?|Cardioplegia|Shunt clamp off",
}


def test_the_many_spellings_of_a_phase_or_a_clamp():
    wanted = {text: what for what, texts in SPELLINGS.items() for text in texts.split("|")}

    assert {text: " ".join(said.what for said in said_in(text)) for text in wanted} == wanted


@pytest.mark.parametrize("column", ["Comments", "Event", "Phase"])
def test_a_column_of_words_declares_phases_and_marks_the_clamp(tmp_path, column):
    words = ["On CPB", "X-clamp on", "X-clamp on", "XC off", "Off bypass", "On CPB", "Off bypass"]
    rows = (f"08:{5 * n:02},1.0,{text}" for n, text in enumerate(words))
    read = convert(written(tmp_path / "op.csv", f"Time,Pump flow (L/min),{column}", *rows))

    assert read.values("phase") == ["bypass", "post_bypass"] * 2
    assert read.values("what") == ["clamp_on", "clamp_off"]


def test_a_wards_comments_start_no_pump(tmp_path):
    lines = ["Time,HR,SpO2,Notes", "08:00,120,95,Weaning", "09:00,120,95,pump on"]

    assert convert(written(tmp_path / "ward.csv", *lines)).values("phase") == []


def test_what_may_identify_a_child_is_not_kept_for_grouping(tmp_path):
    labels = ["Baby's name", "Name of patient", "Forenames", "Guardian", "Tel", "Pat-Nr", "Street"]
    labels += ["Hospital #", "Prénom", "Infant", "Cognome", "Naam", "Akte", "Surgeon's note"]
    kept = {"Procedure name": "Norwood", "Surgeon name": "XY", "Hospital": "North"}
    kept |= {"Lead perfusionist": "JK", "STAT category": "4", "RACHS-1": "6"}
    header = ",".join(["Time,HR,Ref", *labels, *kept])
    row = ",".join(["2027-03-15T08:00Z,120,H 123 456 7", *["Ash"] * len(labels), *kept.values()])
    read = convert(written(tmp_path / "op.csv", "Christian name: Ash", header, row))

    assert read.recording.details == {"op": kept}


def test_workbooks_of_one_name_in_two_folders_keep_their_cases_apart(tmp_path):
    for month in ("03", "04"):
        (tmp_path / month).mkdir()
        tabs = {"Case 1": chart(f"2027-{month}-15"), "Case 2": chart(f"2027-{month}-16")}
        workbook(tmp_path / month / "audit.xlsx", tabs)
    read = convert(tmp_path / "03", tmp_path / "04", timezone="UTC")

    assert patients(read) == [f"{m} audit Case {n}" for m in ("03", "04") for n in (1, 2)]


def stated(read):
    cases = (event for event in read.events if event["type"] == "case")
    return sorted({(e["patient"], k, e[k]) for e in cases for k in e.keys() - {"type", "patient"}})


def test_a_tab_with_no_times_describes_the_cases_of_the_others(tmp_path):
    listed = [
        ["Case", "Weight (kg)", "DOB", "Hb (g/dL)", "Perfusionist"],
        ["op 1", 3.2, "2027-03-05", 15, "JK"],
        [2, 9, "", 12, "LM"],
        ["Op 3", 4, "", 12, "JK"],
        ["Op 3", 5, "", 12, "JK"],
    ]
    tabs = {"Demographics": listed, "Op 1": chart(), "Op 3": chart("2027-03-17")}
    tabs["Op 2"] = chart("2027-03-16", title=[["Weight: 8 kg"]])
    read = convert(workbook(tmp_path / "march.xlsx", tabs), timezone="UTC")

    assert stated(read) == [
        ("Op 1", "age_days", 10), ("Op 1", "time", "2027-03-15T08:00:00Z"),
        ("Op 1", "weight_kg", 3.2),
        ("Op 2", "time", "2027-03-16T08:00:00Z"), ("Op 2", "weight_kg", 8),
    ]  # fmt: skip
    assert set(read.values("hb_g_dl")) == {10}
    assert read.recording.details["Op 2"]["Perfusionist"] == "LM"
    assert "rows that are not the only row of a charted case not used" in read.said


@pytest.mark.parametrize(("age", "weights"), [("Age (days)", [3.2]), ("Age", [])])
def test_one_childs_details_on_a_tab_never_cost_the_chart(tmp_path, age, weights):
    tabs = {"Details": [["Weight (kg)", age], [3.2, 10]], "Pump": chart()}
    read = convert(workbook(tmp_path / "op.xlsx", tabs), timezone="UTC")

    assert (read.values("weight_kg"), len(flow_times(read, "op"))) == (weights, 3)
    assert ("the sheet 'Details' was not used" in read.said) == (not weights)


@pytest.mark.parametrize(
    ("row", "options", "times"),
    [
        ("46461,08:00", {}, ["2027-03-15T08:00"]),
        ("46461.0,0.3333333", {}, ["2027-03-15T08:00"]),
        ("40127,08:00", {"units": {"Date": "excel"}}, ["2009-11-10T08:00"]),
        ("40127,08:00", {}, []),  # or 04/01/27, without its first zero
    ],
)
def test_a_date_column_may_hold_serial_days(tmp_path, row, options, times):
    path = written(tmp_path / "op.csv", "Date,Time,Pump flow (L/min)", f"{row},1.0")
    assert flow_times(convert(path, timezone="UTC", **options), "op") == times
