"""The options that every command takes."""

import contextlib
import functools
import inspect
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keepmind._util.clock import LOCAL
from keepmind.cli.output import note, use_timezone
from keepmind.errors import NotFound

if TYPE_CHECKING:
    from keepmind import Caller, Facts, Memory, Settings

Common = Annotated[bool, typer.Option("--common", help="The facts that the owner gives to every caller.")]


class Invocation(contextlib.ExitStack):
    """One run of a command, with the options that all commands take.

    The store is opened on first use, and closed when the command ends.
    """

    def __init__(
        self,
        db: Annotated[
            str | None,
            typer.Option(metavar="PATH_OR_URL", help="A file or a postgresql:// URL. Default: in your data folder."),
        ] = None,
        caller: Annotated[str | None, typer.Option(metavar="NAME", help="Whose memory. Default: owner.")] = None,
        config: Annotated[Path | None, typer.Option(metavar="FILE", help="Settings. Default: keepmind.toml.")] = None,
        json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    ) -> None:
        super().__init__()
        self.db = db
        self.given_caller = caller
        self.config = config
        self.json = json
        self.default_timezone = LOCAL
        self.common = False
        self._stand_in: str | None = None

    @functools.cached_property
    def settings(self) -> "Settings":
        from keepmind.settings import Settings

        settings = Settings.load(self.config)
        if "timezone" not in settings.model_fields_set:
            settings = settings.model_copy(update={"timezone": self.default_timezone})
        use_timezone(settings.timezone)
        return settings

    @functools.cached_property
    def memory(self) -> "Memory":
        from keepmind.api.memory import Memory

        return self.enter_context(Memory(self._stand_in or self.db, self.settings))

    @property
    def caller_name(self) -> str:
        return self.settings.caller if self.given_caller is None else self.given_caller

    @functools.cached_property
    def caller(self) -> "Caller":
        return self.memory.caller(self.caller_name)

    @property
    def facts(self) -> "Facts":
        """The caller's, or the common ones if the command has set `common`."""
        return self.caller.common_facts if self.common else self.caller.facts

    def require_store(self) -> None:
        """Raise `NotFound` if there is no store. Opening it would create one, and its backup would be empty."""
        if path := self._missing_store():
            raise NotFound(f"There is no store at {path}, so nothing was written. Name yours with --db.", param="db")

    def only_read(self) -> None:
        """Make no store. A missing one is an error if `--db` names it, and else reads as empty, as on a first run."""
        if self.db is not None:
            self.require_store()
        elif path := self._missing_store():
            # Said last, so that an error stays one line.
            self.push(lambda failure, *_: None if failure else note(f"There is no store at {path} yet."))
            self._stand_in = ":memory:"

    def _missing_store(self) -> str | None:
        from keepmind.settings import default_database
        from keepmind.store.database import sqlite_path

        path = sqlite_path(default_database() if self.db is None else self.db)
        return path if path and path != ":memory:" and not Path(path).expanduser().exists() else None

    def command(self, name: str, *arguments: str) -> str:
        """Return a command line to suggest, with the options that reach the same store and caller."""
        options = {
            # A URL can hold a password.
            "--db": "URL" if self.db and "://" in self.db else self.db,
            "--caller": self.given_caller,
            "--config": self.config,
        }
        given = [word for option, value in options.items() if value for word in (option, str(value))]
        given += ["--common"] if self.common else []
        return shlex.join(["keepmind", name, *given, *arguments])


def with_common_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adapt a command for typer. Its first parameter, an `Invocation`, is replaced by the options of that class."""
    common = list(inspect.signature(Invocation).parameters.values())
    own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]

    def run(**values: Any) -> None:
        with Invocation(**{each.name: values.pop(each.name) for each in common}) as invocation:
            command(invocation, **values)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *common)]
    run.__doc__ = command.__doc__
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
