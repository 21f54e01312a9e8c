"""Plain limits on blood gases. The newest gas that has a value is judged, however late it came.

Where it is not sure which is the newest, the worst of those that may be is judged.
"""

from collections.abc import Callable, Sequence

import numpy as np

from oxywatch.models.oxygen import HCT_PCT_PER_HB_G_DL, Column
from oxywatch.monitor.alerts.profile import Threshold
from oxywatch.monitor.alerts.rule import IN_CARE, Condition, Rule, Side, above, below, unit_of
from oxywatch.monitor.alerts.watch import GAS_FRESH_MS, GAS_SET_MS, Watch
from oxywatch.monitor.chart.minutes import held
from oxywatch.monitor.chart.specimens import Specimen
from oxywatch.monitor.signals import FRESH_MIN, SIGNALS
from oxywatch.monitor.times import MINUTE_MS, Flags, Integers, open_minute, rfc3339

_LATE_MIN = 15
_SLOW_CLOCK_MS = 90 * MINUTE_MS
"""How late an analyser's clock alone can make a gas look: a missed summer time, and some drift."""
_ARTERIAL, _VENOUS = ("arterial",), ("svc", "mixed_venous")
_ANY_SITE = (*_ARTERIAL, *_VENOUS, "other", None)

_COOLED_BELOW_C = 35
_Cooling = Callable[[float, float], float]
"""Takes a value as the analyser reads it, at 37 °C, to a child who is so many degrees colder."""


def _ph_when_cooled(ph: float, by_c: float) -> float:
    return ph + 0.0147 * by_c


def _pco2_when_cooled(pco2_mmhg: float, by_c: float) -> float:
    return float(pco2_mmhg * 10 ** (-0.0185 * by_c))


def _gas_limit(
    name: str,
    signal: str,
    side: Side,
    label: str,
    sites: Sequence[str | None] = _ANY_SITE,
    cooling: _Cooling | None = None,
) -> Rule:
    """Under pH-stat a cold child's gas reads as acid at 37 °C, which `cooling` allows for."""

    def check(watch: Watch, threshold: Threshold) -> Condition:
        gases = _gases_with(signal, sites, watch)
        values = [gas.value(signal) for gas in gases]
        cooled_c = [_cooled_by_c(gas, watch) if cooling else 0 for gas in gases]
        if cooling:
            values = list(map(cooling, values, cooled_c))
        newest = _worst_of_the_newest(gases, values, min if side is below else max, watch)
        judged = np.array([*values, np.nan])[newest]
        condition = side(judged, threshold, label, unit_of(signal), SIGNALS[signal].decimals)

        def explain(at: int) -> str:
            by_c = cooled_c[newest[at]]
            cold = f" That is at the child's {37 - by_c:.0f} °C." if by_c else ""
            return condition.explain(at) + cold + _lateness(gases[newest[at]])

        cleared = condition.cleared | taken_back(signal, judged, watch)
        return condition._replace(cleared=cleared, explain=explain)

    def may_breach(watch: Watch, threshold: Threshold) -> bool:
        for gas in watch.gases:
            value = gas.gas.fields.get(signal, threshold.limit)
            past = value < threshold.limit if side is below else value > threshold.limit
            if past and gas.site in sites:
                return True
        return False

    return Rule(name, IN_CARE, check, may_breach=may_breach)


