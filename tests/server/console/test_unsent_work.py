"""What is typed is neither lost nor left for the next caller."""

import contextlib

from playwright.sync_api import expect

from keepmind.server.auth.tokens import Tokens


def edit_markdown(console):
    console.open("memory", "markdown")
    editor = console.main.get_by_role("textbox", name="memory.md")
    editor.fill("- Has a cat")
    return editor


def sign_in_from_another_tab(console, token):
    with contextlib.closing(console.page.context.new_page()) as tab:
        tab.goto(f"{console.home}#token={token}")
        expect(tab.get_by_role("textbox", name="Message")).to_be_visible()


def test_a_draft_outlives_a_reload_and_a_revoked_token_but_not_its_caller(console, server):
    tokens = Tokens(server.memory)
    token = tokens.issue("customer")
    console.sign_in(server).visit(f"{console.home}#token={token}")
    expect(console.page.locator(".account")).to_contain_text("customer")
    console.composer.fill("Not sent yet")
    console.page.reload()
    expect(console.composer).to_have_value("Not sent yet")

    tokens.revoke(token)
    console.expect_refusal(401)
    console.button("Send").click()
    console.page.get_by_label("Token").fill(server.token("customer"))
    console.page.keyboard.press("Enter")
    expect(console.composer).to_have_value("Not sent yet")

    console.visit(f"{console.home}#token={server.token()}")
    expect(console.page.locator(".account")).to_contain_text("owner")
    expect(console.composer).to_have_value("")
    console.composer.fill("The owner’s words")
    console.button("Sign out", console.sidebar()).click()
    expect(console.page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert console.page.evaluate("sessionStorage.length") == 0


def test_typing_goes_on_while_a_first_message_opens_its_conversation(console, server):
    console.sign_in(server)
    turn, messages = console.hold("**/turns"), console.hold("**/messages?*")
    console.send("Hello")
    console.composer.fill("And one")
    turn().continue_()
    messages()
    if console.is_phone:
        console.composer.focus()
    console.page.keyboard.type(" more thing")
    messages().continue_()
    expect(console.last_reply).to_contain_text("OK")
    expect(console.composer).to_have_value("And one more thing")
    console.follow("New conversation")
    expect(console.composer).to_have_value("")


def test_a_message_that_is_refused_after_one_left_and_came_back_returns_to_the_box(console, server, owner):
    owner.conversations.open("notes", name="Notes")
    console.sign_in(server).follow("Notes")
    expect(console.transcript).to_be_visible()
    turn = console.hold("**/turns")
    console.send("Hello")
    turn()
    console.follow("Settings")
    console.follow("Notes")
    console.composer.fill("Anyone there?")
    console.expect_refusal("ERR_CONNECTION_REFUSED")
    turn().abort("connectionrefused")
    expect(console.page.get_by_text("Your message was not sent")).to_be_visible()
    expect(console.composer).to_have_value("Hello\nAnyone there?")
    expect(console.button("Send")).to_be_enabled()


def test_signing_out_asks_about_an_edit_and_can_be_called_off(console, server):
    editor = edit_markdown(console.sign_in(server))
    console.button("Sign out", console.sidebar()).click()
    console.look("sign-out")
    console.confirm("Cancel")
    console.page.keyboard.press("Escape")
    expect(editor).to_have_value("- Has a cat")
    console.button("Preview changes").click()
    expect(console.dialog).to_contain_text("Has a cat")
    console.confirm("Cancel")

    console.button("Sign out", console.sidebar()).click()
    console.button("Sign out", console.dialog).click()
    expect(console.page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_another_tabs_sign_in_keeps_an_edit_only_for_the_same_caller(console, server):
    editor = edit_markdown(console.sign_in(server))
    with console.page.expect_response("**/api/me"):
        sign_in_from_another_tab(console, Tokens(server.memory).issue("owner", owner=True))
    expect(editor).to_have_value("- Has a cat")

    sign_in_from_another_tab(console, server.token("customer"))
    expect(console.page.locator(".account")).to_contain_text("customer")
    console.open("memory", "markdown")
    expect(editor).to_have_value(server.memory.caller("customer").facts.markdown())


def test_preloading_keeps_where_its_messages_were_going(console, server, owner):
    chat = owner.conversations.open("notes", name="Notes")

    def look_elsewhere():
        console.main.get_by_role("link", name="Facts").click()
        expect(console.main).to_contain_text("No facts yet")
        console.main.get_by_role("link", name="Preload").click()

    console.sign_in(server).open("memory", "preload")
    console.main.get_by_label("Name").fill("Ticket 42")
    console.main.get_by_role("textbox", name="Message 1").fill("The parcel is damaged.")
    look_elsewhere()
    expect(console.main.get_by_label("Name")).to_have_value("Ticket 42")
    console.main.get_by_role("combobox", name="Conversation").select_option(label="Notes")
    look_elsewhere()
    console.button("Save messages").click()
    expect(console.main.get_by_role("status")).to_contain_text("1 message saved to Notes")
    assert [message.text for message in chat.messages()] == ["The parcel is damaged."]
