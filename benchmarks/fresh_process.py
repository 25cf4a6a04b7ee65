"""One new process: how long its first recall takes, and its peak memory after more. Prints JSON.

python -m benchmarks.fresh_process DB CALLER < questions.json
"""

import json
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.timing import milliseconds, p99


def main() -> None:
    first, *questions = json.load(sys.stdin)
    started = time.perf_counter()
    from keepmind import Memory, Settings

    with Memory(sys.argv[1], Settings()) as memory:
        caller = memory.caller(sys.argv[2])
        called = milliseconds(caller.recall, first)
        result = {"from_import": (time.perf_counter() - started) * 1000, "call": called}
        if questions:
            times = [milliseconds(caller.recall, question) for question in questions]
            result |= {"median": median(times), "p99": p99(times)}
    # getrusage would count the parent's peak too.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    print(json.dumps(result | {"megabytes": int(status["VmHWM"].split()[0]) * 1024 / 1e6}))


if __name__ == "__main__":
    main()
