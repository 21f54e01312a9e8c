"""What some files of a batch show, and others leave open: a column's unit, the order of a date."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence


class Conventions:
    """One reading of one file. A file that was left in doubt is read again, after the others."""

    def __init__(self, agreed: Mapping[Hashable, str] = {}) -> None:
        self._agreed = agreed
        self.shown: dict[Hashable, set[str]] = defaultdict(set)
        self.open: set[Hashable] = set()

    def settle(self, question: Hashable, answers: Sequence[str]) -> Sequence[str]:
        """Narrows the answers that this file allows to the one that the batch agrees on."""
        if len(answers) == 1:
            self.shown[question].add(answers[0])
        elif self._agreed.get(question) in answers:
            return [self._agreed[question]]
        else:
            self.open.add(question)
        return answers


def agreed_by(files: Sequence[Conventions]) -> dict[Hashable, str]:
    """The answers that some file shows, and none contradicts."""
    shown: dict[Hashable, set[str]] = defaultdict(set)
    for file in files:
        for question, answers in file.shown.items():
            shown[question] |= answers
    return {question: min(answers) for question, answers in shown.items() if len(answers) == 1}
