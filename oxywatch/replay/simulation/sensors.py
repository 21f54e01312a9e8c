"""What goes wrong with a pump's sensors, and the columns that its record may lack."""

from typing import get_args

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from oxywatch.models.oxygen import Column
from oxywatch.replay.simulation.course import STEPS_PER_MIN, lag
from oxywatch.replay.simulation.scenario_file import Sensors

_FLAWED_SHARE = 1 / 3
_LACKING = {"no_sao2": "sao2_pct", "line_temperatures": "temp_c", "gas_hb": "hb_g_dl"}
_SPIKES_PER_HOUR, _RECALIBRATIONS_PER_HOUR = 1.0, 1.5
_SPIKE = {"svo2_pct": (10, 25), "hb_g_dl": (1.5, 3.5)}
_CALIBRATION_ERROR = {"svo2_pct": 4.0, "hb_g_dl": 0.7}


def draw_sensors(rng: Generator) -> Sensors:
    flaws: tuple[Sensors, ...] = get_args(Sensors)[1:]
    flaw = flaws[rng.integers(len(flaws))]
    return flaw if rng.random() < _FLAWED_SHARE else "clean"


def as_read(
    true: dict[str, Column], sensors: Sensors, on_bypass: NDArray[np.bool_], rng: Generator
) -> dict[str, Column]:
    """The pump's signals, before the noise that every sensor has."""
    read = {name: values.copy() for name, values in true.items() if name != _LACKING.get(sensors)}
    pumping = np.flatnonzero(on_bypass)
    if not len(pumping):
        return read

    def moments(per_hour: float) -> list[int]:
        count = rng.poisson(per_hour * len(pumping) / STEPS_PER_MIN / 60)
        return sorted(rng.choice(pumping, count).tolist())

    if sensors == "spikes":
        for name, size in _SPIKE.items():
            for start in moments(_SPIKES_PER_HOUR):
                stop = start + round(STEPS_PER_MIN * rng.uniform(1, 3))
                read[name][start:stop] += rng.choice((-1, 1)) * rng.uniform(*size)
    elif sensors == "recalibration":
        for start in (0, *moments(_RECALIBRATIONS_PER_HOUR)):
            for name, most in _CALIBRATION_ERROR.items():
                read[name][start:] = true[name][start:] + rng.uniform(-most, most)
    elif sensors == "loose_probe":
        start = int(rng.choice(pumping))
        out = slice(start, start + round(STEPS_PER_MIN * rng.uniform(20, 90)))
        room_c = np.full(len(true["temp_c"][out]), rng.uniform(20, 25))
        room_c[0] = true["temp_c"][start]
        read["temp_c"][out] = lag(room_c, rng.uniform(0.5, 2.5)) + 0 * true["temp_c"][out]
    return read
