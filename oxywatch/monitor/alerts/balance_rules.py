"""Rules that set oxygen supply against demand off the pump.

They judge the balance model's lasting extraction, which leaves out a bout of crying. Children rest
at very different levels, so one rule has a fixed limit and another watches the change from the
child's own. docs/balance.md measures them together.
"""

import numpy as np

from oxywatch.monitor.alerts.balance_causes import off_pump_since, what_moved
from oxywatch.monitor.alerts.gas_rules import newest_gas, taken_back
from oxywatch.monitor.alerts.profile import Threshold
from oxywatch.monitor.alerts.rule import Condition, Rule, above
from oxywatch.monitor.alerts.watch import Watch
from oxywatch.monitor.chart.specimens import VENOUS_SITES, Specimen
from oxywatch.monitor.times import HOUR_MS, MINUTE_MS, Flags, open_minute

_NO_PUMP = ("pre_bypass", "post_bypass", "transport", "icu")

_NOTABLE_OER = 0.35
"""Below this, the body has oxygen in hand, whatever else has changed."""
_AMPLE_OER = 0.3
_SURELY_FLOODED = 1.3
"""The low end of the interval of Qp:Qs must be above this."""
_RECENT_MIN = 60

_LACTATE = "lactate_mmol_l"
_NOTABLE_LACTATE, _LEAST_LACTATE_RISE = 2.5, 0.7
_LACTATES_APART_MS = range(20 * MINUTE_MS, 12 * HOUR_MS)
"""Any closer, or any smaller a rise, and the analyser's error would pass for a trend."""
_LATELY_MS = 2 * HOUR_MS


def _in_full(watch: Watch, at: int) -> str:
    svo2, low, high = (watch.estimated(f"svo2_est_{end}")[at] for end in ("pct", "lo", "hi"))
    return (
        f"Venous saturation is about {svo2:.0f}% ({low:.0f} to {high:.0f}). {what_moved(watch, at)}"
    )


def _over(recovered: Flags, breached: Flags, watch: Watch) -> Flags:
    """With no news of the venous side the estimate drifts back to rest, and that is no recovery.
    But once a gas is withdrawn or corrected, an alert stands only if it still breaches."""
    amended = [
        open_minute(each.gas.due_ms)
        for each in watch.chart.specimens
        if each.site in VENOUS_SITES and (not each.standing or each.gas.fields.get("revision"))
    ]
    seen = watch.estimated("venous_age_min") <= _RECENT_MIN
    over: Flags = (recovered & seen) | (np.isin(watch.minute, amended) & ~breached)
    return over


def _extraction_high(watch: Watch, threshold: Threshold) -> Condition:
    oer = watch.estimated("oer_lasting")
    high = above(oer, threshold, "Estimated extraction", "", 2)
    # A child who rests near the limit would otherwise never be clear of it.
    settled = (oer <= watch.estimated("oer_own")) & (
        oer <= threshold.limit - threshold.hysteresis / 2
    )
    return high._replace(
        cleared=_over(high.cleared | settled, high.breached, watch),
        explain=lambda at: f"{high.explain(at)} {_in_full(watch, at)}",
    )


def _extraction_climbing(watch: Watch, threshold: Threshold) -> Condition:
    oer, own = watch.estimated("oer_lasting"), watch.estimated("oer_own")
    rise = above(oer - own, threshold, "", "")
    climbing = rise.breached & (oer > _NOTABLE_OER)
    return Condition(
        climbing,
        _over(rise.cleared | (oer <= _AMPLE_OER), climbing, watch),
        lambda at: (
            f"Estimated extraction has climbed to {oer[at]:.2f}, from this child's own "
            f"{own[at]:.2f}. {_in_full(watch, at)}"
        ),
    )


