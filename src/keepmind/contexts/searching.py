"""Searching one caller's messages and facts."""

from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from keepmind._util import tracing
from keepmind._util.checks import check_count, check_id, check_query
from keepmind._util.projects import check_project
from keepmind.conversations import catalog, reading
from keepmind.errors import InvalidInput
from keepmind.facts import matching
from keepmind.messages import withheld
from keepmind.messages.message import Message
from keepmind.recall.values import ROLES, Findings, FoundPassage, ScoreParts, SearchFilter
from keepmind.runtime import Runtime
from keepmind.store.database import Transaction
from keepmind.values import Page

_QUERY_CHARS = 2_000
_KINDS = ("instruction", "near", "far")


@dataclass(frozen=True)
class Hit:
    """A message that recall found.

    Attributes:
        message: The whole message, with a marker in place of anything that is withheld.
        conversation_id: The conversation that it is in.
        score: Higher is better. It compares the hits of one search, and means nothing across searches.
        excerpt: The message's best passage, word for word. If it is superseded, its date and a mark come first.
        parts: What the score is made of.
        span: Where the passage stands in `message.text`.
        superseded_by: The ids of facts that said what this passage says, and have been updated since.
        transcript_span: Where the passage stands in the transcript's text. It differs from `span` after a marker.
        transcript_chars: The length of the transcript's text.
    """

    message: Message
    conversation_id: str
    score: float
    excerpt: str
    parts: ScoreParts
    span: tuple[int, int]
    superseded_by: tuple[str, ...] = ()
    transcript_span: tuple[int, int] = (0, 0)
    transcript_chars: int = 0

    def explain(self) -> str:
        """The score with its parts, such as `2.31 = meaning +1.90, keywords +0.41`."""
        return f"{self.score:.2f} = {self.parts}" if str(self.parts) else f"{self.score:.2f}: the only candidate"


@dataclass(frozen=True, eq=False)
class Hits(Page[Hit]):
    """The result of a search, best first.

    Attributes:
        notice: Why the search was by keywords alone, if it was.
    """

    notice: str | None = None


@dataclass(frozen=True)
class Recalled:
    """What may be quoted for a request, each kind best first. A statement's hit has the span of its sentence.

    The last three attributes are those of `Findings`.
    """

    hits: tuple[Hit, ...] = ()
    instructions: tuple[Hit, ...] = ()
    statements: tuple[Hit, ...] = ()
    far_statements: tuple[Hit, ...] = ()
    strength: float = 0.0
    matching: frozenset[str] = frozenset()
    match_count: int = 0


def recall(runtime: Runtime, caller: str, query: str, limit: int, within: SearchFilter) -> Hits:
    query, limit = check_query(query), check_count(limit, "limit")
    with tracing.span("retrieval", None, {"gen_ai.retrieval.top_k": limit}) as span:
        read = partial(_read_hits, runtime, caller)
        hits = runtime.searcher.search(caller, query, limit, checked(runtime, within), read)
        span.set({"keepmind.hits": len(hits)})
    return Hits(hits, notice=runtime.encoders.notice)


def recall_for_model(runtime: Runtime, caller: str, query: str, limit: int, within: SearchFilter) -> Recalled:
    """The evidence and the statements for a request. Of system messages it has only events: a model might obey one."""

    def read(tx: Transaction, found: Findings) -> Recalled:
        statements = [FoundPassage(*each[:4], ScoreParts(meaning=each.score)) for each in found.statements]
        hits = _read_hits(runtime, caller, tx, [*found.passages, *statements])
        count = len(found.passages)
        kinds = list(zip(hits[count:], found.statements, strict=True))
        instructions, near, far = (tuple(hit for hit, each in kinds if each.kind == kind) for kind in _KINDS)
        orders = {hit.message.id for hit in hits[:count] if hit.message.role == "system" and not hit.message.is_event}
        evidence: dict[tuple[date, str], Hit] = {}
        for hit in hits[:count]:
            if hit.excerpt and hit.message.id not in orders:
                evidence.setdefault((hit.message.timestamp.date(), hit.excerpt), hit)
        matches = found.matching - orders, found.match_count - len(found.matching & orders)
        return Recalled(tuple(evidence.values()), instructions, near, far, found.strength, *matches)

    with tracing.span("retrieval", None, {"gen_ai.retrieval.top_k": limit}) as span:
        recalled = runtime.searcher.survey(caller, check_query(query), limit, checked(runtime, within), read)
        span.set({"keepmind.hits": len(recalled.hits)})
    return recalled


def query_of(request: str) -> str:
    """What to search by. A long request usually asks at its start or at its end."""
    text = request.strip()
    return text if len(text) <= _QUERY_CHARS else f"{text[: _QUERY_CHARS // 2]}\n{text[-_QUERY_CHARS // 2 :]}"


def checked(runtime: Runtime, within: SearchFilter) -> SearchFilter:
    """Refuse a bad filter, and fill in its time zone."""
    if within.conversation is not None:
        check_id(within.conversation, "conversation")
    for id in within.exclude:
        check_id(id, "exclude")
    for project in within.projects or ():
        check_project(project)
    for role in within.roles:
        if role not in ROLES:
            raise InvalidInput(f"role must be one of {', '.join(ROLES)}, not {role!r:.40}.", param="role")
    if within.metadata != {}:
        catalog.encode_metadata(within.metadata)
    return within if within.timezone is not None else replace(within, timezone=runtime.settings.timezone)


def _read_hits(runtime: Runtime, caller: str, tx: Transaction, found: list[FoundPassage]) -> tuple[Hit, ...]:
    if not found:
        return ()
    messages = reading.by_id(tx, caller, {each.message_id for each in found})
    revised = runtime.facts_of(tx, caller).revised
    projects = catalog.projects(tx, caller) if any(each.record.fact.project for each in revised) else {}
    hits = []
    for id, start, end, score, parts in found:
        message = withheld.masked(messages[id])
        span = withheld.masked_span(messages[id], (start, end))
        excerpt = message.text[slice(*span)].strip()
        holding = [
            each for each in revised if each.record.fact.project in (None, projects.get(message.conversation_id))
        ]
        if newer := matching.superseding(holding, excerpt) if holding else ():
            excerpt = f"[{message.timestamp:%Y-%m-%d}, superseded] {excerpt}"
        stored = (start, end), len(messages[id].text)
        hits.append(Hit(message, message.conversation_id, score, excerpt, parts, span, newer, *stored))
    return tuple(hits)
