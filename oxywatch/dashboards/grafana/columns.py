"""A stored column as a panel shows it. Labels, units and colours come from the tables."""

from dataclasses import dataclass

from grafana_foundation_sdk.models.dashboard import DynamicConfigValue

from oxywatch.monitor.colours import GREY
from oxywatch.monitor.tables import LABELLED, TABLES


@dataclass(frozen=True, slots=True)
class PanelColumn:
    name: str
    label: str
    unit: str = ""
    colour: str = GREY
    decimals: int = 0

    @property
    def selected(self) -> str:
        return f'"{self.name}" AS "{self.label}"'

    @property
    def format(self) -> list[DynamicConfigValue]:
        return [
            DynamicConfigValue("unit", self.grafana_unit),
            DynamicConfigValue("decimals", self.decimals),
            DynamicConfigValue("color", {"mode": "fixed", "fixedColor": self.colour}),
        ]

    @property
    def grafana_unit(self) -> str:
        """A suffix, because Grafana's own units rescale: 0.6 L/min would read as 600 mL/min."""
        special = {"": "none", "%": "percent", "fraction": "percentunit"}
        return special.get(self.unit, f"suffix: {self.unit}")


_UNITS = {field.name: field.unit for table in TABLES.values() for field in table.fields}


def column(name: str) -> PanelColumn:
    if field := LABELLED.get(name):
        # A fraction is shown as a whole percentage.
        decimals = 0 if field.unit == "fraction" else field.decimals
        return PanelColumn(name, field.label, field.unit, field.colour, decimals)
    return PanelColumn(name, name.replace("_", " ").capitalize(), _UNITS[name])


def interval(estimate: PanelColumn) -> tuple[PanelColumn, PanelColumn]:
    """The two ends of an estimate's 90% interval."""
    name, label, style = estimate.name, estimate.label, (estimate.unit, GREY, estimate.decimals)
    if f"{name}_lo" not in _UNITS:
        name = name.removesuffix("_pct")
    return PanelColumn(f"{name}_lo", f"{label}, 5%", *style), PanelColumn(
        f"{name}_hi", f"{label}, 95%", *style
    )
