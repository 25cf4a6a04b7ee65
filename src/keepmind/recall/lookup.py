"""One query against one snapshot of an index: ranking, with the reads that it needs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import bindparam, select

from keepmind.recall.arrays import Floats, Ints
from keepmind.recall.indexing.index import Index
from keepmind.recall.ranking import stages
from keepmind.recall.tables import passages, token_bits
from keepmind.recall.values import FoundPassage, ScoreParts
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement, among

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoding

_BITS = Statement(
    select(token_bits.c.number, token_bits.c.bits).where(
        token_bits.c.caller == bindparam("caller"), among(token_bits.c.number, "numbers")
    )
)
_SPANS = Statement(
    select(*passages.c["number", "message_id", "span_start", "span_end"]).where(
        passages.c.caller == bindparam("caller"), among(passages.c.number, "numbers")
    )
)
Ranked = list[tuple[int, dict[str, float]]]


@dataclass(frozen=True)
class Lookup:
    """What a search works with. `within` has the rows that its filter allows, or is `None` for all."""

    tx: Transaction
    index: Index
    query: stages.Query
    encoding: "Encoding | None"
    within: Ints | None

    def best(self, limit: int) -> list[FoundPassage]:
        """Return the best passage of each of the best `limit` messages."""
        shortlist = stages.shortlist(self.index, self.query, self.within, max(stages.SHORTLIST, 3 * limit))
        return self.passages(self.rank(shortlist, limit)) if shortlist else []

    def rank(self, shortlist: stages.Shortlist, limit: int) -> Ranked:
        """Return each message's best row with the parts of its score, best first."""
        return stages.rank(self.index, self.query, shortlist, self._late_scores(shortlist.rows), limit)

    def passages(self, ranked: Ranked) -> list[FoundPassage]:
        spans = spans_of(self.tx, self.index, np.array([row for row, _ in ranked], np.int64)) if ranked else []
        return [
            FoundPassage(*span, sum(parts.values()), ScoreParts(**parts))
            for span, (_, parts) in zip(spans, ranked, strict=True)
        ]

    def _late_scores(self, rows: Ints) -> Floats:
        """Return each row's late-interaction score, or NaN if it has no token bits yet."""
        scores = np.full(len(rows), np.nan, np.float32)
        if (encoding := self.encoding) is None or (vectors := self.index.vectors) is None:
            return scores
        numbers = self.index.number.values[rows].tolist()
        saved = [number for number in numbers if number <= vectors.loaded_through]
        bits = dict(self.tx.run(_BITS, caller=self.index.caller, numbers=saved))
        found = [bits.get(number) or vectors.unsaved_bits.get(number) for number in numbers]
        if known := [each for each in found if each]:
            # Imported here because it needs ONNX Runtime, which a search without an encoder never loads.
            from keepmind.recall.ranking.late import late_interaction

            weights = vectors.piece_weights(encoding.pieces)
            scores[[bool(each) for each in found]] = late_interaction(encoding.tokens, weights, known)
        return scores


def spans_of(tx: Transaction, index: Index, rows: Ints) -> list[tuple[str, int, int]]:
    """Return each row's message id, and the start and end of its passage."""
    numbers = index.number.values[rows].tolist()
    found = {row[0]: row[1:] for row in tx.run(_SPANS, caller=index.caller, numbers=numbers)}
    return [found[number] for number in numbers]
