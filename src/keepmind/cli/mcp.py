"""`keepmind mcp`."""

from typing import Annotated

import typer

from keepmind.cli.invocation import Invocation


def mcp(
    run: Invocation,
    channel: Annotated[str | None, typer.Option(metavar="NAME", help="Offer only this channel's tools.")] = None,
) -> None:
    """Serve the memory tools to an MCP client, on standard input and output."""
    from keepmind.server.mcp.service import serve_stdio
    from keepmind.sync import BackgroundSync

    run.enter_context(BackgroundSync(run.memory, run.caller.name))
    serve_stdio(run.caller, channel)
