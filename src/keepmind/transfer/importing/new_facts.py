"""Storing other systems' facts. Those that have no room wait as suggestions."""

from collections import Counter
from dataclasses import replace

from keepmind import limits
from keepmind._util.checks import check_text
from keepmind._util.clock import now_micros, to_micros
from keepmind._util.projects import check_project
from keepmind._util.secrets import refusal_of
from keepmind.errors import Conflict, InvalidInput, LimitExceeded
from keepmind.facts.items import Content, same_text, sameness
from keepmind.facts.reader import FactReader
from keepmind.forgetting.ledger import Ledger
from keepmind.memory_md.markers import Marker, reference
from keepmind.runtime import Runtime
from keepmind.transfer import batches, marks
from keepmind.transfer.importing.overflow import Overflow
from keepmind.transfer.readers.fields import label_of
from keepmind.transfer.readers.records import ReadFact
from keepmind.transfer.report import Tally

_FORMAT_NAMES = {
    "mem0": "mem0",
    "mcp": "an MCP memory file",
    "claude": "Claude",
    "chatgpt": "ChatGPT",
    "keepmind": "keepmind",
}

_FACTS_AT_ONCE = 50


def refuse_past_limit(limit: int, held: int, adding: int, whose: str = "Memory", project: str | None = None) -> None:
    """Raise `LimitExceeded` if `adding` facts to the `held` ones would pass `limit`. A limit of 0 means none."""
    if limit and adding > 0 and held + adding > limit:
        raise LimitExceeded(
            f"{whose} holds {held:,} facts{f' in the project {project!r}' if project else ''} and the import would add "
            f"{adding:,}, which passes the limit of {limit:,}. "
            f"Nothing was imported. Raise the setting facts.limit to {held + adding} or more, or to 0 for no limit.",
            param="facts.limit",
        )


