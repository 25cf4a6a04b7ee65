"""Pairing the rest of a history around its anchors: tool rounds, system messages, and what has been erased."""

from collections.abc import Sequence
from itertools import pairwise

from keepmind.recording.anchoring import Anchor
from keepmind.recording.entries import Entry, has_other_id, has_same_id, is_same

Pairs = dict[Entry, tuple[Entry, ...]]
"""For a client's message, its stored copy or the place that it was erased from."""


def pair(history: Sequence[Entry], transcript: Sequence[Entry], anchors: Sequence[Anchor]) -> Pairs:
    pairs: Pairs = dict(anchors)
    erased = {entry.source_id: entry for entry in transcript if entry.message is None and entry.source_id}
    pairs |= {each: (erased[each.source_id],) for each in history if each.source_id in erased and each not in pairs}
    # Some clients make new ids whenever they build the history. Only ids that have lasted can tell messages apart.
    lasting = {given.kind for given, stored in pairs.items() if has_same_id(given, stored[0])}
    taken = {entry for stored in pairs.values() for entry in stored}

    def fill(given: Sequence[Entry], stored: Sequence[Entry], *, is_end: bool = False) -> None:
        given, stored = [each for each in given if each not in pairs], [each for each in stored if each not in taken]
        _fill(pairs, given, stored, lasting, is_end=is_end)

    if not anchors:
        fill(history, _ending_for(history, transcript), is_end=True)
        return pairs
    held, kept = ({entry: at for at, entry in enumerate(entries)} for entries in (history, transcript))
    cuts = [(held[each.given], kept[each.stored[0]]) for each in anchors]
    # A history is trimmed at its front, so that part is paired backwards.
    fill(history[: cuts[0][0]][::-1], transcript[: cuts[0][1]][::-1])
    for (given_from, stored_from), (given_to, stored_to) in pairwise(cuts):
        if given_to > given_from + 1:
            fill(history[given_from + 1 : given_to], transcript[stored_from + 1 : stored_to])
    fill(history[cuts[-1][0] + 1 :], transcript[cuts[-1][1] + 1 :], is_end=True)
    return pairs


def _ending_for(history: Sequence[Entry], transcript: Sequence[Entry]) -> Sequence[Entry]:
    """What a history with no stored speech can be a copy of: the last tool rounds, or a transcript erased whole."""
    spoken = [at for at, entry in enumerate(transcript) if entry.is_speech and entry.message]
    said = [entry for entry in history if entry.is_speech]
    if not said:
        return transcript[spoken[-1] + 1 :] if spoken else transcript
    places = [entry for entry in transcript if entry.is_speech or entry.kind == "unknown"]
    # A shorter history, or one of another shape, is a new one under the same id.
    fits = all(_may_be(*both) and not has_other_id(*both) for both in zip(said, places, strict=False))
    return transcript if not spoken and fits and len(said) >= sum(place.is_speech for place in places) else ()


def _fill(pairs: Pairs, given: Sequence[Entry], stored: Sequence[Entry], lasting: set[str], *, is_end: bool) -> None:
    """Pair these in order. At the history's end, all that follows the first new speech is new too."""
    start = 0
    for entry in given:
        found = _copy_among(entry, stored, start)
        found = _place_among(entry, stored, start, lasting) if found is None else found
        if found is not None:
            pairs[entry], start = (stored[found],), found + 1
        elif is_end and entry.is_speech:
            return


def _copy_among(entry: Entry, stored: Sequence[Entry], start: int) -> int | None:
    """Call ids are used again by some servers, so a copy is not looked for beyond the next speech."""
    found = None
    for at in range(start, 0 if entry.is_speech else len(stored)):
        if is_same(entry, stored[at]):
            if not stored[at].is_replaced:
                return at
            found = at if found is None else found
        elif stored[at].is_speech and not stored[at].is_replaced:
            break
    return found


def _place_among(entry: Entry, stored: Sequence[Entry], start: int, lasting: set[str]) -> int | None:
    for at in range(start, len(stored)):
        place = stored[at]
        if place.message is None and _may_be(entry, place):
            return None if entry.kind in lasting and has_other_id(entry, place) else at
        # The client may have dropped erased speech, but the next erased tool round is not this one.
        if place.is_speech and not place.is_replaced and (place.message or not entry.is_speech):
            break
    return None


def _may_be(entry: Entry, place: Entry) -> bool:
    return place.kind in (entry.kind, "unknown")
