"""Searching a caller's history, with the query's words marked in each excerpt."""

import contextlib
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from keepmind.errors import NotFound
from keepmind.recall.terms import WORD, query_terms, stem_terms, stemming_of, terms_of, words_of
from keepmind.recall.values import ScoreParts
from keepmind.server.dependencies import FULL_ACCESS, Target, api_router
from keepmind.server.http.shapes import Body, ListOf, Shape
from keepmind.server.routes.messages import Message

router = api_router("recall", dependencies=FULL_ACCESS)

# Any value is passed on, because the library's error explains how to write a time.
_Time = Annotated[Any, WithJsonSchema({"type": ["string", "number", "null"]})]
_PART = re.compile(r"[^\W_]+")


class Search(Body):
    query: str
    limit: int = Field(default=10, ge=1, le=1000)
    conversation: str | None = Field(default=None, description="Search only the conversation with this id.")
    since: _Time = Field(default=None, description="ISO 8601, or Unix seconds.")
    until: _Time = None
    role: Literal["user", "assistant", "tool", "system"] | None = None
    project: str | None = Field(default=None, description="Only this project and the general conversations.")
    metadata: dict[str, Any] | None = Field(default=None, description="Values of the message or its conversation.")
    timezone: str | None = Field(default=None, description="For dates without one, such as `Europe/Lisbon`.")


class Hit(Shape):
    object: Literal["hit"] = "hit"
    id: str = Field(description="The message's.")
    conversation_id: str
    conversation_name: str | None
    message: Message
    score: float
    parts: ScoreParts
    excerpt: str
    highlights: list[tuple[int, int]] = Field(description="Starts and ends in the excerpt, counted in code points.")
    span: tuple[int, int] = Field(description="Where the excerpt stands in the message's text.")
    superseded_by: list[str] = Field(description="Facts that said this, and have been updated since.")


class HitList(ListOf[Hit]):
    notice: str | None = Field(description="Says so when the search was by keywords alone.")


@router.post("/recall")
def recall(caller: Target, body: Search) -> HitList:
    """The messages that best answer the query, best first."""
    hits = caller.recall(**dict(body))
    names = {}
    for id in {hit.conversation_id for hit in hits}:
        with contextlib.suppress(NotFound):
            names[id] = caller.conversations.get(id).seen.name
    wanted = set(query_terms(body.query)) if hits else set()
    data = []
    for hit in hits:
        name, spans = names.get(hit.conversation_id), _highlights(hit.excerpt, wanted)
        data.append(vars(hit) | {"id": hit.message.id, "conversation_name": name, "highlights": spans})
    return HitList.of(data, notice=hits.notice)


def _highlights(text: str, wanted: set[int]) -> list[tuple[int, int]]:
    """The start and end of each match, in code points, in order and without overlaps. `wanted` is the query's terms."""
    spans: list[tuple[int, int]] = []
    languages, mark = stemming_of(text, words_of(text))
    for word in WORD.finditer(text):
        for start, end in _matches(word[0], wanted, languages, mark):
            start, end = start + word.start(), end + word.start()
            if spans and start <= spans[-1][1]:
                start = spans.pop()[0]
            spans.append((start, end))
    return spans


def _matches(word: str, wanted: set[int], languages: tuple[str, ...], mark: str) -> Iterator[tuple[int, int]]:
    """Two words match if recall gives them the same term."""
    terms = terms_of(word)
    if wanted.isdisjoint(terms):
        if not wanted.isdisjoint(stem_terms(words_of(word), languages, mark)):
            yield 0, len(word)
        return
    pairs = [terms_of(word[at : at + 2])[:1] for at in range(len(word) - 1)]
    if len(word) > 2 and [[term] for term in terms[: len(pairs)]] == pairs:
        # A script without spaces: its terms are pairs of letters, and single letters.
        found = [(at, at + 2) for at, pair in enumerate(pairs) if pair[0] in wanted]
        yield from found or ((at, at + 1) for at, letter in enumerate(word) if wanted.intersection(terms_of(letter)))
        return
    parts = [part.span() for part in _PART.finditer(word) if wanted.intersection(terms_of(part[0]))]
    yield from parts if parts and terms[0] not in wanted else [(0, len(word))]
