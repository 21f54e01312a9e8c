"""Frame cuts, restarts, duplicates and order of arrival, on seeded and unruly stays."""

import json
import random
import tracemalloc
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from oxywatch.errors import InputError
from oxywatch.formats.files.records import Record
from oxywatch.formats.files.spill import Spill
from oxywatch.monitor import journal, patient
from oxywatch.monitor.chart import sample_store
from oxywatch.monitor.clock import Tick
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.gases import book as gases
from oxywatch.monitor.intake import Intake
from oxywatch.monitor.journal import Entry, Selection
from oxywatch.monitor.results import Results
from oxywatch.monitor.tables import TABLES
from oxywatch.monitor.times import DAY_MS, MINUTE_MS, parse_ms
from oxywatch.replay.export import Export
from oxywatch.replay.player import Player
from oxywatch.replay.recording import Recording, from_events
from oxywatch.replay.scoring import last_revisions, score
from tests.stories import GAS, PUMP, at, event, infant, kit, minute_of, minutes, scored, vitals

SEEDS = (*range(10), 12, 25)


def unruly_stay(seed):
    """Stretches of pump and bedside data with gaps of up to days, and every kind of amendment."""
    rng = random.Random(seed)
    events, now = [infant(circulation=rng.choice(["glenn", "biventricular"]))], 0.0

    def add(kind, minute, **fields):
        lateness = rng.choice([0] * 12 + [0.05, 0.2, 3, 90, 1400])
        events.append(event(kind, round(minute * 60) / 60, round((minute + lateness) * 60) / 60))
        events[-1] |= fields

    for _ in range(6):
        on_pump, level = rng.random() < 0.6, rng.uniform(0, 3)
        for _ in range(rng.randint(5, 40)):
            now += rng.choice([0.3, 1, 1, 1, 2])
            level = min(max(level + rng.gauss(0, 0.3), 0), 3.5)
            if on_pump:
                flow = {"ci_l_min_m2": None, "flow_l_min": round(level * 0.36, 3)}
                add("cpb", now, **PUMP | flow | {"svo2_pct": round(55 + 8 * level, 1)})
            pressures = {"map_mmhg": rng.randint(55, 70), "glenn_mmhg": rng.randint(10, 16)}
            nirs = round(45 + 8 * level)
            add("vitals", now, spo2_pct=rng.randint(68, 76), hr_bpm=125, nirs_left_pct=nirs)
            events[-1] |= pressures | {"fio2": rng.choice([None] * 9 + [0.3, 0.6])}
            chance = rng.random()
            if chance < 0.1:
                gas = rng.choice([GAS, {"site": "svc", "so2_pct": 53}]) | {
                    "sample": str(len(events))
                }
                add("gas", now, **gas, hb_g_dl=rng.randint(12, 16), lactate_mmol_l=1 + 2 * level)
                if rng.random() < 0.4:
                    add("gas", now, **gas, revision=1, withdrawn=rng.random() < 0.5)
            elif chance < 0.14:
                add("phase", now, phase=rng.choice([p for p in PHASES if p != "discharged"]))
            elif chance < 0.17:
                add("mark", now, what=rng.choice(["clamp_on", "clamp_off", "nirs_baseline"]))
            elif chance < 0.19:
                add("case", now, weight_kg=rng.uniform(6, 8), corrects=False)
        now += rng.choice([0, 4, 70, 900, 1600, 3100])
    return events


def with_slips(events, seed):
    """The same stay, where some entries were first made wrongly, and others made and withdrawn."""
    rng, slipped = random.Random(seed), []
    wrong = {
        "phase": lambda: {"phase": rng.choice(PHASES)},
        "mark": lambda: {"what": rng.choice(["clamp_on", "clamp_off", "nirs_baseline"])},
        "gas": lambda: GAS | {"site": rng.choice(["svc", "arterial"]), "lactate_mmol_l": 9},
        "case": lambda: {"weight_kg": 32, "limits": {"spo2_low": 7.8}, "corrects": True},
    }
    for number, each in enumerate(events):
        minute, named = minute_of(each["time"]), {"replaces": f"slip {number}"}
        # Either may be the first to arrive.
        made, mended = (round(minute + rng.choice([0, 0.5, 2, 15, 200]), 1) for _ in range(2))
        own = {"entry_id": named["replaces"], "by": "nurse"}
        if each["type"] in wrong and "revision" not in each and number and rng.random() < 0.5:
            sample = {"sample": each["sample"]} if "sample" in each else {}
            mistimed = round(minute - rng.choice([0, 1, 7]), 1)
            slip = event(each["type"], mistimed, made, **wrong[each["type"]]() | own | sample)
            slipped += [slip, each | named]
            continue
        slipped.append(each)
        if rng.random() < 0.04:
            kind = rng.choice(list(wrong))
            slipped.append(event(kind, minute, made, **wrong[kind]() | own))
            slipped.append(event(kind, mended, mended, withdrawn=True, **named))
    return slipped


