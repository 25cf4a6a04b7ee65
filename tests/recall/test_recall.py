import dataclasses
import gc
import shutil
import sys
from datetime import UTC, date, datetime, timedelta

import pytest
from huggingface_hub import hf_hub_download

from keepmind import InvalidInput
from keepmind.recall.encoding.encoder import Encoder
from keepmind.recall.indexing.index import Index
from keepmind.recall.indexing.loading import PASSAGE_PART
from tests.support.programs import free_port, wait_for
from tests.support.stores import assistant, output_of, python, user

ENCODER = "Xenova/all-MiniLM-L6-v2"
SAID = [
    "The parcel arrived damaged.",
    "我们把服务部署在腾讯云上，API配置已经完成",
    "来週、東京でラーメンを食べたい",
    "서울에서 회의가 있습니다",
    "ฉันชอบกินข้าวผัดมาก",
    "मुझे हिंदी किताबें पसंद हैं",
    "Завтра едем в Санкт-Петербург",
    "أُحِبُّ القَهْوَةَ كثيرا",
    "Crème brûlée in Łódź, on the Hauptstraße",
    "I don't think the tier1-test passed",
    "The test for tier2 passed",
    "Look in a/b for it",
    "Policy POL-654245EE covers the policy holder's car",
    "My number is POL-654245EF",
    "Policy POL-654245EA is the other policy number",
    "call getUserName() from auth_utils.py",
    "She was running marathons 🎉",
]


@pytest.fixture(params=["none", ENCODER])
def caller(request, db, open_memory):
    return open_memory(db, recall={"encoder": request.param}).caller("alice")


@pytest.fixture
def smart(db, open_memory):
    return open_memory(db, recall={})


def say(caller, *texts, **more):
    """Each text in a conversation of its own, so that none is another's neighbour."""
    return [caller.conversations.open().append([user(text, **more)])[0] for text in texts]


def found(hits):
    return [hit.message.content for hit in hits]


def test_any_script_and_identifiers_are_found(caller):
    say(caller, *SAID)
    expected = {
        1: ["腾讯云", "配置", "API配置", "云"],
        2: ["ラーメン", "東京", "ﾗｰﾒﾝ"],
        3: ["서울"],
        4: ["ข้าวผัด"],
        5: ["हिंदी"],
        6: ["петербург"],
        7: ["القهوة"],
        8: ["creme brulee", "LODZ", "hauptstrasse"],
        9: ["tier1-test AND x"],
        11: ["a/b"],
        13: ["POL-654245EF", "pol654245ef", "654245EF", "which car does policy POL-654245EF cover?"],
        15: ["getUserName", "auth_utils.py", "user name"],
        16: ["runs a marathon", "🎉"],
    }
    best = {query: found(caller.recall(query))[:1] for queries in expected.values() for query in queries}
    assert best == {query: [SAID[number]] for number, queries in expected.items() for query in queries}


def test_a_query_that_matches_nothing_returns_nothing(caller):
    assert caller.recall("parcel") == []
    say(caller, *SAID)
    nothing = ["quantum chromodynamics", "xqzvw plorkt", "zzzzqqq", "银行贷款", "Кошка спит", "", " ", "the of and"]
    nothing += ['"', "*", "NEAR(", "%", "\0", "\ud800"]
    assert {query: found(caller.recall(query)) for query in nothing} == {query: [] for query in nothing}
    assert not any(hit.parts.date for query in ("9999-99-99", "31 February 0000") for hit in caller.recall(query))
    assert set(found(caller.recall("don't"))) <= {SAID[9]}


def test_meaning_is_found_at_once_and_after_indexing(smart):
    alice = smart.caller("alice")
    say(alice, *SAID)
    assert found(alice.recall("what was wrong with the delivery?"))[0] == SAID[0]
    smart.index()
    hits = alice.recall("what was wrong with the delivery?")
    assert (found(hits)[0], hits.notice, smart.index()) == (SAID[0], None, 0)
    assert hits[0].parts.meaning > 0


def test_a_high_limit_scores_meaning_alike_wherever_a_message_stands(smart):
    alice = smart.caller("alice")
    filler = [f"The delivery of item {number} is planned" + " soon" * (number % 9) for number in range(290)]
    for texts in ([SAID[0]], filler, [SAID[0]]):
        alice.conversations.open().append([user(text) for text in texts])
    smart.index()
    first, second, *rest = sorted(alice.recall("a broken package", limit=100), key=lambda hit: -hit.parts.meaning)
    assert found([first, second]) == [SAID[0]] * 2
    assert first.parts.meaning == pytest.approx(second.parts.meaning, rel=0.1)
    assert all(hit.parts.meaning < second.parts.meaning / 2 for hit in rest)


def test_an_index_loaded_in_parts_finds_words_of_every_part(tmp_path, open_memory):
    alice = open_memory(tmp_path / "m.db").caller("alice")
    count = 2 * PASSAGE_PART + 1
    alice.conversations.open().append([user(f"word{number}") for number in range(count)])
    for number in (0, PASSAGE_PART - 1, PASSAGE_PART, count - 1):
        assert found(alice.recall(f"word{number}"))[0] == f"word{number}"


