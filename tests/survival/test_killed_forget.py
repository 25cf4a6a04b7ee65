from tests.support.stores import output_of, python

# Each child is killed one statement later than the one before, until a forget gets through.
KILLS = """
import itertools, os, signal, sys
from keepmind import Memory
from keepmind.store.database import Transaction

db, with_sources, settings = sys.argv[1], sys.argv[2] == "True", {"recall": {"encoder": "none"}}
with Memory(db, settings) as memory:
    alice = memory.caller("alice")
    for id in "ab":
        alice.conversations.open(id).append([{"role": "user", "content": "Paint the shed. My locker code is 4471."}])
    alice.facts.add("Needs a padlock", reason="the locker code is 4471")
    fact = alice.facts.add("Locker code is 4471")
    assert len(alice.facts.preview_forget(fact.id).told) == 2


def forget(fatal):
    with Memory(db, settings) as memory:
        count = itertools.count()

        def counted(method):
            def run(*arguments, **options):
                result = method(*arguments, **options)
                if next(count) == fatal:
                    os.kill(os.getpid(), signal.SIGKILL)
                return result
            return run

        for name in ("execute", "run", "run_many"):
            setattr(Transaction, name, counted(getattr(Transaction, name)))
        memory.caller("alice").facts.forget(fact.id, with_sources=with_sources)
        os.kill(os.getpid(), signal.SIGKILL)


for fatal in itertools.count():
    if not (child := os.fork()):
        forget(fatal)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    with Memory(db, settings) as memory:
        alice = memory.caller("alice")
        is_there = fact in alice.facts.list()
        in_reasons = any("4471" in (event.reason or "") for event in alice.facts.events())
        print(is_there, in_reasons, len(alice.recall("4471")), len(alice.recall("shed")))
    if not is_there:
        break
"""


def test_a_kill_after_any_statement_leaves_the_fact_whole_or_gone_with_all_that_was_listed(new_db):
    for with_sources in (False, True):
        *before, after = output_of(python(KILLS, new_db(), with_sources)).splitlines()
        assert len(before) > 30 and set(before) == {"True True 2 2"}
        assert after == f"False False 0 {0 if with_sources else 2}"
