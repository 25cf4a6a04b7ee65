"""An error is in a person's words, with a way on."""

import socket

import pytest
from playwright.sync_api import expect

from tests.support.providers import Fail
from tests.support.server import ok

_AS_SHOWN = """async (answers) => {
  const { ApiError } = await import("./console/js/api/http.js");
  return answers.map(([status, body]) => new ApiError(status, body).message);
}"""


@pytest.fixture
def hub():
    """An address that is ours, and at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_the_servers_refusals_are_put_into_plain_words(console, server, owner, model, hub):
    """The refusals are real ones, so that a sentence which the server rewords cannot slip past the console's rules."""
    client, fact = server.client("owner"), owner.facts.add("Uses bun")
    owner.facts.update(fact.id, "Uses deno")
    owner.conversations.open("notes")
    preloaded = [{"role": "user", "content": "Hi", "timestamp": at} for at in ("2026-03-02T08:00:00Z", "soon")]
    refusals = {
        "changed elsewhere": client.patch(f"/api/facts/{fact.id}", json={"text": "Uses npm", "if_revision": 1}),
        "That fact is not there any more": client.get(f"/api/facts/{fact.id}0"),
        "That conversation is not there any more": client.get("/api/conversations/gone"),
        "That archive is not there any more": client.get("/api/conversations/notes/archives/arc_1"),
        "The message is empty.": client.post("/api/conversations/notes/turns", json={"input": " "}),
        "The name must be one line": client.patch("/api/conversations/notes", json={"name": "a\tb"}),
        "The timestamp of message 2": client.post("/api/conversations/notes/messages", json={"messages": preloaded}),
        "cannot be reached. Check the address": client.put("/api/sync/remote", json={"remote": hub, "token": "t"}),
        "refused the token. It may be": client.put("/api/sync/remote", json={"remote": server.url, "token": "t"}),
        "with “keepmind token NAME”": client.put("/api/sync/remote", json={"remote": hub}),
        "If it was upgraded, reload": client.get("/api/newer"),
    }
    model.script(Fail(401), Fail(404, "No such model."), Fail(429))
    turns = {"Check the model’s key": "Hi", "was not found: No such model.": "Hi"}
    turns |= {"too many requests": "Hi", "too long for the model": "word " * 9000}
    for wanted, text in turns.items():
        refusals[wanted] = client.post("/api/conversations/notes/turns", json={"input": text})
    ok(client.post("/api/memory/disable", json={"confirm_count": 1}))
    refusals["Turn it on in Settings."] = client.post("/api/facts", json={"text": "Uses vim"})
    ok(client.post("/api/memory/enable"))
    console.sign_in(server)
    shown = console.page.evaluate(_AS_SHOWN, [(each.status_code, each.json()) for each in refusals.values()])
    for wanted, words in zip(refusals, shown, strict=True):
        assert wanted in words


@pytest.mark.parametrize(("status", "words"), [(502, "no usable answer. Try again"), (200, "no usable answer")])
def test_a_proxys_own_page_is_explained(console, server, owner, status, words):
    owner.facts.add("Uses bun")
    console.sign_in(server).expect_refusal(502)
    console.page.route("**/api/facts*", lambda route: route.fulfill(status=status, body="<h1>nginx</h1>"))
    console.open("memory")
    expect(console.main.get_by_role("alert")).to_contain_text(words)
    console.page.unroute("**/api/facts*")
    console.button("Try again").click()
    expect(console.main).to_contain_text("Uses bun")
