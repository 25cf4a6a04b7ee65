"""A model-written stretch of one person's chats, in which nothing lasting is said."""

from datetime import UTC, datetime, timedelta

CHATTER = [
    ("How long should I boil an egg?", "About seven minutes for a soft yolk, and ten for a hard one."),
    ("Can you explain how compost works?", "Microbes break the scraps down, given air and moisture."),
    ("What is the tallest mountain in Africa?", "Kilimanjaro, at 5,895 metres."),
    ("Write a limerick about a goat.", "There once was a goat from Kildare, who ate every sock that was there."),
    ("How do I get a wine stain out of a shirt?", "Blot it, rinse it in cold water, and soak it before washing."),
    ("Who painted The Night Watch?", "Rembrandt, in 1642."),
    ("What does a sommelier do?", "A sommelier chooses and serves a restaurant's wines."),
    ("Is it worth sharpening cheap knives?", "Yes, though they lose their edge sooner."),
    ("Why is the sky red at sunset?", "The light crosses more air, which scatters the blue away."),
    ("Give me a word that rhymes with orange.", "None rhymes fully, but door hinge comes close."),
    ("How many players are in a rugby team?", "Fifteen in union, and thirteen in league."),
    ("What should I see in a day in Ghent?", "The altarpiece, the castle and the old quays."),
]


def say(caller, text, when, *, conversation=None, role="user", **more):
    """Stores one message, by default in a conversation of its own, and returns it."""
    chat = caller.conversations.open(conversation)
    return chat.append([{"role": role, "content": text, "timestamp": when, **more}])[0]


def chatter(caller, start=datetime(2025, 1, 6, 9, tzinfo=UTC)):
    for number, (question, answer) in enumerate(CHATTER):
        at = start + timedelta(days=9 * number)
        caller.conversations.open(f"chatter-{number}").append(
            [
                {"role": "user", "content": question, "timestamp": at},
                {"role": "assistant", "content": answer, "timestamp": at},
            ]
        )
