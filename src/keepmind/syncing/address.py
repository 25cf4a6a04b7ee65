"""Where a hub is, and the credentials for it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from keepmind._util.checks import check_caller, check_line
from keepmind.errors import InvalidInput

_LONGEST = 8_192
_FILE_ENDINGS = (".db", ".sqlite", ".sqlite3")
_FORMS = "Give a keepmind server's https:// address, a postgresql:// URL, or the path of a .db file."


@dataclass(frozen=True)
class Address:
    """On a database, which has no tokens, `token` is the name of the caller there."""

    kind: Literal["server", "postgres", "file"]
    target: str = field(repr=False)
    token: str | None = field(repr=False)


def read_address(remote: object, token: object) -> Address:
    """No error repeats its input, which may hold a password."""
    is_path = isinstance(remote, os.PathLike)
    text = check_line(os.fspath(remote) if isinstance(remote, os.PathLike) else remote, "remote", _LONGEST)
    given = None if token in (None, "") else check_line(token, "token", _LONGEST)
    scheme, separator, rest = text.partition("://")
    scheme = scheme.lower() if separator else ""
    if scheme in ("http", "https"):
        if given and not re.fullmatch("[!-~]+", given := given.removeprefix("Bearer ")):
            raise InvalidInput("token holds a space or another character that no token has.", param="token")
        return Address("server", _server_root(text), given)
    if scheme in ("postgresql", "postgres", "postgresql+psycopg"):
        return Address("postgres", text, _caller_there(given))
    if scheme == "sqlite" and rest.startswith("/"):
        return Address("file", _absolute(rest[1:]), _caller_there(given))
    # A host name typed without its scheme must not become a new file.
    if not separator and (is_path or text.lower().endswith(_FILE_ENDINGS) or os.path.isfile(text)):  # noqa: PTH113
        return Address("file", _absolute(text), _caller_there(given))
    raise InvalidInput(f"That is not a remote. {_FORMS}", param="remote")


def _server_root(url: str) -> str:
    """Without the parts that come along when the console's link or the API's address is pasted."""
    try:
        parts = urlsplit(url)
        usable = bool(parts.hostname) and parts.port != 0 and " " not in url
    except ValueError:
        usable = False
    if not usable:
        raise InvalidInput(f"The remote's address is malformed. {_FORMS}", param="remote")
    if "@" in parts.netloc:
        raise InvalidInput("A server's address takes no user name or password. Give a token.", param="remote")
    return f"{parts.scheme}://{parts.netloc}{re.sub(r'(/api(/sync)?)?/*$', '', parts.path)}"


def _caller_there(name: str | None) -> str | None:
    if name is None:
        return None
    if name.startswith("eyJ") and name.count(".") == 2:
        raise InvalidInput("A database takes no token. Leave it out, or give a caller's name there.", param="token")
    return check_caller(name)


def _absolute(path: str) -> str:
    return str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111
