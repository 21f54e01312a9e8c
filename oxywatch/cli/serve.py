"""`serve`: the bedside page and API."""

import logging
import socket
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from oxywatch.api.options import configured_kit

if TYPE_CHECKING:
    from oxywatch.monitor.kit import Kit
    from oxywatch.server.access.policy import Access
    from oxywatch.streams.host import Host

DEFAULT_PORT = 8050
Port = Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")]


def serve(
    port: Port = DEFAULT_PORT,
    bind: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback it needs users and TLS.")
    ] = "127.0.0.1",
) -> None:
    """Serve the bedside page and API: over Kafka if it is configured, else from one process."""
    from oxywatch.server.access.policy import Access
    from oxywatch.server.app import listen
    from oxywatch.settings import load_settings

    access = Access(settings := load_settings())
    kit, listener = configured_kit().for_live_use(), listen(bind, port, access)
    if settings.kafka:
        from oxywatch.streams.kafka.host import KafkaHost

        note = f"Over Kafka at {settings.kafka}."
        serve_until_signal(KafkaHost(settings), kit, listener, note, access)
    else:
        from oxywatch.streams.embedded.host import EmbeddedHost

        folder = settings.data_folder
        host = EmbeddedHost(folder, kit, settings)
        serve_until_signal(host, kit, listener, f"Data is kept in {folder}.", access)


def serve_until_signal(
    host: "Host", kit: "Kit", listener: socket.socket, note: str, access: "Access | None" = None
) -> None:
    """Without `access` there is neither sign-in nor any feed, as in the demo."""
    from oxywatch.server.app import Server
    from oxywatch.server.feeds import feeds_api
    from oxywatch.streams.listeners.live_feed import LiveFeed
    from oxywatch.streams.listeners.running import connected

    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    # Uvicorn raises the signal again once it has stopped, and the host must still be closed.
    with suppress(KeyboardInterrupt), closing(host), ExitStack() as running:
        host.start()
        server = Server(host, kit, listener, access)
        if access:
            feed = LiveFeed(host, access.settings.feed_map)
            server.app.include_router(feeds_api(host, access.settings, feed))
            notes = running.enter_context(connected(host, access.settings, feed))
            note = "\n".join([*notes, note])
        typer.echo(f"The bedside page is at {server.url}\n{note} Ctrl-C stops it.")
        server.serve_page()
