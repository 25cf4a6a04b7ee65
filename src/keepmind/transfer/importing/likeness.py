"""Recognising conversations that came without ids, by comparing them with what is stored. No digest is kept."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b

from keepmind._util.clock import to_micros
from keepmind.conversations import reading
from keepmind.messages.content import text_of
from keepmind.messages.drafts import Draft
from keepmind.messages.message import Message
from keepmind.store.database import Database
from keepmind.transfer import marks

_PAGE = 200


def _link(chain: bytes, role: str, text: str, at: int | None) -> bytes:
    # A memory tool's result is stored as a reference, so it no longer reads as it did in the file.
    said = "" if role == "tool" else text
    return blake2b(chain + f"{role}\n{None if chain else at}\n{said}".encode(), digest_size=12).digest()


def _text(draft: Draft) -> str:
    return text_of(json.loads(draft.body)["content"])


def says_the_same(message: Message, draft: Draft) -> bool:
    return _link(b"", message.role, message.text, None) == _link(b"", draft.role, _text(draft), None)


@dataclass
class _Reading:
    chain: bytes = b""
    grown_from: list[str] = field(default_factory=list)


class Likeness:
    """Is told the files' conversations, then says which earlier import each one repeats or continues."""

    def __init__(self, database: Database, caller: str) -> None:
        self._database, self._caller = database, caller
        self._wholes: defaultdict[bytes, list[str]] = defaultdict(list)
        self._beginnings: dict[bytes, str] = {}
        self._readings: dict[str, _Reading] = {}
        self._loaded = False

    def see(self, key: str, drafts: Iterable[Draft]) -> None:
        if not self._loaded:
            self._load()
        if not self._beginnings:
            return
        state = self._readings.setdefault(key, _Reading())
        for draft in drafts:
            state.chain = _link(state.chain, draft.role, _text(draft), draft.at)
            state.grown_from += self._wholes.get(state.chain, [])[:1]

    def sources(self) -> dict[str, str]:
        """The source of the marks for each key that was imported before. Exact matches choose first."""
        found = {key: same.pop(0) for key, state in self._readings.items() if (same := self._wholes.get(state.chain))}
        taken = set(found.values())
        for key, state in self._readings.items():
            candidates = [self._beginnings.get(state.chain), *reversed(state.grown_from)]
            if key not in found and (source := next((each for each in candidates if each and each not in taken), None)):
                found[key] = source
                taken.add(source)
        return found

    def _load(self) -> None:
        self._loaded = True
        with self._database.read() as tx:
            sources = marks.unidentified_sources(tx, self._caller)
        for source in sources:
            with self._database.read() as tx:
                targets = marks.find(tx, self._caller, source)
            ids = [
                targets[item] for item in sorted(targets.keys() - {marks.ITSELF}, key=lambda item: (len(item), item))
            ]
            # A file without times got the time of its import, so both readings are prepared.
            dated = undated = b""
            for start in range(0, len(ids), _PAGE):
                with self._database.read() as tx:
                    stored = reading.by_id(tx, self._caller, ids[start : start + _PAGE])
                for message in (stored[id] for id in ids[start : start + _PAGE] if id in stored):
                    dated = _link(dated, message.role, message.text, to_micros(message.timestamp))
                    undated = _link(undated, message.role, message.text, None)
                    self._beginnings |= {dated: source, undated: source}
            if dated:
                self._wholes[dated].append(source)
                self._wholes[undated].append(source)
