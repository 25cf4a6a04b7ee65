"""The console: static files that call only the public API. Their addresses are relative, so any prefix works."""

from keepmind.server.console.files import routes

__all__ = ["routes"]
