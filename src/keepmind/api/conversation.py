"""`caller.conversations`, and the conversations that it opens."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

from keepmind import limits
from keepmind._util.checks import check_count, check_flag, check_id, check_line, check_query, check_text
from keepmind._util.clock import new_id
from keepmind.contexts.builder import build, window_of
from keepmind.contexts.replay import own_words
from keepmind.contexts.values import Budget, Context
from keepmind.conversations import archives, catalog, leases, reading, removal, summaries
from keepmind.conversations.archives import Archive
from keepmind.conversations.catalog import ConversationInfo
from keepmind.conversations.summaries import Summary
from keepmind.errors import Conflict, InvalidInput
from keepmind.forgetting import resolving
from keepmind.messages import references
from keepmind.messages.drafts import Draft, read_messages
from keepmind.messages.message import Message
from keepmind.store.database import Transaction
from keepmind.values import KEEP, Keep, Page

if TYPE_CHECKING:
    from keepmind.api.caller import Caller
    from keepmind.api.memory import Memory


class Conversation:
    """A handle on one conversation. Its properties are read from the store; `seen` is the last reading."""

    def __init__(self, caller: Caller, seen: ConversationInfo) -> None:
        self.caller = caller
        self.id = seen.id
        self.seen = seen
        self._db = caller.memory.db
        self._key = (caller.name, seen.id)

    def info(self) -> ConversationInfo:
        with self._db.read() as tx:
            self.seen = catalog.get(tx, *self._key)
        return self.seen

    def _latest(self) -> ConversationInfo:
        """A deleted conversation keeps the values that it last had."""
        with self._db.read() as tx:
            self.seen = catalog.find(tx, *self._key) or self.seen
        return self.seen

    @property
    def name(self) -> str | None:
        return self._latest().name

    @property
    def memory_enabled(self) -> bool:
        return self._latest().memory_enabled

    @property
    def model(self) -> str | None:
        return self._latest().model

    @property
    def metadata(self) -> Mapping[str, Any]:
        return self._latest().metadata

    @property
    def message_count(self) -> int:
        return self._latest().message_count

    @property
    def created_at(self) -> datetime:
        return self.seen.created_at

    @property
    def updated_at(self) -> datetime:
        return self._latest().updated_at

    def append(self, messages: Iterable[Mapping[str, Any] | Message]) -> list[Message]:
        """Store Chat Completions messages or Responses items, in order, all or none."""
        return self._store(self._drafts(messages))

    def preload(self, messages: Iterable[Mapping[str, Any]]) -> list[Message]:
        """As `append`, but in timestamp order, ties as given. Each message needs a timestamp."""
        given = list(messages) if isinstance(messages, Iterable) and not isinstance(messages, Mapping) else [messages]
        for index, message in enumerate(given):
            if isinstance(message, Mapping) and message.get("timestamp") is None:
                where = f"messages[{index}].timestamp"
                raise InvalidInput(f"{where} is missing. Write it like 2026-03-02T08:00:00Z.", param=where)
        return self._store(sorted(self._drafts(given), key=lambda draft: draft.at or 0))

    def _drafts(self, messages: Iterable[Mapping[str, Any] | Message]) -> list[Draft]:
        return [references.strip(draft) for draft in read_messages(own_words(messages, self))]

    def _store(self, drafts: list[Draft]) -> list[Message]:
        with self._db.write(self.caller.name) as tx:
            stored = resolving.append(tx, self.caller.name, self.caller.facts.scope, self.id, drafts)
        self.caller.memory.backlog.wake(self.caller.name)
        return stored

    def messages(
        self,
        before: Message | str | None = None,
        limit: int = 50,
        *,
        after: Message | str | None = None,
        from_start: bool = False,
        archive: Archive | str | None = None,
    ) -> Page[Message]:
        """The newest messages before a message or cursor, oldest first. `after` and `from_start` page forwards."""
        limit = check_count(limit, "limit")
        with self._db.read() as tx:
            page = reading.page(
                tx,
                *self._key,
                before=None if before is None else _id_of(before, "before"),
                after=None if after is None else _id_of(after, "after"),
                limit=limit,
                forwards=from_start or (after is not None and before is None),
                archive_id=self._archive_id(tx, archive),
            )
            return Page(tuple(self._resolved(tx, page)), page.cursor)

    def context(
        self, text: str | None = None, max_tokens: int | None = None, instructions: str | None = None
    ) -> Context:
        """What to send a model for `text`, or for the newest user message. Writes nothing and calls no model."""
        if max_tokens is None:
            max_tokens = window_of(self.caller.memory.settings, self.model)
        return build(self, text, budget=Budget(check_count(max_tokens, "max_tokens")), instructions=instructions)

    def message(self, id: str) -> Message:
        with self._db.read() as tx:
            return self._resolved(tx, [reading.get(tx, *self._key, check_id(id))])[0]

    def delete_message(self, id: str) -> None:
        """Erase one message, and the summaries that covered it."""
        with self._db.write(self.caller.name) as tx:
            removal.erase_messages(tx, self.caller.name, [reading.get(tx, *self._key, check_id(id)).id])

    def summaries(self, archive: Archive | str | None = None) -> list[Summary]:
        """One for each compaction, oldest first. The last is the one in use."""
        with self._db.read() as tx:
            return summaries.listing(tx, *self._key, archive_id=self._archive_id(tx, archive))

    def rename(self, name: str) -> Self:
        return self.update(name=check_line(name, "name"))

    def update(
        self,
        *,
        name: str | None = None,
        memory_enabled: bool | None = None,
        model: str | Keep | None = KEEP,
        metadata: Mapping[str, Any] | None = None,
    ) -> Self:
        """Change what is given. `model` is a name under `models` in the settings, or `None` for the default."""
        values: dict[str, Any] = {}
        if name is not None:
            values.update(name=check_line(name, "name"), named_by_model=0)
        if memory_enabled is not None:
            values["memory_enabled"] = int(check_flag(memory_enabled, "memory_enabled"))
        if model is not KEEP:
            values["model"] = _known_model(self.caller.memory, model)
        if metadata is not None:
            values["metadata"] = catalog.encode_metadata(metadata)
        with self._db.write(self.caller.name) as tx:
            catalog.get(tx, *self._key)
            if name is not None:
                catalog.refuse_taken_name(tx, *self._key, values["name"])
            if values:
                catalog.change(tx, *self._key, **values)
            self.seen = catalog.get(tx, *self._key)
        return self

    def running_turn(self) -> str | None:
        """The id of the turn that is running, in any process."""
        with self._db.read() as tx:
            return leases.running_turn(tx, *self._key)

    def stop(self, turn_id: str | None = None) -> bool:
        """Ask the running turn, or only the one named, to stop in whichever process. Returns whether there was one."""
        with self._db.write(self.caller.name) as tx:
            catalog.get(tx, *self._key)
            if turn_id is not None and turn_id != leases.running_turn(tx, *self._key):
                return False
            return leases.request_stop(tx, *self._key)

    def clear(self) -> Archive | None:
        """Move the messages to an archive, and start again. An empty conversation makes no archive."""
        with self._db.write(self.caller.name) as tx:
            return archives.clear(tx, *self._key)

    def archives(self) -> list[Archive]:
        """Oldest first. Read one with `messages(archive=...)`."""
        with self._db.read() as tx:
            catalog.get(tx, *self._key)
            return archives.listing(tx, *self._key)

    def restore(self, archive_id: Archive | str) -> int:
        """Put an archive's messages back, ahead of any written since. Returns how many they are."""
        with self._db.write(self.caller.name) as tx:
            return archives.restore(tx, *self._key, _id_of(archive_id, "archive_id"))

    def delete(self) -> None:
        """Erase the conversation with its archives and summaries. Facts stay."""
        with self._db.write(self.caller.name) as tx:
            removal.erase_conversation(tx, *self._key)

    def delete_if_empty(self) -> bool:
        """Delete the conversation unless it has a message, an archive or a running turn. Returns whether it is gone."""
        with self._db.write(self.caller.name) as tx:
            if (info := catalog.find(tx, *self._key)) is None:
                return True
            if info.message_count or archives.listing(tx, *self._key) or leases.running_turn(tx, *self._key):
                return False
            removal.erase_conversation(tx, *self._key)
            return True

    def _resolved(self, tx: Transaction, messages: Iterable[Message]) -> list[Message]:
        return resolving.resolve(tx, self.caller.name, self.caller.facts.scope, messages)

    def _archive_id(self, tx: Transaction, archive: Archive | str | None) -> str:
        catalog.get(tx, *self._key)
        if archive is None:
            return reading.LIVE
        archives.require(tx, *self._key, id := _id_of(archive, "archive"))
        return id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Conversation) and (self._db, self._key) == (other._db, other._key)

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"Conversation(id={self.id!r}, name={self.seen.name!r})"


