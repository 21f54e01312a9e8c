"""What the dashboards share: variables, annotations, links and the header."""

from collections.abc import Iterable

from grafana_foundation_sdk.builders import dashboard as sdk
from grafana_foundation_sdk.builders import stat, table
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import BigValueColorMode

from oxywatch.dashboards.grafana import influxql as ql
from oxywatch.dashboards.grafana import panels
from oxywatch.dashboards.grafana.panels import Panel
from oxywatch.monitor import colours as colour
from oxywatch.monitor.events import LIVE

TAG = "oxywatch"
SOURCE_UID = "oxywatch-influxdb"

_TITLES = {
    "ward": "Ward",
    "bypass": "Bypass",
    "balance": "Balance",
    "glenn": "Glenn",
    "lung": "Lung",
    "review": "Case review",
    "pipeline": "Pipeline health",
}


def unit_dashboard(name: str, hours: int, contents: Iterable[Panel]) -> sdk.Dashboard:
    """A dashboard of every patient of one run."""
    source = sdk.DatasourceVariable("source").label("Data source").type("influxdb")
    others = (
        sdk.DashboardLink("Dashboards")
        .type(model.DashboardLinkType.DASHBOARDS)
        .tags([TAG])
        .include_vars(True)
    )
    # The SDK's default would fold the links away into a menu.
    others.build().placement = None  # type: ignore[assignment]
    # Grafana falls back on the first option when the chosen one is missing. With no live bed yet,
    # that would be a replay, so `live` is always listed.
    live = model.VariableOption(text=LIVE, value=LIVE)
    run = _tag_variable("run").current(live).static_options([live]).static_options_order("before")
    board = (
        sdk.Dashboard(_TITLES[name])
        .uid(f"{TAG}-{name}")
        .tags([TAG])
        .readonly()
        .timezone("browser")
        .time(f"now-{hours}h", "now")
        .refresh("10s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others)
        .with_variable(source.current(model.VariableOption(text="oxywatch", value=SOURCE_UID)))
        .with_variable(run)
    )
    for panel in contents:
        board.with_panel(panel)
    for number, built in enumerate(board.build().panels or (), 1):
        built.id_val = number
    return board


def patient_dashboard(name: str, hours: int, contents: Iterable[Panel]) -> sdk.Dashboard:
    # Each lists all the run's patients, so that a change of dashboard never changes the patient.
    board = unit_dashboard(name, hours, [*header(ql.PATIENT), _who(), *contents])
    board.with_variable(_tag_variable("patient", f" WHERE {ql.RUN}"))
    for title, tint, source, text, condition in (
        ("High alerts", colour.RED, "alerts", "message", "\"priority\" = 'high'"),
        ("Other alerts", colour.AMBER, "alerts", "message", "\"priority\" != 'high'"),
        ("Phases", colour.BLUE, "events", "what", f"\"kind\" = 'phase' AND {ql.NOT_REPLACED}"),
        ("Marks", colour.GREY, "events", "what", f"\"kind\" = 'mark' AND {ql.NOT_REPLACED}"),
    ):
        query = ql.select([f'"{text}"'], source, ql.PATIENT, condition, ql.IN_RANGE)
        board.annotation(
            sdk.AnnotationQuery()
            .name(title)
            .datasource(ql.SOURCE)
            .enable(True)
            .icon_color(tint)
            .target(ql.Query(query, fromAnnotations=True, textColumn=text))
        )
    return board


def header(whose: str) -> list[stat.Panel]:
    """Whether this is a replay, and whether data are still arriving."""
    what = ['"run"', '"revision"']
    newest = ql.select(what, "minutes", whose, "time <= now()", then=ql.NEWEST)
    fresh = ql.select(what, "minutes", whose, ql.within(ql.FRESH_MIN), then=ql.NEWEST)
    run = panels.tile("Run", newest, "run").no_value("No data in this run")
    live = panels.words({LIVE: ("Live", colour.BLUE)})
    feed = panels.tile("Feed", fresh, "run").no_value(f"NO DATA FOR {ql.FRESH_MIN} MIN")
    return [
        _banner(run, colour.GREY, live, _any_text("REPLAY", colour.VIOLET)),
        _banner(feed, colour.AMBER, _any_text("Receiving", "#30363d")),
        panels.tile("Newest minute", newest, "Time").unit("dateTimeFromNow").span(6),
    ]


def opening(panel: table.Panel, field: str, *names: str) -> table.Panel:
    """Makes a column of patients link to their dashboards."""
    chosen = "${source:queryparam}&${run:queryparam}&var-patient=${__value.raw:percentencode}"
    urls = {_TITLES[name]: f"/d/{TAG}-{name}?{chosen}" for name in names}
    return panels.linked(panel, field, urls)


def _who() -> stat.Panel:
    query = ql.select(['"patient"', '"revision"'], "minutes", ql.PATIENT, then=ql.NEWEST)
    return panels.tile("Patient", query, "patient").unit("string").span(6)


def _banner(tile: stat.Panel, empty_colour: str, *mappings: model.ValueMapping) -> stat.Panel:
    # Grafana colours an empty tile by its base threshold.
    base = [model.Threshold(None, empty_colour)]
    return (
        tile.span(6)
        .mappings(list(mappings))
        .color_mode(BigValueColorMode.BACKGROUND_SOLID)
        .color_scheme(sdk.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .thresholds(sdk.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(base))
    )


def _any_text(shown: str, tint: str) -> model.RegexMap:
    result = model.ValueMappingResult(shown, tint)
    return model.RegexMap(model.DashboardRegexMapOptions("^.+$", result))


def _tag_variable(tag: str, where: str = "") -> sdk.QueryVariable:
    return (
        sdk.QueryVariable(tag)
        .label(tag.capitalize())
        .datasource(ql.SOURCE)
        .query(f'SHOW TAG VALUES WITH KEY = "{tag}"{where}')
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.NATURAL_ASC)
    )
