"""The focus stays nearby when the control that had it is drawn again or goes."""

from playwright.sync_api import expect

from tests.support.providers import Fail, Hang, call


def test_in_a_chat(console, server, model):
    model.script(call("search_facts", query=""), Hang("Nothing", then=" yet."), Fail(500), "Better.")
    console.sign_in(server).send("What do you know?")
    expect(console.last_reply).to_contain_text("Nothing")
    tool = console.last_reply.locator("summary")
    tool.focus()
    model.release()
    expect(console.button("What the model saw")).to_be_visible()
    expect(tool).to_be_focused()

    console.send("Again")
    console.button("Try again").press("Enter")
    expect(console.last_reply).to_contain_text("Better.")
    expect(console.main if console.is_phone else console.composer).to_be_focused()


def test_in_the_memory_pages(console, server, owner):
    owner.facts.add("Uses bun")
    console.sign_in(server).open("memory")
    tab = console.main.get_by_role("link", name="memory.md")
    tab.press("Enter")
    editor = console.main.get_by_role("textbox", name="memory.md")
    expect(editor).to_be_visible()
    expect(tab).to_be_focused()

    editor.fill("- Has a cat")
    console.button("Discard").press("Enter")
    console.confirm("Discard")
    expect(editor).to_have_value(owner.facts.markdown())
    expect(console.main.locator(":focus").get_by_role("textbox")).to_be_visible()

    console.open("memory", "facts")
    console.choose("Forget", "Fact actions")
    console.confirm("Forget")
    expect(console.main.locator(":focus")).to_contain_text("No facts yet")
