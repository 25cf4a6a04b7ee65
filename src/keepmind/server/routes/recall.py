"""Searching a caller's history, with the query's words marked in each excerpt."""

from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from keepmind.api.inside import runtime_of
from keepmind.conversations import catalog
from keepmind.conversations.openings import openings_of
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
    openings: bool = Field(default=False, description="Give `conversation_opening`, which takes another read.")


class Hit(Shape):
    object: Literal["hit"] = "hit"
    id: str = Field(description="The message's.")
    conversation_id: str
    conversation_name: str | None
    conversation_opening: str | None = Field(description="With `openings`, how it begins, if it has no name.")
    message: Message
    score: float
    parts: ScoreParts
    excerpt: str
    highlights: list[tuple[int, int]] = Field(description="Starts and ends in the excerpt, counted in code points.")
    span: tuple[int, int] = Field(description="Where the excerpt stands in the message's text.")
    transcript_span: tuple[int, int] = Field(description="The same in the transcript, which has no markers.")
    superseded_by: list[str] = Field(description="Facts that said this, and have been updated since.")


class HitList(ListOf[Hit]):
    notice: str | None = Field(description="Says so when the search was by keywords alone.")


@router.post("/recall")
def recall(caller: Target, body: Search) -> HitList:
    """The messages that best answer the query, best first. If `has_more`, a higher `limit` finds more."""
    found = caller.recall(**body.model_dump(exclude={"limit", "openings"}), limit=body.limit + 1)
    hits, db = found[: body.limit], runtime_of(caller).db
    names = catalog.names_of(db, caller.name, {hit.conversation_id for hit in hits})
    openings = openings_of(db, caller.name, [id for id, name in names.items() if not name]) if body.openings else {}
    wanted = set(query_terms(body.query)) if hits else set()
    data = []
    for hit in hits:
        here = hit.conversation_id
        labels = {"conversation_name": names.get(here), "conversation_opening": openings.get(here)}
        data.append(vars(hit) | labels | {"id": hit.message.id, "highlights": highlights(hit.excerpt, wanted)})
    return HitList.of(data, len(found) > body.limit, notice=found.notice)
