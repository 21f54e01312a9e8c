"""The dashboards of a whole run: the ward, and the health of the pipeline."""

from grafana_foundation_sdk.builders import table, timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.common import GraphDrawStyle
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig

from oxywatch.dashboards.grafana import influxql as ql
from oxywatch.dashboards.grafana import panels
from oxywatch.dashboards.grafana.columns import column
from oxywatch.dashboards.grafana.frame import TAG, header, opening, unit_dashboard
from oxywatch.monitor.events import LIVE

_DAY_MIN = 1440
_BY_PATIENT = 'GROUP BY "patient"'
_PATIENT_BOARDS = ("bypass", "balance", "glenn", "lung", "review")
_BED_VALUES = (
    "spo2_pct",
    "hr_bpm",
    "map_mmhg",
    "temp_c",
    "svo2_pct",
    "svo2_est_pct",
    "do2i",
    "oer",
)


def ward() -> Dashboard:
    return unit_dashboard(
        "ward",
        6,
        [
            *(tile.span(8) for tile in header(ql.RUN)),
            _open_alerts().span(18),
            _replays().span(6),
            _beds().span(18).height(11),
            _last_heard().span(6).height(11),
            panels.phases(ql.RUN).height(9),
            *map(panels.each_patient, ("do2i", "oer", "spo2_pct", "map_mmhg")),
        ],
    )


def pipeline() -> Dashboard:
    # A line too broken to read belongs to no run.
    refused = f"({ql.RUN} OR \"run\" = '')"
    technical = "\"priority\" = 'technical'"
    versions = ['last("model") AS "GARIX model"', 'last("profile") AS "Profile"']
    in_use = ql.select(versions, "minutes", ql.RUN, ql.IN_RANGE, then=_BY_PATIENT)
    alert = ("patient", "rule", "message", "end")
    return unit_dashboard(
        "pipeline",
        6,
        [
            *(tile.span(8) for tile in header(ql.RUN)),
            _counts("Patients with a stored minute", "minutes", "revision", ql.RUN),
            _counts("Minutes revised", "minutes", "revision", ql.RUN, '"revision" > 1'),
            _counts("Rejections a minute", "rejected", "reason", refused),
            _last_heard().span(8),
            panels.log("Technical alerts", "alerts", alert, ql.RUN, technical, ql.IN_RANGE).span(
                16
            ),
            panels.log(
                "Rejected",
                "rejected",
                ("source", "line", "patient", "reason"),
                refused,
                ql.IN_RANGE,
            ),
            _outcomes("Glenn scores", "glenn"),
            _outcomes("V/Q scores", "vq"),
            panels.listing("Versions in use", in_use)
            .with_transformation(panels.without("Time"))
            .span(12),
        ],
    )


def _open_alerts() -> table.Panel:
    names = ("priority", "patient", "message", "acknowledged_by")
    panel = panels.log("Open alerts", "alerts", names, ql.RUN, ql.NOT_ENDED)
    panel.description("Whatever their age. A stopped worker or store neither raises nor ends one.")
    return opening(panels.with_age(panel, "Raised"), "Patient", *_PATIENT_BOARDS)


def _beds() -> table.Panel:
    values = [column(name) for name in _BED_VALUES]
    heard = ['count("revision") AS "Heard"']
    panel = panels.listing(
        "Beds now",
        ql.select(['last("bed") AS "Bed"'], "cases", ql.RUN, then=_BY_PATIENT),
        ql.select(heard, "minutes", ql.RUN, ql.within(_DAY_MIN), then=_BY_PATIENT),
        ql.select(
            [column("phase"), *values],
            "minutes",
            ql.RUN,
            ql.within(ql.FRESH_MIN),
            then=f"{_BY_PATIENT} {ql.NEWEST}",
        ),
        formats=values,
    )
    was_heard = {"fieldName": "Heard", "config": {"id": "isNotNull", "options": {}}}
    only_heard = {"type": "include", "match": "all", "filters": [was_heard]}
    panel.transformations(
        [
            panels.without("Time"),
            DataTransformerConfig("merge", options={}),
            DataTransformerConfig("filterByValue", options=only_heard),
            panels.without("Heard"),
        ]
    ).description(
        f"Everyone heard from in the last day. Values turn to dashes after {ql.FRESH_MIN} minutes."
    )
    return opening(panel, "patient", *_PATIENT_BOARDS)


def _last_heard() -> table.Panel:
    what = ['last("phase") AS "Phase"']
    query = ql.select(what, "minutes", ql.RUN, ql.within(_DAY_MIN), then=_BY_PATIENT)
    return panels.with_age(panels.listing("Last heard from", query), "Newest minute")


def _replays() -> table.Panel:
    query = ql.select(
        ['last("revision")'], "minutes", f"\"run\" != '{LIVE}'", then='GROUP BY "run"'
    )
    panel = panels.listing("Replays: click to open", query)
    panel.with_transformation(panels.without("last"))
    url = f"/d/{TAG}-ward?" + "${source:queryparam}&var-run=${__value.raw:percentencode}"
    return panels.linked(panels.with_age(panel, "Newest minute"), "run", {"Open": url})


def _counts(title: str, source: str, field: str, *conditions: str) -> timeseries.Panel:
    what, grouping = [f'count("{field}") AS "Count"'], "GROUP BY time(1m) fill(0)"
    query = ql.select(what, source, *conditions, ql.IN_RANGE, then=grouping)
    panel = panels.chart(title, ql.series(query)).draw_style(GraphDrawStyle.BARS)
    return panel.span(8).unit("none").decimals(0).min(0).fill_opacity(80)


def _outcomes(title: str, source: str) -> table.Panel:
    """Scores beside gases: the rest were withdrawn, or the model abstained."""
    gases = ql.select(['count("status") AS "Gases"'], source, ql.RUN, ql.IN_RANGE)
    scored = ql.select(
        ['count("status") AS "Scored"'], source, ql.RUN, *ql.STANDING[source], ql.IN_RANGE
    )
    side_by_side = DataTransformerConfig("concatenate", options={"frameNameMode": "drop"})
    panel = panels.listing(title, gases, scored).span(6)
    return panel.transformations([panels.without("Time"), side_by_side])
