"""`Agent`: runs turns in conversations."""

import asyncio
import contextlib
import logging
import threading
import weakref
from collections import OrderedDict
from collections.abc import AsyncGenerator, Callable, Hashable, Iterable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, Self

from keepmind._util.checks import check_count
from keepmind._util.clock import from_micros, new_id, now_micros
from keepmind.agent import compaction, events, intake, spans
from keepmind.agent.background_learning import BackgroundLearning
from keepmind.agent.learner import Learner
from keepmind.agent.loop import Reporter, TurnLoop
from keepmind.agent.prompter import Prompter, RulePrompter
from keepmind.api.context_steps import plan_compaction
from keepmind.api.conversation import Conversation
from keepmind.api.inside import Target, backend_of, call_site, runtime_of
from keepmind.api.memory import Memory
from keepmind.api.toolbox import Toolbox
from keepmind.api.turns import Turns
from keepmind.conversations import catalog, leases, reading
from keepmind.errors import InvalidInput, KeepmindError, ModelError
from keepmind.jobs.event_loop import BackgroundLoop
from keepmind.jobs.threads import in_thread
from keepmind.jobs.waiting import finish, settle
from keepmind.learning import switch
from keepmind.learning.values import Learnt, Mode
from keepmind.messages.drafts import Draft
from keepmind.models import memory_only, naming
from keepmind.models.catalog import ModelCatalog
from keepmind.models.metering import CalibratedModel, MeteredModel
from keepmind.models.protocol import Model
from keepmind.models.values import Usage
from keepmind.runtime import Runtime
from keepmind.settings import Settings
from keepmind.store import tool_switches
from keepmind.tools.functions import Tool, tool
from keepmind.tools.mcp import McpTools
from keepmind.tools.memory_tools import TOOLS, CallSite
from keepmind.tools.offer import ToolOffer, offer_tools
from keepmind.turns import lease, opening
from keepmind.turns.journal import Journal, StoredJournal
from keepmind.turns.values import Reply, Turn, TurnInput, TurnOptions

_CONVERSATIONS_KEPT = 10_000
_RECENT_MESSAGES = 200
_log = logging.getLogger("keepmind")


