"""The inbox of suggestions, and its count in the sidebar."""

import pytest
from playwright.sync_api import expect

from tests.server.console.states import loading_then_failing
from tests.support.exports import fact_texts
from tests.support.programs import wait_for
from tests.support.server import ok
from tests.support.stores import user
from tests.support.suggestions import id_of, proposing, suggested, wait_as_imported

NUTS, HOME, TEA = "I'm allergic to peanuts.", "I live in Porto now.", "I prefer <img src=x onerror=alert(1)> tea."


def row(console, text):
    return console.main.get_by_role("listitem").filter(has_text=text)


def expect_count(console, count):
    link = console.page.locator(".sections a", has_text="Suggestions")
    expect(link).to_have_text(f"Suggestions, {count} waiting" if count else "Suggestions")


def expect_toast(console, text):
    expect(console.page.locator("#toasts")).to_have_text(text)


@pytest.mark.on_postgres
def test_each_shows_its_source_and_is_accepted_reworded_or_dismissed(console, server, owner, model):
    lisbon = owner.facts.add("Lives in Lisbon")
    owner.conversations.open("move").append([user(f"Which trams run late? {HOME}")])
    model.learn = proposing({"text": "Lives in Porto", "quote": HOME, "id": lisbon.id, "reason": "has moved"})
    ok(server.client().post("/api/conversations/move/learn"))
    owner.conversations.open("kitchen", project="<b>home</b>").append([user(TEA)])
    console.sign_in(server)
    expect_count(console, 2)
    console.ask(f"Plan a picnic. {NUTS}", "OK")
    expect_count(console, 3)
    console.sidebar()
    console.look("sidebar")

    console.follow("Suggestions")
    move = row(console, "Proposed by the model")
    expect(move.locator("blockquote")).to_have_text(HOME)
    expect(move.locator("del, ins")).to_have_text(["Lisbon", "Porto"])
    expect(row(console, TEA)).to_contain_text("Project: <b>home</b>")
    console.look("suggestions")
    move.get_by_role("link", name="Open the message").click()
    expect(console.transcript.locator("mark")).to_have_text(HOME)
    console.page.go_back()

    # The second half of a double click decides nothing.
    console.button("Dismiss", move).dispatch_event("click", {"detail": 2})
    console.button("Reword", row(console, NUTS)).press("Enter")
    console.dialog.get_by_label("Fact").fill("Is allergic to peanuts")
    console.look("suggestion-reword")
    console.confirm("Accept")
    expect_toast(console, "1 fact saved.")
    expect(console.main.get_by_role("listitem").first.get_by_role("checkbox")).to_be_focused()
    console.button("Dismiss", row(console, TEA)).press("Enter")
    expect_count(console, 1)

    expect(console.main.get_by_role("listitem")).to_have_count(1)
    owner.facts.update(lisbon.id, "Lives in Faro")
    console.button("Accept", move).click()
    expect(console.main).to_contain_text("the fact to replace has changed meanwhile")
    expect(move.locator("del")).to_have_text("Faro")
    assert owner.facts.get(lisbon.id).text == "Lives in Faro"
    console.button("Accept", move).click()
    expect_toast(console, "1 update made.")
    assert (sorted(fact_texts(owner)), suggested(owner)) == (["Is allergic to peanuts", "Lives in Porto"], [])

    expect(console.main).to_contain_text("Learning is off")
    expect_count(console, 0)
    console.look("suggestions-empty")
    console.main.get_by_role("link", name="Set up learning in Settings").click()
    expect(console.main.get_by_role("heading", name="Settings")).to_be_visible()


@pytest.mark.on_postgres
def test_hundreds_are_decided_at_once_and_the_limit_is_told(console, server, owner):
    fact = owner.facts.add("Drives a van")
    wait_as_imported(owner, *(f"Owns share number {number}" for number in range(200)), reason="Imported from mem0")
    wait_as_imported(owner, "Drives a bus", fact_id=fact.id)
    console.sign_in(server).open("suggestions")
    console.main.get_by_label("Select all 201").press("Space")
    expect(console.main).to_contain_text("201 of 201 selected")
    console.button("Accept selected").press("Enter")
    expect(console.dialog.locator("del, ins")).to_have_text(["van", "bus"])
    console.look("suggestions-accept-all")
    console.confirm("Accept")
    expect(console.main).to_contain_text(
        "4 facts saved. 1 update made. 196 suggestions were not saved, because the limit of 5 facts is reached."
    )
    expect(console.main).to_contain_text("196 of 196 selected")
    expect_count(console, 196)
    console.look("suggestions-limit")
    assert (len(owner.facts.list()), len(suggested(owner))) == (5, 196)

    console.main.get_by_role("checkbox", name="Owns share number 199").uncheck()
    owner.suggestions.dismiss(id_of(owner, "Owns share number 100"))
    console.expect_refusal(404)
    console.button("Dismiss selected").click()
    console.confirm("Dismiss")
    expect_toast(console, "194 suggestions dismissed. 1 had gone already.")
    assert suggested(owner) == ["Owns share number 199"]

    console.button("Reword").click()
    console.dialog.get_by_label("Fact").fill("Owns one share")
    console.button("Accept", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("the limit of 5 facts")
    expect(console.dialog.get_by_label("Fact")).to_have_value("Owns one share")


def test_it_loads_fails_keeps_up_and_is_each_callers_own(console, server, owner):
    customer = server.memory.caller("customer")
    wait_as_imported(owner, "Keeps bees")
    console.sign_in(server, "customer")
    with loading_then_failing(console, "**/api/suggestions?limit=50", "suggestions"):
        console.open("suggestions")
    expect(console.main).to_contain_text("The owner can turn it on.")
    expect(console.main.get_by_role("link")).to_have_count(0)

    def come_back_to_the_tab_until(text):
        return_to_tab = 'document.dispatchEvent(new Event("visibilitychange"))'
        wait_for(lambda: console.page.evaluate(return_to_tab) and text in console.main.inner_text())

    wait_as_imported(customer, "Rows")
    come_back_to_the_tab_until("Rows")
    wait_as_imported(customer, "Sails")
    come_back_to_the_tab_until("The suggestions have changed.")
    expect_count(console, 2)
    expect(console.main.get_by_role("listitem")).to_have_count(1)
    console.button("Show them as they are now").click()
    expect(console.main.locator(".suggested")).to_have_text(["Sails", "Rows"])

    customer.disable_memory()
    console.page.reload()
    expect(console.main).to_contain_text("Memory is off")


def test_the_sidebar_offers_only_what_a_caller_may_use(console, server, bare_server):
    sections = console.page.locator(".sections a")
    console.sign_in(server, "customer")
    expect(sections).to_have_text(["Chat", "Memory", "Suggestions", "Try a request", "Settings"])
    console.sign_in(bare_server, "customer")
    expect(sections).to_have_text(["Chat", "Settings"])
    for closed in ("suggestions", "try", "connect"):
        console.open(closed)
        expect(console.page).to_have_url(f"{console.home}#/chat")
