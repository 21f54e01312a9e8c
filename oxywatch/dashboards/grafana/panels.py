"""The kinds of panel: charts with gaps, current values that expire, and tables."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import common, stat, statetimeline, table, text, timeseries
from grafana_foundation_sdk.builders.dashboard import FieldColor, ThresholdsConfig
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, DynamicConfigValue

from oxywatch.dashboards.grafana import influxql as ql
from oxywatch.dashboards.grafana.columns import PanelColumn, column, interval
from oxywatch.monitor import colours as colour
from oxywatch.monitor.alerts.profile import Profile
from oxywatch.monitor.tables import LABELLED

Panel = Builder[model.Panel]

DASH = "—"
_GAP_MS = 90_000
"""Rows are a minute apart, so a longer step means that a minute is missing."""

_PHASE_COLOURS = {
    "pre_bypass": "#57606a",
    "bypass": "#1a7f37",
    "arrest": "#cf222e",
    "cerebral_perfusion": "#8250df",
    "weaning": "#bc4c00",
    "ultrafiltration": "#4d7c0f",
    "post_bypass": "#1b7c83",
    "transport": "#9a6700",
    "icu": "#0969da",
    "ecmo": "#bf3989",
    "discharged": "#57606a",
}
_PRIORITIES = {
    "high": ("!!! High", colour.RED),
    "medium": ("!! Medium", colour.AMBER),
    "low": ("! Low", colour.CYAN),
    "technical": ("Technical", colour.GREY),
}


def words(shown: Mapping[str, tuple[str, str]]) -> model.ValueMap:
    """For each stored text, the text and colour to show."""
    return model.ValueMap(
        {stored: model.ValueMappingResult(text, tint) for stored, (text, tint) in shown.items()}
    )


PHASES = words({p: (p.replace("_", " ").upper(), tint) for p, tint in _PHASE_COLOURS.items()})


def fixed(tint: str) -> FieldColor:
    return FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color(tint)


def chart(title: str, query: ql.Query) -> timeseries.Panel:
    return (
        timeseries.Panel()
        .title(title)
        .datasource(ql.SOURCE)
        .with_target(query)
        .span(12)
        .height(8)
        .line_width(2)
        .line_interpolation(style.LineInterpolation.LINEAR)
        .span_nulls(False)
        .insert_nulls(_GAP_MS)
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(style.LegendDisplayMode.LIST)
            .placement(style.LegendPlacement.BOTTOM)
        )
        .tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI))
    )


def trend(title: str, *names: str, source: str = "minutes", band: str = "") -> timeseries.Panel:
    """One patient's stored rows, never averaged. `band` names a column with a 90% interval."""
    ends = interval(column(band)) if band else ()
    shown = [*map(column, names), *ends]
    query = ql.select(shown, source, ql.PATIENT, *ql.STANDING[source], ql.IN_RANGE)
    panel = chart(title, ql.series(query)).unit(shown[0].grafana_unit)
    for one in shown:
        panel.override_by_name(one.label, one.format)
    if source != "minutes":
        # Nothing is known of the hours between two gases.
        return panel.draw_style(style.GraphDrawStyle.POINTS).point_size(9)
    if ends:
        low, high = ends
        no_line = DynamicConfigValue("custom.lineWidth", 0)
        fill = DynamicConfigValue("custom.fillBelowTo", low.label)
        opacity = DynamicConfigValue("custom.fillOpacity", 25)
        panel.override_by_name(low.label, [no_line])
        panel.override_by_name(high.label, [no_line, fill, opacity])
    return panel


