"""Monitored cases, reported from their result rows alone."""

from contextlib import closing
from datetime import UTC

import pytest

from oxywatch.dashboards.report.case import report_case, report_record
from oxywatch.dashboards.report.notes import notes_of
from oxywatch.dashboards.report.stored_record import review_stored
from oxywatch.errors import InputError
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import score
from oxywatch.replay.simulation.scenarios import simulate
from oxywatch.streams.embedded.database import Database
from oxywatch.streams.embedded.past import EmbeddedPast
from oxywatch.streams.influx.writer import InfluxWriter
from tests.commands import Commands
from tests.dashboards.report.reading import operation, save, table
from tests.stories import at, event, infant, kit, phase, pump, scored, vitals
from tests.streams.embedded.clocked import Clocked
from tests.streams.kits import profile_file, with_spo2_limit

DAY_MIN = 1440


def stored(folder, rows):
    with closing(Database(folder)) as database, database.rows.transaction():
        database.rows.put(rows, 0)
    return EmbeddedPast(folder)


def all_rows(tables):
    return tables.others + tables.rows("minutes")


def from_store(folder, rows, patient="p1"):
    record = review_stored(stored(folder, rows), "live", patient, kit())
    return report_record({}, UTC, record, kit())[0]


STORIES = {
    "norwood": lambda: simulate("norwood", interval_s=60).events,
    "low flow": lambda: [
        each
        for each in simulate("low-flow", patients=4, interval_s=15).events
        if each["patient"] == "low-flow-04"
    ],
    "gaps": lambda: operation("p1", (3, 10), (None, 12), (1, 10), (None, 5)),
    "a row every 5 minutes": lambda: [infant(), *pump(0, 60, ci_l_min_m2=1.2)[::5]],
    "slips": lambda: [
        infant(),
        phase(0, "bypass"),
        *pump(0, 10),
        event("case", 5, weight_kg=7.5),
        event("mark", 6, what="clamp_on", entry_id="clamp"),
        event("case", 8, weight_kg=17, entry_id="weight"),
        event("mark", 3, received=9, what="clamp_on", replaces="clamp"),
        event("phase", 12, phase="arrest", entry_id="tap"),
        event("phase", 14, replaces="tap", withdrawn=True),
        event("case", 18, replaces="weight", withdrawn=True),
        *pump(15, 25),
    ],
    "a silent arrest and a corrected weight": lambda: [
        infant(weight_kg=17, limits={"nirs_low": 60}),
        *pump(0, 20),
        *vitals(0, 20, nirs_left_pct=55),
        event("mark", 5.5, what="clamp_on"),
        event("case", 12, weight_kg=7, corrects=True),
        phase(20, "arrest"),
        phase(35, "bypass"),
        *pump(35, 50),
        event("mark", 40, what="clamp_off"),
        phase(50, "post_bypass"),
        event("case", 70, received=80, weight_kg=7.4, bed="ICU 2"),
    ],
}


@pytest.mark.parametrize("story", STORIES)
def test_the_stored_rows_give_the_figures_of_the_recording(story, tmp_path):
    recording = from_events(STORIES[story]())
    [frame] = recording.frames
    expected = report_case({}, UTC, frame, 0, kit())[0]
    report = from_store(tmp_path, all_rows(score(recording, kit())), frame.patient)
    assert expected.summary["judged"] == "afterwards"
    bsa_m2 = round(expected.summary["bsa_m2"], 4)
    assert report.summary == expected.summary | {"judged": "at_the_bedside", "bsa_m2": bsa_m2}
    assert (report.runs, report.phases) == (expected.runs, expected.phases)


def test_a_stored_phase_stands_though_it_would_now_be_inferred_otherwise(tmp_path):
    rows = all_rows(scored(infant(), pump(0, 30)))
    for row in rows:
        if row["table"] == "minutes" and row["time"] >= at(20):
            row["phase"] = "post_bypass"
            del row["pump_run"], row["run_min"]
    phases = from_store(tmp_path, rows).phases
    assert [(p["phase"], p["length_min"]) for p in phases] == [("bypass", 20), ("post_bypass", 10)]


def test_a_new_profile_neither_drops_an_answered_alert_nor_adds_one(tmp_path):
    unit = Clocked(tmp_path / "store", using=with_spo2_limit(95))
    with closing(unit.host):
        unit.send(infant(), vitals(0, 6, spo2_pct=93, map_mmhg=60))
        [alert] = unit.rows("alerts")
        unit.send(event("ack", 6, alert=alert["id"], by="AB"), vitals(6, 9))
        today = profile_file(tmp_path, 85)
        today.write_text(today.read_text() + "[rules.map_low]\nlimit = 70\n")
        environ = {"OXYWATCH_DATA_DIR": str(tmp_path / "store"), "OXYWATCH_PROFILES": str(today)}
        Commands(environ, tmp_path).run("report", "--patient", "p1", "--out", tmp_path / "out")
    [page] = (path.read_text() for path in (tmp_path / "out" / "cases").iterdir())
    assert "spo2_low" in page
    assert "08:06 AB" in page
    assert "map_low" not in page
    assert "rejudged under the profile unit 85" in page
    assert "approved by" not in page
    assert "rejudged under the profile unit 85" in (tmp_path / "out" / "index.html").read_text()


