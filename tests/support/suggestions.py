"""Looking at suggestions, and making facts wait as an import does."""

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
