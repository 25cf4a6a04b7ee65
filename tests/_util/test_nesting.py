import io
import json

import pytest

from keepmind import LimitExceeded
from keepmind.transfer import Upload, import_files
from tests.support.stores import output_of, python, user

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


def test_brackets_and_quotes_inside_strings_are_not_nesting(local):
    caller, text = local().caller("alice"), '\\"[{' * 2000 + "\\"
    import_files(caller, [Upload("chat.json", io.BytesIO(json.dumps([user(text)]).encode()))])
    assert [message.text for message in caller.conversations.list()[0].messages()] == [text]


@pytest.mark.parametrize("separator", [",", "\n"])
def test_an_import_may_be_exactly_as_deep_as_the_limit(local, separator):
    def bring(levels):
        entry = '{"memory": "Likes tea", "more": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"
        text = separator.join([entry, entry])
        file = io.BytesIO((f"[{text}]" if separator == "," else text).encode())
        return import_files(local().caller("alice"), [Upload("deep.json", file)])

    most = 63 if separator == "," else 64
    assert bring(most).facts == 1
    with pytest.raises(LimitExceeded, match="64 levels"):
        bring(most + 1)
