"""The marks that tie a copy of memory.md to the store. They live in the copy alone.

They are spelt in consonants, so that replacing a word or a number throughout the document leaves them whole.
"""

import functools
import hashlib
import re
import unicodedata
from dataclasses import dataclass
from typing import ClassVar

from keepmind.memory_md.syntax import Bullet

_LETTERS = "bcdfghjklmnpqrstvwxz"


def spell(number: int) -> str:
    rest, digit = divmod(number, len(_LETTERS))
    return (spell(rest) if rest else "") + _LETTERS[digit]


def as_it_looks(text: str) -> str:
    """Without the differences that an editor makes on its own, and that nobody sees."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def digest(text: str, length: int) -> str:
    number = int.from_bytes(hashlib.blake2b(as_it_looks(text).encode(errors="replace"), digest_size=8).digest())
    return spell(number % len(_LETTERS) ** length).rjust(length, _LETTERS[0])


@functools.lru_cache(maxsize=50_000)
def reference(fact_id: str) -> str:
    return digest(fact_id, 9)


@dataclass(frozen=True)
class Marker:
    """Which fact a line showed, and enough about how it read to tell who has changed it since."""

    LENGTHS: ClassVar[tuple[int, int]] = (17, 20)
    """For a general fact, and for a project's."""

    fact: str
    text: str
    topic: str
    pinned: str
    project: str

    @classmethod
    def of(cls, fact_id: str, entry: Bullet) -> "Marker":
        topic, project = digest(entry.topic or "", 3), digest(entry.project, 3) if entry.project else ""
        return cls(reference(fact_id), digest(entry.text, 4), topic, spell(entry.pinned), project)

    @staticmethod
    def fact_in(spelt: str) -> str:
        return spelt[:9]

    @classmethod
    def read(cls, spelt: str) -> "Marker":
        return cls(cls.fact_in(spelt), spelt[9:13], spelt[13:16], spelt[16:17], spelt[17:])

    def __str__(self) -> str:
        return self.fact + self.text + self.topic + self.pinned + self.project


@dataclass(frozen=True)
class Base:
    """When a copy was taken: a position in a scope's log, with a check on the entry that stood there."""

    scope: str
    position: int
    check: str

    @classmethod
    def read(cls, spelt: str | None) -> "Base | None":
        if not (found := re.fullmatch(f"([a-z]+)-([{_LETTERS}]{{1,13}})-([a-z]+)", spelt or "")):
            return None
        digits = enumerate(map(_LETTERS.index, reversed(found[2])))
        return cls(found[1], sum(digit * len(_LETTERS) ** place for place, digit in digits), found[3])

    def __str__(self) -> str:
        return f"{self.scope}-{spell(self.position)}-{self.check}"
