"""The result tables. CSV headers, InfluxDB measurements and docs all derive from these."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from oxywatch.monitor.columns import Field
from oxywatch.monitor.derived import MINUTE_FIELDS
from oxywatch.monitor.gases import glenn_score, venous, vq_score
from oxywatch.monitor.signals import SIGNALS, carried_by


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    meaning: str
    fields: tuple[Field, ...]
    """Every column, the tags and the time among them."""
    tags: tuple[str, ...] = ("run", "patient")
    time: str | None = "time"
    """With the tags, the column that tells one row from another. A later revision replaces it."""

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self.fields]


def _signals(names: Iterable[str]) -> tuple[Field, ...]:
    return tuple(SIGNALS[name].field for name in names)


def _text(name: str, meaning: str) -> Field:
    return Field(name, meaning, kind="text")


def _time(name: str, meaning: str) -> Field:
    return Field(name, meaning, kind="time")


_WHO = (_text("patient", "The pseudonym of one admission"), _text("run", "`live`, or a replay"))
_REVISION = Field(
    "revision", "1 at first; higher each time the row is issued again", kind="integer"
)
_INDEX = Field("index", "Tells apart rows of one instant", kind="integer")
_INDEXED = ("run", "patient", "index")
_ENTRY_ID = _text("entry_id", "What a later entry names it by")
_PROFILE = _text("profile", "Name and version of the alert profile")

_MINUTES = (
    *_WHO,
    _time("time", "The start of the minute"),
    _REVISION,
    _text("phase", "The phase at the end of the minute"),
    *MINUTE_FIELDS,
    _text("reason", "Why GARIX gives no demand or no forecast, on a pump"),
    _text("model", "Version of the GARIX model"),
    _PROFILE,
    _text("balance_model", "Version of the balance model, where it gives an estimate"),
    _text("stand_ins", "`sao2_from` and `temp_from`, in words"),
)
_ALERTS = (
    _text("id", "Stable for the episode; an `ack` names it"),
    *_WHO,
    _text("rule", "The rule that raised it"),
    _text("priority", "`high`, `medium`, `low` or `technical`"),
    _time("start", "When it was raised"),
    _time("end", "When the condition cleared, or a declared phase ended the rule"),
    _text("message", "Why it was raised"),
    Field("latching", "1 where it stays on screen until acknowledged", kind="integer"),
    _time("acknowledged", "When it was last acknowledged"),
    _text("acknowledged_by", "By whom"),
    _time("paused_until", "The rule is silent until then"),
    _REVISION,
    _PROFILE,
    _text("paused_by", "Who paused or resumed it"),
    Field("severity", "How many steps of `escalate_by` past the limit it began", kind="integer"),
    _text("superseded_by", "The id of the worse episode that ended it"),
    _time("retracted", "When a correction showed it false"),
)
_CASES = (
    *_WHO,
    _time("time", "When the case, as amended so far, became known"),
    *_signals(carried_by("case")),
    *(_text(name, name.capitalize()) for name in ("sex", "circulation", "bed")),
    _text("limits", "This patient's own limits, as JSON"),
    _REVISION,
    _PROFILE,
    _text("cvp_line", "Where it lies"),
)
_EVENTS = (
    *_WHO,
    _time("time", "The event's own time"),
    _INDEX,
    _time("received", "When it became known"),
    _text("kind", "The event's type, `withdrawal` or `monitor`"),
    _text(
        "what",
        "The phase, the mark, the alert, `amended`, `corrected`, `released` or `clock_set_back`",
    ),
    _text("text", "A mark's text, a pause, or the case fields with their old values"),
    _text("by", "Its author"),
    _text("reason", "The author's reason"),
    _ENTRY_ID,
    _text("fields", "What it said, as JSON"),
    _text("replaces", "The entry that it corrects or withdraws"),
    _text("replaced_by", "Where it no longer stands, the entry that took its place"),
)
_REJECTED = (
    _text("source", "The file or topic"),
    Field("line", "The line, or the offset in the topic", kind="integer"),
    _text("reason", "What was refused, and why"),
    *_WHO,
)


def _gas_table(name: str, meaning: str, own: Iterable[Field], last: Iterable[Field] = ()) -> Table:
    first = (*_WHO, _time("time", "When it was drawn"), _INDEX, _REVISION, *own)
    report = (
        _time("received", "When its last report became known"),
        _text("sample", "The sender's name for the sample"),
        _text("site", "Where it was drawn"),
        *_signals(carried_by("gas")),
    )
    taken = {field.name for field in first}
    return Table(
        name, meaning, (*first, *(f for f in report if f.name not in taken), *last), _INDEXED
    )


TABLES: Mapping[str, Table] = {
    table.name: table
    for table in (
        Table("minutes", "Each minute in which a patient has a sample", _MINUTES),
        Table("alerts", "Each alert episode", _ALERTS, ("run", "patient", "rule"), "start"),
        _gas_table(
            "glenn", "Each SVC gas, and a Glenn patient's other venous gases", glenn_score.FIELDS
        ),
        _gas_table("vq", "Each arterial gas", vq_score.FIELDS),
        _gas_table(
            "gases",
            "Each gas, from any site",
            [
                _text("status", "`reported` or `withdrawn`"),
                _text("reason", "Why it was withdrawn or set aside"),
            ],
            [*venous.FIELDS, _ENTRY_ID, _text("by", "Its author")],
        ),
        Table("cases", "Each change in what is known of a patient", _CASES),
        Table("events", "The audit trail: all but devices' measurements", _EVENTS, _INDEXED),
        Table("rejected", "Each refused value or line", _REJECTED, time=None),
    )
}

LABELLED: Mapping[str, Field] = {
    field.name: field for table in TABLES.values() for field in table.fields if field.label
} | {name: signal.field for name, signal in SIGNALS.items()}
"""Every numeric column that screens show, by name."""
