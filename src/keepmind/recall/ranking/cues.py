"""What the wording of a query says about the messages that it wants."""

import re
from typing import NamedTuple

# A longer text is a task with material of its own, and its wording says little about memory.
_QUESTION_CHARS = 400

_FIRST_PERSON = re.compile(
    r"\b(?:i|my|mine|myself|ich|mein\w{0,2}|je|j(?=['’])|mon|mes|yo|mis?|mio|mia|eu|meus?|minhas?|ik|mijn)\b",
    re.IGNORECASE,
)
_SAID = (
    r"(?:sa(?:y|id)|t(?:ell|old)|g(?:ive|ave)|wr[io]te|recommend|suggest|advise|mention|propose|explain|list|provide)"
)
_ASKS_WHAT_YOU_SAID = re.compile(
    rf"\b(?:(?:did|had|have) you (?:\w+ )?{_SAID}|you(?:['’]ve| have| had)? (?:\w+ly |once )?(?:said|told|gave|wrote"
    r"|(?!need|proceed)\w{3,}ed\b)|your (?:\w+ )?(?:advice|suggestion|recommendation|answer|reply)"
    r"|hast du|du hast|tu m['’]as|as-tu|avez-vous|me (?:dijiste|recomendaste)|hai (?:detto|consigliato)|heb je)",
    re.IGNORECASE,
)
_COUNT = re.compile(
    r"\b(?:how (?:many (?:times|different)|often|many)|wie (?:oft|viele)|combien de(?: fois)?|cu[aá]nt[oa]s(?: veces)?"
    r"|quant[ei](?: volte)?|quant[oa]s(?: vezes)?|hoe ?(?:vaak|veel))\b",
    re.IGNORECASE,
)
_WHOLE = re.compile(
    r"\b(?:summar(?:y|i[sz]e)|sum up|recap|overview|timeline|so far|over time|everything|all (?:the times|my)"
    r"|catch me up|zusammen(?:fass\w+)?|bisher|r[eé]sum\w+|jusqu['’]ici|hasta ahora|riass\w+|finora|até agora"
    r"|samenvat\w+|tot nu toe)\b",
    re.IGNORECASE,
)
# These are small talk, or say only that something is asked, said or done.
_EMPTY = re.compile(
    r"\b(?:mention(?:ed)?|talk(?:ed)?|discuss(?:ed)?|said|say|told|tell|br(?:ing|ought) up|happen(?:ed)?|get up to"
    r"|been up to|explain|describe|write|show|give|help|please|remind|remember|continue|go ahead|thanks?|hi|hello|hey"
    r"|bye|ok(?:ay)?|yes|yeah|sure|great|cool|nice|good (?:morning|evening|night)|danke|hallo|merci|bonjour|gracias"
    r"|hola|grazie|ciao|obrigad[oa]|erwähnt|gemacht|fait|hice|fatto|fiz|gedaan)\b",
    re.IGNORECASE,
)


class Cues(NamedTuple):
    """What a query asks for.

    Attributes:
        names_user: It speaks in the first person, and does not ask what the assistant said.
        wants_all: It asks for a count, or about a whole subject.
        is_overview: It asks about a whole subject of the user's own.
        subject: The query without the words that gave these cues, and without small talk.
    """

    names_user: bool
    wants_all: bool
    is_overview: bool
    subject: str


def cues_of(query: str) -> Cues:
    """Read the cues in a query."""
    first_person = bool(_FIRST_PERSON.search(query))
    names_user = first_person and not _ASKS_WHAT_YOU_SAID.search(query)
    if len(query) > _QUESTION_CHARS:
        return Cues(names_user, wants_all=False, is_overview=False, subject=query)
    whole = bool(_WHOLE.search(query))
    subject = _EMPTY.sub(" ", _COUNT.sub(" ", _WHOLE.sub(" ", query)))
    return Cues(names_user, whole or bool(_COUNT.search(query)), whole and first_person, subject)
