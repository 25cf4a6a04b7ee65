"""One agent in each framework, on a stand-in model, behind the same `say`. Each keeps its history in its own way."""

import asyncio

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from openai import AsyncOpenAI
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from keepmind.aio import awaited, blocking
from keepmind.integrations.langchain import KeepmindMiddleware
from keepmind.integrations.openai_agents import KeepmindSession, memory_tools
from keepmind.integrations.pydantic_ai import KeepmindMemory
from tests.support.providers import KEY

INSTRUCTIONS = "Be brief."
# Or openai-agents would send its traces to OpenAI.
agents.set_tracing_disabled(True)


def order(dish: str) -> str:
    """Order a dish."""
    return f"Ordered {dish}."


def langchain_model(stand_in):
    if stand_in.provider == "anthropic":
        return ChatAnthropic(model="stand-in", base_url=stand_in.url, api_key=KEY, max_tokens=100)
    is_responses = stand_in.provider == "openai"
    return ChatOpenAI(model="stand-in", base_url=stand_in.url, api_key=KEY, use_responses_api=is_responses)


def agents_model(stand_in):
    kind = agents.OpenAIResponsesModel if stand_in.provider == "openai" else agents.OpenAIChatCompletionsModel
    return kind("stand-in", AsyncOpenAI(base_url=stand_in.url, api_key=KEY))


def pydantic_model(stand_in):
    if stand_in.provider == "anthropic":
        return AnthropicModel("stand-in", provider=AnthropicProvider(base_url=stand_in.url, api_key=KEY))
    kind = OpenAIResponsesModel if stand_in.provider == "openai" else OpenAIChatModel
    return kind("stand-in", provider=OpenAIProvider(base_url=stand_in.url, api_key=KEY))


class Framework:
    """`callers` gives a name's handle. With `None` the agent has no adapter. `mode` is sync, async or stream."""

    def __init__(self, stand_in, callers, **options):
        self.callers, self.options, self.histories = callers, options, {}
        self.agent = self.make_agent(stand_in)
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)

    def say(self, text, *, who="alice", thread="thread-7", mode="async"):
        if mode == "sync":
            return self.run_sync(text, who, thread)
        return self.loop.run_until_complete((self.stream if mode == "stream" else self.run)(text, who, thread))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.loop.run_until_complete(self.loop.shutdown_asyncgens())
        self.loop.run_until_complete(self.loop.shutdown_default_executor())
        self.loop.close()
        asyncio.set_event_loop(None)


class LangChain(Framework):
    def make_agent(self, stand_in):
        memory = KeepmindMiddleware(lambda runtime: self.callers(runtime.context["user"]), **self.options)
        more = {"middleware": [memory] if self.callers else [], "checkpointer": InMemorySaver()}
        return create_agent(langchain_model(stand_in), [order], system_prompt=INSTRUCTIONS, **more)

    def _arguments(self, text, who, thread):
        config = {"configurable": {"thread_id": thread}}
        return {"input": {"messages": text}, "config": config, "context": {"user": who}}

    def run_sync(self, *turn):
        return self.agent.invoke(**self._arguments(*turn))["messages"][-1].text

    async def run(self, *turn):
        return (await self.agent.ainvoke(**self._arguments(*turn)))["messages"][-1].text

    async def stream(self, *turn):
        chunks = self.agent.astream(**self._arguments(*turn), stream_mode="messages")
        return "".join([chunk.text async for chunk, where in chunks if where["langgraph_node"] == "model"])


class OpenAIAgents(Framework):
    def make_agent(self, stand_in):
        tools = [agents.function_tool(order), *(memory_tools() if self.callers else ())]
        return agents.Agent(name="Helper", instructions=INSTRUCTIONS, model=agents_model(stand_in), tools=tools)

    def _arguments(self, text, who, thread):
        if self.callers is None:
            return {"input": [*self.histories.get(thread, ()), {"role": "user", "content": text}]}
        options = dict(self.options)
        session = KeepmindSession(self.open(who, thread, options.pop("project", None)), **options)
        return {"input": text, "session": session, "run_config": session.run_config()}

    def open(self, who, thread, project):
        """A handle of the same kind as the caller's."""
        caller = self.callers(who)
        chat = blocking(caller).conversations.open(thread, project=project)
        return chat if blocking(caller) is caller else awaited(chat)

    def run_sync(self, *turn):
        # `run_sync` shuts its loop's generators down, and the next run would warn of that.
        self.loop.close()
        asyncio.set_event_loop(loop := asyncio.new_event_loop())
        self.loop = loop
        return agents.Runner.run_sync(self.agent, **self._arguments(*turn)).final_output

    async def run(self, *turn):
        result = await agents.Runner.run(self.agent, **self._arguments(*turn))
        if self.callers is None:
            self.histories[turn[2]] = result.to_input_list()
        return result.final_output

    async def stream(self, *turn):
        events = agents.Runner.run_streamed(self.agent, **self._arguments(*turn)).stream_events()
        raw = [event.data async for event in events if event.type == "raw_response_event"]
        return "".join(event.delta for event in raw if event.type == "response.output_text.delta")


class PydanticAI(Framework):
    def make_agent(self, stand_in):
        memory = [KeepmindMemory(lambda ctx: self.callers(ctx.deps), **self.options)] if self.callers else []
        return pydantic_ai.Agent(
            pydantic_model(stand_in), instructions=INSTRUCTIONS, tools=[order], capabilities=memory
        )

    def _arguments(self, text, who, thread):
        return {
            "user_prompt": text,
            "deps": who,
            "conversation_id": thread,
            "message_history": self.histories.get(thread),
        }

    def _keep(self, result, thread):
        self.histories[thread] = result.all_messages()

    def run_sync(self, *turn):
        self._keep(result := self.agent.run_sync(**self._arguments(*turn)), turn[2])
        return result.output

    async def run(self, *turn):
        self._keep(result := await self.agent.run(**self._arguments(*turn)), turn[2])
        return result.output

    async def stream(self, *turn):
        async with self.agent.run_stream(**self._arguments(*turn)) as result:
            text = "".join([delta async for delta in result.stream_text(delta=True)])
        self._keep(result, turn[2])
        return text


FRAMEWORKS = {"langchain": LangChain, "openai-agents": OpenAIAgents, "pydantic-ai": PydanticAI}
