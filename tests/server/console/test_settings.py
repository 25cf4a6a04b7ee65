import json
import re
import tomllib

from playwright.sync_api import expect

from keepmind import Settings
from keepmind.agent import Toolbox
from keepmind.tools.memory_tools import TOOLS
from tests.support.stores import user


def test_the_overview_is_cards_on_a_desktop_and_a_list_on_a_phone(console, server):
    console.sign_in(server).follow("Settings")
    entries = console.main.get_by_role("list", name="Overview").get_by_role("listitem")
    expect(entries).to_contain_text(
        ["stand-in", "6,000 tokens", "never see each other’s facts", "6 of 6 memory tools", "voice", "SQLite, local"]
    )

    def side_by_side():
        return entries.nth(0).bounding_box()["y"] == entries.nth(1).bounding_box()["y"]

    usual, other = ("List", "Cards") if console.is_phone else ("Cards", "List")
    expect(console.button(usual)).to_have_attribute("aria-pressed", "true")
    assert side_by_side() != console.is_phone
    console.look("settings")
    console.button(other).click()
    assert not side_by_side()
    console.look("settings-other-layout")

    def background():
        return console.page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    console.page.emulate_media(color_scheme="dark")
    dark = background()
    console.page.emulate_media(color_scheme="light")
    console.button("Dark").click()
    console.page.reload()
    expect(console.button(other)).to_have_attribute("aria-pressed", "true")
    assert background() == dark != light


def test_only_the_owner_switches_tools_and_every_node_sees_it(console, server, model):
    other_node = Toolbox(server.memory)
    try:
        console.sign_in(server).open("settings")
        for name in ("remember_fact enabled", "search_history on voice", "search_facts on voice"):
            with console.page.expect_response("**/api/memory"):
                console.main.get_by_role("switch", name=name).click()
        expect(console.main).to_contain_text("5 of 6 memory tools on")
        console.page.reload()
        expect(console.main.get_by_role("switch", name="remember_fact enabled")).not_to_be_checked()
        expect(console.main.get_by_role("switch", name="search_history on voice")).to_be_checked()
        console.main.get_by_role("switch").last.scroll_into_view_if_needed()
        console.look("settings-tools")
        assert [switch.name for switch in other_node.switches() if not switch.enabled] == ["remember_fact"]
        turn = {"input": "Hello", "channel": "voice"}
        server.client("customer").post("/api/conversations/call/turns", json=turn).raise_for_status()
        assert model.requests[0].tools == ["search_history"]
    finally:
        for name, channel in (("remember_fact", None), ("search_history", "voice"), ("search_facts", "voice")):
            server.client().put(f"/api/tools/{name}", json={"enabled": None, "channel": channel}).raise_for_status()

    console.sign_in(server, "customer").open("settings")
    expect(console.main.get_by_role("heading", level=2)).to_have_text(["Overview", "Your data", "Appearance"])
    expect(console.main.get_by_role("radio")).to_have_count(0)


def test_without_channels_or_a_model_it_shows_how_to_get_them(console, bare_server):
    console.sign_in(bare_server).open("settings")
    expect(console.main).to_contain_text("Learning needs a model.")
    expect(console.button("Turn learning on")).to_have_count(0)
    console.button("Add a channel").click()
    lines = console.dialog.locator("pre").inner_text()
    assert set(Settings(**tomllib.loads(lines)).tools.channels["web"]) < set(TOOLS)
    console.look("add-channel")


