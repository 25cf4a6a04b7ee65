"""`Conversation`: one transcript, and the context that is built from it."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Self, TypeVar

from keepmind._util.checks import check_count, check_flag, check_line
from keepmind.backend.protocol import Backend, ConversationChanges, Surroundings
from keepmind.contexts.briefing.values import Briefing
from keepmind.contexts.builder import window_of
from keepmind.contexts.material import Frame
from keepmind.contexts.values import Budget, Context
from keepmind.conversations.archives import Archive
from keepmind.conversations.catalog import ConversationInfo
from keepmind.conversations.reading import PageRequest
from keepmind.conversations.summaries import Summary
from keepmind.messages.histories import History
from keepmind.messages.message import Message
from keepmind.messages.tool_values import ToolSpec
from keepmind.recording.values import Recorded
from keepmind.settings import Recall
from keepmind.tools.functions import ToolResult
from keepmind.turns.values import ContextSize
from keepmind.values import KEEP, Keep, Page


class Conversation:
    """One conversation. Get it from `caller.conversations`.

    Its properties are read from the store each time. Once it is deleted they keep their last values, and its
    methods raise `NotFound`.

    Attributes:
        id: Unique among the caller's conversations.
        caller: The `Caller` whose it is.
        seen: What was last read of it, for when a fresh reading is not worth a query.

    Example:
        chat = alice.conversations.open("ticket-42")
        chat.append([{"role": "user", "content": "The parcel arrived damaged."}])
        messages = chat.context("Can I get a refund?").messages
    """

    # `caller` has no type here, because `Caller` imports this module.
    def __init__(self, backend: Backend, seen: ConversationInfo, caller: Any) -> None:
        self._backend = backend
        self._key = (seen.caller, seen.id)
        self.id = seen.id
        self.seen = seen
        self.caller = caller

    def info(self) -> ConversationInfo:
        """All of its properties in one reading."""
        self.seen = self._backend.conversations.get(*self._key)
        return self.seen

    def _latest(self) -> ConversationInfo:
        self.seen = self._backend.conversations.find(*self._key) or self.seen
        return self.seen

    @property
    def name(self) -> str | None:
        """The name that a person or the model gave it, if any."""
        return self._latest().name

    @property
    def memory_enabled(self) -> bool:
        """Whether it gets facts, and can be recalled from other conversations."""
        return self._latest().memory_enabled

    @property
    def model(self) -> str | None:
        """A name under `models` in the settings, or `None` for the default model."""
        return self._latest().model

    @property
    def metadata(self) -> Mapping[str, Any]:
        """Your own JSON values."""
        return self._latest().metadata

    @property
    def project(self) -> str | None:
        """The project that it belongs to. Its model gets that project's facts and history, and the general ones."""
        return self._latest().project

    @property
    def keep(self) -> bool:
        """Whether it is kept from retention."""
        return self._latest().keep

    @property
    def message_count(self) -> int:
        """How many messages it has, without the archived ones."""
        return self._latest().message_count

    @property
    def created_at(self) -> datetime:
        """When it was made."""
        return self.seen.created_at

    @property
    def updated_at(self) -> datetime:
        """When it was last written to."""
        return self._latest().updated_at

    def append(self, messages: Iterable[Any]) -> list[Message]:
        """Store messages in order, all or none. It returns once they are durable.

        It skips the messages that came from `context`, so you can pass a whole prompt back with the reply.

        Args:
            messages: Chat Completions messages, Responses items, or the messages of Anthropic, LangChain or
                pydantic-ai. A dict may also have a `timestamp` and `metadata`. A system message with `"event": True`
                is an event: it ages out of contexts and can be recalled, where other system messages are instructions
                that always stay.

        Returns:
            The stored messages.

        Raises:
            InvalidInput: A message cannot be read. The error names which.
            LimitExceeded: A message is larger than 1 MB.

        Example:
            context = chat.context("Can I get a refund?")
            chat.append([*context.messages, {"role": "assistant", "content": ask_model(context.messages)}])
        """
        return self._backend.messages.append(*self._key, messages)

    def record(self, history: Iterable[Any], *, rewind: bool = False, dry_run: bool = False) -> Recorded:
        """Store what is new in a history that you or your framework hold. Recording it again changes nothing.

        The history may be trimmed at its front, or edited or regenerated at its end. A replaced ending moves to the
        archive `replaced`. What was erased or cleared is not stored again.

        Args:
            history: All of it, in any format that `append` reads.
            rewind: If the history stops short of the transcript's end, replace the rest now, and not only once
                something else stands in its place. Set it before you have a reply generated again.
            dry_run: Change nothing, and return no messages. The result's attributes are of what is stored so far.

        Returns:
            The stored messages. Its `history` is what `masked` would give.

        Raises:
            InvalidInput: A message cannot be read. The error names which, and nothing is stored.
            LimitExceeded: A new message is larger than 1 MB.
            Busy: An ending is to be replaced while a turn is running.

        Example:
            history.append({"role": "user", "content": "Can I get a refund?"})
            history.append(ask_model(chat.record(history).history))
            chat.record(history)
        """
        given = History(history)
        operations = self._backend.messages
        operation = operations.compare if check_flag(dry_run, "dry_run") else operations.record
        outcome = operation(*self._key, given.messages, rewind)
        return Recorded(outcome, given.masked(outcome.masks))

    def masked(self, history: Iterable[Any]) -> list[Any]:
        """Your copy of the history as a model may see it. It stores nothing, and leaves your messages as they are.

        A marker stands for what is withheld or erased, memory tools' results show only what still exists, and old
        briefings are gone. A message that changes is a copy of the same type, or a dict in place of an SDK's object.

        Args:
            history: As for `record`.

        Raises:
            InvalidInput: A message cannot be read.
        """
        return self.record(history, dry_run=True).history

    def preload(self, messages: Iterable[Mapping[str, Any]], *, mark: bool = True) -> list[Message]:
        """As `append`, but in the order of the messages' timestamps. Those with equal times keep their order.

        Args:
            messages: As for `append`. Each needs a `timestamp`.
            mark: Mark them as `preloaded`, so that forgetting treats them as instructions and the conversation is kept
                from retention. Turn it off for ordinary history.

        Raises:
            InvalidInput: A message has no timestamp, or cannot be read.
            LimitExceeded: A message is larger than 1 MB.
        """
        return self._backend.messages.preload(*self._key, messages, mark)

    def messages(
        self,
        before: Message | str | None = None,
        limit: int = 50,
        *,
        after: Message | str | None = None,
        from_start: bool = False,
        archive: Archive | str | None = None,
        max_chars: int | None = None,
    ) -> Page[Message]:
        """A page of the transcript, oldest first. By default it is the newest page.

        Args:
            before: Give the messages before this one. Pass a page's `cursor` to go further back.
            limit: The most to return.
            after: Give the messages after this one. The page's `cursor` then goes forwards.
            from_start: Give the oldest page. Its `cursor` goes forwards.
            archive: Read this archive, not the live transcript.
            max_chars: End the page early once it holds about this many characters.

        Raises:
            NotFound: The conversation has no such message or archive.
        """
        forwards = from_start or (after is not None and before is None)
        request = PageRequest(limit, _id_of(before), _id_of(after), forwards, _id_of(archive), max_chars)
        return self._backend.messages.page(*self._key, request)

    def messages_around(self, message: Message | str, limit: int = 50, *, max_chars: int | None = None) -> Surroundings:
        """A page with one message near its middle. An archived message comes with those of its archive.

        Args:
            message: The message or its id.
            limit: The most to return.
            max_chars: As for `messages`, on each side.

        Raises:
            NotFound: The conversation has no such message.

        Example:
            hit = alice.recall("refund")[0]
            page = alice.conversations.get(hit.conversation_id).messages_around(hit.message, 5)
        """
        return self._backend.messages.around(*self._key, _id_of(message), limit, max_chars)

    def message(self, id: str) -> Message:
        """One message, archived or not.

        Args:
            id: The message's id.

        Raises:
            NotFound: The conversation has no such message.
        """
        return self._backend.messages.get(*self._key, id)

    def delete_message(self, id: str) -> None:
        """Erase one message, and the summaries that covered it.

        Args:
            id: The message's id.

        Raises:
            NotFound: The conversation has no such message.
        """
        self._backend.messages.delete(*self._key, id)

    def readmit(self, message_id: str, *, spans: Iterable[tuple[int, int]] | None = None) -> Message:
        """Bring what is withheld of a message back into contexts and recall. No forgotten fact comes back.

        Args:
            message_id: The message's id.
            spans: Only these of its `withheld_spans`. By default, all that is withheld of it.

        Returns:
            The message as it is now.

        Raises:
            Conflict: One of `spans` is not among the message's `withheld_spans`.
            NotFound: The conversation has no such message.
        """
        chosen = None if spans is None else [(start, end) for start, end in spans]
        return self._backend.forgetting.readmit(*self._key, message_id, chosen)

    def context(
        self,
        text: str | None = None,
        max_tokens: int | None = None,
        instructions: str | None = None,
        *,
        recall: Recall | None = None,
    ) -> Context:
        """What to send a model: facts, a summary, recent messages and recalled excerpts. It stores nothing.

        Args:
            text: The user's next message. By default the context is for the newest one that is stored.
            max_tokens: The budget. By default the settings give it.
            instructions: Your system prompt, which comes first.
            recall: Where excerpts may come from: `off`, `conversation` or `caller`. By default, the setting
                `context.recall`. Whatever it says, a conversation whose memory is off keeps to itself.

        Raises:
            InvalidInput: `recall` is none of those.
            LimitExceeded: The request, the instructions and the pinned facts alone pass the budget.
        """
        if max_tokens is None:
            max_tokens = window_of(self._backend.settings, self.model)
        frame = Frame(Budget(check_count(max_tokens, "max_tokens")), instructions, recall=recall)
        return self._backend.contexts.build(*self._key, text, frame)

    def briefing(
        self,
        text: str,
        max_tokens: int = 2000,
        *,
        before: Message | str | None = None,
        recall: Recall = "caller",
        timezone: str | None = None,
    ) -> Briefing:
        """As `Caller.briefing`, for a request in this conversation. It is empty if the conversation's memory is off.

        Args:
            text: The request. It is not stored.
            max_tokens: The most that the text may take.
            before: Quote nothing of this conversation from this message on, because your prompt holds that already.
            recall: Where quotations may come from: `caller`, `conversation`, or `off` for facts alone.
            timezone: The zone of dates in the request and in the briefing. By default, the setting `timezone`.

        Raises:
            InvalidInput: An argument has the wrong type or value.
            NotFound: The conversation has no such message.

        Example:
            briefing = chat.briefing(request, before=chat.record(history).first_id)
        """
        return self._backend.contexts.briefing_in(*self._key, text, max_tokens, _id_of(before), recall, timezone)

    def memory_tools(self, channel: str | None = None) -> tuple[ToolSpec, ...]:
        """The memory tools that a model in this conversation may have now, given the switches.

        Args:
            channel: A name under `tools.channels` in the settings, whose list then limits the tools.
        """
        return self._backend.tools.offered(self.seen.caller, self.seen, channel)

    def call_tool(
        self,
        name: str,
        arguments: str | Mapping[str, Any] | None = None,
        *,
        source: Message | str | None = None,
        channel: str | None = None,
    ) -> ToolResult:
        """Run a model's call to a memory tool. A refusal or a wrong argument is a result, for the model to read.

        Args:
            name: The tool's name.
            arguments: Its arguments, as JSON text or a dict.
            source: The stored request that led to the call. Forgetting a fact that is saved now will reach it.
            channel: As for `memory_tools`.

        Example:
            print(chat.call_tool("remember_fact", {"text": "Uses pnpm"}).content)
        """
        sources = () if source is None else (_id_of(source),)
        return self._backend.tools.call(self.seen.caller, self.seen, name, arguments, channel, "model", sources)

    def context_size(self) -> ContextSize:
        """How full an agent's context is: as the last turn left it if nothing has changed, or else an estimate."""
        return self._backend.tools.context_size(self.seen.caller, self.seen)

    def summaries(self, archive: Archive | str | None = None) -> list[Summary]:
        """One summary for each compaction, oldest first. The last is the one in use.

        Args:
            archive: Give this archive's summaries.

        Raises:
            NotFound: The conversation has no such archive.
        """
        return self._backend.messages.summaries(*self._key, _id_of(archive))

    def rename(self, name: str) -> Self:
        """Give it a name, which no model will replace.

        Args:
            name: One line of at most 128 characters.

        Raises:
            Conflict: Another of the caller's conversations has that name.
        """
        return self.update(name=check_line(name, "name"))

    def update(
        self,
        *,
        name: str | None = None,
        memory_enabled: bool | None = None,
        model: str | Keep | None = KEEP,
        metadata: Mapping[str, Any] | None = None,
        project: str | Keep | None = KEEP,
        keep: bool | None = None,
    ) -> Self:
        """Change what is given, and leave the rest.

        Args:
            name: As for `rename`.
            memory_enabled: If false, it gets no facts, and other conversations cannot recall it.
            model: A name under `models` in the settings, or `None` for the default model.
            metadata: Your own JSON values, which replace the old ones whole.
            project: Move it to this project, or with `None` make it general. Its facts stay where they are.
            keep: Whether to keep it from `retention.days`. A preloaded conversation is kept until this says otherwise.

        Raises:
            Conflict: Another of the caller's conversations has that name.
            InvalidInput: The settings have no such model.
        """
        changes = ConversationChanges(name, memory_enabled, model, metadata, project, keep)
        self.seen = self._backend.conversations.update(*self._key, changes)
        return self

    def running_turn(self) -> str | None:
        """The id of the turn that is running in any process, if there is one."""
        return self._backend.conversations.running_turn(*self._key)

    def stop(self, turn_id: str | None = None) -> bool:
        """Ask the running turn to stop, in whichever process it runs. What it has said so far is kept.

        Args:
            turn_id: Stop the turn only if it is this one.

        Returns:
            Whether there was a turn to stop.
        """
        return self._backend.conversations.stop(*self._key, turn_id)

    def clear(self) -> Archive | None:
        """Move the messages to an archive, and start again. Facts stay.

        Returns:
            The archive, or `None` if there were no messages.

        Raises:
            Busy: A turn is running.
        """
        return self._backend.conversations.clear(*self._key)

    def archives(self) -> list[Archive]:
        """Its archives, oldest first. Read one with `messages(archive=...)`."""
        return self._backend.conversations.archives(*self._key)

    def restore(self, archive_id: Archive | str) -> int:
        """Put an archive's messages back, ahead of any written since.

        Args:
            archive_id: The archive or its id.

        Returns:
            How many messages came back.

        Raises:
            NotFound: The conversation has no such archive.
            Busy: A turn is running.
        """
        return self._backend.conversations.restore(*self._key, _id_of(archive_id))

    def delete(self) -> None:
        """Erase the conversation with its archives, summaries and turns. Facts stay."""
        self._backend.conversations.delete(*self._key)

    def delete_if_empty(self) -> bool:
        """Delete it unless it has a message, an archive or a running turn. Returns whether it is gone."""
        return self._backend.conversations.delete_if_empty(*self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Conversation) and self._backend is other._backend and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"Conversation(id={self.id!r}, name={self.seen.name!r})"


_Id = TypeVar("_Id", str, str | None)


def _id_of(value: Message | Archive | _Id) -> _Id:
    return value.id if isinstance(value, Message | Archive) else value
