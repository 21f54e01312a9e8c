"""Events, and the frames that carry them to the monitor."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Annotated, Any, Literal, get_args

import msgspec

from oxywatch.monitor.samples import NO_SAMPLES, Samples
from oxywatch.monitor.signals import carried_by

LIVE = "live"
Who = tuple[str, str]
"""A run, and a patient of it."""

Phase = Literal[
    "pre_bypass", "bypass", "arrest", "cerebral_perfusion", "post_bypass", "transport", "icu",
    "ecmo", "discharged", "weaning", "ultrafiltration",
]  # fmt: skip
"""A row's stored fingerprint holds its phase's position here, so a new phase goes last."""
PHASES: tuple[str, ...] = get_args(Phase)
Circulation = Literal["biventricular", "glenn", "fontan", "mixing"]

MAX_NAME = 128
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME)]
Text = Annotated[str, msgspec.Meta(max_length=2_000)]
Limit = Annotated[float, msgspec.Meta(ge=0, le=10_000)]
ByHand = Literal["glenn_mmhg", "atrial_mmhg", "spo2_pct", "map_mmhg", "hr_bpm"]
"""What a note may give for the SVC gas of its own time. No feed sent it, so it is no sample."""

OF_THE_ENTRY = {"by": Name, "reason": Text, "entry_id": Name, "replaces": Name, "withdrawn": bool}
"""The fields that say nothing of the patient. `amendments.py` applies the last three."""
_DETAILS: Mapping[str, Mapping[str, Any]] = {
    "case": {
        "circulation": Circulation,
        "bed": Name,
        "profile": Name,
        "limits": Annotated[dict[Name, Limit | None], msgspec.Meta(max_length=64)],
        "sex": Literal["female", "male"],
        "cvp_line": Literal["svc", "other"],
        "corrects": bool,
        **OF_THE_ENTRY,
    },
    "phase": {"phase": Phase, **OF_THE_ENTRY},
    "mark": {
        "what": Literal["clamp_on", "clamp_off", "nirs_baseline", "note"],
        "text": Text,
        "readings": Annotated[dict[ByHand, float], msgspec.Meta(min_length=1)],
        **OF_THE_ENTRY,
    },
    "cpb": {},
    "vitals": {},
    "gas": {
        "site": Literal["arterial", "svc", "mixed_venous", "other"],
        "sample": Name | int,
        "revision": Annotated[int, msgspec.Meta(ge=0, le=1_000_000)],
        **OF_THE_ENTRY,
    },
    "ack": {
        "alert": Name,
        "pause_min": Annotated[float, msgspec.Meta(ge=0, le=120)],
        **OF_THE_ENTRY,
    },
    "tick": {},
}
EVENT_FIELDS: Mapping[str, Mapping[str, Any]] = {
    kind: dict.fromkeys(carried_by(kind), float) | dict(details)
    for kind, details in _DETAILS.items()
}
"""Each event type's own fields and their types, the types in the order that one instant applies."""

REQUIRED_FIELD = {"phase": "phase", "mark": "what", "ack": "alert"}

_RANK = {kind: rank for rank, kind in enumerate(EVENT_FIELDS)}


class Event(msgspec.Struct, frozen=True, array_like=True):
    """A validated event that is not a sample."""

    type: Literal["case", "phase", "mark", "gas", "ack"]
    time_ms: int
    received_ms: int
    fields: dict[str, Any]

    @property
    def due_ms(self) -> int:
        """When it takes effect. A gas or an answer cannot be of the future, whatever it says."""
        at_once = self.type in ("gas", "ack") or self.is_withdrawal
        return self.received_ms if at_once else max(self.received_ms, self.time_ms)

    @property
    def rank(self) -> int:
        """Where its type comes among the events of one instant."""
        return _RANK[self.type]

    @property
    def content(self) -> tuple[int, int, bytes]:
        """Equal for duplicates, and an order that owes nothing to arrival."""
        return self.time_ms, self.rank, msgspec.json.encode(self.fields, order="sorted")

    @property
    def entry_id(self) -> str:
        """What a later entry names it by: the sender's id, or else one made from all it says."""
        given: str | None = self.fields.get("entry_id")
        return given or blake2b(repr(self.content).encode(), digest_size=8).hexdigest()

    @property
    def is_withdrawal(self) -> bool:
        """Of an entry that it names. A gas may also withdraw its own `sample`."""
        return "replaces" in self.fields and bool(self.fields.get("withdrawn"))

    def contradicts(self, other: "Event") -> bool:
        """Whether the two say different things of one subject, so that the later must stand."""
        mine, theirs = self.fields, other.fields
        if self.type != other.type or self.content == other.content:
            return False
        if "replaces" in mine or "replaces" in theirs:
            return mine.get("replaces") == theirs.get("replaces")
        if self.type == "gas" and "sample" in mine:
            return bool(mine["sample"] == theirs.get("sample"))
        if self.time_ms != other.time_ms:
            return False
        if self.type == "ack":
            return mine["alert"] == theirs["alert"] and "pause_min" in mine.keys() & theirs.keys()
        if self.type == "gas":
            return "revision" in mine and mine.get("site") == theirs.get("site")
        if self.type == "mark":
            if mine.get("readings", {}).keys() & theirs.get("readings", {}).keys():
                return True
            return {mine["what"], theirs["what"]} == {"clamp_on", "clamp_off"}
        return any(mine[k] != theirs[k] for k in mine.keys() & theirs.keys() - OF_THE_ENTRY.keys())


class Frame(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One patient's samples and events: one of them, or thousands."""

    run: str
    patient: str
    samples: Samples = NO_SAMPLES
    events: list[Event] = []
    arrived_ms: int | None = None
    """From devices: the wall time at which the last of them arrived."""
    late_ms: dict[str, int] = {}
    """From devices: by source, how late its last sample was, where that is over a minute out."""
    clock_ms: int | None = None
    """From a recording: everything received before this has now been sent."""
    take: str = ""
    sequence: int = 0
    """From a replay: which playing this is and the frame's number in it, to spot a repeat."""
    last: bool = False
    """From a recording: nothing follows, so the patient's state can go."""

    @property
    def who(self) -> Who:
        return self.run, self.patient

    def last_ms(self) -> int | None:
        """The latest time, measured or received, of anything in the frame."""
        times = [max(e.due_ms, e.time_ms) if e.type == "gas" else e.due_ms for e in self.events]
        if len(self.samples):
            times.append(self.samples.latest_ms())
        return max(times, default=None)
