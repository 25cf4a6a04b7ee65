"""`sweep` and `keep`."""

from typing import TYPE_CHECKING, Annotated

import typer

from keepmind.cli.invocation import Invocation
from keepmind.cli.output import count, note, print_json, print_table, say, when

if TYPE_CHECKING:
    from keepmind.backend.retention import AgedConversation
    from keepmind.backend.sweeping import Swept


def sweep(
    run: Invocation,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Erase nothing, and list what would go.")] = False,
    confirm: Annotated[
        str | None, typer.Option(metavar="CODE", help="Let the older conversations that a dry run listed go too.")
    ] = None,
) -> None:
    """Erase expired facts, and conversations older than retention.days, for every caller."""
    run.require_store()
    swept = run.memory.sweep(dry_run=dry_run, confirm=confirm)
    if run.json:
        return print_json(swept)
    has_retention = swept.days > 0
    what = count(swept.facts, "expired fact") + (f" and {count(swept.conversations, 'conversation')}" * has_retention)
    if swept.listed:
        rows = [
            (each.caller, each.id, when(each.written_at), f"{each.message_count:,}", _fate(each), each.name or "")
            for each in swept.listed
        ]
        print_table(("CALLER", "ID", "WRITTEN", "MESSAGES", "GOES", "NAME"), rows, wrapped="NAME")
    say(f"A sweep would erase {what}." if dry_run else f"Erased {what}.")
    if swept.days != run.settings.retention.days:
        kept = f"for {swept.days:g} days" if has_retention else "for good"
        note(f"Conversations are kept {kept}, as the owner set in the console. That wins over retention.days.")
    elif not has_retention:
        note("retention.days is not set, so no conversation goes.")
    return _explain_unconfirmed(run, swept) if swept.unconfirmed else None


def _fate(listed: "AgedConversation") -> str:
    return "now" if not listed.needs_confirmation else "if confirmed" if listed.due else "later, if confirmed"


def _explain_unconfirmed(run: Invocation, swept: "Swept") -> None:
    note(f"From before conversations could be kept, and waiting for your word: {swept.unconfirmed:,}.")
    if swept.confirmation is None:
        note(f"To see them: {run.command('sweep', '--dry-run')}")
    else:
        note("Keep those that you need with `keepmind keep ID --caller NAME`.")
        note(f"To let the others go: {run.command('sweep', '--confirm', swept.confirmation)}")


def keep(
    run: Invocation,
    id: Annotated[str, typer.Argument(help="The conversation.")],
    off: Annotated[bool, typer.Option("--off", help="Let retention erase it again.")] = False,
) -> None:
    """Keep a conversation from retention."""
    run.require_store()
    chat = run.caller.conversations.get(id).update(keep=not off)
    if run.json:
        print_json(chat.seen)
    else:
        say("Retention may erase this conversation." if off else "Retention will not erase this conversation.")
