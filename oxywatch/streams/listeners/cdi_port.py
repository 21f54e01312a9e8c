"""Reads a CDI on a serial port, for whoever is in its bed."""

import hashlib
import logging
import re
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import serial

from oxywatch.errors import InputError
from oxywatch.formats.devices.cdi_line import parse_line
from oxywatch.monitor.audit import RELEASED, in_force
from oxywatch.monitor.chart.cases import bed_key
from oxywatch.monitor.events import LIVE
from oxywatch.monitor.state import RELEASE_MS
from oxywatch.monitor.statements import says
from oxywatch.monitor.times import parse_ms
from oxywatch.streams.host import Host, HostUnavailableError
from oxywatch.streams.kafka.process import without_values
from oxywatch.streams.listeners.notices import Notices
from oxywatch.streams.listeners.spool import Spool
from oxywatch.streams.listeners.submission import refusal_events, submit_events
from oxywatch.streams.rows import RowStore

MAX_LINE_BYTES = 1_024
_MAX_WAITING = 16_000
"""Over a day of lines, at the CDI's fastest. Anything older would be refused for its age."""
_RETRY_S = 1.0
_POLL_S = 0.1
_SWITCHED_OFF_MS = 60_000
"""After this long without a line, none is being dropped."""
_ONLY_IN_MEMORY = "has lines that are only in memory. Mend the disk before stopping the server."

_logger = logging.getLogger(__name__)


def ports_by_bed(setting: str) -> dict[str, str]:
    """Reads `Theatre 1=/dev/ttyUSB0, Theatre 2=/dev/ttyUSB1`."""
    pairs = [entry.rpartition("=")[::2] for entry in setting.split(",")]
    ports = {bed.strip().casefold(): port.strip() for bed, port in pairs}
    if "" in (*ports, *ports.values()) or len(set(ports.values())) < len(pairs):
        raise InputError("cdi_ports takes BED=PORT,BED=PORT, with each bed and port named once")
    return ports


def occupants(rows: RowStore, bed: str, now_ms: int) -> list[str]:
    """The patients whom the ward shows in that bed."""
    found = []
    for patient in rows.patients(LIVE):
        cases = rows.read(LIVE, patient, "cases", 1)
        if cases and bed_key(cases[0].get("bed", "")) == bed_key(bed):
            events = in_force(rows.read(LIVE, patient, "events"))
            phases = [event["what"] for event in events if event["kind"] == "phase"]
            latest = [*cases, *events[-1:], *rows.read(LIVE, patient, "minutes", 1)]
            silent_ms = now_ms - max(parse_ms(row["time"]) for row in latest)
            case_ms = parse_ms(cases[0]["time"])
            released = any(says(e, RELEASED) and parse_ms(e["time"]) > case_ms for e in events)
            if phases[-1:] != ["discharged"] and silent_ms < RELEASE_MS and not released:
                found.append(patient)
    return found


class Lines:
    """Cuts a stream at CR or LF. Of a line that is too long, it keeps just enough to show that."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> Iterator[bytes]:
        *lines, rest = re.split(rb"[\r\n]", self._rest + data)
        self._rest = rest[: MAX_LINE_BYTES + 1]
        return filter(None, lines)


class CdiPort:
    """One thread stamps lines as they come, so that a slow host cannot make them look newer."""

    def __init__(self, host: Host, bed: str, port: str, baud: int, folder: Path) -> None:
        """Lines wait for the host in a file in the folder, so that they outlive this process."""
        self._host, self._bed, self._port, self._baud = host, bed, port, baud
        self._notices = Notices(_logger, f"CDI on {port}")
        name = hashlib.sha256(bed.encode()).hexdigest()[:12]
        self._waiting = Spool(folder / f"cdi-{name}.jsonl", _MAX_WAITING)
        self._heard_ms = 0
        self._closing = threading.Event()
        jobs = (self._keep_reading, self._keep_storing)
        self._threads = [threading.Thread(target=job, name="cdi", daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()
        if not self._store() and not self._waiting.is_saved:
            _logger.error("CDI on %s: %d lines were lost", self._port, len(self._waiting))

    def _keep_reading(self) -> None:
        while not self._closing.is_set():
            try:
                self._read()
            except (OSError, ValueError) as error:
                self._notices.warn(f"cannot read it, and will keep trying: {error}")
                self._show("cannot be read. Check its cable.")
            self._closing.wait(_RETRY_S)

    def _read(self) -> None:
        lines = Lines()
        with serial.Serial(self._port, self._baud, timeout=_POLL_S, exclusive=True) as port:
            self._show("")
            while not self._closing.is_set():
                if abs(self._host.now_ms() - self._heard_ms) > _SWITCHED_OFF_MS:
                    self._show("")
                for line in lines.feed(port.read(port.in_waiting or 1)):
                    try:
                        self._take(line)
                    except InputError as error:
                        self._refuse(f"a line was left out: {error}")
                    except Exception as error:
                        self._refuse(f"a line was left out: {without_values(error)}")

    def _take(self, data: bytes) -> None:
        now_ms = self._host.now_ms()
        if len(data) > MAX_LINE_BYTES:
            raise InputError(f"it is longer than {MAX_LINE_BYTES} bytes; check cdi_baud")
        if not (line := parse_line(data.decode("latin-1"))):
            return
        self._heard_ms = now_ms
        for reason in line.refusals:
            self._refuse(reason)
        if self._host.health().state == "starting":
            raise InputError("it is not yet known who is in the bed")
        # No data is safer than another child's data, and `feed_stale` shows the gap.
        if len(patients := occupants(self._host.rows, self._bed, now_ms)) != 1:
            self._show(
                f"is not being recorded, as {len(patients)} patients are in that bed. "
                "Move out whoever has left."
                if patients
                else "is not being recorded, as no patient is in that bed. Admit or move the child."
            )
            raise InputError(f"{len(patients)} patients are in its bed, where there must be one")
        self._show("")
        if line.values:
            # The device's own clock has no date, and may be many minutes out.
            moment = datetime.fromtimestamp(now_ms / 1000, UTC)
            self._waiting.add([line.event(patients[0], moment) | {"source": "cdi"}])

    def _show(self, fault: str, part: str = "") -> None:
        message = fault and f"The CDI for {self._bed} {fault}"
        self._host.troubles.report("cdi", message, self._port + part)

    def _refuse(self, reason: str) -> None:
        """Once a minute for each cause, since a wrong baud rate spoils every line."""
        if self._notices.warn(reason):
            self._waiting.add(refusal_events([reason], "CDI"))

    def _keep_storing(self) -> None:
        while not self._closing.wait(_POLL_S):
            if not self._store():
                self._closing.wait(_RETRY_S)

    def _store(self) -> bool:
        try:
            submit_events(self._host, self._waiting.take(), "cdi")
        except HostUnavailableError as error:
            self._notices.warn(f"its lines wait for storage: {error}")
            self._waiting.save()
            self._show("" if self._waiting.is_saved else _ONLY_IN_MEMORY, " spool")
            return False
        self._waiting.confirm()
        self._show("", " spool")
        return True
