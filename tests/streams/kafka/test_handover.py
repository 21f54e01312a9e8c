"""A worker that takes over a journal, on a real broker. The story ends at the present minute."""

import asyncio
import json
from contextlib import closing

import pytest
from aiokafka import TopicPartition
from faust.types import TP

from oxywatch.dashboards.bedside.board import Board
from oxywatch.monitor.clock import Tick
from oxywatch.monitor.intake import Intake
from oxywatch.monitor.journal import Entry, encode
from oxywatch.monitor.times import DAY_MS, MINUTE_MS, parse_ms, rfc3339
from oxywatch.replay.export import Export
from oxywatch.replay.journals import gather
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import score
from oxywatch.settings import load_settings
from oxywatch.streams.host import wall_ms
from oxywatch.streams.kafka.erasures import announce
from oxywatch.streams.kafka.fetches import Fetch
from oxywatch.streams.kafka.host import KafkaHost
from oxywatch.streams.kafka.ingest import Ingest
from oxywatch.streams.kafka.log import Message, open_log
from oxywatch.streams.kafka.outputs import read_output
from oxywatch.streams.kafka.scoring import Scoring
from oxywatch.streams.kafka.topics import DEVICE_ROLES, open_topics
from oxywatch.streams.subject import Subject
from tests.stories import at, event, infant, kit, phase, vitals
from tests.streams.kits import with_spo2_limit
from tests.waiting import until


