"""Running the application as a program: the socket, the workers and the signals."""

import asyncio
import contextlib
import gc
import os
import signal
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from keepmind._util import tracing
from keepmind.api.memory import Memory
from keepmind.errors import InvalidInput
from keepmind.jobs.threads import in_thread
from keepmind.server.http.logs import log_to_stderr
from keepmind.settings import Settings

_SWITCH_SECONDS = 0.0003
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# Time after `server.shutdown_seconds` in which the turns that were stopped are stored and sent.
_EXTRA_SECONDS = 5


def listen(host: str, port: int) -> socket.socket:
    """Open the listening socket. Port 0 takes a free one. Raises `InvalidInput` if it cannot be opened."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        made = socket.create_server(address[:2], family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        unknown = isinstance(error, socket.gaierror | UnicodeError)
        cause = "no such host" if unknown else os.strerror(getattr(error, "errno", 0))
        raise InvalidInput(f"Cannot listen on {host} port {port}: {cause}. Choose another --host or --port.") from None
    # asyncio turns Nagle's algorithm off only on sockets that name their protocol.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, made.detach())


def url_of(listener: socket.socket) -> str:
    """The address at which a browser on this machine reaches the socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def uvicorn_options(settings: Settings) -> dict[str, Any]:
    return {
        "log_config": None,
        "access_log": False,
        "server_header": False,
        "lifespan": "on",
        "ws": "none",
        # Longer than clients and proxies keep an idle connection, so that they never write to one as it closes.
        "timeout_keep_alive": 75,
        "timeout_graceful_shutdown": int(settings.server.shutdown_seconds) + _EXTRA_SECONDS,
        "timeout_worker_healthcheck": 60,
    }


def serve(memory: Memory, db: str | None, listener: socket.socket, workers: int, ready: Callable[[], None]) -> None:
    """Serve until SIGINT or SIGTERM, and then close `memory`.

    Args:
        memory: The open store.
        db: The path or URL that `memory` was opened with, so that each worker can open it too.
        listener: A socket from `listen`.
        workers: The number of processes.
        ready: Called once the application has been built without an error, just before serving begins.
    """
    log_to_stderr(memory.settings.server.log_level)
    _allow_many_connections()
    options = uvicorn_options(memory.settings)
    app = _application(memory)
    # uvicorn raises the signal again once it has shut down, which would end the process before the store is closed.
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    if workers == 1:
        server = uvicorn.Server(uvicorn.Config(app, **options))
        for number in _SIGNALS:
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        ready()
        server.run([listener])
        return
    # The workers share a folder for their metrics, so that any of them can report the sum.
    with tempfile.TemporaryDirectory(prefix="keepmind-metrics-") as folder:
        os.environ.setdefault("PROMETHEUS_MULTIPROC_DIR", folder)
        tracing.pass_on_to_workers()
        config = uvicorn.Config(_WorkerAppFactory(db, memory.settings), factory=True, workers=workers, **options)
        supervisor = Multiprocess(config, [listener])
        memory.close()
        ready()
        supervisor.run()


def _allow_many_connections() -> None:
    """A waiting turn has two sockets, its client's and its model's, and a process often starts with 1,024 files."""
    with contextlib.suppress(ImportError):  # Windows has no such limit.
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        # macOS reports no hard limit, but refuses a soft one above its own maximum.
        for wanted in (hard, 65_536, 10_240):
            with contextlib.suppress(ValueError, OSError):
                if 0 <= soft < wanted:
                    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                    break


@dataclass(frozen=True)
class _WorkerAppFactory:
    """Sent to each worker process, where it makes the application."""

    db: str | None
    settings: Settings

    def __call__(self) -> ASGIApp:
        log_to_stderr(self.settings.server.log_level)
        return _application(Memory(self.db, self.settings), parent=os.getppid())


def _application(memory: Memory, parent: int | None = None) -> ASGIApp:
    """The application, for a process that it has to itself. A worker passes the id of its `parent` process."""
    from keepmind.server.app import create_app

    app = create_app(memory)
    services = app.state.services

    @contextlib.asynccontextmanager
    async def own_process() -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        # uvicorn ends the lifespan only after the streams have ended, and they wait for their turns. So drain now.
        for number in _SIGNALS:
            _add_signal_action(number, lambda: loop.call_soon_threadsafe(services.runner.drain))
        # Without this, each full garbage collection walks every imported module, and stalls all requests.
        gc.freeze()
        # A request gives up the interpreter's lock dozens of times. Beside an import it waits this long for each.
        sys.setswitchinterval(_SWITCH_SECONDS)
        watcher = asyncio.create_task(_exit_with_parent(parent)) if parent else None
        yield
        if watcher:
            watcher.cancel()
        await in_thread(memory.close)
        await in_thread(tracing.flush)

    services.lifespans.insert(0, own_process)
    return app


def _add_signal_action(number: signal.Signals, action: Callable[[], object]) -> None:
    """Call `action` on this signal, and then the handler that it had before."""
    earlier = signal.getsignal(number)

    def both(*arguments: Any) -> None:
        action()
        if callable(earlier):
            earlier(*arguments)

    signal.signal(number, both)


async def _exit_with_parent(parent: int) -> None:
    """Stop this worker if its supervisor is killed. It would otherwise keep the port for ever."""
    while os.getppid() == parent:
        await asyncio.sleep(1)
    signal.raise_signal(signal.SIGTERM)