def test_vectors_follow_in_the_background_and_survive_a_close(db, open_memory):
    with open_memory(db) as without:
        say(without.caller("alice"), *SAID)
    memory = open_memory(db, recall={})
    assert memory.backlog.sizes() == {"alice": len(SAID)}
    say(memory.caller("alice"), "one more")
    wait_for(lambda: not memory.backlog.sizes())


def test_a_long_message_gives_its_best_passage_once(caller):
    filler = "The committee discussed the budget at length. " * 60
    [message] = say(caller, f"{filler}The spare key is under the blue flowerpot. {filler}")
    [hit] = caller.recall("spare key budget")
    assert "The spare key is under the blue flowerpot." in hit.excerpt
    assert len(hit.excerpt) <= 800
    assert message.text[slice(*hit.span)].strip() == hit.excerpt


def test_filters_by_conversation_and_date(caller):
    january, february = (
        say(caller, f"parcel {day}", timestamp=f"{day}T10:00:00Z")[0] for day in ("2024-01-31", "2024-02-01")
    )
    filters = [
        ({"conversation": january.conversation_id}, [january]),
        ({"conversation": caller.conversations.get(february.conversation_id)}, [february]),
        ({"conversation": "unknown"}, []),
        ({"since": "2024-02-01"}, [february]),
        ({"until": date(2024, 1, 31)}, [january]),
        ({"since": january.timestamp, "until": january.timestamp}, [january]),
    ]
    for options, expected in filters:
        assert [hit.message for hit in caller.recall("parcel", **options)] == expected
    with pytest.raises(InvalidInput, match="since"):
        caller.recall("parcel", since="last spring")


def test_a_filter_reaches_past_better_matches_elsewhere(caller):
    caller.conversations.open("loud").append([user("parcel parcel")] * 300)
    caller.conversations.open("quiet").append([user("a long note that mentions a parcel once")])
    assert len(caller.recall("parcel", conversation="quiet")) == 1
    assert len(caller.recall("parcel", limit=250)) == 250


def test_a_named_speaker_or_date_counts_and_is_explained(caller):
    say(caller, "I went hiking", name="Ann", timestamp="2023-05-07T10:00:00Z")
    say(caller, "I went hiking", name="Ben", timestamp="2023-06-09T10:00:00Z")
    say(caller, "I went hiking", name="Cy", timestamp=datetime.now(UTC) - timedelta(days=1))
    speakers = {"Where did Ann go hiking?": "Ann", "hiking in June": "Ben", "hiking on 7 May, 2023": "Ann"}
    speakers |= {"hiking 2023-06-09": "Ben", "what did we discuss yesterday?": "Cy"}
    assert {query: caller.recall(query)[0].message.name for query in speakers} == speakers
    assert not any(hit.parts.date for hit in caller.recall("May I go hiking?"))
    hit = caller.recall("Did Ann go hiking on May 7th?")[0]
    assert (hit.parts.speaker, hit.parts.date) == (2, 5)
    assert hit.score == pytest.approx(sum(dataclasses.astuple(hit.parts)))
    assert "speaker +2.00, date +5.00" in hit.explain()


def test_an_answer_is_found_through_its_question(alice):
    chat = alice.conversations.open()
    chat.append([user("Good morning"), user("Lovely day"), assistant("What is your policy number?")])
    say(alice, "something else in between")
    assert len(alice.recall("policy number")) == 2
    chat.append([user("8812 4410"), assistant("Thanks"), user("Bye")])
    assert set(found(alice.recall("policy number"))) == {"What is your policy number?", "8812 4410", "Lovely day"}


def test_a_conversation_with_memory_off_is_searched_only_by_name(alice):
    chat = alice.conversations.open()
    chat.append([user("zebra")])
    assert alice.recall("zebra")
    chat.update(memory_enabled=False)
    assert (alice.recall("zebra"), found(alice.recall("zebra", conversation=chat))) == ([], ["zebra"])


def test_an_index_that_grew_equals_one_loaded_whole_and_is_never_rebuilt(db, open_memory, monkeypatch):
    grown, other = (open_memory(db).caller("alice") for _ in range(2))
    say(grown, "word1")
    grown.recall("word1")
    with monkeypatch.context() as patch:
        patch.setattr(Index, "_reset", lambda *_: pytest.fail("an append rebuilt the index"))
        for batch in range(12):
            texts = (
                " ".join(f"word{(number * step + batch) % 97}" for step in range(number * 5)) for number in range(40)
            )
            other.conversations.open(f"c{batch % 3}").append([user(text) for text in texts])
            hits = grown.recall("word1 word50")
    assert hits == other.recall("word1 word50")


def test_indexes_beyond_the_memory_cap_are_loaded_again(tmp_path, open_memory):
    memory = open_memory(tmp_path / "memory.db", recall={"encoder": "none", "cache_mb": 1})
    callers = [memory.caller(f"caller{number}") for number in range(150)]
    for caller in callers:
        say(caller, f"parcel for {caller.name}")
    for caller in callers * 2:
        assert found(caller.recall("parcel")) == [f"parcel for {caller.name}"]


