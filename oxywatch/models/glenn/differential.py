"""The causes, the combinations of them that a child may have, and what their probabilities say."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from oxywatch.models.glenn.circulation import MECHANISMS
from oxywatch.models.oxygen import Column

CAUSES = (*MECHANISMS, "hypovolaemia", "low_paco2", "anaemia")
ANAEMIA_G_DL = 11
LOW_PACO2_MMHG = 35

OUTCOMES: tuple[tuple[str, ...], ...] = tuple(
    (*others, *anaemia)
    for anaemia in ((), ("anaemia",))
    for count in (1, 0, 2)
    for others in combinations(CAUSES[:-1], count)
)
"""Up to two causes, with or without anaemia. The order is that of the network's outputs."""

HAS = np.array([[cause in outcome for cause in CAUSES] for outcome in OUTCOMES])
"""By outcome and cause."""

RULED_OUT_BELOW = 1 / 7

_OF_THE_FIVE = HAS[:, : len(MECHANISMS)]
_SHARES = _OF_THE_FIVE / np.maximum(_OF_THE_FIVE.sum(axis=1, keepdims=True), 1)


_DOUBT = 1.3
"""With it, a wrong cause passes 80% in 1 in 150 of the training simulator's children."""
_SUREST = 0.95
"""One moved transducer, or a cause that the model does not know, can mislead it entirely."""


def discounted(probability: float) -> float:
    """A probability as it is shown. Odds above even are shrunk, since they rest on assumptions."""
    if probability <= 0.5:
        return probability
    against = max(1 - probability, 0) / probability
    return min(float(1 / (1 + against ** (1 / _DOUBT))), _SUREST)


@dataclass(frozen=True, slots=True)
class Differential:
    probabilities: Column
    """Of each of `OUTCOMES`, for one child."""

    def present(self) -> dict[str, float]:
        """Each cause's probability of being at work, alone or not. The likeliest comes first."""
        each = zip(CAUSES, (self.probabilities @ HAS).tolist(), strict=True)
        return dict(sorted(each, key=lambda pair: -pair[1]))

    def instead(self, cause: str, of: str) -> float:
        """The probability that the one is at work and the other is not."""
        return float(self.probabilities @ (HAS[:, CAUSES.index(cause)] > HAS[:, CAUSES.index(of)]))

    def no_cause(self) -> float:
        return float(self.probabilities[OUTCOMES.index(())])

    def none_of_the_five(self) -> float:
        return float(self.probabilities @ ~_OF_THE_FIVE.any(axis=1))

    def among_the_five(self) -> Column:
        """Of `MECHANISMS`, given that one is at work. Two at once have half each."""
        shares: Column = self.probabilities @ _SHARES
        return shares / float(shares.sum())

    def suspects(self) -> list[str]:
        """The likeliest cause, and each other with a fair chance, given that any is at work."""
        first, *others = present = self.present()
        least = RULED_OUT_BELOW * float(self.probabilities @ HAS.any(axis=1))
        return [first, *(cause for cause in others if present[cause] >= least)]
