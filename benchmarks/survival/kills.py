"""Kills a writing process with SIGKILL, again and again, and checks the store against what it had acknowledged.

python -m benchmarks.survival.kills [--rounds 200] [--database sqlite] [--seed 1]

The victim is frozen at random moments, and killed at the first that finds it inside a call. Every other kill waits
for a write transaction too. The rest fall anywhere in the call, such as between a commit and its acknowledgement.
"""

import contextlib
import multiprocessing
import os
import pickle
import random
import signal
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.survival.harness import NewDatabase, Outcome, databases, kind_of, options, publish
from benchmarks.survival.large_changes import LargeChanges
from benchmarks.survival.wholeness import half_written
from benchmarks.survival.workloads import Appends, Compaction, FactChanges, Imports, Indexing, Migration, Step, Workload
from keepmind import Memory
from keepmind.store.database import Database

WORKLOADS = (Appends, FactChanges, Compaction, Indexing, Imports, Migration, LargeChanges)
_AT_WORK, _WRITING = 0, 1
_PATIENCE_SECONDS = 120
# Forking from a process that has done the imports makes a round several times quicker.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["benchmarks.survival.workloads", "numpy", "sqlalchemy.dialects.sqlite", "psycopg"])


@dataclass(frozen=True)
class Kill:
    done: list[Step]
    pending: Step | None
    at_work: bool
    writing: bool


def _victim(workload: Workload, seed: int, journal: Path, flags: Any) -> None:
    write = Database.write

    @contextlib.contextmanager
    def watched_write(database: Database, name: str, **options: Any) -> Iterator[Any]:
        with write(database, name, **options) as tx:
            flags[_WRITING] = True
            yield tx
        flags[_WRITING] = False

    @contextlib.contextmanager
    def step(*what: Any) -> Iterator[None]:
        file.write(pickle.dumps(what))
        flags[_AT_WORK] = what[0] in workload.targets
        yield
        flags[_AT_WORK] = False
        file.write(pickle.dumps(None))

    Database.write = watched_write
    with journal.open("wb", buffering=0) as file, Memory(workload.db, workload.settings) as memory:
        memory.encoders.get()
        workload.work(memory, random.Random(seed), step)


def _steps_in(journal: Path) -> tuple[list[Step], Step | None]:
    done, pending = [], None
    with journal.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            if (entry := pickle.load(file)) is None:
                done.append(pending)
            pending = entry
    return done, pending


def _freeze(pid: int) -> None:
    os.kill(pid, signal.SIGSTOP)
    while Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "TZ":
        time.sleep(0.0002)


def kill_once(workload: Workload, chance: random.Random, journal: Path, *, aimed: bool) -> Kill:
    flags = _processes.RawArray("b", 2)
    victim = _processes.Process(target=_victim, args=(workload, chance.getrandbits(64), journal, flags))
    victim.start()
    deadline = time.monotonic() + _PATIENCE_SECONDS

    def wait_until(*wanted: int) -> None:
        while not all(flags[flag] for flag in wanted):
            if not victim.is_alive() or time.monotonic() > deadline:
                raise RuntimeError(f"The victim stopped its {workload.name} by itself.")
            time.sleep(chance.uniform(0, 0.001))

    try:
        wait_until(_AT_WORK)
        time.sleep(chance.uniform(0, workload.seconds))
        while True:
            wait_until(_AT_WORK, *([_WRITING] if aimed else []))
            time.sleep(chance.uniform(0, 0.004))
            _freeze(victim.pid)
            if flags[_AT_WORK] and (flags[_WRITING] or not aimed):
                break
            os.kill(victim.pid, signal.SIGCONT)
    finally:
        victim.kill()
        victim.join()
        victim.close()
    return Kill(*_steps_in(journal), bool(flags[_AT_WORK]), bool(flags[_WRITING]))


def _wait_for_the_server(memory: Memory, kill: Kill) -> None:
    """PostgreSQL may still be committing what the victim sent last. Taking the same lock waits for that."""
    for name in {"alice", str(kill.pending[1]) if kill.pending and len(kill.pending) > 1 else "alice"}:
        with memory.db.write(name, waits=False):
            pass


def run(new_db: NewDatabase, rounds: int, seed: int = 1, kinds: Sequence[type[Workload]] = WORKLOADS) -> Outcome:
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory(prefix="keepmind-kills-") as name:
        workloads = [kind(new_db, Path(name)) for kind in kinds]
        outcome = Outcome(f"{rounds} rounds of kill -9 on {kind_of(workloads[0].db)}")
        for at, workload in enumerate(workloads):
            kills, problems = [], []
            for number in range(len(range(at, rounds, len(workloads)))):
                kills.append(kill := kill_once(workload, chance, Path(name, "journal"), aimed=number % 2 == 0))
                with Memory(workload.db, workload.settings) as memory:
                    _wait_for_the_server(memory, kill)
                    found = [*workload.check(memory, kill.done, kill.pending), *half_written(memory)]
                problems += [f"{workload.name}, round {number + 1}: {problem}" for problem in found]
            outcome.failures += problems
            outcome.rows.append(
                {
                    "Work": workload.name,
                    "Kills": len(kills),
                    "In an unfinished call": sum(kill.at_work and kill.pending is not None for kill in kills),
                    "In its write": sum(kill.writing for kill in kills),
                    "Acknowledged calls": sum(len(kill.done) for kill in kills),
                    "Faults": len(problems),
                }
            )
        for workload in workloads:
            with Memory(workload.db, workload.settings) as memory:
                found = [*workload.finish(memory), *half_written(memory)]
            outcome.failures += [f"{workload.name}, at the end: {problem}" for problem in found]
    return outcome


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    publish(run(new_db, given.rounds, given.seed) for new_db in databases(given.database))
