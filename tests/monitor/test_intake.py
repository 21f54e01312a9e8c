import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oxywatch.monitor.events import EVENT_FIELDS
from oxywatch.monitor.intake import MAX_MESSAGE_BYTES, Intake
from oxywatch.monitor.journal import Entry, decode, encode
from oxywatch.monitor.times import parse_ms
from oxywatch.replay.event_files import to_events
from tests.stories import GAS, at, event


def taken(*messages, arrived_ms=None):
    intake = Intake()
    for line, message in enumerate(messages, 1):
        data = message if isinstance(message, bytes) else json.dumps(message).encode()
        intake.add_message(data, "test", line, arrived_ms)
    frames = decode(encode(Entry(intake.frames()))).frames
    return list(to_events(frames)), intake.rejected


@pytest.mark.parametrize("bad", [250, -1, "high", float("nan"), float("inf"), True, [97], 10**400])
def test_a_bad_value_costs_that_value_alone(bad):
    events, [row] = taken(event("vitals", 0, spo2_pct=bad, hr_bpm=120))

    assert events == [event("vitals", 0, hr_bpm=120)]
    assert row["line"] == 1
    assert "spo2_pct" in row["reason"]


def test_an_impossible_ph_does_not_lose_the_rest_of_its_gas():
    [gas], [row] = taken(event("gas", 0, **GAS | {"ph": 734}))

    assert (gas["po2_mmhg"], "ph" in gas) == (85, False)
    assert "734" in row["reason"]


def test_an_unknown_field_is_named_and_a_null_is_absent():
    events, [row] = taken(event("vitals", 0, sats=90, map_mmhg=None, hr_bpm=120))

    assert events == [event("vitals", 0, hr_bpm=120)]
    assert "sats" in row["reason"]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (b'{"type": "vitals", "pat', "not JSON"),
        (b'{"type": "\xff"}', "UTF-8"),
        (b"[" * 100_000, "nested"),
        (b'"' + b"x" * MAX_MESSAGE_BYTES + b'"', "limit"),
        (b"42", "JSON object"),
        (event("pulse", 0), "type 'pulse'"),
        (event("vitals", 0, hr_bpm=1) | {"time": "2027-01-04T08:00:00"}, "timezone"),
        (event("vitals", 0, hr_bpm=1) | {"time": "0001-01-01T00:00:00Z"}, "years"),
        (event("vitals", 0, hr_bpm=1, patient=""), "patient"),
        (event("phase", 0, phase="lunch"), "lunch"),
        (event("gas", 0, **GAS, withdrawn="perhaps"), "withdrawn"),
        (event("ack", 0), "alert"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_line_is_rejected_with_its_cause_and_the_next_is_read(message, cause):
    good = event("vitals", 1, hr_bpm=120)
    events, [row] = taken(message, good)

    assert events == [good]
    assert cause in row["reason"]


@pytest.mark.parametrize(
    "message",
    [
        event("mark", 0, what="note", text="\ud800"),
        event("case", 0, limits={"\ud800": 1}),
        event("gas", 0, sample="\ud800"),
        event("vitals", 0, patient="\ud800", hr_bpm=120),
        event("vitals", 0, hr_bpm=120) | {"\ud800": 1},
        {"type": "refusal", "source": "gateway", "reason": "\ud800"},
    ],
)
def test_text_that_utf_8_cannot_hold_is_refused_before_it_can_reach_a_store(message):
    _, [row] = taken(message)

    assert "\ud800" not in row["reason"] + row.get("patient", "")


def test_a_message_may_hold_an_array_with_a_bad_member():
    good = [event("vitals", 0, hr_bpm=120), event("phase", 1, phase="icu")]
    events, rejected = taken([good[0], "?", good[1]])

    assert (events, len(rejected)) == (good, 1)


def test_a_live_device_cannot_choose_its_receipt_but_a_replayed_one_can():
    claim = event("vitals", 0, received=1, hr_bpm=120)
    events, _ = taken(claim, claim | {"run": "old"}, arrived_ms=parse_ms(at(9)))

    assert {e.get("run"): e["received"] for e in events} == {None: at(9), "old": at(1)}


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(set(EVENT_FIELDS) - {"tick"})), st.data())
def test_any_event_is_either_taken_or_rejected(kind, data):
    name = data.draw(st.sampled_from([*EVENT_FIELDS[kind], "patient", "time", "run", "type"]))
    base = event(kind, 0) | ({"temp_c": 36} if kind in ("cpb", "vitals") else {})
    value = data.draw(ANY_JSON.filter(lambda value: value is not None))

    events, rejected = taken(base | {name: value})

    assert events or rejected


@pytest.mark.parametrize(("newest_min", "late_ms"), [(10, {}), (7, {"MON": 3 * 60_000})])
def test_a_sources_clock_is_judged_by_its_newest_value_not_an_old_cuff(newest_min, late_ms):
    intake = Intake()
    for minute, fields in ((newest_min, {"hr_bpm": 120}), (0, {"map_mmhg": 55})):
        intake.add(event("vitals", minute, source="MON", **fields), "test", None, parse_ms(at(10)))

    assert [frame.late_ms for frame in intake.frames()] == [late_ms]
