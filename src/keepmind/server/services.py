"""What the routes of one application share."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from keepmind.access import served_channels
from keepmind.agent import Agent, Usage
from keepmind.api.inside import runtime_of
from keepmind.api.memory import Memory
from keepmind.backend.sweeping import keep_sweeping
from keepmind.jobs.runner import Job
from keepmind.jobs.threads import in_thread
from keepmind.models.catalog import ModelCatalog
from keepmind.server.auth.authenticator import Authenticator
from keepmind.server.auth.quotas import DailyTokenCaps
from keepmind.server.auth.tokens import Tokens
from keepmind.server.auth.wallet import WalletSignIn
from keepmind.server.http.metrics import Metrics
from keepmind.server.import_limits import ImportLimits
from keepmind.server.turns import TurnRunner
from keepmind.sync import BackgroundSync


class Services:
    """The store, the agent and the other objects that live as long as the application."""

    def __init__(self, memory: Memory, tools: Iterable[Any], model: Any) -> None:
        self.memory = memory
        self.settings = memory.settings
        self.metrics = Metrics()
        self.tokens = Tokens(memory)
        self.authenticator = Authenticator(memory, self.tokens)
        self.daily_caps = DailyTokenCaps(memory)
        self.wallet = WalletSignIn(memory, self.tokens)
        self.agent = Agent(memory, model, tools, on_usage=self._count_usage)
        self.destinations = ModelCatalog(self.settings, model).destinations()
        self.runner = TurnRunner(memory, self.agent, self.daily_caps, self.metrics)
        self.import_limits = ImportLimits()
        served_channels.note(memory.db, self.settings.tools.channels)
        self.lifespans: list[Callable[[], contextlib.AbstractAsyncContextManager[object]]] = []
        """Entered when the application starts, and left after its turns have ended."""
        self._background: tuple[BackgroundSync, Job] | None = None

    def keep_working(self) -> None:
        """Start the sync and the sweeps unless they are running. They stop at shutdown, or when the memory is closed.

        Every request calls this, because a mounted application is not told of start-up.
        """
        if self._background is None:
            self._background = BackgroundSync(self.memory).start(), keep_sweeping(runtime_of(self.memory))

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The application's lifespan. At its end, the running turns finish before anything else is closed."""
        async with contextlib.AsyncExitStack() as stack:
            self.runner.accept_turns()
            for lifespan in self.lifespans:
                await stack.enter_async_context(lifespan())
            self.keep_working()
            stack.push_async_callback(self._stop_working)
            try:
                yield
            finally:
                await self.runner.drain()

    async def _stop_working(self) -> None:
        if self._background:
            sync, sweeps = self._background
            await asyncio.gather(in_thread(sync.close), in_thread(sweeps.finish))
            self._background = None

    def _count_usage(self, caller: str, usage: Usage) -> None:
        self.metrics.model_tokens.labels("input").inc(usage.input_tokens)
        self.metrics.model_tokens.labels("output").inc(usage.output_tokens)
        self.daily_caps.add(caller, usage.total_tokens)
