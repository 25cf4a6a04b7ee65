"""The facts as the lines of a prompt, made once for each snapshot."""

from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from keepmind._util.checks import check_query
from keepmind.contexts import blocks
from keepmind.facts import matching
from keepmind.facts.cache import CachedFact, FactSnapshot

if TYPE_CHECKING:
    from keepmind.recall.arrays import Ints
    from keepmind.recall.encoding.loader import EncoderLoader


class FactLine(NamedTuple):
    """A fact's id, its line and what that costs, whether it is pinned, and the Unix time of its last change."""

    id: str
    text: str
    tokens: int
    pinned: bool
    updated_at: float
    revisions: tuple[tuple[str, str], ...] = ()
    """Its share of `Wording.revisions`."""


def line_of(cached: CachedFact) -> FactLine:
    """Get it with `cached.derived(line_of)`."""
    record, fact = cached.record, cached.record.fact
    text = blocks.fact_line(fact)
    revisions = tuple((fact.id, tip.id) for tip in record.tips) if len(record.revisions) > 1 else ()
    return FactLine(fact.id, text, blocks.line_tokens(text), fact.pinned, fact.updated_at.timestamp(), revisions)


class FactLines:
    """Get it with `snapshot.derived(FactLines)`.

    Attributes:
        all: Every fact's line, oldest first.
        other_tokens: What the lines that are not pinned cost together.
    """

    def __init__(self, snapshot: FactSnapshot) -> None:
        self.all = [cached.derived(line_of) for cached in snapshot.ordered]
        self.pinned = [line for line in self.all if line.pinned]
        self.pinned_tokens = sum(line.tokens for line in self.pinned)
        self.other_tokens = sum([line.tokens for line in self.all]) - self.pinned_tokens

    @cached_property
    def columns(self) -> "tuple[Ints, Ints]":
        """Each line's tokens, and the rows of those that are not pinned, the last changed first."""
        import numpy as np

        tokens, pinned, updated_at = (
            np.fromiter(map(attrgetter(name), self.all), kind, len(self.all))
            for name, kind in (("tokens", int), ("pinned", bool), ("updated_at", float))
        )
        newest_first = (-updated_at).argsort(kind="stable")
        return tokens, newest_first[~pinned[newest_first]]


def most_relevant(snapshot: FactSnapshot, query: str, room: int, encoders: "EncoderLoader") -> list[FactLine]:
    """As many unpinned lines as fit in `room`: those related to the query, best first, and then the last changed."""
    # Imported here because NumPy is slow to load, and only facts that do not all fit need it.
    import numpy as np

    lines = snapshot.derived(FactLines)
    tokens, wanted = lines.columns
    if query:
        related = matching.table_of(snapshot).related(check_query(query), encoders)
        is_left = np.zeros(len(tokens), np.bool_)
        is_left[wanted] = True
        related = related[is_left[related]]
        is_left[related] = False
        wanted = np.concatenate((related, wanted[is_left[wanted]]))
    taken: list[int] = []
    while len(wanted := wanted[tokens[wanted] <= room]):
        totals = tokens[wanted].cumsum()
        count = int(totals.searchsorted(room, side="right"))
        taken += wanted[:count].tolist()
        wanted, room = wanted[count:], room - int(totals[count - 1])
    return [lines.all[row] for row in taken]
