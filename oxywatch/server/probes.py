"""The server's health, readiness and Prometheus metrics. None of them names a patient."""

from collections.abc import Iterator

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from oxywatch.dashboards.bedside.board import Board
from oxywatch.monitor.times import MINUTE_MS
from oxywatch.streams.host import Host
from oxywatch.streams.metrics import METRICS_TYPE
from oxywatch.streams.troubles import TROUBLE_KINDS

_STALE_MS = 2 * MINUTE_MS
_REJECTIONS_MS = 5 * MINUTE_MS


class _WardMetrics(Collector):
    def __init__(self, host: Host) -> None:
        self._host, self._board = host, Board(host)

    def collect(self) -> Iterator[Metric]:
        ward = self._board.ward(self._host.run)
        fresh = sum(
            any(ward.now_ms - time_ms <= _STALE_MS for _, time_ms in readings.values())
            for readings in ward.readings.values()
        )
        rejections = self._host.rows.count_rejections(ward.now_ms - _REJECTIONS_MS)
        for name, meaning, value in (
            ("ready", "1 while the page is live", ward.health.state == "live"),
            ("scoring_lag_seconds", "Age of the last input that was scored", ward.health.lag_s),
            ("beds", "Patients in care", len(ward.order)),
            ("stale_beds", "Patients with no sample in 2 minutes", len(ward.order) - fresh),
            ("recent_rejections", "Values and messages refused in 5 minutes", rejections),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"oxywatch_{name}", meaning, value)
        troubles = GaugeMetricFamily("oxywatch_troubles", "Banners on the page", labels=["kind"])
        for kind in TROUBLE_KINDS:
            troubles.add_metric([kind], sum(each.kind == kind for each in ward.health.troubles))
        yield troubles
        skipped = CounterMetricFamily(
            "oxywatch_skipped_values",
            "HL7 and FHIR values that reached no signal",
            labels=["source", "code", "why"],
        )
        for labels, count in self._host.troubles.skipped.counts().items():
            skipped.add_metric(labels, count)
        yield skipped


def probes_api(host: Host) -> APIRouter:
    api, ward = APIRouter(default_response_class=PlainTextResponse), CollectorRegistry()
    ward.register(_WardMetrics(host))

    @api.get("/healthz")
    async def get_health() -> str:
        """200 while the server answers at all."""
        return "ok"

    @api.get("/readyz")
    def get_readiness(response: Response) -> str:
        """200 while scoring is live, and else 503 with `starting`, `behind` or `down`."""
        state = host.health().state
        response.status_code = 200 if state == "live" else 503
        return state

    @api.get("/metrics")
    def get_metrics() -> Response:
        return Response(generate_latest() + generate_latest(ward), media_type=METRICS_TYPE)

    return api
