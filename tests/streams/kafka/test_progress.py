from oxywatch.monitor.clock import Tick
from oxywatch.streams.kafka.progress import Progress


def test_ticks_count_as_scored_only_once_they_are_committed():
    progress = Progress()
    for offset in range(30):
        progress.ticked(Tick((0,), 1, 1_000 * (offset + 1)), offset)
    assert progress.scored_ms == 0
    progress.committed(5)
    assert progress.scored_ms == 5_000


def test_one_silent_worker_of_two_holds_the_clock_back():
    progress = Progress()
    progress.ticked(Tick((0, 1), 4, 1_000), 0)
    progress.ticked(Tick((2, 3), 4, 2_000), 1)
    progress.ticked(Tick((2, 3), 4, 60_000), 2)
    progress.committed(3)
    assert progress.scored_ms == 1_000
