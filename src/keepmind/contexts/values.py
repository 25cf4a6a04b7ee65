"""What a context is built within, and what comes out."""

import math
from dataclasses import dataclass, field

from keepmind.messages.content import Json


@dataclass(frozen=True)
class Budget:
    """`reserved` is an estimate for what else the request holds, such as tool schemas. `scale` corrects estimates."""

    max_tokens: int
    reserved: int = 0
    scale: float = 1.0

    @property
    def room(self) -> int:
        """What the messages may take, in uncorrected estimates."""
        whole = int(self.max_tokens / self.scale)
        return whole - (self.scaled(whole) > self.max_tokens) - self.reserved

    def scaled(self, estimate: int) -> int:
        return math.ceil(estimate * self.scale)


@dataclass(frozen=True)
class ContextNotice:
    code: str
    message: str


@dataclass(frozen=True)
class Context:
    """One prompt in three shapes, with what went into it and what did not."""

    messages: list[Json] = field(repr=False)
    """For Chat Completions."""
    responses: Json = field(repr=False)
    """`instructions` and `input`, for the Responses API."""
    anthropic: Json = field(repr=False)
    """`system` and `messages`, for Anthropic's Messages API."""
    tokens: int
    max_tokens: int
    estimate: int
    """`tokens` before the budget's correction."""
    fact_ids: tuple[str, ...]
    summary_id: str | None
    excerpt_ids: tuple[str, ...]
    message_ids: tuple[str, ...] = field(repr=False)
    shortened_ids: tuple[str, ...]
    facts_left_out: int
    messages_left_out: int
    """The transcript's messages that are not in `message_ids`, for whatever reason."""
    dropped: int
    """Those of them that did not fit, and that no summary covers."""
    memory_enabled: bool
    needs_compaction: bool
    notices: tuple[ContextNotice, ...]
