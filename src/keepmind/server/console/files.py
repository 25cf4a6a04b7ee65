"""Serves the files under `static/` as they are written.

The page names its hundred or so modules under a folder that changes with their content. So a browser can keep them, and
need not ask about each one again at every load.
"""

import functools
import hashlib
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_FOLDER = Path(__file__).with_name("static")
# Not `mimetypes`: some systems call a script plain text, and browsers then refuse the module.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types markdown",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
_FOR_GOOD = "public, max-age=31536000, immutable"


class _File(NamedTuple):
    content: bytes
    media_type: str
    etag: str


@functools.cache
def _files() -> dict[str, _File]:
    """Every file, by its relative path. A request is looked up in this dict, so it never chooses a path on disk."""
    files = {}
    for path in sorted(_FOLDER.rglob("*")):
        if media_type := _TYPES.get(path.suffix):
            files[path.relative_to(_FOLDER).as_posix()] = _file(path.read_bytes(), media_type)
    return files


@functools.cache
def _edition() -> str:
    return _digest(repr([(path, file.etag) for path, file in _files().items()]).encode())


@functools.cache
def _page() -> _File:
    page = _files()["index.html"]
    return _file(page.content.replace(b'="console/', f'="console/@{_edition()}/'.encode()), page.media_type)


def _file(content: bytes, media_type: str) -> _File:
    return _File(content, media_type, f'"{_digest(content)}"')


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


async def _serve(request: Request) -> Response:
    path, edition = request.path_params.get("path"), request.path_params.get("edition")
    file = _page() if path is None else _files().get(path)
    if file is None:
        raise HTTPException(404, "The console has no such file.")
    # During an upgrade, the page may have come from a node with another edition.
    headers = {**_HEADERS, "ETag": file.etag, "Cache-Control": _FOR_GOOD if edition == _edition() else "no-cache"}
    if file.etag in request.headers.get("If-None-Match", ""):
        return Response(status_code=304, headers=headers)
    return Response(file.content, media_type=file.media_type, headers=headers)


routes = [
    Route("/", _serve, name="console", include_in_schema=False),
    Route("/console/@{edition}/{path:path}", _serve, name="console_edition", include_in_schema=False),
    Route("/console/{path:path}", _serve, name="console_file", include_in_schema=False),
]
