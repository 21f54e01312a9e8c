"""The web application, and the server that runs it beside a host."""

import ipaddress
import socket
import threading
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from oxywatch.dashboards import bedside
from oxywatch.errors import InputError
from oxywatch.monitor.kit import Kit
from oxywatch.server.access.gate import Gate
from oxywatch.server.access.policy import Access
from oxywatch.server.access.sign_in import sign_in_api
from oxywatch.server.api import page_api
from oxywatch.server.guard import LOOPBACK_NAMES, Guard
from oxywatch.server.probes import probes_api
from oxywatch.streams.host import Host, HostUnavailableError

_STATIC = Path(bedside.__file__).parent / "static"


def create_app(
    host: Host,
    kit: Kit,
    stopping: threading.Event,
    names: Collection[str] = LOOPBACK_NAMES,
    access: Access | None = None,
) -> FastAPI:
    """Setting `stopping` ends the streams of updates, which would otherwise never finish."""
    app = FastAPI(
        title="oxywatch",
        version=version("oxywatch"),
        # FastAPI's own documentation pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        # Its traces would carry addresses, which name patients, to any exporter on the machine.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    access = access or Access(None)
    app.add_middleware(Gate, access=access)
    app.add_middleware(Guard, names=(*names, *access.hosts))
    app.include_router(sign_in_api(access))
    app.include_router(probes_api(host))
    app.include_router(page_api(host, kit, stopping))
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.exception_handler(InputError)
    def unfit(_: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{fault['loc'][-1]!a:.60}: {fault['msg']}" for fault in error.errors()[:5])
        return JSONResponse({"detail": "; ".join(faults)}, 422)

    @app.exception_handler(HostUnavailableError)
    def unavailable(_: Request, error: HostUnavailableError) -> JSONResponse:
        return JSONResponse({"detail": f"not saved: {error}"}, 503)

    return app


def listen(address: str, port: int, access: Access | None = None) -> socket.socket:
    """Takes the port before anything slow starts, so that a clash is reported at once."""
    try:
        ip = ipaddress.ip_address("127.0.0.1" if address == "localhost" else address)
    except ValueError:
        raise InputError(f"--bind takes an IP address, not {address!r}") from None
    (access or Access(None)).check_bind(ip)
    family = socket.AF_INET6 if ip.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server((str(ip), port), family=family)
    except OSError as error:
        reason = error.strerror.partition(" (")[0] if error.strerror else error
        raise InputError(f"cannot listen on port {port}: {reason}. Try another --port") from None
    # Connections inherit it. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Server(uvicorn.Server):
    """`serve_page` runs until SIGINT or SIGTERM, or until `should_exit` is set."""

    def __init__(
        self, host: Host, kit: Kit, listener: socket.socket, access: Access | None = None
    ) -> None:
        access = access or Access(None)
        self._listener, self._stopping = listener, threading.Event()
        address, port = listener.getsockname()[:2]
        scheme = "https" if access.tls else "http"
        self.url = f"{scheme}://{f'[{address}]' if ':' in address else address}:{port}/"
        self.app = create_app(host, kit, self._stopping, (*LOOPBACK_NAMES, address), access)
        super().__init__(
            uvicorn.Config(
                self.app,
                # Addresses name patients, so no request is logged.
                access_log=False,
                log_level="warning",
                proxy_headers=False,
                server_header=False,
                ws="none",
                ssl_certfile=access.settings.web_certificate,
                ssl_keyfile=access.settings.web_key,
                timeout_graceful_shutdown=5,
            )
        )

    def serve_page(self) -> None:
        self.run([self._listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()
        await super().shutdown(sockets)
