"""Alert thresholds: versioned TOML profiles, by age and circulation."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from oxywatch.errors import InputError
from oxywatch.models.lung.blood import BAROMETRIC_RANGE_MMHG
from oxywatch.monitor.chart.cases import Case
from oxywatch.monitor.events import Circulation, Limit, Name
from oxywatch.monitor.rows import Priority

FORMAT = 1
_MAX_KNOWN_CASES = 4_096
DEFAULT = Path(__file__).parents[1] / "profiles" / "default.toml"

_LEAST_MMHG, _MOST_MMHG = BAROMETRIC_RANGE_MMHG


class Group(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A limit for some patients. The first group that fits is used."""

    limit: Limit
    circulation: tuple[Circulation, ...] = ()
    under_days: float | None = None
    or_under_kg: float | None = None
    """Stands in for `under_days` where the age is unknown."""

    def fits(self, case: Case) -> bool:
        if self.circulation and case.circulation not in self.circulation:
            return False
        if self.under_days is None:
            return True
        if case.age_days is not None:
            return case.age_days < self.under_days
        return bool(case.weight_kg and self.or_under_kg and case.weight_kg < self.or_under_kg)


class Threshold(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    priority: Priority
    source: str
    limit: Limit = 0.0
    hysteresis: Limit = 0.0
    """How far back past the limit a value must come to end the episode."""
    delay_min: Annotated[int, msgspec.Meta(ge=1, le=120)] = 1
    """How many minutes in a row must breach."""
    escalate_by: Limit = 0.0
    """Each step of this size past the limit calls again, at the next priority. 0 is never."""
    latching: bool = False
    enabled: bool = True
    groups: tuple[Group, ...] = ()


class Profile(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    format: int
    name: Name
    version: Name | int
    rules: dict[str, Threshold]
    approved_by: str = ""
    barometric_mmhg: Annotated[float, msgspec.Meta(ge=_LEAST_MMHG, le=_MOST_MMHG)] | None = None
    """The hospital's usual air pressure. It is kept here so that it travels with the journal."""

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}"

    def thresholds(self, case: Case) -> dict[str, Threshold]:
        """Each rule's settings, with this patient's limit."""
        # Every close asks again, so the answers are kept with the profile.
        known, key = (
            vars(self),
            repr((case.age_days, case.weight_kg, case.circulation, case.limits)),
        )
        if key not in known:
            if len(known) >= _MAX_KNOWN_CASES:
                known.clear()
            known[key] = {
                name: replace(each, limit=self.limit(name, case))
                if each.groups or name in case.limits
                else each
                for name, each in self.rules.items()
            }
        thresholds: dict[str, Threshold] = known[key]
        return thresholds

    def limit(self, rule: str, case: Case) -> float:
        if rule in case.limits:
            return case.limits[rule]
        for group in self.rules[rule].groups:
            if group.fits(case):
                return group.limit
        return self.rules[rule].limit


def load_profile(path: Path = DEFAULT) -> Profile:
    """Reads a profile. Whatever it leaves out comes from the default one."""
    given, rules = _read(path), _read(DEFAULT)["rules"]
    if given.get("format") != FORMAT:
        raise InputError(f"{path}: this oxywatch reads profiles that state `format = {FORMAT}`")
    changes = given.get("rules", {})
    if not isinstance(changes, dict) or not all(isinstance(c, dict) for c in changes.values()):
        raise InputError(f"{path}: each rule needs a table of its own, such as [rules.spo2_low]")
    if unknown := unknown_rules(changes, rules):
        raise InputError(f"{path}: {unknown}")
    for name, change in changes.items():
        # A new limit must not lose, unseen, to the default's limits for groups of patients.
        fresh = {"groups": [], "source": "Local choice"} if "limit" in change else {}
        rules[name] |= fresh | change
    try:
        return msgspec.convert(given | {"rules": rules}, Profile)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from error


def unknown_rules(names: Iterable[str], known: Iterable[str]) -> str | None:
    if unknown := sorted(set(names) - set(known)):
        return f"no rule is named {', '.join(unknown)}; the rules are {', '.join(known)}"
    return None


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read the profile: {error}") from error
