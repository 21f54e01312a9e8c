"""What the embedded store keeps once a stay is older than `retention_days`."""

import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from itertools import pairwise
from types import SimpleNamespace

import pytest

from oxywatch.dashboards.bedside.board import Board
from oxywatch.monitor.times import parse_ms
from oxywatch.replay.event_files import write_events
from oxywatch.streams.embedded import old_journal
from oxywatch.streams.embedded.database import FILE_NAME, Database
from oxywatch.streams.listeners.cdi_port import occupants
from oxywatch.streams.listeners.live_feed import LiveFeed
from tests.cli.operations.hosts import rows_of, stay, ticking
from tests.dashboards.report.reading import table
from tests.oracle import RESULTS
from tests.stories import GAS, at, event, infant, phase, scored, vitals
from tests.streams.embedded.clocked import Clocked

DAY = 1_440
END = 16 * DAY
OPERATION = [*stay("january"), phase(31, "discharged") | {"patient": "january"}]
LONG_STAY = [
    infant(bed="ICU 3", limits={"spo2_low": 80}),
    event("gas", 5, fio2=0.5, **GAS),
    event("mark", 6, what="note", text="Chest left open"),
    *vitals(1, END, step=600),
]


@pytest.fixture(scope="module")
def aged(tmp_path_factory):
    """An operation on the first day, and a stay that goes on for 16. Samples are kept for two."""
    folder = tmp_path_factory.mktemp("aged")
    unit = Clocked(folder, retention_days=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(old_journal, "_MOST_ENTRIES", 4)
        unit.send(OPERATION, LONG_STAY)
        unit.until(END)
    unit.host.close()
    return folder


@pytest.fixture
def data(aged, embedded):
    return shutil.copytree(aged, embedded.settings.data_dir)


def stored(host, patient):
    """Without the release, which comes a day after a recording would have ended."""
    rows = (row for table in RESULTS for row in host.past.read("live", patient, table))
    kept = (row for row in rows if row.get("kind") != "monitor")
    return sorted(kept, key=lambda row: json.dumps(row, sort_keys=True))


def exported(embedded, patient):
    done = embedded.run("export", "--patient", patient)
    assert "lacks its samples" in done.stderr
    return list(map(json.loads, done.stdout.splitlines()))


def contents(folder):
    """With what is compressed spelt out."""
    with closing(sqlite3.connect(folder / FILE_NAME)) as db:
        query = "SELECT body FROM journal_blocks UNION ALL SELECT body FROM packed_minutes"
        return b"".join(zlib.decompress(body) for (body,) in db.execute(query)) + db.serialize()


def test_an_operation_outlives_its_samples_and_leaves_the_ward(data):
    with closing(Clocked(data, END, retention_days=2).host) as host:
        assert stored(host, "january") == rows_of(scored(OPERATION))
        assert {each.patient for each in host.past.stays()} == {"january", "p1"}
        assert [bed.patient for bed in Board(host).ward("live").beds] == ["p1"]
        assert Board(host).bed("live", "january").phase == "discharged"


def test_it_is_reported_as_its_recording_would_be(embedded, data, tmp_path):
    embedded.run("report", "--patient", "january", "--out", tmp_path / "kept")
    write_events(OPERATION, recording := tmp_path / "january.jsonl")
    embedded.run("report", recording, "--out", tmp_path / "recorded")

    [kept], [recorded] = (table(tmp_path / name / "summary.csv") for name in ("kept", "recorded"))
    assert float(kept["deficit_min"]) == float(recorded["deficit_min"]) == 10


def test_an_export_carries_every_event_that_is_not_a_sample(embedded, data):
    sent = [each for each in OPERATION if each["type"] not in ("vitals", "cpb")]
    assert [e for e in exported(embedded, "january") if e.get("by") != "oxywatch"] == sent


def test_an_export_of_a_few_hours_says_within_it_that_its_samples_are_gone(embedded, data):
    [note] = [e for e in exported(embedded, "january") if e.get("by") == "oxywatch"]
    assert note["text"] == "The samples of this day have expired"
    assert note["time"] == min(e["time"] for e in OPERATION if e["type"] in ("vitals", "cpb"))


def test_an_export_of_a_recent_stay_claims_no_loss(embedded, data):
    unit = Clocked(data, END, retention_days=2)
    unit.send(vitals(END + 1, END + 3, patient="recent"))
    unit.until(END + 5)
    unit.host.close()

    assert "expired" not in embedded.run("export", "--patient", "recent").stderr


def test_a_long_stays_export_is_scored_under_its_case(embedded, data):
    events = [each for each in exported(embedded, "p1") if each.get("by") != "oxywatch"]
    samples = [each["time"] for each in events if each["type"] == "vitals"]
    assert all(
        sent.items() <= got.items() for sent, got in zip(LONG_STAY[:3], events, strict=False)
    )
    assert at(13 * DAY) < samples[0] < at(14 * DAY + 600)

    again = embedded.score_export("--patient", "p1").rows("minutes")
    assert [row["time"] for row in again] == samples
    assert all("bsa_m2" in row for row in again)


@pytest.mark.parametrize(("gone", "kept"), [("january", "p1"), ("p1", "january")])
def test_forget_reaches_what_is_packed_and_what_has_outlived_the_journal(
    embedded, data, gone, kept
):
    with closing(Clocked(data, END, retention_days=2).host) as host, ticking(host):
        before = stored(host, kept), exported(embedded, kept)[:3]
        embedded.run("forget", "--patient", gone, "--yes")
        assert (stored(host, kept), exported(embedded, kept)[:3]) == before
    assert (b"january" if gone == "january" else b"\xa2p1") not in contents(data)


def test_a_backup_holds_the_old_stays(embedded, data, tmp_path):
    embedded.run("backup", backup := tmp_path / "backup")
    before = exported(embedded, "p1")
    shutil.rmtree(data)
    embedded.run("restore", backup)

    assert exported(embedded, "p1") == before
    with closing(Clocked(data, END).host) as host:
        assert stored(host, "january") == rows_of(scored(OPERATION))


@pytest.mark.parametrize(("days", "left"), [(16, {"january", "p1"}), (14, {"p1"}), (2, {"p1"})])
def test_a_limit_erases_whole_stays_that_ended_before_it(data, days, left):
    with closing(Clocked(data, END, keep_results_days=days).host) as host:
        host.checkpoint()
        assert {each.patient for each in host.past.stays()} == left
        assert host.past.read("live", "p1", "minutes")[0]["time"] == at(1)
    assert (b"january" in contents(data)) == ("january" in left)


def test_a_running_server_does_no_more_work_for_hundreds_of_old_stays(data):
    def steps_of_sqlite():
        steps = []
        with closing(Clocked(data, END, keep_results_days=400).host) as host:
            host.checkpoint()
            with host.rows.transaction() as db:
                db.set_progress_handler(lambda: steps.append(1), 1)
            host.checkpoint()
            host.database.published(), host.rows.runs(), host.rows.count_rejections(0)
            with LiveFeed(host).reading() as feed:
                feed.stays.at("january", host.now_ms())
            Board(host).ward("live"), occupants(host.rows, "icu 3", host.now_ms())
            return len(steps)

    before = steps_of_sqlite()
    with closing(Database(data)) as database, database.rows.transaction():
        minute = {"table": "minutes", "run": "live", "time": at(0)}
        database.rows.put([minute | {"patient": f"old {n}"} for n in range(300)], parse_ms(at(0)))

    assert steps_of_sqlite() < before + 300


def test_a_backlog_is_packed_a_step_at_a_time_between_ticks(tmp_path, monkeypatch):
    monkeypatch.setattr(old_journal, "_MOST_ENTRIES", 10)
    unit = Clocked(tmp_path, checkpoint_s=3_600)
    unit.send(vitals(0, 30))
    unit.now_ms += 3_600_000
    loose = [len(list(unit.host.database.entries()))]
    for _ in range(3):
        unit.host.tick(upkeep_s=0)
        loose.append(len(list(unit.host.database.entries())))
    unit.host.close()

    # Each tick adds an entry of its own.
    assert [before + 1 - after for before, after in pairwise(loose)] == [10, 10, 10]


def test_a_damaged_old_entry_or_row_stops_neither_expiry_nor_the_ticks(tmp_path, caplog):
    unit = Clocked(tmp_path, retention_days=2)
    unit.send(OPERATION)
    with unit.host.rows.transaction() as db:
        db.execute("UPDATE journal SET entry = substr(entry, 1, 7) WHERE number = 9")
        db.execute("UPDATE results SET body = '{' WHERE name = 'minutes'")
    for minute in range(600, 9 * DAY, 600):
        unit.until(minute)

    assert unit.host.health().state == "live"
    assert not any(entry.frames for entry in unit.host.database.entries())
    assert "Upkeep of the store failed" in caplog.text
    unit.host.close()


@pytest.mark.parametrize(
    ("free_mb", "status", "banner"),
    [(9_100, "ok", False), (8_000, "note", False), (1_000, "FAULT", False), (250, "FAULT", True)],
)
def test_a_filling_disk_is_warned_of(embedded, data, monkeypatch, free_mb, status, banner):
    with closing(sqlite3.connect(data / FILE_NAME, isolation_level=None)) as db:
        db.execute("UPDATE sizes SET bytes = hour * 100000000 / 24")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free_mb * 10**6))

    [line] = [line for line in embedded.run("doctor").stdout.splitlines() if " disk  " in line]
    assert line.startswith(status)
    assert (
        f"by 100.0 MB a day, which would fill the disk in {free_mb / 100 + 0.001:.0f} days" in line
    )
    with closing(Clocked(data, END).host) as host:
        host.checkpoint()
        assert [each.kind for each in host.health().troubles] == ["disk"] * banner
