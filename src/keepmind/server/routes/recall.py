"""Searching a caller's history."""

import contextlib
from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from keepmind.errors import NotFound
from keepmind.recall.terms import terms_of
from keepmind.recall.values import ScoreParts
from keepmind.server.dependencies import FULL_ACCESS, Target, api_router
from keepmind.server.highlights import highlights
from keepmind.server.http.shapes import Body, ListOf, Shape
from keepmind.server.routes.messages import Message

router = api_router("recall", dependencies=FULL_ACCESS)

# Any value is passed on, because the library's error explains how to write a time.
_Time = Annotated[Any, WithJsonSchema({"type": ["string", "number", "null"]})]


class Search(Body):
    query: str
    limit: int = Field(default=10, ge=1, le=1000)
    conversation: str | None = Field(default=None, description="Search only the conversation with this id.")
    since: _Time = Field(default=None, description="ISO 8601, or Unix seconds.")
    until: _Time = None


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
    hits = caller.recall(body.query, body.limit, body.conversation, body.since, body.until)
    names = {}
    for id in {hit.conversation_id for hit in hits}:
        with contextlib.suppress(NotFound):
            names[id] = caller.conversations.get(id).seen.name
    wanted = set(terms_of(body.query)) if hits else set()
    data = (
        vars(hit)
        | {
            "id": hit.message.id,
            "conversation_name": names.get(hit.conversation_id),
            "highlights": highlights(hit.excerpt, wanted),
        }
        for hit in hits
    )
    return HitList.of(data, notice=hits.notice)
