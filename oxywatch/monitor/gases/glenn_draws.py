"""What is added to an SVC gas after its draw: readings by hand, and an arterial gas."""

from operator import attrgetter

from msgspec.structs import replace

from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.gases.draws import Draw, Reading
from oxywatch.monitor.gases.pairing import measurements
from oxywatch.monitor.gases.partners import partners
from oxywatch.monitor.signals import FRESH_MIN
from oxywatch.monitor.times import MINUTE_MS

_SECOND_DRAW_MS = 5 * MINUTE_MS
"""Time to turn from one line to the other. A later arterial gas may show the treatment."""


def completed(draw: Draw, chart: Chart) -> Draw:
    if (draw.site, draw.circulation) != ("svc", "glenn"):
        return draw
    after = {
        name: Reading(value, (draw.time_ms - gas.time_ms) / MINUTE_MS)
        for gas in reversed(partners(draw.time_ms, ("arterial",), chart))
        if 0 < gas.time_ms - draw.time_ms <= _SECOND_DRAW_MS
        for name, value in measurements(gas).items()
    }
    return _with_readings_by_hand(replace(draw, arterial_after=after), chart)


def _with_readings_by_hand(draw: Draw, chart: Chart) -> Draw:
    """The last entry for each signal stands alone, so that it can correct a slip or a line."""
    notes = [note for note in chart.of_type("mark") if note.time_ms == draw.time_ms]
    by_hand = {
        name: Reading(value, 0.0)
        for note in sorted(notes, key=attrgetter("received_ms"))
        for name, value in note.fields.get("readings", {}).items()
    }
    latest = draw.latest | by_hand
    recent = {name: minutes for name, minutes in draw.recent.items() if name not in by_hand}
    spo2_then_pct = draw.spo2_at_glenn_pct
    if "glenn_mmhg" in by_hand:
        spo2 = latest.get("spo2_pct")
        spo2_then_pct = spo2.value if spo2 and spo2.age_min <= FRESH_MIN else None
    return replace(draw, latest=latest, recent=recent, spo2_at_glenn_pct=spo2_then_pct)
