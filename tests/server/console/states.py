"""The loading and the failed state, which every screen has."""

import contextlib

from playwright.sync_api import expect


@contextlib.contextmanager
def loading_then_failing(console, pattern, name):
    """The block causes such a request, which waits and then fails. Afterwards "Try again" is pressed."""
    held = console.hold(pattern)
    yield
    expect(console.main.get_by_role("status")).to_have_text("Loading…")
    console.expect_refusal("ERR_CONNECTION_REFUSED")
    held().abort("connectionrefused")
    expect(console.main.get_by_role("alert")).to_contain_text("The server cannot be reached")
    console.look(f"{name}-failed")
    console.button("Try again").click()
