"""The day of an operation and of a birth, where they are not among the rows' times."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from functools import partial

from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.stamps import SettleOrder, read_days
from oxywatch.formats.spreadsheet.layout import Sheet
from oxywatch.formats.vocabulary.names import key

_DATE = re.compile(
    r"(?<![\d./-])(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    r"|\d\d?[-/. ]+[a-z]{3,9}[-/., ]+(?:\d{4}|\d\d)|[a-z]{3,9} \d\d?,? \d{4})(?![\d:])",
    re.IGNORECASE,
)
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_OF_THE_OPERATION = re.compile(
    r"|.*(record|chart|sheet|log|operation|surgery|procedure|bypass|cpb).*"
)
_OF_ANOTHER_DAY = re.compile(r"print|export|creat|generat|revis|version|birth|dob|admi|previous")


def day_order_of(table: Sheet, intake: FileIntake) -> SettleOrder:
    """Tables with the same columns come from one form, so write their dates in one way."""
    form = tuple(key(column.label) for column in table.columns if column.name)
    return partial(intake.conventions.settle, ("day order", form))


def with_titled_date(table: Sheet, options: ReadOptions, intake: FileIntake) -> ReadOptions:
    """For times with no date: the options, with the one that the title or the tab's name gives."""
    found = _titled_dates(table)
    if not found:
        return options
    # A date of birth may show which comes first, the day or the month.
    days = read_days(
        {*found, *_dates_in([table.stated("born")])}, options, day_order_of(table, intake)
    )
    titled = {days[text] for text in found if text in days}
    if len(titled) != 1:
        intake.note("its title gives no single date that can be read")
        return options
    if not options.timezone:
        intake.note("its times name no time zone, so they are taken as UTC; --timezone gives it")
    return replace(options, date=titled.pop(), timezone=options.timezone or "UTC")


def birthdays(
    cells: Iterable[str], table: Sheet, options: ReadOptions, intake: FileIntake
) -> dict[str, date]:
    """By cell, each that can be read. Raises InputError where day and month cannot be told."""
    texts = {cell: text for cell in cells for text in _dates_in([cell])}
    beside = [*texts.values(), *_titled_dates(table)]
    days = read_days(beside, options, day_order_of(table, intake))
    return {cell: days[text] for cell, text in texts.items() if text in days}


def _titled_dates(table: Sheet) -> list[str]:
    """Those labelled as the date, or else those in a heading, or else in the tab's name."""
    labelled = [each.cell for each in table.title if each.meaning.name == "date"]
    headings = [
        f"{each.label} {each.cell}"
        for each in table.title
        if _OF_THE_OPERATION.fullmatch(key(each.label))
        and not _OF_ANOTHER_DAY.search(key(each.label + each.cell))
    ]
    return _dates_in(labelled) or _dates_in(headings) or _dates_in([table.sheet])


def _dates_in(cells: Iterable[str]) -> list[str]:
    return [text for cell in cells for text in _DATE.findall(_ORDINAL.sub("", cell))]
