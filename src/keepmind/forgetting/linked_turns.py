"""What goes of a turn that saved, changed or forgot a fact. Whatever else the turn did stays."""

import re
from collections.abc import Collection, Iterable, Iterator

from keepmind.conversations import reading
from keepmind.forgetting import parts
from keepmind.forgetting.nearness import nearness_of
from keepmind.forgetting.parts import Findings, note
from keepmind.forgetting.telling import Match, Subject
from keepmind.forgetting.telling.pieces import clause_spans
from keepmind.messages import anthropic, references, withheld
from keepmind.messages.content import Json
from keepmind.messages.message import TEXT, Message, Parts
from keepmind.recall.terms import terms_of
from keepmind.store.database import Transaction

_FIRST_PAGE = 8
_ASKS_TO_FORGET = re.compile(
    r"\b(?:forg[eo]t|erase|delete|remove|memory|(?:not|n['’]t|stop) remember"
    r"|verg[ie]ss|vergeet|oubli|olvid|esque[cç]|dimentic|забуд)|忘",
    re.I,
)
# These turns are known to be about the fact, so less is enough there than in other messages.
_SURE_IN_REPLY, _NEAR, _SHARE_OF_BEST = 0.4, 0.25, 0.6
_MOST_SCORED = 200


def is_request(message: Message) -> bool:
    """Anthropic's format gives tools' results the user's role too. An event is a request if a turn was run on it."""
    if message.is_event:
        return message.turn_id is not None
    return message.role == "user" and bool(message.text.strip() or not anthropic.has_tool_parts(message.content))


def turns_of(tx: Transaction, caller: str, messages: Iterable[Message]) -> Iterator[list[Message]]:
    """Each turn that holds any of the messages: from a request up to the next, without instructions."""
    seen: set[str] = set()
    for message in messages:
        if message.id not in seen and _is_in_a_turn(message):
            before = [] if is_request(message) else _up_to_a_request(tx, caller, message, backwards=True)
            after = [each for each in _up_to_a_request(tx, caller, message, backwards=False) if not is_request(each)]
            turn = [each for each in (*reversed(before), message, *after) if _is_in_a_turn(each)]
            seen.update(each.id for each in turn)
            yield turn


def _is_in_a_turn(message: Message) -> bool:
    return message.role != "system" or is_request(message)


def _up_to_a_request(tx: Transaction, caller: str, start: Message, *, backwards: bool) -> list[Message]:
    """The messages on one side, nearest first, as far as the first request."""
    found, here, archive_id = list[Message](), start.conversation_id, start.archive_id or reading.LIVE
    while True:
        edge, size = (found[-1] if found else start).position, _FIRST_PAGE + len(found)
        after, before = (0, edge) if backwards else (edge, reading.END)
        page = reading.span(
            tx, caller, here, after=after, before=before, limit=size, newest=backwards, archive_id=archive_id
        )
        for message in reversed(page) if backwards else page:
            found.append(message)
            if is_request(message):
                return found
        if len(page) < size:
            return found


def matches_by_meaning(turns: Iterable[list[Message]], subject: Subject) -> list[Match]:
    """The sentences of linked turns that tell of it in other words. It runs the encoder.

    A request's nearest sentences are only possible: `add_turn` takes them if nothing in the request is sure.
    """
    said, room = [], _MOST_SCORED
    for each in (each for turn in turns for each in turn if each.role == "assistant" or is_request(each)):
        if len(spans := clause_spans(each.text)) <= room:
            said.append((each, spans))
            room -= len(spans)
    nearness = nearness_of([each.text[slice(*span)] for each, spans in said for span in spans], subject)
    matches = []
    for each, spans in said:
        scores = {span: nearness.get(each.text[slice(*span)], 0) for span in spans}
        best = max(scores.values(), default=0)
        sure = each.role == "assistant" and best >= _SURE_IN_REPLY
        least = _SURE_IN_REPLY if sure else max(_NEAR, _SHARE_OF_BEST * best)
        if near := tuple(span for span, score in scores.items() if score >= least):
            matches.append(Match(each.id, near, sure, False, "meaning", best))
    return matches


