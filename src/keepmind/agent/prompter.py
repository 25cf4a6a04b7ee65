"""Asking the model within a turn: the context, its compaction, and shrinking it after an overflow."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from keepmind.agent import compaction
from keepmind.agent.events import ContextUsage, Emit, Notice
from keepmind.agent.remedies import Remedies
from keepmind.api.context_steps import build, plan_compaction
from keepmind.api.conversation import Conversation
from keepmind.api.inside import Target, call_site, runtime_of
from keepmind.contexts.builder import build_from, require_room
from keepmind.contexts.material import Frame, Material, gather
from keepmind.contexts.steps import EVENT_TAG
from keepmind.contexts.values import Budget, Context
from keepmind.errors import LimitExceeded
from keepmind.forgetting.masking import masked_turn
from keepmind.jobs.pacing import Pace
from keepmind.jobs.threads import in_thread
from keepmind.messages import reasoning, references
from keepmind.messages.chat_completions import rewrite_arguments
from keepmind.messages.content import text_of
from keepmind.messages.formats import schema_of
from keepmind.messages.prompt import AsideMessage
from keepmind.messages.tokens import estimate_tokens
from keepmind.models.memory_only import NOTICE, answer
from keepmind.models.metering import MeteredModel
from keepmind.models.protocol import ContextOverflow, ModelRequest, ModelResponse, RequestRefused, ToolsUnsupported
from keepmind.models.values import Sampling, Usage
from keepmind.store import callers
from keepmind.store.database import Transaction
from keepmind.tools.memory_tools import guidance
from keepmind.tools.offer import ToolOffer
from keepmind.turns.journal import Journal
from keepmind.turns.values import ContextRecord, TurnOptions

_REQUESTS = Pace()
_MOST_CHARS_A_TOKEN = 5
_TRUNCATED = (
    "The provider read far fewer tokens than were sent, so it may be dropping old messages. "
    "Set model.context_window to the window that it really has."
)
_SMALLER = (
    "The server runs this model with a window of {:,} tokens, not the {:,} in the settings, so that is what is used. "
    "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH."
)
_NO_TOOLS = "You have no tools here. You cannot save, change or forget facts, so never say that you have."


class _Prompt(NamedTuple):
    """A context, with all that takes a pass over its messages. That is too much work for the event loop."""

    context: Context
    messages: Sequence[Mapping[str, Any]]
    cacheable: int | None
    shown_messages: set[str]
    shown_facts: set[str]


class Prompter:
    """Builds each of a turn's requests, and sends it to the model."""

    def __init__(
        self,
        target: Target,
        journal: Journal,
        meter: MeteredModel,
        offer: ToolOffer,
        instructions: str,
        options: TurnOptions,
        emit: Emit,
    ) -> None:
        self._at, self._runtime = call_site(target), runtime_of(target)
        self._target, self._journal, self._meter, self._offer, self._emit = target, journal, meter, offer, emit
        self._given_instructions = instructions, options.instructions
        self._answer_tokens = options.sampling.max_output_tokens
        self._live = [spec.name for spec in offer.specs if spec.live]
        schemas = [schema_of(spec) for spec in offer.specs]
        self._schema_tokens = estimate_tokens(json.dumps(schemas, ensure_ascii=False)) if schemas else 0
        self._remedies = Remedies(meter.calibrated, meter.calibrated.budget(self._answer_tokens), emit)
        self._may_compact = options.store
        self._scratch: dict[str, Any] = {}
        self._known_forgotten = 0
        self._has_lost_text = False
        self._first: tuple[Budget, Material] | None = None

    @property
    def usage(self) -> Usage:
        return self._meter.usage

    @property
    def _instructions(self) -> str:
        on_tools = _NO_TOOLS if self._remedies.without_tools else guidance(set(self._offer.memory))
        return "\n\n".join(filter(None, [*self._given_instructions, on_tools]))

    @property
    def _budget(self) -> Budget:
        restored = sum(map(estimate_tokens, self._failed_saves().values()))
        tools = 0 if self._remedies.without_tools else self._schema_tokens
        return replace(self._remedies.budget, reserved=tools + restored)

    def gather_first(self, tx: Transaction) -> None:
        """Read the first context before the input is stored. It shows whether that fits, and can usually be sent."""
        caller, journal, budget = self._at.caller, self._journal, self._budget
        # Only a lone text of the user's is sure to be the request, and to be shown whole once it is stored.
        room = budget.room if [(each.role, type(each.content)) for each in journal.input] == [("user", str)] else 0
        frame = Frame(budget, self._instructions, journal.unstored, self._live, dated=True)
        self._first = budget, gather(self._runtime, caller, self._at.conversation_id, frame, room, tx)
        if room > 0:
            journal.expect(tx)
            self._catch_up(tx, callers.state(tx, caller).index_epoch)

    async def check_fit(self) -> list[Notice]:
        """Refuse an input that cannot fit in the model's real window. Returns what to say of that window."""
        calibrated = self._meter.calibrated
        smaller = await calibrated.measure()
        self._remedies.budget = calibrated.budget(self._answer_tokens)
        if self._first and self._first[0] == self._budget:
            self._require_room_for(self._first[1])
        else:
            self._first = None
            await in_thread(self._require_room)
        return [Notice("window_smaller", _SMALLER.format(smaller, calibrated.model.context_window))] if smaller else []

    async def ask(self, sampling: Sampling, on_text: Callable[[str], None]) -> ModelResponse:
        calibrated, remedies = self._meter.calibrated, self._remedies
        needs_tools = sampling.tool_choice not in (None, "auto", "none")
        remedies.without_tools &= not needs_tools
        while True:
            async with _REQUESTS.place_for(self._at.caller):
                prompt = await self._next_prompt()
            context, tools = prompt.context, () if remedies.without_tools else self._offer.specs
            request = ModelRequest(prompt.messages, tools, sampling, scratch=self._scratch, cacheable=prompt.cacheable)
            try:
                text, response = await self._meter.ask(request, on_text)
                break
            except (ContextOverflow, RequestRefused, ToolsUnsupported) as refusal:
                may_drop_tools = bool(request.tools) and not needs_tools
                if not remedies.find(refusal, context, request.messages, may_drop_tools=may_drop_tools):
                    raise
                if remedies.without_tools:
                    await in_thread(self._require_room)
        if remedies.guess:
            self._tell_of(context)
        remedies.worked(context.messages)
        reported = response.usage.input_tokens
        if _was_truncated(context, reported):
            self._emit(Notice("truncated_by_provider", _TRUNCATED))
        elif reported:
            calibrated.calibrate(context.estimate, reported)
        used = min((reported or context.tokens) + estimate_tokens(text), context.max_tokens)
        self._journal.note(context=replace(self._journal.turn.context, tokens_after=used))
        self._emit(ContextUsage(used, context.max_tokens, self.usage))
        return response

    def _require_room(self) -> None:
        frame = Frame(self._budget, self._instructions, self._journal.unstored, dated=True)
        self._require_room_for(gather(self._runtime, self._at.caller, self._at.conversation_id, frame, room=0))

    def _require_room_for(self, material: Material) -> None:
        budget = self._budget
        require_room(material, budget)
        self._remedies.least = material.demand.least + budget.reserved

    async def _next_prompt(self) -> _Prompt:
        """While a shorter request is only a guess, nothing is summarised for it, and nobody is told of it."""
        guess = self._remedies.guess
        try:
            prompt = await (in_thread(self._build) if guess else self._compacted())
            self._record(prompt)
            if not guess:
                self._tell_of(prompt.context)
            self._require_results(prompt.context)
        except LimitExceeded as error:
            raise guess or error from None
        return prompt

    def _build(self) -> _Prompt:
        context = self._context()
        results = (str(message["content"]) for message in context.messages if message["role"] == "tool")
        return _Prompt(
            context,
            self._remedies.applied_to(self._to_send(context)),
            next((at for at, message in enumerate(context.messages) if isinstance(message, AsideMessage)), None),
            {*context.message_ids, *context.excerpt_ids},
            set(context.fact_ids).union(*map(references.facts_named, results)),
        )

    def _context(self) -> Context:
        first, self._first = self._first, None
        if first and self._journal.is_as_expected:
            budget, material = first
            context = build_from(self._runtime, self._at.caller, self._at.conversation_id, material, budget)
            return replace(context, message_ids=(*context.message_ids, *self._journal.stored_ids))
        pending, epoch = self._journal.unstored, self._index_epoch()
        context = build(
            self._target,
            budget=self._budget,
            instructions=self._instructions,
            pending=pending,
            live_tools=self._live,
            dated=True,
        )
        with self._runtime.db.read() as tx:
            self._catch_up(tx, epoch)
        return context

    async def _compacted(self) -> _Prompt:
        prompt, chat = await in_thread(self._build), self._target
        if not (prompt.context.needs_compaction and self._may_compact and isinstance(chat, Conversation)):
            return prompt
        through = await in_thread(
            plan_compaction, chat, self._budget, instructions=self._instructions, live_tools=self._live, dated=True
        )
        if through is None:
            return prompt
        outcome = await compaction.compact(chat, through, self._meter, self._budget, self._live, self._emit)
        if outcome.error:
            self._may_compact = False
            message = f"No summary could be written, so older messages are left out if they do not fit: {outcome.error}"
            self._emit(Notice("compaction_failed", message))
        return await in_thread(self._build)

    def _record(self, prompt: _Prompt) -> None:
        context, watch = prompt.context, self._journal.facts
        watch.shown, watch.seen = prompt.shown_messages, prompt.shown_facts
        record = ContextRecord(
            tokens=context.tokens,
            max_tokens=context.max_tokens,
            fact_ids=tuple(context.fact_ids),
            summary_id=context.summary_id,
            excerpt_ids=tuple(context.excerpt_ids),
            messages=len(context.message_ids),
            first_message_id=next(iter(context.message_ids), None),
            shortened_ids=tuple(context.shortened_ids),
            facts_left_out=context.facts_left_out,
            messages_left_out=context.messages_left_out,
            wording=context.wording,
        )
        self._journal.note(context=record)

    def _tell_of(self, context: Context) -> None:
        for notice in context.notices:
            self._emit(Notice(notice.code, notice.message))
        self._emit(ContextUsage(context.tokens, context.max_tokens, self.usage))

    def _failed_saves(self) -> dict[str, str]:
        """The transcript keeps no text for a save that failed, but the model must see what it tried."""
        output = self._journal.output
        failed = {message.tool_call_id for message in output if message.notes.get("error")}
        calls = (call for message in output for call in message.tool_calls if call.name in references.WRITING_TOOLS)
        return {call.id: call.arguments for call in calls if call.id in failed and len(call.arguments) < 1000}

    def _to_send(self, context: Context) -> Sequence[Mapping[str, Any]]:
        failed = self._failed_saves()
        messages = [rewrite_arguments(each, failed.get) if failed else each for each in context.messages]
        if self._has_lost_text:
            messages = list(map(reasoning.without_text, messages))
        # An event has the user's role but begins no turn, so it is masked by itself.
        forgotten = self._journal.facts.subject()
        others = iter(masked_turn([each for each in messages if not _is_event(each)], forgotten))
        return [masked_turn([each], forgotten)[0] if _is_event(each) else next(others) for each in messages]

    def _index_epoch(self) -> int:
        with self._runtime.db.read() as tx:
            return callers.state(tx, self._at.caller).index_epoch

    def _catch_up(self, tx: Transaction, epoch: int) -> None:
        """Notice what has been forgotten. `epoch` is the index's, from no later than the context was read."""
        watch = self._journal.facts
        watch.catch_up(self._runtime.facts_with_common(tx, self._at.caller))
        if (watch.epoch, self._known_forgotten) != (epoch, len(watch.forgotten)):
            # The model's saved reasoning may repeat what was forgotten.
            self._scratch.clear()
            self._has_lost_text |= bool(self._journal.output)
        watch.epoch, self._known_forgotten = epoch, len(watch.forgotten)

    def _require_results(self, context: Context) -> None:
        """A model that is not shown its calls' results makes the same calls again, with all their effects."""
        last = next((each["role"] for each in reversed(context.messages) if not _is_event(each)), None)
        if self._journal.output and context.dropped and last != "tool":
            raise LimitExceeded(
                f"The tools ran, but their results do not fit in {context.max_tokens:,} tokens, even shortened. "
                "Offer fewer tools, or use a larger window.",
                param="max_tokens",
            )


