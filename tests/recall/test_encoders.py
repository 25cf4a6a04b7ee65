"""Other real encoders: pooling, prefixes and thresholds follow the model."""

import json
import shutil

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from keepmind import Settings
from keepmind.recall.encoding import calibration
from tests.support.bert import onnx_folder
from tests.support.languages import CASES
from tests.support.stores import user

DEFAULT = Settings().recall.encoder
FACTS = [
    "Is allergic to peanuts",
    "Lives in Lisbon",
    "Uses pnpm",
    "Drives an electric van",
    "Has a daughter called Ines",
]
NONSENSE = ["xqzvw plorkt", "asdfgh jkl", "flibber gronk wazzle", "quantum chromodynamics", "medieval siege engines"]


def facts_found(caller, query):
    return [fact.text for fact in caller.facts.search(query)]


def with_facts(memory, texts):
    alice = memory.caller("alice")
    for text in texts:
        assert alice.facts.add(text).similar == ()
        alice.conversations.open().append([user(text)])
    memory.index()
    return alice


@pytest.fixture(scope="module")
def e5(tmp_path_factory):
    return str(onnx_folder("intfloat/e5-small-v2", tmp_path_factory.mktemp("e5")))


@pytest.fixture(scope="module")
def multilingual(tmp_path_factory):
    name = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    return str(onnx_folder(name, tmp_path_factory.mktemp("multilingual")))


@pytest.fixture(params=["default", "e5", "multilingual"])
def any_encoder(request):
    return DEFAULT if request.param == "default" else request.getfixturevalue(request.param)