class Agent:
    """Runs turns: it builds the context, asks a model, runs the tools, and stores all that was said.

    It is safe to share between threads and event loops. Closing its memory closes it too.

    Args:
        memory: The store.
        model: A name such as `ollama:llama3.2`, a key under `models` in the settings, or a `Model`. By default it is
            the one in the settings. With none, fixed rules answer.
        tools: Your own tools, as functions or as results of `tool`.
        instructions: The system prompt; by default `agent.instructions` in the settings.
        on_usage: Called with the caller's name and the `Usage` after each request to a model, in a worker thread.

    Raises:
        InvalidInput: The model's name is malformed, or two tools have one name.

    Example:
        reply = Agent(memory, "ollama:llama3.2").run(alice.conversations.open(), "Remember that I use pnpm")
    """

    def __init__(
        self,
        memory: Memory,
        model: Model | str | None = None,
        tools: Iterable[Tool | Callable[..., Any]] = (),
        instructions: str | None = None,
        *,
        on_usage: Callable[[str, Usage], None] | None = None,
    ) -> None:
        self.memory = memory
        self.toolbox = Toolbox(memory)
        self.turns = Turns(memory)
        self._settings = memory.settings
        self._instructions = self._settings.agent.instructions if instructions is None else instructions
        self._catalog = ModelCatalog(self._settings, model)
        self._tools = _by_name(tools)
        self._on_usage = on_usage or (lambda caller, usage: None)
        self._loop = BackgroundLoop(runtime_of(memory).jobs)
        # `Agent(memory).run(...)` for each request must not pile up threads.
        weakref.finalize(self, self._loop.let_go)
        self._mcp = McpTools(self._settings.tools.mcp, self._loop)
        self._calibrated = lru_cache(_CONVERSATIONS_KEPT)(partial(_calibrated_model, self._catalog, self._settings))
        self._running: set[asyncio.Future[Reply]] = set()
        self._named: OrderedDict[tuple[str, str, int], None] = OrderedDict()
        self._learning = BackgroundLearning(
            runtime_of(memory), backend_of(memory), self._catalog, self._loop, self._on_usage
        )
        self._learning.resume(self)

    @property
    def memory_only(self) -> bool:
        """Whether fixed rules answer, because there is no default model."""
        return not self._catalog.has_default

    def model_names(self) -> list[str]:
        """The names that a conversation or a turn may choose as its model."""
        return self._catalog.names()

    def check_model(self, name: str | None) -> None:
        """Raise `InvalidInput` unless a turn may choose this model.

        Args:
            name: A key under `models` in the settings, or the name of one of those models. `None` is the default.
        """
        self._catalog.get(name)

    def run(
        self, chat: Target, text: TurnInput, *, channel: str | None = None, options: TurnOptions | None = None
    ) -> Reply:
        """Run a turn and wait for its reply. Ctrl-C stops the turn, keeps what was said, and is raised.

        Args:
            chat: The conversation. A caller will do if `options.store` is false.
            text: The user's message, or a list of messages such as the results of client tools.
            channel: A name under `tools.channels` in the settings, whose list limits the tools.
            options: What this turn sets for itself.

        Raises:
            Busy: Another turn is running in the conversation.
            InvalidInput: The input is empty or malformed, or names an unknown model or channel.
            LimitExceeded: The input cannot fit in the model's window.
            ModelError: The model failed. The input stays stored, and sending it again does not double it.
        """
        if self._loop.is_current:
            raise InvalidInput("An async tool cannot call run, which would block its own turn. Await arun instead.")
        ended = threading.Event()

        async def turn() -> Reply:
            try:
                return await self.arun(chat, text, channel=channel, options=options)
            finally:
                ended.set()

        future = self._loop.submit(turn())
        try:
            return future.result()
        except KeyboardInterrupt:
            future.cancel()
            ended.wait(leases.LEASE_SECONDS)
            raise

    async def arun(
        self, chat: Target, text: TurnInput, *, channel: str | None = None, options: TurnOptions | None = None
    ) -> Reply:
        """`run`, awaited, with the same arguments and errors. Cancelling it stops the turn."""
        async with contextlib.aclosing(self.stream(chat, text, channel=channel, options=options)) as stream:
            (reply,) = [event.reply async for event in stream if isinstance(event, events.TurnFinished)]
        return reply

    async def stream(
        self, chat: Target, text: TurnInput, *, channel: str | None = None, options: TurnOptions | None = None
    ) -> AsyncGenerator[events.TurnEvent, None]:
        """Run a turn and yield its events. The arguments and errors are those of `run`.

        A refusal is raised before the first event. Closing the stream stops the turn.

        Example:
            async for event in agent.stream(chat, "Hello"):
                if isinstance(event, TextDelta):
                    print(event.text, end="")
        """
        queue: asyncio.Queue[events.TurnEvent | None] = asyncio.Queue()
        turn = asyncio.ensure_future(self._turn(chat, text, channel, options or TurnOptions(), queue.put_nowait))
        self._running.add(turn)
        turn.add_done_callback(self._running.discard)
        turn.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while (event := await queue.get()) is not None:
                yield event
        except BaseException:
            turn.cancel()
            await finish(asyncio.gather(turn, return_exceptions=True))
            raise
        if turn.cancelled():
            raise ModelError("The agent was closed before the turn began.")
        yield events.TurnFinished(turn.result())

    async def compact(self, chat: Conversation) -> events.CompactionFinished:
        """Summarise all but the latest messages now. Like a turn, it holds the conversation and can be stopped.

        Args:
            chat: The conversation.

        Raises:
            Busy: A turn is running in it.
            InvalidInput: No model is set.
            ModelError: The model failed. The summaries written before that are kept.
        """
        meter = await in_thread(lambda: self._meter(call_site(chat), chat.info().model))
        if meter is None:
            raise InvalidInput("A summary needs a model, and none is set. Set model.name.", param="model")
        await meter.calibrated.measure()
        budget, outcomes = meter.calibrated.budget(), [events.CompactionFinished()]
        live = [name for name, each in self._tools.items() if each.spec.live]

        async def summarise() -> None:
            plan = partial(plan_compaction, chat, budget, instructions=self._instructions, live_tools=live, force=True)
            if (through := await in_thread(plan)) is not None:
                outcomes.append(await compaction.compact(chat, through, meter, budget, live, lambda event: None))

        await lease.hold(runtime_of(chat), chat.seen.caller, chat.id, summarise)
        if error := outcomes[-1].error:
            raise ModelError(error)
        return outcomes[-1]

    async def learn(
        self,
        chat: Conversation,
        *,
        mode: Mode | None = None,
        channel: str | None = None,
        max_batches: int | None = None,
    ) -> Learnt:
        """Have the conversation's model read the user's messages for facts now, whoever stored them.

        No message is read twice. It works whatever `facts.learn` is.

        Args:
            chat: The conversation.
            mode: `save` or `suggest`. By default it is `facts.learn`, or `suggest` if that is off.
            channel: Obey this channel's tool switches too.
            max_batches: Stop after this many batches. The result says how many messages remain.

        Raises:
            Conflict: Memory is off, or the tools `remember_fact` and `update_fact` both are.
            InvalidInput: No model is set.
            ModelError: The model failed. What was learnt before that is kept, and the next call goes on from there.

        Example:
            for suggestion in (await agent.learn(chat)).suggestions:
                print(suggestion.text)
        """
        if not isinstance(chat, Conversation):
            raise InvalidInput("Give a conversation, from caller.conversations.open().", param="chat")
        if mode not in (None, "suggest", "save"):
            raise InvalidInput(f"mode must be suggest or save, not {mode!r:.40}.", param="mode")
        mode = mode or await in_thread(switch.mode_on_demand, runtime_of(chat))
        max_batches = None if max_batches is None else check_count(max_batches, "max_batches")
        meter = await in_thread(lambda: self._meter(call_site(chat), chat.info().model))
        if meter is None:
            raise InvalidInput("Learning needs a model, and none is set. Set model.name.", param="model")
        learner = Learner(runtime_of(chat), backend_of(chat), chat.seen.caller, chat.id, meter, mode, channel)
        return await learner.run(await in_thread(learner.unread), waits=True, max_batches=max_batches)

    def close(self) -> None:
        """Wait briefly for names and for learning, and end MCP connections. The agent can be used again."""
        self._loop.close()

    async def aclose(self) -> None:
        """`close`, after stopping the turns that are running on this event loop."""
        mine = [turn for turn in self._running.copy() if turn.get_loop() is asyncio.get_running_loop()]
        for turn in mine:
            turn.cancel()
        await asyncio.gather(*mine, return_exceptions=True)
        await in_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def _turn(
        self, target: Target, text: TurnInput, channel: str | None, options: TurnOptions, emit: events.Emit
    ) -> Reply:
        with spans.turn_span(target) as span:
            from_mcp, problems = await self._mcp.tools(taken={*TOOLS, *self._tools})
            tools = [*self._tools.values(), *from_mcp]
            run, meter, learns = await in_thread(self._prepare, target, text, channel, options, tools, Reporter(emit))
            notices = [events.Notice("mcp_unavailable", " ".join(problems))] if problems else []
            reply = await run.play(options.sampling, self._settings.agent.max_tool_rounds, notices)
            span.set(spans.of_reply(reply))
            if learns:
                self._learning.wake(self)
            may_name = self._settings.agent.name_conversations and options.store and reply.status != "requires_action"
            if may_name and meter and isinstance(target, Conversation) and target.seen.name is None:
                self._loop.send_errand(self._name(target, MeteredModel(meter.calibrated, meter.report)))
        return reply

    def _prepare(
        self,
        target: Target,
        text: TurnInput,
        channel: str | None,
        options: TurnOptions,
        tools: list[Tool],
        emit: Reporter,
    ) -> tuple[TurnLoop, MeteredModel | None, bool]:
        """All that can refuse a turn before it stores anything, but for its size, which `TurnLoop.play` checks.

        The flag says whether learning is on.
        """
        at, chat = call_site(target), target if isinstance(target, Conversation) else None
        runtime = runtime_of(target)
        if chat is None and options.store:
            raise InvalidInput("Give a conversation, from caller.conversations.open().", param="chat")
        intake.check_options(options)
        given = intake.read_input(text, chat)
        with contextlib.suppress(KeepmindError):
            # A provider's library takes seconds to load, which is too long inside a transaction.
            self._catalog.get(options.model or (chat.seen.model if chat else None))
        with opening.snapshot(runtime, at.caller, at.conversation_id) as tx:
            if chat:
                chat.seen = catalog.get(tx, at.caller, chat.id)
            if not (given or (chat and chat.seen.message_count)):
                raise InvalidInput("There is no message to answer.", param="input")
            at = replace(call_site(target), known_memory_enabled=runtime.scope_of(at.caller).is_on_for(tx, at.caller))
            offer = offer_tools(at, tool_switches.read(tx), tools, channel, options)
            learns = self._learning.mode(tx) != "off"
            journal, meter = self._journal(at, runtime, given, offer, channel, options, learns=learns)
            if any(message.role == "tool" for message in journal.input):
                recent = reading.span(tx, at.caller, at.conversation_id or "", limit=_RECENT_MESSAGES, newest=True)
                intake.check_results(recent, journal.input)
            prompter: Prompter | RulePrompter = RulePrompter(journal, offer, emit)
            if meter:
                prompter = Prompter(target, journal, meter, offer, self._instructions, options, emit)
                prompter.gather_first(tx)
        return TurnLoop(target, journal, prompter, offer, emit), meter, learns

    def _journal(
        self,
        at: CallSite,
        runtime: Runtime,
        given: list[Draft],
        offer: ToolOffer,
        channel: str | None,
        options: TurnOptions,
        *,
        learns: bool,
    ) -> tuple[Journal, MeteredModel | None]:
        chosen = options.model if options.model not in (None, "default") else at.chat.model if at.chat else None
        meter = self._meter(at, chosen)
        turn = Turn(
            id=options.id or new_id("turn"),
            conversation_id=at.conversation_id,
            status="running",
            model=meter.calibrated.model.name if meter else memory_only.NAME,
            started_at=from_micros(now_micros()),
            channel=channel,
            metadata=dict(options.metadata),
        )
        if not (at.chat and options.store):
            return Journal(turn, given), meter
        journal = StoredJournal(turn, given, runtime, at.caller, at.chat.id)
        if meter and learns:
            journal.on_end = self._learning.queue_for(at, offer, chosen)
        return journal, meter

    def _meter(self, at: CallSite, model: str | None) -> MeteredModel | None:
        calibrated = self._calibrated(model, (at.caller, at.conversation_id))
        return MeteredModel(calibrated, partial(self._on_usage, at.caller)) if calibrated else None

    async def _name(self, chat: Conversation, meter: MeteredModel) -> None:
        """One try for each conversation, and another after a forgotten fact took its name away."""
        db, here = runtime_of(chat).db, (chat.seen.caller, chat.id)
        try:
            if (asked := await in_thread(naming.plan, db, *here)) is None:
                return
            if (key := (*here, asked.version)) in self._named:
                return
            self._named[key] = None
            if len(self._named) > _CONVERSATIONS_KEPT:
                self._named.popitem(last=False)
            try:
                answer, _ = await meter.ask(asked.request, enough=naming.ANSWER_CHARS)
            except ModelError:
                self._named.pop(key, None)
                raise
            await settle(naming.apply, db, *here, asked, answer)
        except Exception as error:  # Nobody waits for a name, so there is nobody to raise to.
            _log.info("A conversation was left without a name (%s).", type(error).__name__)


def _calibrated_model(
    models: ModelCatalog, settings: Settings, name: str | None, place: Hashable
) -> CalibratedModel | None:
    """`place` only tells one conversation's model from another's in the cache."""
    model = models.get(name)
    return None if model is None else CalibratedModel(model, settings.token.max_tokens_per_request)


def _by_name(given: Iterable[Tool | Callable[..., Any]]) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for each in given:
        made = each if isinstance(each, Tool) else tool(each)
        if made.spec.name in tools or made.spec.name in TOOLS:
            raise InvalidInput(f"There already is a tool named {made.spec.name}.", param="tools")
        tools[made.spec.name] = made
    return tools
