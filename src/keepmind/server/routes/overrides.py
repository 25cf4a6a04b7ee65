"""Learning and retention, which the owner sets while the server runs."""

from typing import Literal

from pydantic import Field

from keepmind.api.inside import runtime_of
from keepmind.learning import switch
from keepmind.server.dependencies import OWNER_ONLY, Shared, api_router
from keepmind.server.http.shapes import Body, Shape
from keepmind.settings import MOST_RETENTION_DAYS, LearningMode
from keepmind.store import overrides

router = api_router("configuration", dependencies=OWNER_ONLY)

_OVERRIDDEN = "The owner has set it here, so `configured` does not count."


class LearningChoice(Body):
    mode: LearningMode | None = Field(description="Null goes back to the settings.")


class Recipient(Shape):
    model: str
    host: str | None = Field(description="Null for a model that is set in code.")


class LearningState(Shape):
    object: Literal["learning"] = "learning"
    mode: LearningMode = Field(description="What is in effect.")
    configured: LearningMode = Field(description="`facts.learn` in this node's settings.")
    overridden: bool = Field(description=_OVERRIDDEN)
    recipients: list[Recipient] = Field(description="This node's models. Each reads the turns that it answered.")


class RetentionChoice(Body):
    days: float | None = Field(ge=0, le=MOST_RETENTION_DAYS, description="0 is never. Null goes back to the settings.")


class RetentionState(Shape):
    object: Literal["retention"] = "retention"
    days: float = Field(description="What is in effect; 0 is never.")
    configured: float = Field(description="`retention.days` in this node's settings.")
    overridden: bool = Field(description=_OVERRIDDEN)


@router.get("/learning")
def get_learning(services: Shared) -> LearningState:
    """Whether models read new turns for facts, and which models those are."""
    with services.memory.db.read() as tx:
        return LearningState(
            mode=overrides.learning_mode(tx, services.settings),
            configured=services.settings.facts.learn,
            overridden=overrides.read(tx, "facts.learn") is not None,
            recipients=[Recipient(model=model, host=host) for model, host in services.destinations],
        )


@router.put("/learning")
def set_learning(services: Shared, body: LearningChoice) -> LearningState:
    """Switch learning for all callers. It holds across restarts and nodes."""
    switch.set_mode(runtime_of(services.memory), body.mode)
    return get_learning(services)


@router.get("/retention")
def get_retention(services: Shared) -> RetentionState:
    """How long conversations are kept."""
    with services.memory.db.read() as tx:
        return RetentionState(
            days=overrides.retention_days(tx, services.settings),
            configured=services.settings.retention.days,
            overridden=overrides.read(tx, "retention.days") is not None,
        )


@router.put("/retention")
def set_retention(services: Shared, body: RetentionChoice) -> RetentionState:
    """Set it for all callers, across restarts and nodes. The next sweep erases by it, so do a dry run first."""
    overrides.put(services.memory.db, "retention.days", body.days)
    return get_retention(services)
