"""Recognising conversations that came without ids, by comparing their text with what is stored. No hash is stored."""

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


def _chained(chain: bytes, role: str, text: str, at: int | None) -> bytes:
    """Return the hash of a conversation after one more message. Only the first message's time counts."""
    # A memory tool's result is stored as a reference, so it no longer reads as it did in the file.
    said = "" if role == "tool" else text
    return blake2b(chain + f"{role}\n{None if chain else at}\n{said}".encode(), digest_size=12).digest()


def _text(draft: Draft) -> str:
    return text_of(json.loads(draft.body)["content"])


def says_the_same(message: Message, draft: Draft) -> bool:
    """Tell whether a stored message and a new one have the same role and text."""
    return _chained(b"", message.role, message.text, None) == _chained(b"", draft.role, _text(draft), None)


@dataclass
class _Fingerprint:
    """The hash of a file's conversation so far, and the earlier imports that it begins with."""

    chain: bytes = b""
    grown_from: list[str] = field(default_factory=list)


class ChatMatcher:
    """Finds the earlier import that a conversation without an id repeats or continues."""

    def __init__(self, database: Database, caller: str) -> None:
        self._database, self._caller = database, caller
        self._wholes: defaultdict[bytes, list[str]] = defaultdict(list)
        self._beginnings: dict[bytes, str] = {}
        self._fingerprints: dict[str, _Fingerprint] = {}
        self._loaded = False

    def see(self, key: str, drafts: Iterable[Draft]) -> None:
        """Take in the next messages of the conversation `key`."""
        if not self._loaded:
            self._load()
        if not self._beginnings:
            return
        state = self._fingerprints.setdefault(key, _Fingerprint())
        for draft in drafts:
            state.chain = _chained(state.chain, draft.role, _text(draft), draft.at)
            state.grown_from += self._wholes.get(state.chain, [])[:1]

    def sources(self) -> dict[str, str]:
        """Return the marks' source for each conversation that was imported before. Exact matches have priority."""
        found = {
            key: same.pop(0) for key, state in self._fingerprints.items() if (same := self._wholes.get(state.chain))
        }
        taken = set(found.values())
        for key, state in self._fingerprints.items():
            candidates = [self._beginnings.get(state.chain), *reversed(state.grown_from)]
            if key not in found and (source := next((each for each in candidates if each and each not in taken), None)):
                found[key] = source
                taken.add(source)
        return found

    def _load(self) -> None:
        self._loaded = True
        with self._database.read(self._caller) as tx:
            sources = marks.unidentified_sources(tx, self._caller)
        for source in sources:
            with self._database.read(self._caller) as tx:
                targets = marks.find(tx, self._caller, source)
            items = sorted(targets.keys() - {marks.ITSELF}, key=lambda item: (len(item), item))
            ids = [targets[item] for item in items]
            # If the file had no times, the stored ones are those of the import. So hash both with and without them.
            dated = undated = b""
            for start in range(0, len(ids), _PAGE):
                with self._database.read(self._caller) as tx:
                    stored = reading.by_id(tx, self._caller, ids[start : start + _PAGE])
                for message in (stored[id] for id in ids[start : start + _PAGE] if id in stored):
                    dated = _chained(dated, message.role, message.text, to_micros(message.timestamp))
                    undated = _chained(undated, message.role, message.text, None)
                    self._beginnings |= {dated: source, undated: source}
            if dated:
                self._wholes[dated].append(source)
                self._wholes[undated].append(source)