def slipped_stay(seed):
    """Half of the seeds have slips."""
    return with_slips(unruly_stay(seed), seed) if seed % 2 else unruly_stay(seed)


def tables(result, without=()):
    return {
        name: [{k: v for k, v in row.items() if k not in without} for row in result.rows(name)]
        for name in TABLES
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_cuts_restarts_and_repeated_frames_change_nothing(seed):
    rng = random.Random(seed)
    recording = from_events(slipped_stay(seed))
    moments = sorted({parse_ms(e.get("received", e["time"])) for e in slipped_stay(seed)})
    player, engine, results = Player(recording), Engine(kit()), Results()

    for moment_ms in [*moments, player.end_ms]:
        if rng.random() < 0.5 or moment_ms == player.end_ms:
            message = journal.encode(Entry(player.until(moment_ms + rng.choice([0, 1, 7000]))))
            for _ in range(rng.choice([1, 1, 2])):
                results.extend(engine.advance(journal.decode(message)))
            if rng.random() < 0.2:
                engine = Engine.restore(kit(), engine.snapshot())

    assert tables(last_revisions(results)) == tables(score(recording, kit()))


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_a_step_leaves_the_state_before_it_whole_for_a_second_try(seed, monkeypatch):
    """Isolation depends on this, and keeps no other copy."""
    monkeypatch.setattr(sample_store, "_ARCHIVE_ABOVE", 20)
    player, engine, checked = Player(from_events(slipped_stay(seed))), Engine(kit()), 0
    for moment_ms in sorted({parse_ms(e.get("received", e["time"])) for e in slipped_stay(seed)}):
        before = [(s, journal.encode(s)) for lane in engine.lanes.values() if (s := lane.state)]
        engine.advance(Entry(player.until(moment_ms)))
        for state, stored in before:
            assert journal.encode(state) == stored
            checked += 1

    assert checked > 50


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_rows_hold_only_their_tables_columns(seed):
    for name, rows in tables(scored(slipped_stay(seed))).items():
        assert set().union(*rows) <= {"table", *TABLES[name].columns}


@pytest.mark.parametrize("seed", SEEDS)
def test_duplicates_and_the_order_of_lines_change_nothing(seed):
    events = slipped_stay(seed)
    messy = events + random.Random(seed).sample(events, 60)
    random.Random(seed).shuffle(messy)

    assert tables(scored(messy)) == tables(scored(events))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_of_arrival_changes_no_last_revision(seed):
    events = unruly_stay(seed)
    prompt = [e | {"received": e["time"]} for e in events]
    late, on_time = (tables(scored(e), ("revision", "received")) for e in (events, prompt))

    for name in ("minutes", "glenn", "vq", "gases"):
        assert late[name] == on_time[name]


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_a_slip_and_its_undoing_leave_the_record_of_no_slip(seed):
    events = unruly_stay(seed)
    # The stay goes on until all has been put right.
    end = event("mark", max(minute_of(e["time"]) for e in events) + 1500, what="note")
    of_the_entry = ("revision", "received", "index", "entry_id", "by")
    slipped, right = (
        tables(scored(each, end), of_the_entry) for each in (with_slips(events, seed), events)
    )

    assert sum("replaced_by" in row for row in slipped["events"]) > 5
    assert slipped["minutes"] == right["minutes"]
    for name in ("gases", "vq", "glenn"):
        ours, theirs = (
            [r for r in t[name] if r["status"] != "withdrawn"] for t in (slipped, right)
        )
        assert ours == theirs


@pytest.mark.parametrize("seed", SEEDS)
def test_undoing_what_did_no_harm_raises_no_alert(seed):
    events = [each | {"received": each["time"]} for each in unruly_stay(seed)]
    notes = []
    for number, each in enumerate(events[::9]):
        minute = minute_of(each["time"])
        notes.append(event("mark", minute - number % 4 * 25, minute, what="note", entry_id=number))
    undoings = [
        event("mark", minute_of(note["received"]), replaces=note["entry_id"], withdrawn=True)
        for note in notes
    ]

    assert scored(events, notes, undoings).rows("alerts") == scored(events, notes).rows("alerts")


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_what_comes_later_changes_no_alert_already_raised(seed):
    events = unruly_stay(seed)
    cut = sorted(minute_of(e.get("received", e["time"])) for e in events)[len(events) // 2]
    known = [e for e in events if minute_of(e.get("received", e["time"])) <= cut]

    def raised(story):
        rows = scored(story).rows("alerts")
        return [(r["id"], r["message"]) for r in rows if minute_of(r["start"]) <= cut]

    assert raised(known) == raised(events) != []


def arrive(engine, events, wall_ms):
    intake = Intake()
    for each in events:
        intake.add(each, "device", arrived_ms=wall_ms)
    return engine.advance(Entry(intake.frames()))


def test_the_live_clock_waits_for_the_source_that_lags():
    engine, start_ms = Engine(kit()), parse_ms(at(0))
    for sample in vitals(0, 5):
        arrive(engine, [sample], parse_ms(sample["time"]) + 200)

    def tick(source, minute):
        return engine.advance(Entry(tick=Tick((source,), 2, start_ms + minute * MINUTE_MS)))

    assert not tick(0, 60)
    assert [minute_of(row["time"]) for row in tick(1, 3).rows()] == [0, 1]
    assert [row["rule"] for row in tick(1, 60).others] == ["feed_stale"]


def test_a_run_sent_as_devices_ends_by_itself_and_takes_in_stragglers():
    events = [e | {"run": "test"} for e in [infant(), *vitals(0, 30), event("gas", 9, **GAS)]]
    engine, results, wall_ms = Engine(kit()), Results(), 10**12
    for part in (events[10:], events[:10]):
        results.extend(arrive(engine, part, wall_ms))
        for _ in range(5):
            wall_ms += 1000
            results.extend(engine.advance(Entry(tick=Tick((0,), 1, wall_ms))))

    got, expected = (
        tables(t, ("revision", "received")) for t in (last_revisions(results), scored(events))
    )
    assert (got["minutes"], got["vq"]) == (expected["minutes"], expected["vq"])


def one_hertz(hours):
    rng, intake = np.random.default_rng(0), Intake()
    time_ms = parse_ms(at(0)) + 1000 * np.arange(hours * 3600)
    levels = {"hr_bpm": 125, "spo2_pct": 95, "map_mmhg": 60, "cvp_mmhg": 9, "nirs_left_pct": 70}
    columns = {name: rng.normal(level, 1, len(time_ms)).round() for name, level in levels.items()}
    columns["spo2_pct"] = columns["spo2_pct"].clip(max=100)
    intake.add_columns("vitals", "p1", time_ms, columns, "test")
    return intake.frames()[0], columns


def test_state_is_small_and_flat_past_the_horizon_and_still_knows_old_duplicates():
    frame, columns = one_hertz(hours=60)
    start_ms = parse_ms(at(0))
    record = replace(Record.of(frame, Spill()), clock_ms=start_ms + 9 * DAY_MS)
    player, engine = Player(Recording([record])), Engine(kit())
    sizes = []
    for hour in range(2, 61, 2):
        engine.advance(Entry(player.until(start_ms + hour * 60 * MINUTE_MS)))
        sizes.append(sum(map(len, engine.snapshot())))

    assert max(sizes) < 1_500_000
    assert sizes[-1] == pytest.approx(sizes[-10], rel=0.03)

    second = 40 * 3600
    repeat = event("vitals", second / 60, hr_bpm=columns["hr_bpm"][second])
    [again] = from_events([repeat, event("vitals", second / 60 + 1.001, hr_bpm=308)]).frames
    again.clock_ms = player.clock_ms + 5000
    # The estimate of venous saturation carries the change into some later minutes.
    row, *_ = [row for row in engine.advance(Entry([again])).rows() if row["revision"] > 1]
    assert row["time"] == at(second / 60 + 1)
    expected = (columns["hr_bpm"][second + 60 : second + 120].sum() + 308) / 61
    assert (row["revision"], row["hr_bpm"]) == (2, pytest.approx(expected, abs=1e-4))


def test_a_backlog_of_a_day_does_not_stay_in_memory():
    frame, _ = one_hertz(hours=20)
    frame.clock_ms = parse_ms(at(20 * 60))
    engine = Engine(kit())
    tracemalloc.start()
    try:
        engine.advance(Entry([frame]))
        held_bytes = tracemalloc.get_traced_memory()[0]
        engine.lanes.clear()
        held_bytes -= tracemalloc.get_traced_memory()[0]  # caches, which all beds share
    finally:
        tracemalloc.stop()

    # As plain columns, its 360,000 values would take 14 MB.
    assert held_bytes < 3_000_000


@pytest.mark.parametrize(("last", "days"), [("discharged", 2), ("icu", 8)])
def test_discharged_and_long_silent_patients_are_released(last, days):
    engine, now_ms = Engine(kit()), parse_ms(at(0))
    arrive(engine, [infant(), event("phase", 0, phase=last)], now_ms)
    beds = []
    for day in (1, days):
        engine.advance(Entry(tick=Tick((0,), 1, now_ms + day * DAY_MS)))
        beds.append(len(engine.lanes))

    assert beds == [1, 0]


def test_a_newer_stored_format_is_refused():
    newer = journal.MAGIC + bytes([journal.VERSION + 1]) + b"\x90"

    with pytest.raises(InputError, match="newer oxywatch"):
        Engine.restore(kit(), [newer])


def exported(export):
    with closing(export):
        export.end_partition()
        return list(map(json.loads, export.lines()))


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_score_on_an_exported_live_journal_gives_every_row(seed):
    rng, engine, results = random.Random(seed), Engine(kit()), Results()
    export = Export(kit(), Selection("live"))
    for each in sorted(
        slipped_stay(seed), key=lambda e: parse_ms(e["received"]) if "received" in e else 0
    ):
        wall_ms = parse_ms(each.get("received", each["time"]))
        intake = Intake()
        # Some arrive behind the clock, as they do when a worker repeats itself.
        intake.add(each, "device", arrived_ms=wall_ms - rng.choice([0, 0, 0, 90_000]))
        for entry in (Entry(intake.frames()), Entry(tick=Tick((0,), 1, wall_ms + 20_000))):
            export.add(entry)
            results.extend(engine.advance(entry))

    assert tables(scored(exported(export))) == tables(last_revisions(results))


def test_a_forgotten_patient_leaves_no_state_and_no_export():
    engine, export, intake = Engine(kit()), Export(kit(), Selection("live")), Intake()
    for each in [*vitals(0, 3), *vitals(0, 3, patient="p2")]:
        intake.add(each, "device", arrived_ms=parse_ms(at(3)))
    tick = Tick((0,), 1, parse_ms(at(5)))
    for entry in (Entry(intake.frames(), tick), Entry(forget=Selection("live", "p1"))):
        engine.advance(entry)
        export.add(entry)

    assert list(engine.lanes) == [("live", "p2")]
    assert {each["patient"] for each in exported(export)} == {"p2"}


def test_a_gas_that_crashes_scoring_costs_that_gas_alone(monkeypatch):
    story = [infant(), *vitals(0, 30), event("gas", 20.5, **GAS, fio2=0.4)]
    expected, real = tables(scored(story)), gases.score_vq

    def fragile(draw, *rest):
        return 1 / 0 if draw.gas["ph"] == 7.11 else real(draw, *rest)

    monkeypatch.setattr(gases, "score_vq", fragile)
    got = tables(scored(story, event("gas", 9.5, **GAS | {"ph": 7.11})))

    [row] = got["rejected"]
    assert f"received at {at(9.5)} made scoring fail (ZeroDivisionError" in row["reason"]
    assert got | {"rejected": []} == expected


def test_a_minute_that_cannot_be_closed_does_not_stop_the_next(monkeypatch):
    real = patient.derive

    def fragile(*arguments):
        rows = real(*arguments)
        return 1 / 0 if (rows["hr_bpm"] == 13).any() else rows

    monkeypatch.setattr(patient, "derive", fragile)
    result = scored(infant(), vitals(0, 9), vitals(9, 10, hr_bpm=13), vitals(10, 20))

    assert "set aside" in result.rows("rejected")[0]["reason"]
    assert minutes(result).keys() >= {*range(9), *range(11, 20)}
    assert "bsa_m2" in minutes(result)[19]


def test_a_case_that_is_restated_for_days_does_not_pile_up():
    restated = [infant() | {"time": at(60 * hour)} for hour in range(200)]
    [frame], engine = from_events(restated + vitals(0, 12_000, step=600)).frames, Engine(kit())
    frame.clock_ms = parse_ms(at(12_000))
    *_, last = engine.advance(Entry([frame])).rows()

    assert len(engine.lanes["live", "p1"].state.chart.events) < 80
    assert "bsa_m2" in last
