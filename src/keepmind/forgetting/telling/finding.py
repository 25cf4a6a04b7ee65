"""Going through a caller's messages for the sentences that tell of a subject."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from keepmind._util.checks import dump_json
from keepmind._util.clock import first_id_at
from keepmind.conversations import places, reading
from keepmind.forgetting.telling import likeness, pieces
from keepmind.forgetting.telling.subject import Subject, Verdict, rank
from keepmind.forgetting.telling.wording import Sentence, Wording
from keepmind.messages.message import Message
from keepmind.recall.sentences import Span
from keepmind.recall.terms import terms_of
from keepmind.store import callers, texts
from keepmind.store.database import Database, Transaction

if TYPE_CHECKING:
    from keepmind.recall.searcher import Searcher
    from keepmind.recall.sweep import PassagePlace, Sweep

_MOST_POSSIBLE = 12
# A word is the caller's daily talk if it is in more passages than this whose writer cannot have known the fact.
_FAMILIAR = 10
_ANSWER_CHARS = 60
_YES_OR_NO = re.compile(r"(?i)\W*(?:yes|yeah|yep|yup|no|nope|correct|right|i am|i do|ja|nein|oui|non|s[ií]|да|нет)\b")
_ELSEWHERE = (0, 0)


class Match(NamedTuple):
    """What one message holds of the subject. A message may have one match that is sure and one that is not.

    Attributes:
        spans: Whole sentences of the message's text, or fields if it is JSON. Empty if it is only `elsewhere`.
        sure: Whether they told of it. If not, they are only near it.
        elsewhere: Whether it is in a tool call's arguments, in metadata or in another part outside the text.
        why: "value", "meaning", "words", "echo" or "answer", for the best of the sentences.
        score: That sentence's score, up to 1.
    """

    message_id: str
    spans: tuple[Span, ...]
    sure: bool
    elsewhere: bool
    why: str
    score: float


class Found(NamedTuple):
    """The matches, sure ones first and each kind best first, and the number of the last passage that was searched."""

    matches: list[Match]
    through: int


class _Near(NamedTuple):
    """A passage that may be worth scoring, with its share of each wording's words, and its token bits if it has any."""

    place: "PassagePlace"
    shares: dict[Wording, float]
    bits: bytes | None


def find(
    db: Database,
    caller: str,
    subject: Subject,
    *,
    shown_to: Collection[str] = (),
    conversation: str | None = None,
    linked: Collection[str] = (),
    saved_at: int | None = None,
    searcher: "Searcher | None" = None,
) -> Found:
    """Find what tells of the subject in all of a caller's messages, archived and withheld ones included.

    It opens its own read transactions and encodes between them, so call it outside any.

    Args:
        db: The store.
        caller: Whose messages to go through.
        subject: What is being forgotten.
        shown_to: The ids of replies whose model was shown the fact. There its distinctive word is enough.
        conversation: Look only in this conversation.
        linked: The ids of messages that are known to have told of it. In these, and in the replies that follow them,
            its distinctive word is enough.
        saved_at: When the fact was first saved, in microseconds. A program with its own loop leaves no record of what
            its model was shown, so in replies stored since then a distinctive word is enough if it is rare.
        searcher: The runtime's searcher. Pass it: without its index, all of the caller's terms and vectors are read.
    """
    # Imported here because it needs NumPy.
    from keepmind.recall.sweep import open_sweep

    search = _Search(caller, subject, conversation)
    with open_sweep(db, caller, searcher, subject.meaning.encoder.identity if subject.meaning else None) as (tx, sweep):
        search.by_words(tx, sweep)
    search.by_likeness()
    with db.read() as tx:
        search.echoes(tx, shown_to, linked, saved_at)
    return Found(search.matches(), sweep.through)


def find_since(
    tx: Transaction,
    caller: str,
    subject: Subject,
    after: int,
    *,
    shown_to: Collection[str] = (),
    linked: Collection[str] = (),
    saved_at: int | None = None,
) -> list[Match]:
    """Like `find`, by values and words alone, for the passages after the number `after`. It never runs the encoder.

    To catch new replies to what `find` found, pass the ids of those messages among `linked`.
    """
    if callers.state(tx, caller).passages <= after or not subject.wordings:
        return []
    from keepmind.recall.sweep import sweep_after

    search = _Search(caller, subject.by_words_alone(), None)
    search.by_words(tx, sweep_after(tx, caller, after), verbatim=after == 0)
    if after == 0:
        search.by_likeness()
    search.echoes(tx, shown_to, linked, saved_at)
    return search.matches()


