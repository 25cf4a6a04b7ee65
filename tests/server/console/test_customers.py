import pytest
from playwright.sync_api import expect

from keepmind.server import Tokens
from tests.server.console.callers import erase_customers
from tests.support.server import refusal
from tests.support.stores import user

MARKUP = "<img src=x onerror=alert(1)>"
NAME = "Zoë <b>&?#/50%"


@pytest.fixture
def alone(server):
    """The shared server with no caller but the owner, before the test and after it."""
    erase_customers(server)
    yield server
    erase_customers(server)


@pytest.mark.on_postgres
def test_a_customer_is_found_read_exported_and_erased_with_their_tokens(console, alone, owner):
    zoe, other = alone.memory.caller(NAME), alone.memory.caller("customer")
    zoe.facts.add(f"Prefers {MARKUP}", topic="Orders", pinned=True)
    zoe.conversations.create("ticket-42", MARKUP).append([user("Where is my parcel?")])
    zoe.conversations.open().append([user("Do you ship to Ålesund?")])
    for each in (owner, other):
        each.facts.add("Belongs to someone else")
    headers = {"Authorization": f"Bearer {Tokens(alone.memory).issue(NAME)}"}
    assert alone.client(None).get("/api/me", headers=headers).is_success

    console.sign_in(alone).follow("Customers")
    links = console.main.get_by_role("list", name="Customers").get_by_role("link")
    expect(links).to_have_text([NAME, "customer"])
    console.look("customers")
    console.main.get_by_role("searchbox").fill("ZOË")
    expect(links).to_have_text([NAME])
    links.press("Enter")
    expect(console.main.get_by_role("list", name="Facts").get_by_role("listitem")).to_contain_text([MARKUP])
    expect(console.main).not_to_contain_text("someone else")
    expect(console.main.get_by_role("list", name="Conversations")).to_contain_text("Do you ship to Ålesund?")
    expect(console.page.locator(".conversations")).not_to_contain_text("Ålesund")
    console.look("customer")
    with console.page.expect_download() as started:
        console.button("Export as JSON Lines").click()
    exported = started.value.path().read_text()
    assert "my parcel" in exported and "someone else" not in exported
    console.main.get_by_role("link", name=MARKUP).click()
    expect(console.transcript).to_contain_text("Where is my parcel?")

    console.page.go_back()
    console.button("Erase this customer").press("Enter")
    expect(console.dialog).to_contain_text(f"2 conversations and 1 fact of {NAME}")
    expect(console.dialog).to_contain_text("1 token from this server")
    console.look("customer-erase")
    console.confirm("Erase and end tokens")
    expect(links).to_have_text(["customer"])
    refusal(alone.client(None).get("/api/me", headers=headers), 401)
    assert (zoe.facts.list(), zoe.conversations.list(), len(other.facts.list())) == ([], [], 1)
    console.expect_refusal(404)
    console.page.go_back()
    expect(console.main).to_contain_text("No such customer")


def test_the_list_when_it_is_loading_failed_empty_and_long(console, alone):
    console.sign_in(alone)
    held = console.hold("**/api/callers?*")
    console.open("customers")
    expect(console.main).to_contain_text("Loading…")
    console.expect_refusal("ERR_FAILED")
    held().abort()
    console.button("Try again").click()
    expect(console.main).to_contain_text("No customers yet")
    console.look("customers-empty")

    for number in range(51):
        alone.memory.caller(f"buyer-{number:02}").disable_memory()
    search = console.main.get_by_role("searchbox")
    search.fill("nobody")
    expect(console.main).to_contain_text("No customer matches")
    search.fill("buyer")
    console.button("Show more customers").press("Enter")
    expect(console.main.get_by_role("link", name="buyer-50")).to_be_focused()
    held = console.hold("**/api/callers/buyer-50")
    console.page.keyboard.press("Enter")
    expect(console.main).to_contain_text("Loading…")
    held().abort()
    console.button("Try again").click()
    expect(console.main).to_contain_text("Their memory is off.")
    expect(console.main).to_contain_text("They have no conversations.")
    console.look("customer-empty")
    console.page.go_back()
    expect(search).to_have_value("buyer")


def test_shared_facts_stay_and_only_the_owner_has_the_section(console, bare_server, bare_owner):
    bare_owner.memory.caller("customer").facts.add("The shop opens at nine")
    bare_server.memory.caller("customer").conversations.open("ticket")
    console.sign_in(bare_server).open("customers", "customer")
    expect(console.main).to_contain_text("all callers share one set of facts")
    console.button("Erase this customer").click()
    expect(console.dialog).to_contain_text("1 conversation and 0 facts")
    expect(console.dialog).to_contain_text("The shared facts stay")
    console.sign_in(bare_server, "customer").open("customers")
    expect(console.page).not_to_have_url(f"{console.home}#/customers")
    expect(console.sidebar().get_by_role("link", name="Customers")).to_have_count(0)
