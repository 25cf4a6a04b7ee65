"""Three devices edit, forget and sync at random, through a hub that drops connections and is restored from backups."""

import contextlib
import itertools
import os
import random
from dataclasses import dataclass

import pytest

from keepmind import Conflict, SyncError
from keepmind._util.clock import now_micros
from keepmind.facts import writer
from keepmind.syncing import hub as hub_side
from keepmind.syncing import protocol
from tests.support.devices import copy_database, sync_all
from tests.support.stores import file_bytes

SEEDS = int(os.environ.get("SYNC_SEEDS", "12"))
STEPS = 90
YEAR = 365 * 86_400 * 10**6
COMMON_TEXTS = ["Likes tea", "Owns a bicycle", "Lives in Porto"]


@dataclass
class Write:
    id: str
    fact_id: str
    text: str


class World:
    """What people did is recorded here, apart from the stores, which are then judged by it."""

    def __init__(self, seed, devices, hub, monkeypatch):
        self.random = random.Random(seed)
        self.devices, self.hub = devices, hub
        self.numbers = itertools.count()
        self.writes, self.backups = [], []
        self.edited_over = {}
        self.forgotten = set()
        self.known_forgotten = {device: set() for device in devices}
        self.skews = dict(zip(devices, (-30 * YEAR, 0, 50 * YEAR), strict=True))
        self.skew, self.failure_rate = 0, 0.25
        self.real_exchange = hub_side.exchange
        monkeypatch.setattr(hub_side, "exchange", self.flaky_exchange)
        monkeypatch.setattr(writer, "now_micros", lambda: now_micros() + self.skew)
        monkeypatch.setattr(protocol, "PAGE_ITEMS", self.random.choice([1, 2, 5, 1000]))

    def flaky_exchange(self, *arguments):
        if self.random.random() < self.failure_rate / 2:
            raise SyncError("The request was lost.")
        answer = self.real_exchange(*arguments)
        if self.random.random() < self.failure_rate / 2:
            raise SyncError("The answer was lost.")
        return answer

    def step(self):
        device = self.random.choice(self.devices)
        self.skew = self.skews[device] + self.random.randrange(-YEAR, YEAR)
        actions = {self.add: 4, self.edit: 6, self.forget: 1, self.sync: 9, self.back_up: 1, self.restore: 1}
        actions |= {self.relabel: 2, self.go_local: 0.3}
        self.random.choices(list(actions), list(actions.values()))[0](device)
        self.check_nothing_revived(device)

    def some_text(self):
        return self.random.choice(COMMON_TEXTS) if self.random.random() < 0.25 else f"Secret x{next(self.numbers)}x"

    def add(self, device):
        if event := device.facts.save(self.some_text()).event:
            self.writes.append(Write(event.id, event.fact_id, event.text))

    def edit(self, device):
        # The oldest few, so that devices often pick the same.
        if facts := device.facts.list()[:4]:
            fact = self.random.choice(facts)
            seen = device.facts.history(fact.id)
            with contextlib.suppress(Conflict):
                if event := device.facts.revise(fact.id, self.some_text()).event:
                    self.writes.append(Write(event.id, event.fact_id, event.text))
                    self.edited_over[event.id] = seen

    def relabel(self, device):
        if facts := [fact for fact in device.facts.list()[:4] if not fact.conflicts]:
            fact = self.random.choice(facts)
            device.facts.update(fact.id, **self.random.choice([{"pinned": not fact.pinned}, {"topic": "Home"}]))

    def forget(self, device):
        if facts := device.facts.list():
            self.forgotten.add(device.facts.forget(self.random.choice(facts).id).fact_id)

    def sync(self, device):
        with contextlib.suppress(SyncError):
            device.sync(self.hub)

    def go_local(self, device):
        device.sync_off()

    def back_up(self, device):
        self.backups.append(f"{self.hub}.{len(self.backups)}")
        copy_database(self.hub, self.backups[-1])

    def restore(self, device):
        if self.backups:
            copy_database(self.random.choice(self.backups), self.hub)

    def check_nothing_revived(self, device):
        known, events = self.known_forgotten[device], device.facts.events()
        known.update(event.fact_id for event in events if event.kind == "deleted")
        shown = {event.id for event in events}
        assert not known & {fact.id for fact in device.facts.list()}
        assert not [write for write in self.writes if write.fact_id in known and write.id in shown]

    def may_be_gone(self):
        """The forgotten facts, and those that could have been joined with one."""
        ids = set(self.forgotten)
        while True:
            said = {write.text for write in self.writes if write.fact_id in ids}
            if (wider := ids | {write.fact_id for write in self.writes if write.text in said}) == ids:
                return ids
            ids = wider

    def check_no_edit_lost(self, device):
        may_be_gone = self.may_be_gone()
        homes = {event.id: fact for fact in device.facts.list() for event in device.facts.history(fact.id)}
        for write in self.writes:
            if write.id not in homes:
                assert write.fact_id in may_be_gone, write
                continue
            assert write.fact_id not in self.forgotten, write
            fact = homes[write.id]
            replaced = {old.text for id, seen in self.edited_over.items() if homes.get(id) == fact for old in seen}
            assert write.text in {fact.text, *(other.text for other in fact.conflicts), *replaced}, write


@pytest.mark.parametrize("seed", range(SEEDS))
def test_devices_converge_lose_no_edit_and_revive_nothing(seed, new_device, hub, open_memory, monkeypatch):
    devices = [new_device() for _ in range(3)]
    sync_all(hub, *devices)
    world = World(seed, devices, hub, monkeypatch)
    for _ in range(STEPS):
        world.step()

    world.failure_rate = 0
    sync_all(hub, *devices)
    facts = open_memory(hub).caller("alice").facts.list()
    assert len({fact.text for fact in facts}) == len(facts)
    for device in devices:
        assert device.facts.list() == facts
        assert device.sync_status().waiting == 0
        world.check_nothing_revived(device)
        world.check_no_edit_lost(device)
    gone = [write.text for write in world.writes if write.fact_id in world.forgotten and write.text not in COMMON_TEXTS]
    for path in (hub, *(device.memory.db.location for device in devices)):
        content = file_bytes(path)
        assert not [text for text in gone if text.encode() in content]
