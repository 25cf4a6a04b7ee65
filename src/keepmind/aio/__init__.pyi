# Written by scripts/aio_stub.py. Do not edit.
import builtins
import os
from collections.abc import Awaitable, Generator, Iterable, Mapping
from datetime import datetime
from typing import Any, Self, TypeAlias, overload

import httpx2

from keepmind._util.clock import Moment
from keepmind.api.caller import Caller as _BlockingCaller
from keepmind.api.conversation import Conversation as _BlockingConversation
from keepmind.api.conversations import Conversations as _BlockingConversations
from keepmind.api.facts import Facts as _BlockingFacts
from keepmind.api.facts import Source
from keepmind.api.memory import Memory as _BlockingMemory
from keepmind.api.remote import RemoteCaller as _BlockingRemoteCaller
from keepmind.api.suggestions import Suggestions as _BlockingSuggestions
from keepmind.api.toolbox import Toolbox as _BlockingToolbox
from keepmind.api.turns import Turns as _BlockingTurns
from keepmind.backend.protocol import Surroundings
from keepmind.backend.sweeping import Swept
from keepmind.contexts.briefing.values import Briefing
from keepmind.contexts.searching import Hits
from keepmind.contexts.values import Context
from keepmind.conversations.archives import Archive
from keepmind.conversations.catalog import ConversationInfo
from keepmind.conversations.summaries import Summary
from keepmind.facts.values import Change, Event, Fact
from keepmind.forgetting.values import ForgetPreview, Forgotten
from keepmind.memory_md.editing import MarkdownEdit
from keepmind.messages.formats import FormatName
from keepmind.messages.message import Message
from keepmind.messages.tool_values import ToolSpec
from keepmind.recall.backlog import Backlog, Progress
from keepmind.recording.values import Recorded
from keepmind.settings import Recall, Settings
from keepmind.suggestions.values import Acceptance, SuggestionPage
from keepmind.syncing.values import MemoryState, SyncStatus
from keepmind.tools.functions import ToolResult
from keepmind.tools.switches import ToolPolicy, ToolSwitch
from keepmind.turns.records import Status
from keepmind.turns.values import ContextSize, Reply, SeenContext, Turn
from keepmind.values import KEEP, Keep, Page

Target: TypeAlias = Conversation | Caller

class Memory:
    """A store of conversations and facts, for any number of callers. Safe to share between threads."""

    settings: Settings
    db: Any
    encoders: Any
    shelf: Any
    before_close: Any
    def __init__(
        self, db: str | os.PathLike[str] | None = None, settings: Settings | Mapping[str, Any] | None = None
    ) -> None: ...
    @property
    def backlog(self) -> Backlog:
        """The passages that wait for their vectors."""
    @property
    def common_facts(self) -> Facts:
        """The facts that every caller's model gets beside their own. No caller and no tool can change them."""
    def caller(self, name: str) -> Caller:
        """The conversations and facts of one user, customer or device. Callers never see each other's data."""
    async def callers(self) -> list[str]:
        """The names of the callers who have stored something, in order."""
    async def all_conversations(
        self,
        *,
        after: str | None = None,
        limit: int | None = None,
        query: str | None = None,
        project: str | None = None,
    ) -> Page[Conversation]:
        """Every caller's conversations, the most recently active first. It is meant for the deployment's owner."""
    async def index(self, progress: Progress | None = None) -> int:
        """Wait until every stored message has its vectors. Without this call they are made in the background."""
    async def sweep(self, *, dry_run: bool = False, confirm: str | None = None, days: float | None = None) -> Swept:
        """Erase every caller's expired facts, and the conversations that are older than `retention.days`."""
    async def close(self) -> None:
        """End the background work and the connections. Missing vectors are made after the next open."""
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *exception: object) -> None: ...
    def __await__(self) -> Generator[Any, None, Self]: ...

