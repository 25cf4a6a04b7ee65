"""Putting together what told of something in one caller's transcripts: links, and the judge's matches.

Nothing here changes anything. A preview and a forget both go this way, so they agree.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from keepmind._util.projects import Projects
from keepmind.conversations import catalog, fact_links, places, reading
from keepmind.errors import InvalidInput, NotFound
from keepmind.facts.items import FactRecord, same_text
from keepmind.facts.values import Fact
from keepmind.forgetting import linked_turns, parts, telling
from keepmind.forgetting.parts import Findings, note
from keepmind.forgetting.telling import Found, Match, Subject
from keepmind.forgetting.values import Choices, Reach
from keepmind.messages import references, withheld
from keepmind.messages.message import TEXT, Message, Parts
from keepmind.store import callers
from keepmind.store.database import Database, Transaction

if TYPE_CHECKING:
    from keepmind.recall.searcher import Searcher


@dataclass(frozen=True)
class Target:
    """What is being forgotten.

    Attributes:
        subject: Its wordings.
        records: The facts, if it was saved.
        request_ids: The messages that ask to forget it.
        reach: Where to look.
    """

    subject: Subject
    records: tuple[FactRecord, ...] = ()
    request_ids: tuple[str, ...] = ()
    reach: Reach = field(default_factory=Reach)

    @classmethod
    def of_facts(cls, records: Sequence[FactRecord], subject: Subject, request_ids: tuple[str, ...] = ()) -> "Target":
        return cls(subject, tuple(sorted(records, key=lambda record: record.id)), request_ids)

    @cached_property
    def fact_ids(self) -> list[str]:
        return [id for record in self.records for id in record.ids]

    @cached_property
    def saved_at(self) -> int | None:
        """When it was first saved, in microseconds."""
        return min((revision.at for record in self.records for revision in record.revisions), default=None)


class Sources(NamedTuple):
    told: Findings
    possible: Findings


class Gathered(NamedTuple):
    """What `gather` found before a write transaction, so that the transaction need only look at what came since.

    It holds while the index's epoch and the linked messages are the same.
    """

    sources: Sources
    through: int
    epoch: int
    linked: set[str]
    known: set[str]
    """The messages that are known to have told of it."""


NOT_SEARCHED = Found([], 0)


def wordings(records: Sequence[FactRecord]) -> list[str]:
    """Each text that the facts ever had."""
    return list(dict.fromkeys(revision.text for record in records for revision in record.revisions))


def projects_of(records: Sequence[FactRecord]) -> Projects | None:
    """Where the facts ever held, or `None` if that is everywhere."""
    projects = {revision.project for record in records for revision in record.revisions}
    return None if None in projects or not projects else (None, *projects)


def kept_texts(going: Sequence[FactRecord], facts: Iterable[Fact]) -> list[str]:
    """The texts of the facts that stay. Another project's facts must not shield what told of those that go."""
    ids, projects = {id for record in going for id in record.ids}, projects_of(going)
    said = set(map(same_text, wordings(going)))
    beside = (fact for fact in facts if fact.id not in ids and (projects is None or fact.project in projects))
    return [fact.text for fact in beside if fact.project is None or same_text(fact.text) not in said]


def search(db: Database, searcher: "Searcher", caller: str, target: Target) -> Found:
    """Judge the caller's messages by meaning too. It runs the encoder, so call it outside any transaction."""
    with db.read(caller) as tx:
        linked, shown_to = _linked_ids(tx, caller, target), _shown_to(tx, caller, target)
        sources = reading.by_id(tx, caller, linked if target.subject.meaning else ())
        turns = list(linked_turns.turns_of(tx, caller, (sources[id] for id in sorted(sources, reverse=True))))
    found = telling.find(
        db,
        caller,
        target.subject,
        shown_to=shown_to,
        conversation=target.reach.only,
        linked=linked,
        saved_at=target.saved_at,
        searcher=searcher,
    )
    return found._replace(matches=[*found.matches, *linked_turns.matches_by_meaning(turns, target.subject)])


