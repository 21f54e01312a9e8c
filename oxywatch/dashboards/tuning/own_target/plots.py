"""The geometry of a family's two plots, which own_target.html draws as SVG."""

from dataclasses import dataclass

import numpy as np

from oxywatch.dashboards.report.charts import round_ticks
from oxywatch.dashboards.tuning.own_target.analysis import Curve
from oxywatch.dashboards.tuning.own_target.exposure import TARGETS
from oxywatch.models.garix.own_demand import WARM_DEMAND_ML_MIN_M2
from oxywatch.models.oxygen import Column

LEFT, RIGHT = 36, 426
_RATIO_Y, _GAIN_Y = (150, 22), (262, 182)
"""Each plot's bottom and top."""
_RATIOS = (0.5, 1, 2, 4, 8)
_FEWEST_EXPOSED = 0.05


@dataclass(frozen=True, slots=True)
class FamilyPlot:
    targets: list[tuple[float, str, str]]
    """Each tick's place, and its two lines."""
    ticks: list[tuple[float, float]]
    no_link_y: float
    tuning: str
    held_out: str
    held_out_band: str
    gain: str
    interval: tuple[float, float]
    best: float


def plot(curve: Curve, most_gain: float) -> FamilyPlot:
    """Stricter targets lie to the right. `most_gain` puts the families on one scale."""
    targets, gains = TARGETS[curve.family], round_ticks(0, max(most_gain, 10), 4)

    def x(target: Column | float) -> Column:
        share = np.asarray(target - targets[0]) / (targets[-1] - targets[0])
        return np.asarray(np.interp(share, [0, 1], [LEFT, RIGHT])).round(1)

    def ratio_y(ratio: Column) -> Column:
        return np.interp(np.log(ratio), np.log([_RATIOS[0], _RATIOS[-1]]), _RATIO_Y).round(1)

    def gain_y(gain: Column) -> Column:
        return np.interp(gain, [0, gains[-1]], _GAIN_Y).round(1)

    # Below a target that hardly anyone crossed, a ratio is noise.
    shown = (curve.exposed >= _FEWEST_EXPOSED) & ~np.isnan(sum(curve.odds_ratios.values()))[0]
    across = x(targets)[shown]
    held_out, low, high = ratio_y(curve.odds_ratios["held_out"][:, shown])
    if curve.family == "fixed":
        labels = [(t, f"{t:g}", "") for t in targets[4::5]]
    else:
        labels = [(t, f"{t:.0%}", f"{WARM_DEMAND_ML_MIN_M2 / t:.0f}") for t in targets[::5]]
    heights = [*ratio_y(np.array(_RATIOS)).tolist(), *gain_y(np.array(gains)).tolist()]
    return FamilyPlot(
        targets=[(x(target).item(), label, warm) for target, label, warm in labels],
        ticks=list(zip(heights, [*_RATIOS, *gains], strict=True)),
        no_link_y=heights[_RATIOS.index(1)],
        tuning=_points(across, ratio_y(curve.odds_ratios["tuning"][0, shown])),
        held_out=_points(across, held_out),
        held_out_band=f"{_points(across, low)} {_points(across[::-1], high[::-1])}",
        gain=_points(x(targets), gain_y(curve.gain)),
        interval=(x(curve.interval[0]).item(), x(curve.interval[1]).item()),
        best=x(curve.best).item(),
    )


def _points(x: Column, y: Column) -> str:
    return " ".join(f"{a},{b}" for a, b in zip(x.tolist(), y.tolist(), strict=True))
