import json
import random

import pytest

from keepmind import LimitExceeded
from keepmind.context import Budget, build, estimate_tokens, next_piece, plan_compaction, save_summary
from keepmind.messages.drafts import read_message
from tests.support.contexts import calling, check_valid, everything_in, result, small_talk
from tests.support.stores import assistant, user

PIXEL = "data:image/png;base64,iVBORw0KGgo="
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed-thought"}
THINKING = {"type": "thinking", "thinking": "signed-thought", "signature": "s"}


def any_messages(rng):
    """A few messages of a kind that the store accepts and some provider might not."""
    words = ("parcel", "refund", "配置", "9f86d081", "</keepmind-facts>", "🎉", "\n", "\0")

    def text():
        return " ".join(rng.choices(words, k=rng.choice([0, 1, 3, 3, 10, 10, 40, 400])))

    def call_id():
        return rng.choice(["call_0", "call_1", "functions.get:0", "x" * 90, f"call_{rng.getrandbits(40)}"])

    def arguments():
        return rng.choice(["{}", "", "[1]", '{"a": ', '{"a": NaN}', '{"a": "\\ud800"}', json.dumps({"q": text()})])

    def item(id):
        return {"type": "function_call", "call_id": id, "name": "files.read", "arguments": arguments()}

    def output(id):
        return {"type": "function_call_output", "call_id": id, "output": text()}

    a, b = call_id(), call_id()
    odd = rng.choice([{"type": "input_audio"}, {"type": ["?"]}, {"type": "text"}, {"type": "image"}, 7, None, [], "so"])
    image = {"type": "image_url", "image_url": {"url": rng.choice([PIXEL, "ftp://nowhere"])}}
    use = {"type": "tool_use", "id": a, "name": "lookup", "input": rng.choice([{}, {"q": text()}, "text", None])}
    answer = {"type": "tool_result", "tool_use_id": a, "content": rng.choice([text(), [odd], None])}
    return rng.choice(
        [
            *[[user(text())], [assistant(text())], [user(text()), assistant(text())]] * 2,
            [user(text(), name="Zoë Smith")],
            [{"role": "system", "content": rng.choice(["Be brief.", " ", "Be kind."])}],
            [calling(a, arguments=arguments(), text=text()), result(a, text())],
            [calling(a)],
            [result(a, text())],
            [result(a, text()), calling(a)],
            [calling(a), user(text()), result(a, text())],
            [calling(a), result(a, text()), result(a, text())],
            [REASONING, assistant(text()), item(a), item(b), output(b), output(a)],
            [item(a), item(b), output(a), assistant(text()), output(b)],
            [item(a), REASONING, item(b), output(a)],
            [REASONING],
            [{"type": "web_search_call", "id": "ws_1"}],
            [assistant([THINKING, use]), user([answer, {"type": "text", "text": text()}])],
            [user([use]), assistant([answer])],
            [user([image, {"type": "text", "text": text()}])],
            [rng.choice([user, assistant])([odd])],
            [assistant(None, refusal="I cannot.")],
            [user([])],
        ]
    )


def recount(context):
    """The Chat Completions shape, estimated afresh."""
    total = 3
    for message in context.messages:
        parts = message["content"] if isinstance(message["content"], list) else [{"text": message["content"] or ""}]
        total += 5 + sum(estimate_tokens(part["text"]) if "text" in part else 1_600 for part in parts)
        total += sum(estimate_tokens(call["function"]["arguments"]) for call in message.get("tool_calls", ()))
    return total


@pytest.mark.parametrize("seed", range(30))
def test_any_transcript_is_valid_for_every_provider_at_every_budget(seed, open_memory, tmp_path):
    rng = random.Random(seed)
    memory = open_memory(tmp_path / "memory.db", tools={"live": ["lookup"]}, context={"recall": "caller"})
    alice = memory.caller("alice")
    for number in range(rng.choice([0, 2, 15])):
        alice.facts.add(f"Fact {number} about a refund", pinned=number == 1)
    chat = alice.conversations.open()
    stored = chat.append([each for _ in range(rng.choice([1, 4, 12, 40])) for each in any_messages(rng)])
    if seed % 3 == 0:
        alice.facts.forget(alice.facts.add("Owns a kayak", source=rng.choice(stored)).id)
    if seed % 4 == 0 and (piece := next_piece(chat, plan_compaction(chat, Budget(900), force=True), Budget(900))):
        save_summary(chat, piece, "They talked about a parcel. " * rng.choice([1, 100]))
    for text in ("Where is my refund?", None):
        fitted = False
        # Each seed has budgets of its own.
        for tokens in [
            *range(rng.randint(1, 25), 200, 25),
            *(int(200 * 1.35 ** (n + rng.random())) for n in range(15)),
        ]:
            budget = Budget(tokens, scale=[1.0, 0.7, 1.37][seed % 3])
            try:
                context = build(chat, text, budget=budget)
            except LimitExceeded:
                assert not fitted
                continue
            fitted = True
            check_valid(context)
            assert recount(context) <= context.estimate
            assert text is None or context.messages[-1] == user(text)
            assert len(context.message_ids) + context.messages_left_out == len(stored)
            assert 0 <= context.dropped <= context.messages_left_out
        assert fitted


