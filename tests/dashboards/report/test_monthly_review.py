import os

import pytest

from oxywatch.errors import InputError
from tests.dashboards.bedside.screens import find_chromium, launch
from tests.dashboards.report.reading import operation, run, save, table
from tests.stories import at, event

SCRIPT, FORMULA = "</title><script>alert(1)</script>", "=1+1"
COMPLICATIONS = [f"postoperative_complication_{number}" for number in range(20)]
A4_PX = round(186 / 25.4 * 96)
"""Between the margins."""


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    folder = tmp_path_factory.mktemp("month")
    note = event("mark", 3, patient=SCRIPT, what="note", text=SCRIPT, by=SCRIPT)
    good = save(
        folder / "good.jsonl",
        operation("../steady", (3, 30), age_days=5, weight_kg=3.5, height_cm=50),
        operation(SCRIPT, (3, 10), (1, 10), (3, 10), bed=SCRIPT),
        operation(FORMULA, (3, 10), (2, 5), (None, 15), bed=FORMULA),
        operation("silent", (None, 30)),
        [note],
    )
    (folder / "bad.jsonl").write_text("not events\n")
    more, answers = "".join(f",{name}" for name in COMPLICATIONS), ",no" * len(COMPLICATIONS)
    (folder / "cases.csv").write_text(
        f"patient,{FORMULA},Kidney injury,sex{more}\n../steady,{SCRIPT},no,f{answers}\n"
        f"{SCRIPT},{SCRIPT},yes,f{answers}\n{FORMULA},{FORMULA},no,m{answers}\n"
    )
    result = run(
        *("report", folder / "bad.jsonl", good, "--out", folder / "out"),
        *("--outcomes", folder / "cases.csv", "--timezone", "Asia/Kolkata"),
        *(f"--group-by={name}" for name in ("age band", FORMULA, "bed", "sex")),
    )
    assert result.exit_code == 1
    assert "bad.jsonl" in result.stderr
    return folder / "out"


def test_a_bad_file_is_named_and_the_rest_are_reported(month):
    assert len(list((month / "cases").iterdir())) == len(table(month / "summary.csv")) == 4
    page = (month / "index.html").read_text()
    for text in ("bad.jsonl", "default 1 (n=4)", "cannot fairly rank staff", "never validated"):
        assert text in page


def test_groups_carry_their_denominators(month):
    groups = {(row["by"], row["group"]): row for row in table(month / "groups.csv")}
    infants = groups["age_band", "1 to 12 months"]
    names = ("cases", "bypass_min", "assessed_min", "deficit_min", "deficit_area_cases")
    assert [infants[name] for name in names] == ["3", "90", "45", "15", "2"]
    assert (infants["Kidney injury: yes"], infants["Kidney injury: of"]) == ("1", "2")
    assert groups["joined sex", "f"]["cases"] == "2"


def test_stages_days_and_an_outcome_with_one_pending_all_appear(tmp_path):
    events = save(tmp_path / "a.jsonl", *(operation(name, (3, 5)) for name in "abcd"))
    (tmp_path / "cases.csv").write_text(
        "patient,AKI,KDIGO,ICU days\na,yes,2,3\nb,no,0,5\nc,pending,0,10\nd,no,0,still in\n"
    )
    result = run("report", events, "--out", tmp_path, "--outcomes", tmp_path / "cases.csv")
    overall = table(tmp_path / "groups.csv")[0]
    names = ("AKI: yes", "AKI: of", "KDIGO: 0", "KDIGO: 2", "ICU days: median", "ICU days: of")
    assert [float(overall[name]) for name in names] == [1, 3, 3, 1, 5, 3]
    page = (tmp_path / "index.html").read_text()
    assert all(text in page for text in ("1 of 3", "3 · 1", "4–7.5, n=3"))
    assert "ICU days left out of its counts: 1 (still in)" in result.stderr


def test_a_sheets_own_column_groups_cases_and_its_rejected_cells_caution_their_case(tmp_path):
    lines = ["Case,Perfusionist,Time,Pump flow index (L/min/m2),Hb (g/dL),SaO2 (%),Temp (C)"]
    for name, staff in (("a", "NA"), ("b", "N"), ("c", "NA")):
        for minute in range(120):
            flow = "low?" if name == "b" and 50 <= minute < 60 else "3.0"
            lines.append(f"{name},{staff},{at(minute)},{flow},10,100,37")
    (tmp_path / "pump.csv").write_text("\n".join(lines))
    done = run("report", tmp_path / "pump.csv", "--out", tmp_path, "--group-by", "perfusionist")
    assert "not used" not in done.stderr
    groups = {row["group"]: row["cases"] for row in table(tmp_path / "groups.csv")}
    assert groups == {"all": "3", "N": "1", "NA": "2"}
    a, b, c = table(tmp_path / "summary.csv")
    assert a["cautions"] == c["cautions"] == ""
    assert "10 of this case's values or lines were rejected" in b["cautions"]
    assert "low?" in (tmp_path / b["page"]).read_text()