def _is_event(message: Mapping[str, Any]) -> bool:
    content = message["content"]
    return message["role"] == "user" and isinstance(content, str) and content.startswith(f"<{EVENT_TAG}>")


def _was_truncated(context: Context, reported: int) -> bool:
    """Whether the provider counted so few tokens that it must have dropped messages.

    An estimate can be far too high for a tokenizer that suits the language, so the count of characters has to agree.
    """
    if not (context.estimate > 2000 and 0 < reported < context.estimate * 0.4):
        return False
    words = (word for message in context.messages for word in text_of(message["content"]).split())
    return reported * _MOST_CHARS_A_TOKEN < sum(map(len, words))


class RulePrompter:
    """Memory-only mode. The rules read the turn's own messages, and need no context."""

    usage = Usage()

    def __init__(self, journal: Journal, offer: ToolOffer, emit: Emit) -> None:
        self._journal, self._offer, self._emit = journal, offer, emit

    async def ask(self, sampling: Sampling, on_text: Callable[[str], None]) -> ModelResponse:
        self._emit(Notice("memory_only", NOTICE))
        messages = self._journal.messages
        found = {id for m in messages if m.role == "tool" for id in references.facts_named(m.text)}
        self._journal.facts.seen = found - {
            mark.fact_id for mark in self._journal.turn.changes if mark.kind == "deleted"
        }
        offered = set() if sampling.tool_choice == "none" else set(self._offer.memory)
        if isinstance(step := answer(messages, offered), str):
            on_text(step)
            return ModelResponse()
        return ModelResponse(tuple(step))
