import json
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from oxywatch.errors import InputError, NewerFormatError
from oxywatch.monitor.events import Frame
from oxywatch.monitor.times import parse_ms
from oxywatch.streams.embedded.database import FILE_NAME, FORMAT
from oxywatch.streams.host import HostUnavailableError
from tests.slips import SLIPS
from tests.stories import GAS, at, event, infant, phase, pump, scored, vitals
from tests.streams.embedded.clocked import Clocked, arrival_ms

STORY = [
    infant(),
    *vitals(1, 40),
    *pump(1, 12),
    *pump(12, 22, ci_l_min_m2=1.1),
    phase(22.5, "post_bypass"),
    event("gas", 30.5, received=34.5, fio2=0.5, **GAS),
    *SLIPS,
]
TABLES = ("minutes", "alerts", "vq", "gases", "events")


def assert_equals_score(unit):
    unit.until(40.1)
    expected = scored(STORY)
    assert {"o2_supply_low"} <= {alert["rule"] for alert in expected.rows("alerts")}
    for table in TABLES:
        assert sorted(map(canonical, unit.rows(table))) == sorted(
            map(canonical, expected.rows(table))
        )


def canonical(row):
    return json.dumps(row, sort_keys=True)


@pytest.fixture
def unit(tmp_path):
    unit = Clocked(tmp_path)
    yield unit
    unit.host.close()


def test_stored_rows_equal_those_of_score(unit):
    unit.send(STORY)
    assert_equals_score(unit)


@pytest.mark.parametrize("seed", range(4))
def test_a_copy_of_the_files_at_any_moment_carries_on_to_the_same_rows(tmp_path, seed):
    events = sorted(STORY, key=arrival_ms)
    cut = random.Random(seed).randrange(2, len(events) - 1)
    first = Clocked(tmp_path / "first", checkpoint_s=420)
    first.send(events[:cut])
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    first.host.close()

    second = Clocked(tmp_path / "second")
    second.send(events[cut:])
    assert_equals_score(second)
    second.host.close()


def test_what_was_confirmed_survives_signal_9(tmp_path):
    script = (
        "import os, sys, pathlib\n"
        "from tests.streams.embedded.clocked import Clocked\n"
        "from tests.stories import infant, vitals\n"
        "Clocked(pathlib.Path(sys.argv[1])).send(infant(), vitals(0, 1, spo2_pct=93))\n"
        "os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -9
    unit = Clocked(tmp_path, minute=2)
    assert [row["spo2_pct"] for row in unit.rows("minutes")] == [93]
    unit.host.close()


def test_a_full_disk_refuses_the_entry_whole_and_is_reported(unit):
    events = sorted(STORY, key=arrival_ms)
    unit.send(events[:20])
    with unit.host.rows.transaction() as db:
        db.execute("PRAGMA max_page_count = 1")
    notes = [event("mark", 10, what="note", text=f"{n} " + "x" * 1_900) for n in range(50)]
    with pytest.raises(HostUnavailableError, match="disk is full"):
        unit.host.submit(json.dumps(notes).encode(), "test")
    assert unit.host.health().state == "down"

    with unit.host.rows.transaction() as db:
        db.execute("PRAGMA max_page_count = 1000000")
    unit.send(events[20:])
    assert unit.host.health().state == "live"
    assert_equals_score(unit)


def test_a_bad_value_is_stored_as_rejected_and_the_rest_is_kept(unit):
    receipt = unit.send(event("vitals", 0, spo2_pct=734, hr_bpm=130))
    unit.until(2)
    assert receipt.accepted == 1
    assert unit.rows("rejected") == receipt.rejected
    assert "spo2_pct 734" in receipt.rejected[0]["reason"]
    assert [row["hr_bpm"] for row in unit.rows("minutes")] == [130]


def test_a_clock_that_stops_ticking_or_is_set_back_is_not_live(unit):
    assert unit.host.health().state == "live"
    unit.now_ms += 9_000
    assert unit.host.health().state == "behind"
    unit.now_ms -= 3_600_000
    assert "set back" in unit.host.health().message


def test_a_follower_sees_each_new_revision_after_its_cursor(unit):
    unit.send(infant(), vitals(0, 4, spo2_pct=70))
    *_, (cursor, _) = unit.host.rows.after(0)
    [alert] = unit.rows("alerts")
    unit.send(event("ack", 3.01, alert=alert["id"], by="nurse"))
    news = {row["table"]: row for _, row in unit.host.rows.after(cursor)}
    assert news.keys() == {"alerts", "events"}
    assert (news["alerts"]["id"], news["alerts"]["revision"]) == (alert["id"], 2)


def test_a_late_or_fast_clocked_sample_never_looks_newest_for_longer(unit):
    unit.send(event("vitals", 1, spo2_pct=95), event("vitals", 0, received=2, spo2_pct=80))
    unit.send(event("vitals", 30, received=3, hr_bpm=120))
    assert unit.host.readings.of("live", "p1") == {
        "spo2_pct": (95, parse_ms(at(1))),
        "hr_bpm": (120, parse_ms(at(3))),
    }


def test_retention_drops_old_entries_but_no_state(tmp_path):
    unit = Clocked(tmp_path, retention_days=2)
    unit.send(infant(), vitals(600, 4_900, step=600))
    assert not any(f.events for entry in unit.host.database.entries() for f in entry.frames)
    unit.host.close()

    unit = Clocked(tmp_path, minute=4_802)
    haycock_m2 = 0.024265 * 7**0.5378 * 65**0.3964
    assert unit.rows("minutes")[-1]["time"] == at(4_800)
    assert unit.rows("minutes")[-1]["bsa_m2"] == pytest.approx(haycock_m2, abs=1e-4)
    unit.host.close()


def test_a_replay_cannot_be_played_into_the_live_run(unit):
    with pytest.raises(ValueError, match="live run"):
        unit.host.play([Frame(run="live", patient="p1", clock_ms=0)])


def test_a_second_host_on_one_folder_is_refused(unit, tmp_path):
    with pytest.raises(InputError, match="another oxywatch"):
        Clocked(tmp_path)


def test_a_newer_or_foreign_file_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(NewerFormatError, match="newer oxywatch"):
        Clocked(tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == before

    (tmp_path / FILE_NAME).write_text("a shopping list, long enough to hold a header")
    with pytest.raises(InputError, match="not a database"):
        Clocked(tmp_path)
