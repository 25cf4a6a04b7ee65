"""`import`, `export`, `backup` and `index`."""

import contextlib
import enum
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keepmind.cli.invocation import Invocation
from keepmind.cli.output import count, note, one_line, print_json, say
from keepmind.errors import InvalidInput, ModelError

if TYPE_CHECKING:
    from keepmind.transfer import ImportReport, Upload

_SHOWN_SKIPS = 20


class DateOrder(enum.StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


class Format(enum.StrEnum):
    JSONL = "jsonl"
    MARKDOWN = "markdown"


def import_(
    run: Invocation,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, archives or folders; - is input.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report what would be imported.")] = False,
    dates: Annotated[DateOrder | None, typer.Option(help="How to read a date such as 01/02/2024.")] = None,
    index_after: Annotated[bool, typer.Option("--index/--no-index", help="Make the vectors afterwards.")] = True,
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="For what comes from another system without one.")
    ] = None,
) -> None:
    """Import chats and memories. The format is detected."""
    from keepmind.transfer import Upload

    given = [Upload("standard input", sys.stdin.buffer) if str(file) == "-" else file for file in files]
    report = import_with_progress(run, given, dry_run=dry_run, project=project, dates=dates.value if dates else None)
    print_json(report) if run.json else show_report(report)
    sys.stdout.flush()
    if not dry_run and report.messages and run.memory.encoders.enabled:
        later = run.command("index")
        note(f"Keywords find these messages now. Their vectors can wait: `{later}` makes what is missing.")
        if index_after:
            make_vectors(run)


def import_with_progress(run: Invocation, files: "Sequence[Path | Upload]", **options: Any) -> "ImportReport":
    from keepmind.transfer import import_files

    with _progress_bar() as show:
        return import_files(
            run.caller, files, progress=lambda step: show(step.stage.capitalize(), step.done, step.total), **options
        )


def show_report(report: "ImportReport") -> None:
    added = count(report.conversations, "conversation"), count(report.messages, "message"), count(report.facts, "fact")
    source = f" from {', '.join(report.formats)}" if report.formats else ""
    say(f"{'Would import' if report.dry_run else 'Imported'} {added[0]}, {added[1]} and {added[2]}{source}.")
    if report.suggested:
        say(f"Waiting as suggestions: {report.suggested:,}.")
    if report.already_there:
        say(f"Already there: {report.already_there:,}.")
    if report.skipped_count:
        say(f"Skipped {report.skipped_count:,}:")
    for skipped in report.skipped[:_SHOWN_SKIPS]:
        say(f"  {one_line(f'{skipped.where}: {skipped.reason}')}")
    if report.skipped_count > _SHOWN_SKIPS:
        say(f"  and {report.skipped_count - _SHOWN_SKIPS:,} more; --json lists the first 1,000.")
    for warning in report.warnings[:_SHOWN_SKIPS]:
        note(f"Warning: {one_line(warning)}")


def export(
    run: Invocation,
    file: Annotated[Path, typer.Argument(help="The file to write, or - for standard output.")],
    format: Annotated[Format | None, typer.Option(help="Default: markdown for a .md file, else jsonl.")] = None,
    all_callers: Annotated[bool, typer.Option("--all-callers", help="Every caller's data, to move a store.")] = False,
) -> None:
    """Write all of a caller's data to a file."""
    from keepmind._util.checks import EVERYONE, OWNER
    from keepmind.transfer import export_file, export_text

    if all_callers and run.given_caller not in (None, OWNER, EVERYONE):
        raise InvalidInput("Give only one of --caller and --all-callers.")
    run.require_store()
    source = run.memory if all_callers or run.caller_name == EVERYONE else run.caller
    chosen = format or (Format.MARKDOWN if file.suffix.lower() in (".md", ".markdown") else Format.JSONL)
    if str(file) == "-":
        sys.stdout.buffer.writelines(piece.encode() for piece in export_text(source, format=chosen.value))
    else:
        export_file(source, file, format=chosen.value)
        _show_written(run, file)


def backup(run: Invocation, file: Annotated[Path, typer.Argument(help="The copy to write.")]) -> None:
    """Copy a SQLite store, also while it is in use."""
    from keepmind import transfer

    run.require_store()
    transfer.backup(run.memory, file)
    _show_written(run, file)


def _show_written(run: Invocation, file: Path) -> None:
    size = file.expanduser().stat().st_size
    print_json({"file": str(file), "bytes": size}) if run.json else say(f"Wrote {file} ({count(size, 'byte')}).")


def index(run: Invocation) -> None:
    """Make the vectors and search terms that messages still lack."""
    done = make_vectors(run)
    if waiting := sum(run.memory.backlog.sizes().values()) if run.memory.encoders.notice else 0:
        raise ModelError(f"{run.memory.encoders.notice} Still waiting: {count(waiting, 'passage')}.")
    if run.json:
        print_json({"indexed": done})
    elif run.memory.encoders.enabled:
        say(f"Indexed {count(done, 'passage')}." if done else "Everything is indexed.")
    else:
        say("Keywords are indexed. There are no vectors to make, because recall.encoder is none.")


def make_vectors(run: Invocation) -> int:
    with _progress_bar() as show:
        return run.memory.index(lambda done, total: show("Indexing", done, total))


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Show a bar on a terminal. Elsewhere, print a line at each tenth once the job has taken two seconds."""
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False)
    started, shown = time.monotonic(), ("", 0)

    def show(label: str, done: int, total: int) -> None:
        nonlocal shown
        tenth = done * 10 // max(total, 1)
        if sys.stderr.isatty():
            if label != shown[0]:
                bar.start()
                bar.add_task(label, total=total)
            bar.update(bar.task_ids[-1], completed=done, total=total)
        elif (label, tenth) != shown and time.monotonic() - started > 2:
            note(f"{label}: {tenth * 10}%")
        shown = (label, tenth)

    try:
        yield show
    finally:
        if bar.task_ids:
            bar.stop()
