"""The facts as memory.md."""

from collections.abc import Iterable

from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.facts.values import Fact, FactFilter
from keepmind.memory_md.markers import Base, Marker, digest
from keepmind.memory_md.merge import EditPlan
from keepmind.memory_md.syntax import TITLE, Bullet, bullet, comment, heading, parse, project_heading
from keepmind.runtime import Runtime

NAME = "memory.md"
_HELP = "Reword, add, move or delete bullets. The markers keep each line's history; a new line needs none."


def render(runtime: Runtime, caller: str, wanted: FactFilter, *, common: bool = False) -> str:
    """A copy that leaves some facts out gets no base, so that saving it cannot forget them."""
    scope = runtime.scope_of(caller, common=common)
    mark = scope_mark(runtime, scope)
    with runtime.db.read() as tx:
        snapshot = runtime.facts_of(tx, caller, common=common)
        base = base_at(FactReader(tx, scope), mark, snapshot.position)
    shown = snapshot.within(wanted)
    return write_document(base if shown is snapshot else None, shown.as_of(), EditPlan())


def base_of(markdown: str) -> str | None:
    """The mark at the top of a copy of memory.md, which says when the copy was taken.

    Args:
        markdown: A result of `facts.markdown()`.

    Returns:
        What to pass as `base` to `facts.apply_markdown` if an editor drops the mark, or `None` if there is none.
    """
    return parse(markdown[:1000]).base


def scope_mark(runtime: Runtime, scope: Scope) -> str:
    return digest(f"{runtime.db.secret('markdown')}\n{scope.key}", 6)


def base_at(reader: FactReader, scope: str, position: int) -> Base:
    entries = reader.log(after=position - 1, before=position + 1)
    return Base(scope, position, digest(entries[0].nonce if entries else "", 6))


def bullet_of(fact: Fact) -> Bullet:
    return Bullet(fact.text, fact.topic, fact.pinned, project=fact.project)


def lines_held_back(markdown: str) -> list[int]:
    """The numbers of the lines on which a redone edit has the person's words in a comment, and not in a bullet."""
    lines = enumerate(markdown.split("\n"), 1)
    return [number for number, line in lines if line.startswith("<!-- CONFLICT. ") and " You wrote: " in line]


def write_document(base: Base | None, facts: Iterable[Fact], plan: EditPlan) -> str:
    """The facts, with the plan's edits typed into them."""
    clashes = {conflict.fact_id: conflict for conflict in plan.conflicts}
    projects: dict[str | None, dict[str | None, list[str]]] = {None: {None: []}}

    def section_of(entry: Bullet) -> list[str]:
        return projects.setdefault(entry.project, {None: []}).setdefault(entry.topic, [])

    deleted = set(plan.delete)
    for fact in facts:
        shown = plan.update.get(fact.id) or bullet_of(fact)
        lines = section_of(shown)
        if fact.id not in deleted:
            lines.append(bullet(Bullet(shown.text, None, shown.pinned, str(Marker.of(fact.id, bullet_of(fact))))))
            lines += [f"  {comment(f'Another device says: {other.text}')}" for other in fact.conflicts]
            lines += [f"  {comment(f'Expires {fact.expires_at:%Y-%m-%d %H:%M} UTC')}"] if fact.expires_at else []
        if fact.id in clashes:
            lines.append(f"  {comment(f'CONFLICT. {clashes[fact.id].reason} Saving this as it is keeps your edit.')}")
    without_a_fact = {conflict.line: conflict for conflict in plan.conflicts if conflict.theirs is None}
    for entry in plan.create:
        section_of(entry).append(bullet(Bullet(entry.text, None, entry.pinned)))
        if doubt := without_a_fact.pop(entry.line, None):
            section_of(entry).append(f"  {comment(f'CONFLICT. {doubt.reason} Saving this as it is adds it.')}")
    held_back = without_a_fact.values()
    projects[None][None] += [comment(f"CONFLICT. {each.reason} You wrote: {each.yours}") for each in held_back]
    parts = [f"# {TITLE}", *([f"<!-- keepmind:{base} {_HELP} -->"] if base else [])]
    for project, sections in projects.items():
        parts += [project_heading(project)] if project and any(sections.values()) else []
        for topic, lines in sections.items():
            if lines:
                parts += [heading(topic)] if topic else []
                parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n"
