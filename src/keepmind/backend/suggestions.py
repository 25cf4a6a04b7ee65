"""Listing, accepting and dismissing suggestions."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from keepmind._util.checks import check_count, check_id
from keepmind._util.projects import Projects
from keepmind.backend.fact_checks import check_fact
from keepmind.conversations import fact_links
from keepmind.errors import LimitExceeded, NotFound
from keepmind.facts.items import Content
from keepmind.facts.values import Fact
from keepmind.forgetting.ledger import Ledger
from keepmind.learning import expiry
from keepmind.learning.pending import Pending, pending
from keepmind.runtime import Runtime
from keepmind.store.database import Transaction
from keepmind.suggestions import marks, stored
from keepmind.suggestions.marks import Mark
from keepmind.suggestions.values import Acceptance, AcceptResult, Suggestion, SuggestionPage

_BEHIND = (
    "Some messages have not been looked through yet. That goes on in the background; `keepmind index` does it now."
)
_ACCEPTED = "Accepted from a suggestion"


@dataclass(frozen=True)
class LocalSuggestions:
    runtime: Runtime

    def list(self, caller: str, before: str | None, limit: int | None, projects: Projects | None) -> SuggestionPage:
        before = None if before is None else check_id(before, "before")
        limit = None if limit is None else check_count(limit, "limit")
        is_complete = self._catch_up(caller)
        with self.runtime.db.read(caller) as tx:
            found = [each.suggestion for each in pending(self.runtime, tx, caller) if not each.is_known]
        found = [each for each in found if projects is None or each.project in projects]
        rest = [each for each in found if before is None or each.id < before]
        page = tuple(rest[:limit])
        cursor = page[-1].id if len(page) < len(rest) else None
        return SuggestionPage(page, cursor, len(found), None if is_complete else _BEHIND)

    def accept(self, caller: str, ids: Sequence[str], texts: Mapping[str, str]) -> builtins.list[Fact]:
        texts = {id: check_fact(text) for id, text in texts.items()}
        chosen = _require(self._find(caller, ids), ids)
        with self.runtime.ledger(caller) as ledger:
            ledger.require_enabled()
            _require(self._still_pending(ledger.tx, caller, chosen), chosen)
            _settle(ledger.tx, caller, chosen)
            # Oldest first, so that of two updates to one fact the later stands.
            oldest_first = sorted(chosen.items())
            saved = {id: self._save(ledger, each.suggestion, texts.get(id))[0] for id, each in oldest_first}
            return [ledger.get(saved[id]).fact for id in chosen]

    def accept_each(
        self, caller: str, ids: Sequence[str], texts: Mapping[str, str], replacing: Mapping[str, str]
    ) -> builtins.list[Acceptance]:
        texts = {id: check_fact(text) for id, text in texts.items()}
        chosen = self._find(caller, ids)
        outcomes = {id: Acceptance(id, "gone") for id in map(check_id, ids)}
        with self.runtime.ledger(caller) as ledger:
            ledger.require_enabled()
            for id, each in sorted(self._still_pending(ledger.tx, caller, chosen).items()):
                if id in replacing and replacing[id] != each.suggestion.replaces:
                    outcomes[id] = Acceptance(id, "changed")
                    continue
                try:
                    fact_id, result = self._save(ledger, each.suggestion, texts.get(id))
                    outcomes[id] = Acceptance(id, result, fact_id)
                except LimitExceeded:
                    outcomes[id] = Acceptance(id, "no_room")
            _settle(ledger.tx, caller, {id: each for id, each in chosen.items() if outcomes[id].fact_id})
        return [*outcomes.values()]

    def dismiss(self, caller: str, ids: Sequence[str]) -> int:
        chosen = _require(self._find(caller, ids), ids)
        with self.runtime.db.write(caller) as tx:
            _require(self._still_pending(tx, caller, chosen), chosen)
            _settle(tx, caller, chosen)
        return len(chosen)

    def _catch_up(self, caller: str) -> bool:
        expiry.catch_up(self.runtime, caller)
        return self.runtime.backlog.catch_up(caller)

    def _find(self, caller: str, ids: Sequence[str]) -> dict[str, Pending]:
        """It reads all of the caller's statements, which a write transaction should not wait for."""
        wanted = [check_id(id) for id in ids]
        self._catch_up(caller)
        with self.runtime.db.read(caller) as tx:
            return _picked(pending(self.runtime, tx, caller), wanted)

    def _still_pending(self, tx: Transaction, caller: str, chosen: dict[str, Pending]) -> dict[str, Pending]:
        """Those that have not gone since they were found, as they are now."""
        places = [place for each in chosen.values() if each.suggestion.origin == "statement" for place in each.places]
        return _picked(pending(self.runtime, tx, caller, places), chosen)

    def _save(self, ledger: Ledger, suggestion: Suggestion, text: str | None) -> tuple[str, AcceptResult]:
        """Returns the fact's id, and what was done. If there is no room, it raises before it writes."""
        text, by = text or suggestion.text, ledger.author
        reason = suggestion.reason or _ACCEPTED
        result: AcceptResult
        if suggestion.fact_id:
            old = ledger.get(suggestion.fact_id)
            fact = ledger.save(old, Content.of(old.fact)._replace(text=text), reason=reason, actor=by).fact
            result = "merged" if ledger.join_equal() else "known" if text == old.fact.text else "updated"
        elif same := ledger.with_text(text, suggestion.project):
            fact, result = same[0].fact, "known"
        else:
            ledger.require_room(self.runtime.settings.facts.limit, project=suggestion.project)
            content = Content(text, suggestion.topic, project=suggestion.project)
            fact, result = ledger.save(None, content, reason=reason, actor=by).fact, "added"
        if suggestion.source:
            fact_links.add(ledger.tx, by, fact.id, [suggestion.source.message_id])
        return fact.id, result


def _settle(tx: Transaction, caller: str, chosen: dict[str, Pending]) -> None:
    """Take them off the list for good."""
    marks.add(tx, caller, (Mark(id, "decided", *span) for each in chosen.values() for id, span in each.places))
    stored.erase(tx, caller, (id for id, each in chosen.items() if each.suggestion.origin != "statement"), "decided")


def _picked(found: list[Pending], ids: Iterable[str]) -> dict[str, Pending]:
    by_id = {id: each for each in found for id in each.ids}
    return {id: by_id[id] for id in ids if id in by_id}


def _require(found: dict[str, Pending], ids: Iterable[str]) -> dict[str, Pending]:
    if missing := [id for id in map(check_id, ids) if id not in found]:
        raise NotFound(f"There is no suggestion with the id {missing[0]!r}.", param="id")
    return found
