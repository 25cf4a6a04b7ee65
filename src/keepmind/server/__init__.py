"""The HTTP server.

`create_app` is imported on first use, so that a program which only issues tokens does not load the web framework.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keepmind.server.app import create_app
    from keepmind.server.auth.tokens import Tokens

__all__ = ["Tokens", "create_app"]


def __getattr__(name: str) -> Any:
    if name == "create_app":
        from keepmind.server.app import create_app

        return create_app
    if name == "Tokens":
        from keepmind.server.auth.tokens import Tokens

        return Tokens
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
