"""A sync with nothing to send, through a real server: one small request, however many facts there are.

python -m benchmarks.idle_sync [--facts 100 10000]
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from keepmind import Caller, Memory
from keepmind.api.inside import runtime_of
from keepmind.facts.items import Content
from tests.support.relay import Relay
from tests.support.server import Server

MOST_BYTES = 512
_SETTINGS = {"recall": {"encoder": "none"}, "facts": {"limit": 0}}
_RUNS = 20


class Figures(NamedTuple):
    upload_seconds: float
    download_seconds: float
    requests: float
    """The rest are of one idle sync."""
    sent_bytes: int
    received_bytes: int
    milliseconds: float


def seconds_to_sync(caller: Caller, *remote: str) -> float:
    start = time.perf_counter()
    caller.sync(*remote)
    return time.perf_counter() - start


def measure(server: Server, folder: Path, facts: int) -> Figures:
    token = server.token(f"holder-{facts}")
    with (
        Relay(server.url) as relay,
        Memory(folder / f"first-{facts}.db", _SETTINGS) as first_store,
        Memory(folder / f"second-{facts}.db", _SETTINGS) as second_store,
    ):
        first, second = first_store.caller("me"), second_store.caller("me")
        with runtime_of(first).ledger(first.name) as ledger:
            for number in range(facts):
                text = f"Order {number} is to be delivered to the side entrance, after a call"
                ledger.save(None, Content(text), reason="asked for it", actor="me")
        upload, download = seconds_to_sync(first, relay.url, token), seconds_to_sync(second, relay.url, token)
        if second.facts.list() != first.facts.list() or len(second.facts.list()) != facts:
            sys.exit("The two devices do not hold the same facts.")
        relay.exchanges.clear()
        times = [seconds_to_sync(first) for _ in range(_RUNS)]
        sent, received = (max(map(len, bodies)) for bodies in zip(*relay.exchanges, strict=True))
        return Figures(upload, download, len(relay.exchanges) / _RUNS, sent, received, statistics.median(times) * 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, nargs="+", default=[100, 10_000])
    sizes = parser.parse_args().facts
    missed = False
    print("| Facts | First upload | First download | Idle: requests | Body sent | Body received | Median |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "hub.db")) as server:
        for size in sizes:
            up, down, requests, sent, received, milliseconds = measure(server, Path(folder), size)
            idle = f"{requests:g} | {sent} B | {received} B | {milliseconds:.1f} ms"
            print(f"| {size:,} | {up:.2f} s | {down:.2f} s | {idle} |")
            missed |= requests != 1 or max(sent, received) > MOST_BYTES
    if missed:
        sys.exit(f"Missed: an idle sync must be one request, with bodies of at most {MOST_BYTES} bytes.")


if __name__ == "__main__":
    main()
