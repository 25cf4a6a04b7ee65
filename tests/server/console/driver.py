"""Drives the console as a person would, and watches for what must never happen on any page."""

import contextlib
import os
import re
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.programs import wait_for

# Whatever scrolls sideways or is cut off by the window. Only a Markdown table may scroll, within its own box.
_TOO_WIDE = """width => [...document.querySelectorAll("html, body *")].filter((element) => {
  if (!element.checkVisibility({ visibilityProperty: true }) || element.closest("table, .one-line *")) return false;
  const scrolls = element === document.documentElement || /auto|scroll/.test(getComputedStyle(element).overflowX);
  const overflows = scrolls && element.scrollWidth > element.clientWidth + 1;
  return overflows || element.getBoundingClientRect().right > width + 1;
}).map((element) => `${element.localName}.${element.className}`)"""

# The page changes a moment after the address does. Until then, typing would go into the old page.
_WATCH_ADDRESS = """() => {
  const before = location.hash;
  const changed = new Promise((resolve) => addEventListener("hashchange", () => resolve(), { once: true }));
  window.pageChanged = () => location.hash === before || changed;
}"""
_JARGON = re.compile(r"\[Errno|`keepmind|revision \d+, not|\b[a-z]+_[0-9a-f]{24}\b|\bundefined\b|\[object ")


class Console:
    def __init__(self, page, width):
        self.page, self.width, self.is_phone = page, width, width < 800
        self.errors, self.requests, self.origins = [], [], set()
        self._expected = []
        self._listeners = {
            "console": lambda message: message.type == "error" and self.errors.append(message.text),
            "pageerror": lambda error: self.errors.append(str(error)),
            "dialog": lambda dialog: (self.errors.append(f"{dialog.type}: {dialog.message}"), dialog.dismiss()),
            "request": lambda request: self.requests.append(request.url),
            "popup": lambda popup: self.errors.append(f"opened {popup.url}"),
        }
        for event, listener in self._listeners.items():
            page.on(event, listener)

    def close(self):
        """Leaves the window as a new one is."""
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.evaluate("() => location.protocol === 'http:' && sessionStorage.clear()")
        self.page.goto("about:blank")
        browser = self.page.context.new_cdp_session(self.page)
        for origin in self.origins:
            browser.send("Storage.clearDataForOrigin", {"origin": origin.rstrip("/"), "storageTypes": "local_storage"})
        browser.detach()

    def visit(self, url):
        self.origins.add(re.match(r"http://[^/]+/", url)[0])
        self.page.goto(url)

    def sign_in(self, server, caller="owner"):
        self.home = f"{server.url}/"
        self.visit(f"{self.home}#token={server.token(caller)}")
        expect(self.page.get_by_role("heading", name="New conversation")).to_be_visible()
        return self

    def open(self, *path):
        self.page.goto(f"{self.home}#/" + "/".join(quote(part, safe="") for part in path))

    def expect_refusal(self, status):
        """Chromium logs each refused request as an error, so a test that causes one says so."""
        self._expected.append(f"status of {status}" if isinstance(status, int) else status)

    def hold(self, pattern):
        """Keeps back the next such request. Returns a function that waits for it, and gives its route."""
        held = []
        self.page.route(pattern, lambda route: held.append(route), times=1)
        # Playwright calls a handler only during another call.
        return lambda: wait_for(lambda: self.page.evaluate("true") and held)[0]

    @contextlib.contextmanager
    def server_away(self):
        self.expect_refusal("ERR_CONNECTION_REFUSED")
        self.page.route("**/*", lambda route: route.abort("connectionrefused"))
        yield
        self.page.unroute("**/*")

    def look(self, name):
        """Checks layout and words. With CONSOLE_SCREENSHOTS set to a folder, it also saves the view, light and dark."""
        self._check_width()
        self._check_words()
        if folder := os.environ.get("CONSOLE_SCREENSHOTS"):
            for scheme in ("dark", "light"):
                self.page.emulate_media(color_scheme=scheme)
                self.page.screenshot(path=Path(folder, f"{name}-{self.width}-{scheme}.png"), animations="disabled")

    def check_conduct(self):
        self._check_width()
        self._check_words()
        errors = [error for error in self.errors if not any(known in error for known in self._expected)]
        assert not errors, errors
        foreign = [url for url in self.requests if not url.removeprefix("blob:").startswith(tuple(self.origins))]
        assert not foreign, foreign

    def _check_width(self):
        too_wide = self.page.evaluate(_TOO_WIDE, self.width)
        assert not too_wide, too_wide

    def _check_words(self):
        told = self.page.locator("[role=alert], .notice, .toast").all_text_contents()
        assert not any(map(_JARGON.search, told)), told

    @property
    def main(self):
        return self.page.get_by_role("main")

    @property
    def dialog(self):
        return self.page.get_by_role("dialog").last

    @property
    def transcript(self):
        return self.main.get_by_role("region", name="Transcript")

    @property
    def last_reply(self):
        return self.transcript.get_by_role("article", name="Assistant message").last

    @property
    def composer(self):
        return self.main.get_by_role("textbox", name="Message", exact=True)

    def button(self, name, within=None):
        return (within or self.main).get_by_role("button", name=name, exact=True)

    def sidebar(self):
        sidebar = self.page.get_by_role("complementary")
        if self.is_phone and not self.page.locator(".drawer-open").count():
            self.button("Open the sidebar").click()
        return sidebar

    def follow(self, name):
        link = self.sidebar().get_by_role("link", name=name)
        self.page.evaluate(_WATCH_ADDRESS)
        link.click()
        self.page.evaluate("() => window.pageChanged()")

    def choose(self, item, menu="Conversation actions", within=None):
        self.button(menu, within).click()
        self.page.get_by_role("menuitem", name=item).click()

    def confirm(self, action):
        """Presses a dialog's button, and waits for that dialog to close."""
        button = self.button(action, self.page.get_by_role("dialog"))
        if action != "Cancel":
            # A dialog does not act on a preview that nobody has seen.
            expect(button).to_be_visible()
            expect(self.dialog.locator(".state.loading")).to_have_count(0)
        button.click()
        expect(button).to_have_count(0)

    def send(self, text):
        self.composer.fill(text)
        self.button("Send").click()

    def ask(self, text, answer):
        """Sends a message, and waits until the reply is stored."""
        self.send(text)
        expect(self.last_reply).to_contain_text(answer)
        expect(self.last_reply.locator("time").last).to_be_visible()
        expect(self.button("Send")).to_be_visible()
