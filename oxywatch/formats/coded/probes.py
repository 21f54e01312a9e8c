"""Chooses one source of each bedside signal for each patient, since the monitor averages a minute.

A better source always takes over, as a line does from a cuff. Any other waits until the one in
use has fallen silent. A probe that may be lying anywhere, such as on a toe, never takes over from
one that it has been seen beside. From another sender, it waits until the child has left the first
monitor, and is set aside if it is colder than the core can have become.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from oxywatch.formats.coded.labels import Label
from oxywatch.formats.files.sources import FILL_EACH_OTHERS_GAPS
from oxywatch.formats.vocabulary.codes import Meaning
from oxywatch.monitor.signals import FRESH_MIN
from oxywatch.monitor.times import MINUTE_MS

_GAP_MS = 90_000
"""A feed that sends once a minute has missed a value."""
_SILENT_MS = FRESH_MIN * MINUTE_MS
_COLDER_C, _COLDER_WITHIN_MS = 3, 30 * MINUTE_MS
"""Off bypass, the core does not cool so fast."""
_SHOW_A_MONITOR = ("hr_bpm", "spo2_pct", "map_mmhg")
_MAX_REMEMBERED, _MAX_SET_ASIDE = 100_000, 32


class Probe(NamedTuple):
    signal: str
    sender: str
    place: str
    channel: str
    device: str = ""

    @property
    def is_named(self) -> bool:
        return bool(self.channel or self.device)


class Offer(NamedTuple):
    probe: Probe
    rank: tuple[int, bool]
    anywhere: bool
    time_ms: int
    value: float | None
    """None unless it is possible. A probe that has failed still shows that it is there."""

    @classmethod
    def of(
        cls, meaning: Meaning, label: Label, sender: str, time_ms: int, value: float | None
    ) -> "Offer":
        probe = Probe(meaning.signal, sender, meaning.place, label.channel, label.device)
        preferred = bool(meaning.prefer) and _is_preferred(meaning.prefer, label)
        return cls(probe, (meaning.rank, not preferred), meaning.anywhere, time_ms, value)

    @property
    def sound(self) -> bool:
        return self.value is not None

    @property
    def precedence(self) -> tuple[object, ...]:
        """The order in which to make the offers of one report."""
        return self.rank, _natural(self.probe.channel), self.time_ms


@dataclass(slots=True)
class _InUse:
    last: Offer | None = None
    sound_ms: int | None = None
    sound_value: float | None = None
    shared_minute: int | None = None
    """It holds a value of the source before."""
    set_aside: dict[Probe, int] = field(default_factory=dict)
    """When each was last heard."""


class Probes:
    def __init__(self) -> None:
        self._in_use: dict[tuple[str, str], _InUse] = {}
        self.newly_set_aside: list[tuple[str, Probe, int]] = []
        """Patient, probe and time, for a live feed to record and then clear."""

    def take(self, patient: str, offer: Offer) -> int | None:
        """The time at which its value is kept, or None if it is not."""
        use = self._of(patient, offer.probe.signal)
        if use.set_aside and self._is_set_aside(use, offer):
            return None
        if use.last and use.last.probe != offer.probe:
            if not self._takes_over(patient, use, use.last, offer):
                return None
            use.shared_minute = None if use.sound_ms is None else use.sound_ms // MINUTE_MS
        use.last = offer
        if not offer.sound:
            return None
        use.sound_value = offer.value
        shared = offer.time_ms // MINUTE_MS == use.shared_minute
        use.sound_ms = (offer.time_ms // MINUTE_MS + 1) * MINUTE_MS if shared else offer.time_ms
        return use.sound_ms

    def set_aside(self, patient: str, probe: Probe, time_ms: int) -> bool:
        """Whether that is news."""
        aside = self._of(patient, probe.signal).set_aside
        if news := probe not in aside and len(aside) < _MAX_SET_ASIDE:
            aside[probe] = time_ms
        return news

    def _of(self, patient: str, signal: str) -> _InUse:
        use = self._in_use.pop((patient, signal), None) or _InUse()
        self._in_use[patient, signal] = use
        if len(self._in_use) > _MAX_REMEMBERED:
            del self._in_use[next(iter(self._in_use))]
        return use

    def _is_set_aside(self, use: _InUse, offer: Offer) -> bool:
        """With no name to know it by, a probe is the same one only while it keeps sending."""
        heard_ms = use.set_aside.pop(offer.probe, None) if offer.anywhere else None
        if heard_ms is None or (not offer.probe.is_named and offer.time_ms - heard_ms > _SILENT_MS):
            return False
        use.set_aside[offer.probe] = offer.time_ms
        return True

    def _takes_over(self, patient: str, use: _InUse, last: Offer, offer: Offer) -> bool:
        better = offer.rank < last.rank
        same_sender = offer.probe.sender == last.probe.sender
        same_device = same_sender and offer.probe.device == last.probe.device
        same_place = offer.probe.place == last.probe.place
        # Another device may be the next monitor, unless one report holds both.
        beside = same_sender and offer.time_ms - last.time_ms <= (_SILENT_MS if same_device else 0)
        # A socket that has never had a probe in it says nothing of a probe of another kind.
        worked = offer.sound if better else use.sound_ms is not None or same_place
        lesser = last if better else offer
        stranger = offer.anywhere and not (same_sender or better)
        if (beside and worked and lesser.anywhere) or (stranger and _is_too_cold(use, offer)):
            if self.set_aside(patient, lesser.probe, offer.time_ms) and lesser.probe.is_named:
                self.newly_set_aside.append((patient, lesser.probe, offer.time_ms))
            return better
        if not offer.sound or better or use.sound_ms is None:
            return offer.sound
        if stranger and self._goes_on(patient, last.probe.sender, use.sound_ms, offer.time_ms):
            return False
        fills_gaps = offer.probe.signal in FILL_EACH_OTHERS_GAPS and not same_place
        fills_gaps |= offer.probe.signal == "spo2_pct"
        wait_ms = _GAP_MS if fills_gaps or not same_device else _SILENT_MS
        return offer.time_ms - use.sound_ms > (0 if fills_gaps and not last.sound else wait_ms)

    def _goes_on(self, patient: str, sender: str, stopped_ms: int, now_ms: int) -> bool:
        """Whether a monitor whose probe has stopped still gives the child's other signals."""
        uses = (self._in_use.get((patient, signal)) for signal in _SHOW_A_MONITOR)
        heard = (u.sound_ms for u in uses if u and u.last and u.last.probe.sender == sender)
        return any(ms and ms > stopped_ms and now_ms - ms <= _SILENT_MS for ms in heard)


def _is_too_cold(use: _InUse, offer: Offer) -> bool:
    if offer.value is None or use.sound_value is None or use.sound_ms is None:
        return False
    soon = offer.time_ms - use.sound_ms <= _COLDER_WITHIN_MS
    return offer.probe.signal == "temp_c" and soon and use.sound_value - offer.value > _COLDER_C


@lru_cache(maxsize=1024)
def _is_preferred(pattern: str, label: Label) -> bool:
    return bool(re.search(pattern, f"{label.text}@{label.channel}"))


@lru_cache(maxsize=1024)
def _natural(channel: str) -> str:
    """Sorts channel 1.2 before 1.10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), channel)
