"""Many callers at once, against one node on SQLite or two on PostgreSQL, while one more imports a large file.

That caller is then erased with their tokens, in the midst of it all.

python -m benchmarks.survival.soak [--callers 100] [--seconds 300] [--import-mb 20] [--pause 0] [--database sqlite]

With no pause each caller asks again as soon as it has its answer, so the nodes are saturated.
"""

import contextlib
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.large_import import generate
from benchmarks.survival.crowd import Answer, Crowd, company_nodes, unswept
from benchmarks.survival.harness import Outcome, databases, kind_of, megabytes, options, publish
from benchmarks.survival.wholeness import half_written
from benchmarks.timing import p99
from tests.support.programs import wait_for
from tests.support.server import Server

LEVEL_WITHIN = 1.10
STALLED_AT = 3
_IMPORT_AT = 0.2


class Import(NamedTuple):
    began: float
    ended: float
    status: int
    messages: int | None
    erasure: tuple[int, ...]
    """The status of the erasure, and then that of each node's answer to the caller's token."""


def _import(nodes: list[Server], file: Path) -> Import:
    with file.open("rb") as body:
        began = time.monotonic()
        answer = nodes[0].client("importer").post(f"/api/import?name={file.name}", content=body, timeout=1200)
    ended, token = time.monotonic(), nodes[0].headers("importer")
    erased = nodes[-1].client().delete("/api/callers/importer?revoke=true", timeout=1200)
    later = (node.client(None).get("/api/conversations", headers=token).status_code for node in nodes)
    return Import(began, ended, answer.status_code, answer.json().get("messages"), (erased.status_code, *later))


def _row(name: str, answers: list[Answer], seconds: float) -> dict[str, object]:
    times = [(answer.ended - answer.began) * 1000 for answer in answers] or [0.0]
    spread = {"Median, ms": statistics.median(times), "p99, ms": p99(times), "Longest, ms": max(times)}
    return {"Requests": name, "Count": len(answers), "A second": len(answers) / seconds, **spread}


def run(db: str, callers: int, seconds: float, import_mb: float, *, pause: float = 0, timed: bool = True) -> Outcome:
    """Without `timed`, speed and memory are reported but not judged."""
    with contextlib.ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "conversations.json")
        _, messages = generate(file, import_mb)
        nodes, issuer = stack.enter_context(company_nodes(db, 2 if "://" in db else 1))
        outcome = Outcome(f"{callers} callers for {seconds:g} s on {kind_of(db)}; nodes: {len(nodes)}")
        for node in nodes:
            notice = node.client("importer").post("/api/recall", json={"query": "Is the encoder on?"}).json()["notice"]
            outcome.require(notice is None, f"the encoder is not working: {notice}")
        memory: list[list[float]] = []
        with Crowd(callers, nodes, issuer, pause) as crowd, ThreadPoolExecutor(1) as importer:
            wait_for(lambda: any(answer.kind == "turn" for answer in crowd.answers()), 120)
            began, importing = time.monotonic(), None
            while (passed := time.monotonic() - began) < seconds or not (importing and importing.done()):
                if importing is None and passed > _IMPORT_AT * seconds:
                    importing = importer.submit(_import, nodes, file)
                memory.append([megabytes(node.process.pid) for node in nodes])
                time.sleep(min(1, seconds / 30))
        imported, answers = importing.result(), crowd.answers(began)
        _judge_speed(outcome, answers, passed, imported, timed=timed)
        _judge_memory(outcome, memory, timed=timed)
        errors = Counter((a.kind, a.status, a.error["message"]) for a in crowd.answers() if a.error)
        outcome.failures += [f"{count} times {error}" for error, count in errors.items()]
        outcome.require(imported[2:4] == (200, messages), f"an import of {messages} messages gave {imported}")
        is_gone = imported.erasure == (200, *[401] * len(nodes)) and "importer" not in nodes[0].memory.callers()
        outcome.require(is_gone, f"erasing the importer gave {imported.erasure}")
        outcome.failures += unswept(nodes[0].memory)
        for node in nodes:
            outcome.require(node.stop() == 0, "a node did not shut down cleanly")
            outcome.failures += [f"a node logged: {line}" for line in node.log.splitlines() if "Unexpected" in line]
        outcome.failures += [*crowd.audit(nodes[0].memory), *half_written(nodes[0].memory)]
        outcome.notes += [
            f"The import of {import_mb:g} MB ({messages:,} messages) took {imported.ended - imported.began:.0f} s.",
            f"Error answers: {errors.total()}. Acknowledged messages compared with the store: {crowd.acknowledged:,}.",
        ]
    return outcome


def _judge_speed(outcome: Outcome, answers: list[Answer], seconds: float, imported: Import, *, timed: bool) -> None:
    kinds = sorted({answer.kind for answer in answers})
    during = [answer for answer in answers if answer.ended > imported.began and answer.began < imported.ended]
    importing = imported.ended - imported.began
    apart = [answer for answer in answers if not (answer.ended > imported.began and answer.began < imported.ended)]
    busy, quiet = _row("during the import", during, importing), _row("outside it", apart, seconds - importing)
    outcome.rows += [_row(kind, [answer for answer in answers if answer.kind == kind], seconds) for kind in kinds]
    outcome.rows += [_row("all", answers, seconds), busy, quiet]
    if timed:
        held = during and busy["p99, ms"] <= STALLED_AT * quiet["p99, ms"]
        outcome.require(held, f"during the import, p99 was over {STALLED_AT} times what it was outside it")


def _judge_memory(outcome: Outcome, samples: list[list[float]], *, timed: bool) -> None:
    for node, sizes in enumerate(zip(*samples, strict=True), 1):
        fifths = [statistics.median(sizes[len(sizes) * at // 5 :][: len(sizes) // 5 + 1]) for at in range(5)]
        listed = ", ".join(f"{size:.0f}" for size in fifths)
        outcome.notes.append(f"Memory of node {node} in each fifth of the run: {listed} MB; at most {max(sizes):.0f}.")
        if timed:
            level = fifths[4] <= LEVEL_WITHIN * fifths[2]
            outcome.require(level, f"the memory of node {node} ended at over {LEVEL_WITHIN} times that of the middle")


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--callers", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--import-mb", type=float, default=20)
    parser.add_argument("--pause", type=float, default=0, help="a caller's mean wait between requests, in seconds")
    given = parser.parse_args()
    sizes = given.callers, given.seconds, given.import_mb
    publish(run(new_db(), *sizes, pause=given.pause) for new_db in databases(given.database))
