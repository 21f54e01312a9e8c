"""The oxygen balance off the pump: what the chart gives the model, and where the model has got."""

import numpy as np

from oxywatch.models.balance.estimate import Balances, Evidence, Waypoint, estimate, waypoint_by
from oxywatch.models.balance.filtering import Filter
from oxywatch.models.balance.physiology import READINGS, fick_gap
from oxywatch.models.oxygen import Column
from oxywatch.monitor.chart.chart import NIRS_RANGE_PCT, Chart
from oxywatch.monitor.chart.means import Means
from oxywatch.monitor.chart.minutes import Minutes, held, of_case
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.specimens import VENOUS_SITES, Specimen
from oxywatch.monitor.chart.substitutes import served
from oxywatch.monitor.derived import MINUTE_POSITION
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import CEREBRAL_NIRS, FRESH_MIN, POSITION, SIGNALS, positions_of
from oxywatch.monitor.times import MINUTE_MS, Integers

ESTIMATE_LASTS_MIN = 120
"""Alerts judge the newest estimate for this long, as from one charted row to the next."""

_SAMPLED = {
    "spo2_pct": (30, 100),
    "spo2_post_pct": (30, 100),
    "spo2_pre_pct": (30, 100),
    **dict.fromkeys((*CEREBRAL_NIRS, "nirs_somatic_pct"), NIRS_RANGE_PCT),
    "hr_bpm": (30, 300),
    "map_mmhg": (12, 200),
    "temp_c": (32, 42),
    "cardiac_output_l_min": (0, 25),
    "catheter_svo2_pct": (1, 100),
}
"""The bedside signals that count, and the range of each in which it says anything of the gap.
Outside it a probe has slipped, or else plain limits are what the child needs."""
_POSITIONS = np.array(positions_of(_SAMPLED))[:, None, None]
_LOW, _HIGH = np.array(list(_SAMPLED.values())).T[:, :, None, None]
_AGES_MIN = np.arange(FRESH_MIN + 1)[:, None]

_MISLABELLED_ARTERIAL, _MISLABELLED_VENOUS = 20, 3
"""An arterial gas this far below SpO2, or a venous one no further, is from the other side."""
_MOST_OVER_READ = 0.3
"""For each point that SpO2 is below 100."""
_SPO2_LASTS_MIN, _JUST_BEFORE_MS = 50, 15 * MINUTE_MS
_ADULT_DAYS = 18 * 365.25
"""In real adults after surgery, heart rate and pressure made the estimate worse."""
_WIDEST_FICK_GAP = 80
_NOTABLY_EARLY_MIN, _RUN_UP_MIN = 2, 120
_KEPT_EVERY_MIN, _ALL_KEPT = 60, 4
_ECMO = PHASES.index("ecmo")
_DECIMALS = {"svo2": 1, "oer": 3, "qp": 2}
"""By a column's first word. With more, one late sample would revise hours of rows."""
_MIXING_ONLY = ("qp_qs", "qp_qs_lo", "qp_qs_hi")


def estimates(chart: Chart, timeline: Timeline, model: Filter, start: int, stop: int) -> Balances:
    """For the minutes from `start`, or a little earlier, to before `stop`."""
    since = waypoint_by(chart.balance, start)
    given = readings(chart, timeline, chart.means, since.before, stop, stop)
    found, waypoints = estimate(model, since, given)
    _keep(chart, [each for each in waypoints if each.before <= stop])
    return _only_mixing_qp_qs(found, chart)


