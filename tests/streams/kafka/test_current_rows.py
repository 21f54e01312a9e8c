"""What a server that has just started holds of the output topics, on a real broker."""

import asyncio
from contextlib import closing
from queue import Queue

from aiokafka import TopicPartition

from oxywatch.monitor.audit import CLOCK_SET_BACK, RELEASED, monitor_row
from oxywatch.monitor.times import DAY_MS, HOUR_MS, MINUTE_MS, rfc3339
from oxywatch.streams.host import wall_ms
from oxywatch.streams.kafka.current_rows import CurrentRows
from oxywatch.streams.kafka.erasures import announce, open_erasures
from oxywatch.streams.kafka.host import KafkaHost
from oxywatch.streams.kafka.log import open_log
from oxywatch.streams.kafka.outputs import Origin, output_messages
from oxywatch.streams.kafka.topics import open_topics
from oxywatch.streams.rows import RowStore
from oxywatch.streams.subject import Subject

NOW_MS = wall_ms() // MINUTE_MS * MINUTE_MS


def minute(patient, ago_min, run="live", revision=1):
    time = rfc3339(NOW_MS - ago_min * MINUTE_MS)
    return {"table": "minutes", "run": run, "patient": patient, "time": time, "revision": revision}


def notice(what, patient, ago_min):
    return monitor_row(what, NOW_MS - ago_min * MINUTE_MS, "").as_row(("live", patient))


class Server:
    def __init__(self, log, topics, erasures, rows):
        self.log, self.topics, self.erasures, self.rows = log, topics, erasures, rows
        self.current, self.offset = CurrentRows(rows, retention_days=14), 0

    async def hear(self, *messages):
        start, tp = self.offset, TopicPartition(self.topics["results"].name, 0)
        self.offset += len(messages)
        await self.log.append(
            message
            for n, rows in enumerate(messages, start)
            for message in output_messages(self.topics, rows, Origin(0, n, NOW_MS))
        )
        self.current.take(tp, [r async for r in self.log.read(tp, start)], self.erasures)

    async def fill_in(self):
        await self.current.fill_in(self.log, self.erasures)

    def minutes(self, patient, run="live", last=-1):
        return self.rows.read(run, patient, "minutes", last)


def play(kafka, story):
    topics = open_topics(kafka.settings, ("results", "forgotten"))

    async def with_server():
        async with open_log(kafka.settings) as log, open_erasures(kafka.settings, topics) as erased:
            with closing(RowStore("")) as rows:
                await story(Server(log, topics, erased, rows))

    asyncio.run(with_server())


def test_the_last_hours_come_first_and_earlier_ones_replace_no_later_revision(kafka):
    async def story(server):
        await server.hear(
            [minute("a", ago) for ago in range(3_000, 700, -1)],
            *([minute("a", ago), minute("a", ago, "r")] for ago in range(700, 0, -1)),
            [minute("a", 2_900, revision=2)],
            [minute("a", 650, revision=2)],
        )
        server.current.caught_up(server.erasures)
        assert server.minutes("a", last=60) == [minute("a", ago) for ago in range(60, 0, -1)]
        assert len(server.minutes("a")) == 120

        await server.hear([minute("a", 600, revision=2)])
        await server.fill_in()
        await server.current.compress(NOW_MS)
        assert len(server.rows.after(0, 9_999)) < 700 + 1_440 + 360, "old minutes are not packed"
        revisions = {ago: 1 + (ago in (600, 650, 2_900)) for ago in range(3_000, 0, -1)}
        assert server.minutes("a") == [minute("a", n, revision=r) for n, r in revisions.items()]
        assert server.minutes("a", "r") == [minute("a", ago, "r") for ago in range(700, 0, -1)]

    play(kafka, story)


def test_a_minute_that_a_clock_dated_ahead_never_passes_for_the_newest(kafka):
    async def story(server):
        await server.hear(
            *([minute("a", ago)] for ago in range(-100, -300, -1)),
            [notice(CLOCK_SET_BACK, "a", 3), minute("a", 2)],
        )
        server.current.caught_up(server.erasures)
        await server.fill_in()
        assert server.minutes("a", last=5) == [minute("a", 2)]

    play(kafka, story)


def test_a_day_on_only_those_whom_the_monitor_holds_are_left(kafka):
    async def story(server):
        await server.hear(
            [minute(patient, 90) for patient in ("silent", "released", "back")],
            [notice(RELEASED, "released", 60), notice(RELEASED, "back", 60), minute("a", 9, "r")],
            [minute("back", 30)],
        )
        server.current.caught_up(server.erasures)
        await server.fill_in()
        assert not server.current.let_go(NOW_MS + 23 * HOUR_MS)
        server.current.let_go(NOW_MS + 2 * DAY_MS)
        assert server.rows.patients("live").keys() == {"silent", "back"}
        assert (server.minutes("released"), server.rows.runs()) == ([], ["live"])

    play(kafka, story)


def test_a_released_stay_is_still_known_by_its_trail_to_a_readmission(kafka):
    async def story(server):
        await server.hear([minute("a", 90), notice(RELEASED, "a", 60)])
        server.current.caught_up(server.erasures)
        server.current.let_go(NOW_MS + 13 * DAY_MS)
        assert server.rows.named("live", "a") == ["a"]
        assert server.rows.read("live", "a", "events") == [notice(RELEASED, "a", 60)]
        server.current.let_go(NOW_MS + 15 * DAY_MS)
        assert not server.rows.everyone()

    play(kafka, story)


def test_no_connection_fills_in_history_before_it_knows_who_is_forgotten(kafka, monkeypatch):
    known = Queue()

    async def fill_in(_current, _log, erasures):
        known.put(erasures.since(0))

    monkeypatch.setattr(CurrentRows, "fill_in", fill_in)
    gone = Subject("live", "gone")
    asyncio.run(announce(kafka.settings, open_topics(kafka.settings), gone, set()))
    with closing(KafkaHost(kafka.settings)) as host:
        host.start()
        assert known.get(timeout=60) == {gone}
