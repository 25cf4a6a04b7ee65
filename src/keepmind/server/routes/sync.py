"""This server as a hub for a caller's devices, and as a device of another hub."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Header, Query
from pydantic import Field

from keepmind.api.inside import backend_of
from keepmind.errors import InvalidInput
from keepmind.server.dependencies import FULL_ACCESS, OWNER_ONLY, OwnCaller, Shared, Target, api_router
from keepmind.server.http.refusals import Forbidden
from keepmind.server.http.shapes import Body, Shape
from keepmind.store import probes
from keepmind.syncing import hub, protocol

router = api_router("sync", dependencies=FULL_ACCESS)


class SyncOffer(Body):
    version: int = Field(protocol.FIRST_VERSION, description="1 or 2. The answer is in the same version.")
    cursor: str | None = Field(None, description="From the hub's last answer; null at first.")
    items: list[dict[str, Any]] = Field([], description="Revisions, tombstones and aliases, parents first.")


class SyncAnswer(Shape):
    object: Literal["sync.exchange"]
    version: int
    cursor: str
    items: list[dict[str, Any]] = Field(description="The hub's log after the cursor, what was just sent included.")
    more: bool
    restarted: bool = Field(description="The cursor is unknown here. Nothing was taken; offer everything again.")
    memory_off: bool = Field(description="The caller's memory is off here, so revisions are not taken.")


class RemoteChoice(Body):
    remote: str = Field(description="A keepmind server's address, or a database URL.")
    token: str | None = Field(None, description="For a server, a token of it. For a database, the caller's name there.")
    dry_run: bool = Field(False, description="Only check the address and the token. No fact is sent.")


class MissedRemote(Body):
    remote: str | None = Field(None, description="By default the present remote.")
    token: str | None = Field(None, description="By default the present remote's, if it is that one.")


class UnfinishedErasure(Shape):
    remote: str
    forgotten: int = Field(description="Facts that were forgotten here, of which that hub was not told.")
    unseen: bool = Field(description="Memory was turned off everywhere, and it keeps the facts that never came here.")


class SyncStatus(Shape):
    object: Literal["sync.status"] = "sync.status"
    mode: Literal["local", "remote"]
    remote: str | None = Field(description="Without credentials.")
    last_success: datetime | None
    last_error: str | None
    waiting: int = Field(description="Changes that the hub is not known to hold.")
    conflicts: int = Field(description="Facts with edits that nobody has chosen between yet.")
    kept_back: int = Field(description="Facts with a project or an expiry, which an older hub or device is not given.")
    old_copies: int = Field(description="Facts that it was given before they had either, and still holds as they were.")
    warning: str | None = Field(description="Those two in words.")
    token_refused: bool = Field(description="The latest attempt failed because the hub needs another token.")
    unfinished: list[UnfinishedErasure] = Field(description="The erasures that have not reached a hub.")


@router.post("/sync")
def exchange_with_device(
    services: Shared,
    body: SyncOffer,
    caller: OwnCaller,
    probe: Annotated[
        str, Header(alias=protocol.PROBE_HEADER, pattern="^[0-9a-f]{0,64}$", include_in_schema=False)
    ] = "",
) -> SyncAnswer:
    """A device's exchange with this hub, as the token's caller."""
    if probe and probes.is_here(services.memory.db, probe):
        raise InvalidInput(hub.ITSELF, param=protocol.PROBE_HEADER)
    operations = backend_of(caller).callers
    if not operations.may_sync(caller.name):
        raise Forbidden(hub.OWNER_ALONE)
    return SyncAnswer(**operations.answer_device(caller.name, dict(body)))


@router.get("/sync/remote", dependencies=OWNER_ONLY)
def get_sync_status(caller: Target) -> SyncStatus:
    """Whether storage is local or remote, and how sync is going."""
    return SyncStatus.model_validate(caller.sync_status())


@router.put("/sync/remote", dependencies=OWNER_ONLY)
def set_remote(body: RemoteChoice, caller: Target) -> SyncStatus:
    """Join the facts with a remote's and remember it. If it is out of reach or refuses, the mode stays."""
    if body.dry_run:
        backend_of(caller).callers.check_remote(caller.name, body.remote, body.token)
        return get_sync_status(caller)
    return SyncStatus.model_validate(caller.sync(body.remote, body.token))


@router.post("/sync/remote", dependencies=OWNER_ONLY)
def sync_now(caller: Target) -> SyncStatus:
    """Sync with the remembered remote at once."""
    return SyncStatus.model_validate(caller.sync())


@router.delete("/sync/remote", dependencies=OWNER_ONLY)
def remove_remote(caller: Target) -> SyncStatus:
    """Go back to local storage. All facts stay, and the credentials are erased."""
    return SyncStatus.model_validate(caller.sync_off())


@router.post("/sync/unfinished", dependencies=OWNER_ONLY)
def finish_erasure(body: MissedRemote, caller: Target) -> SyncStatus:
    """Give a hub the erasure that it missed. With `unseen`, that erases every fact that it holds now."""
    backend_of(caller).callers.finish_erasure(caller.name, body.remote, body.token)
    return get_sync_status(caller)


@router.delete("/sync/unfinished", dependencies=OWNER_ONLY)
def abandon_erasure(caller: Target, remote: Annotated[str, Query(description="As in `unfinished`.")]) -> SyncStatus:
    """Stop warning of a hub, which keeps what it has."""
    backend_of(caller).callers.abandon_erasure(caller.name, remote)
    return get_sync_status(caller)
