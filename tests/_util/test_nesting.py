from tests.support.stores import output_of, python

RAISED_LIMIT = """
import sys, pathlib
from keepmind import KeepmindError, Memory
from keepmind.agent import Toolbox
from keepmind.transfer import import_files

sys.setrecursionlimit(10_000_000)
deep, folder = "[" * 400_000, pathlib.Path(sys.argv[1])
with Memory(folder / "memory.db", {"recall": {"encoder": "none"}}) as memory:
    alice = memory.caller("alice")
    chat = alice.conversations.open()
    for name in ("lookup", "remember_fact"):
        call = {"id": name, "function": {"name": name, "arguments": deep}}
        result = {"role": "tool", "tool_call_id": name, "content": "x"}
        chat.append([{"role": "assistant", "tool_calls": [call]}, result])
    chat.context("hello", max_tokens=10**7)
    print(len(chat.messages()), Toolbox(memory).call(chat, "search_facts", deep).is_error)
    (folder / "good.json").write_text('[{"role": "user", "content": [{"type": "text", "text": "hi"}]}]')
    print(import_files(alice, [folder / "good.json"]).messages)
    (folder / "deep.json").write_text('[{"role": "user", "content": ' + deep)
    try:
        import_files(alice, [folder / "deep.json"])
    except KeepmindError as error:
        print(error.code)
"""


def test_deep_json_is_refused_even_where_a_library_has_raised_the_recursion_limit(tmp_path):
    assert output_of(python(RAISED_LIMIT, tmp_path)).split() == ["4", "True", "1", "limit_exceeded"]
