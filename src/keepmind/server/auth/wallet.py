"""Sign-in with an Ethereum wallet (EIP-4361). The server writes the message, and each one works once."""

import importlib.util
import re
import secrets
import sys
import threading
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from sqlalchemy import delete, insert, select

from keepmind._util.checks import ADDRESS
from keepmind.errors import InvalidInput, NotFound
from keepmind.server.auth.tokens import Tokens
from keepmind.server.http.refusals import Unauthorized
from keepmind.settings import WalletSettings
from keepmind.store.database import Database
from keepmind.store.tables import define

_SECONDS = 300
_NEWEST_TRIED = 8
_SIGNATURE = re.compile(r"(?:0x)?([0-9a-f]{130})", re.IGNORECASE | re.ASCII)
# No caller can have this name.
_LOCK = "\nchallenges"
_importing = threading.Lock()
_challenges = define("challenges", "address nonce message expires_at")


def check_installed(settings: WalletSettings) -> None:
    if settings.enabled and importlib.util.find_spec("eth_account") is None:
        raise InvalidInput("server.wallet.enabled needs the `wallet` extra: install keepmind[wallet].")


class WalletSignIn:
    def __init__(self, db: Database, tokens: Tokens, settings: WalletSettings) -> None:
        check_installed(settings)
        self._db, self._tokens, self._settings = db, tokens, settings

    def challenge(self, address: str, chain_id: int, site: str) -> str:
        """The message to sign. A wallet warns its user unless `site` is the page that asks."""
        address = self._checked(address)
        from eth_utils.address import to_checksum_address

        nonce = secrets.token_hex(16)
        with self._db.write(_LOCK) as tx:
            now = tx.now() // 10**6
            message = (
                f"{urlsplit(site).netloc} wants you to sign in with your Ethereum account:\n"
                f"{to_checksum_address(address)}\n\nSign in to keepmind.\n\n"
                f"URI: {site}\nVersion: 1\nChain ID: {chain_id}\nNonce: {nonce}\n"
                f"Issued At: {_written(now)}\nExpiration Time: {_written(now + _SECONDS)}"
            )
            tx.execute(delete(_challenges).where(_challenges.c.expires_at <= now))
            tx.execute(insert(_challenges).values((address, nonce, message, now + _SECONDS)))
        return message

    def verify(self, address: str, signature: str, message: str | None = None) -> str:
        """A token for the address. Without `message`, its newest challenges are tried."""
        address = self._checked(address)
        if not (digits := _SIGNATURE.fullmatch(signature)):
            raise InvalidInput("signature must be 65 bytes in hexadecimal.", param="signature")
        own = _challenges.c.address == address
        with self._db.read() as tx:
            query = select(_challenges.c.nonce, _challenges.c.message).order_by(_challenges.c.expires_at.desc())
            query = query.where(own, _challenges.c.expires_at > tx.now() // 10**6)
            if named := re.search(r"^Nonce: ([0-9a-f]{32})$", message or "", re.MULTILINE):
                query = query.where(_challenges.c.nonce == named[1])
            waiting = tx.execute(query.limit(_NEWEST_TRIED)).all()
        nonce = next((row.nonce for row in waiting if _signer(row.message, digits[1]) == address), None)
        if nonce is not None:
            with self._db.write(_LOCK) as tx:
                unused = tx.execute(delete(_challenges).where(own, _challenges.c.nonce == nonce)).rowcount
            if unused:
                is_owner = address == (self._settings.owner or "").lower()
                return self._tokens.issue(address, owner=is_owner, lifetime=timedelta(hours=self._settings.token_hours))
        raise Unauthorized("The signature fits no open challenge of that address. Ask for a new challenge.")

    def _checked(self, address: str) -> str:
        if not self._settings.enabled:
            raise NotFound("Wallet sign-in is off. The setting server.wallet.enabled turns it on.")
        if not ADDRESS.fullmatch(address):
            raise InvalidInput("address must be 0x and 40 hexadecimal digits.", param="address")
        return address.lower()


def _signer(message: str, signature: str) -> str | None:
    with _importing:
        # The import raises the recursion limit so far that nested JSON could crash any library's parser.
        limit = sys.getrecursionlimit()
        from eth_account import Account
        from eth_account.messages import encode_defunct

        sys.setrecursionlimit(limit)

    try:
        return str(Account.recover_message(encode_defunct(text=message), signature=bytes.fromhex(signature))).lower()
    except Exception:
        # The libraries below share no error type for bytes that are no signature.
        return None


def _written(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
