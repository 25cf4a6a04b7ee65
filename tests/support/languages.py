"""Questions and answers in six languages. The texts are model-written."""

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
