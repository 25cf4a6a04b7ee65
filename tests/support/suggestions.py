"""Looking at suggestions, and making facts wait as an import does."""

import json

from keepmind.api.inside import runtime_of
from keepmind.learning.holding import hold
from keepmind.suggestions.stored import StoredSuggestion


def suggested(caller):
    """The texts, oldest first."""
    return [each.text for each in reversed(caller.suggestions.list())]


def id_of(caller, text):
    return next(each.id for each in caller.suggestions.list() if each.text == text)


def wait_as_imported(caller, *texts, **fields):
    with runtime_of(caller).ledger(caller.name) as ledger:
        return hold(ledger.tx, caller.name, [StoredSuggestion(text, **fields) for text in texts])


def proposing(*proposals):
    """A model's answer. Each proposal is a dict, or a text and a quote."""
    entries = [each if isinstance(each, dict) else {"text": each[0], "quote": each[1]} for each in proposals]
    return json.dumps({"facts": entries})


def asked(model):
    """What a scripted model was given to learn from, for each request."""
    return [json.loads(each.messages[-1]["content"]) for each in model.side_requests if each.purpose == "learn"]


def texts_read(model):
    return [[message["text"] for message in each["messages"]] for each in asked(model)]