class Caller:
    """One user, customer or device. Get it from `Memory.caller`."""

    name: str
    memory: Memory
    facts: Facts
    common_facts: Facts
    conversations: Conversations
    suggestions: Suggestions
    async def briefing(
        self,
        text: str,
        max_tokens: int = 2000,
        *,
        project: str | None = None,
        exclude: Iterable[Conversation | str] | Conversation | str | None = None,
        metadata: Mapping[str, Any] | None = None,
        timezone: str | None = None,
        explain: bool = False,
    ) -> Briefing:
        """What a model should know for one request: facts, statements and excerpts, as a text for your prompt."""
    async def recall(
        self,
        query: str,
        limit: int = 10,
        conversation: Conversation | str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        *,
        role: str | None = None,
        project: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        timezone: str | None = None,
    ) -> Hits:
        """The messages that best answer a query, best first. Archived and withheld text is never found."""
    async def preview_forget(self, text: str, *, with_sources: bool = False) -> ForgetPreview:
        """What `forget` would take of this caller's messages, and what is near it. It changes nothing."""
    async def forget(
        self, text: str, *, also: Source = None, keep: Source = None, with_sources: bool = False
    ) -> Forgotten:
        """Withhold the sentences that told of something which was said, and never saved as a fact."""
    @property
    def memory_enabled(self) -> Awaitable[bool]:
        """Whether facts are saved and used for this caller."""
    async def memory_state(self) -> MemoryState:
        """Whether memory is on, and what turning it off would erase."""
    async def disable_memory(self, everywhere: bool = False, *, if_count: int | None = None) -> int:
        """Erase this caller's facts and their history, and save none until `enable_memory`."""
    async def enable_memory(self) -> None:
        """Let facts be saved again. Erased facts do not come back."""
    async def sync(self, remote: str | os.PathLike[str] | None = None, token: str | None = None) -> SyncStatus:
        """Exchange facts with a remote, and remember that remote."""
    async def sync_status(self) -> SyncStatus:
        """Whether a remote is set, and what waits for it. It makes no request."""
    async def sync_off(self) -> SyncStatus:
        """Go back to local storage. All facts stay, here and on the hub, and the credentials are erased."""
    async def erase(self, *, revoke: bool = False) -> None:
        """Erase all that this store holds of the caller. Facts that the deployment shares stay."""

class RemoteCaller(Caller):
    """A `Caller` on a server. Get it from `connect`. Safe to share between threads."""
    async def close(self) -> None:
        """Close the connections to the server. Leaving a `with` block does so too."""
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *exception: object) -> None: ...
    def __await__(self) -> Generator[Any, None, Self]: ...

class Conversations:
    """A caller's conversations, as `caller.conversations`. Another caller's id behaves like an unused one."""
    async def open(self, id: str | None = None, name: str | None = None, *, project: str | None = None) -> Conversation:
        """Continue the conversation with this id, or create it."""
    async def create(
        self,
        id: str | None = None,
        name: str | None = None,
        *,
        messages: Iterable[Mapping[str, Any] | Message] = (),
        memory_enabled: bool = True,
        model: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        project: str | None = None,
        keep: bool | None = None,
    ) -> Conversation:
        """Make a new conversation together with its first messages. If anything is refused, nothing is stored."""
    async def get(self, id: str) -> Conversation:
        """A conversation that exists."""
    async def list(
        self,
        *,
        after: str | None = None,
        limit: int | None = None,
        query: str | None = None,
        project: str | None = None,
    ) -> Page[Conversation]:
        """The caller's conversations, the most recently active first."""