def has_forgotten(result: Json) -> bool:
    """Whether a memory tool's result reports that something was forgotten."""
    return result[references.MARKER] == references.FORGETTING_TOOL and "error" not in result


def add_turn(
    told: Findings, turn: list[Message], subject: Subject, fact_ids: Collection[str], *, forgets: bool, near: Findings
) -> None:
    """Add what a linked turn tells to `told`.

    Args:
        told: What is sure so far.
        turn: The turn, without the instructions that have no link of their own.
        subject: What is being forgotten.
        fact_ids: The ids that it has as a fact.
        forgets: Whether this is the turn that asks to forget it.
        near: What is only possible. In a request that is known to have told of it, that is enough.
    """
    for message in turn:
        note(told, message, parts.echoing(message, subject), "link")
    own_calls = _calls_about(turn, fact_ids, forgets=forgets)
    request = turn[0] if is_request(turn[0]) else None
    if request and request.id not in told:
        note(told, request, _unrecognised(turn, near, forgets=forgets), "link")
    did_more = any(
        name not in references.MEMORY_TOOLS for each in turn for name in references.call_names(each).values()
    )
    only_told = request is not None and request.id in told and not told[request.id].parts and not did_more
    for message in turn:
        # A reply to nothing but the fact is about the fact, in whatever words.
        if only_told and not forgets and message.role == "assistant" and message.id not in told:
            note(told, message, parts.all_text(message), "link")
        ids = {*references.call_names(message), *(result.call_id for result in references.results_of(message))}
        if ids and ids <= own_calls and (message.role == "tool" or not _text_left(message, told)):
            note(told, message, withheld.WHOLE, "link")


def unrecognised_instruction(message: Message, near: Findings) -> Parts | None:
    """For a linked instruction in which no sentence is sure: the near ones, or else its only one."""
    if message.id in near:
        return near[message.id].parts
    return parts.all_text(message) if len(clause_spans(message.text)) == 1 else None


def _unrecognised(turn: list[Message], near: Findings, *, forgets: bool) -> Parts | None:
    """The request told of it in other words. Unless some sentences stand out, all go that ask for nothing else."""
    request = turn[0]
    if parts.is_instruction(request):
        return unrecognised_instruction(request, near)
    text, spans = request.text, clause_spans(request.text)
    asking = tuple(span for span in spans if forgets and _ASKS_TO_FORGET.search(text, *span))
    nearest = near[request.id].parts if request.id in near else None
    if found := [each for each in ({TEXT: asking} if asking else None, nearest) if each is not None]:
        return withheld.together(request, *found)
    done = _terms_of_other_calls(turn)
    rest = tuple(
        (start, end)
        for start, end in spans
        if len(done.intersection(terms_of(text[start:end]))) < 2 and not (forgets and text[end - 1] in "?？")
    )
    return {TEXT: rest} if rest else parts.all_text(request) or withheld.WHOLE


def _terms_of_other_calls(turn: list[Message]) -> set[int]:
    """A sentence that shares two of these asked for something else that the turn did."""
    calls = (call for message in turn for call in references.calls_of(message))
    said = (f"{call.name} {call.arguments}" for call in calls if call.name not in references.MEMORY_TOOLS)
    return set(terms_of(" ".join(said).replace("_", " ")))


def _calls_about(turn: list[Message], fact_ids: Collection[str], *, forgets: bool) -> set[str]:
    """The ids of the memory tools' calls on this fact. A turn that forgets may still need what its searches found."""
    keys, found = ("fact",) if forgets else ("fact", "facts"), set()
    for call in (call for message in turn for call in references.results_of(message)):
        if result := references.parse_result(call.content):
            named = (entry["id"] for key in keys for entry in references.entries_of(result, key))
            if any(id in fact_ids for id in named):
                found.add(call.call_id)
    return found


def _text_left(message: Message, told: Findings) -> bool:
    finding = told.get(message.id)
    return bool(withheld.mask(message.text, finding.parts.get(TEXT, ()) if finding else (), "").strip())
