"""How much history a context repeats (`context.recent_tokens`), and how far one call recalls (`recall=`)."""

import pytest

from keepmind import Agent, InvalidInput
from keepmind.context import Budget, build
from tests.support.contexts import calling, check_valid, everything_in, result, small_talk
from tests.support.server import InProcess, new_chat, ok, refusal
from tests.support.stores import assistant, user
from tests.support.turns import events_of, notices

POLICY = "My home insurance policy number is POL-654245EF."
QUESTION = "What is my policy number?"


def capped_chat(local, tokens, **context):
    return local(context={"recent_tokens": tokens, **context}).caller("alice").conversations.open("long")


def test_history_is_capped_and_the_rest_can_be_recalled(local):
    chat = capped_chat(local, 500)
    policy, *rest = chat.append([user(POLICY), assistant("Noted."), *small_talk(600)])
    check_valid(plain := chat.context("And now?", recall="off"))
    assert 250 < plain.tokens < 530 and plain.message_ids[-1] == rest[-1].id
    assert plain.dropped == 602 - len(plain.message_ids)
    assert policy.id in chat.context(QUESTION).excerpt_ids
    assert build(chat, "And now?", budget=Budget(100_000, scale=2), recall="off").tokens < 560
    assert len(local().caller("alice").conversations.get("long").context("And now?").message_ids) == 602


def test_a_short_conversation_is_whole_and_the_cap_spares_the_turn(local):
    chat = capped_chat(local, 300)
    chat.append([*small_talk(4), user("word " * 1_000), calling("c"), result("c", "row " * 2_000)])
    context = chat.context()
    assert (context.messages_left_out, context.shortened_ids, context.needs_compaction) == (0, (), False)
    chat.append([assistant("Done.")])
    assert chat.context("Thanks", recall="off").tokens < 330


def test_the_capped_window_seldom_moves(local):
    chat = capped_chat(local, 2_000, overflow="drop")
    chat.append(small_talk(400))
    starts = set()
    for number in range(400, 520, 2):
        starts.add(chat.context("Go on" + " please" * (number % 50)).message_ids[0])
        chat.append(small_talk(2, number))
    assert 1 < len(starts) <= 10


def test_what_leaves_the_capped_window_is_summarised_now_and_then(local, model):
    memory = local(context={"recent_tokens": 1_000}, agent={"name_conversations": False})
    chat, agent = memory.caller("alice").conversations.open(), Agent(memory, model)
    for question, answer in zip(small_talk(120)[::2], small_talk(120)[1::2], strict=True):
        model.script(answer["content"])
        assert "messages_dropped" not in notices(events_of(agent, chat, question["content"]))
    assert 1 < len(model.side_requests) <= 6 and model.side_requests[-1].sampling.max_output_tokens <= 500
    assert max(len(request.messages) for request in model.requests) < 60


def test_a_negative_cap_is_refused(local):
    with pytest.raises(InvalidInput, match="recent_tokens"):
        capped_chat(local, -1)


@pytest.mark.parametrize("setting", ["off", "conversation", "caller"])
def test_recall_for_one_call_takes_the_settings_place(local, setting):
    alice = local(context={"recall": setting}).caller("alice")
    (other,) = alice.conversations.open().append([user("The car's policy number is CAR-77.")])
    chat = alice.conversations.open()
    own, *_ = chat.append([user(POLICY), *small_talk(301, 1)])
    expected = {"off": set(), "conversation": {own.id}, "caller": {own.id, other.id}}
    for recall in (*expected, None):
        excerpts = chat.context(QUESTION, 1_500, recall=recall).excerpt_ids
        assert {own.id, other.id}.intersection(excerpts) == expected[recall or setting]


def test_recall_for_one_call_passes_no_wall(alice, bob, chat):
    bob.conversations.open().append([user(POLICY)])
    alice.conversations.open().update(memory_enabled=False).append([user(POLICY)])
    assert "POL-" not in everything_in(chat.context(QUESTION, recall="caller"))
    alice.conversations.open().append([user(POLICY)])
    assert "POL-" not in everything_in(chat.update(memory_enabled=False).context(QUESTION, recall="caller"))
    for wrong in ("all", "", True, ["caller"]):
        with pytest.raises(InvalidInput, match="recall must be off, conversation or caller"):
            chat.context(QUESTION, recall=wrong)


def test_rest_takes_recall_but_not_from_a_caller_who_may_only_chat(tmp_path):
    settings = {"recall": {"encoder": "none"}, "server": {"caller_access": "chat", "rate_limit": 0}}
    with InProcess(tmp_path / "m.db", settings) as server:
        owner, ann, wide = server.client(), server.client("ann"), {"text": QUESTION, "recall": "caller"}
        new_chat(owner, POLICY)
        path = f"{new_chat(owner)}/context"
        assert ok(owner.post(path, json=wide))["excerpt_ids"]
        assert not ok(owner.post(path, json={"text": QUESTION}))["excerpt_ids"]
        assert refusal(owner.post(path, json={"recall": "all"}), 400)["param"] == "recall"
        refusal(ann.post(f"{new_chat(ann)}/context", json=wide), 403)
