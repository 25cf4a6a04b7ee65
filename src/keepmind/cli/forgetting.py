"""`forget` and `readmit`."""

from typing import TYPE_CHECKING, Annotated

import typer

from keepmind.cli.facts import Reason
from keepmind.cli.invocation import Common, Invocation
from keepmind.cli.output import count, note, one_line, print_json, print_table, say, when
from keepmind.errors import InvalidInput
from keepmind.values import to_json

if TYPE_CHECKING:
    from keepmind.facts.values import Fact
    from keepmind.forgetting.values import ForgetPreview, Mention

MessageIds = list[str] | None


def forget(
    run: Invocation,
    id: Annotated[str | None, typer.Argument(help="The fact's id, from `keepmind facts`.")] = None,
    reason: Reason = None,
    with_sources: Annotated[bool, typer.Option("--with-sources", help="Erase the messages that told of it.")] = False,
    preview: Annotated[bool, typer.Option("--preview", help="Only list what told of it, and what is near.")] = False,
    text: Annotated[str | None, typer.Option(help="Instead of a fact: something said and never saved.")] = None,
    also: Annotated[MessageIds, typer.Option(metavar="MESSAGE_ID", help="Take this too. May be repeated.")] = None,
    keep: Annotated[MessageIds, typer.Option(metavar="MESSAGE_ID", help="Leave this. May be repeated.")] = None,
    remainder: Annotated[str | None, typer.Option(metavar="TEXT", help="The part of the fact to keep.")] = None,
    possible: Annotated[bool, typer.Option("--possible", help="With --preview --json, list what is near too.")] = False,
    common: Common = False,
) -> None:
    """Erase a fact and its history, and withhold what told of it."""
    run.common = common
    if (id is None) == (text is None):
        raise InvalidInput("Give a fact's id, or --text for something that was never saved, but not both.")
    if text is not None and (reason or remainder or common):
        raise InvalidInput("--reason, --remainder and --common are for a fact. Nothing is stored of --text.")
    if preview and (also or keep or remainder):
        raise InvalidInput("--preview changes nothing, so it takes no --also, --keep or --remainder.")
    if possible and not preview:
        raise InvalidInput("--possible goes with --preview. To take a possible message, name it with --also.")
    if preview:
        look = run.facts.preview_forget if text is None else run.caller.preview_forget
        found = look(id or text or "", with_sources=with_sources)
        return _show_preview(run, found, with_sources=with_sources, whole_json=possible or text is not None)
    if text is not None:
        return _forget_text(run, text, also, keep, with_sources=with_sources)
    event = run.facts.forget(id or "", reason, with_sources=with_sources, also=also, keep=keep, remainder=remainder)
    if run.json:
        return print_json(event)
    say(f"Forgot {event.fact_id}: {one_line(event.previous_text or '')}")
    if event.remainder_id:
        say(f"  The rest is saved as {event.remainder_id}: {one_line(remainder or '')}")
    _say_counts(event.withheld, event.erased)
    if not common and run.caller.sync_status().waiting:
        note(f"It leaves the hub and the other devices with the next sync: {run.command('sync')}")
    return None


def readmit(
    run: Invocation,
    conversation: Annotated[str, typer.Argument(help="The conversation's id.")],
    message_id: Annotated[str, typer.Argument(help="The message's id, from `keepmind conversations ID`.")],
) -> None:
    """Let models see a withheld message again."""
    chat = run.caller.conversations.get(conversation)
    was_withheld, message = chat.message(message_id).withheld, chat.readmit(message_id)
    if run.json:
        return print_json(message)
    return say(f"{'Readmitted' if was_withheld else 'Nothing was withheld of'} {message.id}: {one_line(message.text)}")


def _forget_text(run: Invocation, text: str, also: MessageIds, keep: MessageIds, *, with_sources: bool) -> None:
    outcome = run.caller.forget(text, also=also, keep=keep, with_sources=with_sources)
    if run.json:
        return print_json(outcome)
    if outcome.withheld or outcome.erased:
        say("Forgotten.")
    else:
        say("No message was taken. To see what is near it, add --preview.")
    _say_counts(outcome.withheld, outcome.erased)
    return _note_facts(run, outcome.facts)


def _say_counts(withheld: int, erased: int) -> None:
    if withheld:
        say(f"  Withheld from recall and models, but still readable: what told of it in {count(withheld, 'message')}.")
    if erased:
        say(f"  Erased {count(erased, 'message')}.")


def _note_facts(run: Invocation, facts: "tuple[Fact, ...]") -> None:
    for fact in facts:
        note(
            f"A saved fact says so too, and stays: {one_line(fact.text)} To forget it: {run.command('forget', fact.id)}"
        )


def _show_preview(run: Invocation, found: "ForgetPreview", *, with_sources: bool, whole_json: bool) -> None:
    if run.json:
        # Scripts read a fact's preview as a list of the messages that would go.
        told = [to_json(each.message) | {"sentences": each.sentences, "why": each.why} for each in found.told]
        return print_json(found if whole_json else told)
    if rows := [*(_row("told", each) for each in found.told), *(_row("possible", each) for each in found.possible)]:
        print_table(("HOW SURE", "ID", "WHEN", "CONVERSATION", "MESSAGE"), rows, wrapped="MESSAGE")
    # An encoder that fails has logged its own warning.
    if found.notice and not run.memory.encoders.enabled:
        note("There is no encoder, so only words and values were compared.")
    _note_facts(run, found.facts)
    verb = "erase" if with_sources else "withhold what is told in"
    note(f"Nothing was changed. Forgetting would {verb} {count(len(found.told), 'message')}.")
    return note("Spare a told message with --keep ID, or take a possible one with --also ID.") if rows else None


def _row(kind: str, mention: "Mention") -> tuple[str, ...]:
    message = mention.message
    said = " … ".join(map(one_line, mention.sentences)) or "(a memory tool's call or result)"
    return kind, message.id, when(message.timestamp), message.conversation_id, f"{message.name or message.role}: {said}"
