"""The keys that a company's issuer publishes. They are fetched in a thread, one fetch at a time, and only so often."""

import asyncio
import logging
import ssl
import threading
import time
from concurrent.futures import Future

import httpx2
import jwt

from keepmind.server.auth.quotas import RateLimiter
from keepmind.server.http.refusals import IssuerUnavailable, RateLimited
from keepmind.settings import OidcSettings

log = logging.getLogger("keepmind.server")

_FRESH_SECONDS, _USABLE_SECONDS = 300, 3600
_SILENT_SECONDS, _WAIT_SECONDS, _ABANDON_SECONDS = 5, 8, 60
_PAUSE_AFTER_FAILURE_SECONDS = 2
_FETCHES_AT_ONCE, _SECONDS_PER_FETCH = 3, 10
# Some firewalls in front of issuers refuse urllib's own name.
_HEADERS = {"User-Agent": "keepmind", "Accept": "application/json"}


class IssuerKeys:
    """PyJWT's client fetches and reads the keys. They are cached here, because its cache is locked during a fetch."""

    def __init__(self, settings: OidcSettings) -> None:
        self._settings = settings
        self._client: jwt.PyJWKClient | None = None
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = self._failed_at = self._began_at = float("-inf")
        self._fetching: Future[None] | None = None
        self._allowance = RateLimiter(1 / _SECONDS_PER_FETCH, _FETCHES_AT_ONCE, "fetches")
        self._starting = threading.Lock()

    def cached(self) -> list[jwt.PyJWK]:
        """The keys at hand. Ageing ones are used while newer ones are fetched, and through a short outage."""
        age = time.monotonic() - self._fetched_at
        if age > _USABLE_SECONDS:
            return []
        if age > _FRESH_SECONDS:
            self._fetch_if_allowed()
        return self._keys

    async def newest(self) -> list[jwt.PyJWK]:
        """Fetch the keys again, unless that has been done too often lately.

        Raises:
            IssuerUnavailable: The latest fetch failed, or is taking too long.
        """
        is_late = False
        if fetching := self._fetch_if_allowed():
            _, waiting = await asyncio.wait([asyncio.wrap_future(fetching)], timeout=_WAIT_SECONDS)
            is_late = bool(waiting)
        if is_late or self._failed_at > self._fetched_at:
            message = "The token cannot be checked, because its issuer's keys cannot be fetched. The log says why."
            raise IssuerUnavailable(message, _PAUSE_AFTER_FAILURE_SECONDS)
        return self._keys

    def _fetch_if_allowed(self) -> Future[None] | None:
        with self._starting:
            now = time.monotonic()
            if self._fetching and not self._fetching.done() and now - self._began_at < _ABANDON_SECONDS:
                return self._fetching
            if not self._may_fetch(now):
                return None
            fetching: Future[None] = Future()
            # A daemon, so that an issuer that hangs cannot hold up the server's exit.
            threading.Thread(target=self._fetch, args=(fetching,), name="keepmind-issuer", daemon=True).start()
            self._fetching, self._began_at = fetching, now
            return fetching

    def _may_fetch(self, now: float) -> bool:
        if self._failed_at > self._fetched_at:
            return now - self._failed_at >= _PAUSE_AFTER_FAILURE_SECONDS
        try:
            self._allowance.take("")
        except RateLimited:
            return False
        return True

    def _fetch(self, fetching: Future[None]) -> None:
        try:
            client = self._client = self._client or self._new_client()
            self._keys = [key for key in client.get_jwk_set().keys if key.public_key_use in ("sig", None)]
            self._fetched_at = time.monotonic()
        except Exception as error:
            # The error is about the issuer's public documents, so its text holds nothing of a caller's.
            place = self._client.uri if self._client else self._discovery_url
            log.warning("The keys of server.oidc.issuer cannot be fetched from %s: %.300s", place, error)
            # The keys may have moved, so the next fetch reads the discovery document again.
            self._client, self._failed_at = None, time.monotonic()
        finally:
            fetching.set_result(None)

    @property
    def _discovery_url(self) -> str:
        return f"{(self._settings.issuer or '').rstrip('/')}/.well-known/openid-configuration"

    def _new_client(self) -> jwt.PyJWKClient:
        url = self._settings.jwks_url or self._discovered_url()
        return jwt.PyJWKClient(url, cache_jwk_set=False, headers=_HEADERS, timeout=_SILENT_SECONDS)

    def _discovered_url(self) -> str:
        # The system's certificates, which PyJWT's client trusts too.
        options = {"headers": _HEADERS, "timeout": _SILENT_SECONDS, "verify": ssl.create_default_context()}
        answer = httpx2.get(self._discovery_url, **options)  # type: ignore[arg-type]
        if answer.status_code != 200:
            raise ValueError(f"it answered {answer.status_code}. Check the setting, or set server.oidc.jwks_url")
        document = answer.json()
        if document.get("issuer") != self._settings.issuer:
            raise ValueError(f"it calls the issuer {document.get('issuer')!r}, and the setting must be exactly that")
        schemes = ("https://",) if self._discovery_url.startswith("https://") else ("https://", "http://")
        if not isinstance(url := document.get("jwks_uri"), str) or not url.startswith(schemes):
            raise ValueError(f"it has no jwks_uri that begins with {' or '.join(schemes)}")
        return url
