"""Conversations, their options and their archives."""

from dataclasses import dataclass

from keepmind import limits
from keepmind._util.checks import check_count, check_flag, check_id, check_line, check_query, check_text
from keepmind._util.clock import new_id
from keepmind._util.projects import Projects, check_project
from keepmind.backend.protocol import ConversationChanges, NewMessages
from keepmind.contexts import replay
from keepmind.conversations import archives, catalog, leases, removal
from keepmind.conversations.archives import Archive
from keepmind.conversations.catalog import ConversationInfo
from keepmind.conversations.keeping import Keeping
from keepmind.errors import Conflict, InvalidInput
from keepmind.messages.drafts import read_messages
from keepmind.runtime import Runtime
from keepmind.settings import Settings
from keepmind.store.database import Transaction
from keepmind.store.steps import NO_CONVERSATION
from keepmind.values import KEEP, Page


@dataclass(frozen=True)
class LocalConversations:
    runtime: Runtime

    def find(self, caller: str, id: str) -> ConversationInfo | None:
        with self.runtime.db.read(caller, within=NO_CONVERSATION) as tx:
            return catalog.find(tx, caller, id)

    def get(self, caller: str, id: str) -> ConversationInfo:
        with self.runtime.db.read(caller, within=NO_CONVERSATION) as tx:
            return catalog.get(tx, caller, check_id(id))

    def open(self, caller: str, id: str | None, name: str | None, project: str | None = None) -> ConversationInfo:
        id, name, project = new_id("conv") if id is None else check_id(id), _check_name(name), check_project(project)
        if (info := self.find(caller, id)) is None or project not in (None, info.project):
            with self.runtime.db.write(caller, within=id) as tx:
                info = catalog.find(tx, caller, id) or catalog.create(tx, caller, id, name)
                if project not in (None, info.project):
                    info = _enter_project(tx, info, project)
        return self.update(caller, id, ConversationChanges(name)) if name and info.name is None else info

    def create(self, caller: str, id: str | None, given: ConversationChanges, first: NewMessages) -> ConversationInfo:
        id, name = new_id("conv") if id is None else check_id(id), _check_name(given.name)
        options, drafts = self._options(given), read_messages(replay.own_words(first))
        with self.runtime.db.write(caller, within=id) as tx:
            if catalog.find(tx, caller, id):
                raise Conflict(f"You already have a conversation with the id {id!r}.", param="id")
            catalog.create(tx, caller, id, name)
            catalog.set_options(tx, caller, id, options)
            self.runtime.transcripts.append(tx, caller, id, drafts)
            return catalog.get(tx, caller, id)

    def page(
        self,
        caller: str | None,
        after: str | None,
        limit: int | None,
        query: str | None,
        projects: Projects | None = None,
    ) -> Page[ConversationInfo]:
        with self.runtime.db.read(caller, within=NO_CONVERSATION) as tx:
            return catalog.page(
                tx,
                caller,
                after=None if after is None else check_text(after, "after", 2 * limits.ID_CHARS),
                limit=None if limit is None else check_count(limit, "limit"),
                query=None if query is None else check_query(query),
                projects=projects and tuple(map(check_project, projects)),
            )

    def update(self, caller: str, id: str, changes: ConversationChanges) -> ConversationInfo:
        name, options = _check_name(changes.name), self._options(changes)
        with self.runtime.db.write(caller, within=id) as tx:
            catalog.set_options(tx, caller, id, options)
            if name is not None:
                catalog.set_name(tx, caller, id, name)
            return catalog.get(tx, caller, id)

    def running_turn(self, caller: str, id: str) -> str | None:
        with self.runtime.db.read() as tx:
            return leases.running_turn(tx, caller, id, self.runtime.leases.holders(caller))

    def stop(self, caller: str, id: str, turn_id: str | None) -> bool:
        with self.runtime.db.write(caller, within=id) as tx:
            catalog.get(tx, caller, id)
            key = (caller, id, self.runtime.leases.holders(caller))
            return turn_id in (None, leases.running_turn(tx, *key)) and leases.request_stop(tx, *key)

    def clear(self, caller: str, id: str) -> Archive | None:
        with self.runtime.db.write(caller, within=id) as tx:
            return archives.clear(tx, caller, id)

    def archives(self, caller: str, id: str) -> list[Archive]:
        with self.runtime.db.read(caller, within=id) as tx:
            catalog.get(tx, caller, id)
            return archives.listing(tx, caller, id)

    def restore(self, caller: str, id: str, archive_id: str) -> int:
        with self.runtime.db.write(caller, within=id) as tx:
            return archives.restore(tx, caller, id, check_id(archive_id, "archive_id"))

    def delete(self, caller: str, id: str) -> None:
        with self.runtime.db.write(caller, within=id) as tx:
            removal.erase_conversation(tx, caller, id)

    def delete_if_empty(self, caller: str, id: str) -> bool:
        with self.runtime.db.write(caller, within=id) as tx:
            return removal.erase_if_empty(tx, caller, id)

    def _options(self, given: ConversationChanges) -> catalog.Options:
        options = catalog.Options()
        if given.memory_enabled is not None:
            options["memory_enabled"] = check_flag(given.memory_enabled, "memory_enabled")
        if given.model is not KEEP:
            options["model"] = _check_model(self.runtime.settings, given.model)
        if given.metadata is not None:
            options["metadata"] = catalog.encode_metadata(given.metadata)
        if given.project is not KEEP:
            options["project"] = check_project(given.project)
        if given.keep is not None:
            options["keep"] = int(Keeping.KEPT if check_flag(given.keep, "keep") else Keeping.RELEASED)
        return options


def _enter_project(tx: Transaction, info: ConversationInfo, project: str | None) -> ConversationInfo:
    if info.project is not None:
        message = f"The conversation {info.id!r} belongs to the project {info.project!r}. To move it, update it."
        raise Conflict(message, param="project")
    catalog.set_options(tx, info.caller, info.id, {"project": project})
    return catalog.get(tx, info.caller, info.id)


def _check_name(name: object) -> str | None:
    return None if name is None else check_line(name, "name")


def _check_model(settings: Settings, model: str | None) -> str | None:
    if model in (None, "default", settings.model.name):
        return None
    if (name := check_line(model, "model")) not in settings.models:
        known = ", ".join(["default", *settings.models])
        raise InvalidInput(f"There is no model named {name!r}. The settings have: {known}.", param="model")
    return name
