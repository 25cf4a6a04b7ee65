"""Reading a `postgresql://` URL. No error shows any part of its password."""

import re
from typing import Any

import psycopg

from keepmind.errors import InvalidInput

_STRAY_AT = re.compile(r"[^@/]*[@/][^?]*@")
_QUERY = re.compile(r"(?:[^@/]*@)?[^?]*\?([^@]*)")
_PARAMETER = re.compile(r"([\w.-]{1,60})=")
_ESCAPES = "In a name or password, write @ as %40, / as %2F and & as %26."


def connection_options(url: str) -> dict[str, Any]:
    """Return what the URL says, as arguments for `psycopg.connect`. Raises `InvalidInput` if it cannot be read."""
    rest = url.partition("://")[2]
    # With an unescaped @ or /, part of the password would be read as the host, and error messages would show it.
    if _STRAY_AT.match(rest):
        raise InvalidInput(f"The PostgreSQL URL is malformed. {_ESCAPES}")
    try:
        return psycopg.conninfo.conninfo_to_dict(f"postgresql://{rest}")
    except psycopg.Error:
        # The driver's message would repeat the URL, password and all.
        raise InvalidInput(_fault_in(rest)) from None


def _fault_in(rest: str) -> str:
    query, follows_secret = _QUERY.fullmatch(rest), False
    known = {"ssl", "requiressl", *(option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults())}
    for part in query[1].split("&") if query else ():
        name = found[1] if (found := _PARAMETER.match(part)) else ""
        if name == "pgbouncer":
            return "The PostgreSQL URL has the unknown parameter pgbouncer. Remove it: PgBouncer needs no setting."
        if name not in known and follows_secret:  # It may be the rest of that secret.
            return f"The PostgreSQL URL has an unknown parameter after its password. {_ESCAPES}"
        if name and name not in known:
            return f"The PostgreSQL URL has the unknown parameter {name}. Only libpq's connection parameters work."
        follows_secret = follows_secret or name.endswith(("password", "secret", "_key"))
    return "The PostgreSQL URL is malformed. Write postgresql://user@host:5432/name."
