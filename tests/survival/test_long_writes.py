import time

from keepmind.transfer.batches import Batch, ErasureWatch
from tests.support.stores import user


def test_a_slow_import_lets_go_of_the_write_lock_between_its_steps(memory):
    transactions, batch = [], Batch(memory.db, "alice", ErasureWatch())

    def slow_step(tx):
        transactions.append(tx)
        time.sleep(0.3)

    batch.add(slow_step)
    batch.add(slow_step)
    batch.commit()
    assert len(transactions) == len(set(transactions)) == 2


def test_a_large_append_takes_few_statements_and_keeps_its_order(tmp_path, open_memory):
    memory, statements = open_memory(tmp_path / "memory.db"), []
    chat, texts = memory.caller("alice").conversations.open(), [f"Line {number}" for number in range(299)]
    with memory.db.read() as tx:
        tx.driver.set_trace_callback(statements.append)
    chat.append(map(user, texts))
    assert 3 <= sum(statement.startswith("INSERT") for statement in statements) < 30
    assert [message.text for message in chat.messages(limit=1000)] == texts
