"""The sample store against plain dictionaries, through its archive and its stored form."""

import random
from collections import defaultdict
from statistics import fmean

import numpy as np
import pytest

from oxywatch.errors import InputError
from oxywatch.monitor import journal
from oxywatch.monitor.chart import sample_store
from oxywatch.monitor.chart.sample_store import SampleStore
from oxywatch.monitor.events import Frame
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.samples import Samples
from oxywatch.monitor.signals import POSITION, SAMPLED, SIGNALS

VALUES = {"hr_bpm": (0, 7.25, 18), "cvp_mmhg": (-1.5, 0, 3.25), "flow_l_min": (6.5, 7, 7.25)}
"""Close enough to be averaged, even where they share an instant."""
NAMES = tuple(VALUES)


def samples(values):
    time_ms, names, numbers = zip(*values, strict=True)
    signal = np.array([POSITION[name] for name in names])
    return Samples.of(np.array(time_ms), np.array(time_ms), "vitals", signal, np.array(numbers))


def listed(samples):
    names = [SAMPLED[position] for position in samples.signal]
    return list(zip(samples.time_ms.tolist(), names, samples.value.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(6))
def test_means_and_windows_owe_nothing_to_order_repeats_or_archiving(seed, monkeypatch):
    monkeypatch.setattr(sample_store, "_ARCHIVE_ABOVE", 20)
    rng, store, known, archived = random.Random(seed), SampleStore(), set(), 0
    for _ in range(60):
        # From before 1970 to after it, on a grid coarse enough for repeats.
        new = [
            (20_000 * rng.randint(-200, 200), name, rng.choice(VALUES[name]))
            for name in rng.choices(NAMES, k=rng.randint(1, 30))
        ]
        assert (store.add(samples(new)) is None) == (known >= set(new))
        assert store.add(samples(new)) is None
        known |= set(new)
        store.compress(before=rng.randint(-70, 70))
        archived += len(store.archive)
        store = journal.decode_as(SampleStore, journal.encode(store))

        first_ms, last_ms = sorted(20_000 * rng.randint(-200, 200) for _ in range(2))
        inside = [value for value in known if first_ms <= value[0] <= last_ms]
        assert sorted(listed(store.between(first_ms, last_ms))) == sorted(inside)

    assert archived
    for name in NAMES:
        by_minute = defaultdict(list)
        for time_ms, _, value in (value for value in known if value[1] == name):
            by_minute[time_ms // 60_000].append(value)
        expected = {minute: fmean(values) for minute, values in by_minute.items()}
        found = dict(zip(*store.means.observed(name), strict=True))
        assert found == pytest.approx(expected, abs=0.00005)


def test_the_whole_range_of_every_signal_can_be_stored():
    ends = [(0, name, end) for name in SAMPLED for end in (SIGNALS[name].low, SIGNALS[name].high)]
    stored = journal.encode(Entry([Frame(run="r", patient="p", samples=samples(ends))]))

    assert listed(journal.decode(stored).frames[0].samples) == ends


def test_values_that_share_a_time_store_it_once():
    values = [(second * 1000, name, 50.0) for second in range(100) for name in NAMES]
    stored = journal.encode(Entry([Frame(run="r", patient="p", samples=samples(values))]))

    assert listed(journal.decode(stored).frames[0].samples) == values
    # 6 bytes for each value, and 21 for each time.
    assert len(stored) == pytest.approx(6 * len(values) + 21 * 100, abs=150)


def test_a_damaged_entry_is_refused_whichever_byte_is_wrong():
    frame = Frame(run="r", patient="p", samples=samples([(5, "hr_bpm", 120)]))
    stored, refused = journal.encode(Entry([frame])), 0
    for at in range(len(stored)):
        for byte in (0, 1, 0x91, 0xFF):
            try:
                journal.decode(stored[:at] + bytes([byte]) + stored[at + 1 :])
            except InputError:
                refused += 1

    assert refused > len(stored)
