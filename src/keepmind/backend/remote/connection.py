"""Requests to a server, with their timeout and their retries."""

import functools
import json
import random
import re
import ssl
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import httpx2

from keepmind import limits
from keepmind._util.checks import check_line
from keepmind.backend.remote import wire
from keepmind.backend.remote.decoding import MALFORMED
from keepmind.backend.remote.encoding import to_bytes
from keepmind.errors import InvalidInput, KeepmindError, LimitExceeded, StorageError, TryLater, Unreachable

_Result = TypeVar("_Result")

_LONGEST = 8_192
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 8.0
_RETRYING_SECONDS = wire.RECEIPT_SECONDS / 4
_MAYBE_DONE = "The call may have been carried out."


class Connection:
    """Threads may share it."""

    def __init__(self, url: str, token: str, timeout: float, retries: int, http: httpx2.Client | None) -> None:
        if isinstance(timeout, bool) or not (isinstance(timeout, int | float) and 0 < timeout <= _RETRYING_SECONDS):
            message = f"timeout must be seconds, above 0 and at most {_RETRYING_SECONDS:g}, not {timeout!r:.40}."
            raise InvalidInput(message, param="timeout")
        if type(retries) is not int or retries < 0:
            raise InvalidInput(f"retries must be a whole number of 0 or more, not {retries!r:.40}.", param="retries")
        self.url, self._timeout, self._retries = _root_of(url), timeout, retries
        self._headers = {"Authorization": f"Bearer {_checked_token(token)}", "Content-Type": "application/json"}
        self._http = http or _new_client()
        self._close_own_client = weakref.finalize(self, self._http.close) if http is None else None
        self._closed = False

    def close(self) -> None:
        self._closed = True
        if self._close_own_client:
            self._close_own_client()

    def post(self, path: str, body: Any, read: Callable[[Any], _Result], *, writes: bool = False) -> _Result:
        """Every attempt sends the same bytes, which is how the server knows a retry."""
        content = to_bytes(body)
        if len(content) > limits.REQUEST_BYTES:
            raise LimitExceeded(f"The request's body is larger than the limit of {limits.REQUEST_BYTES >> 20} MB.")
        give_up_at, attempt, maybe_done = time.monotonic() + _RETRYING_SECONDS, 0, False
        while True:
            if self._closed:
                raise StorageError("This memory is closed.")
            try:
                return self._attempt(path, content, read)
            except (StorageError, TryLater) as error:
                maybe_done |= writes and _may_have_run(error)
                backoff = min(_FIRST_WAIT * 2 ** min(attempt, 10), _LONGEST_WAIT)
                wait = getattr(error, "retry_after", backoff) * random.uniform(1, 1.25)
                attempt += 1
                if attempt > self._retries or wait > _LONGEST_WAIT * 2 or time.monotonic() + wait > give_up_at:
                    if maybe_done:
                        raise Unreachable(f"{error.message} {_MAYBE_DONE}") from error.__cause__
                    raise
            time.sleep(wait)

    def _attempt(self, path: str, content: bytes, read: Callable[[Any], _Result]) -> _Result:
        try:
            response, answer = self._exchange(path, content)
        except httpx2.TimeoutException as error:
            raise Unreachable(f"{self.url} gave no answer in {self._timeout:g} seconds.") from error
        except httpx2.HTTPError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise Unreachable(f"{self.url} cannot be reached: {cause}.") from error
        try:
            if response.status_code == 200:
                return read(json.loads(answer))
            refusal = wire.read_error(json.loads(answer))
        except MALFORMED:
            raise self._stranger(response) from None
        if isinstance(refusal, TryLater):
            refusal.retry_after = _retry_after(response)
        raise refusal

    def _exchange(self, path: str, content: bytes) -> tuple[httpx2.Response, bytes]:
        # A redirect is not followed: the token and the text go to the address that was given, and nowhere else.
        options: dict[str, Any] = {"headers": self._headers, "timeout": self._timeout, "follow_redirects": False}
        deadline, answer = time.monotonic() + self._timeout, bytearray()
        with self._http.stream("POST", self.url + path, content=content, **options) as response:
            for piece in response.iter_bytes():
                answer += piece
                # httpx only limits each silence, so an answer that trickles could go on for ever.
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("The answer came too slowly.")
        return response, bytes(answer)

    def _stranger(self, response: httpx2.Response) -> KeepmindError:
        """For an answer that is not keepmind's, such as a proxy's."""
        status = response.status_code
        if response.is_redirect:
            place = response.headers.get("location", "another address")
            return InvalidInput(f"{self.url} redirects to {place!r:.200}. Connect to that address.", param="url")
        if status == 413:
            return LimitExceeded(f"A proxy in front of {self.url} refused the request as too large (413).")
        if status >= 500 or status in (408, 429):
            return Unreachable(f"{self.url} cannot be reached: what stands in front of it answered {status}.")
        return InvalidInput(f"{self.url} did not answer as this version of keepmind does ({status}).", param="url")


def _may_have_run(error: KeepmindError) -> bool:
    if isinstance(error, Unreachable):
        return not isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout)
    return error.code == "call_running"


def _retry_after(response: httpx2.Response) -> int:
    given = response.headers.get("retry-after", "")
    return int(given[:9]) if given.isdecimal() else 1


def _root_of(url: object) -> str:
    """Without what comes along when the console's link or the API's address is pasted. No error repeats a password."""
    try:
        parts = httpx2.URL(check_line(url, "url", _LONGEST))
    except (httpx2.InvalidURL, ValueError):
        parts = httpx2.URL()
    if parts.scheme not in ("http", "https") or not parts.host or not 0 < (parts.port or 1) < 2**16:
        raise InvalidInput("url must be a server's address, such as https://memory.example.com.", param="url")
    if parts.userinfo:
        raise InvalidInput("A server's address takes no user name or password. Give a token.", param="url")
    return re.sub(r"(?<!/)(/api)?/*$", "", str(parts.copy_with(query=None, fragment=None)), count=1)


def _checked_token(token: object) -> str:
    text = check_line(token, "token", _LONGEST).removeprefix("Bearer ")
    if not re.fullmatch("[!-~]+", text):
        raise InvalidInput("token holds a space or another character that no token has.", param="token")
    return text


def _new_client() -> httpx2.Client:
    try:
        return httpx2.Client(verify=_certificates())
    except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
        raise Unreachable("The environment's proxy or certificate settings cannot be used.") from error


@functools.cache
def _certificates() -> ssl.SSLContext:
    """Loading them takes longer than a call."""
    return httpx2.create_ssl_context()
