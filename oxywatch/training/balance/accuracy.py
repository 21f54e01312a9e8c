"""How well venous saturation was estimated, beside the last gas carried forward."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from scipy.stats import mannwhitneyu, norm

from oxywatch.models.balance.estimate import Z_90
from oxywatch.models.oxygen import Column

CHANCE_BANDS = (0, 0.1, 0.3, 0.7, 0.9, 1)


@dataclass(frozen=True, slots=True)
class Estimated:
    """Each array has an element for each true value. All are in points of saturation."""

    true: Column
    mean: Column
    sd: Column
    last_gas: Column
    """NaN before a patient's first."""

    @classmethod
    def within(
        cls, true: Column, mean: Column, low: Column, high: Column, last_gas: Column
    ) -> "Estimated":
        """From a 90% interval, of which one end may have been cut short at what is possible."""
        return cls(true, mean, np.maximum(mean - low, high - mean) / Z_90, last_gas)

    @classmethod
    def joined(cls, parts: Sequence["Estimated"]) -> "Estimated":
        """Without the values for which the model abstained."""
        columns = np.hstack([np.empty((4, 0)), *(np.array(astuple(part)) for part in parts)])
        return cls(*columns[:, ~np.isnan(columns[1])])

    def rmse(self) -> float:
        return _rms(self.mean - self.true)

    def rmse_beside_last_gas(self) -> tuple[float, float]:
        """Ours and the last gas's, both over the values that have a last gas."""
        known = ~np.isnan(self.last_gas)
        return _rms((self.mean - self.true)[known]), _rms((self.last_gas - self.true)[known])

    def bias(self) -> float:
        return float(np.mean(self.mean - self.true))

    def coverage(self) -> float:
        """The share inside their 90% interval."""
        return float(np.mean(abs(self.mean - self.true) <= Z_90 * self.sd))

    def surprise(self) -> float:
        """The mean negative log density, which rewards an interval that is narrow and honest."""
        return float(np.mean(np.log(self.sd) + ((self.mean - self.true) / self.sd) ** 2 / 2))

    def auroc(self, below_pct: float) -> float:
        """NaN where every value is on one side."""
        low, z = self.true < below_pct, (below_pct - self.mean) / self.sd
        if low.all() or not low.any():
            return np.nan
        return float(mannwhitneyu(z[low], z[~low]).statistic / (low.sum() * (~low).sum()))

    def calibration(self, below_pct: float) -> list[tuple[int, float, float]]:
        """By `CHANCE_BANDS`: the count, their mean chance, and the share that were below."""
        chance = norm.cdf(below_pct, self.mean, self.sd)
        band = np.digitize(chance, CHANCE_BANDS[1:-1])
        return [
            (int(own.sum()), chance[own].mean(), (self.true[own] < below_pct).mean())
            if (own := band == number).any()
            else (0, np.nan, np.nan)
            for number in range(len(CHANCE_BANDS) - 1)
        ]


def _rms(errors: Column) -> float:
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else np.nan
