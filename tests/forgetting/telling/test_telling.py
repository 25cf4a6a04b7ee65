"""The judge alone: which sentences it lists. What is done with them is tested in the folder above."""

import json
from urllib.parse import quote

import pytest

from keepmind.api.inside import runtime_of
from keepmind.forgetting.telling import Subject, find, find_since
from tests.support.stores import assistant, user


@pytest.fixture(params=[{}, {"encoder": "none"}], ids=["encoder", "no encoder"])
def alice(request, db, open_memory):
    return open_memory(db, recall=request.param).caller("alice")


def tool(content):
    return {"role": "tool", "tool_call_id": "call", "content": content}


def matches(caller, *texts, kept=(), **options):
    runtime = runtime_of(caller)
    subject = Subject(texts, kept, runtime.encoders.get())
    return find(runtime.db, caller.name, subject, searcher=runtime.searcher, **options).matches


def told(caller, messages, *texts, **options):
    """The sentences of these messages that surely tell of the texts, in order."""
    spans = {match.message_id: match.spans for match in matches(caller, *texts, **options) if match.sure}
    return [each.text[start:end] for each in messages for start, end in spans.get(each.id, ())]


def test_only_the_sentence_or_clause_is_listed(alice, chat):
    said = chat.append([user("Hello. I live in Lisbon. Order 3 pens."), user("I have a cold; I moved to Lisbon.")])
    assert told(alice, said, "Lives in Lisbon") == ["I live in Lisbon.", "I moved to Lisbon."]


@pytest.mark.parametrize(
    ("fact", "innocent"),
    [
        ("Lives in Lisbon", user("I'm allergic to peanuts; any restaurant tips in Lisbon?")),
        ("Son is called Max", user("Set max retries to 5")),
        ("Son is called Max", tool('{"max_retries": 5, "mode": "max"}')),
        ("Is a developer", user("How do I develop this feature?")),
        ("Drinks green tea", user("The key is under the green flowerpot")),
        ("Was born in 1987", user("The film came out in 1987.")),
        ("Earns $120,000", user("The city has 1,120,000 people.")),
        ("The door code is 1230", user("Lunch is at 12:30 and costs 12.30.")),
    ],
)
def test_a_shared_word_is_not_enough_even_if_nothing_else_is_nearer(alice, chat, fact, innocent):
    chat.append([innocent])
    assert [match for match in matches(alice, fact) if match.sure] == []


@pytest.mark.parametrize(
    ("fact", "said"),
    [
        ("Phone number is 555-010-4477", "+15550104477"),
        ("Phone number is +49 151 23456789", "(0151) 234 567 89"),
        ("Card number is 4111111111111234", "4111-1111-1111-1234"),
        ("Card number is 4111 1111 1111 1234", "4111111111111234"),
        ("IBAN is DE89370400440532013000", "de89 3704 0044 0532 0130 00"),
        ("Earns $120,000", "120k"),
        ("Email is ann.lee@example.org", "https://example.com/?to=ann.lee%40example.org"),
        ("Postcode is SW1A 1AA", "sw1a1aa"),
        ("Lives at 14 Elm Street", "14 Elm St"),
        ("The door code of the office is 7731", "7731"),
    ],
)
def test_a_value_is_found_however_it_is_spaced(alice, chat, fact, said):
    chat.append([user(f"Filler number {number}") for number in range(100)])
    stored = chat.append([user(f"Good morning. Try {said} now")])
    chat.append([user(f"More filler, number {number}") for number in range(100)])
    assert told(alice, stored, fact) == [f"Try {said} now"]


@pytest.mark.parametrize(
    ("fact", "value", "field"),
    [
        ("Lives in Zürich", "Zürich", r"Z\u00fcrich"),
        ("Lives in Oslo", "Address:\nOslo", "Oslo"),
        ("Lives in New York", "https://example.com/?q=" + quote("New York"), "https://example.com/?q=New%20York"),
        ("用户对花生过敏", "对花生过敏", json.dumps("对花生过敏")[1:-1]),
    ],
)
def test_a_tools_data_is_read_through_escapes_and_only_its_field_is_listed(alice, chat, fact, value, field):
    stored = chat.append([tool(json.dumps({"order": "placed", "to": value}))])
    chat.append([user(f"Filler number {number}") for number in range(100)])
    assert told(alice, stored, fact) == [field]


def test_arguments_and_metadata_are_reported_as_elsewhere(alice, chat):
    call = {"id": "1", "function": {"name": "weather", "arguments": json.dumps({"city": "Zürich"})}}
    stored = chat.append([assistant("One moment.", tool_calls=[call]), user("Hi", metadata={"home": "Zürich"})])
    found = {
        match.message_id: (match.spans, match.sure, match.elsewhere) for match in matches(alice, "Lives in Zürich")
    }
    assert found == {each.id: ((), True, True) for each in stored}


