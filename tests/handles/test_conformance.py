"""The local, remote and awaited handles give the same results and the same errors."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

import pytest

import keepmind.api
from keepmind import Agent, Conflict, Conversation, KeepmindError, context
from keepmind.agent import Toolbox, Turns
from keepmind.aio import twins
from keepmind.backend.remote.operations import OPERATIONS
from keepmind.testing import ScriptedModel
from tests.handles import calls
from tests.handles.calls import ALLERGY, NOON, said
from tests.support.handles import KINDS, beside, plain

# A version is random, and the ids in a prompt take more tokens or fewer.
BY_CHANCE = {"version", "tokens", "tokens_after", "estimate", "input_tokens"}


class Scene:
    """A caller with one conversation and one fact."""

    def __init__(self, caller, local, folder):
        self.caller, self.facts, self.conversations = caller, caller.facts, caller.conversations
        self.toolbox, self.turns, self.folder = beside(Toolbox, caller), beside(Turns, caller), folder
        self.chat = caller.conversations.open("hike", "The hike")
        self.first, self.second = self.chat.append(
            [said(ALLERGY, timestamp=NOON, metadata={"$": 1}), said("Noted.", "assistant", timestamp=NOON)]
        )
        self.fact = caller.facts.add("Allergic to peanuts", source=self.first)
        self._local = local

    def turn(self):
        chat = self._local.caller(self.caller.name).conversations.get(self.chat.id)
        return Agent(self._local, ScriptedModel("Take apples.")).run(chat, "A snack?").turn

    def summarise(self):
        chat, budget = plain(self.chat), context.Budget(4000)
        chat.append([said("And now?")])
        piece = context.next_piece(chat, context.plan_compaction(chat, budget, force=True), budget)
        return piece, context.save_summary(chat, piece, "They spoke of food.")


def comparable(value, name):
    """The value with its classes spelt out, and without what differs in each run: ids, the name and the time."""
    value = plain(value)
    if isinstance(value, Conversation):
        return "Conversation", comparable(value.seen, name)
    if dataclasses.is_dataclass(value):
        return type(value).__name__, {
            key: comparable(each, name) for key, each in vars(value).items() if key not in BY_CHANCE
        }
    if isinstance(value, Mapping):
        return type(value).__name__, {key: comparable(each, name) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value).__name__, [comparable(each, name) for each in value]
    if isinstance(value, datetime):
        return ("now" if abs(datetime.now(UTC) - value) < timedelta(hours=1) else value), value.utcoffset()
    if isinstance(value, str):
        return re.sub(r"_[0-9a-f]{12,}\b|\d{16}|\d\d:\d\d", "…", value.replace(name, "NAME"))
    return type(value).__name__, value


@pytest.fixture
def scenes(server, open_handle, name, tmp_path):
    def each(kinds=KINDS, *, as_owner=False):
        for kind in kinds:
            if as_owner:
                server.local.caller("owner").erase()
            (folder := tmp_path / kind).mkdir()
            yield (
                kind,
                Scene(open_handle(kind, "owner" if as_owner else f"{name}-{KINDS.index(kind)}"), server.local, folder),
            )

    return each


def public_members():
    modules = [
        importlib.import_module(f"keepmind.api.{each.name}") for each in pkgutil.iter_modules(keepmind.api.__path__)
    ]
    kinds = {kind for module in modules for _, kind in inspect.getmembers(module, twins.is_handle_class)}
    # One runs a job in this process, and the other only holds a connection.
    handles = (kind for kind in kinds if kind.__name__ not in ("BackgroundSync", "RemoteMemory"))
    return {
        f"{kind.__name__}.{member}"
        for kind in handles
        for member in dir(kind)
        if member[0] != "_" and member in vars(kind)
    }


def test_the_owner_keeps_the_common_facts_through_each_handle(scenes):
    """It comes first, because forgetting a common fact visits every caller that the other tests leave."""
    results = {}
    for kind, scene in scenes(as_owner=True):
        results[kind] = comparable(calls.on_common_facts(scene), "owner")
        assert results[kind] == results["local"], kind


def test_every_public_method_has_a_call_here():
    assert public_members() == {*calls.GOOD, *calls.BY_THE_OWNER, *calls.ON_MEMORY, *calls.CLOSING}


def test_every_operation_says_who_may_call_it_on_a_server():
    assert [name for name, each in OPERATIONS.items() if each.exposure is None] == [], "see backend/exposure.py"


@pytest.mark.parametrize("member", [*calls.GOOD, *calls.BY_THE_OWNER, *calls.ON_MEMORY])
def test_each_handle_gives_what_the_local_one_does(member, scenes):
    call = (calls.GOOD | calls.BY_THE_OWNER | calls.ON_MEMORY)[member]
    kinds = ("local", "aio-local") if member in calls.ON_MEMORY else KINDS
    results = {}
    for kind, scene in scenes(kinds, as_owner=member in calls.BY_THE_OWNER):
        results[kind] = comparable(call(scene), scene.caller.name)
        assert results[kind] == results["local"], kind


@pytest.mark.parametrize("mistake", calls.REFUSED)
def test_each_handle_raises_what_the_local_one_does(mistake, scenes):
    errors = {}
    for kind, scene in scenes():
        with pytest.raises(KeepmindError) as raised:
            calls.REFUSED[mistake](scene)
        error = raised.value
        errors[kind] = type(error), error.code, error.param, comparable(str(error), scene.caller.name)
        assert errors[kind] == errors["local"], kind


def test_a_context_and_its_size_are_those_of_the_store(alice, server, tmp_path):
    chat = Scene(alice, server.local, tmp_path).chat
    here = server.local.caller(alice.name).conversations.get(chat.id)
    assert (chat.context("A snack?"), chat.context_size()) == (here.context("A snack?"), here.context_size())


@pytest.mark.parametrize("shape", ["messages", "responses", "anthropic"])
def test_a_context_that_is_passed_back_leaves_no_copy(alice, shape):
    alice.facts.add("Uses pnpm")
    chat = alice.conversations.open()
    for _ in range(3):
        prompt = getattr(chat.context("ok"), shape)
        sent = prompt if shape == "messages" else prompt.get("input") or prompt["messages"]
        chat.append([*sent, said("Fine.", "assistant")])
    assert [message.text for message in chat.messages()] == ["ok", "Fine."] * 3


def test_what_is_forgotten_is_in_no_context_and_no_search(alice):
    chat = alice.conversations.open()
    [source] = chat.append([said(f"{ALLERGY} We leave at nine.")])
    event = alice.facts.forget(alice.facts.add("Allergic to peanuts", source=source).id)
    assert (event.previous_text, event.withheld) == ("Allergic to peanuts", 1)
    prompt = str(chat.context("A snack?").messages)
    assert ("peanuts" in prompt, "at nine" in prompt, alice.recall("peanuts")) == (False, True, [])


def test_a_conflicting_edit_comes_back_with_its_document(alice):
    fact = alice.facts.add("Uses pnpm")
    copy = alice.facts.markdown()
    alice.facts.update(fact.id, "Uses bun")
    with pytest.raises(Conflict) as raised:
        alice.facts.apply_markdown(copy.replace("pnpm", "yarn"))
    assert [each.fact_id for each in raised.value.conflicts] == [fact.id]
    alice.facts.apply_markdown(raised.value.markdown)
    assert [each.text for each in alice.facts.list()] == ["Uses yarn"]


def test_anothers_ids_are_like_unused_ones(alice, server, name):
    bob = server.local.caller(f"bob-{name}")
    [message], fact = bob.conversations.open("his").append([said(ALLERGY)]), bob.facts.add("Uses pnpm")
    chat = alice.conversations.open("hers")
    for attempt in (
        lambda: alice.conversations.get("his"),
        lambda: chat.message(message.id),
        lambda: alice.facts.forget(fact.id),
    ):
        with pytest.raises(keepmind.NotFound):
            attempt()
    assert (alice.recall("peanuts"), alice.facts.list(), bob.facts.list()) == ([], [], [fact])
