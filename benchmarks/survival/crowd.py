"""Callers who use servers over HTTP, each in a thread, and remember what they were promised.

All use the same conversation ids, and every text carries its writer's name, so a crossed one shows.
"""

import contextlib
import http.client
import itertools
import json
import random
import re
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from benchmarks.survival.harness import transcript
from keepmind import Memory
from tests.support.providers import Request, StandIn
from tests.support.server import Server

_NAME = re.compile(r"visitor\d+x")
_THINGS = ("parcel", "invoice", "garden", "bicycle", "passport", "kitchen", "concert", "dentist", "laptop", "ferry")
_STATES = ("was late again", "costs too much", "needs a repair", "is booked for May", "went missing", "looks fine")
_MIX = {"append": 35, "read": 15, "recall": 20, "context": 10, "turn": 10, "fact": 10}
_MESSAGES_IN_A_CHAT, _FACTS_KEPT = 40, 2
# A node closes a connection that has been idle for a little longer.
_IDLE_SECONDS = 60


class Answer(NamedTuple):
    kind: str
    began: float
    ended: float
    status: int
    error: dict[str, Any] | None


class Visitor:
    """A write that was refused or never answered is doubtful: it may be there, but only whole and once."""

    def __init__(self, name: str, nodes: Sequence[Server], pause: float) -> None:
        self.name, self._pause = name, pause
        self._chance = random.Random(name)
        self._headers = nodes[0].headers(name) | {"Content-Type": "application/json"}
        self._connections = [http.client.HTTPConnection("127.0.0.1", node.port, timeout=120) for node in nodes]
        self._last_used: dict[object, float] = {}
        self._numbers = itertools.count()
        self._chat = ""
        self.answers: list[Answer] = []
        self.faults: list[str] = []
        self.said: dict[str, list[str]] = {}
        self.facts: dict[str, str] = {}
        self.doubtful: set[str] = set()

    def visit(self, over: threading.Event) -> None:
        try:
            while not over.wait(self._chance.uniform(0, 2 * self._pause)):
                if not self._chat or len(self.said[self._chat]) >= _MESSAGES_IN_A_CHAT:
                    self._open()
                else:
                    getattr(self, f"_{self._chance.choices(list(_MIX), list(_MIX.values()))[0]}")()
        except Exception as error:
            self.faults.append(f"{self.name} had to stop: {error!r}")
        finally:
            for connection in self._connections:
                connection.close()

    def audit(self, memory: Memory) -> Iterator[str]:
        yield from self.faults
        caller = memory.caller(self.name)
        stored = {chat.id: [m.text for m in transcript(chat) if not m.notes] for chat in caller.conversations.list()}
        for chat in stored.keys() | self.said.keys():
            yield from self._compare(chat, stored.get(chat, []))
        if {fact.text for fact in caller.facts.list()} - self.doubtful != set(self.facts.values()):
            yield f"the facts of {self.name} are not those that were acknowledged"

    def _compare(self, chat: str, found: list[str]) -> Iterator[str]:
        expected = [text for text in self.said.get(chat, []) if text in found or text not in self.doubtful]
        if found != expected:
            yield f"{self.name} has {len(found)} messages in {chat}, which are not the {len(expected)} acknowledged"

    def _ask(self, kind: str, method: str, path: str, body: object = None) -> Any:
        """Any node will do. The answer's JSON, or `None` after an error."""
        connection, began = self._chance.choice(self._connections), time.monotonic()
        if began - self._last_used.get(connection, began) > _IDLE_SECONDS:
            connection.close()
        self._last_used[connection] = began
        try:
            connection.request(method, f"/api{path}", None if body is None else json.dumps(body), self._headers)
            response = connection.getresponse()
            status, text = response.status, response.read().decode()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            status, text = 0, json.dumps({"error": {"code": "no_answer", "message": repr(error)}})
        answer = json.loads(text)
        self.answers.append(Answer(kind, began, time.monotonic(), status, answer.get("error")))
        if others := set(_NAME.findall(text)) - {self.name}:
            self.faults.append(f"{self.name} was shown the words of {others} in a {kind}")
        if 200 <= status < 300:
            return answer
        time.sleep(0.1)
        return None

    def _sentence(self) -> str:
        things, state = self._chance.sample(_THINGS, 2), self._chance.choice(_STATES)
        return (
            f"Note {next(self._numbers)} of {self.name}: the {things[0]} {state}, so ask about the {things[1]} today."
        )

    def _record(self, texts: list[str], answer: object) -> None:
        self.said[self._chat] += texts
        if answer is None:
            self.doubtful.update(texts)

    def _open(self) -> None:
        self.said[chat := f"chat-{len(self.said)}"] = []
        self._chat = chat if self._ask("open", "POST", "/conversations", {"id": chat, "name": chat}) else ""

    def _append(self) -> None:
        texts, now = [self._sentence() for _ in range(self._chance.randint(1, 2))], datetime.now(UTC).isoformat()
        body = {"messages": [{"role": "user", "content": text, "timestamp": now} for text in texts]}
        self._record(texts, self._ask("append", "POST", f"/conversations/{self._chat}/messages", body))

    def _turn(self) -> None:
        text = self._sentence()
        answer = self._ask("turn", "POST", f"/conversations/{self._chat}/turns", {"input": text})
        self._record([text, _reply_to(text)], answer)
        if answer and answer["text"] != _reply_to(text):
            self.faults.append(f"{self.name} got the reply {answer['text']!r} ({answer['status']})")

    def _read(self) -> None:
        if answer := self._ask("read", "GET", f"/conversations/{self._chat}/messages?limit=100"):
            self.faults += self._compare(self._chat, [each["text"] for each in answer["data"] if not each["notes"]])

    def _recall(self) -> None:
        query = f"Which {self._chance.choice(_THINGS)} {self._chance.choice(_STATES)}?"
        self._ask("recall", "POST", "/recall", {"query": query})

    def _context(self) -> None:
        self._ask("context", "POST", f"/conversations/{self._chat}/context", {"text": self._sentence()})

    def _fact(self) -> None:
        if len(self.facts) >= _FACTS_KEPT:
            text = self.facts.pop(id := self._chance.choice(list(self.facts)))
            answer = self._ask("forget", "DELETE", f"/facts/{id}")
        else:
            text = f"{self.name} has the code q{self._chance.getrandbits(40):x}"
            if answer := self._ask("remember", "POST", "/facts", {"text": text}):
                self.facts[answer["id"]] = text
        if answer is None:
            self.doubtful.add(text)


