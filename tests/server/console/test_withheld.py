"""Forgetting from a transcript, seeing what is withheld, and readmitting it."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.providers import Fail
from tests.support.stores import user

REPLY = "## Notes 🌳\n\n1. See [the plan](https://example.com/plan).\n2. Your **locker code** is `4471`.\n3. Rest."


@pytest.mark.on_postgres
def test_a_sentence_is_forgotten_marked_in_place_and_readmitted(console, server, owner):
    chat = owner.conversations.open()
    said = "My locker code is 4471. The 🌳 needs a <b>trim</b>. My sister is called Ottilie."
    lookup = {"id": "c1", "name": "open_locker", "arguments": '{"note": "Hurry. The locker code is 4471."}'}
    chat.append([user(said), {"role": "assistant", "content": REPLY, "tool_calls": [lookup]}])
    owner.forget("Sister is called Ottilie")
    console.sign_in(server).follow("My locker code")
    mine = console.transcript.get_by_role("article", name="User message")
    expect(mine.locator("mark")).to_have_text(["My sister is called Ottilie."])

    console.button("Message actions", mine).click()
    console.look("message-actions")
    console.page.get_by_role("menuitem", name="Forget something said here").click()
    words = console.dialog.get_by_role("textbox")
    expect(words).to_have_value("My locker code is 4471. The 🌳 needs a <b>trim</b>.")
    words.fill("My locker code is 4471")
    expect(console.dialog.get_by_role("checkbox", name="Your")).to_be_checked()
    expect(console.dialog.get_by_role("checkbox", name="trim", checked=True)).to_have_count(0)
    console.confirm("Forget")
    expect(mine.locator("mark")).to_have_text(["My locker code is 4471.", "My sister is called Ottilie."])
    marks = ["Your", "locker code", "is", "4471", ".", "The locker code is 4471."]
    expect(console.last_reply.locator("mark")).to_have_text(marks)
    expect(console.main.get_by_role("heading", level=1)).to_have_text("… The 🌳 needs a <b>trim</b>. …")
    expect(console.page.locator(".conversation-link")).not_to_contain_text("4471")
    console.look("withheld")

    keys, menu = console.page.keyboard, console.button("Message actions", mine)
    expect(menu).to_be_focused()
    for key in ("Enter", "End", "Enter"):
        keys.press(key)
    console.dialog.get_by_role("checkbox", name="4471").press("Space")
    console.look("readmit")
    with console.server_away():
        console.button("Readmit", console.dialog).press("Enter")
        expect(console.dialog.get_by_role("alert")).to_contain_text("cannot be reached")
    console.confirm("Readmit")
    expect(mine.locator("mark")).to_have_text(["My locker code is 4471."])
    prompt = str(chat.context("Hello").messages)
    assert "Ottilie" in prompt and "4471" not in prompt


def test_a_forgotten_message_is_not_sent_again_and_can_be_readmitted_in_an_archive(console, server, owner, model):
    chat = owner.conversations.open("locker", name="Locker")
    model.script(Fail(500))
    console.sign_in(server).follow("Locker")
    console.send("My locker code is 4471.")
    expect(console.button("Try again")).to_be_visible()
    console.choose("Forget something said here", "Message actions")
    expect(console.dialog.get_by_role("checkbox", name="4471")).to_be_checked()
    console.confirm("Forget")
    expect(console.transcript).to_contain_text("Kept from the model")
    expect(console.button("Try again")).to_have_count(0)

    archive = chat.clear()
    console.choose("Archives")
    console.button("Read", console.dialog).click()
    console.choose("Readmit", "Message actions", console.dialog)
    console.confirm("Readmit")
    expect(console.dialog.get_by_role("article")).to_have_text(re.compile("^(?!.*Kept from).*4471"))
    assert not chat.messages(archive=archive)[0].withheld


def test_one_who_may_only_chat_is_offered_none_of_this(console, bare_server):
    console.sign_in(bare_server, "customer").ask("What do you remember?", "no facts")
    expect(console.button("Message actions")).to_have_count(0)
    console.last_reply.locator("summary").click()
    expect(console.last_reply.get_by_role("group")).to_contain_text("only to those who have full access")
    console.button("Conversation actions").click()
    expect(console.page.get_by_role("menuitem", name="Rename")).to_be_visible()
    expect(console.page.get_by_role("menuitem", name="Retention")).to_have_count(0)
