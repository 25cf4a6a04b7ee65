import re

import pytest
from playwright.sync_api import expect

from tests.support.providers import call


def texts(caller):
    return sorted(fact.text for fact in caller.facts.list())


def row(console, text):
    return console.main.get_by_role("listitem").filter(has_text=text)


@pytest.mark.on_postgres
def test_facts_are_added_found_edited_pinned_and_forgotten(console, server, owner):
    console.sign_in(server).follow("Memory")
    expect(console.main).to_contain_text("No facts yet")
    console.look("facts-empty")
    for text in ("Prefers metric units", "Wants short answers, with the command first", "Lives in Zanzibar"):
        owner.facts.add(text, topic="Preferences")
    owner.facts.add("Works from 9 to 5")
    console.button("Add a fact").click()
    for label, text in {"Fact": "Uses pnpm for every project", "Topic": "Tools", "Reason": "said so"}.items():
        console.dialog.get_by_role("textbox", name=label).fill(text)
    console.look("fact-add")
    console.confirm("Save")
    expect(console.main).to_contain_text("5 of 5 facts")

    console.expect_refusal(400)
    console.button("Add a fact").click()
    console.dialog.get_by_role("textbox", name="Fact").fill("One too many")
    console.button("Save", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("facts.limit")
    expect(console.dialog.get_by_role("textbox", name="Fact")).to_have_value("One too many")
    console.confirm("Cancel")

    console.choose("Edit", "Fact actions", row(console, "pnpm"))
    console.dialog.get_by_role("textbox", name="Fact").fill("Uses bun for every project")
    console.dialog.get_by_label("Reason").fill("switched")
    console.confirm("Save")
    console.choose("History", "Fact actions", row(console, "bun"))
    expect(console.dialog.get_by_role("listitem")).to_contain_text(["Reason: switched", "Reason: said so"])
    expect(console.dialog.get_by_role("deletion")).to_have_text("pnpm")
    expect(console.dialog.get_by_role("insertion")).to_have_text("bun")
    console.look("fact-history")
    console.confirm("Close")

    pin = console.button("Pin", row(console, "metric"))
    pin.click()
    expect(pin).to_have_attribute("aria-pressed", "true")
    expect(pin).to_be_focused()
    assert [fact.text for fact in owner.facts.list() if fact.pinned] == ["Prefers metric units"]
    console.look("facts")

    console.main.get_by_label("Search facts").fill("zanzibar")
    expect(console.main.get_by_role("listitem")).to_have_count(1)
    expect(console.main.get_by_role("mark")).to_have_text("Zanzibar")
    console.choose("Forget", "Fact actions")
    expect(console.dialog).to_contain_text("No message was found")
    console.dialog.get_by_label("Reason").fill("moved away")
    console.look("fact-forget")
    console.confirm("Forget")
    expect(console.main).to_contain_text("4 of 5 facts")

    console.main.get_by_role("link", name="Events").click()
    expect(console.main.get_by_role("listitem").first).to_contain_text(re.compile("Forgotten.*moved away"))
    expect(row(console, "switched")).to_contain_text("Updated")
    expect(console.main).not_to_contain_text("Zanzibar")
    console.look("events")


def test_an_edit_never_overwrites_a_newer_change_unseen(console, server, owner):
    fact = owner.facts.add("Uses pnpm")
    console.sign_in(server).open("memory")
    console.choose("Edit", "Fact actions")
    owner.facts.update(fact.id, "Uses yarn")
    console.expect_refusal(409)
    console.dialog.get_by_role("textbox", name="Fact").fill("Uses bun")
    console.button("Save", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("Uses yarn")
    assert texts(owner) == ["Uses yarn"]
    console.confirm("Save")
    assert texts(owner) == ["Uses bun"]


def test_memory_md_is_previewed_saved_and_merged(console, server, owner):
    fact = owner.facts.add("Uses pnpm", topic="Tools")
    owner.facts.add("Lives in Zanzibar", topic="Home")
    owner.conversations.open().append([{"role": "user", "content": "I live in Zanzibar."}])
    console.sign_in(server).open("memory", "markdown")
    editor = console.main.get_by_role("textbox", name="memory.md")
    edited = re.sub(r"- Lives in.*", "- Has a cat", editor.input_value().replace("pnpm", "bun"))
    editor.fill(edited)
    console.main.get_by_role("link", name="Facts").click()
    console.main.get_by_role("link", name="memory.md").click()
    expect(editor).to_have_value(edited)
    console.look("markdown")
    console.button("Preview changes").click()
    expect(console.dialog.get_by_role("listitem")).to_have_count(3)
    expect(console.dialog.get_by_role("insertion")).to_have_text("bun")
    console.dialog.locator("summary").press("Enter")
    expect(console.dialog.get_by_role("group")).to_contain_text("I live in Zanzibar.")
    console.look("markdown-preview")
    assert texts(owner) == ["Lives in Zanzibar", "Uses pnpm"]
    console.confirm("Save 3 changes")
    expect(console.button("Preview changes")).to_be_disabled()
    expect(console.main.get_by_role("status")).to_contain_text("now kept from models")
    assert (texts(owner), owner.facts.get(fact.id).text) == (["Has a cat", "Uses bun"], "Uses bun")

    owner.facts.update(fact.id, "Uses yarn")
    editor.fill(editor.input_value().replace("Uses bun", "Uses deno"))
    console.expect_refusal(409)
    console.button("Preview changes").click()
    expect(console.main.get_by_role("alert")).to_contain_text("Uses yarn")
    expect(editor).to_have_value(re.compile("Uses deno"))
    console.look("markdown-conflict")
    console.button("Redo my edit on today’s facts").click()
    expect(editor).to_have_value(re.compile("(?=.*Uses yarn)(?=.*Uses deno)", re.S))
    console.button("Discard").click()
    console.confirm("Discard")
    expect(editor).to_have_value(owner.facts.markdown())


def test_preloading_runs_no_agent_and_leads_on_to_a_question(console, server, owner, model):
    console.sign_in(server).open("memory", "preload")
    name = console.main.get_by_label("Name")
    expect(name).to_have_accessible_description(re.compile("Ticket or customer numbers.*personal data out"))
    name.fill("Customer C45653")
    console.button("Add a message").click()
    written = [("user", "How long do I have?"), ("assistant", "Thirty days."), ("user", "Thanks.")]
    for number, (_, text) in enumerate(written, 1):
        console.main.get_by_role("textbox", name=f"Message {number}").fill(text)
    console.look("preload")
    console.button("Save messages").click()
    expect(console.main.get_by_role("status")).to_contain_text("3 messages saved")
    console.look("preloaded")
    assert [message.preloaded for message in owner.conversations.list()[0].messages()] == [True] * 3

    console.page.reload()
    console.main.get_by_role("combobox", name="Conversation").select_option(label="Customer C45653")
    expect(name).to_be_hidden()
    console.follow("Customer C45653")
    console.choose("Preload messages")
    expect(console.main.get_by_role("option", selected=True).first).to_have_text("Customer C45653")
    console.main.get_by_role("textbox", name="Message 2").fill("You are welcome.")
    console.button("Save messages").click()
    console.main.get_by_role("link", name="Ask a question there").click()
    [chat] = owner.conversations.list()
    assert [(each.role, each.text) for each in chat.messages()] == [*written, ("assistant", "You are welcome.")]
    assert model.all_requests == []
    console.ask("How many days was it?", "OK")
    assert "Thirty days." in model.requests[0].text


def test_a_search_hit_is_highlighted_and_opens_at_its_message(console, server, owner):
    chatter = [{"role": "user", "content": f"Small talk {number}"} for number in range(80)]
    complaint = {"role": "user", "content": "📦 The parcels arrived damaged."}
    owner.conversations.open(name="Ticket 42").append([*chatter, complaint, *chatter])
    console.sign_in(server).open("memory", "search")
    expect(console.main).to_contain_text("Look for anything")
    console.look("search-empty")
    console.main.get_by_role("searchbox").fill("parcel damage")
    with console.page.expect_request("**/api/recall") as asked:
        console.button("Search").click()
    assert asked.value.post_data_json["timezone"]
    hit = console.main.get_by_role("listitem").first
    expect(hit.get_by_role("mark")).to_have_text(["parcels", "damaged"])
    console.look("search")
    hit.click()
    found = console.transcript.get_by_text("The parcels arrived damaged.")
    expect(found).to_be_in_viewport()
    expect(found).to_be_focused()
    console.look("search-opened")
    console.page.go_back()
    expect(hit).to_contain_text("damaged")


def test_markup_and_script_links_stay_text_everywhere(console, server, owner, model):
    markup = '<img src=x onerror=alert(1)><script>alert(2)</script><a href="javascript:alert(3)">x</a>'
    links = "[here](javascript:alert(4)) ![chart](http://127.0.0.1:9/chart.png) " + "W" * 200
    owner.facts.add(markup + links, topic=markup, reason=markup)
    owner.conversations.open(markup, name=markup).append([{"role": "user", "content": markup, "name": "<b>"}])
    table = "\n\n| a | b |\n|--:|---|\n| 1 | " + "wide " * 3 + "W" * 90 + " |"
    model.script(call("humidity", room=markup + links), f"{markup} {links}{table}")

    def stays_text(within, name):
        expect(within).to_contain_text(markup)
        assert (
            console.page.locator("body :is(script, b, [onerror], img:not([src$=svg]), [href*=script\\:])").count() == 0
        )
        console.look(f"markup-{name}")

    console.sign_in(server).follow(markup)
    expect(console.main.get_by_role("heading", level=1)).to_have_text(markup)
    console.ask(links, "[here](javascript:alert(4))")
    console.last_reply.locator("summary").click()
    expect(console.last_reply.get_by_role("table")).to_be_visible()
    stays_text(console.last_reply.locator("pre").last, "chat")
    console.button("What the model saw").click()
    stays_text(console.dialog, "seen")
    for tab in ("facts", "events", "preload"):
        console.open("memory", tab)
        expect(console.main.get_by_role("link", name=tab)).to_have_attribute("aria-current", "page")
        stays_text(console.main, tab)
    console.open("memory", "search")
    console.main.get_by_role("searchbox").fill(markup)
    console.button("Search").click()
    stays_text(console.main.get_by_role("listitem").first.locator("p"), "search")


def test_a_conversation_shows_which_sentence_is_withheld(console, server, owner):
    chat = owner.conversations.open(name="Shed")
    chat.append([{"role": "user", "content": "The 🌳 needs a trim. My locker code is 4471."}])
    owner.forget("Locker code is 4471")
    console.sign_in(server).follow("Shed")
    expect(console.main.get_by_text("Partly kept from the model")).to_be_visible()
    expect(console.transcript.locator("mark")).to_have_text("My locker code is 4471.")