@pytest.fixture
def copy_of_default(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    shutil.copy(hf_hub_download(DEFAULT, "onnx/model_quantized.onnx"), folder)
    shutil.copy(hf_hub_download(DEFAULT, "tokenizer.json"), folder)
    return folder


def test_a_nonsense_query_matches_nothing(any_encoder, db, open_memory):
    alice = with_facts(open_memory(db, recall={"encoder": any_encoder}), FACTS)
    assert [query for query in NONSENSE if facts_found(alice, query) or alice.recall(query)] == []
    assert "excerpt" not in {part.kind for query in NONSENSE for part in alice.briefing(query).parts}


def test_with_e5_no_fact_is_close_to_every_query(e5, local):
    alice = with_facts(local(recall={"encoder": e5}), FACTS)
    assert [
        query for query in ("tides", "Byzantine history", "how are rainbows made") if facts_found(alice, query)
    ] == []
    assert facts_found(alice, "Which foods make me ill?") == [FACTS[0]]


def test_no_encoder_hides_the_german_that_keywords_find(any_encoder, db, open_memory):
    memory = open_memory(db, recall={"encoder": any_encoder})
    anna = memory.caller("anna")
    answers = {"Wo wohne ich?": "Wir wohnen seit Mai in Leipzig.", "Bin ich gegen etwas allergisch?": "Erdnussallergie"}
    for text in [*answers.values(), *CASES["german"][1], "Ich bin gegen die Verschiebung.", "Ich war gestern im Kino."]:
        anna.conversations.open().append([user(text)])
        anna.facts.add(text)
    memory.index()
    assert {query: anna.recall(query)[0].excerpt for query in answers} == answers
    assert {query: facts_found(anna, query)[0] for query in answers} == answers
    assert all(said in anna.briefing(query).text for query, said in answers.items())


def test_no_encoder_buries_a_word_that_only_one_message_has(any_encoder, local):
    memory = local(recall={"encoder": any_encoder})
    said = [text for answers, others in CASES.values() for text in (*answers.values(), *others)]
    for text in said:
        memory.caller("anna").conversations.open().append([user(text)])
    memory.index()
    words = [
        "Freitag",
        "Zelt",
        "huîtres",
        "abuela",
        "cama",
        "maggio",
        "sexta",
        "chave",
        "schuur",
        "broer",
        "fast",
        "pré",
    ]
    assert [word for word in words if word not in memory.caller("anna").recall(word)[0].excerpt] == []


def test_e5_matches_what_is_related(e5, db, open_memory):
    memory = open_memory(db, recall={"encoder": e5})
    alice = with_facts(memory, FACTS)
    assert facts_found(alice, "Which foods make me ill?")[0] == FACTS[0]
    assert facts_found(alice, "what kind of vehicle do I own")[0] == FACTS[3]
    assert alice.recall("a city in Portugal")[0].excerpt == FACTS[1]
    assert [fact.text for fact in alice.facts.add("Cannot eat peanuts").similar] == [FACTS[0]]
    assert memory.encoders.encode_query("Bin ich gegen etwas allergisch?") is None


def test_e5_gets_its_prefixes(e5, local):
    memory = local(recall={"encoder": e5})
    encoder = memory.encoders.get()
    passage, query = encoder.encode(["a red kite"])[0], encoder.encode(["a red kite"], as_queries=True)[0]
    assert passage.pieces.tolist() == query.pieces.tolist() == encoder.tokenise("a red kite")[1:-1]
    assert len(passage.tokens) == len(query.tokens) == 3
    bare = local(recall={"encoder": e5, "query_prefix": "", "passage_prefix": ""}).encoders.get()
    spelt_out = bare.encode(["passage: a red kite", "query: a red kite"])
    assert np.allclose([passage.pooled, query.pooled], [each.pooled for each in spelt_out], atol=1e-4)
    assert bare.identity != encoder.identity


def test_a_multilingual_encoder_finds_meaning_within_and_across_languages(multilingual, db, open_memory):
    answers = {
        "Welches Haustier habe ich?": "Mein Dackel ist schon zwölf Jahre alt.",
        "Quelle voiture est-ce que je conduis ?": "Drives an electric van",
        "Which foods make me ill?": "Ich habe eine Erdnussallergie.",
        "我住在哪个城市？": "Vivo en Sevilla desde mayo.",
    }
    alice = with_facts(open_memory(db, recall={"encoder": multilingual}), answers.values())
    assert {query: facts_found(alice, query)[0] for query in answers} == answers
    assert {query: alice.recall(query)[0].excerpt for query in answers} == answers
    assert {query: facts_found(alice, query) for query in NONSENSE} == {query: [] for query in NONSENSE}


def test_the_default_encoder_is_the_scale_and_keeps_its_identity(local):
    encoder = local(recall={}).encoders.get()
    cosines = np.array([-0.3, 0.1, 0.7], np.float32)
    assert encoder.calibrated(cosines).tolist() == cosines.tolist()
    assert encoder.calibration.plain == pytest.approx(calibration.DEFAULT, abs=0.02)
    assert encoder.identity == "384:df4d1c08:c3f77764"


def test_pooling_and_prefixes_come_from_the_models_files_unless_they_are_set(local, copy_of_default):
    def pooled(text, **settings):
        encoder = local(recall={"encoder": str(copy_of_default), **settings}).encoders.get()
        return encoder.identity, encoder.encode([text])[0].pooled.tolist()

    mean, first = pooled("a red kite"), pooled("text: a red kite", pooling="cls")
    assert len({str(pooled("a red kite", pooling=each)[1]) for each in ("mean", "cls", "max", "last")}) == 4
    (copy_of_default / "1_Pooling").mkdir()
    modes = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    (copy_of_default / "1_Pooling/config.json").write_text(json.dumps(modes))
    prompts = {"prompts": {"query": "question: ", "document": "text: "}}
    (copy_of_default / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    identity, vector = pooled("a red kite")
    assert (vector, identity in (mean[0], first[0])) == (first[1], False)
    assert pooled("a red kite", pooling="mean", passage_prefix="") == mean


@pytest.mark.parametrize(
    ("content", "cause"), [("{", "not a JSON object"), ('{"pooling_mode_weightedmean_tokens": true}', "recall.pooling")]
)
def test_a_pooling_that_cannot_be_followed_is_named(local, copy_of_default, content, cause):
    (copy_of_default / "1_Pooling").mkdir()
    (copy_of_default / "1_Pooling/config.json").write_text(content)
    assert cause in local(recall={"encoder": str(copy_of_default)}).caller("alice").recall("kite").notice


def test_an_english_encoder_reads_short_english_and_no_other_language(local):
    english = ["I'm vegan.", "Be brief.", "No emojis", "allergies", "Gluten makes me ill", "We just had twins"]
    english += ["Lives in Los Angeles", "My son is at MIT", "Best café", "Uses pnpm", "Kubernetes ingress timeout"]
    english += ["I take sertraline", "Die Hard", "I love crème brûlée", "Lives in São Paulo", "Prefers TypeScript"]
    english += ["I'm diabetic", "Am I vegan?", "We're in NYC.", "Takes ibuprofen", "Dislikes cilantro", "I use vim."]
    other = ["Wo wohne ich?", "Bin ich gegen etwas allergisch?", "Où est la gare ?", "¿Dónde vivo?", "Dove abito?"]
    other += ["Onde eu moro?", "Waar woon ik?", "Gdzie mieszkam?", "Var bor jag någonstans?", "Nerede yaşıyorum?"]
    other += ["Missä minä asun?", "Apakah saya punya alergi?"]
    encoders = local(recall={}).encoders
    assert [text for text in english + other if encoders.encode_query(text) is not None] == english
