"""Refits the balance model, so that it best predicts each of a unit's venous gases in turn."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from oxywatch.errors import InputError
from oxywatch.models.balance.estimate import Evidence
from oxywatch.models.balance.filtering import Filter
from oxywatch.models.balance.parameters import BalanceModel
from oxywatch.models.model_files import Provenance
from oxywatch.models.oxygen import Column
from oxywatch.training.balance.accuracy import Estimated
from oxywatch.training.balance.stays import predict_gases
from oxywatch.training.findings import Report

REFITTED = (
    "child.resting_gap",
    "child.resting_gap_sd",
    "child.excess_sd",
    "child.trend_sd_per_h",
    "child.flutter_sd",
    "child.sudden_per_day",
    "monitors.cerebral_nirs.per_gap_point",
    "monitors.cerebral_nirs.drift_sd",
    "monitors.somatic_nirs.per_gap_point",
    "monitors.somatic_nirs.drift_sd",
    "monitors.heart_rate.per_gap_point",
    "monitors.pressure.per_gap_point",
    "monitors.fick.drift_sd",
)
"""Those that gases can teach. Each is multiplied by a factor, so that it keeps its sign."""
LEAST_GASES, LEAST_PATIENTS = 60, 8

_PRIOR_SD = 0.5
"""Of a factor's logarithm: with few gases a parameter stays near the shipped one."""
_NUDGE, _LONGEST_STRIDE = 0.05, 0.7
_WILDEST_Z = 4
"""A gas that was further out than this, as a mislabelled one is, counts as if it were this far."""
_HELD_OUT_ONE_IN = 4


def refit(stays: Sequence[Evidence], rounds: int, report: Report) -> BalanceModel:
    """Fits to three patients in four, and refuses the fit unless the fourth are better served."""
    shipped = BalanceModel()
    gases = len(_predicted(shipped, stays).true) if stays else 0
    if gases < LEAST_GASES or len(stays) < LEAST_PATIENTS:
        raise InputError(
            f"a refit needs {LEAST_GASES} predicted venous gases from {LEAST_PATIENTS} patients, "
            f"and these records have {gases} from {len(stays)}. Only gases off the pump whose site "
            "is svc or mixed_venous count, and a patient's first only with NIRS or an output"
        )
    held_out = stays[::_HELD_OUT_ONE_IN]
    taught = [stay for number, stay in enumerate(stays) if number % _HELD_OUT_ONE_IN]
    fitted = best_fit(shipped, REFITTED, lambda model: _predicted(model, taught), rounds, report)

    before, after = (_predicted(model, held_out) for model in (shipped, fitted))
    result = (
        f"On {len(after.true)} gases of {len(held_out)} held-out patients, RMSE went from "
        f"{before.rmse():.1f} to {after.rmse():.1f} points, and the 90% intervals' cover from "
        f"{before.coverage():.0%} to {after.coverage():.0%}."
    )
    if after.surprise() >= before.surprise() or after.rmse() > before.rmse():
        raise InputError(f"the refit is no better than the shipped model, so keep that. {result}")
    note = f"Refitted to the venous gases of {len(taught)} patients of one unit. {result}"
    figures = {"rmse": after.rmse(), "coverage": after.coverage(), "gases": len(after.true)}
    provenance = Provenance(origin="fitted", note=note, figures=figures)
    return msgspec.structs.replace(fitted, provenance=provenance)


def best_fit(
    start: BalanceModel,
    names: Sequence[str],
    predict: Callable[[BalanceModel], Estimated],
    rounds: int,
    report: Report,
) -> BalanceModel:
    """Fisher scoring of the normal likelihood, with slopes taken by nudging each parameter."""
    logs = np.zeros(len(names))
    for done in range(rounds):
        now, slopes = predict(_scaled(start, names, logs)), []
        for number, nudge in enumerate(_NUDGE * np.eye(len(names))):
            report("Fitting", (done + number / len(names)) / rounds)
            nudged = predict(_scaled(start, names, logs + nudge))
            slopes.append([(nudged.mean - now.mean) / now.sd, np.log(nudged.sd / now.sd)])
        of_mean, of_sd = np.transpose(slopes, (1, 0, 2)) / _NUDGE
        z = ((now.true - now.mean) / now.sd).clip(-_WILDEST_Z, _WILDEST_Z)
        score = of_mean @ z + of_sd @ (z**2 - 1) - logs / _PRIOR_SD**2
        information = of_mean @ of_mean.T + 2 * of_sd @ of_sd.T + np.eye(len(names)) / _PRIOR_SD**2
        stride = np.linalg.solve(information, score)
        logs += stride / max(1, abs(stride).max() / _LONGEST_STRIDE)
    return _scaled(start, names, logs)


def _predicted(model: BalanceModel, stays: Sequence[Evidence]) -> Estimated:
    running = Filter(model)
    return Estimated.joined([predict_gases(running, stay) for stay in stays])


def _scaled(model: BalanceModel, names: Sequence[str], logs: Column) -> BalanceModel:
    parameters = msgspec.to_builtins(model)
    for name, factor in zip(names, np.exp(logs).tolist(), strict=True):
        *groups, last = name.split(".")
        group = parameters
        for part in groups:
            group = group[part]
        group[last] = round(group[last] * factor, 6)
    return msgspec.convert(parameters, BalanceModel)
