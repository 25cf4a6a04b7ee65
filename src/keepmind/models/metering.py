"""Two wrappers around a model: one learns how large a request may be, and one counts the tokens that are used."""

import json
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import aclosing
from dataclasses import dataclass, replace

from keepmind._util.checks import storable
from keepmind.contexts.values import Budget
from keepmind.errors import ModelError
from keepmind.jobs.waiting import settle
from keepmind.messages.tokens import corrected_scale, estimate_tokens
from keepmind.models import spans
from keepmind.models.protocol import ContextOverflow, Model, ModelRequest, ModelResponse
from keepmind.models.values import Usage

OVERFLOW_RETRIES = 3

_ANSWER_TOKENS = 4096
_SHRINK = 0.7
# A learnt limit expires, because a server can be restarted with a larger window.
_CEILING_SECONDS = 3600
_log = logging.getLogger("keepmind")


class CalibratedModel:
    """A model, with what its answers have shown about its window and its tokenizer.

    Each conversation has its own, because how far the estimates are off depends on the text.
    """

    def __init__(self, model: Model, most_tokens: int) -> None:
        self.model = model
        self._most_tokens = most_tokens
        self._scale = 1.0
        self._ceiling = (most_tokens, 0.0)
        self._measured: int | None = None
        self._no_tools_until = 0.0
        self._images_until: dict[int, float] = {}

    async def measure(self) -> int | None:
        """Ask a model that has `real_window` for it. Returns that window if it is less than the model was given."""
        if real_window := getattr(self.model, "real_window", None):
            self._measured = await real_window() or self._measured
        return self._measured if self._measured and self._measured < (self.model.context_window or 0) else None

    @property
    def lacks_tools(self) -> bool:
        return time.monotonic() < self._no_tools_until

    @property
    def unusable_images(self) -> frozenset[int]:
        """The hashes of the addresses of the images that the provider refuses."""
        return frozenset(image for image, until in self._images_until.items() if time.monotonic() < until)

    def do_without(self, *, tools: bool, images: Iterable[int]) -> None:
        """A request worked once these were left out, so later turns leave them out too."""
        until = time.monotonic() + _CEILING_SECONDS
        self._no_tools_until = until if tools else 0.0
        self._images_until = dict.fromkeys([*self.unusable_images, *images], until)

    def budget(self, answer_tokens: int | None = None) -> Budget:
        """The budget for a request, with room left in the window for an answer of that length."""
        ceiling, until = self._ceiling
        window = min(filter(None, (self.model.context_window, self._measured)), default=None)
        most = min(self._most_tokens, input_room(window, answer_tokens) or self._most_tokens)
        return Budget(min(most, ceiling) if time.monotonic() < until else most, scale=self._scale)

    def calibrate(self, estimate: int, reported: int) -> None:
        self._scale = corrected_scale(self._scale, estimate, reported)

    def shrunk(self, budget: Budget, estimate: int, overflow: ContextOverflow) -> Budget:
        """A budget that makes the next request smaller than the one that overflowed, whose estimate is given."""
        scale = max(budget.scale, overflow.tokens / estimate) if overflow.tokens else budget.scale
        most = min(budget.max_tokens, input_room(overflow.window, None) or budget.max_tokens)
        if most >= estimate * scale:
            most = max(int(estimate * scale * _SHRINK), 1)
        return replace(budget, max_tokens=most, scale=scale)

    def confirm(self, budget: Budget) -> None:
        """A shrunk budget worked, so later turns start from it."""
        self._ceiling = (budget.max_tokens, time.monotonic() + _CEILING_SECONDS)


def input_room(window: int | None, answer_tokens: int | None) -> int | None:
    """What a window leaves for a request, beside the answer."""
    if not window:
        return None
    return window - (min(answer_tokens, window // 2) if answer_tokens else min(_ANSWER_TOKENS, window // 4))


@dataclass
class MeteredModel:
    """Makes requests for one caller and reports their tokens, even when an answer is stopped or breaks off."""

    calibrated: CalibratedModel
    report: Callable[[Usage], None]
    usage: Usage = Usage()  # noqa: RUF009  It is frozen.

    async def ask(
        self, request: ModelRequest, on_text: Callable[[str], None] | None = None, *, enough: int | None = None
    ) -> tuple[str, ModelResponse]:
        """Return an answer's text and its `ModelResponse`. The answer is cut off after `enough` characters."""
        with spans.request_span(self.calibrated.model.name, request) as span:
            text, response = await self._ask(request, on_text, enough)
            span.set(spans.of_response(response))
        return text, response

    async def _ask(
        self, request: ModelRequest, on_text: Callable[[str], None] | None, enough: int | None
    ) -> tuple[str, ModelResponse]:
        pieces: list[str] = []
        response, refused = None, False
        try:
            async with aclosing(self.calibrated.model.stream(request)) as stream:
                async for item in stream:
                    if isinstance(item, ModelResponse):
                        response = item
                    else:
                        pieces.append(storable(item))
                        if on_text:
                            on_text(pieces[-1])
                        if enough and sum(map(len, pieces)) > enough:
                            response = ModelResponse(truncated=True)
                            break
        except ModelError:
            refused = not pieces
            raise
        finally:
            if not refused:
                await settle(self._count, request, "".join(pieces), response)
        if response is None:
            raise ModelError(f"The model {self.calibrated.model.name} ended without a response.")
        return "".join(pieces), response

    def _count(self, request: ModelRequest, text: str, response: ModelResponse | None) -> None:
        usage = response.usage if response else Usage()
        if not usage.total_tokens:
            tools = [vars(tool) for tool in request.tools]
            sent = json.dumps([request.messages, tools], ensure_ascii=False, default=str)
            usage = Usage(estimate_tokens(sent), estimate_tokens(text))
        self.usage += usage
        try:
            self.report(usage)
        except Exception as error:  # The answer is paid for, so a failing counter must not lose it.
            _log.warning("on_usage failed with %s.", type(error).__name__)