def gather(
    tx: Transaction,
    caller: str,
    target: Target,
    found: Found = NOT_SEARCHED,
    *,
    own: bool = True,
    earlier: Gathered | None = None,
) -> Gathered:
    """Join what `search` found with the links, and with the words of the messages that it did not see.

    Without `own`, someone else is forgetting. Then what this caller wrote is taken only by a link.
    """
    subject, linked, state = target.subject, _linked_ids(tx, caller, target), callers.state(tx, caller)
    known = linked | {match.message_id for match in found.matches if match.sure}
    sources = Sources({}, {})
    if earlier and (earlier.epoch, earlier.linked) == (state.index_epoch, linked):
        if earlier.through == state.passages:
            return earlier
        sources, found, known = Sources(*map(dict, earlier.sources)), Found([], earlier.through), earlier.known
    matches = list(found.matches)
    if state.passages > found.through:
        shown_to = _shown_to(tx, caller, target)
        matches += telling.find_since(
            tx, caller, subject, found.through, shown_to=shown_to, linked=known, saved_at=target.saved_at
        )
    stored = reading.by_id(tx, caller, linked | {match.message_id for match in matches})
    messages = {id: message for id, message in stored.items() if target.reach.has(message.conversation_id)}
    # What is said in another project is about that project, however alike it reads.
    elsewhere = catalog.outside(tx, caller, projects_of(target.records))
    for match in matches:
        if message := messages.get(match.message_id):
            spared = (
                parts.is_instruction(message)
                or message.conversation_id in elsewhere
                or (message.role == "user" and not own and _has_words(message, match))
            )
            _add_match(sources, message, match, subject, may_be_told=message.id in linked or not spared)
    _add_links(tx, caller, sources, target, [messages[id] for id in sorted(linked) if id in messages])
    for id, finding in sources.told.items():
        if id in sources.possible and finding.adding(sources.possible[id].parts) == finding:
            del sources.possible[id]
    known = known | {match.message_id for match in matches if match.sure}
    return Gathered(sources, state.passages, state.index_epoch, linked, known)


def chosen(tx: Transaction, caller: str, sources: Sources, subject: Subject, choices: Choices) -> Findings:
    """What is to go, once a person's choices are applied."""
    named = reading.by_id(tx, caller, {*choices.also, *choices.keep})
    for param, ids in (("also", choices.also), ("keep", choices.keep)):
        if missing := set(ids) - named.keys():
            raise NotFound(f"There is no message with the id {min(missing)!r}.", param=param)
    if both := set(choices.also) & set(choices.keep) - (sources.told.keys() & sources.possible.keys()):
        raise InvalidInput(f"The message {min(both)!r} is in both also and keep.", param="also")
    going = {id: finding for id, finding in sources.told.items() if id not in choices.keep}
    for id in choices.also:
        if id in sources.possible:
            note(going, named[id], sources.possible[id].parts, "choice")
        elif id not in going:
            note(going, named[id], _unlisted(named[id], subject), "choice")
    return going


def _unlisted(message: Message, subject: Subject) -> Parts:
    """What goes of a chosen message that no preview lists."""
    if found := parts.echoing(message, subject):
        return found
    if not parts.is_instruction(message):
        return withheld.WHOLE
    if found := linked_turns.unrecognised_instruction(message, {}):
        return found
    raise InvalidInput(
        f"The message {message.id!r} is an instruction, and none of its sentences is near what is being forgotten. "
        "Forget the sentence as a text, and choose the message there.",
        param="also",
    )


def _add_match(sources: Sources, message: Message, match: Match, subject: Subject, *, may_be_told: bool) -> None:
    findings = sources.told if match.sure and may_be_told else sources.possible
    note(findings, message, parts.matched(message, match, subject), match.why)
    if may_be_told and (quoted := parts.quoted(message, subject)):
        note(sources.told, message, {TEXT: quoted}, "words")


def _add_links(tx: Transaction, caller: str, sources: Sources, target: Target, linked: list[Message]) -> None:
    told, near, ids = sources.told, sources.possible, {message.id for message in linked}
    for message in linked:
        if message.role == "system" or message.preloaded:
            note(told, message, parts.echoing(message, target.subject), "link")
            # A turn links all of its input, whatever that says. Someone who names a source means that message.
            if message.id not in told and message.turn_id is None:
                note(told, message, linked_turns.unrecognised_instruction(message, near), "link")
    # The input of one turn may be a whole history, of which only the last request led to the fact.
    last = {each.turn_id: each.id for each in sorted(linked, key=lambda m: m.position) if linked_turns.is_request(each)}
    for whole_turn in linked_turns.turns_of(tx, caller, linked):
        turn = [message for message in whole_turn if not parts.is_instruction(message) or message.id in ids]
        if turn[0].turn_id is None or last.get(turn[0].turn_id, turn[0].id) == turn[0].id:
            forgets = any(message.id in target.request_ids or _reports_forgetting(message) for message in turn)
            linked_turns.add_turn(told, turn, target.subject, target.fact_ids, forgets=forgets, near=near)


def _reports_forgetting(message: Message) -> bool:
    return any(map(linked_turns.has_forgotten, references.results_in(message.role, message.content)))


def _has_words(message: Message, match: Match) -> bool:
    """Whether the match is in what the user wrote, rather than in a tool's result that has the user's role."""
    return bool(match.spans) or not withheld.has_calls_or_results(message)


def _linked_ids(tx: Transaction, caller: str, target: Target) -> set[str]:
    return fact_links.messages_of(tx, caller, target.fact_ids) | set(target.request_ids)


def _shown_to(tx: Transaction, caller: str, target: Target) -> set[str]:
    """An agent's model is shown the facts in every turn."""
    return set() if target.saved_at is None else places.replies_of_turns(tx, caller, since=target.saved_at)
