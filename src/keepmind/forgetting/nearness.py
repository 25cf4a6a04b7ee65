"""How near in meaning some sentences are to what is being forgotten."""

from collections.abc import Iterable, Mapping

from keepmind.forgetting.telling import Subject
from keepmind.forgetting.telling.wording import Sentence

Nearness = Mapping[str, float]
"""A score up to 1 for each sentence that the encoder can read."""


def nearness_of(sentences: Iterable[str], subject: Subject) -> Nearness:
    """It runs the encoder, so call it outside any transaction."""
    if not (subject.meaning and (distinct := list(dict.fromkeys(sentences)))):
        return {}
    scores = subject.meaning.scores([Sentence(each) for each in distinct])
    return {sentence: score[0] for sentence, score in zip(distinct, scores, strict=True) if score}