def _overcirculation(watch: Watch, threshold: Threshold) -> Condition:
    qp_qs, low, high = map(watch.estimated, ("qp_qs", "qp_qs_lo", "qp_qs_hi"))
    oer = watch.estimated("oer_lasting")
    flooded = above(qp_qs, threshold, "", "")
    harmful = flooded.breached & (low > _SURELY_FLOODED) & (oer > _NOTABLE_OER)
    unmixed = np.isnan(qp_qs) & ~np.isnan(oer)
    return Condition(
        harmful,
        _over(flooded.cleared | (oer <= _AMPLE_OER), harmful, watch) | unmixed,
        lambda at: (
            f"Estimated Qp:Qs is {qp_qs[at]:.1f} ({low[at]:.1f} to {high[at]:.1f}): the lungs may "
            f"be taking the body's flow. {_in_full(watch, at)}"
        ),
    )


def _lactate_rising(watch: Watch, threshold: Threshold) -> Condition:
    gases = [gas for gas in watch.gases if gas.has(_LACTATE)]
    newest = newest_gas(gases, watch)
    changes = [*(_lactate_change(gas, watch) for gas in gases), [np.nan] * 3]
    lactate, rise, hours = np.array(changes)[newest].T
    rate = (rise / hours).round(6)
    rising = (rise >= _LEAST_LACTATE_RISE) & (lactate >= _NOTABLE_LACTATE)
    return Condition(
        rising & (rate >= threshold.limit),
        (~np.isnan(lactate) & ~(rate > threshold.limit - threshold.hysteresis))
        | taken_back(_LACTATE, lactate, watch),
        lambda at: (
            f"Lactate has risen from {lactate[at] - rise[at]:.1f} to {lactate[at]:.1f} mmol/L, "
            f"which is {rate[at]:.1f} an hour. {what_moved(watch, at)}"
        ),
    )


def _lactate_change(gas: Specimen, watch: Watch) -> list[float]:
    """Its lactate, and its steepest rise with the hours that took: from any gas of the last two
    hours, or else from the last. Lactate rises on the pump, so both must be from after any."""
    lactate, drawn_ms = gas.value(_LACTATE), gas.drawn_by_ms()
    since_ms = off_pump_since(watch.timeline, drawn_ms // MINUTE_MS) * MINUTE_MS
    rises: list[tuple[float, float]] = []
    for earlier in reversed(watch.chart.specimens):
        apart_ms = drawn_ms - earlier.drawn_by_ms()
        if earlier.time_ms < since_ms or (rises and apart_ms > _LATELY_MS):
            break
        if earlier.standing and earlier.has(_LACTATE) and apart_ms in _LACTATES_APART_MS:
            rises.append((round(lactate - earlier.value(_LACTATE), 6), apart_ms / HOUR_MS))
    steepest = max(
        rises,
        key=lambda each: (each[0] >= _LEAST_LACTATE_RISE, each[0] / each[1]),
        default=(np.nan, np.nan),
    )
    return [lactate, *steepest]


def _may_be_high(watch: Watch, threshold: Threshold) -> bool:
    return bool((watch.estimates.columns["oer_lasting"] > threshold.limit).any())


def _may_be_climbing(watch: Watch, threshold: Threshold) -> bool:
    columns = watch.estimates.columns
    return bool((columns["oer_lasting"] - columns["oer_own"] > threshold.limit).any())


def _may_be_flooded(watch: Watch, threshold: Threshold) -> bool:
    return bool((watch.estimates.columns["qp_qs"] > threshold.limit).any())


def _lactate_is_notable(watch: Watch, threshold: Threshold) -> bool:
    return any(gas.gas.fields.get(_LACTATE, 0) >= _NOTABLE_LACTATE for gas in watch.gases)


BALANCE_RULES = (
    Rule("o2_extraction_high", _NO_PUMP, _extraction_high, may_breach=_may_be_high),
    Rule("o2_extraction_climbing", _NO_PUMP, _extraction_climbing, may_breach=_may_be_climbing),
    Rule("o2_overcirculation", _NO_PUMP, _overcirculation, may_breach=_may_be_flooded),
    Rule("o2_lactate_rising", _NO_PUMP, _lactate_rising, may_breach=_lactate_is_notable),
)
