"""Loading and searching the same messages in keepmind and in mem0, with the same encoder.

python -m benchmarks.against_mem0 DATA_FOLDER PYTHON_WITH_MEM0
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.corpus import CALLER, Corpus
from benchmarks.timing import describe_machine, milliseconds
from keepmind import Memory, Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("python", help="of an environment with mem0ai, fastembed, spaCy and en_core_web_sm")
    parser.add_argument("--messages", type=int, default=10_000)
    options = parser.parse_args()
    corpus = Corpus(options.data)
    questions = corpus.questions[:100]

    with tempfile.TemporaryDirectory() as scratch, Memory(Path(scratch, "memory.db"), Settings()) as memory:
        model = memory.encoders.get().model
        started = time.perf_counter()
        corpus.load(memory, options.messages)
        memory.index()
        loading = time.perf_counter() - started
        memory.caller(CALLER).recall("warm up")
        search = median(milliseconds(memory.caller(CALLER).recall, question) for question in questions)

    messages = [{"role": each["role"], "content": each["content"]} for each in corpus.messages(options.messages)]
    job = json.dumps({"model": str(model), "messages": messages, "questions": questions})
    command = [options.python, "-I", Path(__file__).with_name("peer_mem0.py")]
    peer = json.loads(subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, check=True).stdout)
    if not peer["explained"]["bm25_score"]:
        sys.exit("mem0 fell back to vectors alone, so the comparison would not be of its full search.")

    theirs = median(peer["searches"])
    print(f"{describe_machine()}; {options.messages:,} messages")
    slower = peer["loading"]
    print(f"load and index: {loading:.1f} s against {slower:.1f} s = {slower / loading:.1f} times faster (8)")
    print(f"search, median: {search:.2f} ms against {theirs:.0f} ms = {theirs / search:.0f} times faster (40)")


if __name__ == "__main__":
    main()
