"""What the routes of one application share."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TYPE_CHECKING, Any

from keepmind.agent import Agent, Usage
from keepmind.server.auth.identity import Authenticator
from keepmind.server.auth.quotas import DailyTokenCaps
from keepmind.server.auth.tokens import Tokens
from keepmind.server.auth.wallet import WalletSignIn
from keepmind.server.http.metrics import Metrics
from keepmind.server.imports import Imports
from keepmind.server.turns.running import TurnRunner
from keepmind.sync import BackgroundSync

if TYPE_CHECKING:
    from keepmind.api.memory import Memory


class Services:
    def __init__(self, memory: Memory, tools: Iterable[Any], model: Any) -> None:
        self.memory = memory
        self.settings = memory.settings
        self.metrics = Metrics()
        self.tokens = Tokens(memory)
        self.authenticator = Authenticator(self.tokens, self.settings.server)
        self.daily_tokens = DailyTokenCaps(memory)
        self.wallet = WalletSignIn(memory, self.tokens)
        self.agent = Agent(memory, model, tools, on_usage=self._count)
        self.runner = TurnRunner(self)
        self.imports = Imports()
        self.lifespans: list[Callable[[], contextlib.AbstractAsyncContextManager[object]]] = []
        """Entered when the application starts, and left after its turns have ended."""
        self._sync: BackgroundSync | None = None

    def keep_syncing(self) -> BackgroundSync:
        """A mounted application is not told that it starts, so each request calls this. It ends with the memory."""
        if self._sync is None:
            self._sync = BackgroundSync(self.memory).start()
        return self._sync

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            self.runner.open()
            for lifespan in self.lifespans:
                await stack.enter_async_context(lifespan())
            stack.push_async_callback(self._stop_syncing, self.keep_syncing())
            try:
                yield
            finally:
                await self.runner.drain()

    async def _stop_syncing(self, sync: BackgroundSync) -> None:
        await asyncio.to_thread(sync.close)
        self._sync = None

    def _count(self, caller: str, usage: Usage) -> None:
        self.metrics.model_tokens.labels("input").inc(usage.input_tokens)
        self.metrics.model_tokens.labels("output").inc(usage.output_tokens)
        self.daily_tokens.add(caller, usage.total_tokens)
