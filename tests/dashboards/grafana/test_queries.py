"""Runs the dashboards' queries on InfluxDB, with variables filled in as Grafana fills them."""

import re
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from oxywatch.dashboards.grafana.catalogue import documents
from oxywatch.monitor.alerts.profile import load_profile
from oxywatch.monitor.tables import TABLES
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import score
from oxywatch.replay.simulation.scenario_file import FirstNight
from oxywatch.replay.simulation.scenarios import first_nights, simulate
from oxywatch.streams.influx.client import InfluxClient
from oxywatch.streams.influx.line_protocol import tag_value
from oxywatch.streams.influx.writer import InfluxWriter
from tests.stories import GAS, PUMP, kit

BOARDS = {board["uid"].removeprefix("oxywatch-"): board for board in documents(load_profile())}
NOW = datetime.now(UTC).replace(second=0, microsecond=0)


def queries(board):
    for variable in board["templating"]["list"]:
        if variable["type"] == "query":
            yield f"variable {variable['name']}", variable["query"]
    for annotation in board["annotations"].get("list", ()):
        yield f"annotation {annotation['name']}", annotation["target"]["query"]
    for panel in board["panels"]:
        for target in panel.get("targets", ()):
            yield f"{panel['type']} {panel['title']} {target['refId']}", target["query"]


def ask(influx, query, patient="p1", run="live", now=NOW):
    chosen = {"patient": tag_value(patient), "run": tag_value(run)}
    query = query.replace("$timeFilter", "time >= now() - 6h AND time <= now()")
    query = query.replace("$__interval", "1m")
    query = query.replace("now()", f"{int(now.timestamp())}s")
    return influx.query(
        re.sub(
            r"\$\{(\w+):regex\}",
            lambda variable: re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", chosen[variable[1]]),
            query,
        )
    )


def panel(influx, board, name, **chosen):
    return ask(influx, dict(queries(BOARDS[board]))[name], **chosen)


def event(kind, ago_min, patient="p1", **fields):
    time = (NOW - timedelta(minutes=ago_min)).isoformat()
    return {"type": kind, "patient": patient, "time": time, **fields}


def rows_of(events):
    scored = score(from_events(events), kit())
    # A host dates each rejection. Undated, it would be stored at the wall time, after NOW.
    dated = {"received": (NOW - timedelta(minutes=1)).isoformat()}
    rows = [row for table in TABLES for row in scored.rows(table)]
    return [row | dated if row["table"] == "rejected" else row for row in rows]


def store(influx, rows):
    with closing(InfluxWriter(influx.settings)) as writer:
        writer.write(rows)


@pytest.fixture(scope="module")
def ward(module_influx):
    """A simulated ward that ends now, with one of each mishap, and a replay beside it."""
    events = simulate("ward", start=NOW - timedelta(minutes=270)).events
    night = first_nights(
        FirstNight(circulation="mixing", venous_gas_min=60),
        patients=1,
        hours=4.5,
        start=NOW - timedelta(minutes=270),
    )
    events += night.events
    events += [
        event("vitals", 1, "eventful", hr_bpm=120, nirs_cerebral_pct=60),
        event("gas", 50, "ward-02", **GAS),
        event("gas", 50, "ward-03", site="svc", so2_pct=60),
        event("gas", 40, "ward-03", **GAS | {"ph": 734}),
        event("gas", 35, "ward-03", **GAS, pn2_mmhg=400, fio2=0.4, hb_g_dl=12),
        event("gas", 25, "ward-03", **GAS, lactate_mmol_l=2),
        event("mark", 45, "eventful", what="note", text="Suction"),
        event("case", 17, "eventful", limits={"spo2_low": 99}, entry_id="slip"),
        event("case", 12, "eventful", replaces="slip", withdrawn=True),
        *(event("vitals", ago, "eventful", spo2_pct=80) for ago in range(60, 40, -1)),
        *(event("vitals", ago, "eventful", spo2_pct=98) for ago in range(20, 10, -1)),
        event("vitals", 2, run="rehearsal", spo2_pct=97),
    ]
    rows = rows_of(events)
    store(module_influx, rows)
    store(module_influx, [next(r for r in rows if r["table"] == "minutes") | {"revision": 2}])
    return module_influx


