"""Looking at turns and at what a model was sent."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support.programs import wait_for


def sent(request):
    """Everything in a scripted model's request, as one text."""
    return json.dumps(request.messages, ensure_ascii=False)


def quoted_in(request):
    """The kind and the words of each statement and excerpt in a request, for quotations of one line."""
    text = "\n".join(message["content"] or "" for message in request.messages)
    blocks = re.findall(r"<keepmind-(statement|excerpt)s>\n(.*?)</keepmind-", text, re.S)
    return [(kind, words) for kind, block in blocks for words in re.findall(r"^- (?:\[.*?\]|.*?:) (.*)", block, re.M)]


def offered(request):
    return [tool.name for tool in request.tools]


def events_of(agent, chat, text, **options):
    async def collect():
        return [event async for event in agent.stream(chat, text, **options)]

    return asyncio.run(collect())


def notices(events):
    return [event.code for event in events if event.type == "notice"]


def transcript(chat):
    return [(message.role, message.text) for message in chat.messages(limit=10_000)]


def filler(count, start=0):
    """Turns of small talk, about 60 tokens a message."""
    return [
        {
            "role": role,
            "content": f"Note {number} on the garden: " + "the hedge wants trimming and the shed a coat. " * 4,
        }
        for number in range(start, start + count)
        for role in ("user", "assistant")
    ]


@contextmanager
def running(agent, chat, text, *, until, **options):
    """Run a turn in another thread. Yields its future once `until()` holds, and stops it at the end."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(agent.run, chat, text, **options)
        try:
            wait_for(lambda: future.done() or until())
            yield future
        finally:
            if not future.done() and chat.running_turn():
                chat.stop()
