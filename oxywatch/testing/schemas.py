"""JSON Schemas of the topics, derived from the tables that the monitor itself reads."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import msgspec

from oxywatch.errors import InputError
from oxywatch.monitor.columns import Field
from oxywatch.monitor.events import EVENT_FIELDS, PHASES, REQUIRED_FIELD, Name
from oxywatch.monitor.rows import Priority
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.tables import TABLES, Table
from oxywatch.streams.kafka.topics import DEVICE_ROLES, OUTPUT_ROLES

Schema = dict[str, Any]

NAMES = (*DEVICE_ROLES, *OUTPUT_ROLES, "event")
"""Each JSON topic's role, and `event` for a line of a recording."""

_RECEIVED = Field("received", "When it was refused", kind="time")
_CHOICES = {"phase": PHASES, "priority": get_args(Priority)}
_IN_EVERY_ROW = {"id", "priority", "message", "phase", "status", "kind", "what", "revision"}


def schema(name: str) -> Schema:
    """The schema of one message of a topic, named by its role, or of one `event` in a file."""
    if name not in NAMES:
        raise InputError(f"there is no schema {name!r}: choose from {', '.join(NAMES)}")
    item = {"$ref": "#/$defs/item"}
    many = {"type": "array", "items": item}
    if name in OUTPUT_ROLES:
        tables = [t for t in TABLES if name == (t if t in OUTPUT_ROLES else "results")]
        title, shape = f"A message of oxywatch's {name} topic: an array of rows", many
        definitions = _told_apart_by("table", {table: _row(TABLES[table]) for table in tables})
    else:
        kinds = [kind for kind in EVENT_FIELDS if name in ("event", _topic_of(kind))]
        what = "A line of an oxywatch recording"
        what = what if name == "event" else f"A message of oxywatch's {name} topic"
        title = f"{what}: an event, or an array of them"
        shape = {"if": {"type": "array"}, "then": many, "else": item}
        definitions = _told_apart_by("type", {kind: _event(kind) for kind in kinds})
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": title, **shape, "$defs": definitions}


def write_schemas(folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = {name: folder / f"{name}.schema.json" for name in NAMES}
    for name, path in paths.items():
        text = json.dumps(schema(name), indent=2, ensure_ascii=False)
        path.write_text(text + "\n", encoding="utf-8")
    return list(paths.values())


def _topic_of(kind: str) -> str | None:
    return kind if kind in DEVICE_ROLES else None if kind == "tick" else "case"


def _told_apart_by(tag: str, shapes: Mapping[str, Schema]) -> Schema:
    """With `if` in place of `oneOf`, a validator's error names the field at fault."""
    item = {
        "type": "object",
        "required": [tag],
        "properties": {tag: {"enum": list(shapes)}},
        "allOf": [
            {
                "if": {"type": "object", "required": [tag], "properties": {tag: {"const": name}}},
                "then": {"$ref": f"#/$defs/{name}"},
            }
            for name in shapes
        ],
    }
    return {"item": item, **shapes}


def _event(kind: str) -> Schema:
    fields = {"patient": _typed(Name), "time": _time(), "received": _time(), "run": _typed(Name)}
    fields["source"] = _typed(Name)
    for name, annotation in EVENT_FIELDS[kind].items():
        fields[name] = _signal(name) if name in SIGNALS else _typed(annotation)
    required = ["patient", "time"]
    properties = {n: field if n in required else _or_null(field) for n, field in fields.items()}
    shape = _closed({"type": {"const": kind}, **properties}, ["type", *required])
    if "withdrawn" in fields and kind != "gas":
        shape["if"] = {"required": ["withdrawn"], "properties": {"withdrawn": {"const": True}}}
        shape["then"] = _needing("replaces")
    if kind in REQUIRED_FIELD:
        shape["else"] = _needing(REQUIRED_FIELD[kind])
    return shape


def _needing(name: str) -> Schema:
    return {"required": [name], "properties": {name: {"type": "string"}}}


def _row(table: Table) -> Schema:
    if table.time:
        fields = table.fields
        always = {*table.tags, table.time, *_IN_EVERY_ROW}
    else:
        fields, always = (*table.fields, _RECEIVED), {"source", "reason", "received"}
    properties = {"table": {"const": table.name}} | {f.name: _column(f) for f in fields}
    required = ["table", *(field.name for field in fields if field.name in always)]
    return {"description": table.meaning} | _closed(properties, required)


def _closed(properties: Schema, required: list[str]) -> Schema:
    return {
        "type": "object",
        "required": required,
        "properties": properties,
        "additionalProperties": False,
    }


def _column(field: Field) -> Schema:
    shape: Schema = {"type": "string" if field.kind == "text" else field.kind}
    if field.kind == "time":
        shape = _time()
    elif field.name in _CHOICES:
        shape = {"enum": list(_CHOICES[field.name])}
    return _described(field.meaning, field.unit) | shape


def _signal(name: str) -> Schema:
    signal = SIGNALS[name]
    limits = {"type": "number", "minimum": signal.low, "maximum": signal.high}
    return _described(signal.label, signal.unit) | limits


def _described(meaning: str, unit: str) -> Schema:
    return {"description": f"{meaning} ({unit})" if unit else meaning}


def _typed(annotation: Any) -> Schema:
    return msgspec.json.schema(annotation)


def _time() -> Schema:
    # Most validators ignore `format` unless asked, and a missing offset is the usual mistake.
    day, clock = "[0-9]{4}-[0-9]{2}-[0-9]{2}", r"[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?"
    pattern = f"^{day}[Tt]{clock}([Zz]|[+-][0-9]{{2}}:[0-9]{{2}})$"
    return {"type": "string", "format": "date-time", "pattern": pattern}


def _or_null(shape: Schema) -> Schema:
    if "enum" in shape:
        return shape | {"enum": [*shape["enum"], None]}
    if "anyOf" in shape:
        return {"anyOf": [*shape["anyOf"], {"type": "null"}]}
    return shape | {"type": [shape["type"], "null"]}
