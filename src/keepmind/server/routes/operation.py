"""Health, metrics, sweeps and the OpenAPI document."""

from typing import Any, Literal

from fastapi import APIRouter, Request
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import Field
from starlette.responses import PlainTextResponse

from keepmind.server.dependencies import OWNER_ONLY, Shared, Who, api_router
from keepmind.server.http.shapes import Shape

router = api_router("operation")
# Prometheus and OpenAPI tools look outside `/api` by default.
root_router = APIRouter(include_in_schema=False)


class Health(Shape):
    status: Literal["ok"] = "ok"


class Swept(Shape):
    object: Literal["sweep"] = "sweep"
    facts: int = Field(description="Expired facts that were erased.")


@router.head("/health", include_in_schema=False)
@router.get("/health")
def health(services: Shared) -> Health:
    """200 while the database answers, and 503 while it does not."""
    with services.memory.db.read():
        return Health()


@router.post("/sweep", dependencies=OWNER_ONLY)
def sweep(services: Shared) -> Swept:
    """Erase what has expired, for every caller. The server also does this by itself."""
    return Swept.model_validate(services.memory.sweep())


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
