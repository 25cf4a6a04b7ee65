"""Searching a caller's history, with the query's words marked in each excerpt."""

from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from keepmind.api.inside import runtime_of
from keepmind.conversations import catalog
from keepmind.recall.terms import query_terms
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
    names = catalog.names_of(runtime_of(caller).db, caller.name, {hit.conversation_id for hit in hits})
    wanted = set(query_terms(body.query)) if hits else set()
    data = []
    for hit in hits:
        name, spans = names.get(hit.conversation_id), highlights(hit.excerpt, wanted)
        data.append(vars(hit) | {"id": hit.message.id, "conversation_name": name, "highlights": spans})
    return HitList.of(data, notice=hits.notice)
