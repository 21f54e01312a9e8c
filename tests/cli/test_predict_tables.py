import csv
import os

import numpy as np
import pytest
from typer.testing import CliRunner

from oxywatch.api.number_tables import read_numbers
from oxywatch.cli.main import app
from oxywatch.errors import InputError
from oxywatch.models.glenn.circulation import MECHANISMS

HEADER = "spo2_pct,hr_bpm,map_mmhg,hb_g_dl,glenn_mmhg,svc_so2_pct\n"


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "ph,so2_pct\n7.412,72.5\n7.3,\n",
        "\ufeffPH;SO2 pct\r\n7,412;72,5\r\n\r\n7,3;n/a\r\n;\r\n",
        'Ward 4, gases\n\nnote,so2_pct,ph\n"a\nb","72,5","7,412"\nc,,7.3\n',
        "ph\tso2_pct\n7.412\t72.5 %\nph\tso2_pct\n7.3\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, text):
    columns, _ = read_numbers(table(text), ["ph", "so2_pct"], ["hb_g_dl"])

    np.testing.assert_equal(
        columns, {"ph": [7.412, 7.3], "so2_pct": [72.5, np.nan], "hb_g_dl": [np.nan, np.nan]}
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no header"),
        ("ph\n7.4\n", "lacks so2_pct"),
        ("ph,so2_pct,PH\n", "repeats ph"),
        ("ph,so2_pct\n7,4,72\n", "line 2 has 3 cells"),
        ('ph,so2_pct\n"7,412",72\n', "decimals or thousands"),
    ],
)
def test_a_table_that_could_be_misread_is_refused_with_the_cause(table, text, words):
    with pytest.raises(InputError, match=words):
        read_numbers(table(text), ["ph", "so2_pct"])


def predict(path):
    result = CliRunner().invoke(app, ["predict", "glenn", str(path)])
    assert result.exit_code == 0, result.exception
    return list(csv.DictReader(result.stdout.splitlines()))


def test_the_median_patients_of_table_2_get_their_own_mechanisms(table):
    medians = (
        "72.0,125.9,66.6,15.1,17.0,54.6\n71.6,125.9,66.9,15.2,10.5,56.7\n"
        "68.8,126.2,67.6,15.4,11.3,55.3\n69.6,130.1,67.7,15.4,11.2,50.6\n"
        "70.3,126.1,64.3,15.4,9.8,52.1\n"
    )

    rows = predict(table(HEADER + medians))

    probabilities = np.array([[float(row[f"p_{name}"]) for name in MECHANISMS] for row in rows])
    assert probabilities.argmax(axis=1).tolist() == [0, 1, 2, 3, 4]
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-9)


def test_a_row_that_cannot_be_scored_keeps_its_place_and_says_why(table):
    rows = predict(table(HEADER + "97,125,67,15,11,70\n72,,67,15,11,55\n84,125,67,15,11,70\n"))

    assert [row["status"] for row in rows] == ["abstained", "abstained", "scored"]
    assert [row["p_pvr"] for row in rows[:2]] == ["", ""]
    assert rows[1]["reason"] == "hr_bpm is missing"
    assert "Extrapolated" in rows[2]["reason"]


def test_an_empty_row_or_a_word_does_not_shift_or_stop_the_rows_after_it(table):
    path = table(HEADER + ",,,,,\n72,125,67,15,11,clotted\n72,125,67,15,11,55\n")

    result = CliRunner().invoke(app, ["predict", "glenn", str(path)])

    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert [row["status"] for row in rows] == ["abstained", "abstained", "scored"]
    assert "line 3: svc_so2_pct is 'clotted'" in result.stderr
    assert result.exit_code == 0


def test_a_pipe_is_refused_as_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    with pytest.raises(InputError, match="save it as a file"):
        read_numbers(tmp_path / "pipe", ["ph"])


def test_a_header_alone_gives_no_rows(table):
    assert predict(table(HEADER)) == []
