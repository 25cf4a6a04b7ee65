import base64
import inspect
import json
import random
import string
import uuid
import warnings

import pytest
import tokenizers
from huggingface_hub import hf_hub_download

from keepmind import Agent
from keepmind.context import Budget, build, corrected_scale, estimate_tokens
from keepmind.messages.tokens import shorten
from keepmind.testing import ScriptedModel
from tests.support.stores import assistant, user

_random = random.Random(3)
SAMPLES = {
    "english": "The parcel arrived on Tuesday with one corner crushed, and the teapot inside was in three pieces. "
    "I'd rather have a replacement than a refund, if you still have the blue one. Could you let me know by Friday?",
    "german": "Das Paket kam am Dienstag mit einer eingedrückten Ecke an, und die Teekanne darin war zerbrochen. "
    "Ich hätte lieber Ersatz als eine Erstattung, wenn Sie die blaue noch haben. Geben Sie mir bis Freitag Bescheid?",
    "spanish": "El paquete llegó el martes con una esquina aplastada, y la tetera que venía dentro estaba en tres "
    "pedazos. Prefiero que me manden otra en vez del reembolso, si todavía tienen la azul. ¿Me avisan el viernes?",
    "italian": "Il pacco è arrivato con un angolo schiacciato e la teiera era in tre pezzi. Preferirei una "
    "sostituzione invece dei soldi, se avete ancora quella blu. Potete farmi sapere qualcosa entro domani?",
    "dutch": "Het pakket kwam dinsdag aan met een ingedeukte hoek, en de theepot lag in drie stukken. Ik krijg liever "
    "een nieuwe dan mijn geld terug, als jullie de blauwe nog hebben. Laten jullie het voor vrijdag weten?",
    "code": inspect.getsource(json.decoder),
    "chinese": "我们昨天部署了新的服务，但是配置文件里的数据库地址写错了，所以客户一直无法登录。请帮我检查一下日志。",
    "japanese": "昨日届いた荷物が壊れていたので、返金をお願いしたいです。注文番号はメールに書いてあります。",
    "korean": "어제 도착한 소포가 파손되어 환불을 요청하고 싶습니다. 주문 번호는 이메일에 있습니다.",
    "russian": "Посылка пришла повреждённой, и я хотел бы вернуть деньги. Номер заказа указан в предыдущем письме.",
    "ukrainian": "Посилка прийшла пошкодженою, і я хотів би повернути гроші. Номер замовлення є в попередньому листі.",
    "hindi": "पार्सल मंगलवार को आया और उसके अंदर की केतली टूटी हुई थी। मुझे पैसे वापस नहीं, नई केतली चाहिए। "
    "क्या आप शुक्रवार तक बता सकते हैं?",
    "arabic": "وصل الطرد يوم الثلاثاء وكان الإبريق الذي بداخله مكسورا. "
    "أفضل أن ترسلوا لي واحدا جديدا بدلا من إعادة المال.",
    "greek": "Το δέμα έφτασε την Τρίτη και η τσαγιέρα ήταν σπασμένη. "
    "Θα προτιμούσα μια καινούργια αντί για τα χρήματά μου.",
    "thai": "พัสดุมาถึงเมื่อวันอังคาร แต่กาน้ำชาข้างในแตกเป็นสามชิ้น ฉันอยากได้ใบใหม่มากกว่าเงินคืน ช่วยแจ้งภายในวันศุกร์ได้ไหม",
    "emoji": "🎉🚀😀👍🏽🧠🪐 ❤️🔥",
    "hex": _random.randbytes(600).hex(),
    "base64": base64.b64encode(_random.randbytes(1500)).decode(),
    "letters": "".join(_random.choices(string.ascii_lowercase, k=2000)),
    "numbers": ", ".join(f"{_random.random() * 1000:.2f}" for _ in range(100)),
    "uuid json": json.dumps([{"id": str(uuid.UUID(int=_random.getrandbits(128))), "count": n} for n in range(30)]),
}


@pytest.fixture(scope="module")
def count():
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # It reads its data the old way.
        import bpe_openai

        tokenizer = bpe_openai.get_encoding("o200k_base")
    return lambda text: len(tokenizer.encode(text))


