"""The embedded host and its page, on a machine whose clock the test sets, and their faults."""

import json
import threading
from contextlib import ExitStack

from fastapi.testclient import TestClient

from oxywatch.monitor.kit import Kit
from oxywatch.server.app import create_app
from oxywatch.settings import Settings
from oxywatch.streams.embedded.host import EmbeddedHost
from tests.faults.never_quiet.kits import other_profile, write_model, write_profile
from tests.faults.never_quiet.oracle import SAMPLE_S
from tests.stories import START

_DAY_S = 86_400
_STEPS_S = (90, 300, 3_600, 13 * 3_600, 2 * _DAY_S, 30 * _DAY_S)


class EmbeddedSite:
    def __init__(self, folder, random):
        self.folder, self.random = folder, random
        self.now_s = START.timestamp() + random.randrange(60)
        self.error_s = 0
        """How far the machine's clock is ahead."""
        self.profile, self._model = "unit 1", 0
        self._start()

    def pass_time(self):
        for seconds in (SAMPLE_S - 6, 6):
            self.now_s += seconds
            self.host.tick()

    def send(self, events):
        self.host.submit(json.dumps(events).encode(), "test")
        return True

    def page(self):
        return self._client.get("/ward").json()

    def enter(self, entry):
        """False where the nurse is told to try again. The oracle notices any other refusal."""
        response = self._client.post("/entries", json=entry)
        self.now_s += 0.01
        return response.status_code != 503

    def stop(self, *, crash=False):
        self._serving.close()
        self.host.database.close() if crash else self.host.close()

    def _start(self):
        kit = Kit.load(
            profiles=write_profile(self.folder, self.profile),
            garix_model=write_model(self.folder, self._model),
        )
        clocks = lambda: round(1000 * (self.now_s + self.error_s)), lambda: round(1000 * self.now_s)
        self.host = EmbeddedHost(self.folder / "data", kit, Settings(), *clocks)
        self.host.tick()
        self._serving, app = ExitStack(), create_app(self.host, kit, threading.Event())
        self._client = self._serving.enter_context(TestClient(app, "http://127.0.0.1/api"))

    def _restart(self, ward, *, crash):
        self.stop(crash=crash)
        self.now_s += (down_s := self.random.choice([2, 2, 2, 30, 200, 3 * 3_600]))
        ward.note("down for", down_s, "under", self.profile)
        self._start()
        ward.oracle.host_disturbed(self.now_s)
        if down_s > 60:
            ward.oracle.feed_disturbed(ward.children, self.now_s)
        if ward.oracle.profiles != {self.profile}:
            ward.oracle.profiles = {self.profile}
            ward.oracle.limits_changed(ward.children, self.now_s)
        yield

    def _set_clock(self, ward, error_s):
        ward.note("the server's clock is out by", error_s)
        self.error_s = error_s
        ward.oracle.host_disturbed(self.now_s)
        ward.oracle.feed_disturbed(ward.children, self.now_s)

    def _any_step_s(self):
        return self.random.choice(_STEPS_S) * self.random.choice([1, 1, -1])

    # Faults

    def restart(self, ward):
        return self._restart(ward, crash=False)

    def kill(self, ward):
        return self._restart(ward, crash=True)

    def restart_with_a_new_profile(self, ward):
        self.profile = other_profile(self.profile)
        yield from self.restart(ward)

    def kill_with_a_new_profile(self, ward):
        self.profile = other_profile(self.profile)
        yield from self.kill(ward)

    def restart_with_a_new_model(self, ward):
        self._model += 1
        yield from self.restart(ward)

    def kill_with_a_new_model(self, ward):
        self._model += 1
        yield from self.kill(ward)

    def expire_all_but_a_minute(self, _):
        self.host.checkpoint(keep_ms=60_000)
        yield

    def step_the_clock_for_seconds(self, ward):
        ward.note(step_s := self._any_step_s())
        self.error_s += step_s
        for _ in range(6):
            self.host.tick()
            self.now_s += 1
        self.error_s -= step_s
        yield

    def step_the_clock_for_minutes(self, ward):
        self._set_clock(ward, self.error_s + (step_s := self._any_step_s()))
        yield from ward.lasting(self.random.choice([30, 200, 900]))
        self._set_clock(ward, self.error_s - step_s)

    def restart_while_the_clock_is_wrong(self, ward):
        self._set_clock(ward, self.error_s + (step_s := self._any_step_s()))
        yield from self._restart(ward, crash=self.random.random() < 0.5)
        yield from ward.lasting(self.random.choice([30, 200, 900]))
        self._set_clock(ward, self.error_s - step_s)

    def step_the_clock_for_good(self, ward):
        """The devices follow, at once or later."""
        self._set_clock(ward, self.error_s + (step_s := self._any_step_s()))
        yield from ward.lasting(self.random.choice([0, 200, 900]))
        ward.devices_error_s += step_s
        for device in ward.errors_s:
            ward.errors_s[device] += step_s
        ward.note("the devices follow by", step_s)
        ward.oracle.host_disturbed(self.now_s)
        ward.oracle.feed_disturbed(ward.children, self.now_s)