def test_a_sheets_unknown_column_reaches_a_report_only_when_it_is_asked_for(tmp_path):
    lines = ["Case,Cognome,Cannula,Time,Pump flow index (L/min/m2),Hb (g/dL),SaO2 (%),Temp (C)"]
    for name, size in (("a", "small"), ("b", "large")):
        lines += [f"{name},Zzyzx,{size},{at(minute)},3,10,100,37" for minute in range(20)]
    (tmp_path / "pump.csv").write_text("\n".join(lines))
    out = tmp_path / "out"
    done = run("report", tmp_path / "pump.csv", "--out", out, "--group-by", "cannula")

    assert [row["Cannula"] for row in table(out / "summary.csv")] == ["small", "large"]
    assert [path.name for path in out.rglob("*.*") if "Zzyzx" in path.read_text()] == []
    assert "Cognome" in done.stderr and "Cannula" not in done.stderr


def test_no_cell_or_heading_is_a_formula(month):
    cells = {
        cell
        for path in month.glob("*.csv")
        for row in table(path)
        for cell in (*row, *row.values())
    }
    assert "'" + FORMULA in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_a_misspelt_column_and_an_overwritten_input_are_refused(tmp_path):
    events = save(tmp_path / "a.jsonl", operation("p1", (3, 5)))
    with pytest.raises(InputError, match=r"no column 'surgeon'.*age_band"):
        run("report", events, "--out", tmp_path, "--group-by", "surgeon")
    (tmp_path / "summary.csv").write_text("patient,AKI\np1,yes\n")
    with pytest.raises(InputError, match="would be overwritten"):
        run("report", events, "--out", tmp_path, "--attributes", tmp_path / "summary.csv")


def assert_fits_on_paper(page):
    """A browser shrinks, and then cuts off, whatever is wider than the paper."""
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_PX, "height": 900})
    assert page.evaluate("document.documentElement.scrollWidth") <= A4_PX
    sizes_px = page.locator("td, th, small").evaluate_all(
        "all => all.map(each => parseFloat(getComputedStyle(each).fontSize))"
    )
    assert min(sizes_px) >= 8  # 6 pt
    page.emulate_media(media="screen")


@pytest.mark.parametrize("width", [1280, 768])
def test_a_reviewer_sorts_opens_the_worst_minutes_and_prints(month, width):
    from playwright.sync_api import sync_playwright

    if not find_chromium():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is missing")
    with sync_playwright() as playwright:
        browser = launch(playwright)
        page, trouble = browser.new_page(viewport={"width": width, "height": 900}), []
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda what: trouble.append(what))
        page.on("request", lambda r: r.url.startswith("file:") or trouble.append(r.url))
        page.goto((month / "index.html").as_uri())
        names = page.locator("#cases tbody th a")
        assert names.all_inner_texts() == [SCRIPT, FORMULA, "../steady", "silent"]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.get_by_role("button", name="Nadir DO2i").click()
        assert names.all_inner_texts() == ["../steady", FORMULA, SCRIPT, "silent"]
        assert page.pdf().startswith(b"%PDF")
        assert_fits_on_paper(page)

        page.locator(".card a").first.click()
        assert page.locator("h1").inner_text() == SCRIPT
        assert page.locator("script").count() == 1
        minutes = page.locator("#worst tr.short td:first-child").all_inner_texts()
        assert minutes == [f"13:{minute}" for minute in range(40, 50)]
        assert_fits_on_paper(page)
        assert trouble == []


def test_a_case_counts_in_the_month_of_the_units_own_clock(tmp_path):
    rows = (f"2027-03-01 08:0{minute},3.0,10,100" for minute in range(5))
    (path := tmp_path / "a.csv").write_text("\n".join(["Time,Flow index,Hb (g/dL),SaO2", *rows]))
    run("report", path, "--out", tmp_path, "--timezone", "Australia/Sydney")
    assert [row["month"] for row in table(tmp_path / "summary.csv")] == ["2027-03"]
