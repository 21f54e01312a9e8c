"""What the monitor gives out."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.monitor.columns import Row
from oxywatch.monitor.derived import MINUTE_NUMBERS, MINUTE_POSITION, STOOD_IN, stand_ins_in_words
from oxywatch.monitor.events import PHASES, Who
from oxywatch.monitor.rows import TableRow
from oxywatch.monitor.times import Integers

_BYPASS = PHASES.index("bypass")
_NOT_WHOLE_BODY = np.isin(PHASES, ("arrest", "cerebral_perfusion", "weaning", "ecmo"))
NO_DEMAND = "age, weight or temperature is unknown or outside GARIX's range"
NOT_BYPASS = "GARIX models whole-body bypass only"
_WITHOUT = {
    "used_temp_c": "no temperature",
    "demand_vo2i": NO_DEMAND,
    "oer_next": "a forecast needs six complete minutes in a row, inside GARIX's range",
}
_GARIX_COLUMNS = [MINUTE_POSITION[name] for name in _WITHOUT]
_REASONS = (NOT_BYPASS, *_WITHOUT.values(), "")


@dataclass(frozen=True, slots=True)
class MinuteRows:
    """Some rows of one patient's `minutes`, by the column."""

    run: str
    patient: str
    model: str
    balance_model: str
    minute: Integers
    revision: Integers
    phase: Integers
    profile: list[str]
    numbers: Column
    """By minute and `MINUTE_NUMBERS`."""

    def times(self) -> list[str]:
        moments = self.minute.astype("datetime64[m]")
        times: list[str] = np.datetime_as_string(moments, unit="s", timezone="UTC").tolist()
        return times

    def reasons(self) -> list[str]:
        """Why GARIX abstains in each minute, or an empty string."""
        unknown = np.isnan(self.numbers[:, _GARIX_COLUMNS]) & (self.phase == _BYPASS)[:, None]
        causes = np.column_stack([_NOT_WHOLE_BODY[self.phase], unknown, np.ones_like(self.phase)])
        return [_REASONS[first] for first in causes.argmax(axis=1).tolist()]

    def balance_models(self) -> list[str]:
        """The version in each minute that has an estimate, or an empty string."""
        estimates = self.numbers[:, MINUTE_POSITION["svo2_est_pct"]].tolist()
        return [self.balance_model if value == value else "" for value in estimates]

    def stand_ins(self) -> list[str]:
        codes = np.nan_to_num(self.numbers[:, [MINUTE_POSITION[name] for name in STOOD_IN]])
        return [stand_ins_in_words(*each) for each in codes.astype(int).tolist()]

    def rows(self) -> Iterator[Row]:
        used = np.flatnonzero(~np.isnan(self.numbers).all(axis=0))
        names = [MINUTE_NUMBERS[column] for column in used.tolist()]
        columns = (self.revision.tolist(), self.phase.tolist(), self.numbers[:, used].tolist())
        for time, reason, profile, balance_model, stand_ins, revision, phase, numbers in zip(
            self.times(),
            self.reasons(),
            self.profile,
            self.balance_models(),
            self.stand_ins(),
            *columns,
            strict=True,
        ):
            yield {
                "table": "minutes",
                "run": self.run,
                "patient": self.patient,
                "time": time,
                "revision": revision,
                "phase": PHASES[phase],
                **{
                    name: value
                    for name, value in zip(names, numbers, strict=True)
                    if value == value
                },
                **({"reason": reason} if reason else {}),
                "model": self.model,
                "profile": profile,
                **({"balance_model": balance_model} if balance_model else {}),
                **({"stand_ins": stand_ins} if stand_ins else {}),
            }


@dataclass(slots=True)
class Results:
    minutes: list[MinuteRows] = field(default_factory=list)
    others: list[Row] = field(default_factory=list)
    """The rows of every other table, and any minutes that are already written out."""

    def __bool__(self) -> bool:
        return bool(self.minutes or self.others)

    def add(self, who: Who, row: TableRow) -> None:
        self.others.append(row.as_row(who))

    def extend(self, later: "Results") -> None:
        self.minutes += later.minutes
        self.others += later.others

    def rows(self) -> Iterator[Row]:
        """Every row, naming its `table`. A row's revisions come in order."""
        yield from self.others
        for block in self.minutes:
            yield from block.rows()
