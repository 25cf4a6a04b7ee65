"""Looking at a store from outside."""

import subprocess
import sys
from pathlib import Path


def file_bytes(path):
    """A SQLite file with its WAL. Another process reads them: closing a file here would drop SQLite's locks."""
    files = [name for name in (str(path), f"{path}-wal") if Path(name).exists()]
    return subprocess.run(["cat", *files], capture_output=True, check=True).stdout


def python(code, *arguments):
    """Start a Python process on this code."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def output_of(process):
    out, error = process.communicate(timeout=200)
    assert process.returncode == 0, error
    return out.strip()


def user(text, **more):
    return {"role": "user", "content": text, **more}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}
