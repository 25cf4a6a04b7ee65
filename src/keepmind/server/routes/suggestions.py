"""Suggestions, and deciding on them."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from keepmind.server.dependencies import FULL_ACCESS, PageSize, PathId, Target, api_router
from keepmind.server.http.shapes import Body, Deleted, ListOf, Shape
from keepmind.server.routes.facts import Fact

router = api_router("suggestions", dependencies=FULL_ACCESS)


class SuggestionSource(Shape):
    sentence: str
    message_id: str
    conversation_id: str
    at: datetime


class Suggestion(Shape):
    id: str
    object: Literal["suggestion"] = "suggestion"
    text: str
    origin: Literal["statement", "learning", "import"]
    source: SuggestionSource | None = Field(description="Where the user said it. An import's has none.")
    topic: str | None
    project: str | None
    reason: str | None
    fact_id: str | None = Field(description="The fact that accepting would update, if it would not add one.")
    replaces: str | None = Field(description="That fact's text now.")


class SuggestionList(ListOf[Suggestion]):
    total: int
    notice: str | None = Field(description="Says so if some messages have not been looked through yet.")


class Rewording(Body):
    text: str | None = Field(default=None, description="In place of the suggested wording.")


class SuggestionIds(Body):
    ids: list[str]


class Dismissed(Shape):
    dismissed: int


@router.get("/suggestions")
def list_suggestions(
    caller: Target,
    before: Annotated[str | None, Query(description="The `last_id` of the previous page.")] = None,
    limit: PageSize = 100,
    project: Annotated[str | None, Query(description="Only the general ones and this project's.")] = None,
) -> SuggestionList:
    """What may be worth keeping as a fact, newest first."""
    page = caller.suggestions.list(limit, before, project=project)
    return SuggestionList.of(page, page.has_more, total=page.total, notice=page.notice)


@router.post("/suggestions/accept")
def accept_suggestions(caller: Target, body: SuggestionIds) -> ListOf[Fact]:
    """Accept all of these, or none if one fails."""
    return ListOf[Fact].of(caller.suggestions.accept_many(body.ids))


@router.post("/suggestions/dismiss")
def dismiss_suggestions(caller: Target, body: SuggestionIds) -> Dismissed:
    """Dismiss all of these, or none if one is not found."""
    return Dismissed(dismissed=caller.suggestions.dismiss_many(body.ids))


@router.post("/suggestions/{suggestion_id}/accept")
def accept_suggestion(caller: Target, suggestion_id: PathId, body: Rewording | None = None) -> Fact:
    """Save it as a fact, or as the update that it proposes."""
    return Fact.model_validate(caller.suggestions.accept(suggestion_id, body.text if body else None))


@router.delete("/suggestions/{suggestion_id}")
def dismiss_suggestion(caller: Target, suggestion_id: PathId) -> Deleted:
    """Never suggest or learn it again."""
    caller.suggestions.dismiss(suggestion_id)
    return Deleted(id=suggestion_id, object="suggestion.deleted")