def with_limit(panel: timeseries.Panel, profile: Profile, rule: str) -> timeseries.Panel:
    """Draws a rule's limit, unless it differs by age or circulation: one line would mislead."""
    threshold = profile.rules[rule]
    if threshold.groups or not threshold.enabled:
        return panel
    steps = [model.Threshold(None, "transparent"), model.Threshold(threshold.limit, colour.RED)]
    return (
        panel.thresholds(ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .thresholds_style(
            common.GraphThresholdsStyleConfig().mode(style.GraphThresholdsStyleMode.DASHED)
        )
        .axis_soft_min(threshold.limit)
        .axis_soft_max(threshold.limit)
        .description(f"Dashed: the profile's limit for `{rule}`. A patient's own limit may differ.")
    )


def each_patient(name: str) -> timeseries.Panel:
    shown = column(name)
    query = ql.select([shown], "minutes", ql.RUN, ql.IN_RANGE, then='GROUP BY "patient"')
    panel = chart(shown.label, ql.series(query, "$tag_patient"))
    return panel.unit(shown.grafana_unit).decimals(shown.decimals)


def tile(title: str, query: str, field: str) -> stat.Panel:
    """One cell of a query's only row."""
    return (
        stat.Panel()
        .title(title)
        .datasource(ql.SOURCE)
        .with_target(ql.rows(query))
        .span(3)
        .height(3)
        .no_value(DASH)
        .color_scheme(fixed("text"))
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["last"]).fields(f"/^{field}$/"))
    )


def current(name: str) -> stat.Panel:
    """The newest minute's value, or a dash when that minute lacks it or is no longer fresh."""
    shown = column(name)
    # Every row has a revision. Without it InfluxDB would skip back to a row that has the value.
    what = [f'"{name}"', '"revision"']
    query = ql.select(what, "minutes", ql.PATIENT, ql.within(ql.FRESH_MIN), then=ql.NEWEST)
    return (
        tile(shown.label, query, name)
        .description(f"The newest minute, if it began within the last {ql.FRESH_MIN} minutes.")
        .unit(shown.grafana_unit)
        .decimals(shown.decimals)
        .color_scheme(fixed(shown.colour))
    )


def phases(whose: str = ql.PATIENT) -> statetimeline.Panel:
    # Minutes without a row come back as nulls, so that a silent feed ends its bar.
    grouping = 'GROUP BY time($__interval), "patient" fill(null)'
    query = ql.select(['last("phase")'], "minutes", whose, ql.IN_RANGE, then=grouping)
    return (
        statetimeline.Panel()
        .title("Phase")
        .datasource(ql.SOURCE)
        .with_target(ql.series(query, "$tag_patient"))
        .interval("1m")
        .span(24)
        .height(4)
        .mappings([PHASES])
        .color_scheme(fixed(colour.GREY))
        .merge_values(True)
        .span_nulls(False)
        .legend(common.VizLegendOptions().show_legend(False))
    )


def listing(title: str, *queries: str, formats: Sequence[PanelColumn] = ()) -> table.Panel:
    panel = table.Panel().title(title).datasource(ql.SOURCE).span(24).height(8).no_value(DASH)
    for ref_id, query in zip("ABC", queries, strict=False):
        panel.with_target(ql.rows(query, ref_id))
    for one in formats:
        panel.override_by_name(one.label, one.format)
    coloured = DynamicConfigValue("custom.cellOptions", {"type": "color-text"})
    return (
        panel.override_by_name(
            "Priority", [DynamicConfigValue("mappings", [words(_PRIORITIES)]), coloured]
        )
        .override_by_name("Phase", [DynamicConfigValue("mappings", [PHASES])])
        .override_by_regexp(
            "/^(Start|End|Acknowledged|Received)$/", [DynamicConfigValue("unit", "dateTimeAsIso")]
        )
    )


def log(title: str, source: str, names: Sequence[str], *conditions: str) -> table.Panel:
    """Rows of one table, the newest first."""
    shown = [column(name) for name in names]
    query = ql.select(shown, source, *conditions, then=ql.NEWEST_FIRST)
    return listing(title, query, formats=[one for one in shown if one.name in LABELLED])


def with_age(panel: table.Panel, label: str) -> table.Panel:
    age = [DynamicConfigValue("unit", "dateTimeFromNow"), DynamicConfigValue("displayName", label)]
    return panel.override_by_name("Time", age)


def without(*fields: str) -> DataTransformerConfig:
    return DataTransformerConfig("filterFieldsByName", options={"exclude": {"names": list(fields)}})


def linked(panel: table.Panel, field: str, urls: Mapping[str, str]) -> table.Panel:
    links = [{"title": title, "url": url} for title, url in urls.items()]
    return panel.override_by_name(field, [DynamicConfigValue("links", links)])


def note(markdown: str) -> text.Panel:
    return text.Panel().content(markdown).transparent(True).span(24).height(2)
