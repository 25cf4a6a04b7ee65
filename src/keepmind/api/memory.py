"""`Memory`: the store, and what one process keeps beside it."""

import os
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

from keepmind._util.checks import check_caller
from keepmind.api.caller import Caller
from keepmind.api.conversation import Conversation, list_conversations
from keepmind.errors import InvalidInput
from keepmind.facts.cache import FactCache
from keepmind.jobs import forking
from keepmind.recall.encoding.backlog import Backlog, Progress
from keepmind.recall.encoding.loader import EncoderLoader
from keepmind.settings import Settings, default_database
from keepmind.store import callers
from keepmind.store.database import Database
from keepmind.values import Page

if TYPE_CHECKING:
    from keepmind.recall.searcher import Searcher


class Memory:
    """A store, at a path or a `postgresql://` URL. Safe to share between threads."""

    def __init__(
        self, db: str | os.PathLike[str] | None = None, settings: Settings | Mapping[str, Any] | None = None
    ) -> None:
        if not (settings is None or isinstance(settings, Settings | Mapping)):
            raise InvalidInput("settings must be a Settings or a nested dict.", param="settings")
        self.settings = settings if isinstance(settings, Settings) else Settings.load(overrides=settings)
        self.db = Database(default_database() if db is None else db)
        self.encoders = EncoderLoader(self.settings.recall.encoder)
        self.backlog = Backlog(self.db, self.encoders)
        self.shelf = FactCache()
        self.before_close: set[Callable[[], None]] = set()
        self._searcher: Searcher | None = None
        self._lock = threading.Lock()
        forking.watch(self, Memory._before_fork, Memory._after_fork)

    def caller(self, name: str) -> Caller:
        """Everything of one user, customer or device. Callers never see each other's data."""
        return Caller(self, check_caller(name))

    def callers(self) -> list[str]:
        """The names of those who have stored something."""
        with self.db.read() as tx:
            return callers.names(tx)

    def all_conversations(
        self, *, after: str | None = None, limit: int | None = None, query: str | None = None
    ) -> Page[Conversation]:
        """`conversations.list` over every caller, for the deployment's owner."""
        return list_conversations(self, None, after=after, limit=limit, query=query)

    def index(self, progress: Progress | None = None) -> int:
        """Wait until every stored message has its vectors. `progress` gets the passages done and their total."""
        return self.backlog.finish(progress)

    @property
    def searcher(self) -> "Searcher":
        with self._lock:
            if self._searcher is None:
                from keepmind.recall.searcher import Searcher

                self._searcher = Searcher(self.db, self.encoders, self.backlog, self.settings.recall.cache_mb << 20)
            return self._searcher

    def close(self) -> None:
        """Vectors that are still owed are made after the next open."""
        for finish in list(self.before_close):
            finish()
        self.backlog.close()
        self.db.close()
        self._searcher = None

    def _before_fork(self) -> None:
        self.db.before_fork()

    def _after_fork(self) -> None:
        self.db.after_fork()
        self.backlog = Backlog(self.db, self.encoders)
        self._searcher, self._lock = None, threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Memory({self.db.location!r})"
