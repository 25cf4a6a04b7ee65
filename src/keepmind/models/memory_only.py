"""Memory-only mode: fixed rules in a model's place, so that memory works before any model is set up."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from keepmind._util.clock import new_id
from keepmind.messages.message import Message
from keepmind.messages.tool_values import ToolCall
from keepmind.recall.terms import terms_of

NAME = "memory-only"
NOTICE = "Memory-only mode: no model is set. To add one, set model.name, such as ollama:llama3.2, in keepmind.toml."

_HELP = "I have no model, so I know only “remember …”, “forget …” and “what do you remember”."
_OPENING = (
    r"(?:(?:hi|hey|hello|ok|okay|oh|and|also|now|so|actually|please|just|thanks)\b[\s,.!]*"
    r"|(?P<polite>(?:can|could|would|will) you )|i(?: want| need|['’]d like| would like) you to )*"
)
_LIST = re.compile(
    _OPENING + r"(?:(?:tell me |show me )?what (?:do |can |have )?you (?:remember|know|remembered|saved)"
    r"|do you (?:remember|know) anything|(?:list|show)(?: me)?(?: all)?(?: my| your| the)? (?:facts|memories|memory))"
    r"(?: (?:about|of) (?:me|(?P<about>.{1,200}?)))?(?: so far| now)?(?:,? please)?[\s?.!]*",
    re.I | re.S,
)
_ORDER = re.compile(
    _OPENING + r"(?P<verb>remember|(?:don['’]?t|do not|never) forget|forget)\b[\s:,]*"
    r"(?P<lead>(?:that|(?:everything |all |what i (?:said|told you) )?about)\b[\s:,]*|this:\s*)?(?P<rest>.*)",
    re.I | re.S,
)
_COURTESY = re.compile(r"(?:,? please|, thanks|, thank you|, ok|, okay)[?.!]*$", re.I)
_FILLERS = frozenset(("i", "m", "s", "am", "is", "are", "my", "me", "the", "a", "an", "please", "fact", "memory"))
_EVERYTHING = frozenset(("everything", "all", "it", "of", "facts", "memories", "your", "you", "know", "about"))
_FIRST_PERSON = re.compile(r"\b(?:i|my|me|we|our)\b", re.I)
_DENIAL = re.compile(r"\b(?:not|no|never)\b|n['’]t\b", re.I)
_SHOWN = 5


def answer(turn: Sequence[Message], offered: set[str]) -> str | list[ToolCall]:
    """The next step of a turn, as a model would take it: calls to the real tools, then a report of their results."""
    start = max((at for at, message in enumerate(turn) if message.role == "user"), default=None)
    if start is None:
        return _HELP
    names = {call.id: call.name for message in turn[start:] for call in message.tool_calls}
    results = {names[m.tool_call_id]: _parsed(m.text) for m in turn[start:] if m.tool_call_id in names}
    return _Rules(results, offered).answer(turn[start].text.strip())


def _parsed(content: str) -> dict[str, Any]:
    try:
        return dict(json.loads(content))
    except (ValueError, TypeError):
        return {"error": content}


class _Rules:
    def __init__(self, results: Mapping[str, dict[str, Any]], offered: set[str]) -> None:
        self._results = results
        self._offered = offered

    def answer(self, said: str) -> str | list[ToolCall]:
        if failed := next((result["error"] for result in self._results.values() if "error" in result), None):
            return f"That did not work. {failed}"
        if listing := _LIST.fullmatch(said):
            return self._look_up(listing["about"]) if listing["about"] else self._list()
        if (order := _order(said)) is None:
            return self._look_up(said)
        verb, subject = order
        if verb == "forget" and _EVERYTHING.issuperset(_words(subject)):
            return "Nothing was forgotten. Name one fact at a time, as in “forget I use pnpm”."
        if not _words(subject):
            return "Say what, as in “remember I use pnpm”."
        return self._forget(subject) if verb == "forget" else self._remember(subject)

    def _remember(self, text: str) -> str | list[ToolCall]:
        if (result := self._results.get("remember_fact")) is None:
            return self._call("remember_fact", text=text, reason="asked to remember")
        return f"{'Saved' if result['status'] == 'saved' else 'I already know'}: {result['fact']['text']}"

    def _forget(self, subject: str) -> str | list[ToolCall]:
        if (found := self._results.get("search_facts")) is None:
            return self._call("search_facts", query=subject)
        # Forgetting cannot be undone, so a fact that is merely similar is never taken.
        wanted, facts = _words(subject), found["facts"]
        exact = [f for f in facts if f["id"] == subject.strip(" .") or _words(f["text"]) == wanted]
        matches = exact or [fact for fact in facts if _holds(fact["text"], wanted)]
        if result := self._results.get("forget_fact"):
            return _what_went(matches[0]["text"], result["messages_withheld"])
        if len(matches) == 1 and (exact or _is_about_the_same(subject, matches[0]["text"])):
            return self._call("forget_fact", id=matches[0]["id"], reason="asked to forget")
        if not facts:
            return "No saved fact matches that, so nothing was forgotten."
        choices = "\n".join(f"- {fact['text']} ({fact['id']})" for fact in (matches or facts)[:_SHOWN])
        return f"Nothing was forgotten. If you mean one of these, say “forget” and its id:\n\n{choices}"

    def _list(self) -> str | list[ToolCall]:
        if (found := self._results.get("search_facts")) is None:
            return self._call("search_facts", query="")
        if not found["facts"]:
            return "I have no facts saved. Say “remember …” to save one."
        more = f"\n\n…and {found['more']} more." if found.get("more") else ""
        return "I remember:\n\n" + "\n".join(f"- {fact['text']}" for fact in found["facts"]) + more

    def _look_up(self, query: str) -> str | list[ToolCall]:
        searches = [name for name in ("search_facts", "search_history") if name in self._offered]
        if query and searches and not self._results:
            return [_new_call(name, query=query) for name in searches]
        sections = []
        if facts := self._results.get("search_facts", {}).get("facts"):
            sections.append("From saved facts:\n\n" + "\n".join(f"- {fact['text']}" for fact in facts[:_SHOWN]))
        hits = self._results.get("search_history", {}).get("messages", ())
        if lines := [f"- {hit['at'][:10]}: {' '.join(hit['text'].split())}" for hit in hits if _is_news(hit, query)]:
            sections.append("From earlier messages:\n\n" + "\n".join(lines[:_SHOWN]))
        return "\n\n".join(sections) or f"I found nothing about that. {_HELP}"

    def _call(self, name: str, **arguments: str) -> str | list[ToolCall]:
        if name not in self._offered:
            return f"I cannot do that here: the tool {name} is off."
        return [_new_call(name, **arguments)]


def _order(said: str) -> tuple[str, str] | None:
    """The verb and its subject. “Remember Bob?” is a question, unlike “Can you remember that Bob is my boss?”."""
    if (order := _ORDER.fullmatch(said)) is None:
        return None
    verb, subject = order["verb"].lower(), _COURTESY.sub("", order["rest"])
    if subject.endswith("?") and not (order["polite"] and (order["lead"] or verb == "forget")):
        return None
    return verb, subject.rstrip("?")


def _new_call(name: str, **arguments: str) -> ToolCall:
    return ToolCall(new_id("call"), name, json.dumps(arguments, ensure_ascii=False))


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.casefold()) if word not in _FILLERS]


def _holds(text: str, wanted: Sequence[str]) -> bool:
    """Whether the text has each word in some form. Scripts without spaces have no word ends to go by."""
    words, terms = _words(text), set(terms_of(text))

    def has(word: str) -> bool:
        return word in words or bool(terms.intersection(terms_of(word))) if word.isascii() else word in text.casefold()

    return any(map(terms_of, wanted)) and all(map(has, wanted))


def _is_about_the_same(subject: str, fact: str) -> bool:
    """Whether a fact that has all of the subject's words is about the same person, and not denied.

    “I am allergic” is not “my wife is allergic”, nor “I am not allergic”. “Forget pnpm” says neither.
    """
    if not _FIRST_PERSON.search(subject):
        return True
    opening = next((word for word in _words(fact) if word not in ("user", "have", "has", "ve")), "")
    return _holds(subject, [opening]) and bool(_DENIAL.search(subject)) == bool(_DENIAL.search(fact))


def _what_went(fact: str, withheld: int) -> str:
    """The transcript keeps a marker in place of the fact."""
    count = f"{withheld:,} message{'' if withheld == 1 else 's'}"
    return f"Forgotten.\n\n- {fact}\n\nWhat told of it is now kept from models, in {count}."


def _is_news(hit: Mapping[str, Any], query: str) -> bool:
    """Earlier questions and orders answer nothing."""
    text = hit["text"]
    asks = hit["role"] == "user" and (text.endswith("?") or _ORDER.fullmatch(text) or _LIST.fullmatch(text))
    return not asks and _words(text) != _words(query)
