"""A remote call has a timeout, and a retry never stores twice."""

import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest
from sqlalchemy import text

import keepmind
from keepmind import InvalidInput, RateLimited, ResultLost, StorageError, Unreachable
from keepmind.agent import Toolbox
from keepmind.backend.remote.wire import CALL_PATH
from tests.handles.calls import ALLERGY, NOON, said
from tests.handles.conftest import deployment
from tests.support.relay import Relay
from tests.support.server import ok


class Lossy(httpx2.HTTPTransport):
    """Real requests. After `lose`, the next call's answer is lost, and its retry can go to another node."""

    def __init__(self):
        super().__init__(verify=False)
        self.sent, self._meanwhile, self._port = [], None, None

    def lose(self, meanwhile=lambda: None, *, then=None):
        self._meanwhile, self._then = meanwhile, then

    def handle_request(self, request):
        if self._port:
            request.url = request.url.copy_with(port=self._port)
        self.sent.append(request.content)
        response = super().handle_request(request)
        if not self._meanwhile:
            return response
        response.read()
        meanwhile, self._meanwhile, self._port = self._meanwhile, None, self._then and self._then.port
        meanwhile()
        raise httpx2.ReadError("The connection broke.")


@pytest.fixture
def network():
    return Lossy()


@pytest.fixture
def remote(server, connect, name, network):
    with httpx2.Client(transport=network) as client:
        yield connect(server, name, http_client=client)


def texts(chat):
    return [message.text for message in chat.messages()]


def receipts(server):
    with server.local.db.read() as tx:
        return tx.execute(text("SELECT * FROM km_receipts")).all()


def test_a_retry_on_another_node_gets_the_first_result(remote, network, second_node):
    chat = remote.conversations.open()
    network.lose(lambda: None, then=second_node)
    stored = chat.append([said("ok"), said("ok")])
    assert network.sent[-1] == network.sent[-2]
    assert chat.messages() == stored
    chat.append([said("ok")])
    assert texts(chat) == ["ok"] * 3


def test_each_kind_of_write_happens_once(remote, network):
    def lost(call, *args, **kwargs):
        network.lose()
        return call(*args, **kwargs)

    made, named = lost(remote.conversations.open), lost(remote.conversations.create, "c", messages=[said(ALLERGY)])
    assert remote.conversations.list() == [named, made]
    saved = lost(remote.facts.save, "Allergic to peanuts")
    assert saved.event.kind == "created"
    assert lost(remote.facts.update, saved.fact.id, "Allergic to peanuts and shrimp", if_revision=1).revision == 2
    assert (
        json.loads(lost(Toolbox(remote.memory).call, named, "remember_fact", {"text": "Uses bun"}).content)["status"]
        == "saved"
    )
    assert lost(named.restore, lost(named.clear)) == 1
    forgotten = lost(remote.facts.forget, saved.fact.id)
    assert (forgotten.withheld, forgotten.previous_text) == (1, None)
    lost(named.delete)
    assert [event.kind for event in remote.facts.events()] == ["created", "deleted"]


def test_attempts_that_race_on_two_nodes_store_once(server, second_node, remote, network, name):
    chat, clients = remote.conversations.open(), [node.client(name) for node in (server, second_node) * 3]
    chat.append([said("hello")])
    remote.conversations.create("hello")
    with ThreadPoolExecutor(len(clients)) as pool:
        for number in range(5):
            for template in network.sent[-2:]:
                body = template.replace(b"hello", b"%d" % number)
                answers = list(pool.map(lambda client, body=body: client.post(CALL_PATH, content=body), clients))
                assert len({json.dumps(ok(each)) for each in answers if "call_running" not in each.text}) == 1
    assert texts(chat) == ["hello", *"01234"]


def test_a_call_that_was_refused_is_run_again(server, remote, network, name):
    remote.disable_memory()
    with pytest.raises(keepmind.Conflict):
        remote.facts.add("Uses bun")
    refused = network.sent[-1]
    remote.enable_memory()
    ok(server.client(name).post(CALL_PATH, content=refused))
    assert [fact.text for fact in remote.facts.list()] == ["Uses bun"]


def test_upkeep_that_a_call_does_first_is_not_the_calls_own_write(remote, network):
    [source] = remote.conversations.open().append([said("I am in Rome.")])
    remote.facts.add("Is in Rome", source=source, expires_at=NOON)
    network.lose()
    with pytest.raises(keepmind.NotFound):
        remote.suggestions.accept("sug_none")


@pytest.mark.parametrize("how", ["forget", "erase", "memory off"])
def test_a_late_retry_brings_back_nothing_that_has_gone(server, remote, network, name, how):
    here = server.local.caller(name)
    removals = {"forget": lambda: here.facts.forget(here.facts.list()[0].id), "erase": here.erase}
    network.lose(removals.get(how, here.disable_memory))
    with pytest.raises(ResultLost):
        remote.facts.add("Allergic to peanuts")
    assert here.facts.list() == []


