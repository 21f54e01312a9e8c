"""Plays part of the story on an embedded store, and says what the rest of it must give."""

import json
import sys
from contextlib import closing
from pathlib import Path

import pytest

from oxywatch.monitor.times import parse_ms
from oxywatch.settings import Settings
from oxywatch.streams.embedded.host import EmbeddedHost
from tests.stored.story import END, LOW_SUPPLY_ID, STORED_UNTIL, arrivals
from tests.stories import at, event, kit, minute_of

TABLES = ("minutes", "alerts", "gases", "glenn", "vq", "cases", "events", "rejected")


def play(folder, start, stop, extra=()):
    """Gives every row that the store then holds. `extra` events come with the first delivery."""
    now = start
    with closing(EmbeddedHost(folder, kit(), Settings(), lambda: parse_ms(at(now)))) as host:
        host.submit(json.dumps(list(extra)).encode(), "test")
        for now, events in arrivals(start, stop):
            host.submit(json.dumps(events).encode(), "test")
            if round(60 * now) % 5 == 0:
                host.tick()
        return [r for p in ("p1", "p2") for t in TABLES for r in host.rows.read("live", p, t)]


def assert_carried_on(rows):
    """Every figure is worked out from the story. `rows` holds each row's last revision."""

    def table(name, patient="p1"):
        return [row for row in rows if (row["table"], row["patient"]) == (name, patient)]

    minutes = {minute_of(row["time"]): row for row in table("minutes")}
    assert sorted(minutes) == list(range(END))
    last = minutes[END - 1]
    # One run from minute 5, clamped from 6 to 46, and short of flow from 28 to 45.
    assert (last["pump_run"], last["run_min"], last["clamp_min"]) == (1, 45, 40)
    assert last["deficit_min"] == 17
    assert last["do2i"] == pytest.approx(10 * 2.7 * 1.34 * 10.1 * 0.995, abs=1e-3)
    assert (last["lactate_mmol_l"], last["lactate_age_min"], last["fio2"]) == (1.5, 47, 0.4)
    assert (last["cvp_mmhg"], last["nirs_drop_pct"]) == (-1.5, 0)
    # The repeat in minute 3 is known for one, and the straggler in minute 4 joins its 60 values.
    assert minutes[3]["hr_bpm"] == 121
    assert minutes[4]["hr_bpm"] == (60 * 121 + 182) / 61
    # What is gone over again gains the columns that a first release's rows lacked.
    assert [minutes[minute]["revision"] for minute in (2, 4, END - 1)] == [1, 2, 1]

    [low] = [alert for alert in table("alerts") if alert["rule"] == "o2_supply_low"]
    assert (low["id"], int(minute_of(low["start"]))) == (LOW_SUPPLY_ID, 32)
    assert int(minute_of(low["end"])) == 46
    # The first release recorded whoever paused an alert as its acknowledger.
    paused_by = low.get("paused_by") or low["acknowledged_by"]
    assert (paused_by, low["paused_until"]) == ("perfusion", at(44))
    assert [(gas["sample"], gas["revision"]) for gas in table("vq")] == [("a", 1)]
    assert [json.loads(case["limits"]) for case in table("cases")] == [{"nirs_low": 45}]

    withdrawn, late = table("glenn", "p2")
    assert (withdrawn["status"], withdrawn["revision"]) == ("withdrawn", 2)
    assert (late["status"], late["spo2_pct"], late["gradient_mmhg"]) == ("scored", 72, 10)
    assert table("rejected") == table("rejected", "p2") == []


if __name__ == "__main__":
    sent = [event("vitals", STORED_UNTIL, **json.loads(sys.argv[2]))]
    json.dump(play(Path(sys.argv[1]), STORED_UNTIL, END + 1, sent), sys.stdout)
