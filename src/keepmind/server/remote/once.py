"""Running a write once, however often it is sent and to whichever nodes.

A call has a random key, which the client makes and throws away when the call returns. The server never stores it. The
receipt's id and the cipher for its result both come from that key, so the database holds nothing that can be read.
"""

import contextlib
import hashlib
import os
import time
from collections.abc import Callable
from dataclasses import replace

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from keepmind.backend.remote import wire
from keepmind.backend.remote.encoding import encode_result, to_bytes
from keepmind.errors import KeepmindError, ResultLost, StorageError
from keepmind.facts.values import Event
from keepmind.jobs.threads import stepping_aside
from keepmind.server.http.refusals import CallRunning
from keepmind.server.remote.walking import changed
from keepmind.store import receipts
from keepmind.store.database import Database
from keepmind.store.receipts import AlreadyClaimed, Claim, Receipt

_NONCE_BYTES = 12
_WAIT_SECONDS, _PAUSE_SECONDS = 1.0, 0.05


def run_once(db: Database, caller: str, request: bytes, work: Callable[[], object]) -> bytes:
    """The encoded result of `work`, or that of an earlier attempt. `request` is all of the call, with its key."""
    digest = hashlib.sha512(f"{caller}\n".encode() + request).digest()
    claim, cipher = Claim(digest[:32].hex(), caller, wire.RECEIPT_SECONDS), AESGCM(digest[32:])
    if _receipt(db, claim) is None:
        try:
            result = _run(db, claim, cipher, work)
            if not _was_overtaken(db, claim):
                return result
        except (AlreadyClaimed, KeepmindError):
            if not _was_overtaken(db, claim):
                raise
    return _earlier_result(db, claim, cipher)


def _run(db: Database, claim: Claim, cipher: AESGCM, work: Callable[[], object]) -> bytes:
    sealed = receipts.DROPPED
    try:
        with db.claiming(claim):
            result = work()
        encoded, kept = to_bytes(encode_result(result)), changed(result, _without_forgotten_text)
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + cipher.encrypt(nonce, encoded if kept is result else to_bytes(encode_result(kept)), None)
        return encoded
    finally:
        if claim.is_held:
            # The write is durable. Failing to note its result must not make it look undone.
            with contextlib.suppress(StorageError), db.write(claim.caller) as tx:
                receipts.finish(tx.connection, claim, sealed)


def _was_overtaken(db: Database, claim: Claim) -> bool:
    """An attempt that another overtook may find nothing left to do, or fail on what the other has written."""
    return not claim.is_held and _receipt(db, claim) is not None


def _earlier_result(db: Database, claim: Claim, cipher: AESGCM) -> bytes:
    deadline = time.monotonic() + _WAIT_SECONDS
    while (receipt := _receipt(db, claim)) and receipt.result is None:
        if time.monotonic() > deadline:
            raise CallRunning("An earlier attempt at this call is still running, or its server stopped.")
        with stepping_aside():
            time.sleep(_PAUSE_SECONDS)
    if not (receipt and receipt.result):
        raise ResultLost("An earlier attempt at this call wrote to the store, and its result is no longer kept.")
    return cipher.decrypt(receipt.result[:_NONCE_BYTES], receipt.result[_NONCE_BYTES:], None)


def _receipt(db: Database, claim: Claim) -> Receipt | None:
    with db.read() as tx:
        return receipts.find(tx.connection, claim.id)


def _without_forgotten_text(value: object) -> object:
    """The result of a forget names the fact one last time. That is not kept, even in cipher."""
    return replace(value, previous_text=None) if isinstance(value, Event) and value.kind == "deleted" else value
