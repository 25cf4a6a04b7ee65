"""`keepmind learn`."""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from keepmind.cli.invocation import Invocation
from keepmind.cli.output import count, note, one_line, print_json, say
from keepmind.errors import InvalidInput

if TYPE_CHECKING:
    from keepmind import Conversation
    from keepmind.agent import Learnt


def learn(
    run: Invocation,
    conversations: Annotated[list[str] | None, typer.Argument(help="Their ids. Default: all with memory on.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Only this project's conversations.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="For conversations that have not chosen one.")
    ] = None,
    mode: Annotated[
        Literal["suggest", "save"] | None, typer.Option(help="Default: facts.learn, or else suggest.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="In a terminal, do not ask first.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be sent, and to whom.")] = False,
) -> None:
    """Have a model read conversations for facts. It first names the provider that will get the text."""
    import asyncio

    from keepmind import Agent
    from keepmind.agent import Learnt
    from keepmind.api.inside import runtime_of
    from keepmind.learning import switch

    if conversations and project is not None:
        raise InvalidInput("Give conversations' ids or --project, but not both.")
    runtime = runtime_of(run.memory)
    mode = mode or switch.mode_on_demand(runtime)
    # Or the agent would also send the queued turns, about which nobody has been asked.
    runtime.learns_in_background = False
    unread = _unread(run, conversations, project)
    recipients = _recipients(run, model, unread)
    for recipient, messages in recipients.items():
        verb = "would" if dry_run else "will"
        note(f"{count(messages, 'message')} of the user, and the saved facts, {verb} go to {recipient}.")
    if dry_run:
        return print_json(recipients) if run.json else None
    if unread and not yes and sys.stdin.isatty():
        typer.confirm("Send them?", abort=True, err=True)
    agent, learnt = run.enter_context(Agent(run.memory, model)), Learnt()
    for chat, _ in unread:
        remaining = True
        while remaining:
            step = asyncio.run(agent.learn(chat, mode=mode, max_batches=1))
            learnt, remaining = learnt + step, step.remaining > 0
            if not run.json:
                _show(step)
    if run.json:
        return print_json(learnt)
    say(f"Read {count(learnt.messages, 'new message')}, with {count(learnt.usage.total_tokens, 'token')}.")
    return note(f"To decide on the suggestions: {run.command('suggestions')}") if learnt.suggestions else None


def _unread(run: Invocation, ids: list[str] | None, project: str | None) -> "list[tuple[Conversation, int]]":
    """The conversations that have unread messages, and how many. The oldest is first, so that later words stand."""
    from keepmind.agent.learner import count_unread
    from keepmind.api.inside import runtime_of

    if ids:
        chats = [run.caller.conversations.get(id) for id in dict.fromkeys(ids)]
    else:
        found = run.caller.conversations.list(limit=None, project=project)
        chats = [each for each in reversed(found) if each.seen.memory_enabled]
    counted = ((chat, count_unread(runtime_of(chat), chat.seen.caller, chat.id)) for chat in chats)
    return [(chat, messages) for chat, messages in counted if messages]


def _recipients(run: Invocation, model: str | None, unread: "list[tuple[Conversation, int]]") -> dict[str, int]:
    from keepmind.models.catalog import ModelCatalog

    catalog, recipients = ModelCatalog(run.settings, model), Counter[str]()
    for chat, messages in unread:
        if (recipient := catalog.recipient(chat.seen.model)) is None:
            raise InvalidInput(
                f"Learning needs a model. Set model.name or give --model. With none, see {run.command('suggestions')}"
            )
        recipients[recipient] += messages
    return recipients


def _show(learnt: "Learnt") -> None:
    for event in learnt.changes:
        say(f"{'Saved' if event.kind == 'created' else 'Updated'} {event.fact_id}: {one_line(event.text or '')}")
    for suggestion in learnt.suggestions:
        say(f"Suggested {suggestion.id}: {one_line(suggestion.text)}")
    for why in learnt.dropped:
        note(f"Dropped a proposal. {why}")
