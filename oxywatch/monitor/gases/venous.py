"""What a venous gas says of the oxygen balance, and what the model had expected of it."""

from oxywatch.models.balance.filtering import Filter
from oxywatch.monitor.chart.balance import expected_at, looks_arterial, spo2_at
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.specimens import VENOUS_SITES, Specimen
from oxywatch.monitor.colours import BLUE, GREY, ORANGE
from oxywatch.monitor.columns import Field, shown
from oxywatch.monitor.gases.partners import partners
from oxywatch.monitor.rows import Cells

_LEFT_OUT = "so the estimate leaves it out"
_OXIMETER_UNDER_READS = 8
"""An arterial gas any further above SpO2 is of another state, such as the pump just before."""

# fmt: off
FIELDS = (
    shown("predicted_so2_pct", "Predicted", "%", BLUE, "The estimate just before a venous gas"),
    shown("predicted_so2_lo", "Predicted, low end", "%", GREY, "Its 90% interval, low end"),
    shown("predicted_so2_hi", "Predicted, high end", "%", GREY, "Its 90% interval, high end"),
    shown("so2_error_pct", "Error", "points", GREY, "Predicted minus measured"),
    shown("gap_pct", "Gap", "points", ORANGE, "SaO2 − SvO2, with an arterial gas within 15 min"),
    shown("oer", "OER", "fraction", ORANGE, "Extraction, from that pair"),
    Field("model", "Version of the balance model", kind="text"),
)
# fmt: on


def score_venous(gas: Specimen, chart: Chart, timeline: Timeline, model: Filter) -> Cells:
    if gas.site == "arterial" or not gas.has("so2_pct"):
        return {}
    if gas.site not in VENOUS_SITES:
        return {"reason": f"not known to be from the SVC or pulmonary artery, {_LEFT_OUT}"}
    if looks_arterial(gas, chart):
        return {"reason": f"too close to arterial blood to be venous, {_LEFT_OUT}"}
    so2_pct, cells = gas.value("so2_pct"), Cells()
    expected = expected_at(gas.time_ms, chart, timeline, model)
    if (predicted := expected["svo2_est_pct"]) == predicted:
        cells |= {
            "predicted_so2_pct": round(predicted, 2),
            "predicted_so2_lo": round(expected["svo2_est_lo"], 2),
            "predicted_so2_hi": round(expected["svo2_est_hi"], 2),
            "so2_error_pct": round(predicted - so2_pct, 2),
            "model": model.model.version,
        }
    sao2_pct = _paired_sao2_pct(gas, chart)
    if sao2_pct > so2_pct and not sao2_pct - spo2_at(gas, chart) > _OXIMETER_UNDER_READS:
        gap_pct = sao2_pct - so2_pct
        cells |= {"gap_pct": round(gap_pct, 2), "oer": round(gap_pct / sao2_pct, 4)}
    return cells


def _paired_sao2_pct(venous: Specimen, chart: Chart) -> float:
    """Of the nearest arterial gas, or 0 where none is near enough."""
    arterial = partners(venous.time_ms, ("arterial",), chart)
    return next((gas.value("so2_pct") for gas in arterial if gas.has("so2_pct")), 0)