def _reply_to(text: str) -> str:
    return f"Heard {text.partition(':')[0]}."


def _answer(request: Request) -> str:
    if len(set(_NAME.findall(request.text))) > 1:
        return "This prompt holds the words of several callers."
    return _reply_to(re.findall(r"Note \d+ of \w+:", request.last)[-1])


@contextlib.contextmanager
def echoing_model() -> Iterator[StandIn]:
    with StandIn() as model:
        model.default, model.all_requests = _answer, deque(maxlen=10)
        yield model


class Crowd:
    def __init__(self, size: int, nodes: Sequence[Server], pause: float = 0) -> None:
        self.visitors = [Visitor(f"visitor{number}x", nodes, pause) for number in range(size)]
        self._over = threading.Event()
        self._threads = [threading.Thread(target=each.visit, args=[self._over]) for each in self.visitors]

    def __enter__(self) -> "Crowd":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._over.set()
        for thread in self._threads:
            thread.join()

    def answers(self, since: float = 0) -> list[Answer]:
        """To the requests that began after this time."""
        return [answer for visitor in self.visitors for answer in visitor.answers.copy() if answer.began >= since]

    def all_served(self, since: float, count: int = 10) -> bool:
        """Whether each caller's last requests began after this time, and succeeded."""
        latest = [visitor.answers[-count:] for visitor in self.visitors]
        return all(len(each) == count and each[0].began > since and not any(a.error for a in each) for each in latest)

    def audit(self, memory: Memory) -> list[str]:
        return [fault for visitor in self.visitors for fault in visitor.audit(memory)]

    @property
    def acknowledged(self) -> int:
        return sum(len(set(texts) - each.doubtful) for each in self.visitors for texts in each.said.values())