class Conversations:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._db = caller.memory.db

    def open(self, id: str | None = None, name: str | None = None) -> Conversation:
        """Continue the conversation with this id, or create it. `name` applies only if it has none yet."""
        id = new_id("conv") if id is None else check_id(id)
        name = None if name is None else check_line(name, "name")
        with self._db.read() as tx:
            info = catalog.find(tx, self._caller.name, id)
        if info is None:
            with self._db.write(self._caller.name) as tx:
                info = catalog.find(tx, self._caller.name, id) or catalog.create(tx, self._caller.name, id, name)
        chat = Conversation(self._caller, info)
        return chat.rename(name) if name is not None and info.name is None else chat

    def create(
        self,
        id: str | None = None,
        name: str | None = None,
        *,
        messages: Iterable[Mapping[str, Any] | Message] = (),
        memory_enabled: bool = True,
        model: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Conversation:
        """A new conversation with its first messages, all or nothing. An id or a name that is taken is a `Conflict`."""
        caller = self._caller
        id = new_id("conv") if id is None else check_id(id)
        name = None if name is None else check_line(name, "name")
        options = {
            "memory_enabled": int(check_flag(memory_enabled, "memory_enabled")),
            "model": _known_model(caller.memory, model),
            "metadata": catalog.encode_metadata({} if metadata is None else metadata),
        }
        drafts = [references.strip(draft) for draft in read_messages(own_words(messages))]
        with self._db.write(caller.name) as tx:
            if catalog.find(tx, caller.name, id):
                raise Conflict(f"You already have a conversation with the id {id!r}.", param="id")
            catalog.create(tx, caller.name, id, name)
            catalog.change(tx, caller.name, id, **options)
            resolving.append(tx, caller.name, caller.facts.scope, id, drafts)
            info = catalog.get(tx, caller.name, id)
        if drafts:
            caller.memory.backlog.wake(caller.name)
        return Conversation(caller, info)

    def get(self, id: str) -> Conversation:
        with self._db.read() as tx:
            return Conversation(self._caller, catalog.get(tx, self._caller.name, check_id(id)))

    def list(
        self, *, after: str | None = None, limit: int | None = None, query: str | None = None
    ) -> Page[Conversation]:
        """The most recently active first. `after` is a cursor or an id; `query` is part of a name or an id."""
        return list_conversations(self._caller.memory, self._caller.name, after=after, limit=limit, query=query)


def list_conversations(
    memory: Memory, caller: str | None, *, after: str | None, limit: int | None, query: str | None
) -> Page[Conversation]:
    with memory.db.read() as tx:
        page = catalog.page(
            tx,
            caller,
            after=None if after is None else check_text(after, "after", 2 * limits.ID_CHARS),
            limit=None if limit is None else check_count(limit, "limit"),
            query=None if query is None else check_query(query),
        )
    owners = {name: memory.caller(name) for name in {info.caller for info in page}}
    return Page(tuple(Conversation(owners[info.caller], info) for info in page), page.cursor)


def _known_model(memory: Memory, model: str | None) -> str | None:
    settings = memory.settings
    if model in (None, "default", settings.model.name):
        return None
    if (name := check_line(model, "model")) not in settings.models:
        known = ", ".join(["default", *settings.models])
        raise InvalidInput(f"There is no model named {name!r}. The settings have: {known}.", param="model")
    return name


def _id_of(value: Message | Archive | str, param: str) -> str:
    return value.id if isinstance(value, Message | Archive) else check_id(value, param)
