"""Requests that cross each other, and a server that goes away."""

import re

from playwright.sync_api import expect

from tests.support.programs import wait_for
from tests.support.providers import Hang
from tests.support.server import streaming_turn


def test_every_page_says_that_the_server_is_away_and_the_sidebar_recovers(console, server, owner):
    owner.facts.add("Uses bun")
    owner.conversations.open("notes", name="Notes")
    console.sign_in(server).follow("Notes")
    expect(console.transcript).to_be_visible()
    with console.server_away():
        console.choose("Delete")
        console.button("Delete", console.dialog).click()
        expect(console.dialog.get_by_role("alert")).to_contain_text("cannot be reached")
        console.confirm("Cancel")
        expect(console.sidebar()).to_contain_text("That did not load")
        for section in ("Settings", "Memory"):
            console.follow(section)
            expect(console.main.get_by_role("heading", level=1)).to_have_text(section)
            expect(console.main.get_by_role("alert").first).to_contain_text("cannot be reached")
            console.look(f"away-{section.lower()}")
    console.button("Try again").click()
    expect(console.main).to_contain_text("Uses bun")
    expect(console.sidebar().get_by_role("listitem")).to_contain_text("Notes")


def test_a_turn_from_before_a_reload_is_followed_through_an_outage_to_its_name(console, server, model):
    model.name = "Trip planning"
    model.script(Hang("Still", then=" here."))
    console.sign_in(server).send("Hello")
    expect(console.last_reply).to_contain_text("Still")
    console.page.reload()
    expect(console.transcript).to_contain_text("A reply is being written")
    with console.server_away():
        expect(console.transcript).to_contain_text("Waiting for the server")
    model.release()
    expect(console.last_reply).to_contain_text("Still here.")
    expect(console.main.get_by_role("heading", level=1)).to_have_text("Trip planning")
    expect(console.sidebar().get_by_role("listitem")).to_contain_text(re.compile("Trip planning.*2 messages"))


def test_a_finished_reply_stays_in_view_when_the_server_goes_away(console, server, model):
    model.script(Hang("The whole", then=" reply."))
    console.sign_in(server).send("Hello")
    expect(console.last_reply).to_contain_text("The whole")
    with console.server_away():
        model.release()
        expect(console.main.get_by_role("alert")).to_contain_text("cannot be reached")
        expect(console.last_reply).to_have_text("The whole reply.")
    console.button("Reconnect").click()
    expect(console.button("What the model saw")).to_be_visible()


def test_a_conversation_that_was_left_gets_its_name_in_the_sidebar(console, server, model):
    model.name = Hang("", then="Trip planning")
    console.sign_in(server).ask("Plan a trip", "OK")
    console.follow("Settings")
    expect(console.sidebar().get_by_role("listitem")).to_contain_text(re.compile("Plan a trip.*2 messages"))
    wait_for(lambda: any(request.purpose == "name" for request in model.all_requests))
    model.release()
    expect(console.sidebar().get_by_role("listitem")).to_contain_text("Trip planning")


def test_a_turn_that_ends_while_its_conversation_opens_is_shown(console, server, owner, model):
    owner.conversations.open("notes", name="Notes")
    model.script(Hang("Almost", then=" done."))
    console.sign_in(server)
    with streaming_turn(server.client(), "/api/conversations/notes", "Hello") as events:
        details = console.hold("**/api/conversations/notes")
        console.follow("Notes")
        details()
        model.release()
        list(events)
    details().continue_()
    expect(console.last_reply).to_contain_text("Almost done.")


def test_stop_waits_for_a_turn_that_is_still_on_its_way(console, server, owner, model):
    owner.conversations.open("notes", name="Notes")
    model.script(Hang("Half a thought"))
    console.sign_in(server).follow("Notes")
    expect(console.transcript).to_be_visible()
    turn = console.hold("**/turns")
    console.send("Hello")
    console.button("Stop").click()
    turn().continue_()
    expect(console.transcript).to_contain_text("Stopped")


def test_a_dialog_that_is_closed_early_still_shows_how_its_request_went(console, server, owner):
    owner.conversations.open("notes", name="Notes")
    owner.conversations.open(name="Taken")
    console.sign_in(server).follow("Notes")

    def rename(name):
        console.choose("Rename")
        request = console.hold("**/api/conversations/notes")
        console.dialog.get_by_label("Name").fill(name)
        console.page.keyboard.press("Enter")
        request()
        console.page.keyboard.press("Escape")
        expect(console.page.locator("dialog")).to_have_count(0)
        request().continue_()

    console.expect_refusal(409)
    rename("Taken")
    expect(console.page.get_by_text("You already have a conversation named")).to_be_visible()
    rename("Minutes")
    expect(console.main.get_by_role("heading", level=1)).to_have_text("Minutes")
