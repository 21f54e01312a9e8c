from contextlib import closing
from dataclasses import replace

import httpx
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from oxywatch.streams.influx.client import InfluxError
from oxywatch.streams.influx.line_protocol import line, tag_value
from oxywatch.streams.influx.writer import InfluxWriter

MINUTE = {
    "table": "minutes",
    "run": "live",
    "patient": "p1",
    "time": "2027-01-04T08:00:00Z",
    "revision": 1,
}
AWKWARD = st.text(st.sampled_from("\\\"', =\n\r\t%5C0A#é$;x"), min_size=1, max_size=6)


@pytest.fixture
def writer(influx, faulty):
    with closing(InfluxWriter(replace(influx, url=faulty.url).settings)) as writer:
        yield writer


def test_a_column_keeps_its_type_whatever_the_value():
    row = MINUTE | {"do2i": 300, "oer": np.float64(0.25), "vo2i": float("nan"), "phase": "icu"}
    assert line(row) == (
        'minutes,run=live,patient=p1 revision=1i,do2i=300.0,oer=0.25,phase="icu" '
        "1799049600000000000"
    )


@settings(derandomize=True)
@given(AWKWARD, AWKWARD)
def test_two_patients_never_share_a_tag(first, second):
    assert (tag_value(first) == tag_value(second)) == (first == second)


@settings(derandomize=True, max_examples=3, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(AWKWARD, min_size=25, max_size=25, unique=True))
def test_any_text_is_stored_as_text_and_can_be_revised(influx, writer, names):
    influx.query("DROP MEASUREMENT minutes")
    writer.write(MINUTE | {"patient": name, "oer": 0.3} for name in names)
    writer.write(MINUTE | {"patient": name, "profile": name, "revision": 2} for name in names)
    rows = influx.query("SELECT * FROM minutes")
    assert {row["patient"]: row["profile"] for row in rows} == {
        tag_value(name): name.replace("\n", "␊") for name in names
    }
    assert not any("oer" in row for row in rows)


def test_a_withdrawn_gas_loses_its_score_and_its_neighbours_keep_theirs(
    each_influx, faulty, writer, caplog
):
    can_delete = faulty.answers_as in (None, "2.7")
    gas = MINUTE | {"table": "vq", "index": 0}
    scored = {"status": "scored", "shunt_pct": 31.5}
    others = [{"index": 1}, {"patient": "p2"}, {"run": "r"}, {"time": "2027-01-04T08:00:00.001Z"}]
    writer.write(gas | scored | other for other in [{}, *others])
    writer.write([gas | {"revision": 2, "status": "withdrawn"}])
    rows = each_influx.query("SELECT * FROM vq")
    assert sorted((row["status"], row.get("shunt_pct")) for row in rows) == [
        *[("scored", 31.5)] * 4,
        ("withdrawn", None if can_delete else 31.5),
    ]
    assert len(caplog.records) == (0 if can_delete else 1)


def test_rejections_of_one_instant_stay_apart_and_a_repeat_adds_none(influx, writer):
    rejection = {"table": "rejected", "source": "s", "reason": "r", "received": MINUTE["time"]}
    rows = [rejection | {"line": number} for number in range(3000)]
    writer.write(rows)
    writer.write(rows)
    assert influx.query("SELECT count(line) FROM rejected")[0]["count"] == 3000


def test_a_time_that_influxdb_cannot_hold_costs_only_its_row(influx, writer, caplog):
    writer.write([MINUTE | {"time": "2300-01-01T00:00:00Z"}, MINUTE])
    assert len(influx.query("SELECT * FROM minutes")) == 1
    assert "1 rows lie past the year 2262" in caplog.text


def test_a_point_that_influxdb_refuses_is_logged_and_costs_only_itself(
    influx, each_influx, writer, caplog
):
    httpx.post(
        f"{influx.url}/write?db={influx.bucket}",
        content='minutes,patient=p0 oer="text" 1799049600000000000',
        trust_env=False,
    ).raise_for_status()
    writer.write([MINUTE | {"oer": 0.3}, MINUTE | {"patient": "p2"}])
    assert {row["patient"] for row in influx.query("SELECT * FROM minutes")} == {"p0", "p2"}
    assert caplog.text.count("for good") == 1


@pytest.mark.parametrize(
    ("status", "answer"),
    [
        (400, b'{"code":"invalid","message":"unable to parse"}'),
        (400, b'{"error":"parsing failed for write_lp endpoint"}'),
        (413, b""),
    ],
)
def test_a_request_refused_whole_is_halved_until_one_row_is_left(
    influx, faulty, writer, status, answer
):
    faulty.faults.extend([status] * 3)
    faulty.fault_answer = answer
    writer.write(MINUTE | {"patient": patient} for patient in "abcd")
    assert {row["patient"] for row in influx.query("SELECT * FROM minutes")} == set("bcd")


@pytest.mark.parametrize("status", [400, 401, 404, 422, 429, 500, 503])
def test_any_other_failure_is_left_to_be_tried_again(faulty, writer, status):
    faulty.faults.append(status)
    with pytest.raises(InfluxError, match=f"answered {status}"):
        writer.write([MINUTE])
