"""What each adapter adds to a turn, against one briefing and one append.

    python -m benchmarks.adapters DATA_FOLDER [--store PATH] [--turns 20] [--threads 5]

Two agents, with and without the adapter, and the bare calls take turns on the same requests. Their models answer at
once, in this process. Each thread starts empty and grows by `--turns` turns, beside 10,000 stored messages.
"""

import argparse
import asyncio
import itertools
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langgraph.checkpoint.memory import InMemorySaver
from openai.types.responses import ResponseOutputMessage, ResponseOutputText
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from benchmarks.corpus import CALLER, Corpus
from benchmarks.timing import describe_machine, milliseconds, report
from keepmind import Caller, Memory, Settings
from keepmind.integrations.langchain import KeepmindMiddleware
from keepmind.integrations.openai_agents import KeepmindSession, memory_tools
from keepmind.integrations.pydantic_ai import KeepmindMemory

MESSAGES, TARGET = 10_000, 1.5
REPLY = "That is a good question. Here is what I know of it, in about as many words as a reply in a chat would take."
Turn = Callable[[str, str], object]
"""Takes a thread's id and a request."""


class LangChainModel(GenericFakeChatModel):
    def bind_tools(self, tools: Any, **options: Any) -> "LangChainModel":
        return self


class AgentsModel(agents.Model):
    async def get_response(self, *arguments: Any, **options: Any) -> agents.ModelResponse:
        text = ResponseOutputText(type="output_text", text=REPLY, annotations=[])
        fields = {"type": "message", "role": "assistant", "status": "completed"}
        return agents.ModelResponse(
            [ResponseOutputMessage(id=uuid.uuid4().hex, content=[text], **fields)], agents.Usage(), None
        )

    def stream_response(self, *arguments: Any, **options: Any) -> Any:
        raise NotImplementedError


def langchain_turn(caller: Caller | None) -> Turn:
    middleware = [KeepmindMiddleware(caller)] if caller else []
    model = LangChainModel(messages=itertools.repeat(REPLY))
    agent = create_agent(model, middleware=middleware, checkpointer=InMemorySaver())
    return lambda thread, text: agent.invoke({"messages": text}, {"configurable": {"thread_id": thread}})


def agents_turn(caller: Caller | None) -> Turn:
    agent = agents.Agent(name="Helper", model=AgentsModel(), tools=memory_tools() if caller else [])
    histories: defaultdict[str, list[Any]] = defaultdict(list)

    def turn(thread: str, text: str) -> None:
        if caller:
            session = KeepmindSession(caller.conversations.open(thread))
            agents.Runner.run_sync(agent, text, session=session, run_config=session.run_config())
        else:
            result = agents.Runner.run_sync(agent, [*histories[thread], {"role": "user", "content": text}])
            histories[thread] = result.to_input_list()

    return turn


def pydantic_ai_turn(caller: Caller | None) -> Turn:
    async def answer(*_: object) -> ModelResponse:
        return ModelResponse([TextPart(REPLY)])

    agent = pydantic_ai.Agent(FunctionModel(answer), capabilities=[KeepmindMemory(caller)] if caller else [])
    histories: dict[str, Any] = {}

    def turn(thread: str, text: str) -> None:
        histories[thread] = agent.run_sync(
            text, conversation_id=thread, message_history=histories.get(thread)
        ).all_messages()

    return turn


def bare_turn(caller: Caller) -> Turn:
    chats: dict[str, Any] = {}

    def turn(thread: str, text: str) -> None:
        chat = chats[thread] = chats.get(thread) or caller.conversations.open(f"{thread}-bare")
        caller.briefing(text)
        chat.append([{"role": "user", "content": text}, {"role": "assistant", "content": REPLY}])

    return turn


def measure(memory: Memory, questions: list[str], turns: int, threads: int) -> None:
    caller, requests = memory.caller(CALLER), itertools.cycle(questions)
    caller.briefing(next(requests))
    for name, make in {
        "LangChain": langchain_turn,
        "openai-agents": agents_turn,
        "pydantic-ai": pydantic_ai_turn,
    }.items():
        ways, times = (make(caller), make(None), bare_turn(caller)), ([], [], [])
        for thread in (uuid.uuid4().hex for _ in range(threads)):
            for _ in range(turns):
                for way, taken in zip(ways, times, strict=True):
                    # Each gets its own request, so that no cache favours the later one.
                    taken.append(milliseconds(way, thread, next(requests)))
                    memory.index()
        adapted, plain, bare = map(median, times)
        report(f"{name} (its own turn takes {plain:.2f} ms) adds", adapted - plain, bare, TARGET)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--store", help="keep the store here, and use it again")
    parser.add_argument("--turns", type=int, default=20)
    parser.add_argument("--threads", type=int, default=5)
    options = parser.parse_args()
    agents.set_tracing_disabled(True)
    asyncio.set_event_loop(asyncio.new_event_loop())
    print(describe_machine())
    corpus = Corpus(options.data)
    with tempfile.TemporaryDirectory() as folder:
        db = corpus.store(options.store or f"{folder}/memory.db", MESSAGES)
        with Memory(db, Settings()) as memory:
            measure(memory, corpus.questions, options.turns, options.threads)


if __name__ == "__main__":
    main()
