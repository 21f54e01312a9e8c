"""What holds for the whole of a table that is read a part at a time."""

from collections.abc import Callable, Hashable, Iterable
from datetime import date
from typing import Any, TypeVar

from oxywatch.errors import InputError

T = TypeVar("T")


class Findings:
    """A large table's survey is read first, and settles all it can. A small one is one part."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, Any] = {}
        self._found: dict[Hashable, set[Any]] = {}
        self.carried: dict[Hashable, Any] = {}
        """What a part, but never the survey, leaves for the next: a patient's last phase, say."""
        self.needs_whole_stays = False
        """A row means nothing without the rest of its patient's, as a time of day does."""
        self.first_day: date | None = None
        """The day from which its times of day were counted, where no row has a date."""
        self.starts_next_day = False
        """The child's other tables show that this one begins after that day's midnight."""

    def settled(self, question: Hashable, answer: Callable[[], T]) -> T:
        """The first answer, or refusal, stands for every part."""
        if question not in self._answers:
            try:
                self._answers[question] = answer()
            except InputError as error:
                self._answers[question] = error
        if isinstance(self._answers[question], InputError):
            raise self._answers[question]
        found: T = self._answers[question]
        return found

    def gathered(self, question: Hashable, found: Iterable[T]) -> set[T]:
        """With all that was found before."""
        known: set[T] = self._found.setdefault(question, set())
        known.update(found)
        return known

    def is_first(self, occasion: Hashable) -> bool:
        """For what must happen once in a table, and not in each of its parts."""
        first = occasion not in self.carried
        self.carried[occasion] = True
        return first
