"""Drafts a map from a file of HL7 or FHIR: what was recognised, and what is left to decide."""

from oxywatch.formats.coded.code_map import IGNORE
from oxywatch.formats.coded.coded_file import CodedFile
from oxywatch.formats.coded.labels import NOT_OURS, UNKNOWN, Label
from oxywatch.formats.files.map_file import VERSION, toml_comment, toml_string
from oxywatch.formats.vocabulary.codes import meaning_of
from oxywatch.monitor.signals import SIGNALS

_LEGEND = (
    'A key is CODE, SYSTEM|CODE, or either with @CHANNEL. It holds "ignore", a table such as '
    '{ signal = "so2_pct", unit = "%", site = "svc" }, or one of: '
)


def draft_map(file: CodedFile) -> str:
    """TOML that reads the file just as it is read now. It quotes codes, and no measurement."""
    mapped = file.feed.codes.entries
    entries = {key: f"{toml_string(key)} = {entry.as_toml()}" for key, entry in mapped.items()}
    used = {label.key for label in file.known}
    for label, why in file.skipped:
        # A code of ours that only its site rules out must stay free for other sites.
        if why in (UNKNOWN, NOT_OURS) and label.key not in used:
            line = _line(label, IGNORE, why)
            ours = all(meaning_of(code.code, code.system) for code in label.codes)
            entries.setdefault(label.key, f"# {line}" if ours else line)
    whys = dict(file.skipped.keys())
    for label, signal in file.known.items():
        entries.setdefault(label.key, "# " + _line(label, signal, whys.get(label, "recognised")))
    zone = file.options.timezone
    lines = [
        f"version = {VERSION}",
        f"timezone = {toml_string(zone)}" if zone else '# timezone = "Europe/London"',
        "",
        toml_comment(f"{_LEGEND}{', '.join(SIGNALS)}."),
        "[codes]",
        *entries.values(),
    ]
    return "\n".join(lines) + "\n"


def _line(label: Label, signal: str, remark: str) -> str:
    remarks = ": ".join(filter(None, [label.text, remark]))
    return f'{toml_string(label.key)} = "{signal}"  # {remarks}'