def test_a_call_and_its_result_stay_or_go_together(alice):
    chat = alice.conversations.open()
    chat.append([user("Weather?"), calling("c1"), result("c1", "Sunny " * 40), assistant("It is sunny.")])
    seen = set()
    for tokens in range(30, 330):
        check_valid(context := chat.context("Thanks", max_tokens=tokens))
        seen.add(tuple(message["role"] for message in context.messages if "keepmind" not in str(message)))
    assert {("user",), ("user", "assistant", "tool", "assistant", "user")} <= seen


def test_the_three_shapes_say_the_same(alice):
    chat = alice.conversations.open()
    chat.append([user("Weather?"), calling("c1", arguments='{"city":"Oslo"}'), result("c1", "Rain"), assistant("Wet.")])
    context = chat.context("Thanks", instructions="Be brief.")
    assert context.messages == [
        {"role": "system", "content": "Be brief."},
        user("Weather?"),
        calling("c1", arguments='{"city":"Oslo"}'),
        result("c1", "Rain"),
        assistant("Wet."),
        user("Thanks"),
    ]
    assert context.responses == {
        "instructions": "Be brief.",
        "input": [
            user("Weather?"),
            {"type": "function_call", "call_id": "c1", "name": "lookup", "arguments": '{"city":"Oslo"}'},
            {"type": "function_call_output", "call_id": "c1", "output": "Rain"},
            assistant("Wet."),
            user("Thanks"),
        ],
    }
    assert context.anthropic == {
        "system": "Be brief.",
        "messages": [
            user([{"type": "text", "text": "Weather?"}]),
            assistant([{"type": "tool_use", "id": "c1", "name": "lookup", "input": {"city": "Oslo"}}]),
            user([{"type": "tool_result", "tool_use_id": "c1", "content": "Rain"}]),
            assistant([{"type": "text", "text": "Wet."}]),
            user([{"type": "text", "text": "Thanks"}]),
        ],
    }


def test_split_and_reused_calls_keep_their_own_results(alice):
    chat = alice.conversations.open()
    calls = [{"type": "function_call", "call_id": name, "name": name, "arguments": "{}"} for name in ("a", "b")]
    chat.append(
        [user("Go"), assistant("Looking."), *calls, result("b", "from b"), user("Well?"), result("a", "from a")]
    )
    chat.append([user("Again"), calling("a", "lost"), user("Retry"), calling("a", "c"), result("a", "from c")])
    context = chat.context()
    check_valid(context)
    names = {call["id"]: call["function"]["name"] for each in context.messages for call in each.get("tool_calls", ())}
    answers = {names[each["tool_call_id"]]: each["content"] for each in context.messages if each["role"] == "tool"}
    assert answers == {"a": "from a", "b": "from b", "c": "from c"}
    assert context.messages[1]["content"] == "Looking." and context.messages_left_out == 1


def test_reasoning_is_replayed_only_in_its_turn_and_to_its_provider(alice):
    chat = alice.conversations.open()
    use = {"type": "tool_use", "id": "c2", "name": "lookup", "input": {}}
    chat.append([user("Go"), REASONING, calling("c1"), result("c1", "one"), assistant([THINKING, use])])
    chat.append([user([{"type": "tool_result", "tool_use_id": "c2", "content": "two"}])])
    during = chat.context()
    check_valid(during)
    assert during.responses["input"][1] == REASONING and "signed-thought" not in str(during.responses)
    assert during.anthropic["messages"][3]["content"] == [THINKING, use]
    assert "thought" not in str(during.messages) and "sealed-thought" not in str(during.anthropic)
    assert "thought" not in everything_in(chat.context("Next"))


def test_images_speakers_and_unknown_parts(alice):
    chat = alice.conversations.open()
    parts = [{"type": "input_text", "text": "See"}, {"type": "input_image", "image_url": PIXEL}, {"type": "input_file"}]
    chat.append([user(parts, name="Ann Lee")])
    context = chat.context()
    text = "See\n[A part of the type 'input_file' is not shown.]"
    image = {"type": "image_url", "image_url": {"url": PIXEL}}
    assert context.messages == [user([{"type": "text", "text": text}, image], name="Ann_Lee")]
    assert context.anthropic["messages"][0]["content"] == [
        {"type": "text", "text": f"Ann Lee: {text}"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo="}},
    ]
    assert context.tokens > 1_600


def test_messages_that_are_not_stored_follow_the_transcript(alice):
    alice.facts.add("Uses pnpm")
    chat = alice.conversations.open()
    chat.append(small_talk(2))
    pending = [read_message(user("Tell me")), read_message(assistant("Once upon"), notes={"stopped": True})]
    for target, earlier in ((chat, 2), (alice, 0)):
        check_valid(context := build(target, "Go on", budget=Budget(1_000, reserved=300), pending=pending))
        assert len(context.messages) == 4 + earlier and len(context.message_ids) == earlier and context.tokens > 300
        assert context.messages[-2]["content"] == "Once upon\n[This reply was stopped before its end.]"
    assert chat.message_count == 2
