"""Recording a history: reading the transcript, carrying out the plan, and masking the client's copy."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from keepmind.conversations import archives, erased, reading
from keepmind.conversations.erased import ErasedPlace, State
from keepmind.messages.drafts import Draft, read_message
from keepmind.messages.masks import Mask
from keepmind.messages.message import Message
from keepmind.recording import entries, masking, planning
from keepmind.recording.entries import PROMPT_NOTE, Entry, has_same_id
from keepmind.recording.planning import Plan
from keepmind.recording.values import Outcome
from keepmind.runtime import Runtime
from keepmind.store.database import Transaction

# A transcript may hold more messages than its client does. Older ones are read only if these do not place the history.
_SLACK = 32


class Recorder:
    """One history, as Chat Completions messages, and the conversation that follows it."""

    def __init__(self, runtime: Runtime, caller: str, id: str, messages: Sequence[Mapping[str, Any]]) -> None:
        self._runtime, self._caller, self._id = runtime, caller, id
        self._messages = messages
        self._history = entries.of_history(messages)

    def compare(self, *, rewind: bool) -> Outcome:
        """What a model may see of the history. Nothing is stored."""
        with self._runtime.db.read(self._caller, within=self._id) as tx:
            return self._outcome(tx, self._plan(tx, self._state(tx), rewind=rewind), [])

    def preview(self) -> tuple[list[Entry], Plan]:
        """The history's entries, and what recording it with `rewind` would do."""
        with self._runtime.db.read(self._caller, within=self._id) as tx:
            return self._history, self._plan(tx, self._state(tx), rewind=True)

    def record(self, *, rewind: bool) -> Outcome:
        with self._runtime.db.read(self._caller, within=self._id) as tx:
            state = self._state(tx)
            plan = self._plan(tx, state, rewind=rewind)
            if state.recorded and not plan.changes:
                return self._outcome(tx, plan, [])
        # Drafts are made outside the write, which plans again only if another got there first.
        drafts = self._drafts(plan)
        with self._runtime.db.write(self._caller, within=self._id) as tx:
            if (now := self._state(tx)) != state:
                plan = self._plan(tx, now, rewind=rewind)
                drafts = self._drafts(plan)
            if not now.recorded:
                erased.start(tx, self._caller, self._id)
                if plan.new and not plan.pairs:
                    erased.start_afresh(tx, self._caller, self._id)
            return self._outcome(tx, plan, self._carry_out(tx, plan, drafts))

    def _state(self, tx: Transaction) -> State:
        return erased.state(tx, self._caller, self._id)

    def _plan(self, tx: Transaction, state: State, *, rewind: bool) -> Plan:
        if (after := state.last_position - 2 * len(self._history) - _SLACK) > 0:
            plan = planning.plan(self._history, self._transcript(tx, state, after), from_start=False, rewind=rewind)
            if plan.is_anchored and not plan.replaced:
                return plan
        return planning.plan(self._history, self._transcript(tx, state, 0), from_start=True, rewind=rewind)

    def _transcript(self, tx: Transaction, state: State, after: int) -> list[Entry]:
        """All that has stood after a position, and the system prompts before it."""
        key = (tx, self._caller, self._id)
        found: dict[int, Entry] = {}
        for archive_id in (reading.LIVE, *archives.ids(*key)):
            messages = reading.span(*key, after=after, limit=reading.END, archive_id=archive_id)
            if after and archive_id != reading.REPLACED and self._history and self._history[0].kind == "system":
                messages += reading.system_messages(*key, limit=reading.END, archive_id=archive_id)
            found |= {message.position: entries.of_message(message) for message in messages}
        for place in erased.places(*key, after=-reading.END):
            if place.position > after or not after or place.kind == "system":
                found[place.position] = entries.of_place(place)
        # These were erased before the first recording, or before an export.
        gaps = (at for at in range(state.last_position, after, -1) if at not in found)
        for position in list(itertools.islice(gaps, len(self._history) + _SLACK)):
            found[position] = entries.of_place(ErasedPlace(position, "unknown", None))
        return entries.without_shared_ids([found[position] for position in sorted(found)])

    def _drafts(self, plan: Plan) -> dict[Entry, Draft | None]:
        """A draft for each message to store, or `None` for one that was erased or cleared and only keeps its place."""
        drafts: dict[Entry, Draft | None] = {}
        for entry in (*plan.prompts, *plan.new):
            if any(not (copy.is_live or copy.is_replaced) for copy in plan.pairs.get(entry, ())):
                drafts[entry] = None
                continue
            notes = {PROMPT_NOTE: True} if entry in plan.prompts else None
            copies = [copy.message for copy in plan.pairs.get(entry, ()) if copy.message]
            draft = read_message(entry.given, f"history[{entry.number}]", notes=notes)
            drafts[entry] = masking.inheriting(draft, [*copies, *plan.replaced])
        return drafts

    def _carry_out(self, tx: Transaction, plan: Plan, drafts: Mapping[Entry, Draft | None]) -> list[Message]:
        """Returns the new messages, and pairs them in the plan."""
        key, stored = (tx, self._caller, self._id), []
        archives.swap_ending(*key, plan.replaced, plan.returned)
        for is_gap, group in itertools.groupby(drafts, lambda entry: drafts[entry] is None):
            run = list(group)
            if is_gap:
                for entry in run:
                    erased.leave_gap(*key, entry.kind, entry.source_id)
                continue
            messages = self._runtime.transcripts.append(*key, list(filter(None, map(drafts.get, run))), origin="record")
            plan.pairs |= {entry: (entries.of_message(new),) for entry, new in zip(run, messages, strict=True)}
            stored += messages
        return stored

    def _outcome(self, tx: Transaction, plan: Plan, stored: list[Message]) -> Outcome:
        copies = {entry: [c.message for c in plan.pairs.get(entry, ()) if c.message] for entry in self._history}
        known = [message for each in copies.values() for message in each]
        current = {message.id: message for message in self._current(tx, known, plan, stored)}
        masks: list[Mask | None] = list(map(masking.mask_for_blocks, self._messages))
        for entry, found in copies.items():
            copies[entry] = [current[message.id] for message in found]
            mask = masking.mask_for(entry, copies[entry]) if found else self._mask_if_erased(entry, plan)
            masks[entry.number] = masking.together(mask, masks[entry.number])
        live = {entry: found for entry, found in copies.items() if found and found[0].archive_id is None}
        requests = [found[0].id for entry, found in live.items() if entry.kind == "user"]
        unstored = set() if stored else {*plan.new, *plan.prompts}.difference(plan.pairs)
        return Outcome(
            tuple(current[message.id] for message in stored),
            tuple(masks),
            len(plan.replaced),
            len(copies) - len(live) - len(unstored),
            _start_of_last_run(live, plan),
            requests[-1] if requests else None,
        )

    def _current(self, tx: Transaction, known: list[Message], plan: Plan, stored: list[Message]) -> list[Message]:
        """The messages as they are now. Storing the result of a forget withholds from the turn before it too."""
        if plan.returned or any(map(masking.holds_memory_result, stored)):
            fresh = reading.by_id(tx, self._caller, [message.id for message in known])
            known = [fresh[message.id] for message in known]
        return self._runtime.resolve(tx, self._caller, known)

    def _mask_if_erased(self, entry: Entry, plan: Plan) -> Mask | None:
        if (places := plan.pairs.get(entry)) is None:
            return None
        # By its place alone, a new request cannot be told from an erased one. The person is sending it now.
        is_request = entry is self._history[-1] and entry.kind == "user" and not has_same_id(entry, places[0])
        return None if is_request else masking.mask_for_erased(entry)


def _start_of_last_run(live: Mapping[Entry, list[Message]], plan: Plan) -> str | None:
    """The first of the newest messages that the history holds with no stored speech missing between them."""
    held = {message.id for found in live.values() for message in found}
    cut = max((each.position for each in plan.spoken if each.id not in held), default=0)
    return next((found[0].id for entry, found in live.items() if entry.is_speech and found[0].position > cut), None)
