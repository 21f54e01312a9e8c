"""Where a reader puts what it finds in one file."""

from collections import Counter, defaultdict
from collections.abc import Callable

from oxywatch.models.oxygen import Column
from oxywatch.monitor.intake import Intake
from oxywatch.monitor.times import Integers


class FileIntake(Intake):
    """An intake that also takes notes for the user, and hears how far the reader has got."""

    def __init__(
        self,
        source: str,
        patient: str,
        report: Callable[[float], None] = lambda fraction_done: None,
    ) -> None:
        super().__init__(patient)
        self.source = source
        self.patient: str = patient
        self.report = report
        self.notes: list[str] = []
        self.unused: dict[str, Counter[str]] = defaultdict(Counter)
        """By kind and name, how many values were skipped."""
        self.cardiac_indices: list[tuple[str, str, Integers, Column]] = []
        """Patient, label, times and measured values, which wait for a BSA from any file."""
        self.understood = False
        """The file was read, even if it gives no event: a quality-control result, for one."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def skip(self, kind: str, name: str, count: int = 1) -> None:
        """Counts values that are not used. `kind` is a plural, such as "columns" or "codes"."""
        if count:
            self.unused[kind][name] += count
