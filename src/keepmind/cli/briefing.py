"""`briefing`."""

from typing import Annotated

import typer

from keepmind.cli.invocation import Invocation
from keepmind.cli.output import note, print_json, print_table, read_metadata, say


def briefing(
    run: Invocation,
    text: Annotated[str, typer.Argument(help="The request that a model would get.")],
    max_tokens: Annotated[int, typer.Option(help="The most that the briefing may take.")] = 2000,
    exclude: Annotated[list[str] | None, typer.Option(metavar="ID", help="Leave out this conversation.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Add this project to what is general.")] = None,
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only facts and messages with this value. Repeatable.")
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="List what went in and what did not, and why.")] = False,
) -> None:
    """Show what a model should know for a request."""
    run.only_read()
    values = read_metadata(metadata)
    found = run.caller.briefing(text, max_tokens, project=project, exclude=exclude, metadata=values, explain=explain)
    if run.json:
        return print_json(found)
    if not (found.text or found.left_out):
        note("There is nothing that a model should know for this request.")
    elif explain:
        whys = [(part, f"{part.reason} ({part.score})" if part.score else part.reason) for part in found.parts]
        whys += [(part, f"left out: {part.reason}") for part in found.left_out]
        rows = [(part.kind, part.id, part.conversation_id or "", str(part.tokens), why) for part, why in whys]
        print_table(("KIND", "ID", "CONVERSATION", "TOKENS", "WHY"), rows, wrapped="WHY")
    else:
        say(found.text)
    for notice in found.notices:
        # An encoder that fails has logged its own warning.
        if notice.code != "recall_degraded":
            note(notice.message)
    return None
