"""The SaO2, PaO2 and temperature by which supply is judged on a pump, where a column is missing."""

from typing import NamedTuple

import numpy as np

from oxywatch.models.oxygen import Column, saturation_pct
from oxywatch.models.series import by_the_minute, carried_forward, highest_lately
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.charted import as_last_charted
from oxywatch.monitor.chart.minutes import Minutes, held
from oxywatch.monitor.chart.probe import fallen_out
from oxywatch.monitor.derived import StandIn
from oxywatch.monitor.times import MINUTE_MS

ON_PUMP_MIN = 60
"""On the pump, a gas's values last this long, and none is from before the run: the prime dilutes
the blood, and the oxygenator saturates it."""
_OUTLET_LEADS_MIN = 10


class Used(NamedTuple):
    values: Column
    source: Column
    """A `StandIn`, or NaN for the signal itself."""


def arterial_oxygen(rows: Minutes, chart: Chart) -> tuple[Used, Column]:
    """SaO2 and PaO2 for the rows of one pump run."""
    pao2_mmhg = rows["pao2_mmhg"]
    sources = {StandIn.PAO2: saturation_pct(pao2_mmhg)}
    if np.isnan(pao2_mmhg).any():
        gas_pct, gas_mmhg = (_from_gases(name, rows, chart) for name in ("so2_pct", "po2_mmhg"))
        sources[StandIn.GAS] = np.where(np.isnan(gas_pct), saturation_pct(gas_mmhg), gas_pct)
        pao2_mmhg = np.where(np.isnan(pao2_mmhg), gas_mmhg, pao2_mmhg)
    used = _first_known(rows["sao2_pct"], sources)
    return _or_as_charted(used, rows["sao2_pct"], rows), pao2_mmhg


def temperature(rows: Minutes, uptake: Column) -> tuple[Used, Column]:
    """For the rows of one pump run; and 1 where the probe seems to have fallen out."""
    row = rows.minute - rows.minute[0]
    probe_c, spare_c, venous_c, outlet_c = (
        by_the_minute(rows.minute, rows[name])
        for name in ("temp_c", "pump_temp_c", "venous_temp_c", "arterial_temp_c")
    )
    blood_c = np.where(np.isnan(venous_c), spare_c, venous_c)
    loose = fallen_out(probe_c, blood_c, by_the_minute(rows.minute, uptake))
    trusted_c = np.where(loose, np.nan, probe_c)
    if not np.isnan(trusted_c).any():
        return Used(rows["temp_c"], np.full(len(row), np.nan)), np.full(len(row), np.nan)
    sources = {
        StandIn.VENOUS_LINE: venous_c,
        StandIn.SECOND_PROBE: spare_c,
        # The outlet cools ahead of the child.
        StandIn.OUTLET: highest_lately(outlet_c, _OUTLET_LEADS_MIN) + 0 * outlet_c,
        StandIn.LAST_READING: np.where(
            loose, carried_forward(highest_lately(trusted_c, 3)), np.nan
        ),
    }
    used = _first_known(trusted_c, sources)
    used = _or_as_charted(Used(used.values[row], used.source[row]), trusted_c[row], rows)
    return used, np.where(loose, 1.0, np.nan)[row]


def _or_as_charted(used: Used, own: Column, rows: Minutes) -> Used:
    """A chart has flow in every row, and often leaves blank what has not changed."""
    if not np.isnan(used.values).any():
        return used
    charted = as_last_charted(rows.minute, own, rows["ci_l_min_m2"])
    values, source = _first_known(used.values, {StandIn.LAST_CHARTED: charted})
    return Used(values, np.fmax(used.source, source))


def _first_known(own: Column, sources: dict[StandIn, Column]) -> Used:
    values, source = own.copy(), np.full(len(own), np.nan)
    for name, spare in sources.items():
        wanted = np.isnan(values) & ~np.isnan(spare)
        values[wanted], source[wanted] = spare[wanted], name
    return Used(values, source)


def _from_gases(name: str, rows: Minutes, chart: Chart) -> Column:
    since_ms = int(rows.placing.run_start[0]) * MINUTE_MS
    gases = [
        gas
        for gas in chart.specimens
        if gas.time_ms >= since_ms and gas.site == "arterial" and gas.standing and gas.has(name)
    ]
    drawn = np.array([gas.time_ms // MINUTE_MS for gas in gases], dtype=np.int64)
    values = np.array([gas.value(name) for gas in gases])
    return held((drawn, values), rows.minute, ON_PUMP_MIN)[0]
