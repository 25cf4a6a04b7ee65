"""The command line. Its modules import the library inside their commands, so that `--help` is quick."""

import atexit
import gc
import sys
from typing import NoReturn

__all__ = ["main"]


def main() -> NoReturn:
    """Run the command on the command line, and exit with its status. An error is printed as one line."""
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        from keepmind.coding import hook

        hook.main(sys.argv[2:])
    # Imports make many objects and little garbage. Collecting among them, and again at exit, is a fifth of a command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from keepmind.cli import app

    app.main()
