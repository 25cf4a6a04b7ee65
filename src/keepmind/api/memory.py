"""`Memory`: an open store."""

import os
from collections.abc import Mapping
from typing import Any, Self

from keepmind._util.checks import OWNER, check_caller
from keepmind.api.caller import Caller
from keepmind.api.conversation import Conversation
from keepmind.api.facts import Facts
from keepmind.backend import sweeping
from keepmind.backend.local import local_backend
from keepmind.backend.protocol import Backend
from keepmind.backend.sweeping import Swept
from keepmind.errors import InvalidInput
from keepmind.recall.backlog import Backlog, Progress
from keepmind.runtime import Runtime
from keepmind.settings import Settings, default_database
from keepmind.tools.operations import LocalTools
from keepmind.values import Page


class Memory:
    """A store of conversations and facts, for any number of callers. Safe to share between threads.

    Args:
        db: A file's path or a `postgresql://` URL. By default `KEEPMIND_DB`, or a file in the user's data folder.
        settings: A `Settings`, or a nested dict that overrides the environment and `keepmind.toml`.

    Raises:
        InvalidInput: A setting or the URL is wrong.
        StorageError: The store cannot be opened, is damaged, or comes from a newer version.

    Example:
        with Memory("memory.db", {"facts": {"limit": 500}}) as memory:
            memory.caller("alice").facts.add("Uses pnpm")
    """

    def __init__(
        self, db: str | os.PathLike[str] | None = None, settings: Settings | Mapping[str, Any] | None = None
    ) -> None:
        if not (settings is None or isinstance(settings, Settings | Mapping)):
            raise InvalidInput("settings must be a Settings or a nested dict.", param="settings")
        self.settings = settings if isinstance(settings, Settings) else Settings.load(overrides=settings)
        self._runtime = runtime = Runtime(default_database() if db is None else db, self.settings)
        self._backend: Backend = local_backend(runtime, LocalTools(lambda: self._backend))
        self.db, self.encoders, self.shelf = runtime.db, runtime.encoders, runtime.fact_cache
        self.before_close = runtime.jobs.before_close

    @property
    def backlog(self) -> Backlog:
        """The passages that wait for their vectors."""
        return self._runtime.backlog

    @property
    def common_facts(self) -> Facts:
        """The facts that every caller's model gets beside their own. No caller and no tool can change them.

        Example:
            memory.common_facts.add("Refunds are possible for 30 days", pinned=True)
        """
        return self.caller(OWNER).common_facts

    def caller(self, name: str) -> Caller:
        """The conversations and facts of one user, customer or device. Callers never see each other's data.

        Args:
            name: One line of at most 128 characters. A caller needs no creating.

        Raises:
            InvalidInput: The name is empty, has a control character or outer white space, or is `*`.
            LimitExceeded: The name is too long.
        """
        return Caller(self._backend, check_caller(name), self)

    def callers(self) -> list[str]:
        """The names of the callers who have stored something, in order."""
        return self._backend.callers.names()

    def all_conversations(
        self,
        *,
        after: str | None = None,
        limit: int | None = None,
        query: str | None = None,
        project: str | None = None,
    ) -> Page[Conversation]:
        """Every caller's conversations, the most recently active first. It is meant for the deployment's owner.

        Args:
            after: The `cursor` of the page before.
            limit: The most to return; by default all.
            query: Part of a name or an id.
            project: Only this project's.

        Raises:
            NotFound: `after` is no cursor, and no conversation's id.
        """
        page = self._backend.conversations.page(None, after, limit, query, None if project is None else (project,))
        owners = {name: self.caller(name) for name in {info.caller for info in page}}
        return Page(tuple(Conversation(self._backend, info, owners[info.caller]) for info in page), page.cursor)

    def index(self, progress: Progress | None = None) -> int:
        """Wait until every stored message has its vectors. Without this call they are made in the background.

        In a store from an older release, this first waits for the messages to get today's search terms.

        Args:
            progress: Called now and then with the number of passages done and their total, for the terms and then for
                the vectors.

        Returns:
            How many passages were encoded. It is 0 if there is no encoder.
        """
        self._runtime.stale_terms.finish(progress)
        return self._runtime.backlog.finish(progress)

    def sweep(self, *, dry_run: bool = False, confirm: str | None = None, days: float | None = None) -> Swept:
        """Erase every caller's expired facts, and the conversations that are older than `retention.days`.

        A server does this by itself. Expired facts are in no list or prompt from the moment they expire, swept or not.
        What told of them is not withheld.

        Args:
            dry_run: Erase nothing, and list the conversations that would go.
            confirm: A dry run's `confirmation`. Conversations from before they could be kept go only after this.
            days: For a dry run, another `retention.days` to try.

        Raises:
            Conflict: `confirm` is not from a dry run of this store with the same `retention.days`.

        Example:
            for each in memory.sweep(dry_run=True).listed:
                print(each.caller, each.id, each.written_at)
        """
        return sweeping.sweep(self._runtime, dry_run=dry_run, confirm=confirm, days=days)

    def close(self) -> None:
        """End the background work and the connections. Missing vectors are made after the next open."""
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Memory({self.db.location!r})"
