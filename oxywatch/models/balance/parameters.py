"""The balance model's parameters, each with its source, and the file that holds a set of them.

"The gap" is arterial minus venous saturation, in points. By Fick it is uptake over flow times Hb.
A parameter marked "chosen" has no source: it is a round figure, set on simulated children
and three real adults (docs/balance.md).
"""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec

from oxywatch.models.model_files import Provenance, load_json, save_json

FORMAT = 1

Size = Annotated[float, msgspec.Meta(ge=0, le=1_000)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=100_000)]
Signed = Annotated[float, msgspec.Meta(ge=-1_000, le=1_000)]


class Gap(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How the gap differs between children, and how it moves in one."""

    resting_gap: Positive = 25.0
    resting_gap_sd: Positive = 7.0
    """At an SaO2 of 75%, catheters gave 25 ± 7.5 (Single Ventricle Reconstruction trial)."""
    resting_gap_per_sao2: Signed = 0.17
    """So 29 at 98%, as for the customary venous saturation of about 70%."""
    resting_wander_per_day: Size = 3.0
    """Chosen."""
    excess_sd: Size = 4.5
    excess_lasts_h: Positive = 10.0
    """The part of the gap that is above the child's own level. Chosen."""
    trend_sd_per_h: Size = 1.3
    trend_lasts_h: Positive = 0.6
    trend_sd_per_excess: Size = 0.7
    """A child who has left their own level may be moving fast. Chosen."""
    flutter_sd: Size = 1.7
    flutter_lasts_h: Positive = 0.15
    bouts_per_day: Size = 2.0
    bout_sd: Positive = 5.0
    """Handling, suction and crying, which raise uptake for some minutes. Chosen."""
    sudden_per_day: Size = 0.6
    sudden_sd: Positive = 15.0
    """Changes that take minutes, such as a blocked shunt. Chosen."""
    gap_per_degree: Signed = 1.3
    """Uptake rises about 10% for each °C; flow is taken to make up for half of that."""
    gap_per_hb_pct: Size = 0.2
    """By Fick, 0.27 for each 1% fall in Hb; flow is taken to make up for a third of that."""
    pulmonary_vein_pct: Annotated[float, msgspec.Meta(ge=80, le=100)] = 96.8
    pulmonary_vein_sd: Positive = 3.0
    """In the same trial."""


class Sensor(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a reading follows the gap, and how it errs. All but `gain_sd` are in its own unit."""

    per_gap_point: Signed
    offset: Signed = 0.0
    bias_sd: Positive
    """Of one child's own lasting offset."""
    drift_sd: Size = 0.0
    drift_lasts_h: Positive = 4.0
    in_a_bout: Signed = 0.0
    """What a point of the gap adds besides, where crying or handling is its cause."""
    gain_sd: Size = 0.0
    """Of one child's own `per_gap_point`, as a share of it."""
    noise_sd: Positive
    charted_noise_sd: Size = 0.0
    """What a lone value in a chart has besides, since nothing shows whether it lasted."""
    jumps_per_day: Size = 0.0
    jump_sd: Positive = 12.0
    """A probe is moved, a pacemaker is switched on, or a catheter is calibrated."""


class Sensors(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    cerebral_nirs: Sensor = Sensor(
        per_gap_point=-0.6, bias_sd=6, drift_sd=3.5, gain_sd=0.3, noise_sd=1.5, jumps_per_day=1
    )
    somatic_nirs: Sensor = Sensor(
        per_gap_point=-0.75,
        offset=5,
        bias_sd=7,
        drift_sd=3.5,
        gain_sd=0.25,
        noise_sd=1.5,
        jumps_per_day=1,
    )
    """NIRS is calibrated as 70% venous blood (Benni, doi:10.1007/s10877-017-0015-1). In children
    it correlates with SVC saturation at only 0.44 to 0.67, and the flank reads above the brain."""
    heart_rate: Sensor = Sensor(
        per_gap_point=0.5,
        bias_sd=200,
        drift_sd=5,
        in_a_bout=1.3,
        gain_sd=0.5,
        noise_sd=3,
        charted_noise_sd=8,
        jumps_per_day=4,
        jump_sd=20,
    )
    pressure: Sensor = Sensor(
        per_gap_point=-0.4,
        bias_sd=200,
        drift_sd=11,
        in_a_bout=2,
        gain_sd=0.8,
        noise_sd=5,
        charted_noise_sd=14,
        jumps_per_day=4,
        jump_sd=30,
    )
    """Both in per cent. With so wide a bias, only their changes count. Chosen."""
    fick: Sensor = Sensor(
        per_gap_point=1,
        bias_sd=7,
        drift_sd=5,
        gain_sd=0.3,
        noise_sd=4.5,
        charted_noise_sd=5,
        jumps_per_day=0.5,
    )
    """The gap that a measured output implies. Thermodilution errs by 10 to 15%, and an assumed
    uptake by about 25%."""
    catheter: Sensor = Sensor(
        per_gap_point=-1, bias_sd=2, drift_sd=1.5, drift_lasts_h=8, noise_sd=1, jumps_per_day=0.02
    )
    """Makers state 2 points; a catheter drifts between calibrations."""


class BalanceModel(
    msgspec.Struct,
    dict=True,
    frozen=True,
    kw_only=True,
    forbid_unknown_fields=True,
    tag_field="model",
    tag="balance",
):
    format: int = FORMAT
    provenance: Provenance = Provenance(
        origin="calibrated",
        note="Our own model, built from published summaries. It has never met a real child.",
    )
    child: Gap = Gap()
    monitors: Sensors = Sensors()
    oximeter_over_read: Signed = 0.15
    oximeter_over_read_sd: Positive = 0.18
    """For each point that SpO2 is below 100. After palliation, oximeters read 4.6 ± 6.6 too high
    (doi:10.1177/2150135116673016)."""
    cerebral_nirs_per_mmhg: Signed = 0.35
    """Of PaCO2, which neither the flank nor venous saturation follows (McQuillen, 70 children)."""
    heart_rate_pct_per_degree: Signed = 5.0
    """About 10 beats a minute for each °C, less what the gap accounts for."""
    oximeter_sd: Positive = 1.0
    """From one minute to the next. Chosen."""
    gas_sd: Positive = 1.5
    """Of one saturation by co-oximetry, with the error of its time. Chosen."""

    @classmethod
    def load(cls, path: Path | None = None) -> "BalanceModel":
        """The model in a file that `train balance` wrote, or the shipped one."""
        return load_json(path, cls, "balance", FORMAT) if path else cls()

    def save(self, path: Path) -> None:
        save_json(path, self)

    @cached_property
    def version(self) -> str:
        """Names the origin and the parameters, so an edited file cannot keep its version."""
        numbers = msgspec.structs.asdict(self) | {"provenance": None}
        digest = hashlib.sha256(msgspec.json.encode(numbers)).hexdigest()
        return f"balance-{self.provenance.origin}-{digest[:8]}"
