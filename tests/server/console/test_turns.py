import re

import pytest
from playwright.sync_api import expect

from tests.support.programs import wait_for
from tests.support.providers import Fail, Hang, call


def test_a_reply_streams_and_can_be_stopped(console, server, owner, model):
    model.name = "Trip planning"
    model.script(Hang("First the", then=" **rest**."), Hang("Half a thought"))
    console.sign_in(server).send("Plan a trip")
    expect(console.last_reply).to_contain_text("First the")
    expect(console.button("Stop")).to_be_visible()
    console.look("streaming")
    model.release()
    expect(console.last_reply.locator("strong")).to_have_text("rest")
    expect(console.main.get_by_role("heading", name="Trip planning")).to_be_visible()

    console.send("And then?")
    expect(console.last_reply).to_contain_text("Half a thought")
    console.follow("Settings")
    console.follow("Chat")
    expect(console.last_reply).to_contain_text("Half a thought")
    console.button("Stop").click()
    expect(console.last_reply).to_contain_text("Stopped")
    expect(console.transcript.get_by_role("article")).to_have_count(4)
    assert owner.conversations.list()[0].messages()[-1].text == "Half a thought"


def test_a_turn_outlives_a_reload_and_a_failed_one_can_be_tried_again(console, server, owner, model):
    model.script(Hang("Still", then=" here."), Fail(500), "Second time lucky.")
    console.sign_in(server).send("Hello")
    expect(console.last_reply).to_contain_text("Still")
    console.page.reload()
    expect(console.transcript).to_contain_text("A reply is being written")
    expect(console.button("Stop")).to_be_visible()
    model.release()
    expect(console.last_reply).to_contain_text("Still here.")

    console.send("Again")
    expect(console.transcript).to_contain_text("This turn failed")
    console.look("failed-turn")
    console.button("Try again").click()
    expect(console.last_reply).to_contain_text("Second time lucky.")
    expect(console.button("Send")).to_be_visible()
    expect(console.transcript.get_by_role("article", name="User message")).to_have_count(2)

    console.expect_refusal(400)
    console.send(too_long := "many words " * 6000)
    expect(console.main.get_by_role("alert")).to_contain_text("tokens")
    expect(console.composer).to_have_value(too_long)
    assert owner.conversations.list()[0].message_count == 4


def test_a_lost_connection_keeps_what_was_shown_and_sends_nothing_twice(console, server, model):
    def cut_short(route):
        route.fulfill(body=route.fetch().text().partition("event: turn.finished")[0])

    model.script("The whole reply.")
    console.sign_in(server).page.route("**/turns", cut_short, times=1)
    console.send("Hello")
    expect(console.main.get_by_role("alert")).to_contain_text("connection")
    expect(console.last_reply).to_have_text("The whole reply.")
    console.button("Reconnect").click()
    expect(console.button("What the model saw")).to_be_visible()
    assert len(model.requests) == 1


@pytest.mark.on_postgres
def test_tool_calls_unfold_and_marks_come_only_from_committed_changes(console, server, owner, model):
    old, gone = owner.facts.add("Uses pnpm"), owner.facts.add("Lives in Zanzibar")
    model.script(
        call("forget_fact", id="fact_unknown", reason="asked"),
        "Saved. Updated. Forgotten.",
        [
            call("humidity", room="cellar"),
            call("remember_fact", text="Keeps wine in the cellar", reason="said so"),
            call("update_fact", id=old.id, text="Uses bun", reason="switched"),
            call("forget_fact", id=gone.id, reason="moved"),
        ],
        "All done.",
    )
    marks = console.last_reply.get_by_role("button", name=re.compile("^(Saved|Updated|Forgotten)$"))
    console.sign_in(server).ask("Tidy up", "Saved. Updated. Forgotten.")
    expect(console.last_reply.get_by_role("group")).to_contain_text("Failed")
    expect(marks).to_have_count(0)

    console.ask("Now do it", "All done.")
    console.page.reload()
    expect(marks).to_have_text(["Saved", "Updated", "Forgotten"])
    expect(console.transcript).not_to_contain_text("Zanzibar")
    reading = console.last_reply.get_by_role("group").filter(has_text="humidity")
    expect(reading.locator("summary")).to_contain_text(re.compile(r"Reading taken .*\d:\d\d"))
    expect(reading.get_by_text("cellar: 41")).to_be_hidden()
    reading.locator("summary").click()
    expect(reading.get_by_text("cellar: 41")).to_be_visible()
    expect(reading.get_by_text('"room": "cellar"')).to_be_visible()
    expect(reading.get_by_role("definition")).to_have_text([re.compile(r"\d:\d\d:\d\d"), re.compile(r"\d m?s")])
    console.look("tools")
    marks.nth(1).click()
    expect(console.dialog).to_contain_text("Reason: switched")


