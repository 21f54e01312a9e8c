"""Gathers patients' input from the journal of whichever host the settings choose."""

from collections.abc import Callable

from oxywatch.monitor import journal
from oxywatch.replay.export import Export
from oxywatch.settings import Settings
from oxywatch.streams.embedded import old_journal
from oxywatch.streams.embedded.visit import visiting
from oxywatch.streams.kafka.earlier_cases import earlier_cases
from oxywatch.streams.kafka.history import partitions_of, read_journal, run_on_kafka
from oxywatch.streams.kafka.topics import open_topics
from oxywatch.streams.subject import Subject


def gather(
    export: Export,
    settings: Settings,
    subject: Subject,
    report: Callable[[str, float], None] = lambda step, fraction_done: None,
) -> int | None:
    """Gives the time before which input has expired, if any has."""
    if not settings.kafka:
        with visiting(settings.data_folder) as db:
            # One instant throughout, since a running host moves entries from table to table.
            db.execute("BEGIN")
            has_expired = False
            for who in old_journal.patients(db):
                for frame in old_journal.outliving(db, who) if subject.covers(*who) else ():
                    export.add_earlier(frame)
                    has_expired = True
            for entry in old_journal.entries(db):
                export.add(journal.decode(entry))
            _, written_ms = old_journal.start(db)
        export.end_partition()
        return written_ms if has_expired else None

    topic = open_topics(settings, ("journal",))["journal"]
    partitions, starts_ms = partitions_of(subject, topic), []
    for done, partition in enumerate(partitions):
        report("Reading the journal", done / len(partitions))
        earlier = earlier_cases(settings, topic, partition, subject, export.kit)
        for frame in run_on_kafka(settings, earlier):
            export.add_earlier(frame)
        starts_ms.append(read_journal(settings, topic, partition, export.add))
        export.end_partition()
    return max(filter(None, starts_ms), default=None)
