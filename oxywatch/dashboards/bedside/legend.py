"""The labels, units, colours and notes that the page draws with."""

from dataclasses import dataclass, field

from oxywatch.models.balance.estimate import NEEDS_ARTERIAL, NEEDS_VENOUS
from oxywatch.monitor.chart.spans import PUMP_PHASES
from oxywatch.monitor.columns import Field
from oxywatch.monitor.derived import BALANCE_NEEDS, STAND_IN_WORDS
from oxywatch.monitor.gases.glenn_advice import LABELS
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.rows import PRIORITIES
from oxywatch.monitor.signals import HELD, SIGNALS
from oxywatch.monitor.tables import LABELLED

_SHORT = {
    "hr_bpm": "HR",
    "temp_c": "Temp",
    "glenn_mmhg": "Glenn",
    "atrial_mmhg": "Atrial",
    "nirs_left_pct": "NIRS L",
    "nirs_right_pct": "NIRS R",
    "nirs_cerebral_pct": "NIRS brain",
    "nirs_somatic_pct": "NIRS body",
    "spo2_pre_pct": "SpO2 pre",
    "spo2_post_pct": "SpO2 post",
    "sbp_mmhg": "Systolic",
    "dbp_mmhg": "Diastolic",
    "etco2_mmhg": "EtCO2",
    "mean_airway_cmh2o": "Mean airway",
    "arterial_temp_c": "Outlet",
    "venous_temp_c": "Inlet",
}
"""Labels that would not fit on a tile."""
_BALANCE_LACKS = {
    NEEDS_VENOUS: "NIRS or a venous gas",
    NEEDS_ARTERIAL: "SpO2 or an arterial gas",
    NEEDS_VENOUS + NEEDS_ARTERIAL: "NIRS and SpO2, or gases",
}


@dataclass(frozen=True, slots=True)
class Look:
    label: str
    unit: str
    colour: str
    decimals: int
    fresh_min: int
    """An older value is shown as dashes."""


@dataclass(frozen=True, slots=True)
class Legend:
    run: str
    """The run that the page opens on."""
    columns: dict[str, Look]
    causes: dict[str, str]
    garix_note: str
    balance_note: str
    balance_needs: dict[int, str]
    balance_lacks: dict[int, str]
    """The same, short enough for a bed's card."""
    held: tuple[str, ...] = tuple(HELD)
    """The signals that stand until they are given again, and so have no rhythm to miss."""
    priorities: tuple[str, ...] = PRIORITIES
    """The most urgent first."""
    pump_phases: tuple[str, ...] = PUMP_PHASES
    stand_ins: dict[int, str] = field(
        default_factory=lambda: {int(code): words for code, words in STAND_IN_WORDS.items()}
    )
    """By `sao2_from` and `temp_from`."""


def legend(kit: Kit, run: str) -> Legend:
    columns = {name: _look(column) for name, column in LABELLED.items()}
    notes = kit.garix.provenance.note, kit.balance.model.provenance.note
    return Legend(run, columns, dict(LABELS), *notes, dict(BALANCE_NEEDS), _BALANCE_LACKS)


def _look(column: Field) -> Look:
    """A derived value stays fresh for as long as the pump's flow does."""
    fresh_min = SIGNALS.get(column.name, SIGNALS["ci_l_min_m2"]).fresh_min
    unit = "" if column.unit == "fraction" else column.unit
    return Look(
        _SHORT.get(column.name, column.label), unit, column.colour, column.decimals, fresh_min
    )
