"""The `keepmind` program: its commands, and how errors become exit codes."""

import json
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

import keepmind
from keepmind.cli import (
    access,
    briefing,
    chat,
    coding,
    doctor,
    edit,
    facts,
    forgetting,
    history,
    learn,
    server,
    suggestions,
    sweep,
    sync,
    transfer,
)
from keepmind.cli.invocation import with_common_options
from keepmind.cli.output import one_line, prepare_streams
from keepmind.errors import InvalidInput, KeepmindError

COMMANDS: dict[str, Callable[..., None]] = {
    "chat": chat.chat,
    "serve": server.serve,
    "token": server.token,
    "subject": access.subject,
    "erase": access.erase,
    "mcp": server.mcp,
    "install": coding.install,
    "hook": coding.hook,
    "remember": facts.remember,
    "forget": forgetting.forget,
    "readmit": forgetting.readmit,
    "facts": facts.facts,
    "briefing": briefing.briefing,
    "suggestions": suggestions.suggestions,
    "learn": learn.learn,
    "recall": history.recall,
    "conversations": history.conversations,
    "edit": edit.edit,
    "import": transfer.import_,
    "export": transfer.export,
    "backup": transfer.backup,
    "sync": sync.sync,
    "memory": sync.memory,
    "sweep": sweep.sweep,
    "keep": sweep.keep,
    "index": transfer.index,
    "doctor": doctor.doctor,
}
EXIT_CODES = {
    "invalid_input": 2,
    "not_found": 3,
    "conflict": 4,
    "busy": 4,
    "limit_exceeded": 5,
    "storage_error": 6,
    "model_error": 7,
    "sync_error": 8,
}

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for _name, _command in COMMANDS.items():
    app.command(_name)(with_common_options(_command))


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """The memory of an AI agent: conversations, facts, recall, and forgetting that holds."""
    if version or context.invoked_subcommand is None:
        print(f"keepmind {keepmind.__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> NoReturn:
    prepare_streams()
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("keepmind: %(message)s"))
    logging.getLogger("keepmind").addHandler(handler)
    try:
        code = app(_options_after_command(sys.argv[1:]), prog_name="keepmind", standalone_mode=False)
        sys.stdout.flush()
    except KeepmindError as error:
        _fail(error.message, error.code, EXIT_CODES.get(error.code, 1))
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except Exception as error:
        if hasattr(error, "format_message"):  # A usage error from typer.
            command = getattr(getattr(error, "ctx", None), "command_path", "keepmind")
            problem = error.format_message()
            stop = "" if problem.endswith((".", "?", "?)")) else "."
            _fail(f"{problem}{stop} See {command} --help.", "invalid_input", 2)
        if os.environ.get("KEEPMIND_DEBUG"):
            raise
        _fail(f"{type(error).__name__}: {error} (KEEPMIND_DEBUG=1 shows where)", "error", 1)
    sys.exit(code if isinstance(code, int) else 0)


def _options_after_command(arguments: list[str]) -> list[str]:
    """Move the common options behind the command, so that `keepmind --db x facts` works too."""
    at = 0
    while at < len(arguments) and arguments[at].partition("=")[0] in ("--db", "--caller", "--config", "--json"):
        at += 1 if arguments[at] == "--json" or "=" in arguments[at] else 2
    if arguments and at >= len(arguments):
        raise InvalidInput("A command is missing, such as serve or facts. See keepmind --help.")
    return [*arguments[at : at + 1], *arguments[:at], *arguments[at + 1 :]]


def _fail(message: str, code: str, status: int) -> NoReturn:
    as_json = json.dumps({"error": {"message": message, "code": code}})
    print(as_json if "--json" in sys.argv else f"keepmind: {one_line(message)}", file=sys.stderr)
    sys.exit(status)
