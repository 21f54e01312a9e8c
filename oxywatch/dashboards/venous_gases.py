"""The gases that the estimate of venous saturation is shown against."""

from collections.abc import Iterable

from oxywatch.monitor.chart.specimens import VENOUS_SITES
from oxywatch.monitor.columns import Row


def venous_gases(gases: Iterable[Row]) -> list[Row]:
    """The central venous saturations that have not been withdrawn."""
    return [
        gas
        for gas in gases
        if gas["status"] == "reported" and gas.get("site") in VENOUS_SITES and "so2_pct" in gas
    ]