class Conversation:
    """One conversation. Get it from `caller.conversations`."""

    id: str
    seen: ConversationInfo
    caller: Caller
    async def info(self) -> ConversationInfo:
        """All of its properties in one reading."""
    @property
    def name(self) -> Awaitable[str | None]:
        """The name that a person or the model gave it, if any."""
    @property
    def memory_enabled(self) -> Awaitable[bool]:
        """Whether it gets facts, and can be recalled from other conversations."""
    @property
    def model(self) -> Awaitable[str | None]:
        """A name under `models` in the settings, or `None` for the default model."""
    @property
    def metadata(self) -> Awaitable[Mapping[str, Any]]:
        """Your own JSON values."""
    @property
    def project(self) -> Awaitable[str | None]:
        """The project that it belongs to. Its model gets that project's facts and history, and the general ones."""
    @property
    def keep(self) -> Awaitable[bool]:
        """Whether it is kept from retention."""
    @property
    def message_count(self) -> Awaitable[int]:
        """How many messages it has, without the archived ones."""
    @property
    def created_at(self) -> datetime:
        """When it was made."""
    @property
    def updated_at(self) -> Awaitable[datetime]:
        """When it was last written to."""
    async def append(self, messages: Iterable[Any]) -> list[Message]:
        """Store messages in order, all or none. It returns once they are durable."""
    async def record(self, history: Iterable[Any], *, rewind: bool = False, dry_run: bool = False) -> Recorded:
        """Store what is new in a history that you or your framework hold. Recording it again changes nothing."""
    async def masked(self, history: Iterable[Any]) -> list[Any]:
        """Your copy of the history as a model may see it. It stores nothing, and leaves your messages as they are."""
    async def preload(self, messages: Iterable[Mapping[str, Any]], *, mark: bool = True) -> list[Message]:
        """As `append`, but in the order of the messages' timestamps. Those with equal times keep their order."""
    async def messages(
        self,
        before: Message | str | None = None,
        limit: int = 50,
        *,
        after: Message | str | None = None,
        from_start: bool = False,
        archive: Archive | str | None = None,
        max_chars: int | None = None,
    ) -> Page[Message]:
        """A page of the transcript, oldest first. By default it is the newest page."""
    async def messages_around(
        self, message: Message | str, limit: int = 50, *, max_chars: int | None = None
    ) -> Surroundings:
        """A page with one message near its middle. An archived message comes with those of its archive."""
    async def message(self, id: str) -> Message:
        """One message, archived or not."""
    async def delete_message(self, id: str) -> None:
        """Erase one message, and the summaries that covered it."""
    async def readmit(self, message_id: str, *, spans: Iterable[tuple[int, int]] | None = None) -> Message:
        """Bring what is withheld of a message back into contexts and recall. No forgotten fact comes back."""
    async def context(
        self,
        text: str | None = None,
        max_tokens: int | None = None,
        instructions: str | None = None,
        *,
        recall: Recall | None = None,
    ) -> Context:
        """What to send a model: facts, a summary, recent messages and recalled excerpts. It stores nothing."""
    async def briefing(
        self,
        text: str,
        max_tokens: int = 2000,
        *,
        before: Message | str | None = None,
        recall: Recall = "caller",
        timezone: str | None = None,
    ) -> Briefing:
        """As `Caller.briefing`, for a request in this conversation. It is empty if the conversation's memory is off."""
    async def memory_tools(self, channel: str | None = None) -> tuple[ToolSpec, ...]:
        """The memory tools that a model in this conversation may have now, given the switches."""
    async def call_tool(
        self,
        name: str,
        arguments: str | Mapping[str, Any] | None = None,
        *,
        source: Message | str | None = None,
        channel: str | None = None,
    ) -> ToolResult:
        """Run a model's call to a memory tool. A refusal or a wrong argument is a result, for the model to read."""
    async def context_size(self) -> ContextSize:
        """How full an agent's context is: as the last turn left it if nothing has changed, or else an estimate."""
    async def summaries(self, archive: Archive | str | None = None) -> list[Summary]:
        """One summary for each compaction, oldest first. The last is the one in use."""
    async def rename(self, name: str) -> Self:
        """Give it a name, which no model will replace."""
    async def update(
        self,
        *,
        name: str | None = None,
        memory_enabled: bool | None = None,
        model: str | Keep | None = KEEP,
        metadata: Mapping[str, Any] | None = None,
        project: str | Keep | None = KEEP,
        keep: bool | None = None,
    ) -> Self:
        """Change what is given, and leave the rest."""
    async def running_turn(self) -> str | None:
        """The id of the turn that is running in any process, if there is one."""
    async def stop(self, turn_id: str | None = None) -> bool:
        """Ask the running turn to stop, in whichever process it runs. What it has said so far is kept."""
    async def clear(self) -> Archive | None:
        """Move the messages to an archive, and start again. Facts stay."""
    async def archives(self) -> list[Archive]:
        """Its archives, oldest first. Read one with `messages(archive=...)`."""
    async def restore(self, archive_id: Archive | str) -> int:
        """Put an archive's messages back, ahead of any written since."""
    async def delete(self) -> None:
        """Erase the conversation with its archives, summaries and turns. Facts stay."""
    async def delete_if_empty(self) -> bool:
        """Delete it unless it has a message, an archive or a running turn. Returns whether it is gone."""

