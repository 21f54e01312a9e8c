"""Puts slips right: an entry that `replaces` another stands in its place, or withdraws it.

The versions of an entry are those that name one another. Which of them stands depends only on what
they say and when each was received, so an amendment may even come before what it amends.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from oxywatch.monitor.events import Event

_Name = tuple[str, str]
"""An event type, and an entry's id."""


def versions_of_each(events: Sequence[Event]) -> list[list[Event]]:
    """Each entry's versions, from the first to the last word."""
    if not any("replaces" in event.fields or "entry_id" in event.fields for event in events):
        return [[event] for event in events]
    events = sorted(events, key=lambda event: (event.received_ms, event.content))
    names: list[_Name] = [(event.type, event.entry_id) for event in events]
    named = {
        name: (event.type, event.fields["replaces"])
        for name, event in zip(names, events, strict=True)
        if "replaces" in event.fields
    }
    origins = _origins(named)
    entries: dict[_Name, list[Event]] = defaultdict(list)
    placed = [(*origins.get(name, (name, 0)), at) for at, name in enumerate(names)]
    for first, _, at in sorted(placed):
        entries[first].append(events[at])
    return list(entries.values())


def versions_with(event: Event, others: Iterable[Event]) -> list[Event]:
    """The versions of a new event's entry, itself among them."""
    alike = [other for other in others if other.type == event.type]
    if "replaces" not in event.fields:
        naming = [o.fields for o in alike if "entry_id" in o.fields or "replaces" in o.fields]
        named = {fields.get(name) for fields in naming for name in ("entry_id", "replaces")}
        if not named or event.entry_id not in named:
            return [event]
    entries = versions_of_each([event, *alike])
    return next(versions for versions in entries if any(each is event for each in versions))


def standing(events: Sequence[Event]) -> list[Event]:
    """What is left once every amendment has been applied."""
    return [last for *_, last in versions_of_each(events) if not last.is_withdrawal]


def with_ids_fixed(events: Sequence[Event]) -> list[Event]:
    """For events whose times are about to move, which would change the ids that others name."""
    named = {event.fields["replaces"] for event in events if "replaces" in event.fields}
    return [
        replace(event, fields=event.fields | {"entry_id": event.entry_id})
        if named and event.entry_id in named
        else event
        for event in events
    ]


def _origins(named: Mapping[_Name, _Name]) -> dict[_Name, tuple[_Name, int]]:
    """For each amendment, the entry that began it all, and how many steps back that lies."""
    origins: dict[_Name, tuple[_Name, int]] = {}
    for name in sorted(named):
        path: dict[_Name, None] = {}
        while name in named and name not in origins and name not in path:
            path[name] = None
            name = named[name]
        first, steps = origins.get(name, (name, 0))
        origins |= {each: (first, step) for step, each in enumerate(reversed(path), steps + 1)}
    return origins
