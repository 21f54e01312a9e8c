"""`worker` and `store`: the two services that run over Kafka."""

from functools import partial

from oxywatch.api.options import configured_kit


def worker() -> None:
    """Score what arrives on Kafka, and publish results and alerts. Run several to share beds."""
    from oxywatch.settings import load_settings
    from oxywatch.streams.kafka.process import run_until_signal
    from oxywatch.streams.kafka.recreation import run_while_topics_last
    from oxywatch.streams.kafka.topics import ROLES
    from oxywatch.streams.kafka.worker import run_worker

    settings = load_settings()
    service = partial(run_worker, settings, configured_kit().for_live_use())
    run_until_signal(partial(run_while_topics_last, settings, ROLES, service))


def store() -> None:
    """Write results, alerts and rejections from Kafka to InfluxDB."""
    from oxywatch.settings import load_settings
    from oxywatch.streams.kafka.process import run_until_signal
    from oxywatch.streams.kafka.recreation import run_while_topics_last
    from oxywatch.streams.kafka.store import STORE_ROLES, run_store

    settings = load_settings()
    service = partial(run_store, settings)
    run_until_signal(partial(run_while_topics_last, settings, STORE_ROLES, service))
