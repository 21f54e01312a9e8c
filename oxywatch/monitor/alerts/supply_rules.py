"""Rules that set oxygen supply against demand, while a pump carries the child or is weaned.

Limits catch a shortage however it came. Trends warn of one that is on its way, by comparing each
minute with the child's own recent past. docs/evidence.md measures them together.
"""

from collections.abc import Mapping

import numpy as np

from oxywatch.models.garix.own_demand import share_of_warm, target_do2i
from oxywatch.models.oxygen import Column
from oxywatch.models.series import highest_lately, last_minutes, lowest_lately
from oxywatch.monitor.alerts.limit_rules import limit_on
from oxywatch.monitor.alerts.profile import Threshold
from oxywatch.monitor.alerts.rule import Condition, Rule, below
from oxywatch.monitor.alerts.watch import FLOW, LOOKBACK_MIN, Watch, earlier
from oxywatch.monitor.chart.pump_runs import GOING_ON_MIN, RISING_BY
from oxywatch.monitor.chart.supply import SupplyLimits
from oxywatch.monitor.derived import STOOD_IN, stand_ins_in_words
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.times import Flags

_CLOSE_TO_TARGET = 1.1
"""Up to this multiple of the limit, there is no alert if measured extraction is within it too."""

_LEAD_IN = {1: 0.6, 2: 0.6, 3: 0.2}
"""The share of the limit that a trend must have shown, by minutes before. A dip or a sensor's
spike has no lead-in, and is over before it has lasted."""

_HARMLESS_OER_AT_C = ((20, 34), (0.14, 0.21))
"""A fall that leaves the needed extraction below this is harmless, as when flow is turned down
for a cold child. It is lower in the cold, where blood gives up less of its oxygen."""

_DIP_SHARE, _DIP_MIN = 0.7, 3
_NOTABLE_OER = 0.28
_STEADY_DELIVERY_SHARE = 0.8
_WASHOUT_MIN = 3
_RECALIBRATION_PCT = 11
"""Calibrating a sensor against a gas can move SvO2 by this much, in one step."""
_JUMP_PCT = 5.5
_STEADY_WITHIN_C = 1.5
_MEASURABLE_FROM_C, _LEAST_MISSING_OER = 27, 0.045
_CURRENT_HB_MIN = 2
_AFTER_WEAN_MIN = 15
_ECMO = PHASES.index("ecmo")


def supply_limits(thresholds: Mapping[str, Threshold]) -> SupplyLimits:
    """What the rows' target follows: the alerts that are on, or demand if neither is.

    No rule reads the columns that these limits set, so one watch serves any profile.
    """
    by_demand, fixed = thresholds["o2_supply_low"], thresholds["o2_do2i_low"]
    oer = by_demand.limit if by_demand.enabled or not fixed.enabled else np.nan
    do2i = fixed.limit if fixed.enabled else np.nan
    return SupplyLimits(oer, oer - by_demand.hysteresis, do2i, do2i + fixed.hysteresis)


def _needed_oer(watch: Watch) -> Column:
    return np.where(watch["do2i"] == 0, np.inf + watch["alert_demand_vo2i"], watch["needed_oer"])


def _needed_do2i(watch: Watch, oer_limit: float) -> Column:
    return target_do2i(
        demand_vo2i=watch["alert_demand_vo2i"],
        do2i=watch["do2i"],
        dissolved_do2i=watch["dissolved_do2i"],
        oer_limit=max(oer_limit, 0.01),
    )


def _has_lead_in(change_pct: Column, threshold: Threshold) -> Flags:
    shown = [earlier(change_pct, ago) > share * threshold.limit for ago, share in _LEAD_IN.items()]
    lead_in: Flags = np.all(shown, axis=0)
    return lead_in


def _temperature_factor(watch: Watch) -> Column:
    """What the change of temperature since the baseline does to demand."""
    now_c = watch.measured("used_temp_c")
    return share_of_warm(now_c) / share_of_warm(now_c / watch.against_baseline("used_temp_c"))


def _delivery_left(watch: Watch) -> Column:
    """Its share of the baseline. Until a gas brings Hb, flow is all that is known of it."""
    do2i = watch.against_baseline("do2i")
    return np.where(np.isnan(do2i), np.fmin(*map(watch.against_baseline, FLOW)), do2i)


