"""Stop words and stems of other languages. The texts are model-written."""

import pytest

from keepmind import Settings
from keepmind.recall import terms
from tests.support.languages import CASES
from tests.support.stores import user


def say(caller, *texts):
    for text in texts:
        caller.conversations.open().append([user(text)])


def found(caller, query):
    return [hit.message.content for hit in caller.recall(query)]


@pytest.mark.parametrize("encoder", ["none", Settings().recall.encoder])
@pytest.mark.parametrize("language", CASES)
def test_a_question_finds_its_answer_in_another_form_and_nothing_else(db, open_memory, language, encoder):
    memory = open_memory(db, recall={"encoder": encoder})
    alice, (answers, others) = memory.caller("alice"), CASES[language]
    say(alice, *answers.values(), *others)
    memory.index()
    assert {query: found(alice, query) for query in answers} == {query: [said] for query, said in answers.items()}


@pytest.mark.parametrize("encoder", ["none", Settings().recall.encoder])
def test_facts_are_found_in_the_same_way(db, open_memory, encoder):
    facts = open_memory(db, recall={"encoder": encoder}).caller("alice").facts
    answers = {
        "Wo wohne ich?": "Wohnt in Leipzig",
        "Bin ich gegen etwas allergisch?": "Erdnussallergie",
        "Wie heißen meine Hunde?": "Ich habe einen Hund",
        "¿Dónde trabajo?": "Trabaja en un hospital",
        "Häuser": "Baut ein Haus",
    }
    for text in [*answers.values(), "Ich bin gegen Montagstermine", "Trinkt keinen Kaffee"]:
        facts.add(text)
    assert {query: [fact.text for fact in facts.search(query)] for query in answers} == {
        query: [text] for query, text in answers.items()
    }
    assert facts.add("Spielt jeden Sonntag Schach").similar == ()


def test_a_word_with_no_sign_of_its_language_is_tried_in_each(alice):
    answers = {
        "Häuser": "Das Haus ist verkauft.",
        "canción": "Las canciones son de ella.",
        "cheval": "Les chevaux sont là.",
    }
    say(alice, *answers.values())
    assert {query: found(alice, query) for query in answers} == {query: [said] for query, said in answers.items()}


def test_a_message_too_short_to_show_its_language_is_found_in_another_form(alice):
    answers = {
        "Bin ich gegen etwas allergisch?": "Erdnussallergie",
        "Termin": "Zahnarzttermin verschoben",
        "Wo ist mein Kind?": "Kinder abholen",
        "Dove lavoro?": "Lavoriamo a Milano",
        "Hoe heet mijn hond?": "Honden uitlaten",
    }
    say(alice, *answers.values())
    assert {query: found(alice, query) for query in answers} == {query: [said] for query, said in answers.items()}
    assert all(said in alice.briefing(query).text for query, said in answers.items())


def test_a_part_of_a_compound_may_have_a_short_stem(alice):
    answers = {
        "Steuer": "Ich habe die Steuererklärung abgegeben.",
        "Was ist mit dem Auto?": "Die Autoversicherung wird teurer.",
        "Wo ist das Reisebüro?": "Ich bin im Büro.",
    }
    say(alice, *answers.values())
    assert {query: found(alice, query) for query in answers} == {query: [said] for query, said in answers.items()}


def test_the_last_word_of_a_long_german_request_counts(alice):
    say(alice, "Wir essen oft Pasta.")
    firsts = ("Wohnungs", "Garten", "Fahrrad", "Winter", "Kinder", "Hochzeits", "Heizungs", "Sommer")
    seconds = ("versicherung", "planung", "rechnung", "reparatur", "beratung", "ordner")
    request = " und ".join(first + second for first in firsts for second in seconds)
    assert found(alice, f"Ich habe die {request} erledigt. Was ist mit Pasta?") == ["Wir essen oft Pasta."]


def test_english_words_that_are_stop_words_elsewhere_are_still_found(alice):
    answers = {
        "war": "The war ended in spring.",
        "Did the plant die?": "It will die without water.",
        "son hat": "My son lost his hat.",
        "MIT": "She studied at MIT.",
        "Ben": "Das hat mir Ben erzählt.",
        "Was weiß ich über Ben?": "Das hat mir Ben erzählt.",
        "Wer ist bei der UNO?": "She joined the UNO.",
        "soy": "No soy sauce, please.",
        "dont": "i dont care",
    }
    say(alice, *set(answers.values()))
    assert {query: found(alice, query)[:1] for query in answers} == {query: [said] for query, said in answers.items()}


def test_english_is_not_stemmed_as_another_language(alice):
    say(alice, "We grow corn.", "Meet me at the café in Zürich, by the car.")
    assert found(alice, "corner") == found(alice, "cares") == []


def test_a_short_english_text_is_not_taken_apart_as_a_compound(alice):
    for text in ("Likes cooking", "Passport expires soon", "Grows corn"):
        say(alice, text)
        alice.facts.add(text)
    assert [query for query in ("king", "port", "corner") if found(alice, query) or alice.facts.search(query)] == []


def test_german_inside_an_english_message_is_stemmed(alice):
    text = "Can you tell me what this is about, and if I have to do it? 'Sie müssen uns die Verträge noch schicken.'"
    say(alice, text)
    assert found(alice, "Vertrag") == [text]


def test_each_word_of_a_query_counts_once_with_all_its_forms():
    sizes = {"Wo wohne ich, wo wohne ich?": 1, "Where is the red kite?": 2, "gluten-free bread": 3, "Wer bin ich?": 0}
    assert {query: len(terms.query_words(query)) for query in sizes} == sizes
    [forms] = terms.query_words("Wo wohne ich?")
    assert set(forms) & set(terms.index_terms("Wir haben dort gewohnt."))
