from datetime import UTC

import pytest

from oxywatch.dashboards.report.balance import summarise
from oxywatch.dashboards.report.case import report_case
from oxywatch.dashboards.report.record import review
from oxywatch.replay.recording import from_events
from tests.dashboards.report.reading import operation
from tests.stories import event, infant, kit, phase, vitals


def frame_of(events):
    [frame] = from_events(events).frames
    return frame


def test_the_night_is_counted_from_minutes_with_an_estimate_and_gases_that_stand():
    low = {"spo2_pct": 70, "svo2_pct": 30}
    frame = frame_of(
        [
            infant(circulation="mixing"),
            phase(0, "icu"),
            *vitals(0, 30, **low),
            *vitals(50, 60, **low),
            event("gas", 20, site="svc", so2_pct=31),
            event("gas", 25, site="other", so2_pct=90),
            event("gas", 28, site="svc", so2_pct=60, sample="x"),
            event("gas", 28, received=29, site="svc", so2_pct=60, sample="x", withdrawn=True),
        ]
    )
    night = summarise(review(frame, kit()))
    assert (night.icu_min, night.estimated_min, night.below_50_min) == (60, 40, 40)
    assert night.lowest["svo2_est_pct"] == pytest.approx(30, abs=3)
    [gas] = night.gases
    assert night.rmse_pct == pytest.approx(abs(gas["predicted_so2_pct"] - 31), abs=0.01)
    assert (night.covered, night.predicted) == (1, 1)

    page = report_case({}, UTC, frame, 0, kit())[1]
    for text in (
        "never met a real child",
        "1 of 1 in the band",
        'class="band"',
        "line gas",
        "Heart rate",
    ):
        assert text in page


def test_an_operation_alone_has_no_such_section():
    page = report_case({}, UTC, frame_of(operation("p1", (3, 20))), 0, kit())[1]
    assert 'id="balance"' not in page
