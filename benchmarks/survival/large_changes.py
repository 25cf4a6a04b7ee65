"""For `kills`: the changes that go in steps. Each must be whole or absent, to the first read after the kill."""

import random
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.survival.harness import NO_ENCODER, NewDatabase, transcript
from benchmarks.survival.workloads import Recorder, Step, Workload, dialogue, rare_word, rare_words
from keepmind import Memory, transfer
from tests.support.stores import file_bytes

_RETENTION_SECONDS = 0.01
_CHAT = "long"


class LargeChanges(Workload):
    """Each caller has one conversation, in which a rare word is said many times, and perhaps a fact of that word.

    The state has, by caller: the word, the live and the archived messages' counts, the withheld ones, and its facts.
    """

    name, targets = "large changes", ("clear", "restore", "forget", "delete", "sweep", "erase")
    settings = NO_ENCODER | {"retention": {"days": _RETENTION_SECONDS / 86_400}}
    seconds, _SIZE, _TOLD = 0.4, 900, 100

    def __init__(self, new_db: NewDatabase, folder: Path) -> None:
        super().__init__(new_db, folder)
        self.words: set[str] = set()

    def work(self, memory: Memory, chance: random.Random, step: Recorder) -> None:
        while True:
            name, word = f"caller-{chance.getrandbits(32):x}", rare_word(chance)
            caller, texts = memory.caller(name), [f"Line {at}." for at in range(self._SIZE)]
            texts[:: self._SIZE // self._TOLD] = [f"The code is {word}."] * self._TOLD
            with step("create", name, word):
                chat = caller.conversations.create(_CHAT, messages=dialogue(texts), keep=True)
            for change in chance.sample(["clear", "forget"], chance.randint(0, 2)):
                if change == "clear":
                    with step("clear", name):
                        archive = chat.clear()
                    with step("restore", name):
                        chat.restore(archive)
                else:
                    with step("remember", name):
                        fact = caller.facts.add(f"The code is {word}")
                    with step("forget", name):
                        caller.facts.forget(fact.id)
            if (ending := chance.choice(["delete", "sweep", "erase"])) == "sweep":
                with step("release", name):
                    chat.update(keep=False)
                time.sleep(_RETENTION_SECONDS)
            endings = {"delete": chat.delete, "sweep": memory.sweep, "erase": partial(caller.erase, revoke=True)}
            with step(ending, name):
                endings[ending]()

    def apply(self, state: dict[Any, Any], step: Step) -> None:
        kind, name, *rest = step
        if kind == "create":
            state[name] = {"word": rest[0], "live": self._SIZE, "archived": 0, "withheld": 0, "facts": 0, "keep": True}
        elif kind in ("delete", "sweep", "erase"):
            del state[name]
        else:
            state[name] |= {
                "clear": {"live": 0, "archived": self._SIZE},
                "restore": {"live": self._SIZE, "archived": 0},
                "remember": {"facts": 1},
                "forget": {"facts": 0, "withheld": self._TOLD},
                "release": {"keep": False},
            }[kind]

    def read(self, memory: Memory) -> dict[Any, Any]:
        state = {}
        for chat in memory.all_conversations():
            live = transcript(chat)
            archived = [each for archive in chat.archives() for each in chat.messages(limit=10**9, archive=archive)]
            state[chat.caller.name] = {
                "word": " ".join(rare_words(" ".join(each.text for each in live + archived))),
                "live": len(live),
                "archived": len(archived),
                "withheld": sum(each.withheld for each in live + archived),
                "facts": len(chat.caller.facts.list()),
                "keep": chat.keep,
            }
        return state

    def check(self, memory: Memory, done: list[Step], pending: Step | None) -> Iterator[str]:
        said = {step[1]: step[2] for step in done if step[0] == "create"}
        recalled = {name for name, word in said.items() if memory.caller(name).recall(word)}
        yield from super().check(memory, done, pending)
        audible = {name for name in said if name in self.state and self.state[name]["live"]}
        if recalled != {name for name in audible if not self.state[name]["withheld"]}:
            yield "the first recall after the kill does not agree with the transcripts"
        # The next round's sweeps would take what this one has released.
        memory.sweep()
        self.state = self.read(memory)
        self.words |= set(said.values())
        gone = self.words - {each["word"] for each in self.state.values()}
        text = "".join(transfer.export_text(memory))
        if memory.db.is_sqlite:
            text += file_bytes(self.db).decode("latin-1")
        if back := gone & rare_words(text):
            yield f"{len(back)} erased conversations are in the export or the file's bytes"
