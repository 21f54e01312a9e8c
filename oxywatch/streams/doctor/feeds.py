"""Checks of the HL7 and FHIR feeds: their map, and the codes that `serve` has skipped."""

from collections.abc import Iterator

from oxywatch.errors import InputError
from oxywatch.formats.coded.code_map import CodeMap
from oxywatch.settings import Settings
from oxywatch.streams.doctor.checks import Check
from oxywatch.streams.skipped_codes import saved_codes


def check_feeds(settings: Settings) -> Iterator[Check]:
    if settings.feed_map:
        try:
            CodeMap(settings.feed_map)
        except InputError as error:
            yield Check("FAULT", "map", str(error))
        else:
            yield Check("ok", "map", f"feed_map: {settings.feed_map}")
    for each in saved_codes(settings.data_folder):
        name = f"{each.code} {each.label}".strip()
        example = f", such as {each.example}" if each.example else ""
        yield Check("note", "skipped", f"{each.source}: {name}: {each.why} ({each.count}{example})")
