"""Which stay a record number stands for, through readmissions and merges.

A first stay is named by the record's own pseudonym, and later ones by that and a number. Each link
from a record to another stay is also a note in that stay, from which a server learns it again.
So is its visit number, as the reason of the case event that brought it.
"""

import re
from collections.abc import Callable
from typing import Any

from oxywatch.monitor.times import NEVER_MS

_READMITTED, _MERGED = "Readmitted: a new stay of the record ", "Merged with the record "
_NOTE = re.compile(rf"({_READMITTED}|{_MERGED})(\S+)")
_VISIT = "Visit "
_MAX_RECORDS = 100_000
"""A server forgets those that it has not heard of for longest."""

Draft = dict[str, Any]
"""An event with its patient, but no time."""


class Stays:
    def __init__(
        self,
        known: Callable[[str], int] | None = None,
        look_up: Callable[[str], None] | None = None,
    ) -> None:
        """`known` says how much a server knows of a stay: 0 for nothing. A file gives none.

        `look_up` hears of each new record, and may `discharge` and `recall` its stays of long ago.
        """
        self._known, self._look_up = known, look_up
        self._stays: dict[str, list[str]] = {}
        """Of each record that has any but its first, the oldest first."""
        self._discharged_ms: dict[str, int] = {}
        self._visits: dict[str, str] = {}
        self._reported_visits: dict[tuple[str, str], str] = {}
        self._admitted_ms: dict[str, int] = {}
        self._heard: dict[str, None] = {}
        """Records, the latest last."""
        self.absorbed: dict[str, str] = {}
        """In a file, each stay that a merge has made part of another."""
        self.in_earlier_files: set[str] = set()

    def at(self, record: str, time_ms: int) -> str:
        """What comes after a discharge belongs to the next stay, once there is one."""
        self._hear(record)
        if (stays := self._stays.get(record)) is None:
            return record
        return next(
            (s for s in stays if time_ms <= self._discharged_ms.get(s, NEVER_MS)), stays[-1]
        )

    def record_of(self, stay: str) -> str:
        """The record whose first stay or readmission this is."""
        record = stay.rpartition("-")[0]
        return record if _is_of(stay, record) and record in self._stays else stay

    def admit(self, record: str, time_ms: int, visit: str = "") -> list[Draft]:
        """Opens a new stay if the last has ended, or was admitted under another visit number."""
        stay, drafts = self.at(record, time_ms), list[Draft]()
        if self.is_another_visit(stay, visit) and self._admitted_ms[stay] < time_ms:
            drafts.append({"type": "phase", "patient": stay, "phase": "discharged"})
            self.discharge(stay, time_ms - 1)
        if (ended_ms := self._discharged_ms.get(stay, NEVER_MS)) <= time_ms:
            self.discharge(stay, min(ended_ms, time_ms - 1))
            taken = [
                int(s.removeprefix(f"{record}-")) for s in self._of(record) if _is_of(s, record)
            ]
            stay = f"{record}-{max(taken, default=1) + 1}"
            self._stays[record] = [*self._of(record), stay]
            drafts.append(_note(stay, _READMITTED + record))
        return drafts

    def is_another_visit(self, stay: str, visit: str) -> bool:
        return bool(visit) and self._visits.get(stay, visit) != visit

    def is_in_care(self, stay: str, time_ms: int) -> bool:
        return time_ms < self._discharged_ms.get(stay, NEVER_MS)

    def name_visit(self, stay: str, visit: str, time_ms: int) -> dict[str, str]:
        """The stay goes on under this number. Gives the fields that record it, where it is new."""
        if self._visits.get(stay) == visit or time_ms < self._admitted_ms.get(stay, time_ms):
            return {}
        self._hear(self.record_of(stay))
        self._visits[stay], self._admitted_ms[stay] = visit, time_ms
        return {"reason": _VISIT + visit}

    def reported(self, record: str, time_ms: int, sender: str, visit: str) -> list[Draft]:
        """Where no admission comes, a device's new visit number after a discharge shows one."""
        stay = self.at(record, time_ms)
        changed = self._reported_visits.get((stay, sender), visit) != visit
        if changed and self._standing(stay, time_ms) < 0:
            return self.admit(record, time_ms)
        self._reported_visits[stay, sender] = visit
        return []

    def discharge(self, stay: str, time_ms: int | None) -> None:
        """None takes a discharge back."""
        self._hear(self.record_of(stay))
        if time_ms is None:
            self._discharged_ms.pop(stay, None)
        else:
            self._discharged_ms[stay] = time_ms

    def merge(self, record: str, former: str, time_ms: int) -> list[Draft]:
        """Both records go on in one stay: the one in care of which more is known."""
        stays = self.at(record, time_ms), self.at(former, time_ms)
        if stays[0] == stays[1]:
            return []
        kept, other = sorted(stays, key=lambda stay: -self._standing(stay, time_ms))
        if self._standing(kept, time_ms) <= 0:
            return []  # neither is in care here
        joining = former if kept == stays[0] else record
        drafts = [_note(kept, _MERGED + joining)]
        if self._standing(other, time_ms) > 0:
            if self._known or other in self.in_earlier_files:
                reason = f"Merged into {kept}"
                drafts += [
                    {"type": "phase", "patient": other, "phase": "discharged", "reason": reason}
                ]
            else:
                self.absorbed = {a: kept if b == other else b for a, b in self.absorbed.items()}
                self.absorbed[other] = kept
        self._join(joining, kept, time_ms)
        return drafts

    def recall(self, stay: str, note: str, time_ms: int) -> None:
        """Takes the notes of all stays in order of time, after their discharges."""
        if note.startswith(_VISIT):
            self.name_visit(stay, note.removeprefix(_VISIT), time_ms)
        if not (link := _NOTE.fullmatch(note)) or stay in self._of(record := link[2]):
            return
        self._hear(record)
        if link[1] == _MERGED:
            self._join(record, stay, time_ms)
        else:
            # The stay before may have expired, and its discharge with it.
            before = self._of(record)[-1]
            self.discharge(before, min(self._discharged_ms.get(before, NEVER_MS), time_ms - 1))
            self._stays[record] = [*self._of(record), stay]

    def _hear(self, record: str) -> None:
        if self._known is None:
            return
        is_new = record not in self._heard
        self._heard.pop(record, None)
        self._heard[record] = None
        if is_new and self._look_up:
            self._look_up(record)
        if len(self._heard) > _MAX_RECORDS:
            self._keep_only(list(self._heard)[_MAX_RECORDS // 10 :])

    def _keep_only(self, records: list[str]) -> None:
        """A record's stays go together, or a value would reach one whose discharge had gone."""
        self._heard = dict.fromkeys(records)
        self._stays = {r: stays for r, stays in self._stays.items() if r in self._heard}
        kept = {stay for record in records for stay in self._of(record)}
        for table in (self._discharged_ms, self._visits, self._admitted_ms):
            for stay in table.keys() - kept:
                del table[stay]
        self._reported_visits = {k: v for k, v in self._reported_visits.items() if k[0] in kept}

    def _of(self, record: str) -> list[str]:
        return self._stays.get(record, [record])

    def _standing(self, stay: str, time_ms: int) -> int:
        if self._discharged_ms.get(stay, NEVER_MS) < time_ms:
            return -1
        return self._known(stay) if self._known else 1 + (stay in self.in_earlier_files)

    def _join(self, record: str, kept: str, time_ms: int) -> None:
        last = self._of(record)[-1]
        if self._discharged_ms.get(last, NEVER_MS) < time_ms:
            self._stays[record] = [*self._of(record), kept]
            return
        self._stays.setdefault(record, [record])
        for stays in self._stays.values():
            stays[:] = [kept if stay == last else stay for stay in stays]


def _is_of(stay: str, record: str) -> bool:
    return stay.startswith(f"{record}-") and stay.removeprefix(f"{record}-").isdecimal()


def _note(stay: str, text: str) -> Draft:
    return {"type": "mark", "patient": stay, "what": "note", "text": text}
