"""A forget shows what it will take, takes no more, and says what it did."""

import pytest
from playwright.sync_api import expect

from tests.support.stores import user

TOLD, NEAR = "I live in Lisbon.", "My sister's wedding is in Lisbon in June."
AGAIN = "As I said, I live in Lisbon <b>now</b>."


def withheld(chat):
    return [each.text[start:end] for each in chat.messages() for start, end in each.withheld_spans]


def tick(console, words):
    return console.dialog.get_by_role("checkbox", name=words)


@pytest.mark.on_postgres
def test_forgetting_a_fact_takes_what_is_ticked(console, server, owner):
    chat = owner.conversations.open(name="Moving")
    chat.append([user(f"The shed needs paint. {TOLD}"), user(f"{NEAR} I need a suit."), user(AGAIN)])
    owner.facts.add("Lives in Lisbon")
    console.sign_in(server).open("memory")
    preview = console.hold("**/preview_forget")
    console.choose("Forget", "Fact actions")
    expect(console.dialog).to_contain_text("Loading")
    console.expect_refusal("ERR_CONNECTION_REFUSED")
    preview().abort("connectionrefused")
    expect(console.dialog.get_by_role("alert")).to_contain_text("That did not load")
    console.look("forget-failed")
    console.button("Try again", console.dialog).click()

    expect(tick(console, TOLD)).to_be_checked()
    expect(tick(console, NEAR)).not_to_be_checked()
    expect(console.dialog.get_by_role("group").first).to_contain_text("Moving")
    expect(console.dialog).not_to_contain_text("shed")
    console.look("forget")
    tick(console, AGAIN).press("Space")
    tick(console, NEAR).press("Space")
    console.confirm("Forget")
    expect(console.page.locator(".toast")).to_have_text(
        "The fact is forgotten. What told of it in 2 messages is kept from the model. "
        "The model can still read what you unticked in 1 message."
    )
    assert (withheld(chat), owner.facts.list()) == ([TOLD, NEAR], [])


def test_nothing_is_erased_that_was_not_shown(console, server, owner):
    chat = owner.conversations.open()
    chat.append([user(f"The shed needs paint. {TOLD}"), user("Thanks.")])
    fact = owner.facts.add("Lives in Lisbon")
    console.sign_in(server).open("memory")
    expect(console.main).to_contain_text("Lives in Lisbon")
    owner.facts.update(fact.id, "Lives in Porto")
    console.choose("Forget", "Fact actions")
    console.button("Forget", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("Meanwhile this fact was changed, and now reads")
    expect(console.dialog.locator(".version")).to_have_text("Lives in Porto")
    console.look("forget-conflict")

    tick(console, "Erase the messages instead").check()
    expect(console.dialog.get_by_role("group", name="Will be erased")).to_contain_text("The shed needs paint.")
    chat.append([user(AGAIN)])
    console.button("Forget", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("the list was not up to date")
    expect(tick(console, AGAIN)).to_be_checked()
    console.look("forget-erasing")
    assert (len(chat.messages()), len(owner.facts.list())) == (3, 1)
    console.confirm("Forget")
    expect(console.page.locator(".toast")).to_have_text("The fact is forgotten. 2 messages erased.")
    assert [each.text for each in chat.messages()] == ["Thanks."]


@pytest.mark.on_postgres
def test_something_said_is_forgotten_and_a_fact_that_says_it_is_pointed_out(console, server, owner):
    chat = owner.conversations.open()
    chat.append([user("The shed needs paint. My locker code is 4471.")])
    owner.facts.add("Locker code is 4471")
    console.sign_in(server).open("memory")
    console.button("Forget something said").press("Enter")
    words = console.dialog.get_by_label("What to forget")
    expect(words).to_be_focused()
    console.look("forget-said-empty")
    words.fill("Owns a zebra")
    expect(console.dialog).to_contain_text("No message was found")
    console.button("Forget", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("no sentence was ticked")

    words.fill("Locker code is 4471")
    expect(tick(console, "My locker code is 4471.")).to_be_checked()
    console.look("forget-said")
    console.confirm("Forget")
    expect(console.page.locator(".toast")).to_have_text(
        "What told of it in 1 message is kept from the model. A saved fact still says it."
    )
    assert (withheld(chat), len(owner.facts.list())) == (["My locker code is 4471."], 1)

    expect(console.button("Forget something said")).not_to_have_attribute("aria-busy", "true")
    console.button("Forget something said").click()
    words.fill("Locker code is 4471")
    console.button("Forget that fact", console.dialog).click()
    expect(console.dialog).to_contain_text("No message was found that tells of it.")
    console.button("Forget", console.dialog).click()
    expect(console.page.locator(".toast")).to_have_text("The fact is forgotten. No message was changed.")
    console.confirm("Cancel")
    expect(console.main).to_contain_text("No facts yet")
