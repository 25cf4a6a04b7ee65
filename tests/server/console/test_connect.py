"""Issuing and revoking tokens, and copying."""

import pytest
from playwright.sync_api import expect

from keepmind.server import Tokens
from tests.server.console.states import loading_then_failing
from tests.support.server import ok, refusal

NAME = "<img src=x onerror=alert(1)>"
KEPT = "JSON.stringify([location.href, history.state, document.cookie, { ...localStorage }, { ...sessionStorage }])"


def issue(console, name, *, owner=False, **choices):
    console.button("Issue a token").press("Enter")
    if owner:
        console.dialog.get_by_label("The owner").check()
    console.dialog.get_by_role("textbox").fill(f"{name} ")
    for label, option in choices.items():
        console.dialog.get_by_role("combobox", name=label).select_option(label=option)
    console.look("connect-issue")
    console.confirm("Issue")
    expect(console.main.get_by_role("heading", name=f"The token for {name}")).to_be_visible()
    return block(console, "the token").text_content()


def block(console, name):
    return console.main.get_by_role("group", name=name, exact=True).locator("pre")


def listed(console, text):
    return console.main.get_by_role("region", name="Tokens").get_by_role("listitem").filter(has_text=text)


def me(server, token):
    return server.client(None).get("/api/me", headers={"Authorization": f"Bearer {token}"})


def pasted(console):
    console.button("Issue a token").click()
    box = console.dialog.get_by_role("textbox")
    box.press("ControlOrMeta+V")
    text = box.input_value()
    console.confirm("Cancel")
    return text


@pytest.mark.on_postgres
def test_a_token_is_issued_shown_once_and_revoked(console, server):
    page = console.page
    console.sign_in(server).follow("Connect")
    expect(block(console, "the token’s line")).to_have_text("export KEEPMIND_TOKEN=YOUR_TOKEN")
    console.look("connect")
    token = issue(console, NAME, Access="Chat only", Channel="voice", Expires="7 days")
    assert ok(me(server, token)).items() >= {"caller": NAME, "access": "chat", "channel": "voice"}.items()
    (info,) = Tokens(server.memory).list(NAME)
    assert (info.expires_at - info.created_at).days == 7
    expect(console.button("Copy the token")).to_be_focused()
    expect(console.main).to_contain_text("This way needs full access")
    expect(listed(console, NAME)).to_contain_text("Chat only · Channel: voice")
    console.look("connect-token")
    assert token not in page.evaluate(KEPT)

    console.follow("Try a request")
    page.go_back()
    expect(listed(console, NAME)).to_be_visible()
    assert token not in page.content()
    console.button("Revoke", listed(console, NAME)).press("Enter")
    console.look("connect-revoke")
    console.confirm("Revoke")
    expect(listed(console, NAME)).to_have_count(0)
    refusal(me(server, token), 401)
    console.look("connect-tokens")

    own = issue(console, "tablet", owner=True)
    page.reload()
    expect(listed(console, "tablet")).to_contain_text("Owner")
    assert own not in page.content() + page.evaluate(KEPT) + "".join(console.requests)

    page.goto("about:blank")
    console.visit(f"{console.home}#token={own}")
    console.follow("Connect")
    console.button("Revoke", listed(console, "This browser")).click()
    expect(console.dialog).to_contain_text("tablet")
    expect(console.dialog).to_contain_text("this signs you out")
    console.button("Revoke", console.dialog).click()
    expect(console.button("Sign in")).to_be_visible()
    refusal(me(server, own), 401)


def test_it_loads_fails_refuses_and_copies_with_or_without_the_clipboard_api(console, server):
    page, toasts = console.page, console.page.locator("#toasts")
    console.sign_in(server)
    with loading_then_failing(console, "**/api/tokens", "connect"):
        console.open("connect")
    expect(console.button("Revoke").first).to_be_visible()

    console.button("Issue a token").click()
    console.dialog.get_by_role("textbox").fill("owner")
    page.keyboard.press("Enter")
    expect(console.dialog.get_by_role("alert")).to_contain_text("choose “The owner”")
    console.confirm("Cancel")

    console.main.get_by_label("Way in").select_option("A base URL")
    console.button("Copy the base URL").press("Enter")
    expect(toasts).to_have_text("Copied.")
    assert pasted(console) == server.api
    # As on plain http anywhere but on loopback.
    page.evaluate("delete Navigator.prototype.clipboard")
    console.button("Copy the token’s line").click()
    assert pasted(console) == "export KEEPMIND_TOKEN=YOUR_TOKEN"
    page.evaluate("() => { document.execCommand = () => false }")
    console.button("Copy the base URL").click()
    expect(toasts).to_contain_text("copy it by hand")
    assert page.evaluate("getSelection().toString()") == server.api
    console.main.get_by_label("Way in").select_option("Claude Code")
    console.look("connect-agent")
