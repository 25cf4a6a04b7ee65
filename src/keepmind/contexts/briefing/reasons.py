"""Why a search found a message, in a person's words."""

from keepmind.recall.ranking.dates import DAY, PERIOD
from keepmind.recall.values import ScoreParts

# Half of all candidates are above the mean, so it takes more than that to be called near.
_NEAR = 0.5


def why_found(parts: ScoreParts) -> str:
    """Names only what speaks for the message. Its surroundings count when nothing of its own does."""
    own = {
        "has a number or code from the request": parts.identifier > 0,
        "is among the nearest in meaning": parts.meaning >= _NEAR,
        "shares words with the request": parts.keywords > 0 and parts.identifier <= 0,
        "is from the day that was named": parts.date >= DAY,
        "is from around the time that was named": PERIOD <= parts.date < DAY,
        # What a request for an overview gets, whether or not it names a period.
        "is one of a sample across the time that was asked about": 0 < parts.date < PERIOD,
    }
    if reasons := [words for words, holds in own.items() if holds]:
        *others, last = reasons
        return f"it {', '.join(others)} and {last}" if others else f"it {last}"
    if parts.neighbours > 0:
        return "it stands next to a message that matches"
    return "it is among the best that the search found"
