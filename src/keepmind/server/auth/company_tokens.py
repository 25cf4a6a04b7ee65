"""Checking the tokens of a company's issuer: the signature, the issuer, the audience and the times."""

import functools
import math
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jwt

from keepmind.server.auth.issuer_keys import IssuerKeys
from keepmind.server.http.refusals import IssuerUnavailable, Unauthorized
from keepmind.settings import OidcSettings

# No HMAC: its key would be the published one, with which anybody could sign.
_RSA = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")
_ALGORITHMS = (*_RSA, "ES256", "ES256K", "ES384", "ES512", "EdDSA")
_CLOCK_AHEAD_SECONDS = 60
_LAST_SECOND = 253_402_300_799
"""Of the year 9999."""
# The result of a decoding is cached, so the times are checked at each use.
_OPTIONS: Any = dict.fromkeys(("verify_exp", "verify_nbf", "verify_iat", "verify_sub", "verify_jti"), False)
_FOREIGN = "The token is neither this server's nor from the issuer in server.oidc.issuer."


class CompanyToken(NamedTuple):
    """What a token says, once its signature has been checked. Times are Unix seconds."""

    subject: str
    issued_at: int | None
    not_before: int | None
    expires_at: int


class CompanyTokens:
    """Reads the tokens of the issuer in `server.oidc`, without the database."""

    def __init__(self, settings: OidcSettings) -> None:
        self._settings = settings
        self._keys = IssuerKeys(settings)
        # The key is an argument, so a token is checked afresh against each new set of keys.
        self._decode_cached = functools.lru_cache(maxsize=10_000)(self._decode)

    async def read(self, text: str) -> CompanyToken:
        """Check a token. This waits for the issuer only if no cached key has signed it.

        Raises:
            Unauthorized: The token is not good.
            IssuerUnavailable: Its key is not cached, and cannot be fetched.
        """
        header = self._header_of(text)
        known = _fitting(self._keys.cached(), header)
        token = self._signed_by_any(known, text)
        if token is None:
            try:
                token = self._signed_by_any(_fitting(await self._keys.newest(), header), text)
            except IssuerUnavailable:
                if not (known and "kid" in header):
                    raise
        if token is None:
            raise Unauthorized("The token is not signed by any key that its issuer publishes.")
        now = time.time()
        if token.expires_at <= now:
            raise Unauthorized("The token has expired. Get a new one.")
        if max(token.issued_at or 0, token.not_before or 0) > now + _CLOCK_AHEAD_SECONDS:
            raise Unauthorized("The token is not valid yet. Is the issuer's clock, or this server's, wrong?")
        return token

    def _header_of(self, text: str) -> dict[str, Any]:
        """Refuse what can be refused without a key, so that it causes no fetch."""
        try:
            unchecked = jwt.decode_complete(text, options={"verify_signature": False})
        except (jwt.InvalidTokenError, ValueError, RecursionError):
            raise Unauthorized(_FOREIGN) from None
        if unchecked["payload"].get("iss") != self._settings.issuer:
            raise Unauthorized(_FOREIGN)
        header: dict[str, Any] = unchecked["header"]
        if header.get("alg") not in _ALGORITHMS:
            raise Unauthorized(f"A company's token must be signed with one of {', '.join(_ALGORITHMS)}.")
        return header

    def _signed_by_any(self, keys: Iterable[jwt.PyJWK], text: str) -> CompanyToken | None:
        for key in keys:
            try:
                return self._decode_cached(text, key)
            except (jwt.InvalidSignatureError, jwt.InvalidKeyError):
                continue
            except (jwt.InvalidAudienceError, jwt.MissingRequiredClaimError):
                raise Unauthorized("The token is not meant for this server: aud lacks server.oidc.audience.") from None
            except jwt.InvalidTokenError:
                raise Unauthorized("The token is malformed.") from None
        return None

    def _decode(self, text: str, key: jwt.PyJWK) -> CompanyToken:
        settings = self._settings
        claims = jwt.decode(
            text, key.key, _algorithms_of(key), _OPTIONS, audience=settings.audience, issuer=settings.issuer
        )
        subject = claims.get(settings.claim)
        if type(subject) not in (str, int) or not str(subject).strip():
            raise Unauthorized(f"The token has no {settings.claim} (server.oidc.claim) to tell who it is for.")
        # At many issuers, anybody can put another's address in their profile.
        if settings.claim == "email" and claims.get("email_verified") in (False, "false"):
            raise Unauthorized("The issuer has not verified the token's e-mail address.")
        if (expires_at := _time_in(claims, "exp")) is None:
            raise Unauthorized("The token has no exp. One that never expires is not accepted.")
        return CompanyToken(str(subject), _time_in(claims, "iat"), _time_in(claims, "nbf"), expires_at)


def _fitting(keys: Iterable[jwt.PyJWK], header: Mapping[str, Any]) -> list[jwt.PyJWK]:
    return [key for key in keys if header.get("kid") in (None, key.key_id) and header["alg"] in _algorithms_of(key)]


def _algorithms_of(key: jwt.PyJWK) -> tuple[str, ...]:
    """PyJWT also gives the name RS256 to an RSA key that names no algorithm."""
    return _RSA if key.algorithm_name == "RS256" else (key.algorithm_name,)


def _time_in(claims: Mapping[str, Any], name: str) -> int | None:
    if (value := claims.get(name)) is None:
        return None
    if not (type(value) is int or (type(value) is float and math.isfinite(value))):
        raise Unauthorized(f"The token's {name} is not a number of seconds.")
    return int(max(0, min(value, _LAST_SECOND)))