def test_without_an_encoder_the_user_is_told(alice):
    assert "keywords" in alice.recall("anything").notice


def test_a_failing_encoder_loses_nothing(smart, monkeypatch, caplog):
    alice = smart.caller("alice")
    smart.index()
    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "encode", lambda *_, **__: 1 / 0)
        say(alice, *SAID)
        assert smart.index() == 0
        hits = alice.recall("parcel")
        assert found(hits) == [SAID[0]]
        assert "division by zero" in hits.notice
        assert len([record for record in caplog.records if "failed" in record.message]) == 1
    smart.index()
    hits = alice.recall("what was wrong with the delivery?")
    assert (found(hits)[0], hits.notice) == (SAID[0], None)


OFFLINE = """
import sys
from keepmind import Memory
with Memory(sys.argv[1]) as memory:
    alice = memory.caller("alice")
    alice.conversations.open().append([{"role": "user", "content": "The parcel arrived damaged."}])
    hits = alice.recall("parcel")
    print(len(hits), hits.notice)
"""


def test_an_encoder_that_cannot_be_downloaded(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    assert output_of(python(OFFLINE, tmp_path / "memory.db")).startswith(f"1 The encoder {ENCODER} cannot be loaded")


def narrower_encoder(folder):
    """The real model, cut to its first 128 dimensions."""
    import onnx

    model = onnx.load(hf_hub_download(ENCODER, "onnx/model_quantized.onnx"))
    for name, value in (("from", 0), ("to", 128), ("axis", 2)):
        model.graph.initializer.append(onnx.helper.make_tensor(name, onnx.TensorProto.INT64, [1], [value]))
    model.graph.node.append(
        onnx.helper.make_node("Slice", [model.graph.output.pop().name, "from", "to", "axis"], ["cut"])
    )
    model.graph.output.append(onnx.helper.make_tensor_value_info("cut", onnx.TensorProto.FLOAT, None))
    onnx.save(model, folder / "model.onnx")
    shutil.copy(hf_hub_download(ENCODER, "tokenizer.json"), folder)
    return str(folder)


def test_an_encoder_of_another_size_reindexes_while_keywords_work(db, smart, open_memory, tmp_path):
    say(smart.caller("alice"), *SAID)
    smart.caller("alice").conversations.open().append([user(f"note {number}") for number in range(300)])
    smart.index()
    smart.close()
    memory = open_memory(db, recall={"encoder": narrower_encoder(tmp_path)})
    assert memory.backlog.sizes() == {"alice": len(SAID) + 300}
    assert found(memory.caller("alice").recall("parcel"))[0] == SAID[0]
    memory.index()
    assert memory.backlog.sizes() == {}
    assert found(memory.caller("alice").recall("what was wrong with the delivery?"))[0] == SAID[0]


def test_a_missing_encoder_folder_is_named(tmp_path, open_memory):
    alice = open_memory(tmp_path / "memory.db", recall={"encoder": str(tmp_path / "nowhere")}).caller("alice")
    say(alice, "parcel")
    hits = alice.recall("parcel")
    assert (len(hits), "no such folder" in hits.notice) == (1, True)


def test_recall_does_not_wear_out_the_interpreter(tmp_path, open_memory):
    memory = open_memory(tmp_path / "memory.db", recall={})
    say(memory.caller("alice"), *SAID)
    memory.index()
    memory.caller("alice").recall("parcel")
    gc.collect()
    before = sys.getrefcount(None)
    for _ in range(300):
        memory.caller("alice").recall("parcel")
    assert sys.getrefcount(None) > before - 150


def test_a_conversation_made_with_memory_off_is_hidden_from_a_loaded_index(alice):
    say(alice, "an open walrus")
    assert alice.recall("walrus")
    alice.conversations.create(memory_enabled=False, messages=[user("a private walrus")])
    assert found(alice.recall("walrus")) == ["an open walrus"]


def test_the_id_of_a_deleted_conversation_does_not_keep_memory_off(alice):
    chat = alice.conversations.open("again").update(memory_enabled=False)
    assert alice.recall("walrus") == []
    chat.delete()
    alice.conversations.open("again").append([user("a walrus")])
    assert found(alice.recall("walrus")) == ["a walrus"]


def test_inflected_words_are_found_in_other_scripts(alice):
    asked = {
        "Я живу в Москве с красной собакой": ["Москва", "собака", "красный"],
        "قرأت الكتاب أمس": ["كتاب"],
        "Βγήκα με τους σκύλους": ["σκύλος"],
        "मुझे किताबें पसंद हैं": ["किताब"],
    }
    say(alice, *asked)
    for text, queries in asked.items():
        assert [found(alice.recall(query)) for query in queries] == [[text]] * len(queries)


def test_a_long_run_of_accents_is_stored_and_searched(alice):
    """Normalised whole, this text takes minutes."""
    text = "walrus a" + "\u0301\u0316" * 200_000
    say(alice, "a walrus", metadata={"note": text})
    assert found(alice.recall(text)) == ["a walrus"]
