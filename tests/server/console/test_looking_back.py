"""What a transcript tells of a past turn is true, and reads the same after a reload."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.providers import Fail, Hang, call
from tests.support.stores import user
from tests.support.turns import filler, quoted_in

DIARY = " ".join(f"On day {day} we weeded the beds and watered the beans." for day in range(150))


def unfold(call_):
    call_.locator("summary").click()
    return call_


@pytest.mark.on_postgres
def test_what_the_model_saw_is_what_it_was_sent_but_for_what_is_forgotten(console, server, owner, model):
    city, tool = owner.facts.add("Lives in Lisbon", topic="Home"), owner.facts.add("Uses <b>pnpm</b>")
    chat = owner.conversations.open("garden", name="Garden")
    chat.append([user(f"{DIARY} The gate code is zebraquartz. The shed is green. {DIARY}"), *filler(10)])
    chat.append([user("Always answer in bullet points."), *filler(30, start=10)])
    model.script(Hang("One moment", then=", please."))
    console.sign_in(server).open("chat", "garden")
    console.send("What is the gate code?")
    expect(console.last_reply).to_contain_text("One moment")
    owner.facts.update(city.id, "Lives in Porto")
    model.release()

    def section(title):
        return console.dialog.get_by_role("region", name=title)

    console.button("What the model saw").click()
    (request,) = model.requests
    system, quoted = request.messages[0]["content"], quoted_in(request)
    facts, (summary,) = re.findall(r"^- \[fact_.*?\] (.*)", system, re.M), re.findall(r"- \[written .*?\] (.*)", system)
    assert facts == ["Lives in Lisbon", "Uses <b>pnpm</b>"] and "zebraquartz" in str(quoted)
    sent = {"Facts": facts, "Summary": [summary]}
    sent |= {f"{kind.title()}s": [words for of, words in quoted if of == kind] for kind in ("statement", "excerpt")}
    for title, texts in sent.items():
        expect(section(title).locator(".verbatim")).to_have_text(texts)
    console.look("seen-exact")
    section("Excerpts").get_by_role("listitem").filter(has_text="zebraquartz").get_by_role("link").click()
    expect(console.transcript.locator("mark")).to_contain_text("zebraquartz")
    expect(console.transcript.locator("mark")).to_be_in_viewport()

    owner.facts.forget(tool.id)
    owner.forget("The gate code is zebraquartz")
    console.open("chat", "garden")
    console.page.route("**/context*", lambda route: route.abort(), times=1)
    console.expect_refusal("ERR_FAILED")
    console.button("What the model saw").click()
    console.button("Try again", console.dialog).click()
    expect(section("Facts")).to_contain_text("It also saw 1 fact, forgotten or expired since.")
    expect(section("Excerpts")).to_contain_text("Partly forgotten since")
    expect(section("Summary")).to_contain_text("erased since")
    expect(console.dialog).not_to_contain_text(re.compile("zebraquartz|pnpm"))
    console.look("seen-forgotten")


def test_a_stored_call_shows_the_truth_or_says_that_it_is_not_kept(console, server, owner, model):
    for number in range(5):
        owner.facts.add(f"Keeps hive {number}")
    chat = owner.conversations.open("kitchen", name="Kitchen")
    _, new = chat.append([user("The kettle is steel."), user("The kettle is new.")])
    model.script(
        [call("remember_fact", text="Likes tea", reason="said"), call("search_history", query="kettle")], "No."
    )
    console.sign_in(server).open("chat", "kitchen")
    console.ask("Remember that I like tea", "No.")
    save = unfold(console.last_reply.get_by_role("group").first)
    expect(save).to_contain_text(re.compile("Arguments.*Not kept.*Memory is full", re.S))
    expect(save).not_to_contain_text("{}")
    console.look("failed-save")

    chat.delete_message(new.id)
    chat.clear()
    console.choose("Archives")
    console.button("Read", console.dialog).click()
    search = unfold(console.dialog.get_by_role("group").last)
    expect(search).to_contain_text(re.compile("The kettle is steel.*also given 1 item that cannot be shown", re.S))
    console.look("archived-search")


def test_a_failed_summary_an_empty_reply_a_failed_turn_and_the_gauge_outlast_a_reload(console, server, owner, model):
    chat = owner.conversations.open("long", name="Long")
    chat.append(filler(45))
    model.summary = Fail(500)
    model.script("Without a summary.", "", Fail(500), "At last.")
    gauge, alert = console.main.get_by_role("button", name="Context"), console.main.get_by_role("alert")

    def holds(check):
        """Before a reload and after it."""
        check()
        expect(console.button("Send")).to_be_visible()
        size = chat.context_size()
        expect(gauge).to_have_accessible_name(re.compile(f": {size.tokens:,} of {size.max_tokens:,} tokens"))
        label = gauge.get_attribute("aria-label")
        console.page.reload()
        check()
        expect(gauge).to_have_accessible_name(label)

    console.sign_in(server).open("chat", "long")
    console.ask("First", "Without a summary.")
    holds(lambda: expect(console.last_reply).to_contain_text("No summary could be written"))
    console.expect_refusal(502)
    gauge.click()
    console.confirm("Compact now")
    expect(alert).to_contain_text("No summary was written")
    console.look("summary-failed")
    model.summary = "They talked about the garden."
    console.button("Try again").click()
    expect(console.page.get_by_text("The earlier messages are summarised.")).to_be_visible()

    console.send("Second")
    holds(lambda: expect(alert).to_contain_text("reply was empty"))
    expect(console.transcript.get_by_role("article").last).to_contain_text("The reply was empty")
    console.look("empty-reply")
    console.button("Try again").click()
    holds(lambda: expect(alert).to_contain_text("failed on its provider’s side"))
    console.look("failed-after-reload")
    console.button("Try again").click()
    expect(console.last_reply).to_contain_text("At last.")
    expect(console.button("Send")).to_be_visible()
    expect(alert).to_have_count(0)
    assert [message.text for message in chat.messages(limit=3)] == ["Second", "Second", "At last."]
