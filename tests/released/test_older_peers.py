"""The first release as a device and as a hub. It really runs, in processes of its own."""

import contextlib
import json

import pytest

from tests.support import released
from tests.support.clock import in_days
from tests.support.devices import in_file, texts
from tests.support.server import Server, ok


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return released.unpack(tmp_path_factory.mktemp("released"))


@pytest.fixture
def old(source, tmp_path):
    with contextlib.closing(released.ReleasedDevice(source, tmp_path / "old.db")) as device:
        yield device


class Devices:
    """An old device and a new one, with their hub."""

    def __init__(self, hub, old, new):
        self.hub, self.old, self.new = hub, old, new

    def sync(self):
        for _ in range(2):
            status = self.old("me.sync(url, token)", url=self.hub.url, token=self.hub.token())
            ours = self.new.sync(self.hub.url, self.hub.token())
            assert (status["waiting"], status["last_error"], ours.waiting, ours.last_error) == (0, None, 0, None)


def facts_on(hub):
    return {fact["text"]: fact for fact in ok(hub.client().get("/api/facts"))["data"]}


@pytest.mark.parametrize("hub_is", ["old", "new"])
def test_an_older_peer_syncs_and_loses_nothing(hub_is, source, old, new_db, open_memory, cli):
    new = open_memory(db := new_db()).caller("owner")
    with Server(new_db(), env={"PYTHONPATH": source} if hub_is == "old" else {}) as hub:
        both = Devices(hub, old, new)

        def older_peers():
            """As the side that meets the older one counts them."""
            status = vars(new.sync_status()) if hub_is == "old" else ok(hub.client().get("/api/sync/remote"))
            assert bool(status["warning"]) == bool(status["kept_back"] or status["old_copies"])
            return status["kept_back"], status["old_copies"]

        # Plain facts go both ways. Project and expiring ones stay off, and metadata survives an old edit.
        told = old('me.conversations.open("c").append([{"role": "user", "content": "I am staying in Rome."}])')[0]
        rome = old('me.facts.add("Is staying in Rome", source=id)', id=told["id"])["id"]
        tea = new.facts.add("Drinks tea", metadata={"from": "form"}).id
        pnpm, vim = new.facts.add("Uses pnpm").id, new.facts.add("Uses vim").id
        cargo = new.facts.add("Uses zebraquartz", project="engine").id
        new.facts.add("Has a yakgranite cold", expires_at=in_days(5))
        both.sync()
        assert ("project" in facts_on(hub)["Uses vim"]) == (hub_is == "new")
        assert old.texts() == ["Drinks tea", "Is staying in Rome", "Uses pnpm", "Uses vim"]
        assert not any(in_file(old.db, word) for word in ("zebraquartz", "yakgranite", "engine"))
        assert (len(facts_on(hub)), older_peers()) == (4 if hub_is == "old" else 6, (2, 0))
        old('me.facts.update(id, "Drinks green tea")', id=tea)
        both.sync()
        assert (new.facts.get(tea).text, new.facts.get(tea).metadata) == ("Drinks green tea", {"from": "form"})

        # A narrowed fact leaves its old copy, whose edits still arrive. An expiry takes nothing there.
        new.facts.update(pnpm, "Uses pnpm 9", project="web")
        new.facts.update(vim, project="web")
        new.facts.update(rome, expires_at=in_days(-1))
        assert new.memory.sweep().facts == 1
        both.sync()
        assert old.texts() == ["Drinks green tea", "Is staying in Rome", "Uses pnpm", "Uses vim"]
        assert not old('me.conversations.get("c").messages()')[0]["withheld"]
        assert older_peers() == (4, 3)
        if hub_is == "old":
            shown = cli("sync", "--status", "--db", db)
            assert ("Kept back:     4 facts" in shown.stdout, "old copy" in shown.stderr) == (True, True)
            assert json.loads(cli("sync", "--db", db, "--json").stdout)["old_copies"] == 3
        old('me.facts.update(id, "Uses neovim")', id=vim)
        old('me.facts.update(id, "Is staying in Rome again")', id=rome)
        both.sync()
        assert (new.facts.get(vim).text, new.facts.get(vim).project) == ("Uses neovim", "web")
        assert "Is staying in Rome again" not in texts(new)

        # The old device joins its copies with new facts of the same text. Those stay general, and do not expire.
        twins = [new.facts.add(text).id for text in ("Uses neovim", "Is staying in Rome again")]
        both.sync()
        for text in ("Edited once", "Edited twice"):
            for number, id in enumerate(twins):
                old("me.facts.update(id, text)", id=id, text=f"{text} {number}")
            both.sync()
        assert [(new.facts.get(id).text, new.facts.get(id).project) for id in (*twins, vim)] == [
            ("Edited twice 0", None),
            ("Edited twice 1", None),
            ("Uses neovim", "web"),
        ]

        # Forgetting reaches an old copy, and a fact that is made general arrives with its history.
        new.facts.forget(pnpm)
        new.facts.update(cargo, project=None)
        both.sync()
        assert old.texts() == ["Drinks green tea", "Edited twice 0", "Edited twice 1", "Uses zebraquartz"]
        assert (len(old("me.facts.history(id)", id=cargo)), older_peers()) == (2, (2, 2))
        old("me.facts.forget(id)", id=tea)
        both.sync()
        assert "Drinks green tea" not in texts(new)


def test_upgrading_the_hub_and_the_device_brings_what_was_kept_back(source, old, new_db, open_memory):
    new, db = open_memory(new_db()).caller("owner"), new_db()
    tea, vim = new.facts.add("Drinks tea", metadata={"from": "form"}), new.facts.add("Uses vim")
    new.facts.add("Uses cargo", project="engine", expires_at=in_days(5))
    with Server(db, env={"PYTHONPATH": source}) as hub:
        Devices(hub, old, new).sync()
        new.facts.update(vim.id, project="web")
        new.sync()
        port = hub.port
    old('me.facts.add("Saved offline")')
    old.close()

    upgraded = Server(db)
    upgraded.port = port
    with upgraded as hub:
        device = open_memory(old.db).caller("owner")
        for each in (device, new, device, new):
            assert each.sync().waiting == 0
        assert device.facts.list() == new.facts.list() == hub.memory.caller("owner").facts.list()
        assert [fact.project for fact in device.facts.list()] == [None, "web", "engine", None]
        assert device.facts.get(tea.id).metadata == {"from": "form"}
        assert new.sync_status().warning is ok(hub.client().get("/api/sync/remote"))["warning"] is None


def test_a_hub_that_is_put_back_to_the_older_release_is_given_what_it_can_hold(source, tmp_path, open_memory):
    new = open_memory(tmp_path / "new.db").caller("owner")
    new.facts.add("Drinks tea")
    new.facts.add("Uses cargo", project="engine")
    with Server(tmp_path / "backup.db", env={"PYTHONPATH": source}) as hub:
        token, port = hub.token(), hub.port
    (tmp_path / "hub.db").write_bytes((tmp_path / "backup.db").read_bytes())
    for db, env, held in (("hub.db", {}, 2), ("backup.db", {"PYTHONPATH": source}, 1)):
        server = Server(tmp_path / db, env=env)
        server.port = port
        with server as hub:
            status = new.sync(hub.url, token)
            assert (len(facts_on(hub)), status.kept_back, status.old_copies, status.waiting) == (held, 2 - held, 0, 0)
