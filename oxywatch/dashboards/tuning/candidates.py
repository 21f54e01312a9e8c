"""The profiles under comparison, and how they differ."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from oxywatch.errors import InputError
from oxywatch.monitor.alerts.profile import Group, Profile, Threshold, unknown_rules
from oxywatch.monitor.events import MAX_NAME

MAX_CANDIDATES = 60
_FIXED, _BY_DEMAND = "o2_do2i_low", "o2_supply_low"
_STANDS_IN_FOR = {_FIXED: _BY_DEMAND, _BY_DEMAND: _FIXED}
_RANKS = ("low", "technical", "medium", "high")
_SOURCE = "Tried on this unit's past cases"


@dataclass(frozen=True, slots=True)
class Candidate:
    name: str
    profiles: Mapping[str, Profile]
    """As a `Kit` holds them."""
    target_do2i: float | None = None
    delay_min: int | None = None

    @property
    def default(self) -> Profile:
        return self.profiles["default"]


def line_up(
    baseline: Mapping[str, Profile],
    others: Sequence[Mapping[str, Profile]] = (),
    targets_do2i: Sequence[float] = (),
    delays_min: Sequence[float] = (),
) -> list[Candidate]:
    """The baseline, then the given profiles, then each fixed target at each delay."""
    if delays_min and not targets_do2i:
        raise InputError("--delay goes with --do2i; for another rule's delay, give a --profile")
    if not all(50 <= target <= 1000 for target in targets_do2i):
        raise InputError("--do2i must lie between 50 and 1000 mL/min/m²")
    if not all(delay in range(1, 121) for delay in delays_min):
        raise InputError("--delay must be whole minutes, from 1 to 120")
    delays = sorted(set(map(int, delays_min))) or [baseline["default"].rules[_FIXED].delay_min]
    if len(others) + len(set(targets_do2i)) * len(delays) > MAX_CANDIDATES:
        raise InputError(f"compare at most {MAX_CANDIDATES} candidates at once")

    candidates = [Candidate(f"baseline: {baseline['default'].label}", baseline)]
    for profiles in others:
        name = profiles["default"].label
        if any(candidate.name == name for candidate in candidates):
            raise InputError(f"two profiles are called {name}; change a name or version")
        candidates.append(Candidate(name, profiles))
    for target in sorted(set(targets_do2i)):
        candidates += [with_fixed_target(baseline, target, delay) for delay in delays]
    return candidates


def changes(baseline: Candidate, candidate: Candidate) -> dict[str, list[str]]:
    """For each rule that the candidate changes, its new settings."""
    found: dict[str, list[str]] = {}
    for before, after in _pairs(baseline, candidate):
        for rule, threshold in after.rules.items():
            if settings := _differences(before.rules[rule], threshold):
                found.setdefault(rule, settings)
    return found


def compared_rules(candidates: Sequence[Candidate], chosen: Sequence[str] = ()) -> list[str]:
    """The rules chosen, or else those that any candidate changes."""
    baseline = candidates[0]
    if unknown := unknown_rules(chosen, baseline.default.rules):
        raise InputError(unknown)
    wanted = set(chosen) or {rule for other in candidates for rule in changes(baseline, other)}
    if not wanted and len(candidates) == 1:
        wanted = {rule for rule in _STANDS_IN_FOR if baseline.default.rules[rule].enabled}
    return [rule for rule in baseline.default.rules if rule in wanted or not wanted]


def weakenings(baseline: Candidate, candidate: Candidate) -> list[str]:
    """Each alert that staff would lose, or hear less insistently."""
    said = []
    for before, after in _pairs(baseline, candidate):
        for rule, old in before.rules.items():
            heir = _STANDS_IN_FOR.get(rule, rule) if not after.rules[rule].enabled else rule
            new = after.rules[heir]
            lower = _RANKS.index(new.priority) < _RANKS.index(old.priority)
            if old.enabled and not new.enabled:
                said.append(f"{rule} ({_manner(old)}) is switched off")
            elif old.enabled and (lower or old.latching > new.latching):
                becomes = "becomes" if heir == rule else f"gives way to {heir}, which is"
                said.append(f"{rule} ({_manner(old)}) {becomes} {_manner(new)}")
    return list(dict.fromkeys(said))


def with_fixed_target(baseline: Mapping[str, Profile], do2i: float, delay_min: int) -> Candidate:
    settings = {"limit": do2i, "delay_min": delay_min}
    profiles = _retargeted(baseline, _FIXED, f"do2i{do2i:g}-{delay_min}min", settings)
    return Candidate(f"DO2i {do2i:g}, {delay_min} min", profiles, do2i, delay_min)


def with_own_target(baseline: Mapping[str, Profile], target: float, *, fixed: bool) -> Candidate:
    """At the delay of the alert in use."""
    rule = _FIXED if fixed else _BY_DEMAND
    settings = {"limit": target, "delay_min": _in_use(baseline["default"]).delay_min}
    return Candidate("own target", _retargeted(baseline, rule, f"own{target:g}", settings))


def as_toml(value: object) -> str:
    if isinstance(value, Group):
        given = {k: v for k, v in msgspec.structs.asdict(value).items() if v not in (None, ())}
        return "{ " + ", ".join(f"{k} = {as_toml(v)}" for k, v in given.items()) + " }"
    if isinstance(value, tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    return msgspec.json.encode(value).decode().removesuffix(".0")


def _in_use(profile: Profile) -> Threshold:
    by_demand, fixed = profile.rules[_BY_DEMAND], profile.rules[_FIXED]
    return fixed if fixed.enabled and not by_demand.enabled else by_demand


def _retargeted(
    baseline: Mapping[str, Profile], rule: str, tag: str, settings: Mapping[str, float]
) -> dict[str, Profile]:
    """With `rule` as the one alert for low supply. It sounds as the one that it replaces did."""
    replace, other, profiles = msgspec.structs.replace, _STANDS_IN_FOR[rule], {}
    for name, profile in baseline.items():
        rules, old = dict(profile.rules), _in_use(profile)
        manner = {"priority": old.priority, "latching": old.latching, "source": _SOURCE}
        rules[other] = replace(rules[other], enabled=False)
        rules[rule] = replace(rules[rule], enabled=True, groups=(), **manner, **settings)
        version = f"{str(profile.version)[: MAX_NAME - len(tag) - 1]}-{tag}"
        profiles[name] = replace(profile, rules=rules, version=version, approved_by="")
    return profiles


def _pairs(baseline: Candidate, candidate: Candidate) -> Iterator[tuple[Profile, Profile]]:
    """What each gives to a case that names any one profile."""
    for name in dict.fromkeys([*baseline.profiles, *candidate.profiles]):
        before, after = (each.profiles.get(name, each.default) for each in (baseline, candidate))
        yield before, after


def _manner(threshold: Threshold) -> str:
    return f"{threshold.priority}, {'latching' if threshold.latching else 'not latching'}"


def _differences(before: Threshold, after: Threshold) -> list[str]:
    return [
        f"{name} = {as_toml(getattr(after, name))}"
        for name in Threshold.__struct_fields__
        if (name != "source" and getattr(before, name) != getattr(after, name))
        or (name == "limit" and after.enabled > before.enabled)
    ]
