"""Try a request shows the library's own briefing."""

import pytest
from playwright.sync_api import expect

from tests.server.console.states import loading_then_failing
from tests.support.exports import exported
from tests.support.lives import say
from tests.support.server import ok

REQUEST = "How many times did I mention my knee?"
MARKUP = "Calls the dog <img src=x onerror=alert(1)>"


def ask(console, text, budget=2000):
    console.main.get_by_label("Request", exact=True).fill(text)
    console.main.get_by_label("Budget in tokens").fill(str(budget))
    console.main.get_by_label("Budget in tokens").press("Enter")


def expect_shown(console, briefing):
    exact = console.main.get_by_role("group", name="the briefing").locator("pre")
    expect(console.main).to_contain_text(f"About {briefing.tokens} of {briefing.max_tokens:,} tokens")
    assert exact.text_content() == briefing.text
    shown = console.main.locator(".part").evaluate_all(
        "parts => parts.map((part) => [...part.children].slice(0, 3).map((each) => each.textContent))"
    )
    for (text, tokens, why), part in zip(shown, [*briefing.parts, *briefing.left_out], strict=True):
        assert (text, tokens, part.reason in why) == (part.text, f"{part.tokens} tokens", True)


@pytest.mark.on_postgres
def test_it_shows_each_part_and_what_was_left_out_and_stores_nothing(console, server, owner):
    owner.facts.add(MARKUP, pinned=True)
    owner.facts.add("Runs on Sundays")
    owner.facts.add("Trains for the Porto marathon", project="running")
    say(owner, "Which trains go to Bruges? I'm allergic to peanuts.", "2025-02-03")
    for day in range(1, 13):
        say(owner, f"My knee ached after walk number {day}.", f"2025-05-{day:02}", conversation="walks")
    owner.conversations.get("walks").rename("<i>Walks</i>")
    say(server.memory.caller("customer"), "My knee is a customer's.", "2025-05-20")
    before = exported(owner).splitlines()[1:]

    console.sign_in(server).follow("Try a request")
    expect(console.main).to_contain_text("See what a model would be told")
    console.look("try-empty")
    ask(console, REQUEST)
    whole = owner.briefing(REQUEST, explain=True)
    assert {part.kind for part in whole.parts} == {"fact", "statement", "excerpt"} and not whole.left_out
    expect_shown(console, whole)
    expect(console.main).to_contain_text("Nothing was left out")
    score = console.main.get_by_text(next(part.score for part in whole.parts if part.score)).first
    expect(score).to_be_hidden()
    console.main.locator("summary", has_text="Score").first.press("Enter")
    expect(score).to_be_visible()
    asked = ok(server.client().post("/api/briefing", json={"text": REQUEST, "explain": True}))
    assert {each["name"] or each["opening"][:12] for each in asked["conversations"]} == {"<i>Walks</i>", "Which trains"}
    console.look("try")

    console.main.get_by_label("Project").select_option("running")
    ask(console, REQUEST, 400)
    tight = owner.briefing(REQUEST, 400, project="running", explain=True)
    assert tight.messages_left_out and "marathon" in "".join(part.text for part in tight.parts + tight.left_out)
    expect_shown(console, tight)
    left_out = console.main.get_by_role("region", name="Left out")
    expect(left_out).to_contain_text(f"{tight.messages_left_out} matching messages")
    left_out.locator("details.left-out").evaluate("details => { details.open = true; details.scrollIntoView() }")
    console.look("try-left-out")
    kept = console.page.evaluate("JSON.stringify([location.href, { ...localStorage }, { ...sessionStorage }])")
    assert "knee" not in kept and exported(owner).splitlines()[1:] == before

    console.button("History").first.click()
    expect(console.dialog).to_contain_text(MARKUP)
    console.page.keyboard.press("Escape")
    console.main.get_by_role("link", name="<i>Walks</i>").first.click()
    expect(console.transcript).to_contain_text("My knee ached")
    console.page.go_back()
    expect_shown(console, tight)


def test_it_loads_fails_and_says_why_a_briefing_is_empty(console, server, owner):
    console.sign_in(server).open("try")
    with loading_then_failing(console, "**/api/briefing", "try"):
        ask(console, "Explain DNS")
    expect(console.main).to_contain_text("Memory holds nothing for this request")

    owner.facts.add("Runs on Sundays", pinned=True)
    ask(console, "Explain DNS", 5)
    expect(console.main).to_contain_text("Nothing fits in this budget")
    expect(console.main.locator(".part")).to_contain_text("pinned, but there was no room")
    console.look("try-no-room")
    owner.disable_memory()
    console.button("Show the briefing").click()
    expect(console.main).to_contain_text("Memory is off")
