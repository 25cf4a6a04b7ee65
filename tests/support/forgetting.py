"""Looking at what is withheld, and at all that could still reach a model."""

from keepmind.messages.withheld import MARKER
from tests.support.contexts import check_valid, everything_in

__all__ = ["MARKER", "ids", "prompt", "withheld"]


def withheld(chat):
    """The withheld sentences of a conversation."""
    return [each.text[start:end] for each in chat.messages(limit=10_000) for start, end in each.withheld_spans]


def prompt(chat, text="Go on."):
    """The next context in every format, once each provider's rules have been checked."""
    context = chat.context(text)
    check_valid(context)
    return everything_in(context)


def ids(mentions):
    return [mention.message_id for mention in mentions]
