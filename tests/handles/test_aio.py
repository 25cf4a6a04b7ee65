"""What is particular to `keepmind.aio`, and what importing costs."""

import asyncio
import inspect
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import keepmind
from keepmind import InvalidInput, StorageError, aio
from scripts import aio_stub
from tests.handles.calls import said
from tests.test_docs import ROOT, assert_reads, blocks, shown_with_output

QUIET = {"recall": {"encoder": "none"}}
pytestmark = pytest.mark.anyio


async def test_a_memory_opens_and_closes_in_its_block(tmp_path):
    async with aio.Memory(tmp_path / "memory.db", QUIET) as memory:
        alice = memory.caller("alice")
        chat = await alice.conversations.open("c")
        assert await chat.rename("Named") is chat
        await asyncio.gather(*(chat.append([said(str(number))]) for number in range(50)))
        assert (chat.id, await chat.name, await chat.message_count) == ("c", "Named", 50)
        assert {chat, *await alice.conversations.list()} == {chat}
        assert (await alice.briefing("7")).text
        assert not (await alice.briefing("7", exclude=iter([chat]))).text
        assert isinstance(chat, aio.Conversation) and isinstance(chat.caller, aio.Caller)
    with pytest.raises(StorageError, match="closed"):
        await alice.facts.list()
    with pytest.raises(InvalidInput):
        await aio.Memory("mysql://nowhere")


async def test_a_call_that_waits_leaves_the_loop_free_and_can_be_cancelled(tmp_path):
    async with aio.Memory(tmp_path / "memory.db", QUIET) as memory:
        facts = memory.caller("alice").facts
        with closing(sqlite3.connect(tmp_path / "memory.db", isolation_level=None)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            waiting = asyncio.create_task(facts.add("Uses bun"))
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(facts.add("Uses bun"), 0.1)
            assert (await facts.list(), waiting.done()) == ([], False)
        assert [await waiting] == await facts.list()


async def test_connect_can_be_entered_awaited_or_used_as_it_is(on_sqlite, name):
    arguments = on_sqlite.url, on_sqlite.token(name)
    async with aio.connect(*arguments) as entered:
        fact = await entered.facts.add("Uses bun")
    for alice in (await aio.connect(*arguments), aio.connect(*arguments)):
        assert (isinstance(alice, aio.Caller), alice.name, await alice.facts.list()) == (True, name, [fact])
        await alice.close()
    with pytest.raises(keepmind.Unauthorized):
        await aio.connect(on_sqlite.url, "rubbish")


async def test_a_handle_converts_both_ways(local):
    alice = local().caller("alice")
    twin = aio.awaited(alice)
    assert (aio.blocking(twin), aio.blocking(alice), aio.awaited(twin)) == (alice, alice, twin)
    assert await twin.facts.add("Uses bun") == alice.facts.list()[0]


def test_every_method_is_awaited_with_the_same_signature_but_for_a_few():
    at_once = []
    for name in set(aio.__all__) - {"awaited", "blocking", "connect"}:
        twin = getattr(aio, name)
        for key, member in aio.twins.members_of(twin._kind).items():
            ours, theirs = (getattr(each, "fget", each) for each in (getattr(twin, key), member))
            assert (inspect.signature(ours), ours.__doc__) == (inspect.signature(theirs), theirs.__doc__)
            at_once += [] if inspect.iscoroutinefunction(ours) else [f"{name}.{key}"]
    assert sorted(at_once) == [
        "Conversation.created_at",
        "Memory.backlog",
        "Memory.caller",
        "Memory.common_facts",
        "Toolbox.channels",
    ]


def test_the_stub_is_current():
    assert aio_stub.STUB.read_text(encoding="utf-8") == aio_stub.stub(), "run scripts/aio_stub.py"
    assert set(aio_stub.samples()) == set(aio.twins.PUBLIC_HANDLES)


def test_importing_and_connecting_load_no_library_of_the_servers_or_the_providers():
    code = "import sys, keepmind; {}; print(*{{name.partition('.')[0] for name in sys.modules}})"
    heavy = {"fastapi", "starlette", "uvicorn", "a2a", "mcp", "jwt", "prometheus_client", "cryptography"}
    heavy |= {"openai", "anthropic", "pydantic_ai", "onnxruntime"}
    for use in ("pass", "keepmind.Memory, keepmind.connect, keepmind.aio.connect"):
        loaded = subprocess.check_output([sys.executable, "-c", code.format(use)], text=True).split()
        assert "keepmind" in loaded and heavy.isdisjoint(loaded)


def test_the_docs_examples_run(on_sqlite, name, tmp_path):
    page = ROOT / "docs" / "remote.md"
    variables = {
        "KEEPMIND_URL": on_sqlite.url,
        "KEEPMIND_TOKEN": on_sqlite.token(name),
        "KEEPMIND_RECALL__ENCODER": "none",
    }
    examples, outputs = zip(*shown_with_output(page), strict=True)
    assert list(examples) == blocks(page, "python")
    command = [sys.executable, "-W", "error", "-c", "\n".join(examples)]
    assert_reads(
        subprocess.check_output(command, env=os.environ | variables, cwd=tmp_path, text=True), "".join(outputs)
    )
