"""Which bytes are read as text, seen through an import."""

import io

import pytest

from keepmind import InvalidInput
from keepmind.transfer import Upload, import_files


@pytest.fixture
def facts_from(local):
    def facts_from(data):
        caller = local().caller("alice")
        import_files(caller, [Upload("notes.txt", io.BytesIO(data))])
        return {fact.text for fact in caller.facts.list()}

    return facts_from


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("first", ["お茶が好き", "Любит чай", "“Tea” is her answer", "😀 Likes tea", "一 is one"])
def test_utf_16_without_a_mark_may_start_with_any_letter(facts_from, first, encoding):
    assert facts_from(f"{first}\nLives in Oslo\n".encode(encoding)) == {first, "Lives in Oslo"}


@pytest.mark.parametrize("padding", ["", " "])
@pytest.mark.parametrize(("text", "encoding"), [("Émile", "cp1252"), ("Чай", "cp1251"), ("お茶", "shift_jis")])
def test_a_legacy_code_page_is_refused_at_any_length(facts_from, text, encoding, padding):
    with pytest.raises(InvalidInput, match=r"line 2, column 3 .*Save it as UTF-8"):
        facts_from(f"- Likes tea\r\n- {text}{padding}\n".encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-be"])
def test_a_bad_byte_far_into_a_file_is_placed(facts_from, encoding):
    good = ("\ufeff" + "- Likes tea\r" * 100_000 + "- ab").encode(encoding)
    with pytest.raises(InvalidInput, match=r"line 100001, column 5 \(0xdc\)"):
        facts_from(good + b"\xdc" * 8)
