"""Reaching a hub: a keepmind server, or a database that the device opens itself."""

import contextlib
import functools
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from keepmind import limits
from keepmind._util.checks import dump_json, storable
from keepmind._util.foreign_json import load_json
from keepmind.errors import InvalidInput, KeepmindError, SyncError
from keepmind.facts.scope import Scope
from keepmind.store import probes
from keepmind.store.database import Database
from keepmind.syncing import hub
from keepmind.syncing.address import Address
from keepmind.syncing.protocol import PROBE_HEADER, Answer, Offer, VersionRefused
from keepmind.syncing.values import TOKEN_REFUSED

if TYPE_CHECKING:
    import ssl

    import httpx2

_CONNECT_SECONDS, _SILENT_SECONDS = 10, 60
_QUOTED_CHARS = 300
_RATE_LIMIT_RETRIES = 3


class LocalSide(NamedTuple):
    """This store's side of a sync."""

    db: Database
    scope: Scope
    caller: str


class Remote(NamedTuple):
    name: str
    """Its address, without credentials."""
    exchange: Callable[[Offer], Answer]
    """Raises `SyncError`, whatever went wrong."""


def connect(address: Address, local: LocalSide) -> contextlib.AbstractContextManager[Remote]:
    return _server(address, None) if address.kind == "server" else _database(address, local, None)


@contextlib.contextmanager
def connect_anew(address: Address, local: LocalSide) -> Iterator[Remote]:
    """For a remote that is being set: a file is made if there is none, and this store itself is refused."""
    with (
        probes.planted(local.db) as probe,
        _server(address, probe) if address.kind == "server" else _database(address, local, probe) as remote,
    ):
        yield remote


def is_new_file(address: Address) -> bool:
    """Whether `connect_anew` would make the hub."""
    path = Path(address.target)
    return address.kind == "file" and path.parent.is_dir() and not path.exists()


@contextlib.contextmanager
def _database(address: Address, local: LocalSide, probe: str | None) -> Iterator[Remote]:
    # A drive that is not mounted must not get an empty hub in its place.
    needed = os.path.dirname(address.target) if probe else address.target  # noqa: PTH120
    if address.kind == "file" and not os.path.exists(needed):  # noqa: PTH110
        raise SyncError(f"The remote cannot be reached: {needed} does not exist.")
    with _as_sync_error():
        db = Database(address.target)
    caller = address.token or local.caller
    scope = Scope(caller) if address.token else local.scope

    def exchange(offer: Offer) -> Answer:
        with _as_sync_error():
            return hub.exchange(db, scope, caller, offer)

    with contextlib.closing(db):
        if probe and scope == local.scope and probes.is_here(db, probe):
            raise InvalidInput("That is this store itself. The remote must be another one.", param="remote")
        yield Remote(db.location, exchange)


@contextlib.contextmanager
def _as_sync_error() -> Iterator[None]:
    try:
        yield
    except KeepmindError as error:
        raise SyncError(f"The remote cannot be used. {error.message}") from None


@contextlib.contextmanager
def _server(address: Address, probe: str | None) -> Iterator[Remote]:
    import httpx2

    if not address.token:
        raise SyncError(f"{address.target} needs a token. Make one there with `keepmind token NAME`.", param="token")
    headers = {"Authorization": f"Bearer {address.token}", "Content-Type": "application/json"}
    headers |= {PROBE_HEADER: probe} if probe else {}
    timeout = httpx2.Timeout(_SILENT_SECONDS, connect=_CONNECT_SECONDS)

    def exchange(offer: Offer, retries: int = _RATE_LIMIT_RETRIES) -> Answer:
        try:
            with client.stream("POST", f"{address.target}/api/sync", content=dump_json(offer.to_json())) as response:
                # A transfer of many pages can outrun the hub's limit of requests a second.
                if not (retries and response.status_code == 429 and response.headers.get("retry-after") == "1"):
                    return _read_answer(address, response)
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            cause = _quoted(re.sub(r"\[(Errno|WinError) -?\d+\] ", "", str(error)) or type(error).__name__, address)
            raise SyncError(f"{address.target} cannot be reached: {cause}.") from None
        time.sleep(1)
        return exchange(offer, retries - 1)

    try:
        # A redirect is not followed: facts go to the address that the person gave, and nowhere else.
        client = httpx2.Client(headers=headers, timeout=timeout, follow_redirects=False, verify=_certificates())
    except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
        cause = _quoted(str(error), address)
        raise SyncError(f"The environment's proxy or certificate settings cannot be used: {cause}.") from None
    with client:
        yield Remote(address.target, exchange)


@functools.cache
def _certificates() -> "ssl.SSLContext":
    """Loading them takes longer than a whole idle sync."""
    import httpx2

    return httpx2.create_ssl_context()


def _read_answer(address: Address, response: "httpx2.Response") -> Answer:
    body = bytearray()
    for piece in response.iter_bytes():
        body += piece
        if len(body) > limits.REQUEST_BYTES:
            raise SyncError(f"{address.target} sent more than the limit of {limits.REQUEST_BYTES >> 20} MB.")
    try:
        value = load_json(body)
    except (ValueError, RecursionError):
        value = None
    if response.status_code != 200:
        error = value.get("error") if isinstance(value, dict) else None
        param = error.get("param") if response.status_code == 400 and isinstance(error, dict) else None
        if param == PROBE_HEADER and PROBE_HEADER in response.request.headers:
            raise InvalidInput(hub.ITSELF, param="remote")
        raise (VersionRefused if param == "version" else SyncError)(_refusal(address, response, error))
    try:
        return Answer.from_json(value)
    except KeepmindError as error:
        cause = _quoted(error.message, address)
        raise SyncError(f"{address.target} did not answer as a keepmind server does: {cause}.") from None


def _refusal(address: Address, response: "httpx2.Response", error: object) -> str:
    status = response.status_code
    if response.is_redirect:
        place = _quoted(response.headers.get("location", "another address"), address)
        return f"{address.target} redirects to {place}. If that is your hub, set it as the remote."
    message = error.get("message") if isinstance(error, dict) else None
    said = f": {_quoted(message, address)}." if isinstance(message, str) else "."
    if status in (401, 403):
        return f"{address.target} {TOKEN_REFUSED} ({status}){said}"
    if status in (404, 405):
        return f"{address.target} is not a keepmind server: it has no /api/sync ({status})."
    return f"{address.target} {'failed' if status >= 500 else 'refused the exchange'} ({status}){said}"


def _quoted(text: str, address: Address) -> str:
    """Another program's words, fit to be stored and shown."""
    words = storable(text.replace(address.token or "\0", "…").replace("\0", " ")).split()
    return " ".join(words)[:_QUOTED_CHARS].rstrip(".")
