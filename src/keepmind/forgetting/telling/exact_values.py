"""Numbers, addresses and identifiers, which give a fact away however they are spaced."""

import re
from functools import cached_property

from keepmind.forgetting.telling.pieces import escaped_forms
from keepmind.forgetting.telling.vocabulary import CALENDAR
from keepmind.recall.terms import query_terms, terms_of, words_of

_EMAIL_OR_URL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|(?<=://)[\w.-]+/[\w./~-]*\w|(?<!\w)@\w{4,}")
# Groups of capitals and digits, each with a digit, such as a card's number, an IBAN or a postcode.
_GROUPS = re.compile(
    r"(?<![A-Za-z\d])(?:[A-Z]{1,4}-?)?\d[A-Z\d]*+(?:(?:[-./,'’]|\)? \(?|\))[A-Z]{0,4}\d[A-Z\d]*+(?![a-z]))*+(?![a-z])"
)
_TOKEN = re.compile(r"[A-Za-z\d]++(?:[-_][A-Za-z\d]++)*+")
_YEARS = re.compile(r"(?:19|20)\d\d(?:\D+(?:19|20)?\d\d)?|\d\d?\D+(?:19|20)\d\d")
_STREET = re.compile(
    r"\b\d{1,5}[A-Za-z]? (?:[A-Z]\w+ ){1,3}(?=(?:St|Street|R(?:oa)?d|Ave|Avenue|Lane|Drive|Way|Close|Terrace|Place)\b)"
    r"|\b[A-ZÄÖÜ]\w{2,30}(?:straße|strasse|weg|platz|gasse|allee|straat|gatan|gata|vej) \d{1,4}\b"
)
_LONGEST = 200
# A phone number is written with and without its country's code, so only so many of its last digits count.
_PHONE_DIGITS = 9


class ExactValue:
    """One value, compared by its letters and digits alone."""

    def __init__(self, written: str) -> None:
        self.written = written
        self.bare = bare = _bare(written)
        self._is_phone = bare.isdecimal() and _PHONE_DIGITS <= len(bare) <= 13 and "," not in written
        self._thousands = bare[:-3] + "k" if bare.isdecimal() and bare.endswith("000") else None

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        core = self.bare[-_PHONE_DIGITS:] if self._is_phone else self.bare
        # Only a group of three digits continues a number, as in "$1,120,000". Others may be the next in a list.
        start = "" if self._is_phone else r"(?<![a-z\d])(?<!\d[,.](?=\d{3}\b))"
        end = r"(?!\d|[,.]\d{3}\b)" if core[-1].isdecimal() else r"(?![a-z\d])"
        if core.isdecimal() and len(core) <= 6:
            # A short number is not found in a time, a date or a version.
            body = core[:-3] + r"[ ,.'\u00a0\u202f-]?" + core[-3:] + "|" + r"[ -]".join(core)
            body += "|" + r"[ -]".join(re.findall("..?", core))
        else:
            body = r"[\W_]{0,3}".join(map(re.escape, core))
        spellings = [body, re.escape(self.written.casefold()), *filter(None, [self._thousands])]
        return re.compile(f"{start}(?:{'|'.join(spellings)}){end}")

    def is_in(self, folded: str) -> bool:
        """Tell whether a text in `casefold` form holds the value."""
        return bool(self._pattern.search(folded))

    @cached_property
    def lookups(self) -> list[list[set[int]]]:
        """The ways to find it by stored terms. In each way, a passage needs a term from every set."""
        bare = self.bare
        whole = [bare, *escaped_forms(bare), *filter(None, [self._thousands])]
        starts = [bare[:size] for size in range(1, min(len(bare), 40))]
        ends = [bare[-size:] for size in range(1, min(len(bare), 40))]
        if self._is_phone:
            local = [bare[-size:] for size in range(_PHONE_DIGITS, len(bare) + 1)]
            whole += [f"{code}{number}" for number in local[:2] for code in ("", *range(100))] + local
            starts += [zero + number[:size] for number in local for size in range(2, 9) for zero in ("", "0")]
        starts += [form for start in starts[1:6] for form in escaped_forms(start)]
        as_written = [{term} for word in words_of(self.written) for term in terms_of(word)[:1]]
        ways = [[_terms(whole)], [_terms(starts), _terms(ends)], as_written]
        return [way for way in ways if way]


def _terms(words: list[str]) -> set[int]:
    return set(query_terms(" ".join(words)))


def _bare(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def values_in(text: str) -> list[ExactValue]:
    """Return the values that are unlikely to stand in another text by chance. A year or "50mg" is none."""
    written = _EMAIL_OR_URL.findall(text)
    rest = _EMAIL_OR_URL.sub(" ", text)
    written += [each.strip() for each in _STREET.findall(rest) if CALENDAR.isdisjoint(terms_of(each))]
    for group in _GROUPS.findall(rest):
        # A space may also stand between two values, as between a card's number and its expiry date.
        written += filter(_is_telling_number, [group, *(part for part in group.split() if len(part) > 5)])
    written += [token for token in _TOKEN.findall(rest) if len(token) <= _LONGEST and _is_identifier(token)]
    return list({_bare(each): ExactValue(each[:_LONGEST]) for each in written if _bare(each)}.values())


def _is_telling_number(written: str) -> bool:
    bare = _bare(written)
    if not bare.isdecimal():
        return len(bare) >= 6 and sum(map(str.isdecimal, bare)) >= 2
    if _YEARS.fullmatch(written) or (len(bare) < 7 and re.search(r"[./]\d\d?(?!\d)", written) and len(bare) < 6):
        return False
    return len(bare) >= 5 or (len(bare) == 4 and not bare.endswith("00") and not re.search(r"[-/]", written))


def _is_identifier(token: str) -> bool:
    digits, first = sum(map(str.isdecimal, token)), token[0]
    if not digits or not any(map(str.isalpha, token)):
        return False
    if first.isdecimal() and re.fullmatch(r"\d+[A-Za-z-]+", token):
        return False
    return len(token) >= 10 or (len(token) >= 6 and digits >= 3)
