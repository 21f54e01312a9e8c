"""The phases and clamp times that perfusionists write in their own words."""

import re
from collections.abc import Callable
from typing import NamedTuple

_BYPASS = r"(?:(?:cardio ?pulmonary |full )?by ?pass|cpb|ecc|hlm)"
_CLAMP = (
    r"(?:(?:aortic |aorta |ao )?(?:x ?|cross ?)clamp|(?:aortic |aorta |ao )clamp|a?o?xcl?|acc|ao?x)"
)
_ARREST = r"(?:dhca|hca|tca|circ(?:ulatory)? arrest)"
_CEREBRAL = r"(?:s?acp|ascp|rlfp|(?:antegrade |selective |regional )*cerebral perfusion)"
_MUF = r"(?:muf|modified ultra ?filtration)"
_BEGUN = r"(?:(?:re ?)?start(?:ed|s)?|commenced?|initiat(?:ed?|ion)|beg[aiu]ns?|resumed?)"
_ENDED = r"(?:stop(?:ped|s)?|end(?:ed|s)?|finish(?:ed)?|completed?|terminat(?:ed?|ion)|done|over)"
_REMOVED = r"(?:removed?|removal|released?)"


def _on(thing: str) -> str:
    return rf"{thing} (?:back |is )?(?:on|established|{_BEGUN})|{_BEGUN} (?:of )?{thing}"


def _off(thing: str) -> str:
    return rf"{thing} (?:is )?(?:off|discontinued|{_ENDED})|(?:off|{_ENDED} of|{_ENDED}) {thing}"


# "On bypass" must open its clause, since "gas taken on bypass" starts nothing.
_GOING_ON = r"^(?:(?:patient|pt|now|back|going|gone|went|placed) )*on(?: ?to)? "
_LEAVING = r"(?:weaned|separated|separation) (?:from |off )?"

_PHRASES = (
    # What it means, whether the words could only be about heart surgery, and the words.
    ("clamp_off", True, rf"{_off(_CLAMP)}|{_CLAMP} {_REMOVED}|{_REMOVED} (?:of )?{_CLAMP}"),
    ("clamp_off", True, r"aorta (?:un|de) ?clamped|(?:un|de) ?clamp(?:ed)? aorta"),
    ("clamp_off", False, rf"^clamp (?:off|{_REMOVED})|^(?:un|de) ?clamp(?:ed|ing)?$|^off clamp"),
    ("clamp_on", True, rf"{_on(_CLAMP)}|{_CLAMP}(?:ed| (?:re ?)?applied| placed)|^on {_CLAMP}"),
    ("clamp_on", True, rf"aorta clamped|apply {_CLAMP}"),
    ("clamp_on", False, rf"^clamp (?:back on|on|(?:re ?)?applied)|^{_CLAMP}$"),
    ("post_bypass", True, _off(_MUF)),
    ("ultrafiltration", True, rf"{_on(_MUF)}|^(?:on )?{_MUF}$"),
    ("bypass", True, rf"{_off(_ARREST)}|{_off(_CEREBRAL)}"),
    ("cerebral_perfusion", True, rf"{_on(_CEREBRAL)}|^(?:on )?{_CEREBRAL}$"),
    ("arrest", True, rf"{_on(_ARREST)}|^(?:on )?{_ARREST}$|pump off for {_ARREST}"),
    ("weaning", True, rf"(?:wean(?:ing)?|coming) (?:from |off )?{_BYPASS}|{_BYPASS} wean(?:ing)?"),
    ("weaning", False, rf"^(?:{_BEGUN} )?(?:wean(?:ing)?|coming off(?: pump)?)(?: {_BEGUN})?$"),
    ("post_bypass", True, rf"{_off(_BYPASS)}|{_LEAVING}{_BYPASS}"),
    ("post_bypass", False, r"^(?:off pump|pump off$|weaned$)"),
    ("bypass", True, rf"{_on(_BYPASS)}|{_GOING_ON}{_BYPASS}"),
    ("bypass", False, rf"{_GOING_ON}pump|^(?:{_on('pump')}|back on)$"),
)
_PATTERNS = [(what, sure, re.compile(rf"\b(?:{words})\b")) for what, sure, words in _PHRASES]
_NOT_NOW = re.compile(
    r"\?|\b(?:not?|un(?:able|successful)|cannot|can t|fail\w*|attempt\w*|ready|prepar\w*|plan\w*|"
    r"will|before|after|since|until|prior|post|pre|about to|soon|total|time|in \d+|\d+ ?min\w*)\b"
)
_CLAUSES = re.compile(r"[,;/+&\n()]|\.(?!\d)| - |\b(?:and|then|but)\b")
_CLOCK = re.compile(r"(?:\bat |@ ?)?\b\d\d?:\d\d(?::\d\d)?\b")
_LONGEST = 500
MARKS = ("clamp_on", "clamp_off")


class Said(NamedTuple):
    what: str
    """A phase, or one of `MARKS`."""
    sure: bool
    """Unlike "weaning" or "pump off", which a ward's chart may say of other things."""


def said_in(comment: str) -> list[Said]:
    """What a comment says has just happened. A plan, a failure or a duration says nothing."""
    said = []
    for clause in _CLAUSES.split(_CLOCK.sub(" ", comment[:_LONGEST].casefold())):
        words = " ".join(re.findall(r"[^\W_]+|\?", clause))
        if _NOT_NOW.search(words):
            continue
        found = []
        for what, sure, pattern in _PATTERNS:
            if match := pattern.search(words):
                found.append((match.start(), Said(what, sure)))
                # Words count once: "coming off bypass" is not also "off bypass".
                words = words[: match.start()] + "#" * len(match[0]) + words[match.end() :]
        said += [each for _, each in sorted(found)]
    # One instant has one phase: that of "MUF ended, back on bypass" is the last.
    phases = [each for each in said if each.what not in MARKS]
    return [each for each in said if each.what in MARKS] + phases[-1:]


def without_stops_under_a_clamp(
    said: list[tuple[int, Said]], instant: Callable[[int], tuple[int, int]]
) -> list[tuple[int, Said]]:
    """With the aorta clamped, "pump off" is a stop and no wean."""
    clamped: dict[int, bool] = {}
    stops = set()
    for row, each in sorted(said, key=lambda pair: instant(pair[0])):
        owner = instant(row)[0]
        if each.what in MARKS:
            clamped[owner] = each.what == "clamp_on"
        elif each == Said("post_bypass", sure=False) and clamped.get(owner):
            stops.add((row, each))
    return [pair for pair in said if pair not in stops]
