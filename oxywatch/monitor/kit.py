"""The models and profiles that, with the journal, decide every result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from oxywatch.errors import InputError
from oxywatch.models.balance.filtering import Filter
from oxywatch.models.balance.parameters import BalanceModel
from oxywatch.models.garix.model import Garix
from oxywatch.models.glenn.classifier import GlennModel
from oxywatch.models.lung.blood import SEA_LEVEL_MMHG
from oxywatch.models.lung.network import VqNetwork
from oxywatch.monitor.alerts.book import AlertBook
from oxywatch.monitor.alerts.profile import Group, Profile, Threshold, load_profile
from oxywatch.monitor.chart.cases import Case
from oxywatch.monitor.journal import Edition


@dataclass(frozen=True, slots=True)
class Kit:
    garix: Garix
    glenn: GlennModel
    vq: VqNetwork
    balance: Filter
    profiles: Mapping[str, Profile]
    """By name. `default` serves every patient whose case names none."""
    new_book: Callable[[str], AlertBook] = AlertBook
    """Opens a patient's book of alerts. `tune` gives one that also judges other profiles."""

    @classmethod
    def load(
        cls,
        *,
        profiles: Path | None = None,
        garix_model: Path | None = None,
        glenn_model: Path | None = None,
        vq_model: Path | None = None,
        balance_model: Path | None = None,
    ) -> "Kit":
        """The shipped models and profile, but for those given.

        `profiles` is a file, which then serves everyone, or a folder of them for cases to name.
        """
        models = Garix.load(garix_model), GlennModel.load(glenn_model), VqNetwork.load(vq_model)
        return cls(*models, Filter(BalanceModel.load(balance_model)), _load_profiles(profiles))

    def for_live_use(self) -> "Kit":
        """Refuses unapproved profiles, and a damaged network before the first gas finds it."""
        shipped = load_profile()
        for profile in self.profiles.values():
            if profile != shipped and not profile.approved_by.strip():
                raise InputError(f"the profile {profile.label} needs `approved_by` to go live")
        self.glenn.open()
        self.vq.open()
        return self

    def profile(self, case: Case) -> Profile:
        return self.profiles.get(case.profile or "default") or self.profiles["default"]

    @property
    def barometric_mmhg(self) -> float:
        """Every patient breathes the same air, so one profile states it for all."""
        return min(_pressures_mmhg(self.profiles), default=SEA_LEVEL_MMHG)

    def edition(self) -> Edition:
        models = self.garix.version, self.glenn.version, self.vq.version, self.balance.model.version
        return Edition(msgspec.json.encode(dict(self.profiles), order="sorted"), models)

    def under(self, edition: Edition) -> "Kit":
        """With the edition's profiles. The models stay, since no others are to be had."""
        if edition.profiles == self.edition().profiles:
            return self
        stored = msgspec.json.decode(edition.profiles)
        try:
            return replace(self, profiles={name: _fitted(each) for name, each in stored.items()})
        except msgspec.ValidationError:
            # A setting has changed its meaning. A host squares its alerts after any replay.
            return self


def _fitted(stored: dict[str, Any]) -> Profile:
    """Another release's profile, with just the rules and settings that this one has."""
    rules = msgspec.to_builtins(load_profile().rules)
    for name in rules.keys() & stored["rules"].keys():
        rule = rules[name] | _known(stored["rules"][name], Threshold)
        rules[name] = rule | {"groups": [_known(group, Group) for group in rule["groups"]]}
    return msgspec.convert(_known(stored, Profile) | {"rules": rules}, Profile)


def _known(settings: dict[str, Any], kind: type[msgspec.Struct]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in kind.__struct_fields__}


def _pressures_mmhg(profiles: Mapping[str, Profile]) -> set[float]:
    return {each.barometric_mmhg for each in profiles.values() if each.barometric_mmhg}


def _load_profiles(path: Path | None) -> dict[str, Profile]:
    if path is None:
        return {"default": load_profile()}
    if not path.is_dir():
        profile = load_profile(path)
        return {profile.name: profile, "default": profile}
    loaded = [load_profile(file) for file in sorted(path.glob("*.toml"))]
    by_name = {profile.name: profile for profile in loaded}
    if not loaded or len(by_name) < len(loaded):
        raise InputError(f"{path} must hold .toml profiles, each with a name of its own")
    if len(_pressures_mmhg(by_name)) > 1:
        raise InputError(f"the profiles in {path} disagree on `barometric_mmhg`; state it in one")
    return {"default": load_profile()} | by_name
