"""Files that are refused: with the cause, and with nothing stored."""

import json
import struct
import zipfile

import pytest

from keepmind import InvalidInput, LimitExceeded, limits
from keepmind.transfer import import_files
from keepmind.transfer.readers import jsonstream
from tests.support.exports import bring, chatgpt, counts, exported, json_lines, mem0, transcripts, upload, zipped
from tests.support.stores import user

EXPORT = [chatgpt("c1", "One", "a é 😀", "b"), chatgpt("c2", "Two", "c", flag=True, nothing=None, size=-1.5e-3)]


@pytest.fixture
def reader(tmp_path, open_memory):
    memory = open_memory(tmp_path / "memory.db")
    yield memory.caller("alice")
    assert memory.callers() == []


def nested_archives(depth):
    return zipped({"inner.zip": nested_archives(depth - 1)} if depth else {"conversations.json": EXPORT})


def with_declared_size(archive, size):
    at = archive.rindex(b"PK\1\2") + 24
    return archive[:at] + struct.pack("<I", size) + archive[at + 4 :]


REFUSED = {
    "empty": (b"", "x.json", InvalidInput, "is empty"),
    "cut ZIP": (zipped({"conversations.json": EXPORT})[:-40], "x.zip", InvalidInput, "truncated or damaged ZIP"),
    "lying ZIP": (with_declared_size(zipped({"conversations.json": EXPORT}), 99), "x.zip", InvalidInput, "damaged"),
    "nothing in the ZIP": (zipped({"a.png": "x"}), "x.zip", InvalidInput, "holds no conversations.json"),
    "bzip2": (zipped({"a.json": EXPORT}, zipfile.ZIP_BZIP2), "x.zip", InvalidInput, "Unpack it first"),
    "nested ZIPs": (nested_archives(5), "x.zip", LimitExceeded, "nested past the limit of 4"),
    "cut JSON Lines": (json_lines(user("a"), user("b"))[:-6], "x.jsonl", InvalidInput, "truncated"),
    "syntax": ('[\n{"role": "user"},\n{"role": oops, "content": "text"}]', "x.json", InvalidInput, "JSON at line 3"),
    "nesting": ('[{"messages":' + "[" * 70 + "]" * 70 + "}]", "x.json", LimitExceeded, "nesting.*64"),
    "endless nesting": ("[" * 1_000_000, "x", LimitExceeded, "nesting.*64"),
    "endless number": ('[{"a": ' + "1" * 10_000 + "}]", "x.json", InvalidInput, "number is too long"),
    "other JSON": ({"name": "x", "version": 1}, "package.json", InvalidInput, "not in a format"),
    "text named .json": ("Just words", "x.json", InvalidInput, "not in a format"),
    "a web page": ("<!DOCTYPE html><p>Hi", "chat", InvalidInput, "not in a format"),
    "binary": (b"abc\ndef\x01", "x", InvalidInput, "not a text file: line 2"),
    "Latin-1": (b"- Runs\n- Caf\xe9 owner\n", "memory.md", InvalidInput, r"line 2, column 6 \(0xe9\)"),
    "endless lines": ("- a\n" * 300_000, "x.md", LimitExceeded, "250,000 lines"),
    "a later version": ({"record": "export", "version": 2}, "x.jsonl", InvalidInput, "version 2.*Upgrade"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_name_the_cause(reader, case):
    content, name, error, cause = REFUSED[case]
    with pytest.raises(error, match=cause):
        import_files(reader, [upload(mem0("Runs")), upload(EXPORT), upload(content, name)])


def test_a_missing_file_is_named(reader, tmp_path):
    with pytest.raises(InvalidInput, match=r"nowhere\.json cannot be read"):
        import_files(reader, tmp_path / "nowhere.json")


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_a_file_cut_anywhere_is_called_truncated(reader, ensure_ascii):
    whole = json.dumps({"conversations": EXPORT}, ensure_ascii=ensure_ascii).encode()
    for size in range(1, len(whole)):
        with pytest.raises(InvalidInput, match="truncated"):
            bring(reader, whole[:size])


def test_an_entry_can_straddle_any_two_readings():
    text = json.dumps({"count": 12345.5e3, "conversations": EXPORT}, indent=1)
    for size in range(1, len(text)):
        rest = iter([text[size:]])
        stream = jsonstream.JsonStream(lambda _, rest=rest: next(rest, ""), "x", text[:size])
        assert [entry for _, entry in stream.entries()] == EXPORT


def test_an_archive_that_unpacks_past_the_limit_is_refused_unread(reader):
    small = zipped({"conversations.json": EXPORT})
    bomb = with_declared_size(small, 2**32 - 2)
    progress = []
    with pytest.raises(LimitExceeded, match="import limit of 8 GB"):
        bring(reader, zipped({f"{number}.zip": bomb for number in range(3)}), progress=progress.append)
    assert progress == []


def test_a_sparse_file_past_the_limit_is_refused_unread(reader, tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(limits.IMPORT_BYTES + 1)
    with pytest.raises(LimitExceeded, match="import limit"):
        import_files(reader, tmp_path / "huge.json")


@pytest.mark.parametrize(("start", "filler", "megabytes"), [('[{"title": "', "x", 34), ('[{"title": [', "1,", 10)])
def test_reading_stops_inside_one_huge_entry(reader, start, filler, megabytes):
    progress = []
    archive = zipped({"conversations.json": start + filler * (48 * 1024**2 // len(filler))})
    with pytest.raises(LimitExceeded, match="one entry is past the limit"):
        bring(reader, archive, progress=progress.append)
    assert progress[-1].done < megabytes * 1024**2


def test_the_export_for_reading_is_not_taken_for_facts(reader):
    with pytest.raises(InvalidInput, match="export for reading"):
        bring(reader, exported(reader, format="markdown"), "export.md")


def test_broken_lines_and_loops_cost_only_themselves(tmp_path, open_memory):
    alice = open_memory(tmp_path / "memory.db").caller("alice")
    loop = chatgpt("c3", "Loop", "a", "b")
    loop["mapping"]["c3-0"]["parent"] = "c3-1"
    report = bring(
        alice, '{"id": oops}\n' + json_lines(EXPORT[1], loop) + '{"id": "x\n' + json_lines(user("z")), "x.jsonl"
    )
    assert (counts(report), transcripts(alice)) == ((2, 2, 0), {"Two": ["c"], "x": ["z"]})
    assert [each.where for each in report.skipped] == [
        "x.jsonl, line 1",
        "x.jsonl, entry 3 (line 3)",
        "x.jsonl, line 4",
    ]
