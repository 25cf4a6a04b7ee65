"""Erasing a caller together with every way that they have to sign in."""

import contextlib
from collections.abc import Iterator

from keepmind._util.checks import OWNER
from keepmind.access import challenges, logins, tokens
from keepmind.errors import InvalidInput, NotFound
from keepmind.settings import OidcSettings
from keepmind.store.database import DEPLOYMENT, Database


@contextlib.contextmanager
def shut_out(db: Database, caller: str) -> Iterator[None]:
    """End the caller's tokens durably, and then let the block erase their data. After a kill, do both again."""
    if caller == OWNER:
        raise InvalidInput("The owner cannot be shut out. Revoke the owner's tokens one by one.", param="revoke")
    with db.write(DEPLOYMENT) as tx:
        challenges.remove_all(tx, caller)
        tokens.remove_all(tx, caller)
        logins.end_tokens(tx, caller)
    yield
    with db.write(DEPLOYMENT) as tx:
        logins.release(tx, caller)
    db.scrub()


def refuse_subject(db: Database, settings: OidcSettings, name: str) -> None:
    """Erasing a company's subject in place of its caller would seem to succeed, and erase nothing."""
    if settings.issuer is None:
        return
    id = logins.SubjectIds(db, settings).of(name)
    with db.read() as tx:
        if (caller := logins.get(tx, id).name) and not logins.is_known(tx, name):
            raise NotFound(f"There is no such caller. That is a company's subject, whose caller is {caller}.")