class Facts:
    """A caller's facts, as `caller.facts`. Under `facts.scope = "shared"` they are the whole deployment's."""

    caller: str
    scope: str
    limit: int
    db: Any
    async def add(
        self,
        text: str,
        reason: str | None = None,
        *,
        topic: str | None = None,
        pinned: bool = False,
        source: Source = None,
        actor: str | None = None,
        project: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        expires_at: Moment | None = None,
    ) -> Fact:
        """Save a fact. If one in the same project has this text already, that one is returned unchanged."""
    async def save(
        self,
        text: str,
        reason: str | None = None,
        *,
        topic: str | None = None,
        pinned: bool = False,
        source: Source = None,
        actor: str | None = None,
        project: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        expires_at: Moment | None = None,
    ) -> Change:
        """`add`, with the same arguments and errors. The result also says whether anything was committed."""
    async def update(
        self,
        id: str,
        text: str | None = None,
        reason: str | None = None,
        *,
        if_revision: int | None = None,
        topic: str | Keep | None = KEEP,
        pinned: bool | None = None,
        source: Source = None,
        actor: str | None = None,
        project: str | Keep | None = KEEP,
        metadata: Mapping[str, Any] | None = None,
        expires_at: Moment | Keep | None = KEEP,
    ) -> Fact:
        """Change what is given, and keep the old text in the fact's history."""
    async def revise(
        self,
        id: str,
        text: str | None = None,
        reason: str | None = None,
        *,
        if_revision: int | None = None,
        topic: str | Keep | None = KEEP,
        pinned: bool | None = None,
        source: Source = None,
        actor: str | None = None,
        project: str | Keep | None = KEEP,
        metadata: Mapping[str, Any] | None = None,
        expires_at: Moment | Keep | None = KEEP,
    ) -> Change:
        """`update`, with the same arguments and errors. The result also says whether anything was committed."""
    async def forget(
        self,
        id: str,
        reason: str | None = None,
        *,
        with_sources: bool = False,
        if_revision: int | None = None,
        source: Source = None,
        actor: str | None = None,
        also: Source = None,
        keep: Source = None,
        remainder: str | None = None,
    ) -> Event:
        """Erase a fact and its history for good, and withhold the sentences that told of it."""
    async def preview_forget(self, id: str, *, with_sources: bool = False) -> ForgetPreview:
        """What `forget` would take of this caller's messages, and what is near it. It changes nothing."""
    async def sources(self, id: str) -> builtins.list[Message]:
        """This caller's messages that `forget` would withhold parts of, or erase. It changes nothing."""
    async def get(self, id: str) -> Fact:
        """One fact."""
    async def list(
        self, as_of: Moment | None = None, *, project: str | None = None, metadata: Mapping[str, Any] | None = None
    ) -> builtins.list[Fact]:
        """All facts, oldest first."""
    async def search(
        self,
        query: str,
        limit: int | None = 10,
        *,
        project: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> builtins.list[Fact]:
        """The facts that match by words or meaning, best first."""
    async def history(self, id: str) -> builtins.list[Event]:
        """The changes to one fact, oldest first."""
    async def events(self, before: str | None = None, limit: int | None = None) -> Page[Event]:
        """The changes to all facts, oldest first."""
    async def markdown(self) -> str:
        """The facts as memory.md: a heading for each project and topic, and a bullet for each fact."""
    async def apply_markdown(
        self, text: str | bytes, *, preview: bool = False, base: str | None = None, actor: str | None = None
    ) -> MarkdownEdit:
        """Save an edited memory.md, all of it or none. A deleted bullet is a forgotten fact."""

class Suggestions:
    """What one caller said that may be worth keeping, for a person to accept or dismiss. It is `caller.suggestions`."""
    async def list(
        self, limit: int | None = None, before: str | None = None, *, project: str | None = None
    ) -> SuggestionPage:
        """The suggestions, newest first. There are none while memory is off."""
    async def accept(self, id: str, text: str | None = None) -> Fact:
        """Save a suggestion as a fact, or as the update that it proposes. Its message becomes the fact's source."""
    async def accept_many(self, ids: Iterable[str]) -> builtins.list[Fact]:
        """Accept all of these, or none if one fails. The errors are those of `accept`."""
    async def accept_each(
        self, ids: Iterable[str], *, texts: Mapping[str, str] | None = None, replacing: Mapping[str, str] | None = None
    ) -> builtins.list[Acceptance]:
        """Accept those that can be, and say what came of each. If there is not room for all, the oldest get it."""
    async def dismiss(self, id: str) -> None:
        """Never suggest or learn it again. The message stays as it is."""
    async def dismiss_many(self, ids: Iterable[str]) -> int:
        """Dismiss all of these, or none if one is not found. Returns how many they were."""

class Toolbox:
    """Offers the memory tools to a model, and runs its calls."""
    def __init__(self, memory: Memory, *, project: str | None = None) -> None: ...
    async def specs(self, target: Target, channel: str | None = None) -> tuple[ToolSpec, ...]:
        """The memory tools that are on offer now, given the switches and whether memory is on."""
    async def schemas(
        self, target: Target, channel: str | None = None, shape: FormatName = "chat"
    ) -> list[dict[str, Any]]:
        """The tools on offer, as a provider's `tools` parameter."""
    async def guidance(self, target: Target, channel: str | None = None) -> str:
        """Instructions on using the tools on offer, to add to your system prompt."""
    async def call(
        self,
        target: Target,
        name: str,
        arguments: str | Mapping[str, Any] | None = None,
        *,
        channel: str | None = None,
        actor: str = "model",
        sources: Iterable[str] = (),
    ) -> ToolResult:
        """Run a model's call. A refusal or a wrong argument comes back as a result, for the model to read."""
    async def policy(self, channel: str | None = None) -> ToolPolicy:
        """The switches as they stand now. Its `allows(tool, channel)` also answers for tools of your own."""
    def channels(self) -> list[str]:
        """The names of the channels in the settings."""
    async def switches(self) -> tuple[ToolSwitch, ...]:
        """Each memory tool, with whether it is on overall and on each channel."""
    async def switch(self, name: str, enabled: bool | None, channel: str | None = None) -> None:
        """Turn a memory tool on or off. The switch is stored, so it holds on every node and after a restart."""

class Turns:
    """Reads the records of turns. It is also `agent.turns`."""
    def __init__(self, memory: Memory) -> None: ...
    async def get(self, caller: Caller, turn_id: str) -> Turn:
        """One turn's record."""
    async def list(
        self,
        caller: Caller,
        conversation: str | None = None,
        status: Status = None,
        before: str | None = None,
        limit: int = 50,
        *,
        since: datetime | None = None,
    ) -> Page[Turn]:
        """The caller's turns, newest first."""
    async def count(
        self, caller: Caller, conversation: str | None = None, status: Status = None, *, since: datetime | None = None
    ) -> int:
        """How many turns `list` would find with these arguments."""
    async def messages(self, caller: Caller, ids: Iterable[str]) -> builtins.list[Message]:
        """Those of the messages that still exist, in the order given."""
    async def reply(self, caller: Caller, turn_id: str) -> Reply:
        """A turn's reply as the transcript has it today. Its changes to facts are in `turn.changes`, as ids."""
    async def context(self, caller: Caller, turn_id: str) -> SeenContext:
        """The facts, summary and excerpts that a turn's model was given, without what has been erased since."""
    async def delete(self, caller: Caller, turn_id: str, *, with_messages: bool = False) -> None:
        """Remove a turn's record."""

def connect(
    url: str, token: str, *, timeout: float = 30, retries: int = 2, http_client: httpx2.Client | None = None
) -> RemoteCaller:
    """The token's caller on a keepmind server, with the same methods, results and errors as `Memory.caller` gives."""

@overload
def awaited(handle: Turns | _BlockingTurns) -> Turns: ...
@overload
def awaited(handle: Toolbox | _BlockingToolbox) -> Toolbox: ...
@overload
def awaited(handle: Suggestions | _BlockingSuggestions) -> Suggestions: ...
@overload
def awaited(handle: Facts | _BlockingFacts) -> Facts: ...
@overload
def awaited(handle: Conversation | _BlockingConversation) -> Conversation: ...
@overload
def awaited(handle: Conversations | _BlockingConversations) -> Conversations: ...
@overload
def awaited(handle: RemoteCaller | _BlockingRemoteCaller) -> RemoteCaller: ...
@overload
def awaited(handle: Caller | _BlockingCaller) -> Caller: ...
@overload
def awaited(handle: Memory | _BlockingMemory) -> Memory: ...
@overload
def blocking(handle: Turns | _BlockingTurns) -> _BlockingTurns: ...
@overload
def blocking(handle: Toolbox | _BlockingToolbox) -> _BlockingToolbox: ...
@overload
def blocking(handle: Suggestions | _BlockingSuggestions) -> _BlockingSuggestions: ...
@overload
def blocking(handle: Facts | _BlockingFacts) -> _BlockingFacts: ...
@overload
def blocking(handle: Conversation | _BlockingConversation) -> _BlockingConversation: ...
@overload
def blocking(handle: Conversations | _BlockingConversations) -> _BlockingConversations: ...
@overload
def blocking(handle: RemoteCaller | _BlockingRemoteCaller) -> _BlockingRemoteCaller: ...
@overload
def blocking(handle: Caller | _BlockingCaller) -> _BlockingCaller: ...
@overload
def blocking(handle: Memory | _BlockingMemory) -> _BlockingMemory: ...
