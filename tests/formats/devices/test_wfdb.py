from datetime import date

import numpy as np
import pytest

from tests.formats.files import DATA, convert, needs_data, written

NONE = -32768


def record(folder, signals, start="10:00:00 04/05/2026", rate="1"):
    """Writes 16-bit signals, given as (name, unit, values), at a gain of 10."""
    columns = np.array([[v if v == NONE else v * 10 for v in values] for *_, values in signals])
    columns.T.astype("<i2").tofile(folder / "r.dat")
    lines = [f"r.dat 16 10/{unit} 16 0 0 0 0 {name}" for name, unit, _ in signals]
    return written(folder / "r.hea", f"r {len(signals)} {rate} {columns.shape[1]} {start}", *lines)


@needs_data
def test_the_real_record_gives_each_value_that_is_not_a_dropout():
    raw = np.fromfile(DATA / "wfdb_numerics/3234460n.dat", "<i2").reshape(72, 7)
    found = convert(DATA / "wfdb_numerics")

    # With the ECG off the pulse stands in, and a rate of zero stands only where both give it.
    assert found.values("hr_bpm") == (np.where(raw[:, 0], raw[:, 0], raw[:, 1]) / 10).tolist()
    for name, column, gain in (("spo2_pct", 3, 10), ("map_mmhg", 6, 1)):
        assert found.values(name) == (raw[raw[:, column] > 0, column] / gain).tolist() != []
    assert found.values("time")[:2] == ["2704-05-04T10:44:18.529Z", "2704-05-04T10:45:18.529Z"]
    assert found.reasons == []


def test_a_signal_named_twice_is_read_once_and_its_twin_fills_the_gaps(tmp_path):
    twins = [("HR", "bpm", [100, 0, 102]), ("HR", "bpm", [140, 141, NONE])]
    found = convert(record(tmp_path, twins, rate="0.0166666666667"), timezone="UTC")

    assert found.values("hr_bpm") == [100, 141, 102]
    assert "behind a better source not used: 'HR' (2)" in found.said


def test_sao2_is_never_taken_for_spo2(tmp_path):
    found = convert(record(tmp_path, [("SaO2", "%", [88]), ("%SpO2", "%", [95])]), timezone="UTC")

    assert found.values("spo2_pct") == [95]
    assert "not used: 'SaO2'" in found.said


@pytest.mark.parametrize(
    ("start", "time"),
    [
        ("10:00:00 04/05/2026", "2026-05-04T10:00:00Z"),
        ("04/05/2026 10:00:00", "2026-05-04T10:00:00Z"),
        ("10:00:00 2026/05/04", "2026-05-04T10:00:00Z"),
        ("10:00:00 2026", "2027-01-04T10:00:00Z"),
        ("10:00:00 05/24/2026", "2027-01-04T10:00:00Z"),
        ("", "2027-01-04T00:00:00Z"),
    ],
)
def test_a_misordered_header_date_is_read_and_an_incomplete_one_gives_way(tmp_path, start, time):
    path = record(tmp_path, [("HR", "bpm", [100])], start)

    assert convert(path, timezone="UTC", date=date(2027, 1, 4)).values("time") == [time]


def test_a_year_alone_is_not_passed_off_as_a_date(tmp_path):
    found = convert(record(tmp_path, [("HR", "bpm", [100])], "10:00:00 2026"))

    assert "not a whole day/month/year" in found.said


def test_a_unit_that_does_not_fit_is_named_and_can_be_stated(tmp_path):
    path = record(tmp_path, [("ABP Mean", "mV", [8]), ("HR", "bpm", [100])])

    assert "--unit 'ABP Mean=UNIT'" in convert(path, timezone="UTC").said
    told = convert(path, timezone="UTC", units={"ABP Mean": "kPa"})
    assert told.values("map_mmhg") == [pytest.approx(60, abs=0.01)]


def test_waveforms_and_missing_or_short_data_are_refused_by_cause(tmp_path):
    assert "waveforms" in convert(record(tmp_path, [("CVP", "mmHg", [5])], rate="125")).said
    path = record(tmp_path, [("HR", "bpm", [100, 101, 102])])
    (tmp_path / "r.dat").write_bytes(b"\0\0")
    assert "damaged" in convert(path).said
    (tmp_path / "r.dat").unlink()
    assert "needs r.dat" in convert(path).said


def test_a_long_record_gives_every_value_once_and_in_order(tmp_path):
    rates = [100 + n % 50 for n in range(45_000)]
    signals = [("HR", "bpm", rates), ("SpO2", "%", [97, NONE, NONE] * 15_000)]
    found = convert(record(tmp_path, signals), timezone="UTC")

    assert (found.values("hr_bpm"), found.values("spo2_pct")) == (rates, [97] * 15_000)
    assert found.said == ""
