"""Facts and their history."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query, Response
from pydantic import Field, WithJsonSchema

from keepmind._util.foreign_json import load_json
from keepmind._util.projects import check_project
from keepmind.errors import InvalidInput, NotFound
from keepmind.server.dependencies import FULL_ACCESS, PageSize, PathId, TargetFacts, Who, api_router
from keepmind.server.http.shapes import Body, ListOf, Shape

router = api_router("facts", dependencies=FULL_ACCESS)

# Any value is passed on, because the library's error explains how to write a time.
_Time = Annotated[Any, WithJsonSchema({"type": ["string", "number", "null"]})]


class NewFact(Body):
    text: str = Field(description="At most 2,000 characters.")
    reason: str | None = None
    topic: str | None = None
    pinned: bool = False
    source: str | None = Field(default=None, description="The id of the message that it came from.")
    project: str | None = Field(default=None, description="The only project in which a model gets it.")
    metadata: dict[str, Any] | None = None
    expires_at: _Time = Field(default=None, description="ISO 8601, or Unix seconds. A date counts to its end.")


class FactChanges(Body):
    text: str | None = Field(default=None, description="Giving it also resolves the fact's conflicts.")
    reason: str | None = None
    topic: str | None = Field(default=None, description="Null removes it.")
    pinned: bool | None = None
    if_revision: int | None = Field(default=None, description="409 unless the fact is at this revision.")
    project: str | None = Field(default=None, description="Null makes it general.")
    metadata: dict[str, Any] | None = Field(default=None, description="Replaced whole.")
    expires_at: _Time = Field(default=None, description="Null keeps it for good.")


class Choices(Body):
    with_sources: bool = Field(default=False, description="Erase the messages that told of it, whole.")
    also: list[str] = Field(default=[], description="Ids of messages to take too, from a preview's `possible`.")
    keep: list[str] = Field(default=[], description="Ids of messages to leave alone, from a preview's `told`.")


class Forgetting(Choices):
    reason: str | None = None
    if_revision: int | None = None
    remainder: str | None = Field(default=None, description="To forget only a part: what stays, as a new fact.")


class Alternative(Shape):
    text: str
    topic: str | None
    pinned: bool
    at: datetime


class Fact(Shape):
    object: Literal["fact"] = "fact"
    id: str
    text: str
    topic: str | None
    pinned: bool
    revision: int
    conflicts: list[Alternative] = Field(description="Other devices' edits, made without knowledge of this one.")
    created_at: datetime
    updated_at: datetime
    project: str | None
    metadata: dict[str, Any]
    expires_at: datetime | None
    common: bool = Field(description="Whether the owner gives it to every caller.")


class SavedFact(Fact):
    similar: list[Fact] = Field(description="The other facts that it resembles.")


class UpdatedFact(Fact):
    joined: bool = Field(default=False, description="Another fact had the new text, so the two are now one.")


class FactList(ListOf[Fact]):
    count: int = Field(description="The facts that count towards `limit`: the project's own, or else the general ones.")
    limit: int = Field(description="`facts.limit`; 0 is no limit.")
    projects: list[str] = Field(description="Every project that has a fact, whatever was asked for.")


class FieldChange(Shape):
    name: Literal["topic", "pinned", "project", "expires_at", "metadata"]
    before: Any
    after: Any


class Event(Shape):
    object: Literal["event"] = "event"
    id: str
    kind: Literal["created", "updated", "deleted"]
    fact_id: str
    text: str | None
    previous_text: str | None
    reason: str | None
    actor: str
    at: datetime
    project: str | None
    changed: list[FieldChange] = Field(description="What it changed besides the text.")


class Forgotten(Event):
    withheld: int = Field(description="The caller's messages that are now kept from models, whole or in part.")
    erased: int = Field(description="Messages that `with_sources` erased.")
    remainder_id: str | None = Field(description="The fact that holds the `remainder`.")


class EventList(ListOf[Event]):
    next_cursor: str | None = Field(description="Pass it as `before` for older events.")


@router.get("/facts")
def list_facts(
    facts: TargetFacts,
    query: Annotated[str | None, Query(description="Search by words and meaning.")] = None,
    as_of: Annotated[str | None, Query(description="The facts as they stood at this time.")] = None,
    after: str | None = None,
    limit: Annotated[int | None, Query(ge=1)] = None,
    project: Annotated[str | None, Query(description="Only this project's facts and the general ones.")] = None,
    metadata: Annotated[str | None, Query(description="A JSON object: only facts with all of its values.")] = None,
    alone: Annotated[bool, Query(description="Only `project`'s own facts, or with none the general ones.")] = False,
) -> FactList:
    """Oldest first, or best first for a query."""
    if query and as_of:
        raise InvalidInput("as_of cannot be joined with query.", param="as_of")
    wanted = {"project": project, "metadata": _read_metadata(metadata)}
    found = facts.search(query, None, **wanted) if query else facts.list(as_of or None, **wanted)
    held, named = Counter(fact.project for fact in facts.list()), check_project(project)
    if alone:
        found = [fact for fact in found if fact.project == named]
    if after is not None:
        if after not in (ids := [fact.id for fact in found]):
            raise NotFound(f"There is no fact with the id {after!r:.80}.", param="after")
        found = found[ids.index(after) + 1 :]
    has_more, projects = len(found) > (limit or len(found)), sorted(filter(None, held))
    return FactList.of(found[:limit], has_more, count=held[named], limit=facts.limit, projects=projects)


def _read_metadata(text: str | None) -> Any:
    try:
        return None if text is None else load_json(text)
    except (ValueError, RecursionError):
        raise InvalidInput('metadata must be a JSON object, such as {"team": "ops"}.', param="metadata") from None


@router.post("/facts", status_code=201, responses={200: {"model": SavedFact, "description": "It was there already."}})
def save_fact(who: Who, facts: TargetFacts, body: NewFact, response: Response) -> SavedFact:
    change = facts.save(**dict(body), actor=who.name)
    response.status_code = 201 if change.event else 200
    return SavedFact.model_validate(change.fact)


@router.get("/facts/{fact_id}")
def get_fact(facts: TargetFacts, fact_id: PathId) -> Fact:
    return Fact.model_validate(facts.get(fact_id))


@router.patch("/facts/{fact_id}")
def update_fact(who: Who, facts: TargetFacts, fact_id: PathId, body: FactChanges) -> UpdatedFact:
    """Change what is given."""
    given = {name: value for name, value in body if name in body.model_fields_set}
    if "metadata" in given:
        given["metadata"] = body.metadata or {}
    change = facts.revise(fact_id, **given, actor=who.name)
    return UpdatedFact.model_validate(change.fact).model_copy(update={"joined": change.joined})


@router.delete("/facts/{fact_id}")
def forget_fact(
    who: Who,
    facts: TargetFacts,
    fact_id: PathId,
    body: Forgetting | None = None,
    reason: str | None = None,
    with_sources: bool = False,
    if_revision: int | None = None,
    also: Annotated[list[str] | None, Query()] = None,
    keep: Annotated[list[str] | None, Query()] = None,
) -> Forgotten:
    """Erase a fact and its history, and withhold what told of it. All options but `remainder` may be in the query."""
    options = {
        "reason": reason,
        "with_sources": with_sources,
        "if_revision": if_revision,
        "also": also or [],
        "keep": keep or [],
    }
    asked = Forgetting.model_validate(options | (body.model_dump(exclude_unset=True) if body else {}))
    return Forgotten.model_validate(facts.forget(fact_id, **asked.model_dump(), actor=who.name))


@router.get("/facts/{fact_id}/history")
def fact_history(facts: TargetFacts, fact_id: PathId) -> ListOf[Event]:
    """Oldest first. Of a forgotten fact only the `deleted` event is left."""
    return ListOf[Event].of(facts.history(fact_id))


@router.get("/events")
def list_events(
    facts: TargetFacts, before: str | None = None, limit: PageSize = 100, order: Literal["asc", "desc"] = "asc"
) -> EventList:
    """The newest changes to facts. `order` is that within the page."""
    page = facts.events(before, limit)
    return EventList.of(page if order == "asc" else reversed(page), page.has_more, next_cursor=page.cursor)
