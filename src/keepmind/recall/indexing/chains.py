"""Each conversation's messages in order, so that a message can share its neighbours' scores."""

import numpy as np

from keepmind.recall.arrays import GrowingArray, Ints, run_starts

MISSING = -1


class Chains:
    """A doubly linked list for each conversation. A message is the row of its first passage, and `MISSING` is none.

    Args:
        conversation: Each row's conversation, as a code.
        position: Each row's position in its conversation.

    Attributes:
        previous: In a message's row, the message before it. `next` has the one after it.
    """

    def __init__(self, conversation: GrowingArray, position: GrowingArray) -> None:
        self._conversation, self._position = conversation, position
        self.previous, self.next = GrowingArray(np.int32), GrowingArray(np.int32)
        self._last = GrowingArray(np.int32)

    def update(self, added: Ints, removed: Ints, conversations: int) -> bool:
        """Link the `added` messages and unlink the `removed`. Returns `False` if it takes `rebuild` to order them."""
        for links in (self.previous, self.next):
            links.extend(np.full(len(self._position) - len(links), MISSING))
        self._last.extend(np.full(conversations - len(self._last), MISSING))
        if len(added) and len(removed):
            # A message that was partly withheld, or readmitted, has new passages, which take the old ones' place.
            _, new, old = np.intersect1d(self._keys(added), self._keys(removed), return_indices=True)
            self._insert_after(removed[old], added[new])
            added = np.delete(added, new)
        if len(removed):
            self._unlink(removed)
        return not len(added) or self._append(added)

    def rebuild(self, messages: Ints) -> None:
        """Link all the messages afresh."""
        self._last.values[:] = MISSING
        if not len(messages):
            return
        messages = messages[self._keys(messages).argsort(kind="stable")]
        codes = self._conversation.values[messages]
        follows = codes[1:] == codes[:-1]
        self.previous.values[messages] = np.concatenate(([MISSING], np.where(follows, messages[:-1], MISSING)))
        self.next.values[messages] = np.concatenate((np.where(follows, messages[1:], MISSING), [MISSING]))
        self._note_lasts(messages)

    def _keys(self, messages: Ints) -> Ints:
        """Numbers that order messages by conversation, and then by position."""
        positions = self._position.values[messages]
        return (self._conversation.values[messages].astype(np.int64) << 36) + positions  # type: ignore[no-any-return]

    def _insert_after(self, earlier: Ints, messages: Ints) -> None:
        later = self.next.values[earlier]
        self.next.values[earlier], self.previous.values[messages] = messages, earlier
        self.next.values[messages] = later
        self.previous.values[later[later != MISSING]] = messages[later != MISSING]
        self._note_lasts(messages)

    def _unlink(self, messages: Ints) -> None:
        messages = messages[self._keys(messages).argsort(kind="stable")]
        firsts = np.flatnonzero(np.concatenate(([True], self.next.values[messages[:-1]] != messages[1:])))
        earlier = self.previous.values[messages[firsts]]
        later = self.next.values[messages[np.append(firsts[1:], len(messages)) - 1]]
        self.next.values[earlier[earlier != MISSING]] = later[earlier != MISSING]
        self.previous.values[later[later != MISSING]] = earlier[later != MISSING]
        self._last.values[self._conversation.values[messages[firsts[later == MISSING]]]] = earlier[later == MISSING]

    def _append(self, messages: Ints) -> bool:
        codes, positions, last = self._conversation.values, self._position.values, self._last.values
        messages = messages[codes[messages].argsort(kind="stable")]
        owners = codes[messages]
        firsts = run_starts(owners)
        earlier = np.concatenate(([MISSING], messages[:-1]))
        earlier[firsts] = last[owners[firsts]]
        last[owners[firsts]] = np.maximum.reduceat(messages, firsts)
        self.previous.values[messages] = earlier
        self.next.values[earlier[earlier != MISSING]] = messages[earlier != MISSING]
        return not ((earlier != MISSING) & (positions[earlier] > positions[messages])).any()

    def _note_lasts(self, messages: Ints) -> None:
        lasts = messages[self.next.values[messages] == MISSING]
        self._last.values[self._conversation.values[lasts]] = lasts
