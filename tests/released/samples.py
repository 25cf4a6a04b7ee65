"""Real objects for the contract to read. They come from public calls, so their classes may move or be renamed."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from starlette.testclient import TestClient

from keepmind import Agent, Conflict, KeepmindError, Memory
from keepmind.server import Tokens, create_app
from keepmind.sync import BackgroundSync
from keepmind.testing import ScriptedModel
from keepmind.transfer import export_text, import_files

SETTINGS = {"recall": {"encoder": "none"}, "agent": {"name_conversations": False}}
# It has a record of every kind.
EXPORT = Path(__file__).with_name("format-5") / "export.jsonl"


@contextlib.contextmanager
def filled_store(folder: Path) -> Iterator[Memory]:
    with Memory(folder / "memory.db", SETTINGS) as memory:
        import_files(memory.caller("owner"), [EXPORT])
        yield memory


def exported_instances(memory) -> list[object]:
    """One of each exported class that sets attributes of its own and is not a dataclass or an error."""
    alice, agent = memory.caller("alice"), Agent(memory, ScriptedModel())
    handles = [memory, memory.settings, alice, alice.conversations.get("long")]
    return [*handles, agent, agent.toolbox, agent.turns, ScriptedModel(), Tokens(memory), BackgroundSync(memory)]


def returned(memory, folder: Path) -> dict[str, object]:
    """What public calls return or raise, where no documented path exports the class. The labels never change."""
    alice, tokens = memory.caller("alice"), Tokens(memory)
    chat, hits = alice.conversations.get("ticket-42"), alice.recall("parcel")
    conflict = _markdown_conflict(memory.caller("editor").facts)
    return {
        "Alternative": _alternative(memory.caller("traveller"), folder),
        "Change": alice.facts.save("Grows tomatoes"),
        "ContextSize": chat.context_size(),
        "ConversationInfo": chat.info(),
        "Conversations": alice.conversations,
        "EditConflict": conflict.conflicts[0],
        "Facts": alice.facts,
        "FieldChange": alice.facts.save("Grows basil", pinned=True).event.changed[0],
        "Hits": hits,
        "MarkdownConflict": conflict,
        "MarkdownEdit": alice.facts.apply_markdown(alice.facts.markdown(), preview=True),
        "MessageToolCall": next(call for message in chat.messages() for call in message.tool_calls),
        "ScoreParts": hits[0].parts,
        "SeenContext": _seen_context(memory),
        "Summary": alice.conversations.get("long").summaries()[0],
        "Surroundings": chat.messages_around(chat.messages()[0]),
        "TokenInfo": tokens.read(tokens.issue("alice")),
        "Unauthorized": _raised(KeepmindError, tokens.read, "not a token"),
    }


def stored_objects(memory, folder: Path) -> Iterator[tuple[str, dict]]:
    """JSON that outlives a release, and whose keys are the names of some dataclass's fields."""
    for record in map(json.loads, "".join(export_text(memory.caller("alice"))).splitlines()):
        yield f"export {record['record']}", record

    client = TestClient(create_app(memory), headers={"Authorization": f"Bearer {Tokens(memory).issue('alice')}"})
    answer = client.post("/api/sync", json={"version": 1, "cursor": None, "items": []}).raise_for_status().json()
    yield "sync answer", answer
    yield from ((f"sync {item['kind']}", item) for item in answer["items"])

    memory.caller("linked").sync(folder / "linked-hub.db")
    with contextlib.closing(sqlite3.connect(folder / "memory.db")) as connection:
        [(address,)] = connection.execute("SELECT body FROM km_texts WHERE body LIKE '%linked-hub.db%'")
    yield "remote", json.loads(address)


def _raised(kind, function, *arguments):
    try:
        function(*arguments)
    except kind as error:
        return error
    raise AssertionError(f"{function.__name__} did not raise {kind.__name__}")


def _seen_context(memory):
    caller, agent = memory.caller("talker"), Agent(memory, ScriptedModel("Hello."))
    return agent.turns.context(caller, agent.run(caller.conversations.open(), "Hi").turn.id)


def _markdown_conflict(facts):
    fact = facts.add("Lives in Porto")
    edited = facts.markdown().replace("Porto", "Braga")
    facts.update(fact.id, "Lives in Faro")
    return _raised(Conflict, facts.apply_markdown, edited)


def _alternative(here, folder):
    fact = here.facts.add("Takes the bus")
    here.sync(folder / "hub.db")
    with Memory(folder / "hub.db", SETTINGS) as hub:
        hub.caller(here.name).facts.update(fact.id, "Takes the tram")
    here.facts.update(fact.id, "Takes the train")
    here.sync()
    return here.facts.get(fact.id).conflicts[0]
