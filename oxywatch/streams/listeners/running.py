"""Runs the listeners that the settings ask for."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from oxywatch.errors import InputError
from oxywatch.formats.pseudonyms import load_pseudonyms
from oxywatch.settings import Settings
from oxywatch.streams.host import Host
from oxywatch.streams.listeners.cdi_port import CdiPort, ports_by_bed
from oxywatch.streams.listeners.hl7_receiver import Hl7Receiver
from oxywatch.streams.listeners.live_feed import LiveFeed
from oxywatch.streams.listeners.mllp import MllpListener
from oxywatch.streams.webhooks import delivering


@contextmanager
def connected(host: Host, settings: Settings, feed: LiveFeed | None = None) -> Iterator[list[str]]:
    """Connects a started host to its listeners and webhooks, and gives a line about each."""
    notes = []
    with ExitStack() as running:
        if receivers := running.enter_context(delivering(host, settings)):
            notes.append(f"Webhooks that receive live alerts: {receivers}.")
        if settings.mllp_port is not None:
            feed = feed or LiveFeed(host, settings.feed_map)
            receiver = Hl7Receiver(host, load_pseudonyms(settings), _zone(settings), feed)
            listener = running.enter_context(closing(MllpListener(settings, receiver.receive)))
            notes.append(f"HL7 is taken over MLLP at {settings.mllp_bind}, port {listener.port}.")
        for bed, port in ports_by_bed(settings.cdi_ports).items() if settings.cdi_ports else ():
            cdi = CdiPort(host, bed, port, settings.cdi_baud, settings.data_folder)
            running.enter_context(closing(cdi))
            notes.append(f"A CDI is read on {port}.")
        yield notes


def _zone(settings: Settings) -> ZoneInfo | None:
    try:
        return ZoneInfo(settings.timezone) if settings.timezone else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError("timezone takes a name such as Europe/London") from None
