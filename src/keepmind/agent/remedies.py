"""What a turn leaves out of a request that the provider refused. Otherwise every later turn would fail the same way.

Providers word their refusals as they like. So the remedies are tried in turn, and one is believed only if it works.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from keepmind.agent.events import Emit, Notice
from keepmind.contexts.values import Budget, Context
from keepmind.errors import ModelError
from keepmind.messages import simplified
from keepmind.models.metering import OVERFLOW_RETRIES, CalibratedModel
from keepmind.models.protocol import ContextOverflow, RequestRefused, ToolsUnsupported

# Each try keeps this share of what the one before could have left out.
_KEPT_AFTER_OVERFLOW, _KEPT_AFTER_GUESS = (0.7, 0.4, 0.1), (0.5, 0.3, 0.1)
_LEAST_WORTH_DROPPING = 300
_SHORTENED = Notice("overflow", "The provider found the request too long, so it was made shorter.")
_NO_TOOLS = Notice(
    "tools_unsupported", "This model cannot call tools, so it answers without them. It cannot save or forget facts."
)
_NO_IMAGE = Notice("images_left_out", "The provider could not use an image, so the model answered without it.")

Messages = Sequence[Mapping[str, Any]]


class Remedies:
    """One turn's remedies. It starts from those that have worked in its conversation.

    Attributes:
        budget: What a request may take.
        least: The estimate for a request with nothing but what it must have.
        without_tools: Whether the model is offered no tools.
        guess: The refusal that the budget was shrunk for, while it is not known to be an overflow.
    """

    def __init__(self, calibrated: CalibratedModel, budget: Budget, emit: Emit) -> None:
        self._calibrated, self._emit = calibrated, emit
        self.budget, self.least = budget, 0
        self.without_tools = calibrated.lacks_tools
        self.guess: ModelError | None = None
        self._suspects: frozenset[int] = frozenset()
        self._next_suspects: Iterator[frozenset[int]] | None = None
        self._shrinks = 0

    def applied_to(self, messages: Messages) -> Messages:
        if unusable := self._calibrated.unusable_images | self._suspects:
            messages = simplified.without_images(messages, lambda url: hash(url) in unusable)
        return simplified.without_tools(messages) if self.without_tools else messages

    def find(self, error: ModelError, context: Context, sent: Messages, *, may_drop_tools: bool) -> bool:
        """Choose what the next try leaves out. Returns false if nothing is left to try."""
        if isinstance(error, ToolsUnsupported) and may_drop_tools and not self.without_tools:
            self.without_tools = True
            return True
        if isinstance(error, RequestRefused):
            self._next_suspects = self._next_suspects or _suspects(sent, error.said)
            self._suspects = next(self._next_suspects, frozenset())
            if self._suspects:
                return True
        if not isinstance(error, ContextOverflow | RequestRefused) or self._shrinks == OVERFLOW_RETRIES:
            return False
        spare = context.estimate - self.least
        if isinstance(error, ContextOverflow):
            overflow, kept, self.guess = error, _KEPT_AFTER_OVERFLOW, None
            self._emit(_SHORTENED)
        elif spare >= _LEAST_WORTH_DROPPING:
            overflow, kept, self.guess = None, _KEPT_AFTER_GUESS, error
        else:
            return False
        if overflow and (overflow.window or spare <= 0):
            self.budget = self._calibrated.shrunk(self.budget, context.estimate, overflow)
        else:
            smaller = self.least + int(spare * kept[self._shrinks])
            self.budget = replace(self.budget, max_tokens=self.budget.scaled(smaller))
        self._shrinks += 1
        return True

    def worked(self, whole: Messages) -> None:
        """The provider has answered. Say what was left out of `whole`, and have later turns start from that."""
        if self._shrinks:
            self._calibrated.confirm(self.budget)
            self._emit(_SHORTENED)
        if self._suspects or self.without_tools > self._calibrated.lacks_tools:
            self._calibrated.do_without(tools=self.without_tools, images=self._suspects)
        if self.without_tools:
            self._emit(_NO_TOOLS)
        if (unusable := self._calibrated.unusable_images) and unusable & set(map(hash, simplified.images_in(whole))):
            self._emit(_NO_IMAGE)
        self.guess, self._suspects, self._next_suspects, self._shrinks = None, frozenset(), None, 0


def _suspects(messages: Messages, said: str) -> Iterator[frozenset[int]]:
    """Ever larger sets of images to leave out, by the hashes of their addresses. Old links expire first."""
    images = simplified.images_in(messages)
    request = max((at for at, message in enumerate(messages) if message["role"] == "user"), default=0)
    earlier = simplified.images_in(messages[:request])
    links = [url for url in images if not url.startswith("data:")]
    named = [url for url in links if url in said]
    tried: frozenset[int] = frozenset()
    for group in (named or links[:1], [url for url in earlier if url in links], earlier, links, images):
        if tried != (tried := tried.union(map(hash, group))):
            yield tried
