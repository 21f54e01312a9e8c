"""Notices that a topic has been deleted, since clients would wait on it for minutes in silence."""

import asyncio
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from oxywatch.errors import InputError
from oxywatch.settings import Settings
from oxywatch.streams.kafka.connection import client_options
from oxywatch.streams.kafka.topics import Topics, described, open_topics

_LOOK_EVERY_S = 1.0
_GRACE_S = 3.0
"""To save checkpoints. A send to a topic that is gone may never end."""

_logger = logging.getLogger(__name__)


@contextmanager
def watching(
    settings: Settings, topics: Topics, on_deleted: Callable[[], object]
) -> Iterator[None]:
    """Calls back once, from a thread of its own, whether or not the topic has been made again."""
    ids = {topic.name: topic.id for topic in topics.values()}
    done = threading.Event()

    def first_deleted() -> str | None:
        with closing(KafkaAdminClient(**client_options(settings))) as admin:
            while not done.wait(_LOOK_EVERY_S):
                found = described(admin, ids)
                for name, topic_id in ids.items():
                    if name not in found or found[name].id != topic_id:
                        return name
        return None

    def watch() -> None:
        while not done.is_set():
            # The clients that do the work report a broker that is away, or a right that is lost.
            with suppress(KafkaError, InputError, OSError):
                if (name := first_deleted()) and not done.is_set():
                    _logger.error("The topic %s has been deleted", name)
                    on_deleted()
                    return
            done.wait(_LOOK_EVERY_S)

    threading.Thread(target=watch, name="topics", daemon=True).start()
    try:
        yield
    finally:
        done.set()


async def run_while_topics_last(
    settings: Settings,
    roles: tuple[str, ...],
    service: Callable[[asyncio.Event], Awaitable[None]],
    stopping: asyncio.Event,
) -> None:
    """Ends the process with status 1 once one is deleted, for its supervisor to start it afresh."""
    topics = await asyncio.to_thread(open_topics, settings, roles)
    loop, deleted = asyncio.get_running_loop(), threading.Event()

    def stop() -> None:
        deleted.set()
        timer = threading.Timer(_GRACE_S, os._exit, [1])
        timer.daemon = True
        timer.start()
        loop.call_soon_threadsafe(stopping.set)

    with watching(settings, topics, stop):
        await service(stopping)
    if deleted.is_set():
        raise SystemExit(1)
