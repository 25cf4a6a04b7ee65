"""LoCoMo and BEAM as callers, conversations and questions. Only their messages are ever stored."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

LOCOMO_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


@dataclass(frozen=True)
class Question:
    text: str
    category: str
    evidence: frozenset[str]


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