def test_compaction_the_gauge_and_what_the_model_saw(console, server, owner, model):
    owner.facts.add("Prefers metric units", pinned=True)
    chat = owner.conversations.open("long", name="Insurance")
    chat.append([{"role": "user", "content": "My boat policy number is BX-77120."}])
    filler = "We went over the weather, the garden and the week ahead in some detail. " * 4
    chat.append([{"role": ("assistant", "user")[n % 2], "content": f"Day {n}: {filler}"} for n in range(61)])
    model.summary = Hang("", then="They talked about the garden.")
    model.script("It is BX-77120.")
    console.sign_in(server).open("chat", "long")
    gauge = console.main.get_by_role("button", name="Context")
    expect(gauge).to_have_accessible_name(re.compile(r"\d+% full: [\d,]+ of [\d,]+ tokens"))

    console.send("What is my boat policy number?")
    expect(console.transcript).to_contain_text("Summarising earlier messages")
    console.look("compacting")
    wait_for(lambda: model.all_requests)
    model.summary = "They talked about the garden."
    model.release()
    console.button("What the model saw").click()
    for title, text in {
        "Facts": "Prefers metric units",
        "Summary": "They talked about the garden.",
        "Excerpts": "BX-77120",
        "Left out": re.compile(r"\d+ earlier messages"),
    }.items():
        expect(console.dialog.get_by_role("region", name=title)).to_contain_text(text)
    console.look("seen")
    console.confirm("Close")

    marker = console.transcript.get_by_role("button", name="Read the summary").last
    last_covered = next(m for m in chat.messages(limit=100) if m.position == chat.summaries()[-1].through)
    expect(marker.locator("xpath=../preceding-sibling::article[1]")).to_contain_text(last_covered.text)
    marker.scroll_into_view_if_needed()
    console.look("compacted")
    marker.click()
    expect(console.dialog).to_contain_text("They talked about the garden.")
    console.look("summary")
    console.confirm("Close")

    summaries = len(chat.summaries())
    gauge.click()
    console.look("gauge")
    console.confirm("Compact now")
    expect(console.page.get_by_text("The earlier messages are summarised.")).to_be_visible()
    assert len(chat.summaries()) > summaries


def test_a_conversations_model_and_memory_switch(console, server, owner, model, other_model):
    owner.facts.add("Prefers metric units")
    other_model.script("From the small one.")
    model.script("From the default.")
    console.sign_in(server).button("Name, model and memory").click()
    console.dialog.get_by_label("Name").fill("Off the record")
    console.dialog.get_by_role("combobox", name="Model").select_option("small")
    console.dialog.get_by_role("switch", name="Use memory").uncheck()
    console.look("new-options")
    console.confirm("Create")
    expect(console.main).to_contain_text("Memory is off here")
    console.ask("Hello", "From the small one.")
    console.look("memory-off-chat")
    assert "metric" not in other_model.requests[0].text
    assert model.all_requests == []

    console.choose("Model and memory")
    console.dialog.get_by_role("combobox", name="Model").select_option("default")
    console.dialog.get_by_role("switch", name="Use memory").check()
    console.confirm("Save")
    expect(console.main.get_by_text("Memory off")).to_have_count(0)
    console.ask("Hello again", "From the default.")
    assert "Prefers metric units" in model.requests[0].text
