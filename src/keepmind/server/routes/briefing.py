"""What a model should know for one request."""

from typing import Any, Literal

from pydantic import Field

from keepmind.api.caller import Caller
from keepmind.api.inside import runtime_of
from keepmind.contexts.briefing.values import BriefingPart
from keepmind.contexts.values import ContextNotice
from keepmind.conversations import catalog
from keepmind.conversations.openings import openings_of
from keepmind.server.dependencies import FULL_ACCESS, Target, api_router
from keepmind.server.http.shapes import Body, Shape

router = api_router("recall", dependencies=FULL_ACCESS)


class BriefingRequest(Body):
    text: str = Field(description="The request. It is not stored.")
    max_tokens: int = Field(default=2000, ge=1)
    project: str | None = Field(default=None, description="Add this project to the general facts and conversations.")
    exclude: list[str] = Field(default=[], max_length=1000, description="The ids of conversations to leave out.")
    metadata: dict[str, Any] | None = Field(
        default=None, description="Values of a fact, a message or its conversation."
    )
    timezone: str | None = Field(default=None, description="For dates, such as `Europe/Lisbon`.")
    explain: bool = Field(default=False, description="Also fill in `left_out` and `conversations`.")


class QuotedConversation(Shape):
    id: str
    name: str | None
    opening: str | None = Field(description="If it has no name: the start of the user's first message.")


class Briefing(Shape):
    object: Literal["briefing"] = "briefing"
    text: str = Field(description="For your prompt. Empty if there is nothing to tell.")
    tokens: int
    max_tokens: int
    parts: list[BriefingPart] = Field(description="What went in, in the order of the text.")
    facts_left_out: int
    statements_left_out: int
    messages_left_out: int = Field(description="Messages that are clearly about the request and did not fit.")
    notices: list[ContextNotice]
    left_out: list[BriefingPart] = Field(description="What was found and did not fit: the 20 nearest of each kind.")
    conversations: list[QuotedConversation] = Field(description="Those that `parts` and `left_out` come from.")


@router.post("/briefing")
def briefing(caller: Target, body: BriefingRequest) -> Briefing:
    """The facts, statements and excerpts that a model should know for this request, as one text."""
    found = caller.briefing(**dict(body))
    ids = {part.conversation_id for part in (*found.parts, *found.left_out) if part.conversation_id}
    return Briefing.model_validate(vars(found) | {"conversations": _described(caller, ids) if body.explain else []})


def _described(caller: Caller, ids: set[str]) -> list[QuotedConversation]:
    db = runtime_of(caller).db
    names = catalog.names_of(db, caller.name, ids)
    openings = openings_of(db, caller.name, [id for id, name in names.items() if not name])
    return [QuotedConversation(id=id, name=name, opening=openings.get(id)) for id, name in names.items()]
