"""Serves the files under `static/` as they are written."""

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
    "Cache-Control": "no-cache",
}


class _File(NamedTuple):
    content: bytes
    media_type: str
    etag: str


@functools.cache
def _files() -> dict[str, _File]:
    """Every file, by its relative path. A request is looked up in this dict, so it never chooses a path on disk."""
    files = {}
    for path in _FOLDER.rglob("*"):
        if media_type := _TYPES.get(path.suffix):
            content = path.read_bytes()
            etag = f'"{hashlib.sha256(content).hexdigest()[:20]}"'
            files[path.relative_to(_FOLDER).as_posix()] = _File(content, media_type, etag)
    return files


async def _serve(request: Request) -> Response:
    file = _files().get(request.path_params.get("path", "index.html"))
    if file is None:
        raise HTTPException(404, "The console has no such file.")
    headers = {**_HEADERS, "ETag": file.etag}
    if file.etag in request.headers.get("If-None-Match", ""):
        return Response(status_code=304, headers=headers)
    return Response(file.content, media_type=file.media_type, headers=headers)


routes = [
    Route("/", _serve, name="console", include_in_schema=False),
    Route("/console/{path:path}", _serve, name="console_file", include_in_schema=False),
]
