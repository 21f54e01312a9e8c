"""Chooses a candidate by its link with the outcome, or says why none can be chosen."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oxywatch.monitor.columns import Row

_CHANCE = 0.5
_AS_GOOD = 0.02
"""An AUROC this close to the highest is not worth more alerts."""


class Recommendation(NamedTuple):
    candidate: str | None
    reason: str


def choose(sets: Mapping[str, Sequence[Row]], length_alone: Row) -> Recommendation:
    """The tuning cases choose. Those held out can only refuse that choice, never make another."""
    rows = [row for row in sets["tuning"] if "auroc" in row]
    if not rows:
        return Recommendation(
            None, "No profile is chosen: it takes cases with the outcome and without."
        )
    highest = max(rows, key=lambda row: row["auroc"])
    as_good = [r for r in rows if r["auroc"] >= highest["auroc"] - _AS_GOOD]
    lead = min(as_good, key=lambda row: (row["auroc_lo"] <= _CHANCE, row["alerts"], -row["auroc"]))
    held = sets["held_out"][sets["tuning"].index(lead)]
    name, cost = lead["candidate"], ""
    if lead is not rows[0]:
        baseline, own = (sets["all"][n]["alerts"] for n in (0, rows.index(lead)))
        cost = f" On all cases it raises {own:,} alerts, against the baseline's {baseline:,}."
    if lead["auroc_lo"] <= _CHANCE:
        reason = f"none is clearly better than chance. The highest AUROC is {_auroc(highest)}"
    elif lead["auroc"] <= length_alone["auroc"]:
        reason = f"none does better than the length of the case alone, at {_auroc(length_alone)}"
    elif "auroc" not in held:
        return Recommendation(
            name, f"{name} led on the tuning cases. Too few were held out to check it."
        )
    elif held["auroc"] <= _CHANCE:
        reason = f"{name} led on the tuning cases, but failed on the others, at {_auroc(held)}"
    else:
        borne_out = "bear that out" if held["auroc_lo"] > _CHANCE else "are too few to confirm that"
        checked = f"The held-out cases {borne_out}: AUROC {_auroc(held)}"
        return Recommendation(name, f"{name} did best on the tuning cases. {checked}.{cost}")
    return Recommendation(None, f"No profile is chosen: {reason}.")


def _auroc(row: Row) -> str:
    return "{auroc:.2f} ({auroc_lo:.2f} to {auroc_hi:.2f})".format_map(row)
