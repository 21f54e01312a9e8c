import os

from oxywatch.monitor.kit import Kit
from oxywatch.replay.batch import map_patients
from oxywatch.replay.recording import from_events
from oxywatch.replay.simulation.scenarios import simulate
from oxywatch.replay.table_files import patient_lines
from tests.stories import infant, kit, pump


def test_other_processes_give_the_same_tables_in_the_same_order():
    recording, environment = from_events(simulate("ward", seed=1).events), dict(os.environ)
    shared = list(map_patients(patient_lines, recording, Kit.load, passes=100, processes=2))
    assert shared == list(map_patients(patient_lines, recording, kit, processes=1))
    assert len(shared) == len(recording.frames)
    assert all(
        os.environ.get(n) == environment.get(n) for n in ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
    )


def test_a_small_batch_stays_in_this_process():
    recording = from_events([infant(), *pump(0, 60), infant(patient="p2")])
    assert list(map_patients(lambda *_: os.getpid(), recording, kit)) == [os.getpid()] * 2