@pytest.mark.parametrize("name", BOARDS)
@pytest.mark.parametrize("version", ["2.7", "3.10"])
def test_every_query_returns_every_column_that_it_names(ward, faulty, name, version):
    faulty.answers_as, ward = version, replace(ward, url=faulty.url)
    numbers = {"glenn": (2, 3), "lung": (3, 2, 7), "balance": (4, 7)}.get(name, (4, 1))
    patients = [*(f"ward-0{number}" for number in numbers), "eventful", "night-01"]
    # Current values are looked at now, and also while the operations were on the pump.
    moments = (NOW, NOW - timedelta(minutes=170), NOW - timedelta(minutes=130))
    # Nobody in this ward acknowledges an alert, signs an event or sets a limit.
    optional = {"Acknowledged by", "By", "Limits", *(["Reason"] if name == "review" else [])}
    missing = {}
    for title, query in queries(BOARDS[name]):
        selected = query.partition(" FROM ")[0]
        wanted = set(re.findall(r' AS "([^"]+)"', selected)) or set(
            re.findall(r'(?:SELECT|,) "(\w+)"', selected)
        )
        wanted, found = (wanted - optional) or {"value" if "SHOW" in query else "last"}, set()
        for now in moments:
            for patient in patients:
                if not wanted <= found:
                    found.update(*ask(ward, query, patient, now=now))
        if wanted - found:
            missing[title] = wanted - found
    assert not missing


def test_delivery_is_plotted_minute_by_minute_with_its_gap(influx):
    store(influx, rows_of(event("cpb", ago, **PUMP) for ago in (30, 29, 28, 10, 9)))

    points = panel(influx, "bypass", "timeseries Delivery against its target A")

    assert [(NOW.timestamp() - point["time"] / 1000) / 60 for point in points] == [
        30,
        29,
        28,
        10,
        9,
    ]
    assert points[0]["DO2i"] == pytest.approx(10 * 2.7 * 1.34 * 10.1 * 0.995, abs=0.1)


def test_a_value_expires_but_its_patient_stays_on_the_ward(influx):
    store(influx, rows_of([event("vitals", 1, spo2_pct=97)]))
    later = NOW + timedelta(minutes=4)

    assert panel(influx, "lung", "stat SpO2 A", now=NOW)[0]["spo2_pct"] == 97
    assert panel(influx, "lung", "stat SpO2 A", now=later) == []
    assert panel(influx, "lung", "stat Feed A", now=later) == []
    assert panel(influx, "ward", "table Beds now C", now=later) == []
    assert panel(influx, "ward", "table Beds now B", now=later)[0]["patient"] == "p1"


def test_a_lost_probe_is_not_covered_by_an_earlier_minute(influx):
    store(influx, rows_of([event("vitals", 2, spo2_pct=97), event("vitals", 1, hr_bpm=120)]))

    [newest] = panel(influx, "lung", "stat SpO2 A", now=NOW)

    assert "spo2_pct" not in newest


def test_a_replay_is_offered_on_the_live_ward_but_is_none_of_its_beds(influx):
    store(influx, rows_of(event("vitals", ago, run="live2", spo2_pct=60) for ago in range(9)))

    answered = {title for title, query in queries(BOARDS["ward"]) if ask(influx, query)}

    assert answered == {"variable run", "table Replays: click to open A"}
    assert panel(influx, "ward", "table Open alerts A", run="live2")


def test_open_alerts_are_those_that_have_not_ended_however_old(each_influx):
    influx = each_influx
    alert = {"table": "alerts", "run": "live", "rule": "spo2_low", "priority": "high"}
    old = alert | {"patient": "p1", "start": "2020-01-01T00:00:00Z", "revision": 1}
    store(influx, [old, old | {"patient": "p2"}])
    assert len(panel(influx, "ward", "table Open alerts A")) == 2

    store(influx, [old | {"end": "2020-01-01T00:05:00Z", "revision": 2}])

    assert [row["Patient"] for row in panel(influx, "ward", "table Open alerts A")] == ["p2"]


