"""Whom a sentence is about, as far as its small words show. Most of this knows only English."""

import itertools
import re

from keepmind.forgetting.telling.vocabulary import KINDS_OF_OTHERS, OTHERS
from keepmind.forgetting.telling.wording import Sentence, Word, Wording
from keepmind.recall.languages.detection import guess
from keepmind.recall.terms import terms_of, words_of

_PERSON = r"\b(?:i|we|you|he|she|user)"
_IS_OR_HAS = r"(?:'m|'re|'s|'ve| am| are| is| was| were| have| has| had)"
_SAYS_OF_A_PERSON = re.compile(rf"{_PERSON}{_IS_OR_HAS}|\b(?:i|we) \w+ (?!to\b)|\b(?:my|your)\b")
_LEADS_TO_A_TRAIT = re.compile(rf"{_PERSON}{_IS_OR_HAS}(?: \S+){{0,2}}(?<!\bin)(?<!\bto)(?<!\bat)$")
_TURNED_ROUND = re.compile(r"(?:is|was) (?:(?:where|what|who) (?:i|we|you)|my|our|your)\b")
_PERSONAL = re.compile(
    r"\b(?:i|me|my|mine|we|our|you|your|user|ich|mein\w*|wir|unser\w*|je|j'\w+|mon|ma|mes|nous|yo|soy|estoy|tengo|mis?"
    r"|io|sono|ho|mi[ao]|eu|sou|tenho|meu|minha|ik|mijn|я|меня|мне|мо[йяеи]|мы)\b|[我私僕俺저제내]"
)
_SELF = re.compile(r"\b(?:i|we|me|us|you)\b")
_SAID_OF_SELF = re.compile(r"\bi(?:'m| am| have|'ve)?(?: an?)? (\w+)")
_HE_OR_SHE = re.compile(r"\b(?:he|she|they|him|her|his|them)\b")
_NAMES = re.compile(r"\b(?:called|named|(?:call|name) (?:it|him|her|them|me))\b")
_ARTICLE_AND_NAME = re.compile(r"\b(?i:the|an?|my|his|her|their) [A-Z]")
_A_POST = re.compile(r"(?:'m|'re| am| are| been| as) (?:an?|the) (?:[\w-]+ ){1,3}(?:at|for|with) ")
_OWNED = re.compile(r"\b(?:my|our|your) ((?:\w+ )?\w+)")
# A question that begins so may still take something for granted: "Can I eat this as I'm diabetic?"
_GRANTED = re.compile(r"\b(?:my|our|your|i'm|i am|i've|we're|you're|since|because|as an?|given|that i)\b")
_ASKS = re.compile(
    r"\W*(?:who|what|when|where|which|why|how|is|are|was|were|do|does|did|can|could|should|will|would|any)\b"
)
_THE_USER = re.compile(r"(?i)(?:the )?user('s|’s)? ")
_FIRST_WORD = re.compile(r"\w+('s|’s)? (?!is \d|is [A-Z\d]{2})")
_HAS_A_SUBJECT = re.compile(r"(?i)(?:i|my|we|our|the|an?|he|she|his|her|they|their|it|this|that)\b")
_A_THING_IS = re.compile(r"(?!Is |Has |Was )(?:\w*[^\Ws]|\w+ss|\w+['’]s) (?:\w+ ){0,2}(?:is|are|was) ")
_FIRST_PERSON = {"is": "am", "has": "have", "was": "was", "does": "do", "goes": "go"}


def in_first_person(wording: Wording) -> str:
    """Return the fact as its person would say it. An encoder finds "Is a nurse" as near to any talk of nurses."""
    fact = wording.text
    if named := _THE_USER.match(fact) or (wording.person and _FIRST_WORD.match(fact)):
        fact = fact[named.end() :]
        if named[1]:
            return f"My {fact}"
    if not fact[:1].isascii() or _HAS_A_SUBJECT.match(fact) or guess(fact, words_of(fact)).is_foreign:
        return fact
    if _A_THING_IS.match(fact):
        return f"My {fact}"
    verb, _, rest = fact.partition(" ")
    if not rest or not (named or verb.istitle()):
        return fact
    verb = verb.lower()
    return f"I {_FIRST_PERSON.get(verb) or re.sub(r'(?<=[cs]h)es$|(?<!s)s$', '', re.sub('ies$', 'y', verb))} {rest}"


def is_personal(sentence: Sentence) -> bool:
    """Tell whether it mentions whoever speaks or is spoken to."""
    return bool(_PERSONAL.search(sentence.folded))


def says_of_a_person(sentence: Sentence) -> bool:
    return bool(_SAYS_OF_A_PERSON.search(sentence.folded))


def leads_to_a_trait(before: list[str]) -> bool:
    """Tell whether the words end like "you're" or "I have a"."""
    return bool(_LEADS_TO_A_TRAIT.search(" ".join(before).casefold()))


def leads_to_something_owned(before: list[str]) -> bool:
    return bool(before) and before[-1].casefold() in ("my", "your")


def names_a_thing(sentence: Sentence, name: Word, wording: Wording) -> bool:
    """Tell whether the name only says which thing is meant, as in "the Dublin office" or "my Bosch drill"."""
    if name.written.isupper() or _ARTICLE_AND_NAME.search(wording.text):
        return False
    before = [first.casefold() for first, word in itertools.pairwise(["", *sentence.words]) if word == name.written]
    return bool(before) and all(word in ("the", "my", "our", "your") for word in before)


def is_turned_round(after: list[str]) -> bool:
    """Tell whether the words go on as in "Oslo is where I live"."""
    return bool(_TURNED_ROUND.match(" ".join(after).casefold()))


def only_asks(sentence: Sentence) -> bool:
    """Tell whether it is a question about the world, such as "Does this work in Google Sheets?"."""
    text = sentence.folded
    return text.endswith("?") and bool(_ASKS.match(text)) and not _GRANTED.search(text) and " you " not in text


def only_addresses(sentence: Sentence, name: Word) -> bool:
    """Tell whether the name is only said to its owner: "Hi Alice, here it is"."""
    spelling = re.escape(name.spelling)
    addresses = re.findall(rf"(?:^|, |\b(?:Hi|Hello|Hey|Dear|Thanks|Sure) ){spelling}(?=[,!.?:]|$)", sentence.text)
    return len(addresses) == sentence.text.count(name.spelling) > 0


def holds_a_post(sentence: Sentence) -> bool:
    """Tell whether it is like "I'm a designer at Acme"."""
    return bool(_A_POST.search(sentence.folded))


def gives_a_name(sentence: Sentence) -> bool:
    """Tell whether it is like "We call it Atlas"."""
    return bool(_NAMES.search(sentence.folded))


def is_of_someone_else(sentence: Sentence, wording: Wording) -> bool:
    """Tell whether it is of a relative, friend or pet and the wording is not, or the other way round."""
    if wording.person and wording.person.is_in(sentence):
        return False
    if sentence.terms.isdisjoint(OTHERS):
        if not (wording.words and wording.words[0].term in OTHERS):
            return False
        said_of_self = {term for word in _SAID_OF_SELF.findall(sentence.folded) for term in terms_of(word)}
        return not wording.terms.isdisjoint(said_of_self) and not _HE_OR_SHE.search(sentence.folded)
    if any(not kind.isdisjoint(sentence.terms) and not kind.isdisjoint(wording.terms) for kind in KINDS_OF_OTHERS):
        return False
    owned = {term for words in _OWNED.findall(sentence.folded) for term in terms_of(words)}
    return not owned.isdisjoint(OTHERS) and not _SELF.search(sentence.folded)
