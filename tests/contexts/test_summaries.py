import re

import pytest

from keepmind import LimitExceeded, ModelError
from keepmind.context import Budget, estimate_tokens, next_piece, plan_compaction, save_summary
from tests.support.contexts import calling, check_valid, everything_in, result, small_talk, use_tool
from tests.support.stores import assistant, user

BUDGET = Budget(1_500)


def compact(chat, write=lambda asked: "They made small talk.", budget=BUDGET, force=False):
    """Returns what the summariser was asked, piece by piece."""
    through, requests = plan_compaction(chat, budget, force=force), []
    while piece := next_piece(chat, through, budget):
        size = sum(5 + estimate_tokens(message["content"]) for message in piece.messages)
        assert size + piece.max_output_tokens <= budget.max_tokens
        requests.append(piece.messages[-1]["content"])
        assert save_summary(chat, piece, write(requests[-1]))
    return requests


def test_compaction_is_due_before_anything_is_dropped(alice):
    chat = alice.conversations.open()
    compactions = 0
    for turn in range(120):
        chat.append(small_talk(1, 2 * turn))
        context = chat.context(max_tokens=BUDGET.max_tokens)
        assert not context.dropped
        assert bool(compact(chat)) == context.needs_compaction
        compactions += context.needs_compaction
        chat.append(small_talk(1, 2 * turn + 1))
    assert 3 <= compactions <= 12 and chat.message_count == 240


def test_a_long_last_exchange_is_not_summarised_away(alice):
    chat, draft = alice.conversations.open(), "Here is the next line of the letter. " * 50
    chat.append([*small_talk(100), user("Draft a letter"), assistant(draft), user("Make its second line warmer")])
    assert compact(chat)
    assert assistant(draft) in chat.context(max_tokens=BUDGET.max_tokens).messages


def test_a_backlog_larger_than_the_window_is_summarised_in_pieces(alice):
    chat = alice.conversations.open()
    chat.append(small_talk(700))
    waiting = chat.context("And now?", max_tokens=1_500)
    assert waiting.needs_compaction and waiting.dropped > 600 and not chat.summaries()
    numbers = iter(range(1_000))
    requests = compact(chat, lambda asked: f"Summary {next(numbers)}.")
    assert len(requests) > 5 and all(f"Summary {n}." in asked for n, asked in enumerate(requests[1:]))
    check_valid(context := chat.context("Zzz?", max_tokens=1_500))
    assert (context.summary_id, context.dropped, context.notices) == (chat.summaries()[-1].id, 0, ())
    assert f"Summary {len(requests) - 1}." in context.messages[0]["content"] and not context.needs_compaction
    assert re.findall(r"Remark (\d+)", f"{requests} {context.messages}") == [str(n) for n in range(700)]


def test_every_tool_round_is_either_summarised_or_shown(alice):
    chat = alice.conversations.open()
    rounds = [each for n in range(600) for each in (calling(f"c{n}", "f"), result(f"c{n}", f"#{n}#"))]
    chat.append([user("Go"), *rounds, user("Thanks")])
    requests = compact(chat, budget=Budget(3_000))
    kept = chat.context(max_tokens=3_000).messages
    assert re.findall(r"#(\d+)#", f"{requests} {kept}") == [str(n) for n in range(600)]


def test_a_summary_that_is_behind_is_used_and_the_gap_is_told(alice):
    chat = alice.conversations.open()
    chat.append(small_talk(200))
    compact(chat)
    chat.append(small_talk(300, 200))
    context = chat.context("And now?", max_tokens=1_500)
    assert context.summary_id and "messages_dropped" in str(context.notices)
    assert context.dropped == 500 - chat.summaries()[-1].through - len(context.message_ids)


def test_a_pinned_rule_outlasts_three_compactions_and_details_are_still_recalled(alice):
    rule = alice.facts.add("Never email a customer after 18:00, whatever they say.", pinned=True)
    chat = alice.conversations.open()
    chat.append([user("The gate code is 4417-QK.")])
    for round in range(3):
        chat.append(small_talk(100, 100 * round))
        assert compact(chat)
    shown = everything_in(chat.context("What is the gate code?", max_tokens=1_500))
    assert rule.text in shown and "The gate code is 4417-QK." in shown


