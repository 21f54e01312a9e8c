from copy import deepcopy
from functools import partial

import pytest

from oxywatch.errors import InputError
from oxywatch.testing import Monitor, faults, simulate
from tests.stories import GAS, at, event, infant, kit, minute_of, pump, vitals

GASES = [event("gas", minute, received=minute + 2, **GAS) for minute in (5, 15)]


def receipt(event):
    return minute_of(event.get("received", event["time"]))


STAY = sorted([infant(), *vitals(0, 40), *pump(0, 40), *GASES], key=receipt)
RECOVERABLE = {
    "backlog": partial(faults.gap, backlog=True),
    "duplicates": faults.duplicates,
    "late": faults.late_gases,
    "corrected": faults.corrected_gases,
}
SEEDED = RECOVERABLE | {"gap": faults.gap, "flush": partial(faults.artefact, kind="flush")}


def played(events):
    monitor = Monitor(kit())
    monitor.play(events)
    return monitor


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


@pytest.mark.parametrize("fault", SEEDED.values(), ids=SEEDED)
def test_a_fault_follows_its_seed_keeps_the_order_and_leaves_its_input_alone(fault):
    events = deepcopy(STAY)
    spoiled = fault(events, seed=1)

    assert events == STAY != spoiled
    assert spoiled == fault(events, seed=1) != fault(events, seed=2)
    assert spoiled == sorted(spoiled, key=receipt)


@pytest.mark.parametrize(
    "fault", [*SEEDED.values(), partial(faults.clock_skew, offset_s=9)], ids=[*SEEDED, "skew"]
)
def test_a_fault_for_one_patient_spares_the_others(fault):
    other = [event | {"patient": "p2"} for event in STAY]
    spoiled = fault([*STAY, *other], patient="p2")

    assert [event for event in spoiled if event["patient"] == "p1"] == STAY
    assert [event for event in spoiled if event["patient"] == "p2"] != other


@pytest.mark.parametrize("seed", range(3))
def test_after_faults_that_lose_nothing_the_last_revisions_are_the_clean_ones(seed):
    def final(monitor):
        rows = [row for table in ("minutes", "gases", "vq") for row in monitor.rows(table)]
        of_the_report = "revision", "received", "entry_id"
        return [{k: v for k, v in row.items() if k not in of_the_report} for row in rows]

    clean = spoiled = simulate("low-flow", seed=seed).events
    for fault in RECOVERABLE.values():
        spoiled = fault(spoiled, seed=seed)
    monitor = played(spoiled)

    assert all(row["revision"] > 1 for row in monitor.rows("gases"))
    assert final(monitor) == final(played(clean))


def test_a_gap_loses_its_minutes_of_one_feed_and_makes_it_stale():
    spoiled = faults.gap(STAY, start_min=20, minutes=6, types=["cpb"])

    assert [receipt(e) for e in of_type(spoiled, "cpb")] == [*range(20), *range(26, 40)]
    assert of_type(spoiled, "vitals") == of_type(STAY, "vitals")
    [stale] = played(spoiled).alerts("feed_stale")
    assert 20 < minute_of(stale["start"]) < 26 < minute_of(stale["end"])


def test_a_backlog_arrives_when_the_gap_ends():
    spoiled = of_type(faults.gap(STAY, start_min=20, minutes=2, backlog=True), "cpb")

    held = [(event["time"], event["received"]) for event in spoiled if "received" in event]
    assert held == [(at(20), at(22)), (at(21), at(22))]


def test_duplicates_add_the_share_asked_for():
    spoiled = faults.duplicates(STAY, fraction=0.25, delay_s=30, types=["cpb"])

    copies = [event for event in spoiled if event not in STAY]
    assert [receipt(copy) - minute_of(copy["time"]) for copy in copies] == [0.5] * 10
    assert len(spoiled) == len(STAY) + 10


def test_a_late_gas_keeps_its_draw_time():
    gases = of_type(faults.late_gases(STAY, delay_min=20), "gas")

    assert [(gas["time"], gas["received"]) for gas in gases] == [(at(5), at(27)), (at(15), at(37))]


def test_a_corrected_gas_is_first_wrong_in_one_value():
    wrong, right = faults.corrected_gases(GASES[:1], delay_min=10)

    [name] = [name for name in wrong if wrong[name] != GASES[0][name]]
    assert 0.7 <= wrong[name] / GAS[name] <= 0.9
    assert right == GASES[0] | {"revision": 1, "received": at(17)}


def test_a_fast_clock_moves_times_but_not_arrivals_and_is_noticed():
    spoiled = faults.clock_skew(STAY, offset_s=300, drift_s_per_hour=120, types=["vitals"])

    sample = of_type(spoiled, "vitals")[30]
    assert (sample["time"], sample["received"]) == (at(30 + 5 + 1), at(30))
    assert played(spoiled).alerts("clock_ahead")


@pytest.mark.parametrize(
    ("kind", "signal", "low", "high"),
    [
        ("flush", "map_mmhg", 200, 300),
        ("probe_off", "spo2_pct", 0, 0),
        ("motion", "spo2_pct", 50, 70),
        ("diathermy", "hr_bpm", 240, 350),
        ("flow_dropout", "ci_l_min_m2", 0, 0),
    ],
)
def test_an_artefact_changes_one_signal_for_its_time(kind, signal, low, high):
    spoiled = faults.artefact(STAY, kind, start_min=10, seconds=120)

    false = [event for event in spoiled if event not in STAY]
    assert [event["time"] for event in false] == [at(10), at(11)]
    assert len(spoiled) == len(STAY)
    for sample in false:
        [true] = [e for e in of_type(STAY, sample["type"]) if e["time"] == sample["time"]]
        assert low <= sample[signal] <= high
        assert sample == true | {signal: sample[signal]}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: faults.gap(STAY, start_min=500), "change nothing"),
        (lambda: faults.gap(STAY, minutes=0), "above 0"),
        (lambda: faults.gap(STAY, types=["pump"]), "type 'pump'"),
        (lambda: faults.gap(STAY, patient="p9"), "event of p9"),
        (lambda: faults.late_gases(vitals(0, 3)), "no gas event"),
        (lambda: faults.late_gases(STAY, delay_min=-1), "not negative"),
        (lambda: faults.duplicates(STAY, fraction=10), "fraction"),
        (lambda: faults.clock_skew(STAY), "other than 0"),
        (lambda: faults.artefact(STAY, "spike"), "choose from flush"),
        (lambda: faults.artefact(pump(0, 3), "flush"), "no event with map_mmhg"),
    ],
)
def test_a_fault_that_cannot_work_says_why(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
