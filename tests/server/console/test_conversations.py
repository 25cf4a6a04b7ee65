import re

import pytest
from playwright.sync_api import expect

from tests.support.providers import Hang


def said(*texts):
    return [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]


def test_conversations_are_searched_renamed_reopened_and_deleted(console, server, owner):
    owner.conversations.open("returns", name="Returns policy").append(said("How long do I have?", "Thirty days."))
    ticket = owner.conversations.open("tickets/42 #1?", name="Ticket 42")
    ticket.append(said("The parcel is damaged."))
    sidebar = console.sign_in(server).sidebar()
    listed = sidebar.get_by_role("listitem")
    expect(listed).to_contain_text(["Ticket 42", "Returns policy"])
    console.look("sidebar")
    sidebar.get_by_label("Search conversations").fill("TICK")
    expect(listed).to_have_count(1)
    console.follow("Ticket 42")
    expect(console.transcript).to_contain_text("The parcel is damaged.")

    console.button("Conversation actions").click()
    console.look("menu")
    console.page.get_by_role("menuitem", name="Rename").click()
    console.expect_refusal(409)
    console.dialog.get_by_label("Name").fill("Returns policy")
    console.button("Rename", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("Returns policy")
    console.look("rename")
    console.dialog.get_by_label("Name").fill("Ticket 43")
    console.confirm("Rename")
    expect(console.main.get_by_role("heading", name="Ticket 43")).to_be_visible()

    console.composer.fill("Not sent yet")
    console.follow("New conversation")
    expect(console.composer).to_have_value("")
    console.follow("Ticket 43")
    expect(console.composer).to_have_value("Not sent yet")
    console.visit(console.home)
    expect(console.transcript).to_contain_text("The parcel is damaged.")

    console.choose("Delete")
    console.look("delete")
    console.confirm("Delete")
    expect(console.main.get_by_role("heading", name="New conversation")).to_be_visible()
    expect(console.sidebar().get_by_role("listitem")).to_have_count(1)
    assert [chat.id for chat in owner.conversations.list()] == ["returns"]


def test_a_long_conversation_opens_with_one_page_and_scrolls_back_without_a_jump(console, server, owner):
    owner.conversations.open("long").append(said(*(f"Note {number}." for number in range(10_000))))
    console.sign_in(server).open("chat", "long")
    messages = console.transcript.get_by_role("article")
    expect(console.transcript.get_by_text("Note 9999.")).to_be_in_viewport()
    expect(messages).to_have_count(50)

    oldest = console.transcript.get_by_text("Note 9950.")
    before = oldest.evaluate(
        "note => { note.closest('.scroller').scrollTop = 0; return note.getBoundingClientRect().y }"
    )
    expect(messages).to_have_count(100)
    assert abs(oldest.bounding_box()["y"] - before) <= 1
    assert sum("/messages?" in url for url in console.requests) == 2
    console.look("scrolled-back")

    console.open("memory", "search")
    console.main.get_by_role("searchbox").fill("5000")
    console.page.keyboard.press("Enter")
    console.main.get_by_role("link", name="long").first.click()
    expect(console.transcript.get_by_text("Note 5000.")).to_be_in_viewport()
    console.transcript.evaluate("scroller => { scroller.scrollTop = scroller.scrollHeight }")
    expect(messages).to_have_count(100)
    console.button("Latest").click()
    expect(console.transcript.get_by_text("Note 9999.")).to_be_in_viewport()
    expect(console.transcript).to_be_focused()


def test_long_lists_are_paged_and_old_replies_keep_their_marks(console, bare_server, bare_owner):
    for number in range(55):
        bare_owner.conversations.open(name=f"Ticket {number}")
        bare_owner.facts.add(f"Knows about item {number}")
    client = bare_server.client()
    for text in ["Remember that I use bun", *["Remember"] * 55]:
        client.post("/api/conversations/busy/turns", json={"input": text}).raise_for_status()
    sidebar = console.sign_in(bare_server).sidebar()
    console.button("Show more", sidebar).click()
    expect(sidebar.get_by_role("listitem")).to_have_count(56)

    bare_owner.conversations.open(name="Newcomer")
    console.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(sidebar.get_by_role("listitem").first).to_contain_text("Newcomer")
    expect(sidebar.get_by_role("listitem")).to_have_count(56)

    console.follow("busy")
    for count in (50, 100):
        expect(console.transcript.get_by_role("article")).to_have_count(count)
        console.transcript.evaluate("scroller => { scroller.scrollTop = 0 }")
    expect(console.button("Saved", console.transcript)).to_have_count(1)

    console.open("memory", "events")
    console.button("Show earlier events").click()
    expect(console.main.get_by_role("listitem").filter(has_text="Knows about item")).to_have_count(55)


def test_clearing_asks_to_stop_first_and_an_archive_is_read_and_restored(console, server, owner, model):
    owner.facts.add("Prefers metric units")
    chat = owner.conversations.open("support", name="Support")
    chat.append(said("The parcel is damaged.", "Sorry to hear that."))
    model.script(Hang("Let me see"))
    console.sign_in(server).open("chat", "support")
    expect(console.last_reply).to_contain_text("Sorry")
    console.send("What now?")
    expect(console.last_reply).to_contain_text("Let me see")

    console.choose("Clear Conversation")
    expect(console.dialog).to_contain_text("Stop the reply first")
    console.look("stop-first")
    console.confirm("Stop the reply")
    expect(console.dialog).to_contain_text(re.compile("4 messages will be archived.*Memory stays"))
    console.look("clear")
    assert chat.message_count == 4
    console.confirm("Clear Conversation")
    expect(console.transcript).to_contain_text("What should I remember?")
    assert (chat.message_count, len(owner.facts.list())) == (0, 1)

    archived = chat.messages(archive=chat.archives()[0])[0]
    console.page.goto(f"{console.home}#/chat/support?at={archived.id}")
    expect(console.page.get_by_text("That message has been cleared")).to_be_visible()
    expect(console.transcript).to_contain_text("What should I remember?")

    console.choose("Archives")
    expect(console.dialog).to_contain_text("4 messages")
    console.look("archives")
    console.button("Read", console.dialog).click()
    expect(console.dialog.get_by_role("article")).to_contain_text(["damaged", "Sorry", "What now?", "Let me see"])
    console.look("archive")
    console.button("Restore", console.dialog).click()
    expect(console.transcript.get_by_role("article")).to_have_count(4)
    assert chat.archives() == []


def test_the_owner_reads_a_customers_conversation_but_writes_to_their_own(console, server, owner, model):
    theirs = server.memory.caller("customer").conversations.open("ticket-7", name="Refund")
    theirs.append(said("My order number is 55810."))
    model.script("Hello, owner.")
    console.sign_in(server).follow(re.compile("Refund.*customer"))
    expect(console.transcript).to_contain_text("55810")
    expect(console.composer).to_have_accessible_description(re.compile("your own conversation of the same id"))
    console.look("customer")

    console.ask("Who am I?", "Hello, owner.")
    expect(console.main).not_to_contain_text("55810")
    assert "55810" not in model.requests[0].text
    assert (theirs.message_count, owner.conversations.get("ticket-7").message_count) == (1, 2)


def test_the_keyboard_alone_is_enough(console, server, owner):
    owner.conversations.open("notes", name="Notes").append(said("First."))
    console.sign_in(server).open("chat", "notes")
    keys, menu = console.page.keyboard, console.button("Conversation actions")
    menu.focus()
    keys.press("Enter")
    keys.press("ArrowUp")
    expect(console.page.get_by_role("menuitem", name="Delete")).to_be_focused()
    keys.press("Enter")
    expect(console.button("Cancel", console.dialog)).to_be_focused()
    keys.press("Escape")
    expect(menu).to_be_focused()

    keys.press("Tab")
    expect(console.transcript).to_be_focused()
    keys.press("Tab")
    expect(console.button("Message actions")).to_be_focused()
    keys.press("Tab")
    expect(console.composer).to_be_focused()
    keys.type("Two")
    keys.press("Shift+Enter")
    keys.type("lines")
    if console.is_phone:
        keys.press("Tab")
    keys.press("Enter")
    expect(console.page.locator("[aria-live=polite]")).to_have_text("OK")
    assert owner.conversations.get("notes").messages()[1].text == "Two\nlines"


def test_a_search_for_a_number_skips_random_ids_and_leads_on_to_the_messages(console, server, owner):
    owner.conversations.open("t", name="Ticket 42")
    owner.conversations.open("conv_" + "a42" * 8).append(said("The parcel is damaged."))
    sidebar = console.sign_in(server).sidebar()
    expect(sidebar.get_by_role("listitem")).to_have_count(2)
    sidebar.get_by_label("Search conversations").fill("42")
    expect(sidebar.get_by_role("listitem")).to_have_text([re.compile("^Ticket 42")])
    sidebar.get_by_label("Search conversations").fill("parcel")
    expect(sidebar).to_contain_text("No conversation has that in its name")
    console.look("no-conversation")
    console.follow("Search the messages")
    expect(console.main.get_by_role("link", name="The parcel is damaged.")).to_be_visible()


def test_many_hits_are_paged_and_one_deep_in_a_message_is_shown(console, server, owner):
    diary = "\n\n".join(f"On day **{day}** we weeded the [beds](https://example.com/{day})." for day in range(150))
    owner.conversations.open("diary").append(said("Write it up.", f"{diary}\n\nThe gate is *zebraquartz*.\n\n{diary}"))
    owner.conversations.open("bills").append(said(*(f"Invoice {number} is paid." for number in range(150))))
    console.sign_in(server).open("memory", "search")
    box, hits = console.main.get_by_role("searchbox"), console.main.get_by_role("listitem")
    box.fill("invoice")
    box.press("Enter")
    for count in (20, 70, 120):
        expect(hits).to_have_count(count)
        console.button("Show more results").press("Enter")
        expect(hits.nth(count).get_by_role("link")).to_be_focused()
    expect(console.button("Show more results")).to_have_count(0)
    assert sorted(hits.locator("p").all_inner_texts()) == sorted(f"Invoice {number} is paid." for number in range(150))

    box.fill("zebraquartz")
    box.press("Enter")
    expect(hits.first.locator("mark")).to_have_text("zebraquartz")
    expect(hits.first.locator("mark")).to_be_in_viewport()
    console.look("hit")
    hits.first.get_by_role("link").click()
    expect(console.transcript.locator("mark")).to_have_text("zebraquartz")
    expect(console.transcript.locator("mark")).to_be_in_viewport()
    console.look("deep-hit")


@pytest.mark.on_postgres
def test_conversations_are_moved_filtered_by_project_and_kept(console, server, owner):
    chat = owner.conversations.open("deploy", name="Deploy")
    owner.conversations.open(name="Recipes")
    sidebar = console.sign_in(server).sidebar()
    listed, projects = sidebar.get_by_role("listitem"), sidebar.get_by_label("Show conversations of")
    expect(listed).to_have_count(2)
    expect(projects).to_be_hidden()
    console.follow("Deploy")

    def move(project):
        console.choose("Move to a project")
        console.dialog.get_by_label("Project").fill(project)
        console.look("move")
        console.page.keyboard.press("Enter")
        expect(console.page.locator("dialog")).to_have_count(0)

    move("<i>web</i>")
    expect(console.main.get_by_title("Project: <i>web</i>")).to_be_visible()
    console.choose("Retention")
    expect(console.dialog).to_contain_text("Retention is off")
    console.dialog.get_by_role("switch", name="Keep this conversation").check()
    console.look("retention")
    console.confirm("Save")
    expect(console.main.get_by_text("Kept", exact=True)).to_be_visible()

    console.choose("Model and memory")
    chat.update(memory_enabled=False)
    console.dialog.get_by_role("combobox", name="Model").select_option("small")
    console.confirm("Save")
    expect(console.main.get_by_text("Memory off")).to_be_visible()
    assert (chat.info().project, chat.info().keep, chat.model) == ("<i>web</i>", True, "small")
    console.look("badges")

    console.sidebar()
    for label, name in (("No project", "Recipes"), ("<i>web</i>", "Deploy")):
        projects.select_option(label=label)
        expect(listed).to_have_text([re.compile(f"^{name}")])
    console.look("project-filter")
    console.follow("Deploy")
    expect(console.transcript).to_be_visible()
    move("")
    expect(console.sidebar()).to_contain_text("There is no conversation in this project.")
    assert chat.info().project is None
