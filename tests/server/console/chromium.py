"""The system's Chromium under Playwright, with none of its own network traffic."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.support.programs import find, require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextlib.contextmanager
def chromium():
    # The headless shell needs half the processor time of the whole browser.
    program = find("chromium-headless-shell") or require("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*QUIET, "--disable-gpu"])
        with contextlib.closing(browser):
            yield browser