@pytest.mark.parametrize(
    ("name", "kind", "field", "slip", "right"),
    [
        ("Phases", "phase", "phase", "arrest", "bypass"),
        ("Marks", "mark", "what", "note", "clamp_on"),
    ],
)
def test_only_the_entries_that_stand_are_marked(each_influx, name, kind, field, slip, right):
    story = [event(kind, 9, entry_id="a", **{field: slip})]
    store(each_influx, rows_of(story))
    store(each_influx, rows_of([*story, event(kind, 8, replaces="a", **{field: right})]))

    assert [row["what"] for row in panel(each_influx, "bypass", f"annotation {name}")] == [right]


def test_an_open_alert_that_the_first_release_stored_is_still_listed(influx):
    point = 'alerts,run=live,rule=spo2_low,patient={} priority="high"{} 1'
    with closing(InfluxClient(influx.settings, 30)) as client:
        client.write([point.format("p1", ',end="2020-01-01T00:05:00Z"'), point.format("p2", "")])

    assert [row["Patient"] for row in panel(influx, "ward", "table Open alerts A")] == ["p2"]


def test_a_withdrawn_gas_leaves_only_its_reason(each_influx, faulty):
    influx, old_fields_linger = each_influx, faulty.answers_as not in (None, "2.7")
    case = event("case", 60, circulation="biventricular", age_days=400, weight_kg=10)
    gas = event("gas", 30, **GAS, fio2=0.5, lactate_mmol_l=9, sample="s1")
    withdrawal = gas | {"withdrawn": True, "received": NOW.isoformat()}
    numbers = [
        query
        for board in BOARDS.values()
        for _, query in queries(board)
        if re.search(r'shunt_pct|"lactate_mmol_l"|"po2_mmhg"', query)
    ]
    store(influx, rows_of([case, gas]))
    assert numbers
    assert all(ask(influx, query) for query in numbers)

    store(influx, [row | {"revision": 2} for row in rows_of([case, gas, withdrawal])])

    assert bool(influx.query("SELECT shunt_pct FROM vq")) == old_fields_linger
    assert not any(ask(influx, query) for query in numbers)
    assert panel(influx, "lung", "table Gases without a score A")[0]["Status"] == "withdrawn"


def test_a_corrected_gas_replaces_the_first_report(influx):
    gas = event("gas", 30, **GAS, lactate_mmol_l=9, sample="s1")
    store(influx, rows_of([gas]))
    correction = gas | {"lactate_mmol_l": 0.9, "revision": 2, "received": NOW.isoformat()}
    store(influx, rows_of([gas, correction]))

    assert [row["Lactate"] for row in panel(influx, "bypass", "timeseries Lactate A")] == [0.9]


def test_names_stay_text(influx):
    names = ["p1", "p10", "p.", ".*", "a|p1", "O'Neil", 'bed "4"', "7/B", "a\\", "=1+1", "<script>"]
    pairs = [(name, name, 80 + number) for number, name in enumerate(names)]
    pairs += [(name, "p1", 60 + number) for number, name in enumerate(names[1:])]
    store(influx, rows_of(event("vitals", 1, p, run=run, spo2_pct=spo2) for p, run, spo2 in pairs))

    for patient, run, spo2 in pairs:
        points = panel(influx, "lung", "timeseries SpO2 A", patient=patient, run=run)
        assert [point["SpO2"] for point in points] == [spo2]


def test_no_query_takes_a_variable_unescaped():
    for board in BOARDS.values():
        for _, query in queries(board):
            safe = r"=~ /\^\$\{(run|patient):regex\}\$/|\$timeFilter|\$__interval"
            assert "$" not in re.sub(safe, "", query)
