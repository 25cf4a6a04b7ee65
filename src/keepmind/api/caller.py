"""`Caller`: one user's conversations and facts."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from keepmind._util.checks import check_flag
from keepmind._util.clock import Moment, parse_time, to_micros, zone_of
from keepmind._util.projects import narrowed_to, seen_from
from keepmind.api.conversation import Conversation
from keepmind.api.conversations import Conversations
from keepmind.api.facts import Facts, Source, ids_of
from keepmind.api.suggestions import Suggestions
from keepmind.backend.protocol import Backend
from keepmind.contexts.briefing.values import Briefing
from keepmind.contexts.searching import Hits
from keepmind.facts.values import Attribution
from keepmind.forgetting.values import Choices, ForgetPreview, Forgotten
from keepmind.recall.values import SearchFilter
from keepmind.syncing.values import MemoryState, SyncStatus


class Caller:
    """One user, customer or device. Get it from `Memory.caller`.

    Attributes:
        name: The caller's name.
        facts: What is true of them.
        common_facts: What the owner gives to every caller. Anyone else can only read these.
        conversations: What was said with them.
        suggestions: What they said that may be worth keeping as a fact.
        memory: The `Memory` that they are in.

    Example:
        alice = memory.caller("alice")
        alice.conversations.open("ticket-42").append([{"role": "user", "content": "The parcel arrived damaged."}])
        print(alice.recall("what was wrong with the delivery?")[0].excerpt)
    """

    # `memory` has no type here, because `Memory` imports this module.
    def __init__(self, backend: Backend, name: str, memory: Any) -> None:
        self._backend = backend
        self.name = name
        self.memory = memory
        self.facts = Facts(backend, name, memory.db)
        self.common_facts = Facts(backend, name, memory.db, common=True)
        self.conversations = Conversations(backend, name, self)
        self.suggestions = Suggestions(backend, name)

    def briefing(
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
        """What a model should know for one request: facts, statements and excerpts, as a text for your prompt.

        It is empty if memory is off for this caller, and has nothing from conversations whose memory is off.

        Args:
            text: The request. It is not stored.
            max_tokens: The most that the text may take. A request that needs no memory gets much less.
            project: Add this project's facts and conversations. Without it, there are only the general ones.
            exclude: Conversations to leave out, such as the one that your prompt holds already.
            metadata: Only facts and messages with all of these values. A message also has its conversation's.
            timezone: The zone of dates in the request and in the briefing. By default, the setting `timezone`.
            explain: Also list what did not fit, in `left_out`. The text is the same.

        Raises:
            InvalidInput: An argument has the wrong type, the zone is unknown, or `max_tokens` is below 1.
            LimitExceeded: The text is longer than a million characters.

        Example:
            print(alice.briefing("Any snack ideas for the hike?").text)
        """
        given = exclude if isinstance(exclude, Iterable) and not isinstance(exclude, str) else [exclude]
        ids = tuple(each.id if isinstance(each, Conversation) else each for each in given if each is not None)
        within = SearchFilter(
            metadata={} if metadata is None else metadata, exclude=ids, timezone=timezone, projects=seen_from(project)
        )
        contexts = self._backend.contexts
        return (contexts.explained_briefing if explain else contexts.briefing)(self.name, text, max_tokens, within)

    def recall(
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
        """The messages that best answer a query, best first. Archived and withheld text is never found.

        Args:
            query: Any text. It is not stored.
            limit: The most hits to return.
            conversation: Search only this one. A conversation whose memory is off is searched only when named here.
            since: Leave out messages from before this time: a datetime, a date, ISO 8601 text or Unix seconds.
            until: Leave out messages from after this time. A date counts to its end.
            role: Only messages of this role: `user`, `assistant`, `tool` or `system`.
            project: Only this project's conversations and the general ones. By default, every project's.
            metadata: Only messages with all of these values, in their own metadata or else in their conversation's.
            timezone: The zone of dates in the query, `since` and `until`, such as `Europe/Lisbon`. By default, the
                setting `timezone`.

        Raises:
            InvalidInput: A time, the role or the zone cannot be read, or `limit` is below 1.
            LimitExceeded: The query is longer than a million characters.
        """
        zone = zone_of(self._backend.settings.timezone if timezone is None else timezone)
        within = SearchFilter(
            conversation.id if isinstance(conversation, Conversation) else conversation,
            None if since is None else to_micros(parse_time(since, "since", zone=zone)),
            None if until is None else to_micros(parse_time(until, "until", end_of_day=True, zone=zone)),
            roles=() if role is None else (role,),
            metadata={} if metadata is None else metadata,
            timezone=timezone,
            projects=narrowed_to(project),
        )
        return self._backend.messages.recall(self.name, query, limit, within)

    def preview_forget(self, text: str, *, with_sources: bool = False) -> ForgetPreview:
        """What `forget` would take of this caller's messages, and what is near it. It changes nothing.

        Args:
            text: As for `forget`.
            with_sources: Show the messages whole, as `forget` would erase them with this option.

        Raises:
            InvalidInput: The text is empty.
            LimitExceeded: The text is longer than 2,000 characters.
        """
        return self._backend.forgetting.preview_text(self.name, text, with_sources)

    def forget(self, text: str, *, also: Source = None, keep: Source = None, with_sources: bool = False) -> Forgotten:
        """Withhold the sentences that told of something which was said, and never saved as a fact.

        Args:
            text: What to forget, stated as a fact would be. It is not stored.
            also: Messages to take too, from a preview's `possible`. One that it did not list may go whole.
            keep: Messages to leave alone, from a preview's `told`.
            with_sources: Erase the messages, whole, rather than withhold their sentences.

        Raises:
            InvalidInput: The text is empty, or a message is in both `also` and `keep`.
            LimitExceeded: The text is longer than 2,000 characters.
            NotFound: `also` or `keep` names no message of this caller.

        Example:
            print(alice.forget("I am allergic to peanuts").withheld)
        """
        choices = Choices(ids_of(also), ids_of(keep), with_sources)
        return self._backend.forgetting.forget_text(self.name, text, choices, None, Attribution())

    @property
    def memory_enabled(self) -> bool:
        """Whether facts are saved and used for this caller."""
        return self._backend.callers.memory_enabled(self.name)

    def memory_state(self) -> MemoryState:
        """Whether memory is on, and what turning it off would erase."""
        return self._backend.callers.memory_state(self.name)

    def disable_memory(self, everywhere: bool = False, *, if_count: int | None = None) -> int:
        """Erase this caller's facts and their history, and save none until `enable_memory`.

        Args:
            everywhere: If false, only this device is wiped, and its remote is removed. If true, the facts are also
                forgotten on the hub and the other devices. When the hub cannot be reached, the next sync does that
                for the facts that this device had, and `sync_status` shows it as waiting.
            if_count: The number of facts that a person agreed to erase. With `everywhere` it syncs first, so that the
                number takes in the facts that only the hub had.

        Returns:
            How many facts were erased here.

        Raises:
            Conflict: The number of facts is not `if_count`, so nothing was erased.
        """
        return self._backend.callers.disable_memory(self.name, everywhere, if_count)

    def enable_memory(self) -> None:
        """Let facts be saved again. Erased facts do not come back.

        Raises:
            Conflict: The facts are shared, and the owner has turned them off for everyone.
        """
        self._backend.callers.enable_memory(self.name)

    def sync(self, remote: str | os.PathLike[str] | None = None, token: str | None = None) -> SyncStatus:
        """Exchange facts with a remote, and remember that remote.

        Args:
            remote: A keepmind server's address, a `postgresql://` URL or a file. By default the remembered one.
            token: For a server, a token, which picks the caller there. For a database, the caller's name there, if it
                differs from this one.

        Raises:
            InvalidInput: The remote is malformed, or none is given or remembered.
            SyncError: The remote cannot be reached, or refuses.
            Conflict: Memory is off, or the facts are shared and this caller is not the owner.
        """
        self._backend.callers.sync(self.name, remote, token)
        return self.sync_status()

    def sync_status(self) -> SyncStatus:
        """Whether a remote is set, and what waits for it. It makes no request."""
        return self._backend.callers.sync_status(self.name)

    def sync_off(self) -> SyncStatus:
        """Go back to local storage. All facts stay, here and on the hub, and the credentials are erased."""
        self._backend.callers.sync_off(self.name)
        return self.sync_status()

    def erase(self, *, revoke: bool = False) -> None:
        """Erase all that this store holds of the caller. Facts that the deployment shares stay.

        Args:
            revoke: First end every token that the caller has been given so far, by a server or by a company's issuer.

        Raises:
            InvalidInput: `revoke` is asked for the owner.
            NotFound: The name is no caller's, but a subject of the company's login.
        """
        callers = self._backend.callers
        (callers.erase_with_tokens if check_flag(revoke, "revoke") else callers.erase)(self.name)

    def __repr__(self) -> str:
        return f"Caller({self.name!r})"
