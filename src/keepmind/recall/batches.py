"""One batch of a caller's backlog: read it, work on it with no transaction open, and store the result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import bindparam, delete, select

from keepmind.recall.encoding.loader import EncoderLoader
from keepmind.recall.indexing.passages import Hidden
from keepmind.recall.tables import passages, token_bits, vectors
from keepmind.recall.values import ReadTexts
from keepmind.store import callers
from keepmind.store.database import Database, Transaction
from keepmind.store.statement import Insert

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoder

ReadPassages = Callable[[Transaction, str, list[tuple[str, int, int]]], list[str]]
"""Gives the text of a caller's passages, each named by a message's id, a start and an end."""

_BATCH = 256
_NEXT = (
    select(*passages.c["number", "message_id", "span_start", "span_end", "hidden"])
    .where(passages.c.caller == bindparam("caller"), passages.c.number > bindparam("after"))
    .order_by(passages.c.number)
    .limit(_BATCH)
)
_INSERT_VECTOR, _INSERT_BITS = Insert(vectors), Insert(token_bits)


class Outcome(NamedTuple):
    """The last passage that is done after a batch, and whether to try another batch now."""

    reached: int
    has_more: bool


@dataclass(frozen=True)
class Batches:
    """Makes vectors and statements. A batch that finds the store changed when it is done is thrown away."""

    db: Database
    encoders: EncoderLoader
    read_passages: ReadPassages
    read_texts: ReadTexts

    def encode(self, caller: str, encoder: "Encoder", *, all_cores: bool) -> Outcome:
        """Store the vectors of the next passages."""
        with self.db.read() as tx:
            before = callers.state(tx, caller)
            start = before.encoded if before.encoder == encoder.identity else 0
            if start >= before.passages:
                return Outcome(start, has_more=False)
            rows = tx.execute(_NEXT, caller=caller, after=start).all()
            wanted = [row for row in rows if not row.hidden & (Hidden.WITHHELD | Hidden.ASIDE)]
            texts = self.read_passages(tx, caller, [row[1:4] for row in wanted])
        if (made := self._vector_rows(caller, [row.number for row in wanted], texts, all_cores=all_cores)) is None:
            return Outcome(start, has_more=False)
        reached: int = rows[-1].number if len(rows) == _BATCH else before.passages
        with self.db.write(caller, upkeep=True) as tx:
            # Meanwhile a passage may have been erased, or another process may have done this batch.
            now = callers.state(tx, caller)
            if (now.index_epoch, now.encoder, now.encoded) != (before.index_epoch, before.encoder, before.encoded):
                return Outcome(start, has_more=True)
            if now.encoder not in ("", encoder.identity):
                for table in (vectors, token_bits):
                    tx.execute(delete(table).where(table.c.caller == caller))
            tx.run_many(_INSERT_VECTOR, made)
            tx.run_many(_INSERT_BITS, made)
            callers.set_encoded(tx, caller, encoder.identity, reached)
        return Outcome(reached, has_more=reached < before.passages)

    def _vector_rows(
        self, caller: str, numbers: list[int], texts: list[str], *, all_cores: bool
    ) -> list[dict[str, Any]] | None:
        """Return the rows to store, or `None` if encoding fails. It works in parts, as token vectors are large."""
        waiting = sorted(zip(numbers, texts, strict=True), key=lambda pair: len(pair[1]))
        step, rows = 128 if all_cores else 16, []
        for start in range(0, len(waiting), step):
            part = dict(waiting[start : start + step])
            if (encodings := self.encoders.try_encode(list(part.values()), all_cores=all_cores)) is None:
                return None
            rows += [
                {"caller": caller, "number": number, "pooled": each.quantised().tobytes()}
                | {"pieces": each.distinct_pieces().tobytes(), "bits": each.sign_bits()}
                for number, each in zip(part, encodings, strict=True)
            ]
        return rows

    def recognise(self, caller: str, encoder: "Encoder | None", *, all_cores: bool) -> Outcome:
        """Store the statements of the next passages. With an encoder, it goes no further than their vectors."""
        # Imported here because they need NumPy, which a program that only writes never loads.
        from keepmind.recall.statements import recogniser, stored

        identity = recogniser.identity_of(encoder)
        with self.db.read() as tx:
            before = callers.state(tx, caller)
            start, end = recogniser.progress(before, encoder)
            if start >= end:
                return Outcome(start, has_more=False)
            reached = min(start + _BATCH, end)
            said = stored.passages_between(tx, caller, start, reached, self.read_texts)
        found = recogniser.recognise(said, encoder, all_cores=all_cores)
        with self.db.write(caller, upkeep=True) as tx:
            now = callers.state(tx, caller)
            if any(getattr(now, name) != getattr(before, name) for name in ("index_epoch", "recogniser", "recognised")):
                return Outcome(start, has_more=True)
            stored.add(tx, caller, found, identity, reached)
        return Outcome(reached, has_more=reached < end)