def _hb_low(watch: Watch, threshold: Threshold) -> Condition:
    """From a gas or from the pump's own sensor, whichever is newer."""
    gases = _gases_with("hb_g_dl", _ANY_SITE, watch)
    values = [gas.value("hb_g_dl") for gas in gases]
    newest = _worst_of_the_newest(gases, values, min, watch)
    of_gas = np.array([*values, np.nan])[newest]
    drawn = np.array([*(gas.drawn_by_ms() // MINUTE_MS for gas in gases), np.nan])
    drawn = drawn[newest_gas(gases, watch)]
    sampled, age_min = held(_sampled_hb(watch), watch.minute, GAS_FRESH_MS // MINUTE_MS)
    from_gas = np.isnan(sampled) | (watch.minute - drawn < age_min)
    hb_g_dl = np.where(from_gas, of_gas, sampled)
    condition = below(hb_g_dl, threshold, "Hb", " g/dL", 1)

    def explain(at: int) -> str:
        return condition.explain(at) + (_lateness(gases[newest[at]]) if from_gas[at] else "")

    cleared = condition.cleared | taken_back("hb_g_dl", hb_g_dl, watch)
    return condition._replace(cleared=cleared, explain=explain)


def _hb_may_be_low(watch: Watch, threshold: Threshold) -> bool:
    gases = _gases_with("hb_g_dl", _ANY_SITE, watch)
    of_gases = any(gas.value("hb_g_dl") < threshold.limit for gas in gases)
    return of_gases or bool((_sampled_hb(watch)[1] < threshold.limit).any())


def _sampled_hb(watch: Watch) -> tuple[Integers, Column]:
    means = watch.chart.means
    of_hct = means["hct_pct"] / HCT_PCT_PER_HB_G_DL
    hb_g_dl = np.where(np.isnan(means["hb_g_dl"]), of_hct, means["hb_g_dl"])
    known = ~np.isnan(hb_g_dl)
    return means.minute[known], hb_g_dl[known]


def _gases_with(signal: str, sites: Sequence[str | None], watch: Watch) -> list[Specimen]:
    return [gas for gas in watch.gases if gas.site in sites and gas.has(signal)]


def newest_gas(gases: Sequence[Specimen], watch: Watch) -> Integers:
    """For each minute, the position of the last gas drawn by then, or -1 if that is stale."""
    drawn = np.array([gas.drawn_by_ms() // MINUTE_MS for gas in gases], dtype=np.int64)
    stale_ms = np.array([*(gas.gas.received_ms + GAS_FRESH_MS for gas in gases), 0])
    newest = drawn.searchsorted(watch.minute, side="right") - 1
    return np.where(watch.minute * MINUTE_MS <= stale_ms[newest], newest, -1)


def _worst_of_the_newest(
    gases: Sequence[Specimen], values: Sequence[float], worst: Callable[..., int], watch: Watch
) -> Integers:
    """As `newest_gas`, but the worst of it, any just drawn elsewhere, and any maybe newer."""
    last_by_site: dict[str | None, int] = {}
    maybe_newest: list[int] = []
    judged = []
    for position, gas in enumerate(gases):
        last_by_site[gas.site] = position
        since_ms = gas.drawn_by_ms() - GAS_SET_MS
        together = [at for at in last_by_site.values() if gases[at].drawn_by_ms() >= since_ms]
        rivals = [at for at in maybe_newest if _may_be_newer(gases[at], gas, watch)]
        maybe_newest = [*rivals, position]
        judged.append(worst(sorted({*together, *rivals}, reverse=True), key=values.__getitem__))
    return np.array([*judged, -1])[newest_gas(gases, watch)]


def _may_be_newer(gas: Specimen, stamped_later: Specimen, watch: Watch) -> bool:
    """It came after the other, and no later than a slow clock would explain."""
    if gas.gas.received_ms <= stamped_later.drawn_by_ms():
        return False
    came_ms, other_ms = (
        g.first_received_ms(watch.chart.of_type("gas")) for g in (gas, stamped_later)
    )
    return other_ms < came_ms <= gas.time_ms + _SLOW_CLOCK_MS


def taken_back(signal: str, values: Column, watch: Watch) -> Flags:
    """Withdrawing the last value is news, not missing data: with none left, it clears."""
    chart = watch.chart
    first_closes = [
        open_minute(specimen.gas.due_ms)
        for specimen in chart.specimens
        if not (specimen.standing and specimen.has(signal))
        and (not specimen.standing or any(map(specimen.gas.fields.get, ("revision", "replaces"))))
        and specimen.once_had(signal, chart.of_type("gas"))
        and not any(_has_replaced(other, specimen, signal) for other in chart.specimens)
    ]
    cleared: Flags = np.isnan(values) & np.isin(watch.minute, first_closes)
    return cleared


def _has_replaced(gas: Specimen, withdrawn: Specimen, signal: str) -> bool:
    known = open_minute(gas.gas.due_ms) <= open_minute(withdrawn.gas.due_ms)
    return known and gas.standing and gas.has(signal) and gas.time_ms > withdrawn.time_ms


def _cooled_by_c(gas: Specimen, watch: Watch) -> float:
    drawn = np.array([gas.drawn_by_ms() // MINUTE_MS])
    for name in ("temp_c", "pump_temp_c"):
        [temp_c], _ = held(watch.chart.means.observed(name), drawn, FRESH_MIN)
        if not np.isnan(temp_c):
            return 37 - float(temp_c) if temp_c < _COOLED_BELOW_C else 0
    return 0


def _lateness(gas: Specimen) -> str:
    late = gas.gas.received_ms - gas.time_ms > _LATE_MIN * MINUTE_MS
    return f" Late: drawn at {rfc3339(gas.time_ms)}." if late else ""


GAS_RULES = (
    _gas_limit("lactate_high", "lactate_mmol_l", above, "Lactate"),
    _gas_limit("ph_low", "ph", below, "pH", cooling=_ph_when_cooled),
    _gas_limit("ph_high", "ph", above, "pH"),
    _gas_limit("pco2_high", "pco2_mmhg", above, "PCO2", cooling=_pco2_when_cooled),
    _gas_limit("pco2_low", "pco2_mmhg", below, "PCO2"),
    _gas_limit("pao2_low", "po2_mmhg", below, "PaO2", _ARTERIAL),
    _gas_limit("arterial_so2_low", "so2_pct", below, "Arterial saturation", _ARTERIAL),
    _gas_limit("venous_so2_low", "so2_pct", below, "Venous saturation", _VENOUS),
    Rule("hb_low", IN_CARE, _hb_low, ("hb_g_dl", "hct_pct"), _hb_may_be_low),
)
