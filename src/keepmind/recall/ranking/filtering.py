"""Which rows of an index a search may return."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from keepmind.recall.arrays import Flags, Ints
from keepmind.recall.indexing.chains import MISSING
from keepmind.recall.indexing.index import Index
from keepmind.recall.indexing.labels import value_code
from keepmind.recall.values import ROLES, SearchFilter


def rows_within(index: Index, wanted: SearchFilter, inherited: Mapping[str, Mapping[str, Any]]) -> Ints | None:
    """The rows that pass the filter, or `None` for all. `inherited` has each conversation's metadata."""
    tests = list(_tests(index, wanted, inherited))
    return np.flatnonzero(np.logical_and.reduce(tests)) if tests else None


def _tests(index: Index, wanted: SearchFilter, inherited: Mapping[str, Mapping[str, Any]]) -> Iterator[Flags]:
    codes, conversation = index.conversation_codes, index.conversation.values

    def in_any_of(ids: set[str]) -> Flags:
        chosen = np.zeros(len(codes), np.bool_)
        chosen[[codes[id] for id in ids if id in codes]] = True
        return chosen.take(conversation)

    if index.count < len(index):
        yield index.live
    if wanted.conversation in index.left_out.closed:
        yield np.zeros(len(index), np.bool_)
    elif wanted.conversation is not None:
        yield conversation == codes.get(wanted.conversation, MISSING)
    elif hidden := {*index.left_out.private, *index.left_out.closed, *wanted.exclude}:
        yield ~in_any_of(hidden)
    if wanted.since is not None:
        yield index.at.values >= wanted.since
    if wanted.until is not None:
        yield index.at.values <= wanted.until
    if wanted.visible_from is not None:
        id, position = wanted.visible_from
        yield (conversation != codes.get(id, MISSING)) | (index.position.values < position)
    if wanted.roles:
        yield np.array([role in wanted.roles for role in ROLES]).take(index.role.values)
    for key, value in wanted.metadata.items():
        code = value_code(value)
        having = {id for id, own in inherited.items() if key in own and value_code(own[key]) == code}
        yield index.labels.matching(key, value, in_any_of(having))
