"""The work that `kills` interrupts. Each kind keeps an oracle: what the store must hold, given what was acknowledged.

`work` runs in the victim, and wraps each write in `step`. `check` runs afterwards, with the steps that were
acknowledged and the one that was not, which may have happened wholly or not at all.
"""

import asyncio
import contextlib
import copy
import itertools
import json
import random
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from benchmarks.survival.harness import ENCODER, NO_ENCODER, NewDatabase, new_file, transcripts
from benchmarks.survival.wholeness import half_written
from keepmind import Agent, Memory, transfer
from keepmind.store.database import Database, _open_kind
from keepmind.store.migrations import MIGRATIONS
from keepmind.testing import ScriptedModel
from tests.support.programs import wait_for
from tests.support.stores import assistant, file_bytes, user

Step = tuple[Any, ...]
Recorder = Callable[..., AbstractContextManager[None]]
CALLER = "alice"


def rare_word(chance: random.Random) -> str:
    return f"zq{chance.getrandbits(48):012x}"


def dialogue(texts: list[str]) -> list[dict[str, Any]]:
    return [assistant(text) if at % 2 else user(text) for at, text in enumerate(texts)]


class Workload:
    name: str
    targets: tuple[str, ...]
    """The steps in which a kill counts as having hit this work."""
    settings: dict[str, Any] = NO_ENCODER
    seconds = 0.15
    """A kill comes up to this long after the first such step begins."""

    def __init__(self, new_db: NewDatabase, folder: Path) -> None:
        self.db = new_db()
        self.state: dict[Any, Any] = {}
        Database(self.db).close()

    def work(self, memory: Memory, chance: random.Random, step: Recorder) -> None:
        raise NotImplementedError

    def apply(self, state: dict[Any, Any], step: Step) -> None:
        if step[0] == "append":
            state.setdefault(step[1], []).extend(step[2])

    def read(self, memory: Memory) -> dict[Any, Any]:
        return transcripts(memory, CALLER)

    def check(self, memory: Memory, done: list[Step], pending: Step | None) -> Iterator[str]:
        for step in done:
            self.apply(self.state, step)
        expected, found = self.state, self.read(memory)
        if found != expected and pending:
            self.apply(expected := copy.deepcopy(expected), pending)
        if found != expected:
            wrong = [key for key in found.keys() | expected.keys() if found.get(key) != expected.get(key)]
            yield f"the store differs from what was acknowledged, at {wrong[:3]}"
        self.state = found

    def finish(self, memory: Memory) -> Iterator[str]:
        """After the last round."""
        yield from ()

    def append(self, memory: Memory, step: Recorder, chat: str, texts: list[str]) -> None:
        with step("append", chat, texts):
            memory.caller(CALLER).conversations.open(chat).append(dialogue(texts))


class Appends(Workload):
    name, targets = "appends", ("append",)

    def work(self, memory: Memory, chance: random.Random, step: Recorder) -> None:
        while True:
            sizes = chance.choices([1, 200], [20, 1], k=chance.choice([1, 1, 2, 30]))
            texts = [rare_word(chance) + " went by." * size for size in sizes]
            self.append(memory, step, f"chat-{chance.randrange(5)}", texts)

    def check(self, memory: Memory, done: list[Step], pending: Step | None) -> Iterator[str]:
        yield from super().check(memory, done, pending)
        for *_, last in self.state.values():
            if [hit.message.text for hit in memory.caller(CALLER).recall(last.split()[0], limit=1)] != [last]:
                yield "recall does not find a stored message"


class FactChanges(Workload):
    """The state has each fact's history by its topic, and the message that it came from by its conversation."""

    name, targets = "fact changes", ("add", "update", "forget", "edit")
    settings = NO_ENCODER | {"facts": {"limit": 0}}

    def __init__(self, new_db: NewDatabase, folder: Path) -> None:
        super().__init__(new_db, folder)
        self.words: set[str] = set()

    def work(self, memory: Memory, chance: random.Random, step: Recorder) -> None:
        caller = memory.caller(CALLER)
        while True:
            facts, word = caller.facts.list(), rare_word(chance)
            kind = "add" if len(facts) < 5 else chance.choice(self.targets)
            fact, *others = chance.sample(facts, 3) if kind != "add" else [None]
            if kind == "add":
                topic = f"topic{chance.getrandbits(40):x}"
                self.append(memory, step, f"about-{topic}", [word])
                source = caller.conversations.get(f"about-{topic}").messages()
                with step("add", topic, word):
                    caller.facts.add(word, topic=topic, source=source)
            elif kind == "update":
                with step("update", fact.topic, word):
                    caller.facts.update(fact.id, word)
            elif kind == "forget":
                with step("forget", fact.topic):
                    caller.facts.forget(fact.id, with_sources=True)
            else:
                document, changes = caller.facts.markdown(), {other: rare_word(chance) for other in others}
                for other, text in changes.items():
                    document = document.replace(other.text, text)
                with step("edit", {other.topic: text for other, text in changes.items()}):
                    caller.facts.apply_markdown(document)

    def apply(self, state: dict[Any, Any], step: Step) -> None:
        if step[0] == "forget":
            state.pop(step[1], None)
            state.pop(f"about-{step[1]}", None)
        elif step[0] == "append":
            super().apply(state, step)
        else:
            for topic, text in step[1].items() if step[0] == "edit" else [step[1:]]:
                state.setdefault(topic, []).append(text)

    def read(self, memory: Memory) -> dict[Any, Any]:
        facts = memory.caller(CALLER).facts
        return super().read(memory) | {each.topic: [e.text for e in facts.history(each.id)] for each in facts.list()}

    def check(self, memory: Memory, done: list[Step], pending: Step | None) -> Iterator[str]:
        yield from super().check(memory, done, pending)
        self.words |= rare_words(str(done))
        forgotten = self.words - rare_words(str(self.state))
        places = {"the export": "".join(transfer.export_text(memory))}
        if memory.db.is_sqlite:
            places["the file's bytes"] = file_bytes(self.db).decode("latin-1")
        for place, text in places.items():
            if back := forgotten & rare_words(text):
                yield f"{len(back)} forgotten texts are in {place}"
        if forgotten and list(memory.caller(CALLER).recall(" ".join(sorted(forgotten)[:200]))):
            yield "recall finds a forgotten text"


