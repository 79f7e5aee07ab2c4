"""Debian's Chromium, with the console in it."""

import contextlib
import shutil
from urllib.parse import urlsplit

import pytest
from back_end import SLOWNESS
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000 * SLOWNESS
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost"

SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


@contextlib.contextmanager
def launch():
    program = shutil.which("chromium") or pytest.skip("chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        arguments = [ONLY_LOOPBACK, "--no-proxy-server", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=program, args=arguments)


class Console:
    """A tab in a profile of its own. It notes whatever the console must never do."""

    def __init__(self, browser, link):
        self.link = link
        self.origin = link.partition("/console/")[0]
        self.profile = browser.new_context(viewport={"width": 1360, "height": 800})
        self.profile.set_default_timeout(PATIENCE_MS)
        self.page = page = self.profile.new_page()
        self.faults = []
        self.open_requests = set()
        page.on("request", self.note_request)
        for ending in ("requestfinished", "requestfailed"):
            page.on(ending, lambda request: self.open_requests.discard(request))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", self.note_message)
        self.tree = page.get_by_role("tree")
        self.dialog = page.get_by_role("dialog")
        self.notices = page.get_by_role("log", name="Notices")
        self.screen = page.locator(".xterm-rows")
        page.goto(link)

    def note_request(self, request):
        self.open_requests.add(request)
        if not request.url.startswith((f"{self.origin}/console/", f"{self.origin}/v1/")):
            self.faults.append(f"a request for {request.url}")

    def note_message(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def close(self):
        self.profile.close()
        assert self.faults == []

    def visit(self, route):
        self.page.goto(f"{self.origin}/console/#/{route}")

    def set_hidden(self, hidden):
        """A tab without a window is never hidden by itself."""
        self.page.evaluate(SET_HIDDEN, hidden)

    def open_paths(self):
        self.page.evaluate("0")  # Events are delivered only during a call.
        return [urlsplit(request.url).path for request in self.open_requests]

    def row(self, text):
        return self.page.get_by_role("treeitem").filter(has_text=text)

    def select(self, text):
        self.row(text).locator(".figure").last.click()

    def record(self, text):
        return self.page.get_by_role("row").filter(has_text=text)

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def answer(self, verb, **fields):
        """Fills in the dialog, and waits until what it asked about is done."""
        for label, value in fields.items():
            self.dialog.get_by_label(label, exact=True).fill(value)
        self.press(verb, self.dialog)
        expect(self.page.locator("dialog:not(:has([role=alert]))")).to_have_count(0)
        assert self.dialog.all_inner_texts() == []

    def type(self, line):
        self.page.locator(".xterm").click()
        self.page.keyboard.type(line + "\n")
