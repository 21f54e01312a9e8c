"""A real server in a thread, and a real Chromium that notes every fault."""

import shutil
import threading

from axe_playwright_python.sync_playwright import Axe

from oxywatch.server.app import Server, listen
from tests.stories import kit

PHONE = {"width": 390, "height": 844}
SIZES = {"desktop": {"width": 1680, "height": 1000}, "tablet": {"width": 820, "height": 1180}}


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright):
    quiet = ["--disable-background-networking", "--disable-component-update", "--no-pings"]
    return playwright.chromium.launch(executable_path=find_chromium(), args=quiet)


class Serving:
    def __init__(self, host, port=0):
        listener = listen("127.0.0.1", port)
        self.port = listener.getsockname()[1]
        self._server = Server(host, kit(), listener)
        self.url = self._server.url
        self._thread = threading.Thread(target=self._server.serve_page, daemon=True)
        self._thread.start()

    def stop(self):
        self._server.should_exit = True
        self._thread.join()


class Screen:
    def __init__(self, browser, url, size="desktop"):
        self.url, self.errors, self.requests = url.partition("#")[0], [], []
        self.context = browser.new_context(
            viewport=SIZES.get(size, PHONE),
            has_touch=size == "tablet",
            ignore_https_errors=True,  # the tests' own certificate
            timezone_id="UTC",
            locale="en-GB",
        )
        self.page = self.context.new_page()
        self.page.on("console", lambda m: m.type == "error" and self.errors.append(m.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(url)

    def tap(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def submit(self, action, **fields):
        dialog = self.page.get_by_role("dialog")
        for name, value in fields.items():
            control = dialog.locator(f"[name={name}]")
            is_choice = control.evaluate("control => control.tagName") == "SELECT"
            (control.select_option if is_choice else control.fill)(str(value))
        self.tap(action, dialog)

    def card(self, patient):
        return self.page.locator(f'.bed[data-patient="{patient}"]')

    def value(self, column, within=None):
        return (within or self.page).locator(f".tile[data-column={column}] .value")

    def panel(self, name):
        return self.page.locator(f"[data-panel={name}]")

    def alert(self, rule):
        return self.page.locator(f".alert[data-rule={rule}]")

    def barriers(self, within=None):
        """What axe-core finds serious or critical."""
        found = Axe().run(self.page, context=within).response["violations"]
        return [
            (rule["id"], node["html"][:120])
            for rule in found
            if rule["impact"] in ("serious", "critical")
            for node in rule["nodes"]
        ]

    def excuse(self, fragment):
        """Chromium itself logs each refused or failed request, which a story may provoke."""
        assert any(fragment in error for error in self.errors)
        self.errors = [error for error in self.errors if fragment not in error]

    def check(self):
        assert self.errors == []
        assert [url for url in self.requests if not url.startswith(self.url)] == []
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
