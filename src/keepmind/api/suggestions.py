"""`Suggestions`: what may be worth keeping as a fact."""

from __future__ import annotations

import builtins
from collections.abc import Iterable

from keepmind._util.projects import narrowed_to
from keepmind.backend.protocol import Backend
from keepmind.errors import InvalidInput
from keepmind.facts.values import Fact
from keepmind.suggestions.values import SuggestionPage


class Suggestions:
    """What one caller said that may be worth keeping, for a person to accept or dismiss. It is `caller.suggestions`.

    Example:
        for suggestion in alice.suggestions.list():
            print(suggestion.text)
        alice.suggestions.accept(suggestion.id, text="Is allergic to peanuts")
    """

    def __init__(self, backend: Backend, caller: str) -> None:
        self._backend = backend
        self._caller = caller

    def list(
        self, limit: int | None = None, before: str | None = None, *, project: str | None = None
    ) -> SuggestionPage:
        """The suggestions, newest first. There are none while memory is off.

        Args:
            limit: The most to return. By default, all.
            before: The `cursor` of the previous page.
            project: Only the general ones and this project's. By default, all.
        """
        return self._backend.suggestions.list(self._caller, before, limit, narrowed_to(project))

    def accept(self, id: str, text: str | None = None) -> Fact:
        """Save a suggestion as a fact, or as the update that it proposes. Its message becomes the fact's source.

        Args:
            id: The suggestion's id.
            text: Your own wording, in place of the suggested one.

        Raises:
            NotFound: There is no such suggestion, or no longer.
            LimitExceeded: There is no room under `facts.limit`. The suggestion stays.
        """
        return self._backend.suggestions.accept(self._caller, [id], {} if text is None else {str(id): text})[0]

    def accept_many(self, ids: Iterable[str]) -> builtins.list[Fact]:
        """Accept all of these, or none if one fails. The errors are those of `accept`.

        Args:
            ids: The suggestions' ids.
        """
        return self._backend.suggestions.accept(self._caller, _listed(ids), {})

    def dismiss(self, id: str) -> None:
        """Never suggest or learn it again. The message stays as it is.

        Args:
            id: The suggestion's id.

        Raises:
            NotFound: There is no such suggestion, or no longer.
        """
        self._backend.suggestions.dismiss(self._caller, [id])

    def dismiss_many(self, ids: Iterable[str]) -> int:
        """Dismiss all of these, or none if one is not found. Returns how many they were.

        Args:
            ids: The suggestions' ids.
        """
        return self._backend.suggestions.dismiss(self._caller, _listed(ids))


def _listed(ids: Iterable[str]) -> list[str]:
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise InvalidInput("ids must be a list of suggestions' ids.", param="ids")
    return list(ids)
