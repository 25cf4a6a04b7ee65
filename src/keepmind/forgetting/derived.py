"""Forgetting in what was written about messages and facts: summaries, model-given names and reasons."""

from collections import defaultdict
from collections.abc import Iterable

from keepmind.conversations import catalog, reading, summaries
from keepmind.conversations.summaries import Summary
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.facts.writer import FactWriter
from keepmind.forgetting.masking import mask_shared_words
from keepmind.forgetting.nearness import Nearness
from keepmind.forgetting.parts import Finding
from keepmind.forgetting.sources import Target
from keepmind.forgetting.telling import Subject
from keepmind.forgetting.telling.pieces import clause_spans
from keepmind.messages import withheld
from keepmind.messages.message import Span
from keepmind.store.database import Transaction

# Summaries are written again if that takes no more than this. Otherwise they lose only the sentences that tell.
_FEW_SUMMARIES, _FEW_MESSAGES = 2, 400
# A summary or a name that was made from a telling message is likely to tell too, so less is enough than in a message.
_NEAR_IN_SUMMARY, _NEAR_IN_NAME, _NEAR_IN_REASON, _NEAR_BEST = 0.45, 0.3, 0.55, 0.05
_KEPT_SUMMARIES, _MOST_REASONS, _MOST_SAID = _FEW_SUMMARIES + 1, 300, 50

Transcript = tuple[str, str]
"""A conversation's id and an archive's."""


def sentences_to_score(tx: Transaction, scope: Scope, caller: str, findings: Iterable[Finding]) -> list[str]:
    """Those of the newest reasons, and of the summaries and names that were made from these messages."""
    going = _by_transcript(findings)
    revisions = sorted(
        (each for record in FactReader(tx, scope).all() for each in record.revisions), key=lambda r: -r.at
    )
    texts = list(dict.fromkeys(each.reason for each in revisions if each.reason))[:_MOST_REASONS]
    texts += (
        summary.text
        for (id, archive_id), found in going.items()
        for summary in summaries.listing(tx, caller, id, archive_id=archive_id, limit=_KEPT_SUMMARIES)
        if summary.through >= found[0].message.position
    )
    names, concerned = catalog.model_given_names(tx, caller), {id for id, _ in going}
    sentences = [text[start:end] for text in texts for start, end in clause_spans(text)]
    return [*sentences, *(name for id, name in names.items() if id in concerned)]


def mend_summaries_and_names(
    tx: Transaction, caller: str, target: Target, findings: Iterable[Finding], nearness: Nearness
) -> None:
    """`findings` are what is being withheld or erased. A summary or a name may have its words, and not the fact's."""
    going = _by_transcript(findings)
    written: defaultdict[Transcript, list[Summary]] = defaultdict(list)
    for conversation_id, archive_id, summary in summaries.everywhere(tx, caller):
        if target.reach.has(conversation_id):
            written[conversation_id, archive_id].append(summary)
    for transcript, chain in written.items():
        _mend_summaries(tx, caller, transcript, chain, target.subject, going.get(transcript, []), nearness)
    told_in: defaultdict[str, list[Finding]] = defaultdict(list)
    for (id, _), found in going.items():
        told_in[id] += found
    for id, name in catalog.model_given_names(tx, caller).items():
        if target.reach.has(id) and _name_tells(name, target.subject, told_in[id], nearness):
            catalog.set_name(tx, caller, id, None)
            catalog.outdate(tx, caller, id)
            tx.erased = True


def mask_reasons(writer: FactWriter, subject: Subject, nearness: Nearness, *, only_of: str | None = None) -> None:
    """Mask it in the reasons for other facts' changes. With `only_of`, in those that this caller gave."""

    def masked(reason: str, author: str) -> str:
        if only_of not in (None, author):
            return reason
        by_words = subject.spans_in(reason, echo=True)
        for start, end in reversed(withheld.joined(reason, [*by_words, *_nearest(reason, nearness, _NEAR_IN_REASON)])):
            words = mask_shared_words(reason[start:end], subject.texts)
            hidden = (start, end) in by_words and words != reason[start:end] and not subject.spans_in(words, echo=True)
            reason = f"{reason[:start]}{words if hidden else '…'}{reason[end:]}"
        return reason

    writer.reword_reasons(masked)


def _name_tells(name: str, subject: Subject, told: list[Finding], nearness: Nearness) -> bool:
    if any(subject.verdicts(name, echo=True)):
        return True
    return bool(told) and (nearness.get(name, 0) >= _NEAR_IN_NAME or bool(_said(told).spans_in(name, echo=True)))


def _nearest(text: str, nearness: Nearness, least: float) -> list[Span]:
    """The text's nearest sentence, and any that are about as near."""
    scores = {span: nearness.get(text[slice(*span)], 0) for span in clause_spans(text)} if nearness else {}
    enough = max(least, max(scores.values(), default=0) - _NEAR_BEST)
    return [span for span, score in scores.items() if score >= enough]


def _mend_summaries(
    tx: Transaction,
    caller: str,
    transcript: Transcript,
    chain: list[Summary],
    subject: Subject,
    going: list[Finding],
    nearness: Nearness,
) -> None:
    """Each summary of the chain was made from the one before it."""
    first, said = going[0].message.position if going else reading.END, _said(going)

    def telling(summary: Summary) -> list[Span]:
        if summary.through < first:
            return subject.spans_in(summary.text, echo=True)
        alike = [span for span, _ in subject.verdicts(summary.text, echo=True)]
        return [*alike, *said.spans_in(summary.text, echo=True), *_nearest(summary.text, nearness, _NEAR_IN_SUMMARY)]

    start = next((at for at, summary in enumerate(chain) if summary.through >= first or telling(summary)), None)
    if start is None:
        return
    conversation_id, archive_id = transcript
    catalog.outdate(tx, caller, conversation_id)
    covered = chain[-1].through - (chain[start - 1].through if start else 0)
    if len(chain) - start <= _FEW_SUMMARIES and covered <= _FEW_MESSAGES:
        summaries.drop(tx, caller, conversation_id, archive_id=archive_id, covering=chain[start].through)
        return
    # No context needs the older ones, and it would take long to judge them all by meaning.
    summaries.erase(tx, caller, [summary.id for summary in chain[start:-_KEPT_SUMMARIES]])
    for summary in chain[start:][-_KEPT_SUMMARIES:]:
        if found := telling(summary):
            summaries.reword(tx, caller, summary, withheld.mask(summary.text, withheld.joined(summary.text, found)))


def _said(findings: Iterable[Finding]) -> Subject:
    """The user's own words for it."""
    said = [
        text[start:end]
        for message, parts, _ in findings
        if message.role == "user"
        for text in withheld.texts_in(message, parts)
        for start, end in clause_spans(text)
    ]
    return Subject(said[:_MOST_SAID], [], None)


def _by_transcript(findings: Iterable[Finding]) -> dict[Transcript, list[Finding]]:
    """Each list is in the order of its transcript."""
    groups: defaultdict[Transcript, list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda each: each.message.position):
        groups[finding.message.conversation_id, finding.message.archive_id or reading.LIVE].append(finding)
    return groups
