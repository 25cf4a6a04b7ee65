"""`sync` and `memory`."""

import contextlib
import enum
import getpass
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keepmind.cli.invocation import Invocation
from keepmind.cli.output import count, note, one_line, print_json, say, when
from keepmind.errors import InvalidInput, SyncError

if TYPE_CHECKING:
    from keepmind.sync import MemoryState, SyncStatus

_UNENCRYPTED = re.compile(r"http://(?!(localhost|127(\.\d+){3}|\[::1\])([:/]|$))")


class OnOrOff(enum.Enum):
    OFF = "off"
    ON = "on"


def sync(
    run: Invocation,
    remote: Annotated[str | None, typer.Argument(help="A keepmind server, a postgresql:// URL or a .db file.")] = None,
    token: Annotated[
        str | None,
        typer.Option(help="The server's token; else KEEPMIND_TOKEN, or a prompt. For a database: the caller there."),
    ] = None,
    status: Annotated[bool, typer.Option("--status", help="Show the status, without syncing.")] = False,
    local: Annotated[bool, typer.Option("--local", help="Go back to local storage. All facts stay.")] = False,
    abandon: Annotated[
        bool, typer.Option("--abandon", help="Stop warning of erasures that a hub missed. It keeps those facts.")
    ] = False,
) -> None:
    """Sync the facts with a remote and remember it; without one, with the remembered remote."""
    named = remote is not None or token is not None
    if named + status + local + abandon > 1:
        raise InvalidInput("Give only one of a remote, --status, --local and --abandon.")
    if abandon:
        result = _abandon_erasures(run)
    elif local:
        result = run.caller.sync_off()
    elif named:
        result = _set_remote(run, remote, token)
    elif (result := run.caller.sync_status()).mode == "remote" and not status:
        result = run.caller.sync()
    print_json(result) if run.json else _show_status(result)


def _abandon_erasures(run: Invocation) -> "SyncStatus":
    from keepmind.api.inside import backend_of

    for each in run.caller.sync_status().unfinished:
        backend_of(run.caller).callers.abandon_erasure(run.caller.name, each.remote)
    return run.caller.sync_status()


def _set_remote(run: Invocation, remote: str | None, token: str | None) -> "SyncStatus":
    if token is None and (remote or "").strip().lower().startswith(("http://", "https://")):
        token = os.environ.get("KEEPMIND_TOKEN")
    try:
        result = run.caller.sync(remote, token)
    except SyncError as error:
        if error.param != "token" or not sys.stdin.isatty():
            raise
        result = run.caller.sync(remote, getpass.getpass("Token: "))
    if _UNENCRYPTED.match(result.remote or ""):
        note("This address is not https://, so the facts and the token travel unencrypted.")
    return result


def _show_status(status: "SyncStatus") -> None:
    if status.mode == "local":
        say("Storage is local. To have the same facts on other devices: keepmind sync REMOTE")
    else:
        say(f"Remote:        {status.remote}")
        say(f"Last success:  {when(status.last_success) if status.last_success else 'never'}")
        say(f"Waiting:       {count(status.waiting, 'change')}")
    if status.conflicts or status.mode == "remote":
        say(f"Conflicts:     {status.conflicts:,}")
    if status.last_error:
        say(f"Last error:    {one_line(status.last_error)}")
    if status.warning:
        say(f"Kept back:     {count(status.kept_back, 'fact')}")
        note(f"Warning: {status.warning}")
    _warn_of_unfinished(status)
    if status.conflicts:
        note("`keepmind facts` shows both edits, and `keepmind remember --replace ID TEXT` settles one.")


def _warn_of_unfinished(status: "SyncStatus") -> None:
    for each in status.unfinished:
        if each.forgotten:
            facts = count(each.forgotten, "fact")
            note(f"Warning: {each.remote} may still hold {facts} forgotten here. Set it as the remote to tell it.")
        if each.unseen:
            note(
                f"Warning: {each.remote} still holds any facts that this device never received. "
                "To erase them, run `keepmind memory off --everywhere` while it is the remote and can be reached."
            )


