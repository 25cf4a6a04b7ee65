"""Cutting a text into the pieces that can be withheld alone, and reading through escapes."""

import html
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

from keepmind._util.checks import dump_json
from keepmind.messages.content import is_text_part
from keepmind.messages.message import Message
from keepmind.recall.sentences import Span, sentence_spans

_JSON_START = re.compile(r'\s*(?:\[\s*){0,9}(?:\{\s*"|\[\s*")')
# A string that is never closed ends with the text, so that no quote is tried twice.
_JSON_SCALAR = re.compile(r'"((?:[^"\\]++|\\.?)*+)(?:"(\s*+:)?|\Z)|(-?\d[\d.]*+)', re.DOTALL)
_LINE_IN_JSON = re.compile(r"(?:[^\\]++|\\[^n])++|\\n")
_CLAUSE_END = re.compile(r"(?<!&amp)(?<!&nbsp);(?=\s)|；")
_ESCAPE = re.compile(r"(?<!\\)\\++(?:u([0-9a-fA-F]{4})|([nrt])|([\"/]))")
_PLUS_IN_QUERY = re.compile(r"[?&]\w{1,40}=[^\s&]+")
# What an escape leaves stuck to the next word: `\nOslo` is indexed as "nOslo", and `%20York` as "20York".
_LEFTOVERS = ("n", "t", "r", "u00a0", "u2018", "u201c", "0A", "20", "22", "27", "2C", "2F", "3A", "3D", "40")


def is_json(text: str) -> bool:
    return bool(_JSON_START.match(text))


def clause_spans(text: str, start: int = 0, end: int | None = None) -> list[Span]:
    """Return the text's sentences. One that joins two things with a semicolon counts as two."""
    spans = []
    for first, last in sentence_spans(text, start, end):
        for stop in [*(match.end() for match in _CLAUSE_END.finditer(text, first, last)), last]:
            if size := len(text[first:stop].lstrip()):
                spans.append((stop - size, stop))
            first = stop
    return spans


def field_spans(text: str) -> Iterator[tuple[Span, str]]:
    """Yield the numbers of a JSON text and the sentences of its strings, each with the key that came last."""
    key = ""
    for scalar in _JSON_SCALAR.finditer(text):
        if scalar[3]:
            yield scalar.span(), key
            continue
        for line in _LINE_IN_JSON.finditer(text, *scalar.span(1)):
            if line[0] != r"\n":
                yield from ((span, "" if scalar[2] else key) for span in clause_spans(text, *line.span()))
        if scalar[2]:
            key = scalar[1][:100]


def unescaped(text: str) -> str:
    """Return the text with its JSON, URL and HTML escapes read."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[3] or " ", text)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if "+" in text:
        text = _PLUS_IN_QUERY.sub(lambda found: found[0].replace("+", " "), text)
    if "%" in text:
        text = unquote(text)
    return html.unescape(text) if "&" in text else text


def escaped_forms(word: str) -> list[str]:
    """Return the ways in which an index may have seen a word that stood in JSON or in a URL."""
    spellings = dict.fromkeys((word, word.encode("unicode_escape").decode().replace("\\x", "\\u00"), quote(word)))
    return [before + spelling for spelling in spellings for before in ("", *_LEFTOVERS)][1:]


def other_texts(message: Message) -> list[str]:
    """Return all that a message holds outside its text, mostly as JSON."""
    parts = message.content if isinstance(message.content, list) else []
    others = [part for part in parts if not isinstance(part, str) and not is_text_part(part)]
    values = [dump_json(value) for value in (message.metadata, message.extra, *others) if value]
    return [*(call.arguments for call in message.tool_calls), *values]
