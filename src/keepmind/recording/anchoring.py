"""Finding what people and the assistant said in a client's history among what is stored."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from keepmind.recording.entries import Entry, has_other_id, has_same_id, is_same

# How many of a history's messages in a row may be unknown, such as a summary, before the rest counts as new.
_MOST_UNKNOWN = 64
_MOST_JOINED = 32
# A history that runs from the transcript's start, or to its end, is likelier than one that matches a message more.
_EDGE_BONUS = 1.5


class Anchor(NamedTuple):
    """A client's message and its stored copy. That is several if the client joined the pieces of one reply."""

    given: Entry
    stored: tuple[Entry, ...]


def anchors(history: Sequence[Entry], transcript: Sequence[Entry], *, from_start: bool) -> list[Anchor]:
    """The history's speech that is stored, in order. `from_start` says that no message precedes `transcript`."""
    return _Search(history, transcript, from_start).best()


class _Search:
    def __init__(self, history: Sequence[Entry], transcript: Sequence[Entry], from_start: bool) -> None:
        self._given = [entry for entry in history if entry.is_speech]
        self._stored: list[Entry] = []
        self._erased_before: list[int] = []
        self._by_key: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._irregular: list[int] = []
        erased = 0
        for entry in transcript:
            if entry.message is None:
                erased += entry.is_speech or entry.kind == "unknown"
            elif entry.is_speech:
                self._by_key[entry.kind, entry.key].append(len(self._stored))
                if entry.message.withheld or entry.message.name:
                    self._irregular.append(len(self._stored))
                self._stored.append(entry)
                self._erased_before.append(erased)
                erased = erased if entry.is_replaced else 0
        current = [at for at, entry in enumerate(self._stored) if not entry.is_replaced]
        self._current, self._last = current, current[-1] if current else -1
        # A conversation starts again after a `clear`.
        live = next((at for at in current if self._stored[at].is_live), None)
        self._starts = {0, *current[:1], live} if from_start else set()

    def best(self) -> list[Anchor]:
        best: list[Anchor] = []
        top = 0.0
        for start in range(min(len(self._given), _MOST_UNKNOWN + sum(self._erased_before))):
            for at in self._copies(start, 0):
                # No walk from here can match more than what is left on either side.
                most = min(len(self._given) - start, len(self._stored) - at)
                if most * (3 if self._given[start].source_id else 1) + 2 * _EDGE_BONUS + start < top:
                    continue
                if start and not (start <= self._erased_before[at] or self._is_sure(start, at)):
                    continue
                found, end = self._walk(start, at)
                score = self._score(found, at, end)
                if score and (score := score + min(start, self._erased_before[at])) >= top:
                    best, top = found, score
            is_sure = len(best) > 1 or (best and has_same_id(best[0].given, best[0].stored[0]))
            if is_sure and start >= max(self._erased_before):
                break
        return best

    def _score(self, found: list[Anchor], first: int, last: int) -> float:
        """It is 0 if the match may be chance: one short request, said again."""
        same_ids = sum(has_same_id(each.given, each.stored[0]) for each in found)
        from_start, to_end = first in self._starts, last >= self._last
        if len(found) == 1 and not same_ids:
            given, (stored, *_) = found[0]
            if has_other_id(given, stored) and not (to_end and given is not self._given[-1]):
                return 0
            if not (from_start or to_end or given.kind == "assistant"):
                return 0
        return len(found) + 2 * same_ids + _EDGE_BONUS * (from_start + to_end)

    def _walk(self, start: int, at: int) -> tuple[list[Anchor], int]:
        found: list[Anchor] = []
        step: tuple[int, int, int] | None = (start, at, at)
        while step:
            start, first, at = step
            found.append(Anchor(self._given[start], tuple(self._stored[first : at + 1])))
            step = self._next(start + 1, at + 1) if start + 1 < len(self._given) else None
        return found, at

    def _next(self, index: int, at: int) -> tuple[int, int, int] | None:
        """The next message of the history that is stored, with the first and the last of its copies."""
        following = bisect.bisect_left(self._current, at)
        if following < len(self._current):
            expected = self._current[following]
            for skipped in range(min(self._erased_before[expected], len(self._given) - index - 1), -1, -1):
                if is_same(self._given[index + skipped], self._stored[expected]):
                    return index + skipped, expected, expected
            if (end := self._end_of_pieces(self._given[index], expected)) is not None:
                return index, expected, end
        for later in range(index, min(index + _MOST_UNKNOWN, len(self._given))):
            copies = list(self._copies(later, at))
            sure = [each for each in copies if self._is_sure(later, each)]
            # The client went back to an ending that it had replaced.
            back = [c for c in copies if self._stored[c].is_replaced and later - index <= self._erased_before[c]]
            if chosen := [each for each in sure if not self._stored[each].is_replaced] or sure or back:
                return later, chosen[0], chosen[0]
        return None

    def _copies(self, index: int, start: int) -> Iterator[int]:
        given = self._given[index]
        for at in sorted({*self._by_key.get((given.kind, given.key), ()), *self._irregular}):
            if at >= start and is_same(given, self._stored[at]):
                yield at

    def _is_sure(self, index: int, at: int) -> bool:
        """Whether a match out of step is no chance: the ids agree, or the next messages do too."""
        if has_same_id(self._given[index], self._stored[at]):
            return True
        later = (self._stored[each] for each in range(at + 1, len(self._stored)))
        following = next((each for each in later if each.is_replaced == self._stored[at].is_replaced), None)
        return following is not None and index + 1 < len(self._given) and is_same(self._given[index + 1], following)

    def _end_of_pieces(self, given: Entry, first: int) -> int | None:
        """A reply that was streamed between tool calls is stored in pieces, and a client holds it as one text."""
        left = "".join(given.key.split()) if given.kind == "assistant" else ""
        for at, stored in enumerate(self._stored[first : first + _MOST_JOINED], first):
            piece = "".join(stored.key.split())
            if stored.kind != "assistant" or not left.startswith(piece):
                return None
            if not (left := left[len(piece) :]):
                return at
        return None
