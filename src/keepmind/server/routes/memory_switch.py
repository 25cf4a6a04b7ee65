"""Turning a caller's memory off and on."""

from typing import Literal

from pydantic import Field

from keepmind.api.inside import backend_of
from keepmind.errors import InvalidInput
from keepmind.server.dependencies import FULL_ACCESS, Target, api_router
from keepmind.server.http.shapes import Body, Shape

router = api_router("memory", dependencies=FULL_ACCESS)


class TurnOff(Body):
    confirm_count: int = Field(ge=0, description="The number of facts that the person agreed to erase; else 409.")
    everywhere: bool | None = Field(None, description="Also on the hub and every device. Required in remote mode.")


class MemoryState(Shape):
    object: Literal["memory"] = "memory"
    enabled: bool
    facts: int = Field(description="How many facts turning memory off would erase.")
    shared: bool = Field(description="The facts are the deployment's. Only the owner's turning off erases them.")
    mode: Literal["local", "remote"]
    erasure_pending: bool = Field(description="A hub may still hold facts that were erased here.")


class SyncedState(MemoryState):
    reached: bool = Field(description="False if the sync failed, so that the hub may hold facts that are not counted.")


class TurnedOff(MemoryState):
    erased: int
    pending: bool = Field(description="The hub was not reached. The next sync erases there the facts erased here.")


@router.get("/memory")
def get_memory_state(caller: Target) -> MemoryState:
    """Whether memory is on, and what turning it off would erase."""
    return MemoryState.model_validate(caller.memory_state())


@router.post("/memory/sync")
def sync_and_count(caller: Target) -> SyncedState:
    """Sync first, so that the count and an export take in all that turning memory off everywhere would erase."""
    reached = backend_of(caller).callers.catch_up(caller.name)
    return SyncedState(**vars(caller.memory_state()), reached=reached)


@router.post("/memory/disable")
def disable_memory(body: TurnOff, caller: Target) -> TurnedOff:
    """Erase the facts and their history, and save none until memory is turned on. `/export` keeps a copy."""
    if body.everywhere is None and caller.memory_state().mode == "remote":
        raise InvalidInput("Storage is remote: set everywhere to true, or false for this device.", param="everywhere")
    erased = caller.disable_memory(bool(body.everywhere), if_count=body.confirm_count)
    return TurnedOff(**vars(caller.memory_state()), erased=erased, pending=caller.sync_status().behind)


@router.post("/memory/enable")
def enable_memory(caller: Target) -> MemoryState:
    """Let facts be saved again."""
    caller.enable_memory()
    return MemoryState.model_validate(caller.memory_state())
