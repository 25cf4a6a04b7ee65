"""Choosing a request's conversation, and bringing it up to date with the client's history."""

from dataclasses import dataclass

from keepmind.api.caller import Caller
from keepmind.api.conversation import Conversation
from keepmind.api.inside import runtime_of
from keepmind.errors import NotFound
from keepmind.messages.content import Json
from keepmind.recording import matching
from keepmind.recording.matching import Match
from keepmind.server.auth.identity import Identity
from keepmind.server.completions.request import SplitMessages


@dataclass(frozen=True)
class Placement:
    """Where a turn runs, and its input: what the conversation does not have yet.

    `is_unclaimed` says that the conversation was made for this request, under an id that the client has not seen.
    """

    chat: Conversation | None
    input: list[Json]
    is_unclaimed: bool = False


@dataclass(frozen=True)
class Placer:
    """Places one request. `named` and `project` are from its headers."""

    caller: Caller
    who: Identity
    named: str | None
    project: str | None

    def stored(self, messages: SplitMessages) -> Placement:
        """Record the history before the request. The turn stores the request, so that a refusal leaves none."""
        chosen, similar = self._find(messages)
        id = chosen.conversation_id if chosen else self.named
        history = [*messages.earlier, *messages.request]
        if id is None:
            history = self._masked(history, similar)
        chat = self.caller.conversations.open(id, project=self.project)
        earlier, request = history[: -len(messages.request)], history[-len(messages.request) :]
        if chosen and chosen.replaces:
            # The request may be stored already: its reply failed, or is wanted again.
            chat.record(history, rewind=True)
            newest = chat.messages(limit=1)
            return Placement(chat, [] if newest and newest[0].role in ("user", "tool") else request)
        if earlier and (chosen is None or chosen.adds):
            chat.record(earlier)
        return Placement(chat, request, is_unclaimed=id is None)

    def unstored(self, messages: SplitMessages) -> Placement:
        """Write nothing. A history that differs from its conversation is the turn's input, masked."""
        chosen, similar = self._find(messages)
        chat = self._existing(chosen.conversation_id if chosen else self.named)
        differs = chosen is not None and (chosen.adds or chosen.replaces)
        # Outside its conversation, a turn would be given the memory that is switched off there.
        if chat and not (differs and chat.seen.memory_enabled):
            return Placement(chat, messages.request)
        return Placement(None, self._masked([*messages.earlier, *messages.request], similar))

    def _find(self, messages: SplitMessages) -> tuple[Match | None, list[Match]]:
        """How the history stands to its conversation, if it has one; and to all that it may have been copied from."""
        if not messages.earlier:
            return None, []
        runtime, name = runtime_of(self.caller), self.caller.name
        if self.named is None:
            similar = matching.matches(runtime, name, messages.earlier, self.project)
            chosen = matching.only_one(similar)
        else:
            chosen = matching.match(runtime, name, self.named, messages.earlier) if self._existing(self.named) else None
            similar = [chosen] if chosen else []
        if all(each.unknown_replies for each in ([chosen] if chosen else similar)):
            self.who.require_full_access("Sending a reply that this server did not write", "messages")
        return chosen, similar

    def _masked(self, history: list[Json], similar: list[Match]) -> list[Json]:
        for each in similar:
            history = self.caller.conversations.get(each.conversation_id).masked(history)
        return history

    def _existing(self, id: str | None) -> Conversation | None:
        try:
            return None if id is None else self.caller.conversations.get(id)
        except NotFound:
            return None
