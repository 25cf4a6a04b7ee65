"""Choosing what a model reads in one go. It is the user's own words: never a tool's result, nor a whole reply."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from keepmind._util.projects import seen_from
from keepmind._util.secrets import mask_secrets
from keepmind.conversations import catalog, places, reading
from keepmind.conversations.catalog import ConversationInfo
from keepmind.facts.cache import FactSnapshot
from keepmind.facts.values import FactFilter
from keepmind.messages import withheld
from keepmind.messages.message import Message, Span
from keepmind.messages.tokens import estimate_tokens
from keepmind.recall.sentences import sentence_spans
from keepmind.runtime import Runtime
from keepmind.store.database import Transaction
from keepmind.suggestions.marks import WHOLE, Marks

MOST_MESSAGES = 40
_LEFT_OUT = "[…]"
_QUESTION_CHARS = 200
# A message's speaker, date and punctuation in the prompt.
_FRAMING_TOKENS = 25


class Said(NamedTuple):
    """A user's message.

    Attributes:
        message: As it is stored.
        hidden: The spans that are withheld, barred or decided on.
        text: Its text for the model, without those spans and without secrets.
        question: What the assistant asked just before it, if anything.
    """

    message: Message
    hidden: tuple[Span, ...]
    text: str
    question: str | None


@dataclass(frozen=True)
class Batch:
    """`ids` are the messages that it deals with, and `said` those of them that have anything to read."""

    chat: ConversationInfo
    ids: Sequence[str]
    said: list[Said]
    facts: FactSnapshot


def open_chat(runtime: Runtime, tx: Transaction, caller: str, conversation_id: str) -> ConversationInfo | None:
    """The conversation, if it exists and memory is on for it."""
    chat = catalog.find(tx, caller, conversation_id)
    return chat if chat and chat.memory_enabled and runtime.scope_of(caller).is_on_for(tx, caller) else None


def unread(tx: Transaction, caller: str, conversation_id: str) -> list[str]:
    """The ids of the user's messages that no model has read for facts, in their order."""
    found = places.in_conversation(tx, caller, conversation_id)
    ids = [place.id for place in found if place.role == "user" and not place.archive_id]
    marked = Marks(tx, caller, ids)
    return [id for id in ids if not _is_done(marked, id)]


def next_batch(runtime: Runtime, tx: Transaction, chat: ConversationInfo, ids: Sequence[str], room: int) -> Batch:
    """The first of these messages that fit in `room` tokens, and at least one."""
    ids, taken = ids[:MOST_MESSAGES], list[Said]()
    for each in read(runtime, tx, chat.caller, ids):
        room -= estimate_tokens(f"{each.question or ''} {each.text}") + _FRAMING_TOKENS
        if taken and room < 0:
            ids = ids[: ids.index(each.message.id)]
            break
        taken.append(each)
    facts = runtime.facts_of(tx, chat.caller).within(FactFilter(seen_from(chat.project)))
    return Batch(chat, ids, taken, facts)


def read(runtime: Runtime, tx: Transaction, caller: str, ids: Sequence[str]) -> Iterable[Said]:
    """Those of the messages that are unread, and have words that may be read."""
    found, marked = reading.by_id(tx, caller, ids), Marks(tx, caller, ids)
    clean = str if runtime.settings.facts.allow_secrets else mask_secrets
    for message in (found[id] for id in ids if id in found and not _is_done(marked, id)):
        spans = [*message.withheld_spans, *marked.spans(message.id, "barred", "decided")]
        hidden = withheld.joined(message.text, spans)
        if not message.archive_id and withheld.mask(message.text, hidden, "").strip():
            question = _question_before(tx, caller, message)
            yield Said(
                message, hidden, clean(withheld.mask(message.text, hidden, _LEFT_OUT)), question and clean(question)
            )


def _is_done(marked: Marks, id: str) -> bool:
    return WHOLE in marked.spans(id, "read", "barred")


def _question_before(tx: Transaction, caller: str, message: Message) -> str | None:
    """A short answer needs its question. The rest of a reply may repeat a web page, so it stays out."""
    for before in reading.span(tx, caller, message.conversation_id, before=message.position, limit=1, newest=True):
        text = withheld.masked(before).text.rstrip()[-2 * _QUESTION_CHARS :]
        if before.role == "assistant" and text.endswith(("?", "？")):
            return text[slice(*sentence_spans(text)[-1])][-_QUESTION_CHARS:]
    return None
