"""A context, and the budget that it is built within."""

import math
from dataclasses import dataclass, field

from keepmind.contexts.wording import Wording
from keepmind.errors import InvalidInput
from keepmind.messages.content import Json


@dataclass(frozen=True)
class Budget:
    """How many tokens a context may take.

    Attributes:
        max_tokens: The most that the request may have. Leave room for the model's answer.
        reserved: An estimate for what else the request holds, such as tool definitions.
        scale: The factor that turns estimates into the model's own tokens. `corrected_scale` works it out.

    Example:
        ```python
        context = build(chat, "What did we decide?", budget=Budget(8000, reserved=500))
        ```
    """

    max_tokens: int
    reserved: int = 0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not 1e-6 <= self.scale <= 1e6:
            raise InvalidInput(f"scale must be a factor above 0, such as 1.1, not {self.scale!r}.", param="scale")

    @property
    def room(self) -> int:
        """The tokens left for messages, as an estimate before `scale`."""
        whole = int(self.max_tokens / self.scale)
        return whole - (self.scaled(whole) > self.max_tokens) - self.reserved

    def scaled(self, estimate: int) -> int:
        """Turn an estimate into the model's own tokens.

        Args:
            estimate: A number from `estimate_tokens`, or `Context.estimate`.

        Returns:
            The estimate times `scale`, rounded up.
        """
        return math.ceil(estimate * self.scale)


@dataclass(frozen=True)
class ContextNotice:
    """Something that a context lacks.

    Attributes:
        code: `messages_dropped`, `results_shortened`, `facts_left_out`, `summary_shortened` or `recall_degraded`.
            Branch on this.
        message: The same in a sentence, for people.
    """

    code: str
    message: str


@dataclass(frozen=True)
class Context:
    """One prompt in three wire formats, with what went into it and what did not.

    Attributes:
        messages: The `messages` for Chat Completions.
        responses: The `instructions` and `input` for the Responses API.
        anthropic: The `system` and `messages` for Anthropic's Messages API.
        tokens: About how many tokens the request has, `Budget.reserved` included.
        max_tokens: The budget that it was built within.
        estimate: `tokens` before `Budget.scale` was applied.
        fact_ids: The facts in it.
        summary_id: The summary in it, if there is one.
        excerpt_ids: The messages that recalled excerpts were taken from.
        message_ids: The stored messages in it.
        shortened_ids: Those of them whose tool calls or results were shortened.
        facts_left_out: How many facts did not fit.
        messages_left_out: How many of the transcript's messages are not in `message_ids`, for whatever reason.
        dropped: How many of those did not fit and are not covered by a summary.
        memory_enabled: Whether memory is on for both the caller and the conversation.
        needs_compaction: Whether the window is so full that it is time to write a summary.
        notices: What was dropped or shortened, and whether recall is degraded.
        wording: Which revisions of the facts, and which parts of the messages and the summary, went in.

    Example:
        ```python
        context = chat.context("What did we decide?")
        openai_client.chat.completions.create(model=model, messages=context.messages)
        openai_client.responses.create(model=model, **context.responses)
        anthropic_client.messages.create(model=model, max_tokens=1000, **context.anthropic)
        ```
    """

    messages: list[Json] = field(repr=False)
    responses: Json = field(repr=False)
    anthropic: Json = field(repr=False)
    tokens: int
    max_tokens: int
    estimate: int
    fact_ids: tuple[str, ...]
    summary_id: str | None
    excerpt_ids: tuple[str, ...]
    message_ids: tuple[str, ...] = field(repr=False)
    shortened_ids: tuple[str, ...]
    facts_left_out: int
    messages_left_out: int
    dropped: int
    memory_enabled: bool
    needs_compaction: bool
    notices: tuple[ContextNotice, ...]
    wording: Wording = field(default=Wording(), repr=False)