def _charted_falls_pct(watch: Watch) -> Column | None:
    """How far a chart's last two rows are below the one before them, allowing for cooling."""
    do2i, ci, temp_c = map(watch.in_last_three_rows, ("do2i", "ci_l_min_m2", "used_temp_c"))
    if do2i is None or ci is None or temp_c is None:
        return None
    supply = np.where(np.isnan(do2i).any(axis=0), ci, do2i)
    left = supply[1:] / np.where(supply[0] > 0, supply[0], np.nan)
    cooling = np.minimum(share_of_warm(temp_c[1:]) / share_of_warm(temp_c[0]), 1.0)
    falls_pct: Column = 100 * (1 - left / cooling)
    return falls_pct


def _hb_is_old(watch: Watch) -> Flags:
    """As when it comes only from gases, or not at all."""
    return ~(highest_lately(watch.measured("hb_age_min"), 5) <= _CURRENT_HB_MIN)


def _rests_on(watch: Watch, at: int) -> str:
    """Sentences on the inputs that were not measured just now."""
    words = stand_ins_in_words(*(int(np.nan_to_num(watch.measured(n)[at])) for n in STOOD_IN))
    age_min = watch["hb_age_min"][at]
    old_hb = f" Hb is {age_min:.0f} minutes old." if age_min > _CURRENT_HB_MIN else ""
    return old_hb + (f" It uses {words}." if words else "")


def _supply_low(watch: Watch, threshold: Threshold) -> Condition:
    needed, limit, do2i = _needed_oer(watch), threshold.limit, watch["do2i"]
    coping = np.maximum(watch["oer"], needed) <= _CLOSE_TO_TARGET * limit
    starting = watch.minute - watch.placing.run_start < GOING_ON_MIN
    going_on = starting & (do2i > RISING_BY * earlier(do2i, 1))
    return Condition(
        (needed > limit) & ~coping & ~going_on,
        needed <= limit - threshold.hysteresis,
        lambda at: (
            f"DO2i is {do2i[at]:.0f}, below the {_needed_do2i(watch, limit)[at]:.0f} mL/min/m² "
            f"that demand needs at {watch['used_temp_c'][at]:.1f} °C.{_rests_on(watch, at)}"
        ),
    )


def _supply_falling(watch: Watch, threshold: Threshold) -> Condition:
    # Delivery that falls only as fast as a cooling child's demand is no fall.
    left = _delivery_left(watch) / np.minimum(_temperature_factor(watch), 1.0)
    needed = np.where(np.isnan(watch["do2i"]), watch["oer"], _needed_oer(watch))
    matters = needed > np.interp(watch["used_temp_c"], *_HARMLESS_OER_AT_C)
    on_ecmo = watch.placing.phase == _ECMO
    if on_ecmo.any():  # where demand is unknown, and often all but flow
        known = [watch.against_baseline(name) for name in ("do2i", *FLOW)]
        left, matters = np.where(on_ecmo, np.fmin.reduce(known), left), matters | on_ecmo
    fall_pct = 100 * (1 - left)
    # A dip on top of a new setting has a lead-in, but is still only a dip.
    dipping = left < _DIP_SHARE * highest_lately(left, _DIP_MIN + 1)
    gradual = _has_lead_in(fall_pct, threshold) & ~dipping
    charted: Flags = np.zeros(len(left), np.bool_)
    if (falls_pct := _charted_falls_pct(watch)) is not None:
        # One low row may have caught a dip, so on a chart the row before is the lead-in.
        charted = ~np.isnan(falls_pct[0] + falls_pct[1])
        fall_pct = np.where(charted, falls_pct[1], fall_pct)
        gradual = np.where(charted, falls_pct[0] > _LEAD_IN[1] * threshold.limit, gradual)

    def explain(at: int) -> str:
        fallen = f"has fallen {fall_pct[at]:.0f}% in "
        fallen += "the last two rows" if charted[at] else "about 10 minutes"
        if on_ecmo[at] or np.isnan(watch["do2i"][at]):
            return f"Flow or delivery {fallen}."
        return (
            f"DO2i {fallen}, allowing for any cooling, "
            f"to {watch['do2i'][at]:.0f} mL/min/m². Check flow and Hb.{_rests_on(watch, at)}"
        )

    return Condition(
        (fall_pct > threshold.limit) & gradual & matters,
        fall_pct <= threshold.limit - threshold.hysteresis,
        explain,
    )


