"""Drafts a `--map` from a table: what was recognised, and what is left to decide."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from oxywatch.formats.files.blocks import Block
from oxywatch.formats.files.faults import named_faults
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.map_file import SETTINGS, VERSION, Mapped, toml_comment, toml_string
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.spreadsheet.column_map import TARGETS, UNDECIDED, ColumnMap
from oxywatch.formats.spreadsheet.layout import Series, Sheet, laid_out
from oxywatch.formats.spreadsheet.look_alikes import may_be_airway
from oxywatch.formats.spreadsheet.measures import Numbers, possible_units, read_numbers
from oxywatch.formats.spreadsheet.parts import is_large, survey
from oxywatch.formats.spreadsheet.vocabulary import CHOICES, MEASURED, MEASURED_INDEX, UNSURE
from oxywatch.formats.spreadsheet.whole_table import read_tables
from oxywatch.formats.vocabulary.units import usual_units
from oxywatch.monitor.numerals import is_missing

_IF_SO = {
    "flow_l_min": 'if it is the pump\'s; else "ignore"',
    "ci_l_min_m2": f'if it is the pump\'s; else "{MEASURED_INDEX}"',
    "map_mmhg": 'if it is arterial; else "mean_airway_cmh2o"',
    "sao2_pct": 'if it is from blood; else "spo2_pct"',
}
_EXAMPLES = dict(
    zip(SETTINGS, ("Europe/London", "dmy", "comma", "arterial", "cp1252"), strict=True)
)


def draft_map(path: Path, options: ReadOptions) -> str:
    """TOML that reads the file just as no map would. It quotes names, and no measurement."""
    names, intake = ColumnMap(options), FileIntake(str(path), path.stem)
    with named_faults():
        tables = read_tables(path, names, intake)
    columns: dict[str, str] = {}
    words: dict[str, str] = {}
    for whole in tables:
        block = survey(whole)[0].block if is_large(whole) else Block.joined([*whole.blocks()])
        table = laid_out(whole, block, intake)
        numbers = read_numbers(table, names.options, intake)
        for series in table.series:
            columns.setdefault(series.label, _line(series, numbers, table))
            if series.name in CHOICES:
                cells = sorted(cell for cell in series.cells.distinct if not is_missing(cell))
                unknown = (cell for cell in cells if not names.choice(series.name, cell))
                words |= dict.fromkeys(unknown, ", ".join(CHOICES[series.name]))
    return "\n".join(_lines(names.options, columns, words)) + "\n"


def _lines(options: ReadOptions, columns: dict[str, str], words: dict[str, str]) -> Iterator[str]:
    yield f"version = {VERSION}"
    for name, example in _EXAMPLES.items():
        value = getattr(options, name)
        yield f"{name} = {toml_string(value)}" if value else f'# {name} = "{example}"'
    yield ""
    yield toml_comment(f"A column holds one of: {', '.join(TARGETS)}.")
    yield "[columns]"
    yield from columns.values()
    yield "\n[words]"
    yield from (f'# {toml_string(word)} = ""  # {choices}' for word, choices in words.items())


def _line(series: Series, numbers: Sequence[Numbers], table: Sheet) -> str:
    """A name that pumps and bedside charts share is left to the evidence, unless the user says."""
    line = f"{toml_string(series.label)} = {_entry(series, numbers)}"
    unsure = series.meaning.origin == UNSURE or may_be_airway(series, table)
    return f"# {line}  # {_IF_SO[series.name]}" if unsure else line


def _entry(series: Series, numbers: Sequence[Numbers]) -> str:
    own = next((each for each in numbers if each.series is series), None)
    if not series.name or series.name == "ignore":
        return '"ignore"  # not recognised'
    unit, comment = series.meaning.unit, ""
    if own:
        units = possible_units(own, numbers)
        unit = units[0] if len(units) == 1 else UNDECIDED
        if len(units) != 1:
            comment = f"  # choose: {', '.join(units or usual_units(series.name))}"
    name = MEASURED_INDEX if series.meaning.origin == MEASURED else series.name
    return Mapped(name, unit, series.meaning.site).as_toml() + comment