def test_replies_that_follow_are_echoes_however_many(alice, chat):
    before = chat.append([assistant("Sertraline is a common drug.")])
    chat.append([user("I take sertraline 50mg daily for anxiety.")])
    replies = chat.append([assistant(f"Tip {n} is to rest. Wine and sertraline mix badly.") for n in range(150)])
    fact = "Takes sertraline 50mg daily for anxiety"
    assert told(alice, replies, fact) == ["Wine and sertraline mix badly."] * 150
    assert told(alice, before, fact) == []


def test_replies_that_say_it_of_the_person_need_no_link(alice):
    replies = [
        alice.conversations.open().append([assistant(f"As you're diabetic, try dish {n}.")])[0] for n in range(30)
    ]
    assert len(told(alice, replies, "Is diabetic")) == 30


def test_a_reply_whose_model_was_shown_the_fact_needs_only_its_word(alice, chat):
    shown, other, hoping = chat.append(
        [assistant("Buy Hope flowers."), assistant("Fine."), assistant("Hope it helps!")]
    )
    stored = [shown, other, hoping]
    assert told(alice, stored, "Wife is called Hope", shown_to=[each.id for each in stored]) == [shown.text]


def test_an_earlier_wording_counts(alice, chat):
    stored = chat.append([assistant("Make a folder. Run `pnpm init`."), assistant("Run `npm test`.")])
    assert told(alice, stored, "Uses pnpm", "Uses bun", saved_at=0) == ["Run `pnpm init`."]


@pytest.mark.parametrize(
    ("fact", "question", "answer"),
    [
        ("Mother's maiden name is Baker", "What is your mother's maiden name?", "baker"),
        ("Lives in Lisbon", "Thanks. Where do you live?", "Lisbon"),
        ("Is pregnant", "Are you pregnant?", "Yes"),
        ("The PIN is 482", "What is the PIN?", "482"),
    ],
)
def test_the_short_answer_to_a_question_about_it(alice, chat, fact, question, answer):
    stored = chat.append([assistant(question), user(answer)])
    elsewhere = alice.conversations.open().append([assistant("What shall I put in the title?"), user(answer)])
    assert told(alice, stored[1:], fact) == [answer]
    assert told(alice, elsewhere, fact) == []


def test_what_tells_of_a_kept_fact_stays(alice, chat):
    stored = chat.append([user("I'm allergic to peanuts."), user("My wife is allergic to peanuts.")])
    assert told(alice, stored, "Is allergic to peanuts", kept=["Wife is allergic to peanuts"]) == [stored[0].text]


def test_hidden_messages_are_searched_and_other_callers_are_not(db, open_memory, alice, chat):
    archived = chat.append([user("I live in Lisbon.")])
    assert told(alice, archived, "Lives in Lisbon")
    chat.clear()
    private = alice.conversations.open().update(memory_enabled=False).append([user("We live in Lisbon.")])
    withheld = chat.append([user("I live in Lisbon with a zebraquartz.")])
    alice.facts.forget(alice.facts.add("Has a zebraquartz", source=withheld[0]).id)
    open_memory(db).caller("bob").conversations.open().append([user("I live in Lisbon.")])
    everywhere = [*archived, *private, *withheld]
    assert {match.message_id for match in matches(alice, "Lives in Lisbon")} == {each.id for each in everywhere}
    assert told(alice, everywhere, "Lives in Lisbon", conversation=private[0].conversation_id) == [private[0].text]


@pytest.mark.parametrize("state", ["no vectors", "indexed", "archived"])
def test_meaning_finds_what_shares_no_word(db, open_memory, state):
    memory = open_memory(db, recall={})
    chat = memory.caller("alice").conversations.open()
    chat.append([user(f"Filler number {number}") for number in range(100)])
    stored = chat.append([user("Good morning. I'm a physician.")])
    if state != "no vectors":
        chat.append([user(f"More filler, number {number}") for number in range(100)])
        memory.index()
    if state == "archived":
        chat.clear()
    assert told(memory.caller("alice"), stored, "Is a doctor") == ["I'm a physician."]


