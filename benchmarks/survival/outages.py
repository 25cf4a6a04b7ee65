"""Breaks what a running server depends on, mends it, and expects clear errors and then recovery with no restart.

python -m benchmarks.survival.outages [--rounds 5] [--callers 20] [--only disk|postgres|model]

The disk fails by a limit on the size of the server's files. PostgreSQL is stopped as in a crash.
"""

import argparse
import contextlib
import resource
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.survival.crowd import Crowd, company_nodes, unswept
from benchmarks.survival.harness import Outcome, publish, sqlite_files, transcript
from benchmarks.survival.wholeness import half_written
from tests.support.postgres import PostgresServer
from tests.support.programs import wait_for
from tests.support.providers import Break, Fail, Hang, Rubbish, StandIn
from tests.support.server import Server, events_of

PROVIDERS = ("openai", "anthropic", "openai-compatible")
MODEL_FAULTS = {
    "hangs before a word": Hang(),
    "hangs after some": Hang("It was"),
    "breaks off before a word": Break(),
    "breaks off after some": Break("It was"),
    "answers 500": Fail(500),
    "sends a web page": Rubbish(),
    "sends nothing": Rubbish(b""),
    "sends broken JSON": Rubbish(b'event: message_start\ndata: {"id": \n\n'),
    "sends JSON of another shape": Rubbish(b'data: [1]\n\ndata: {"choices": 7, "type": null}\n\n'),
}
_SILENCE_SECONDS = 2
# A turn that could not store its end holds its conversation until the lease runs out.
# A stream that has begun gives its error as an event.
_CLEAR_ERRORS = {(503, "storage_error"), (200, "storage_error"), (409, "busy")}


def failing_disk(db: str, rounds: int, callers: int) -> Outcome:
    @contextlib.contextmanager
    def full(nodes: Sequence[Server], number: int) -> Iterator[None]:
        # In turn: no write at all, and writes that are cut off in the middle of a page.
        size = Path(f"{db}-wal").stat().st_size // 2 + 1000 if number % 2 else 0
        pid = nodes[0].process.pid
        before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, before)

    return _under_load("A failing disk under SQLite", db, 1, full, rounds, callers)


def restarted_postgres(postgres: PostgresServer, rounds: int, callers: int, nodes: int = 2) -> Outcome:
    @contextlib.contextmanager
    def stopped(*_: object) -> Iterator[None]:
        postgres.stop()
        try:
            yield
        finally:
            postgres.start()

    return _under_load("PostgreSQL restarted", postgres.new_database(), nodes, stopped, rounds, callers)


def _under_load(
    title: str, db: str, count: int, outage: Callable[..., AbstractContextManager[None]], rounds: int, callers: int
) -> Outcome:
    outcome = Outcome(f"{title}, with {callers} callers")
    with company_nodes(db, count) as (nodes, issuer):
        with Crowd(callers, nodes, issuer, pause=0.02) as crowd:
            wait_for(lambda: crowd.all_served(0, 20), 120)
            for number in range(1, rounds + 1):
                outcome.rows.append({"Round": number, **_one_outage(crowd, outage(nodes, number))})
        errors = Counter((a.status, a.error["code"], a.error["message"]) for a in crowd.answers() if a.error)
        for error, times in errors.items():
            (outcome.notes if error[:2] in _CLEAR_ERRORS else outcome.failures).append(f"{times} times {error}")
        for node in nodes:
            outcome.require(node.process.poll() is None, "a node died")
            outcome.failures += [f"a node logged: {line}" for line in node.log.splitlines() if "Unexpected" in line]
        outcome.failures += [*unswept(nodes[0].memory), *crowd.audit(nodes[0].memory), *half_written(nodes[0].memory)]
        outcome.notes.append(f"Acknowledged messages compared with the store: {crowd.acknowledged:,}.")
    return outcome


def _one_outage(crowd: Crowd, outage: AbstractContextManager[None]) -> dict[str, object]:
    began = time.monotonic()
    with outage:
        wait_for(lambda: sum(a.status == 503 for a in crowd.answers(began)) >= 3 * len(crowd.visitors), 120)
    mended = time.monotonic()
    wait_for(lambda: crowd.all_served(mended), 120)
    refused = [answer for answer in crowd.answers(began) if answer.status == 503]
    written = [answer.ended for answer in crowd.answers(mended) if answer.kind == "append" and not answer.error]
    return {
        "Refused": len(refused),
        "Slowest refusal, ms": 1000 * max(answer.ended - answer.began for answer in refused),
        "Refused after the mending": sum(answer.began > mended for answer in refused),
        "First append after it, ms": 1000 * (min(written, default=mended) - mended),
    }


def failing_model(db: str, providers: Sequence[str] = PROVIDERS) -> Outcome:
    outcome = Outcome("A failing model")
    with contextlib.ExitStack() as stack:
        models = {name: stack.enter_context(StandIn(name)) for name in providers}
        impatient = {"timeout": _SILENCE_SECONDS, "retries": 0}
        settings = {name: model.settings | impatient for name, model in models.items()}
        server = stack.enter_context(Server(db, {"model": settings[providers[0]], "models": settings}))
        for name, model in models.items():
            for number, (fault, step) in enumerate(MODEL_FAULTS.items()):
                model.reset()
                model.script(step, "It was late.")
                began = time.monotonic()
                error = _turn(server, f"{name}-{number}", name, stream=number % 2 == 1).get("error") or {}
                seconds, said = time.monotonic() - began, error.get("message", "")
                outcome.rows.append({"Provider": name, "The model": fault, "Seconds": seconds, "Error": said[:120]})
                clear = error.get("code") == "model_error" and "stand-in" in said
                outcome.require(clear, f"{name} {fault}: the error was {error}")
                _turn(server, f"{name}-{number}", name, stream=False)
                chat = server.memory.caller("alice").conversations.get(f"{name}-{number}")
                texts = [message.text for message in transcript(chat)]
                outcome.require(texts == ["And the parcel?", "It was late."], f"{name} {fault}: a retry left {texts}")
    return outcome


def _turn(server: Server, chat: str, model: str, *, stream: bool) -> dict:
    """The answer, or the last event."""
    body = {"input": "And the parcel?", "model": model, "stream": stream}
    answer = server.client("alice").post(f"/api/conversations/{chat}/turns", json=body)
    return list(events_of(answer))[-1] if stream and answer.is_success else answer.json()


def _all(only: str | None, rounds: int, callers: int) -> Iterator[Outcome]:
    with sqlite_files() as new_db:
        if only in (None, "disk"):
            yield failing_disk(new_db(), rounds, callers)
        if only in (None, "postgres"):
            with PostgresServer(durable=True) as postgres:
                yield restarted_postgres(postgres, rounds, callers)
        if only in (None, "model"):
            yield failing_model(new_db())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--callers", type=int, default=20)
    parser.add_argument("--only", choices=["disk", "postgres", "model"])
    given = parser.parse_args()
    publish(_all(given.only, given.rounds, given.callers))
