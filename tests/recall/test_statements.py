import pytest

from tests.support.lives import chatter, say

# Model-written, and none is among the recogniser's examples.
BY_WORDING = [
    "I’m allergic to kiwi.",
    "We live in Tromsø.",
    "I really can't stand olives.",
    "My son is autistic.",
    "Please never use exclamation marks.",
    "From now on, answer in Dutch.",
    "Ich wohne in Graz.",
    "Ich habe eine Erdnussallergie.",
    "Antworte bitte immer auf Deutsch.",
    "Je suis allergique aux noix.",
    "Vivo en Sevilla.",
    "Sono vegetariana.",
    "Moro em Braga.",
    "Ik woon in Delft.",
]
BY_MEANING = [
    "Strawberries bring me out in hives.",
    "Red meat is off the menu for me.",
    "Flying scares me to death.",
    "Our youngest has a nut allergy.",
    "Keep answers under three sentences, please.",
]
PASSING = [
    "Where do I live?",
    "Do I prefer tea?",
    "What if I live on the moon?",
    "Thanks, I love it!",
    "Please translate this paragraph.",
    "The bus leaves at noon.",
    "> I live in a quoted email.",
    "```\n# I prefer tabs\nI live in code.\n```",
]


def statements(caller):
    """A request with no subject gets every statement that fits."""
    parts = [part for part in caller.briefing("Who am I?", 20_000).parts if part.kind == "statement"]
    messages = {each.id: each for chat in caller.conversations.list() for each in chat.messages()}
    return {messages[part.id].text[slice(*part.span)] for part in parts}


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize(("encoder", "wanted"), [({}, BY_WORDING + BY_MEANING), ({"encoder": "none"}, BY_WORDING)])
def test_lasting_sentences_are_recognised_and_passing_ones_are_not(local, encoder, wanted, indexed):
    memory = local(recall=encoder)
    ann = memory.caller("ann")
    for sentence in [*wanted, *PASSING]:
        say(ann, f"One more thing.\n{sentence}\nWhat time is it?", "2025-02-03")
    say(ann, "I live in a data centre.", "2025-02-03", role="assistant")
    say(ann, "I live in a web page.", "2025-02-03", role="tool", tool_call_id="1")
    if indexed:
        memory.index()
    assert statements(ann) == set(wanted)


@pytest.mark.parametrize("indexed", [False, True])
def test_a_statement_goes_with_its_message(db, open_memory, indexed):
    memory = open_memory(db, recall={})
    alice, bob = memory.caller("alice"), memory.caller("bob")
    said = {"erased": "I live in Tromsø.", "archived": "I hate olives.", "withheld": "I am allergic to kiwi."}
    for id, text in said.items():
        say(alice, text, "2025-02-03", conversation=id)
    if indexed:
        memory.index()
    assert (statements(alice), statements(bob)) == (set(said.values()), set())
    alice.conversations.get("erased").delete()
    archive = alice.conversations.get("archived").clear()
    alice.facts.forget(alice.facts.add("Is allergic to kiwi").id)
    assert alice.briefing("Who am I?").text == ""
    alice.conversations.get("archived").restore(archive.id)
    assert statements(alice) == {"I hate olives."}
    alice.erase()
    assert alice.briefing("Who am I?").text == ""


def test_a_statement_far_back_in_a_long_history_is_found_once_it_is_indexed(db, open_memory):
    memory = open_memory(db)
    alice = memory.caller("alice")
    say(alice, "I live in Tromsø.", "2025-02-03")
    alice.conversations.open().append([{"role": "user", "content": f"Ping {number}"} for number in range(1500)])
    memory.index()
    assert statements(open_memory(db).caller("alice")) == {"I live in Tromsø."}


def test_statements_follow_a_change_of_encoder_and_a_process_without_one_keeps_them(local):
    plain = local()
    chatter(plain.caller("ann"))
    say(plain.caller("ann"), "Flying scares me to death. I live in Tromsø.", "2025-02-03")
    plain.index()
    assert statements(plain.caller("ann")) == {"I live in Tromsø."}
    local(recall={}).index()
    plain.index()
    assert statements(plain.caller("ann")) == {"Flying scares me to death.", "I live in Tromsø."}
