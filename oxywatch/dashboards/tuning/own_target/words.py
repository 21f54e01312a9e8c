"""What the search for a unit's own target found, in sentences and as a table."""

from collections.abc import Iterator

from oxywatch.dashboards.tuning.own_target.analysis import FEWEST, Curve, OwnTarget
from oxywatch.dashboards.tuning.own_target.exposure import TARGETS, Family
from oxywatch.models.garix.own_demand import WARM_DEMAND_ML_MIN_M2
from oxywatch.monitor.columns import Row

_RATIOS = [f"{of}_odds_ratio{end}" for of in ("tuning", "held_out") for end in ("", "_lo", "_hi")]
COLUMNS = ("family", "target", "share_exposed", "gain", "in_interval", *_RATIOS)


def target_words(family: Family, target: float) -> str:
    if family == "fixed":
        return f"a fixed DO2i of {target:g}"
    warm = WARM_DEMAND_ML_MIN_M2 / target
    return f"the DO2i of which demand takes {100 * target:g}% ({warm:.0f} for a warm infant)"


def interval_words(curve: Curve) -> str:
    ends = sorted(zip(curve.interval, curve.open_ends, strict=True))
    scale, unit = (1, "") if curve.family == "fixed" else (100, "%")
    return " to ".join(
        f"{scale * end:g}{unit}{f' or {beyond}' * is_open}"
        for (end, is_open), beyond in zip(ends, ("less", "more"), strict=True)
    )


def finding(own: OwnTarget, outcome: str, held_out_share: float) -> list[str]:
    """The first sentence is the answer."""
    if not own.lead:
        (events, cases), (held_events, held) = own.counts["all"], own.counts["held_out"]
        needed = own.cases_needed(held_out_share)
        more = f" At this rate, that takes about {needed:,} cases." if (needed or 0) > cases else ""
        return [
            "Too few cases to tell which target matters.",
            f"{outcome} occurred in {events} of {cases}, and in {held_events} of the {held} held "
            f"out. Each set needs {FEWEST} with it and {FEWEST} without.{more}",
        ]
    ratio = "{:.2f} (95% interval {:.2f} to {:.2f})".format(*own.lead.held_out)
    tested = f"The tuning cases favoured {target_words(own.lead.family, own.lead.target)}. " + (
        f"On the held-out cases, the adjusted odds ratio was {ratio} for {own.lead.measure}."
        if own.lead.held_out.value > 0
        else "No held-out case differed from the others below it."
    )
    if own.verdict == "none":
        return [
            f"These cases do not show that deficit below any target goes with {outcome}.",
            tested,
            "That is a hint, but no more than a search of many targets can give by chance."
            if own.lead.held_out.low > 1
            else "That does not show that there is no link: more cases may find one.",
        ]
    best, *others = own.curves
    sentences = [
        f"{outcome} goes with deficit below {target_words(best.family, best.best)}; "
        f"90% interval {interval_words(best)}.",
        tested,
    ]
    for other in others:
        kind = "Fixed targets" if other.family == "fixed" else "Targets that follow demand"
        sentences.append(
            f"{kind} fit clearly worse."
            if own.fits_worse(other)
            else f"{kind} fit about as well, at {interval_words(other)}."
        )
    return sentences


def rows(own: OwnTarget) -> Iterator[Row]:
    for curve in own.curves:
        low, high = sorted(curve.interval)
        ratios = [*curve.odds_ratios["tuning"].tolist(), *curve.odds_ratios["held_out"].tolist()]
        for at, target in enumerate(TARGETS[curve.family].tolist()):
            row = {"family": curve.family, "target": target, "gain": float(curve.gain[at])}
            row["share_exposed"] = float(curve.exposed[at])
            if own.verdict == "found" and not own.fits_worse(curve):
                row["in_interval"] = int(low <= target <= high)
            named = zip(_RATIOS, ratios, strict=True)
            yield row | {name: each[at] for name, each in named if each[at] == each[at]}