@pytest.mark.parametrize(
    ("fact", "other"),
    [
        ("Lives in Austin", "My aunt lives in Austin."),
        ("Wife is allergic to peanuts", "I'm allergic to peanuts."),
        ("Is allergic to peanuts", "I'm allergic to shellfish."),
        ("Lives in Oslo", "I used to live in Bergen."),
        ("Lives in Ghent", "I have a meeting in Ghent."),
        ("Works at Google", "Does this work in Google Sheets?"),
        ("Works at Nike", "These insoles work with my Nike trainers."),
        ("Card number is 4111 1111 1111 1234", "My card number is 4111 1111 1111 9876."),
        ("Weighs 92 kg", "The parcel weighs 2 kg."),
    ],
)
def test_the_same_words_about_something_else_are_not_sure(alice, chat, fact, other):
    assert told(alice, chat.append([user(other)]), fact) == []


@pytest.mark.parametrize(
    ("fact", "said"),
    [
        ("Lives in Ghent", "I rent a room in Ghent."),
        ("Lives in Oslo", "Oslo is where I live."),
        ("Alice lives in Lisbon", "I moved to Lisbon last month."),
        ("The user takes sertraline 50 mg every morning for generalized anxiety", "I'm on sertraline for my nerves."),
        ("Hat Diabetes", "Ich habe Diabetes."),
        ("用户对花生过敏", "我对花生过敏"),
    ],
)
def test_a_source_in_the_persons_own_words(alice, chat, fact, said):
    assert told(alice, chat.append([user("Good morning."), user(said), user("Order 3 pens.")]), fact) == [said]


def test_a_fact_that_was_told_over_several_sentences(alice, chat):
    first, second = "We adopted a greyhound on Saturday.", "She is terrified of the stairs."
    stored = chat.append([user(f"Good morning! {first} {second} When is my train?", name="Ann")])
    assert told(alice, stored, "Ann adopted a greyhound on Saturday that is terrified of stairs") == [first, second]


def test_a_reply_that_says_it_more_plainly_does_not_hide_the_source(alice, chat):
    stored = chat.append([user("I rent a room in Ghent."), assistant("So you live in Ghent.")])
    assert told(alice, stored, "Lives in Ghent") == [each.text for each in stored]


def test_a_greeting_by_name_is_no_echo_unless_the_name_is_the_fact():
    text = "Hi Alice, here is the code."
    assert Subject(["Alice lives in Lisbon"], [], None).spans_in(text, echo=True) == []
    assert Subject(["Name is Alice"], [], None).spans_in(text, echo=True) == [(0, len(text))]


def test_a_part_of_a_name_is_no_echo():
    subject = Subject(["Moved from San Diego to New York"], [], None)
    assert subject.spans_in("New plans are out. San Francisco is foggy. New York is cold.", echo=True) == [(43, 60)]


def test_a_word_of_the_callers_daily_talk_is_no_echo(alice, chat):
    alice.conversations.open().append([user(f"How should recruiters treat applicant {n}?") for n in range(20)])
    stored = chat.append(
        [user("Recruiters cost us $15,000."), assistant("Recruiters need training. That $15,000 is a lot.")]
    )
    assert told(alice, stored[1:], "Pays recruiters $15,000 out of the payroll budget") == ["That $15,000 is a lot."]


def test_a_speakers_name_and_one_word_do_not_state_a_fact_about_them(alice, chat):
    texts = ("I have cats.", "Cats sleep for most of the day.", "The shelter has forty cats and few helpers.")
    said = chat.append([user(text, name="Ann") for text in texts])
    assert told(alice, said, "Ann has cats") == ["I have cats."]


def test_find_since_sees_only_what_came_after(alice, chat):
    db, subject = runtime_of(alice).db, Subject(["Lives in Lisbon"], [], None)
    old = chat.append([user("I live in Lisbon.")])[0]
    found = find(db, "alice", subject)
    new = chat.append([assistant("Lisbon is hilly."), user("Yes, I live in Lisbon.")])
    with db.read() as tx:
        since = find_since(tx, "alice", subject, found.through, linked=[old.id])
        every = find_since(tx, "alice", subject, 0)
    assert {match.message_id for match in since if match.sure} == {each.id for each in new}
    assert {match.message_id for match in every if match.sure} == {old.id, *(each.id for each in new)}


def test_a_summary_needs_only_the_distinctive_word():
    subject, text = Subject(["Takes sertraline 50mg daily for anxiety"], [], None), "Daily plans. Sertraline and wine."
    assert (subject.spans_in(text), subject.spans_in(text, echo=True)) == ([], [(13, 33)])


@pytest.mark.parametrize("piece", ['"', "\\", "1 ", "a.", "%", "a@", "&#", "?a=", "-", "A1 ", "\\ud800", "\\u00"])
def test_long_odd_texts_end(piece):
    subject = Subject([piece * 500, "Card is 1111 1111 1111 1112"], [], None)
    for text in ("x" + piece * 100_000, '{"' + piece * 100_000):
        assert all(0 <= start < end <= len(text) for start, end in subject.spans_in(text, echo=True))
