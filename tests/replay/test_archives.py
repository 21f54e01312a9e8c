"""Input that waits on disk gives the same results, and a run that is cut short changes none."""

import json
import signal
import subprocess
import sys
import tempfile

import pytest
from typer.testing import CliRunner

from oxywatch.cli.main import app
from oxywatch.dashboards.report import cohort
from oxywatch.errors import NoRoomError
from oxywatch.formats import jsonl
from oxywatch.formats.files import records, spill
from oxywatch.formats.files.options import ReadOptions
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.results import Results
from oxywatch.replay import drafts, journals, table_files
from oxywatch.replay.event_files import events_of, write_events
from oxywatch.replay.export import Export
from oxywatch.replay.player import Player
from oxywatch.replay.recording import from_events, load
from oxywatch.replay.scoring import last_revisions, score
from tests.commands import OXYWATCH
from tests.stories import GAS, event, infant, kit, pump, vitals

DAY = 1_440


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def stop(step, fraction_done):
    raise KeyboardInterrupt


@pytest.fixture
def archive(tmp_path):
    """A stay of four days, with news that comes nearly a day late, beside two short ones."""
    story = [infant(), *vitals(0, 4 * DAY, 5, hr_bpm=120, map_mmhg=50)]
    story += [event("gas", day * DAY, received=day * DAY + 1_400, **GAS) for day in range(3)]
    story += [event("vitals", DAY + 5, received=2 * DAY, hr_bpm=130)]
    story += [event("vitals", minute, hr_bpm=-1) for minute in range(300)]
    story += [each | {"patient": name} for name in "az" for each in (infant(), *pump(1, 20))]
    story += [event("tick", 40, patient="a")]
    (path := tmp_path / "archive.jsonl").write_text("".join(f"{json.dumps(e)}\n" for e in story))
    return path


