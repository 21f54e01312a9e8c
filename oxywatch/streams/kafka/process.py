"""The life of a worker or store process: its log, its signals and its exit."""

import asyncio
import gc
import logging
import signal
import traceback
from collections.abc import Awaitable, Callable

from aiokafka.errors import KafkaError

from oxywatch.errors import InputError

_REPEAT_AFTER_S = 30

_logger = logging.getLogger(__name__)


class _Repeats(logging.Filter):
    """While a broker is away, its clients would log each retry: a hundred lines a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.name, record.lineno
        recent = record.created < self._said_at.get(place, 0) + _REPEAT_AFTER_S
        if recent and not record.name.startswith("oxywatch"):
            return False
        self._said_at[place] = record.created
        return True


def run_until_signal(service: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    """Gives `service` an event that the first SIGINT or SIGTERM sets. A second ends the process."""
    handler = logging.StreamHandler()
    handler.addFilter(_Repeats())
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(name)s: %(message)s", handlers=[handler]
    )
    logging.getLogger("oxywatch").setLevel(logging.INFO)

    # A fetch makes thousands of short-lived objects, and every full collection stops all beds.
    gc.freeze()
    gc.set_threshold(50_000)

    async def main() -> None:
        stopping = asyncio.Event()
        loop = asyncio.get_running_loop()

        def stop() -> None:
            stopping.set()
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)

        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop)
        await service(stopping)

    try:
        asyncio.run(main())
    except InputError:
        raise
    except Exception as error:
        _logger.critical("Stopped, with nothing lost, by %s", without_values(error))
        raise SystemExit(1) from None


def without_values(error: BaseException) -> str:
    """Its type and place. The text of an error may quote a patient's data, unless it is Kafka's."""
    if isinstance(error, KafkaError):
        return repr(error)
    return f"{type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__))}"
