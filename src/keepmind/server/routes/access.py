"""Signing in, and the owner's view of tokens and a company's logins."""

import re
from datetime import datetime, timedelta
from typing import Annotated, Literal

from fastapi import Query, Request
from pydantic import Field

from keepmind.server.auth.logins import Logins
from keepmind.server.dependencies import OWNER_ONLY, OwnCaller, PathId, Shared, Who, api_router
from keepmind.server.http.shapes import Body, Deleted, ListOf, Shape
from keepmind.settings import ServerSettings
from keepmind.tools.switches import check_channel

router = api_router("access")

_LOOPBACK = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])(?::\d{1,5})?", re.ASCII)


class Methods(Shape):
    wallet: bool


class Challenge(Shape):
    message: str


class Proof(Body):
    address: str
    signature: str
    message: str | None = Field(default=None, description="The challenge that was signed.")


class Session(Shape):
    token: str
    expiresAt: datetime


class Me(Shape):
    object: Literal["me"] = "me"
    caller: str
    owner: bool
    access: Literal["full", "chat"]
    channel: str | None
    expires_at: datetime
    memory_enabled: bool
    memory_only: bool = Field(description="No default model is set, so fixed rules answer.")
    models: list[str]


class NewToken(Body):
    name: str = Field(description="The caller. With `owner`, only a label.")
    owner: bool = False
    channel: str | None = Field(default=None, description="One of `tools.channels`.")
    access: Literal["full", "chat"] = Field(default="full", description="`chat` holds the token to chat access.")
    expires_in: int | None = Field(default=None, ge=1, le=3650 * 86_400, description="Seconds.")


class Token(Shape):
    object: Literal["token"] = "token"
    id: str
    caller: str
    label: str | None
    channel: str | None
    access: Literal["full", "chat"] = Field(description="The token's own. The settings can hold it to `chat` too.")
    created_at: datetime
    expires_at: datetime
    token: str | None = Field(default=None, description="Given once, when it is made.")


class Link(Body):
    caller: str = Field(description="A caller who has data or a token, and is not the owner.")


class Login(Shape):
    object: Literal["login"] = "login"
    subject: str
    caller: str
    previous_caller: str | None = Field(default=None, description="After a link: who they were. That data stays.")


@router.get("/auth/methods")
async def sign_in_methods(services: Shared) -> Methods:
    """How one may sign in, besides with a token."""
    return Methods(wallet=services.settings.server.wallet.enabled)


@router.get("/auth/challenge")
def wallet_challenge(
    request: Request, services: Shared, address: str, chainId: Annotated[int, Query(ge=1, lt=2**63)] = 1
) -> Challenge:
    """An EIP-4361 message for the wallet to sign within five minutes."""
    return Challenge(message=services.wallet.challenge(address, chainId, _site(request, services.settings.server)))


@router.post("/auth/verify")
def wallet_verify(services: Shared, proof: Proof) -> Session:
    """Trade the signature of a challenge for a token."""
    token = services.wallet.verify(proof.address, proof.signature, proof.message)
    return Session(token=token, expiresAt=services.tokens.read(token).expires_at)


@router.get("/me")
def who_am_i(services: Shared, who: Who, caller: OwnCaller) -> Me:
    """The token's caller, and what is open to them."""
    return Me(
        caller=who.name,
        owner=who.is_owner,
        access="full" if who.full_access else "chat",
        channel=who.token.channel,
        expires_at=who.token.expires_at,
        memory_enabled=caller.memory_enabled,
        memory_only=services.agent.memory_only,
        models=services.agent.model_names(),
    )


@router.get("/tokens", dependencies=OWNER_ONLY)
def list_tokens(services: Shared) -> ListOf[Token]:
    """The tokens that work, oldest first."""
    return ListOf[Token].of(services.tokens.list())


@router.post("/tokens", dependencies=OWNER_ONLY, status_code=201)
def create_token(services: Shared, body: NewToken) -> Token:
    """Make a token, as `keepmind token` does."""
    lifetime = None if body.expires_in is None else timedelta(seconds=body.expires_in)
    check_channel(services.settings.tools, body.channel)
    token = services.tokens.issue(
        body.name, owner=body.owner, channel=body.channel, lifetime=lifetime, access=body.access
    )
    label = body.name.strip() if body.owner else None
    return Token.model_validate(services.tokens.read(token)).model_copy(update={"token": token, "label": label})


@router.delete("/tokens/{token_id}", dependencies=OWNER_ONLY)
def revoke_token(services: Shared, token_id: PathId) -> Deleted:
    """Revoke a token, at once and on every node."""
    return Deleted(id=services.tokens.revoke(token_id), object="token.deleted")


@router.get("/logins/{subject}", dependencies=OWNER_ONLY)
def get_login(services: Shared, subject: PathId) -> Login:
    """Which caller a company's subject is."""
    return Login(subject=subject, caller=Logins(services.memory).caller_of(subject))


@router.put("/logins/{subject}", dependencies=OWNER_ONLY)
def link_login(services: Shared, subject: PathId, body: Link) -> Login:
    """Make a company's subject an existing caller."""
    previous = Logins(services.memory).link(subject, body.caller)
    return Login(subject=subject, caller=services.memory.caller(body.caller).name, previous_caller=previous)


@router.delete("/logins/{subject}", dependencies=OWNER_ONLY)
def unlink_login(services: Shared, subject: PathId) -> Deleted:
    """Part a subject from their caller, whose data stays. Their next request gets a new, empty caller."""
    Logins(services.memory).unlink(subject)
    return Deleted(id=subject, object="login.deleted")


def _site(request: Request, settings: ServerSettings) -> str:
    """The site that a challenge names.

    The client must not choose it, or a phishing page could have a challenge in its own name signed, and sign in.
    """
    if (origin := request.headers.get("origin")) in settings.origins and origin != "*":
        return origin
    if settings.public_url:
        return settings.public_url.rstrip("/")
    if not _LOOPBACK.fullmatch(host := request.headers.get("host", "")):
        address, port = request.scope.get("server") or ("localhost", 80)
        host = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
    return f"{request.scope['scheme']}://{host}"
