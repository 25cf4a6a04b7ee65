"""Sign-in with an Ethereum wallet (EIP-4361). The server writes the message, and each one works once."""

import contextlib
import importlib.util
import re
import secrets
import sys
import threading
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from keepmind._util.checks import ADDRESS
from keepmind.access import challenges
from keepmind.api.memory import Memory
from keepmind.errors import InvalidInput, NotFound
from keepmind.server.auth.tokens import Tokens
from keepmind.server.http.refusals import Unauthorized
from keepmind.settings import WalletSettings

_CHALLENGE_SECONDS = 300
_MOST_CHALLENGES_TRIED = 8
_SIGNATURE = re.compile(r"(?:0x)?([0-9a-f]{130})", re.IGNORECASE | re.ASCII)
_importing = threading.Lock()


def check_installed(settings: WalletSettings) -> None:
    """Raise `InvalidInput` if wallet sign-in is on and the library that it needs is missing."""
    if settings.enabled and importlib.util.find_spec("eth_account") is None:
        raise InvalidInput("server.wallet.enabled needs the `wallet` extra: install keepmind[wallet].")


class WalletSignIn:
    """Hands out challenges, and trades their signatures for tokens. Both raise `NotFound` while it is turned off."""

    def __init__(self, memory: Memory, tokens: Tokens) -> None:
        self._db, self._tokens, self._settings = memory.db, tokens, memory.settings.server.wallet
        check_installed(self._settings)

    def challenge(self, address: str, chain_id: int, site: str) -> str:
        """Return a new message for the wallet to sign. A wallet warns its user unless `site` is the page that asks."""
        address = self._checked_address(address)
        from eth_utils.address import to_checksum_address

        nonce, now = secrets.token_hex(16), challenges.now(self._db)
        scheme, domain = urlsplit(site)[:2]
        # A wallet takes a domain with no scheme to be https, and refuses the message on a page that is not.
        asker = domain if scheme == "https" else f"{scheme}://{domain}"
        message = (
            f"{asker} wants you to sign in with your Ethereum account:\n"
            f"{to_checksum_address(address)}\n\nSign in to keepmind.\n\n"
            f"URI: {site}\nVersion: 1\nChain ID: {chain_id}\nNonce: {nonce}\n"
            f"Issued At: {_iso_time(now)}\nExpiration Time: {_iso_time(now + _CHALLENGE_SECONDS)}"
        )
        challenges.add(self._db, address, nonce, message, now + _CHALLENGE_SECONDS)
        return message

    def verify(self, address: str, signature: str, message: str | None = None) -> str:
        """Return a token for the address. Without `message`, the signature is tried on its newest challenges.

        Raises:
            InvalidInput: The address or the signature is malformed.
            Unauthorized: The signature fits none of the address's open challenges.
        """
        address = self._checked_address(address)
        if not (digits := _SIGNATURE.fullmatch(signature)):
            raise InvalidInput("signature must be 65 bytes in hexadecimal.", param="signature")
        named = re.search(r"^Nonce: ([0-9a-f]{32})$", message or "", re.MULTILINE)
        candidates = challenges.unexpired(self._db, address, named[1] if named else None, _MOST_CHALLENGES_TRIED)
        nonce = next((nonce for nonce, text in candidates.items() if _signer(text, digits[1]) == address), None)
        if nonce is not None:
            is_owner = address == (self._settings.owner or "").lower()
            # The token comes first, so that a revocation at any moment removes either it or the challenge.
            token = self._tokens.issue(address, owner=is_owner, lifetime=timedelta(hours=self._settings.token_hours))
            if challenges.use(self._db, address, nonce):
                return token
            with contextlib.suppress(NotFound):
                self._tokens.revoke(token)
        raise Unauthorized("The signature fits no open challenge of that address. Ask for a new challenge.")

    def _checked_address(self, address: str) -> str:
        if not self._settings.enabled:
            raise NotFound("Wallet sign-in is off. The setting server.wallet.enabled turns it on.")
        if not ADDRESS.fullmatch(address):
            raise InvalidInput("address must be 0x and 40 hexadecimal digits.", param="address")
        return address.lower()


def _signer(message: str, signature: str) -> str | None:
    """The address that signed the message, in lower case, or None if the signature is malformed."""
    with _importing:
        # The import raises the recursion limit so far that nested JSON could crash any library's parser.
        limit = sys.getrecursionlimit()
        from eth_account import Account
        from eth_account.messages import encode_defunct

        sys.setrecursionlimit(limit)

    try:
        return str(Account.recover_message(encode_defunct(text=message), signature=bytes.fromhex(signature))).lower()
    except Exception:
        # eth_account and its dependencies raise unrelated error types for a malformed signature.
        return None


def _iso_time(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
