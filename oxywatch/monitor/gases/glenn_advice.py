"""A differential in a clinician's words: the causes that cannot be parted, and what would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import inf

from oxywatch.models.glenn.differential import (
    ANAEMIA_G_DL,
    LOW_PACO2_MMHG,
    RULED_OUT_BELOW,
    Differential,
)
from oxywatch.monitor.columns import Row
from oxywatch.monitor.gases.glenn_inputs import FRESH_MIN

LABELS: Mapping[str, str] = {
    "pvr": "raised pulmonary resistance",
    "vvc": "veno-venous collateral",
    "gas_exchange": "impaired gas exchange",
    "metabolic": "raised metabolic demand",
    "ventricular": "ventricular dysfunction",
    "hypovolaemia": "hypovolaemia",
    "low_paco2": "low PaCO2",
    "anaemia": "anaemia",
}

LOOK_ALIKES: Mapping[str, str] = {"ventricular": "tamponade", "pvr": "obstruction"}
"""The model knows neither, and each gives the very same readings as its cause."""
_PHRASES = {
    **LABELS,
    "vvc": "a veno-venous collateral",
    "tamponade": "tamponade",
    "obstruction": "an obstructed Glenn or pulmonary artery",
}

_SETTLED = 0.9
_PROBABLE = 0.5
_SECOND_CAUSE = 0.25
"""Beside a settled cause, a fainter one must not delay the test that confirms the first."""
_RIVAL = 0.05
"""Two causes are rivals if each is this likely to be at work without the other."""
_MOST_URGENT = ({"ventricular", "tamponade"}, {"pvr", "ventricular"})
"""All raise Glenn pressure. Tamponade needs a surgeon, and nitric oxide for resistance can flood
the lungs behind a failing ventricle."""
_NO_LINE = (
    " If it is high, or there is no atrial line, ask for an echo, which also shows tamponade."
)


@dataclass(frozen=True, slots=True)
class Investigation:
    name: str
    findings: Mapping[str, str]
    """What it shows with each cause that changes it."""
    otherwise: str = "normal"
    marker: str = ""
    """The input that holds its result. It is not asked for while that is fresh."""
    fresh_min: float = FRESH_MIN
    failing_that: str = ""

    def is_done(self, ages_min: Mapping[str, float]) -> bool:
        return self.marker in ages_min and ages_min[self.marker] <= self.fresh_min

    def shows(self, cause: str | None) -> str:
        return self.findings.get(cause or "", self.otherwise)


# The quickest and least invasive come first. Each cause has one that can always be asked for.
INVESTIGATIONS = (
    Investigation("Hb", {"anaemia": f"below {ANAEMIA_G_DL} g/dL"}, "higher", "hb_g_dl", 120),
    Investigation(
        "Arterial PCO2", {"low_paco2": f"below {LOW_PACO2_MMHG} mmHg"}, "higher", "paco2_mmhg", inf
    ),
    Investigation(
        "A fresh Glenn pressure",
        dict.fromkeys((*LOOK_ALIKES, *LOOK_ALIKES.values()), "high") | {"hypovolaemia": "low"},
        "little changed",
        "glenn_mmhg",
    ),
    Investigation(
        "Atrial pressure",
        {"ventricular": "high", "tamponade": "high", "hypovolaemia": "low"},
        marker="atrial_mmhg",
        failing_that=_NO_LINE,
    ),
    Investigation(
        "An echo",
        {
            "ventricular": "poor contraction",
            "tamponade": "fluid or clot around the heart",
            "hypovolaemia": "an underfilled ventricle",
        },
    ),
    Investigation(
        "A bubble echo from an arm vein",
        {"vvc": "bubbles reach the heart at once"},
        "the lungs clear them",
    ),
    Investigation(
        "A chest film or lung ultrasound",
        {"gas_exchange": "collapse, oedema or effusion"},
        "clear lungs",
    ),
    Investigation(
        "Core temperature", {"metabolic": "often raised"}, marker="temp_c", fresh_min=inf
    ),
    Investigation(
        "Atrial pressure",
        dict.fromkeys(("pvr", "obstruction"), "far below Glenn pressure"),
        "close to Glenn pressure",
        "atrial_mmhg",
        failing_that=_NO_LINE,
    ),
    Investigation(
        "Doppler or angiography of the pathway", {"obstruction": "narrowed or clotted"}, "open"
    ),
    Investigation("Oxygen uptake, by calorimetry", {"metabolic": "high"}),
    Investigation("Glenn pressure on a trial of nitric oxide", {"pvr": "falls"}, "unchanged"),
    Investigation("A repeat Hb", {"anaemia": f"below {ANAEMIA_G_DL} g/dL"}, "higher"),
    Investigation("A repeat PaCO2", {"low_paco2": f"below {LOW_PACO2_MMHG} mmHg"}, "higher"),
)


def advice(
    differential: Differential, ages_min: Mapping[str, float], *, outdated_pressure: bool = False
) -> Row:
    """What is not ruled out, and what to do about it. `ages_min` has each input that is known."""
    present, listed = differential.present(), differential.suspects()
    least = _SECOND_CAUSE if present[listed[0]] >= _SETTLED else RULED_OUT_BELOW
    likely = [cause for cause in listed if present[cause] >= least]
    pairs = _rivals(differential, likely)
    if likely and (twin := _twin(likely[0], ages_min)):
        listed = list(dict.fromkeys([*listed, twin]))
        pairs = list(dict.fromkeys([(likely[0], twin), *pairs]))
    if outdated_pressure:
        # A pressure from before the fall says nothing of the resistance since.
        ages_min = {name: age for name, age in ages_min.items() if name != "glenn_mmhg"}
        if likely and "pvr" not in listed:
            listed.append("pvr")
            pairs.insert(0, (likely[0], "pvr"))
    pairs += [pair for pair in LOOK_ALIKES.items() if present[pair[0]] >= _PROBABLE]
    pairs.sort(key=lambda pair: [set(pair) != urgent for urgent in _MOST_URGENT])

    row = {"not_ruled_out": "; ".join(LABELS[cause] for cause in listed)}
    if pairs:
        told = [f"{_PHRASES[cause]} from {_PHRASES[rival]}" for cause, rival in pairs[:2]]
        told[1:] = [second.removeprefix(f"{_PHRASES[pairs[0][0]]} ") for second in told[1:]]
        row["cannot_part"] = f"These data cannot tell {', or '.join(told)}."
        row["measure_next"] = what_would_part(*pairs[0], ages_min)
    elif doubted := next((cause for cause in likely if present[cause] < _SETTLED), None):
        also = "" if doubted == likely[0] else "also "
        row["cannot_part"] = f"These data cannot tell whether there is {also}{_PHRASES[doubted]}."
        row["measure_next"] = what_would_part(doubted, None, ages_min)
    elif likely:
        row["measure_next"] = what_would_part(likely[0], None, ages_min)
    return row


def _twin(leader: str, ages_min: Mapping[str, float]) -> str | None:
    """What the leading cause cannot rule out, however typical of it the child may look."""
    # Only the transpulmonary gradient proves resistance.
    if leader == "pvr" and "atrial_mmhg" not in ages_min:
        return "ventricular"
    # Blood that misses the lung and blood that crosses it unchanged give the same saturations.
    return {"gas_exchange": "vvc", "vvc": "gas_exchange"}.get(leader)


def _rivals(differential: Differential, causes: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of which either could explain the child, the most evenly matched first."""
    chances = {
        (one, other): (differential.instead(one, of=other), differential.instead(other, of=one))
        for one, other in combinations(causes, 2)
    }
    return sorted(
        (pair for pair, both in chances.items() if min(both) >= _RIVAL),
        key=lambda pair: -chances[pair][0] * chances[pair][1],
    )


def what_would_part(cause: str, rival: str | None, ages_min: Mapping[str, float]) -> str:
    """With no rival, what would show whether the cause is there."""
    test = next(
        t for t in INVESTIGATIONS if not t.is_done(ages_min) and t.shows(cause) != t.shows(rival)
    )
    other = f"with {_PHRASES[rival]}" if rival else "without it"
    return (
        f"{test.name}. With {_PHRASES[cause]}: {test.shows(cause)}; "
        f"{other}: {test.shows(rival)}.{test.failing_that}"
    )
