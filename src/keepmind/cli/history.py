"""`recall` and `conversations`."""

from typing import Annotated

import typer

from keepmind.cli.invocation import Invocation
from keepmind.cli.output import (
    note,
    one_line,
    print_json,
    print_table,
    read_metadata,
    read_time,
    use_timezone,
    when,
    without_empty,
)
from keepmind.errors import InvalidInput


def recall(
    run: Invocation,
    query: Annotated[str, typer.Argument(help="A question, or words to look for.")],
    limit: Annotated[int, typer.Option(help="The most messages to show.")] = 10,
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="Only this conversation.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only from this date or time on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only up to this date or time.")] = None,
    role: Annotated[str | None, typer.Option(help="Only messages of user, assistant, tool or system.")] = None,
    metadata: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Only messages with this value, read as JSON if it is. Repeatable."),
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Read and show times in this zone, such as Europe/Lisbon.")
    ] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Only this project and what is general.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show the parts of each score.")] = False,
) -> None:
    """Find what was said."""
    default = run.settings.timezone
    use_timezone(zone := default if timezone is None else timezone)
    period = read_time(since, "since"), read_time(until, "until", end_of_day=True)
    run.only_read()
    hits = run.caller.recall(
        query, limit, conversation, *period, role=role, project=project, metadata=read_metadata(metadata), timezone=zone
    )
    # An encoder that fails has logged its own warning.
    if hits.notice and not run.memory.encoders.enabled:
        note(hits.notice)
    if run.json:
        print_json(hits)
    elif not hits:
        facts_match = run.caller.facts.search(query, 1, project=project)
        note("No message matches." + (" A fact does: search them with `keepmind facts QUERY`." if facts_match else ""))
    else:
        rows = []
        for hit in hits:
            said = f"{hit.message.name or hit.message.role}: {one_line(hit.excerpt)}"
            text = f"{said}\n{hit.explain()}" if explain else said
            rows.append((f"{hit.score:.2f}", when(hit.message.timestamp), hit.conversation_id, text))
        print_table(("SCORE", "WHEN", "CONVERSATION", "EXCERPT"), rows, wrapped="EXCERPT")


def conversations(
    run: Invocation,
    id: Annotated[str | None, typer.Argument(help="Show this conversation's newest messages.")] = None,
    limit: Annotated[
        int | None, typer.Option(help="The most to show. Default: all conversations, 50 messages.")
    ] = None,
    before: Annotated[str | None, typer.Option(metavar="MESSAGE_ID", help="Show the messages before this.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="List only this project's.")] = None,
) -> None:
    """List the conversations, or read one."""
    if id is not None and project is not None:
        raise InvalidInput("--project chooses among the conversations. Leave it out to read one.")
    run.only_read()
    if id is not None:
        return _show_messages(run, id, before, 50 if limit is None else limit)
    found = [chat.seen for chat in run.caller.conversations.list(limit=limit, project=project)]
    if run.json:
        print_json(found)
    elif not found and project:
        note("That project has no conversations.")
    elif not found:
        note("No conversations yet. Start one with `keepmind chat`, or bring some in with `keepmind import`.")
    else:
        rows = [
            (
                info.id,
                when(info.updated_at),
                f"{info.message_count:,}",
                info.project or "",
                "kept" * info.keep,
                info.name or "",
            )
            for info in found
        ]
        headings = ("ID", "ACTIVE", "MESSAGES", "PROJECT", "RETENTION", "NAME")
        print_table(*without_empty(headings, rows, "PROJECT", "RETENTION"), wrapped="NAME")
    return None


def _show_messages(run: Invocation, id: str, before: str | None, limit: int) -> None:
    from keepmind.messages.withheld import texts_in

    page = run.caller.conversations.get(id).messages(before, limit)
    if run.json:
        print_json(page)
    else:
        rows = []
        for message in page:
            lines = [message.text, *(f"→ {call.name} {call.arguments}" for call in message.tool_calls)]
            if message.withheld:
                parts = " … ".join(map(one_line, texts_in(message, message.withheld_parts)))
                lines.append(
                    f"({message.id} is withheld from models{f' in part: {parts}' if message.withheld_parts else ''})"
                )
            rows.append((when(message.timestamp), message.name or message.role, "\n".join(lines).strip()))
        print_table(("WHEN", "WHO", "MESSAGE"), rows, wrapped="MESSAGE")
    if page.cursor:
        note(f"For older messages add --before {page.cursor}")
