"""Local HTTP stand-ins for model providers. They check each provider's rules, follow a script and record requests.

    with StandIn("anthropic") as provider:
        provider.script(call("remember_fact", text="Uses bun", reason="said so"), "Saved.")
        memory = Memory(path, settings={"model": provider.settings})

A step is text, a `call`, a list of these, one of the classes below, or a function from the `Request` to a step.
"""

import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from keepmind.messages.tool_values import ToolCall
from keepmind.testing import call
from tests.support.provider_wire import WIRES, Refused, check_pairs
from tests.support.unstreamed import whole_answer

__all__ = ["Break", "Cut", "Fail", "Hang", "Request", "Rubbish", "Slow", "StandIn", "Think", "call"]

KEY = "stand-in-key"


@dataclass
class Slow:
    """Wait `delay` seconds before each word."""

    text: str
    delay: float = 0.2


@dataclass
class Hang:
    """Say `text`, then wait until `release()`, after which `then` follows, or until `reset()`."""

    text: str = ""
    then: str = ""


@dataclass
class Break:
    """Say `text`, then drop the connection."""

    text: str = ""


@dataclass
class Cut:
    """Say `text`, and report that the output limit was reached."""

    text: str


@dataclass
class Think:
    """A reasoning block."""

    text: str


@dataclass
class Fail:
    """Answer with an HTTP error. A client's retry takes the next step."""

    status: int = 500
    message: str = "The stand-in failed on purpose."
    body: object = None
    """The whole answer, for a provider whose errors have another shape."""


@dataclass
class Rubbish:
    """Answer 200 with bytes that are no stream of events."""

    body: bytes = b"<html>\xff not a model</html>"


@dataclass
class Request:
    """`messages` are {"role", "content"} whatever the provider; `text` is the whole body; `tools` are names."""

    body: dict
    headers: dict
    messages: list
    tools: list

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def last(self):
        return self.messages[-1]["content"]

    @property
    def purpose(self):
        opening = self.messages[0]["content"][:200].lower() if self.messages[0]["role"] == "system" else ""
        if not self.tools and opening.startswith("write a title"):
            return "name"
        if not self.tools and opening.startswith("find the lasting facts"):
            return "learn"
        return "summary" if not self.tools and "summary" in opening.partition(".")[0] else "turn"


class StandIn:
    """`requests` holds the turns' requests, and `all_requests` also those for names and summaries.

    `wire` is one of `dialects`. `rule` takes a `Request`, and returns a `Fail` if this server would not take it.
    An Ollama with `loads_with` has that window: it drops what does not fit, and counts such requests in `cut_short`.
    """

    def __init__(self, provider="openai-compatible", *, window=None, wire=None, rule=None, loads_with=None):
        self.provider, self.window, self.wire = provider, window, wire or WIRES[provider]
        self.rule, self.loads_with, self.is_loaded, self.cut_short = rule, loads_with, False, 0
        self._released = threading.Event()
        self.reset()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}" + ("" if provider == "anthropic" else "/v1")
        self.settings = {"name": f"{provider}:stand-in", "base_url": self.url, "api_key": KEY}
        self.env = {f"KEEPMIND_MODEL__{key.upper()}": value for key, value in self.settings.items()}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.release()
        self._server.shutdown()
        self._server.server_close()
        assert error[0] or not self.refusals, f"{self.provider} would refuse: {self.refusals}"

    def reset(self):
        self.release()
        self.steps, self.all_requests, self.refusals = deque(), [], []
        self.default, self.name, self.summary = "OK", "", "Earlier messages were summarised."
        self.learn, self.reported_tokens = '{"facts": []}', None

    def script(self, *steps):
        self.steps.extend(steps)

    def release(self):
        released, self._released = self._released, threading.Event()
        released.set()

    @property
    def requests(self):
        return [request for request in self.all_requests if request.purpose == "turn"]

    def answer(self, request):
        if request.purpose != "turn":
            step = getattr(self, request.purpose)
        else:
            step = self.steps.popleft() if self.steps else self.default
        step = step(request) if callable(step) else step
        return step if isinstance(step, list) else [step]


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        stand_in = self.server.stand_in
        if self.path != "/api/ps" or not stand_in.loads_with:
            return self._error(Fail(404))
        models = [{"name": "another:latest", "context_length": 131072}]
        models += [{"name": "stand-in:latest", "context_length": stand_in.loads_with}] * stand_in.is_loaded
        return self._send(200, json.dumps({"models": models}).encode())

    def do_POST(self):
        with suppress(ConnectionError):
            self._answer(self.server.stand_in)

    def _answer(self, stand_in):
        released = stand_in._released
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        stand_in.is_loaded = True
        if self.path == "/api/generate" and stand_in.loads_with and not body.get("prompt"):
            return self._send(200, b'{"done": true, "done_reason": "load"}')
        try:
            if self.path.partition("?")[0] != stand_in.wire.path:
                raise Refused(f"{self.path} is not served")
            request = Request(body, headers, *stand_in.wire.read(body))
            stand_in.all_requests.append(request)
            check_pairs(request.messages)
        except (Refused, LookupError, ValueError) as error:
            stand_in.refusals.append(repr(error))
            return self._error(Fail(400, repr(error)))
        tokens = len(json.dumps([request.messages, body.get("tools")], ensure_ascii=False).encode()) // 4
        if stand_in.window and tokens > stand_in.window:
            return self._send(400, json.dumps(stand_in.wire.overflow(tokens, stand_in.window)).encode())
        if stand_in.rule and (refusal := stand_in.rule(request)):
            return self._error(refusal)
        if stand_in.loads_with and tokens > stand_in.loads_with:
            tokens, stand_in.cut_short = stand_in.loads_with, stand_in.cut_short + 1
        parts = stand_in.answer(request)
        if parts and isinstance(parts[0], Fail):
            return self._error(parts[0])
        if parts and isinstance(parts[0], Rubbish):
            return self._send(200, parts[0].body, "text/event-stream")
        calls = [part for part in parts if isinstance(part, ToolCall)]
        thinking = "".join(part.text for part in parts if isinstance(part, Think))
        usage = (stand_in.reported_tokens or tokens, 7)
        cut = any(isinstance(part, Cut) for part in parts)
        events = stand_in.wire.events(_words(parts, released), calls, usage, thinking, cut)
        if not body.get("stream"):
            return self._send(200, json.dumps(whole_answer(stand_in.wire.path, events)).encode())
        self._send(200, None, "text/event-stream")
        for number, event in enumerate(events):
            if isinstance(event, dict) and "type" in event:
                self.wfile.write(f"event: {event['type']}\n".encode())
                event["sequence_number"] = number
            self.wfile.write(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
        return None

    def _error(self, fail):
        self._send(fail.status, json.dumps(fail.body or {"error": {"type": "error", "message": fail.message}}).encode())

    def _send(self, status, body, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body or b"")


def _words(parts, released):
    for part in parts:
        if isinstance(part, ToolCall | Think):
            continue
        for word in re.findall(r"\s*\S+|\s+", part if isinstance(part, str) else part.text):
            if isinstance(part, Slow):
                released.wait(part.delay)
            yield word
        if isinstance(part, Hang):
            released.wait(120)
            yield from _words([part.then], released)
        if isinstance(part, Break):
            raise ConnectionAbortedError
