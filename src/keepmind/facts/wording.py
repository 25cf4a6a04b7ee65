"""Which words of a fact give it away."""

import re
from collections.abc import Iterable

from keepmind.recall.terms import WORD, identifiers_of, terms_of, terms_of_word, words_of

# Words that facts are phrased with. However rare in a small store, they say nothing about which fact is meant.
EVERYDAY = frozenset(
    terms_of(
        """
        able account actually add address age ago almost along already always answer anything around ask assistant
        avoid away back bad become begin best better big born bring buy call change check choose code come current
        currently customer daily date day default different dislike done down drink early easy eat either else end
        enjoy enough even ever every everything fact family far favorite favourite feel few find first follow forget
        friend full get give go going good got great hate help high home hour however important include instead keep
        kept kind know known large last late later least leave less let life like little live long look lot love low
        made main make many may maybe mean memory mention might minute month much must name near need never new next
        nothing now number off often ok okay old one open order out over part people per person place plan please
        prefer preference project put question quite rather really recently remember reply right run said save say
        second see seem set several short show since small something sometimes soon start stay still stop store sure
        take talk tell thank thing think three time today told try turn two type under up us use user usually value
        want way week well whether within without word work write year yes yet
        """
        # The small words of other languages, but for those that are also words or names in English.
        """
        aber auch auf aus bei benutzer bist das dass dem der des du ein eine einem einen einer er es gegen gern gerne
        habe haben ich ihr ihre im ist mein meine nach nicht nutzer oder sein seine sich sie sind uber und vom zu zum
        al como de del el ella esta gusta la las le lo los mi muy para pero por que se su sus tiene un una usuario y
        aime au aux avec dans elle en est et il je les mon ne pas qui sa ses sur une utilisateur vous
        ao che da di e em gli gosta ha nao nel o os sono tem um uma utente
        een heeft het ik niet voor zijn
        в во и из к как любит мой моя на не но о он она от по пользователь с у что это я
        用户 喜欢 です ます して ている てい いる
        """
    )
)
CALENDAR = frozenset(
    terms_of(
        """
        monday tuesday wednesday thursday friday saturday sunday
        january february march april may june july august september october november december
        """
    )
)
# German gives every noun a capital, so there a capital marks no name.
_GERMAN = re.compile(r"\b(?:[Dd]er|[Dd]as|[Ee]ine?[mnrs]?|ist|und|nicht|gerne?|gegen|für|mit|sind)\b")
_EVERYDAY_IN_GERMAN = EVERYDAY.union(terms_of("bin den die hat man war"))
_MASK = "…"
_RUN = re.compile(r"\S+")


def telling_terms(text: str) -> set[int]:
    terms = set(terms_of(text))
    return terms - (_EVERYDAY_IN_GERMAN if _GERMAN.search(text) else EVERYDAY) or terms


def naming_terms(text: str) -> set[int]:
    """Terms that point to the fact on their own: identifiers, long numbers and names inside a sentence."""
    found = set(identifiers_of(text))
    capitals_name = not _GERMAN.search(text)
    for sentence in re.split(r"[.!?\n]\s", text):
        for index, word in enumerate(words_of(sentence)):
            is_number = word.isdecimal() and len(word) >= 4 and not re.fullmatch(r"(19|20)\d\d", word)
            if is_number or (capitals_name and index and len(word) > 2 and word[0].isupper()):
                found.update(terms_of_word(word)[:1])
    return found - EVERYDAY - CALENDAR


def mask_shared_words(reason: str, texts: Iterable[str]) -> str:
    """The reason, without the words that it shares with the texts."""
    said = "\n".join(texts)
    terms = set(terms_of(said))
    long_words = {word.casefold() for word in WORD.findall(said) if len(word) >= 4 and terms_of(word)}
    # A text made of stop words or symbols has no terms to match by.
    for line in said.splitlines():
        if line and not terms_of(line):
            reason = re.sub(re.escape(line), _MASK, reason, flags=re.IGNORECASE)

    def masked(match: re.Match[str]) -> str:
        run = match.group()
        return _MASK if terms.intersection(terms_of(run)) or any(word in run.casefold() for word in long_words) else run

    return _RUN.sub(masked, reason)
