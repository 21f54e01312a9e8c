"""The demo's patients: the `ward` scenario, and a newborn in the night after a Norwood."""

from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from oxywatch.monitor.kit import Kit
from oxywatch.monitor.times import MINUTE_MS, parse_ms
from oxywatch.replay.recording import Recording, from_events
from oxywatch.replay.scoring import score
from oxywatch.replay.simulation.scenario_file import FirstNight
from oxywatch.replay.simulation.scenarios import first_nights, simulate

_WARD_OPENS_MIN = 91
"""By then both gas models have scored, and Theatre 1's pump flow is falling."""
_BEFORE_ALERT_MIN = 5
_NORWOOD = FirstNight(
    circulation="mixing",
    age_days=5,
    after_bypass=True,
    trouble="low_output",
    onset_min=200,
    build_min=240,
    resting_extraction=0.3,
    peak_extraction=0.62,
    paced=False,
    venous_gas_min=150,
)
_NORWOOD_SEED = 20


class DemoUnit(NamedTuple):
    recording: Recording
    opens_ms: int
    """What comes before this is already history when the page opens."""


def simulated_unit(kit: Kit) -> DemoUnit:
    """It opens just before the newborn's falling output raises its first alert."""
    night = first_nights(_NORWOOD, patients=1, hours=15, seed=_NORWOOD_SEED)
    [truth] = night.truth.values()
    start_ms = round(1000 * night.start.timestamp())
    raised_min = [
        (parse_ms(alert["start"]) - start_ms) // MINUTE_MS
        for alert in score(from_events(night.events), kit).rows("alerts")
        if alert["rule"].startswith("o2_extraction")
    ]
    alert_min = min(
        (minute for minute in raised_min if minute > (truth.onset_min or 0)),
        default=truth.events_min[-1][0],
    )
    opens_min = alert_min - _BEFORE_ALERT_MIN
    ward_start = night.start + timedelta(minutes=opens_min - _WARD_OPENS_MIN)
    ward = simulate("ward", interval_s=20, start=ward_start).events
    newborn = [
        event | {"bed": "ICU 9"} if "bed" in event else event
        for event in night.events
        if event.get("received", event["time"]) <= ward[-1]["time"]
    ]
    recording = from_events(ward + newborn)
    # They are one unit, so every bed is watched to the end.
    end_ms = recording.end_ms
    recording = Recording([replace(r, clock_ms=end_ms[r.run]) for r in recording.records])
    return DemoUnit(recording, start_ms + opens_min * MINUTE_MS)
