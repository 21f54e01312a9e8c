import os
from contextlib import closing, contextmanager

import pytest

from oxywatch.errors import InputError
from oxywatch.streams.listeners.cdi_port import CdiPort, occupants, ports_by_bed
from oxywatch.streams.listeners.spool import Spool
from tests.stories import at, infant, phase
from tests.streams.listeners.messages import cdi_line
from tests.streams.listeners.receivers import unwritable
from tests.waiting import until

tty = pytest.importorskip("tty", reason="pseudo-terminals need Unix")


@contextmanager
def plugged_in(link):
    """The device's end of a pseudo-terminal."""
    device, port = os.openpty()
    tty.setraw(port)
    link.symlink_to(os.ttyname(port))
    try:
        yield lambda data: os.write(device, data)
    finally:
        link.unlink()
        os.close(device)
        os.close(port)


def reading(unit, link):
    return closing(CdiPort(unit.host, "theatre 1", str(link), 9600, link.parent))


def repeat(write, line, done):
    """A port drops what came before it was opened, so the device keeps sending, as a CDI does."""
    until(lambda: write(line) and done())


def flow_is(unit, value):
    return lambda: unit.host.readings.of("live", "p1").get("flow_l_min", [None])[0] == value


def test_lines_reach_the_patient_in_the_bed_at_the_servers_time(unit, tmp_path, caplog):
    unit.send(infant(bed="Theatre 1"), infant(bed="Theatre 2", patient="p2"))
    with plugged_in(tmp_path / "cdi") as write, reading(unit, tmp_path / "cdi"):
        noise = b"Time\tpH\r\n" + b"\xfe" * 1500 + b"\r" + cdi_line()[:20] + b"\r"
        repeat(write, noise + cdi_line(), flow_is(unit, 1.05))
    unit.until(11.2)

    [minute] = unit.rows("minutes")
    assert (minute["time"], minute["svo2_pct"], minute["hb_g_dl"]) == (at(10), 74, 10.1)
    assert unit.rows("minutes", "p2") == []
    assert "longer than 1024 bytes" in caplog.text


def test_a_cable_plugged_in_late_or_again_is_picked_up(unit, tmp_path, caplog):
    unit.send(infant(bed="Theatre 1"))
    with reading(unit, tmp_path / "cdi"):
        until(lambda: "cannot read it" in caplog.text)
        for flow in (1.05, 0.85):
            unit.now_ms += 6_000
            with plugged_in(tmp_path / "cdi") as write:
                repeat(write, cdi_line(str(flow)), flow_is(unit, flow))


def test_lines_wait_while_storage_fails(unit, tmp_path, caplog):
    unit.send(infant(bed="Theatre 1"))
    with reading(unit, tmp_path / "cdi"):
        with unwritable(unit.host), plugged_in(tmp_path / "cdi") as write:
            repeat(write, cdi_line(), lambda: "its lines" in caplog.text)
        until(flow_is(unit, 1.05))


@pytest.mark.parametrize("torn", [b"", b'{"type":"cp'], ids=["stopped", "killed while writing"])
def test_lines_outlive_a_server_that_stops_while_storage_fails(unit, tmp_path, caplog, torn):
    unit.send(infant(bed="Theatre 1"))
    link = tmp_path / "cdi"
    with unwritable(unit.host), plugged_in(link) as write, reading(unit, link):
        repeat(write, cdi_line(), lambda: "its lines" in caplog.text)
    for spool in tmp_path.glob("cdi-*"):
        assert spool.stat().st_mode & 0o777 == 0o600
        spool.write_bytes(spool.read_bytes() + torn)
    unit.until(30)

    with reading(unit, link):
        pass
    unit.until(31)
    assert [(row["time"], row["flow_l_min"]) for row in unit.rows("minutes")] == [(at(10), 1.05)]
    assert list(tmp_path.glob("cdi-*")) == []


def test_lines_that_no_disk_will_take_are_a_trouble_until_one_does(unit, tmp_path):
    def in_memory():
        return any("in memory" in each.message for each in unit.host.health().troubles)

    unit.send(infant(bed="Theatre 1"))
    link, folder = tmp_path / "cdi", tmp_path / "blocked"
    folder.touch()
    port = CdiPort(unit.host, "theatre 1", str(link), 9600, folder)
    with closing(port), unwritable(unit.host), plugged_in(link) as write:
        repeat(write, cdi_line(), in_memory)
        folder.unlink()
        until(lambda: not in_memory())
        [spool] = folder.iterdir()
        assert b'"flow_l_min":1.05' in spool.read_bytes()


def test_a_full_spool_drops_its_oldest_and_confirms_only_what_was_taken(tmp_path):
    spool = Spool(tmp_path / "spool", limit=10)
    spool.add([{"n": n} for n in range(5)])
    spool.take()
    spool.add([{"n": n} for n in range(5, 11)])  # 11 is too many, so 9 are kept: 2 to 10
    spool.confirm()

    assert Spool(tmp_path / "spool", limit=10).take() == [{"n": n} for n in range(5, 11)]


def test_a_bed_with_two_patients_gets_no_data_until_one_leaves(unit, tmp_path, caplog):
    unit.send(infant(bed="Theatre 1"), infant(bed="theatre 1", patient="p2"))
    with plugged_in(tmp_path / "cdi") as write, reading(unit, tmp_path / "cdi"):
        repeat(write, cdi_line(), lambda: "2 patients are in its bed" in caplog.text)
    assert [unit.host.readings.of("live", patient) for patient in ("p1", "p2")] == [{}, {}]

    unit.send(phase(10, "discharged"))
    assert occupants(unit.host.rows, "theatre 1", unit.now_ms) == ["p2"]


@pytest.mark.parametrize("setting", ["COM1", "A=", "A=COM1,a=COM2", "A=COM1,B=COM1"])
def test_each_port_needs_a_bed_of_its_own(setting):
    with pytest.raises(InputError, match="BED=PORT"):
        ports_by_bed(setting)


def test_dropped_lines_and_a_dead_port_are_troubles_that_clear_by_themselves(unit, tmp_path):
    def said(words):
        return lambda: [words in each.message for each in unit.host.health().troubles] == [True]

    def clear():
        return not unit.host.health().troubles

    def clear_after_a_silent_minute():
        unit.now_ms += 61_000
        return clear()

    with reading(unit, tmp_path / "cdi"):
        until(said("Check its cable"))
        with plugged_in(tmp_path / "cdi") as write:
            repeat(write, cdi_line(), said("no patient is"))
            unit.send(infant(bed="Theatre 1"))
            repeat(write, cdi_line(), clear)
            unit.send(infant(bed="Theatre 1", patient="p2"))
            repeat(write, cdi_line(), said("2 patients are"))
            until(clear_after_a_silent_minute)
