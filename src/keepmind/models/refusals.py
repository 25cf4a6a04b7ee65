"""What a provider's refusal says. Few have codes, so this is the one place that reads their wording."""

import re

from keepmind.errors import ModelError
from keepmind.models.protocol import ContextOverflow, RequestRefused, ToolsUnsupported

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size_error|(?:prompt|input) is too long|maximum (?:context|prompt) length"
    r"|input token count.{0,40}exceeds|context (?:length|window|size).{0,80}(?:exceed|not enough)"
    r"|(?:exceed|overflow|greater than).{0,80}context (?:length|window|size)",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"n_ctx\W+(\d+)|maximum (?:context|prompt) length is (\d+)|> (\d+) maximum|tokens allowed \((\d+)\)"
    r"|context length of (?:only )?(\d+)"
)
_SENT = re.compile(
    r"n_prompt_tokens\W+(\d+)|too long: (\d+)|resulted in (\d+) tokens|token count \((\d+)\)|contains (\d+) tokens"
)
_TOOLS = r"(?:tools?|tool[ _-](?:use|call\w*)|function[ _-]call\w*)"
_NO_TOOLS = re.compile(
    rf"(?:not|n't|no endpoints found that) support\W+(?:\w+ ){{0,2}}{_TOOLS}\b"
    rf"|\b{_TOOLS}\W+(?:\w+ ){{0,3}}(?:not (?:\w+ )?(?:supported|enabled|available|allowed)|unsupported)"
    rf"|(?:unsupported|unknown|unrecognized) (?:\w+ ){{0,2}}\w+\W+tools\b|--enable-auto-tool-choice|requires --jinja",
    re.IGNORECASE,
)
_IMAGE = re.compile(r"image|multimodal|vision", re.IGNORECASE)
_BAD_REQUEST = (400, 413, 415, 422)


def overflow_in(said: str, model: str) -> ContextOverflow | None:
    if not _OVERFLOW.search(said):
        return None
    message = f"The request is too long for the model {model}."
    return ContextOverflow(message, window=_number_in(_WINDOW, said), tokens=_number_in(_SENT, said))


def error_for(status: int, said: str, message: str) -> ModelError:
    """The error, with `message`, for an answer that is no overflow. Local servers answer 500 to what they cannot do."""
    if _NO_TOOLS.search(said) and "parallel" not in said.lower():
        return ToolsUnsupported(message)
    if status in _BAD_REQUEST or (status in (404, 500) and _IMAGE.search(said)):
        return RequestRefused(message, said=said)
    return ModelError(message)


def _number_in(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(next(group for group in found.groups() if group)) if found else None