@pytest.fixture(scope="module")
def small_count():
    """By a small vocabulary, which needs up to five times as many tokens."""
    loaded = tokenizers.Tokenizer.from_file(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"))
    tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
    return lambda text: len(tokenizer.encode(text).ids)


def as_sent(context):
    turns = "".join(f"<|im_start|>{each['role']}\n{each['content']}<|im_end|>\n" for each in context.messages)
    return f"{turns}<|im_start|>assistant\n"


@pytest.fixture
def full_chat(kind, open_memory, tmp_path):
    chat = open_memory(tmp_path / "memory.db").caller("alice").conversations.open()
    chat.append([user(SAMPLES[kind][:300]), assistant(SAMPLES[kind][-200:])] * 60)
    return chat


@pytest.mark.parametrize("kind", SAMPLES)
def test_an_estimate_is_a_little_above_a_real_count(count, kind):
    assert 1 <= estimate_tokens(SAMPLES[kind]) / count(SAMPLES[kind]) <= 1.5


def test_an_english_chat_is_estimated_5_to_10_percent_high(count):
    said = [
        SAMPLES["english"],
        "Sorry to hear that! We still have the blue one, and I can send it today. Is the address the same as before?",
        "Yes, but I'm away until the 14th. My neighbour can take it in, so please put her name on the label too.",
        "Here is what happens next:\n\n1. **Today:** we pack the teapot in a double box.\n2. **Tomorrow:** you get a "
        "tracking number by email.\n3. **Within 3 days:** the courier delivers it.\n\n"
        "You don't need to return anything.",
        "Great, thanks. By the way, I'm planning a small party for my sister's birthday next month. She doesn't eat "
        "meat and can't stand coriander. What could I cook for eight people without spending all day in the kitchen?",
        "A vegetable lasagne works well, because you can assemble it the evening before and bake it when your guests "
        "arrive. Serve it with a green salad and some warm bread, and finish with a lemon tart from a good bakery.",
    ]
    assert 1.05 <= sum(map(estimate_tokens, said)) / sum(map(count, said)) <= 1.10


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_full_window_is_within_its_budget_by_a_real_count(count, full_chat):
    context = full_chat.context("And then?", max_tokens=2_500)
    assert context.dropped
    # OpenAI frames a message with three tokens and its role, and the reply with three.
    assert 1_000 < sum(4 + count(each["content"]) for each in context.messages) + 3 <= 2_500


@pytest.mark.parametrize("kind", SAMPLES)
def test_one_report_of_usage_fits_a_full_window_to_a_small_vocabulary(small_count, full_chat):
    first = build(full_chat, "And then?", budget=Budget(3_500))
    scale = corrected_scale(1.0, first.estimate, small_count(as_sent(first)))
    context = build(full_chat, "And then?", budget=Budget(3_500, scale=scale))
    assert context.dropped and 1_200 < small_count(as_sent(context)) <= 3_500


def test_a_chinese_message_of_25_000_real_tokens_fits(count, local):
    memory, model = local(), ScriptedModel("好的")
    text = SAMPLES["chinese"] * (25_000 // count(SAMPLES["chinese"]))
    assert Agent(memory, model).run(memory.caller("alice").conversations.open(), text).text == "好的"
    assert model.requests[0].messages[-1]["content"].endswith(text)


@pytest.mark.parametrize("text", [" " * 4000, "\n" * 4000, "a" * 4000, "\0" * 4000, "\ud800" * 4000])
def test_no_kind_of_text_is_free(text):
    assert estimate_tokens(text) >= 250


def test_reported_usage_corrects_the_estimate_and_then_holds_still():
    scale = corrected_scale(1.0, 1_000, 1_500)
    assert Budget(10_000, scale=scale).scaled(1_000) >= 1_500
    assert corrected_scale(scale, 2_000, 2_900) == corrected_scale(scale, 2_000, 0) == scale


@pytest.mark.parametrize("reported", [100, 160, 750, 1_500, 6_300, 15_000])
def test_reported_usage_corrects_an_estimate_all_the_way(reported):
    assert reported <= Budget(10_000, scale=corrected_scale(1.0, 1_000, reported)).scaled(1_000) <= reported * 1.11


@pytest.mark.parametrize("kind", SAMPLES)
def test_shortening_keeps_both_ends_and_says_so(kind):
    text = f"first {SAMPLES[kind] * 40} last"
    shown = shorten(text, 200)
    assert shown.startswith("first") and shown.endswith("last") and "characters left out" in shown
    assert 100 < estimate_tokens(shown) <= 200