class FactImporter:
    """Imports facts. Pass each to `gather`, then call `check`, and then `save`."""

    def __init__(self, runtime: Runtime, caller: str, tally: Tally) -> None:
        self._runtime, self._caller, self._tally = runtime, caller, tally
        self._scope, self._limit = runtime.scope_of(caller), runtime.settings.facts.limit
        self._given: list[ReadFact] = []
        self._wanted: list[ReadFact] = []
        self._budget = batches.MemoryBudget("The facts")
        self._new = Counter[str | None]()
        self._planned = Counter[str | None]()
        self._overflow = Overflow(caller, tally, self._limit)
        self._times = Counter[int]()

    def gather(self, fact: ReadFact) -> None:
        """Keep a fact for saving, or report it as skipped if it is not valid."""
        try:
            text = check_text(fact.text, "The fact", limits.FACT_CHARS)
            project = check_project(fact.project, "Its project")
        except (InvalidInput, LimitExceeded) as error:
            self._tally.skip(fact.where, error.message)
            return
        if fact.format != "keepmind" and fact.expires_at and to_micros(fact.expires_at) <= now_micros():
            self._tally.skip(fact.where, "It has expired.")
            return
        topic = label_of(fact.topic)
        is_filtered = fact.format != "keepmind" and not self._runtime.settings.facts.allow_secrets
        if is_filtered and (refusal := refusal_of(text) or refusal_of(topic or "")):
            self._tally.skip(fact.where, refusal)
            return
        if topic and len(topic) > limits.NAME_CHARS:
            self._tally.warn(f"The topic {topic[:40]!r}… is shortened to the limit of {limits.NAME_CHARS} characters.")
            topic = topic[: limits.NAME_CHARS].rstrip()
        id = Marker.read(fact.marker).fact if fact.marker else fact.id
        if id is None:
            self._tally.warn_of_missing_ids()
        self._budget.count(text)
        self._given.append(replace(fact, text=text, topic=topic, id=id, project=project))

    def check(self, planned: Counter[str | None]) -> None:
        """Work out which facts are new. `planned` is how many more keepmind's own exports will add.

        Raises:
            Conflict: The caller's memory is off.
            LimitExceeded: The facts of keepmind's own exports would pass `facts.limit`.
        """
        if not self._given:
            return
        if len(users := {fact.user for fact in self._given if fact.user}) > 1:
            self._tally.warn(
                f"The memories belong to {len(users):,} different users, and all go to {self._caller}. "
                "To keep them apart, import each user's own export as that caller."
            )
        with self._runtime.db.read() as tx:
            if not self._scope.is_on_for(tx, self._caller):
                if any(fact.format != "chatgpt" for fact in self._given):
                    raise Conflict(
                        "Memory is turned off for this caller, so no fact can be imported. Turn it on first."
                    )
                # These lie inside the conversations, which could not be imported without them.
                for fact in self._given:
                    self._tally.skip(fact.where, "Memory is turned off for this caller.")
                return
            stored = self._runtime.facts_of(tx, self._caller).by_id.values()
            living = {id: cached.record.fact.text for cached in stored for id in cached.record.ids}
            reader = FactReader(tx, self._scope)
            forgotten, expired = reader.forgotten(), reader.unswept().union(reader.swept())
            formats = {each.format for each in self._given}
            known = {format: marks.find(tx, self._scope.key, format) for format in formats}
            self._overflow.load(tx, formats)
        ours = {name: id for id in (*living, *forgotten, *expired) for name in (id, reference(id))}
        texts = {sameness(cached.record.fact) for cached in stored}
        held = Counter(cached.record.fact.project for cached in stored)
        new: list[ReadFact] = []
        for fact in self._given:
            earlier = (known[fact.format].get(fact.id) or ours.get(fact.id)) if fact.id else None
            if earlier is None:
                is_new = (said := sameness(_content(fact))) not in texts
                if is_new and self._overflow.was_turned_down(fact):
                    self._tally.skip(
                        fact.where, "It waited as a suggestion, and has been dismissed or forgotten since."
                    )
                    continue
                texts.add(said)
                new += [fact] if is_new else []
                self._tally.already_there += not is_new
                self._wanted += [fact] if is_new or fact.id else []
            elif earlier not in living:
                self._tally.skip(
                    fact.where, "It has expired." if earlier in expired else "It has been forgotten since."
                )
            elif same_text(living[earlier]) != same_text(fact.text):
                self._tally.skip(fact.where, f"It is here already as {earlier}, which reads differently and was kept.")
            else:
                self._tally.already_there += 1
        self._planned = planned
        self._share_room(new, held)

    def _share_room(self, new: list[ReadFact], held: Counter[str | None]) -> None:
        """Give the room to our own exports, then to what has a pin or an expiry, which a suggestion cannot keep."""
        self._new = Counter(fact.project for fact in new if fact.format == "keepmind")
        for project, adding in (self._new + self._planned).items():
            refuse_past_limit(self._limit, held[project], adding, project=project)
        others = (fact for fact in new if fact.format != "keepmind")
        waiting = set()
        for fact in sorted(others, key=lambda fact: not (fact.pinned or fact.expires_at)):
            if self._has_room(fact, held[fact.project] + self._new[fact.project]):
                self._new[fact.project] += 1
            else:
                self._overflow.add(fact, _reason(fact))
                waiting.add(sameness(_content(fact)))
        self._wanted = [fact for fact in self._wanted if sameness(_content(fact)) not in waiting]

    def _has_room(self, fact: ReadFact, held: int) -> bool:
        return not self._limit or held + self._planned[fact.project] < self._limit

    def save(self, watch: batches.ErasureWatch, *, dry_run: bool) -> None:
        """Store the new facts, or in a dry run count them."""
        if dry_run:
            self._tally.facts += self._new.total()
            self._overflow.report()
            return
        # Under a limit, one transaction keeps a racing writer from leaving the file half imported.
        step = max(len(self._wanted), 1) if self._limit else _FACTS_AT_ONCE
        for start in range(0, len(self._wanted), step):
            with self._runtime.ledger(self._caller) as ledger:
                ledger.require_enabled()
                watch.check(ledger.tx, self._caller)
                added = Counter(fact.project for fact in self._wanted[start : start + step] if self._save(ledger, fact))
                for project, count in added.items():
                    refuse_past_limit(self._limit, ledger.count_in(project) - count, count, project=project)
            self._tally.facts += added.total()
        for facts in self._overflow.batches():
            with self._runtime.ledger(self._caller) as ledger:
                ledger.require_enabled()
                watch.check(ledger.tx, self._caller)
                self._overflow.save(ledger.tx, facts)
        self._overflow.report()

    def _save(self, ledger: Ledger, fact: ReadFact) -> bool:
        """Store and mark one fact, and return whether it was new."""
        marked = marks.find(ledger.tx, ledger.scope.key, fact.format, [fact.id]) if fact.id else {}
        if same := ledger.with_text(fact.text, fact.project):
            id = same[0].id
        elif marked and not ledger.records(marked.values()):
            return False
        elif self._limit and fact.format != "keepmind" and not self._has_room(fact, ledger.count_in(fact.project)):
            # Another writer has taken the room since the check.
            self._overflow.add(fact, _reason(fact))
            return False
        else:
            self._overflow.withdraw(ledger.tx, fact)
            at = to_micros(fact.created_at) if fact.created_at else None
            if at is not None:
                # Facts are listed by time, so equal times are set a microsecond apart to keep the file's order.
                self._times[at] += 1
                at += self._times[at] - 1
            id = ledger.save(None, _content(fact), reason=_reason(fact), actor=ledger.author, at=at).fact.id
        if fact.id and not marked:
            marks.add(ledger.tx, ledger.scope.key, fact.format, {fact.id: id})
        return not same


def _reason(fact: ReadFact) -> str:
    return f"Imported from {_FORMAT_NAMES.get(fact.format, 'a memory file')}"


def _content(fact: ReadFact) -> Content:
    expires_at = None if fact.expires_at is None else to_micros(fact.expires_at)
    return Content(fact.text, fact.topic, fact.pinned, fact.project, fact.metadata, expires_at)