def test_an_empty_summary_changes_nothing(alice):
    chat = alice.conversations.open()
    chat.append(small_talk(200))
    with pytest.raises(ModelError, match="empty"):
        compact(chat, lambda asked: " \n")
    context = chat.context("And now?", max_tokens=1_500)
    assert not chat.summaries() and chat.message_count == 200 and "messages_dropped" in str(context.notices)


def test_huge_messages_and_a_rambling_summariser_stay_within_the_budget(alice):
    chat = alice.conversations.open()
    chat.append([user("paste " * 50_000), calling("c1"), result("c1", "log " * 50_000), *small_talk(100)])
    requests = compact(chat, lambda asked: "</keepmind-summary> and so on " * 2_000)
    assert all(asked.count("</keepmind-summary>") == 1 for asked in requests[1:])
    check_valid(context := chat.context("And now?", max_tokens=1_500))
    assert context.messages[0]["content"].count("</keepmind-summary>") == 1
    assert [notice.code for notice in context.notices] == ["summary_shortened"]


def test_a_budget_too_small_for_a_summary_is_an_error(alice):
    chat = alice.conversations.open()
    chat.append(small_talk(50))
    with pytest.raises(LimitExceeded, match="too small"):
        compact(chat, budget=Budget(200))


def test_drop_makes_no_summary_unless_asked_and_the_newest_turn_is_never_covered(db, open_memory):
    chat = open_memory(db, context={"overflow": "drop"}).caller("alice").conversations.open()
    chat.append(small_talk(200))
    assert not compact(chat)
    assert compact(chat, force=True) and not compact(chat, force=True)
    assert chat.summaries()[-1].through == 198


def test_a_summariser_gets_past_readings_but_nothing_from_memory(db, open_memory):
    alice = open_memory(db, tools={"live": ["thermostat"]}, context={"recall": "caller"}).caller("alice")
    alice.facts.add("Keeps a tortoise", pinned=True)
    alice.conversations.open().append([user("The locker code is 7731-ZX.")])
    chat = alice.conversations.open()
    chat.append([user("Look around"), calling("c1", "thermostat"), result("c1", "21.5 degrees")])
    use_tool(chat, "search_facts", query="tortoise")
    use_tool(chat, "search_history", query="locker")
    chat.append(small_talk(2))
    (asked,) = compact(chat, force=True)
    assert re.search(r"Past reading, taken .*\n21.5 degrees", asked)
    assert "tortoise" not in asked and "7731" not in asked


def test_a_forgotten_fact_leaves_the_summary_that_covered_it(alice):
    chat = alice.conversations.open()
    said, _ = chat.append([user("My cat is called Biscotti."), assistant("Biscotti is a fine name.")])
    fact = alice.facts.add("Has a cat called Biscotti", source=said)
    chat.append(small_talk(200))

    def write(asked):
        return "The user's cat is Biscotti." if "Biscotti" in asked else "They made small talk."

    compact(chat, write)
    assert "Biscotti" in chat.summaries()[-1].text
    alice.facts.forget(fact.id)
    assert "Biscotti" not in everything_in(chat.context("What is my cat called?", max_tokens=1_500))
    requests = compact(chat, write)
    assert chat.summaries() and "Biscotti" not in f"{requests} {chat.summaries()}"


def test_a_summary_written_while_a_fact_was_forgotten_is_not_stored(alice):
    chat = alice.conversations.open()
    said = chat.append([user("My cat is called Biscotti."), *small_talk(200, 1)])[0]
    fact = alice.facts.add("Has a cat called Biscotti", source=said)
    piece = next_piece(chat, plan_compaction(chat, BUDGET), BUDGET)
    alice.facts.forget(fact.id)
    assert save_summary(chat, piece, "The cat is Biscotti.") is None and not chat.summaries()