def rare_words(text: str) -> set[str]:
    return set(re.findall(r"zq[0-9a-f]{12}", text))


class Compaction(Workload):
    """Messages are numbered, and the model's summary says how far it has read without a gap."""

    name, targets = "compaction", ("compact",)
    settings = NO_ENCODER | {"token": {"max_tokens_per_request": 1500}}
    _BATCH = 80

    def work(self, memory: Memory, chance: random.Random, step: Recorder) -> None:
        chat = memory.caller(CALLER).conversations.open(rare_word(chance))
        agent = Agent(memory, ScriptedModel(summary=_summary))
        for count in itertools.count(self._BATCH, self._BATCH):
            numbers = range(count - self._BATCH + 1, count + 1)
            self.append(
                memory, step, chat.id, [f"Note {number}: the tide came in, and went out." for number in numbers]
            )
            with step("compact", chat.id, count):
                asyncio.run(agent.compact(chat))

    def check(self, memory: Memory, done: list[Step], pending: Step | None) -> Iterator[str]:
        yield from super().check(memory, done, pending)
        for _, id, count in (step for step in done if step[0] == "compact"):
            yield from self._check_summaries(memory, id, count)

    def finish(self, memory: Memory) -> Iterator[str]:
        with contextlib.closing(Agent(memory, ScriptedModel(summary=_summary))) as agent:
            for id, texts in self.state.items():
                chat = memory.caller(CALLER).conversations.get(id)
                wait_for(lambda chat=chat: not chat.running_turn())
                asyncio.run(agent.compact(chat))
                yield from self._check_summaries(memory, id, len(texts))

    def _check_summaries(self, memory: Memory, id: str, count: int) -> Iterator[str]:
        summaries = memory.caller(CALLER).conversations.get(id).summaries()
        # The last exchange stays verbatim.
        if not summaries or summaries[-1].through < count - 2:
            yield f"an acknowledged compaction of {count} messages is missing"
        for summary in summaries:
            if summary.text != f"Read up to {summary.through}.":
                yield f"a summary through {summary.through} says {summary.text!r}"


def _summary(request: Any) -> str:
    asked = request.messages[-1]["content"]
    start = int(next(iter(re.findall(r"Read up to (\d+)", asked)), 0))
    numbers = [int(number) for number in re.findall(r"Note (\d+):", asked)]
    return f"Read up to {numbers[-1]}." if numbers == list(range(start + 1, numbers[-1] + 1)) else "A gap."


class Indexing(Workload):
    name, targets, settings, seconds = "indexing", ("index",), ENCODER, 0.5

    def work(self, memory: Memory, chance: random.Random, step: Recorder) -> None:
        while True:
            texts = [f"Parcel {chance.randrange(10**6)} left." for _ in range(chance.choice([5, 20, 20, 270]))]
            self.append(memory, step, "parcels", texts)
            with step("index"):
                memory.index()

    def check(self, memory: Memory, done: list[Step], pending: Step | None) -> Iterator[str]:
        yield from super().check(memory, done, pending)
        steps = [*done, *([pending] if pending else [])]
        indexed = max((at for at, step in enumerate(done) if step[0] == "index"), default=None)
        if indexed is not None and memory.backlog.sizes().get(CALLER, 0) > sum(
            len(step[2]) for step in steps[indexed:] if step[0] == "append"
        ):
            yield "vectors that `index` acknowledged are missing"

    def finish(self, memory: Memory) -> Iterator[str]:
        caller = memory.caller(CALLER)
        (needle,) = caller.conversations.open("pets").append([user("My puppy is ill.")])
        memory.index()
        if memory.backlog.sizes() or [hit.message.id for hit in caller.recall("sick dog", limit=1)] != [needle.id]:
            yield "indexing does not finish"