class Site:
    def __init__(self, log, settings, topics):
        self.log, self.settings, self.topics = log, settings, topics
        self.shift_ms = (wall_ms() // MINUTE_MS - 30) * MINUTE_MS - parse_ms(at(0))
        self.committed = 0

    def place(self, role):
        return TopicPartition(self.topics[role].name, 0)

    def start(self, limit):
        self.scoring = Scoring(self.log, self.topics, with_spo2_limit(limit), 999)

    async def journal(self, *entries):
        await self.log.append(Message(*self.place("journal"), encode(e)) for e in entries)

    async def send(self, *events):
        for each in events:
            intake, time_ms = Intake(), parse_ms(each["time"]) + self.shift_ms
            intake.add(each | {"time": rfc3339(time_ms)}, "test", arrived_ms=time_ms)
            await self.journal(Entry(intake.frames(), Tick((0,), 1, time_ms + 1)))

    async def score(self, *events, commit=True):
        await self.send(*events)
        records = [r async for r in self.log.read(self.place("journal"), self.committed)]
        await self.scoring.handle(Fetch({self.place("journal"): records}, {}, 0))
        if commit:
            self.committed = records[-1].offset + 1

    async def tick(self):
        """As an ingest agent does that has read the device topics up to now."""
        places = [TP(*self.place(role)) for role in DEVICE_ROLES]
        fetch = Fetch({tp: [] for tp in places}, dict.fromkeys(places, wall_ms()), 0)
        await Ingest(self.log, self.topics).handle(fetch)

    async def expire(self, *roles):
        for role in roles:
            await self.log.trim(self.place(role), (await self.log.span(self.place(role)))[1])

    async def rows(self, role):
        return [row async for r in self.log.read(self.place(role)) for row in read_output(r)[0]]

    def bed(self):
        """As a server that has just started shows it."""
        with closing(KafkaHost(self.settings)) as host:
            host.start()
            until(lambda: host._read_ms)
            return Board(host).bed("live", "p1")


@pytest.fixture
def play(kafka):
    settings = load_settings(kafka.environ | {"OXYWATCH_PARTITIONS": "1"})
    topics = open_topics(settings)

    async def with_site(story):
        async with open_log(settings) as log:
            await story(Site(log, settings, topics))

    return lambda story: asyncio.run(with_site(story))


def rules(bed):
    return [alert["rule"] for alert in bed.alerts]


@pytest.mark.parametrize("commit", [True, False])
@pytest.mark.parametrize(("old", "new", "shown"), [(70, 92, ["spo2_low"]), (92, 70, [])])
def test_a_journal_that_names_no_profile_leaves_just_the_alerts_held(play, old, new, shown, commit):
    async def story(site):
        site.start(old)
        site.scoring._edition = None  # as the first release, which journalled none
        await site.score(infant(), *vitals(0, 10, spo2_pct=80), commit=commit)
        site.start(new)
        await site.score(*vitals(10, 12, spo2_pct=80))
        assert rules(site.bed()) == shown
        assert [row["revision"] for row in await site.rows("alerts")][-1] == (1 if shown else 2)

    play(story)


def test_input_before_a_change_is_replayed_under_the_profile_of_its_time(play):
    async def story(site):
        site.start(70)
        await site.journal(Entry(edition=with_spo2_limit(70).edition()))
        await site.score(infant(), *vitals(0, 11, spo2_pct=80))
        site.start(92)
        await site.score(*vitals(11, 12, spo2_pct=80))
        await site.score(*vitals(12, 15, spo2_pct=80))
        # The change follows the sample of minute 11, so minutes 10 and 11 are the two that breach.
        [alert] = site.bed().alerts
        assert parse_ms(alert["start"]) - site.shift_ms == parse_ms(at(12)) + 5_000

    play(story)


def test_a_forgotten_patients_alert_is_not_brought_back_to_be_ended(play):
    async def story(site):
        site.start(92)
        await site.score(infant(), *vitals(0, 5, spo2_pct=80))
        await announce(site.settings, site.topics, Subject("live", "p1"), {"live"})
        await site.score()
        site.start(92)
        await site.score(infant(patient="p2") | {"time": at(6)})
        assert site.bed() is None

    play(story)


def test_a_case_outlives_the_retention_of_the_output_topics(play):
    async def story(site):
        site.shift_ms -= 4 * DAY_MS
        site.start(92)
        admission = infant(bed="ICU 1", limits={"spo2_low": 85}), phase(0, "ecmo")
        await site.score(
            *admission, *vitals(0, 5, spo2_pct=80), *vitals(60, 4_320, 240, spo2_pct=80)
        )
        before = site.bed()
        await site.expire("results", "alerts")
        await site.score(*vitals(4_320, 4_800, 240, spo2_pct=80))

        after = site.bed()
        assert (after.case["bed"], after.case["weight_kg"]) == ("ICU 1", 7)
        assert after.case["limits"] == '{"spo2_low":85.0}'
        assert (after.phase, after.phase_declared_ms) == ("ecmo", parse_ms(at(0)) + site.shift_ms)
        assert "spo2_low" in rules(after)
        assert before.alerts[0] in after.alerts

    play(story)


@pytest.mark.parametrize("amended", [True, False])
def test_an_export_carries_a_case_that_is_older_than_every_topic(play, amended):
    def exported(settings):
        with closing(Export(kit(), subject := Subject("live", "p1"))) as export:
            gather(export, settings, subject)
            return score(from_events(map(json.loads, export.lines())), kit())

    async def story(site):
        site.shift_ms -= 16 * DAY_MS
        site.start(92)
        await site.score(infant(bed="ICU 1"), phase(0, "ecmo"), *vitals(0, 23_040, 4_608))
        await site.expire("journal", "results")
        site.shift_ms += 31 * MINUTE_MS
        amendment = [event("case", 23_040, bed="ICU 2")] * amended
        await site.score(*amendment, *vitals(23_041, 23_521, 120))

        scored = await asyncio.to_thread(exported, site.settings)
        case = list(scored.rows("cases"))[-1]
        assert (case["bed"], case["weight_kg"]) == ("ICU 2" if amended else "ICU 1", 7)
        assert {row["phase"] for row in scored.rows("minutes")} == {"ecmo"}

    play(story)


@pytest.mark.parametrize("checkpoint", [True, False])
def test_after_a_journal_has_expired_the_case_is_recovered_and_no_alert_is_stuck(play, checkpoint):
    async def story(site):
        site.start(90)
        await site.score(infant(bed="ICU 1"), *vitals(0, 3))
        if checkpoint:
            await site.scoring.save_all()
        await site.score(event("case", 3, limits={"spo2_low": 80}), *vitals(3, 8, spo2_pct=70))
        assert rules(site.bed()) == ["spo2_low"]
        await site.expire("journal")

        site.shift_ms += 22 * MINUTE_MS
        site.start(90)
        await site.score(*vitals(8, 15, spo2_pct=85))
        bed = site.bed()
        assert (bed.case["bed"], bed.case["limits"]) == ("ICU 1", '{"spo2_low":80.0}')
        assert [("end" in alert) for alert in bed.alerts] == [True]  # It is latched.
        await site.score(event("ack", 15, alert=bed.alerts[0]["id"]))
        assert site.bed().alerts == []

    play(story)


@pytest.mark.parametrize("checkpoint", [True, False])
def test_an_alert_stands_through_the_expiry_of_the_journal_that_raised_it(play, checkpoint):
    async def story(site):
        site.shift_ms += 22 * MINUTE_MS
        site.start(90)
        await site.score(infant(), *vitals(0, 3))
        if checkpoint:
            await site.scoring.save_all()
        await site.score(*vitals(3, 7, spo2_pct=85))
        [alert] = site.bed().alerts
        await site.expire("journal")

        site.start(90)
        await site.score(*vitals(7, 10, spo2_pct=85))
        assert site.bed().alerts == [alert]

    play(story)


def test_a_patient_of_whom_nothing_is_left_is_said_to_have_been_released(play):
    async def story(site):
        site.start(90)
        await site.score(infant(bed="ICU 1"), *vitals(0, 3))
        await site.expire("journal", "results", "alerts")
        site.start(90)
        await site.score(*vitals(8, 10))
        events = [row for row in await site.rows("results") if row["table"] == "events"]
        assert [(row["kind"], row["what"]) for row in events] == [("monitor", "released")]

    play(story)


def test_a_clock_that_was_left_in_the_future_is_set_back(play):
    async def story(site):
        site.start(92)
        site.shift_ms += 25 * MINUTE_MS
        await site.score(infant(bed="ICU 1"), *vitals(0, 5))
        await site.journal(Entry(tick=Tick((0,), 1, wall_ms() + 30 * DAY_MS)))
        await site.score()
        await site.scoring.save_all()
        site.start(92)
        await site.score(*vitals(5, 6, spo2_pct=80))
        await site.score(*vitals(6, 10, spo2_pct=80))
        bed = site.bed()
        assert (bed.case["bed"], rules(bed)) == ("ICU 1", ["spo2_low"])

    play(story)


def test_a_month_in_which_no_worker_ran_releases_nobody_and_ends_no_alert(play):
    async def story(site):
        site.start(92)
        site.shift_ms -= 30 * DAY_MS
        await site.score(infant(bed="ICU 1"), *vitals(0, 10, spo2_pct=80))
        [before] = await site.rows("alerts")
        await site.scoring.save_all()

        site.start(92)
        await site.tick()
        await site.score()
        bed = site.bed()
        assert (bed.case["bed"], set(rules(bed))) == ("ICU 1", {"spo2_low", "feed_stale"})
        assert before["id"] in [alert["id"] for alert in bed.alerts if "end" not in alert]
        events = [row for row in await site.rows("results") if row["table"] == "events"]
        assert [row["what"] for row in events if row["kind"] == "monitor"] == ["resumed"]

    play(story)
