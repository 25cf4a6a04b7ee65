"""What a route can ask for: the services, the identity and the caller. None of these touches the database."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Path, Query, Request
from fastapi.routing import APIRoute
from pydantic import AfterValidator

from keepmind._util.checks import EVERYONE, check_caller
from keepmind.api.caller import Caller
from keepmind.api.facts import Facts
from keepmind.facts.writer import OWNER_WRITES
from keepmind.jobs.threads import in_thread
from keepmind.server.auth.identity import Identity
from keepmind.server.http.refusals import Forbidden, Unauthorized
from keepmind.server.services import Services


async def _services(request: Request) -> Services:
    services: Services = request.scope["keepmind.services"]
    return services


async def _who(request: Request) -> Identity:
    """The identity that the gate put in a request's scope. Raises `Unauthorized` if there is none."""
    identity: Identity | None = request.scope.get("keepmind.identity")
    if identity is None:
        raise Unauthorized("This route needs a token.")
    return identity


async def _own_caller(request: Request) -> Caller:
    services, who = await _services(request), await _who(request)
    return services.memory.caller(who.name)


_CallerQuery = Annotated[str | None, Query(description="For the owner: whose data to reach.")]
_CallerOrEveryoneQuery = Annotated[
    str | None, Query(description="For the owner: whose data to reach, or `*` for everyone's.")
]


async def _target(request: Request, caller: _CallerQuery = None) -> Caller:
    services, who = await _services(request), await _who(request)
    name = who.name if caller is None else caller if caller == EVERYONE else check_caller(caller)
    if name != who.name and not who.is_owner:
        raise Forbidden("Only the owner may name another caller.", param="caller")
    return services.memory.caller(name)


async def _target_or_everyone(request: Request, caller: _CallerOrEveryoneQuery = None) -> Caller | None:
    return None if caller == EVERYONE and (await _who(request)).is_owner else await _target(request, caller)


_ScopeQuery = Annotated[
    Literal["common"] | None, Query(description="`common`: the facts that all read, and only the owner writes.")
]


async def _facts(request: Request, caller: _CallerQuery = None, scope: _ScopeQuery = None) -> Facts:
    target, who = await _target(request, caller), await _who(request)
    if scope is None:
        return target.facts
    if who.is_owner:
        return (await _services(request)).memory.common_facts
    if request.method != "GET":
        raise Forbidden(OWNER_WRITES, param="scope")
    return target.common_facts


async def _owner_only(request: Request) -> None:
    (await _who(request)).require_owner()


async def _full_access(request: Request) -> None:
    (await _who(request)).require_full_access()


Shared = Annotated[Services, Depends(_services)]
"""The application's `Services`."""
Who = Annotated[Identity, Depends(_who)]
"""Who sent the request."""
OwnCaller = Annotated[Caller, Depends(_own_caller)]
"""The token's caller, whatever `?caller=` says. Turns always run as this caller."""
Target = Annotated[Caller, Depends(_target)]
"""The token's caller, or the one that the owner names with `?caller=`."""
TargetOrEveryone = Annotated[Caller | None, Depends(_target_or_everyone)]
"""The same as `Target`, but None when the owner sends `?caller=*`."""
TargetFacts = Annotated[Facts, Depends(_facts)]
"""The facts of `Target`, or with `?scope=common` the common ones."""
PathId = Annotated[str, Path(description="Percent-encoded, a slash as `%2F`."), AfterValidator(lambda id: unquote(id))]
PageSize = Annotated[int, Query(ge=1, le=1000)]

OWNER_ONLY = [Depends(_owner_only)]
FULL_ACCESS = [Depends(_full_access)]


class _OneThreadRoute(APIRoute):
    """Runs a plain `def` route with one hop to a thread. FastAPI makes two: for the call, and to check its result."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        if inspect.iscoroutinefunction(endpoint) or inspect.isasyncgenfunction(endpoint):
            super().__init__(path, endpoint, **options)
            return

        @functools.wraps(endpoint)
        async def awaited(**values: Any) -> Any:
            return await in_thread(endpoint, **values)

        super().__init__(path, awaited, **options)


def api_router(tag: str, **options: Any) -> APIRouter:
    """A router under `/api`. Its plain `def` routes run in a thread, so they may use the store."""
    return APIRouter(prefix="/api", tags=[tag], route_class=_OneThreadRoute, **options)
