"""Whose each tab of a workbook is: one child's pump, gases and vitals, or an operation apiece."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np

from oxywatch.formats.spreadsheet.layout import Sheet
from oxywatch.formats.vocabulary.names import key
from oxywatch.models.oxygen import Column
from oxywatch.monitor.events import MAX_NAME
from oxywatch.monitor.numerals import record_number, without_point_zero
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import DAY_MS, HOUR_MS, MINUTE_MS, Integers

_CONTENTS = re.compile(
    r"(?i)(?<![a-z])(?:(?:day|page|part|pod)[ _-]?\d+|pump|perfusion|cpb|bypass|blood|gas(?:es)?|"
    r"[av]bgs?|labs?|laboratory|arterial|venous|svc|vitals?|signs|obs|observations|monitor|nirs|"
    r"cdi|events?|comments|notes|phases|icu|picu|cicu|theatre|(?:pre|intra|post)(?:[ -]?op)?|"
    r"ventilator|data|chart|record|cont(?:inued|d)?)(?![a-z])"
)
"""Words that say what a tab holds, and not whose it is."""
CASE_WORDS = "case|patient|pat|pt|p|child|subject|op|operation"
_OF_A_CASE = re.compile(rf"(?i)(?:{CASE_WORDS})[\W_]*\d+")
_OF_A_RUN = re.compile(r"(?i)run[\W_]*\d")
_PSEUDONYM = re.compile(r"(?!\d{6})(?:(?:case|patient) )?[\w./-]*\d[\w./-]*", re.IGNORECASE)
"""Above a header, `Patient` is as often a name or a record number."""
_SAME_WEIGHT = 0.8


@dataclass(frozen=True)
class Tab:
    """A table whose rows have their times."""

    table: Sheet
    patients: dict[str, Integers]
    named: bool
    """A column gives its patients."""
    time_ms: Column

    @cached_property
    def name(self) -> str:
        """What is left of the tab's name for a case: `Case 7` of `Case 7 gases`."""
        return " ".join(_CONTENTS.sub(" ", self.table.sheet).split()).strip(" _-–,:()&+")

    @cached_property
    def titled(self) -> str:
        stated = without_point_zero(self.table.stated("patient"))
        return stated if _PSEUDONYM.fullmatch(stated) and len(stated) <= MAX_NAME else ""

    @cached_property
    def identity(self) -> dict[str, str]:
        """By role, what it says of who the child is. This is only compared, and never kept."""
        roles = ("patient", "record_number", "patient_name", "born")
        return {role: key(record_number(cell)) for role in roles if (cell := self._first(role))}

    @cached_property
    def weight(self) -> float | None:
        """Its figures, whatever the unit: 3.2 kg and 3200 g are alike."""
        found = re.match(r"[1-9]\d*(?:[.,]\d+)?", self._first("weight_kg"))
        number = float(found[0].replace(",", ".")) if found else None
        return number / 1000 if number and number > SIGNALS["weight_kg"].high else number

    @cached_property
    def signals(self) -> set[tuple[str, str]]:
        measured = (s for s in self.table.series if s.name in SIGNALS and s.cells.first)
        return {(s.name, s.meaning.site) for s in measured if "case" not in SIGNALS[s.name].events}

    @cached_property
    def times_ms(self) -> Column:
        return np.unique(self.time_ms[~np.isnan(self.time_ms)])

    def _first(self, role: str) -> str:
        column = self.table.column(role)
        return column.cells.first if column else self.table.stated(role)


def hold_several_cases(tabs: Sequence[Tab]) -> bool:
    single = [tab for tab in tabs if len(tab.patients) == 1 and len(tab.times_ms)]
    if any(_are_two_children(*pair) for pair in combinations(single, 2)):
        return True
    # Tabs that chart the same things are one child's only if each goes on from the last.
    single.sort(key=lambda tab: tab.times_ms[0])
    for first in single:
        rivals = [tab for tab in single if tab is first or _chart_the_same(first, tab)]
        if not all(_goes_on(*pair) for pair in pairwise(rivals)):
            return True
    return False


def case_names(tabs: Sequence[Tab]) -> list[str]:
    """For each tab of a workbook of several cases: its case, or '' where nothing shows one."""
    shared = Counter(tab.name for tab in tabs)
    known: dict[object, str] = {}
    names = {}
    # Tabs that name their patient go first, so that the others can join them.
    for at, tab in sorted(enumerate(tabs), key=lambda each: not (each[1].named or each[1].titled)):
        own = next(iter(tab.patients)) if tab.named else tab.titled
        if len(tab.patients) != 1:
            continue
        apart = any(t.name == tab.name and _are_two_children(tab, t) for t in tabs if t is not tab)
        clues: list[object] = [
            i for i in tab.identity.items() if i[0] in ("patient", "record_number")
        ]
        clues += [key(tab.name)] * (bool(tab.name) and not apart)
        joined = next((known[clue] for clue in clues if clue in known), "")
        by_tab = tab.table.sheet.strip() if apart or shared[tab.name] == 1 else tab.name
        names[at] = own or joined or (by_tab if tab.name or apart else "")
        known = dict.fromkeys(clues, names[at]) | known
    return [names.get(at, "") for at in range(len(tabs))]


def begins_after_midnight(tab: Tab, tabs: Sequence[Tab]) -> bool:
    """Whether its times of day lie far nearer to its child's other tabs on the following day."""
    day = tab.table.findings.first_day
    if not (day and len(tab.patients) == 1 and len(tab.times_ms)):
        return False
    same = (t for t in tabs if t.table.findings.first_day == day and len(t.times_ms))
    return any(
        (early_ms := other.times_ms[0] - tab.times_ms[-1]) > DAY_MS / 2
        and tab.times_ms[0] + DAY_MS - other.times_ms[-1] < early_ms / 3
        for other in same
        if other.patients.keys() == tab.patients.keys()
    )


def _are_two_children(one: Tab, other: Tab) -> bool:
    if both := one.identity.keys() & other.identity.keys():
        surest = next(role for role in one.identity if role in both)
        if surest != "born" or one.identity[surest] != other.identity[surest]:
            return one.identity[surest] != other.identity[surest]
    if all(_OF_A_CASE.fullmatch(tab.name) for tab in (one, other)):
        return key(one.name) != key(other.name)
    lighter, heavier = sorted(tab.weight or 0 for tab in (one, other))
    return 0 < lighter < _SAME_WEIGHT * heavier


def _chart_the_same(one: Tab, other: Tab) -> bool:
    common = len(one.signals & other.signals)
    return 2 * common > max(len(one.signals), len(other.signals))


def _goes_on(earlier: Tab, later: Tab) -> bool:
    """Whether both are one child's, by what they say or because one starts as the other ends."""
    if earlier.name == later.name or (earlier.identity.keys() - {"born"}) & later.identity.keys():
        return True
    step_ms = np.diff(earlier.times_ms).max(initial=MINUTE_MS)
    runs = all(_OF_A_RUN.fullmatch(tab.name) for tab in (earlier, later))
    pause_ms = later.times_ms[0] - earlier.times_ms[-1]
    weights = {earlier.weight, later.weight} - {None}
    return len(weights) < 2 and bool(0 <= pause_ms <= (HOUR_MS if runs else 2 * step_ms))
