"""Writes docs/reference.md from the signal table, the result tables and the default profile."""

from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

from oxywatch.formats.vocabulary.codes import CODES
from oxywatch.monitor.alerts.book import RULES
from oxywatch.monitor.alerts.profile import Group, load_profile
from oxywatch.monitor.alerts.rule import IN_CARE, OFF_PUMP
from oxywatch.monitor.signals import FRESH_MIN, SAMPLED, SIGNALS, carried_by
from oxywatch.monitor.tables import TABLES

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"

TABLES_INTRO = (
    "In a CSV, an unknown value is an empty cell, times are UTC, and text that a spreadsheet would "
    "run gets a leading apostrophe. Columns ending in `_lo` and `_hi` bound a 90% interval. Every "
    "table has `patient` and `run`. Unless a table describes them itself, these columns mean:"
)
_USES = Counter(field for spec in TABLES.values() for field in spec.fields)
COMMON = [field for field, uses in _USES.items() if uses > 2 and field.name not in SIGNALS]
"""Columns that mean the same in several tables, and so are described once."""
_CAUSES = [f.name for f in TABLES["glenn"].fields if not f.name.endswith("_none")]
FAMILIES = {
    name: meaning
    for prefix, meaning in {
        "present_": "Probability that each of the [eight causes](glenn.md) is present",
        "p_": "Probability of each of the paper's five, if one of them is at work",
    }.items()
    for name in _CAUSES
    if name.startswith(prefix)
}
"""Columns that differ only in the cause that they name."""
VENDORS = {
    "Philips": lambda code: code.source == "philips",
    "GE, Mindray (MDC)": lambda code: code.system in ("MDC", "99MNDRY"),
    "Mindray PDS": lambda code: code.system == "PDS",
    "Radiometer": lambda code: code.system == "Radiometer",
    "LOINC": lambda code: code.system == "LN",
}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def names(each):
    return ", ".join(f"`{name}`" for name in each)


def signals():
    """A list for each kind of event, and within it the accepted range of each signal."""
    kinds = defaultdict(list)
    for s in SIGNALS.values():
        accepted = f"{s.low:g}{' to ' if s.low < 0 else '–'}{s.high:g} {s.unit}".strip()
        lasts = f", fresh for {s.fresh_min:g} minutes" if s.fresh_min > FRESH_MIN else ""
        kinds[s.events].append(f"- `{s.name}`: {s.label}, {accepted}{lasts}")
    lists = (f"In {names(events)}:\n\n" + "\n".join(items) for events, items in kinds.items())
    intro = f"Each has its accepted range. A sample is fresh for {FRESH_MIN} minutes unless stated."
    return "\n\n".join([intro, *lists])


def codes():
    coded = [code for code in CODES if code.meaning.stands_alone]
    every = {code.meaning.signal for code in coded}

    def labels(chosen):
        return ", ".join(s.label for s in SIGNALS.values() if s.name in chosen)

    def given(sender):
        own = {code.meaning.signal for code in coded if VENDORS[sender](code)}
        if len(own) <= len(every - own):
            return f"only {labels(own)}"
        return f"all but {labels(every - own)}" if every - own else "all"

    return (
        f"[Known codes](../oxywatch/formats/vocabulary/codes.toml) give {labels(every)}. Other "
        "signals need a [map](feeds.md#skipped-codes-and-maps).\n\n"
        + "\n".join(f"- {sender}: {given(sender)}" for sender in VENDORS)
    )


def group(each: Group):
    who = [*each.circulation, *([f"under {each.under_days:g} days"] if each.under_days else [])]
    return f"{each.limit:g} ({', '.join(who)})"


def phases(rule):
    if rule.phases == OFF_PUMP:
        return "off the pump"
    others = [phase for phase in IN_CARE if phase not in rule.phases]
    if len(others) + 2 < len(rule.phases):
        return f"all but {', '.join(others)}" if others else "all"
    return ", ".join(rule.phases)


def rules():
    profile, rows = load_profile(), []
    for rule in RULES:
        t = profile.rules[rule.name]
        limits = "; ".join([f"{t.limit:g}", *map(group, t.groups)]) if t.limit else ""
        priority = t.priority + ", latching" * t.latching + ", off" * (not t.enabled)
        rows.append(
            (
                f"`{rule.name}`",
                phases(rule),
                priority,
                limits,
                t.delay_min,
                f"{t.escalate_by:g}" if t.escalate_by else "",
                "" if t.source == "Chosen here" else t.source,
            )
        )
    return table(
        ["Rule", "Phases", "Priority", "Limit", "Delay, min", "Escalates by", "Source"], rows
    )


def described(fields):
    """A list item for each column. The ends of an interval join the value that they bound."""
    items = {}
    for f in fields:
        stem = f.name[:-3] if f.name.endswith(("_lo", "_hi")) else None
        if bounded := next((name for name in (stem, f"{stem}_pct") if name in items), None):
            items[bounded][0].append(f.name)
        else:
            items[f.name] = ([f.name], f.meaning + (f" ({f.unit})" if f.unit else ""))
    lines = []
    for family, members in groupby(items.values(), lambda item: FAMILIES.get(item[0][0])):
        if family:
            members = [([name for each, _ in members for name in each], family)]
        lines += [f"- {names(each)}: {meaning}" for each, meaning in members]
    return "\n".join(lines)


def columns(spec):
    own = [f for f in spec.fields if f.name not in SIGNALS and f not in COMMON]
    shared = [f.name for f in spec.fields if f not in own and f.name not in ("patient", "run")]
    sets = []
    for label, members in [("`cpb` and `vitals`", SAMPLED), ("`gas`", carried_by("gas"))]:
        if set(members) <= set(shared):
            shared = [name for name in shared if name not in members]
            sets.append(f"every {label} signal")
    has = ", ".join(filter(None, [*sets, names(shared)]))
    intro = f"{spec.meaning}. It has {has}, and:" if has else f"{spec.meaning}."
    return f"### `{spec.name}`\n\n{intro}\n\n{described(own)}"


def page():
    parts = [
        "# Reference\n\n`make reference` writes this page from the code.",
        f"## Signals\n\n{signals()}",
        f"## Codes\n\n{codes()}",
        f"## Rules of the default profile\n\nA rule with no source was chosen here.\n\n{rules()}",
        f"## Tables\n\n{TABLES_INTRO}\n\n{described(COMMON)}",
        *map(columns, TABLES.values()),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
