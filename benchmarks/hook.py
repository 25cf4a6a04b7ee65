"""`keepmind hook` as a whole process, against a process that only loads the encoder and encodes the prompt.

python -m benchmarks.hook DATA_FOLDER STORES_FOLDER
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.corpus import CALLER, Corpus
from benchmarks.timing import describe_machine, report, side_by_side
from keepmind import Memory, Settings

MESSAGES, FACTS, PROMPTS, TARGET = 100_000, 40, 25, 2
# The least that encodes a prompt. It is given the files' paths, and imports nothing of keepmind's.
BARE = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime, tokenizers
model, tokenizer, prompt = sys.argv[1:]
loaded = tokenizers.Tokenizer.from_file(tokenizer)
ids = numpy.array([list(loaded.compile().encode(prompt).ids)])
given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
onnxruntime.InferenceSession(model).run(None, given)
"""
OWN_LOADER = """
import sys
from keepmind.recall.encoding.loader import EncoderLoader
assert EncoderLoader(sys.argv[1]).try_encode(sys.argv[2:])
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("stores", type=Path)
    options = parser.parse_args()
    corpus = Corpus(options.data)
    store = corpus.store(str(options.stores / f"messages-{MESSAGES}.db"), MESSAGES, per_conversation=MESSAGES)
    print(describe_machine())
    with tempfile.TemporaryDirectory(dir=options.stores) as scratch:
        db, answers = shutil.copy(store, scratch), []
        with Memory(db, Settings()) as memory:
            name, model = memory.encoders.name, memory.encoders.get().model
            for message in corpus.messages(FACTS, seed=2):
                memory.caller(CALLER).facts.add(message["content"])
        # As in an installed package, whose modules pip has compiled.
        env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
        env["XDG_STATE_HOME"] = scratch

        def python(*arguments: object, input: str = "") -> str:
            return subprocess.check_output([sys.executable, *map(str, arguments)], input=input, env=env, text=True)

        def hook(event: str, session: str, **fields: str) -> str:
            given = json.dumps({"hook_event_name": event, "session_id": session, "cwd": scratch, **fields})
            return python("-m", "keepmind", "hook", "--db", db, "--caller", CALLER, input=given)

        sessions = iter(range(10 * PROMPTS))
        session = ""

        def start(_: str) -> None:
            nonlocal session
            answers.append(hook("SessionStart", session := f"session-{next(sessions)}"))

        bare, own, *hooks = side_by_side(
            corpus.questions[:PROMPTS],
            lambda prompt: python("-c", BARE, model, model.parents[1] / "tokenizer.json", prompt),
            lambda prompt: python("-c", OWN_LOADER, name, prompt),
            start,
            lambda prompt: answers.append(hook("UserPromptSubmit", f"session-{next(sessions)}", prompt=prompt)),
            lambda prompt: hook("Stop", session, last_assistant_message=f"{prompt} ({next(sessions)})"),
            block=1,
        )
    if not all(answers) or sum("<keepmind-excerpts>" in answer for answer in answers) < PROMPTS:
        sys.exit("Some hooks failed, or recalled nothing.")
    for event, times in zip(("SessionStart", "UserPromptSubmit", "Stop"), hooks, strict=True):
        for baseline, base in (("ONNX Runtime and tokenizers alone", bare), ("keepmind's loader alone", own)):
            report(f"{event}, {MESSAGES:,} messages, against {baseline}", median(times), median(base), TARGET)


if __name__ == "__main__":
    main()