class _Search:
    """The verdicts so far. `by_words` comes first, and reads what the other steps need."""

    def __init__(self, caller: str, subject: Subject, conversation: str | None) -> None:
        self._caller, self._subject, self._conversation = caller, subject, conversation
        self._messages: dict[str, Message] = {}
        self._verdicts: defaultdict[str, dict[Span, Verdict]] = defaultdict(dict)
        self._spans: dict[str, list[Span]] = {}
        self._questions: dict[str, str] = {}
        self._nearest: list[_Near] = []
        self._weights: dict[Wording, likeness.Weights] = {}
        self._speakers: set[int] = set()
        self._echoing: dict[int, list[int]] = {}
        self._rare: set[int] = set()

    def by_words(self, tx: Transaction, sweep: "Sweep", *, verbatim: bool = True) -> None:
        from keepmind.forgetting.telling.candidates import Candidates
        from keepmind.recall.sweep import token_bits_of

        found, meaning = Candidates(sweep, self._subject), self._subject.meaning
        self._echoing, self._rare, self._weights = found.echoing, found.rare, found.weights
        located = self._places(tx, {*found.stating, *found.rare, *found.nearest})
        nearest = [
            number for number in sorted(found.nearest, reverse=True) if number in located and located[number].end
        ]
        bits = token_bits_of(tx, self._caller, nearest, meaning.encoder.identity) if meaning else {}
        self._nearest = [_Near(located[number], found.nearest[number], bits.get(number)) for number in nearest]
        ids = {place.message_id for place in located.values()}
        for wording in self._subject.wordings if verbatim else ():
            if not wording.words:
                ids |= texts.containing(tx, self._caller, dump_json(wording.text.strip(" .!?"))[1:-1])
        for message in self._read(tx, ids):
            self._judge(message)
            self._judge_answer(tx, message)

    def _places(self, tx: Transaction, numbers: Iterable[int]) -> "dict[int, PassagePlace]":
        from keepmind.recall.sweep import places_of

        found = places_of(tx, self._caller, numbers)
        return {number: each for number, each in found.items() if self._conversation in (None, each.conversation_id)}

    def _read(self, tx: Transaction, ids: set[str]) -> list[Message]:
        self._messages |= reading.by_id(tx, self._caller, ids - self._messages.keys())
        found = [self._messages[id] for id in sorted(ids) if id in self._messages]
        self._speakers.update(*map(terms_of, {message.name for message in found if message.name}))
        return [message for message in found if self._conversation in (None, message.conversation_id)]

    def _note(self, id: str, span: Span, verdict: Verdict) -> None:
        self._verdicts[id][span] = max(self._verdicts[id].get(span, verdict), verdict, key=rank)

    def _judge(self, message: Message, *, echo: bool = False, familiar: Collection[int] = ()) -> None:
        for span, verdict in self._subject.verdicts(message.text, message.name, echo=echo, familiar=familiar):
            self._note(message.id, span, verdict)
        for text in pieces.other_texts(message):
            for _, verdict in self._subject.verdicts(text, echo=echo, familiar=familiar):
                self._note(message.id, _ELSEWHERE, verdict)

    def _judge_answer(self, tx: Transaction, message: Message) -> None:
        """Read a short message after the question before it."""
        if len(message.text) > _ANSWER_CHARS or not (spans := pieces.clause_spans(message.text)):
            return
        answer = Sentence(message.text)
        if all(wording.terms.isdisjoint(answer.forms) for wording in self._subject.wordings):
            return
        before = self._beside(tx, message, before=True)
        if before and before.role != "tool" and (question := _last_question(before.text)):
            self._questions[message.id] = lead = before.text[slice(*question)]
            for span in spans:
                verdict = self._subject.judge(Sentence(message.text[slice(*span)], message.name, lead))
                if verdict and verdict.sure:
                    self._note(message.id, span, verdict._replace(why="answer"))

    def _beside(self, tx: Transaction, message: Message, *, before: bool) -> Message | None:
        where = {"before": message.position} if before else {"after": message.position}
        archive = message.archive_id or reading.LIVE
        found = reading.span(
            tx, self._caller, message.conversation_id, limit=1, newest=before, archive_id=archive, **where
        )
        return found[0] if found else None

    def by_likeness(self) -> None:
        passages = map(self._passage, self._ranked())
        for each, verdict in likeness.verdicts(self._subject, passages, self._weights, self._speakers):
            for span in each.spans:
                self._note(each.message_id, span, verdict)

    def _ranked(self) -> "list[PassagePlace]":
        """Order the nearest passages by their words and their token bits."""
        nearest = [each for each in self._nearest if not pieces.is_json(self._messages[each.place.message_id].text)]
        rough: dict[Wording, list[float]] = {}
        if (meaning := self._subject.meaning) and nearest:
            texts = [self._text_at(each.place) for each in nearest if each.bits is None]
            new = iter(meaning.token_bits(texts))
            rough = meaning.rough_scores([each.bits or next(new) for each in nearest])

        def score(at: int, wording: Wording) -> float:
            share, for_words = nearest[at].shares[wording], likeness.weight_of_words(wording)
            return for_words * share + (1 - for_words) * rough[wording][at] if wording in rough else share

        order = sorted(range(len(nearest)), key=lambda at: -max(score(at, each) for each in self._subject.wordings))
        return [nearest[at].place for at in order]

    def _text_at(self, place: "PassagePlace") -> str:
        message = self._messages[place.message_id]
        return (f"{message.name}: " if message.name else "") + message.text[place.start : place.end]

    def _passage(self, place: "PassagePlace") -> likeness.Passage:
        message, lead = self._messages[place.message_id], self._questions.get(place.message_id, "")
        if message.id not in self._spans:
            self._spans[message.id] = pieces.clause_spans(message.text)
        spans = (span for span in self._spans[message.id] if span[0] < place.end and span[1] > place.start)
        sentences = {span: Sentence(message.text[slice(*span)], message.name, lead) for span in spans}
        return likeness.Passage(message.id, message.role != "user" and not message.name, sentences)

    def echoes(self, tx: Transaction, shown_to: Collection[str], linked: Collection[str], saved_at: int | None) -> None:
        """Judge again what was written by someone who knew the fact."""
        told = [self._messages[id] for id, each in self._verdicts.items() if any(v.sure for v in each.values())]
        first_told: dict[str, int] = {}
        for conversation_id, position in (
            *((each.conversation_id, each.position) for each in told),
            *((each.conversation_id, each.position) for each in places.locate(tx, self._caller, linked)),
        ):
            first_told[conversation_id] = min(first_told.get(conversation_id, reading.END), position)
        knew, since = {*shown_to, *linked}, None if saved_at is None else first_id_at("msg", saved_at)
        located = self._places(
            tx, {number for term in self._echoing.keys() - self._speakers for number in self._echoing[term]}
        )
        informed = {
            number
            for number, place in located.items()
            if place.message_id in knew
            or place.position >= first_told.get(place.conversation_id, reading.END)
            or (since is not None and place.message_id >= since and number in self._rare)
        }
        familiar = self._speakers | self._familiar(located.keys() - informed, informed)
        replies = (located[number] for number in informed)
        ids = {each.message_id for each in replies if each.role in ("assistant", "tool") or each.message_id in knew}
        for message in self._read(tx, ids):
            self._judge(message, echo=True, familiar=() if message.id in linked else familiar)
        for message in told:
            self._judge_yes_or_no(tx, message)

    def _familiar(self, unaware: set[int], informed: set[int]) -> set[int]:
        """The distinctive words that were often used without knowing the fact, unless it rests on them."""
        return {
            term
            for term, numbers in self._echoing.items()
            if len(unaware.intersection(numbers)) > max(_FAMILIAR, len(informed.intersection(numbers)) / 4)
            and not self._subject.rests_on(term)
        }

    def _judge_yes_or_no(self, tx: Transaction, message: Message) -> None:
        """If the message ends by asking whether it is so, the answer tells too."""
        question = _last_question(message.text)
        if question and (verdict := self._verdicts[message.id].get(question)) and verdict.sure:
            answer = self._beside(tx, message, before=False)
            if answer and answer.role == "user" and _YES_OR_NO.match(answer.text):
                self._note(answer.id, pieces.clause_spans(answer.text)[0], verdict._replace(why="answer"))

    def matches(self) -> list[Match]:
        found = []
        for id, verdicts in self._verdicts.items():
            for sure in (True, False):
                if chosen := {span: each for span, each in verdicts.items() if each.sure is sure}:
                    best, spans = max(chosen.values(), key=rank), tuple(sorted(chosen.keys() - {_ELSEWHERE}))
                    found.append(Match(id, spans, sure, _ELSEWHERE in chosen, best.why, best.score))
        found.sort(key=lambda match: (not match.sure, -match.score, match.message_id))
        return found[: sum(match.sure for match in found) + _MOST_POSSIBLE]


def _last_question(text: str) -> Span | None:
    return next((span for span in reversed(pieces.clause_spans(text)[-3:]) if text[span[1] - 1] in "?？؟"), None)
