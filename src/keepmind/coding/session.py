"""One event in a coding agent's session: what the agent is told, and what is recorded."""

from dataclasses import replace

from keepmind._util import coding_sessions
from keepmind._util.coding_prompts import title_of, typed_in_claude_code, typed_in_codex
from keepmind._util.secrets import mask_secrets
from keepmind.coding import telling, windows
from keepmind.coding.events import PROMPT, START, Event
from keepmind.contexts.replay import own_text
from keepmind.conversations import catalog, erased, reading
from keepmind.conversations.writing import without_reply
from keepmind.facts.reader import FactReader
from keepmind.messages.drafts import Draft, read_message
from keepmind.runtime import Runtime
from keepmind.store import callers
from keepmind.store.database import Transaction

_EMPTIED_BY = ("compact", "clear")


class Session:
    """The session that an event belongs to, as the store knows it."""

    def __init__(self, runtime: Runtime, caller: str, event: Event) -> None:
        self._runtime, self._caller, self._event = runtime, caller, event
        self._id, self._scope = coding_sessions.conversation_id(event.session), runtime.scope_of(caller)
        with runtime.db.read() as tx:
            first = catalog.find(tx, caller, self._id)
            self._place = coding_sessions.place_of(event.session, event.folder, first.project if first else None)
            info = catalog.find(tx, caller, self._place.conversation)
            self._is_on = self._scope.is_on_for(tx, caller) and (info is None or info.memory_enabled)
            self._last_position = catalog.last_position(tx, caller, info.id) if info else 0
            self._window = windows.read(tx, caller, self._id)

    def handle(self) -> str:
        """Act on the event, and return the text for the model, which may be empty."""
        event = self._event
        if not self._is_on or self._window.is_excluded:
            return ""
        if coding_sessions.is_excluded(event.folder, self._runtime.settings.coding.exclude):
            # What the agent has read there can come up again after it has changed folders.
            self._window.is_excluded = True
            self._record([])
            return ""
        return self._start() if event.name == START else self._prompt() if event.name == PROMPT else self._stop()

    def _start(self) -> str:
        if self._event.text in _EMPTIED_BY:
            starts = self._window.starts | {self._place.conversation: self._last_position + 1}
            self._window = replace(self._window, facts={}, spans={}, starts=starts)
        text = telling.tell(self._runtime, self._caller, self._place, self._window, None)
        self._record([])
        return text

    def _prompt(self) -> str:
        """The prompt is stored before its turn ends, so that "forget that" finds it."""
        typed = _kept_of(typed_in_codex(typed_in_claude_code(self._event.text)))
        text = telling.tell(self._runtime, self._caller, self._place, self._window, typed) if typed else ""
        self._window.is_asked = True
        self._record(_drafts(user=typed))
        return text

    def _stop(self) -> str:
        missed = "" if self._window.is_asked or self._event.continues else self._missed_prompt()
        self._window.is_asked = False
        self._record(_drafts(user=missed, assistant=_kept_of(self._event.text)))
        self._runtime.backlog.catch_up(self._caller, most_batches=1)
        return ""

    def _missed_prompt(self) -> str:
        """The prompt of a turn whose first hook failed or did not run, from the agent's own transcript."""
        from keepmind.coding.transcripts import last_prompt

        prompt = last_prompt(self._event.transcript, self._place.conversation, self._runtime.settings.coding.exclude)
        with self._runtime.db.read(self._caller, within=self._place.conversation) as tx:
            newest = reading.span(tx, self._caller, self._place.conversation, limit=2, newest=True)
            is_stale = self._has_something_gone(tx)
        return "" if is_stale or any(message.text == prompt for message in newest) else prompt

    def _record(self, drafts: list[Draft]) -> None:
        """Store the messages and the window together."""
        with self._runtime.db.write(self._caller, within=self._place.conversation) as tx:
            # The reply to "forget that …" usually repeats it, and no text is left to check the reply against.
            if drafts:
                self._append(tx, list(map(without_reply, drafts)) if self._has_something_gone(tx) else drafts)
            state = callers.ensure(tx, self._caller)
            # An agent also starts anew in the middle of a turn, after compacting.
            if self._event.name != START or not self._window.is_asked:
                self._window.counters = [state.index_epoch, self._scope.state(tx).fact_position]
            windows.write(tx, self._caller, self._id, self._window)

    def _has_something_gone(self, tx: Transaction) -> bool:
        """Whether a fact was forgotten, or a message withheld or erased, since the session's last event."""
        if not self._window.counters:
            return False
        index_epoch, fact_position = self._window.counters
        changes = FactReader(tx, self._scope).log(after=fact_position)
        is_forgotten = any(change.kind == "tombstone" for change in changes)
        return is_forgotten or callers.state(tx, self._caller).index_epoch != index_epoch

    def _append(self, tx: Transaction, drafts: list[Draft]) -> None:
        caller, id = self._caller, self._place.conversation
        first = drafts[0].as_message("", id, 0)
        if (info := catalog.find(tx, caller, id)) is None:
            info = catalog.create(tx, caller, id, None)
            if first.role == "user" and (title := title_of(first.text)):
                catalog.set_name(tx, caller, id, catalog.free_name(tx, caller, title), by_model=True)
        if info.project is None:
            catalog.set_options(tx, caller, id, {"project": self._place.project})
        # An import of the agent's transcript then knows what was erased here.
        erased.start(tx, caller, id)
        last = reading.span(tx, caller, id, limit=1, newest=True)
        is_repeat = [(each.role, each.text) for each in last] == [(first.role, first.text)]
        self._runtime.transcripts.append(tx, caller, id, drafts[1:] if is_repeat else drafts)


def _kept_of(text: str) -> str:
    return mask_secrets(own_text(text).strip())


def _drafts(**said: str) -> list[Draft]:
    return [read_message({"role": role, "content": text}, f"The {role}'s text") for role, text in said.items() if text]
