"""`oxywatch.simulate`."""

from datetime import datetime
from numbers import Integral, Real

from oxywatch.api.messages import worded_for_python
from oxywatch.api.options import AnyPath
from oxywatch.errors import InputError
from oxywatch.replay.simulation import scenarios


def simulated(
    scenario: AnyPath = "routine",
    *,
    patients: int | None = None,
    seed: int = 0,
    start: str | datetime | None = None,
    interval: int = 60,
    noise: float = 1.0,
) -> scenarios.Simulation:
    """Patients of a built-in scenario or a scenario file: their `events`, and the hidden `truth`.

    `interval` is the seconds between samples, and `noise` a multiple of the usual sensor error.
    """
    numbers = {"patients": patients or 0, "seed": seed, "interval": interval}
    for name in (name for name, number in numbers.items() if not isinstance(number, Integral)):
        raise InputError(f"--{name} must be a whole number")
    if not isinstance(noise, Real):
        raise InputError("--noise must be a number")
    try:
        first = scenarios.DEFAULT_START if start is None else datetime.fromisoformat(str(start))
    except ValueError as error:
        raise InputError(f"--start {start} is not a time like 2027-01-04T08:00:00Z") from error
    return scenarios.simulate(
        str(scenario), patients=patients, seed=seed, start=first, interval_s=interval, noise=noise
    )


simulate = worded_for_python(simulated)
