"""Asking the model within a turn: the context, its compaction, and shrinking it after an overflow."""

import asyncio
import contextlib
import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from keepmind.agent import compaction
from keepmind.agent.engine import OVERFLOW_RETRIES, Meter
from keepmind.agent.events import ContextUsage, Notice, TurnEvent
from keepmind.agent.journal import Journal
from keepmind.agent.memory_only import NOTICE, answer
from keepmind.agent.model import ContextOverflow, ModelRequest, ModelResponse
from keepmind.agent.offer import Offer
from keepmind.agent.toolbox import Target
from keepmind.agent.tools import parse_arguments, schema_of
from keepmind.agent.values import ContextRecord, Sampling, TurnOptions, Usage
from keepmind.checks import dump_json
from keepmind.context import Context, build, estimate_tokens, plan_compaction
from keepmind.conversation import Conversation
from keepmind.errors import InvalidInput
from keepmind.facts import references
from keepmind.facts.wording import mask_shared_words, telling_terms
from keepmind.recall.terms import terms_of

_CLAUSE = re.compile(r"[^.!?;\n]+")
_TRUNCATED = (
    "The provider read far fewer tokens than were sent, so it may be dropping old messages. "
    "Set model.context_window to the window that it really has."
)


class Prompter:
    """`forgotten` holds the texts that this turn forgot, which the rest of the turn no longer shows."""

    def __init__(
        self,
        target: Target,
        journal: Journal,
        meter: Meter,
        offer: Offer,
        instructions: str,
        options: TurnOptions,
        emit: Callable[[TurnEvent], None],
    ) -> None:
        self.forgotten: list[str] = []
        self._target, self._journal, self._meter, self._offer, self._emit = target, journal, meter, offer, emit
        self._instructions = "\n\n".join(filter(None, (instructions, options.instructions, offer.guidance)))
        self._live = [spec.name for spec in offer.specs if spec.live]
        schemas = [schema_of(spec) for spec in offer.specs]
        self._schema_tokens = estimate_tokens(json.dumps(schemas, ensure_ascii=False)) if schemas else 0
        self._budget = meter.engine.budget(options.sampling.max_output_tokens)
        self._may_compact = options.store
        self._scratch: dict[str, Any] = {}

    @property
    def usage(self) -> Usage:
        return self._meter.usage

    def check_fit(self) -> None:
        self._build()

    async def ask(self, sampling: Sampling, on_text: Callable[[str], None]) -> ModelResponse:
        engine, overflows = self._meter.engine, 0
        while True:
            context = await self._compacted()
            self._announce(context)
            request = ModelRequest(self._finishing_touches(context.messages), self._offer.specs, sampling)
            try:
                text, response = await self._meter.ask(replace(request, scratch=self._scratch), on_text)
                break
            except ContextOverflow as overflow:
                if (overflows := overflows + 1) > OVERFLOW_RETRIES:
                    raise
                self._budget = engine.shrunk(self._budget, context.estimate, overflow)
                self._emit(Notice("overflow", "The provider found the request too long, so it was made shorter."))
        if overflows:
            engine.confirm(self._budget)
        reported = response.usage.input_tokens
        if context.estimate > 2000 and 0 < reported < context.estimate * 0.4:
            self._emit(Notice("truncated_by_provider", _TRUNCATED))
        elif reported:
            engine.calibrate(context.estimate, reported)
        used = (reported or context.tokens) + estimate_tokens(text)
        self._emit(ContextUsage(min(used, context.max_tokens), context.max_tokens, self.usage))
        return response

    def _build(self) -> Context:
        restored = sum(map(estimate_tokens, self._failed_saves().values()))
        self._budget = replace(self._budget, reserved=self._schema_tokens + restored)
        return build(
            self._target,
            budget=self._budget,
            instructions=self._instructions,
            pending=self._journal.unstored,
            live_tools=self._live,
        )

    async def _compacted(self) -> Context:
        context, chat = await asyncio.to_thread(self._build), self._target
        if not (context.needs_compaction and self._may_compact and isinstance(chat, Conversation)):
            return context
        through = await asyncio.to_thread(
            plan_compaction, chat, self._budget, instructions=self._instructions, live_tools=self._live
        )
        if through is None:
            return context
        outcome = await compaction.compact(chat, through, self._meter, self._budget, self._live, self._emit)
        if outcome.error:
            self._may_compact = False
            message = f"No summary could be written, so older messages are left out if they do not fit: {outcome.error}"
            self._emit(Notice("compaction_failed", message))
        return await asyncio.to_thread(self._build)

    def _announce(self, context: Context) -> None:
        self._journal.facts_seen |= set(context.fact_ids).union(
            *(references.facts_named(str(m["content"])) for m in context.messages if m["role"] == "tool")
        )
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
        )
        self._journal.note(context=record)
        for notice in context.notices:
            self._emit(Notice(notice.code, notice.message))
        self._emit(ContextUsage(context.tokens, context.max_tokens, self.usage))

    def _failed_saves(self) -> dict[str, str]:
        """The transcript keeps no text for a save that failed, but the model must see what it tried."""
        output = self._journal.output
        failed = {message.tool_call_id for message in output if message.notes.get("error")}
        calls = (call for message in output for call in message.tool_calls if call.name in references.WRITING_TOOLS)
        return {call.id: call.arguments for call in calls if call.id in failed and len(call.arguments) < 1000}

    def _finishing_touches(self, messages: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
        failed = self._failed_saves()
        start = max((at for at, message in enumerate(messages) if message["role"] == "user"), default=len(messages))

        def masked(text: str) -> str:
            return functools.reduce(_without, self.forgotten, text)

        def touched_call(call: Mapping[str, Any]) -> Mapping[str, Any]:
            name, arguments = call["function"]["name"], failed.get(call["id"], call["function"]["arguments"])
            if self.forgotten and name in references.MEMORY_TOOLS:
                with contextlib.suppress(InvalidInput):
                    values = parse_arguments(arguments).items()
                    arguments = dump_json({k: masked(v) if isinstance(v, str) and k != "id" else v for k, v in values})
            return {**call, "function": {"name": name, "arguments": arguments}}

        def touched(message: Mapping[str, Any]) -> Mapping[str, Any]:
            changed = dict(message)
            if message["role"] == "user" and isinstance(message["content"], str):
                changed["content"] = masked(message["content"])
            if message.get("tool_calls"):
                changed["tool_calls"] = list(map(touched_call, message["tool_calls"]))
            return changed

        return [*messages[:start], *map(touched, messages[start:])]


def _without(text: str, fact: str) -> str:
    """The text with the fact's words masked in the sentences that state it. The rest may ask for something else."""
    telling = telling_terms(fact)

    def masked(clause: re.Match[str]) -> str:
        states = len(telling.intersection(terms_of(clause.group()))) * 2 >= len(telling) > 0
        return mask_shared_words(clause.group(), [fact]) if states else clause.group()

    return _CLAUSE.sub(masked, text.replace(fact, "…") if len(fact) > 8 else text)


class RulePrompter:
    """Memory-only mode. The rules read the turn's own messages, and need no context."""

    usage = Usage()

    def __init__(self, journal: Journal, offer: Offer, emit: Callable[[TurnEvent], None]) -> None:
        self.forgotten: list[str] = []
        self._journal, self._offer, self._emit = journal, offer, emit

    async def ask(self, sampling: Sampling, on_text: Callable[[str], None]) -> ModelResponse:
        self._emit(Notice("memory_only", NOTICE))
        messages = self._journal.messages
        self._journal.facts_seen |= {id for m in messages if m.role == "tool" for id in references.facts_named(m.text)}
        offered = set() if sampling.tool_choice == "none" else set(self._offer.memory)
        if isinstance(step := answer(messages, offered), str):
            on_text(step)
            return ModelResponse()
        return ModelResponse(tuple(step))
