"""Storing other systems' conversations."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from keepmind import limits
from keepmind._util.clock import new_id, now_micros, to_micros
from keepmind.conversations import catalog, reading
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.messages.drafts import Draft, read_message
from keepmind.runtime import Runtime
from keepmind.store.database import Transaction
from keepmind.transfer import marks
from keepmind.transfer.batches import Batch, ErasureWatch, is_full
from keepmind.transfer.importing import sessions
from keepmind.transfer.importing.likeness import ChatMatcher, says_the_same
from keepmind.transfer.readers.fields import title_from
from keepmind.transfer.readers.records import ReadConversation, ReadMessage
from keepmind.transfer.report import Tally

_NUMBERED_BY_PEOPLE = ("chat", "sharegpt")


@dataclass
class _ChatState:
    """What is known of one conversation in the files, across its stretches.

    Attributes:
        source: The source of its marks.
        identified: Whether it has an id that can be trusted.
        count: How many of its messages have been read.
        reported: Whether the report says already that it was deleted.
        pieces: For a message that came in pieces, the items of the later ones.
    """

    source: str
    identified: bool
    count: int = 0
    reported: bool = False
    pieces: dict[str, list[str]] = field(default_factory=dict)


class UniqueNames:
    """Makes conversation names unique by adding a number. It remembers the last number of each title."""

    def __init__(self, caller: str) -> None:
        self._caller = caller
        self._numbers: dict[str, int] = {}

    def free(self, tx: Transaction, title: str | None) -> str | None:
        """Return `title`, or if that is taken, `title` with the next free number."""
        if title is None:
            return None
        name = title
        while catalog.id_named(tx, self._caller, name) is not None:
            self._numbers[title] = self._numbers.get(title, 1) + 1
            name = f"{title[: limits.NAME_CHARS - 8].rstrip()} {self._numbers[title]}"
        return name


class ChatImporter:
    """Imports conversations. Pass each to `survey`, then each to `add` in the same order, and then call `finish`."""

    def __init__(self, runtime: Runtime, caller: str, tally: Tally, watch: ErasureWatch, *, dry_run: bool) -> None:
        database, self._transcripts = runtime.db, runtime.transcripts
        self._database, self._caller, self._tally, self._dry_run = database, caller, tally, dry_run
        self._matcher = ChatMatcher(database, caller)
        self._earlier_sources: dict[str, str] | None = None
        self._trusted: dict[str, bool] = {}
        self._first_words: dict[str, int] = {}
        self._states: dict[str, _ChatState] = {}
        self._rehearsed: set[int] = set()
        self._names = UniqueNames(caller)
        self._forks = sessions.Forks(caller)
        self._batch = Batch(database, caller, watch)

    def survey(self, chat: ReadConversation) -> None:
        """In the first pass: work out how to recognise the conversation if it was imported before."""
        if chat.format in _NUMBERED_BY_PEOPLE and chat.id and chat.key not in self._trusted:
            self._trusted[chat.key] = self._id_can_be_trusted(chat)
        if not self._is_identified(chat):
            self._matcher.see(chat.key, valid_drafts(chat.messages))
        elif chat.format == "claude-code":
            with self._database.read(self._caller) as tx:
                self._forks.survey(tx, chat, _source(chat))

    def _is_identified(self, chat: ReadConversation) -> bool:
        return chat.id is not None and self._trusted.get(chat.key, True)

    def _id_can_be_trusted(self, chat: ReadConversation) -> bool:
        """Tell whether no other conversation has used this id, judging by the first message.

        People number the conversations in each of their own files from 1.
        """
        first = chat.messages[0] if chat.messages else None
        draft = next(valid_drafts(chat.messages[:1]), None)
        if first is None or draft is None:
            return True
        source = _source(chat)
        if self._first_words.setdefault(source, hash(draft.body)) != hash(draft.body):
            return False
        with self._database.read(self._caller) as tx:
            targets = marks.find(tx, self._caller, source, [first.id or "#1"])
            stored = reading.by_id(tx, self._caller, targets.values())
        return all(says_the_same(message, draft) for message in stored.values())

    def add(self, chat: ReadConversation) -> None:
        """In the second pass: store the conversation's new messages, or in a dry run count them."""
        if not chat.messages:
            self._tally.skip(chat.where, "It has no visible messages.")
            return
        state = self._state_of(chat)
        items = self._name_items(chat, state)
        with self._database.read(self._caller) as tx:
            known = marks.find(tx, self._caller, state.source, [marks.ITSELF, *items])
            deleted = marks.ITSELF in known and not catalog.find(tx, self._caller, known[marks.ITSELF])
            is_open = bool(chat.is_session and not deleted and items.keys() - known.keys())
            overlap = self._forks.overlap(tx, chat, state.source, items, known) if is_open else sessions.Overlap()
        if deleted or overlap.was_deleted:
            if not state.reported:
                self._tally.skip(chat.where, "It was here before, and has been deleted since.")
            state.reported = True
            return
        if chat.title and len(chat.title) > limits.NAME_CHARS:
            self._tally.warn(f"{chat.where}: its title is shortened to the limit of {limits.NAME_CHARS} characters.")
            chat = replace(chat, title=chat.title[: limits.NAME_CHARS].rstrip())
        if overlap.inherited:
            items = {item: message for item, message in items.items() if item not in overlap.inherited}
            chat = replace(chat, title=title_from(list(items.values()))) if chat.title_is_derived else chat
        self._tally.already_there += len(
            {id for item, id in (known | overlap.recorded.stored).items() if item in items}
        )
        known |= self._take_in(replace(chat, messages=[]), state.source, overlap, known.get(marks.ITSELF))
        new = {}
        for group in sessions.replies({item: message for item, message in items.items() if item not in known}):
            new[group[0]] = sessions.joined([items[item] for item in group])
            state.pieces |= {group[0]: group[1:]} if group[1:] else {}
        for drafts in self._drafts(chat, new):
            if self._dry_run:
                self._rehearse(state.source, drafts, exists=marks.ITSELF in known)
            else:
                step = partial(self._write, replace(chat, messages=[]), state, drafts)
                self._batch.add(step, len(drafts) + 5, sum(len(draft.body) for draft in drafts.values()))

    def _take_in(
        self, chat: ReadConversation, source: str, overlap: sessions.Overlap, id: str | None
    ) -> dict[str, str]:
        """Mark and report what a hook or a fork has of a session, which is the conversation `id` if it was imported."""
        recorded = overlap.recorded
        for count, reason in (
            (len(set(recorded.erased.values())), "Some of its messages were recorded, and have been erased since"),
            (len(recorded.remarks), "Some of the agent's remarks may repeat what was forgotten or erased here"),
            (len(overlap.inherited), "It is a fork, and some of its messages belong to another session"),
        ):
            if count:
                self._tally.skip(chat.where, f"{reason} ({count:,}).")
        if not (overlap.exists and chat.id):
            return {}
        targets = {marks.ITSELF: id or chat.id} | recorded.stored | recorded.erased | recorded.remarks
        if not self._dry_run:
            self._batch.add(partial(self._mark, chat, source, targets), len(targets))
            if id is None and recorded.is_intact and chat.title:
                self._batch.add(partial(self._name, chat), 1)
        return targets

    def _name(self, chat: ReadConversation, tx: Transaction) -> None:
        """A hook knows no title, so what it has begun gets the transcript's, unless a person has named it."""
        info = catalog.find(tx, self._caller, chat.id or "")
        if (
            info
            and info.name != chat.title
            and (info.name is None or (info.named_by_model and not chat.title_is_quoted))
        ):
            name = self._names.free(tx, chat.title)
            catalog.set_name(tx, self._caller, info.id, name, by_model=chat.title_is_derived)

    def _mark(self, chat: ReadConversation, source: str, targets: dict[str, str], tx: Transaction) -> None:
        self._forks.mark(tx, chat, targets)
        known = marks.find(tx, self._caller, source, targets)
        marks.add(tx, self._caller, source, {item: id for item, id in targets.items() if item not in known})

    def finish(self) -> None:
        """Commit what is still waiting."""
        self._batch.commit()

    def _state_of(self, chat: ReadConversation) -> _ChatState:
        if chat.key in self._states:
            return self._states[chat.key]
        if self._earlier_sources is None:
            self._earlier_sources = self._matcher.sources()
        if self._is_identified(chat):
            state = _ChatState(_source(chat), identified=True)
        else:
            self._tally.warn_of_missing_ids()
            source = self._earlier_sources.get(chat.key) or marks.UNIDENTIFIED + new_id("chat")
            state = _ChatState(source, identified=False)
        if chat.format == "chat":
            self._states[chat.key] = state
        return state

    def _name_items(self, chat: ReadConversation, state: _ChatState) -> dict[str, ReadMessage]:
        """Return the messages by the name of their mark: the message's id, or else its number, such as `#3`."""
        items: dict[str, ReadMessage] = {}
        for message in chat.messages:
            state.count += 1
            own_id = state.identified and message.id and message.id not in items
            items[message.id if own_id and message.id else f"#{state.count}"] = message
        return items

    def _drafts(self, chat: ReadConversation, messages: dict[str, ReadMessage]) -> Iterator[dict[str, Draft]]:
        drafts: dict[str, Draft] = {}
        size = 0
        for item, message in messages.items():
            try:
                drafts[item] = replace(read_message(message.message, "The message"), id=new_id("msg"))
            except (InvalidInput, LimitExceeded) as error:
                self._tally.skip(f"{chat.where}, message {item.removeprefix('#')}", error.message)
                continue
            size += len(drafts[item].body)
            if is_full(len(drafts), size):
                yield drafts
                drafts, size = {}, 0
        if drafts:
            yield drafts

    def _rehearse(self, source: str, drafts: dict[str, Draft], *, exists: bool) -> None:
        self._tally.conversations += not exists and hash(source) not in self._rehearsed
        new = {hash((source, item)) for item in drafts} - self._rehearsed
        self._rehearsed |= {hash(source), *new}
        self._tally.messages += len(new)
        self._tally.already_there += len(drafts) - len(new)

    def _write(self, chat: ReadConversation, state: _ChatState, drafts: dict[str, Draft], tx: Transaction) -> None:
        # Looked up again under the lock: the same file may be running twice, or may hold a conversation twice.
        known = marks.find(tx, self._caller, state.source, [marks.ITSELF, *drafts])
        new = {item: draft for item, draft in drafts.items() if item not in known}
        self._tally.already_there += len(drafts) - len(new)
        if not new:
            return
        targets = {item: str(draft.id) for item, draft in new.items()}
        targets |= {piece: targets[item] for item in new for piece in state.pieces.get(item, ())}
        times = [draft.at for draft in new.values() if draft.at is not None] or [now_micros()]
        if marks.ITSELF in known:
            info = catalog.find(tx, self._caller, known[marks.ITSELF])
            if info is None:
                return
        elif chat.is_session and chat.id and (info := catalog.find(tx, self._caller, chat.id)):
            targets[marks.ITSELF] = info.id
        else:
            keeps_id = state.identified and chat.id and not catalog.find(tx, self._caller, chat.id)
            id = targets[marks.ITSELF] = chat.id if keeps_id and chat.id else new_id("conv")
            at = to_micros(chat.created_at) if chat.created_at else times[0]
            info = catalog.create(tx, self._caller, id, self._names.free(tx, chat.title), at=at)
            catalog.set_options(tx, self._caller, id, {"project": chat.project} if chat.project else {})
            if chat.title_is_derived and info.name:
                catalog.set_name(tx, self._caller, id, info.name, by_model=True)
            self._tally.conversations += 1
        self._transcripts.append(tx, self._caller, info.id, list(new.values()), origin="import")
        catalog.set_updated_at(tx, self._caller, info.id, max(to_micros(info.updated_at), *times))
        self._mark(chat, state.source, targets, tx)
        self._tally.messages += len(new)


def _source(chat: ReadConversation) -> str:
    return f"{chat.format}:{chat.id}"


def valid_drafts(messages: list[ReadMessage]) -> Iterator[Draft]:
    for message in messages:
        try:
            yield read_message(message.message)
        except (InvalidInput, LimitExceeded):
            continue
