"""The server's clock is wrong, and the devices' clocks are right unless a story says otherwise."""

import json
from contextlib import closing

import pytest

from oxywatch.dashboards.bedside.board import Board
from oxywatch.monitor.clock import Tick
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.times import DAY_MS, HOUR_MS, parse_ms
from oxywatch.settings import Settings
from oxywatch.streams.embedded.host import EmbeddedHost
from tests.stories import at, event, infant, kit, minute_of, phase, pump, vitals
from tests.streams.embedded.clocked import Clocked

DAY = 1_440


def wrong_for(unit, error_ms, seconds):
    unit.now_ms += error_ms
    for _ in range(seconds):
        unit.host.tick()
        unit.now_ms += 1_000
    unit.now_ms -= error_ms


def bed(unit):
    return Board(unit.host).bed("live", "p1")


def standing(unit):
    return [(a["rule"], int(minute_of(a["start"]))) for a in bed(unit).alerts]


def minutes(unit, patient="p1"):
    return [minute_of(row["time"]) for row in unit.rows("minutes", patient)]


@pytest.fixture
def unit(tmp_path):
    """Ten minutes at an SpO2 of 85, which is well for this child alone."""
    unit = Clocked(tmp_path)
    unit.send(infant(bed="ICU 1", limits={"spo2_low": 80}), vitals(0, 10, spo2_pct=85))
    return unit


def assert_carries_on(unit):
    unit.send(vitals(10, 15, spo2_pct=85), vitals(15, 18, spo2_pct=78))
    unit.until(18.1)
    assert minutes(unit) == list(range(18))
    assert standing(unit) == [("spo2_low", 17)]
    assert (bed(unit).case["bed"], unit.host.health().state) == ("ICU 1", "live")
    assert unit.host.health().troubles == ()
    assert "released" not in [row["what"] for row in unit.rows("events")]


@pytest.mark.parametrize("error_ms", [HOUR_MS, 30 * DAY_MS, -HOUR_MS, -30 * DAY_MS])
@pytest.mark.parametrize("restart", ["", "stop", "kill"])
def test_a_clock_that_is_wrong_for_seconds_costs_nothing(unit, tmp_path, error_ms, restart):
    wrong_for(unit, error_ms, 6)
    if restart:
        unit.host.close() if restart == "stop" else unit.host.database.close()
        unit = Clocked(tmp_path, 9.2 + error_ms / 60_000)
        unit.now_ms -= error_ms
    assert_carries_on(unit)


def test_a_month_ahead_deletes_no_operation_and_ends_no_alert(tmp_path):
    unit = Clocked(tmp_path)
    operation = [infant(), *pump(0, 30), phase(30, "discharged")]
    unit.send([each | {"patient": "yesterday"} for each in operation])
    unit.send(event("case", DAY, age_days=180), vitals(DAY, DAY + 4, spo2_pct=85))
    [alert] = bed(unit).alerts
    wrong_for(unit, 30 * DAY_MS, 400)
    unit.send(vitals(DAY + 10, DAY + 13, spo2_pct=85))

    assert minutes(unit, "yesterday") == list(range(30))
    assert any(f.patient == "yesterday" for e in unit.host.database.entries() for f in e.frames)
    assert [each["id"] for each in bed(unit).alerts] == [alert["id"]]


def test_an_entry_made_while_the_clock_was_fast_moves_back_with_it(unit):
    unit.send(event("case", 69.5, bed="ICU 2", by="nurse"))
    unit.now_ms -= HOUR_MS
    unit.send(event("case", 11, bed="ICU 3"))
    assert [case["bed"] for case in unit.rows("cases")] == ["ICU 1", "ICU 2", "ICU 3"]
    assert [int(minute_of(e["time"])) for e in unit.rows("events") if e.get("by")] == [10]


def test_alerts_go_on_by_the_old_time_while_the_devices_keep_it(unit):
    for sample in vitals(10, 14, spo2_pct=78):
        unit.now_ms = parse_ms(sample["time"]) - HOUR_MS
        unit.host.tick()
        unit.host.submit(json.dumps(sample).encode(), "test")
    unit.now_ms += 120_000
    unit.host.tick()
    assert [rule for rule, _ in standing(unit)] == ["spo2_low"]
    assert "clock" in unit.host.health().troubles[0].message


def test_a_lasting_correction_of_every_clock_is_followed(unit):
    unit.now_ms -= HOUR_MS
    unit.send(vitals(-50, -45, spo2_pct=78))
    unit.until(-44.9)

    assert [rule for rule, _ in standing(unit)] == ["spo2_low"]
    assert bed(unit).values["spo2_pct"] == (78, parse_ms(at(-46)))
    assert bed(unit).case["bed"] == "ICU 1"
    assert set(minutes(unit)) >= {*range(9), *range(-49, -45)}


def has_samples(unit):
    return any(len(f.samples) for entry in unit.host.database.entries() for f in entry.frames)


def test_after_a_long_outage_the_new_time_stands_and_retention_counts_days_run(tmp_path):
    unit = Clocked(tmp_path, retention_days=2)
    unit.send(infant(), vitals(0, 3))
    unit.host.close()
    unit = Clocked(tmp_path, 30 * DAY, retention_days=2)
    for hours in range(0, 72, 6):
        unit.until(30 * DAY + 60 * hours)
        assert unit.host.health().state == "live"
        assert hours >= 48 or has_samples(unit)
    assert not has_samples(unit)


@pytest.mark.parametrize("error_ms", [HOUR_MS, 30 * DAY_MS])
def test_a_checkpoint_that_the_first_release_left_in_the_future_recovers(unit, tmp_path, error_ms):
    engine = unit.host.database.restore(kit())
    engine.advance(leap := Entry(tick=Tick((0,), 1, unit.now_ms + error_ms)))
    engine.leaps = []
    unit.host.database.append(leap, [], unit.now_ms + error_ms)
    unit.host.database.save(engine)
    unit.host.database.close()

    unit = Clocked(tmp_path, 9.5)
    unit.send(vitals(10, 15, spo2_pct=85), vitals(15, 18, spo2_pct=78))
    unit.until(18.1)
    assert minutes(unit)[-7:] == list(range(11, 18))
    assert standing(unit) == [("spo2_low", 17)]


def test_a_real_clock_that_jumps_is_not_believed_until_it_has_lasted(tmp_path):
    start_ms, ran_ms, error_ms = parse_ms(at(0)), 0, 0
    clocks = lambda: start_ms + ran_ms + error_ms, lambda: ran_ms
    with closing(EmbeddedHost(tmp_path, kit(), Settings(), *clocks)) as host:
        errors_ms = []
        for error_ms in [0, *[HOUR_MS] * 6, 0, *[HOUR_MS] * 12]:  # noqa: B007
            ran_ms += 1_000
            host.tick()
            errors_ms.append(host.now_ms() - start_ms - ran_ms)
    assert errors_ms == [0] * 18 + [HOUR_MS] * 2
