import pytest
from playwright.sync_api import expect

from tests.server.console.callers import erase_customers
from tests.support.exports import import_older_export
from tests.support.server import ok
from tests.support.stores import user

MARKUP = "<img src=x onerror=alert(1)>"
A_MOMENT = "0.000001"


@pytest.fixture
def api(server):
    """The owner's client. It leaves the shared server with neither set."""
    yield (client := server.client())
    ok(client.put("/api/learning", json={"mode": None}))
    ok(client.put("/api/retention", json={"days": None}))


@pytest.mark.on_postgres
def test_learning_says_what_it_sends_and_to_whom_before_it_is_on(console, server, api, model, other_model):
    def mode():
        return ok(api.get("/api/settings"))["facts"]["learn"]

    console.sign_in(server).open("settings")
    console.button("Turn learning on").press("Enter")
    for each in (model, other_model):
        expect(console.dialog).to_contain_text(f"{each.settings['name']} at {each.url.split('/')[2]}")
    expect(console.dialog).to_contain_text("new messages, the question before each, and the facts")
    console.look("learning-question")
    assert mode() == "off"
    console.confirm("Turn on")
    expect(console.button("Turn learning off")).to_be_focused()
    assert mode() == "suggest"
    console.button("Change learning").click()
    console.dialog.get_by_role("radio", name="Save What").check()
    console.confirm("Save")
    console.page.reload()
    console.button("Go back to that").scroll_into_view_if_needed()
    console.look("learning-on")
    assert mode() == "save"
    console.button("Turn learning off").click()
    expect(console.main).to_contain_text("Learning is off")
    console.button("Go back to that").click()
    console.confirm("Go back")
    assert not ok(api.get("/api/learning"))["overridden"]


@pytest.mark.on_postgres
def test_retention_shows_what_would_go_before_anything_does(console, server, api, owner, tmp_path):
    def ids():
        return {chat.id for chat in server.memory.all_conversations()}

    erase_customers(server)
    customer = server.memory.caller("customer")
    customer.conversations.create("ticket", MARKUP).append([user("Where is my order?")])
    owner.conversations.create("handbook")
    import_older_export(customer, tmp_path, "older")
    console.sign_in(server).open("settings")
    days = console.main.get_by_label("Days to keep")
    days.fill("30")
    days.press("Enter")
    expect(console.dialog).to_contain_text("No conversation will be erased now.")
    console.confirm("Cancel")
    expect(console.button("See what would go")).not_to_have_attribute("aria-busy", "true")
    assert not ok(api.get("/api/retention"))["overridden"]

    days.fill(A_MOMENT)
    days.press("Enter")
    expect(console.dialog.get_by_role("list", name="Conversations that are due")).to_contain_text(MARKUP)
    expect(console.dialog).to_contain_text("2 conversations will be erased now")
    console.dialog.get_by_role("checkbox", name="handbook").check()
    expect(console.dialog).to_contain_text("1 conversation will be erased now")
    console.look("retention-preview")
    assert len(ids()) == 3
    console.confirm("Set and sweep")
    expect(console.main).to_contain_text(f"Conversations are kept for {A_MOMENT} days")
    assert ids() == {"handbook", "older"}
    console.button("Go back to that").scroll_into_view_if_needed()
    console.look("retention-set")

    console.button("Sweep now").click()
    console.dialog.get_by_role("checkbox", name="Apply this to 1 older conversation").check()
    expect(console.dialog).to_contain_text("1 conversation will be erased now")
    console.confirm("Sweep")
    assert ids() == {"handbook"}
    console.button("Keep for good").click()
    expect(console.main).to_contain_text("Conversations are kept for good")


def test_their_loading_and_failed_states(console, server):
    console.sign_in(server)
    console.expect_refusal("ERR_FAILED")
    for name, shown in (("Learning", "Learning is off"), ("Retention", "kept for good")):
        console.open("chat")
        expect(console.composer).to_be_visible()
        held = console.hold(f"**/api/{name.lower()}")
        console.open("settings")
        section = console.main.locator("section", has=console.page.get_by_role("heading", name=name, exact=True))
        expect(section).to_contain_text("Loading…")
        held().abort()
        console.button("Try again", section).click()
        expect(section).to_contain_text(shown)
