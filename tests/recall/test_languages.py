"""Stop words and stems of other languages. The texts are model-written."""

import pytest

from keepmind import Settings
from keepmind.recall import terms
from tests.support.stores import user

# For each language: what is asked for, the one message that answers it, and messages with the same small words.
CASES = {
    "german": (
        {
            "Wo wohne ich?": "Wir wohnen seit Mai in Leipzig.",
            "Bin ich gegen etwas allergisch?": "Ich habe eine Erdnussallergie.",
            "Was habe ich über das Buch gesagt?": "Mit den Büchern bin ich fast durch.",
            "Wann ist mein Zahnarzttermin?": "Den Termin habe ich auf Freitag gelegt.",
            "WAS KAUFE ICH?": "Ich habe ein Zelt gekauft.",
        },
        ["Ich bin heute etwas müde.", "Ich weiß nicht, wo das ist.", "Dagegen habe ich nichts, was meinst du?"],
    ),
    "french": (
        {
            "Où est-ce que j'habite ?": "Nous habitons à Lyon depuis mai.",
            "Est-ce que je suis allergique ?": "J’ai une allergie aux arachides.",
            "Qu'est-ce que j'ai mangé ?": "Je mangeais des huîtres.",
            "Où sont mes chevaux ?": "Le cheval est dans le pré.",
        },
        ["Je suis un peu fatigué.", "Est-ce que tu sais où c'est ?", "J'ai dit que mes clés sont là."],
    ),
    "spanish": (
        {
            "¿Dónde vivo?": "Vivimos en Sevilla desde mayo.",
            "¿Soy alérgico a algo?": "Tengo alergia a los cacahuetes.",
            "¿Qué canción me gusta?": "Esas canciones son de mi abuela.",
            "que compre yo": "He comprado una tienda.",
        },
        ["Soy un poco lento.", "No sé dónde está, pero algo hay.", "Yo creo que me voy a la cama."],
    ),
    "italian": (
        {
            "Dove abito?": "Abitiamo a Torino da maggio.",
            "Sono allergico a qualcosa?": "Ho un'allergia alle arachidi.",
            "Che cosa ho comprato?": "Compriamo una tenda per il mare.",
        },
        ["Sono un po' stanco.", "Non so dove sia, ma qualcosa c'è.", "Che cosa ho detto a lui?"],
    ),
    "portuguese": (
        {
            "Onde eu moro?": "Nós moramos no Porto desde maio.",
            "Sou alérgico a alguma coisa?": "Tenho alergia a amendoins.",
            "Qual é a minha reunião?": "As reuniões são na sexta.",
        },
        ["Eu sou um pouco lento.", "Não sei onde fica a minha chave.", "Qual é o problema?"],
    ),
    "dutch": (
        {
            "Waar woon ik?": "We wonen sinds mei in Utrecht.",
            "Ben ik ergens allergisch voor?": "Ik heb een pinda-allergie.",
            "Waar is mijn fiets?": "De bakfietsen staan in de schuur.",
        },
        ["Ik ben een beetje moe.", "Ik weet niet waar het is.", "Dat is voor mijn broer."],
    ),
}


def say(caller, *texts):
    for text in texts:
        caller.conversations.open().append([user(text)])


def found(caller, query):
    return [hit.message.content for hit in caller.recall(query)]


@pytest.mark.parametrize("encoder", ["none", Settings().recall.encoder])
@pytest.mark.parametrize("language", CASES)
def test_a_question_finds_its_answer_in_another_form_and_nothing_else(local, language, encoder):
    memory = local(recall={"encoder": encoder})
    alice, (answers, others) = memory.caller("alice"), CASES[language]
    say(alice, *answers.values(), *others)
    memory.index()
    assert {query: found(alice, query) for query in answers} == {query: [said] for query, said in answers.items()}


@pytest.mark.parametrize("encoder", ["none", Settings().recall.encoder])
def test_facts_are_found_in_the_same_way(local, encoder):
    facts = local(recall={"encoder": encoder}).caller("alice").facts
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


def test_german_inside_an_english_message_is_stemmed(alice):
    text = "Can you tell me what this is about, and if I have to do it? 'Sie müssen uns die Verträge noch schicken.'"
    say(alice, text)
    assert found(alice, "Vertrag") == [text]


def test_each_word_of_a_query_counts_once_with_all_its_forms():
    sizes = {"Wo wohne ich, wo wohne ich?": 1, "Where is the red kite?": 2, "gluten-free bread": 3, "Wer bin ich?": 0}
    assert {query: len(terms.query_words(query)) for query in sizes} == sizes
    [forms] = terms.query_words("Wo wohne ich?")
    assert set(forms) & set(terms.index_terms("Wir haben dort gewohnt."))
