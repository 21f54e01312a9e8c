import pytest

from oxywatch.dashboards.report.answers import kind_of, tidy
from oxywatch.dashboards.report.attributes import join, read_attributes
from oxywatch.dashboards.report.groups import split
from oxywatch.errors import InputError
from oxywatch.formats.pseudonyms import load_pseudonyms
from oxywatch.settings import load_settings


def read(tmp_path, text, **options):
    (tmp_path / "cases.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_attributes(tmp_path / "cases.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "patient,STAT,AKI,creatinine\np1,4,yes,1.5\np2,2,no,\nTotal,6,1,\n",
        "\ufeffsep=;\r\nPatient ID;STAT;AKI;creatinine\r\np1;4,0;Y;1,5\r\n;;;\r\np2;2;N;n/a\r\n",
        "January audit\n\nSTAT\tpatient\tAKI\tcreatinine\t\n4\tp1 \tTRUE\t1.50\n2\tp2\tfalse",
        'patient, STAT, AKI, creatinine\np1, 4, Yes, "1,5"\npatient,STAT,AKI,creatinine\np2,2,No,-',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text).by_patient == {
        "p1": {"STAT": "4", "AKI": "yes", "creatinine": "1.5"},
        "p2": {"STAT": "2", "AKI": "no"},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("child,AKI\np1,yes\n", "--key"),
        ("patient,AKI\np1,yes\np1,no\n", "line 3 disagrees"),
        ("patient,AKI\np1,1,5\n", "line 2 has 3 cells"),
        ("patient,AKI,aki\np1,1,1\n", "repeats AKI"),
        ("patient,AKI\n,yes\n", "line 2 has no patient"),
        ('patient,note\np1,"late\np2,fine\n', "never closed"),
        ("patient,team\np1,Équipe\n".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "cells", "expected", "kind"),
    [
        ("AKI", "Y|n|pending|NA|TBC", "yes|no|||", "yes_no"),
        ("AKI", "yes|No|no|see notes", "yes|no|no|see notes", "yes_no"),
        ("AKI", "No AKI|Stage 1|stage III|none|2", "0|1|3|0|2", "stage"),
        ("ICU days", "3|4 days|2,5|n/a|36 h", "3|4|2.5||36 h", "amount"),
        ("ICU days", "1|2|3", "1|2|3", "amount"),
        ("Perfusionist", "NA|N|n|Y|n/a", "NA|N|N|Y|", "text"),
        ("Pump run by", "NA|N|N|N|JS", "NA|N|N|N|JS", "text"),
        ("Surgeon", "JS|J.S.|José|Jose\u0301", "JS|JS|José|José", "text"),
        ("AKI", "yes|no|yes|2", "yes|no|yes|2", "yes_no"),
        ("Surgeon called back", "Yes|No|N|NA", "yes|no|no|", "yes_no"),
        ("Badge", "0042|0107", "0042|0107", "text"),
    ],
)
def test_a_cell_is_read_in_the_light_of_its_column(name, cells, expected, kind):
    tidied = tidy(name, cells.split("|"))
    assert (tidied, kind_of(name, filter(None, tidied))) == (expected.split("|"), kind)


def test_a_workbooks_sheets_are_one_table(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Read me first"])
    for title, rows in {
        "January": [["Audit"], ["Case no", "AKI"], [7, True]],
        "February": [["Case no", "aki"], [8.0, "N"]],
        "Stays": [["Case no", "ICU\ndays"], [7, 2.5]],
    }.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "cases.xlsx")
    assert read_attributes(tmp_path / "cases.xlsx").by_patient == {
        "7": {"AKI": "yes", "ICU days": "2.5"},
        "8": {"AKI": "no"},
    }


def test_record_numbers_meet_the_pseudonyms_that_a_recording_gave_them(tmp_path, monkeypatch):
    monkeypatch.setenv("OXYWATCH_PSEUDONYM_KEY", "k" * 32)
    patient = load_pseudonyms(load_settings()).patient("5550123")
    joined = join([read(tmp_path, "MRN,AKI\n5550123,yes\n5550124,no\n")], [patient])
    assert joined.by_patient == {patient: {"AKI": "yes"}}
    assert "5550124" not in str(joined.notes)


def test_lost_leading_zeros_match_only_where_there_is_no_doubt(tmp_path):
    table = read(tmp_path, "child,AKI\n7,yes\n12,no\n99,no\n", key="Child")
    joined = join([table], ["007", "012", "0012"])
    assert joined.by_patient == {"007": {"AKI": "yes"}, "012": {}, "0012": {}}
    assert [note.split(": ")[1] for note in joined.notes] == ["2 (012, 0012)", "2 (12, 99)"]


def test_measurements_group_in_thirds_and_categories_in_natural_order():
    weights = split([{"kg": float(kg)} for kg in range(1, 13)] + [{}], "kg")
    assert {name: len(cases) for name, cases in weights.items()} == {
        "up to 4": 4,
        "over 4, up to 8": 4,
        "over 8": 4,
        "not recorded": 1,
    }
    assert list(split([{"bed": "10"}, {"bed": "9"}], "bed")) == ["9", "10"]


@pytest.mark.parametrize("under", [",KDIGO 0-3,y/n,days", ",(stage),,(d)\n,Worst in 48 h,,"])
def test_rows_that_describe_the_columns_are_not_cases(tmp_path, under):
    table = read(tmp_path, f"patient,AKI,Died,ICU stay\n{under}\np1,2,no,9\n")

    assert table.by_patient == {"p1": {"AKI": "2", "Died": "no", "ICU stay": "9"}}
    with pytest.raises(InputError, match="line 3 has no patient"):
        read(tmp_path, "patient,Surgeon\np1,AB\n,CD\n")
