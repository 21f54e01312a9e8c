"""The same operations, kept in the ways that hospitals keep them, give the same review."""

import csv

import pytest

from tests.commands import Commands
from tests.dashboards.report.reading import table
from tests.formats.spreadsheet.test_records import workbook

# With no age, demand at 37 °C is 115 mL/min/m², so the target is 115 / 0.35 = 328.57. With an Hb of
# 10 and full saturation, DO2i is 134 times the flow index.
TARGET, FULL, MINUTES = 115 / 0.35, 3.0, 90
DIPS = {"long": (30, 45, 2.0), "deep": (60, 65, 1.5), "none": (0, 0, FULL)}
AREAS = {"long": 15 * (TARGET - 268), "deep": 5 * (TARGET - 201), "none": 0}  # 909, 638 and 0
HEADER = ["Time", "Flow index", "Hb (g/dL)", "SaO2", "Temp", "Comments"]
IRREGULAR = [0, 4, 7, 15, 20, 30, 33, 45, 46, 53, 60, 65, 77, 85]


def rows(case, minutes, day=""):
    start, stop, low = DIPS[case]
    each = [[m, low if start <= m < stop else FULL, 10, 100, 37, ""] for m in minutes]
    each.append([MINUTES, "", "", "", "", "Off bypass"])
    return [[f"{day} {8 + m // 60:02}:{m % 60:02}".strip(), *rest] for m, *rest in each]


def days():
    return {case: f"2027-03-{15 + n}" for n, case in enumerate(DIPS)}


def save(path, lines):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(lines)
    return path


def sheet(folder, minutes):
    lines = [[case, *row] for case, day in days().items() for row in rows(case, minutes, day)]
    return save(folder / "all.csv", [["Case", *HEADER], *lines])


def titled(case, day):
    return [["Date:", day], [], HEADER, *rows(case, range(0, MINUTES, 5))]


def files(folder):
    for case, day in days().items():
        save(folder / f"{case}.csv", titled(case, day))
    return folder


FORMS = {
    "every minute": lambda folder: sheet(folder, range(MINUTES)),
    "every 5 minutes": lambda folder: sheet(folder, range(0, MINUTES, 5)),
    "irregular": lambda folder: sheet(folder, IRREGULAR),
    "tabs": lambda folder: workbook(
        folder / "all.xlsx", {case: titled(case, day) for case, day in days().items()}
    ),
    "folder": files,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cases_deficits_and_hours(tmp_path, form):
    given, out = FORMS[form](tmp_path), tmp_path / "out"
    for command, *options in (["score"], ["report"], ["tune", "--do2i=300", "--held-out=0"]):
        done = Commands({}, tmp_path).run(
            command, given, "--timezone=UTC", "--out", out / command, *options
        )
        assert done.exit_code == 0, done.output
    cases = {row["patient"]: row for row in table(out / "report" / "summary.csv")}

    assert {c: float(row["deficit_area"]) for c, row in cases.items()} == pytest.approx(
        AREAS, abs=1
    )
    assert {c: int(row["deficit_min"]) for c, row in cases.items()} == {
        "long": 15, "deep": 5, "none": 0,
    }  # fmt: skip
    # After rows about 4 minutes apart, the gap from 08:20 to 08:30 is a skipped row.
    unseen_min = 6 if form == "irregular" else 0
    for row in cases.values():
        assert (row["bypass_min"], int(row["missing_min"])) == ("90", unseen_min)
        assert ("6 minutes from 08:24" in row["cautions"]) if unseen_min else not row["cautions"]
        assert float(row["coverage_pct"]) > 90
    assert float(cases["long"]["worst_ten_area"]) == pytest.approx(10 * (TARGET - 268), abs=1)
    assert {row["rule"][:9] for row in table(out / "score" / "alerts.csv")} == {"o2_supply"}
    tuned = next(row for row in table(out / "tune" / "comparison.csv") if row["target_do2i"])
    hours = len(DIPS) * (MINUTES - unseen_min) / 60
    assert (tuned["alerts"], float(tuned["hours"])) == ("2", pytest.approx(hours, abs=0.05))


def test_times_with_no_date_are_shown_as_written_in_any_zone(tmp_path):
    path = save(tmp_path / "long.csv", [HEADER, *rows("long", range(0, MINUTES, 5))])
    Commands({}, tmp_path).run("report", path, "--timezone=Asia/Tokyo", "--out", tmp_path / "out")
    (page,) = (page.read_text() for page in (tmp_path / "out" / "cases").iterdir())

    assert ">08:30<" in page and "17:30" not in page and "Tokyo" not in page


@pytest.mark.parametrize(
    ("step_min", "column", "slip", "words"),
    [
        (5, 2, 1.0, "Hb of 1 at 08:20, between 10 and 10."),
        (1, 3, 10, "SaO2 of 10 at 08:20, between 100 and 100."),
        (5, 1, 0.3, "Flow index of 0.3 at 08:20, between 3 and 3."),
        (5, 1, 8, "Flow index of 8 at 08:20, between 3 and 3."),
        (5, 4, 27, "of 27 at 08:20, between 37 and 37."),
        (5, 4, 35, None),
        (1, 1, 0.6, None),  # flow is often turned down for a minute
        (5, 1, 1.8, None),
    ],
)
def test_a_lone_value_that_looks_mistyped_is_cautioned(tmp_path, step_min, column, slip, words):
    lines = rows("none", range(0, MINUTES, step_min), "2027-03-15")
    lines[20 // step_min][column] = slip
    path = save(tmp_path / "case.csv", [HEADER, *lines])
    Commands({}, tmp_path).run("report", path, "--timezone=UTC", "--out", tmp_path / "out")
    (case,) = table(tmp_path / "out" / "summary.csv")

    assert words in case["cautions"] if words else not case["cautions"]


def reported(tmp_path, changes):
    """A 5-minute chart at full flow, with these cells changed, by minute and column."""
    lines = rows("none", range(0, MINUTES, 5), "2027-03-15")
    for (minute, column), cell in changes.items():
        lines[minute // 5][HEADER.index(column)] = cell
    path = save(tmp_path / "case.csv", [HEADER, *lines])
    Commands({}, tmp_path).run("report", path, "--timezone=UTC", "--out", tmp_path / "out")
    return table(tmp_path / "out" / "summary.csv")[0]


def test_a_slip_in_the_last_row_is_cautioned(tmp_path):
    assert "Hb of 1 at 09:25, beside 10." in reported(tmp_path, {(85, "Hb (g/dL)"): 1})["cautions"]


def test_thin_blood_in_the_first_row_counts_when_flow_is_already_full(tmp_path):
    case = reported(tmp_path, {(0, "Hb (g/dL)"): 6})

    assert (case["deficit_min"], float(case["nadir_do2i"])) == ("5", pytest.approx(1.34 * 6 * 30))


@pytest.mark.parametrize(("clamp_off", "runs", "deficit_min"), [(60, "1", "10"), (20, "2", "0")])
def test_pump_off_ends_no_run_while_the_aorta_is_clamped(tmp_path, clamp_off, runs, deficit_min):
    said = {5: "X-clamp on", 30: "Air in line, pump off", 40: "Pump on", clamp_off: "X-clamp off"}
    stopped = {(30, "Flow index"): 0, (35, "Flow index"): 0}
    case = reported(tmp_path, stopped | {(m, "Comments"): words for m, words in said.items()})

    assert (case["pump_runs"], case["deficit_min"]) == (runs, deficit_min)
    assert float(case["clamp_min"]) == clamp_off - 5
