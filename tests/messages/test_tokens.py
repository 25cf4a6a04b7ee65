import base64
import inspect
import json
import random
import string
import uuid

import pytest
import tokenizers
from huggingface_hub import hf_hub_download

from keepmind.context import Budget, corrected_scale, estimate_tokens
from keepmind.messages.tokens import shorten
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
    "emoji": "🎉🚀😀👍🏽🧠🪐 ❤️🔥",
    "hex": _random.randbytes(600).hex(),
    "base64": base64.b64encode(_random.randbytes(1500)).decode(),
    "letters": "".join(_random.choices(string.ascii_lowercase, k=2000)),
    "numbers": ", ".join(f"{_random.random() * 1000:.2f}" for _ in range(100)),
    "uuid json": json.dumps([{"id": str(uuid.UUID(int=_random.getrandbits(128))), "count": n} for n in range(30)]),
}


@pytest.fixture(scope="module")
def count():
    loaded = tokenizers.Tokenizer.from_file(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"))
    tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
    return lambda text: len(tokenizer.encode(text).ids)


@pytest.mark.parametrize("kind", SAMPLES)
def test_an_estimate_is_a_little_above_a_real_count(count, kind):
    assert 1 <= estimate_tokens(SAMPLES[kind]) / count(SAMPLES[kind]) <= 1.5


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_full_window_is_within_its_budget_by_a_real_count(count, kind, open_memory, tmp_path):
    chat = open_memory(tmp_path / "memory.db").caller("alice").conversations.open()
    chat.append([user(SAMPLES[kind][:300]), assistant(SAMPLES[kind][-200:])] * 60)
    context = chat.context("And then?", max_tokens=2_500)
    turns = "".join(f"<|im_start|>{each['role']}\n{each['content']}<|im_end|>\n" for each in context.messages)
    assert context.dropped
    assert 1_000 < count(f"{turns}<|im_start|>assistant\n") <= 2_500


@pytest.mark.parametrize("text", [" " * 4000, "\n" * 4000, "a" * 4000, "\0" * 4000, "\ud800" * 4000])
def test_no_kind_of_text_is_free(text):
    assert estimate_tokens(text) >= 250


def test_reported_usage_corrects_the_estimate_and_then_holds_still():
    scale = corrected_scale(1.0, 1_000, 1_500)
    assert Budget(10_000, scale=scale).scaled(1_000) >= 1_500
    assert corrected_scale(scale, 2_000, 2_900) == corrected_scale(scale, 2_000, 0) == scale
    assert 0.7 <= corrected_scale(scale, 1_000, 100) < corrected_scale(scale, 1_000, 750) < 1


@pytest.mark.parametrize("kind", SAMPLES)
def test_shortening_keeps_both_ends_and_says_so(kind):
    text = f"first {SAMPLES[kind] * 40} last"
    shown = shorten(text, 200)
    assert shown.startswith("first") and shown.endswith("last") and "characters left out" in shown
    assert 100 < estimate_tokens(shown) <= 200
