import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "protocols.md"


def test_the_examples_run(on_sqlite, provider, ann):
    provider.script("Saved.", "Over Responses.", "Over A2A.")
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)
    variables = {"URL": on_sqlite.url, "TOKEN": on_sqlite.token(ann), "NO_PROXY": "127.0.0.1"}
    variables["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
    command = [sys.executable, "-c", "\n".join(examples)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    first, items, last = done.stdout.splitlines()
    assert (first, "The parcel arrived damaged." in items, last) == ("Over Responses.", True, "Over A2A.")
