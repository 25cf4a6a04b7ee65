"""`keepmind chat`."""

import contextlib
import json
import signal
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from keepmind._util.projects import check_project
from keepmind.cli.invocation import Invocation
from keepmind.cli.output import count, one_line, safe
from keepmind.errors import KeepmindError
from keepmind.values import to_json

if TYPE_CHECKING:
    from keepmind import Agent, Conversation
    from keepmind.agent import ContextUsage, TurnEvent

_COMMANDS = "/new starts another conversation, /clear archives this one, /compact summarises it, /exit leaves."
_CHANGE_LABELS = {"created": "Saved", "updated": "Updated", "deleted": "Forgotten"}
_RECENT_MESSAGES, _GAUGE_CELLS = 4, 10


def chat(
    run: Invocation,
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="Continue this one, or start it.")] = None,
    latest: Annotated[bool, typer.Option("--continue", "-c", help="Continue the latest conversation.")] = False,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Such as ollama:llama3.2.")] = None,
    channel: Annotated[str | None, typer.Option(metavar="NAME", help="Offer only this channel's tools.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Talk in this project.")] = None,
) -> None:
    """Talk with an agent that remembers. Ctrl-C stops a reply, Ctrl-D leaves."""
    from keepmind import Agent
    from keepmind.sync import BackgroundSync

    agent = Agent(run.memory, model)
    agent.toolbox.policy(channel)
    if conversation is None and latest:
        conversation = next((each.id for each in run.caller.conversations.list(limit=1, project=project)), None)
    run.enter_context(BackgroundSync(run.memory, run.caller.name))
    _ChatSession(run, agent, conversation, channel, check_project(project)).talk()


class _ChatSession:
    """Reads the lines that a person types, and runs each as a turn or as a slash command."""

    def __init__(
        self, run: Invocation, agent: "Agent", id: str | None, channel: str | None, project: str | None
    ) -> None:
        self._run, self._agent, self._channel = run, agent, channel
        self._chat = None if id is None else run.caller.conversations.open(id, project=project)
        self._project = self._chat.project if self._chat else project
        self._screen = _Screen()
        self._interactive = sys.stdin.isatty()

    @property
    def _current(self) -> "Conversation":
        """The conversation. It is made on first use, so that leaving at once leaves no empty one behind."""
        self._chat = self._chat or self._run.caller.conversations.open(project=self._project)
        return self._chat

    def talk(self) -> None:
        import asyncio

        self._greet()
        with asyncio.Runner() as runner:
            for line in self._lines():
                if line in ("/exit", "/quit"):
                    break
                try:
                    runner.run(self._until_interrupted(line))
                except KeepmindError as error:
                    self._screen.end_line()
                    if not self._interactive:
                        raise
                    self._screen.aside(error.message, "red")
        if self._chat:
            self._screen.aside(f"To go on: {self._run.command('chat', '--conversation', self._chat.id)}")

    def _greet(self) -> None:
        from keepmind.models.memory_only import NOTICE

        if self._agent.memory_only and not (self._chat and self._chat.model):
            self._screen.notice(NOTICE)
        if self._interactive:
            self._screen.aside("Ctrl-C stops a reply, Ctrl-D leaves, /help lists the commands.")
            said = [m for m in self._chat.messages() if m.role != "tool" and m.text] if self._chat else []
            for message in said[-_RECENT_MESSAGES:]:
                self._screen.aside(f"{message.role}: {_shortened(message.text, 200)}")

    def _lines(self) -> Iterator[str]:
        if not self._interactive:
            yield from filter(None, map(str.strip, sys.stdin))
            return
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  Importing it gives `input` editing and history.
        while True:
            try:
                line = input("\n> ").strip()
            except EOFError:
                print()
                return
            except KeyboardInterrupt:
                self._screen.aside("\nCtrl-D leaves.")
            else:
                if line:
                    yield line

    async def _until_interrupted(self, line: str) -> None:
        import asyncio

        work, loop = asyncio.ensure_future(self._handle(line)), asyncio.get_running_loop()
        before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(work.cancel))
        try:
            await work
        except asyncio.CancelledError:
            self._screen.aside("Stopped.", "yellow")
            if not self._interactive:
                raise typer.Abort from None
        finally:
            signal.signal(signal.SIGINT, before)

    async def _handle(self, line: str) -> None:
        if line == "/new":
            self._chat = None
            self._screen.aside("A new conversation. Memory stays.")
        elif line == "/clear":
            archive = self._current.clear()
            self._screen.aside(f"Archived {count(archive.message_count if archive else 0, 'message')}. Memory stays.")
        elif line == "/compact":
            self._screen.aside(f"Summarised {count((await self._agent.compact(self._current)).messages, 'message')}.")
        elif line.startswith("/") and line[1:].isalpha():
            self._screen.aside(_COMMANDS)
        else:
            async with contextlib.aclosing(self._agent.stream(self._current, line, channel=self._channel)) as events:
                async for event in events:
                    if self._run.json:
                        print(json.dumps({"type": event.type, **to_json(event)}), flush=True)
                    else:
                        self._screen.show(event)


class _Screen:
    """Prints replies to standard output, and everything else to standard error."""

    def __init__(self) -> None:
        from rich.console import Console

        self._asides = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._line_is_open = False
        self._gauge: ContextUsage | None = None
        self._shown_notices: set[str] = set()

    def show(self, event: "TurnEvent") -> None:
        from keepmind.agent import events

        match event:
            case events.TextDelta(text=text):
                print(safe(text), end="", flush=True)
                self._line_is_open = not text.endswith("\n")
            case events.ToolCallStarted(call=call):
                self.aside(f"  {call.name} {_shortened(call.arguments, 100)}")
            case events.ToolCallFinished(call=call) if call.is_error:
                self.aside(f"  {call.name} failed: {_shortened(call.result or '', 300)}", "red")
            case events.ToolCallFinished(call=call):
                self.aside(f"  {call.name} done in {call.duration or 0:.2f} s")
            case events.MemoryChanged(change=change):
                text = _shortened(change.text or change.previous_text or "", 200)
                self.aside(f"  {_CHANGE_LABELS[change.kind]}: {text}", "green")
            case events.ContextUsage():
                self._gauge = event
            case events.CompactionStarted():
                self.aside("  Summarising earlier messages…")
            case events.Notice(message=message):
                self.notice(message)
            case events.TurnFinished(reply=reply):
                self.end_line()
                if reply.status == "stopped":
                    self.aside("Stopped.", "yellow")
                elif self._gauge:
                    self.aside(_gauge(self._gauge.tokens, self._gauge.max_tokens))

    def notice(self, message: str) -> None:
        if message not in self._shown_notices:
            self._shown_notices.add(message)
            self.aside(message, "yellow")

    def aside(self, text: str, style: str = "dim") -> None:
        """Print a line that is not part of the reply."""
        self.end_line()
        self._asides.print(safe(text), style=style)

    def end_line(self) -> None:
        if self._line_is_open:
            print(flush=True)
        self._line_is_open = False


def _gauge(tokens: int, most: int) -> str:
    full = min(round(_GAUGE_CELLS * tokens / most), _GAUGE_CELLS)
    return f"context [{'#' * full}{'.' * (_GAUGE_CELLS - full)}] {tokens / most:.0%}, {tokens:,} of {most:,} tokens"


def _shortened(text: str, most: int) -> str:
    line = one_line(text[: 4 * most])
    return line if len(line) <= most else f"{line[: most - 1]}…"
