"""Stays are listed and read alike whether or not they are shelved."""

import pytest

from oxywatch.monitor.times import parse_ms
from oxywatch.streams.past import KeptStay
from oxywatch.streams.rows import RowStore
from tests.stories import at


def row(table, minute, patient="p1", run="live", **cells):
    return {"table": table, "run": run, "patient": patient, "time": at(minute), **cells}


def ms(minute):
    return parse_ms(at(minute))


def put(store, rows, minute=0):
    with store.transaction():
        store.put(rows, ms(minute))


def shelve(store, run="live", patient="p1"):
    while store.shelve(run, patient, ms(10_000)):
        pass


@pytest.fixture
def store():
    store = RowStore("")
    yield store
    store.close()


def test_a_stay_is_listed_alike_however_its_rows_came_and_once_shelved(store):
    for each in [
        row("events", -5, index=0, kind="mark"),
        row("minutes", 90),
        row("cases", 60, bed="ICU 4"),
        row("cases", 0, bed="Theatre 2"),
        row("minutes", 1),
        row("cases", 9_000, bed="ICU 4"),
    ]:
        put(store, [each])
    shelve(store)

    assert store.stays() == [KeptStay("live", "p1", ms(0), ms(90), ("Theatre 2", "ICU 4"))]


def test_a_shelved_stay_reads_as_before_and_can_go_on(store):
    minutes = [row("minutes", n, **({"hr_bpm": 120.5} if n % 3 else {"x": 0})) for n in range(800)]
    put(store, minutes)
    shelve(store)

    assert (store.patients("live"), store.after(0), store.named("live", "p")) == ({}, [], ["p1"])
    assert store.read("live", "p1", "minutes") == minutes
    for last in (0, 1, 81, 441, 900):
        assert store.read("live", "p1", "minutes", last) == minutes[max(800 - last, 0) :]

    later = [row("minutes", 799, revision=2), row("minutes", 800)]
    put(store, later, minute=801)
    assert list(store.patients("live")) == ["p1"]
    for _ in ("loose", "packed"):
        assert store.read("live", "p1", "minutes") == minutes[:-1] + later
        assert store.read("live", "p1", "minutes", 3) == [minutes[-2], *later]
        shelve(store)

    store.erase("live", "p1")
    assert (store.read("live", "p1", "minutes"), store.everyone()) == ([], [])


def test_a_shelved_replay_is_still_listed_whole(store):
    put(store, [row("minutes", 0, run="teaching")])
    shelve(store, "teaching")
    assert (store.runs(), list(store.patients("teaching"))) == (["teaching"], ["p1"])


def test_minutes_that_a_wrong_clock_dated_ahead_neither_date_a_stay_nor_end_it(store):
    put(store, [row("minutes", 0), row("minutes", 5_000)])
    put(store, [row("events", 1, index=0, kind="monitor", what="clock_set_back")])
    put(store, [row("minutes", 2)])
    shelve(store)

    assert store.stays()[0].last_ms == ms(2)
    assert store.read("live", "p1", "minutes", 1) == [row("minutes", 2)]
    assert len(store.read("live", "p1", "minutes")) == 3
