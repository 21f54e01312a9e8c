"""Where a reader puts what it finds in one file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oxywatch.formats.files.conventions import Conventions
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
        conventions: Conventions | None = None,
    ) -> None:
        super().__init__(patient)
        self.source = source
        self.patient: str = patient
        self.report = report
        self.conventions = conventions or Conventions()
        self.notes: list[str] = []
        self.failures: list[str] = []
        """Why whole parts of it, such as one operation's tab, could not be read."""
        self.details: dict[str, dict[str, str]] = defaultdict(dict)
        """By patient and label, what is said of a whole case and is no signal."""
        self.named_by_tab: set[str] = set()
        """Patients whose name another workbook may give to someone else."""
        self.unused: dict[str, Counter[str]] = defaultdict(Counter)
        """By kind and name, how many values were skipped."""
        self.cardiac_indices: list[tuple[str, str, Integers, Column]] = []
        """Patient, label, times and measured values, which wait for a BSA from any file."""
        self.understood = False
        """The file was read, even if it gives no event: a quality-control result, for one."""

    @contextmanager
    def within(self, source: str) -> Iterator[None]:
        """For a part of the file that numbers its own lines."""
        whole, self.source = self.source, source
        try:
            yield
        finally:
            self.source = whole

    def rename(self, old: str, new: str) -> None:
        """In all that is kept of a patient apart from their frame."""
        self.details[new] = self.details.pop(old, {})
        self.cardiac_indices = [(new, *i[1:]) if i[0] == old else i for i in self.cardiac_indices]
        for row in (row for row in self.rejected if row.get("patient") == old):
            row["patient"] = new

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def skip(self, kind: str, name: str, count: int = 1) -> None:
        """Counts values that are not used. `kind` is a plural, such as "columns" or "codes"."""
        if count:
            self.unused[kind][name] += count
