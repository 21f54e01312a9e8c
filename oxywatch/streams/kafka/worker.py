"""`oxywatch worker`: the Faust app, with one agent that journals and one that scores."""

import asyncio
import logging
import tempfile
from functools import partial
from typing import Any

from aiokafka.errors import InconsistentGroupProtocolError

from oxywatch.errors import InputError
from oxywatch.monitor.kit import Kit
from oxywatch.settings import Settings
from oxywatch.streams.kafka.checkpoints import Checkpoints
from oxywatch.streams.kafka.connection import group_options
from oxywatch.streams.kafka.erasures import open_erasures
from oxywatch.streams.kafka.fetches import FetchApp
from oxywatch.streams.kafka.ingest import Ingest
from oxywatch.streams.kafka.log import open_log
from oxywatch.streams.kafka.membership import REFUSAL, protocol_of, wait_for_turn
from oxywatch.streams.kafka.scoring import Scoring
from oxywatch.streams.kafka.topics import DEVICE_ROLES, open_topics
from oxywatch.streams.kafka.unpacking import limit_unpacking
from oxywatch.streams.kafka.watching import watched
from oxywatch.streams.metrics import Stage, monitored

_logger = logging.getLogger(__name__)


async def run_worker(settings: Settings, kit: Kit, stopping: asyncio.Event) -> None:
    """Raises on any failure, for a supervisor to start it again from what was committed."""
    limit_unpacking()
    topics = await asyncio.to_thread(open_topics, settings)
    edition = kit.edition()
    protocol = protocol_of(edition)
    async with open_log(settings) as log, open_erasures(settings, topics) as erasures:
        ingesting, scored = Stage("ingest", log.clock.now_ms), Stage("scoring", log.clock.now_ms)
        # Faust insists on a folder, though nothing is kept in it.
        with (
            tempfile.TemporaryDirectory(prefix="oxywatch-worker-") as datadir,
            monitored(settings.metrics_port, ingesting, scored),
        ):
            await wait_for_turn(settings, log, topics, protocol, stopping)
            ingest = Ingest(log, topics, log.clock, edition, settings.clock_offsets_ms, erasures)
            scoring = Scoring(log, topics, kit, settings.checkpoint_s)
            app = FetchApp(
                settings.group,
                group_options(settings),
                datadir,
                stopping,
                protocol=protocol,
                now_ms=log.clock.now_ms,
                topics=topics,
                recall=partial(Checkpoints(log, topics).places, topics),
            )
            journal = topics["journal"].name
            inputs = [topics[role].name for role in (*DEVICE_ROLES, "replay")]
            app.fetch_agent("ingest", inputs, watched(ingesting, ingest.handle))
            app.fetch_agent("scoring", [journal], watched(scored, scoring.handle))

            async def on_assigned(*arguments: Any, **_: Any) -> None:
                _app, assigned = arguments
                ingesting.spare = not any(topic in inputs for topic, _ in assigned)
                scored.spare = all(topic in inputs for topic, _ in assigned)
                numbers = {number for topic, number in assigned if topic == journal}
                # A deleted journal has no next owner, so its state is kept, to be saved.
                if numbers or app.knows_of(journal):
                    scoring.keep(numbers)

            app.on_partitions_assigned.connect(on_assigned)
            try:
                if not stopping.is_set():
                    await app.run_until_stopping()
            except InconsistentGroupProtocolError:
                raise InputError(f"{REFUSAL}. Start this one again, and it will wait") from None
            await scoring.save_all()
            await ingest.finish()
    _logger.info("Stopped cleanly")
