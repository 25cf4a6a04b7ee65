"""`Suggestions`: what may be worth keeping as a fact."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping

from keepmind._util.projects import narrowed_to
from keepmind.backend.protocol import Backend
from keepmind.errors import InvalidInput
from keepmind.facts.values import Fact
from keepmind.suggestions.values import Acceptance, SuggestionPage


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

    def accept_each(
        self, ids: Iterable[str], *, texts: Mapping[str, str] | None = None, replacing: Mapping[str, str] | None = None
    ) -> builtins.list[Acceptance]:
        """Accept those that can be, and say what came of each. If there is not room for all, the oldest get it.

        Args:
            ids: The suggestions' ids.
            texts: Your own wordings, by the suggestion's id.
            replacing: The `replaces` that you showed, by the suggestion's id. A fact that says otherwise now is left.

        Example:
            ids = [each.id for each in alice.suggestions.list()]
            waiting = [each.id for each in alice.suggestions.accept_each(ids) if each.result == "no_room"]
        """
        by_id = _by_id(texts, "texts"), _by_id(replacing, "replacing")
        return self._backend.suggestions.accept_each(self._caller, _listed(ids), *by_id)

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


def _by_id(texts: Mapping[str, str] | None, param: str) -> dict[str, str]:
    if not isinstance(texts, Mapping | None):
        raise InvalidInput(f"{param} must map suggestions' ids to texts.", param=param)
    return dict(texts or {})
