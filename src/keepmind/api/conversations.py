"""`Conversations`: opening and listing a caller's conversations."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from keepmind._util.checks import check_flag
from keepmind.api.conversation import Conversation
from keepmind.backend.protocol import Backend, ConversationChanges
from keepmind.messages.message import Message
from keepmind.values import Page


class Conversations:
    """A caller's conversations, as `caller.conversations`. Another caller's id behaves like an unused one."""

    def __init__(self, backend: Backend, name: str, caller: Any) -> None:
        self._operations = backend.conversations
        self._name = name
        self._handle = partial(Conversation, backend, caller=caller)

    def open(self, id: str | None = None, name: str | None = None, *, project: str | None = None) -> Conversation:
        """Continue the conversation with this id, or create it.

        Args:
            id: Your own id, such as a ticket's number, of at most 256 characters. By default one is made up.
            name: Applies only if the conversation has no name yet.
            project: The project that it belongs to: any text of at most 256 characters. A general one moves there.

        Raises:
            Conflict: Another of the caller's conversations has that name, or this one is in another project.
            InvalidInput: The id, the name or the project is empty, or is not one line.
        """
        return self._handle(self._operations.open(self._name, id, name, project))

    def create(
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
        """Make a new conversation together with its first messages. If anything is refused, nothing is stored.

        Args:
            id: As for `open`.
            name: One line of at most 128 characters.
            messages: As for `Conversation.append`.
            memory_enabled: If false, it gets no facts, and other conversations cannot recall it.
            model: A name under `models` in the settings.
            metadata: Your own JSON values.
            project: The project that it belongs to.
            keep: Whether to keep it from `retention.days`.

        Raises:
            Conflict: The id or the name is taken.
            InvalidInput: A message cannot be read, or the settings have no such model.
        """
        given = ConversationChanges(name, check_flag(memory_enabled, "memory_enabled"), model, metadata, project, keep)
        return self._handle(self._operations.create(self._name, id, given, messages))

    def get(self, id: str) -> Conversation:
        """A conversation that exists.

        Args:
            id: Its id.

        Raises:
            NotFound: The caller has none with that id.
        """
        return self._handle(self._operations.get(self._name, id))

    def list(
        self,
        *,
        after: str | None = None,
        limit: int | None = None,
        query: str | None = None,
        project: str | None = None,
    ) -> Page[Conversation]:
        """The caller's conversations, the most recently active first.

        Args:
            after: The `cursor` of the page before, or a conversation's id.
            limit: The most to return; by default all.
            query: Part of a name or an id, in any letter case. It takes 8 characters to match a random id.
            project: Only this project's. By default, all.

        Raises:
            NotFound: `after` is no cursor, and no conversation's id.
        """
        page = self._operations.page(self._name, after, limit, query, None if project is None else (project,))
        return Page(tuple(map(self._handle, page)), page.cursor)
