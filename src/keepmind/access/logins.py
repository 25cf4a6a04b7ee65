"""Which caller each of a company's subjects is, and which of their tokens have been ended.

A subject is often an e-mail address, so a row has only a keyed hash of it.
"""

import hmac
import json
import secrets
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import delete, insert, select, update

from keepmind.access.tables import logins, tokens
from keepmind.errors import NotFound
from keepmind.settings import OidcSettings
from keepmind.store import callers
from keepmind.store.database import DEPLOYMENT, Database, Transaction
from keepmind.store.statement import Statement, among

_FIND = Statement(select(*logins.c).where(among(logins.c.id, "ids")))


class Login(NamedTuple):
    """One subject's row. Times are Unix seconds."""

    id: str
    name: str | None = None
    """The caller."""
    is_leaving: int = 0
    """The caller is being erased. The name stays until that is done, so that an erasure can be found and repeated."""
    newest_issue: int = 0
    """The latest `iat` that was ahead of our clock. Ending tokens must reach that far."""
    ended_through: int | None = None

    @property
    def caller(self) -> str | None:
        """Who a token that has not been ended signs in as, or None if the subject needs a new caller."""
        return None if self.is_leaving else self.name

    def has_ended(self, issued_at: int | None) -> bool:
        """A token from the very second of the ending, or with no `iat`, cannot be shown to be newer."""
        return self.ended_through is not None and (issued_at is None or issued_at <= self.ended_through)


class SubjectIds:
    """Makes the id of a subject's row. The same text from another issuer, or in another claim, is someone else."""

    def __init__(self, db: Database, settings: OidcSettings) -> None:
        self._key, self._source = db.secret("login_secret").encode(), (settings.issuer, settings.claim)

    def of(self, subject: str) -> str:
        return hmac.digest(self._key, json.dumps([*self._source, subject]).encode(), "sha256").hex()


def find(db: Database, ids: Iterable[str]) -> dict[str, Login]:
    """The rows of those of `ids` that have one."""
    return {row[0]: Login(*row) for row in db.read_once(_FIND, ids=list(ids))}


def get(tx: Transaction, id: str) -> Login:
    """The subject's row, or a blank one."""
    rows = tx.run(_FIND, ids=[id])
    return Login(*rows[0]) if rows else Login(id)


def admit(db: Database, id: str, issued_at: int | None) -> Login:
    """Note a token, and give its subject a new caller unless they have one. An ended token changes nothing."""
    with db.write(DEPLOYMENT) as tx:
        login = get(tx, id)
        if login.has_ended(issued_at):
            return login
        name, newest = login.caller or _unused_name(tx), max(login.newest_issue, issued_at or 0)
        return _change(tx, login, name=name, is_leaving=0, newest_issue=newest)


def link(db: Database, id: str, caller: str | None) -> str | None:
    """Make the subject this caller, or nobody. Returns who they were. Tokens that were ended stay so.

    Raises:
        NotFound: The store knows no such caller.
    """
    with db.write(DEPLOYMENT) as tx:
        if caller is not None and not is_known(tx, caller):
            raise NotFound(f"There is no caller {caller!r}: none of that name has data or a token.", param="caller")
        login = get(tx, id)
        if caller or login.name:
            _change(tx, login, name=caller, is_leaving=0)
        return login.name


def end_tokens(tx: Transaction, caller: str) -> None:
    """Refuse every token that has been issued so far to a subject who is this caller."""
    now = max(tx.now() // 10**6, int(time.time()))
    for row in tx.execute(select(*logins.c).where(logins.c.name == caller)).all():
        login = Login(*row)
        _change(tx, login, is_leaving=1, ended_through=max(now, login.newest_issue, login.ended_through or 0))


def release(tx: Transaction, caller: str) -> None:
    """After an erasure, drop the caller's name. It may tell who they were, and may be given to someone else."""
    leaving = (logins.c.name == caller) & (logins.c.is_leaving == 1)
    tx.execute(update(logins).where(leaving).values(name=None, is_leaving=0))


def is_known(tx: Transaction, name: str) -> bool:
    """Whether a caller of this name has data, a token or a subject."""
    holders = (tokens.c.subject, logins.c.name)
    return bool(callers.state(tx, name).incarnation) or any(
        tx.execute(select(holder).where(holder == name).limit(1)).first() for holder in holders
    )


def _unused_name(tx: Transaction) -> str:
    """It is random, so that nobody can choose it now or come to use it later, and it tells nothing of the subject."""
    while is_known(tx, name := f"oidc-{secrets.token_hex(10)}"):
        pass
    return name


def _change(tx: Transaction, login: Login, **values: Any) -> Login:
    changed = login._replace(**values)
    tx.execute(delete(logins).where(logins.c.id == login.id))
    tx.execute(insert(logins).values(changed._asdict()))
    return changed
