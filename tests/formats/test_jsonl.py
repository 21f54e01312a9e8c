import json

import pytest

from oxywatch.replay.event_files import to_events
from oxywatch.replay.recording import load

EVENTS = [
    {"type": "vitals", "patient": "p", "time": f"2027-01-04T08:0{n}:00Z", "hr_bpm": 100 + n}
    for n in range(3)
]
STAY = "Time,Parameter,Value\n00:00,RecordID,7\n00:10,Temp,36.5\n25:00,HR,80\n"


def read(path, text):
    path.write_text(text, encoding="utf-8")
    return load([path])


@pytest.mark.parametrize(
    "text",
    [
        "".join(json.dumps(event) + "\r\n\r\n" for event in EVENTS),
        "\r".join(map(json.dumps, EVENTS)),
        json.dumps(EVENTS),
        "\ufeff" + json.dumps(EVENTS, indent=2),
        "[" + ",\n".join(map(json.dumps, EVENTS)) + "]",
        "\n".join(json.dumps(event, indent=2) for event in EVENTS),
        json.dumps(EVENTS).replace(" ", " " * 100_000, 20),
    ],
    ids=["lines", "CR", "array", "indented", "array of lines", "indented objects", "long array"],
)
def test_events_read_the_same_however_they_are_laid_out(tmp_path, text):
    recording = read(tmp_path / "a.json", text)

    assert (list(to_events(recording.frames)), recording.rejected) == (EVENTS, [])


def test_a_bad_event_in_an_indented_array_is_rejected_by_its_line(tmp_path):
    recording = read(tmp_path / "a.json", json.dumps([EVENTS[0], {"type": "odd"}], indent=2))

    assert [row["line"] for row in recording.rejected] == [8]


def test_a_cut_off_array_loses_only_its_last_event_and_names_the_place(tmp_path):
    recording = read(tmp_path / "a.json", json.dumps(EVENTS, indent=2)[:-20])

    assert list(to_events(recording.frames)) == EVENTS[:2]
    [row] = recording.rejected
    assert "not JSON" in row["reason"]
    assert "line 18" in row["reason"]


@pytest.mark.parametrize("broken", ["101,", "1o1", '"101', '{"a": 1,}'])
def test_a_fault_inside_an_array_costs_only_its_event(tmp_path, broken):
    recording = read(tmp_path / "a.json", json.dumps(EVENTS, indent=2).replace("101", broken))

    assert list(to_events(recording.frames)) == [EVENTS[0], EVENTS[2]]
    assert [row["line"] for row in recording.rejected] == [8]


def test_a_document_that_is_all_faults_is_refused(tmp_path):
    assert "not JSON" in read(tmp_path / "a.json", "[\n" + "{'a': 1},\n" * 500).failures[0]


@pytest.mark.parametrize(
    "text",
    [
        STAY,
        STAY.replace("\n", "\r"),
        STAY.partition("\n")[2],
        STAY.replace(",", ";").replace(".", ","),
        "A stay\n\n" + STAY.replace(",", "\t"),
        "".join(f"{n or 'Row'},{line},x\n" for n, line in enumerate(STAY.splitlines())),
    ],
)
def test_a_physionet_stay_reads_the_same_however_it_was_saved(tmp_path, text):
    events = list(to_events(read(tmp_path / "a.txt", text).frames))

    assert [{k: v for k, v in event.items() if k != "type"} for event in events[1:]] == [
        {"patient": "7", "time": "2012-01-01T00:10:00Z", "temp_c": 36.5},
        {"patient": "7", "time": "2012-01-02T01:00:00Z", "hr_bpm": 80},
    ]
