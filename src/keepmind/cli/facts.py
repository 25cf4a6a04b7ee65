"""`remember` and `facts`."""

from typing import Annotated

import typer

from keepmind.cli.invocation import Invocation
from keepmind.cli.output import count, note, one_line, print_json, print_table, read_time, say, when
from keepmind.errors import InvalidInput

Reason = Annotated[str | None, typer.Option(help="Why; it is kept in the history.")]


def remember(
    run: Invocation,
    text: Annotated[str, typer.Argument(help="The fact.")],
    reason: Reason = None,
    topic: Annotated[str | None, typer.Option(help="Its heading in memory.md.")] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Keep it in every context.")] = False,
    replace: Annotated[str | None, typer.Option(metavar="ID", help="Update this fact instead of adding one.")] = None,
) -> None:
    """Save a fact."""
    from keepmind.values import KEEP

    if replace is None:
        change = run.caller.facts.save(text, reason, topic=topic, pinned=pin)
    else:
        change = run.caller.facts.revise(replace, text, reason, topic=topic or KEEP, pinned=pin or None)
    if run.json:
        return print_json(change.fact)
    verb = "Already saved as" if change.event is None else "Updated" if replace else "Saved"
    say(f"{verb} {change.fact.id}: {one_line(change.fact.text)}")
    if (pin and not change.fact.pinned) or (topic and topic.strip() != (change.fact.topic or "")):
        note(f"Its pin and topic are unchanged. To change them, add --replace {change.fact.id}")
    for other in change.fact.similar:
        say(f"  It resembles {other.id}: {one_line(other.text)}")
    return None


def facts(
    run: Invocation,
    query: Annotated[str | None, typer.Argument(help="Search for this.")] = None,
    as_of: Annotated[str | None, typer.Option(metavar="TIME", help="List them as they stood then.")] = None,
    history: Annotated[str | None, typer.Option(metavar="ID", help="Show one fact's changes.")] = None,
    events: Annotated[bool, typer.Option("--events", help="Show all changes.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print memory.md.")] = False,
) -> None:
    """List or search the facts, or show their history."""
    if sum(map(bool, (query, as_of, history, events, markdown))) > 1:
        raise InvalidInput("Give only one of a query, --as-of, --history, --events and --markdown.")
    if markdown:
        document = run.caller.facts.markdown()
        print_json({"markdown": document}) if run.json else say(document.rstrip("\n"))
    elif history or events:
        _show_events(run, history)
    else:
        _show_facts(run, query, as_of)


def _show_facts(run: Invocation, query: str | None, as_of: str | None) -> None:
    store = run.caller.facts
    found = store.search(query, None) if query else store.list(read_time(as_of, "as_of", end_of_day=True))
    if run.json:
        print_json(found)
    elif not found and not run.caller.memory_enabled:
        note(f"Memory is off. To turn it on: {run.command('memory', 'on')}")
    elif not found:
        save = run.command("remember", "Uses pnpm")
        note("No fact matches." if query or as_of else f"No facts yet. Save one: {save}")
    else:
        rows = []
        for fact in found:
            text = f"{fact.text} (pinned)" if fact.pinned else fact.text
            conflicts = "".join(f"\nconflicts with: {other.text}" for other in fact.conflicts)
            rows.append((fact.id, when(fact.updated_at), fact.topic or "", text + conflicts))
        print_table(("ID", "UPDATED", "TOPIC", "FACT"), rows, wrapped="FACT")
        if store.limit and not (query or as_of):
            note(f"{len(found):,} of {count(store.limit, 'fact')}")


def _show_events(run: Invocation, id: str | None) -> None:
    found = run.caller.facts.history(id) if id else run.caller.facts.events()
    if run.json:
        print_json(found)
    else:
        rows = [
            (when(e.at), e.fact_id, e.kind, e.actor, f"{e.text or ''}{f' (why: {e.reason})' if e.reason else ''}")
            for e in found
        ]
        print_table(("WHEN", "ID", "CHANGE", "BY", "TEXT"), rows, wrapped="TEXT")
