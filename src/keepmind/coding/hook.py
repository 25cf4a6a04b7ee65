"""The process that `keepmind hook` is. Whatever happens, it ends soon and with status 0.

Status 2 would make an agent drop the person's prompt, so even the options are read here, and not by typer.
"""

import argparse
import contextlib
import gc
import os
import sys
import threading
import traceback
from pathlib import Path
from typing import NoReturn

from keepmind.coding import runs
from keepmind.coding.events import AGENTS, PROMPT, UNNAMED, Event, answer_to, read_event
from keepmind.errors import InvalidInput, KeepmindError

SECONDS = 8


class _Options(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False)
        for name in ("--db", "--caller", "--config"):
            self.add_argument(name)
        self.add_argument("--agent", choices=AGENTS)
        self.add_argument("--json", action="store_true")

    def error(self, message: str) -> NoReturn:
        raise InvalidInput(f"The hook's command is wrong: {message}.")


class _Process:
    def __init__(self) -> None:
        self.agent, self.event = UNNAMED, "no event"
        self._ending = threading.Lock()

    def end(self, answer: str = "", fault: str | None = None) -> NoReturn:
        """Only the first call, of the work or of the timer, has its say."""
        self._ending.acquire()
        with contextlib.suppress(OSError):
            sys.stdout.write(answer)
            sys.stdout.flush()
        with contextlib.suppress(Exception):
            runs.note(self.agent, self.event, fault)
        # All is committed, and freeing the index and the modules would only keep the agent waiting.
        os._exit(0)


def main(arguments: list[str]) -> NoReturn:
    """Read one event from standard input, and print the answer, if there is one."""
    process = _Process()
    late = f"It gave up after {SECONDS} seconds. Another program may be holding the store."
    threading.Timer(SECONDS, process.end, kwargs={"fault": late}).start()
    gc.disable()
    try:
        options = _Options().parse_args(arguments)
        process.agent = options.agent or UNNAMED
        if (event := read_event(sys.stdin.buffer.read())) is None:
            process.end()
        process.event = event.name
        text = _handle(event, options)
        process.end(answer_to(event, text) if text else "")
    except KeepmindError as error:
        process.end(fault=error.message)
    except BaseException as error:
        # Its message could quote the prompt.
        place = traceback.extract_tb(error.__traceback__)[-1]
        process.end(fault=f"{type(error).__name__} in {Path(place.filename).name}, line {place.lineno}.")


def _handle(event: Event, options: argparse.Namespace) -> str:
    from keepmind._util.checks import check_caller
    from keepmind.coding.configuration import leave_repository, settings_in_use, store_of
    from keepmind.runtime import Runtime
    from keepmind.settings import Settings

    db, file = store_of(options.db), settings_in_use(options.config)
    leave_repository()
    settings = Settings.load(file)
    if "timezone" not in settings.model_fields_set:
        settings = settings.model_copy(update={"timezone": "local"})
    caller = check_caller(settings.caller if options.caller is None else options.caller)
    runtime = Runtime(db, settings, for_one_call=True)
    # The database reads a large index without the interpreter's lock, so the other imports go on beside it.
    with runtime.searcher.loading(caller) if event.name == PROMPT else contextlib.nullcontext():
        from keepmind.coding.session import Session

        return Session(runtime, caller, event).handle()
