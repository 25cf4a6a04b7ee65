"""An overview of the settings, without secrets, and the owner's tool switches."""

from typing import Literal

from pydantic import Field

import keepmind
from keepmind.server.dependencies import FULL_ACCESS, OWNER_ONLY, PathId, Shared, Who, api_router
from keepmind.server.http.shapes import Body, ListOf, Shape
from keepmind.server.services import Services
from keepmind.settings import ContextSettings, DailyTokenSettings, FactSettings, RetentionSettings, TokenSettings
from keepmind.store import overrides

router = api_router("configuration", dependencies=FULL_ACCESS)


class ModelOverview(Shape):
    id: str = Field(description="What a conversation's `model` is set to.")
    name: str | None
    context_window: int | None


class ToolsOverview(Shape):
    channels: dict[str, list[str]] = Field(description="As in the settings; `GET /api/tools` has the switches.")
    disabled: list[str]
    live: list[str]
    mcp: list[str] = Field(description="The names of the MCP servers.")


class ServerOverview(Shape):
    caller_access: Literal["full", "chat"]
    rate_limit: int
    daily_tokens: DailyTokenSettings
    wallet: bool
    company_login: bool
    public_url: str | None
    token_days: float
    chat_channels: list[str]


class StorageOverview(Shape):
    kind: Literal["sqlite", "postgresql"]
    location: str | None = Field(description="For the owner only.")


class RecallOverview(Shape):
    encoder: str | None = Field(description="Null when it is off. Only the owner is told its name.")
    notice: str | None


class Overview(Shape):
    object: Literal["settings"] = "settings"
    version: str
    memory_only: bool
    models: list[ModelOverview]
    token: TokenSettings
    context: ContextSettings
    facts: FactSettings
    retention: RetentionSettings
    recall: RecallOverview
    tools: ToolsOverview
    server: ServerOverview
    storage: StorageOverview


class Tool(Shape):
    object: Literal["tool"] = "tool"
    id: str
    name: str
    description: str
    enabled: bool
    channels: dict[str, bool] = Field(description="On a channel it must be on there too.")


class Switch(Body):
    enabled: bool | None = Field(description="Null goes back to the settings.")
    channel: str | None = None


@router.get("/settings")
def settings_overview(services: Shared, who: Who) -> Overview:
    """An overview of the settings in effect. It holds no key, no provider's address and no instructions."""
    # Each field is picked by name, so that a new secret setting cannot slip in.
    memory, settings = services.memory, services.settings
    server, tools, encoders = settings.server, settings.tools, memory.encoders
    with memory.db.read() as tx:
        learn, days = overrides.learning_mode(tx, settings), overrides.retention_days(tx, settings)
    return Overview(
        version=keepmind.__version__,
        memory_only=services.agent.memory_only,
        models=[
            ModelOverview(id=id, name=model.name, context_window=model.context_window)
            for id, model in {"default": settings.model, **settings.models}.items()
        ],
        token=settings.token,
        context=settings.context,
        facts=settings.facts.model_copy(update={"learn": learn}),
        retention=RetentionSettings(days=days),
        recall=RecallOverview(
            encoder=(settings.recall.encoder if who.is_owner else "on") if encoders.enabled else None,
            notice=encoders.notice if who.is_owner else None,
        ),
        tools=ToolsOverview(channels=tools.channels, disabled=tools.disabled, live=tools.live, mcp=list(tools.mcp)),
        server=ServerOverview(
            caller_access=server.caller_access,
            rate_limit=server.rate_limit,
            daily_tokens=server.daily_tokens,
            wallet=server.wallet.enabled,
            company_login=server.oidc.issuer is not None,
            public_url=server.public_url,
            token_days=server.token_days,
            chat_channels=server.chat_channels,
        ),
        storage=StorageOverview(
            kind="sqlite" if memory.db.is_sqlite else "postgresql",
            location=memory.db.location if who.is_owner else None,
        ),
    )


@router.get("/tools")
def list_tools(services: Shared) -> ListOf[Tool]:
    """The memory tools and their switches."""
    return ListOf[Tool].of(_tools(services))


@router.put("/tools/{name}", dependencies=OWNER_ONLY)
def switch_tool(services: Shared, name: PathId, body: Switch) -> Tool:
    """Turn a memory tool on or off, overall or on one channel. It holds across restarts and nodes."""
    services.agent.toolbox.switch(name, body.enabled, body.channel)
    return next(tool for tool in _tools(services) if tool.name == name)


def _tools(services: Services) -> list[Tool]:
    return [Tool(id=switch.name, **vars(switch)) for switch in services.agent.toolbox.switches()]
