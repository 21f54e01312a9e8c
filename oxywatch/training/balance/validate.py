"""The balance model's figures: on a unit's own venous gases, or on simulated nights."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from oxywatch.errors import InputError
from oxywatch.monitor.chart.specimens import VENOUS_SITES
from oxywatch.monitor.kit import Kit
from oxywatch.replay.recording import Recording
from oxywatch.replay.scoring import Scored, score_each
from oxywatch.training.balance.accuracy import CHANCE_BANDS, Estimated
from oxywatch.training.balance.nights import SETTINGS, AlertTally, study
from oxywatch.training.balance.stays import predict_catheter
from oxywatch.training.findings import Finding, Report

_LIMITS_PCT = (40, 50)
_ENOUGH_OF_EACH = 10
"""An AUROC that rests on fewer low values, or fewer others, than this means little."""


def validate_records(recording: Recording, kit: Kit, out: Path, report: Report) -> list[Finding]:
    gases, catheters = [], []
    for done, (frame, scored) in enumerate(
        zip(recording.frames, score_each(recording, kit), strict=True)
    ):
        report("Scoring", done / len(recording.frames))
        gases.append(_venous_gases(scored))
        catheters.append(predict_catheter(kit.balance, frame))
    findings = []
    for section, parts in (("venous gases", gases), ("catheter", catheters)):
        if len((estimated := Estimated.joined(parts)).true):
            offered, patients = sum(len(p.true) for p in parts), sum(len(p.true) > 0 for p in parts)
            counted = f"{len(estimated.true)} of {offered}"
            note = f"from {patients} patients" + _HOW[section]
            findings += [
                Finding(section, "predicted", "", counted, note),
                *_accuracy(section, estimated),
            ]
            _plot(estimated, out / f"{section.replace(' ', '_')}.png")
    if not findings:
        raise InputError(
            "nothing here can check the estimate. It takes a catheter, or gases off the pump that "
            "have an SO2 and whose site is svc or mixed_venous; --site gives one to gases with none"
        )
    return findings


_HOW = {
    "venous gases": ", each just before it was drawn",
    "catheter": "; each reading is estimated three times, given only every fourth as a gas",
}


def validate_simulated(
    kit: Kit, patients: int, seed: int, out: Path, report: Report
) -> list[Finding]:
    findings = []
    for done, (section, night) in enumerate(SETTINGS.items()):
        report("Simulating", done / len(SETTINGS))
        estimated, tally = study(night, patients, seed, kit)
        findings += [*_accuracy(section, estimated), *_alerts(section, tally)]
        if not done:
            _plot(estimated, out / "simulated.png")
    return findings


def _venous_gases(scored: Scored) -> Estimated:
    """As the `gases` table recorded them."""
    gases = [g for g in scored.rows("gases") if g.get("site") in VENOUS_SITES and "so2_pct" in g]
    gases = [gas for gas in gases if "reason" not in gas]
    names = ("so2_pct", "predicted_so2_pct", "predicted_so2_lo", "predicted_so2_hi")
    true, mean, low, high = (np.array([gas.get(name, np.nan) for gas in gases]) for name in names)
    return Estimated.within(true, mean, low, high, np.append(np.nan, true)[:-1])


def _accuracy(section: str, estimated: Estimated) -> Iterator[Finding]:
    def finding(figure: str, ours: str, note: str = "") -> Finding:
        return Finding(section, figure, "", ours, note)

    ours, carried = estimated.rmse_beside_last_gas()
    beside = f"where a gas came before: ours {ours:.2f}, that gas carried forward {carried:.2f}"
    yield finding("RMSE, points", f"{estimated.rmse():.2f}", beside if carried == carried else "")
    yield finding("bias, points", f"{estimated.bias():+.1f}", "estimated minus true")
    yield finding("90% intervals cover", f"{estimated.coverage():.1%}")
    for limit in _LIMITS_PCT:
        low, auroc = int((estimated.true < limit).sum()), estimated.auroc(limit)
        few = min(low, len(estimated.true) - low) < _ENOUGH_OF_EACH
        note = f"{low} were below" + (": too few to tell" if few else "")
        yield finding(f"AUROC, below {limit}%", f"{auroc:.3f}" if auroc == auroc else "", note)
        bands = zip(CHANCE_BANDS, CHANCE_BANDS[1:], estimated.calibration(limit), strict=False)
        for least, most, (count, chance, share) in bands:
            if count:
                figure = f"below {limit}%, given {least:.0%} to {most:.0%}"
                yield finding(figure, f"{share:.1%}", f"of {count}; {chance:.1%} were expected")


def _alerts(section: str, tally: AlertTally) -> Iterator[Finding]:
    if caught := len(tally.warnings_min):
        yield Finding(
            section, "events caught", "", f"{caught / tally.events:.1%}", f"of {tally.events}"
        )
        yield Finding(section, "median warning, min", "", f"{np.median(tally.warnings_min):.0f}")
    if days := tally.stable_days:
        a_day = f"{tally.false_alerts / days:.2f}"
        yield Finding(section, "false alerts a day", "", a_day, f"in {days:.0f} stable days")


def _plot(estimated: Estimated, path: Path) -> None:
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    agreement, calibration = figure.subplots(1, 2)
    some = slice(None, None, 1 + len(estimated.true) // 3_000)
    agreement.plot(estimated.true[some], estimated.mean[some], ".", alpha=0.4)
    agreement.axline((50, 50), slope=1, color="grey")
    agreement.set(xlabel="True venous saturation (%)", ylabel="Estimated (%)")
    for limit in _LIMITS_PCT:
        _, chance, share = np.transpose(estimated.calibration(limit))
        calibration.plot(chance, share, "o-", label=f"below {limit}%")
    calibration.axline((0, 0), slope=1, color="grey")
    calibration.set(xlabel="Chance given", ylabel="Share that were below", xlim=(0, 1), ylim=(0, 1))
    calibration.legend()
    figure.savefig(path)
