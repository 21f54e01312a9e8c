"""Listens for HL7 v2 messages in MLLP frames, and decides who may send them."""

import ipaddress
import logging
import re
import selectors
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from oxywatch.errors import InputError
from oxywatch.monitor.intake import MAX_MESSAGE_BYTES
from oxywatch.settings import Settings
from oxywatch.streams.host import HostUnavailableError
from oxywatch.streams.kafka.process import without_values
from oxywatch.streams.listeners.notices import Notices

START, END = b"\x0b", b"\x1c"
MESSAGE_S = 30.0
"""How long a handshake, a message once begun, or the taking of its answer may last."""

_BETWEEN_FRAMES = b"\r\n\t \x00"
_MARKS = re.compile(b"([%b%b])" % (START, END))

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_logger = logging.getLogger(__name__)


class Frames:
    """Cuts a stream into messages. Of one that is too long, it keeps just enough to show that."""

    def __init__(self) -> None:
        self._message: bytearray | None = None

    @property
    def unfinished(self) -> bool:
        return self._message is not None

    def feed(self, data: bytes) -> Iterator[bytes]:
        for piece in _MARKS.split(data):
            if piece == START:
                self._message = bytearray()
            elif self._message is None:
                # Skipping it would let a web page post a message here, after its HTTP headers.
                if piece.strip(_BETWEEN_FRAMES):
                    raise InputError("it sent something outside an MLLP frame")
            elif piece == END:
                message, self._message = bytes(self._message), None
                yield message
            else:
                self._message += piece[: MAX_MESSAGE_BYTES + 1 - len(self._message)]


class MllpListener:
    """Each connection has a thread, so its messages are stored and answered in order."""

    def __init__(self, settings: Settings, receive: Callable[[bytes], bytes | None]) -> None:
        self._receive, self._max_connections = receive, settings.mllp_connections
        self._allowed, self._tls = _allowed(settings), _tls(settings)
        self._socket = _bound(settings, guarded=bool(self._allowed or self._tls))
        self.port: int = self._socket.getsockname()[1]
        self._notices = Notices(_logger, "MLLP")
        self._lock = threading.Lock()
        self._connections: dict[socket.socket, threading.Thread] = {}
        self._closing = threading.Event()
        self._acceptor = threading.Thread(target=self._keep_accepting, name="mllp", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._closing.set()
        self._acceptor.join()
        self._socket.close()
        with self._lock:
            threads = list(self._connections.values())
            for connection in self._connections:
                # Beneath TLS, whose own shutdown would leave the thread to answer in clear.
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)
        for thread in threads:
            thread.join()

    def _keep_accepting(self) -> None:
        self._socket.setblocking(False)
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            while not self._closing.is_set():
                try:
                    if selector.select(0.1):
                        connection, (peer, *_) = self._socket.accept()
                        self._admit(connection, peer)
                except OSError as error:
                    self._notices.warn(f"could not accept a connection: {error}")
                    self._closing.wait(0.1)

    def _admit(self, connection: socket.socket, peer: str) -> None:
        address = ipaddress.ip_address(peer)
        if self._allowed and not any(address in network for network in self._allowed):
            self._notices.warn(f"refused {peer}, which is not in mllp_allow")
        elif len(self._connections) >= self._max_connections:
            self._notices.warn(f"refused {peer}: all of mllp_connections are in use")
        else:
            # A feed may be quiet for hours, so only a dead peer loses its place.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            # Or the second of two acknowledgements in a row would wait 40 ms.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(
                    connection, server_side=True, do_handshake_on_connect=False
                )
            thread = threading.Thread(target=self._serve, args=(connection, peer), daemon=True)
            with self._lock:
                self._connections[connection] = thread
            thread.start()
            return
        connection.close()

    def _serve(self, connection: socket.socket, peer: str) -> None:
        try:
            self._converse(connection)
        except HostUnavailableError as error:
            # Every sender sends again after silence. Many drop a message after a refusal.
            self._notices.warn(f"hung up on {peer} with no acknowledgement: {error}")
        except (InputError, OSError) as error:
            if not self._closing.is_set():
                self._notices.warn(f"hung up on {peer}: {error}")
        except Exception as error:
            self._notices.warn(f"hung up on {peer} after {without_values(error)}")
        finally:
            with self._lock:
                del self._connections[connection]
            connection.close()

    def _converse(self, connection: socket.socket) -> None:
        connection.settimeout(MESSAGE_S)
        if isinstance(connection, ssl.SSLSocket):
            connection.do_handshake()
        frames, begun = Frames(), 0.0
        while not self._closing.is_set():
            waiting = frames.unfinished
            if waiting and (left_s := begun + MESSAGE_S - time.monotonic()) <= 0:
                raise TimeoutError("timed out")
            connection.settimeout(left_s if waiting else None)
            if not (data := connection.recv(1 << 16)):
                return
            for message in frames.feed(data):
                if answer := self._receive(message):
                    connection.settimeout(MESSAGE_S)
                    connection.sendall(START + answer + END + b"\r")
                waiting = False
            if not waiting:
                begun = time.monotonic()


def _allowed(settings: Settings) -> list[Network]:
    entries = (settings.mllp_allow or "").replace(",", " ").split()
    try:
        networks = [ipaddress.ip_network(entry) for entry in entries]
    except ValueError as error:
        raise InputError(f"mllp_allow takes IP addresses and networks: {error}") from None
    if any(network.prefixlen == 0 for network in networks):
        raise InputError("mllp_allow cannot allow every address")
    return networks


def _tls(settings: Settings) -> ssl.SSLContext | None:
    if not settings.mllp_certificate:
        if settings.mllp_key or settings.mllp_ca:
            raise InputError("mllp_key and mllp_ca need mllp_certificate")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # Without a password, OpenSSL would wait for one at the terminal.
        context.load_cert_chain(settings.mllp_certificate, settings.mllp_key, password="")
        if settings.mllp_ca:
            context.load_verify_locations(settings.mllp_ca)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        raise InputError(f"cannot load mllp_certificate, mllp_key or mllp_ca: {error}") from None
    return context


def _bound(settings: Settings, guarded: bool) -> socket.socket:
    try:
        address = ipaddress.ip_address(settings.mllp_bind)
    except ValueError:
        raise InputError(f"mllp_bind takes an IP address, not {settings.mllp_bind!r}") from None
    if not (address.is_loopback or guarded):
        raise InputError("MLLP beyond loopback needs TLS (mllp_certificate) or mllp_allow")
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        return socket.create_server((str(address), settings.mllp_port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on mllp_port {settings.mllp_port}: {error}") from None