def on_disk(monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    monkeypatch.setattr(jsonl, "PART_BYTES", 10_000)
    monkeypatch.setattr(records, "STRETCH_SAMPLES", 256)
    monkeypatch.setattr(table_files, "LONG_SAMPLES", 1_000)


def test_a_recording_on_disk_gives_the_same_tables_events_and_replay(
    archive, tmp_path, monkeypatch
):
    options = ReadOptions(offsets_s={archive.name: 90}, circulation="glenn")
    whole = load([archive], options)
    assert table_files.write_scores(whole, kit, tmp_path / "whole") == 300
    events, minutes = list(events_of(whole.records)), score(whole, kit()).rows("minutes")
    assert any(row["revision"] for row in minutes)

    on_disk(monkeypatch)
    spilled = load([archive], options)
    table_files.write_scores(spilled, kit, tmp_path / "spilled")
    engine, played = Engine(kit()), Results()
    for frames in Player(spilled).play(None):
        played.extend(engine.advance(Entry(frames)))

    assert len(list(spilled.records[1].stretches())) > 8
    assert contents(tmp_path / "spilled") == contents(tmp_path / "whole")
    assert list(events_of(spilled.records)) == events
    assert last_revisions(played).rows("minutes") == minutes


def test_what_waits_on_disk_has_no_name(archive, tmp_path, monkeypatch):
    on_disk(monkeypatch)
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    recording = load([archive])
    assert (len(recording.rejected), list(folder.iterdir())) == (300, [])


def test_no_room_on_disk_stops_the_work_and_is_not_blamed_on_a_file(archive, tmp_path, monkeypatch):
    on_disk(monkeypatch)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(NoRoomError, match="TMPDIR"):
        load([archive])


def broken_events(recording):
    yield from events_of(recording.records)
    raise KeyboardInterrupt


WRITERS = {
    "score": lambda recording, out: table_files.write_scores(recording, kit, out, stop),
    "convert": lambda recording, out: write_events(broken_events(recording), out / "minutes.csv"),
    "report": lambda recording, out: cohort.write_report(recording, kit, cohort.Request(out), stop),
}


@pytest.mark.parametrize("command", WRITERS)
def test_an_interrupted_run_leaves_the_last_ones_results_alone(command, tmp_path):
    (tmp_path / "minutes.csv").write_text("the last run's")
    with pytest.raises(KeyboardInterrupt):
        WRITERS[command](from_events([infant(), *pump(1, 5), infant(patient="p2")]), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["minutes.csv"]
    assert contents(tmp_path) == {"minutes.csv": b"the last run's"}


def test_a_killed_run_leaves_no_table_and_the_next_clears_its_drafts(tmp_path):
    killed = f"""
import os, pathlib
from oxywatch.replay.table_files import TableLines, write_tables
def parts():
    yield TableLines({{"minutes": "p1," * 100_000}}, 0)
    os.kill(os.getpid(), {int(signal.SIGKILL)})
write_tables(parts(), pathlib.Path({str(tmp_path)!r}))
"""
    assert subprocess.run([sys.executable, "-c", killed], check=False).returncode < 0
    assert contents(tmp_path)
    assert not list(tmp_path.rglob("*.csv"))

    table_files.write_tables([], tmp_path)
    assert all(path.suffix == ".csv" for path in tmp_path.iterdir())


def test_a_command_that_is_told_to_stop_leaves_no_drafts(archive, tmp_path):
    stopped = f"""
import os
from oxywatch.cli.main import main
from oxywatch.replay import batch
batch._cores = lambda: os.kill(os.getpid(), {int(signal.SIGTERM)})
main()
"""
    command = [sys.executable, "-c", stopped, "score", archive, "--out", tmp_path / "tables"]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 130
    assert not list(tmp_path.glob("tables/*"))


def test_an_interrupt_while_results_take_their_places_does_not_mix_two_runs(tmp_path, monkeypatch):
    def copymode(final, draft, interrupts=[False, True]):  # noqa: B006
        if interrupts and interrupts.pop(0):
            raise KeyboardInterrupt

    for name in "ab":
        (tmp_path / name).write_text("old")
    monkeypatch.setattr(drafts.shutil, "copymode", copymode)
    with pytest.raises(KeyboardInterrupt), drafts.drafted(tmp_path) as folder:
        for name in "ab":
            (folder / name).write_text("new")
    assert contents(tmp_path) == {"a": b"new", "b": b"new"}


def test_a_result_stays_as_private_as_the_one_that_it_replaces(tmp_path):
    (out := tmp_path / "events.jsonl").touch(0o600)
    write_events([infant()], out)
    assert out.stat().st_mode & 0o777 == 0o600


def test_score_with_nothing_readable_keeps_the_last_tables(tmp_path):
    (tmp_path / "minutes.csv").write_text("the last run's")
    command = [OXYWATCH, "score", tmp_path / "mistyped.csv", "--out", tmp_path]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 1
    assert contents(tmp_path) == {"minutes.csv": b"the last run's"}


@pytest.mark.parametrize(
    ("command", "name", "given", "out"),
    [
        ("score", "gases.csv", "gases.csv", "."),
        ("score", "events.csv", ".", "."),
        ("report", "runs.csv", ".", "."),
        ("convert", "all.csv", ".", "all.csv"),
    ],
)
def test_no_result_takes_the_place_of_an_input(tmp_path, command, name, given, out):
    (tmp_path / name).write_text("Time,HR\n2027-01-04T08:00Z,120\n")
    before = contents(tmp_path)
    done = CliRunner().invoke(app, [command, str(tmp_path / given), "--out", str(tmp_path / out)])
    assert contents(tmp_path) == before
    assert "would be overwritten" in str(done.exception)


def test_an_interrupted_export_leaves_the_last_one_alone(tmp_path, monkeypatch):
    def gather(export, *_):
        export.patients = 1

    def lines(_):
        yield b"{}\n"
        raise KeyboardInterrupt

    monkeypatch.setattr(journals, "gather", gather)
    monkeypatch.setattr(Export, "lines", lines)
    (out := tmp_path / "p1.jsonl").write_text("the last run's")
    done = CliRunner().invoke(app, ["export", "--patient", "p1", "--out", str(out)])
    assert (done.exit_code, contents(tmp_path)) == (130, {"p1.jsonl": b"the last run's"})
