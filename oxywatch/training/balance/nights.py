"""The estimate and its alerts on simulated first nights, whose truth is known in every minute."""

from dataclasses import dataclass, field

import numpy as np

from oxywatch.monitor.columns import Row, minute_of
from oxywatch.monitor.derived import MINUTE_POSITION
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.times import MINUTE_MS, parse_ms
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import Scored, score_each
from oxywatch.replay.simulation.course import Truth
from oxywatch.replay.simulation.scenario_file import FirstNight
from oxywatch.replay.simulation.scenarios import first_nights
from oxywatch.training.balance.accuracy import Estimated

SETTINGS = {
    "NIRS, venous gas 4-hourly": FirstNight(),
    "NIRS, no venous gas": FirstNight(venous_gas_min=0),
    "no NIRS, venous gas 4-hourly": FirstNight(nirs=False),
    "as the first, charted hourly": FirstNight(chart_min=60),
}
NIGHT_H = 16
_EVENT_MIN = 15


@dataclass
class AlertTally:
    events: int = 0
    warnings_min: list[float] = field(default_factory=list)
    """For each event that was caught, how long before its first minute an alert had stood."""
    false_alerts: int = 0
    stable_days: float = 0

    def add(self, alerts: list[Row], truth: Truth, start_ms: int) -> None:
        """An event is caught if an `o2_` alert stands in its first 15 minutes."""

        def minute(text: str | None) -> float:
            return (parse_ms(text) - start_ms) / MINUTE_MS if text else np.inf

        ours = [
            (minute(a["start"]), minute(a.get("end")))
            for a in alerts
            if a["rule"].startswith("o2_")
        ]
        for first, _ in truth.events_min:
            self.events += 1
            if since := [
                start for start, end in ours if start <= first + _EVENT_MIN and end > first
            ]:
                self.warnings_min.append(first - min(since))
        if truth.trouble == "stable" and not truth.events_min:
            self.false_alerts += len(ours)
            self.stable_days += len(truth.phase) / (24 * 60)


def study(night: FirstNight, patients: int, seed: int, kit: Kit) -> tuple[Estimated, AlertTally]:
    simulation = first_nights(night, patients=patients, hours=NIGHT_H, seed=seed)
    start_ms, parts, tally = round(1_000 * simulation.start.timestamp()), [], AlertTally()
    for scored in score_each(from_events(simulation.events), kit):
        truth = simulation.truth[scored.minutes[0].patient]
        parts.append(_against_truth(scored, truth, start_ms))
        tally.add(scored.rows("alerts"), truth, start_ms)
    return Estimated.joined(parts), tally


def _against_truth(scored: Scored, truth: Truth, start_ms: int) -> Estimated:
    [rows] = scored.minutes
    mean, low, high = (
        rows.numbers[:, MINUTE_POSITION[f"svo2_est_{end}"]] for end in ("pct", "lo", "hi")
    )
    gases = [gas for gas in scored.rows("gases") if gas["site"] == "svc"]
    drawn = np.array([minute_of(gas) for gas in gases])
    carried = np.array([np.nan, *(gas["so2_pct"] for gas in gases)])
    true = np.array(truth.svo2_pct)[rows.minute - start_ms // MINUTE_MS]
    return Estimated.within(
        true, mean, low, high, carried[drawn.searchsorted(rows.minute, "right")]
    )
