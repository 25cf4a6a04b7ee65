"""A real `keepmind serve` process on a free port of loopback.

with Server(tmp_path / "memory.db", {"model": provider.settings, "facts": {"limit": 3}}) as server:
    server.client("alice").get("/api/facts")
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

import httpx2

from keepmind import Memory
from keepmind.server.auth.tokens import Tokens
from tests.support.programs import wait_for


class Server:
    """It has no encoder and no rate limit, unless `settings` (a nested dict) or the file `config` gives them."""

    def __init__(self, db, settings=None, *, env=None, config=None, arguments=()):
        self.db = str(db)
        self._arguments = [*map(str, arguments), *(["--config", str(config)] if config else [])]
        quiet = {"KEEPMIND_RECALL__ENCODER": "none"} | ({} if config else {"KEEPMIND_SERVER__RATE_LIMIT": "0"})
        self._env = quiet | dict(_variables("KEEPMIND_", settings or {})) | (env or {})
        self._folder = tempfile.TemporaryDirectory(prefix="keepmind-server-")
        self._output, self._log = Path(self._folder.name, "output"), Path(self._folder.name, "log")
        self._clients, self._tokens = [], {}
        self._memory = self.process = None
        self.port = 0

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception):
        for client in self._clients:
            client.close()
        try:
            self.stop()
        finally:
            if self._memory:
                self._memory.close()
            self._folder.cleanup()

    def start(self):
        """After `stop` or `kill` it comes back on the same port."""
        command = [sys.executable, "-m", "keepmind", "serve", "--db", self.db, "--port", str(self.port)]
        variables = {name: value for name, value in (os.environ | self._env).items() if value is not None}
        with self._output.open("w") as output, self._log.open("a") as log:
            self.process = subprocess.Popen(
                command + self._arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=log, env=variables
            )

        def printed_link():
            assert self.process.poll() is None, self.log
            return re.search(r"((http://\S+:(\d+))/#token=(\S+))\n", self._output.read_text())

        self.link, self.url, port, self._tokens["owner", None] = wait_for(printed_link, 120).groups()
        self.port, self.api = int(port), f"{self.url}/api"
        with httpx2.Client(timeout=120, trust_env=False) as client:
            client.get(f"{self.api}/health").raise_for_status()
        return self

    def stop(self):
        """SIGTERM. Returns the exit status."""
        if self.process is None:
            return None
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    @property
    def memory(self):
        """The same store, opened in the test's own process with default settings and no encoder."""
        self._memory = self._memory or Memory(self.db, {"recall": {"encoder": "none"}})
        return self._memory

    def token(self, name="owner", channel=None):
        if (name, channel) not in self._tokens:
            self._tokens[name, channel] = Tokens(self.memory).issue(name, owner=name == "owner", channel=channel)
        return self._tokens[name, channel]

    def headers(self, name="owner", channel=None):
        return {"Authorization": f"Bearer {self.token(name, channel)}"}

    def client(self, name="owner", channel=None):
        """An HTTP client signed in as this caller, or as nobody for `None`. It closes with the server."""
        headers = None if name is None else self.headers(name, channel)
        # Plain HTTP needs no certificates, and loading them is slow.
        self._clients.append(
            httpx2.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False)
        )
        return self._clients[-1]


class InProcess:
    """The application without a process, which costs seconds to start. `settings` is a `Settings` or a nested dict."""

    def __init__(self, db, settings, tools=()):
        from fastapi.testclient import TestClient

        from keepmind.server import create_app

        self.memory = Memory(db, settings)
        self._first = TestClient(create_app(self.memory, tools), base_url="http://localhost")

    def __enter__(self):
        self._first.__enter__()
        return self

    def __exit__(self, *exception):
        with self.memory:
            self._first.__exit__(None, None, None)

    def client(self, name="owner", channel=None):
        """All share the first one's event loop, as requests to one process do."""
        client = type(self._first)(self._first.app, base_url="http://localhost")
        client.portal = self._first.portal
        if name is not None:
            token = Tokens(self.memory).issue(name, owner=name == "owner", channel=channel)
            client.headers["Authorization"] = f"Bearer {token}"
        return client


def events_of(response):
    """The data of each server-sent event, as it arrives."""
    for line in response.iter_lines():
        if line.startswith("data: ") and line != "data: [DONE]":
            yield json.loads(line.removeprefix("data: "))


def _variables(prefix, section):
    for key, value in section.items():
        if isinstance(value, dict) and prefix.count("__") == 0:
            yield from _variables(f"{prefix}{key.upper()}__", value)
        else:
            yield f"{prefix}{key.upper()}", value if isinstance(value, str) else json.dumps(value)


def ok(response, status=200):
    """The answer's JSON."""
    assert response.status_code == status, response.text
    return response.json()


def refusal(response, status, code=None):
    """The answer's error."""
    error = ok(response, status)["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    assert code in (None, error["code"]), error
    return error


def new_chat(client, *texts, **fields):
    """The path of a new conversation, in which the user and the assistant took turns to say these."""
    items = [{"role": "assistant" if at % 2 else "user", "content": text} for at, text in enumerate(texts)]
    made = ok(client.post("/api/conversations", json={"items": items, **fields}), 201)
    return f"/api/conversations/{quote(made['id'], safe='')}"


def texts_in(client, chat, **query):
    return [message["text"] for message in ok(client.get(f"{chat}/messages", params=query))["data"]]


@contextlib.contextmanager
def streaming_turn(client, chat, text):
    """The events of a turn, once it has said its first word."""
    with client.stream("POST", f"{chat}/turns", json={"input": text, "stream": True}) as response:
        events = events_of(response)
        next(event for event in events if event["type"] == "text.delta")
        yield events
