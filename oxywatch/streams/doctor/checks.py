"""What a check finds, and the checks of a connection that Kafka and InfluxDB share."""

import socket
import ssl
from dataclasses import dataclass
from typing import Literal

PATIENCE_S = 5

Kind = Literal[
    "settings", "models", "profiles", "data", "disk",
    "network", "certificate", "login", "permission", "topic", "bucket", "clock",
    "scoring", "workers", "webhook", "cdi", "map", "skipped",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Check:
    status: Literal["ok", "note", "FAULT"]
    kind: Kind
    message: str

    def __str__(self) -> str:
        return f"{self.status:5}  {self.kind:11}  {self.message}"


def unreachable(what: str, host: str, port: int, tls: ssl.SSLContext | None) -> Check | None:
    """Goes step by step, since client libraries report every one of these as a lost connection."""
    try:
        connection = socket.create_connection((host, port), PATIENCE_S)
    except (OSError, OverflowError, UnicodeError) as error:
        return Check("FAULT", "network", f"{what} cannot be reached: {error}")
    with connection:
        try:
            if tls:
                tls.wrap_socket(connection, server_hostname=host).close()
        except ssl.SSLCertVerificationError as error:
            message = f"{what} has a certificate that is not trusted: {error.verify_message}"
            return Check("FAULT", "certificate", message)
        except OSError as error:
            if "CERTIFICATE" in str(error) or "UNKNOWN_CA" in str(error):
                return Check("FAULT", "certificate", f"{what} refused our certificate: {error}")
            return Check("FAULT", "settings", f"{what} does not answer in TLS: {error}")
    return None
