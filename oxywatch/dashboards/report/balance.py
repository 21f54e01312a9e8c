"""A case's oxygen balance in intensive care, for its report."""

from dataclasses import dataclass

import numpy as np

from oxywatch.dashboards.report.record import ReviewedCase
from oxywatch.dashboards.venous_gases import venous_gases
from oxywatch.monitor.columns import Row
from oxywatch.monitor.derived import MINUTE_NUMBERS
from oxywatch.monitor.events import PHASES


@dataclass(frozen=True, slots=True)
class BalanceSummary:
    icu_min: int
    estimated_min: int
    below_40_min: int
    below_50_min: int
    lowest: Row
    """The minute of the lowest estimate, with its columns."""
    highest_oer: float
    gases: list[Row]
    predicted: int
    """How many of the gases had a prediction."""
    covered: int
    rmse_pct: float | None


def summarise(record: ReviewedCase) -> BalanceSummary | None:
    """None where no minute in intensive care has an estimate."""
    rows = record.rows
    in_icu = rows.placing.phase == PHASES.index("icu")
    estimate = np.where(in_icu, rows["svo2_est_pct"], np.nan)
    known = ~np.isnan(estimate)
    if not known.any():
        return None
    at = np.nanargmin(estimate)
    gases = venous_gases(record.scored.rows("gases"))
    judged = [gas for gas in gases if "so2_error_pct" in gas]
    errors = [gas["so2_error_pct"] for gas in judged]
    return BalanceSummary(
        icu_min=sum(s.stop - s.start for s in record.stretches if s.phase == "icu"),
        estimated_min=int(known.sum()),
        below_40_min=int((estimate < 40).sum()),
        below_50_min=int((estimate < 50).sum()),
        lowest={"minute": int(rows.minute[at])} | {n: rows[n][at] for n in MINUTE_NUMBERS},
        highest_oer=float(rows["oer_est"][known].max()),
        gases=gases,
        predicted=len(judged),
        covered=sum(g["predicted_so2_lo"] <= g["so2_pct"] <= g["predicted_so2_hi"] for g in judged),
        rmse_pct=float(np.sqrt(np.mean(np.square(errors)))) if errors else None,
    )