class Imports(Workload):
    """An import commits in batches. What a killed one left must be a start of the file, and a rerun must end it."""

    name, targets, seconds = "import", ("import",), 0.8
    _FACTS = ("Drinks tea", "Owns a canoe", "Speaks Welsh")

    def __init__(self, new_db: NewDatabase, folder: Path) -> None:
        super().__init__(new_db, folder)
        chance = random.Random(0)
        self.chats = {
            f"Chat {at}": [rare_word(chance) for _ in range(size)] for at, size in enumerate([700, 2, 90, 300])
        }
        self.files = [folder / name for name in ("with-ids.json", "without-ids.json", "export.jsonl")]
        entries = [{"title": title, "messages": dialogue(texts)} for title, texts in self.chats.items()]
        self.files[0].write_text(json.dumps([{"id": f"chat-{at}", **entry} for at, entry in enumerate(entries)]))
        self.files[1].write_text(json.dumps(entries))
        with Memory(new_file(folder), NO_ENCODER) as source:
            transfer.import_files(caller := source.caller(CALLER), self.files[0])
            for text in self._FACTS:
                caller.facts.add(text)
            transfer.export_file(caller, self.files[2])

    def work(self, memory: Memory, chance: random.Random, step: Recorder) -> None:
        while True:
            name, file = rare_word(chance), chance.choice(self.files)
            with step("import", name, file):
                transfer.import_files(memory.caller(name), file)

    def check(self, memory: Memory, done: list[Step], pending: Step | None) -> Iterator[str]:
        for _, name, file in done:
            yield from self._compare(memory, name, file, set(self._FACTS))
        if pending:
            _, name, file = pending
            if any(texts != self.chats[title][: len(texts)] for title, texts in self._titled(memory, name).items()):
                yield f"a killed import of {file.name} left a conversation with a gap"
            facts = memory.caller(name).facts
            forgotten = {facts.forget(fact.id).previous_text for fact in facts.list()[:1]}
            transfer.import_files(memory.caller(name), file)
            yield from self._compare(memory, name, file, set(self._FACTS) - forgotten)

    def _titled(self, memory: Memory, name: str) -> dict[Any, list[str]]:
        texts = transcripts(memory, name)
        return {chat.name: texts.get(chat.id, []) for chat in memory.caller(name).conversations.list()}

    def _compare(self, memory: Memory, name: str, file: Path, facts: set[str]) -> Iterator[str]:
        if (found := self._titled(memory, name)) != self.chats:
            yield f"{file.name} was imported as { {title: len(texts) for title, texts in found.items()} }"
        if file.suffix == ".jsonl" and {fact.text for fact in memory.caller(name).facts.list()} != facts:
            yield f"the facts of {file.name} are missing, or a forgotten one is back"


class Migration(Workload):
    """Opening a new store, and stores of each earlier format that hold a copy of this workload's own."""

    name, targets, seconds = "migration", ("migrate",), 0.15

    def __init__(self, new_db: NewDatabase, folder: Path) -> None:
        super().__init__(new_db, folder)
        self._new_db = new_db
        with Memory(self.db, NO_ENCODER) as memory:
            caller = memory.caller(CALLER)
            caller.conversations.open("old").append(dialogue([f"Line {number}" for number in range(20)]))
            caller.facts.update(caller.facts.add("Uses pnpm").id, "Uses bun")
            self.state = self.read(memory)

    def read(self, memory: Memory) -> dict[Any, Any]:
        return super().read(memory) | {event.id: event.text for event in memory.caller(CALLER).facts.events()}

    def work(self, memory: Memory, chance: random.Random, step: Recorder) -> None:
        while True:
            db, version = self._new_db(), chance.randrange(len(MIGRATIONS))
            if version:
                _copy_in_format(memory.db, db, version)
            with step("migrate", db, version):
                Memory(db, NO_ENCODER).close()

    def check(self, memory: Memory, done: list[Step], pending: Step | None) -> Iterator[str]:
        for _, db, version in [*done, *([pending] if pending else [])]:
            with Memory(db, NO_ENCODER) as migrated:
                if self.read(migrated) != (self.state if version else {}):
                    yield f"a store of format {version} lost data"
                migrated.caller(CALLER).facts.add("Still writes")
                yield from half_written(migrated)


def _copy_in_format(source: Database, target: str, version: int) -> None:
    kind = _open_kind(target)
    with contextlib.closing(kind), kind.engine.connect() as connection, source.read() as tx:
        driver: Any = connection.connection.driver_connection
        driver.execute("BEGIN")
        script = ";".join(MIGRATIONS[:version]).format(**kind.spellings)
        for statement in filter(str.strip, script.split(";")):
            driver.execute(statement)
        for table in set(re.findall(r"CREATE TABLE (\w+)", script)) - {"km_meta"}:
            columns = [column[0] for column in driver.execute(f"SELECT * FROM {table}").description]
            marks = ", ".join(["?" if tx.is_sqlite else "%s"] * len(columns))
            rows = tx.driver.execute(f"SELECT {', '.join(columns)} FROM {table}").fetchall()
            driver.cursor().executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        kind.write_version(driver, version)
        driver.execute("COMMIT")
