import asyncio
from contextlib import asynccontextmanager, closing

import pytest
from kafka import KafkaAdminClient

from oxywatch.errors import InputError
from oxywatch.settings import load_settings
from oxywatch.streams.kafka.log import open_log
from oxywatch.streams.kafka.outputs import Origin, output_messages
from oxywatch.streams.kafka.store import run_store, store_group
from oxywatch.streams.kafka.topics import OUTPUT_ROLES, open_topics
from tests.waiting import eventually, until


class Rig:
    def __init__(self, kafka, influx, faulty):
        environ = kafka.environ | influx.environ | {"OXYWATCH_INFLUX_URL": faulty.url}
        self.settings = load_settings(environ)
        self.topics = open_topics(self.settings, OUTPUT_ROLES)
        self.influx = influx

    def message(self, patient, revision, offset, time_ms=None):
        row = {"table": "minutes", "run": "live", "patient": patient, "revision": revision}
        origin = Origin(0, offset, time_ms or offset)
        return next(output_messages(self.topics, [row | {"time": "2027-01-04T08:00:00Z"}], origin))

    async def publish(self, *messages):
        async with open_log(self.settings) as log:
            await log.append(messages)

    @asynccontextmanager
    async def store(self):
        stopping = asyncio.Event()
        running = asyncio.create_task(run_store(self.settings, stopping))
        try:
            yield
        finally:
            stopping.set()
            await running

    async def holds(self, **revisions):
        def check():
            rows = self.influx.query("SELECT * FROM minutes")
            assert {row["patient"]: row["revision"] for row in rows} == revisions

        await asyncio.to_thread(eventually, check, 30)


@pytest.fixture
def rig(kafka, influx, faulty):
    return Rig(kafka, influx, faulty)


def test_rows_wait_out_an_outage_and_a_foreign_message_is_passed_over(rig, faulty):
    async def story():
        faulty.faults.extend([503, 429, 500])
        first = rig.message("a", 1, offset=1)
        await rig.publish(first._replace(value=b"junk"), first, rig.message("b", 1, offset=2))
        async with rig.store():
            await rig.holds(a=1, b=1)
        assert not faulty.faults

    asyncio.run(story())


def test_older_rows_from_a_cut_off_worker_are_ignored_even_after_a_restart(rig):
    async def story():
        await rig.publish(rig.message("a", 1, offset=5), rig.message("a", 2, offset=9))
        async with rig.store():
            await rig.holds(a=2)
        await rig.publish(rig.message("a", 1, offset=5), rig.message("b", 1, offset=10))
        async with rig.store():
            await rig.holds(a=2, b=1)
            # A journal that was deleted starts again at offset 0, but at a later time.
            await rig.publish(rig.message("c", 1, offset=0, time_ms=1000))
            await rig.holds(a=2, b=1, c=1)

    asyncio.run(story())


@pytest.mark.parametrize("each_influx", ["2.7", "3.10"], indirect=True)
def test_a_write_that_is_applied_after_its_timeout_is_undone(rig, each_influx, faulty, monkeypatch):
    monkeypatch.setattr("oxywatch.streams.influx.writer._TIMEOUT_S", 2)

    def checked():
        return len(rig.influx.query("SELECT done FROM oxywatch_writes"))

    async def story():
        async with rig.store():
            with faulty.holding_a_write() as held:
                await rig.publish(rig.message("a", 1, offset=1))
                assert await asyncio.to_thread(held.wait, 60)
                await rig.publish(rig.message("a", 2, offset=2))
                await rig.holds(a=2)
            await asyncio.to_thread(until, checked)
            await rig.holds(a=2)

    asyncio.run(story())


def test_without_its_offsets_the_store_writes_no_old_row_again(rig, influx):
    async def story():
        for offset, patient in enumerate("ab", 1):
            await rig.publish(rig.message(patient, 1, offset))
            async with rig.store():
                await rig.holds(**{patient: 1})
            influx.query("DROP MEASUREMENT minutes")
        with closing(KafkaAdminClient(bootstrap_servers=rig.settings.kafka)) as admin:
            admin.delete_groups([store_group(rig.settings)])
        await rig.publish(rig.message("c", 1, offset=3))
        async with rig.store():
            await rig.holds(b=1, c=1)

    asyncio.run(story())


def test_rows_from_a_newer_release_stop_the_store(rig):
    async def story():
        await rig.publish(rig.message("a", 1, 1)._replace(headers=[("oxywatch-version", b"2")]))
        await run_store(rig.settings, asyncio.Event())

    with pytest.raises(InputError, match="newer oxywatch"):
        asyncio.run(story())
