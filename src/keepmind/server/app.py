"""The ASGI application, and the OpenAPI document that describes it."""

import functools
from collections.abc import Iterable
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.openapi.utils import get_openapi
from starlette.middleware.cors import CORSMiddleware

import keepmind
from keepmind.api.memory import Memory
from keepmind.server import console
from keepmind.server.a2a import routes as a2a
from keepmind.server.completions import routes as completions
from keepmind.server.completions.creation import CONVERSATION_HEADER
from keepmind.server.gate import Gate, needs_token
from keepmind.server.http.errors import add_error_handlers
from keepmind.server.http.shapes import ErrorBody
from keepmind.server.mcp import routes as mcp
from keepmind.server.remote import routes as remote
from keepmind.server.responses import routes as responses
from keepmind.server.responses.retries import RetryTracker
from keepmind.server.routes import (
    access,
    briefing,
    callers,
    configuration,
    context,
    conversations,
    facts,
    forgetting,
    items,
    memory_switch,
    messages,
    operation,
    overrides,
    recall,
    suggestions,
    sync,
    transfer,
    turns,
)
from keepmind.server.services import Services

ROUTERS: tuple[APIRouter, ...] = (
    conversations.router,
    messages.router,
    turns.router,
    context.router,
    facts.router,
    forgetting.router,
    suggestions.router,
    recall.router,
    briefing.router,
    access.router,
    callers.router,
    configuration.router,
    overrides.router,
    sync.router,
    memory_switch.router,
    transfer.router,
    responses.router,
    items.router,
    completions.router,
    a2a.router,
    a2a.card_router,
    mcp.router,
    remote.router,
    operation.router,
    operation.root_router,
)
_REF = "#/components/schemas/{model}"
_ERROR = {"application/json": {"schema": {"$ref": _REF.format(model="ErrorBody")}}}
_FAILURES = {"4XX": "Refused. Nothing was stored.", "5XX": "The database, the model or the sync remote failed."}


def create_app(memory: Memory, tools: Iterable[Any] = (), *, model: Any = None) -> FastAPI:
    """Make the ASGI application: the console, the REST API, OpenAI's two APIs, A2A and MCP.

    It can be run by any ASGI server, or mounted in an application of your own. A mounted application is not told of
    start-up and shutdown, so give yours `lifespan=app.router.lifespan_context` to let running turns finish.

    Args:
        memory: The open store to serve, with its settings. The application does not close it.
        tools: Functions or `Tool` objects that the agent may call, beside the memory tools.
        model: The model that answers, as for `Agent`. The default is the one in the settings.

    Returns:
        A FastAPI application. Its API needs a bearer token, which `Tokens` issues.

    Raises:
        InvalidInput: A tool cannot be used, or wallet sign-in is on and the `wallet` extra is not installed.

    Example:
        with Memory("memory.db") as memory:
            print(Tokens(memory).issue("alice"))
            uvicorn.run(create_app(memory, tools=[opening_hours]))
    """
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
    app.openapi = functools.partial(_describe, app)  # type: ignore[method-assign]
    add_error_handlers(app)
    for router in ROUTERS:
        app.include_router(router)
    app.router.routes.extend(console.routes)
    app.add_middleware(Gate, services=services)
    app.add_middleware(RetryTracker)
    if origins := memory.settings.server.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=[
                "Retry-After",
                "ETag",
                "Content-Disposition",
                "X-Should-Retry",
                "Mcp-Session-Id",
                CONVERSATION_HEADER,
            ],
        )
    return app


def _describe(app: FastAPI) -> dict[str, Any]:
    """Build the document once, with our error bodies and bearer tokens in place of FastAPI's 422 responses."""
    if app.openapi_schema is not None:
        return app.openapi_schema
    document = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    components = document.setdefault("components", {})
    components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}}
    schemas = components.setdefault("schemas", {})
    error = ErrorBody.model_json_schema(ref_template=_REF, mode="serialization")
    schemas.update(error.pop("$defs"), ErrorBody=error)
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    for path, operations in document["paths"].items():
        for entry in operations.values():
            entry["security"] = [{"bearer": []}] if needs_token(path) else []
            entry["responses"].pop("422", None)
            for statuses, meaning in _FAILURES.items():
                entry["responses"].setdefault(statuses, {"description": meaning, "content": _ERROR})
    app.openapi_schema = document
    return document
