"""The HTTP server.

`create_app` is imported on first use, so that a program which only issues tokens does not load the web framework.
"""

from typing import TYPE_CHECKING

import lazy_loader  # type: ignore[import-untyped]

if TYPE_CHECKING:
    from keepmind.server.app import create_app
    from keepmind.server.auth.logins import Logins
    from keepmind.server.auth.tokens import Tokens

__all__ = ["Logins", "Tokens", "create_app"]
__getattr__, _, _ = lazy_loader.attach(
    __name__, submod_attrs={"app": ["create_app"], "auth.logins": ["Logins"], "auth.tokens": ["Tokens"]}
)
