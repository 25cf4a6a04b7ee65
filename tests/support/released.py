"""Running the first release itself, from this repository's history."""

import json
import os
import subprocess
import sys
from pathlib import Path

COMMIT = "6554ec8"
_DEVICE = """
import json, sys
import keepmind
from keepmind.values import to_json

assert keepmind.__file__.startswith(sys.argv[2]), keepmind.__file__
with keepmind.Memory(sys.argv[1], {"recall": {"encoder": "none"}}) as memory:
    me = memory.caller("owner")
    for line in sys.stdin:
        expression, values = json.loads(line)
        print(json.dumps(to_json(eval(expression, {"me": me, **values}))), flush=True)
"""


def unpack(folder):
    """The folder to put on `PYTHONPATH`."""
    root = Path(__file__).parents[2]
    archive = subprocess.run(["git", "archive", COMMIT, "src"], cwd=root, capture_output=True, check=False)
    assert archive.returncode == 0, f"This needs a clone with commit {COMMIT}: {archive.stderr.decode()}"
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return str(folder / "src")


class ReleasedDevice:
    """A store that is open in the released code. `device("me.facts.add(text)", text=...)` gives the result as JSON."""

    def __init__(self, source, db):
        self.db = str(db)
        self._process = subprocess.Popen(
            [sys.executable, "-c", _DEVICE, self.db, source],
            env=os.environ | {"PYTHONPATH": source},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __call__(self, expression, **values):
        print(json.dumps([expression, values]), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer, self._process.stderr.read()
        return json.loads(answer)

    def texts(self):
        return sorted(fact["text"] for fact in self("me.facts.list()"))

    def close(self):
        if self._process.returncode is None:
            self._process.communicate(timeout=60)
