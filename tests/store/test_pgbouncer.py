from concurrent.futures import ThreadPoolExecutor

import pytest

from keepmind import Agent, InvalidInput, Memory
from keepmind.testing import ScriptedModel
from tests.support.pgbouncer import pgbouncer
from tests.support.server import InProcess, new_chat, ok, texts_in
from tests.support.stores import user


@pytest.fixture(scope="module")
def urls(postgres):
    with pgbouncer(postgres) as made:
        yield made


def test_two_nodes_work_through_a_pooler_in_transaction_mode(urls, open_memory):
    nodes = [open_memory(urls[0]) for _ in range(2)]

    def work(number):
        caller = nodes[number % 2].caller(f"caller-{number % 3}")
        caller.conversations.open("shared").append([user(f"word{number}")])
        caller.facts.forget(caller.facts.add(f"Owns ticket T-{number}000").id)
        return [hit.message.content for hit in caller.recall(f"word{number}", limit=1)]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(30))) == [[f"word{number}"] for number in range(30)]
    chat = nodes[0].caller("caller-0").conversations.get("shared")
    assert Agent(nodes[0], ScriptedModel("Hello.")).run(chat, "Hi").text == "Hello."
    assert chat.message_count == 12
    nodes[1].caller("caller-0").erase()
    nodes[1].db.vacuum()
    assert sorted(nodes[0].callers()) == ["caller-1", "caller-2"]


def test_a_server_works_through_it(urls):
    with InProcess(urls[0], {"recall": {"encoder": "none"}}) as server:
        client = server.client()
        for number in range(8):
            assert texts_in(client, new_chat(client, f"word{number}")) == [f"word{number}"]
        ok(client.get("/api/health"))


def test_only_a_direct_connection_prepares_statements(urls, open_memory):
    prepared = []
    for url in urls:
        memory = open_memory(url)
        for _ in range(8):
            memory.caller("reader").facts.list()
        with memory.db.read() as tx:
            prepared.append(tx.driver.execute("SELECT count(*) > 0 FROM pg_prepared_statements").fetchone()[0])
    assert prepared == [False, True]


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("me:hunter2@127.0.0.1/db?pgbouncer=true", "unknown parameter pgbouncer. Remove it"),
        ("me:hunter2@127.0.0.1/db?sslmode=require&connection_limit=1", "unknown parameter connection_limit"),
        ("me:a?hunter2=@127.0.0.1/db?schema=public", "unknown parameter schema"),
        ("127.0.0.1/db?password=hunter2&pgbouncer=true", "unknown parameter pgbouncer"),
        ("127.0.0.1/db?password=a&hunter2=b", "unknown parameter after its password"),
        ("me:a/b?hunter2=c@127.0.0.1/db", "malformed"),
        ("me:hunter2%zz@127.0.0.1/db", "malformed"),
    ],
)
def test_an_unknown_parameter_is_named_and_no_password_is(rest, cause):
    with pytest.raises(InvalidInput, match=cause) as raised:
        Memory(f"postgresql://{rest}")
    assert "hunter2" not in str(raised.value)
