"""The command line. Its modules import the library inside their commands, so that `--help` is quick."""

from keepmind.cli.app import main

__all__ = ["main"]
