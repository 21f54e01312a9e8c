"""Where a reader puts what it finds in one file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from oxywatch.formats.files.conventions import Conventions
from oxywatch.formats.files.records import Record, by_patient
from oxywatch.formats.files.rejections import Rejections
from oxywatch.formats.files.spill import Kept, Spill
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
        spill: Spill | None = None,
    ) -> None:
        super().__init__(patient)
        self.source = source
        self.patient: str = patient
        self.report = report
        self.conventions = conventions or Conventions()
        self.spill = spill or Spill()
        self._records: list[Record] = []
        self._rejections: list[Rejections] = []
        self.notes: dict[Hashable, str] = {}
        self.failures: list[str] = []
        """Why whole parts of it, such as one operation's tab, could not be read."""
        self.details: dict[str, dict[str, str]] = defaultdict(dict)
        """By patient and label, what is said of a whole case and is no signal."""
        self.named_by_tab: set[str] = set()
        """Patients whose name another workbook may give to someone else."""
        self.unused: dict[str, Counter[str]] = defaultdict(Counter)
        """By kind and name, how many values were skipped."""
        self.cardiac_indices: list[tuple[str, str, Kept[tuple[Integers, Column]]]] = []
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

    def aside(self) -> "FileIntake":
        """For a reading whose events, rejections and notes are not kept."""
        return FileIntake(self.source, self.patient, conventions=self.conventions)

    def put_away(self) -> None:
        """Frees the memory of all that was added. A reader of large files calls it as it goes."""
        self._records += [Record.of(frame, self.spill) for frame in self.frames()]
        if self.rejected:
            self._rejections.append(Rejections.of(self.rejected, self.spill))
            self.rejected = []

    def records(self) -> list[Record]:
        """Takes out all that was added, as one record for each patient."""
        self.put_away()
        records, self._records = by_patient(self._records), []
        # A tick may have come after its patient's last frame was put away.
        for at, record in enumerate(records):
            if (tick_ms := self._ticks_ms.get(record.who, 0)) > max(record.last_ms, 0):
                records[at] = replace(record, clock_ms=tick_ms)
        return records

    def rejections(self) -> Rejections:
        """All of them, where `rejected` holds only those that are not yet put away."""
        self.put_away()
        return Rejections.joined(self._rejections)

    def rename(self, old: str, new: str) -> None:
        """In all that is kept of a patient apart from their record."""
        self.details[new] = self.details.pop(old, {})
        self.cardiac_indices = [(new, *i[1:]) if i[0] == old else i for i in self.cardiac_indices]
        rows = (r | {"patient": new} if r.get("patient") == old else r for r in self.rejections())
        self._rejections = [Rejections.of(rows, self.spill)]

    def note(self, text: str, topic: Hashable = None) -> None:
        """A note takes the place of an earlier one on its topic."""
        self.notes[topic or text] = text

    def skip(self, kind: str, name: str, count: int = 1) -> None:
        """Counts values that are not used. `kind` is a plural, such as "columns" or "codes"."""
        if count:
            self.unused[kind][name] += count
