"""One caller's statements in memory, beside their index."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from keepmind.recall.arrays import Flags, GrowingArray, Ints, among
from keepmind.recall.indexing.index import Index
from keepmind.recall.indexing.vectors import Vectors
from keepmind.recall.statements import stored
from keepmind.recall.statements.recogniser import Recognised, identity_of
from keepmind.recall.values import ROLES
from keepmind.store.callers import CallerState
from keepmind.store.database import Transaction

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoder


class StatementTable:
    """Parallel arrays with an entry for each statement. It holds no text. Hold the index's lock while using it.

    A search may recognise passages ahead of the backlog. The stored statements replace those entries when they come.

    Attributes:
        row: The statement's passage in the index.
        span: Its start and end in the message's text.
        is_instruction: Whether it says how to answer.
        sureness: How surely it is lasting.
        vectors: Their vectors, if there is an encoder.
    """

    def __init__(self, recogniser: str, encoder: "Encoder | None") -> None:
        self._encoder = encoder
        self.key = (recogniser, identity_of(encoder))
        self.row, self.span = GrowingArray(np.int64), GrowingArray(np.int64, 2)
        self.is_instruction, self.sureness = GrowingArray(np.bool_), GrowingArray(np.float32)
        self.vectors = Vectors(encoder.identity) if encoder else None
        self._is_ahead = GrowingArray(np.bool_)
        self._searched_ahead: set[int] = set()
        self._loaded_through = 0
        self._replaced_before = 0
        # Stored statements are of use unless this process has an encoder and another recogniser made them.
        self._uses_stored = encoder is None or recogniser == identity_of(encoder)

    @property
    def nbytes(self) -> int:
        return 40 * len(self.row.values) + 60 * len(self._searched_ahead) + (self.vectors.nbytes if self.vectors else 0)

    @property
    def current(self) -> Flags:
        """Tell for each entry whether it counts."""
        return ~self._is_ahead.values | (self.row.values >= self._replaced_before)  # type: ignore[no-any-return]

    def refresh(self, tx: Transaction, index: Index, state: CallerState) -> None:
        """Load the statements that were stored since the last call."""
        if self._uses_stored and self._loaded_through < state.recognised:
            self._add(index, stored.after(tx, index.caller, self._loaded_through), ahead=False)
            self._loaded_through = state.recognised
            self._replaced_before = int(index.number.values.searchsorted(state.recognised, side="right"))
            self._searched_ahead = {number for number in self._searched_ahead if number > state.recognised}

    def afresh(self, tx: Transaction, index: Index, state: CallerState) -> "StatementTable":
        """Return a table like this one for another index, with the stored statements."""
        table = StatementTable(state.recogniser, self._encoder)
        table.refresh(tx, index, state)
        return table

    def unsearched(self, index: Index, within: Ints | None, most: int) -> list[int]:
        """Return the numbers of the user's passages in which nobody has looked yet, among the newest `most` allowed."""
        rows = self._replaced_before + np.flatnonzero(index.role.values[self._replaced_before :] == ROLES.index("user"))
        numbers = index.number.values[among(rows, within)]
        return [number for number in numbers[-most:].tolist() if number not in self._searched_ahead]

    def add_ahead(self, index: Index, numbers: list[int], found: Sequence[Recognised]) -> None:
        """Add what a search recognised in the passages `numbers`."""
        self._add(index, found, ahead=True)
        self._searched_ahead.update(numbers)

    def _add(self, index: Index, found: Sequence[Recognised], *, ahead: bool) -> None:
        if not (found and len(index)):
            return
        numbers = np.array([each.number for each in found])
        rows: Ints = np.minimum(index.number.values.searchsorted(numbers), len(index) - 1)
        # An archived or withheld passage has no row.
        visible = index.number.values[rows] == numbers
        if not (kept := [each for each, is_visible in zip(found, visible, strict=True) if is_visible]):
            return
        first = len(self.row.values)
        self.row.extend(rows[visible])
        self.span.extend([(each.span_start, each.span_end) for each in kept])
        self.is_instruction.extend([each.is_instruction for each in kept])
        self.sureness.extend([each.sureness / 100 for each in kept])
        self._is_ahead.extend([ahead] * len(kept))
        if self.vectors:
            self.vectors.resize(first + len(kept))
            if encoded := [at for at, each in enumerate(kept, first) if each.pooled]:
                matrix = np.frombuffer(b"".join(each.pooled for each in kept), np.int8).reshape(len(encoded), -1)
                self.vectors.put(np.array(encoded), matrix)
