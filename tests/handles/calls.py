"""A good call to every public method and property of the handles, and calls that must be refused.

Each takes a `Scene`. test_conformance.py fails until a new method has a line here.
"""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

from langchain_core.messages import HumanMessage
from openai.types.chat import ChatCompletionMessage
from pydantic_ai.messages import ModelResponse, TextPart

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
ALLERGY = "I am allergic to peanuts."


def said(text, role="user", **more):
    return {"role": role, "content": text, **more}


def _cleared(s):
    return s.chat.clear()


def _withheld(s):
    s.caller.forget(ALLERGY)
    return s.chat.message(s.first.id)


def _suggested(s):
    s.chat.append([said("I live in Lisbon.", timestamp=NOON)])
    return s.caller.suggestions.list()


def _history(s):
    """In the types of three libraries."""
    noted = ChatCompletionMessage(role="assistant", content="Noted.")
    return [
        said(ALLERGY),
        noted,
        HumanMessage("A snack?", id="lc_1"),
        ModelResponse([TextPart("Apples.")], timestamp=NOON),
    ]


def _nested(levels):
    return {"a": _nested(levels - 1)} if levels else {}


GOOD = {
    "Caller.briefing": lambda s: [
        s.caller.briefing("peanuts"),
        s.caller.briefing("peanuts", 300, exclude=[s.chat]),
        s.caller.briefing("peanuts", 10, explain=True),
    ],
    "Caller.recall": lambda s: [
        s.caller.recall("peanuts"),
        s.caller.recall("peanuts", 1, s.chat, date(2026, 3, 2), "2026-03-02", role="user", metadata={"$": 1}),
        s.caller.recall("peanuts \ud800\0", until=NOON - timedelta(hours=1), timezone="Europe/Lisbon"),
    ],
    "Caller.preview_forget": lambda s: s.caller.preview_forget(ALLERGY),
    "Caller.forget": lambda s: [s.caller.forget(ALLERGY, also=[s.second]), s.chat.messages()],
    "Caller.memory_enabled": lambda s: s.caller.memory_enabled,
    "Caller.memory_state": lambda s: s.caller.memory_state(),
    "Caller.disable_memory": lambda s: [s.caller.disable_memory(if_count=1), s.caller.memory_enabled],
    "Caller.enable_memory": lambda s: [s.caller.disable_memory(), s.caller.enable_memory(), s.caller.memory_enabled],
    "Conversations.open": lambda s: [s.conversations.open("a/b ü", "Named"), s.conversations.open()],
    "Conversations.create": lambda s: s.conversations.create(
        "new", "New", messages=iter([said("Hi")]), memory_enabled=False, model="small", metadata={"a": (1, 2.5)}
    ),
    "Conversations.get": lambda s: s.conversations.get(s.chat.id) == s.chat,
    "Conversations.list": lambda s: [
        s.conversations.open("b"),
        s.conversations.list(),
        s.conversations.list(query="B"),
    ],
    "Conversation.info": lambda s: s.chat.info(),
    "Conversation.name": lambda s: s.chat.name,
    "Conversation.memory_enabled": lambda s: s.chat.memory_enabled,
    "Conversation.model": lambda s: s.chat.update(model="small").model,
    "Conversation.keep": lambda s: [s.chat.update(keep=keep).keep for keep in (True, False)],
    "Conversation.metadata": lambda s: s.chat.update(metadata={"$": "tuple", "v": []}).metadata,
    "Conversation.project": lambda s: [
        s.conversations.open("site", project="web").project,
        s.conversations.list(project="web"),
        s.facts.add("Uses pnpm", project="web", metadata={"a": 1}, expires_at=date(2999, 1, 1)),
        s.facts.list(project="web", metadata={"a": 1}),
        s.caller.briefing("peanuts", project="web"),
        s.chat.update(project="engine").call_tool("search_facts"),
    ],
    "Conversation.message_count": lambda s: s.chat.message_count,
    "Conversation.created_at": lambda s: s.chat.created_at,
    "Conversation.updated_at": lambda s: s.chat.updated_at,
    "Conversation.append": lambda s: [
        s.chat.append(said("One alone", timestamp=NOON.astimezone(timezone(timedelta(hours=5))))),
        s.chat.append(each for each in [ChatCompletionMessage(role="assistant", content="From the SDK"), s.second]),
        s.chat.append([{"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}]),
        s.chat.append([_withheld(s)]),
        s.chat.append(_history(s)),
        s.chat.append(HumanMessage("Alone", id="lc_2")),
    ],
    "Conversation.record": lambda s: [
        [recorded := s.chat.record(history), vars(recorded)]
        for history in (_history(s), _history(s)[1:], [*_history(s)[:-1], said("Pears.", "assistant")])
    ],
    "Conversation.masked": lambda s: [_withheld(s), s.chat.masked(_history(s))],
    "Conversation.briefing": lambda s: s.chat.briefing("peanuts", 500, before=s.second, recall="conversation"),
    "Conversation.memory_tools": lambda s: [s.chat.memory_tools(), s.chat.memory_tools("voice")],
    "Conversation.call_tool": lambda s: s.chat.call_tool("remember_fact", {"text": "Uses bun"}, source=s.first),
    "Conversation.preload": lambda s: s.chat.preload([said("Late", timestamp=NOON), said("Early", timestamp=0)]),
    "Conversation.messages": lambda s: [page := s.chat.messages(limit=1), s.chat.messages(page.cursor)],
    "Conversation.messages_around": lambda s: s.chat.messages_around(s.first, 1),
    "Conversation.message": _withheld,
    "Conversation.delete_message": lambda s: [s.chat.delete_message(s.first.id), s.chat.messages()],
    "Conversation.readmit": lambda s: s.chat.readmit(_withheld(s).id),
    "Conversation.context": lambda s: [s.chat.context("A snack?"), s.chat.update(model="small").context().max_tokens],
    "Conversation.context_size": lambda s: s.chat.context_size(),
    "Conversation.summaries": lambda s: [s.summarise(), s.chat.summaries()],
    "Conversation.rename": lambda s: s.chat.rename("Snacks") == s.chat,
    "Conversation.update": lambda s: [s.chat.update(model="small").update(name="N").info(), s.chat.update(model=None)],
    "Conversation.running_turn": lambda s: s.chat.running_turn(),
    "Conversation.stop": lambda s: s.chat.stop(),
    "Conversation.clear": lambda s: [s.chat.clear(), s.chat.clear()],
    "Conversation.archives": lambda s: [s.chat.messages(archive=_cleared(s)), s.chat.archives()],
    "Conversation.restore": lambda s: s.chat.restore(_cleared(s)),
    "Conversation.delete": lambda s: [s.chat.delete(), s.conversations.list(), s.chat.name],
    "Conversation.delete_if_empty": lambda s: [s.chat.delete_if_empty(), s.conversations.open().delete_if_empty()],
    "Facts.add": lambda s: s.facts.add("Allergic to peanuts and shrimp", "said so", topic="Food", source=s.first),
    "Facts.save": lambda s: [s.facts.save(s.fact.text), s.facts.save("Uses bun", pinned=True, actor="importer")],
    "Facts.update": lambda s: [
        s.facts.update(s.fact.id, "Eats all", topic="Food"),
        s.facts.update(s.fact.id, pinned=True),
    ],
    "Facts.revise": lambda s: s.facts.revise(s.fact.id, "Eats all", "changed", if_revision=1, topic=None),
    "Facts.forget": lambda s: [s.facts.forget(s.fact.id, "asked", remainder="Likes hikes"), s.chat.messages()],
    "Suggestions.list": lambda s: [_suggested(s), s.caller.suggestions.list(1, project="shop").items],
    "Suggestions.accept": lambda s: s.caller.suggestions.accept(_suggested(s)[0].id, "Lives in Lisbon"),
    "Suggestions.accept_many": lambda s: s.caller.suggestions.accept_many(each.id for each in _suggested(s)[:1]),
    "Suggestions.accept_each": lambda s: s.caller.suggestions.accept_each(
        [id := _suggested(s)[0].id, "sug_none"], texts={id: "Lives in Lisbon"}
    ),
    "Suggestions.dismiss": lambda s: [s.caller.suggestions.dismiss(_suggested(s)[0].id), s.caller.suggestions.list()],
    "Suggestions.dismiss_many": lambda s: s.caller.suggestions.dismiss_many(each.id for each in _suggested(s)),
    "Facts.preview_forget": lambda s: s.facts.preview_forget(s.fact.id),
    "Facts.sources": lambda s: s.facts.sources(s.fact.id),
    "Facts.get": lambda s: s.facts.get(s.fact.id),
    "Facts.list": lambda s: [s.facts.list(), s.facts.list(date(2000, 1, 1)), s.facts.list(4e9), s.facts.limit],
    "Facts.search": lambda s: [s.facts.search("peanuts"), s.facts.search("", None)],
    "Facts.history": lambda s: s.facts.history(s.fact.id),
    "Facts.events": lambda s: [s.facts.add("Uses bun"), s.facts.events(), s.facts.events(limit=1)],
    "Facts.markdown": lambda s: s.fact.text in s.facts.markdown(),
    "Facts.apply_markdown": lambda s: [
        s.facts.apply_markdown(s.facts.markdown() + "- Not yet\n", preview=True),
        s.facts.apply_markdown((s.facts.markdown() + "- Trinkt Käffchen\n").encode("utf-16")),
    ],
    "Toolbox.specs": lambda s: [s.toolbox.specs(s.chat), s.toolbox.specs(s.caller, "voice")],
    "Toolbox.schemas": lambda s: s.toolbox.schemas(s.chat, shape="anthropic"),
    "Toolbox.guidance": lambda s: s.toolbox.guidance(s.chat, "text"),
    "Toolbox.call": lambda s: [
        s.toolbox.call(s.chat, "remember_fact", '{"text": "Uses bun"}', sources=[s.second.id]),
        s.toolbox.call(s.chat, "search_history", {"query": "peanuts", "around": 1}),
        s.toolbox.call(s.caller, "forget_fact", {"id": s.fact.id}),
        s.toolbox.call(s.chat, "remember_fact", {"text": "No"}, channel="voice"),
        s.toolbox.call(s.chat, "remember_fact", "{"),
    ],
    "Toolbox.policy": lambda s: [s.toolbox.policy().allows(tool, "voice") for tool in ("search_facts", "weather")],
    "Toolbox.channels": lambda s: s.toolbox.channels(),
    "Toolbox.switches": lambda s: s.toolbox.switches(),
    "Turns.get": lambda s: s.turns.get(s.caller, s.turn().id),
    "Turns.list": lambda s: [s.turn().id, s.turns.list(s.caller, s.chat.id, ("completed", "failed"), since=NOON)],
    "Turns.count": lambda s: [s.turn().id, s.turns.count(s.caller, status="completed")],
    "Turns.messages": lambda s: s.turns.messages(s.caller, s.turn().output_ids),
    "Turns.reply": lambda s: s.turns.reply(s.caller, s.turn().id),
    "Turns.context": lambda s: s.turns.context(s.caller, s.turn().id),
    "Turns.delete": lambda s: [s.turns.delete(s.caller, s.turn().id, with_messages=True), s.chat.message_count],
}

BY_THE_OWNER = {
    "Caller.sync": lambda s: s.caller.sync(s.folder / "hub.db").mode,
    "Caller.sync_status": lambda s: s.caller.sync_status(),
    "Caller.sync_off": lambda s: [s.caller.sync(str(s.folder / "hub.db")).mode, s.caller.sync_off()],
    "Caller.erase": lambda s: [s.caller.erase(), s.facts.list(), s.conversations.list()],
    "Toolbox.switch": lambda s: [
        [s.toolbox.switch("forget_fact", on, "voice"), s.toolbox.specs(s.chat, "voice")] for on in (True, None)
    ],
}


def on_common_facts(s):
    """The owner's calls. They leave no common fact behind."""
    facts = s.caller.common_facts
    fact = facts.add("Refunds take 30 days", pinned=True)
    seen = [facts.update(fact.id, "Refunds take 14 days"), facts.get(fact.id), facts.list(), facts.search("refunds")]
    seen += [facts.history(fact.id), facts.events(limit=1)[0], facts.preview_forget(fact.id), s.caller.briefing("Hi")]
    edit = facts.apply_markdown(facts.markdown() + "- Opens at nine\n")
    return [*seen, edit, facts.forget(fact.id), facts.forget(edit[0].fact_id)]


# A token has no `Memory`, so these run on the local handles alone.
ON_MEMORY = {
    "Memory.backlog": lambda s: type(s.caller.memory.backlog).__name__,
    "Memory.caller": lambda s: s.caller.memory.caller(s.caller.name).facts.list(),
    "Memory.callers": lambda s: s.caller.name in s.caller.memory.callers(),
    "Memory.all_conversations": lambda s: s.caller.memory.all_conversations(limit=1)[0].name,
    "Memory.sweep": lambda s: [s.facts.add("Was in Rome", expires_at=NOON), s.caller.memory.sweep()],
    "Memory.common_facts": lambda s: s.caller.memory.common_facts.list(),
    "Memory.index": lambda s: s.caller.memory.index(),
}
# These end a handle, and have tests of their own.
CLOSING = {"Memory.close", "RemoteCaller.close"}

REFUSED = {
    "empty fact": lambda s: s.facts.add(" "),
    "long fact": lambda s: s.facts.add("x" * 2001),
    "number for text": lambda s: s.facts.add(5),
    "none for text": lambda s: s.facts.add(None),
    "object for text": lambda s: s.facts.add(Decimal(5)),
    "surrogate": lambda s: s.facts.add("a\ud800"),
    "nul": lambda s: s.facts.add("a\0b"),
    "number for flag": lambda s: s.facts.add("Uses bun", pinned=1),
    "unknown source": lambda s: s.facts.add("Uses bun", source="msg_0"),
    "number for source": lambda s: s.facts.add("Uses bun", source=[5]),
    "too many facts": lambda s: [s.facts.add(f"Fact {number}") for number in range(21)],
    "unknown fact": lambda s: s.facts.get("fact_0"),
    "stale revision": lambda s: s.facts.update(s.fact.id, "Eats all", if_revision=7),
    "memory off": lambda s: [s.caller.disable_memory(), s.facts.add("Uses bun")],
    "wrong count": lambda s: s.caller.disable_memory(if_count=5),
    "empty project": lambda s: s.facts.add("Uses bun", project=""),
    "common fact": lambda s: s.caller.common_facts.add("Refunds are free"),
    "bad time": lambda s: s.facts.list("yesterday"),
    "an unknown suggestion": lambda s: s.caller.suggestions.accept("sug_none"),
    "also and keep": lambda s: s.facts.forget(s.fact.id, also=s.first, keep=s.first),
    "unknown conversation": lambda s: s.conversations.get("none"),
    "taken id": lambda s: s.conversations.create(s.chat.id),
    "two lines": lambda s: s.chat.rename("a\nb"),
    "unknown model": lambda s: s.chat.update(model="large"),
    "set in metadata": lambda s: s.chat.update(metadata={"a": {1}}),
    "object in metadata": lambda s: s.chat.update(metadata={"a": Decimal(1)}),
    "number for key": lambda s: s.chat.append([said("Hi", metadata={1: 2})]),
    "nan": lambda s: s.chat.update(metadata={"a": float("nan")}),
    "list for metadata": lambda s: s.chat.update(metadata=[1]),
    "deep metadata": lambda s: s.chat.update(metadata=_nested(70)),
    "text for messages": lambda s: s.chat.append("Hi"),
    "number for message": lambda s: s.chat.append([said("Hi"), 5]),
    "unknown role": lambda s: s.chat.append([said("Hi", "robot")]),
    "large message": lambda s: s.chat.append([said("x" * 2**21)]),
    "no timestamp": lambda s: s.chat.preload([said("Hi")]),
    "deleted conversation": lambda s: [s.chat.delete(), s.chat.append([said("Hi")])],
    "text for a history": lambda s: s.chat.record("Hi"),
    "unreadable history": lambda s: s.chat.record([said(Decimal(1))]),
    "unknown reach of a briefing": lambda s: s.chat.briefing("Hi", recall="world"),
    "no room": lambda s: s.chat.context("A snack?", 3),
    "text for a budget": lambda s: s.caller.briefing("A snack?", "300"),
    "number for instructions": lambda s: s.chat.context(instructions=5),
    "unknown reach": lambda s: s.chat.context(recall="world"),
    "limit of 0": lambda s: s.chat.messages(limit=0),
    "text for limit": lambda s: s.caller.recall("peanuts", "5"),
    "unknown zone": lambda s: s.caller.recall("peanuts", timezone="Mars/Olympus"),
    "unknown archive": lambda s: s.chat.restore("arch_0"),
    "unknown channel": lambda s: s.toolbox.specs(s.chat, "radio"),
    "unknown turn": lambda s: s.turns.get(s.caller, "turn_0"),
}
