"""`install` and `hook`."""

import difflib
import enum
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keepmind.cli.invocation import Invocation
from keepmind.cli.output import count, note, print_json, say
from keepmind.cli.transfer import import_with_progress, make_vectors, show_report
from keepmind.errors import InvalidInput

if TYPE_CHECKING:
    from keepmind.coding.agents import AgentFiles
    from keepmind.coding.installing import Change
    from keepmind.transfer import ImportReport

_FIRST_SETTINGS = '# keepmind\'s settings. To keep a folder out of memory:\n# [coding]\n# exclude = ["~/work/client"]\n'
_TRUST = "Codex skips new hooks until you trust them. Start codex, type /hooks, and trust keepmind's three."


class Agent(enum.StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"


def hook(run: Invocation, agent: Annotated[Agent | None, typer.Option(help="Who calls, for doctor.")] = None) -> None:
    """Answer a coding agent's event on standard input."""
    from keepmind.coding import hook

    given = {"--db": run.db, "--caller": run.given_caller, "--config": run.config, "--agent": agent}
    hook.main([f"{option}={value}" for option, value in given.items() if value is not None])


def install(
    run: Invocation,
    agent: Annotated[Agent, typer.Argument(help="The coding agent.")],
    remove: Annotated[bool, typer.Option("--remove", help="Take keepmind out again. The memory stays.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Answer every question with yes.")] = False,
    with_history: Annotated[
        bool | None,
        typer.Option("--import/--no-import", help="Import its transcripts and memory files. Default: ask."),
    ] = None,
) -> None:
    """Give Claude Code or Codex this memory: hooks, and the MCP server."""
    from keepmind.coding import installing
    from keepmind.coding.agents import files_of

    files = files_of(agent)
    commands = None if remove else installing.commands_for(agent, *_pinned(run), run.given_caller)
    if changes := installing.plan(files, commands):
        note("\n".join(map(_difference, changes)))
        if not (yes or _agrees(f"Change {count(len(changes), 'file')} in this way?")):
            raise InvalidInput("Nothing was changed. With --yes, it does not ask.")
    if commands:
        _prepare(run)
    # The agent may have written to its files during the question.
    for change in (changes := installing.plan(files, commands)):
        installing.apply(change)
    tell = note if run.json else say
    if remove:
        tell(f"keepmind is out of {files.title}. The memory stays." if changes else f"{files.title} has no keepmind.")
    else:
        tell(f"{files.title} {'now has' if changes else 'already has'} the memory in {run.memory.db.location}.")
        if agent == Agent.CODEX:
            tell(_TRUST)
    report = (
        None if remove else _offer_import(run, files, agent, True if yes and with_history is None else with_history)
    )
    if run.json:
        print_json(
            {"agent": agent, "installed": not remove, "changed": [str(each.path) for each in changes], "import": report}
        )


def _pinned(run: Invocation) -> tuple[str, Path]:
    """Settle the store and the settings file. A `keepmind.toml` in the current folder counts only if it is named."""
    from keepmind.coding.configuration import settings_file, store_of

    is_named, run.db, run.config = run.config is not None, store_of(run.db), settings_file(run.config)
    if is_named and not run.config.is_file():
        raise InvalidInput(f"There is no settings file {run.config}.", param="config")
    if run.db == ":memory:":
        raise InvalidInput("Hooks need a store that lasts. Give a file or a postgresql:// URL.", param="db")
    if re.search(r"://[^/]*:[^/]*@|://.*[?&]password=", run.db):
        raise InvalidInput("The URL's password would show in the list of processes. Put it in ~/.pgpass.", param="db")
    return run.db, run.config


def _prepare(run: Invocation) -> None:
    """Do now what would be too slow in a hook: make the store, and download and try the encoder."""
    if run.config and not run.config.exists():
        run.config.parent.mkdir(parents=True, exist_ok=True)
        run.config.write_text(_FIRST_SETTINGS, encoding="utf-8")
    if encoder := run.caller.memory.encoders.get():
        from keepmind.recall.statements.classifier import classifier_for

        classifier_for(encoder)


def _offer_import(run: Invocation, files: "AgentFiles", agent: Agent, wanted: bool | None) -> "ImportReport | None":
    from keepmind.coding.agents import history_of

    if not (history := history_of(files)):
        return None
    if wanted is None:
        note(f"Secrets are masked. To leave a folder out, first add it to coding.exclude in {run.config}.")
        wanted = _agrees(f"Import the transcripts and memory files of {files.title} ({count(len(history), 'file')})?")
    if not wanted:
        note(f"{files.title} has earlier sessions. `{run.command('install', agent, '--import')}` imports them.")
        return None
    report = import_with_progress(run, history)
    if not run.json:
        show_report(report)
    make_vectors(run)
    return report


def _agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty():
        note("")
    return answer.strip().lower() in ("y", "yes")


def _difference(change: "Change") -> str:
    """With no lines around the changed ones, which may hold the agent's keys."""
    lines = difflib.unified_diff(change.before.splitlines(), (change.after or "").splitlines(), n=0, lineterm="")
    return "\n".join([f"{change.path}:", *(f"  {line}" for line in list(lines)[2:] if not line.startswith("@@"))])
