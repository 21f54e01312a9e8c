import re
from datetime import date

import pytest

from tests.formats.files import DATA, convert, needs_data, written

LOG = DATA / "cdi500_abl800/2026027_cdi.log"
ARTERIAL = "7.40\t 040\t 210\t32.5\t 24 \t -1 \t 99%\t 4.1"
BLANK = "\t    " * 10
VENOUS = "\t 021\t0.95\t0.35\t7.35\t 046\t 038\t31.9\t 72%\t 30%\t10.1"


@needs_data
def test_every_line_of_the_real_log_is_an_event_at_the_logging_computers_time():
    rows = re.findall(r"\[\S+ (\S+)\] .\d\d:\d\d:\d\d\t(.*)", LOG.read_text())
    found = convert(LOG, timezone="UTC")

    assert len(found.events) == len(rows) == 3245
    assert found.reasons == []
    assert found.values("pao2_mmhg") == [
        int(po2) for _, rest in rows if (po2 := rest.split("\t")[2].strip()).isdigit()
    ]
    assert found.events[0] == {
        "type": "cpb",
        "patient": "2026027_cdi",
        "time": f"2026-04-14T{rows[0][0]}Z",
        "pao2_mmhg": 354,
        "arterial_temp_c": 35.5,
        "sao2_pct": 100,
    }
    assert 1180 <= int(re.search(r"clock read \+(\d+) s", found.said)[1]) <= 1188


@pytest.mark.parametrize("end", ["\r", "\n", "\r\n"])
def test_a_raw_capture_uses_the_devices_clock_across_midnight(tmp_path, end):
    lines = ["37C Temp Data", f" 23:59:57\t{ARTERIAL}{VENOUS}", f"S00:00:03\t{ARTERIAL}{BLANK}"]
    log = written(tmp_path / "a.txt", *lines, end=end)
    case, both, arterial = convert(log, date=date(2027, 1, 4), timezone="+01:00").events

    assert case["bsa_m2"] == 0.35
    assert (both["time"], arterial["time"]) == ("2027-01-04T22:59:57Z", "2027-01-04T23:00:03Z")
    assert (both["flow_l_min"], both["svo2_pct"], both["hb_g_dl"]) == (0.95, 72, 10.1)
    assert (both["arterial_temp_c"], both["temp_c"]) == (32.5, 31.9)
    assert "svo2_pct" not in arterial


def test_dashes_are_missing_and_a_damaged_line_costs_only_itself(tmp_path):
    log = written(
        tmp_path / "a.log",
        f" 10:00:00\t{ARTERIAL.replace(' 210', ' ---').replace(' 99%', ' --%')}{BLANK}",
        f" 10:00:06\t{ARTERIAL[5:]}{VENOUS}",
        f" 10:00:12\t{ARTERIAL}{BLANK}",
    )
    found = convert(log)

    assert found.values("arterial_temp_c") == [32.5, 32.5]
    assert (found.values("pao2_mmhg"), found.values("sao2_pct")) == ([210], [99])
    assert found.reasons == [(2, "18 fields where a CDI sends 19")]


def test_tensions_in_kilopascals_are_converted(tmp_path):
    kpa = ARTERIAL.replace(" 040\t 210", " 5.3\t28.0")
    found = convert(written(tmp_path / "a.log", f" 10:00:00\t{kpa}{BLANK}"))

    assert found.values("pao2_mmhg") == [pytest.approx(28 * 760 / 101.325, abs=0.01)]


def test_a_log_with_dates_asks_for_its_time_zone(tmp_path):
    log = written(tmp_path / "a.log", f"[2027-01-04 10:00:00.000]  10:00:00\t{ARTERIAL}{BLANK}")

    assert "--timezone" in convert(log).recording.failures[0]


def test_the_fields_that_are_not_read_are_counted(tmp_path):
    lines = (f"[2027-01-04 08:00:0{n}]  08:00:0{n}\t{ARTERIAL}{VENOUS}" for n in range(3))

    assert "'arterial pH' (3)" in convert(written(tmp_path / "a.log", *lines), timezone="UTC").said


@pytest.mark.parametrize("stamp", ["", "[2026-04-14 15:57:00.175] "])
@pytest.mark.parametrize("separator", [",", ";", '","'])
def test_a_log_saved_again_as_csv_is_refused_with_the_cause(tmp_path, stamp, separator):
    line = f"{stamp} 16:16:40\t{ARTERIAL}{VENOUS}".replace("\t", separator)
    line = f'"{line}"' if '"' in line else line
    found = convert(written(tmp_path / "cdi.csv", "", line, line), timezone="UTC")

    assert "saved again as CSV" in found.recording.failures[0]


def test_a_loggers_file_saved_as_csv_is_known_under_its_header(tmp_path):
    line = f"[2026-04-14 15:57:00.175]  16:16:40\t{ARTERIAL}{VENOUS}".replace("\t", ",")
    found = convert(written(tmp_path / "cdi.csv", "Time,pH,CO2,O2,TEMP", line), timezone="UTC")

    assert "saved again as CSV" in found.recording.failures[0]
