"""What a request to a model sets, and what it costs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """The tokens that one or more requests to a model used. Add two with `+`.

    Attributes:
        input_tokens: The tokens sent.
        output_tokens: The tokens that the model wrote.
        cached_tokens: The part of `input_tokens` that the provider read from its cache.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        """Input and output together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
        )


@dataclass(frozen=True)
class Sampling:
    """How a model should answer. `None` leaves a value to the provider.

    Attributes:
        temperature: Higher values make the answer more varied.
        top_p: Sample only from the likeliest tokens that add up to this probability.
        max_output_tokens: The longest that one answer may be.
        tool_choice: `auto`, `none`, `required`, or the name of the tool to call.
        parallel_tool_calls: Whether one answer may call several tools.
        stop: Texts at which the answer ends. OpenAI's Responses API has no such option.
        seed: Makes sampling repeatable, on the servers that speak Chat Completions.
        presence_penalty: Discourages words that were used at all, on the same servers.
        frequency_penalty: Discourages words by how often they were used, on the same servers.

    Example:
        ```python
        options = TurnOptions(sampling=Sampling(temperature=0, max_output_tokens=500))
        ```
    """

    temperature: float | None = None
    top_p: float | None = None
    max_output_tokens: int | None = None
    tool_choice: str | None = None
    parallel_tool_calls: bool | None = None
    stop: tuple[str, ...] = ()
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
