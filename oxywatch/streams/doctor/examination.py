"""Which checks an installation needs, in order."""

from collections.abc import Iterator, Sequence

from oxywatch.errors import InputError
from oxywatch.settings import Settings, load_settings
from oxywatch.streams.doctor.brokers import check_brokers
from oxywatch.streams.doctor.checks import Check
from oxywatch.streams.doctor.cluster import check_cluster
from oxywatch.streams.doctor.feeds import check_feeds
from oxywatch.streams.doctor.influx import check_influx
from oxywatch.streams.doctor.local import check_folder, check_kit
from oxywatch.streams.doctor.scoring import check_server, check_workers


def examine(commands: Sequence[str]) -> Iterator[Check]:
    """For running these commands here. No server is tried unless the settings call for it."""
    try:
        settings = load_settings()
    except InputError as error:
        yield Check("FAULT", "settings", str(error))
        return
    yield from check_kit(settings)
    if settings.kafka:
        checks = list(check_brokers(settings))
        yield from checks
        if all(check.status != "FAULT" for check in checks):
            checks = list(check_cluster(settings, commands))
            yield from checks
            sound = all(check.status != "FAULT" for check in checks)
            if sound and {"worker", "serve"} & set(commands):
                yield from check_workers(settings)
    else:
        yield Check("ok", "settings", "kafka is unset, so `serve` runs the monitor itself")
        yield from check_folder(settings.data_folder)
    if "serve" in commands:
        yield from check_server(settings.data_folder)
        yield from check_feeds(settings)
    named = settings.kafka or settings.influx_url != Settings().influx_url
    if named and {"store", "forget"} & set(commands):
        yield from check_influx(settings)