def _is_one_step(watch: Watch) -> Flags:
    """Whether SvO2 has left its baseline in a single small jump, as no circulation makes it."""
    svo2_pct = watch.measured("svo2_pct")
    fall_pct = svo2_pct / watch.against_baseline("svo2_pct") - svo2_pct
    # A jump part-way through a minute shows in two means.
    jump_pct = highest_lately(earlier(svo2_pct, 2) - svo2_pct, 12)
    return (fall_pct <= _RECALIBRATION_PCT) & (jump_pct > 0.7 * fall_pct)


def _is_steady(do2i: Column) -> Flags:
    return lowest_lately(do2i, 6) > _STEADY_DELIVERY_SHARE * highest_lately(do2i, 6)


def _beyond_demand_pct(watch: Watch) -> Column:
    """How far the last 3 minutes' uptake is from the child's demand, where that can be told."""
    beyond_pct = 100 * (watch["total_vo2i"] / watch["alert_demand_vo2i"] - 1)
    svo2_pct = watch.measured("svo2_pct")
    # Tissues lag the probe, and SvO2 lags flow.
    settled = np.ptp(last_minutes(watch["used_temp_c"], 12), axis=0) <= _STEADY_WITHIN_C
    steady = _is_steady(watch["do2i"])
    # Held values would reach back beyond what a watch holds.
    jump_pct = abs(svo2_pct - earlier(svo2_pct, 2)) * _is_steady(watch.measured("do2i"))
    # No recalibration halves uptake, and no spike lasts.
    halved = last_minutes(beyond_pct, 4).max(axis=0) < -50
    told = settled & steady & ((highest_lately(jump_pct, 12) < _JUMP_PCT) | halved)
    middle: Column = np.sort(last_minutes(beyond_pct, 3), axis=0)[1]
    return np.where(told, middle, np.nan)


def _extraction_rise(watch: Watch, threshold: Threshold) -> tuple[Condition, Column]:
    # Rewarming raises uptake and a lower flow raises extraction. Here both are up.
    extraction = watch.against_baseline("oer")
    delivery = _delivery_left(watch)
    uptake = extraction * delivery / _temperature_factor(watch)
    rise_pct = 100 * (np.minimum(uptake, extraction) - 1)
    # After a dip in flow, dark venous blood washes out and looks like a surge.
    washing_out = lowest_lately(delivery, 1 + _WASHOUT_MIN) < _STEADY_DELIVERY_SHARE
    rising = (rise_pct > threshold.limit) & _has_lead_in(rise_pct, threshold)
    rising &= ~washing_out & ~_is_one_step(watch)
    # A rise that is slow, or hidden by dips, still leaves demand behind.
    beyond_pct = _beyond_demand_pct(watch)
    rise_pct = np.fmax(rise_pct, beyond_pct)
    breached = (rising | (beyond_pct > threshold.limit)) & (watch["oer"] > _NOTABLE_OER)
    cleared = (rise_pct <= threshold.limit - threshold.hysteresis) & ~washing_out
    return Condition(breached, cleared, str), rise_pct


def _uptake_rising(watch: Watch, threshold: Threshold) -> Condition:
    rise, rise_pct = _extraction_rise(watch, threshold)
    return rise._replace(
        breached=rise.breached & ~_hb_is_old(watch),
        explain=lambda at: (
            f"Extraction has risen {rise_pct[at]:.0f}% in about 10 minutes, to "
            f"{watch['oer'][at]:.2f}, more than temperature and pump flow explain. Either uptake "
            f"is up, or flow is being lost through an open shunt or vent.{_rests_on(watch, at)}"
        ),
    )


def _extraction_rising(watch: Watch, threshold: Threshold) -> Condition:
    rise, rise_pct = _extraction_rise(watch, threshold)
    return rise._replace(
        breached=rise.breached & _hb_is_old(watch),
        explain=lambda at: (
            f"Extraction has risen {rise_pct[at]:.0f}% in about 10 minutes, to "
            f"{watch['oer'][at]:.2f}.{_rests_on(watch, at)} Take a gas: the cause may be dilution, "
            "flow lost through an open shunt, or a higher demand."
        ),
    )


