"""A large index chooses by sign bits which vectors to compare. Lowered limits make a small one do so."""

import pytest

from keepmind.recall.ranking import stages
from tests.support.stores import assistant, user

# No question shares a word with its answer.
ANSWERS = {
    "canine sickness": "Our puppy was ill, so we saw the vet.",
    "automobile repair": "A mechanic fixed my car.",
    "airplane journey": "We took a flight to Rome.",
}


@pytest.mark.parametrize("all_signs", [10_000, 100], ids=["all signs", "half of them first"])
def test_sign_bits_find_what_a_full_scan_finds(local, monkeypatch, all_signs):
    memory = local(recall={})
    alice = memory.caller("alice")
    for number, answer in enumerate(ANSWERS.values()):
        padding = [assistant(f"Invoice {number}-{each} is paid.") for each in range(100)]
        alice.conversations.create(messages=[*padding, user(answer), *[user("Fine.")] * 40])
    memory.index()

    def best(**within):
        return [alice.recall(question, 1, **within)[0].message.text for question in ANSWERS]

    assert best() == list(ANSWERS.values())
    lowered = {"FULL_SCAN": 50, "_SAMPLE": 25, "SHORTLIST": 3, "OVERSAMPLING": 2, "ALL_SIGNS": all_signs}
    for name, value in lowered.items():
        monkeypatch.setattr(stages, name, value)
    assert best() == best(role="user") == list(ANSWERS.values())
    alice.conversations.get(alice.recall("puppy")[0].conversation_id).delete()
    assert not any("vet" in hit.message.text for hit in alice.recall("canine sickness"))
    assert alice.recall("automobile repair", 1)[0].message.text == ANSWERS["automobile repair"]
