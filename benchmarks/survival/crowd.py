"""Callers who use servers over HTTP, each in a thread, and remember what they were promised.

All use the same conversation ids, and every text carries its writer's name, so a crossed one shows. Every third
signs in with the company's token. Their conversations are kept from retention, but for the passing ones.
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

from benchmarks.survival.harness import ENCODER, transcript
from keepmind import Memory
from tests.support.issuer import Issuer
from tests.support.programs import wait_for
from tests.support.providers import Request, StandIn
from tests.support.server import Server

_NAME = re.compile(r"visitor\d+x")
_THINGS = ("parcel", "invoice", "garden", "bicycle", "passport", "kitchen", "concert", "dentist", "laptop", "ferry")
_STATES = ("was late again", "costs too much", "needs a repair", "is booked for May", "went missing", "looks fine")
_MIX = {"append": 33, "read": 14, "recall": 15, "briefing": 5, "context": 9, "turn": 5, "stream": 5, "fact": 10}
_MIX |= {"passing": 2, "delete": 2}
RETENTION_SECONDS = 3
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

    def __init__(self, name: str, nodes: Sequence[Server], pause: float, issuer: Issuer | None) -> None:
        self.name, self._pause = name, pause
        self._chance = random.Random(name)
        token = issuer.token(name, exp=int(time.time()) + 86_400) if issuer else nodes[0].token(name)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.caller = None if issuer else name
        self._connections = [http.client.HTTPConnection("127.0.0.1", node.port, timeout=120) for node in nodes]
        self._last_used: dict[object, float] = {}
        self._numbers, self._chats = itertools.count(), itertools.count()
        self._chat = ""
        self.answers: list[Answer] = []
        self.faults: list[str] = []
        self.said: dict[str, list[str]] = {}
        self.facts: dict[str, str] = {}
        self.doubtful: set[str] = set()
        self._perhaps_deleted: dict[str, list[str]] = {}

    def visit(self, over: threading.Event) -> None:
        try:
            while not over.wait(self._chance.uniform(0, 2 * self._pause)):
                if self.caller is None:
                    self.caller = (self._ask("sign in", "GET", "/me") or {}).get("caller")
                elif not self._chat or len(self.said[self._chat]) >= _MESSAGES_IN_A_CHAT:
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
        caller = memory.caller(self.caller or self.name)
        kept = [chat for chat in caller.conversations.list() if not chat.id.startswith("passing")]
        stored = {chat.id: [m.text for m in transcript(chat) if not m.notes] for chat in kept}
        self.said |= {chat: texts for chat, texts in self._perhaps_deleted.items() if chat in stored}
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
        answer = _last_event(text) if text.startswith(("event:", "data:")) else json.loads(text)
        self.answers.append(Answer(kind, began, time.monotonic(), status, answer.get("error")))
        if others := set(_NAME.findall(text)) - {self.name}:
            self.faults.append(f"{self.name} was shown the words of {others} in a {kind}")
        if 200 <= status < 300 and not answer.get("error"):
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
        self.said[chat := f"chat-{next(self._chats)}"] = []
        opened = self._ask("open", "POST", "/conversations", {"id": chat, "name": chat, "keep": True})
        self._chat = chat if opened else ""

    def _passing(self) -> None:
        said = [{"role": "user", "content": self._sentence()}]
        self._ask("passing", "POST", "/conversations", {"id": f"passing-{next(self._numbers)}", "items": said})

    def _delete(self) -> None:
        """The oldest, if there are three."""
        if len(opened := [chat for chat, texts in self.said.items() if texts]) > 2:
            texts = self.said.pop(chat := opened[0])
            if self._ask("delete", "DELETE", f"/conversations/{chat}") is None:
                self._perhaps_deleted[chat] = texts

    def _append(self) -> None:
        texts, now = [self._sentence() for _ in range(self._chance.randint(1, 2))], datetime.now(UTC).isoformat()
        body = {"messages": [{"role": "user", "content": text, "timestamp": now} for text in texts]}
        self._record(texts, self._ask("append", "POST", f"/conversations/{self._chat}/messages", body))

    def _stream(self) -> None:
        self._turn("stream")

    def _turn(self, kind: str = "turn") -> None:
        text = self._sentence()
        answer = self._ask(
            kind, "POST", f"/conversations/{self._chat}/turns", {"input": text, "stream": kind != "turn"}
        )
        self._record([text, _reply_to(text)], answer)
        if answer and answer["text"] != _reply_to(text):
            self.faults.append(f"{self.name} got the reply {answer['text']!r} ({answer['status']})")

    def _read(self) -> None:
        if answer := self._ask("read", "GET", f"/conversations/{self._chat}/messages?limit=100"):
            self.faults += self._compare(self._chat, [each["text"] for each in answer["data"] if not each["notes"]])

    def _recall(self) -> None:
        query = f"Which {self._chance.choice(_THINGS)} {self._chance.choice(_STATES)}?"
        self._ask("recall", "POST", "/recall", {"query": query})

    def _briefing(self) -> None:
        self._ask("briefing", "POST", "/briefing", {"text": self._sentence()})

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


def _last_event(stream: str) -> Any:
    event = json.loads(re.findall(r"^data: (.*)", stream, re.MULTILINE)[-1])
    return event.get("reply", event)


def _reply_to(text: str) -> str:
    return f"Heard {text.partition(':')[0]}."


def _answer(request: Request) -> str:
    if len(set(_NAME.findall(request.text))) > 1:
        return "This prompt holds the words of several callers."
    return _reply_to(re.findall(r"Note \d+ of \w+:", request.last)[-1])


@contextlib.contextmanager
def company_nodes(db: str, count: int) -> Iterator[tuple[list[Server], Issuer]]:
    """Servers with the encoder, a model that echoes, a company's login, retention, and spans that are recorded."""
    with contextlib.ExitStack() as stack:
        model, issuer = stack.enter_context(StandIn()), stack.enter_context(Issuer())
        model.default, model.all_requests = _answer, deque(maxlen=10)
        settings = ENCODER | {"model": model.settings, "retention": {"days": RETENTION_SECONDS / 86_400}}
        settings["server"] = {"oidc": issuer.settings, "sweep_seconds": 1}
        traced = {"OTEL_PYTHON_TRACER_PROVIDER": "sdk_tracer_provider"}
        yield [stack.enter_context(Server(db, settings, env=traced)) for _ in range(count)], issuer


def unswept(memory: Memory) -> Iterator[str]:
    """Once the crowd has left, the nodes must sweep every passing conversation by themselves."""
    try:
        wait_for(lambda: not memory.all_conversations(query="passing"), 120)
    except AssertionError:
        yield "retention left conversations that were due"


class Crowd:
    def __init__(self, size: int, nodes: Sequence[Server], issuer: Issuer, pause: float = 0) -> None:
        self.visitors = [Visitor(f"visitor{at}x", nodes, pause, None if at % 3 else issuer) for at in range(size)]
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
