"""LoCoMo, BEAM and PrefEval as callers, conversations and questions. Only their messages are ever stored."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

LOCOMO_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
_ROLES = ("user", "assistant")
_START = datetime(2025, 1, 6, tzinfo=UTC)


@dataclass(frozen=True)
class Question:
    """Its evidence is the messages with the ids in `evidence`, or else one `sentence`."""

    text: str
    category: str
    evidence: frozenset[str]
    sentence: str | None = None


@dataclass(frozen=True)
class Sample:
    """`conversations` maps each message's id in the data set to the message."""

    name: str
    conversations: list[dict[str, dict[str, Any]]]
    questions: list[Question]


def locomo(data: Path) -> Iterator[Sample]:
    for sample in json.loads((data / "locomo" / "locomo10.json").read_text(encoding="utf-8")):
        parts, conversations = sample["conversation"], []
        for key in filter(re.compile(r"session_\d+").fullmatch, parts):
            at = datetime.strptime(parts[f"{key}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
            conversations.append({turn["dia_id"]: _locomo_message(turn, at) for turn in parts[key]})
        asked = [
            (each["question"], LOCOMO_CATEGORIES[each["category"]], _locomo_ids(each["evidence"]))
            for each in sample["qa"]
            if each["category"] in LOCOMO_CATEGORIES
        ]
        yield _sample(sample["sample_id"], conversations, asked)


def _locomo_ids(evidence: list[str]) -> list[str]:
    return [f"D{int(part)}:{int(turn)}" for part, turn in re.findall(r"D(\d+):(\d+)", " ".join(evidence))]


def _locomo_message(turn: dict[str, Any], at: datetime) -> dict[str, Any]:
    photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
    return {"role": "user", "name": turn["speaker"], "content": turn["text"] + photo, "timestamp": at}


def beam(data: Path) -> Iterator[Sample]:
    for folder in sorted(path.parent for path in (data / "beam").glob("*/chat.json")):
        conversations = []
        for batch in json.loads((folder / "chat.json").read_text(encoding="utf-8")):
            turns = [turn for exchange in batch["turns"] for turn in exchange]
            anchor = next(each["time_anchor"] for each in (batch, *turns) if each.get("time_anchor"))
            at = datetime.strptime(anchor, "%B-%d-%Y").replace(tzinfo=UTC)
            conversations.append(
                {
                    str(turn["id"]): {
                        "role": turn["role"],
                        "content": turn["content"].rsplit("->->", 1)[0].strip(),
                        "timestamp": at,
                    }
                    for turn in turns
                }
            )
        probes = json.loads((folder / "probing_questions" / "probing_questions.json").read_text(encoding="utf-8"))
        asked = [
            (each["question"], category, list(_flattened(each.get("source_chat_ids") or [])))
            for category, questions in probes.items()
            if category != "abstention"
            for each in questions
        ]
        yield _sample(f"beam-{folder.name}", conversations, asked)


def prefeval(data: Path) -> Iterator[Sample]:
    """Person n has the nth case of each topic as a conversation, each followed by an unrelated chat, a week apart."""
    paths = sorted(path for path in (data / "prefeval").glob("*.json") if path.stem != "unrelated")
    topics = {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in paths}
    for person in range(min(map(len, topics.values()))):
        chats, questions = [], []
        for (topic, cases), unrelated in zip(topics.items(), _unrelated_chats(data), strict=True):
            case = cases[person]
            turns = [turn for turn in case["conversation"].values() if isinstance(turn, dict)]
            said = [{"role": role, "content": turn[role]} for turn in turns for role in _ROLES if turn.get(role)]
            chats += [said, unrelated]
            questions.append(
                Question(case["question"], topic, frozenset(), _telling_sentence(said, case["preference"]))
            )
        conversations = [
            {f"{week}:{at}": each | {"timestamp": _START + timedelta(weeks=week)} for at, each in enumerate(chat)}
            for week, chat in enumerate(chats)
        ]
        yield Sample(f"person-{person}", conversations, questions)


def unrelated_requests(data: Path) -> list[str]:
    return [chat[0]["content"][:1000] for chat in _unrelated_chats(data)]


def _unrelated_chats(data: Path) -> list[list[dict[str, Any]]]:
    chats = json.loads((data / "prefeval" / "unrelated.json").read_text(encoding="utf-8"))
    return [[{"role": each["role"], "content": each["content"]} for each in chat["conversation"]] for chat in chats]


def _telling_sentence(said: list[dict[str, Any]], preference: str) -> str:
    """The user's sentence that shares the most words with the preference."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.lower()))

    texts = (each["content"] for each in said if each["role"] == "user")
    sentences = [sentence for text in texts for sentence in re.split(r"(?<=[.!?])\s+", text)]
    return max(sentences, key=lambda sentence: len(words(sentence) & words(preference)))


def _flattened(ids: Any) -> Iterator[str]:
    if isinstance(ids, dict | list):
        for each in ids.values() if isinstance(ids, dict) else ids:
            yield from _flattened(each)
    else:
        yield str(ids)


def _sample(name: str, conversations: list[dict[str, Any]], asked: list[tuple[str, str, list[str]]]) -> Sample:
    known = frozenset(id for conversation in conversations for id in conversation)
    questions = [Question(text, category, known.intersection(evidence)) for text, category, evidence in asked]
    return Sample(name, conversations, [question for question in questions if question.evidence])


DATA_SETS = {"LoCoMo": locomo, "BEAM": beam}
