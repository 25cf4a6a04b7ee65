"""Health, metrics, sweeps and the OpenAPI document."""

from datetime import datetime
from itertools import groupby
from typing import Any, Literal

from fastapi import APIRouter, Request
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import Field
from starlette.responses import PlainTextResponse

from keepmind.conversations.openings import openings_of
from keepmind.server.dependencies import OWNER_ONLY, Shared, Who, api_router
from keepmind.server.http.shapes import Body, Shape

router = api_router("operation")
# Prometheus and OpenAPI tools look outside `/api` by default.
root_router = APIRouter(include_in_schema=False)
_MOST_LISTED = 1_000


class Health(Shape):
    status: Literal["ok"] = "ok"


class SweepRequest(Body):
    dry_run: bool = Field(default=False, description="Erase nothing, and list the conversations that would go.")
    confirm: str | None = Field(default=None, description="A dry run's `confirmation`.")
    days: float | None = Field(default=None, description="For a dry run, another `retention.days` to try.")


class AgedConversation(Shape):
    caller: str
    id: str
    name: str | None
    opening: str | None = Field(description="If it has no name, the start of the user's first message.")
    message_count: int
    written_at: datetime
    due: bool = Field(description="Whether it is older than `retention.days` now.")
    needs_confirmation: bool


class Swept(Shape):
    object: Literal["sweep"] = "sweep"
    facts: int = Field(description="Expired facts that were erased, or in a dry run would be.")
    conversations: int = Field(description="The same for conversations that are older than `retention.days`.")
    unconfirmed: int = Field(description="Conversations from before they could be kept, which wait for `confirm`.")
    listed: list[AgedConversation] = Field(description=f"In a dry run, the first {_MOST_LISTED:,} of all those.")
    confirmation: str | None = Field(description="Send it as `confirm` to let the unconfirmed ones go.")
    days: float = Field(description="The `retention.days` that it went by.")


@router.head("/health", include_in_schema=False)
@router.get("/health")
def health(services: Shared) -> Health:
    """200 while the database answers, and 503 while it does not."""
    with services.memory.db.read():
        return Health()


@router.post("/sweep", dependencies=OWNER_ONLY)
def sweep(services: Shared, body: SweepRequest | None = None) -> Swept:
    """Erase expired facts and old conversations, for every caller. The server also does this by itself."""
    body = body or SweepRequest()
    swept = services.memory.sweep(dry_run=body.dry_run, confirm=body.confirm, days=body.days)
    listed: list[dict[str, Any]] = []
    for caller, group in groupby(swept.listed[:_MOST_LISTED], lambda each: each.caller):
        own = list(group)
        openings = openings_of(services.memory.db, caller, [each.id for each in own if each.name is None])
        listed += (vars(each) | {"opening": openings.get(each.id)} for each in own)
    return Swept.model_validate(vars(swept) | {"listed": listed})


@root_router.get("/metrics", dependencies=OWNER_ONLY)
@router.get("/metrics", dependencies=OWNER_ONLY, response_class=PlainTextResponse)
def metrics(services: Shared) -> PlainTextResponse:
    """Prometheus metrics, for the owner."""
    return PlainTextResponse(services.metrics.text(), media_type=CONTENT_TYPE_LATEST)


@root_router.get("/openapi.json")
@router.get("/openapi.json")
def openapi(request: Request, _: Who) -> dict[str, Any]:
    """This document."""
    root = request.scope.get("root_path")
    return dict(request.app.openapi(), **({"servers": [{"url": root}]} if root else {}))
