"""A close that was worked out ahead gives what it would have given, in the same journal entry."""

import random

import pytest

from oxywatch.monitor import engine as engines
from oxywatch.monitor import journal
from oxywatch.monitor.clock import Tick
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.intake import Intake
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.times import parse_ms
from tests.stories import GAS, PUMP, at, event, infant, kit

START_MS = parse_ms(at(0))


def entry_at(second, events):
    intake, wall_ms = Intake(), START_MS + 1000 * second
    for each in events:
        intake.add(each, "device", arrived_ms=wall_ms + 100)
    return journal.encode(Entry(intake.frames(), Tick((0,), 1, wall_ms + 50, steady=True)))


def restless_journal(seed, minutes):
    """Busiest around each close, with stragglers, fast clocks, gases and taps."""
    rng = random.Random(seed)
    yield entry_at(0, [infant()])
    for second in (s for s in range(1, 60 * minutes) if s % 60 in (0, 1, 2, 3, 4, 5, 6, 30, 59)):
        stamp = (second + rng.choice([0] * 30 + [-2, -4, -70, 20, 200])) / 60
        spo2_pct = 70 if second // 240 % 2 else 96
        events = [event("vitals", stamp, spo2_pct=spo2_pct, nirs_left_pct=rng.randint(60, 70))]
        if seed % 2:
            events.append(event("cpb", stamp, **PUMP))
        if (chance := rng.random()) < 0.03:
            events.append(event("gas", stamp - rng.choice([0, 3]), **GAS, hb_g_dl=9 + chance * 99))
        elif chance < 0.05:
            events.append(event("phase", stamp, phase=rng.choice(["icu", "bypass", "arrest"])))
        yield entry_at(second, events if rng.random() < 0.9 else [])


@pytest.mark.parametrize("seed", range(4))
def test_rehearsing_changes_no_row_of_any_entry(seed):
    rng, plain, rehearsing, rows = random.Random(seed), Engine(kit()), Engine(kit()), []
    for message in restless_journal(seed, minutes=25):
        expected = list(plain.advance(journal.decode(message)).rows())
        got = list(rehearsing.advance(journal.decode(message)).rows())
        assert sorted(got, key=lambda row: row["table"]) == sorted(
            expected, key=lambda row: row["table"]
        )
        rows += got
        if rng.random() < 0.7:
            list(rehearsing.rehearse())
        if rng.random() < 0.03:
            rehearsing = Engine.restore(kit(), rehearsing.snapshot())

    assert {"minutes", "alerts", "gases"} <= {row["table"] for row in rows}


@pytest.mark.parametrize(("stamp_s", "spo2_pct", "steps"), [(63, 90, 0), (59, 85, 1)])
def test_a_close_needs_no_work_unless_its_minute_has_had_another_sample(
    monkeypatch, stamp_s, spo2_pct, steps
):
    engine, taken = Engine(kit()), []
    engine.advance(journal.decode(entry_at(0, [infant()])))
    engine.advance(journal.decode(entry_at(30, [event("vitals", 0.5, spo2_pct=90)])))
    engine.advance(journal.decode(entry_at(61, [])))
    list(engine.rehearse())
    step = engines.advance_or_reject
    monkeypatch.setattr(engines, "advance_or_reject", lambda *a: taken.append(a) or step(*a))

    engine.advance(journal.decode(entry_at(63, [event("vitals", stamp_s / 60, spo2_pct=80)])))
    [row] = engine.advance(journal.decode(entry_at(65, []))).rows()

    assert (row["time"], row["spo2_pct"], len(taken)) == (at(0), spo2_pct, steps)
