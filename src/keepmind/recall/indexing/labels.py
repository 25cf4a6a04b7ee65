"""Messages' metadata, for searches that filter by it. It is read when the first such search needs it."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sqlalchemy import bindparam, select

from keepmind.recall.arrays import Flags, GrowingArray, Ints
from keepmind.recall.tables import passages
from keepmind.store import texts
from keepmind.store.database import Transaction

ReadMetadata = Callable[[Transaction, str], Mapping[str, Mapping[str, Any]]]
"""Gives the metadata of those of a caller's conversations that have any, by id."""

_PART = 2_000
_BODY = texts.body_of(passages.c.caller, passages.c.message_id)
_LABELLED = (
    select(passages.c.number, _BODY)
    .where(passages.c.caller == bindparam("caller"), passages.c.number.between(bindparam("first"), bindparam("last")))
    .where(passages.c.hidden == 0, _BODY.contains('"metadata":{'))
    .order_by(passages.c.number)
    .limit(_PART)
)


def value_code(value: object) -> int:
    """A number that equal JSON values share. `1` and `1.0` are equal; `1`, `"1"` and `true` are not."""
    plain = json.loads(json.dumps(value), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return hash(json.dumps(plain, sort_keys=True))


class Labels:
    """For each key, the index's rows whose message has it, and the codes of their values. It holds no text."""

    def __init__(self) -> None:
        self._loaded_through = 0
        self._by_key: defaultdict[int, GrowingArray] = defaultdict(lambda: GrowingArray(np.int64, 2))
        self.nbytes = 0

    def refresh(self, tx: Transaction, caller: str, numbers: Ints) -> None:
        """Read what is new. `numbers` has the passage number of each of the index's rows."""
        while len(numbers) and self._loaded_through < (last := int(numbers[-1])):
            found = tx.execute(_LABELLED, caller=caller, first=self._loaded_through + 1, last=last).all()
            for row, (_, body) in zip(numbers.searchsorted([number for number, _ in found]), found, strict=True):
                for key, value in json.loads(body).get("metadata", {}).items():
                    self._by_key[hash(key)].extend([(row, value_code(value))])
                    self.nbytes += 20
            self._loaded_through = found[-1][0] if len(found) == _PART else last

    def matching(self, key: str, value: object, inherited: Flags) -> Flags:
        """Tell for each row whether its message has this value. One that lacks the key keeps its `inherited` flag."""
        if (labelled := self._by_key.get(hash(key))) is not None:
            rows, codes = labelled.values.T
            inherited[rows] = codes == value_code(value)
        return inherited
