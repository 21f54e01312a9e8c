"""Writes a candidate as a profile that needs only an approval to go live."""

import re
import textwrap
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from oxywatch.dashboards.tuning.candidates import Candidate, as_toml
from oxywatch.errors import InputError
from oxywatch.monitor.alerts.profile import Profile, load_profile

_UNAPPROVED = 'approved_by = ""'
_HEADING = (
    "# Written by `oxywatch tune`. It cannot go live until `approved_by` names who approved it."
)
_shipped = cache(load_profile)


def file_name(candidate: Candidate) -> str:
    """A folder, where the candidate is several profiles for cases to choose from."""
    return _slug(candidate.name) + (".toml" if len(_distinct(candidate)) == 1 else "")


def earlier_drafts(folder: Path) -> list[Path]:
    """What an earlier run wrote. It must go, lest an old choice pass for this one's."""
    drafts = [*folder.glob("chosen.toml"), *folder.glob("chosen/*.toml")]
    drafts += folder.glob("candidates/**/*.toml")
    for path in drafts:
        text = path.read_text(encoding="utf-8", errors="replace")
        if not (text.startswith(_HEADING) and _UNAPPROVED in text.splitlines()):
            raise InputError(
                f"{path} was approved or is your own; move it, or choose another --out"
            )
    return drafts


def write_profiles(candidate: Candidate, path: Path, reason: str = "") -> None:
    """To a file, or into a folder where `path` has no suffix. `reason` is for its approver."""
    for profile in _distinct(candidate):
        file = path if path.suffix else path / f"{_slug(profile.name)}.toml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(_lines(profile, reason)) + "\n", encoding="utf-8")


def _distinct(candidate: Candidate) -> list[Profile]:
    return list({profile.name: profile for profile in candidate.profiles.values()}.values())


def _slug(name: str) -> str:
    return re.sub(r"\W+", "-", name.casefold()).strip("-")[:80]


def _lines(profile: Profile, reason: str) -> Iterable[str]:
    """Only what differs from the shipped profile, so that a reviewer can read it all."""
    yield _HEADING
    yield from (f"# {line}" for line in textwrap.wrap(reason, 96))
    for name in ("format", "name", "version", "barometric_mmhg"):
        if (value := getattr(profile, name)) is not None:
            yield f"{name} = {as_toml(value)}"
    yield _UNAPPROVED
    for rule, shipped in _shipped().rules.items():
        own = msgspec.structs.asdict(profile.rules[rule])
        changed = {name for name, value in own.items() if value != getattr(shipped, name)}
        if "limit" in changed:
            changed |= {"groups", "source"}  # a new limit would otherwise reset them
        if "enabled" in changed and own["enabled"]:
            changed |= {"limit", "groups", "source", "delay_min", "priority", "latching"}
        if changed:
            yield f"\n[rules.{rule}]"
            yield from (f"{name} = {as_toml(own[name])}" for name in own if name in changed)
