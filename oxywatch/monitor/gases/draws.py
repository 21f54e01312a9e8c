"""A gas, paired with what was true when it was drawn. The gas models see nothing else."""

import msgspec

WINDOW_MIN = 30
WINDOWED = ("spo2_pct", "hr_bpm", "map_mmhg", "glenn_mmhg", "cvp_mmhg", "atrial_mmhg")
CHARTED_MIN = 90
"""How far back `Draw.charted` looks: an hourly chart, whose last round was late."""


class Reading(msgspec.Struct, frozen=True, array_like=True, gc=False):
    value: float
    age_min: float
    """How long before the draw it was measured."""


class Draw(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    time_ms: int
    site: str | None
    gas: dict[str, float]
    """What the gas itself carried, by signal name."""
    phase: str = "icu"
    circulation: str | None = None
    age_days: float | None = None
    weight_kg: float | None = None
    bsa_m2: float | None = None
    latest: dict[str, Reading] = {}
    """The last value of each bedside signal, at or before the draw, that was still fresh.

    `fio2` and `hb_g_dl` also take this gas and earlier ones into account, and Hb a haematocrit.
    """
    recent: dict[str, list[Reading]] = {}
    """For each `WINDOWED` signal, its mean in each of the `WINDOW_MIN` minutes that end at the
    draw, oldest first. A minute with no sample is left out, and so is a signal with none."""
    charted: dict[str, Reading] = {}
    """The last value of a `WINDOWED` signal, or of temperature, where too old for `latest`."""
    spo2_at_glenn_pct: float | None = None
    """SpO2 when Glenn pressure was last read, which shows whether the child has changed since."""
    arterial_after: dict[str, Reading] = {}
    """For an SVC gas, the values of an arterial one drawn just after it. Their age is negative."""
