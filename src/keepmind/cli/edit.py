"""`edit`: memory.md in the person's editor."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keepmind.cli.invocation import Common, Invocation
from keepmind.cli.output import changes_of, count, note, one_line, print_json, say
from keepmind.errors import Conflict, InvalidInput, KeepmindError

if TYPE_CHECKING:
    from keepmind.memory_md.editing import MarkdownEdit

_SIGNS = {"created": "+", "updated": "~", "deleted": "-"}


def edit(
    run: Invocation,
    file: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Apply this file, or - for standard input.")
    ] = None,
    preview: Annotated[bool, typer.Option("--preview", "--dry-run", help="Show the changes, and make none.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Forget deleted lines without asking.")] = False,
    common: Common = False,
) -> None:
    """Edit the facts as memory.md, in $EDITOR."""
    from keepmind.memory_md.editing import MarkdownConflict
    from keepmind.memory_md.rendering import base_of

    run.common = common
    if file is not None:
        _apply_file(run, file, preview=preview, yes=yes)
        return
    original = run.facts.markdown()
    draft, base = _new_draft(original.encode()), base_of(original)
    while True:
        try:
            _run_editor(draft)
            if not _read(draft).strip():
                draft.write_text(original, encoding="utf-8")
                note("The file was left empty, so nothing is changed. To forget everything, delete only the bullets.")
            _apply(run, _read(draft), base, preview=preview, yes=yes)
            break
        except KeepmindError as error:
            if not draft.exists() or _read(draft) == original.encode():
                shutil.rmtree(draft.parent, ignore_errors=True)
                raise
            place = f"Your edit is kept in {draft}."
            if isinstance(error, MarkdownConflict):
                draft, base = draft.with_stem(f"{draft.stem}-merged"), None
                draft.write_text(error.markdown, encoding="utf-8")
                place += f" It is redone on today's facts in {draft}."
            if not _is_interactive() or not _confirm(f"{one_line(error.message)}\n{place}\nEdit again?", default=True):
                raise _with_retry_advice(run, error, place, draft) from None
        except BaseException:
            note(f"Your edit is kept in {draft}.")
            raise
    if preview and _read(draft) != original.encode():
        note(f"To make these changes, run: {run.command('edit', '--from', str(draft))}")
    else:
        shutil.rmtree(draft.parent)


def _apply_file(run: Invocation, file: Path, *, preview: bool, yes: bool) -> None:
    from keepmind.memory_md.editing import MarkdownConflict

    text, on_disk = _read(file), str(file) != "-" and file.is_file()
    try:
        _apply(run, text, None, preview=preview, yes=yes)
    except MarkdownConflict as conflict:
        merged = _new_draft(conflict.markdown.encode())
        raise _with_retry_advice(run, conflict, f"It is redone on today's facts in {merged}.", merged) from None
    except KeepmindError as error:
        if on_disk:
            raise
        draft = _new_draft(text)
        raise _with_retry_advice(run, error, f"Your edit is kept in {draft}.", draft) from None
    if on_disk and not preview and file.resolve().parent.parent == _drafts_folder().resolve():
        shutil.rmtree(file.resolve().parent)


def _apply(run: Invocation, text: bytes, base: str | None, *, preview: bool, yes: bool) -> None:
    facts = run.facts
    if not (preview or yes) and _is_interactive():
        planned = facts.apply_markdown(text, preview=True, base=base)
        if deleted := [event for event in planned if event.kind == "deleted"]:
            lines = "".join(f"- {one_line(event.previous_text or '')}\n" for event in deleted)
            if not _confirm(f"{lines}Forget {count(len(deleted), 'fact')} for good?", default=False):
                raise Conflict("Nothing was changed.")
    _show(run, facts.apply_markdown(text, preview=preview, base=base))


def _show(run: Invocation, result: "MarkdownEdit") -> None:
    if run.json:
        print_json(result)
        return
    for event in result:
        before = event.previous_text if event.kind == "updated" else None
        detail = "" if before is None else f" ({event.reason})" if before == event.text else f" (was: {before})"
        detail += f" [project {event.project}]" if event.project else ""
        detail += "".join(f" [{each}]" for each in changes_of(event)) if event.kind == "updated" else ""
        say(f"{_SIGNS[event.kind]} {one_line((event.text or event.previous_text or '') + detail)}")
    for line in result.notes:
        note(line)
    changes = count(len(result), "change")
    say("No changes." if not result else f"Saved {changes}." if result.applied else f"{changes}, not saved.")


def _with_retry_advice(run: Invocation, error: KeepmindError, place: str, draft: Path) -> KeepmindError:
    """Add to the error where the edit is kept, and the command that applies it."""
    error.message += f" {place} Once it is right, run: {run.command('edit', '--from', str(draft))}"
    return error


def _drafts_folder() -> Path:
    """Return where unsaved edits are kept. The temporary folder will not do, since a restart empties it."""
    import platformdirs

    return platformdirs.user_data_path("keepmind", appauthor=False) / "edits"


def _new_draft(text: bytes) -> Path:
    try:
        _drafts_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = tempfile.mkdtemp(prefix="edit-", dir=_drafts_folder())
    except OSError:
        folder = tempfile.mkdtemp(prefix="keepmind-edit-")
    draft = Path(folder, "memory.md")
    draft.touch(mode=0o600)
    draft.write_bytes(text)
    return draft


def _read(file: Path) -> bytes:
    from keepmind.limits import REQUEST_BYTES

    try:
        if str(file) == "-":
            return sys.stdin.buffer.read(REQUEST_BYTES + 1)
        with file.open("rb") as opened:
            return opened.read(REQUEST_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"{file} cannot be read: {error.strerror}.") from None


def _run_editor(draft: Path) -> None:
    editor = os.environ.get("EDITOR") or os.environ.get("VISUAL")
    editor = editor or next(filter(shutil.which, ("sensible-editor", "nano", "vi", "notepad")), None)
    if editor is None:
        raise InvalidInput("No editor was found. Set EDITOR, or give a file with --from.")
    # As for git, the variable is a shell command, such as `code --wait`.
    quoted = f'"{draft}"' if os.name == "nt" else shlex.quote(str(draft))
    if status := subprocess.run(f"{editor} {quoted}", shell=True, check=False).returncode:
        raise InvalidInput(f"The editor ({editor}) ended with status {status}, so nothing was changed.")


def _is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _confirm(question: str, *, default: bool) -> bool:
    return typer.confirm(question, default=default, err=True)