def test_anothers_erasure_leaves_a_result(server, remote, network, name):
    network.lose(server.local.caller(f"bob-{name}").erase)
    assert remote.facts.add("Uses bun") == remote.facts.list()[0]


@pytest.mark.parametrize("whose", ["facts", "common_facts"])
def test_forgetting_a_fact_that_all_read_drops_every_callers_results(public, connect, network, name, whose):
    with httpx2.Client(transport=network) as client:
        chat, owner = connect(public, name, http_client=client).conversations.open(), public.local.caller("owner")
        facts = getattr(owner, whose)
        network.lose(lambda: facts.forget(facts.add("The margin is 40%").id))
        with pytest.raises(ResultLost):
            chat.rename("The margin is 40%")


def test_a_receipt_holds_no_text_no_name_and_no_key(server, remote, network, name):
    # By id, since the server's sweep may drop an earlier test's result meanwhile.
    before = {each.id for each in receipts(server)}
    remote.conversations.create("peanuts", "Peanuts", messages=[said(ALLERGY)])
    [row] = [each for each in receipts(server) if each.id not in before]
    kept = repr([bytes(each) if isinstance(each, memoryview) else each for each in row]).lower()
    assert len(row.result) > 100
    assert not any(word in kept for word in ("peanuts", name, json.loads(network.sent[-1])["key"][:16]))


def test_expired_receipts_go(server, remote):
    remote.facts.add("Uses bun")
    with server.local.db.write("test") as tx:
        tx.execute(text("UPDATE km_receipts SET expires_at = expires_at - 3601"))
    remote.facts.add("Uses vim")
    assert len(receipts(server)) == 1


def test_a_server_that_stopped_after_the_commit_does_not_write_again(server, remote, network):
    def unfinished():
        with server.local.db.write("test") as tx:
            tx.execute(text("UPDATE km_receipts SET result = NULL"))

    chat = remote.conversations.open()
    network.lose(unfinished)
    with pytest.raises(Unreachable, match="may have been carried out"):
        chat.append([said("ok")])
    assert texts(chat) == ["ok"]


def test_a_write_that_waits_past_the_timeout_is_stored_once(on_sqlite, connect, name):
    chat = connect(on_sqlite, name).conversations.open()
    hasty = connect(on_sqlite, name, timeout=1, retries=1).conversations.get(chat.id)
    with closing(sqlite3.connect(on_sqlite.db, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        with pytest.raises(Unreachable, match=r"no answer in 1 seconds. The call may have been carried out"):
            hasty.append([said("once")])
    chat.append([said("after")])
    assert sorted(texts(chat)) == ["after", "once"]


def test_a_proxys_failure_is_retried_and_its_redirect_is_not_followed(on_sqlite, connect, name):
    with Relay(on_sqlite.url) as relay:
        remote = connect(on_sqlite, name, url=f"{relay.url}/api/#token=x")
        answers = [None, (502, b"<h1>Bad gateway</h1>", {})]
        relay.instead = lambda request: answers.pop()
        assert remote.facts.add("Uses bun").text == "Uses bun"
        for answer, words in [((307, b"", {"Location": on_sqlite.url}), "redirects"), ((200, b"<p>", {}), "did not")]:
            relay.instead = lambda request, answer=answer: answer
            with pytest.raises(InvalidInput, match=words):
                remote.facts.list()


def test_a_silent_server_times_out_and_a_stopped_one_is_unreachable(on_sqlite, name):
    released = threading.Event()
    with Relay(on_sqlite.url) as relay:
        relay.instead = lambda request: released.wait(60) and (500, b"", {})
        with pytest.raises(Unreachable, match=r"no answer in 0.2 seconds.$"):
            keepmind.connect(relay.url, on_sqlite.token(name), timeout=0.2, retries=0)
        released.set()
    with pytest.raises(StorageError, match="cannot be reached") as raised:
        keepmind.connect(relay.url, on_sqlite.token(name), retries=0)
    assert on_sqlite.token(name) not in str(raised.value)


def test_the_rate_limit_holds_and_a_retry_waits_for_it(tmp_path, connect, name):
    with deployment(tmp_path / "memory.db", server={"rate_limit": 2}) as server:
        hasty, patient = connect(server, name, retries=0), connect(server, name)
        with pytest.raises(RateLimited) as raised:
            [hasty.facts.list() for _ in range(200)]
        assert raised.value.retry_after == 1
        assert [patient.facts.add(f"Fact {number}").revision for number in range(4)] == [1] * 4
