"""What a turn's context is said to have been, against the request that the model got."""

import asyncio
import json
from dataclasses import replace

import pytest

from keepmind import Agent
from keepmind.api.inside import runtime_of
from keepmind.context import next_piece, plan_compaction, save_summary
from keepmind.contexts.values import Budget
from keepmind.messages.withheld import MARKER
from keepmind.testing import ScriptedModel
from keepmind.transfer import export_text, import_files
from keepmind.turns import records
from tests.support.stores import user
from tests.support.turns import filler, quoted_in, sent

DIARY = " ".join(f"On day {day} we weeded the beds and watered the beans." for day in range(120))
CODE = "The gate code is zebraquartz."


@pytest.fixture
def asked(agent, model, chat):
    """A turn for which the end of a long message was recalled, that message, and the request."""
    long, *_ = chat.append([user(f"{DIARY} {CODE} The spare key is in the urn."), *filler(10)])
    chat.append([user("Always answer in bullet points."), *filler(10, start=10)])
    asyncio.run(agent.compact(chat))
    model.script("I found it.")
    return agent.run(chat, "What is the gate code?").turn, long, model.requests[-1]


def test_the_quotes_are_those_of_the_request_here_and_in_an_export(agent, alice, asked, local, tmp_path):
    turn, long, request = asked
    quotes = agent.turns.context(alice, turn.id).quotes
    assert [(quote.kind, quote.text) for quote in quotes] == quoted_in(request)
    assert {quote.kind for quote in quotes} == {"statement", "excerpt"}
    (late,) = [quote for quote in quotes if quote.message_id == long.id]
    assert CODE in long.text[slice(*late.span)] and late.text.startswith("… ")

    exported = "".join(export_text(alice))
    assert not [line for line in exported.splitlines() if json.loads(line)["record"] == "turn" and "zebra" in line]
    (file := tmp_path / "export.jsonl").write_text(exported)
    other = local()
    import_files(other.caller("alice"), [file])
    assert Agent(other).turns.context(other.caller("alice"), turn.id).quotes == quotes


def test_what_is_forgotten_since_is_masked_and_what_is_erased_is_gone(agent, alice, chat, asked):
    turn, long, _ = asked

    def of_the_long_one():
        seen = agent.turns.context(alice, turn.id)
        return [(quote.masked, quote.text) for quote in seen.quotes if quote.message_id == long.id], repr(seen)

    [(_, text)], _ = of_the_long_one()
    alice.forget("The gate code is zebraquartz")
    now, everything = of_the_long_one()
    assert now == [(True, text.replace(CODE, MARKER))] and "zebraquartz" not in everything
    chat.readmit(long.id)
    assert of_the_long_one()[0] == [(False, text)]
    chat.delete_message(long.id)
    assert of_the_long_one()[0] == []


def test_what_was_withheld_then_is_not_shown_once_it_is_readmitted(agent, model, alice, chat):
    long, *_ = chat.append([user(f"{DIARY} My locker code is 4471. {CODE}"), *filler(20)])
    alice.forget("Locker code is 4471")
    asyncio.run(agent.compact(chat))
    model.script("I found it.")
    turn = agent.run(chat, "What is the gate code?").turn
    chat.readmit(long.id)
    quotes = [(quote.kind, quote.text) for quote in agent.turns.context(alice, turn.id).quotes]
    assert quotes == quoted_in(model.requests[-1]) and CODE in str(quotes) and "4471" not in str(quotes)


def test_a_quote_goes_when_an_erasure_shifts_its_words(agent, model, alice, chat):
    said = user(f"My locker code is 4471. {DIARY} {CODE}") | {"timestamp": "2026-03-01T10:00:00Z"}
    (long,) = chat.preload([said])
    chat.append(filler(20))
    asyncio.run(agent.compact(chat))
    model.script("I found it.")
    turn = agent.run(chat, "What is the gate code?").turn
    assert long.id in [quote.message_id for quote in agent.turns.context(alice, turn.id).quotes]
    alice.forget("Locker code is 4471", also=[long.id], with_sources=True)
    assert chat.message(long.id).text.startswith(MARKER)
    assert long.id not in [quote.message_id for quote in agent.turns.context(alice, turn.id).quotes]


class Meddling(ScriptedModel):
    """Runs `meanwhile` once it has its request, and before it answers."""

    def stream(self, request):
        self.meanwhile()
        return super().stream(request)


def test_facts_are_as_sent_whatever_is_edited_during_the_reply(memory, alice, chat):
    fresh, edited = alice.facts.add("Lives in Lisbon"), alice.facts.add("Uses npm")
    alice.facts.update(edited.id, "Uses pnpm", topic="Tools")
    model = Meddling("Hello.")
    model.meanwhile = lambda: [
        alice.facts.update(fresh.id, "Lives in Porto", pinned=True),
        alice.facts.update(edited.id, "Uses bun", topic="Work"),
    ]
    agent = Agent(memory, model)
    chat.rename("Named")
    facts = agent.turns.context(alice, agent.run(chat, "Hi").turn.id).facts
    assert [(fact.text, fact.topic, fact.pinned) for fact in facts] == [
        ("Lives in Lisbon", None, False),
        ("Uses pnpm", "Tools", False),
    ]
    assert all(fact.text in sent(model.requests[0]) for fact in facts)
    assert [fact.text for fact in alice.facts.list()] == ["Lives in Porto", "Uses bun"]


def test_a_summary_that_did_not_fit_is_shown_as_it_was_cut(local):
    memory, model = local(token={"max_tokens_per_request": 3000}), ScriptedModel("Hello.")
    alice = memory.caller("alice")
    (chat := alice.conversations.open(name="Long")).append(filler(20))
    budget = Budget(30_000)
    save_summary(chat, next_piece(chat, plan_compaction(chat, budget, force=True), budget), DIARY)
    chat.append(filler(5))
    agent = Agent(memory, model)
    text = agent.turns.context(alice, agent.run(chat, "Hi").turn.id).summary.text
    assert "characters left out" in text
    assert f"] {text}\n</keepmind-summary>" in model.requests[-1].messages[0]["content"]


def test_an_older_record_has_no_quotes_and_dates_its_facts(agent, model, memory, alice, chat):
    fact = alice.facts.add("Uses npm")
    alice.facts.update(fact.id, "Uses pnpm")
    model.script("Hello.")
    turn = agent.run(chat, "Hi").turn
    with runtime_of(memory).db.write("alice") as tx:
        records.save(tx, "alice", replace(turn, context=replace(turn.context, wording=None)))
    alice.facts.update(fact.id, "Uses bun")
    seen = agent.turns.context(alice, turn.id)
    assert ([fact.text for fact in seen.facts], seen.quotes) == (["Uses pnpm"], ())