def _uptake_low(watch: Watch, threshold: Threshold) -> Condition:
    """Blood that passes the tissues by comes back red, while delivery looks ample."""
    short_pct = -_beyond_demand_pct(watch)
    # Colder than this, all of uptake is a few points of SvO2.
    measurable = (watch["used_temp_c"] >= _MEASURABLE_FROM_C) & ~_hb_is_old(watch)
    measurable &= watch["needed_oer"] - watch["oer"] > _LEAST_MISSING_OER
    met = (
        watch["total_vo2i"]
        >= (1 - (threshold.limit - threshold.hysteresis) / 100) * watch["alert_demand_vo2i"]
    )
    return Condition(
        (short_pct > threshold.limit) & (watch["oer"] < _NOTABLE_OER) & measurable,
        met,
        lambda at: (
            f"Uptake is {short_pct[at]:.0f}% below this child's demand, though SvO2 is "
            f"{watch['svo2_pct'][at]:.0f}%. Blood may be shunting past the tissues: check the "
            f"cannulae, pressure, NIRS and lactate.{_rests_on(watch, at)}"
        ),
    )


def _wean_svo2_low(watch: Watch, threshold: Threshold) -> Condition:
    """A heart may cope until the last of the flow is gone, so a wean is watched beyond its end."""
    low = below(watch["svo2_pct"], threshold, "SvO2", "%")
    coming_off = highest_lately(watch.placing.pump_run.astype(np.float64), _AFTER_WEAN_MIN) > 0
    return low._replace(
        breached=low.breached & coming_off,
        explain=lambda at: f"{low.explain(at)} The heart may not be coping without the pump.",
    )


def _svo2_may_be_low(watch: Watch, threshold: Threshold) -> bool:
    return watch.extremes("svo2_pct")[0] < threshold.limit


def _supply_may_be_low(watch: Watch, threshold: Threshold) -> bool:
    return watch.extremes("needed_oer")[1] > threshold.limit or watch.extremes("do2i")[0] == 0


def _has_varied(watch: Watch, share: float, *names: str) -> bool:
    """Whether any of these has lately been below this share of its highest."""
    return any(watch.extremes(n)[0] < share * np.fmax.reduce(watch.measured(n)) for n in names)


def _supply_may_fall(watch: Watch, threshold: Threshold) -> bool:
    charted = watch.in_last_three_rows("ci_l_min_m2") is not None
    return charted or _has_varied(watch, 1 - threshold.limit / 100, "do2i", *FLOW)


def _uptake_may_rise(watch: Watch, _: Threshold) -> bool:
    return watch.extremes("oer")[1] > _NOTABLE_OER


def _extraction_may_rise(watch: Watch, threshold: Threshold) -> bool:
    return _uptake_may_rise(watch, threshold) and bool(_hb_is_old(watch)[LOOKBACK_MIN:].any())


def _uptake_may_be_low(watch: Watch, threshold: Threshold) -> bool:
    share = watch["total_vo2i"] / watch["alert_demand_vo2i"]
    return bool((share[LOOKBACK_MIN - 2 :] < 1 - threshold.limit / 100).any())


SUPPLY_RULES = (
    Rule("o2_supply_low", ("bypass",), _supply_low, FLOW, _supply_may_be_low),
    Rule("o2_supply_falling", ("bypass", "ecmo"), _supply_falling, FLOW, _supply_may_fall),
    Rule("o2_uptake_rising", ("bypass",), _uptake_rising, ("svo2_pct",), _uptake_may_rise),
    Rule(
        "o2_extraction_rising", ("bypass",), _extraction_rising, ("svo2_pct",), _extraction_may_rise
    ),
    Rule("o2_uptake_low", ("bypass",), _uptake_low, ("svo2_pct",), _uptake_may_be_low),
    limit_on("svo2_pct", below, "o2_svo2_low", ("bypass",)),
    Rule(
        "o2_wean_svo2_low",
        ("weaning", "ultrafiltration", "post_bypass"),
        _wean_svo2_low,
        ("svo2_pct",),
        _svo2_may_be_low,
    ),
)
