"""mypy checks this file: what a program sees of `keepmind.connect` and `keepmind.aio`. It is not run."""

from typing import assert_type

import keepmind
from keepmind import Fact, Page, aio


async def awaited(url: str, token: str) -> None:
    async with aio.Memory("memory.db") as memory, aio.connect(url, token) as remote:
        for alice in (memory.caller("alice"), remote):
            chat = await alice.conversations.open()
            assert_type(await alice.facts.add("Uses pnpm"), Fact)
            assert_type(await alice.conversations.list(), Page[aio.Conversation])
            assert_type(await chat.name, str | None)
            assert_type(await chat.rename("Named"), aio.Conversation)
            assert_type(aio.blocking(chat), keepmind.Conversation)
            await aio.Toolbox(alice.memory).call(chat, "search_facts")
            await alice.facts.add(5)  # type: ignore[arg-type]
            alice.facts.list()  # type: ignore[unused-coroutine]


def remote(url: str, token: str) -> None:
    with keepmind.connect(url, token) as alice:
        assert_type(alice.facts.list(), list[Fact])
