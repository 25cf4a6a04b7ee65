"""Choosing the statements and excerpts that fit in a budget. A briefing and a context both choose in this way."""

from collections.abc import Iterator

from keepmind.contexts import blocks
from keepmind.contexts.briefing.quoting import Quote, Quoting
from keepmind.contexts.briefing.values import Shown
from keepmind.contexts.narrowing import around_best_sentence, narrowed
from keepmind.contexts.searching import Hit, Recalled
from keepmind.recall.sentences import Span

_STATEMENTS_SHARE, _LEAST_FOR_STATEMENTS = 1 / 4, 120
# Instructions come first, but leave this much of the statements' room if others want it.
_KEPT_FROM_INSTRUCTIONS = 1 / 3
# An allergy is nothing like a request for a recipe. So statements that seem unrelated go in too, up to this much of it.
_FAR_SHARE = 1 / 2
# Even weak evidence gets room for an excerpt or two.
_LEAST_FOR_EXCERPTS = 250
# The best hits are quoted as whole passages. The others keep about this many characters around their best sentence.
_WHOLE_HITS, _SHORT_CHARS = 3, 300
_SMALLEST_LINE = 8
_MOST_MISSES = 8


def hits_for(room: int) -> int:
    """How many hits to search for, so that they can fill `room` tokens."""
    return min(max(room // 20, 20), 500)


class Selection:
    """The quotations for one request.

    Attributes:
        statements: The chosen statements, oldest first.
        excerpts: The chosen excerpts, in the order of the text.
        messages_left_out: How many messages that are clearly about the request did not fit.
    """

    def __init__(self, recalled: Recalled, quoting: Quoting, query: str, room: int, budget: int) -> None:
        """`room` is how many tokens the selection may take. The shares are of `budget`."""
        self._recalled, self._quoting, self._query = recalled, quoting, query
        self.statements: list[Quote] = []
        self.excerpts: list[Quote] = []
        self._groups: set[tuple[str, str]] = set()
        self._excerpt_tokens = 0
        self._waiting = [(rank, hit) for rank, hit in enumerate(recalled.hits)]
        share = min(max(int(budget * _STATEMENTS_SHARE), _LEAST_FOR_STATEMENTS), room // 2 if recalled.hits else room)
        most = max(int(budget * recalled.strength), _LEAST_FOR_EXCERPTS)
        # Statements that the excerpts hold anyway need no line, so most of the excerpts are chosen first.
        self._add_excerpts(min(room - share, most), final=False)
        self._choose_statements(share)
        self._add_excerpts(min(room - _cost(blocks.STATEMENTS, self.statements), most), final=True)
        self.excerpts = [quote for group in quoting.grouped(self.excerpts).values() for quote in group]
        shown = {quote.hit.message.id for quote in [*self.statements, *self.excerpts]}
        self.messages_left_out = recalled.match_count - len(recalled.matching & shown)
        self._unshown_matches = recalled.matching - shown

    def leave_out(self, shown: Shown) -> None:
        """Drop what the model has already. Nothing takes its place, or each request would get weaker evidence."""
        self.statements, self.excerpts = (
            [quote for quote in quotes if not shown.has(quote.hit.message.id, quote.transcript_span)]
            for quotes in (self.statements, self.excerpts)
        )

    @property
    def text(self) -> str:
        """The two blocks."""
        statements = blocks.STATEMENTS.around(quote.line for quote in self.statements)
        return "\n\n".join(filter(None, [statements, blocks.EXCERPTS.around(self._excerpt_lines())]))

    @property
    def tokens(self) -> int:
        return _cost(blocks.STATEMENTS, self.statements) + self._excerpt_tokens

    def unfit_statements(self) -> list[Quote]:
        """The statements that bear on the request and are not in the text, best first."""
        return self._unquoted(self._unfit)

    def unfit_far_statements(self) -> list[Quote]:
        return self._unquoted(self._unfit_far)

    def unfit_excerpts(self) -> Iterator[Quote]:
        """A quote for each of `messages_left_out` that the search returned, best first."""
        for rank, hit in enumerate(self._recalled.hits):
            if hit.message.id in self._unshown_matches:
                yield self._quoting.excerpt(hit, self._span_of(hit, rank))

    def _unquoted(self, statements: list[Quote]) -> list[Quote]:
        """An excerpt that was chosen later may hold a statement that had no room for a line of its own."""
        quoted = {quote.hit.message.id for quote in self.excerpts}
        return [each for each in statements if not (each.hit.message.id in quoted and self._is_quoted(each.hit))]

    def _excerpt_lines(self) -> Iterator[str]:
        for (_, heading), group in self._quoting.grouped(self.excerpts).items():
            yield heading
            yield from (quote.line for quote in group)
        if self.excerpts and self.messages_left_out:
            yield _more_line(self.messages_left_out)

    def _choose_statements(self, share: int) -> None:
        recalled, room = self._recalled, share - blocks.STATEMENTS.tokens
        instructions = _newest_of_equals([self._quoting.statement(hit) for hit in recalled.instructions])
        others = [self._quoting.statement(hit) for hit in recalled.statements if not self._is_quoted(hit)]
        others = _newest_of_equals(others)
        kept = min(int(room * _KEPT_FROM_INSTRUCTIONS), sum(quote.tokens for quote in others))
        taken = _that_fit(instructions, room - kept)
        taken += _that_fit(others, room - sum(quote.tokens for quote in taken))
        far = _newest_of_equals(
            [self._quoting.statement(hit) for hit in recalled.far_statements if not self._is_quoted(hit)]
        )
        taken += _that_fit(far, int(room * _FAR_SHARE) - sum(quote.tokens for quote in taken))
        self.statements = sorted(taken, key=lambda quote: quote.order)
        chosen = set(map(id, taken))
        self._unfit = [quote for quote in [*instructions, *others] if id(quote) not in chosen]
        self._unfit_far = [quote for quote in far if id(quote) not in chosen]

    def _is_quoted(self, hit: Hit) -> bool:
        return any(
            quote.hit.message.id == hit.message.id and quote.span[0] <= hit.span[0] and hit.span[1] <= quote.span[1]
            for quote in self.excerpts
        )

    def _add_excerpts(self, room: int, *, final: bool) -> None:
        """Take hits in their order. Only the `final` round goes on past one that does not fit."""
        misses = 0
        while self._waiting and misses < _MOST_MISSES:
            rank, hit = self._waiting[0]
            group, framing = self._quoting.group(hit.message), self._framing(hit)
            left = room - self._excerpt_tokens - framing
            quote = self._quoting.excerpt(hit, self._span_of(hit, rank))
            if quote.tokens > left and not final:
                return
            del self._waiting[0]
            if final and any(
                each.hit.message.id == hit.message.id and _same_text(each, quote) for each in self.statements
            ):
                continue
            if fitting := quote if quote.tokens <= left else self._shortened(hit, left):
                self.excerpts.append(fitting)
                self._groups.add(group)
                self._excerpt_tokens += fitting.tokens + framing
            else:
                misses += 1

    def _framing(self, hit: Hit) -> int:
        """What the block and the heading cost, if this hit would be the first to need them."""
        group = self._quoting.group(hit.message)
        tokens = 0 if group in self._groups else blocks.line_tokens(group[1]) - 1
        if not self.excerpts:
            count = self._recalled.match_count
            tokens += blocks.EXCERPTS.tokens + (blocks.line_tokens(_more_line(count)) if count > 1 else 0)
        return tokens

    def _span_of(self, hit: Hit, rank: int) -> Span:
        if rank < _WHOLE_HITS and self._recalled.strength > 0.5:
            return hit.span
        return around_best_sentence(hit.message.text, hit.span, self._query, _SHORT_CHARS)

    def _shortened(self, hit: Hit, left: int) -> Quote | None:
        def fits(span: Span) -> bool:
            return self._quoting.excerpt(hit, span).tokens <= left

        span = narrowed(hit.message.text, hit.span, self._query, fits) if left >= _SMALLEST_LINE else None
        return self._quoting.excerpt(hit, span) if span else None


def _more_line(count: int) -> str:
    return f"[{count:,} more {'message' if count == 1 else 'messages'} matched, not shown]"


def _cost(block: blocks.Block, quotes: list[Quote]) -> int:
    return block.tokens + sum(quote.tokens for quote in quotes) if quotes else 0


def _said(quote: Quote) -> str:
    return quote.hit.message.text[slice(*quote.span)].strip()


def _same_text(one: Quote, other: Quote) -> bool:
    return _said(one) == _said(other)


def _newest_of_equals(quotes: list[Quote]) -> list[Quote]:
    """Of the quotes in which one speaker says the same, keep the newest, in the place of the first."""
    kept: dict[tuple[str | None, str], Quote] = {}
    for quote in quotes:
        key = (quote.hit.message.name, _said(quote).casefold())
        kept[key] = max(kept.get(key, quote), quote, key=lambda each: each.order)
    return list(kept.values())


def _that_fit(quotes: list[Quote], room: int) -> list[Quote]:
    taken = []
    for quote in quotes:
        if quote.tokens <= room:
            room -= quote.tokens
            taken.append(quote)
    return taken
