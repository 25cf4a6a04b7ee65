"""`keepmind suggestions`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from keepmind.cli.invocation import Invocation
from keepmind.cli.output import count, note, one_line, print_json, print_table, say, when
from keepmind.errors import InvalidInput

if TYPE_CHECKING:
    from keepmind import Suggestion

_SHOWN = 50


def suggestions(
    run: Invocation,
    action: Annotated[Literal["list", "accept", "dismiss"], typer.Argument(help="What to do.")] = "list",
    ids: Annotated[list[str] | None, typer.Argument(help="The suggestions to accept or dismiss.")] = None,
    text: Annotated[str | None, typer.Option(help="Accept one suggestion in these words.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Accept or dismiss all of them.")] = False,
    origin: Annotated[Literal["statement", "learning", "import"] | None, typer.Option(help="Only these.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help=f"Only the newest so many. A table has {_SHOWN}.")] = None,
    project: Annotated[str | None, typer.Option(help="Only the general ones and this project's.")] = None,
) -> None:
    """List what may be worth keeping as a fact, and accept or dismiss it."""
    if text is not None and (action != "accept" or len(ids or ()) != 1):
        raise InvalidInput("--text goes with accept and one id.")
    if action == "list" and (ids or every):
        raise InvalidInput("Ids and --all go with accept or dismiss.")
    if action != "list" and (bool(ids) == every or (ids and (origin or limit or project))):
        raise InvalidInput(f"To {action}, give either ids, or --all, which the other options can narrow.")
    run.only_read()
    if not ids:
        page = run.caller.suggestions.list(project=project)
        if page.notice:
            note(page.notice)
        found = [each for each in page if origin in (None, each.origin)][:limit]
        if action == "list":
            return _show(run, found, limit or _SHOWN)
        ids = [each.id for each in found]
    if action == "dismiss":
        dismissed = run.caller.suggestions.dismiss_many(ids)
        return print_json({"dismissed": dismissed}) if run.json else say(f"Dismissed {count(dismissed, 'suggestion')}.")
    facts = run.caller.suggestions.accept_many(ids) if text is None else [run.caller.suggestions.accept(ids[0], text)]
    if run.json:
        return print_json(facts)
    return say("\n".join(f"Saved {fact.id}: {one_line(fact.text)}" for fact in facts) or "There are no suggestions.")


def _show(run: Invocation, found: "list[Suggestion]", most: int) -> None:
    if run.json:
        return print_json(found)
    if not found:
        return note("There are no suggestions.")
    print_table(("ID", "SAID", "FROM", "SUGGESTION"), map(_row, found[:most]), wrapped="SUGGESTION")
    if len(found) > most:
        note(f"These are the newest {most} of {len(found):,}. --limit shows more.")
    return note(f"To keep one: {run.command('suggestions', 'accept', 'ID')}. Use dismiss to be rid of it.")


def _row(each: "Suggestion") -> tuple[str, ...]:
    source = each.source
    details = [
        f"replaces “{each.replaces}”" if each.replaces else "",
        f"from “{source.sentence}”" if source and source.sentence != each.text else "",
        f"in the project {each.project}" if each.project else "",
    ]
    text = f"{each.text} ({'; '.join(filter(None, details))})" if any(details) else each.text
    return each.id, when(source.at) if source else "", source.conversation_id if source else "an import", one_line(text)
