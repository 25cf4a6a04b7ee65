"""Writes a small store of the current format: `python -m tests.released.make_store`. Never rewrite a released one."""

import asyncio
import contextlib
import gzip
import json
import sqlite3
import sys
import tempfile
from pathlib import Path

from keepmind import Agent, Memory, Settings
from keepmind.agent import Turns
from keepmind.server import Tokens
from keepmind.store.migrations import MIGRATIONS
from keepmind.testing import ScriptedModel, call
from keepmind.transfer import export_file, import_files
from keepmind.values import to_json
from tests.support.stores import assistant, user
from tests.support.suggestions import wait_as_imported

SETTINGS = Settings(agent={"name_conversations": False})
MEM0_FILE = [{"id": "one", "memory": "Cycles to work", "created_at": "2024-02-03T04:05:06Z"}]


def fill(memory, scratch):
    alice, bob = memory.caller("alice"), memory.caller("bob")
    chat = alice.conversations.open("ticket-42", name="customer C45653").update(metadata={"plan": "pro"})
    chat.append([user("An archived greeting", timestamp="2023-05-08T13:56:00Z")])
    chat.clear()
    parts = [{"type": "text", "text": "我们用腾讯云 for policy POL-654245EF"}, {"type": "hologram", "depth": 3}]
    chat.append([user("The parcel arrived damaged.", name="Ann", metadata={"via": "web"}), assistant(parts)])
    model = ScriptedModel(call("remember_fact", text="Drinks green tea", reason="said so"), "Saved.")
    Agent(memory, model).run(chat, "Note what I drink")
    summarised = alice.conversations.open("long")
    summarised.append([(user, assistant)[number % 2](f"Step {number} of the move") for number in range(8)])
    asyncio.run(Agent(memory, ScriptedModel("The move went in steps.")).compact(summarised))

    fact = alice.facts.add("Uses pnpm", "said so", topic="Tools", pinned=True)
    alice.facts.update(fact.id, "Uses bun", "switched")
    alice.facts.update(alice.facts.add("Uses yarn").id, "Uses bun")
    source = alice.conversations.open("secret").append([user("The gate word is zebraquartz")])[0]
    alice.facts.forget(alice.facts.add("Gate word is zebraquartz", source=source).id, "no longer true")
    alice.facts.add("Uses cargo", project="engine", metadata={"from": "form"}, expires_at="2999-01-01")
    alice.conversations.open("rust", project="engine").append([user("The linker is mold")])
    alice.facts.add("Was in Rome", expires_at="2020-01-01")
    memory.sweep()
    memory.common_facts.add("Refunds take 30 days")
    (scratch / "mem0.json").write_text(json.dumps(MEM0_FILE))
    import_files(alice, [scratch / "mem0.json"])
    alice.conversations.open("tastes").append([user("I prefer window seats. I hate olives.")])
    alice.suggestions.dismiss(alice.suggestions.list()[0].id)
    wait_as_imported(alice, "Keeps bees", topic="Hobbies")
    recorded = alice.conversations.open("thread-7")
    for reply in ("A replaced reply", "An erased reply"):
        last = recorded.record([user("Pick a number", id="m1"), assistant(reply)])[-1]
    recorded.delete_message(last.id)
    bob.conversations.open("ticket-42").update(memory_enabled=False).append([user("Another caller's words")])
    bob.disable_memory()
    Tokens(memory).issue("alice")
    memory.index()


def contents(memory):
    """All that the public interface shows."""
    return {name: _of_caller(memory.caller(name)) for name in memory.callers()}


def _of_caller(caller):
    chats = {
        chat.id: {
            "about": {
                key: getattr(chat, key) for key in ("name", "metadata", "memory_enabled", "created_at", "project")
            },
            "messages": chat.messages(),
            "summaries": chat.summaries(),
            "archives": [(archive, chat.messages(archive=archive)) for archive in chat.archives()],
        }
        for chat in caller.conversations.list()
    }
    facts = {"facts": caller.facts.list(), "events": caller.facts.events(), "enabled": caller.memory_enabled}
    facts["common_facts"] = caller.common_facts.list()
    return to_json({"conversations": chats, "turns": Turns(caller.memory).list(caller), **facts})


def main():
    folder = Path(__file__).with_name(f"format-{len(MIGRATIONS)}")
    if folder.exists():
        sys.exit(f"{folder} exists.")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "memory.db")
        with Memory(path, SETTINGS) as memory:
            fill(memory, Path(scratch))
            folder.mkdir()
            (folder / "contents.json").write_text(json.dumps(contents(memory), indent=1) + "\n")
            export_file(memory, folder / "export.jsonl")
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.execute("VACUUM")
        (folder / "memory.db.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