def test_a_withdrawn_note_is_left_out():
    note = event("mark", 1, what="note", text="Wrong child", entry_id="n")
    story = [*operation("p1", (3, 5)), note]
    for more, shown in (([], True), ([event("mark", 2, replaces="n", withdrawn=True)], False)):
        [frame] = from_events(story + more).frames
        assert ("Wrong child" in report_case({}, UTC, frame, 0, kit())[1]) == shown


def test_a_recording_is_marked_as_judged_afterwards():
    [frame] = from_events(operation("p1", (3, 5))).frames
    assert "need not be what sounded" in report_case({}, UTC, frame, 0, kit())[1]


@pytest.mark.parametrize("store", ["embedded", "influx"])
def test_a_quarter_holds_the_stays_that_began_in_it(store, tmp_path, request):
    # The stories start on 4 January at 08:00 UTC, so the second begins at 23:30 UTC on the 5th.
    starts = {"before": 0, "late": DAY_MIN + 930, "within": 2 * DAY_MIN, "after": 3 * DAY_MIN}
    rows = [
        row
        for name, minute in starts.items()
        for row in all_rows(scored(vitals(minute, minute + 2, patient=name)))
    ]
    rows += all_rows(scored(vitals(2 * DAY_MIN, 2 * DAY_MIN + 1, patient="before")))
    environ = {"OXYWATCH_DATA_DIR": str(tmp_path)}
    if store == "influx":
        influx = request.getfixturevalue("influx")
        environ = influx.environ | {"OXYWATCH_KAFKA": "127.0.0.1:9092"}
        with closing(InfluxWriter(influx.settings)) as writer:
            writer.write(rows)
    else:
        stored(tmp_path, rows)
    commands, out = Commands(environ, tmp_path), tmp_path / "out"
    day = "--from", "2027-01-06", "--to", "2027-01-06", "--out", out
    commands.run("report", *day, "--timezone", "Europe/Paris")
    assert [row["patient"] for row in table(out / "summary.csv")] == ["late", "within"]
    with pytest.raises(InputError, match="no such stay of the run `live` is among 4"):
        commands.run("report", *day, "--patient", "after")


def test_stays_are_chosen_or_recordings_given_but_not_both(tmp_path):
    commands, path = Commands({}, tmp_path), save(tmp_path / "a.jsonl", [infant()])
    with pytest.raises(InputError, match="give no INPUT"):
        commands.run("report", path, "--from", "2027-01-01", "--out", tmp_path)
    with pytest.raises(InputError, match="give recordings, or choose"):
        commands.run("report", "--out", tmp_path)


def test_the_report_tells_of_every_correction_in_plain_words(tmp_path):
    story = [
        infant(weight_kg=70, circulation="glenn"),
        *pump(0, 20),
        event("case", 2, weight_kg=7, age_days=60.9, circulation="mixing", corrects=True),
        event("case", 3, limits={"spo2_low": 78, "bypass_map_low": 30}, cvp_line="svc"),
        event("mark", 9, what="clamp_on", entry_id="clamp"),
        event("mark", 5, received=10, what="clamp_on", replaces="clamp"),
        event("gas", 11, lactate_mmol_l=12, entry_id="gas", by="RN"),
        event("gas", 12, replaces="gas", withdrawn=True, by="RN", reason="another child's"),
        event("mark", 13, what="note", text="weight_kg <b>"),
    ]
    record = review_stored(stored(tmp_path, all_rows(scored(story))), "live", "p1", kit())

    assert [(note.kind, note.words) for note in notes_of(record.scored.rows("events"), UTC)] == [
        (
            "Corrected",
            "Age 60 d (was 5 mo) · Circulation mixing (was Glenn) · Weight 7 kg (was 70 kg)",
        ),
        ("Amended", "CVP line in the SVC · Limits MAP low on bypass 30, SpO2 low 78"),
        ("Corrected", "Clamp on at 08:05 (was Clamp on at 08:09)"),
        ("Withdrawn", "Gas at 08:11: Lactate 12 mmol/L"),
        ("Note", "weight_kg <b>"),
    ]
    assert "Weight 7 kg (was 70 kg)" in report_record({}, UTC, record, kit())[1]
