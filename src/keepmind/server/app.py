"""The ASGI application."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, FastAPI
from starlette.middleware.cors import CORSMiddleware

import keepmind
from keepmind.server import console
from keepmind.server.a2a import routes as a2a
from keepmind.server.http.errors import add_error_handlers
from keepmind.server.http.gate import Gate
from keepmind.server.http.openapi import describe
from keepmind.server.mcp import routes as mcp
from keepmind.server.responses import item_routes
from keepmind.server.responses import routes as responses
from keepmind.server.responses.retries import RetryWatch
from keepmind.server.routes import (
    access,
    configuration,
    context,
    conversations,
    facts,
    memory_switch,
    messages,
    operation,
    recall,
    sync,
    transfer,
    turns,
)
from keepmind.server.services import Services

if TYPE_CHECKING:
    from keepmind.api.memory import Memory

ROUTERS: tuple[APIRouter, ...] = (
    conversations.router,
    messages.router,
    turns.router,
    context.router,
    facts.router,
    recall.router,
    access.router,
    configuration.router,
    sync.router,
    memory_switch.router,
    transfer.router,
    responses.router,
    item_routes.router,
    a2a.router,
    a2a.card_router,
    mcp.router,
    operation.router,
    operation.usual_places,
)


def create_app(memory: Memory, tools: Iterable[Any] = (), *, model: Any = None) -> FastAPI:
    """Serve `memory`, with an agent that has `tools`. `model` is as for `Agent`. Closing the memory is yours to do."""
    services = Services(memory, tools, model)
    app = FastAPI(
        title="keepmind",
        version=keepmind.__version__,
        description="The memory of an AI agent: conversations, facts and recall.",
        lifespan=lambda _: services.running(),
        openapi_url=None,
        redirect_slashes=False,
        strict_content_type=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.services = services
    app.openapi = functools.partial(describe, app)  # type: ignore[method-assign]
    add_error_handlers(app)
    for router in ROUTERS:
        app.include_router(router)
    app.router.routes.extend(console.routes)
    app.add_middleware(Gate, services=services)
    app.add_middleware(RetryWatch)
    if origins := memory.settings.server.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "ETag", "Content-Disposition", "X-Should-Retry", "Mcp-Session-Id"],
        )
    return app
