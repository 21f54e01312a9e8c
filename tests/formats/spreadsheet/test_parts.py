"""A table that is read in parts gives what it gives when read whole."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from oxywatch.formats.files import blocks, spill
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.spreadsheet import parts
from oxywatch.replay.event_files import events_of
from oxywatch.replay.recording import load

START = datetime(2026, 10, 24, 9, tzinfo=UTC)
"""Summer time ends in London 16 hours later."""


def utc(minute):
    return f"{START + timedelta(minutes=minute):%Y-%m-%dT%H:%M:%SZ}"


def london(minute, form="%d/%m/%Y %H:%M"):
    return (START + timedelta(minutes=minute)).astimezone(ZoneInfo("Europe/London")).strftime(form)


def read(path, **options):
    recording = load([path], ReadOptions(**options))
    events = sorted(events_of(recording.records), key=repr)
    return events, list(recording.rejected), recording.notes, recording.failures, recording.details


@pytest.fixture
def both_ways(tmp_path, monkeypatch):
    def compare(lines, **options):
        (path := tmp_path / "table.csv").write_text("\n".join(lines) + "\n")
        whole = read(path, **options)
        monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
        monkeypatch.setattr(blocks, "BLOCK_CELLS", 1_000)
        monkeypatch.setattr(parts, "PART_CELLS", 1_500)
        monkeypatch.setattr(parts, "_RUNS", 8)
        monkeypatch.setattr(parts, "_RUN_ROWS", 20)
        monkeypatch.setattr(parts, "_WITNESSES", 8)
        assert sum(line.count(",") + line.count(";") for line in lines) > 4 * parts.PART_CELLS
        for in_parts, expected in zip(read(path, **options), whole, strict=True):
            assert in_parts == expected
        return whole

    return compare


def operations(order):
    rows = []
    for child, minute in order:
        # One child's Hb alone would fit g/dL and mmol/L, and another's rows show no pump.
        flow, hb = "" if child == 7 else f"0,{600 + minute}", "9,5" if child == 3 else "16,5"
        said = {5: "on bypass", 6: "on bypass", 40: "cross clamp on"}.get(minute, "")
        gas = f"7,3{child};>20" if minute == 30 else ";"
        pressure = "0" if 50 <= minute < 56 else "lost" if minute == 70 else str(40 + minute % 9)
        cells = [f"c{child}", utc(minute), flow, hb, pressure, gas, said, f"P{child % 3}", "4,5"]
        rows.append(";".join(cells) + (";shifted" if minute == 20 and child == 11 else ""))
    return [
        "Audit",
        "Case;Time;Flow;Hb;MAP;pH;Lactate (mmol/L);Comment;Perfusionist;Weight (kg)",
        *rows,
    ]


@pytest.mark.parametrize("interleaved", [False, True])
def test_many_patients(both_ways, interleaved):
    order = [(child, minute) for child in range(12) for minute in range(90)]
    lines = operations(sorted(order, key=lambda each: each[1]) if interleaved else order)

    events, rejected, notes, failures, details = both_ways(lines)

    assert (failures, len(rejected), details["c4"]) == ([], 13, {"Perfusionist": "P1"})
    assert {e["hb_g_dl"] for e in events if e["patient"] == "c3" and "hb_g_dl" in e} == {9.5}
    assert sum(e["type"] == "phase" for e in events) == 12
    assert not any(e.get("map_mmhg") == 0 for e in events)
    assert any("12 gases do not say" in note for note in notes)


def test_names_that_only_head_their_rows(both_ways):
    rows = (f"{f'c{n // 700}' * (n % 700 == 0)},{utc(n)},{100 + n % 7},95" for n in range(2_800))
    events, *_ = both_ways(["Patient,Time,HR,SpO2", *rows])
    assert [sum(e["patient"] == f"c{n}" for e in events) for n in range(4)] == [700] * 4


@pytest.mark.parametrize("order", ["oldest first", "newest first", "shuffled"])
def test_one_long_stay(both_ways, order):
    def row(minute):
        flow = "0.6" if 300 < minute < 500 or 1_500 < minute < 1_700 else "0"
        phase = "icu" if minute > 2_200 else "ecmo" if minute == 301 else ""
        when = utc(minute) if order == "shuffled" else london(minute)
        return (
            f"{when},{flow},2.4,{110 + minute % 5},{phase},B{minute // 1_000},{4 + minute // 2_000}"
        )

    rows = [row(minute) for minute in range(2_500)]
    if order == "shuffled":
        random.Random(1).shuffle(rows)
    header = ["Age: 30 days", "Time,Pump flow (L/min),CI,HR,Phase,Bed,Weight (kg)"]

    events, rejected, *_ = both_ways(
        header + (rows[::-1] if order == "newest first" else rows), timezone="Europe/London"
    )

    assert rejected == []
    assert sum("hr_bpm" in event for event in events) == 2_500
    assert sum("ci_l_min_m2" in event for event in events) == 1_699 - 300


def test_a_long_table_sorted_by_parameter_keeps_its_gases_together(both_ways):
    values = {"HR,120,bpm": 1, "pH,7.4,": 200, "PaO2,90,mmHg": 200, "SpO2,96,%": 2}
    rows = (f"{utc(n)},{cells}" for cells, every in values.items() for n in range(0, 2_000, every))
    events, *_ = both_ways(["Time,Parameter,Value,Unit", *rows])
    assert sum({"ph", "po2_mmhg"} <= event.keys() for event in events) == 10


@pytest.mark.parametrize("dated", [False, True])
def test_times_that_lean_on_the_rows_above(both_ways, dated):
    first = ("2026-03-01" * dated, *[""] * 2_999)
    rows = (f"{day},{n // 60 % 24}:{n % 60:02},120,95" for n, day in enumerate(first))
    events, *_ = both_ways(["Date,Time,HR,SpO2", *rows], timezone="UTC")
    assert max(event["time"] for event in events).endswith("03T01:59:00Z")


def test_dates_written_both_ways_are_refused_however_far_apart(both_ways):
    rows = [
        f"c{n // 100},13/01/2026 {8 + n % 100 // 60}:{n % 100 % 60:02},120,95" for n in range(2_400)
    ]
    rows[1_950] = "c19,01/14/2026 08:50,120,95"
    events, _, _, [failure], _ = both_ways(["Patient,Time,HR,SpO2", *rows], timezone="UTC")
    assert (events, "writes both" in failure) == ([], True)


def test_quoted_cells_of_several_lines_keep_the_numbers_of_later_lines(both_ways):
    rows = [
        f'{utc(n)},120,95,"seen,\r\nsettled"' if n % 3 == 0 else f"{utc(n)},120,95,"
        for n in range(2_100)
    ]
    _, [row], *_ = both_ways(["Time,HR,SpO2,Note", *rows, f"{utc(2_100)},high,95,"])
    assert row["line"] == 1 + 2_100 + 700 + 1


def test_a_survey_does_not_take_a_laboratorys_rare_hb_for_a_sensor_beside_the_flow(both_ways):
    rows = (f"{n},120,96,{'2' * (n % 40 == 0)},{'13' * (n % 300 == 0)}" for n in range(3_000))
    _, _, notes, failures, _ = both_ways(["Time (s),HR,SpO2,Flow (L/min),Hb (g/dL)", *rows])
    assert (failures, "no sign of a pump" in notes[-1]) == ([], True)


def test_a_rare_parameters_unit_is_not_settled_by_its_first_value(both_ways):
    rows = [f"{utc(n)},HR,{100 + n % 50}" for n in range(4_000)]
    # Alone, the first could be in kPa or in mmHg.
    rows[100:105] = (f"{utc(n)},PaO2,{mmhg}" for n, mmhg in enumerate([40, 180, 200, 220, 240]))
    events, *_ = both_ways(["Time,Parameter,Value", *rows])
    assert sorted(e["po2_mmhg"] for e in events if "po2_mmhg" in e) == [40, 180, 200, 220, 240]
