"""Suggestions, deciding on them, and learning."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from keepmind.errors import KeepmindError
from keepmind.jobs.threads import in_thread
from keepmind.server.auth.concealing import shown_error
from keepmind.server.dependencies import FULL_ACCESS, PageSize, PathId, Shared, Target, Who, api_router
from keepmind.server.http.shapes import Body, Deleted, ListOf, Shape
from keepmind.server.routes.facts import Event, Fact
from keepmind.server.routes.turns import Usage
from keepmind.suggestions.values import AcceptResult

router = api_router("suggestions", dependencies=FULL_ACCESS)


class SuggestionSource(Shape):
    sentence: str
    message_id: str
    conversation_id: str
    at: datetime
    span: tuple[int, int] = Field(description="Where the sentence stands in the message's text.")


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


class Accepting(SuggestionIds):
    texts: dict[str, str] = Field(default={}, description="Your own wordings, by the suggestion's id.")
    replacing: dict[str, str] = Field(default={}, description="The `replaces` that you showed, by the same ids.")


class Acceptance(Shape):
    object: Literal["acceptance"] = "acceptance"
    id: str = Field(description="The suggestion's.")
    result: AcceptResult = Field(description="With `no_room` or `changed`, the suggestion stays.")
    fact_id: str | None = Field(description="The fact that holds it, if it was accepted.")


class Dismissed(Shape):
    dismissed: int


class Learning(Body):
    mode: Literal["suggest", "save"] | None = Field(
        default=None, description="By default `facts.learn`, or else suggest."
    )
    max_batches: int = Field(default=10, ge=1, le=100, description="Stop after this many batches.")


class Learnt(Shape):
    object: Literal["learnt"] = "learnt"
    messages: int = Field(description="How many of the user's messages the model read.")
    changes: list[Event]
    suggestions: list[Suggestion]
    dropped: list[str] = Field(description="For each proposal that was dropped, why.")
    usage: Usage
    remaining: int = Field(description="Messages that are still unread. Ask again to go on.")


@router.post("/conversations/{conversation_id}/learn")
async def learn_from_conversation(
    services: Shared, who: Who, caller: Target, conversation_id: PathId, body: Learning | None = None
) -> Learnt:
    """Have the conversation's model read the user's unread messages for facts now."""
    chat = await in_thread(caller.conversations.get, conversation_id)
    await services.runner.admit(who)
    try:
        return Learnt.model_validate(
            await services.agent.learn(chat, channel=who.channel(), **dict(body or Learning()))
        )
    except KeepmindError as error:
        raise shown_error(who, error) from None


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


@router.post("/suggestions/accept-each")
def accept_each_suggestion(caller: Target, body: Accepting) -> ListOf[Acceptance]:
    """Accept those that can be, and say what came of each."""
    return ListOf[Acceptance].of(caller.suggestions.accept_each(**dict(body)))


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
