"""The corrections and notes of a stay, from its audit trail, as a person reads them."""

import re
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import NamedTuple

from oxywatch.dashboards.report.documents import age, clock
from oxywatch.monitor.alerts.names import limit_name
from oxywatch.monitor.chart.cases import Case
from oxywatch.monitor.columns import Row
from oxywatch.monitor.signals import SIGNALS

_FIELD = "|".join(Case.__struct_fields__)
_CHANGE = re.compile(rf"({_FIELD}) (.*?)(?: \(was (.*?)\))?(?:, (?=(?:{_FIELD}) )|$)", re.DOTALL)
"""The trail gives each change of case as in "weight_kg 3.2 (was 32)"."""
_LIMIT = re.compile(r'"(\w+)":(null|-?\d+(?:\.\d+)?)')
_NAMES = {
    "cvp_line": "CVP line", "icu": "Intensive care", "ecmo": "ECMO", "pre_bypass": "Pre-bypass",
    "post_bypass": "Post-bypass", "nirs_baseline": "NIRS baseline",
}  # fmt: skip
_CHOICES = {
    "circulation": {"glenn": "Glenn", "fontan": "Fontan"},
    "cvp_line": {"svc": "in the SVC", "other": "elsewhere"},
}


class Note(NamedTuple):
    kind: str
    words: str
    row: Row


def notes_of(trail: Sequence[Row], zone: tzinfo) -> Iterator[Note]:
    """In the order that they were entered. An entry that was put right shows in its repair."""
    by_id = {row["entry_id"]: row for row in trail if "entry_id" in row}
    for row in sorted(trail, key=lambda row: row["received"]):
        old = by_id.get(row.get("replaces"))
        if old and row["kind"] == "withdrawal":
            yield Note("Withdrawn", _entry(old, zone), row)
        elif old and old["kind"] == "withdrawal":
            yield Note("Restored", _entry(row, zone), row)
        elif old:
            was = "" if row["kind"] == "case" else f" (was {_entry(old, zone)})"
            yield Note("Corrected", _entry(row, zone) + was, row)
        elif "replaced_by" not in row and row["what"] in ("corrected", "amended", "note"):
            words = _entry(row, zone) if row["kind"] == "case" else row.get("text", "")
            yield Note(row["what"].capitalize(), words, row)


def _entry(row: Row, zone: tzinfo) -> str:
    text: str = row.get("text", "")
    if row["kind"] == "case":
        return " · ".join(_change(*each) for each in _CHANGE.findall(text)) or text
    if row["what"] == "note" and "replaced_by" in row:
        text = ""  # It may be about another child.
    names = {"gas": "Gas", "ack": "Answer to an alert", "withdrawal": "Withdrawal"}
    name = names.get(row["kind"]) or _name(row["what"])
    return f"{name} at {clock(row['time'], zone)}" + (f": {text}" if text else "")


def _change(field: str, value: str, old: str) -> str:
    label = SIGNALS[field].label if field in SIGNALS else _name(field)
    return f"{label} {_value(field, value)}" + (f" (was {_value(field, old)})" if old else "")


def _value(field: str, text: str) -> str:
    # A bed's name may hold anything, even what looks like the next change.
    if field == "age_days" and re.fullmatch(r"\d+(\.\d+)?", text):
        return age(int(float(text)))
    if field == "limits":
        own = ((limit_name(rule), limit) for rule, limit in _LIMIT.findall(text))
        words = (f"{n} as the profile" if v == "null" else f"{n} {float(v):g}" for n, v in own)
        return ", ".join(words) or "as the profile"
    if field in SIGNALS:
        return f"{text} {SIGNALS[field].unit}"
    return _CHOICES.get(field, {}).get(text, text)


def _name(code: str) -> str:
    return _NAMES.get(code) or code.replace("_", " ").capitalize()
