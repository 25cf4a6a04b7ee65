"""`remember` and `facts`."""

from collections import Counter
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from keepmind.cli.invocation import Common, Invocation
from keepmind.cli.output import (
    changes_of,
    count,
    note,
    one_line,
    print_json,
    print_table,
    read_metadata,
    read_time,
    say,
    when,
    without_empty,
)
from keepmind.errors import InvalidInput

Reason = Annotated[str | None, typer.Option(help="Why; it is kept in the history.")]


def remember(
    run: Invocation,
    text: Annotated[str, typer.Argument(help="The fact.")],
    reason: Reason = None,
    topic: Annotated[str | None, typer.Option(help="Its heading in memory.md.")] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Keep it in every context.")] = False,
    replace: Annotated[str | None, typer.Option(metavar="ID", help="Update this fact instead of adding one.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="It holds only in this project.")] = None,
    general: Annotated[bool, typer.Option("--general", help="With --replace: take it out of its project.")] = False,
    metadata: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Your own value. Repeatable.")] = None,
    expires: Annotated[str | None, typer.Option(metavar="TIME", help="Its last day or moment, or never.")] = None,
    common: Common = False,
) -> None:
    """Save a fact."""
    from keepmind.values import KEEP

    run.common = common
    if general and project is not None:
        raise InvalidInput("Give only one of --project and --general.")
    store = run.facts
    options: dict[str, Any] = {"project": project} if general or project is not None else {}
    if metadata:
        options["metadata"] = read_metadata(metadata)
    if expires is not None:
        options["expires_at"] = None if expires == "never" else read_time(expires, "--expires", end_of_day=True)
    if replace is None:
        change = store.save(text, reason, topic=topic, pinned=pin, **options)
    else:
        change = store.revise(replace, text, reason, topic=topic or KEEP, pinned=pin or None, **options)
    if run.json:
        return print_json(change.fact)
    verb = "Already saved as" if change.event is None else "Updated" if replace else "Saved"
    say(f"{verb} {change.fact.id}: {one_line(change.fact.text)}")
    if change.joined:
        note("Another fact already said that, so the two are now one.")
    if (pin and not change.fact.pinned) or (topic and topic.strip() != (change.fact.topic or "")):
        note(f"Its pin and topic are unchanged. To change them, add --replace {change.fact.id}")
    if change.event is None and any(getattr(change.fact, key) != options[key] for key in options.keys() - {"project"}):
        note(f"Its metadata and expiry are unchanged. To change them, add --replace {change.fact.id}")
    if end := change.fact.expires_at:
        note(f"It {'expires' if end > datetime.now(UTC) else 'has expired already, at'} {when(end)}.")
    if replace and (change.fact.project or end) and not common and (status := run.caller.sync_status()).old_copies:
        note(f"Warning: {status.warning}")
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
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Only this project and what is general.")] = None,
    metadata: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only with this value.")] = None,
    common: Common = False,
) -> None:
    """List or search the facts, or show their history."""
    run.common = common
    if sum(map(bool, (query, as_of, history, events, markdown))) > 1:
        raise InvalidInput("Give only one of a query, --as-of, --history, --events and --markdown.")
    if (project is not None or metadata) and (history or events or markdown):
        raise InvalidInput("--project and --metadata go with a list or a search.")
    run.only_read()
    if markdown:
        document = run.facts.markdown()
        print_json({"markdown": document}) if run.json else say(document.rstrip("\n"))
    elif history or events:
        _show_events(run, history)
    else:
        _show_facts(run, query, as_of, project, read_metadata(metadata))


def _show_facts(
    run: Invocation, query: str | None, as_of: str | None, project: str | None, metadata: dict[str, Any]
) -> None:
    store = run.facts
    if query:
        found = store.search(query, None, project=project, metadata=metadata)
    else:
        found = store.list(read_time(as_of, "as_of", end_of_day=True), project=project, metadata=metadata)
    if run.json:
        print_json(found)
    elif not (found or run.common or run.caller.memory_enabled):
        note(f"Memory is off. To turn it on: {run.command('memory', 'on')}")
    elif not found:
        save = run.command("remember", "Uses pnpm")
        note("No fact matches." if query or as_of or project or metadata else f"No facts yet. Save one: {save}")
    else:
        rows = []
        for fact in found:
            text = f"{fact.text} (pinned)" if fact.pinned else fact.text
            conflicts = "".join(f"\nconflicts with: {other.text}" for other in fact.conflicts)
            end = when(fact.expires_at) if fact.expires_at else ""
            rows.append((fact.id, when(fact.updated_at), end, fact.project or "", fact.topic or "", text + conflicts))
        headers = ("ID", "UPDATED", "EXPIRES", "PROJECT", "TOPIC", "FACT")
        print_table(*without_empty(headers, rows, "EXPIRES", "PROJECT"), wrapped="FACT")
        if store.limit and not (query or as_of or metadata):
            for name, held in Counter(fact.project for fact in found).items():
                note(f"{held:,} of {count(store.limit, 'fact')}{f' in {one_line(name)}' if name else ''}")


def _show_events(run: Invocation, id: str | None) -> None:
    found = run.facts.history(id) if id else run.facts.events()
    if run.json:
        print_json(found)
    else:
        rows = [
            (
                when(e.at),
                e.fact_id,
                e.kind,
                e.actor,
                e.project or "",
                (e.text or "")
                + "".join(f" [{each}]" for each in changes_of(e) if e.kind == "updated")
                + (f" (why: {e.reason})" if e.reason else ""),
            )
            for e in found
        ]
        print_table(*without_empty(("WHEN", "ID", "CHANGE", "BY", "PROJECT", "TEXT"), rows, "PROJECT"), wrapped="TEXT")