def test_import_export_and_turning_memory_off(console, server, owner):
    def upload(name, text):
        with console.page.expect_file_chooser() as chooser:
            console.button("Choose files").click()
        chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})

    def download(button):
        with console.page.expect_download() as started:
            button.click()
        return started.value.path().read_text()

    console.sign_in(server).open("settings")
    held = []
    console.page.route("**/api/import*", lambda route: held.append(route), times=1)
    upload("memory.md", "# Tools\n\n- Uses bun\n- Prefers metric units\n")
    expect(console.main.get_by_role("progressbar", name="memory.md")).to_be_visible()
    console.look("importing")
    held[0].continue_()
    expect(console.main).to_contain_text("added 2 facts")

    messages = [{"role": "user", "content": "The parcel is damaged."}, {"role": "assistant", "content": "Sorry."}]
    upload("chat.json", json.dumps(messages))
    expect(console.main).to_contain_text("added 1 conversation and 2 messages")
    expect(console.main.get_by_role("link", name="Review suggestions")).to_have_attribute("href", "#/suggestions")
    console.look("imported")
    console.expect_refusal(400)
    upload("cut.json", json.dumps(messages)[:-20])
    expect(console.main.get_by_role("alert")).to_contain_text("The import failed. cut.json is truncated")
    assert "The parcel is damaged." in download(console.button("Export as Markdown"))

    console.button("Turn memory off").click()
    expect(console.dialog).to_contain_text("This erases 2 facts")
    assert "Uses bun" in download(console.button("Export first", console.dialog))
    console.look("memory-off")
    console.confirm("Erase and turn off")
    assert (owner.memory_enabled, list(owner.facts.list())) == (False, [])
    console.open("memory")
    expect(console.main).to_contain_text("Memory is off")
    console.main.get_by_role("link", name="Open Settings").click()
    console.button("Turn memory on").click()
    expect(console.page.locator("#toasts")).to_have_text("Memory is on.")
    expect(console.button("Turn memory off")).to_be_visible()
    assert owner.memory_enabled
    upload("many.md", "".join(f"- Has book {number}\n" for number in range(7)))
    expect(console.main).to_contain_text("Waiting as suggestions: 2. Review suggestions")
    upload("more.md", "- Owns a kayak\n")
    expect(console.main).to_contain_text("more.md: nothing is saved yet.")

    upload("dated.json", json.dumps([{"role": "user", "content": "Hello again.", "timestamp": "03/04/2024 10:00"}]))
    expect(console.main).to_contain_text("such as 03/04/2024 10:00, which comes first?")
    console.button("The day").scroll_into_view_if_needed()
    console.look("import-dates")
    console.button("The day").press("Enter")
    expect(console.main).to_contain_text("added 1 conversation and 1 message")
    assert [hit.message.timestamp.month for hit in owner.recall("Hello again")] == [4]

    server.memory.caller("customer").conversations.open().append([user("Where is my order?")])
    assert "my order" not in download(console.button("Export as JSON Lines"))
    console.main.get_by_role("radio", name="Everyone’s").check()
    everything = download(console.button("Export as JSON Lines"))
    assert "my order" in everything and "The parcel is damaged." in everything
    console.look("export-everyone")
    console.main.get_by_role("link", name="Review suggestions").click()
    expect(console.main).to_contain_text("Has book")


def test_remote_storage_its_status_and_a_conflict(console, server, bare_server, owner, bare_owner):
    hub, fact = bare_owner, owner.facts.add("Uses pnpm")

    def connect(token):
        console.dialog.get_by_label("Address").fill(bare_server.url)
        console.dialog.get_by_label("Token").fill(token)
        console.button("Connect", console.dialog).click()

    console.sign_in(server).open("settings")
    console.button("Use a remote").click()
    console.expect_refusal(502)
    connect("wrong")
    expect(console.dialog.get_by_role("alert")).to_contain_text("token")
    console.look("remote")
    connect(bare_server.token())
    expect(console.main).to_contain_text("Up to date")
    assert hub.facts.get(fact.id).text == "Uses pnpm"

    console.button("Switch to local").click()
    console.confirm("Switch to local")
    owner.facts.update(fact.id, "Uses bun")
    hub.facts.update(fact.id, "Uses yarn")
    console.button("Use a remote").click()
    connect(bare_server.token())
    console.button("Sync now").click()
    expect(console.main.locator("dl", has_text="Last success").get_by_role("definition")).to_have_text(
        [re.compile(r"\d:\d\d"), "Nothing", "1 fact to resolve"]
    )
    assert bare_server.token() not in console.page.content()
    console.look("sync")

    console.main.get_by_role("link", name="1 fact to resolve").click()
    console.button("Resolve conflict").click()
    other = owner.facts.get(fact.id).conflicts[0].text
    console.dialog.get_by_role("radio", name=other).check()
    console.look("conflict")
    console.confirm("Resolve")
    expect(console.button("Resolve conflict")).to_have_count(0)
    assert (owner.facts.get(fact.id).text, owner.facts.get(fact.id).conflicts) == (other, ())

    console.open("settings")
    console.button("Turn memory off").click()
    expect(console.dialog.get_by_role("radio", name="On this device alone")).to_be_checked()
    console.dialog.get_by_role("radio", name="Everywhere").check()
    console.look("memory-off-remote")
    console.confirm("Erase and turn off")
    assert list(hub.facts.list()) == []
