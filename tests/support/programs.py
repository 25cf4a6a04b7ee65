"""Programs that some tests need. Without one a test is skipped, and the summary says how to get it."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

NPM_PACKAGES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "keepmind-ci" / "npm"
_INSTALL = {
    "initdb": "apt-get install postgresql, or brew install postgresql",
    "pgbouncer": "apt-get install pgbouncer, or brew install pgbouncer",
    "mosquitto": "apt-get install mosquitto, or brew install mosquitto",
    "chromium": "apt-get install chromium",
    "node": "apt-get install npm, or brew install node",
    "unshare": "it is in util-linux, and only Linux has it",
    "llama-server": "micromamba install -c conda-forge llama.cpp, or brew install llama.cpp",
}


def find(name):
    # Debian keeps PostgreSQL's server programs, and daemons, off a user's PATH.
    others = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), *map(str, others)]))


def require(name):
    """The program's path."""
    return find(name) or pytest.skip(f"needs {name}: {_INSTALL.get(name, 'install it')}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value
