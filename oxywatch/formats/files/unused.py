"""Names what readers skipped, in a line for each kind of thing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from oxywatch.monitor.validation import quoted

_NAMES_SHOWN = 40
_FILES_NAMED = 3


def unused_notes(by_source: Mapping[str, Mapping[str, Counter[str]]], whole: bool) -> Iterator[str]:
    """Takes each file's `FileIntake.unused`. Many files share a line, so a folder stays brief."""
    by_kind: dict[str, dict[str, Counter[str]]] = defaultdict(dict)
    for source, unused in by_source.items():
        for kind, counts in unused.items():
            by_kind[kind][source] = counts
    for kind, files in by_kind.items():
        total: Counter[str] = Counter()
        for counts in files.values():
            total.update(counts)
        lines = files if len(files) <= _FILES_NAMED else {f"{len(files)} files": total}
        for source, counts in lines.items():
            yield f"{source}: {kind} not used: {_listed(counts, whole)}"


def _listed(counts: Counter[str], whole: bool) -> str:
    shown = counts.most_common(None if whole else _NAMES_SHOWN)
    text = ", ".join(f"{quoted(name)} ({count})" for name, count in shown)
    if more := len(counts) - len(shown):
        return f"{text}, and {more} more that --all-unused names"
    return text
