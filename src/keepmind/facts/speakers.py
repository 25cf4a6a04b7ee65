"""Where everyone shares the facts, one person's "I'm vegetarian" must not become everyone's."""

import re
from collections.abc import Sequence

from keepmind.recall.sentences import sentence_spans
from keepmind.recall.terms import terms_of

# The first person singular. Forms that are also everyday English words are left out.
_MYSELF = re.compile(
    r"\b(?:i|me|my|myself|ich|mich|mir|mein\w{0,2}|je|moi|mon|mes|yo|soy|estoy|tengo|mi|mis|io|mio|mia|eu|sou|tenho|meu"
    r"|minha|ik|mijn|я|меня|мне|мо[йяиё])\b|\bj['’]|我(?![们們])|[私僕俺](?!たち|達)",
    re.IGNORECASE,
)
_THE_USER = re.compile(r"\b(?:user|speaker)\b", re.IGNORECASE)
# In "Remind me that the bins go out on Monday", the speaker only asks.
_ASKING = re.compile(
    r"\b(?:remind|tell|help|for)\s+me\b|\bI(?: want| need| would like|['’]d like) you\b", re.IGNORECASE
)


def saying_who(text: str, said: Sequence[tuple[str | None, str]]) -> str:
    """The fact's text, led by its speaker's name if they stated it about themselves and it does not name them.

    `said` has the name and the text of each user message that it came from, oldest first.
    """
    terms = set(terms_of(text))
    sentences = [(name, words[start:end]) for name, words in said for start, end in sentence_spans(words)]
    if not sentences:
        return text
    # Of equally near sentences, `max` takes the first, so the newest go first.
    name, sentence = max(reversed(sentences), key=lambda each: len(terms.intersection(terms_of(each[1]))))
    if not name or re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", text, re.IGNORECASE):
        return text
    is_personal = _MYSELF.search(text) or _THE_USER.search(text) or _MYSELF.search(_ASKING.sub("", sentence))
    return f"{name}: {text}" if is_personal else text
