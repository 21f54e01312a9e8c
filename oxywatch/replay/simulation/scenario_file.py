"""What a scenario file may say. The built-in scenarios are such files too."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from oxywatch.errors import InputError
from oxywatch.monitor.events import Circulation

VERSION = 1
MAX_PATIENTS = 5000
_BUILTIN = Path(__file__).parent / "builtin"

Fault = Literal[
    "low_flow", "haemodilution", "demand_surge", "open_shunt", "shunting", "pump_failure"
]
Sensors = Literal[
    "clean", "recalibration", "spikes", "loose_probe", "no_sao2", "line_temperatures", "gas_hb"
]
Declared = Literal["promptly", "early", "late"]
Mechanism = Literal["pvr", "vvc", "gas_exchange", "metabolic", "ventricular"]
Trouble = Literal["stable", "low_output", "overcirculation", "bleeding", "fever"]
Span = float | tuple[float, float]
"""One value, or a range from which each patient draws their own."""

_ALLOWED = {
    "age_days": (1, 6600),
    "nadir_c": (16, 36),
    "hold_min": (5, 360),
    "wean_min": (1, 30),
    "dips_per_hour": (0, 12),
    "onset_min": (20, 1440),
    "build_min": (1, 240),
    "supply_ratio": (0.2, 2),
    "severity": (0, 1),
    "shunt_pct": (0, 50),
    "final_shunt_pct": (0, 50),
    "resting_extraction": (0.1, 0.6),
    "peak_extraction": (0.2, 0.72),
    "venous_gas_min": (0, 1440),
    "arterial_gas_min": (0, 1440),
    "chart_min": (1, 240),
}


def bounds(span: Span) -> tuple[float, float]:
    return span if isinstance(span, tuple) else (span, span)


class _Group(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="course"):
    allowed: ClassVar[Mapping[str, tuple[float, float]]] = _ALLOWED

    def __post_init__(self) -> None:
        for name, (lowest, highest) in self.allowed.items():
            if (span := getattr(self, name, None)) is not None:
                low, high = bounds(span)
                if not lowest <= low <= high <= highest:
                    raise InputError(f"{name} must lie from {lowest} to {highest}, low end first")


class _Surgery(_Group, frozen=True, kw_only=True):
    """What is left as None is drawn for each child."""

    wean_min: Span = (3, 15)
    declared: Declared | None = None
    """When the end of bypass is entered. Only a prompt team enters weaning and ultrafiltration."""
    ultrafiltration: bool | None = None
    sensors: Sensors | None = None


class Operation(_Surgery, frozen=True, tag="operation"):
    age_days: Span = (3, 6000)
    nadir_c: Span = (19, 35)
    hold_min: Span = (35, 80)
    dips_per_hour: Span = 1.5
    second_run: bool = False
    fault: Fault | None = None
    rewarmed: bool = False
    """The fault comes once the child is warm and unclamped, when it looks most like a wean."""
    onset_min: Span | None = None
    build_min: Span = (10, 30)
    supply_ratio: Span = (0.6, 0.8)
    """The most oxygen that the tissues can take, as a share of demand, at the fault's worst."""


class Norwood(_Surgery, frozen=True, tag="norwood"):
    age_days: Span = (3, 10)


class Glenn(_Group, frozen=True, tag="glenn"):
    age_days: Span = (120, 270)
    mechanism: Mechanism | None = None
    onset_min: Span = (35, 45)
    build_min: Span = (15, 25)
    severity: Span = (0.4, 0.9)


class Ards(_Group, frozen=True, tag="ards"):
    age_days: Span = (60, 5500)
    shunt_pct: Span = (8, 14)
    final_shunt_pct: Span = (28, 40)
    onset_min: Span = (20, 40)
    build_min: Span = (90, 150)


class Ecmo(_Group, frozen=True, tag="ecmo"):
    age_days: Span = (3, 6000)
    fault: Literal["low_flow", "oxygenator"] | None = None
    onset_min: Span = (60, 120)
    build_min: Span = (5, 40)


class FirstNight(_Group, frozen=True, tag="first-night"):
    """What is left as None is drawn for each child."""

    allowed: ClassVar[Mapping[str, tuple[float, float]]] = _ALLOWED | {
        "age_days": (1, 33_000),
        "build_min": (1, 720),
    }

    circulation: Circulation | None = None
    age_days: Span | None = None
    trouble: Trouble | None = None
    onset_min: Span | None = None
    """Counted from arrival in intensive care."""
    build_min: Span = (60, 300)
    resting_extraction: Span | None = None
    peak_extraction: Span = (0.52, 0.68)
    """What the trouble reaches, if it can: a fever alone often cannot."""
    paced: bool | None = None
    after_bypass: bool = False
    nirs: bool = True
    venous_gas_min: int = 240
    arterial_gas_min: int = 120
    """Minutes between gases, or 0 for none. Each venous gas has an arterial one beside it."""
    chart_min: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trouble == "overcirculation" and self.circulation not in (None, "mixing"):
            raise InputError("overcirculation needs a mixing circulation")


Group = Operation | Norwood | Glenn | Ards | Ecmo | FirstNight


class Scenario(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    version: Literal[1]
    name: Annotated[str, Meta(min_length=1, max_length=40)] = "sim"
    group: Annotated[list[Group], Meta(min_length=1)]
    """Patients are dealt to the groups in turn."""
    patients: Annotated[int, Meta(ge=1, le=MAX_PATIENTS)] | None = None
    duration_min: Annotated[int, Meta(ge=1, le=10_080)] | None = None
    """Every bed runs this long and nobody is discharged."""


def builtin_names() -> list[str]:
    return sorted(path.stem for path in _BUILTIN.glob("*.toml"))


def load_scenario(source: str | Path) -> Scenario:
    """A built-in scenario by name, or a scenario file."""
    path = _BUILTIN / f"{source}.toml" if source in builtin_names() else Path(source)
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"{source} is neither a scenario ({', '.join(builtin_names())}) "
            f"nor a readable file: {error.strerror}"
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not UTF-8 TOML: {error}") from error
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(f"{source} has version {version}; this oxywatch reads version {VERSION}")
    try:
        return msgspec.convert(document, Scenario)
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: {error}") from error
