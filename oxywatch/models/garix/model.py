"""A set of GARIX coefficients: its file, its demand and its forecasts."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from oxywatch.models.garix.demand import Demand
from oxywatch.models.garix.dynamics import Dynamics, expit
from oxywatch.models.garix.intervals import half_widths, trailing_mean
from oxywatch.models.garix.perfusion import Features, Perfusion
from oxywatch.models.model_files import Provenance, load_json, save_json
from oxywatch.models.oxygen import Column
from oxywatch.models.runtime import WEIGHTS

__all__ = ["SHIPPED", "Forecast", "Garix", "Perfusion", "Provenance"]

SHIPPED = WEIGHTS / "garix.json"
FORMAT = 1
HORIZON_MIN = 10
_ANCHOR_MIN = 10


@dataclass(frozen=True, slots=True)
class Forecast:
    """Extraction with settings held, for each row of a run. NaN where the model abstains."""

    oer_next: Column
    oer_next_lo: Column
    oer_next_hi: Column
    oer_10: Column


class Garix(msgspec.Struct, dict=True, frozen=True, kw_only=True, tag_field="model", tag="garix"):
    format: int = FORMAT
    provenance: Provenance
    demand: Demand
    dynamics: Dynamics

    @classmethod
    def load(cls, path: Path | None = None) -> "Garix":
        """The model in a file that `train garix` wrote, or the shipped one."""
        return load_json(path or SHIPPED, cls, "GARIX", FORMAT)

    def save(self, path: Path) -> None:
        save_json(path, self)

    @cached_property
    def version(self) -> str:
        """Names the origin and the coefficients, so an edited file cannot keep its version."""
        digest = hashlib.sha256(msgspec.json.encode((self.demand, self.dynamics))).hexdigest()
        return f"garix-{self.provenance.origin}-{digest[:8]}"

    def demand_vo2i(self, temp_c: Column, age_days: Column, weight_kg: Column) -> Column:
        """In mL/min/m². NaN where an input is unknown or outside what the model was built for."""
        return self.demand.vo2i(temp_c, age_days, weight_kg)

    def forecast(self, history: Perfusion) -> Forecast:
        """Each row's forecast uses only that row and earlier ones."""
        features = Features.of(history)
        path = self.dynamics.evolve(features.levels[0], self.held_drive(features, HORIZON_MIN))

        # Rows too early to show a forecast still have one, and its error sizes the first intervals.
        scored = features.steps > 0
        errors = np.abs(features.levels[0, 1:] - path[0, :-1])[scored[1:]]
        half_width = half_widths(errors, self.dynamics.sigma)[np.cumsum(scored)]

        logits = np.array([path[0], path[0] - half_width, path[0] + half_width, path[-1]])
        return Forecast(*np.where(features.steps >= self.dynamics.lags, expit(logits), np.nan))

    def held_drive(self, features: Features, minutes: int) -> Column:
        """What moves extraction in each of the minutes after each row, if settings are held."""
        # Children differ from the population's demand, and would be forecast to drift towards it.
        # The offset stays here: it would hide a real deficit if it reached the demand for alerts.
        known = ~np.isnan(features.log_need)
        excess = np.log(expit(features.levels[0])) - features.log_need
        offset = np.zeros(len(known))
        offset[known] = trailing_mean(excess[known], _ANCHOR_MIN)

        drive = np.empty((minutes, len(known)))
        drive[:] = -self.dynamics.kappa * (features.log_need + offset)
        drive[: self.dynamics.lags] += self.dynamics.echoes(features.changes)[:minutes]
        return drive
