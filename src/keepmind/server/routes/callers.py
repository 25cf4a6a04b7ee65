"""The owner's view of callers: finding, describing and erasing them."""

import contextlib
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from keepmind.access import logins
from keepmind.api.memory import Memory
from keepmind.conversations import activity
from keepmind.errors import InvalidInput, LimitExceeded, NotFound
from keepmind.server.auth.logins import Logins
from keepmind.server.dependencies import OWNER_ONLY, PathId, Shared, api_router
from keepmind.server.http.shapes import Deleted, ListOf, Shape

router = api_router("access", dependencies=OWNER_ONLY)


class CallerName(Shape):
    object: Literal["caller"] = "caller"
    id: str
    conversations: int
    last_active_at: datetime | None = Field(description="Of the latest conversation.")


class CallerDetails(CallerName):
    facts: int = Field(description="Their own, which erasing them takes. Shared facts are not among them.")
    tokens: int = Field(description="This server's tokens that work for them. A company's cannot be counted.")
    memory_enabled: bool


@router.get("/callers")
def list_callers(
    services: Shared,
    query: Annotated[str, Query(description="Part of a name, or a company's subject in full.")] = "",
    after: Annotated[str, Query(description="The `last_id` of the previous page.")] = "",
    limit: Annotated[int | None, Query(ge=1, description="By default, all.")] = None,
) -> ListOf[CallerName]:
    """Those who have stored something, by name."""
    memory = services.memory
    wanted, of_subject = query.casefold(), _caller_of_subject(memory, query)
    names = sorted(name for name in memory.callers() if wanted in name.casefold() or name == of_subject)
    rest = [name for name in names if name > after]
    with memory.db.read() as tx:
        page = [CallerName(id=name, **each._asdict()) for name, each in activity.of_callers(tx, rest[:limit]).items()]
    return ListOf[CallerName].of(page, len(page) < len(rest))


@router.get("/callers/{name}")
def get_caller(services: Shared, name: PathId) -> CallerDetails:
    """What the store has of one who has data, a token or a login."""
    caller = services.memory.caller(name)
    with services.memory.db.read(caller.name) as tx:
        if not logins.is_known(tx, caller.name):
            raise NotFound(f"There is no caller {caller.name!r}.", param="name")
        talked = activity.of_callers(tx, [caller.name])[caller.name]
    state, tokens = caller.memory_state(), len(services.tokens.list(caller.name))
    return CallerDetails(
        id=caller.name, **talked._asdict(), facts=state.facts, tokens=tokens, memory_enabled=state.enabled
    )


@router.delete("/callers/{name}")
def erase_caller(
    services: Shared,
    name: PathId,
    revoke: Annotated[bool, Query(description="First end every token issued to them so far, a company's too.")] = False,
) -> Deleted:
    """Erase a caller's conversations and facts. Without `revoke`, their tokens go on working."""
    caller = services.memory.caller(name)
    caller.erase(revoke=revoke)
    return Deleted(id=caller.name, object="caller.deleted")


def _caller_of_subject(memory: Memory, subject: str) -> str | None:
    """A company's people have made-up names, so the owner knows them only by their subjects."""
    with contextlib.suppress(NotFound, InvalidInput, LimitExceeded):
        return Logins(memory).caller_of(subject)
    return None
