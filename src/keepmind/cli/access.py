"""`subject` and `erase`."""

import sys
from typing import Annotated

import typer

from keepmind.cli.invocation import Invocation
from keepmind.cli.output import note, print_json, safe, say
from keepmind.errors import InvalidInput


def subject(
    run: Invocation,
    subject: Annotated[str, typer.Argument(help="The value of server.oidc.claim in their tokens.")],
    link: Annotated[str | None, typer.Option(metavar="CALLER", help="Make them this existing caller.")] = None,
    unlink: Annotated[bool, typer.Option("--unlink", help="Part them from their caller, whose data stays.")] = False,
) -> None:
    """Show or set which caller someone is who signs in with the company's login."""
    from keepmind.server.auth.logins import Logins

    if link is not None and unlink:
        raise InvalidInput("Give only one of --link and --unlink.")
    run.require_store()
    logins = Logins(run.memory)
    previous = logins.unlink(subject) if unlink else None if link is None else logins.link(subject, link)
    caller = None if unlink else logins.caller_of(subject)
    if run.json:
        return print_json({"subject": subject, "caller": caller, "previous_caller": previous})
    if caller:
        say(caller)
    if previous not in (None, caller):
        note(f"Until now they were {previous}. That caller's data stays where it is.")
    return None


def erase(
    run: Invocation,
    name: Annotated[str, typer.Argument(help="The caller.")],
    revoke: Annotated[bool, typer.Option("--revoke", help="First end their tokens, the company's included.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Erase all of a caller's conversations and facts, for good."""
    run.require_store()
    caller = run.memory.caller(name)
    had_data = caller.name in run.memory.callers()
    if not yes:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise InvalidInput("This cannot be undone, and there is no terminal to ask on. Add --yes.")
        typer.confirm(safe(f"Erase all that is stored of {caller.name}, for good?"), abort=True, err=True)
    caller.erase(revoke=revoke)
    if run.json:
        return print_json({"caller": caller.name, "had_data": had_data, "revoked": revoke})
    done = f"Erased {caller.name}." if had_data else f"Nothing was stored of {caller.name}."
    return say(f"{done} Any tokens of theirs {'are ended' if revoke else 'still work: --revoke ends them'}.")
