"""What release 0.1.0 (b3e0e47) stored must open in every later one. Never write the files again.

Each holds the story up to `STORED_UNTIL`, with a checkpoint from `CHECKPOINT_AT`. One is the
embedded store. The other has the value and headers of each message on a worker's topics.
"""

import asyncio
import json
import lzma
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from aiokafka import TopicPartition

from oxywatch.monitor import journal
from oxywatch.monitor.clock import Tick
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.intake import Intake
from oxywatch.monitor.tables import TABLES
from oxywatch.monitor.times import parse_ms
from oxywatch.replay.export import Export
from oxywatch.replay.journals import gather
from oxywatch.settings import Settings, load_settings
from oxywatch.streams.embedded import old_journal
from oxywatch.streams.embedded.database import FILE_NAME, Database
from oxywatch.streams.embedded.past import EmbeddedPast
from oxywatch.streams.kafka.entries import packed_entries
from oxywatch.streams.kafka.fetches import Fetch
from oxywatch.streams.kafka.log import Message, open_log
from oxywatch.streams.kafka.outputs import read_output
from oxywatch.streams.kafka.scoring import Scoring
from oxywatch.streams.kafka.topics import open_topics
from oxywatch.streams.subject import Subject
from tests.stored.carrying_on import assert_carried_on, play
from tests.stored.story import CHECKPOINT_AT, END, STORED_UNTIL, arrivals
from tests.stories import at, kit


def stored(name):
    return lzma.decompress(Path(__file__).with_name(name).read_bytes())


@pytest.fixture
def folder(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(stored("format_1.sqlite.xz"))
    return tmp_path


def test_a_bypass_carries_on_from_the_embedded_store(folder):
    assert_carried_on(play(folder, STORED_UNTIL, END + 1))


def test_its_stays_are_listed_with_no_change_to_it_and_alike_once_it_is_upgraded(folder):
    stays = EmbeddedPast(folder).stays()
    assert (folder / FILE_NAME).read_bytes() == stored("format_1.sqlite.xz")
    assert [(stay.patient, stay.first_ms) for stay in stays] == [
        (patient, parse_ms(at(0))) for patient in ("p1", "p2")
    ]

    Database(folder).close()
    assert EmbeddedPast(folder).stays() == stays


def test_an_upgrade_that_is_killed_half_way_is_done_again(folder):
    stays = EmbeddedPast(folder).stays()
    script = (
        "import os, pathlib, sys\n"
        "from oxywatch.streams import stay_index\n"
        "from oxywatch.streams.embedded.database import Database\n"
        "stay_index.name_beds = lambda *_: os.kill(os.getpid(), 9)\n"
        "Database(pathlib.Path(sys.argv[1]))"
    )
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == -9

    Database(folder).close()
    assert EmbeddedPast(folder).stays() == stays
    assert_carried_on(play(folder, STORED_UNTIL, END + 1))


def test_an_old_checkpoint_is_not_left_unpacked(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as db:
        pieces = [piece for (piece,) in db.execute("SELECT piece FROM checkpoint")]

    # Its 9,000 values would take 200 kB as plain columns.
    assert sum(map(len, Engine.restore(kit(), pieces).snapshot())) < 60_000


@pytest.mark.parametrize("packed", [False, True])
def test_the_whole_journal_exports_as_it_was_sent(folder, packed):
    if packed:
        with closing(Database(folder)) as database:
            assert database.write(old_journal.pack_oldest, 0)

    def plain(events):
        return sorted(
            (parse_ms(e["time"]), e["patient"], e["type"], name, str(value).removesuffix(".0"))
            for e in events
            for name, value in e.items()
            if name not in ("time", "received", "patient", "type", "limits")
        )

    with closing(Export(kit(), Subject("live"), pending=True)) as export:
        gather(export, Settings(data_dir=folder), Subject("live"))
        exported = list(map(json.loads, export.lines()))
    sent = [each for _, events in arrivals(0, STORED_UNTIL) for each in events]

    assert plain(exported) == plain(sent)


@pytest.mark.parametrize("start", ["checkpoint", "journal"])
def test_a_bypass_carries_on_from_kafka(kafka, start):
    settings = load_settings(kafka.environ | {"OXYWATCH_PARTITIONS": "1"})
    messages = msgspec.msgpack.decode(stored("format_1.topics.xz"))
    topics = open_topics(settings, (*messages, "rejected"))
    places = {role: TopicPartition(topic.name, 0) for role, topic in topics.items()}
    if start == "journal":
        del messages["checkpoints"]
    committed = len(messages["journal"])
    for minute, events in arrivals(STORED_UNTIL, END + 1):
        intake, now_ms = Intake(), parse_ms(at(minute))
        intake.add_message(json.dumps(events).encode(), "test", None, now_ms)
        entries = packed_entries(intake.frames(), 1, Tick((0,), 1, now_ms + 1))
        messages["journal"] += [(value, []) for _, value in entries]

    async def upgrade():
        async with open_log(settings) as log:
            for role, held in messages.items():
                await log.append(Message(*places[role], v, list(map(tuple, h))) for v, h in held)
            if start == "checkpoint":
                await log.trim(places["journal"], before=60 * CHECKPOINT_AT)
            unread = [record async for record in log.read(places["journal"], committed)]
            await Scoring(log, topics, kit(), 999).handle(Fetch({places["journal"]: unread}, {}, 0))
            outputs = [places[role] for role in ("results", "alerts", "rejected")]
            return [record for place in outputs async for record in log.read(place)]

    last = {}
    for record in asyncio.run(upgrade()):
        for row in read_output(record)[0]:
            table = TABLES[row["table"]]
            last[table.name, *map(row.get, (*table.tags, table.time))] = row
    assert_carried_on(list(last.values()))


def test_a_request_is_written_as_the_first_release_wrote_it():
    """So that `doctor` or `forget`, run before a restart, stops no older host."""
    assert journal.encode_request(Subject("live", "p1")) == b"\x00oxw\x01\x92\xa4live\xa2p1"
    assert journal.encode_request(journal.Entry()).startswith(b"\x00oxw\x01")
