"""A save keeps what was typed and what others changed, happens once, and says what it did."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.stores import user


def toast(console):
    return console.page.locator(".toast")


def stored(caller):
    return [(fact.text, fact.topic, fact.pinned) for fact in caller.facts.list()]


def lose_the_answer(console, pattern, press):
    """The server does the next such write, and the browser never hears of it."""

    def lose(route):
        if route.request.method == "GET":
            return route.fallback()
        route.fetch()
        return route.abort("connectionreset")

    console.expect_refusal("ERR_CONNECTION_RESET")
    console.page.route(pattern, lose)
    with console.page.expect_event("requestfailed"):
        press.click()
    expect(console.page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(press).not_to_have_attribute("aria-busy", "true")
    console.page.unroute(pattern)


@pytest.mark.on_postgres
def test_memory_md_shows_every_change_and_keeps_every_edit(console, server, owner):
    owner.facts.add("Drinks green tea", topic="Food", pinned=True)
    pnpm = owner.facts.add("Uses pnpm", topic="Tools")
    console.sign_in(server).open("memory", "markdown")
    editor = console.main.get_by_role("textbox", name="memory.md")
    document = editor.input_value()
    tea = re.search(r"- .*green tea.*", document)[0]
    moved = tea.replace("[pinned] ", "").replace("green", "black")
    editor.fill(
        f"{document.replace(tea, '').replace('pnpm', 'bun')}\n## Drinks\n{moved}\n- Likes cider\n- Hates milk\n"
    )
    owner.facts.update(pnpm.id, pinned=True)
    owner.facts.forget(owner.facts.add("Is unrelated").id)

    console.expect_refusal(409)
    console.button("Preview changes").click()
    expect(console.main.get_by_role("alert")).to_contain_text("Likes cider")
    editor.fill(editor.input_value().replace("cider", "perry"))
    console.button("Redo my edit on today’s facts").click()
    expect(console.main.get_by_role("alert")).to_contain_text("Likes perry")
    console.look("markdown-doubt")
    console.button("Redo my edit on today’s facts").click()
    console.button("Preview changes").click()
    changes = "Topic: Food → Drinks · Unpinned"
    expect(console.dialog.get_by_role("listitem").filter(has_text="black")).to_contain_text(changes)
    console.look("markdown-every-change")
    lose_the_answer(console, "**/memory.md", console.button("Save 4 changes", console.dialog))
    console.confirm("Save 4 changes")
    expect(toast(console)).to_have_text("These changes were saved already.")
    drinks = [(text, "Drinks", False) for text in ("Drinks black tea", "Likes perry", "Hates milk")]
    assert sorted(stored(owner)) == sorted([*drinks, ("Uses bun", "Tools", True)])

    console.main.get_by_role("link", name="Events").click()
    event = console.main.get_by_role("listitem").filter(has_text="black")
    expect(event).to_contain_text(changes)
    console.look("events-every-change")
    console.button("History", event).click()
    expect(console.dialog.get_by_role("listitem")).to_contain_text([changes, "Topic: Food · Pinned"])


@pytest.mark.on_postgres
def test_adding_and_editing_say_what_happened(console, server, owner):
    fact = owner.facts.add("Uses pnpm")
    console.sign_in(server).open("memory")
    text = console.dialog.get_by_role("textbox", name="Fact")
    console.choose("Edit", "Fact actions")
    owner.facts.update(fact.id, pinned=True, topic="Tools")
    text.fill("Uses bun")
    console.expect_refusal(409)
    console.confirm("Save")
    assert stored(owner) == [("Uses bun", "Tools", True)]

    pin = console.button("Pin")
    expect(pin).to_have_attribute("aria-pressed", "true")
    owner.facts.update(fact.id, "Uses deno")
    pin.click()
    expect(pin).to_have_attribute("aria-pressed", "false")
    assert stored(owner) == [("Uses deno", "Tools", False)]

    console.button("Add a fact").click()
    text.fill("Uses deno")
    console.dialog.get_by_label("Topic").fill("Work")
    console.dialog.get_by_role("switch").check()
    console.button("Save", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text(re.compile("Nothing was saved.*there already.*Tools"))
    console.look("fact-exists")
    assert stored(owner) == [("Uses deno", "Tools", False)]
    console.confirm("Save")
    expect(toast(console)).to_contain_text(re.compile("now has the topic .*Work.* and is pinned"))
    expect(pin).to_have_attribute("aria-pressed", "true")
    assert stored(owner) == [("Uses deno", "Work", True)]

    console.button("Add a fact").click()
    text.fill("Has a cat")
    lose_the_answer(console, "**/api/facts", console.button("Save", console.dialog))
    console.confirm("Save")
    expect(toast(console)).to_have_text("This fact is saved already, so nothing was changed.")

    console.choose("Edit", "Fact actions", console.main.get_by_role("listitem").filter(has_text="cat"))
    text.fill("Uses deno")
    console.confirm("Save")
    expect(toast(console)).to_contain_text("the two are now one")
    expect(console.main.get_by_role("listitem")).to_have_count(1)


def test_a_forget_whose_answer_is_lost_can_be_tried_again(console, server, owner):
    owner.conversations.open().append([user("My locker code is 4471.")])
    owner.facts.add("Has a cat")
    console.sign_in(server).open("memory")
    console.choose("Forget", "Fact actions")
    expect(console.dialog).to_contain_text("No message was found")
    lose_the_answer(console, "**/api/facts/*", console.button("Forget", console.dialog))
    console.expect_refusal(404)
    console.confirm("Forget")
    expect(toast(console)).to_contain_text("gone already")

    console.button("Forget something said").click()
    console.dialog.get_by_label("What to forget").fill("Locker code is 4471")
    expect(console.dialog.get_by_role("checkbox", name="4471")).to_be_checked()
    lose_the_answer(console, "**/api/forget", console.button("Forget", console.dialog))
    console.confirm("Forget")
    expect(toast(console)).to_contain_text("The first try had gone through")


@pytest.mark.on_postgres
def test_a_preload_whose_answers_are_lost_is_stored_once(console, server, owner):
    console.sign_in(server).open("memory", "preload")
    save, status = console.button("Save messages"), console.main.get_by_role("status")
    first, second = (console.main.get_by_role("textbox", name=f"Message {number}") for number in (1, 2))
    first.fill("The parcel is damaged.")
    lose_the_answer(console, "**/api/conversations", save)
    console.expect_refusal(409)
    lose_the_answer(console, "**/messages", save)
    save.click()
    expect(status).to_contain_text("1 message saved")
    [chat] = owner.conversations.list()
    assert [each.text for each in chat.messages()] == ["The parcel is damaged."]

    first.fill("Any news?")
    lose_the_answer(console, "**/messages", save)
    second.fill("Not yet.")
    save.click()
    expect(status).to_contain_text("after you first pressed Save is not saved")
    expect(first).to_have_value("Not yet.")
    console.look("preload-retried")
    save.click()
    expect(first).to_have_value("")
    assert [each.text for each in chat.messages()] == ["The parcel is damaged.", "Any news?", "Not yet."]
