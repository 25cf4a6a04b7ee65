"""`serve`, `token` and `mcp`."""

import re
import sys
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

import typer

from keepmind.cli.invocation import Invocation
from keepmind.cli.output import print_json, print_table, say, when
from keepmind.errors import InvalidInput

_SECONDS_IN_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
_LINK_LIFETIME = timedelta(days=7)


def serve(
    run: Invocation,
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 is all of them.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes.")] = 1,
    link: Annotated[bool, typer.Option(help="Print a link that signs the owner in.")] = True,
) -> None:
    """Serve the console and the HTTP API."""
    from keepmind.server import process
    from keepmind.server.auth.tokens import Tokens

    run.default_timezone = "UTC"  # A server's answers must not depend on the machine that runs it.
    memory = run.memory
    listener = run.enter_context(process.listen(host, port))
    url = process.url_of(listener)
    token = Tokens(memory).issue("sign-in link", owner=True, lifetime=_LINK_LIFETIME) if link else None
    sign_in = token and f"{url}/#token={token}"

    def announce() -> None:
        if run.json:
            print_json({"url": url, "sign_in": sign_in})
        else:
            say(f"keepmind is serving {memory.db.location} at {url}")
            if sign_in:
                say(f"Sign in as the owner: {sign_in}")
        sys.stdout.flush()

    process.serve(memory, run.db, listener, workers, announce)


def token(
    run: Invocation,
    name: Annotated[str | None, typer.Argument(help="The caller. With --owner, only a label.")] = None,
    owner: Annotated[bool, typer.Option("--owner", help="Make a token for the owner.")] = False,
    channel: Annotated[str | None, typer.Option(help="Hold its turns to this channel's tools.")] = None,
    access: Annotated[
        Literal["full", "chat"] | None, typer.Option(help="chat: it may only run turns and manage its transcripts.")
    ] = None,
    expires: Annotated[
        str | None, typer.Option(metavar="AFTER", help="Such as 12h or 30d. Default: server.token_days.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the tokens that work, or those of NAME.")] = False,
    revoke: Annotated[str | None, typer.Option(metavar="ID_OR_TOKEN", help="Revoke a token.")] = None,
) -> None:
    """Make, list or revoke bearer tokens for the server."""
    from keepmind.server.auth.tokens import Tokens
    from keepmind.tools.switches import check_channel

    creating = bool(owner or channel is not None or access or expires or (name is not None and not listing))
    if creating + listing + (revoke is not None) != 1 or (creating and name is None and not owner):
        raise InvalidInput("Give one of: a NAME to make a token for, --list, or --revoke ID.")
    tokens = Tokens(run.memory)
    if revoke is not None:
        id = tokens.revoke(revoke.strip())
        print_json({"id": id, "revoked": True}) if run.json else say(f"Revoked {id}")
    elif listing and run.json:
        print_json(tokens.list(name))
    elif listing:
        rows = [
            (t.id, t.caller, t.label or "", t.channel or "", t.access, when(t.expires_at)) for t in tokens.list(name)
        ]
        print_table(("ID", "CALLER", "LABEL", "CHANNEL", "ACCESS", "EXPIRES"), rows, wrapped="LABEL")
    else:
        lifetime = _parse_lifetime(expires)
        if run.config is not None:
            # Without --config, settings that have no channels may simply not be the server's.
            check_channel(run.settings.tools, channel)
        name = "owner" if name is None else name
        made = tokens.issue(name, owner=owner, channel=channel, lifetime=lifetime, access=access or "full")
        info = tokens.read(made)
        described = {"token": made, "id": info.id, "caller": info.caller, "expires_at": info.expires_at}
        print_json(described) if run.json else say(made)


def _parse_lifetime(text: str | None) -> timedelta | None:
    if text is None:
        return None
    if found := re.fullmatch(r"(\d{1,6}) *([smhdwy])", text.strip().lower()):
        return timedelta(seconds=int(found[1]) * _SECONDS_IN_UNIT[found[2]])
    raise InvalidInput(f"--expires {text!r:.40} is not a length of time. Write it like 90s, 15m, 12h, 30d or 1y.")


def mcp(
    run: Invocation,
    channel: Annotated[str | None, typer.Option(metavar="NAME", help="Offer only this channel's tools.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Work in this project.")] = None,
    here: Annotated[bool, typer.Option("--here", help="Work in the current folder's project, as hooks do.")] = False,
) -> None:
    """Serve the memory tools to an MCP client, on standard input and output."""
    from keepmind.server.mcp.service import serve_stdio
    from keepmind.sync import BackgroundSync

    if here and project is not None:
        raise InvalidInput("Give only one of --project and --here.")
    if here and (project := _project_here(run)) is None:
        return serve_stdio(None)
    run.enter_context(BackgroundSync(run.memory, run.caller.name))
    return serve_stdio(run.caller, channel, project)


def _project_here(run: Invocation) -> str | None:
    """Set the command up as a hook is. Returns `None` in an excluded folder."""
    from keepmind._util.coding_sessions import is_excluded, project_of
    from keepmind.coding.configuration import leave_repository, settings_in_use, store_of

    folder, run.db, run.config = str(Path.cwd()), store_of(run.db), settings_in_use(run.config)
    leave_repository()
    if is_excluded(folder, run.settings.coding.exclude):
        return None
    # Hooks are too short-lived for a download or a long backlog.
    if run.memory.backlog.sizes().get(run.caller.name):
        run.memory.backlog.wake(run.caller.name)
    return project_of(folder)
