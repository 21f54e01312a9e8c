"""Each limit of the core and of files, seen refusing. docs/feeds.md lists them."""

import csv
import json
import os
import resource
import subprocess
from random import Random

import pytest

from oxywatch.monitor.clock import Tick
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.intake import Intake
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.times import DAY_MS, HOUR_MS, parse_ms
from oxywatch.replay.player import Player
from oxywatch.replay.recording import from_events, load
from oxywatch.replay.simulation.scenarios import simulate
from tests.commands import OXYWATCH
from tests.oracle import RESULTS
from tests.stories import GAS, at, event, infant, kit, scored, vitals

SAMPLE = json.dumps(event("vitals", 0, hr_bpm=120)).encode()
BROKEN = [
    b"\x80\xfe\x00",
    b'{"type":"vitals","patient":"\xc3\x28"}',
    SAMPLE.replace(b"120", b"NaN"),
    SAMPLE.replace(b"120", b"1e999"),
    SAMPLE[:40],
    b"{",
    b"[" * 100_000,
    b'{"a":' * 100_000,
]


def score_file(path, **options):
    """Gives each table's text."""
    out = path.with_suffix("")
    environ = os.environ | {"OXYWATCH_CONFIG": os.devnull, "OPENBLAS_NUM_THREADS": "1"}
    command = [OXYWATCH, "score", path, "--out", out]
    done = subprocess.run(command, env=environ, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return {table.stem: table.read_text() for table in out.glob("*.csv")}


def rejected(tables):
    return {int(r["line"]): r["reason"] for r in csv.DictReader(tables["rejected"].splitlines())}


def refusals(*messages):
    intake = Intake()
    for message in messages:
        intake.add_message(message if type(message) is bytes else json.dumps(message).encode(), "t")
    intake.frames()
    return [row["reason"] for row in intake.rejected]


@pytest.mark.parametrize("first", [pytest.param(BROKEN[0], id="bad UTF-8"), b"{"])
def test_a_shuffled_file_with_duplicates_and_broken_lines_scores_as_the_clean_one(tmp_path, first):
    random = Random(1)
    clean = [json.dumps(each).encode() for each in simulate("ward", patients=4, seed=1).events]
    spoiled = [*clean, *random.sample(clean, len(clean) // 3), *BROKEN * 3]
    random.shuffle(spoiled)
    spoiled.insert(0, first)
    (tmp_path / "clean.jsonl").write_bytes(b"\n".join(clean))
    (tmp_path / "spoiled.jsonl").write_bytes(b"\n".join(spoiled))

    wanted, found = (score_file(tmp_path / f"{name}.jsonl") for name in ("clean", "spoiled"))

    assert all(wanted[table].count("\n") > 1 for table in ("minutes", "alerts", "glenn", "vq"))
    assert [table for table in RESULTS if found[table] != wanted[table]] == []
    assert rejected(found).keys() == {n for n, line in enumerate(spoiled, 1) if line in BROKEN}


@pytest.mark.parametrize("opening", [b'{"a":[', b'[{"a":['])
def test_a_line_of_300_mb_is_refused_within_2_gb_and_the_next_is_read(tmp_path, opening):
    path = tmp_path / "long.jsonl"
    with path.open("wb") as file:
        file.writelines([opening, *[b"[]," * 1_000_000] * 100, b"\n", SAMPLE])
    try:
        tables = score_file(
            path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        )
    finally:
        path.unlink()

    assert rejected(tables) == {1: "longer than the limit of 1048576 bytes"}
    assert tables["minutes"].count("\n") == 2


@pytest.mark.parametrize(
    ("name", "head", "limit"),
    [
        ("big.csv", b"time,hr_bpm\n", "10,000,000 characters"),
        ("big.json", b'[\n{"type": "vitals",\n', "500 MB"),
    ],
)
def test_a_line_or_a_json_document_of_over_500_mb_is_refused(tmp_path, name, head, limit):
    with (tmp_path / name).open("wb") as file:
        file.write(head)
        file.truncate(500_000_001)  # It is sparse, and takes no room.
    [failure] = load([tmp_path / name]).failures
    assert limit in failure


def test_a_message_is_refused_from_one_byte_past_a_mebibyte():
    assert refusals(SAMPLE.ljust(1 << 20)) == []
    assert refusals(SAMPLE.ljust((1 << 20) + 1)) == ["longer than the limit of 1048576 bytes"]


def test_deep_nesting_is_refused():
    assert refusals(b"[" * 100_000, b'{"a":' * 100_000) == ["nested too deeply"] * 2


def test_long_names_and_texts_are_refused():
    def note(patient, text):
        return event("mark", 0, patient=patient, what="note", text=text)

    assert refusals(note("p" * 128, "t" * 2000)) == []
    name, text = refusals(note("p" * 129, "t"), note("p", "t" * 2001))
    assert "<= 128" in name
    assert "<= 2000" in text


def test_times_more_than_a_day_from_their_receipt_or_outside_the_calendar_are_refused():
    def sample(minute, **others):
        return event("vitals", minute, received=0, hr_bpm=120) | others

    ancient = "1899-12-31T00:00:00Z"
    assert refusals(sample(-1440), sample(1440)) == []
    assert refusals(sample(-1446), sample(1446), sample(0, time=ancient, received=ancient)) == [
        "time is 24.1 hours before its receipt; the limit is 24",
        "time is 24.1 hours after its receipt; the limit is 24",
        "time is outside the years 1900 to 9000",
    ]


def test_a_journal_refuses_its_20001st_patient():
    crowd = [event("vitals", 0, patient=f"p{number:05}", hr_bpm=120) for number in range(20_001)]
    [row] = Engine(kit()).advance(Entry(from_events(crowd).frames)).rows()
    assert row["patient"] == "p20000"
    assert "limit of 20000 patients" in row["reason"]


def test_a_patients_5001st_event_is_refused_and_samples_go_on():
    notes = [event("mark", -number / 100, received=0, what="note") for number in range(5_001)]
    tables = scored(notes, vitals(1, 3))
    assert [row["reason"] for row in tables.rows("rejected")] == [
        "this patient already holds 5000 events other than samples"
    ]
    assert len(tables.rows("minutes")) == 2


def test_state_stays_bounded_through_a_stay_of_30_days_and_is_released_after_it():
    """With an alert, a gas, a note, a new weight and a change of phase every four hours."""
    events = [infant()]
    for minute in range(0, 30 * 1440, 240):
        events += vitals(minute, minute + 10, spo2_pct=60) + vitals(minute + 10, minute + 240)
        events += [
            event("gas", minute + 30, fio2=0.4, **GAS),
            event("mark", minute + 31, what="note", text="turned"),
            event("case", minute + 32, weight_kg=7 + minute / 1e5),
            event("phase", minute + 33, phase="transport"),
            event("phase", minute + 43, phase="icu"),
        ]
    recording, start_ms = from_events(events), parse_ms(at(0))
    [frame] = recording.frames
    player, engine = Player(recording), Engine(kit())
    sizes, alerts = [], set()
    for day in range(1, 31):
        for part in player.until(start_ms + day * DAY_MS - HOUR_MS):
            part.clock_ms, part.take = None, ""
            tick = Tick((0,), 1, player.clock_ms)
            rows = engine.advance(Entry([part], tick)).others
            alerts |= {row["id"] for row in rows if row["table"] == "alerts"}
        sizes.append(sum(map(len, engine.snapshot())))

    assert len(alerts) >= 180
    # Only notes and case changes are kept for the whole stay.
    assert max(sizes[-2:]) < 1.1 * max(sizes[2:4]) < 1_000_000
    engine.advance(Entry(tick=Tick((0,), 1, frame.last_ms() + 8 * DAY_MS)))
    assert engine.lanes == {}
