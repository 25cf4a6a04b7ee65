"""A remote that is ahead, away, slow or no longer takes the token."""

import threading

import pytest
from playwright.sync_api import expect

from keepmind.server import Tokens
from tests.support.devices import texts
from tests.support.programs import wait_for
from tests.support.relay import Relay

UNFINISHED = "An erasure is not finished."


@pytest.fixture
def relay(bare_server, owner):
    """In front of the hub."""
    with Relay(bare_server.url) as running:
        yield running
        running.instead = lambda request: None
        owner.erase()


def set_down(relay, is_down):
    relay.instead = lambda request: (503, b"", {}) if is_down else None


@pytest.fixture
def _turning_off(console, server, owner, bare_server, bare_owner, relay):
    """The dialog is open. The hub is down, and has a fact that has not come here."""
    owner.facts.add("Uses bun")
    owner.sync(relay.url, bare_server.token())
    set_down(relay, True)
    bare_owner.facts.add("Lives in Porto")
    console.sign_in(server).open("settings")
    console.button("Turn memory off").click()


def fill_remote(console, address, token):
    console.dialog.get_by_label("Address").fill(address)
    console.dialog.get_by_label("Token").fill(token)


@pytest.mark.on_postgres
@pytest.mark.usefixtures("_turning_off")
def test_everywhere_counts_and_exports_what_only_the_hub_had(console, bare_owner, relay):
    expect(console.dialog).to_contain_text("This erases 1 fact,")
    with console.page.expect_download():
        console.button("Export first", console.dialog).click()
    set_down(relay, False)
    console.dialog.get_by_role("radio", name="Everywhere").check()
    for words in ("This erases 2 facts", "These facts cannot come back.", "Export again"):
        expect(console.dialog).to_contain_text(words)
    console.look("everywhere")
    with console.page.expect_download() as started:
        console.button("Export first", console.dialog).click()
    assert "Lives in Porto" in started.value.path().read_text()

    bare_owner.facts.add("Saved at the last moment")
    console.expect_refusal(409)
    console.button("Erase and turn off", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("the count has changed to 3 facts")
    console.confirm("Erase and turn off")
    expect(console.main).to_contain_text("Memory is off")
    expect(console.main).not_to_contain_text(UNFINISHED)
    assert texts(bare_owner) == []


@pytest.mark.usefixtures("_turning_off")
def test_everywhere_with_the_hub_down_warns_until_it_is_done(console, owner, bare_owner, relay):
    console.dialog.get_by_role("radio", name="Everywhere").check()
    expect(console.dialog).to_contain_text("The remote did not sync.")
    console.look("everywhere-hub-down")
    console.confirm("Erase and turn off")
    expect(console.main).to_contain_text(UNFINISHED)

    set_down(relay, False)
    owner.sync()
    console.page.reload()
    expect(console.main).to_contain_text("Erasure not finished")
    assert texts(bare_owner) == ["Lives in Porto"]
    console.button("Finish erasing").click()
    console.look("finish-erasing")
    console.confirm("Erase on the remote")
    expect(console.main).to_contain_text("Up to date")
    expect(console.main).not_to_contain_text("may still hold")
    assert texts(bare_owner) == []


def test_going_local_with_the_hub_down_warns_until_it_is_told(console, server, owner, bare_server, bare_owner, relay):
    secret = owner.facts.add("The door code is on the fridge")
    owner.sync(relay.url, bare_server.token())
    set_down(relay, True)
    owner.facts.forget(secret.id)
    owner.facts.add("Not for the hub")
    console.sign_in(server).open("settings")
    console.button("Switch to local").click()
    expect(console.dialog).to_contain_text("New facts and edits are not sent.")
    console.look("go-local-waiting")
    console.confirm("Switch to local")
    console.page.reload()
    expect(console.main).to_contain_text("may still hold 1 fact erased here")
    console.button("Use a remote").scroll_into_view_if_needed()
    console.look("unfinished-erasure")

    console.button("Finish erasing").click()
    console.dialog.get_by_label("Token").fill(bare_server.token())
    console.expect_refusal(502)
    console.button("Erase on the remote", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_be_visible()
    set_down(relay, False)
    console.confirm("Erase on the remote")
    expect(console.main).not_to_contain_text("may still hold")
    assert (texts(bare_owner), owner.sync_status().mode) == ([], "local")

    owner.sync(relay.url, bare_server.token())
    set_down(relay, True)
    owner.facts.forget(owner.facts.list()[0].id)
    owner.sync_off()
    console.page.reload()
    console.button("Give up").click()
    console.confirm("End the warning")
    expect(console.main).not_to_contain_text("may still hold")


def test_cancel_sends_nothing_and_a_revoked_token_is_replaced(console, server, owner, bare_server, bare_owner, relay):
    owner.facts.add("Uses bun")
    console.sign_in(server).open("settings")
    console.button("Use a remote").click()
    console.expect_refusal(400)
    fill_remote(console, server.url, server.token())
    console.button("Connect", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("own address")

    asked, released = threading.Event(), threading.Event()
    relay.instead = lambda request: asked.set() or (released.wait(120) and None)
    token = (tokens := Tokens(bare_server.memory)).issue("laptop", owner=True)
    fill_remote(console, relay.url, token)
    with console.page.expect_response(lambda answer: answer.request.method == "PUT" and answer.ok):
        console.button("Connect", console.dialog).click()
        wait_for(asked.is_set)
        console.confirm("Cancel")
        expect(console.button("Use a remote")).not_to_have_attribute("aria-busy", "true")
        released.set()
    console.button("Use a remote").click()
    assert (len(relay.exchanges), texts(bare_owner), owner.sync_status().mode) == (1, [], "local")
    fill_remote(console, relay.url, token)
    console.confirm("Connect")
    expect(console.main).to_contain_text("Up to date")

    tokens.revoke(token)
    owner.facts.add("Lives in Porto")
    console.expect_refusal(502)
    console.button("Sync now").click()
    expect(console.main).to_contain_text("The remote no longer takes the token.")
    console.button("Enter a new token").scroll_into_view_if_needed()
    console.look("token-refused")
    console.button("Enter a new token").click()
    console.dialog.get_by_label("Token").fill(bare_server.token())
    console.confirm("Connect")
    expect(console.main).to_contain_text("Up to date")
    assert texts(bare_owner) == ["Lives in Porto", "Uses bun"]
