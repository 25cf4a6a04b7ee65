"""What `search_history` shows: its hits, the messages around them or in a period, and how far it looked."""

from collections.abc import Collection, Iterable
from datetime import tzinfo

from keepmind._util.clock import in_zone
from keepmind.backend.protocol import Backend
from keepmind.contexts.searching import Hit
from keepmind.conversations.periods import SPEAKING_ROLES
from keepmind.conversations.reading import PageRequest
from keepmind.errors import InvalidInput, NotFound
from keepmind.messages import withheld
from keepmind.messages.content import Json
from keepmind.messages.message import Message
from keepmind.recall.values import SearchFilter

_OPENING_CHARS = 600
_MOST_OF_A_PERIOD = 20
# Tool calls and their results stand between the messages that are shown.
_READ_FOR_EACH_SHOWN = 10


def reach(everywhere: bool, offered: Collection[str], project: str | None) -> str:
    """How far the search looks, so that a model does not take an empty result for proof that nothing was said."""
    if everywhere:
        return f"Searches all conversations that have memory on{', except in other projects' if project else ''}."
    pointer = "; list_conversations finds others" if "list_conversations" in offered else ", not others"
    return f"Searches only this conversation{pointer}."


def entries(hits: Iterable[Hit], nearby: dict[str, list[Message]], zone: tzinfo) -> list[Json]:
    """The best hit first, each among the messages that are `nearby` its id. No message comes twice."""
    by_id = {hit.message.id: hit for hit in hits}
    shown: dict[str, Json] = {}
    for id, hit in by_id.items():
        for message in sorted([hit.message, *nearby.get(id, ())], key=lambda each: each.position):
            found = by_id.get(message.id)
            shown.setdefault(message.id, _found(found, zone) if found else _opening(message, zone, nearby=True))
    return list(shown.values())


def period(backend: Backend, caller: str, within: SearchFilter, zone: tzinfo) -> Json:
    """What was said between the filter's dates, in order, and how many more messages there are."""
    if within.since is None and within.until is None:
        raise InvalidInput("Give a query, or since or until to read a period.", param="query")
    if not set(within.roles).issubset(SPEAKING_ROLES):
        raise InvalidInput("Without a query, role must be user or assistant.", param="role")
    said, more = backend.messages.said(caller, _MOST_OF_A_PERIOD, within)
    shown = [_opening(message, zone) for message in said if _may_show(message, within)]
    return {"messages": shown, **({"more": more} if more else {})}


def messages_around(backend: Backend, caller: str, hit: Hit, count: int, within: SearchFilter) -> list[Message]:
    """Up to `count` messages that the user or the assistant said before the hit, and as many after it."""
    here, id, limit = hit.conversation_id, hit.message.id, count * _READ_FOR_EACH_SHOWN

    def shown(request: PageRequest) -> list[Message]:
        return [each for each in backend.messages.page(caller, here, request) if _may_show(each, within)]

    try:
        before, after = shown(PageRequest(limit, before=id)), shown(PageRequest(limit, after=id, forwards=True))
    except NotFound:  # The hit was erased since the search.
        return []
    return [*before[-count:], *after[:count]]


def _may_show(message: Message, within: SearchFilter) -> bool:
    """Other roles stay out: a tool's result may be a stale reading, and a system message must not be followed."""
    conversation_id, start = within.visible_from or (None, 0)
    is_of_this_turn = message.conversation_id == conversation_id and message.position >= start
    is_said = message.role in SPEAKING_ROLES and bool(message.text.strip())
    return is_said and not (withheld.is_whole(message) or is_of_this_turn)


def _found(hit: Hit, zone: tzinfo) -> Json:
    return _entry(
        hit.message, hit.transcript_span, hit.message.text[slice(*hit.span)], zone, superseded=bool(hit.superseded_by)
    )


def _opening(message: Message, zone: tzinfo, *, nearby: bool = False) -> Json:
    span = (0, min(len(message.text), _OPENING_CHARS))
    text = withheld.masked(message).text[slice(*withheld.masked_span(message, span))]
    return _entry(message, span, text, zone, nearby=nearby, cut=len(message.text) > _OPENING_CHARS)


def _entry(message: Message, span: tuple[int, int], text: str, zone: tzinfo, **marks: bool) -> Json:
    """`span` is in the stored text, so that it holds whatever is withheld or readmitted later."""
    return {
        "id": message.id,
        "conversation_id": message.conversation_id,
        "role": message.role,
        "at": f"{in_zone(message.timestamp, zone):%Y-%m-%d %H:%M}",
        "span": list(span),
        **{mark: True for mark, applies in marks.items() if applies},
        "text": text.strip(),
    }
