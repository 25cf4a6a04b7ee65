import contextlib
import re
import socket
import threading
from types import SimpleNamespace

import httpx2
import uvicorn
from eth_account import Account
from eth_account.messages import encode_defunct
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from keepmind.server import create_app
from keepmind.server.auth.tokens import Tokens
from tests.support.programs import wait_for

WALLET = """window.ethereum = { request: async ({ method, params }) =>
  ({ eth_requestAccounts: ["%s"], eth_chainId: "0x1" })[method] ?? window.personalSign(params[0]) }"""


def test_the_printed_link_signs_the_owner_in_to_memory_only_mode(console, bare_server, bare_owner):
    page = console.page
    console.visit(bare_server.link)
    expect(console.main).to_contain_text("Memory-only mode")
    assert "token" not in page.url
    console.look("welcome")
    console.button("Add a model").click()
    expect(console.dialog).to_contain_text('name = "ollama:')
    console.look("add-model")
    page.keyboard.press("Escape")

    console.main.get_by_role("button", name="Save a fact").click()
    console.button("Send").click()
    expect(console.button("Saved", console.last_reply)).to_be_visible()
    console.ask("What do you remember?", "I prefer metric units")
    expect(console.main.get_by_role("button", name="Context")).to_be_visible()
    console.look("memory-only")
    console.button("What the model saw", console.last_reply).click()
    expect(console.dialog).to_contain_text("No model was asked")
    console.confirm("Close")
    assert [fact.text for fact in bare_owner.facts.list()] == ["I prefer metric units"]

    console.follow("Settings")
    expect(console.main).to_contain_text("Every caller reads and changes the same facts")
    console.button("Turn memory off").click()
    expect(console.dialog).to_contain_text("every caller loses them")


def test_a_pasted_token_signs_in_and_shows_only_what_the_caller_may_use(console, bare_server):
    page = console.page
    console.visit(f"{bare_server.url}/")
    console.expect_refusal(401)
    page.get_by_label("Token").fill("not.a.token")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("token")
    expect(page.get_by_role("button", name="wallet")).to_have_count(0)

    page.get_by_label("Token").fill(f" Bearer {bare_server.token('customer')} ")
    page.keyboard.press("Enter")
    console.ask("Hello", "I found nothing")
    sidebar = console.sidebar()
    expect(sidebar).to_contain_text("Signed in as customer")
    expect(sidebar.get_by_role("navigation", name="Sections").get_by_role("link")).to_have_text(["Chat", "Settings"])
    console.follow("Settings")
    expect(console.main.get_by_role("heading", level=2)).to_have_text(["Appearance"])

    console.button("Sign out", console.sidebar()).click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert bare_server.token("customer") not in page.evaluate("JSON.stringify(localStorage)")


def test_a_wallet_signs_in_and_a_revoked_token_signs_out(console, server):
    page, account = console.page, Account.create()
    page.expose_function(
        "personalSign", lambda data: account.sign_message(encode_defunct(hexstr=data)).signature.to_0x_hex()
    )
    page.add_init_script(WALLET % account.address)
    console.visit(f"{server.url}/")
    expect(console.button("Sign in with a wallet")).to_be_visible()
    console.look("sign-in")
    console.button("Sign in with a wallet").click()
    expect(console.composer).to_be_visible()
    expect(console.sidebar()).to_contain_text(account.address, ignore_case=True)
    expect(console.sidebar()).to_contain_text("Your conversations will be listed here")

    tokens = Tokens(server.memory)
    [token] = [token for token in tokens.list() if token.caller.lower() == account.address.lower()]
    tokens.revoke(token.id)
    console.expect_refusal(401)
    console.follow("Memory")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("token")


def test_a_page_recovers_from_a_lost_connection_and_a_rate_limit(console, server, owner):
    owner.facts.add("Uses bun")
    console.sign_in(server)
    console.expect_refusal("ERR_CONNECTION_REFUSED")
    console.page.route("**/api/facts*", lambda route: route.abort("connectionrefused"), times=1)
    console.follow("Memory")
    expect(console.main.get_by_role("alert")).to_contain_text("The server cannot be reached")
    console.look("load-error")
    console.button("Try again").click()
    expect(console.main).to_contain_text("Uses bun")

    console.expect_refusal(429)
    console.page.route("**/api/events*", lambda route: route.fulfill(status=429, headers={"Retry-After": "1"}), times=1)
    console.open("memory", "events")
    expect(console.main.get_by_role("listitem")).to_contain_text("by owner")

    console.expect_refusal(404)
    console.open("chat", "never-made")
    expect(console.main).to_contain_text("This conversation does not exist")
    console.look("missing")


@contextlib.contextmanager
def served(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_for(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def test_it_works_when_mounted_under_a_prefix(console, open_memory, tmp_path):
    memory = open_memory(tmp_path / "memory.db")
    app = create_app(memory)
    outer = Starlette(routes=[Mount("/tools/memory", app)], lifespan=lambda _: app.router.lifespan_context(app))
    with served(outer) as url:
        mounted = SimpleNamespace(url=f"{url}/tools/memory", token=lambda name: Tokens(memory).issue(name, owner=True))
        console.sign_in(mounted).ask("Remember that I use bun", "Saved")
        console.follow("Memory")
        expect(console.main).to_contain_text("1 of 100 facts")
        assert all(request.startswith(f"{mounted.url}/") for request in console.requests)


def test_the_files_are_public_cached_and_under_a_strict_policy(server):
    with httpx2.Client(base_url=server.url, trust_env=False) as client:
        page, script = client.get("/"), client.get("/console/js/main.js")
        again = client.get("/console/js/main.js", headers={"If-None-Match": script.headers["ETag"]})
        others = [client.get(f"/console/{path}").status_code for path in ("files.py", "..%2Ffiles.py", "js")]
        named = re.search(r'src="(console/@\w+/js/main.js)"', page.text)[1]
        kept, of_another_node = client.get(named), client.get("/console/@0/js/main.js")
    assert kept.text == of_another_node.text == script.text
    assert "immutable" in kept.headers["Cache-Control"]
    assert {each.headers["Cache-Control"] for each in (page, script, of_another_node)} == {"no-cache"}
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert script.headers["Content-Type"].startswith("text/javascript")
    assert (again.status_code, others) == (304, [404, 404, 404])