def as_heard(
    stated: Balances, heard: Chart, timeline: Timeline, model: Filter, start: int, stop: int
) -> Balances:
    """For alerts, which cannot wait for the time that a fast clock states.

    A minute in which values came early is estimated from the last hours, as they were heard.
    """
    late_min = heard.news.late_min
    early = late_min.minute[(late_min.values <= -_NOTABLY_EARLY_MIN).any(axis=0)]
    early = early[(early > max(stated.minute[0], start - ESTIMATE_LASTS_MIN)) & (early < stop)]
    minute, columns = stated
    for hour in np.unique(early // _KEPT_EVERY_MIN * _KEPT_EVERY_MIN).tolist():
        since, end = (
            waypoint_by(heard.balance, hour - _RUN_UP_MIN),
            min(hour + _KEPT_EVERY_MIN, stop),
        )
        given = readings(heard, timeline, heard.means, since.before, end, end)
        found = _only_mixing_qp_qs(estimate(model, since, given)[0], heard)
        own = np.isin(found.minute, early[early >= hour])
        minute, first = np.unique(np.append(found.minute[own], minute), return_index=True)
        columns = {
            name: np.append(found.columns[name][own], columns[name])[first] for name in columns
        }
    return Balances(minute, columns)


def fill_in(rows: Minutes, found: Balances) -> None:
    """Gives their estimates to the rows that these cover."""
    first = rows.minute.searchsorted(found.minute[0], side="right")
    at = found.minute.searchsorted(rows.minute[first:])
    for name in found.columns.keys() & MINUTE_POSITION.keys():
        rows[name][first:] = found.columns[name][at].round(_DECIMALS.get(name.split("_")[0], 4))


def expected_at(drawn_ms: int, chart: Chart, timeline: Timeline, model: Filter) -> dict[str, float]:
    """The estimate as a gas is drawn, from earlier gases and the samples up to that instant."""
    minute = drawn_ms // MINUTE_MS
    since = waypoint_by(chart.balance, minute)
    so_far = Means.of(chart.store.readings(minute * MINUTE_MS, drawn_ms)).at(np.array([minute]))
    recent = (chart.means.minute >= since.before - FRESH_MIN) & (chart.means.minute < minute)
    means = chart.means.where(recent).updated(so_far)
    found, waypoints = estimate(
        model, since, readings(chart, timeline, means, since.before, minute + 1, minute)
    )
    # In a recording, a day's gases come before its minutes are closed. Each goes on from the last.
    _keep(chart, [each for each in waypoints if each.before <= minute])
    return {name: float(column[-1]) for name, column in found.columns.items()}


def readings(
    chart: Chart, timeline: Timeline, means: Means, start: int, stop: int, gases_stop: int
) -> Evidence:
    """Each minute that has a sample or a gas, from `start` to before `stop`."""
    gases = [
        gas
        for gas in chart.specimens
        if start * MINUTE_MS <= gas.time_ms < gases_stop * MINUTE_MS and gas.standing
    ]
    minute = means.minute[slice(*means.minute.searchsorted([start, stop]))]
    if gases:
        minute = np.union1d(minute, [gas.time_ms // MINUTE_MS for gas in gases])
    values = np.full((len(READINGS), len(minute)), np.nan)
    column = dict(zip(READINGS, values, strict=True))
    placing = timeline.place(minute)
    pumped = ((placing.pump_run > 0) & (placing.doubted < 0)) | (placing.phase == _ECMO)
    if pumped.all():  # the model reads nothing then
        return Evidence(minute, values.T, pumped)
    if len(means.minute):
        _read_monitors(column, minute, _fresh(means, minute), chart)
    for gas in gases:
        _read_gas(column, int(minute.searchsorted(gas.time_ms // MINUTE_MS)), gas, chart)
    return Evidence(minute, values.T, pumped)


def _fresh(means: Means, minute: Integers) -> dict[str, Column]:
    """Each signal's believable values of the last minutes, averaged. The newest count most.

    A lone value serves only in its own minute, or it would be taken for several that agree.
    """
    lagged = minute - _AGES_MIN
    at = means.minute.searchsorted(lagged).clip(max=len(means.minute) - 1)
    values = means.values[_POSITIONS, at]
    usable = (values >= _LOW) & (values <= _HIGH) & (means.minute[at] == lagged)
    weights = usable * 0.5**_AGES_MIN
    total = weights.sum(axis=1) * (usable[:, 0] | (usable.sum(axis=1) > 1))
    fresh = (np.where(usable, values, 0) * weights).sum(axis=1) / np.where(total, total, np.nan)
    return dict(zip(_SAMPLED, fresh, strict=True))


def _read_monitors(
    column: dict[str, Column], minute: Integers, fresh: dict[str, Column], chart: Chart
) -> None:
    for name in ("spo2_post_pct", "spo2_pre_pct", "spo2_pct"):  # the last that is known stands
        np.copyto(column["spo2"], fresh[name], where=fresh[name] == fresh[name])
    sides = np.array([fresh[name] for name in CEREBRAL_NIRS])
    column["cerebral_nirs"][:] = (np.fmin.reduce(sides) + np.fmax.reduce(sides)) / 2
    column["somatic_nirs"][:] = fresh["nirs_somatic_pct"]
    case = chart.history.positions(minute)
    young = ~(of_case(chart, case, "age_days") >= _ADULT_DAYS)
    np.copyto(column["heart_rate"], fresh["hr_bpm"], where=young)
    np.copyto(column["pressure"], fresh["map_mmhg"], where=young)
    column["temperature"][:], column["catheter"][:] = fresh["temp_c"], fresh["catheter_svo2_pct"]
    if not np.isnan(output := fresh["cardiac_output_l_min"]).all():
        hb = chart.observed("hb_g_dl", int(minute[0]))
        hb_g_dl, _ = held(hb, minute, SIGNALS["hb_g_dl"].fresh_min)
        bsa_m2 = of_case(chart, case, "rough_bsa_m2")
        gap = fick_gap(ci_l_min_m2=output / bsa_m2, hb_g_dl=hb_g_dl)
        column["fick"][:] = np.minimum(gap, _WIDEST_FICK_GAP)


def _read_gas(column: dict[str, Column], at: int, gas: Specimen, chart: Chart) -> None:
    if gas.has("hb_g_dl"):
        column["hb"][at] = gas.value("hb_g_dl")
    so2_pct = gas.value("so2_pct") if gas.has("so2_pct") else np.nan
    if gas.site == "arterial" and not column["spo2"][at] - so2_pct > _MISLABELLED_ARTERIAL:
        column["arterial_gas"][at] = so2_pct
        column["paco2"][at] = gas.gas.fields.get("pco2_mmhg", np.nan)
    elif gas.site in VENOUS_SITES and so2_pct == so2_pct and not looks_arterial(gas, chart):
        column["venous_gas"][at] = so2_pct


def spo2_at(gas: Specimen, chart: Chart) -> float:
    """The last before the draw, even from an hourly chart. NaN where there is none."""
    drawn = gas.time_ms // MINUTE_MS
    opening = chart.store.between(drawn * MINUTE_MS, gas.time_ms)
    if len(so_far := opening.value[opening.signal == POSITION["spo2_pct"]]):
        return float(so_far.mean())
    return float(held(served("spo2_pct", chart), np.array([drawn - 1]), _SPO2_LASTS_MIN)[0][0])


def looks_arterial(gas: Specimen, chart: Chart) -> bool:
    """Whether it is as high as an arterial gas just before, or as SpO2 less its over-reading."""
    spo2_pct = spo2_at(gas, chart)
    arterial_pct = [spo2_pct - _MOST_OVER_READ * (100 - spo2_pct)] + [
        other.value("so2_pct")
        for other in chart.specimens
        if gas.time_ms - _JUST_BEFORE_MS <= other.time_ms // MINUTE_MS * MINUTE_MS <= gas.time_ms
        and other.site == "arterial"
        and other.standing
        and other.has("so2_pct")
        and not spo2_pct - other.value("so2_pct") > _MISLABELLED_ARTERIAL
    ]
    return any(each - gas.value("so2_pct") <= _MISLABELLED_VENOUS for each in arterial_pct)


def _only_mixing_qp_qs(found: Balances, chart: Chart) -> Balances:
    by_case = np.array([case.circulation == "mixing" for case in chart.history.cases])
    mixing = by_case[chart.history.positions(found.minute)]
    masked = {name: np.where(mixing, found.columns[name], np.nan) for name in _MIXING_ONLY}
    return found._replace(columns=found.columns | masked)


def _keep(chart: Chart, waypoints: list[Waypoint]) -> None:
    """The last few, and the last of each hour, so that a revision has somewhere to start."""
    known = chart.balance[-1].before if chart.balance else Waypoint().before
    if newer := [each for each in waypoints if each.before > known]:
        kept = chart.balance + newer
        older = {(each.before - 1) // _KEPT_EVERY_MIN: each for each in kept[:-_ALL_KEPT]}
        chart.balance = [*older.values(), *kept[-_ALL_KEPT:]]