def memory(
    run: Invocation,
    switch: Annotated[OnOrOff | None, typer.Argument(help="Without it: show whether memory is on.")] = None,
    everywhere: Annotated[
        bool | None, typer.Option("--everywhere/--this-device", help="Erase on the hub and every device, or only here.")
    ] = None,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Export to this file first.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")] = False,
) -> None:
    """Turn memory off, which erases the facts and their history, or on again."""
    if switch is OnOrOff.OFF:
        return _turn_off(run, everywhere, export, yes)
    if everywhere is not None or export:
        raise InvalidInput("--everywhere, --this-device and --export go with `keepmind memory off`.")
    if switch is OnOrOff.ON:
        run.caller.enable_memory()
    state = run.caller.memory_state()
    sentence = f"Memory is {'on' if state.enabled else 'off'} for {run.caller.name}."
    return print_json(state) if run.json else say(sentence)


def _turn_off(run: Invocation, everywhere: bool | None, export: Path | None, yes: bool) -> None:
    state, sync_now = run.caller.memory_state(), run.command("sync")
    if not yes:
        note(_consequences(run.caller.name, state))
    if everywhere is None and state.mode == "remote":
        if yes:
            raise InvalidInput("Storage is remote, so add --this-device or --everywhere.")
        everywhere = _ask_if_everywhere()
    if everywhere and state.mode == "remote":
        # Sync first, so that the count and the export include the facts of the other devices.
        with contextlib.suppress(SyncError):
            run.caller.sync()
        state = run.caller.memory_state()
    elif not yes and (waiting := run.caller.sync_status().waiting):
        note(f"The hub lacks {count(waiting, 'change')} made here. To keep them there, run `{sync_now}` first.")
    if export is None and state.facts and not yes and (name := _ask("Export to a file first? Its name, or Enter:")):
        # Some people answer yes or no instead of giving a name.
        if name.lower() in ("y", "yes"):
            name = _ask("The file's name:") or "keepmind-export.jsonl"
        export = None if name.lower() in ("n", "no") else Path(name).expanduser()
    if export is not None:
        from keepmind.transfer import export_file

        export_file(run.caller, export, format="markdown" if export.suffix.lower() in (".md", ".markdown") else "jsonl")
        note(f"Exported to {export}.")
    place = "for good, on the hub and every device" if everywhere else "on this device"
    if not yes and _ask(f"Erase {count(state.facts, 'fact')} {place}? [y/N]").lower() not in ("y", "yes"):
        note("Nothing was erased.")
        raise typer.Exit(1)
    erased = run.caller.disable_memory(bool(everywhere), if_count=state.facts)
    status = run.caller.sync_status()
    if run.json:
        return print_json({**vars(run.caller.memory_state()), "erased": erased, "pending": status.behind})
    say(f"Erased {count(erased, 'fact')}. Memory is off until `{run.command('memory', 'on')}`.")
    if status.behind:
        say(f"The hub has not been told; the next `{sync_now}` will do that. {one_line(status.last_error or '')}")
        say("Facts that this device never received stay. To erase those too, repeat this when the hub can be reached.")
    elif status.mode == "remote":
        say("The other devices erase theirs when they next sync. They can still save new facts.")
    elif state.mode != status.mode:
        say("Storage is local again. The hub and the other devices keep their facts.")
        _warn_of_unfinished(status)
    return None


def _consequences(caller: str, state: "MemoryState") -> str:
    whose = ", which every caller shares," if state.shared and state.facts else ""
    return (
        f"Turning memory off for {caller} erases {count(state.facts, 'fact')}{whose} with all history. "
        "No fact is saved or sent to a model until it is turned on again. Conversations stay."
    )


def _ask_if_everywhere() -> bool:
    choices = ("d", "device", "e", "everywhere")
    while (answer := _ask("On this [d]evice alone, or [e]verywhere?").lower()) not in choices:
        note("Type d or e.")
    return answer.startswith("e")


def _ask(question: str) -> str:
    print(question, end=" ", file=sys.stderr, flush=True)
    line = sys.stdin.readline()
    if not (line and sys.stdin.isatty()):
        note("")
    if not line:
        raise InvalidInput("There was no answer, so nothing was erased. In a script, pass --yes.")
    return line.strip()
