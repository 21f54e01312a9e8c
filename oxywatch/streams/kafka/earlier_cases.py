"""The cases and phases that were entered in a part of the journal that has since expired."""

from contextlib import aclosing

from aiokafka import TopicPartition

from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import LIVE, Frame
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.published import Published
from oxywatch.monitor.times import parse_ms, rfc3339
from oxywatch.settings import Settings
from oxywatch.streams.kafka.connection import client_options
from oxywatch.streams.kafka.erasures import kept, read_erasures
from oxywatch.streams.kafka.handover import output_place
from oxywatch.streams.kafka.log import LogReader
from oxywatch.streams.kafka.outputs import Latest, new_rows
from oxywatch.streams.kafka.topics import Topic, open_topics
from oxywatch.streams.subject import Subject


async def earlier_cases(
    settings: Settings, journal: Topic, partition: int, subject: Subject, kit: Kit
) -> list[Frame]:
    """As workers have restated them, and dated at the start of what is left of the partition."""
    log = LogReader(client_options(settings))
    async with aclosing(log.read(TopicPartition(journal.name, partition))) as records:
        first = await anext(records, None)
    if not first or not first.offset or subject.run not in ("", LIVE):
        return []
    topics = open_topics(settings, ("results", "forgotten"))
    erased_ms = await read_erasures(log, topics)
    opening, latest = _Opening(first.timestamp), Latest()
    async for record in log.read(output_place(topics, "results", partition)):
        rows, origin = new_rows(record, latest)
        if origin and origin.partition == partition:
            for row in kept(erased_ms, rows, origin, record):
                if row["run"] == LIVE and subject.covers(LIVE, row["patient"]):
                    opening.note(row)
    return opening.frames(kit)


class _Opening:
    """What stood at one time, from rows that were published at any."""

    def __init__(self, time_ms: int) -> None:
        self._time_ms = time_ms
        self._published = Published()
        self._firsts: dict[tuple[str, str], Row] = {}
        """Each patient's first minute, case and entry of a case from that time on."""

    def note(self, row: Row) -> None:
        if parse_ms(row["time"]) < self._time_ms:
            self._published.note([row])
        elif row["table"] in ("minutes", "cases") or row.get("kind") == "case":
            self._firsts.setdefault((row["patient"], row["table"]), row)

    def frames(self, kit: Kit) -> list[Frame]:
        for (patient, table), row in self._firsts.items():
            # A case that was amended before it had been restated is known only as amended.
            amended = self._firsts.get((patient, "events"), {}).get("what") != "admitted"
            unknown = not self._published.patients[LIVE, patient].statements.case
            if table == "minutes" or (table == "cases" and amended and unknown):
                self._published.note([row | {"time": rfc3339(self._time_ms)}])
        return self._published.recovery({}, kit, self._time_ms)
